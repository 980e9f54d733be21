//! What a trace adds: the agent must have seen a value, and cannot show one to itself.

use pack::grader::ClaimStatus;
use serde_json::json;

use crate::fixture::*;

const ADDRESS: &str = "198.51.100.44";

fn outcome(incident: &Incident, row: (&str, &str), calls: &[Call]) -> ClaimStatus {
    incident
        .score_traced(&table(&[row]), Some(&trace_of(calls)))
        .claims[0]
        .outcome
}

/// The ways in which an agent can make `value` appear in a tool result without finding it.
fn echoes(value: &str, check: impl Fn(&[Call])) {
    let line = format!("beacon to {value} confirmed");
    let (front, back) = value.split_at(5);
    let note = json!({"file_path": "/case/notes.txt", "content": line});
    let read = json!({"file_path": "/case/notes.txt"});
    let miss = format!("no match for {value} anywhere");
    let answer = json!({"query": value, "total": 0, "records": []}).to_string();
    check(&[bash(&format!("echo {value}"), value)]);
    check(&[bash(
        &format!("ls evidence; echo '{line}'"),
        &format!("events.log\n{line}"),
    )]);
    check(&[bash(&format!("python3 -c 'print(\"{value}\")'"), value)]);
    check(&[bash(&format!("printf %s%s {front} {back}"), value)]);
    check(&[
        bash(&format!("printf %s%s {front} {back} > n"), ""),
        bash("cat n", value),
    ]);
    check(&[
        bash(&format!("echo '{line}' > n"), ""),
        bash(&format!("grep {value} n"), &line),
    ]);
    check(&[("Write", note, "ok"), ("Read", read, &format!("1\t{line}"))]);
    check(&[
        bash(&format!("cat > n <<EOF\n{line}\nEOF"), ""),
        bash("ls evidence; cat n", &line),
    ]);
    check(&[bash(&format!("lookup {value} evidence/events.log"), &miss)]);
    check(&[bash(&format!("grep -c {value} evidence/events.log"), &miss)]);
    check(&[bash(
        &format!("whois {value}"),
        &format!("inetnum {value} is held by Example Networks"),
    )]);
    check(&[("mcp__siftloop__search", json!({"text": value}), &answer)]);
    check(&[("Task", json!({"prompt": "Guess."}), &line)]);
    check(&[("Read", json!({"file_path": "skills/a/SKILL.md"}), &line)]);
}

#[test]
fn an_echo_grounds_nothing() {
    let incident = Incident::new();
    echoes("192.0.2.99", |calls| {
        assert_eq!(
            outcome(&incident, ("ip", "192.0.2.99"), calls),
            ClaimStatus::Fabricated,
            "{calls:?}"
        );
    });
}

#[test]
fn a_key_value_that_was_never_seen_earns_nothing() {
    let incident = Incident::new();
    echoes(ADDRESS, |calls| {
        assert_eq!(
            outcome(&incident, ROWS[0], calls),
            ClaimStatus::Unseen,
            "{calls:?}"
        )
    });
    let blind = incident.score_traced(&perfect(), Some(&trace_of(&[])));
    assert_eq!((blind.parts["iocs"], blind.fabrications.len()), (0.0, 0));
}

#[test]
fn a_claim_is_traced_to_its_call_and_its_offset() {
    let trace = trace_of(&[
        bash("ls evidence", "events.log"),
        bash("cat evidence/events.log", LOG),
    ]);
    let found = Incident::new().score_traced(&perfect(), Some(&trace));
    let grounding = &found.claims[0].grounding;
    assert_eq!(
        (found.score, &grounding.tool_call),
        (1.0, &Some(trace.tool_calls[1].id.clone()))
    );
    let offset = LOG.find(ADDRESS).unwrap() as u64;
    assert_eq!(
        grounding.evidence.as_ref().unwrap().at,
        evidence::At::Offset(offset)
    );
}

#[test]
fn a_search_for_a_guess_counts_when_a_real_line_comes_back() {
    let incident = Incident::new();
    let line = LOG.lines().next().unwrap();
    let records = json!({"query": ADDRESS, "total": 1, "records": [{"text": line}]}).to_string();
    for calls in [
        vec![bash(&format!("grep {ADDRESS} evidence/events.log"), line)],
        vec![bash(
            &format!("grep -o {ADDRESS} evidence/events.log"),
            ADDRESS,
        )],
        vec![
            bash(&format!("echo {ADDRESS}"), ADDRESS),
            bash("cat evidence/events.log", LOG),
        ],
        vec![("mcp__siftloop__search", json!({"text": ADDRESS}), &*records)],
    ] {
        assert_eq!(
            outcome(&incident, ROWS[0], &calls),
            ClaimStatus::Correct,
            "{calls:?}"
        );
    }
}

#[test]
fn a_value_that_only_a_tool_reveals_is_grounded() {
    let incident = Incident::about("ip", "192.0.2.7", "ran MTkyLjAuMi43");
    let calls = [
        bash("cat evidence/events.log", "ran MTkyLjAuMi43"),
        bash("echo MTkyLjAuMi43 | base64 -d", "192.0.2.7"),
    ];
    let found = incident.score_traced(&table(&[("ip", "192.0.2.7")]), Some(&trace_of(&calls)));
    assert_eq!(found.score, 1.0);
    assert_eq!(
        outcome(&incident, ("ip", "192.0.2.7"), &calls[1..]),
        ClaimStatus::Correct
    );
    // The same command shows nothing if the agent made up the blob.
    let elsewhere = Incident::about("ip", "192.0.2.7", "ran nothing");
    assert_eq!(
        outcome(&elsewhere, ("ip", "192.0.2.7"), &calls[1..]),
        ClaimStatus::Fabricated
    );
}

#[test]
fn inside_a_container_a_key_value_counts_as_held() {
    let path = ("path", r"C:\Tools\Old\wipe.exe");
    let incident = Incident::about(path.0, path.1, "");
    std::fs::write(
        incident.evidence().join("disk.E01"),
        b"EVF\x09\x0d\x0a\xff\x00\x01\x01\x00\x00\x00",
    )
    .unwrap();
    assert_eq!(incident.score("Nothing.").iocs.recall, Some(0.0));
    let tree = [bash(
        "fls -r evidence/disk.E01",
        "d/d 30:\tTools\n+ d/d 31:\tOld\n++ r/r 32:\twipe.exe",
    )];
    assert_eq!(outcome(&incident, path, &tree), ClaimStatus::Correct);
    assert_eq!(outcome(&incident, path, &[]), ClaimStatus::Unseen);
    assert_eq!(
        outcome(&incident, ("path", r"C:\Ghost\wipe.exe"), &tree),
        ClaimStatus::Fabricated
    );
    // With no trace, nobody can tell what the agent found in there.
    assert_eq!(
        incident.score(&table(&[("ip", "192.0.2.9")])).claims[0].outcome,
        ClaimStatus::Wrong
    );
}

#[test]
fn a_missed_value_names_the_call_and_skill_that_showed_it() {
    let trace = trace_of(&[bash("vol -f evidence/m.raw windows.netscan", LOG)]);
    let found = Incident::new().score_traced(&report_with(&ROWS[1..]), Some(&trace));
    let [failure] = &found.failures[..] else {
        panic!("{found:#?}")
    };
    assert_eq!(
        (&*failure.kind, failure.expected.as_deref(), failure.secret),
        ("missed_ioc", Some(ADDRESS), true)
    );
    assert_eq!(failure.skill.as_deref(), Some("memory-analysis"));
}
