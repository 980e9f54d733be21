//! The modes, and the file that names the models behind them.

use std::collections::BTreeSet;
use std::fmt;
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;
use suite::Registry;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use suite::config::{Budget, Limits, is_loopback};
use suite::{AgentSpec, Artifacts};

use crate::investigate::panel::Panel;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Rules alone; no finding is cross-checked
    Baseline,
    /// Two of three Claude samples must agree
    Cloud,
    /// Two local models of different families must agree, and nothing leaves the machine
    Airgap,
    /// The two local models must agree, and Claude with one of them
    Dual,
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The engines file.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Setup {
    version: u32,
    pub cloud: Option<AgentSpec>,
    local: Vec<AgentSpec>,
    pub budget: Budget,
    pub limits: Limits,
    /// As a suite's.
    pub sandbox: Option<Value>,
    /// How often a disagreement is planned again.
    pub replans: u32,
    /// How many contested findings are followed up, over all replans.
    pub pivots: usize,
    /// Another seed gives other samples from a server that honours seeds.
    pub seed: u32,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            version: 1,
            cloud: None,
            local: Vec::new(),
            budget: Budget::default(),
            limits: Limits::default(),
            sandbox: None,
            replans: 3,
            pivots: 15,
            seed: 0,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Engine {
    pub name: String,
    pub spec: AgentSpec,
    /// Tells apart the samples of one model.
    pub sample: u32,
}

impl Engine {
    pub fn is_local(name: &str) -> bool {
        name.starts_with("local")
    }
}

/// The letters with which a model's name starts: `qwen` for `Qwen/Qwen3-32B` and for `qwen2.5:7b`.
fn family(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let letters = name.trim_start_matches("meta-").chars();
    letters.take_while(char::is_ascii_alphabetic).collect()
}

impl Setup {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Ok(Self::default());
        };
        let setup: Self = suite::text::read_data(file, suite::text::MIB)?;
        ensure!(
            setup.version == 1,
            "{} has format {}, and this siftloop reads format 1",
            file.display(),
            setup.version
        );
        Ok(setup)
    }

    /// The mode that the named engines make.
    pub fn implied_mode(&self) -> Mode {
        match (self.cloud.is_some(), !self.local.is_empty()) {
            (false, false) => Mode::Baseline,
            (true, false) => Mode::Cloud,
            (false, true) => Mode::Airgap,
            (true, true) => Mode::Dual,
        }
    }

    pub fn claude(&self, registry: &Registry) -> Result<AgentSpec> {
        let mut spec = self.cloud.clone().unwrap_or(AgentSpec {
            kind: "claude".to_owned(),
            ..AgentSpec::default()
        });
        spec.resolve(registry)?;
        Ok(spec)
    }

    /// The engines of a mode. The first one plans, and the second criticises the plan.
    pub fn engines(&self, mode: Mode, registry: &Registry) -> Result<Vec<Engine>> {
        let spec = self.claude(registry)?;
        ensure!(
            spec.kind == "claude",
            "the `cloud` engine must be of kind `claude`"
        );
        let mut cloud = (0..3).map(|sample| Engine {
            name: format!("cloud-{}", sample + 1),
            spec: spec.clone(),
            sample,
        });
        let engines = match mode {
            Mode::Baseline => Vec::new(),
            Mode::Cloud => cloud.collect(),
            Mode::Airgap => self.local_engines(registry)?,
            Mode::Dual => cloud
                .next()
                .into_iter()
                .chain(self.local_engines(registry)?)
                .collect(),
        };
        ensure!(
            engines
                .iter()
                .all(|engine| !engine.spec.deterministic && engine.spec.mcp_servers.is_empty()),
            "an engine takes neither `deterministic` nor `mcp_servers`, since its samples must differ and its tools be checked; remove them"
        );
        Ok(engines)
    }

    fn local_engines(&self, registry: &Registry) -> Result<Vec<Engine>> {
        ensure!(
            self.local.len() == 2 && self.local.iter().all(|spec| spec.kind == "openai"),
            "this mode needs two local models; list them under `local:` in an --engines file, each as {{kind: openai, model: NAME, base_url: URL}}"
        );
        let traits = suite::Kind::named("openai", registry)?;
        let mut families = BTreeSet::new();
        for spec in &self.local {
            let model = spec
                .model
                .as_deref()
                .context("a local engine needs its `model`")?;
            // Ollama answers on loopback for its hosted models too.
            ensure!(
                spec.base_url.as_deref().is_some_and(is_loopback) && !model.ends_with("cloud"),
                "the model `{model}` is not on this machine, which the evidence must not leave; give a local model and a loopback `base_url`"
            );
            ensure!(
                families.insert(family(model)),
                "both local models are of the family `{}`, and would share their blind spots; choose two families",
                family(model)
            );
        }
        let engine = |(number, spec): (u32, &AgentSpec)| Engine {
            name: format!("local-{number}"),
            spec: AgentSpec {
                traits,
                ..spec.clone()
            },
            sample: 0,
        };
        Ok((1..).zip(&self.local).map(engine).collect())
    }

    /// Refuses a mode that could not run. It calls no model.
    pub fn require_possible(&self, mode: Mode, registry: &Registry) -> Result<()> {
        let engines = self.engines(mode, registry)?;
        if engines.is_empty() {
            return Ok(());
        }
        let folder = tempfile::tempdir()?;
        let instructions = folder.path().join("instructions");
        Artifacts::default()
            .with_text(Artifacts::GLOBAL, "")
            .write_to(&instructions)?;
        let panel = Panel::open(
            &folder.path().join("engines"),
            self,
            &instructions,
            &instructions,
            registry,
        )?;
        for Engine { spec, name, .. } in &engines {
            panel
                .require_ready(spec)
                .with_context(|| format!("the engine {name} cannot start"))?;
            if let Some(address) = spec.base_url.as_ref().filter(|_| Engine::is_local(name)) {
                let sockets = url::Url::parse(address)?.socket_addrs(|| None)?;
                let answers =
                    |socket| TcpStream::connect_timeout(socket, Duration::from_secs(2)).is_ok();
                ensure!(
                    sockets.iter().any(answers),
                    suite::Outage(format!(
                        "nothing listens at {address}; start the server of {name}"
                    ))
                );
            }
        }
        Ok(())
    }
}

/// For `doctor`: each mode by name, and why it is not possible.
pub fn modes(file: Option<&Path>, registry: &Registry) -> Result<Vec<(String, Result<()>)>> {
    let setup = Setup::read(file)?;
    let all = [Mode::Baseline, Mode::Cloud, Mode::Airgap, Mode::Dual];
    Ok(all
        .map(|mode| (mode.to_string(), setup.require_possible(mode, registry)))
        .into())
}
