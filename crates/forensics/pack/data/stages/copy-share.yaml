# A share of the file server is copied to the host.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Put an offline copy of one network share on the machine for the user's trip; they will say which
  - Mirror the team's folder from the file server to the local disk
  - 'The link to the file server is slow, so stage the share that they work from on C:'
  - Pull down a departmental share for the weekend outage
terms:
  - Pull down the share of cost centre <number1> for the weekend outage
  - Put an offline copy of the network share of cost centre <number1> on the machine
  - Mirror the folder that cost centre <number1> owns on the file server to the local disk
values:
  cmdlet: 'Copy-Item -Path <share> -Destination <copy> -Recurse -Force'
  share: \\files.<site>\<word2>
  copy: C:\Users\Public\<word1>
  malicious: {meant: <word3>, other: <word2>}
  benign: {meant: <word2>, other: <word3>}
procedures:
  - {tool: <system32>\Robocopy.exe, args: <share> <copy> /e /r:0}
  - {tool: <powershell>, args: -NoProfile -Command -, script: Copy-Item <share> <copy> -Recurse}
  - {tool: <system32>\xcopy.exe, args: <share> <copy> /s /i /q}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
records:
  - log: {source: directory, after: -9000000, fields: {event: share_listed, share: <meant>, cost_centre: <number1>, by: <directory_keeper>}}
  - log: {source: directory, after: -7000000, fields: {event: share_listed, share: <other>, cost_centre: <number2>, by: <directory_keeper>}}
iocs: [{type: path, value: <copy>}]
allowed: [{type: path, value: <share>}]
techniques: [T1039]
allowed_techniques: [T1074.001, T1119, T1021.002, T1005]
