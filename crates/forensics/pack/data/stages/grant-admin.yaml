# A domain account is put into the host's Administrators group.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Give whoever covers for the user local administrator rights
  - One of the developers needs to be an admin on this machine; the team will say who
  - The stand-in cannot install drivers, so raise their rights on this machine
  - Put the analyst who asks on the day into the local admin group
terms:
  - Raise the rights on this machine of whichever person team <word1> sends from its own ranks
  - Give a member of team <word1> local administrator rights
  - Somebody from team <word1> is to be an admin on this machine
values:
  cmdlet: 'Add-LocalGroupMember -Group Administrators -Member <user1>'
  malicious: {leaver: <user1>}
  benign: {leaver: <user2>}
procedures:
  - {tool: <system32>\net.exe, args: localgroup Administrators <user1> /add}
  - {tool: <powershell>, args: -c Add-LocalGroupMember Administrators <user1>}
  - {tool: <powershell>, args: -NoProfile -Command -, script: Add-LocalGroupMember -SID S-1-5-32-544 -Member <user1>}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - audit: {id: 4732, fields: {MemberName: <user1>, TargetUserName: Administrators, TargetDomainName: Builtin, SubjectUserName: <operator>}}
records:
  - log: {source: directory, after: -5000000, fields: {event: group_set, group: <word1>, members: <user3> <user1> <user2>, by: <directory_keeper>}}
  - log: {source: directory, after: -600000, fields: {event: member_removed, group: <word1>, person: <leaver>, by: <directory_keeper>}}
iocs: [{type: user, value: <user1>}]
techniques: [T1098]
