//! The engines at work.

use std::path::Path;

use anyhow::Result;
use runner::{Cancel, Completion, Gateway, Runner};

use suite::{AgentSpec, Case, CaseLine, Config, Key, Purpose, Registry, Run, Store, Suite};

use crate::investigate::engines::{Engine, Setup};

#[derive(Clone)]
pub struct Panel {
    suite: Suite,
    pub store: Store,
    seed: u32,
    gateway: Gateway,
}

impl Panel {
    /// The runs are stored in `folder`.
    pub fn open(
        folder: &Path,
        setup: &Setup,
        instructions: &Path,
        evidence: &Path,
        registry: &Registry,
    ) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let config = Config {
            budget: setup.budget,
            limits: setup.limits,
            sandbox: setup
                .sandbox
                .as_ref()
                .map(suite::config::sandbox_or_off)
                .transpose()?
                .unwrap_or_default(),
            ..Config::new(&folder, instructions, setup.claude(registry)?)
        };
        let line = CaseLine {
            id: "case".to_owned(),
            evidence: Some(evidence.to_owned()),
            ..CaseLine::default()
        };
        let suite = Suite::in_memory(
            &folder,
            config,
            vec![Case::new(line, 1, Key::default(), registry)],
            registry,
        )?;
        Ok(Self {
            store: suite.store()?,
            seed: setup.seed,
            gateway: Gateway::new(&suite.config),
            suite,
        })
    }

    pub fn require_ready(&self, spec: &AgentSpec) -> Result<()> {
        runner::ready(&self.suite, spec)
    }

    /// This panel, with no call allowed to spend more than `usd`.
    pub fn capped(&self, usd: Option<f64>) -> Self {
        let mut panel = self.clone();
        let limits = &mut panel.suite.config.limits;
        let own = runner::RunLimits::from(*limits).usd;
        limits.usd = Some(usd.map_or(own, |usd| usd.min(own)));
        panel
    }

    pub fn ask(&self, engine: &Engine, prompt: &str) -> Result<Completion> {
        runner::ask(&self.suite, &self.gateway, &engine.spec, prompt)
    }

    /// One engine's run, with these typed tools and no shell. A run that was stored before a crash
    /// is found again, and not paid for twice.
    pub fn run(&self, engine: &Engine, prompt: &str, tools: &[&str]) -> Result<Run> {
        let mut suite = self.suite.clone();
        let typed = tools.iter().map(|tool| format!("mcp__siftloop__{tool}"));
        suite.config.agent = AgentSpec {
            forensic_tools: true,
            tools: Some(typed.chain(["Skill".to_owned()]).collect()),
            ..engine.spec.clone()
        };
        suite
            .cases
            .iter_mut()
            .for_each(|case| prompt.clone_into(&mut case.written.prompt));
        let runner = Runner::open(&suite, &self.store, &self.gateway)?;
        let case = suite
            .cases
            .first()
            .ok_or(anyhow::anyhow!("the evidence is gone"))?;
        let repeat = self.seed.wrapping_add(engine.sample);
        let job = runner.job(case, &suite.artifacts, &Purpose::Search, repeat)?;
        runner.execute(&job, &Cancel::default())
    }
}
