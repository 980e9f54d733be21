# The change is genuine, but for another time or for other hosts.
platform: windows
stage: change
flaw: scope
sources: [changes]
values:
  history:
    one_of:
      # The window is moved by about as much as a clock may be wrong.
      - - malicious: [{log: {source: changes, after: -80000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: -1000}, until: {at: 2900}}}}, {log: {source: changes, after: -15000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: 3000}, until: {at: 6500}, by: <change_manager>}}}]
          benign: [{log: {source: changes, after: -80000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: 3000}, until: {at: 6500}}}}, {log: {source: changes, after: -15000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: -1000}, until: {at: 2900}, by: <change_manager>}}}]
      # The window has closed.
      - - malicious: [{log: {source: changes, after: -80000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: -4800}, until: {at: -900}}}}]
          benign: [<scheduled>]
      # The hosts are given as a group.
      - - log: {source: changes, after: -80000, fields: {event: scheduled, change: <change>, hosts: group <group>, from: {at: -1000}, until: {at: 2900}}}
        - malicious: [{log: {source: directory, after: -2000000, fields: {event: group_set, group: <group>, members: WS-<number1> WS-<number2> WS-<number3>, by: <directory_keeper>}}}]
          benign: [{log: {source: directory, after: -2000000, fields: {event: group_set, group: <group>, members: WS-<number1> <hosts> WS-<number3>, by: <directory_keeper>}}}]
procedures:
  - {group: <word1>-desktops}
  - {group: floor-<number4>}
  - {group: pilot-<word1>}
records:
  - <raised>
  - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}
  - <history>
  - <approved>
  - <chatter>
iocs: []
allowed: [{type: user, value: <person>}, {type: user, value: adm-<person>}]
techniques: []
allowed_techniques: <looking>
