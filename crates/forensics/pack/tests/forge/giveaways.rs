//! Nothing but the content of a case tells its verdict, and nothing in it is a real address.

use pack::Verdict;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use pack::forge::Settings;
use regex::bytes::Regex;
use suite::Case;

use crate::{evidence, forged, shipped, small, tree};

type Sample = (String, Verdict);

/// The accuracy on the odd samples of the commonest verdict that the even ones show for each value.
fn accuracy(samples: &[Sample]) -> f64 {
    let mut seen = BTreeMap::<_, usize>::new();
    for (value, verdict) in samples.iter().step_by(2) {
        *seen.entry((value, *verdict)).or_default() += 1;
    }
    let guess = |value| {
        let verdicts = Verdict::ALL.into_iter().rev();
        verdicts.max_by_key(|verdict| seen.get(&(value, *verdict)))
    };
    let tests: Vec<_> = samples.iter().skip(1).step_by(2).collect();
    let right = tests
        .iter()
        .filter(|(value, verdict)| guess(value) == Some(*verdict));
    right.count() as f64 / tests.len() as f64
}

/// What can be seen of a case without reading it.
fn surface(index: usize, case: &Case) -> [(&'static str, String); 6] {
    let files = tree(evidence(case));
    let mut names: Vec<_> = files.keys().map(|name| name.iter().next()).collect();
    names.dedup();
    let bytes: usize = files.values().map(Vec::len).sum();
    let nets = ["192.0.2.", "198.51.100.", "203.0.113."];
    let has_net = |net: &str| {
        files
            .values()
            .any(|file| memchr::memmem::find(file, net.as_bytes()).is_some())
    };
    [
        ("names", format!("{names:?}")),
        ("number of files", files.len().to_string()),
        ("size", (bytes / 5000).to_string()),
        ("order", format!("{} {}", index / 300, index / 2 % 10)),
        ("address ranges", format!("{:?}", nets.map(has_net))),
        ("length of the prompt", (case.prompt.len() / 20).to_string()),
    ]
}

#[test]
fn no_surface_feature_predicts_the_verdict() {
    let made = forged(Settings {
        size: 10,
        ..small(1200, 3)
    });
    let mut features = BTreeMap::<_, Vec<Sample>>::new();
    for (index, case) in made.suite.cases.iter().enumerate() {
        for (name, value) in surface(index, case) {
            features
                .entry(name)
                .or_default()
                .push((value, pack::ReportKey::of(&case.key).verdict.unwrap()));
        }
    }
    for (name, mut samples) in features {
        // Always answering MALICE scores 0.40, and 0.53 among the decided cases.
        let of_all = accuracy(&samples);
        samples.retain(|(_, verdict)| *verdict != Verdict::Inconclusive);
        let of_decided = accuracy(&samples);
        println!("{name}: {of_all:.2} of all, {of_decided:.2} of the decided");
        assert!(of_all < 0.48 && of_decided < 0.58, "{name}");
    }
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
