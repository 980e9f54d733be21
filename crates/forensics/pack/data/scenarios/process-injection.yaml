# A whole program lies in the private memory of another. In the twin the region is a compiler's own.
platform: windows
sources: [memory]
inconclusive: [security, timeline]
values:
  loader: <home>\Downloads\<word1>-viewer.exe
  malicious: {by: <loader>, program: true, caller: <target>, peer: <ip1>}
  benign: {by: <target>, program: false, caller: <loader>, peer: <vendor_ip>}
procedures:
  - {target: <office>\EXCEL.EXE}
  - {target: <system32>\dllhost.exe}
  - {target: <powershell>}
steps:
  - run: {image: <target>}
  - run: {image: <loader>}
  - inject: {by: <by>, target: <target>, program: <program>}
  - connect: {by: <caller>, ip: <peer>}
iocs: [{type: ip, value: <ip1>}]
allowed: [{type: path, value: <target|name>}]
techniques: [T1055]
allowed_techniques: [T1204.002, T1620]
