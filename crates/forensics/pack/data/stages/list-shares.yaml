# The file server's shares are listed.
platform: windows
stage: errand
purpose: check which shares can be reached
sources: [sysmon]
procedures:
  - {tool: <system32>\net.exe, args: view \\files.<site> /all}
  - {tool: <powershell>, args: -c Get-SmbShare -CimSession files.<site>}
  - {tool: <system32>\net1.exe, args: view \\files.<site>}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
iocs: []
techniques: [T1135]
allowed_techniques: [T1018]
