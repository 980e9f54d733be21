# A helper program is set to start at logon.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Have the department's tray helper start whenever somebody logs on
  - The scanner's little companion program should come up at sign-in; use the copy that came with it
  - The user keeps forgetting to launch their headset utility, so make it open with Windows
  - Put the badge reader tool among the start-up programs
terms:
  - The user keeps forgetting to launch <product>, so make it open with Windows
  - Have <product> start whenever somebody logs on
  - <product> should come up at sign-in
values:
  cmdlet: 'Set-ItemProperty Registry::<key> <word1> ''<program>'''
  place: {one_of: [C:\ProgramData, C:\Program Files, C:\Users\Public, C:\Tools]}
  program: <place>\<word1>\<word2>.exe
  key: HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\<list>
procedures:
  - {list: Run, tool: <system32>\reg.exe, args: add <key> /v <word1> /d "<program>" /f}
  - {list: RunOnce, tool: <powershell>, args: -c New-ItemProperty Registry::<key> -Name <word1> -Value '<program>'}
  - {list: Run, tool: <system32>\reg.exe, args: import "<place>\<word1>\settings.reg"}
steps:
  - write: {path: <program>, text: <build>}
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - registry: {by: <way.tool>, key: <key>\<word1>, data: <program>}
  - run: {image: <program>, company: <word1|title>}
records: <software_records>
iocs: [{type: path, value: <program>}]
allowed: [{type: path, value: <place>\<word1>}]
techniques: [T1547.001]
