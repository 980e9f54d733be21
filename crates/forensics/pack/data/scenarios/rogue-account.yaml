# A database server's process adds a privileged account. In the twin the administrator adds a reader
# of logs.
platform: windows
sources: [security]
inconclusive: [timeline]
values:
  database: C:\Program Files\Microsoft SQL Server\MSSQL\Binn\sqlservr.exe
  malicious: {parent: <database>, who: svc-sql}
  benign: {parent: <explorer>, who: <admin>, group: Event Log Readers}
procedures:
  - {shell: <cmd>, tool: <system32>\net.exe, args: user <user1> /add, malicious: {group: Administrators}}
  - {shell: <cmd>, tool: <powershell>, args: -c New-LocalUser <user1>, malicious: {group: Administrators}}
  - {shell: <powershell>, tool: <system32>\net1.exe, args: user <user1> /add /expires:never, malicious: {group: Backup Operators}}
steps:
  - run: {image: <database>, parent: <services>, user: svc-sql, company: Microsoft Corporation}
  - benign: [{logon: {user: <admin>, ip: <jump_ip>, method: rdp}}]
  - run: {image: <shell>, parent: <parent>, user: <who>, state: exited}
  - run: {image: <tool>, args: <args>, parent: <shell>, state: exited}
  - audit: {id: 4720, fields: {TargetUserName: <user1>, TargetDomainName: <host>, SubjectUserName: <who>}}
  - audit: {id: 4732, fields: {MemberName: <user1>, TargetUserName: <group>, TargetDomainName: Builtin, SubjectUserName: <who>}}
iocs: [{type: user, value: <user1>}]
techniques: [T1136.001]
allowed_techniques: [T1098, T1505.001]
