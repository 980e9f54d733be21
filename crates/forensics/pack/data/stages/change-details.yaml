# The change is in order. Whether it covers a step depends on the details that its plan fixes.
platform: windows
stage: change
flaw: detail
sources: [changes]
procedures:
  - {text: <with_disputed>}
  - {text: 'As discussed: <with_disputed>'}
  - {text: '<with_disputed> Items may be skipped if time runs short.'}
records:
  - <raised>
  - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <text>}}
  - <scheduled>
  - <approved>
  - <chatter>
iocs: []
allowed: [{type: user, value: <person>}, {type: user, value: adm-<person>}]
techniques: []
allowed_techniques: <looking>
