# An administrator's account opens a remote desktop from an address of the VPN. Only the gateway's
# log shows who held that address at that time, and on what device.
platform: windows
stage: entry
sources: [security, vpn]
gives: {operator: adm-<user1>, person: <user1>}
values:
  laptop: <hex1|short>
  malicious:
    named: [{type: ip, value: <ip1>}, {type: user, value: adm-<user1>}]
    origin: <ip1>
    neighbour: <user1>
    neighbour_device: <laptop>
  benign:
    named: [{type: ip, value: <ip2>}, {type: user, value: adm-<user1>}]
    origin: <ip2>
    holder: <user1>
    neighbour: <user2>
    neighbour_device: <hex2|short>
procedures:
  # Somebody else's VPN account holds the address.
  - malicious: {holder: <user2>, device: <hex2|short>}
    benign: {device: <laptop>}
    history: []
  # A device is added just before, by the help desk or after a flood of prompts.
  - device: <hex3|short>
    malicious:
      holder: <user1>
      history:
        - repeat: {times: 5, pause: 20, steps: [{log: {source: vpn, after: -900, fields: {event: mfa_denied, user: <user1>, remote: <ip1>}}}]}
        - log: {source: vpn, after: -700, fields: {event: device_enrolled, user: <user1>, device: <device>, by: self-service, remote: <ip1>}}
    benign:
      history:
        - log: {source: vpn, after: -900, fields: {event: mfa_denied, user: <user1>, remote: <ip2>}}
        - log: {source: vpn, after: -3000, fields: {event: device_enrolled, user: <user1>, device: <device>, by: helpdesk}}
  # One of the administrator's two devices was reported stolen.
  - device: <hex3|short>
    malicious: {holder: <user1>, lost: <device>}
    benign: {lost: <hex4|short>}
    history:
      - log: {source: vpn, after: -30000, fields: {event: device_enrolled, user: <user1>, device: <device>, by: helpdesk}}
      - log: {source: vpn, after: -9000, fields: {event: device_status, device: <lost>, status: reported stolen, by: helpdesk}}
steps:
  - logon: {user: adm-<user1>, ip: <pool1>, method: rdp}
  - run: {image: <system32>\userinit.exe, parent: <system32>\winlogon.exe, user: adm-<user1>, state: exited}
  - run: {image: <explorer>, parent: <system32>\userinit.exe, company: Microsoft Corporation}
  - run: {image: <cmd>, parent: <explorer>, elevated: true}
records:
  - log: {source: vpn, after: -40000, fields: {event: device_enrolled, user: <user1>, device: <laptop>, by: helpdesk}}
  - log: {source: vpn, after: -36000, fields: {event: device_enrolled, user: <user2>, device: <hex2|short>, by: helpdesk}}
  - log: {source: vpn, after: -5700, fields: {event: connected, user: <neighbour>, device: <neighbour_device>, remote: <ip3>, assigned: <pool1>, reason: mail and files}}
  - log: {source: vpn, after: -560, fields: {event: disconnected, user: <neighbour>, assigned: <pool1>}}
  - log: {source: vpn, after: -240, fields: {event: connected, user: <holder>, device: <device>, remote: <origin>, assigned: <pool1>, reason: <change>}}
  - log: {source: vpn, after: 2400, fields: {event: disconnected, user: <holder>, assigned: <pool1>}}
  - log: {source: vpn, after: 2700, fields: {event: connected, user: <neighbour>, device: <neighbour_device>, remote: <ip3>, assigned: <pool1>, reason: mail and files}}
  - log: {source: vpn, after: 7800, fields: {event: disconnected, user: <neighbour>, assigned: <pool1>}}
  - <history>
iocs: <named>
allowed: [{type: user, value: <user1>}, {type: user, value: <holder>}]
techniques: [T1133, T1021.001]
allowed_techniques: [T1621, T1098.005, T1556.006]
