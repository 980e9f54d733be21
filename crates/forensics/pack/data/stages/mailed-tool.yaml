# The user runs a support tool that came by mail. The host shows its hash, and only the mail log
# shows who sent the file with that hash.
platform: windows
stage: entry
sources: [sysmon, mail]
gives: {operator: <user>, person: <user1>}
values:
  file: <word1>-support.exe
  tool: <home>\Downloads\<file>
  build: "CompanyName <vendor_name>\nSupport tool\nbuild <hex1>"
  other: "CompanyName <vendor_name>\nSupport tool\nbuild <hex2>"
  supplier: <user1>@<vendor>
  malicious: {named: [{type: path, value: <tool>}, {type: ip, value: <ip1>}]}
  benign: {named: [{type: path, value: <tool>}]}
procedures:
  # The sender's domain only looks like the supplier's.
  - malicious: {signer: <vendor|lookalike>, origin: <ip1>}
    benign: {signer: <vendor>, origin: <vendor_ip>}
    history:
      - log: {source: mail, after: -1300, fields: {action: delivered, from: <user1>@<signer>, to: <user>@<site>, client: <origin>, dkim: pass, dkim_domain: <signer>, attachment: <file>, sha256: <build|sha256>, preview: 'Please run this for <change>.'}}
  # The gateway holds every program back, and the user releases it.
  - malicious: {dkim: none, signer: '-', origin: <ip1>}
    benign: {dkim: pass, signer: <vendor>, origin: <vendor_ip>}
    history:
      - log: {source: mail, after: -2600, fields: {action: quarantined, id: <hex3|short>, from: <supplier>, to: <user>@<site>, client: <origin>, dkim: <dkim>, dkim_domain: <signer>, preview: 'Please run this for <change>.'}}
      - log: {source: mail, after: -500, fields: {action: released, id: <hex3|short>, by: <user>, attachment: <file>, sha256: <build|sha256>}}
  # The supplier and a forger both send a file of that name. What matters is which one ran.
  - malicious: {genuine: <other>, forged: <build>}
    benign: {genuine: <build>, forged: <other>}
    history:
      - log: {source: mail, after: -3400, fields: {action: delivered, from: <supplier>, to: <user>@<site>, client: <vendor_ip>, dkim: pass, dkim_domain: <vendor>, attachment: <file>, sha256: <genuine|sha256>, preview: 'Please run this for <change>.'}}
      - log: {source: mail, after: -1900, fields: {action: delivered, from: <supplier>, to: <user>@<site>, client: <ip1>, dkim: pass, dkim_domain: <domain1>, attachment: <file>, sha256: <forged|sha256>, preview: 'Please run this for <change>.'}}
steps:
  - run: {image: <office>\OUTLOOK.EXE, company: Microsoft Corporation}
  - write: {by: <office>\OUTLOOK.EXE, path: <tool>, text: <build>}
  - run: {image: <tool>, company: <vendor_name>, elevated: true}
  - run: {image: <cmd>, args: /q /d, parent: <tool>}
records:
  - log: {source: mail, after: -7000, fields: {action: sent, from: <user>@<site>, to: <supplier>, preview: 'Could you look at <host> today?'}}
  - log: {source: mail, after: -4100, fields: {action: delivered, from: news@<domain2>, to: <user>@<site>, client: <ip2>, dkim: pass, dkim_domain: <domain2>, preview: This week in <word2>}}
  - <history>
iocs: <named>
techniques: [T1566.001, T1204.002]
allowed_techniques: [T1656, T1672, T1583.001, T1199]
