//! The model that words and drafts cases, on the suite's budget.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use runner::Gateway;
use serde_json::Value;
use suite::config::Budget;
use suite::consent::{self, Confirm};
use suite::{AgentSpec, Suite, reasoning};

pub(crate) struct Writer<'a> {
    suite: &'a Suite,
    spec: &'a AgentSpec,
    gateway: Gateway,
    calls: AtomicU32,
}

impl<'a> Writer<'a> {
    /// `work` says what it will be called for, and how often.
    pub fn open(suite: &'a Suite, work: &str, confirm: Confirm) -> Result<Self> {
        let config = &suite.config;
        let models = [
            config.effective_rewriter(),
            config.effective_grader(),
            Some(&config.agent),
        ];
        let spec = (models.into_iter().flatten().find(|spec| spec.is_model())).context(
            "the suite names no model that could write cases; add one, such as `rewriter: {kind: claude}`",
        )?;
        runner::ready(suite, spec)?;
        if spec.is_paid() {
            consent::require(
                &config.budget,
                &format!("{work} {}", runner::payer(spec)),
                confirm,
            )?;
        }
        Ok(Self {
            suite,
            spec,
            gateway: Gateway::new(config),
            calls: AtomicU32::new(0),
        })
    }

    /// The JSON in its reply, which is null if there is none. None once the budget is spent.
    pub fn ask(&self, question: &str) -> Result<Option<Value>> {
        let budget = self.suite.config.budget;
        let spent = self.gateway.meter().reading().micro_usd;
        if self.calls.fetch_add(1, Ordering::Relaxed) >= budget.runs.unwrap_or(Budget::DEFAULT_RUNS)
            || (self.spec.is_paid() && budget.micro_usd().is_some_and(|cap| spent >= cap))
        {
            return Ok(None);
        }
        let reply = runner::ask(self.suite, &self.gateway, self.spec, question)?;
        Ok(Some(
            scorer::json_in(&reasoning::strip(&reply.text)).unwrap_or_default(),
        ))
    }

    pub fn log_cost(&self) {
        let usd = self.gateway.meter().reading().micro_usd as f64 / 1e6;
        log::info!("The model's calls cost ${usd:.2}.");
    }
}
