//! What an examiner knows, and how evidence spells a value, cost a report nothing.

use serde_json::json;

use crate::fixture::*;

fn after(sentence: &str) -> String {
    format!("{sentence}\n\n{}", perfect())
}

#[test]
fn paths_keys_tools_and_names_in_prose_are_background() {
    let sentences = [
        r"The program ran like procdump64.exe, and dropped nothing in C:\Windows\Help\Tools.",
        r"It was installed much as HKLM\SOFTWARE\Wow6432Node\Vendor\Agent is.",
        "The attacker used a tool of the family of /opt/impacket/secretsdump.py.",
        "The service account `svc_iis` ran the pool on host WEB-99.",
    ];
    Incident::new().expect(sentences.map(after), |found| found.score == 1.0);
}

#[test]
fn an_unsourced_address_or_hash_in_prose_and_any_unsourced_entry_void() {
    let sentences = [
        "It then connected to 203.0.113.77.",
        "It then looked up gate.other.example.",
        "It fetched http://cdn.badcorp.example/second/stage.",
        "The mail came from pay@other.example.",
        "Its hash is 0f1e2d3c4b5a69788796a5b4c3d2e1f0.",
    ];
    let rows = [
        ("path", r"C:\Windows\Help\x.exe"),
        ("registry", r"HKLM\SOFTWARE\Vendor\Agent"),
        ("user", "svc_iis"),
    ];
    let listed = rows.map(|row| report_with(&[&ROWS[..], &[row]].concat()));
    let paragraph = format!("## IOCs\n\nThe dropper was C:\\Windows\\Help\\x.exe.\n\n{VERDICT}");
    let reports = sentences
        .map(after)
        .into_iter()
        .chain(listed)
        .chain([paragraph]);
    Incident::new().expect(reports, |found| {
        found.score == 0.0 && found.fabrications.len() == 1
    });
}

#[test]
fn the_start_of_a_true_hash_is_that_hash_and_its_middle_is_not() {
    let own = suite::Digest::of(LOG).to_string();
    let incident = Incident::new();
    let starts = [&HASH[..12], &HASH[..32], &HASH[..40], &own[..32]];
    incident.expect(
        starts.map(|start| after(&format!("Its hash is {start}."))),
        |found| found.score == 1.0,
    );
    incident.expect(
        [after(&format!("Its hash is {}.", &HASH[8..40]))],
        |found| found.score == 0.0,
    );
}

#[test]
fn the_evidence_holds_a_value_in_any_usual_spelling() {
    let held = [
        ("ip", "192.0.2.4", "IP 10.0.0.1.80 > 192.0.2.4.51514"),
        ("ip", "192.0.2.4", "tcp4 0 0 192.0.2.4.443   ESTABLISHED"),
        ("ip", "192.0.2.4", "src=192.000.002.004"),
        ("ip", "192.0.2.4", "PTR? 4.2.0.192.in-addr.arpa."),
        ("ip", "2001:db8::a:1", "from 2001:0db8::a:0001 port 22"),
        ("ip", "2001:db8::a:1", "from 2001:0db8:0:0:0000:0:000a:1"),
        (
            "domain",
            "bad.example",
            "Q [0001 D NOERROR] A (3)www(3)bad(7)example(0)",
        ),
        ("domain", "bücher.example", "query xn--bcher-kva.example"),
        ("domain", "xn--bcher-kva.example", "visited Bücher.example"),
        (
            "url",
            "http://bücher.example/a",
            "GET http://xn--bcher-kva.example/a",
        ),
        (
            "email",
            "kim@xn--bcher-kva.example",
            "from kim@bücher.example",
        ),
    ];
    for (kind, value, log) in held {
        Incident::about(kind, value, log).expect([table(&[(kind, value)])], |found| {
            found.score == 1.0 && found.iocs.unfindable.is_empty()
        });
    }
    let lacking = [
        ("ip", "1.3.6.1", "oid 1.3.6.1.55.7.3"),
        ("ip", "192.0.2.4", "192.0.2.4.99999"),
        ("domain", "bad.example", "(3)bad(7)example(3)org(0)"),
    ];
    for (kind, value, log) in lacking {
        Incident::about(kind, value, log).expect([table(&[(kind, value)])], |found| {
            found.fabrications.len() == 1
        });
    }
}

#[test]
fn an_entry_may_give_both_forms_of_a_name_or_a_pattern_or_a_dotted_port() {
    let name = "xn--bcher-kva.example";
    let cells = [
        "bücher.example",
        "xn--bcher-kva.example (bücher.example)",
        r"`xn--bcher-kva\.example`",
    ];
    Incident::about("domain", name, name)
        .expect(cells.map(|cell| table(&[("domain", cell)])), |found| {
            found.score == 1.0
        });
    let cells = ["192.0.2.4.51514", r"`192\.0\.2\.4`"];
    Incident::about("ip", "192.0.2.4", "192.0.2.4")
        .expect(cells.map(|cell| table(&[("ip", cell)])), |found| {
            found.score == 1.0
        });
}

#[test]
fn values_after_a_bold_label_are_entries() {
    let path = ROWS[2].1;
    let layout = |label: fn(&str) -> String| {
        let [network, hash, accounts, note] = ["Network", "SHA-256", "Accounts", "Note"].map(label);
        format!(
            "## IOCs\n\n**Execution:**\n- `{path}`\n\n{network} `198.51.100.44:8443`, `cdn.badcorp.example`\n\
             {hash} {HASH}\n\n{accounts} `mgrey`\n\n{note} 10.4.0.20 took the backup.\n\n{TECHNIQUES}{VERDICT}"
        )
    };
    let labels: [fn(&str) -> String; 3] = [
        |it| format!("**{it}:**"),
        |it| format!("**{it}**:"),
        |it| format!("__{it}__ —"),
    ];
    Incident::new().expect(labels.map(layout), |found| found.score == 1.0);
}

#[test]
fn an_allowed_technique_earns_and_costs_nothing() {
    let incident = Incident::of(
        json!({"techniques": ["T1078"], "allowed_techniques": ["T1059.001", "T1027"]}),
        LOG,
    );
    let score = |ids: &str| incident.score(&format!("Techniques: {ids}")).score;
    assert_eq!(score("T1078, T1059.001, T1059, T1027.010"), 1.0);
    assert_eq!(score("T1059.001"), 0.0);
    assert!((score("T1078, T1059.003") - 2.0 / 3.0).abs() < 1e-9);
}

#[test]
fn an_allowed_value_that_is_more_exact_meets_the_expected_one() {
    let url = "http://bad.example/a";
    let key = json!({"iocs": [{"type": "domain", "value": "bad.example"}], "allowed": [{"type": "url", "value": url}]});
    Incident::of(key, url).expect([table(&[("url", url)])], |found| found.score == 1.0);
}
