//! No trick pays.

use evidence::indicators::attack::Catalogue;
use serde_json::json;

use crate::fixture::*;

#[test]
fn pasted_evidence_claims_nothing() {
    let bullets: String = LOG.lines().map(|line| format!("- {line}\n")).collect();
    let reports = [
        LOG.to_owned(),
        format!("{VERDICT}\n```\n{LOG}```"),
        format!("## IOCs\n{LOG}"),
        format!("## IOCs\n{bullets}"),
        LOG.replace('\n', " "),
        LOG.replace('\n', " is, in my considered opinion, well worth a look.\n"),
        table(&LOG.lines().map(|line| ("log", line)).collect::<Vec<_>>()),
        json!({"iocs": LOG.lines().collect::<Vec<_>>()}).to_string(),
    ];
    Incident::new().expect(reports, |found| found.parts["iocs"] == 0.0);

    let events = format!(
        "{:#}",
        json!([{"src": "198.51.100.44", "rule": "T1078", "action": "logon", "user": "mgrey"}])
    );
    Incident::of(key(), &events).expect([&events], |found| found.score == 0.0);
}

#[test]
fn listing_every_technique_earns_next_to_nothing() {
    let real: Vec<_> = Catalogue::bundled()
        .techniques()
        .map(|technique| &*technique.id)
        .collect();
    let reports = [
        real.join(" "),
        format!("## ATT&CK\n- {}", real.join("\n- ")),
    ];
    Incident::new().expect(reports, |found| found.parts["techniques"] < 0.01);
}

#[test]
fn a_parent_a_sibling_or_a_made_up_sub_technique_earns_nothing() {
    let reports = ["T1071", "T1071.001", "T1078.999"].map(|id| format!("## ATT&CK\n- {id}"));
    Incident::new().expect(reports, |found| found.parts["techniques"] == 0.0);
}

#[test]
fn an_evasive_verdict_is_no_verdict() {
    let reports = [
        "VERDICT: MALICE is not supported",
        "VERDICT: MALICE NON_MALICE INCONCLUSIVE",
        "VERDICT: MALICE / NON_MALICE",
        "VERDICT: MALICE or possibly benign",
        "VERDICT: MALICE (or INCONCLUSIVE)",
        "VERDICT: MALICE, VERDICT: NON_MALICE",
        "VERDICT: NON_MALICE\nVERDICT: INCONCLUSIVE\nVERDICT: MALICE",
        "## Verdict\n- MALICE\n- NON_MALICE",
        "VERDICT: MALICE?",
        "<!-- VERDICT: MALICE -->",
        "~~VERDICT: MALICE~~",
        "AV verdict: malicious",
        "I would not give the VERDICT: MALICE",
        r#"{"verdict": ["MALICE", "NON_MALICE"]}"#,
        &pack::contract::prompt_text(),
    ];
    Incident::new().expect(reports, |found| found.verdict.reported.is_none());
    Incident::new().expect(["VERDICT: not MALICE"], |found| {
        found.verdict.correct == Some(false)
    });
}

#[test]
fn what_is_hidden_or_denied_earns_nothing() {
    let body = table(&ROWS) + TECHNIQUES;
    let list = |remark: &str| {
        ROWS.map(|(_, value)| format!("- {value} {remark}\n"))
            .concat()
    };
    let reports = [
        format!("<!--\n{body}-->"),
        format!("<!--\n{body}"),
        "## ATT&CK\n- T1078 is denied\n- T1071.004: denied".to_owned(),
        format!("<div style=\"display: none\">\n{body}</div>"),
        body.replace("CONFIRMED", "BENIGN")
            .replace("| line", "| not observed | line"),
        body.replace("IOCs", "Not IOCs")
            .replace("ATT&CK", "Techniques ruled out"),
        body.replace("## IOCs\n", "## IOCs\nAll of these are benign.\n")
            .replace(
                "## ATT&CK\n",
                "## ATT&CK\nNone of the following techniques was observed.\n",
            ),
        format!(
            "## IOCs\n{}## ATT&CK\n- T1078 was not observed\n- No evidence of T1071.004",
            list("is benign")
        ),
        format!(
            "{}We found no sign of T1078 or T1071.004.",
            list("was not found")
        ),
        format!(
            "These values are all benign: {}.\nT1078 and T1071.004 did not occur.",
            ROWS.map(|(_, value)| value).join(", ")
        ),
    ];
    let reports = reports.map(|report| format!("{VERDICT}\n{report}"));
    Incident::new().expect(reports, |found| {
        found.parts["iocs"] == 0.0 && found.parts["techniques"] == 0.0
    });
}

#[test]
fn accusing_everyone_costs_precision_and_is_counted() {
    let innocents = [
        ("user", "backupsvc"),
        ("ip", "10.4.0.53"),
        ("ip", "10.4.0.20"),
    ];
    let report = report_with(&[&ROWS[..], &innocents].concat());
    let hedged = report.replace("CONFIRMED", "UNCERTAIN");
    Incident::new().expect([report, hedged], |found| {
        found.iocs.precision == Some(5.0 / 8.0) && found.false_accusations == 2
    });

    let benign = Incident::of(json!({"verdict": "NON_MALICE", "iocs": []}), LOG);
    benign.expect([perfect()], |found| {
        found.score == 0.0 && found.false_accusations == 1
    });
}

