# A shell is put behind a tool of the logon screen. In the twin Notepad is replaced by an editor.
platform: windows
stage: attack
purpose:
  - Make the desktop supplier's editor open in place of Notepad
sources: [sysmon]
values:
  key: HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Image File Execution Options\<program>
  malicious: {debugger: <cmd>}
  benign: {program: notepad.exe, debugger: C:\Program Files\<word10>\editor.exe}
procedures:
  - {args: add "<key>" /v Debugger /d "<debugger>" /f, malicious: {program: sethc.exe}}
  - {args: add "<key>" /t REG_SZ /v Debugger /d "<debugger>", malicious: {program: utilman.exe}}
  - {args: import C:\Windows\Temp\<word1>.reg, malicious: {program: osk.exe}}
steps:
  - run: {image: <system32>\reg.exe, args: <args>, state: exited}
  - registry: {by: <system32>\reg.exe, key: <key>\Debugger, data: <debugger>}
iocs: [{type: registry, value: <key>}]
techniques: [[T1546.008, T1546.012]]
