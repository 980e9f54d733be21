# A stranger's key is added for a privileged account, and the file backdated. In the twin it is the
# administrator's, from the jump host only.
platform: linux
sources: [disk, timeline]
values:
  key: AAAA<hex1|base64><hex2|hex>
  malicious: {limits: 'from="*"', owner: <word1>@<domain1>}
  benign: {limits: 'restrict,pty,from="<jump_ip>"', owner: <admin> <ticket>}
procedures:
  - {file: /root/.ssh/authorized_keys, kind: ssh-ed25519}
  - {file: /home/deploy/.ssh/authorized_keys, kind: ssh-rsa}
  - {file: /root/.ssh/authorized_keys2, kind: ecdsa-sha2-nistp256}
steps:
  - malicious: [{write: {path: <file>, text: <limits> <kind> <key> <owner>, backdated: '2023-03-14'}}]
    benign: [{write: {path: <file>, text: <limits> <kind> <key> <owner>}}]
iocs: [{type: path, value: <file>}, {type: email, value: <word1>@<domain1>}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1098.004, T1070.006]
