//! One attempt by an agent: what it is given, its limits, and how it ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use suite::config::Limits;
use suite::{Artifacts, Case, Usage};
use trace::Trace;

use crate::ToolServer;
use crate::model::ModelCalls;
use crate::process::{Cancel, Cut, Output, Session, Watch};
use crate::sandbox::{Launch, Program, RunDir};

/// One run's limits, with a default for each that suite and case leave out.
#[derive(Debug, Clone, Copy)]
pub struct RunLimits {
    pub turns: u32,
    pub time: Duration,
    /// None unless the user set it, because a plain program is silent until it is done.
    pub idle: Option<Duration>,
    pub usd: f64,
}

impl From<Limits> for RunLimits {
    // A real investigation took 33 minutes, so the defaults leave room for far longer ones.
    fn from(limits: Limits) -> Self {
        let minutes = |minutes: f64| Duration::from_secs_f64(minutes * 60.0);
        Self {
            turns: limits.turns.unwrap_or(100),
            time: minutes(limits.minutes.unwrap_or(90.0)),
            idle: limits.idle_minutes.map(minutes),
            usd: limits.usd.unwrap_or(10.0),
        }
    }
}

impl RunLimits {
    const DEFAULT_IDLE: Duration = Duration::from_secs(15 * 60);

    /// The clocks of an agent's process. A running tool is not idleness.
    pub(crate) fn watch(&self, cancel: &Cancel, calls: &ModelCalls) -> Watch {
        fn waits_for_no_tool(trace: &Trace) -> bool {
            trace.tool_calls.iter().all(|call| call.answered)
        }
        let is_idle: fn(&[u8]) -> bool = match self.idle {
            Some(_) => |output| waits_for_no_tool(&trace::parse(output)),
            None => |output| {
                Some(trace::parse(output))
                    .is_some_and(|trace| trace.is_stream && waits_for_no_tool(&trace))
            },
        };
        Watch {
            idle: self.idle.unwrap_or(Self::DEFAULT_IDLE),
            is_idle,
            activity: Arc::clone(&calls.activity),
            ..Watch::new(self.time, cancel)
        }
    }
}

/// A text to answer, for a rewriter or a judge.
pub struct Question<'a> {
    pub input: &'a str,
    pub seed: u32,
    pub limits: RunLimits,
    pub(crate) calls: &'a Arc<ModelCalls>,
    pub(crate) dir: &'a RunDir<'a>,
}

/// A case to work on, with the instructions under test.
pub struct Task<'a> {
    pub case: &'a Case,
    pub prompt: &'a str,
    pub artifacts: &'a Artifacts,
    pub seed: u32,
    pub limits: RunLimits,
    pub cancel: &'a Cancel,
    pub(crate) calls: &'a Arc<ModelCalls>,
    pub(crate) tool_server: Option<&'static dyn ToolServer>,
    /// None for a built-in agent, which starts no program.
    pub(crate) dir: Option<&'a RunDir<'a>>,
}

impl Task<'_> {
    pub(crate) fn dir(&self) -> Result<&RunDir<'_>> {
        self.dir.context("this agent has no working folder")
    }

    /// Runs a shell command in the run's working folder and sandbox.
    pub fn shell(&self, script: &str, timeout: Duration) -> Result<Output> {
        self.dir()?.run(Launch::new(
            &Program::shell(script),
            Watch::new(timeout, self.cancel),
        ))
    }

    /// Starts a server of typed tools in the run's sandbox.
    pub(crate) fn start(&self, server: &dyn ToolServer) -> Result<Session> {
        let program = crate::tool_server::program(server, self.dir()?)?;
        self.dir()?.converse(&Launch::new(
            &program,
            self.limits.watch(self.cancel, self.calls),
        ))
    }
}

/// What an agent printed, and how it was stopped.
#[derive(Debug, Default)]
pub struct AgentOutput {
    /// A stream-json trace, or the plain report.
    pub output: Vec<u8>,
    pub cut: Option<Cut>,
    /// What the output alone does not tell.
    pub fault: Option<Interruption>,
}

/// Makes one attempt through the gateway, and gives it with its trace and its cost.
pub(crate) fn metered(
    calls: &Arc<ModelCalls>,
    cancel: &Cancel,
    attempt: impl FnOnce() -> Result<AgentOutput>,
) -> Result<(AgentOutput, Trace, Usage)> {
    let is_admitted = calls.admit_program(&|| cancel.is_cancelled())?;
    let started = Instant::now();
    let attempt = match is_admitted {
        true => attempt(),
        false => Ok(AgentOutput {
            fault: Some(Interruption::OverBudget),
            ..AgentOutput::default()
        }),
    };
    let wall_ms = started.elapsed().as_millis() as u64;
    let trace = trace::parse(attempt.as_ref().map_or(&[], |it| &it.output));
    let is_outage = |it: &AgentOutput| {
        matches!(
            it.fault,
            Some(Interruption::Outage(_) | Interruption::LastingOutage(_))
        )
    };
    let usage = calls.finish(&trace, attempt.as_ref().map_or(true, is_outage))?;
    Ok((attempt?, trace, Usage { wall_ms, ..usage }))
}

/// Why an attempt gave no answer.
#[derive(Debug, Clone)]
pub enum Interruption {
    /// The agent's own failure.
    Crash(String),
    /// An infrastructure failure that a new attempt may not meet.
    Outage(String),
    /// One that it would.
    LastingOutage(String),
    /// A call was refused, because those before it had cost `limits.usd`.
    Overspent,
    /// A call was refused, because the command had spent `budget.usd`.
    OverBudget,
}
