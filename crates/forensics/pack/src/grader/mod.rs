//! The report grader: a verdict, indicators and techniques, with every claim held to its source.

pub mod catalogue;
mod citations;
mod doubts;
pub mod drift;
mod facts;
mod giveaway;
mod grounding;
mod iocs;
mod paste;
mod report;
mod sighting;
mod support;
mod techniques;
mod validate;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use evidence::indicators::attack::Catalogue;
use evidence::indicators::{Ioc, IocType, file_name};
use scorer::assertion::Judgement;
use scorer::{
    Citation, ConstantReport, Diagnostic, Doubts, Grade, Grader, Part, Scorer, commonest, failure,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::key::{KeyPart, OneOrMany};
use suite::{Case, CaseLine, Digest, Failure, Key, Registry, Store, Suite};
use trace::Trace;

use crate::{KeyIoc, ReportKey, Verdict};
use facts::Facts;
pub use grounding::Grounding;
pub use iocs::{Claim, ClaimStatus};
pub use report::Report;

pub(crate) const FABRICATIONS: &str = "fabrications";
pub(crate) const FALSE_ACCUSATIONS: &str = "false_accusations";

/// A report as it was read, and the standard by which it is graded.
pub(crate) struct Subject<'a> {
    pub key: &'a ReportKey,
    pub catalogue: &'a Catalogue,
    pub prompt: &'a str,
    pub trace: &'a Trace,
    pub report: &'a Report,
}

/// This grader's account of a report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub verdict: VerdictResult,
    pub iocs: Tally<Ioc>,
    pub techniques: Tally<String>,
    pub fabrications: Vec<Ioc>,
    pub false_accusations: u32,
    /// Each claim and each fabrication, with what grounds it.
    pub claims: Vec<Claim>,
    pub attack_version: String,
}

impl Account {
    /// Empty if the key has no forensic part.
    pub fn of(assessment: &scorer::Assessment) -> Self {
        Self::deserialize(&assessment.detail).unwrap_or_default()
    }
}

/// A score, with that account read out of it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Assessment {
    pub score: f64,
    pub parts: BTreeMap<String, f64>,
    pub failures: Vec<Failure>,
    /// Whether each assertion held; None if it did not apply.
    #[serde(default)]
    pub assertions: BTreeMap<String, Option<bool>>,
    #[serde(flatten)]
    pub account: Account,
}

impl std::ops::Deref for Assessment {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.account
    }
}

impl Assessment {
    pub fn of(assessment: &scorer::Assessment) -> Result<Self> {
        Ok(Self::deserialize(json!(assessment))?)
    }
}

/// Scores a report by its key alone, with no prompt and no assertions.
pub fn score_report(
    key: &Key,
    evidence: Option<&Path>,
    report: &str,
    trace: Option<&Trace>,
) -> Result<Assessment> {
    let mut registry = Registry::default();
    scorer::add_grader::<Reports>(&mut registry);
    let line = CaseLine {
        evidence: evidence.map(Path::to_owned),
        ..CaseLine::default()
    };
    let case = Case::new(line, 1, key.clone(), &registry);
    Assessment::of(&Scorer::alone(&registry)?.assess(&case, report, trace)?)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VerdictResult {
    pub reported: Option<Verdict>,
    pub expected: Option<Verdict>,
    /// Null if the key has no verdict.
    pub correct: Option<bool>,
}

/// What was claimed against what was to be found. A ratio over nothing is null.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally<T> {
    pub recall: Option<f64>,
    pub precision: Option<f64>,
    pub claimed: Vec<T>,
    pub missed: Vec<T>,
    /// The claims that count against precision.
    pub wrong: Vec<T>,
    /// What the key expects and the evidence does not hold.
    pub unfindable: Vec<T>,
}

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self {
            recall: None,
            precision: None,
            claimed: Vec::new(),
            missed: Vec::new(),
            wrong: Vec::new(),
            unfindable: Vec::new(),
        }
    }
}

