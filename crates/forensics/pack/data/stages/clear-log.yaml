# The Security log is cleared. In the twin it is exported.
platform: windows
stage: attack
purpose:
  - Export the Security log
  - The auditors want a copy of the Security events
sources: [sysmon]
procedures:
  - tool: <system32>\wevtutil.exe
    malicious: {args: cl Security}
    benign: {args: epl Security C:\ProgramData\Fleet\security.evtx}
  - tool: <powershell>
    malicious: {args: -c Clear-EventLog Security}
    benign: {args: '-c Get-EventLog Security | Export-Csv C:\ProgramData\Fleet\security.csv'}
  - tool: <system32>\wbem\WMIC.exe
    malicious: {args: nteventlog where filename='Security' call ClearEventLog}
    benign: {args: nteventlog where filename='Security' call BackupEventLog C:\ProgramData\Fleet\security.evtx}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - malicious: [{clear: {user: <operator>}}]
iocs: []
techniques: [T1070.001]
