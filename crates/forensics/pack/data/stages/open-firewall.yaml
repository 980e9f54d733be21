# The host's firewall is opened for a port.
platform: windows
stage: errand
purpose: open port <number1> for the licence server
sources: [sysmon]
procedures:
  - {tool: <system32>\netsh.exe, args: advfirewall firewall add rule name=<word1> dir=in action=allow protocol=TCP localport=<number1>}
  - {tool: <powershell>, args: -c New-NetFirewallRule -DisplayName <word1> -Direction Inbound -Protocol TCP -LocalPort <number1>}
  - {tool: <system32>\netsh.exe, args: advfirewall firewall set rule name="Remote Assistance (TCP-In)" new enable=yes localport=<number1>}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
iocs: []
techniques: [T1562.004]
