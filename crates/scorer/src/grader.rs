//! The seam between the scorer and each way of grading a run.
//!
//! A new grader is one file with a [`Grader`], and one line in [`register`].

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use suite::key::KeyPart;
use suite::{Case, Failure, Faults, Registry, Run, Store, Suite, Usage};
use trace::Trace;

use crate::{Assessment, Citation, Diagnostic, Scorer};

/// Adds the built-in graders. A score lists its parts in this order.
pub fn register(registry: &mut Registry) {
    add_grader::<crate::assertion::Assertions>(registry);
    add_grader::<crate::answer::Answers>(registry);
    add_grader::<crate::command::Program>(registry);
    add_grader::<crate::check::Check>(registry);
    add_grader::<crate::triggers::Triggers>(registry);
    add_grader::<crate::rubric::Rubrics>(registry);
}

pub(crate) type Opener = fn(&Registry, Option<&Suite>) -> Result<Box<dyn Grader>>;

pub fn add_grader<G: Grader + 'static>(registry: &mut Registry) {
    registry.add::<Opener>(|registry, suite| Ok(Box::new(G::open(registry, suite)?)));
    if let Some(part) = G::key_part() {
        registry.add(part);
        part.format()
            .into_iter()
            .for_each(|format| registry.add(format));
    }
}

/// Grades one part of a key.
pub trait Grader: Send + Sync {
    /// Without a suite, one report is scored against one key file.
    fn open(registry: &Registry, suite: Option<&Suite>) -> Result<Self>
    where
        Self: Sized;

    /// The fields that it adds to a key.
    fn key_part() -> Option<&'static dyn KeyPart>
    where
        Self: Sized,
    {
        None
    }

    /// Whether it has anything to grade on this case.
    fn applies_to(&self, case: &Case) -> bool;

    /// All that decides its grades apart from the key and the run. It is part of each score's id.
    fn standard(&self, _case: &Case) -> Result<Value> {
        Ok(Value::Null)
    }

    /// False spares the reading of the trace, which is then empty.
    fn reads_trace(&self) -> bool {
        true
    }

    /// Must be a pure function of the subject and of what [`Facts::observe`] gives.
    fn grade(&self, subject: &Subject, facts: &mut Facts) -> Result<Grade>;

    /// Reports that might score well on these cases without looking at any.
    fn constant_reports(&self, _cases: &[&Case]) -> Vec<ConstantReport> {
        Vec::new()
    }

    /// What is wrong with the suite's keys.
    fn validate(&self, _suite: &Suite, _scorer: &Scorer) -> Result<Vec<Diagnostic>> {
        Ok(Vec::new())
    }

    /// What a run gives reason to doubt in its key.
    fn doubts(&self, _assessment: &Assessment) -> Doubts {
        Doubts::default()
    }

    /// For each of these runs, the values that its report claims, with their sources.
    fn citations(&self, runs: &[(&Case, &Run, &Assessment)]) -> Vec<Vec<Citation>> {
        vec![Vec::new(); runs.len()]
    }
}

/// What is graded.
pub struct Subject<'a> {
    pub case: &'a Case,
    pub run: &'a Run,
    /// The run's report. It is empty if the run did not finish, since that is no answer.
    pub report: &'a str,
    pub trace: &'a Trace,
    /// None for a report that is scored without a suite.
    pub store: Option<&'a Store>,
    /// Meters what a grader spends. Without it, nothing may be paid for.
    pub gateway: Option<&'a runner::Gateway>,
    /// No agent wrote the report; it only shows what a constant answer would earn.
    pub is_constant: bool,
}

impl Subject<'_> {
    pub fn evidence(&self) -> Option<&Path> {
        self.case.evidence.as_deref().filter(|_| !self.is_constant)
    }
}

/// What the graders have learnt from outside the run. It is stored, so that a replay needs no I/O.
#[derive(Debug, Default)]
pub struct Facts {
    pub(crate) known: Map<String, Value>,
    pub(crate) is_replay: bool,
}

impl Facts {
    /// The fact of this name: as it was stored, or else as `look` finds it now.
    pub fn observe<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        look: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.is_replay || self.known.contains_key(name) {
            let stored = self
                .known
                .get(name)
                .with_context(|| format!("the stored facts lack `{name}`"))?;
            return Ok(T::deserialize(stored)?);
        }
        let fact = look()?;
        self.known
            .insert(name.to_owned(), serde_json::to_value(&fact)?);
        Ok(fact)
    }
}

/// One grader's result.
#[derive(Default)]
pub struct Grade {
    pub parts: Vec<Part>,
    pub faults: Faults,
    /// Failures that cost the run its whole score.
    pub voids: Vec<Failure>,
    /// The grader's own account, which becomes part of the [`Assessment`].
    pub detail: Map<String, Value>,
    /// What the grading itself cost.
    pub usage: Usage,
}

impl From<Part> for Grade {
    fn from(part: Part) -> Self {
        Self {
            parts: vec![part],
            ..Self::default()
        }
    }
}

/// One term of the mean, with the failures that cost it. Without a value it is not scored.
pub struct Part {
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

/// A failure of this kind, and nothing more.
pub fn failure(kind: &str) -> Failure {
    Failure {
        kind: kind.to_owned(),
        ..Failure::default()
    }
}

/// A report that is the same for every case.
pub struct ConstantReport {
    pub text: String,
    /// What to call it, such as "always the commonest answer".
    pub words: String,
    /// It is no report of its own, and is tried as an addition to the best one.
    pub is_addition: bool,
}

impl ConstantReport {
    pub fn new(text: impl Into<String>, words: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            words: words.into(),
            is_addition: false,
        }
    }
}

/// Sentences that go on from "3 of 4 runs".
#[derive(Default)]
pub struct Doubts {
    /// The run contradicts the key, which counts once nearly all runs do.
    pub contradictions: BTreeSet<String>,
    /// It says more than the key, with good grounds, which counts once most runs do.
    pub extras: BTreeSet<String>,
}
