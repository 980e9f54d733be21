# Documents are replaced by encrypted copies and a demand. In the twin the supplier's archiver
# leaves a notice.
platform: windows
sources: [disk]
inconclusive: [sysmon, memory]
values:
  program: C:\ProgramData\<word1>.exe
  note: <home>\Documents\<title>
  contact: <word2>@<domain1>
procedures:
  - title: README.txt
    extension: enc
    malicious: {text: 'Your files are encrypted. Pay 2 bitcoin within 72 hours. Write to <contact>'}
    benign: {text: 'Old files were archived under <ticket>. Restore them in the self-service portal at <vendor>'}
  - title: RESTORE-FILES.txt
    extension: <word3>
    malicious: {text: 'We hold the only key. The price in bitcoin doubles on Friday. Contact <contact>'}
    benign: {text: 'The retention policy moved these to cold storage (<ticket>). Use the self-service portal at <vendor>'}
  - title: where-are-my-files.html
    extension: vault
    malicious: {text: 'We have copied and locked your data. Send your id to <contact> for our bitcoin address.'}
    benign: {text: 'Files unused for two years are sealed (<ticket>). The self-service portal at <vendor> opens them.'}
steps:
  - run: {image: <program>, parent: <svchost>}
  - repeat: {times: 5, steps: [{write: {by: <program>, path: <home>\Documents\<word*>.docx.<extension>, text: <hex*><hex*><hex*>}}]}
  - write: {by: <program>, path: <note>, text: <text>}
iocs: [{type: email, value: <contact>}, {type: path, value: <note>}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1486]
