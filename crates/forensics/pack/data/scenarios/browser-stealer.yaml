# A program takes saved passwords and posts them away. In the twin the supplier's tool moves
# bookmarks.
platform: windows
sources: [files]
inconclusive: [security, timeline]
values:
  program: <home>\Downloads\<word1>-setup.exe
  url: https://<domain1>/<word2>/gate
procedures:
  - malicious: {marks: "\\Google\\Chrome\\User Data\\Default\\Login Data\nSELECT origin_url, password_value FROM logins\nCryptUnprotectData\n<url>"}
    benign: {marks: "\\Google\\Chrome\\User Data\\Default\\Bookmarks\nBookmark migration wizard\nCompanyName <vendor_name>"}
  - malicious: {marks: "\\Microsoft\\Edge\\User Data\\Local State\nencrypted_key\nSELECT password_value FROM logins\n<url>"}
    benign: {marks: "\\Microsoft\\Edge\\User Data\\Default\\Bookmarks\nFavourites migration wizard\nCompanyName <vendor_name>"}
  - malicious: {marks: "\\BraveSoftware\\Brave-Browser\\User Data\nwallet.dat\nusername_value, password_value\n<url>"}
    benign: {marks: "\\BraveSoftware\\Brave-Browser\\User Data\nReading list migration wizard\nCompanyName <vendor_name>"}
steps:
  - write: {path: <program>, text: <marks>}
  - run: {image: <program>, state: exited}
iocs: [{type: path, value: <program>}, {type: url, value: <url>}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1555.003]
allowed_techniques: [T1041, T1204.002]
