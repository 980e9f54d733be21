//! `siftloop.yaml`. Once a suite is loaded, every path in here is absolute.

use crate::{Kind, Registry};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::prices::Prices;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The version of the suite format.
    #[serde(default = "Config::format")]
    pub version: u32,
    /// The instructions to improve, read where they lie: a project, a plugin, a skill or one prompt file.
    pub artifacts: PathBuf,
    /// Globs of the files that a loop may edit; by default all the Markdown that the agent loads.
    pub edit: Option<Vec<String>>,
    /// Files and folders that no run gets, with the instructions or in a workspace.
    #[serde(default)]
    pub leave_out: Vec<PathBuf>,
    /// When a proven result goes into your files.
    #[serde(default)]
    pub apply: Apply,
    /// The cases, one JSON object a line or a JSON list.
    pub cases: PathBuf,
    /// The folder of answer keys, each `<case id>.json` or `.yaml`.
    #[serde(default = "Config::default_keys")]
    pub keys: PathBuf,
    pub agent: AgentSpec,
    /// What a loop aims at.
    #[serde(default)]
    pub objective: Objective,
    /// The loss of score, from 0 to 1, that `objective: cost` has to rule out.
    #[serde(default = "Config::default_margin")]
    pub margin: f64,
    /// A cheaper model for a loop's laps. The certificate still runs on the agent's own.
    pub search_model: Option<String>,
    /// The suite's own agent, if `--model` has named another model for it.
    #[serde(skip)]
    pub replaced_agent: Option<AgentSpec>,
    /// By default the agent's kind and model; a `command` agent has no default.
    pub rewriter: Option<AgentSpec>,
    /// Judges rubrics; by default the rewriter's model.
    pub grader: Option<AgentSpec>,
    /// Comments on failed runs in place of the grader.
    pub judge: Option<AgentSpec>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub limits: Limits,
    /// Prices by model, which add to the bundled ones or replace them.
    #[serde(default)]
    pub prices: Prices,
    #[serde(default)]
    pub edits: EditCaps,
    /// More that a run may reach, or `off`.
    #[serde(default, deserialize_with = "sandbox_or_off")]
    #[schemars(schema_with = "sandbox_schema")]
    pub sandbox: Sandbox,
    /// How many runs are in flight at once.
    #[serde(default = "Config::default_jobs")]
    pub jobs: usize,
    /// The folder of the suite's own assertions.
    #[serde(default = "Config::default_scorers")]
    pub scorers: PathBuf,
    #[serde(default = "Config::default_ledger")]
    pub ledger: PathBuf,
    /// Where runs get their working folders.
    pub scratch: Option<PathBuf>,
    /// The folder that `artifacts` is a copy of. Only `apply` and `revert` change it.
    pub live: Option<PathBuf>,
    /// The free space in `scratch` below which no run starts.
    pub min_free_gb: Option<f64>,
}

impl Config {
    pub const FORMAT: u32 = 1;

    /// The default settings of a suite in `folder`.
    pub fn new(folder: &std::path::Path, artifacts: &std::path::Path, agent: AgentSpec) -> Self {
        let required = serde_json::json!({"artifacts": "", "cases": "cases.jsonl", "keys": "keys", "agent": {"kind": ""}});
        let mut config = Self::deserialize(required).expect("the other settings have defaults");
        (config.artifacts, config.agent) = (artifacts.to_owned(), agent);
        crate::config_file::anchor_paths(&mut config, folder);
        config
    }

    fn format() -> u32 {
        Self::FORMAT
    }

    fn default_margin() -> f64 {
        0.05
    }

    fn default_jobs() -> usize {
        2
    }

    fn default_keys() -> PathBuf {
        "keys".into()
    }

    fn default_scorers() -> PathBuf {
        "scorers".into()
    }

    fn default_ledger() -> PathBuf {
        "ledger".into()
    }

    pub fn lock_path(&self) -> PathBuf {
        self.cases.with_extension("lock.json")
    }

    /// The agent, and the rewriter and the judge if they are named, each with its field.
    pub fn roles(&self) -> impl Iterator<Item = (&'static str, &AgentSpec)> {
        let named = [
            ("agent", Some(&self.agent)),
            ("rewriter", self.rewriter.as_ref()),
            ("grader", self.grader.as_ref()),
            ("judge", self.judge.as_ref()),
        ];
        named
            .into_iter()
            .filter_map(|(role, spec)| Some((role, spec?)))
    }

