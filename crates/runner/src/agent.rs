//! The seam between the runner and each kind of agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use suite::config::Limits;
use suite::{AgentKind, AgentSpec, Artifacts, Case, Usage};
use trace::Trace;

use crate::claude::Claude;
use crate::command::CommandAgent;
use crate::model::ModelCalls;
use crate::openai::OpenAi;
use crate::process::{Cancel, Cut, Output, Session, Watch};
use crate::sandbox::{HOME, Launch, Program, Station};

pub trait Agent: Send + Sync {
    /// One attempt at a case. What the agent does wrong is in the attempt, never an error.
    fn run(&self, task: &Task) -> Result<Attempt>;

    /// How the trace shows that the run was not the one asked for, if it does.
    fn breach(&self, _trace: &Trace, _artifacts: &Artifacts) -> Option<String> {
        None
    }
}

pub(crate) fn of(spec: &AgentSpec, root: &Path) -> Result<Box<dyn Agent>> {
    Ok(match spec.kind {
        AgentKind::Baseline => Box::new(Baseline),
        AgentKind::Examples => anyhow::bail!("`examples` is a rewriter, and no agent"),
        AgentKind::Claude => Box::new(Claude::new(spec, root)?),
        AgentKind::Command => Box::new(CommandAgent::new(spec, root)?),
        AgentKind::OpenAi => Box::new(OpenAi::new(spec)?),
    })
}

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

pub struct Task<'a> {
    pub case: &'a Case,
    pub prompt: &'a str,
    pub artifacts: &'a Artifacts,
    pub seed: u32,
    pub limits: RunLimits,
    pub cancel: &'a Cancel,
    pub(crate) calls: &'a Arc<ModelCalls>,
    /// None for the baseline, which starts no program.
    pub(crate) station: Option<&'a Station<'a>>,
}

impl Task<'_> {
    pub(crate) fn station(&self) -> Result<&Station<'_>> {
        self.station.context("this agent has no working folder")
    }

    /// Runs a shell command in the run's working folder and sandbox.
    pub fn shell(&self, script: &str, timeout: Duration) -> Result<Output> {
        self.station()?.run(Launch::new(
            &Program::shell(script),
            Watch::new(timeout, self.cancel),
        ))
    }

    /// Starts siftloop's forensic tools in the run's sandbox; they speak MCP.
    pub fn forensic_server(&self) -> Result<Session> {
        let station = self.station()?;
        let program = forensic_server(station)?;
        station.converse(&Launch::new(
            &program,
            self.limits.watch(self.cancel, self.calls),
        ))
    }
}

pub(crate) fn forensic_server(station: &Station) -> Result<Program> {
    let binary: PathBuf = std::env::current_exe()?.with_file_name("siftloop");
    ensure!(
        binary.is_file(),
        "`forensic_tools` needs {}; install it beside this binary",
        binary.display()
    );
    let program = Program {
        argv: vec![binary.clone().into()],
        paths: vec![binary],
        ..Program::default()
    };
    let program = program.with_arguments(["mcp", "--evidence", "evidence", "--out"]);
    Ok(program.with_arguments([station.inside(HOME).join("forensics")]))
}

#[derive(Debug, Default)]
pub struct Attempt {
    /// A stream-json trace, or the plain report.
    pub output: Vec<u8>,
    pub cut: Option<Cut>,
    /// What the output alone does not tell.
    pub fault: Option<Fault>,
}

/// Makes one attempt through the gateway, and gives it with its trace and its cost.
pub(crate) fn metered(
    calls: &Arc<ModelCalls>,
    cancel: &Cancel,
    attempt: impl FnOnce() -> Result<Attempt>,
) -> Result<(Attempt, Trace, Usage)> {
    let is_admitted = calls.admit_program(&|| cancel.is_cancelled())?;
    let started = Instant::now();
    let attempt = match is_admitted {
        true => attempt(),
        false => Ok(Attempt {
            fault: Some(Fault::OverBudget),
            ..Attempt::default()
        }),
    };
    let wall_ms = started.elapsed().as_millis() as u64;
    let trace = trace::parse(attempt.as_ref().map_or(&[], |it| &it.output));
    let is_outage =
        |it: &Attempt| matches!(it.fault, Some(Fault::Outage(_) | Fault::LastingOutage(_)));
    let usage = calls.finish(&trace, attempt.as_ref().map_or(true, is_outage))?;
    Ok((attempt?, trace, Usage { wall_ms, ..usage }))
}

#[derive(Debug, Clone)]
pub enum Fault {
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

struct Baseline;

impl Agent for Baseline {
    fn run(&self, task: &Task) -> Result<Attempt> {
        let output = baseline::investigate(task.artifacts, task.case.evidence.as_deref())?.into();
        Ok(Attempt {
            output,
            ..Attempt::default()
        })
    }
}
