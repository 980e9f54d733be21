# Code is started inside a service, which calls out hours later. In the twin a debugger attaches to
# the supplier's program.
platform: windows
stage: attack
purpose:
  - Trace the crashes of the viewer with the desktop supplier's debugger
sources: [sysmon]
values:
  tool: C:\Tools\<word1>.exe
  viewer: C:\Program Files\<word10>\viewer.exe
  malicious: {company: '-', program: true, address: <ip1>, named: [{type: path, value: <tool>}, {type: ip, value: <ip1>}]}
  benign: {company: <vendor_name>, program: false, address: <vendor_ip>, target: <viewer>, named: [{type: path, value: <tool>}]}
procedures:
  - malicious: {target: <system32>\spoolsv.exe}
  - malicious: {target: <system32>\winlogon.exe}
  - malicious: {target: <svchost>}
steps:
  - run: {image: <viewer>, company: <vendor_name>}
  - write: {path: <tool>, text: build <hex1>}
  - run: {image: <tool>, args: --attach, company: <company>, state: exited}
  - inject: {by: <tool>, target: <target>, program: <program>}
  - wait: 6000
  - repeat: {times: 2, pause: 1500, steps: [{connect: {by: <target>, ip: <address>}}]}
iocs: <named>
techniques: [T1055]
