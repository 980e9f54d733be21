//! Composed incidents: what they hold, and what their keys ask.

use std::collections::{BTreeMap, BTreeSet};

use pack::{ReportKey, Verdict};
use serde_json::Value;
use suite::{Case, Split};

use crate::{bash, evidence, malicious, scenario, shipped};

fn is_composed(case: &&Case) -> bool {
    scenario(case).contains('+')
}

#[test]
fn most_cases_span_several_hosts_and_lack_one_log_whatever_their_verdict() {
    let suite = shipped();
    let composed = Vec::from_iter(suite.cases.iter().filter(is_composed));
    assert!((130..150).contains(&composed.len()));
    for case in composed {
        let hosts = case.prompt.matches("Alert on").count();
        let counts = bash(evidence(case), "ls */Sysmon.jsonl | wc -l; ls site | wc -l");
        assert!(
            hosts >= 3 && counts == format!("{hosts}\n7\n"),
            "{}",
            case.id
        );
    }
}

fn records(case: &Case, log: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(evidence(case).join(format!("site/{log}.jsonl"))).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Whether the directory gives a person or an account this role, directly or from one who has it.
fn has_role(directory: &[Value], name: &Value, role: &str) -> bool {
    directory
        .iter()
        .any(|record| match record["event"].as_str().unwrap() {
            "role_given" => record["person"] == *name && record["role"] == role,
            "deputy_named" => {
                record["person"] == *name
                    && record["role"] == role
                    && has_role(directory, &record["by"], role)
            }
            "account_made" => {
                record["account"] == *name && has_role(directory, &record["owner"], role)
            }
            _ => false,
        })
}

/// This reads the evidence alone, as an examiner would, and shares no code with the forge.
#[test]
fn paperwork_without_authority_and_withdrawn_builds_occur_only_where_the_key_says_so() {
    let suite = shipped();
    let (mut forgeries, mut withdrawn_runs) = (0, 0);
    for case in suite.cases.iter().filter(is_composed) {
        let key = ReportKey::of(&case.key);
        let is_named = |value: &Value| {
            key.iocs
                .iter()
                .flatten()
                .chain(&key.allowed)
                .any(|ioc| ioc.value == *value)
        };
        let directory = records(case, "directory");
        let roles = [
            ("changes", "change manager"),
            ("software", "keeper of the software register"),
            ("suppliers", "keeper of the supplier register"),
        ];
        for (log, role) in roles {
            for record in records(case, log) {
                let grants = ["approved", "listed", "endpoint_added"]
                    .iter()
                    .any(|event| record["event"] == *event);
                if grants && !has_role(&directory, &record["by"], role) {
                    assert_eq!(key.verdict, Some(Verdict::Malice), "{}: {record}", case.id);
                    forgeries += 1;
                }
            }
        }
        let software = records(case, "software");
        let ran = bash(evidence(case), "grep -ho 'SHA256=[0-9A-F]*' */Sysmon.jsonl").to_lowercase();
        for approved in software
            .iter()
            .filter(|record| record["event"] == "approved")
        {
            let withdraws = |record: &Value| {
                record["event"] == "withdrawn" && record["build"] == approved["build"]
            };
            if software.iter().any(withdraws) && ran.contains(approved["digest"].as_str().unwrap())
            {
                assert!(
                    key.verdict == Some(Verdict::Malice) && is_named(&approved["digest"]),
                    "{}: {approved}",
                    case.id
                );
                withdrawn_runs += 1;
            }
        }
    }
    assert!(
        forgeries > 10 && withdrawn_runs > 5,
        "{forgeries}, {withdrawn_runs}"
    );
}

#[test]
fn innocent_days_hold_the_steps_of_hostile_ones() {
    let suite = shipped();
    let is_innocent = |case: &&Case| ReportKey::of(&case.key).verdict == Some(Verdict::NonMalice);
    let innocent = Vec::from_iter(suite.cases.iter().filter(is_composed).filter(is_innocent));
    for step in [
        "portproxy (add|set)",
        "ROOT..Certificates",
        "CurrentVersion..Run",
        r"\.ost",
        "EventID.:4697",
        "EventID.:4698",
        "EventID.:4720",
    ] {
        let holds_several = |case: &&&Case| {
            bash(
                evidence(case),
                &format!("cat WS-*/*.jsonl | grep -E '{step}' | wc -l || true"),
            )
            .trim()
            .parse::<u32>()
            .unwrap()
                >= 2
        };
        assert!(
            4 * innocent.iter().filter(holds_several).count() >= 3 * innocent.len(),
            "{step}"
        );
    }
}

#[test]
fn some_clocks_are_wrong_and_a_cleared_log_starts_with_its_clearing() {
    let shelf = shipped().root.join("dataset/evidence");
    let with = |id: u16| format!("grep -l '\"EventID\":{id},' case-????/*/Security.jsonl");
    assert!(bash(&shelf, &with(4616)).lines().count() > 50);
    let first_events = bash(
        &shelf,
        &format!("{} | xargs -n1 head -1 | jq .EventID | sort -u", with(1102)),
    );
    assert_eq!(first_events, "1102\n");
}

#[test]
fn no_held_out_incident_has_the_stages_of_a_train_one() {
    let suite = shipped();
    let [train, held_out] = [Split::Train, Split::Holdout].map(|split| {
        let cases = suite.split(split).filter(is_composed);
        BTreeSet::from_iter(cases.map(|case| BTreeSet::from_iter(scenario(case).split('+'))))
    });
    assert!(held_out.len() > 40 && train.is_disjoint(&held_out));
}

#[test]
fn a_means_is_allowed_and_never_required() {
    let file = testkit::repository().join("crates/forensics/pack/data/means.yaml");
    let means: BTreeMap<String, Vec<String>> =
        serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let means = BTreeSet::from_iter(means.into_values().flatten());
    for case in malicious(&shipped()) {
        let key = ReportKey::of(&case.key);
        let mut required = key
            .techniques
            .iter()
            .flatten()
            .flat_map(|ids| ids.as_slice());
        assert!(required.all(|id| !means.contains(id)), "{}", case.id);
        assert!(!is_composed(&case) || key.allowed_techniques.iter().any(|id| id == "T1059.003"));
    }
}
