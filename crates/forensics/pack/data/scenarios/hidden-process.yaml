# A process that the scan finds is missing from the kernel's list, yet alive. In the twin it is a
# job of Fleet Agent that has simply ended.
platform: windows
sources: [memory]
values:
  malicious: {state: hidden, parent: <services>, address: <ip1>}
  benign: {state: exited, parent: <fleet>, address: <manager_ip>}
procedures:
  - {program: C:\ProgramData\<word1>.exe, port: 8444}
  - {program: C:\Windows\Temp\<word1>32.exe, port: 4433}
  - {program: C:\ProgramData\Package Cache\<word1>d.exe, port: 8444}
steps:
  - write: {by: <svchost>, path: <program>, text: build <hex1>}
  - run: {image: <program>, parent: <parent>, state: <state>}
  - connect: {by: <program>, ip: <address>, port: <port>, body: <hex2>, reply: <hex3>}
iocs: [{type: path, value: <program|name>}, {type: ip, value: <ip1>}]
techniques: [[T1014, T1564]]
allowed_techniques: [T1571, T1095, T1543.003]
