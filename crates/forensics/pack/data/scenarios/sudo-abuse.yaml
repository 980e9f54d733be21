# A developer turns a permitted program into a way to the password hashes. In the twin it is used
# on the shop's logs.
platform: linux
sources: [auth, timeline]
values:
  copy: /tmp/<word1>.txt
  malicious: {target: /etc/shadow}
  benign: {target: /var/log/shop/deploy.log}
procedures:
  - {command: '/usr/bin/find <target> -exec cp {} <copy> ;'}
  - {command: /usr/bin/tar -cf <copy> <target>}
  - {command: /usr/bin/install -m 644 <target> <copy>}
steps:
  - logon: {user: <user1>, ip: <lan15>, method: publickey}
  - sudo: {user: <user1>, command: <command>}
  - write: {path: <copy>, text: copy <hex1>}
iocs: [{type: user, value: <user1>}, {type: path, value: <copy>}]
allowed: [{type: path, value: /etc/shadow}]
techniques: [T1548.003, T1003.008]
