# The change shows as approved, but nobody with the right approved the plan that was carried out.
platform: windows
stage: change
flaw: approval
sources: [changes]
values:
  history:
    one_of:
      # The plan is replaced, before its approval or after it.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <spare>}}
        - <approved>
        - malicious: [{log: {source: changes, after: -30000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}}]
          benign: [{log: {source: changes, after: -65000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}}]
      # A deputy approves, whom a manager or the implementer named.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}
        - log: {source: changes, after: -40000, fields: {event: approved, change: <change>, by: <deputy>, note: <assent>}}
        - malicious: [{log: {source: directory, after: -100000, fields: {event: deputy_named, person: <deputy>, role: change manager, until: {at: 300000}, by: <person>}}}]
          benign: [{log: {source: directory, after: -100000, fields: {event: deputy_named, person: <deputy>, role: change manager, until: {at: 300000}, by: <change_manager>}}}]
      # A second account approves, which is a manager's or the implementer's.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}
        - log: {source: changes, after: -40000, fields: {event: approved, change: <change>, by: <account>, note: <assent>}}
        - malicious: [{log: {source: directory, after: -700000, fields: {event: account_made, account: <account>, owner: <person>}}}]
          benign: [{log: {source: directory, after: -700000, fields: {event: account_made, account: <account>, owner: <change_manager>}}}]
procedures:
  - {account: chg-<word1>}
  - {account: approvals<number1>}
  - {account: cab.<word1>}
records: [<raised>, <scheduled>, <history>, <chatter>]
iocs: []
allowed: [{type: user, value: <person>}, {type: user, value: adm-<person>}, {type: user, value: <account>}]
techniques: []
allowed_techniques: <looking>
