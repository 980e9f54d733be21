# The host's firewall is opened to an outside address.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Let the licence server in through the host's firewall; it will tell us its address and port
  - Add an inbound rule for the maintenance company's console
  - The camera installer is being blocked on the way in; allow their address
  - Unblock incoming connections from the hosted scheduler
terms:
  - <firm> is being blocked on the way in; allow their address
  - Let <firm> in through the host's firewall
  - Add an inbound rule for the console of <firm>
values:
  cmdlet: 'New-NetFirewallRule -Name <word1> -DisplayName <word1> -LocalPort <number1> -Protocol TCP -RemoteAddress <ip1>'
  endpoint: <ip1>
  other_endpoint: <ip8>
  near_endpoint: <ip7>
procedures:
  - {tool: <system32>\netsh.exe, args: advfirewall firewall add rule name=<word1> dir=in action=allow protocol=TCP localport=<number1> remoteip=<ip1>}
  - {tool: <powershell>, args: -c New-NetFirewallRule -DisplayName <word1> -Direction Inbound -Protocol TCP -LocalPort <number1> -RemoteAddress <ip1>}
  - {tool: <system32>\netsh.exe, args: advfirewall firewall set rule name="Remote Assistance (TCP-In)" new enable=yes remoteip=<ip1>}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
records: <supplier_records>
iocs: [{type: ip, value: <ip1>}]
techniques: [T1562.004]
