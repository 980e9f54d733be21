//! Whether a finding may be recorded, and if not, why.

use std::collections::{BTreeMap, BTreeSet};

use evidence::indicators::Ioc;
use evidence::indicators::attack::Catalogue;

use crate::findings::{Caveat, Class, Fact, Finding, Record};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it has no title")]
    Untitled,
    #[error("it cites no record; give the `id` of each record that supports it")]
    NoRecords,
    #[error("it cites `{0}`, which no tool has returned; copy the `id` from a tool's answer")]
    UnknownRecord(String),
    #[error("it cites {class} without the caveat {caveat}: {}", caveat.meaning())]
    MissingCaveat { class: Class, caveat: Caveat },
    #[error("`{0}` is unknown to ATT&CK {version}; give a real id, or none", version = Catalogue::bundled().version())]
    UnknownTechnique(String),
    #[error(
        "it claims execution, which {} cannot prove; cite Prefetch, event 4688, Sysmon 1, a PowerShell log or a process in memory, or claim presence",
        names(.0)
    )]
    ExecutionUnproven(BTreeSet<Class>),
    #[error(
        "it claims execution on one artifact class ({0}); cite a second class that shows the same program"
    )]
    ExecutionUncorroborated(Class),
    #[error(
        "the {0} is in none of the cited records; cite a record that holds it, or leave it out"
    )]
    UngroundedIndicator(Ioc),
    #[error("`{}` is no well-formed {}", .0.value, .0.kind)]
    MalformedIndicator(Ioc),
    #[error("it has over {0} records or indicators; split it")]
    TooLarge(usize),
}

fn names(classes: &BTreeSet<Class>) -> String {
    let names: Vec<_> = classes.iter().map(Class::to_string).collect();
    names.join(" and ")
}

/// Every reason to refuse a finding. `cited` holds those of its records that exist.
pub fn refusals(finding: &Finding, cited: &[Record]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if finding.title.trim().is_empty() {
        refusals.push(Refusal::Untitled);
    }
    if finding.records.is_empty() {
        refusals.push(Refusal::NoRecords);
    }
    let real: BTreeSet<_> = cited.iter().map(|record| &record.id).collect();
    let unknown = finding.records.iter().filter(|id| !real.contains(id));
    refusals.extend(unknown.cloned().map(Refusal::UnknownRecord));

    let required: BTreeMap<_, _> = cited
        .iter()
        .filter_map(|record| Some((record.class, record.caveat()?)))
        .collect();
    for (class, caveat) in required {
        if !finding.caveats.contains(&caveat) {
            refusals.push(Refusal::MissingCaveat { class, caveat });
        }
    }
    if let Some(id) = finding.current_technique()
        && Catalogue::bundled().get(&id).is_none()
    {
        refusals.push(Refusal::UnknownTechnique(id));
    }
    if finding.fact() == Fact::Execution && !cited.is_empty() {
        refusals.extend(execution_refusal(cited));
    }
    refusals
}

/// A run needs one class that proves it, and another that shows the same program.
pub(crate) fn execution_refusal(cited: &[Record]) -> Option<Refusal> {
    let proofs = || cited.iter().filter(|one| one.class.proves(Fact::Execution));
    let Some(first) = proofs().next() else {
        let classes = cited.iter().map(|record| record.class).collect();
        return Some(Refusal::ExecutionUnproven(classes));
    };
    let corroborates = |proof: &Record, other: &Record| {
        other.class != proof.class
            && other.class.corroborates_execution()
            && match (proof.short_name(), other.short_name()) {
                (Some(one), Some(another)) => one == another,
                // A script block names no program.
                _ => true,
            }
    };
    let is_corroborated = proofs().any(|proof| cited.iter().any(|one| corroborates(proof, one)));
    (!is_corroborated).then_some(Refusal::ExecutionUncorroborated(first.class))
}
