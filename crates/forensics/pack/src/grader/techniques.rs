//! Matches a report's ATT&CK techniques with the key's.

use std::collections::HashSet;

use evidence::indicators::attack;
use suite::Failure;
use suite::key::OneOrMany;

use crate::grader::facts::Facts;
use crate::grader::{Account, Part, Subject, failure};

pub(crate) fn grade(subject: &Subject, facts: &Facts, account: &mut Account) -> Part {
    let catalogue = subject.catalogue;
    let tally = &mut account.techniques;
    let mut distinct = HashSet::new();
    for claim in &subject.report.techniques {
        if !facts.is_pasted(claim.origin) && distinct.insert(catalogue.resolve(&claim.id)) {
            tally.claimed.push(claim.id.clone());
        }
    }
    let mut failures = Vec::new();
    let Some(expected) = &subject.key.techniques else {
        return Part {
            name: "techniques",
            value: None,
            failures,
        };
    };

    let (mut met, mut right) = (0, HashSet::new());
    let mut entries = HashSet::new();
    for alternatives in expected.iter().map(OneOrMany::as_slice) {
        let resolved: Vec<_> = alternatives
            .iter()
            .map(|id| catalogue.resolve(id))
            .collect();
        let meets = |claim: &&String| resolved.iter().any(|id| catalogue.satisfies(claim, id));
        let meeting: Vec<_> = tally.claimed.iter().filter(meets).collect();
        if !entries.insert(resolved) {
            continue;
        }
        if meeting.is_empty() {
            let ids: Vec<_> = alternatives
                .iter()
                .filter_map(|id| attack::parse_id(id))
                .collect();
            tally.missed.extend(ids.first().cloned());
            failures.push(Failure {
                subject: ids.first().cloned(),
                expected: Some(ids.join(" or ")),
                ..failure("missed_technique")
            });
        }
        met += usize::from(!meeting.is_empty());
        right.extend(meeting);
    }
    // Naming the parent beside a sub-technique that is right adds nothing, and is no error.
    let is_implied = |claim: &String| right.iter().any(|right| catalogue.satisfies(right, claim));
    let is_allowed = |claim: &String| {
        let mut allowed = subject.key.allowed_techniques.iter();
        allowed.any(|id| catalogue.satisfies(claim, id) || catalogue.satisfies(id, claim))
    };
    tally.wrong = tally
        .claimed
        .iter()
        .filter(|claim| !is_implied(claim) && !is_allowed(claim))
        .cloned()
        .collect();
    failures.extend(tally.wrong.iter().map(|id| Failure {
        subject: Some(id.clone()),
        reported: Some(id.clone()),
        ..failure("false_technique")
    }));
    // Several claims for one entry count once, or listing its sub-techniques would pad precision.
    let right = right.len().min(met);
    tally.rate(met, right);
    Part {
        name: "techniques",
        value: tally.f1(),
        failures,
    }
}
