//! Scores runs with the registered graders, and stores each score with the facts behind it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use suite::{Case, DeclaredFault, Digest, Registry, Run, Score, Status, Store, Suite};
use trace::Trace;

use crate::grader::Opener;
use crate::{Assessment, Facts, Grader, Subject, VERSION};

/// The graders of one suite.
pub struct Scorer {
    /// None for a report that is scored without a suite.
    store: Option<Store>,
    graders: Vec<Box<dyn Grader>>,
    declared: Vec<DeclaredFault>,
    gateway: Option<runner::Gateway>,
    registry: Registry,
}

/// What a scoring stores. Each reader takes only its own part.
#[derive(Serialize)]
pub struct Record<'a> {
    #[serde(flatten)]
    pub score: &'a Score,
    pub detail: &'a Assessment,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<&'a Map<String, Value>>,
}

impl Scorer {
    /// Fails if a grader cannot work on this suite, so open it before spending.
    pub fn open(suite: &Suite, store: &Store) -> Result<Self> {
        Self::new(&suite.registry, Some(suite), Some(store.clone()))
    }

    /// Lets it call a paid grader, which the user must have agreed to.
    pub fn paying_through(self, gateway: &runner::Gateway) -> Self {
        Self {
            gateway: Some(gateway.clone()),
            ..self
        }
    }

    /// For [`Self::assess`] alone, with no suite and no store.
    pub fn alone(registry: &Registry) -> Result<Self> {
        Self::new(registry, None, None)
    }

    fn new(registry: &Registry, suite: Option<&Suite>, store: Option<Store>) -> Result<Self> {
        let graders = registry.all::<Opener>().map(|open| open(registry, suite));
        Ok(Self {
            store,
            graders: graders.collect::<Result<_>>()?,
            declared: registry.all().copied().collect(),
            gateway: None,
            registry: registry.clone(),
        })
    }

    pub fn graders(&self) -> impl Iterator<Item = &dyn Grader> {
        self.graders.iter().map(|grader| &**grader)
    }

    fn graders_of<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a dyn Grader> {
        self.graders().filter(|grader| grader.applies_to(case))
    }

    fn store(&self) -> Result<&Store> {
        self.store
            .as_ref()
            .context("stored runs can be scored only in their suite")
    }

    /// Scores a report that no stored run gave, and stores nothing.
    pub fn assess(&self, case: &Case, report: &str, trace: Option<&Trace>) -> Result<Assessment> {
        self.grade(
            case,
            &run_with(report),
            trace.unwrap_or(&Trace::default()),
            false,
            &mut Facts::default(),
        )
    }

    pub(crate) fn grade(
        &self,
        case: &Case,
        run: &Run,
        trace: &Trace,
        is_constant: bool,
        facts: &mut Facts,
    ) -> Result<Assessment> {
        let report = if run.status == Status::Completed {
            &run.report
        } else {
            ""
        };
        let subject = Subject {
            case,
            run,
            report,
            trace,
            store: self.store.as_ref(),
            gateway: self.gateway.as_ref(),
            is_constant,
        };
        let grades = self
            .graders_of(case)
            .map(|grader| grader.grade(&subject, facts));
        let mut assessment = Assessment::of(grades.collect::<Result<_>>()?, run);
        self.declared
            .iter()
            .for_each(|fault| assessment.faults.add(fault.name, 0));
        Ok(assessment)
    }

    /// The run's score, from the store if the same key and graders have scored it before.
    pub fn score(&self, case: &Case, run: &Run) -> Result<Score> {
        let (id, store) = (self.score_id(case, run)?, self.store()?);
        if let Some(score) = store.score(id)? {
            return Ok(score);
        }
        let trace = self
            .graders_of(case)
            .any(Grader::reads_trace)
            .then(|| self.trace_of(run));
        let mut facts = Facts::default();
        let detail = &self.grade(
            case,
            run,
            &trace.transpose()?.unwrap_or_default(),
            false,
            &mut facts,
        )?;
        let score = to_score(detail, id, run);
        store.put(
            Score::SHELF,
            id,
            &Record {
                score: &score,
                detail,
                facts: Some(&facts.known),
            },
        )?;
        Ok(score)
    }

    /// The same, or None if its rubric has no verdicts.
    pub fn score_if_graded(&self, case: &Case, run: &Run) -> Result<Option<Score>> {
        match self.score(case, run) {
            Err(error) if error.is::<crate::rubric::Ungraded>() => Ok(None),
            score => score.map(Some),
        }
    }

    /// The run's score, computed again from its stored trace and facts. It reads no evidence, runs
    /// no program and trusts no stored score.
    pub fn replay(&self, case: &Case, run: &Run) -> Result<Score> {
        #[derive(Deserialize)]
        struct Record {
            facts: Map<String, Value>,
        }
        let (id, trace) = (self.score_id(case, run)?, self.trace_of(run)?);
        let stored: Record = self.store()?.get(Score::SHELF, id)?.with_context(|| {
            format!(
                "the store has no facts for run {} of case {} under today's key and scorer; restore the store, or the key that was in force",
                run.id.short(),
                case.id
            )
        })?;
        let run = &Run {
            report: trace.report.clone(),
            ..run.clone()
        };
        let mut facts = Facts {
            known: stored.facts,
            is_replay: true,
        };
        Ok(to_score(
            &self.grade(case, run, &trace, false, &mut facts)?,
            id,
            run,
        ))
    }

    fn trace_of(&self, run: &Run) -> Result<Trace> {
        let blob = self.store()?.blob(run.trace);
        let blob =
            blob.with_context(|| format!("cannot read the trace of run {}", run.id.short()))?;
        Ok(self.parse_trace(&blob))
    }

    /// A trace as the graders see it.
    pub fn parse_trace(&self, bytes: &[u8]) -> Trace {
        trace::parse(bytes).attributed(&self.registry)
    }

    fn score_id(&self, case: &Case, run: &Run) -> Result<Digest> {
        ensure!(
            run.status != Status::Failed,
            "run {} of case {} is an infrastructure failure, which has no score; run the case again",
            run.id.short(),
            case.id
        );
        let standards = self.graders_of(case).map(|grader| grader.standard(case));
        Ok(Digest::of_json(&(
            VERSION,
            (run.id, run.trace),
            &case.key,
            standards.collect::<Result<Vec<_>>>()?,
        )))
    }
}

fn to_score(assessment: &Assessment, id: Digest, run: &Run) -> Score {
    Score {
        id,
        run: run.id,
        case: run.case.clone(),
        artifacts: run.artifacts,
        repeat: run.repeat,
        score: assessment.score,
        faults: assessment.faults.clone(),
        parts: assessment.parts.clone(),
        failures: assessment.failures.clone(),
    }
}

/// A run that gave this report and nothing else.
pub(crate) fn run_with(report: &str) -> Run {
    let is_empty = report.trim().is_empty();
    Run {
        status: if is_empty {
            Status::Incomplete
        } else {
            Status::Completed
        },
        reason: is_empty.then(|| "the report is empty".to_owned()),
        report: report.to_owned(),
        ..Run::default()
    }
}
