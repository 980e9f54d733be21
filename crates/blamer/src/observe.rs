//! Gathers what blame needs to know of a scored run.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use suite::{Artifacts, Case, Component, Digest, Failure, Loading, Role, Run, Score, Store, Suite};

use trace::Trace;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observation {
    pub run: Digest,
    pub case: String,
    pub prompt: String,
    pub score: f64,
    pub failures: Vec<Failure>,
    /// The skills that the case says it needs.
    pub needed: Vec<String>,
    /// The skills, commands and subagents that the run loaded; none if its output is no trace.
    pub loaded: Option<Vec<String>>,
    /// The skills to which its tool calls are attributed.
    pub tools_of: Vec<String>,
    /// The programs and tools that it called.
    pub programs: Vec<String>,
    /// How many tool calls it made.
    pub calls: usize,
    /// The references that it named in a tool call, and the files that govern a place where it worked.
    pub read: Vec<String>,
    /// The files that may not be blamed, because the agent never loads them or `edit` leaves them out.
    pub frozen: Arc<BTreeSet<String>>,
    /// What the run says of a failure whose kind does not tell its cause; empty if it has none.
    pub account: String,
    pub cause: Option<String>,
}

impl Observation {
    pub fn new(case: &Case, score: &Score, trace: &Trace, artifacts: &Artifacts) -> Self {
        let calls = &trace.tool_calls;
        let programs = calls.iter().flat_map(|call| {
            call.commands
                .iter()
                .map(|command| command.program.clone())
                .chain([call.tool.clone()])
        });
        let inputs: Vec<String> = calls.iter().map(trace::ToolCall::summary).collect();
        let loaded = trace.invoked(artifacts, &case.prompt);
        let was_read = |it: &&Component| match &it.loading {
            Loading::Invoked(name) if it.role == Role::Reference => {
                let inner = it
                    .path
                    .split_once(&format!("{name}/"))
                    .map_or(&*it.path, |it| it.1);
                let named = if loaded.contains(name) {
                    inner.to_owned()
                } else {
                    format!("{name}/{inner}")
                };
                inputs.iter().any(|input| input.contains(&named))
            }
            Loading::Touched(path) => inputs.iter().any(|input| artifacts.governs(path, input)),
            _ => false,
        };
        let read = artifacts
            .components()
            .iter()
            .filter(|it| it.is_editable())
            .filter(was_read);
        let read = distinct(read.map(|it| it.file.clone()));
        let named = |name: &String| artifacts.named(name).unwrap_or(name).to_owned();
        Self {
            run: score.run,
            account: String::new(),
            cause: None,
            calls: calls.len(),
            case: case.id.clone(),
            prompt: case.prompt.clone(),
            score: score.score,
            failures: Vec::from_iter(score.failures.iter().map(|it| Failure {
                skill: it.skill.as_ref().map(named),
                ..it.clone()
            })),
            needed: case.skills.clone(),
            loaded: trace.is_stream.then_some(loaded),
            tools_of: distinct(
                calls
                    .iter()
                    .filter_map(|call| call.skill.as_ref().map(named)),
            ),
            programs: distinct(programs),
            read,
            frozen: Arc::default(),
        }
    }
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A stored run, and its parsed trace.
pub fn stored_run(store: &Store, id: Digest) -> Result<(Run, Trace)> {
    let run = store
        .run(id)?
        .with_context(|| format!("run {} is not in this suite's store", id.short()))?;
    let trace = trace::parse(&store.blob(run.trace)?);
    Ok((run, trace))
}

/// The observations of these scores, in the order of the suite's cases. A held-out case's score is
/// left out here, so that nothing after this point can see one.
pub fn train(
    suite: &Suite,
    store: &Store,
    artifacts: &Artifacts,
    scores: &[Score],
) -> Result<Vec<Observation>> {
    let mut scores: Vec<_> = scores
        .iter()
        .filter_map(|score| Some((suite.index_of(&score.case)?, score)))
        .filter(|(index, _)| suite.cases[*index].split == suite::Split::Train)
        .collect();
    scores.sort_by_key(|(index, score)| (*index, score.repeat));
    let editable = suite.editable()?;
    let frozen = suite
        .artifacts
        .editable()
        .filter(|it| !editable.contains(it));
    let frozen = Arc::new(BTreeSet::from_iter(frozen.map(str::to_owned)));
    scores
        .par_iter()
        .map(|(index, score)| {
            let (run, trace) = stored_run(store, score.run)?;
            let trace = trace.attributed(&suite.registry);
            Ok(Observation {
                frozen: Arc::clone(&frozen),
                account: crate::account::of(score, &run, &trace),
                ..Observation::new(&suite.cases[*index], score, &trace, artifacts)
            })
        })
        .collect()
}
