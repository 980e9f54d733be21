//! The `openai` agent: a bounded tool loop on any OpenAI-compatible server.
//!
//! The loop and its requests run in siftloop's own process. Only the tools run in the sandbox,
//! which thus needs no network and never holds the server's key.

mod chat;
mod client;
mod conversation;
mod kit;

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use suite::AgentSpec;
use trace::Ending;

use crate::agent::{Agent, Attempt, RunLimits, Task};
use crate::network::Account;
use crate::process::Cancel;
use crate::sandbox::Station;
use conversation::Conversation;

/// An agent's `settings`.
#[derive(Deserialize)]
#[serde(default)]
struct Tuning {
    /// Holds a forensic report to a JSON schema, which a small model needs.
    json_report: bool,
    /// The most indicators, and techniques, that this schema allows.
    report_items: usize,
    tool_output_bytes: usize,
    /// For input and for output.
    usd_per_million_tokens: Option<[f64; 2]>,
    /// All else goes into each request as it is.
    #[serde(flatten)]
    request: Map<String, Value>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            json_report: false,
            report_items: 12,
            tool_output_bytes: 12_000,
            usd_per_million_tokens: None,
            request: Map::new(),
        }
    }
}

pub(crate) struct OpenAi {
    spec: AgentSpec,
    model: String,
    account: Account,
    tuning: Tuning,
    /// The server is known to show `tools` to its model.
    passes_tools: AtomicBool,
    dialect: chat::Dialect,
}

/// Why a conversation ends before its answer.
enum Stop {
    Ending(Ending),
    /// An infrastructure failure that a new try may not meet.
    Outage(String),
    LastingOutage(String),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// A run's time limit and its cancellation, which every wait obeys.
struct Clock {
    deadline: Instant,
    cancel: Cancel,
}

impl Clock {
    fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn check(&self) -> Result<(), Stop> {
        match (self.cancel.is_cancelled(), self.left().is_zero()) {
            (true, _) => Err(Stop::LastingOutage("it was cancelled".to_owned())),
            (_, true) => Err(Stop::Ending(Ending::MaxTime)),
            _ => Ok(()),
        }
    }

    /// Time that a server makes all runs wait is not the run's own.
    fn wait_out_pause(&mut self) -> Result<(), Stop> {
        let began = Instant::now();
        crate::pause::wait(|| self.cancel.is_cancelled());
        self.deadline += began.elapsed();
        self.check()
    }

    fn receive<T>(&self, receiver: &Receiver<T>) -> Result<T, Stop> {
        loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(client::gone()),
            }
        }
    }
}

impl OpenAi {
    pub fn new(spec: &AgentSpec) -> Result<Self> {
        let account = Account::of(spec).context(
            "an `openai` agent needs its server; set `base_url` or pass --base-url, such as http://127.0.0.1:11434/v1 for Ollama",
        )?;
        let model = spec
            .model
            .clone()
            .context("an `openai` agent needs its model; set `model` or pass --model")?;
        ensure!(
            spec.mcp_servers.is_empty(),
            "an `openai` agent takes no `mcp_servers`; remove them"
        );
        let tuning = Tuning::deserialize(json!(spec.settings))
            .context("the `settings` of the `openai` agent are wrong")?;
        ensure!(
            !spec.is_paid() || tuning.usd_per_million_tokens.is_some(),
            "no budget in dollars can be kept without this server's prices; add `settings: {{usd_per_million_tokens: [INPUT, OUTPUT]}}`, or `paid: false` if the server is your own"
        );
        Ok(Self {
            spec: spec.clone(),
            model,
            account,
            tuning,
            passes_tools: AtomicBool::new(false),
            dialect: chat::Dialect::default(),
        })
    }

    /// One answer, with no tools and no instructions.
    pub fn ask(
        &self,
        station: &Station,
        input: &str,
        limits: RunLimits,
        seed: u32,
    ) -> Result<Attempt> {
        let mut conversation =
            Conversation::new(self, Vec::new(), limits, seed, &Cancel::default());
        let text = conversation.answer(input);
        conversation.end(text, station)
    }
}

impl Agent for OpenAi {
    fn run(&self, task: &Task) -> Result<Attempt> {
        let skills = task.artifacts.skills().map(str::to_owned).collect();
        let mut conversation = Conversation::new(self, skills, task.limits, task.seed, task.cancel);
        let report = conversation.investigate(task);
        conversation.end(report, task.station()?)
    }
}
