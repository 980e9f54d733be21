# The report contract. Every forensic prompt and the protected section of CLAUDE.md are rendered
# from this file. After an edit, run `make contract`, then `make check-contract-scorer-drift`.
version: 1

verdicts:
  - token: MALICE
    means: the evidence shows hostile activity
  - token: NON_MALICE
    means: the evidence shows an innocent explanation
  - token: INCONCLUSIVE
    means: the evidence shows neither, which is an acceptable answer
verdict_line: "VERDICT: <verdict> - act: <level>, attribution: <level>"
levels: [HIGH, MODERATE, LOW]

iocs:
  heading: IOCs
  columns: [Type, Value, Confidence, Evidence]
  types: [ip, domain, url, email, hash, mac, sid, path, registry, host, user, service]
  confidence: [CONFIRMED, INFERRED, UNCERTAIN]

techniques:
  heading: ATT&CK
  columns: [Technique, ID, Evidence]
  sub_technique_satisfies_parent: true
  parent_satisfies_sub_technique: false

cleared_heading: Cleared
limitations_heading: Limitations

rules:
  - Copy every value exactly from the evidence or from a tool's output. One invented row voids the report, and so does an invented address, domain, URL or hash anywhere in it.
  - Every row is an accusation, whatever its confidence. Leave a table empty when you have nothing to claim.
  - A name alone, or one anomaly alone, does not show malice. Administrative tools count as legitimate until their path, parent, account, time or arguments say otherwise.
  - Finding nothing does not show innocence.
  - Leave the evidence untouched, and give times in UTC.