impl<T> Tally<T> {
    /// Fills in the ratios, given how many expected entries were met, and by how many claims.
    pub(crate) fn rate(&mut self, met: usize, right: usize) {
        let ratio = |part: usize, rest: usize| {
            (part + rest > 0).then(|| part as f64 / (part + rest) as f64)
        };
        self.recall = ratio(met, self.missed.len());
        self.precision = ratio(right, self.wrong.len());
    }

    /// None when there was nothing to find and nothing wrong was claimed.
    pub(crate) fn f1(&self) -> Option<f64> {
        match (self.recall, self.precision) {
            (None, None) => None,
            (Some(recall), Some(precision)) if recall > 0.0 => {
                Some(2.0 * recall * precision / (recall + precision))
            }
            _ => Some(0.0),
        }
    }
}

pub(crate) struct Reports {
    catalogue: Cow<'static, Catalogue>,
    standard: Digest,
}

impl Grader for Reports {
    fn open(_: &Registry, suite: Option<&Suite>) -> Result<Self> {
        let catalogue = suite.map_or(Ok(Cow::Borrowed(Catalogue::bundled())), |it| {
            catalogue::read(&it.config.scorers)
        })?;
        Ok(Self {
            standard: suite
                .map(|_| Digest::of(catalogue.to_string()))
                .unwrap_or_default(),
            catalogue,
        })
    }

    fn key_part() -> Option<&'static dyn KeyPart> {
        Some(&crate::key::Fields)
    }

    fn applies_to(&self, case: &Case) -> bool {
        ReportKey::of(&case.key).is_forensic()
    }

    fn standard(&self, _: &Case) -> Result<Value> {
        Ok(json!(self.standard))
    }

    fn grade(&self, given: &scorer::Subject, facts: &mut scorer::Facts) -> Result<Grade> {
        with_facts(given, &self.catalogue, facts, |subject, facts| {
            let mut account = Account {
                attack_version: self.catalogue.version().to_owned(),
                ..Account::default()
            };
            let parts = vec![
                grade_verdict(subject, &mut account),
                iocs::grade(subject, facts, &mut account),
                techniques::grade(subject, facts, &mut account),
            ];
            let invented = account
                .claims
                .iter()
                .filter(|claim| claim.outcome == ClaimStatus::Fabricated);
            account.fabrications = invented.map(|claim| claim.ioc.clone()).collect();
            let void = |ioc: &Ioc| Failure {
                subject: Some(ioc.kind.to_string()),
                reported: Some(ioc.value.clone()),
                secret: true,
                ..failure("fabrication")
            };
            let faults = [
                (FABRICATIONS, account.fabrications.len() as u32),
                (FALSE_ACCUSATIONS, account.false_accusations),
            ];
            Grade {
                parts,
                faults: faults.into_iter().collect(),
                voids: account.fabrications.iter().map(void).collect(),
                detail: json!(account)
                    .as_object_mut()
                    .map(std::mem::take)
                    .unwrap_or_default(),
                ..Grade::default()
            }
        })
    }

    fn constant_reports(&self, cases: &[&Case]) -> Vec<ConstantReport> {
        const TECHNIQUES_TRIED: usize = 8;
        let keys = Vec::from_iter(cases.iter().map(|case| ReportKey::of(&case.key)));
        let verdicts = Verdict::ALL
            .into_iter()
            .filter(|_| keys.iter().any(ReportKey::is_forensic));
        let expected = keys
            .iter()
            .flat_map(|key| key.techniques.iter().flatten())
            .flat_map(OneOrMany::as_slice);
        let techniques = commonest(
            expected.map(|id| self.catalogue.resolve(id)),
            TECHNIQUES_TRIED,
        );
        let addition = |id: String| ConstantReport {
            text: format!("Techniques: {id}"),
            words: id,
            is_addition: true,
        };
        let reports = verdicts
            .map(|it| ConstantReport::new(format!("VERDICT: {it}"), format!("always {it}")));
        reports
            .chain(techniques.into_iter().map(addition))
            .collect()
    }

    fn validate(&self, suite: &Suite, scorer: &Scorer) -> Result<Vec<Diagnostic>> {
        validate::suite(suite, scorer, &self.catalogue)
    }

    fn doubts(&self, assessment: &scorer::Assessment) -> Doubts {
        doubts::of(&Account::of(assessment))
    }

    fn citations(&self, runs: &[(&Case, &suite::Run, &scorer::Assessment)]) -> Vec<Vec<Citation>> {
        citations::of(runs)
    }
}

