# The host's network traffic is recorded.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Record some network traffic to find out why connections drop
  - Take a packet trace while the user shows the fault
  - The network team wants to see what goes over the wire, on any port that looks relevant
  - Sniff for ten minutes to catch the time-outs
terms:
  - The network team wants to see the packets of <meant>, and nothing else
  - Record the network traffic of <meant>, and no other, to find out why it drops
  - Take a packet trace that is limited to <meant>
values:
  trace: C:\Windows\Temp\<word1>.<ending>
  traffic:
    one_of:
      - {port: 389, name: directory look-ups (LDAP), other: printing}
      - {port: 445, name: file sharing, other: name resolution}
      - {port: 88, name: Kerberos, other: time synchronisation}
      - {port: 1433, name: the SQL Server client, other: printing}
  malicious: {meant: <traffic.other>}
  benign: {meant: <traffic.name>}
procedures:
  - {ending: etl, tool: <powershell>, args: -c "pktmon filter add -p <traffic.port>; pktmon start -c -f <trace>"}
  - {ending: pcapng, tool: C:\Program Files\Wireshark\dumpcap.exe, args: -f "port <traffic.port>" -w <trace>}
  - {ending: cap, tool: C:\Program Files\Wireshark\tshark.exe, args: '-q -a duration:600 -w <trace> port <traffic.port>'}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - write: {by: <tool>, path: <trace>, text: trace <hex1>}
iocs: [{type: path, value: <trace>}]
techniques: [T1040]
