//! The `openai` agent: a bounded tool loop on any OpenAI-compatible server.
//!
//! The loop and its requests run in siftloop's own process. Only the tools run in the sandbox,
//! which thus needs no network and never holds the server's key.

mod chat;

mod conversation;
mod kit;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use suite::{AgentSpec, Kind, Suite};
use trace::Ending;

use super::{Agent, Harness};
use crate::agent::{AgentOutput, Interruption, Question, Task};
use crate::model::Account;
use crate::parity::Identity;
use crate::process::{Activity, Cancel};
use conversation::Conversation;

/// An agent's `settings`.
#[derive(Deserialize)]
#[serde(default)]
struct Settings {
    /// Holds a forensic report to a JSON schema, which a small model needs.
    json_report: bool,
    /// The most indicators, and techniques, that this schema allows.
    report_items: usize,
    tool_output_bytes: usize,
    /// For input and for output. The gateway reads it; it is named here to keep it out of requests.
    #[serde(rename = "usd_per_million_tokens")]
    _prices: Option<[f64; 2]>,
    /// All else goes into each request as it is.
    #[serde(flatten)]
    request: Map<String, Value>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            json_report: false,
            report_items: 12,
            tool_output_bytes: 12_000,
            _prices: None,
            request: Map::new(),
        }
    }
}

pub(super) struct Compatible;

impl Harness for Compatible {
    fn kind(&self) -> Kind {
        Kind {
            follows_imports: false,
            ..Kind::agent("openai")
        }
    }

    fn open(&self, spec: &AgentSpec, _: &Suite) -> Result<Box<dyn Agent>> {
        Ok(Box::new(OpenAi::new(spec)?))
    }

    fn identify(&self, spec: &AgentSpec, _: &Suite, identity: &mut Identity) {
        identity.add_own_version();
        identity.add_settings(spec, &spec.model);
        identity.add_command(&spec.command);
    }
}

struct OpenAi {
    spec: AgentSpec,
    model: String,
    account: Account,
    settings: Settings,
    /// The server is known to show `tools` to its model.
    passes_tools: AtomicBool,
    dialect: chat::Dialect,
}

/// Why a conversation ends before its answer.
enum Stop {
    Ending(Ending),
    Interruption(Interruption),
    Error(anyhow::Error),
}

impl Stop {
    fn outage(cause: impl Into<String>) -> Self {
        Self::Interruption(Interruption::Outage(cause.into()))
    }

    fn lasting(cause: impl Into<String>) -> Self {
        Self::Interruption(Interruption::LastingOutage(cause.into()))
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// A run's time limit and its cancellation, which every wait obeys.
struct Clock {
    deadline: Cell<Instant>,
    cancel: Cancel,
    activity: Arc<Activity>,
}

impl Clock {
    fn left(&self) -> Duration {
        self.deadline
            .get()
            .saturating_duration_since(Instant::now())
    }

    fn check(&self) -> Result<(), Stop> {
        match (self.cancel.is_cancelled(), self.left().is_zero()) {
            (true, _) => Err(Stop::lasting("it was cancelled".to_owned())),
            (_, true) => Err(Stop::Ending(Ending::MaxTime)),
            _ => Ok(()),
        }
    }

    /// Waits for the tool server for as long as the run may last.
    fn wait_for<T>(&self, work: impl FnOnce(&dyn Fn() -> bool) -> Result<T>) -> Result<T, Stop> {
        work(&|| self.check().is_err()).or_else(|_| {
            self.check()?;
            Err(Stop::outage(
                "the forensic tools' server has stopped; `siftloop doctor` checks the sandbox",
            ))
        })
    }

    fn receive<T>(&self, receiver: &Receiver<T>) -> Result<T, Stop> {
        const TICK: Duration = Duration::from_millis(100);
        loop {
            match receiver.recv_timeout(TICK) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => {
                    if self.activity.is_waiting() {
                        self.deadline.set(self.deadline.get() + TICK);
                    }
                    self.check()?;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Stop::outage("the call was dropped"));
                }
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
        let settings = Settings::deserialize(json!(spec.settings))
            .context("the `settings` of the `openai` agent are wrong")?;
        Ok(Self {
            spec: spec.clone(),
            model,
            account,
            settings,
            passes_tools: AtomicBool::new(false),
            dialect: chat::Dialect::default(),
        })
    }
}

impl Agent for OpenAi {
    fn describe(&self) -> String {
        format!("{}, at {}", self.model, self.account.place())
    }

    fn ask(&self, question: &Question) -> Result<AgentOutput> {
        let Question {
            input,
            seed,
            limits,
            calls,
            dir,
        } = *question;
        let mut conversation =
            Conversation::new(self, Vec::new(), limits, seed, &Cancel::default(), calls);
        let text = conversation.answer(input);
        conversation.end(text, dir)
    }

    fn run(&self, task: &Task) -> Result<AgentOutput> {
        let skills = task.artifacts.skills().map(str::to_owned).collect();
        let mut conversation = Conversation::new(
            self,
            skills,
            task.limits,
            task.seed,
            task.cancel,
            task.calls,
        );
        let report = conversation.work_on(task);
        conversation.end(report, task.dir()?)
    }
}
