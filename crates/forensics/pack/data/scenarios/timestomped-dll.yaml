# A backdated library is planted beside a program that loads it. In the twin an installer keeps the
# supplier's build date.
platform: windows
sources: [disk, timeline]
inconclusive: [timeline, sysmon]
values:
  library: C:\Program Files\<word10>\<name>
  malicious: {text: "ReflectiveLoader\nInternetOpenUrlA\nhttps://<domain1>/<word1>"}
  benign: {text: "CompanyName <vendor_name>\nFileDescription Compatibility shim\nhttps://<vendor>/support"}
procedures:
  - {name: version.dll, day: '2019-12-07'}
  - {name: winhttp.dll, day: '2016-07-16'}
  - {name: dbghelp.dll, day: '2009-07-14'}
steps:
  - write: {by: <svchost>, path: <library>, text: <text>, backdated: <day>}
  - run: {image: C:\Program Files\<word10>\viewer.exe, company: <vendor_name>}
iocs: [{type: path, value: <library>}, {type: url, value: 'https://<domain1>/<word1>'}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1070.006, T1574.001]
