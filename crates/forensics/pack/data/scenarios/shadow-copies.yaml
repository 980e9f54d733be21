# An unknown program removes every restore point. In the twin the backup job removes the oldest.
platform: windows
sources: [sysmon]
inconclusive: [timeline, security]
values:
  program: C:\ProgramData\<word1>\<word2>.exe
  malicious: {company: '-'}
  benign: {company: <vendor_name>}
procedures:
  - tool: <system32>\vssadmin.exe
    malicious: {args: delete shadows /all /quiet}
    benign: {args: 'delete shadows /for=C: /oldest'}
  - tool: <system32>\wbadmin.exe
    malicious: {args: delete catalog -quiet}
    benign: {args: delete systemstatebackup -deleteOldest}
  - tool: <system32>\diskshadow.exe
    malicious: {args: /c delete shadows all}
    benign: {args: '/c delete shadows oldest C:'}
steps:
  - run: {image: <program>, parent: <svchost>, company: <company>}
  - run: {image: <tool>, args: <args>, parent: <program>, state: exited}
  - benign: [{connect: {by: <program>, domain: <vendor>, ip: <vendor_ip>}}]
iocs: [{type: path, value: <program>}]
techniques: [T1490]
