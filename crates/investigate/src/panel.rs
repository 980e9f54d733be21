//! The engines at work. The runner needs a suite, so the case is given to it as a suite of one.

use std::path::Path;

use anyhow::Result;
use runner::{Cancel, Gateway, Reply, Runner};
use serde_json::json;
use suite::{AgentSpec, Purpose, Run, Store, Suite, atomic};

use crate::engines::{Engine, Setup};

#[derive(Clone)]
pub struct Panel {
    suite: Suite,
    pub store: Store,
    seed: u32,
    gateway: Gateway,
}

impl Panel {
    pub fn open(
        folder: &Path,
        setup: &Setup,
        instructions: &Path,
        evidence: &Path,
    ) -> Result<Self> {
        let mut config = json!({
            "artifacts": instructions, "cases": "cases.jsonl", "keys": "keys",
            "agent": {"kind": "baseline"}, "budget": setup.budget, "limits": setup.limits,
        });
        if let Some(sandbox) = &setup.sandbox {
            config["sandbox"] = sandbox.clone();
        }
        let case = json!({"id": "case", "prompt": "", "evidence": evidence});
        atomic::write(&folder.join("cases.jsonl"), format!("{case}\n"))?;
        atomic::write(&folder.join("siftloop.yaml"), format!("{config:#}\n"))?;
        let suite = Suite::load_for_worker(folder)?;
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

    pub fn ask(&self, engine: &Engine, prompt: &str) -> Result<Reply> {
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
