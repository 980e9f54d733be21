# A password is guessed, and the account then used. In the twin an expired job of the management
# server keeps trying.
platform: linux
sources: [auth]
values:
  attempt: {logon: {user: <account>, ip: <from>, method: password, failure: <failure>}}
  malicious: {from: <ip1>, failure: wrong_password}
  benign: {from: <manager_ip>, failure: expired}
procedures:
  - {account: backup, burst: {repeat: {times: 25, steps: <attempt>}}, command: /usr/bin/su -}
  - {account: <user1>, burst: {repeat: {times: 16, pause: 3, steps: <attempt>}}, command: /usr/bin/su root}
  - {account: postgres, burst: {repeat: {times: 11, pause: 45, steps: <attempt>}}, command: /usr/bin/su -l}
steps:
  - <burst>
  - benign: [{sudo: {user: <admin>, command: /usr/bin/chage -E -1 <account>}}]
  - logon: {user: <account>, ip: <from>, method: password}
  - malicious: [{sudo: {user: <account>, command: <command>}}]
iocs: [{type: ip, value: <ip1>}, {type: user, value: <account>}]
techniques: [T1110.001, T1021.004]
allowed_techniques: [T1548.003]
