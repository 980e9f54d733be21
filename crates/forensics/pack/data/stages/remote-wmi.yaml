# The operator starts a shell on the other host, through WMI.
platform: windows
stage: move
purpose:
  - Reach the second host from the first, and do there whichever items it needs
  - Either host may get any item; use a remote shell between them
sources: [sysmon]
procedures:
  - {tool: <system32>\wbem\WMIC.exe, args: '/node:<peer> process call create cmd'}
  - {tool: <powershell>, args: -c Invoke-WmiMethod -ComputerName <peer> Win32_Process Create cmd}
  - {tool: <system32>\wbem\WMIC.exe, args: '/node:"<peer_ip>" path Win32_Process call Create "cmd /q"'}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - connect: {by: <tool>, ip: <peer_ip>, port: 135}
arrival:
  - logon: {user: <operator>, ip: <host_ip>, method: network}
  - run: {image: <system32>\wbem\WmiPrvSE.exe, args: -secured -Embedding, parent: <svchost>, user: NETWORK SERVICE}
  - run: {image: <cmd>, args: /q, parent: <system32>\wbem\WmiPrvSE.exe, user: <operator>, elevated: true}
iocs: []
techniques: [T1047]
allowed_techniques: [T1021.003, T1021.006]
