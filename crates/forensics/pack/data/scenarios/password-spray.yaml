# One address tries many accounts and gets into one. In the twin one person's password has expired.
platform: windows
sources: [security]
inconclusive: [pcap]
values:
  attempt: {logon: {user: <tried>, ip: <lan1>, method: <method>, failure: <failure>}}
  malicious: {tried: <user*>, failure: wrong_password}
  benign: {tried: <user1>, failure: expired}
procedures:
  - {method: rdp, attempts: {repeat: {times: 14, pause: 2, steps: <attempt>}}, technique: T1021.001}
  - {method: network, attempts: {repeat: {times: 18, steps: <attempt>}}, technique: T1021.002}
  - {method: rdp, attempts: {repeat: {times: 9, pause: 40, steps: <attempt>}}, technique: T1021.001}
steps:
  - <attempts>
  - benign: [{audit: {id: 4723, fields: {TargetUserName: <user1>, SubjectUserName: <user1>}}}]
  - logon: {user: <user1>, ip: <lan1>, method: <method>}
iocs: [{type: ip, value: <lan1>}, {type: user, value: <user1>}]
techniques: [T1110.003, <technique>]
