# The operator opens a shell on the other host, through WinRM.
platform: windows
stage: move
purpose:
  - Reach the second host from the first, and do there whichever items it needs
  - Either host may get any item; use a remote shell between them
sources: [sysmon]
procedures:
  - {tool: <system32>\winrs.exe, args: '-r:<peer> cmd', server: <system32>\winrshost.exe}
  - {tool: <powershell>, args: -c Enter-PSSession <peer>, server: <system32>\wsmprovhost.exe}
  - {tool: <powershell>, args: '-c Invoke-Command <peer_ip> { cmd }', server: <system32>\wsmprovhost.exe}
steps:
  - run: {image: <tool>, args: <args>}
  - connect: {by: <tool>, ip: <peer_ip>, port: 5985}
arrival:
  - logon: {user: <operator>, ip: <host_ip>, method: network}
  - run: {image: <server>, args: -Embedding, parent: <svchost>, user: <operator>, elevated: true}
  - run: {image: <cmd>, parent: <server>}
iocs: []
techniques: [T1021.006]
