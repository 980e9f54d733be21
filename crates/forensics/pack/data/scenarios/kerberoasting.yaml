# One account asks for crackable tickets to many services. In the twin a monitor asks for AES
# tickets.
platform: windows
sources: [security]
values:
  host: DC-<number10>
  ticket_request:
    audit:
      id: 4769
      fields: {TargetUserName: <who>, ServiceName: <service>, TicketOptions: <options>, TicketEncryptionType: <cipher>, IpAddress: <lan1>, Status: '0x0'}
  malicious: {who: <user1>, cipher: '0x17', service: svc-<word*>}
  benign: {who: svc-monitor, cipher: '0x12', service: APP-<number*>$}
procedures:
  - {options: '0x40810000', burst: {repeat: {times: 12, steps: <ticket_request>}}}
  - {options: '0x40800000', burst: {repeat: {times: 8, pause: 5, steps: <ticket_request>}}}
  - {options: '0x40810010', burst: {repeat: {times: 6, pause: 120, steps: <ticket_request>}}}
steps:
  - logon: {user: <who>, ip: <lan1>, method: network}
  - <burst>
iocs: [{type: user, value: <user1>}, {type: ip, value: <lan1>}]
techniques: [T1558.003]
