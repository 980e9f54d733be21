//! The seam between the rewriter and whatever writes the edits.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use blamer::Observation;
use suite::{Case, Kind, Labels, Registry, Request, Usage, reasoning, text};

use crate::examples::{self, Labelled};
use crate::rewrite::labelled_cases;
use crate::{Rewriter, reply};

/// Adds the built-in proposers. Any other kind of agent is asked as a model.
pub fn register(registry: &mut Registry) {
    registry.add(Kind {
        is_agent: false,
        is_built_in: true,
        ..Kind::agent(Examples.kind())
    });
    registry.add::<&dyn Proposer>(&Examples);
    registry.add::<&dyn Proposer>(&Program);
}

/// Turns a request into one or more edits.
pub trait Proposer: Sync {
    /// The `kind` of rewriter that it serves.
    fn kind(&self) -> &'static str;

    /// Refuses a suite that it could do nothing for.
    fn check(&self, _rewriter: &Rewriter) -> Result<()> {
        Ok(())
    }

    fn propose(&self, job: &Job) -> Result<Drafts>;
}

/// One request, with what lies behind it.
pub struct Job<'a> {
    pub request: &'a Request,
    pub(crate) rewriter: &'a Rewriter<'a>,
    pub(crate) observations: &'a [Observation],
    /// The answers that only a scorer's program knows.
    pub(crate) expected: &'a [String],
}

/// What a proposer gave. Nothing has been checked yet.
#[derive(Default)]
pub struct Drafts {
    /// The file's whole new text, or why it cannot be used; none if there is no edit.
    pub text: Option<Result<String, String>>,
    /// A model's other edits for the same failures, as it wrote them.
    pub spares: Vec<String>,
    pub usage: Usage,
}

impl From<Option<String>> for Drafts {
    fn from(text: Option<String>) -> Self {
        Self {
            text: text.map(Ok),
            ..Self::default()
        }
    }
}

pub(crate) struct Model;

impl Proposer for Model {
    fn kind(&self) -> &'static str {
        "model"
    }

    fn propose(&self, job: &Job) -> Result<Drafts> {
        let answer = job.rewriter.ask(&reply::prompt(job.request)?)?;
        let mut edits = reply::alternatives(&answer.text).into_iter();
        Ok(Drafts {
            text: edits.next().map(|first| reply::apply(job.request, &first)),
            spares: edits.collect(),
            usage: answer.usage,
        })
    }
}

struct Program;

impl Proposer for Program {
    fn kind(&self) -> &'static str {
        "command"
    }

    fn propose(&self, job: &Job) -> Result<Drafts> {
        let answer = job.rewriter.ask(&serde_json::to_string(job.request)?)?;
        Ok(Drafts {
            text: Some(Ok(text::decode(answer.text.as_bytes()))),
            spares: Vec::new(),
            usage: answer.usage,
        })
    }
}

struct Examples;

impl Proposer for Examples {
    fn kind(&self) -> &'static str {
        "examples"
    }

    fn check(&self, rewriter: &Rewriter) -> Result<()> {
        ensure!(
            labelled_cases(rewriter.suite, &rewriter.labels)
                .next()
                .is_some(),
            "the `examples` rewriter needs labels, which are answers that {} groups of cases share, and no train case has one; add such cases, or name a model as `rewriter`",
            Labels::GROUPS
        );
        Ok(())
    }

    fn propose(&self, job: &Job) -> Result<Drafts> {
        let uncapped = Request {
            max_bytes: usize::MAX,
            ..job.request.clone()
        };
        let may_add = |lines: &str| {
            let new = format!("{}\n{lines}", job.request.content);
            job.rewriter
                .refusal(&uncapped, &new, job.expected)
                .is_ok_and(|reason| reason.is_none())
        };
        Ok(examples::propose(
            job.request,
            &labelled(job.rewriter, job.observations)?,
            &may_add,
        )
        .into())
    }
}

/// The train cases whose answer is a label, each with its worst run if it has one.
fn labelled(rewriter: &Rewriter, observations: &[Observation]) -> Result<Vec<Labelled>> {
    let mut worst: HashMap<&str, &Observation> = HashMap::new();
    for run in observations {
        let known = worst.entry(&run.case).or_insert(run);
        *known = if run.score < known.score { run } else { known };
    }
    let describe = |(case, label): (&Case, String)| {
        let run = worst.get(case.id.as_str());
        let stored = run
            .map(|run| rewriter.store.run(run.run))
            .transpose()?
            .flatten();
        Ok(Labelled {
            prompt: case.prompt.clone(),
            label,
            reply: stored.map(|run| reasoning::strip(&run.report).trim().to_owned()),
            is_wrong: run.is_some_and(|run| run.score < 1.0),
        })
    };
    labelled_cases(rewriter.suite, &rewriter.labels)
        .map(describe)
        .collect()
}
