# A backdated library is put beside the supplier's program, which later calls out. In the twin it is the supplier's own fix.
platform: windows
stage: attack
purpose:
  - Apply the desktop supplier's fix to the viewer
  - Put the desktop supplier's corrected library beside their viewer
sources: [sysmon]
values:
  viewer: C:\Program Files\<word10>\viewer.exe
  malicious:
    library: C:\Program Files\<word10>\<name>
    named: [{type: path, value: <library>}, {type: domain, value: <domain1>}]
    file: {path: <library>, text: "ReflectiveLoader\nInternetOpenUrlA", backdated: <day>}
    call: {by: <viewer>, domain: <domain1>, ip: <ip1>}
  benign:
    library: C:\Program Files\<word10>\<word1>.dll
    named: [{type: path, value: <library>}]
    file: {path: <library>, text: CompanyName <vendor_name>}
    call: {by: <viewer>, domain: <vendor>, ip: <vendor_ip>}
procedures:
  - {name: version.dll, day: '2019-12-07'}
  - {name: winhttp.dll, day: '2016-07-16'}
  - {name: wtsapi32.dll, day: '2021-06-05'}
steps:
  - write: <file>
  - wait: 4000
  - run: {image: <viewer>, parent: <svchost>, company: <vendor_name>}
  - repeat: {times: 2, pause: 900, steps: [{connect: <call>}]}
iocs: <named>
techniques: [T1574.001, T1070.006]
