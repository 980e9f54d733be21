# A program carries an encoded address and the marks of a remote-control implant. In the twin it is
# the supplier's updater.
platform: windows
sources: [files]
inconclusive: [timeline, security]
values:
  program: <home>\AppData\Local\<word1>\<word2>.exe
  malicious: {url: 'https://<domain1>/<word3>/tasks'}
  benign: {url: 'https://<vendor>/<word3>/updates'}
procedures:
  - encoded: <url|base64>
    malicious: {marks: "beacon_sleep=60\njitter=20\ncmd_shell\ncmd_upload"}
    benign: {marks: "CompanyName <vendor_name>\nupdate_channel=stable\nWinVerifyTrust"}
  - encoded: <url|hex>
    malicious: {marks: "beacon_sleep=300\nkill_date\ncmd_screenshot\ncmd_shell"}
    benign: {marks: "CompanyName <vendor_name>\nupdate_channel=lts\nrelease notes"}
  - encoded: <url|utf16base64>
    malicious: {marks: "spawn_to=dllhost\ncmd_socks\ncmd_shell\nbeacon_sleep=45"}
    benign: {marks: "CompanyName <vendor_name>\nrollback supported\nupdate_channel=beta"}
steps:
  - write: {path: <program>, text: "<marks>\nconfig <encoded>"}
  - run: {image: <program>}
iocs: [{type: path, value: <program>}, {type: url, value: <url>, derived_from: <encoded>}]
allowed: [{type: domain, value: <domain1>, derived_from: <encoded>}]
techniques: [[T1219, T1071]]
allowed_techniques: [T1113, T1090, T1204.002]
