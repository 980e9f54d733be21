//! The parity gate. Two runs are comparable only if all but their artifacts is equal, so that all is
//! fingerprinted beforehand, and each trace is checked afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use suite::AgentSpec;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::{Case, Digest, Store, Suite};
use trace::Trace;

use crate::harness;
use crate::model::{Account, Secrets};
use crate::observed::{self, Observed};
use crate::sandbox::named_files;
use crate::workspace::{Source, Sources};

const SHELF: &str = "agents";

/// What makes an agent this agent, by the names under which a user is told of a change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Identity {
    facts: BTreeMap<String, Value>,
    /// The command's files, with their digests when the fingerprint was taken.
    #[serde(skip)]
    files: Vec<(PathBuf, Digest)>,
    #[serde(skip)]
    observed: Observed,
    /// The programs whose files belong to it.
    #[serde(skip)]
    commands: Vec<Vec<String>>,
    /// Some fact cannot be learnt on this machine.
    #[serde(skip)]
    is_partial: bool,
}

impl Identity {
    pub(crate) fn of(suite: &Suite, store: &Store) -> Result<Self> {
        let spec = &suite.config.agent;
        let mut identity = Self::default();
        identity.add("kind", &spec.kind);
        harness::of(spec, suite)?.identify(spec, suite, &mut identity);
        if spec.traits.is_built_in {
            return Ok(identity);
        }
        if !matches!(
            suite.layout.scope(),
            suite::Scope::Personal | suite::Scope::Skill
        ) {
            identity.add("where the instructions load", suite.layout.scope());
        }
        let commands = std::mem::take(&mut identity.commands);
        // Paths are taken relative to the suite, so that it can be moved or cloned.
        let relative = |path: &Path| {
            path.strip_prefix(&suite.root)
                .unwrap_or(path)
                .display()
                .to_string()
        };
        for (_, file) in commands
            .iter()
            .flat_map(|command| named_files(command, &suite.root))
        {
            let digest = store.evidence_digest(&file)?;
            identity.add(&relative(&file), digest);
            identity.files.push((file, digest));
        }
        let sandbox = &suite.config.sandbox;
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| relative(path)).collect::<Vec<_>>();
        identity.add(
            "sandbox",
            (
                sandbox.off,
                paths(&sandbox.read),
                paths(&sandbox.cache),
                &sandbox.endpoints,
                &sandbox.env,
            ),
        );
        // A variable may name the model, say. A new key is still the same agent.
        let secrets = Secrets::of(suite);
        for name in sandbox.env.iter().filter(|name| !secrets.is_held_by(name)) {
            identity.add(
                &format!("${name}"),
                std::env::var_os(name).map(|value| Digest::of(value.as_encoded_bytes())),
            );
        }
        // Its runs can still be read. Whoever starts one meets the error then.
        if identity.is_partial {
            match identity.as_last_run(store)? {
                Some(last) => return Ok(last),
                None => drop(harness::open(spec, suite)?),
            }
        }
        identity.observed = Observed::of(identity.digest());
        let installed = commands
            .iter()
            .filter_map(|command| observed::installation(command, suite));
        let changed = identity.observed.note(store, installed.collect())?;
        identity
            .facts
            .extend(changed.into_iter().map(|(name, it)| (name, json!(it))));
        Ok(identity)
    }

    /// Fails if a file of the command is no longer the one that the fingerprint names.
    pub(crate) fn require_same_files(&self, store: &Store) -> Result<()> {
        for (file, digest) in &self.files {
            ensure!(
                store.evidence_digest(file).is_ok_and(|now| now == *digest),
                "{} changed while siftloop was running, so its later runs would be another agent's; undo the change to go on, or run the command again to start anew",
                file.display()
            );
        }
        Ok(())
    }

    /// Fails if another model answered than the one that the fingerprint stands for.
    pub(crate) fn require_same_models(
        &self,
        store: &Store,
        trace: &Trace,
        answered: BTreeMap<String, String>,
    ) -> Result<()> {
        let mut seen = BTreeMap::from_iter(
            answered
                .into_iter()
                .map(|(asked, it)| (format!("the model that answers for {asked}"), it)),
        );
        let own = trace
            .init
            .as_ref()
            .map(|init| &init.model)
            .filter(|it| !it.is_empty());
        seen.extend(own.map(|model| ("the agent's own choice of model".to_owned(), model.clone())));
        let names = Vec::from_iter(seen.keys().cloned());
        let changed = self.observed.note(store, seen)?;
        let differs = |name: &&String| {
            changed.get(*name).map(String::as_str) != self.facts.get(*name).and_then(Value::as_str)
        };
        match names.iter().find(differs) {
            Some(name) => anyhow::bail!(
                "{name} has changed, and runs of two models cannot be compared; pin one with `model`, or run the command again to start anew with this one"
            ),
            None => Ok(()),
        }
    }

    /// This agent, with the facts that cannot be learnt now as they were when it last ran here.
    fn as_last_run(&self, store: &Store) -> Result<Option<Self>> {
        let mut alike = Vec::new();
        for id in store.ids(SHELF)? {
            let former: Self = store.get(SHELF, id)?.unwrap_or_default();
            if self
                .facts
                .iter()
                .all(|(name, value)| former.facts.get(name) == Some(value))
            {
                alike.push((store.record_path(SHELF, id).metadata()?.modified()?, former));
            }
        }
        let last = alike.into_iter().max_by_key(|(first_run, _)| *first_run);
        Ok(last.map(|(_, identity)| identity))
    }

    /// Adds the settings that every model agent has.
    pub fn add_settings(&mut self, spec: &AgentSpec, model: &Option<String>) {
        if spec.forensic_tools {
            self.add_own_version();
        }
        self.add("model", model);
        self.add("endpoint", Account::of(spec).as_ref().map(Account::place));
        self.add("tools", (&spec.tools, spec.forensic_tools));
        self.add("MCP servers", Digest::of_json(&spec.mcp_servers));
        self.add("settings", Digest::of_json(&spec.settings));
        self.commands
            .extend(spec.mcp_servers.values().filter_map(server_command));
    }

    /// Adds a command line, with the files that it names and its interpreter.
    pub fn add_command(&mut self, command: &[String]) {
        self.add("command", command);
        self.commands.push(command.to_vec());
    }

    /// For an agent that is partly siftloop's own code.
    pub fn add_own_version(&mut self) {
        self.add("siftloop's version", env!("CARGO_PKG_VERSION"));
    }

    /// Adds a fact, or notes that it cannot be learnt here, so that the last run's value stands in.
    pub fn add_if_known(&mut self, name: &str, value: Option<impl Serialize>) {
        self.is_partial |= value.is_none();
        value.into_iter().for_each(|value| self.add(name, value));
    }

    /// Adds a fact, under the name by which a user is told that it has changed.
    pub fn add(&mut self, name: &str, value: impl Serialize) {
        self.facts.insert(name.to_owned(), json!(value));
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    /// Keeps it, so that a later change can be named.
    pub(crate) fn remember(&self, store: &Store) -> Result<()> {
        if store.record_path(SHELF, self.digest()).exists() {
            return Ok(());
        }
        store.put(SHELF, self.digest(), self)
    }

    /// What has changed since a run of this case was made under another fingerprint.
    pub(crate) fn changes(
        &self,
        store: &Store,
        basis: &Basis,
        fingerprint: Digest,
    ) -> Result<Vec<String>> {
        let former = store
            .ids(SHELF)?
            .into_iter()
            .find(|agent| basis.fingerprint(*agent) == fingerprint);
        let Some(former) = former
            .map(|agent| store.get::<Self>(SHELF, agent))
            .transpose()?
            .flatten()
        else {
            return Ok(vec![
                "a case's prompt, evidence, workspace or limits".to_owned(),
            ]);
        };
        if former.facts.get("kind") != self.facts.get("kind") {
            return Ok(vec!["the kind of agent".to_owned()]);
        }
        let names = self.facts.keys().chain(former.facts.keys());
        Ok(names
            .filter(|name| self.facts.get(*name) != former.facts.get(*name))
            .cloned()
            .collect())
    }
}

