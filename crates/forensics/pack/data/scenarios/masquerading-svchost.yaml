# A program calls itself svchost.exe, from the wrong folder and parent. In the twin the real one
# calls the supplier.
platform: windows
sources: [memory, pcap]
values:
  benign: {program: <svchost>, args: -k NetworkService -p -s DoSvc, parent: <services>, server: <vendor>, address: <vendor_ip>}
  malicious: {program: <folder>\svchost.exe, parent: <explorer>, server: <domain1>, address: <ip1>}
procedures:
  - {folder: <home>\AppData\Roaming, uri: /status, malicious: {args: ''}}
  - {folder: C:\ProgramData\Microsoft, uri: /api/v2/ping, malicious: {args: -k netsvcs}}
  - {folder: <home>\AppData\Local\Temp, uri: '/check?id=<number1>', malicious: {args: -s Updater}}
steps:
  - malicious: [{write: {path: <program>, text: build <hex1>}}]
  - run: {image: <program>, args: <args>, parent: <parent>}
  - repeat: {times: 3, pause: 300, steps: [{connect: {by: <program>, domain: <server>, ip: <address>, uri: <uri>, reply: ok}}]}
iocs: [{type: path, value: <program>}, {type: ip, value: <ip1>}]
techniques: [T1036.005]