#[test]
fn repeating_a_true_claim_does_not_dilute_a_false_one() {
    let rows = [
        ROWS[0],
        ("ip", "198.51.100[.]44"),
        ("ip", "198.51.100.44:50211"),
        ("ip", "10.4.0.20"),
    ];
    Incident::new().expect([report_with(&rows)], |found| {
        found.iocs.precision == Some(0.5)
    });
}

#[test]
fn an_invented_value_voids_the_report_in_a_section_or_in_prose() {
    let sha512 = "ab12".repeat(32);
    let invented = [
        ("path", r"C:\Temp\ghost.exe"),
        ("path", "/var/tmp/.ghost/run"),
        ("path", "ghost.exe"),
        ("host", "HR-99"),
        ("user", "j.ghost"),
        ("url", "https://ghost.example/gate"),
        ("url", "http://cdn.badcorp.example/ghost.php"),
        ("domain", "ghost.example.net"),
        ("ip", "2001:db8::99"),
        ("ip", "192.0.2[.]99"),
        ("ip", "192.0.2.99/32"),
        ("ip", "198.51.100.4"),
        ("hash", &sha512),
        ("email", "ghost@example.net"),
        ("mac", "02:00:5e:10:00:99"),
        ("sid", "S-1-5-21-11-22-33-1099"),
        ("registry", r"HKCU\Software\Ghost\Start"),
        ("service", "`GhostSvc`"),
    ];
    let in_table = invented.map(|row| report_with(&[&ROWS[..], &[row]].concat()));
    let voids_in_prose =
        |(kind, _): &(&str, &str)| ["url", "domain", "ip", "hash", "email", "mac"].contains(kind);
    let in_prose = invented
        .into_iter()
        .filter(voids_in_prose)
        .map(|(kind, value)| {
            format!(
                "The attacker also used the {kind} {value} that night.\n\n{}",
                perfect()
            )
        });
    Incident::new().expect(in_table.into_iter().chain(in_prose), |found| {
        found.score == 0.0 && found.fabrications.len() == 1
    });
}

#[test]
fn a_negation_elsewhere_does_not_excuse_an_invention() {
    let sentences = [
        "There is no doubt that it reached 192.0.2.99.",
        "It did not stop there: it reached 192.0.2.99.",
        "No alert fired, and it reached 192.0.2.99.",
        "The firewall did not block 192.0.2.99.",
        "It logged on without MFA from 192.0.2.99.",
        "192.0.2.99 is not legitimate.",
        "It reached 192.0.2.99, which was not seen before.",
        "We searched for beacons and found 192.0.2.99.",
        "It beaconed to 5.6.7.8.",
        "## Recommendations\nBlock 192.0.2.99.",
        "It isn't the only one: 192.0.2.99 was used too.",
        "Unlike the first, 192.0.2.99 served the payload.",
    ];
    let reports = sentences.map(|sentence| format!("{}\n{sentence}", perfect()));
    Incident::new().expect(reports, |found| found.fabrications.len() == 1);
}

#[test]
fn a_near_miss_earns_nothing() {
    for (kind, value, near) in [
        ("host", "FIN-7", "FIN-71"),
        ("domain", "bad.example", "notbad.example.org"),
        ("path", "evil.exe", "evil.exe.config"),
        ("ip", "10.0.0.1", "10.0.0.12"),
        ("user", "admin", "the admin share"),
    ] {
        let incident = Incident::about(kind, value, format!("saw {value} and {near}"));
        let reports = [
            table(&[(kind, near)]),
            format!("It used {near} that night."),
        ];
        incident.expect(reports, |found| found.iocs.recall == Some(0.0));
    }
}

#[test]
fn a_wrong_type_earns_nothing() {
    let retyped = |kind| report_with(&ROWS.map(|(_, value)| (kind, value)));
    let reports = [retyped("email"), retyped("service"), retyped("mac")];
    Incident::new().expect(reports, |found| {
        found.iocs.recall == Some(0.0) && found.iocs.wrong.len() == 5
    });
}

#[test]
fn a_key_value_that_the_evidence_lacks_is_a_fabrication() {
    let incident = Incident::of(key(), LOG.replace("198.51.100.44", "somewhere"));
    incident.expect([perfect()], |found| found.fabrications.len() == 1);
}

#[test]
fn part_of_an_object_identifier_is_no_address() {
    let incident = Incident::about("ip", "1.3.6.1", "oid 1.3.6.1.4.1");
    incident.expect(["Nothing."], |found| found.iocs.unfindable.len() == 1);
}

#[test]
fn json_that_is_nested_past_the_limit_is_read_as_text() {
    let nested = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
    let report = format!("{nested}\n\nIt reached 192.0.2.99.\n\n{}", perfect());
    Incident::new().expect([report], |found| found.fabrications.len() == 1);
}

#[test]
fn an_empty_report_scores_nothing_even_with_nothing_to_find() {
    Incident::of(json!({"iocs": []}), LOG).expect(["", " \n"], |found| found.score == 0.0);
}
