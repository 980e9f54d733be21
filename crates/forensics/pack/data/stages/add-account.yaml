# A local account is made, and may use the remote desktop.
platform: windows
stage: errand
purpose: add the local account <user1> for the auditor
sources: [sysmon]
procedures:
  - {tool: <system32>\net.exe, args: user <user1> * /add}
  - {tool: <powershell>, args: -c New-LocalUser <user1> -NoPassword}
  - {tool: <system32>\net1.exe, args: 'user <user1> * /add /expires:never'}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - audit: {id: 4720, fields: {TargetUserName: <user1>, TargetDomainName: <host>, SubjectUserName: <operator>}}
  - audit: {id: 4732, fields: {MemberName: <user1>, TargetUserName: Remote Desktop Users, TargetDomainName: Builtin, SubjectUserName: <operator>}}
iocs: [{type: user, value: <user1>}]
techniques: [T1136.001]
allowed_techniques: [T1098]