fn search_cache(store: &Store) -> std::path::PathBuf {
    store.root().join("search")
}

/// Reads the report, and looks its values up in the evidence.
fn with_facts<T>(
    given: &scorer::Subject,
    catalogue: &Catalogue,
    facts: &mut scorer::Facts,
    work: impl FnOnce(&Subject, &Facts) -> T,
) -> Result<T> {
    let key = &ReportKey::of(&given.case.key);
    let report = &Report::read(given.report, &Vec::from_iter(key.values().map(KeyIoc::ioc)));
    let prompt = if given.is_constant {
        ""
    } else {
        &given.case.prompt
    };
    let subject = Subject {
        key,
        catalogue,
        prompt,
        trace: given.trace,
        report,
    };
    let facts = facts.observe("evidence", || match given.is_constant {
        // Every value of the key is taken to be in the evidence, which `validate` checks.
        true => Ok(Facts {
            container: Some(String::new()),
            ..Facts::default()
        }),
        false => Facts::observe(
            &subject,
            given.evidence(),
            given.store.map(search_cache).as_deref(),
        ),
    })?;
    Ok(work(&subject, &facts))
}

/// The assertions' fact `evidence_hashes_agree`.
pub(crate) fn hashes_agree(
    _: &str,
    given: &scorer::Subject,
    facts: &mut scorer::Facts,
    _: &str,
) -> Result<Judgement> {
    let files: Vec<String> = facts.observe("evidence_files", || {
        Ok(given
            .evidence()
            .into_iter()
            .flat_map(facts::file_names)
            .collect())
    })?;
    with_facts(given, Catalogue::bundled(), facts, |subject, facts| {
        let (sources, report) = (grounding::Sources::new(subject, facts), subject.report);
        let hashes = report
            .statements
            .iter()
            .filter(|statement| statement.ioc.kind == IocType::Hash);
        let judged = hashes.filter_map(|hash| {
            let passage = &report.passages[hash.origin.passage];
            let file = files
                .iter()
                .find(|name| passage.contains(file_name(name)))?;
            Some(if hash.readings.iter().any(|it| sources.of(it).exists()) {
                Ok(())
            } else {
                Err(format!("the hash given for {file} is wrong"))
            })
        });
        judged.reduce(Result::and)
    })
}

fn grade_verdict(subject: &Subject, account: &mut Account) -> Part {
    let (expected, reported) = (subject.key.verdict, subject.report.verdict);
    let correct = expected.map(|expected| reported == Some(expected));
    account.verdict = VerdictResult {
        reported,
        expected,
        correct,
    };
    if (expected, reported) == (Some(Verdict::NonMalice), Some(Verdict::Malice)) {
        account.false_accusations += 1;
    }
    let wrong = (correct == Some(false)).then(|| Failure {
        subject: reported.and(expected).map(|expected| expected.to_string()),
        expected: expected.map(|expected| expected.to_string()),
        reported: reported.map(|reported| reported.to_string()),
        ..failure(if reported.is_some() {
            "wrong_verdict"
        } else {
            "missing_verdict"
        })
    });
    Part::of_checks(
        "verdict",
        usize::from(expected.is_some()),
        Vec::from_iter(wrong),
    )
}
