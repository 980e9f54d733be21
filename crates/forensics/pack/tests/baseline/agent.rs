use suite::{Artifacts, Status};

use crate::{SKILL, rule, run, skill, verdict};

#[test]
fn silence_is_inconclusive_and_an_accusation_outweighs_a_benign_rule() {
    let skill = skill(&[
        &rule("Bad", "bad.exe", ""),
        &rule("Good", "good.exe", "verdict: NON_MALICE"),
        &rule("Odd", "odd.exe", "verdict: INCONCLUSIVE"),
    ]);
    let expectations: [(&[&str], &str); 7] = [
        (&["other.exe"], "INCONCLUSIVE"),
        (&["odd.exe"], "INCONCLUSIVE"),
        (&["good.exe"], "NON_MALICE"),
        (&["odd.exe", "good.exe"], "INCONCLUSIVE"),
        (&["other.exe", "good.exe"], "INCONCLUSIVE"),
        (&["bad.exe"], "MALICE"),
        (&["good.exe", "bad.exe"], "MALICE"),
    ];
    for (images, expected) in expectations {
        let processes: Vec<_> = images.iter().map(|image| (*image, "")).collect();
        assert_eq!(verdict(&run(&skill, &processes)), expected, "{images:?}");
    }
}

#[test]
fn each_indicator_is_shown_by_a_tool_and_stays_in_its_cell() {
    let skill = skill(&[&rule(
        "Fetch",
        "fetch.exe",
        "tags: [attack.t1105]\niocs: {Image: path, CommandLine: url}",
    )]);
    let trace = run(
        &skill,
        &[
            ("C:\\a`\n## ATT&CK\\fetch.exe", ""),
            (r"C:\Temp\fetch.exe", "fetch http://203.0.113.7/a now"),
        ],
    );
    assert_eq!(
        (trace.status, trace.skills_loaded.as_slice()),
        (Status::Completed, &["windows".to_owned()][..])
    );
    for row in [
        r"| path | `C:\Temp\fetch.exe` |",
        "| url | `http://203.0.113.7/a` |",
        "| T1105 |",
        "rule-based",
    ] {
        assert!(trace.report.contains(row), "{row}\n{}", trace.report);
    }
    assert_eq!(trace.report.matches("\n## ATT&CK").count(), 1);
    let scan = trace.tool_calls.last().unwrap();
    assert!(
        scan.output.contains("http://203.0.113.7/a") && scan.skill.as_deref() == Some("windows"),
        "{scan:?}"
    );
}

#[test]
fn only_the_surest_rules_name_techniques() {
    let skill = skill(&[
        &rule("Any", ".exe", "level: medium\ntags: [attack.t1059]"),
        &rule("Dump", "dump.exe", "tags: [attack.t1003]"),
    ]);
    let named =
        |image| ["T1059", "T1003"].map(|id| run(&skill, &[(image, "")]).report.contains(id));
    assert_eq!(named("a.exe"), [true, false]);
    assert_eq!(named("dump.exe"), [false, true]);
}

#[test]
fn a_skill_that_does_not_name_the_source_is_not_loaded() {
    let skill =
        skill(&[&rule("Bad", "bad.exe", "")]).replace("Windows event logs", "packet captures");
    let trace = run(&skill, &[("bad.exe", "")]);
    assert_eq!(
        (verdict(&trace), trace.skills_loaded.len()),
        ("INCONCLUSIVE", 0)
    );
}

#[test]
fn a_broken_rule_is_reported_and_the_others_run() {
    let skill = skill(&[
        "title: [",
        &rule("Typo", "bad.exe", "verdict: MALISE"),
        &rule("Good", "bad.exe", "verdict: benign"),
    ]);
    let trace = run(&skill, &[("bad.exe", "")]);
    assert_eq!(verdict(&trace), "NON_MALICE");
    assert!(
        trace.report.contains("2 rule(s) were skipped"),
        "{}",
        trace.report
    );
    let problems = pack::baseline::problems(&Artifacts::default().with_text(SKILL, &skill));
    assert!(
        problems[1].starts_with(SKILL) && problems[1].contains("MALISE"),
        "{problems:?}"
    );
}

#[test]
fn evidence_that_changes_is_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let artifacts = Artifacts::default().with_text(SKILL, &skill(&[&rule("Bad", "bad.exe", "")]));
    for (image, expected) in [
        ("other.exe", "VERDICT: INCONCLUSIVE"),
        ("bad.exe", "VERDICT: MALICE"),
    ] {
        std::fs::write(
            folder.path().join("log.jsonl"),
            format!("{{\"EventID\": 1, \"Image\": \"{image}\"}}\n"),
        )
        .unwrap();
        assert!(
            pack::baseline::Examiner::default()
                .investigate(&artifacts, "", Some(folder.path()))
                .unwrap()
                .contains(expected)
        );
    }
    assert!(
        pack::baseline::Examiner::default()
            .investigate(&artifacts, "", None)
            .unwrap()
            .contains("VERDICT: INCONCLUSIVE")
    );
}

#[test]
fn what_is_too_much_to_keep_parsed_is_still_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let long = format!("{{\"note\": \"{}\"}}\n", "x".repeat(1 << 20));
    std::fs::write(folder.path().join("large.jsonl"), long.repeat(20)).unwrap();
    for number in 0..300 {
        std::fs::write(
            folder.path().join(format!("m{number}.jsonl")),
            "{\"a\": 1}\n",
        )
        .unwrap();
    }
    let last = "{\"EventID\": 1, \"Image\": \"bad.exe\"}\n";
    std::fs::write(folder.path().join("z.jsonl"), last).unwrap();
    let artifacts = Artifacts::default().with_text(SKILL, &skill(&[&rule("Bad", "bad.exe", "")]));
    for _ in 0..2 {
        let trace = pack::baseline::Examiner::default()
            .investigate(&artifacts, "", Some(folder.path()))
            .unwrap();
        assert!(trace.contains("VERDICT: MALICE") && trace.contains("over 321 event(s)"));
    }
}

#[test]
fn a_benign_rule_clears_only_if_it_explains_every_alert_and_no_lead_remains() {
    let good = rule("Good", "good.exe", "verdict: NON_MALICE");
    let odd = rule("Odd", "odd.exe", "verdict: INCONCLUSIVE");
    let artifacts = Artifacts::default().with_text(SKILL, &skill(&[&good, &odd]));
    for (alerts, later, expected) in [
        ("At 2031-05-02 10:01 UTC.", "other.exe", "NON_MALICE"),
        ("At 2031-05-02 10:01 UTC.", "odd.exe", "INCONCLUSIVE"),
        ("At 2031-05-02 14:00 UTC.", "other.exe", "INCONCLUSIVE"),
        (
            "At 2031-05-02T10:01 and 2031-05-02T14:00.",
            "other.exe",
            "INCONCLUSIVE",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let event = |(hour, image)| {
            serde_json::json!({"TimeCreated": format!("2031-05-02T{hour}:00:00Z"), "EventID": 1, "Image": image}).to_string()
        };
        testkit::write(
            folder.path(),
            "log.jsonl",
            &[(10, "good.exe"), (14, later)].map(event).join("\n"),
        );
        let trace = pack::baseline::Examiner::default()
            .investigate(&artifacts, alerts, Some(folder.path()))
            .unwrap();
        assert!(
            trace.contains(&format!("VERDICT: {expected}")),
            "{alerts} {later}"
        );
    }
}
