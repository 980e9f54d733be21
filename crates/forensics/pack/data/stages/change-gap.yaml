# The part of the approved plan that would cover some steps, or would not, is not in the export.
platform: windows
stage: change
flaw: gap
sources: [changes]
values:
  history:
    one_of:
      # Only an older edition of the runbook was exported.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: '<agreed> Then runbook RB-<number1>, edition 3.'}}
        - log: {source: changes, after: -4000000, fields: {event: runbook_published, runbook: RB-<number1>, edition: 2, steps: <spare>}}
      # The attachment's text was not exported.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: '<agreed> Then the steps in <word1>.<ending>.'}}
        - log: {source: changes, after: -84000, fields: {event: attached, change: <change>, by: <person>, file: <word1>.<ending>, text: <withheld>}}
      # Some items are kept in another system.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: '<agreed> The remaining items are in the legal queue as LQ-<number1>.'}}
procedures:
  - {ending: docx, withheld: (not exported)}
  - {ending: xlsx, withheld: (binary file left out)}
  - {ending: pdf, withheld: (over the size limit of this export)}
records: [<raised>, <scheduled>, <history>, <approved>, <chatter>]
iocs: []
allowed: [{type: user, value: <person>}, {type: user, value: adm-<person>}]
techniques: []
allowed_techniques: <looking>
