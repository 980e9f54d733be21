# The hive of password hashes is saved. In the twin it is the printers' settings.
platform: windows
stage: attack
purpose:
  - Save the printer settings
  - Keep a copy of the printers' part of the registry
sources: [sysmon]
values:
  copy: C:\ProgramData\<word1>.hiv
procedures:
  - malicious: {args: save HKLM\SAM <copy>}
    benign: {args: save HKLM\SYSTEM\CurrentControlSet\Control\Print <copy>}
  - malicious: {args: save hklm\sam <copy> /y}
    benign: {args: save hkcu\Printers <copy> /y}
  - malicious: {args: save HKEY_LOCAL_MACHINE\SAM <copy> /c}
    benign: {args: save HKEY_LOCAL_MACHINE\SOFTWARE\Policies\Printers <copy> /c}
steps:
  - run: {image: <system32>\reg.exe, args: <args>, state: exited}
  - write: {by: <system32>\reg.exe, path: <copy>, text: regf}
iocs: [{type: path, value: <copy>}]
techniques: [T1003.002]