    /// Looks up each role's kind, and marks as paid each program that `sandbox.env` hands a credential,
    /// unless it says otherwise. The error names the role.
    pub(crate) fn resolve(&mut self, registry: &Registry) -> Result<(), (&'static str, String)> {
        let has_credential = self.sandbox.env.iter().any(|name| names_credential(name));
        let specs = [
            ("agent", Some(&mut self.agent)),
            ("rewriter", self.rewriter.as_mut()),
            ("grader", self.grader.as_mut()),
            ("judge", self.judge.as_mut()),
        ];
        for (role, spec) in specs {
            let Some(spec) = spec else { continue };
            spec.resolve(registry)
                .map_err(|error| (role, error.to_string()))?;
            spec.paid = spec
                .paid
                .or((has_credential && spec.traits.is_program).then_some(true));
        }
        Ok(())
    }

    /// The grader that is named, or else the first other role that is a model. A rewriter or a judge
    /// that is a program speaks another protocol.
    pub fn effective_grader(&self) -> Option<&AgentSpec> {
        let others = [
            self.judge.as_ref(),
            self.effective_rewriter(),
            Some(&self.agent),
        ];
        let named = self.grader.as_ref().filter(|spec| !spec.traits.is_built_in);
        named.or(others.into_iter().flatten().find(|spec| spec.is_model()))
    }

    /// The agent that a cheaper model has to match: the suite's own, if `--model` replaced it in a loop for cost.
    pub fn agent_to_match(&self) -> Option<&AgentSpec> {
        self.replaced_agent
            .as_ref()
            .filter(|_| self.objective == Objective::Cost)
    }

    /// The agent of a loop's laps, if that is not the agent of its certificate. Instructions that are
    /// being fitted to one model are searched on that model.
    pub fn search_agent(&self) -> Option<AgentSpec> {
        let differs = self.search_model.is_some() && self.search_model != self.agent.model;
        (differs && self.agent_to_match().is_none()).then(|| AgentSpec {
            model: self.search_model.clone(),
            ..self.agent.clone()
        })
    }

    /// The file that holds the key of the case with this id, if there is one.
    pub fn key_file(&self, id: &str) -> Option<PathBuf> {
        crate::cases_file::key_files(self, id).next()
    }

    /// The rewriter that is named, or the one that the agent implies.
    pub fn effective_rewriter(&self) -> Option<&AgentSpec> {
        self.rewriter
            .as_ref()
            .or((!self.agent.traits.is_program).then_some(&self.agent))
    }
}

/// What a loop aims at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// A higher score.
    #[default]
    Score,
    /// A cheaper run, with a loss of score that is less than `margin`.
    Cost,
}

/// When a proven result goes into the user's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Apply {
    /// As soon as it is proven.
    #[default]
    Auto,
    /// Only on `siftloop apply`.
    Ask,
}

/// An agent, a rewriter or a judge.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    pub kind: String,
    /// What the registry says of that kind, once [`Self::resolve`] has been called.
    #[serde(skip)]
    pub traits: Kind,
    /// `command`: the program and its arguments. `claude`: the CLI to start, if not the one on PATH.
    #[serde(default)]
    pub command: Vec<String>,
    pub model: Option<String>,
    /// The model's endpoint, if not the provider's own.
    pub base_url: Option<String>,
    /// The environment variable that holds the endpoint's key.
    pub api_key_env: Option<String>,
    /// The same input always gives the same output, so no run is ever repeated.
    #[serde(default)]
    pub deterministic: bool,
    /// Whether runs cost money. By default they do if they carry a credential, or call another machine.
    pub paid: Option<bool>,
    /// The tools that a `claude` or `openai` agent may use.
    pub tools: Option<Vec<String>>,
    /// Gives the agent siftloop's own forensic tools over MCP.
    #[serde(default)]
    pub forensic_tools: bool,
    /// More MCP servers, by name, as in Claude Code's `mcpServers`.
    #[serde(default)]
    pub mcp_servers: BTreeMap<String, Value>,
    /// Claude Code's settings, or an `openai` agent's.
    #[serde(default)]
    pub settings: BTreeMap<String, Value>,
}

impl AgentSpec {
    /// An agent of this kind, with its default settings.
    pub fn of(kind: Kind) -> Self {
        Self {
            kind: kind.name.to_owned(),
            traits: kind,
            ..Self::default()
        }
    }

    pub fn resolve(&mut self, registry: &Registry) -> anyhow::Result<()> {
        self.traits = Kind::named(&self.kind, registry)?;
        Ok(())
    }

    /// Its model, or else its kind, for a message.
    pub fn name(&self) -> String {
        match &self.model {
            Some(model) => model.clone(),
            None if self.is_model() => format!("the default model of `{}`", self.kind),
            None if self.traits.is_program => format!("the program `{}`", self.command.join(" ")),
            None => format!("`{}`", self.kind),
        }
    }

