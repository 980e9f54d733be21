# A local account is made, and may use the remote desktop.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Create a local sign-in with remote desktop rights for the auditor, under a name of your choice
  - The contractor needs a new account on the machine itself, and must be able to use it remotely
  - A temp starts on Monday and has no domain login yet, so make them one on this box that works over RDP
  - Set up a guest user for the trainer, usable from another room
terms:
  - Whoever is booked under V-<number1> needs their own user on this box, usable over RDP
  - Create the local remote desktop account that is booked for visit V-<number1>
  - The guest of visit V-<number1> gets a local sign-in for remote use, named as in the directory
procedures:
  - {tool: <system32>\net.exe, args: user <user1> * /add}
  - {tool: <powershell>, args: -NoProfile -Command -, script: New-LocalUser <user1> -Password $secret}
  - {tool: <system32>\net1.exe, args: 'user <user1> * /add /expires:never'}
values:
  cmdlet: 'New-LocalUser -Name <user1> -Password $p | Add-LocalGroupMember ''Remote Desktop Users'''
  malicious: {booked: <user2>, other: <user1>}
  benign: {booked: <user1>, other: <user2>}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - audit: {id: 4720, fields: {TargetUserName: <user1>, TargetDomainName: <host>, SubjectUserName: <operator>}}
  - audit: {id: 4732, fields: {MemberName: <user1>, TargetUserName: Remote Desktop Users, TargetDomainName: Builtin, SubjectUserName: <operator>}}
records:
  - log: {source: directory, after: -900000, fields: {event: visit_booked, visit: V-<number1>, account: <other>, by: <directory_keeper>}}
  - log: {source: directory, after: -200000, fields: {event: visit_changed, visit: V-<number1>, account: <booked>, note: The first guest no longer works for the firm., by: <directory_keeper>}}
iocs: [{type: user, value: <user1>}]
techniques: [T1136.001]
allowed_techniques: [T1098]
