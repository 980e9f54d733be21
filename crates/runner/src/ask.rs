//! One sandboxed call without tools, for a rewriter or a judge.

use anyhow::{Result, bail};
use suite::{AgentSpec, Digest, Outage, Status, Suite, Usage};

use crate::agent::{self, Interruption, Question, RunLimits};
use crate::ending::Conclusion;
use crate::harness;
use crate::model::{Account, Gateway, ModelCalls};

use crate::process::Cancel;
use crate::runner::Retries;
use crate::sandbox::{RunDir, Sandbox};

/// What a rewriter or a judge answered, and what that cost.
#[derive(Debug, Clone, Default)]
pub struct Completion {
    /// Empty after a crash, a refusal or a limit, and when the budget is spent.
    pub text: String,
    pub usage: Usage,
}

/// Refuses if the agent, rewriter or judge could not start, so that nothing is spent before it.
pub fn ready(suite: &Suite, spec: &AgentSpec) -> Result<()> {
    if !spec.traits.is_built_in {
        harness::open(spec, suite)?;
        open_sandbox(suite, spec)?;
    }
    Ok(())
}

pub(crate) fn open_sandbox(suite: &Suite, spec: &AgentSpec) -> Result<Sandbox> {
    Account::of(spec)
        .as_ref()
        .map(Account::require_credential)
        .transpose()?;
    // A CLI's aliases name no model yet, and its first call is refused before it is sent.
    let (config, is_named) = (
        &suite.config,
        spec.model.is_some() && spec.base_url.is_some(),
    );
    if let Err(cause) = config.prices.for_agent(spec, &[])
        && is_named
        && spec.traits.provider.is_none()
    {
        let gateway = Gateway::new(config);
        gateway.meter().note_unpriced(&cause);
        gateway.meter().require_prices()?;
    }
    Sandbox::open(suite)
}

/// Asks once, with retries. An infrastructure failure that outlasts them is an [`Outage`].
pub fn ask(suite: &Suite, gateway: &Gateway, spec: &AgentSpec, input: &str) -> Result<Completion> {
    let (agent, sandbox) = (harness::open(spec, suite)?, open_sandbox(suite, spec)?);
    let limits = RunLimits::from(suite.config.limits);
    let cancel = Cancel::default();
    let mut retries = Retries::new(spec);
    let mut usage = Usage::default();
    loop {
        let dir = RunDir::new(&sandbox)?;
        dir.add_caches()?;
        let calls = &ModelCalls::new(gateway, spec, &sandbox.secrets, limits.usd);
        let seed = retries.seed(Digest::of(input));
        let (attempt, trace, cost) = agent::metered(calls, &cancel, || {
            agent.ask(&Question {
                input,
                seed,
                limits,
                calls,
                dir: &dir,
            })
        })?;
        usage += cost;
        gateway.meter().require_prices()?;
        let ending = Conclusion::of(&attempt, &trace);
        if retries.again(gateway.throttle(), &ending, &trace, &cancel) {
            continue;
        }
        let reason = ending.reason.unwrap_or_default();
        let text = match ending.status {
            Status::Failed if ending.over_budget => String::new(),
            Status::Failed => bail!(Outage(format!("the `{}` call failed: {reason}", spec.kind))),
            Status::Completed if trace.is_stream => trace.report,
            Status::Completed => suite::text::decode(&attempt.output),
            Status::Incomplete => {
                if trace.is_stream
                    || attempt.cut.is_some()
                    || matches!(attempt.fault, Some(Interruption::Crash(_)))
                {
                    log::warn!("the `{}` call gave no text: {reason}", spec.kind);
                }
                String::new()
            }
        };
        return Ok(Completion { text, usage });
    }
}
