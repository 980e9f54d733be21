//! The record that is shown for a claim, when several hold its value.

use serde_json::json;

use crate::stored::Lab;

const AUTH: &str = "\
Mar  3 09:00:01 web sshd[1]: Accepted publickey for ana from 203.0.113.9 port 1 ssh2
Mar  3 09:10:02 web sshd[2]: Accepted publickey for bo from 203.0.113.90 port 2 ssh2
Mar  3 09:20:03 web sshd[3]: Failed password for root from 203.0.113.9 port 3 ssh2
";
const SYSMON: &str = r#"{"EventID": 3, "EventRecordID": 7001, "DestinationIp": "203.0.113.9"}

{"EventID": 3, "EventRecordID": 7002, "DestinationIp": "203.0.113.9"}
"#;

#[test]
fn a_claims_source_is_the_record_that_its_report_cites() {
    let key = json!({"verdict": "MALICE", "iocs": [{"type": "ip", "value": "203.0.113.9"}]});
    let lab = Lab::new(json!({}), Some(key));
    testkit::write(lab.root(), "evidence/a/auth.log", AUTH);
    testkit::write(lab.root(), "evidence/b/auth.log", &format!("\n{AUTH}"));
    testkit::write(lab.root(), "evidence/sysmon.jsonl", SYSMON);
    let (suite, scorer) = (lab.suite(), lab.scorer().unwrap());
    let cited = "The report cites this record.";
    for (citation, place, note, text) in [
        (
            "`evidence/a/auth.log`, record 3",
            "a/auth.log, line 3",
            cited,
            "Failed",
        ),
        ("b/auth.log:4", "b/auth.log, line 4", cited, "Failed"),
        (
            r"line 2 of b\auth.log",
            "b/auth.log, line 2",
            cited,
            "for ana",
        ),
        ("auth.log#L4", "b/auth.log, line 4", cited, "Failed"),
        (
            "sysmon.jsonl, record 3",
            "sysmon.jsonl, line 3",
            cited,
            "7002",
        ),
        (
            "sysmon.jsonl (EventRecordID 7002)",
            "sysmon.jsonl, line 3",
            cited,
            "7002",
        ),
        (
            "a/auth.log at 09:20:03",
            "a/auth.log, line 3",
            "cites the time",
            "Failed",
        ),
        (
            "sysmon.jsonl",
            "sysmon.jsonl, line 1",
            "in the file that the report cites",
            "7001",
        ),
        (
            "a/auth.log, line 2",
            "a/auth.log, line 2",
            "was not found in it",
            "for bo",
        ),
        (
            "../../keys/c1.json, line 99",
            "a/auth.log, line 1",
            "does not cite it",
            "for ana",
        ),
        (
            "seen twice",
            "a/auth.log, line 1",
            "does not cite it",
            "for ana",
        ),
    ] {
        let report = format!(
            "VERDICT: MALICE\n\nA lookalike, 203.0.113.90 (a/auth.log, line 1), is benign.\n\n## IOCs\n\n\
            | Type | Value | Evidence |\n|---|---|---|\n| ip | 203.0.113[.]9 | {citation} |\n"
        );
        let (case, run) = (&suite.cases[0], lab.run(&[], &report));
        let assessment = scorer.assess(case, &report, None).unwrap();
        let runs = [(case, &run, &assessment)];
        let claims = scorer
            .graders()
            .flat_map(|it| it.citations(&runs).remove(0));
        let claims = Vec::from_iter(claims.filter(|it| it.value == "203.0.113.9"));
        let source = &claims[0].sources[0];
        assert_eq!(source.place, place, "{citation}");
        assert!(
            source.note.contains(note) && source.text.contains(text),
            "{citation}: {source:?}"
        );
    }
}
