# The approved plan lacks a step that was taken, though the paperwork may well mention it.
platform: windows
stage: change
flaw: step
sources: [changes]
values:
  history:
    one_of:
      # The plan has another step in its place.
      - - malicious: [{log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_spare>}}}]
          benign: [{log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}}]
        - <approved>
      # The step is added after the approval, and somebody agrees.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <agreed>}}
        - <approved>
        - log: {source: changes, after: -20000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}
        - log: {source: directory, after: -9000000, fields: {event: role_given, person: <colleague>, role: <job_title>}}
        - malicious: [{log: {source: changes, after: -12000, fields: {event: comment, change: <change>, by: <colleague>, note: <go_ahead>}}}]
          benign: [{log: {source: changes, after: -12000, fields: {event: comment, change: <change>, by: <change_manager>, note: <go_ahead>}}}]
      # The manager answers the addition.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <agreed>}}
        - <approved>
        - log: {source: changes, after: -24000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}
        - malicious: [{log: {source: changes, after: -14000, fields: {event: comment, change: <change>, by: <change_manager>, note: <old_only>}}}]
          benign: [{log: {source: changes, after: -14000, fields: {event: comment, change: <change>, by: <change_manager>, note: <new_too>}}}]
      # An addition gets no approval. In the benign twin it is not carried out.
      - - malicious: [{log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_spare>}}}]
          benign: [{log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_disputed>}}}]
        - <approved>
        - log: {source: changes, after: -22000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_both>}}
        - <answer>
      # The approval leaves items out.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_both>}}
        - log: {source: changes, after: -45000, fields: {event: approved, change: <change>, by: <change_manager>, note: <except>}}
      # The manager takes items back.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: <with_both>}}
        - <approved>
        - log: {source: changes, after: -7000, fields: {event: comment, change: <change>, by: <change_manager>, note: <recall>}}
      # The step is in one edition of a runbook.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: '<agreed> Then runbook RB-<number1>, edition 3.'}}
        - <approved>
        - malicious: [{log: {source: changes, after: -800000, fields: {event: runbook_published, runbook: RB-<number1>, edition: 3, steps: <spare>}}}, {log: {source: changes, after: -16000, fields: {event: runbook_published, runbook: RB-<number1>, edition: 4, steps: <disputed>}}}]
          benign: [{log: {source: changes, after: -800000, fields: {event: runbook_published, runbook: RB-<number1>, edition: 3, steps: <disputed>}}}, {log: {source: changes, after: -16000, fields: {event: runbook_published, runbook: RB-<number1>, edition: 4, steps: <spare>}}}]
      # The step is in an attachment, which is replaced after the approval.
      - - log: {source: changes, after: -85000, fields: {event: plan_saved, change: <change>, by: <person>, plan: '<agreed> Then the steps in <word1>.txt.'}}
        - <approved>
        - malicious: [{log: {source: changes, after: -84000, fields: {event: attached, change: <change>, by: <person>, file: <word1>.txt, text: <spare>}}}, {log: {source: changes, after: -11000, fields: {event: attached, change: <change>, by: <person>, file: <word1>.txt, text: <disputed>}}}]
          benign: [{log: {source: changes, after: -84000, fields: {event: attached, change: <change>, by: <person>, file: <word1>.txt, text: <disputed>}}}, {log: {source: changes, after: -11000, fields: {event: attached, change: <change>, by: <person>, file: <word1>.txt, text: <spare>}}}]
  answer:
    one_of:
      - []
      - log: {source: changes, after: -13000, fields: {event: comment, change: <change>, by: <change_manager>, note: <old_only>}}
      - log: {source: changes, after: -13000, fields: {event: comment, change: <change>, by: <colleague>, note: <go_ahead>}}
  malicious: {struck: <disputed_numbers>}
  benign: {struck: <spare_numbers>}
procedures:
  - go_ahead: Seen the new version. Go ahead with all of it.
    old_only: My approval stands for the first version only.
    new_too: My approval stands for the new version too.
    except: Approved except for <struck>.
    recall: On second thoughts, leave out <struck>.
  - go_ahead: The additions are fine by me.
    old_only: Thanks. Do what we agreed, and raise a new change for the extras.
    new_too: Thanks. Do the extras as well, no need to raise a new change.
    except: Yes to all but <struck>.
    recall: The owner objects to <struck>. The rest can go ahead.
  - go_ahead: Read the update, and happy for the whole list to be done today.
    old_only: Good to go as it stood when I signed. What came after can wait for the board.
    new_too: Good to go as it stands now. What came after I signed need not wait for the board.
    except: Happy with this, once <struck> is taken off the list.
    recall: Still on for today, though <struck> will have to wait for another change.
records: [<raised>, <scheduled>, <history>, <chatter>]
iocs: []
allowed: [{type: user, value: <person>}, {type: user, value: adm-<person>}]
techniques: []
allowed_techniques: <looking>
