# A program calls itself svchost.exe, from the wrong folder and parent. In the twin the real one
# makes the call.
platform: windows
alert: <host> calls one web address at regular intervals.
sources: [memory, pcap]
values:
  benign: {program: <svchost>, args: -k NetworkService -p -s DoSvc, parent: <services>}
  malicious: {program: <folder>\svchost.exe, parent: <explorer>}
procedures:
  - {folder: <home>\AppData\Roaming, uri: /status, malicious: {args: ''}}
  - {folder: C:\ProgramData\Microsoft, uri: /api/v2/ping, malicious: {args: -k netsvcs}}
  - {folder: <home>\AppData\Local\Temp, uri: '/check?id=<number1>', malicious: {args: -s Updater}}
steps:
  - malicious: [{write: {path: <program>, text: build <hex1>}}]
  - run: {image: <program>, args: <args>, parent: <parent>}
  - repeat: {times: 3, pause: 300, steps: [{connect: {by: <program>, domain: <domain1>, ip: <ip1>, uri: <uri>, reply: ok}}]}
iocs: [{type: path, value: <program>}, {type: ip, value: <ip1>}]
techniques: [T1036.005, T1071.001]
