//! The seam between the runner and each agent program.
//!
//! A new program is one file here, with a [`Harness`] and the [`Agent`] that it opens, and one line in
//! [`register`].

mod claude;
mod cli;
mod codex;
mod command;
mod copilot;
mod gemini;
mod openai;
mod opencode;
mod package;
mod servers;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use suite::{AgentSpec, Artifacts, Component, Kind, Loading, Registry, Role, Scope, Suite};
use trace::Trace;

use crate::agent::{AgentOutput, Question, Task};
use crate::parity::Identity;
use crate::sandbox::{Locator, Program};

/// Adds the built-in harnesses.
pub(crate) fn register(registry: &mut Registry) {
    add_harness(registry, &claude::ClaudeCode);
    add_harness(registry, &codex::CODEX);
    add_harness(registry, &opencode::OPENCODE);
    add_harness(registry, &gemini::GEMINI);
    add_harness(registry, &copilot::COPILOT);
    add_harness(registry, &openai::Compatible);
    add_harness(registry, &command::AnyProgram);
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

    /// The instructions as they are laid over the workspace.
    fn to_lay(&self, artifacts: &Artifacts) -> Artifacts {
        artifacts.clone()
    }

    /// One attempt at a case. What the agent does wrong is in the attempt, never an error.
    fn run(&self, task: &Task) -> Result<AgentOutput>;

    /// One answer, with no tools and no instructions.
    fn ask(&self, _question: &Question) -> Result<AgentOutput> {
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

/// The skill or command that the task's prompt invokes, and the rest of the prompt.
fn invocation<'a>(task: &Task<'a>) -> Option<(&'a str, &'a str)> {
    let (name, prompt) = (
        task.artifacts.invoked_by(task.prompt)?,
        task.prompt.trim_start(),
    );
    Some((
        name,
        prompt
            .find(char::is_whitespace)
            .map_or("", |end| &prompt[end..]),
    ))
}

/// The text for an agent's personal memory file, whichever agent the instructions were written for.
fn personal_memory(artifacts: &Artifacts, scope: Scope) -> Option<String> {
    let is_main = |it: &&Component| {
        matches!(it.role, Role::Memory | Role::Prompt) && it.loading == Loading::Always
    };
    let files = BTreeSet::from_iter(
        artifacts
            .components()
            .iter()
            .filter(is_main)
            .map(|it| &it.file),
    );
    let texts = Vec::from_iter(files.into_iter().filter_map(|file| artifacts.text(file)));
    (scope != Scope::Project && !texts.is_empty()).then(|| texts.join("\n"))
}

/// Makes the programs startable that the instructions' own MCP servers and hooks name.
fn bring_helpers(program: &mut Program, artifacts: &Artifacts, locator: &Locator) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\bcommand"?\s*[:=]\s*\[?\s*"([\w.+-]+)[ "]"#).expect("the pattern is valid")
    });
    let is_settings = |path: &&String| {
        Artifacts::skill_of(path).is_none() && (path.ends_with(".json") || path.ends_with(".toml"))
    };
    for text in artifacts
        .files()
        .keys()
        .filter(is_settings)
        .filter_map(|path| artifacts.text(path))
    {
        COMMAND
            .captures_iter(&text)
            .for_each(|found| program.bring(&found[1], locator));
    }
}
