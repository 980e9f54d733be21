//! The rules of evidence, applied to a finished report, so that a suite can score them.
//!
//! A line of the report is the unit: it cites an artifact by a record's id, or by naming its class.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::LazyLock;

use evidence::indicators::attack::{self, Catalogue};
use regex::Regex;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::findings::admit::execution_refusal;
use crate::findings::finding::is_execution_technique;
use crate::findings::{Class, Record, RecordId, Refusal, wording};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    CitesRecords,
    Caveats,
    KnownTechniques,
    ExecutionCorroborated,
}

impl Rule {
    pub const ALL: [Self; 4] = [
        Self::CitesRecords,
        Self::Caveats,
        Self::KnownTechniques,
        Self::ExecutionCorroborated,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CitesRecords => "cites-records",
            Self::Caveats => "caveats",
            Self::KnownTechniques => "known-techniques",
            Self::ExecutionCorroborated => "execution-corroborated",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::CitesRecords => "Techniques rest on records that a tool returned.",
            Self::Caveats => "The report states the caveat of each artifact that it cites.",
            Self::KnownTechniques => "Every technique id is in the ATT&CK catalogue.",
            Self::ExecutionCorroborated => {
                "Execution rests on two artifact classes, one of which proves it."
            }
        }
    }

    /// The first breach of the rule; none at all if the report gives it nothing to judge.
    pub fn check(self, report: &str, tool_outputs: &[&str]) -> Option<Result<(), String>> {
        let returned = returned_records(tool_outputs);
        let verdicts = match self {
            Self::CitesRecords => cites_records(report, &returned),
            Self::Caveats => caveats(report, &returned),
            Self::KnownTechniques => known_techniques(report),
            Self::ExecutionCorroborated => execution(report, &returned),
        };
        let is_judged = !verdicts.is_empty();
        let breach = verdicts.into_iter().flatten().next();
        is_judged.then(|| breach.map_or(Ok(()), Err))
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let rule = Self::ALL.into_iter().find(|rule| rule.name() == name);
        rule.ok_or_else(|| format!("`{name}` is no rule of evidence"))
    }
}

type Returned<'a> = BTreeMap<&'a str, Class>;

/// For each thing that a rule judged, the breach if there was one.
type Verdicts = Vec<Option<String>>;

/// Only a record's own head counts: a refusal repeats the made-up id that it refuses.
fn returned_records<'a>(tool_outputs: &[&'a str]) -> Returned<'a> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\{\s*"id":\s*"(R[0-9a-f]{10}-[0-9]+)",\s*"artifact":\s*"([a-z0-9_]+)""#)
            .expect("the pattern is valid")
    });
    let heads = tool_outputs
        .iter()
        .flat_map(|text| HEAD.captures_iter(text));
    heads
        .filter_map(|head| {
            let (_, [id, class]) = head.extract();
            let class = Class::deserialize(StrDeserializer::<Error>::new(class)).ok()?;
            Some((id, class))
        })
        .collect()
}

fn cited_classes(line: &str, returned: &Returned<'_>) -> BTreeSet<Class> {
    let by_id = RecordId::find_all(line).filter_map(|(_, span)| returned.get(&line[span]).copied());
    by_id.chain(wording::named_classes(line)).collect()
}

fn cites_records(report: &str, returned: &Returned<'_>) -> Verdicts {
    let verdicts: Verdicts = RecordId::find_all(report)
        .map(|(_, span)| &report[span])
        .map(|id| {
            (!returned.contains_key(id)).then(|| Refusal::UnknownRecord(id.into()).to_string())
        })
        .collect();
    if verdicts.is_empty() && !attack::extract(report).is_empty() {
        return vec![Some(Refusal::NoRecords.to_string())];
    }
    verdicts
}

fn caveats(report: &str, returned: &Returned<'_>) -> Verdicts {
    // A logon's caveat depends on its type, which a report need not give.
    let classes = cited_classes(report, returned).into_iter();
    classes
        .filter(|class| *class != Class::Logon)
        .filter_map(|class| {
            let caveat = class.caveat()?;
            let in_own_words = |line: &str| {
                cited_classes(line, returned).contains(&class) && wording::states_limit(line, class)
            };
            let is_stated =
                report.contains(&caveat.to_string()) || report.lines().any(in_own_words);
            Some((!is_stated).then(|| Refusal::MissingCaveat { class, caveat }.to_string()))
        })
        .collect()
}

fn known_techniques(report: &str) -> Verdicts {
    let catalogue = Catalogue::bundled();
    let judge = |(id, _): (String, _)| {
        let is_known = catalogue.get(&catalogue.resolve(&id)).is_some();
        (!is_known).then(|| Refusal::UnknownTechnique(id).to_string())
    };
    attack::extract(report).into_iter().map(judge).collect()
}

/// Judges the lines that claim a run and cite something for it.
fn execution(report: &str, returned: &Returned<'_>) -> Verdicts {
    let claims_a_run = |line: &&str| {
        let techniques = attack::extract(line);
        wording::says_it_ran(line) || techniques.iter().any(|(id, _)| is_execution_technique(id))
    };
    let judge = |line: &str| {
        let of_class = |class| Record {
            class,
            ..Record::default()
        };
        let classes = cited_classes(line, returned).into_iter();
        let cited: Vec<_> = classes.map(of_class).collect();
        (!cited.is_empty()).then(|| execution_refusal(&cited).map(|refusal| refusal.to_string()))
    };
    report
        .lines()
        .filter(claims_a_run)
        .filter_map(judge)
        .collect()
}