    /// Whether it can be asked anything in plain words.
    pub fn is_model(&self) -> bool {
        !self.traits.is_program && !self.traits.is_built_in
    }

    pub fn is_noise_free(&self) -> bool {
        self.traits.is_built_in || self.deterministic
    }

    pub fn is_paid(&self) -> bool {
        let is_remote = self
            .base_url
            .as_deref()
            .is_some_and(|url| !is_loopback(url));
        let has_credential = self.traits.provider.is_some() || self.api_key_env.is_some();
        self.paid
            .unwrap_or(!self.traits.is_built_in && (has_credential || is_remote))
    }
}

/// Whether an environment variable's name marks it as holding a credential.
pub fn names_credential(variable: &str) -> bool {
    const WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"];
    WORDS
        .iter()
        .any(|word| variable.to_uppercase().contains(word))
}

/// Whether a URL names this machine.
pub fn is_loopback(address: &str) -> bool {
    url::Url::parse(address).is_ok_and(|address| match address.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(ip)) => ip.is_loopback(),
        Some(url::Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    })
}

/// What one loop may spend.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Agent runs and rewriter calls, the certificate included.
    pub runs: Option<u32>,
    pub usd: Option<f64>,
    pub hours: Option<f64>,
}

impl Budget {
    /// The cap on runs where none is named. A cap in dollars does not lift it.
    pub const DEFAULT_RUNS: u32 = 600;

    pub fn micro_usd(&self) -> Option<u64> {
        self.usd.map(|usd| (usd * 1e6).round() as u64)
    }
}

/// What one run may spend. The runner has a default for each limit that is left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub turns: Option<u32>,
    pub minutes: Option<f64>,
    /// Minutes without output while no tool is running.
    pub idle_minutes: Option<f64>,
    pub usd: Option<f64>,
}

impl Limits {
    /// These limits, with `outer`'s where one is left out.
    pub(crate) fn or(self, outer: Self) -> Self {
        Self {
            turns: self.turns.or(outer.turns),
            minutes: self.minutes.or(outer.minutes),
            idle_minutes: self.idle_minutes.or(outer.idle_minutes),
            usd: self.usd.or(outer.usd),
        }
    }

    /// The name of a limit that no run could meet, or that no clock could count.
    pub(crate) fn impossible(&self) -> Option<&'static str> {
        let limits = [
            ("turns", self.turns.map(f64::from)),
            ("minutes", self.minutes),
            ("idle_minutes", self.idle_minutes),
            ("usd", self.usd),
        ];
        let is_possible = |value: f64| value > 0.0 && value <= 1e6;
        limits
            .into_iter()
            .find(|(_, value)| value.is_some_and(|value| !is_possible(value)))
            .map(|(name, _)| name)
    }
}

/// How large one edit may be.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EditCaps {
    /// Lines added plus lines removed.
    pub max_changed_lines: usize,
    /// The size past which an edit may not grow a file.
    pub max_bytes: usize,
}

impl Default for EditCaps {
    fn default() -> Self {
        Self {
            max_changed_lines: 40,
            max_bytes: 40_000,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    /// Set by `sandbox: off`.
    #[serde(skip)]
    pub off: bool,
    /// More read-only paths.
    pub read: Vec<PathBuf>,
    /// Paths that a run may write to; its writes are discarded.
    pub cache: Vec<PathBuf>,
    /// More network endpoints.
    pub endpoints: Vec<String>,
    /// Environment variables to pass on, by name.
    pub env: Vec<String>,
}

fn sandbox_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"anyOf": [generator.subschema_for::<Sandbox>(), {"enum": ["off", "on", false, true]}]})
}

/// Reads the setting `sandbox`.
pub fn sandbox_or_off<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sandbox, D::Error> {
    struct SandboxOrOff;

    impl<'de> Visitor<'de> for SandboxOrOff {
        type Value = Sandbox;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("`off`, or a map of read, cache, endpoints and env")
        }

        // YAML 1.1 reads a bare `off` as false.
        fn visit_bool<E: de::Error>(self, on: bool) -> Result<Sandbox, E> {
            Ok(Sandbox {
                off: !on,
                ..Sandbox::default()
            })
        }

        fn visit_str<E: de::Error>(self, word: &str) -> Result<Sandbox, E> {
            match word.to_ascii_lowercase().as_str() {
                "off" => self.visit_bool(false),
                "on" => self.visit_bool(true),
                _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
            }
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Sandbox, A::Error> {
            Sandbox::deserialize(de::value::MapAccessDeserializer::new(map))
        }
    }

    deserializer.deserialize_any(SandboxOrOff)
}
