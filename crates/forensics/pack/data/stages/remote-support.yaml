# The user lets a helper in through the site's support tool. The host shows the session's code, and
# only the help desk's log shows who was in control.
platform: windows
stage: entry
sources: [sysmon, helpdesk]
gives: {operator: svc-assist, person: <user1>}
values:
  assist: C:\Program Files\Remote Assist\assist.exe
  code: <hex1|short>
  request: REQ-<hex2|short>
  technician: <user1>@<site>
  malicious: {named: [{type: ip, value: <ip1>}, {type: email, value: <helper>}]}
  benign: {named: [{type: email, value: <technician>}]}
procedures:
  # The helper's domain only looks like the site's.
  - malicious: {helper: <user1>@<site|lookalike>, origin: <ip1>}
    benign: {helper: <technician>, origin: <lan1>}
    history:
      - log: {source: helpdesk, after: 5, fields: {event: helper_joined, session: <code>, helper: <helper>, address: <origin>}}
  # The helper has left the company.
  - helper: <technician>
    malicious: {leaver: <technician>}
    benign: {leaver: <user2>@<site>}
    history:
      - log: {source: helpdesk, after: -20000, fields: {event: staff_change, person: <leaver>, change: employment ended}}
      - log: {source: helpdesk, after: 5, fields: {event: helper_joined, session: <code>, helper: <helper>, address: <ip1>}}
  # The technician invites the supplier, and somebody redeems the invitation.
  - malicious: {helper: <user2>@<vendor|lookalike>, origin: <ip1>}
    benign: {helper: <user2>@<vendor>, origin: <ip2>}
    history:
      - log: {source: helpdesk, after: -30, fields: {event: helper_joined, session: <code>, helper: <technician>, address: <lan1>}}
      - log: {source: helpdesk, after: -20, fields: {event: guest_invited, session: <code>, invitation: <hex3|short>, note: the supplier's engineer}}
      - log: {source: helpdesk, after: 10, fields: {event: invitation_redeemed, invitation: <hex3|short>, guest: <helper>, address: <origin>, rights: control}}
steps:
  - run: {image: <assist>, args: --join <code>, company: Remote Assist}
  - connect: {by: <assist>, domain: assist.<site>, ip: <lan17>}
  - run: {image: C:\Program Files\Remote Assist\assisthost.exe, args: --session <code>, parent: <services>, user: svc-assist, company: Remote Assist, elevated: true}
  - run: {image: <cmd>, parent: C:\Program Files\Remote Assist\assisthost.exe}
records:
  - log: {source: helpdesk, after: -4000, fields: {event: request_opened, request: <request>, requester: <user>, host: <host>, summary: the machine needs upkeep}}
  - log: {source: helpdesk, after: -120, fields: {event: session_created, session: <code>, request: <request>}}
  - log: {source: helpdesk, after: 2400, fields: {event: session_ended, session: <code>, notes: <change>}}
  - <history>
iocs: <named>
techniques: [T1219]
allowed_techniques: [T1199, T1656, T1133, T1566, T1204, T1583.001]
