//! The seam between the runner and each agent program.
//!
//! A new program is one file here, with a [`Harness`] and the [`Agent`] that it opens, and one line in
//! [`register`].

mod claude;
mod command;
mod openai;

use anyhow::{Context, Result, bail};
use suite::{AgentSpec, Artifacts, Kind, Registry, Suite};
use trace::Trace;

use crate::agent::{Attempt, Question, Task};
use crate::parity::Identity;

/// Adds the built-in harnesses.
pub fn register(registry: &mut Registry) {
    add_harness(registry, &claude::ClaudeCode);
    add_harness(registry, &openai::Compatible);
    add_harness(registry, &command::AnyProgram);
    registry.add(crate::sandbox::Shims::default());
}

pub fn add_harness(registry: &mut Registry, harness: &'static dyn Harness) {
    registry.add(harness.kind());
    registry.add(harness);
}

/// One agent program.
pub trait Harness: Sync {
    /// Its name in a suite, its provider and credential, and what else other stages may know of it.
    fn kind(&self) -> Kind;

    /// Finds the program, and checks the settings.
    fn open(&self, spec: &AgentSpec, suite: &Suite) -> Result<Box<dyn Agent>>;

    /// Adds to the fingerprint what shapes its runs and is not in the suite. It must work where the
    /// program is not installed, so that stored runs can still be read.
    fn identify(&self, spec: &AgentSpec, suite: &Suite, identity: &mut Identity);
}

/// An agent program with its settings, ready to run.
pub trait Agent: Send + Sync {
    /// What `doctor` calls it.
    fn describe(&self) -> String;

    /// One attempt at a case. What the agent does wrong is in the attempt, never an error.
    fn run(&self, task: &Task) -> Result<Attempt>;

    /// One answer, with no tools and no instructions.
    fn ask(&self, _question: &Question) -> Result<Attempt> {
        bail!("{} cannot be asked for a text", self.describe())
    }

    /// How the trace shows that the run was not the one asked for, if it does.
    fn breach(&self, _trace: &Trace, _artifacts: &Artifacts) -> Option<String> {
        None
    }

    /// What the program loads for a run, in words, if it can tell without a model.
    fn preflight(&self, _task: &Task) -> Result<Option<String>> {
        Ok(None)
    }
}

pub(crate) fn of(spec: &AgentSpec, suite: &Suite) -> Result<&'static dyn Harness> {
    let mut all = suite.registry.all::<&dyn Harness>().copied();
    all.find(|harness| harness.kind() == spec.traits)
        .with_context(|| format!("`{}` is no kind of agent", spec.kind))
}

pub(crate) fn open(spec: &AgentSpec, suite: &Suite) -> Result<Box<dyn Agent>> {
    of(spec, suite)?.open(spec, suite)
}
