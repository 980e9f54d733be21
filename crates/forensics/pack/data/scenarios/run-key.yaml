# A Run key starts a script from a public folder, unseen. In the twin it starts the supplier's tray
# program.
platform: windows
sources: [timeline]
values:
  key: HKCU\Software\Microsoft\Windows\CurrentVersion\<list>\<word1>
  malicious: {file: C:\Users\Public\<word2>.<extension>, data: <launcher> <file>, by: <explorer>}
  benign: {file: C:\Program Files\<word10>\<word2>.exe, data: <file> /tray, by: <fleet>}
procedures:
  - {list: Run, extension: vbs, launcher: wscript.exe //B}
  - {list: Run, extension: ps1, launcher: powershell.exe -w hidden -ep bypass -File}
  - {list: RunOnce, extension: cmd, launcher: conhost.exe --headless}
steps:
  - run: {image: <chrome>, company: Google LLC}
  - malicious: [{connect: {by: <chrome>, domain: <domain1>, ip: <ip1>, uri: /free-<word3>.zip, agent: <browser>}}]
    benign: [{connect: {by: <chrome>, domain: <vendor>, ip: <vendor_ip>, uri: /get-<word3>.zip, agent: <browser>}}]
  - write: {by: <by>, path: <file>, text: build <hex1>}
  - registry: {key: <key>, data: <data>}
iocs: [{type: path, value: <file>}, {type: registry, value: <key>}]
techniques: [T1547.001]
