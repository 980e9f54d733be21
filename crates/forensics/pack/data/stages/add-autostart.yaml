# A helper program is set to start at logon.
platform: windows
stage: errand
purpose: start the <word1> helper at logon
sources: [sysmon]
values:
  program: C:\ProgramData\<word1>\<word2>.exe
  key: HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\<list>
procedures:
  - {list: Run, tool: <system32>\reg.exe, args: add <key> /v <word1> /d <program> /f}
  - {list: RunOnce, tool: <powershell>, args: -c New-ItemProperty Registry::<key> -Name <word1> -Value <program>}
  - {list: Run, tool: <system32>\reg.exe, args: import C:\ProgramData\<word1>\settings.reg}
steps:
  - write: {path: <program>, text: build <hex1>}
  - run: {image: <tool>, args: <args>, state: exited}
  - registry: {by: <tool>, key: <key>\<word1>, data: <program>}
iocs: [{type: path, value: <program>}]
allowed: [{type: path, value: C:\ProgramData\<word1>}]
techniques: [T1547.001]
