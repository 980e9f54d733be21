//! What a report gives reason to doubt in its key.

use std::collections::BTreeSet;

use scorer::Doubts;

use super::{Account, Claim, ClaimStatus};

pub(super) fn of(run: &Account) -> Doubts {
    Doubts {
        contradictions: contradictions(run),
        extras: grounded_extras(run),
    }
}

fn contradictions(run: &Account) -> BTreeSet<String> {
    let mut doubts = BTreeSet::new();
    if let (Some(reported), Some(expected)) = (run.verdict.reported, run.verdict.expected)
        && reported != expected
    {
        doubts.insert(format!(
            "say {reported} where the key says {expected}; check the key's verdict"
        ));
    }
    let accused = run
        .claims
        .iter()
        .filter(|claim| claim.outcome == ClaimStatus::Accused);
    doubts.extend(accused.map(|claim| {
        format!(
            "claim {}, which the key calls benign; check that it is",
            claim.ioc.normal()
        )
    }));
    let techniques = &run.techniques;
    if !techniques.missed.is_empty() {
        let missed = techniques.missed.join(", ");
        doubts.extend(techniques.wrong.iter().map(|id| {
            format!("name {id} and not {missed}; if it is as good, list it as an alternative")
        }));
    }
    doubts
}

fn grounded_extras(run: &Account) -> BTreeSet<String> {
    let is_extra = |claim: &&Claim| {
        claim.outcome == ClaimStatus::Wrong
            && claim.grounding.exists()
            && run.iocs.wrong.contains(&claim.ioc)
    };
    let describe = |claim: &Claim| {
        format!(
            "claim {}, which is grounded and not in the key; add it to `iocs`, `allowed` or `benign`",
            claim.ioc.normal()
        )
    };
    run.claims.iter().filter(is_extra).map(describe).collect()
}
