//! Nothing but the content of a case tells its key, and nothing in it is a real address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use pack::{ReportKey, Verdict};
use regex::bytes::Regex;
use suite::{Case, Split, Suite};

use crate::{evidence, forged, malicious, shipped, small, tree};

/// What can be seen of a case without reading it: its alerts and its files' names, less all that is
/// drawn anew for each case.
fn surface(case: &Case) -> [String; 4] {
    let alerts = case.prompt.split(" What was collected").next().unwrap();
    let names =
        evidence::list(evidence(case)).map(|file| file.unwrap().name.replace(char::is_numeric, ""));
    let names = BTreeSet::from_iter(names);
    let tops = BTreeSet::from_iter(names.iter().map(|name| {
        name.trim_start_matches("WS-/")
            .trim_start_matches("site/")
            .split('/')
            .next()
    }));
    let count = alerts.matches("UTC").count().to_string();
    [
        alerts.replace(char::is_numeric, ""),
        count,
        format!("{tops:?}"),
        format!("{names:?}"),
    ]
}

/// For each combination of features, the guesses of a table that learns from the train cases, beside
/// the held-out truths. `weight` says how much a train case counts.
fn guesses<T: Ord + Clone>(
    cases: &[(&Case, T)],
    weight: impl Fn(&T) -> f64,
) -> Vec<Vec<(Option<T>, T)>> {
    let surfaces = Vec::from_iter(cases.iter().map(|(case, _)| surface(case)));
    let with_features = |chosen: usize| {
        let (mut table, mut tests) = (BTreeMap::<_, BTreeMap<&T, f64>>::new(), Vec::new());
        for ((case, truth), surface) in cases.iter().zip(&surfaces) {
            let seen = Vec::from_iter(
                (0..4)
                    .filter(|place| chosen >> place & 1 == 1)
                    .map(|place| &surface[place]),
            );
            match case.split {
                Split::Train => {
                    *table.entry(seen).or_default().entry(truth).or_default() += weight(truth)
                }
                Split::Holdout => tests.push((seen, truth.clone())),
            }
        }
        let best = |votes: &BTreeMap<&T, f64>| {
            votes
                .iter()
                .max_by(|a, b| a.1.total_cmp(b.1))
                .map(|(&truth, _)| truth.clone())
        };
        Vec::from_iter(
            tests
                .into_iter()
                .map(|(seen, truth)| (table.get(&seen).and_then(best), truth)),
        )
    };
    (1..16).map(with_features).collect()
}

fn share<'a, T: PartialEq + 'a>(pairs: impl Iterator<Item = &'a (Option<T>, T)>) -> f64 {
    let hits = Vec::from_iter(pairs.map(|(guess, truth)| guess.as_ref() == Some(truth)));
    hits.iter().filter(|hit| **hit).count() as f64 / hits.len() as f64
}

/// The best share of technique lists that a table copies, and its best balanced accuracy for a verdict.
fn shortcuts(suite: &Suite, verdict: Verdict) -> (f64, f64) {
    let list = |case: &Case| {
        BTreeSet::from_iter(
            ReportKey::of(&case.key)
                .techniques
                .into_iter()
                .flatten()
                .map(|ids| ids.as_slice()[0].clone()),
        )
    };
    let lists = guesses(
        &Vec::from_iter(malicious(suite).map(|case| (case, list(case)))),
        |_| 1.0,
    );
    let cases = Vec::from_iter(
        suite
            .cases
            .iter()
            .map(|case| (case, ReportKey::of(&case.key).verdict == Some(verdict))),
    );
    let weight =
        |class: &bool| 1.0 / cases.iter().filter(|(_, other)| other == class).count() as f64;
    let balanced = |pairs: Vec<(Option<bool>, bool)>| {
        let pairs = Vec::from_iter(
            pairs
                .into_iter()
                .map(|(guess, truth)| (guess.or(Some(false)), truth)),
        );
        [true, false]
            .map(|class| share(pairs.iter().filter(|pair| pair.1 == class)))
            .iter()
            .sum::<f64>()
            / 2.0
    };
    (
        lists
            .iter()
            .map(|pairs| share(pairs.iter()))
            .fold(0.0, f64::max),
        guesses(&cases, weight)
            .into_iter()
            .map(balanced)
            .fold(0.0, f64::max),
    )
}

fn assert_no_shortcut(suite: &Suite) {
    for verdict in Verdict::ALL {
        let (copied, told) = shortcuts(suite, verdict);
        println!("{copied:.2} of technique lists, {told:.2} for {verdict}");
        assert!(copied <= 0.2 && told < 0.7);
    }
}

#[test]
fn alerts_and_file_names_together_give_no_key_away() {
    assert_no_shortcut(&shipped());
}

#[test]
#[ignore = "make test-soak"]
fn soak_nor_do_they_to_a_table_that_learns_from_many_cases() {
    assert_no_shortcut(&forged(small(900, 3)).suite);
}

#[test]
fn every_address_and_domain_is_a_reserved_one() {
    let address = Regex::new(r"(?-u)[^/\d.](\d+\.\d+\.\d+\.\d+)").unwrap();
    let domain = Regex::new(r"(?-u)(\w+)\.(?:com|net|org|io)\b").unwrap();
    let mut found = 0;
    for file in shipped()
        .cases
        .iter()
        .flat_map(|case| tree(evidence(case)).into_values())
    {
        for text in address.captures_iter(&file) {
            // In a binary file, a digit may follow by chance.
            let Ok(ip) = String::from_utf8_lossy(&text[1]).parse::<Ipv4Addr>() else {
                continue;
            };
            assert!(
                ip.is_documentation() || ip.is_private() || ip.is_unspecified(),
                "{ip}"
            );
            found += 1;
        }
        for name in domain.captures_iter(&file) {
            assert_eq!(String::from_utf8_lossy(&name[1]), "example");
        }
    }
    assert!(found > 1000);
}
