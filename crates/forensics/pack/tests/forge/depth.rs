//! Composed incidents: what they hold, and what their keys ask.

use std::collections::{BTreeMap, BTreeSet};

use pack::ReportKey;
use suite::{Case, Split};

use crate::{bash, evidence, malicious, scenario, shipped};

fn is_composed(case: &&Case) -> bool {
    scenario(case).contains('+')
}

#[test]
fn most_cases_span_two_hosts_and_lack_one_log_whatever_their_verdict() {
    let suite = shipped();
    let composed = Vec::from_iter(suite.cases.iter().filter(is_composed));
    assert!((130..150).contains(&composed.len()));
    for case in composed {
        let counts = bash(evidence(case), "ls */Sysmon.jsonl | wc -l; ls site | wc -l");
        assert_eq!(
            (counts.as_str(), case.prompt.matches("Alert on").count()),
            ("2\n3\n", 2),
            "{}",
            case.id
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
        BTreeSet::from_iter(
            cases.map(|case| BTreeSet::from_iter(scenario(case).split('+').skip(1))),
        )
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
