//! The pure step: key, run and facts in, the score and its account out.

use std::collections::BTreeMap;

use indicators::Ioc;
use indicators::attack::Catalogue;
use serde::{Deserialize, Serialize};
use suite::{Failure, Key, Run, Status, Verdict};
use trace::Trace;

use crate::assertion::{self, Assertion};
use crate::facts::Facts;
use crate::iocs::{self, Claim, Outcome};
use crate::report::Report;
use crate::{VERSION, answer, techniques};

/// What is scored, and by what standard.
pub(crate) struct Subject<'a> {
    pub key: &'a Key,
    pub assertions: Vec<&'a Assertion>,
    pub catalogue: &'a Catalogue,
    pub has_check: bool,
    pub prompt: &'a str,
    pub run: &'a Run,
    pub trace: &'a Trace,
    /// The run's report, as read.
    pub report: &'a Report,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub score: f64,
    /// The parts that were scored.
    pub parts: BTreeMap<String, f64>,
    pub verdict: VerdictResult,
    pub iocs: Tally<Ioc>,
    pub techniques: Tally<String>,
    pub fabrications: Vec<Ioc>,
    pub false_accusations: u32,
    /// Each claim and each fabrication, with what grounds it.
    pub claims: Vec<Claim>,
    /// Whether each assertion held; null if it did not apply.
    pub assertions: BTreeMap<String, Option<bool>>,
    pub failures: Vec<Failure>,
    pub scorer_version: u32,
    pub attack_version: String,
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

/// One term of the mean, with the failures that cost it. Without a value it is not scored.
pub(crate) struct Part {
    pub name: &'static str,
    pub value: Option<f64>,
    pub failures: Vec<Failure>,
}

impl Part {
    /// The share of `checks` that passed, given the failures of the rest.
    pub fn of_checks(name: &'static str, checks: usize, failures: Vec<Failure>) -> Self {
        let value = (checks > 0).then(|| (checks - failures.len()) as f64 / checks as f64);
        Self {
            name,
            value,
            failures,
        }
    }
}

pub(crate) fn failure(kind: &str) -> Failure {
    Failure {
        kind: kind.to_owned(),
        ..Failure::default()
    }
}

pub(crate) fn assess(subject: &Subject, facts: &Facts) -> Assessment {
    let mut assessment = Assessment {
        scorer_version: VERSION,
        attack_version: subject.catalogue.version().to_owned(),
        ..Assessment::default()
    };
    let mut parts = Vec::new();
    if subject.key.is_forensic() {
        parts.push(grade_verdict(subject, &mut assessment));
        parts.push(iocs::grade(subject, facts, &mut assessment));
        parts.push(techniques::grade(subject, facts, &mut assessment));
    }
    parts.push(assertion::grade(subject, facts, &mut assessment));
    parts.extend(
        subject
            .key
            .answer
            .as_ref()
            .map(|expected| answer::grade(expected, subject.prompt, subject.run)),
    );
    parts.extend(
        subject
            .key
            .command
            .as_ref()
            .map(|_| facts.command.clone().unwrap_or_default().into_part()),
    );
    parts.extend(subject.has_check.then(|| grade_check(subject.run)));
    sum_up(parts, &mut assessment);
    void_if_fabricated(&mut assessment);
    if subject.run.status != Status::Completed {
        assessment.score = 0.0;
        assessment.parts.values_mut().for_each(|value| *value = 0.0);
        assessment.failures = vec![Failure {
            subject: subject.run.hit_limit.then(|| "limit".to_owned()),
            reported: subject.run.reason.clone(),
            lost: 1.0,
            ..failure("incomplete")
        }];
    }
    assessment
}

fn grade_verdict(subject: &Subject, assessment: &mut Assessment) -> Part {
    let (expected, reported) = (subject.key.verdict, subject.report.verdict);
    let correct = expected.map(|expected| reported == Some(expected));
    assessment.verdict = VerdictResult {
        reported,
        expected,
        correct,
    };
    if (expected, reported) == (Some(Verdict::NonMalice), Some(Verdict::Malice)) {
        assessment.false_accusations += 1;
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

fn grade_check(run: &Run) -> Part {
    let check = run.check.clone().unwrap_or_default();
    let failed = (!check.passed).then(|| Failure {
        reported: Some(check.output),
        ..failure("check_failed")
    });
    Part::of_checks("check", 1, Vec::from_iter(failed))
}

/// Takes the mean, and shares each part's loss evenly among its failures.
fn sum_up(parts: Vec<Part>, assessment: &mut Assessment) {
    let values: Vec<f64> = parts.iter().filter_map(|part| part.value).collect();
    let scored = values.len().max(1) as f64;
    assessment.score = if values.is_empty() {
        1.0
    } else {
        values.iter().sum::<f64>() / scored
    };
    for Part {
        name,
        value,
        failures,
    } in parts
    {
        let lost = value.map_or(0.0, |value| {
            (1.0 - value) / scored / failures.len().max(1) as f64
        });
        let failures = failures
            .into_iter()
            .map(|failure| Failure { lost, ..failure });
        assessment.failures.extend(failures);
        assessment
            .parts
            .extend(value.map(|value| (name.to_owned(), value)));
    }
}

/// The fabrications answer for the score that the report would otherwise have had.
fn void_if_fabricated(assessment: &mut Assessment) {
    let invented = assessment
        .claims
        .iter()
        .filter(|claim| claim.outcome == Outcome::Fabricated);
    assessment.fabrications = invented.map(|claim| claim.ioc.clone()).collect();
    if assessment.fabrications.is_empty() {
        return;
    }
    let lost = std::mem::take(&mut assessment.score) / assessment.fabrications.len() as f64;
    let failures = assessment.fabrications.iter().map(|ioc| Failure {
        subject: Some(ioc.kind.to_string()),
        reported: Some(ioc.value.clone()),
        secret: true,
        lost,
        ..failure("fabrication")
    });
    assessment.failures.extend(failures);
}
