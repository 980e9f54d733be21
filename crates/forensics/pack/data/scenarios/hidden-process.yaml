# A process that the scan finds is missing from the kernel's list, yet alive. In the twin it has
# simply ended.
platform: windows
alert: The firewall saw <host> connect to an unusual port.
sources: [memory]
inconclusive: [pcap, files]
values:
  malicious: {state: hidden, parent: <services>}
  benign: {state: exited, parent: <fleet>}
procedures:
  - {program: C:\ProgramData\<word1>.exe, port: 8444}
  - {program: C:\Windows\Temp\<word1>32.exe, port: 4433}
  - {program: C:\Windows\Fonts\<word1>d.exe, port: 8444}
steps:
  - write: {by: <svchost>, path: <program>, text: build <hex1>}
  - run: {image: <program>, parent: <parent>, state: <state>}
  - connect: {by: <program>, ip: <ip1>, port: <port>, body: <hex2>, reply: <hex3>}
iocs: [{type: path, value: <program|name>}, {type: ip, value: <ip1>}]
techniques: [[T1014, T1564], T1571]
