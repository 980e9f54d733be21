# A program records keystrokes and mails them out. In the twin it is the supplier's hot-key helper.
platform: windows
sources: [files]
inconclusive: [memory, security]
values:
  program: <home>\AppData\Roaming\<word1>.exe
  drop: <word2>@<domain1>
  malicious: {marks: "[ENTER]\n[BACKSPACE]\nkeystrokes of %s in window %s\nRCPT TO: <drop>"}
  benign: {marks: "CompanyName <vendor_name>\nhotkey profile: volume, mute, brightness\nsupport@<vendor>"}
procedures:
  - {imports: "SetWindowsHookExW\nGetForegroundWindow"}
  - {imports: "GetAsyncKeyState\nGetWindowTextW"}
  - {imports: "RegisterRawInputDevices\nGetRawInputData"}
steps:
  - write: {path: <program>, text: "<imports>\n<marks>"}
  - run: {image: <program>}
iocs: [{type: path, value: <program>}, {type: email, value: <drop>}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1056.001]
allowed_techniques: [T1010, T1048, T1071.003]