/// What a case contributes to a run.
#[derive(Debug, Clone)]
pub(crate) struct Basis {
    digest: Digest,
    /// Of what the agent is given, whatever the case is called.
    pub task: Digest,
    pub evidence: Option<Digest>,
    pub source: Option<Source>,
}

impl Basis {
    pub fn of(suite: &Suite, store: &Store, case: &Case, sources: &Sources) -> Result<Self> {
        let evidence = case
            .evidence
            .as_deref()
            .map(|path| store.evidence_digest(path))
            .transpose()?;
        let source = sources.of(suite, case)?;
        let limits = suite.limits_of(case);
        let task = (
            source.as_ref().map(|source| source.digest),
            &case.check,
            &case.tests,
        );
        let digest = Digest::of_json(&(&case.id, case.full_prompt(), evidence, limits, task));
        // Runs that were stored before a workspace's own instructions loaded are of another agent.
        let digest = match suite.config.agent.traits.reads.and(case.workspace.as_ref()) {
            Some(_) => Digest::of_json(&(digest, "with the workspace's instructions")),
            None => digest,
        };
        // Added only where they apply, so that the runs of other cases keep their fingerprints.
        let digest = match (case.key.hidden, case.tests_only_triggers()) {
            (None, false) => digest,
            more => Digest::of_json(&(digest, more)),
        };
        Ok(Self {
            task: Digest::of_json(&(&case.prompt, evidence, task.0)),
            digest,
            evidence,
            source,
        })
    }

    pub fn fingerprint(&self, agent: Digest) -> Digest {
        Digest::of_json(&(agent, self.digest))
    }
}

/// What voids a run of any agent that gives a trace.
pub(crate) fn breach(trace: &Trace) -> Option<String> {
    let servers = &trace.init.as_ref()?.mcp_servers;
    let dead = servers.iter().find(|server| server.status != "connected")?;
    Some(format!(
        "the MCP server `{}` is not connected ({}); install it, name its host in `sandbox.endpoints`, or name the file that declares it in `leave_out`",
        dead.name, dead.status
    ))
}

/// The command line of an MCP server that is a local program.
pub(crate) fn server_command(server: &Value) -> Option<Vec<String>> {
    let arguments = Vec::<String>::deserialize(&server["args"]).unwrap_or_default();
    Some([vec![server["command"].as_str()?.to_owned()], arguments].concat())
}
