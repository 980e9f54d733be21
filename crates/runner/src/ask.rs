//! One sandboxed call without tools, for a rewriter or a judge.

use anyhow::{Result, bail};
use suite::{AgentKind, AgentSpec, Digest, Outage, Status, Suite, Usage};

use crate::agent::{self, Fault, RunLimits};
use crate::claude::Claude;
use crate::command::CommandAgent;
use crate::ending::Ending;
use crate::model::{Account, Gateway, ModelCalls};
use crate::openai::OpenAi;
use crate::process::Cancel;
use crate::runner::Retries;
use crate::sandbox::{Sandbox, Station};

#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// Empty after a crash, a refusal or a limit, and when the budget is spent.
    pub text: String,
    pub usage: Usage,
}

/// Refuses if the agent, rewriter or judge could not start, so that nothing is spent before it.
pub fn ready(suite: &Suite, spec: &AgentSpec) -> Result<()> {
    if !spec.kind.is_built_in() {
        agent::of(spec, &suite.root)?;
        open_sandbox(suite, spec)?;
    }
    Ok(())
}

pub(crate) fn open_sandbox(suite: &Suite, spec: &AgentSpec) -> Result<Sandbox> {
    Account::of(spec)
        .as_ref()
        .map(Account::require_credential)
        .transpose()?;
    // Claude Code's aliases name no model yet, and its first call is refused before it is sent.
    let (config, is_named) = (
        &suite.config,
        spec.model.is_some() && spec.base_url.is_some(),
    );
    if let Err(cause) = config.prices.for_agent(spec, &[])
        && is_named
        && spec.kind != AgentKind::Claude
    {
        let gateway = Gateway::new(config);
        gateway.meter().note_unpriced(&cause);
        gateway.meter().require_prices()?;
    }
    let sandbox = Sandbox::open(suite)?;
    sandbox.probe()?;
    Ok(sandbox)
}

/// Asks once, with retries. An infrastructure failure that outlasts them is an [`Outage`].
pub fn ask(suite: &Suite, gateway: &Gateway, spec: &AgentSpec, input: &str) -> Result<Reply> {
    let sandbox = open_sandbox(suite, spec)?;
    let limits = RunLimits::from(suite.config.limits);
    let cancel = Cancel::default();
    let mut retries = Retries::new(spec);
    let mut usage = Usage::default();
    loop {
        let station = Station::new(&sandbox)?;
        station.furnish()?;
        let calls = &ModelCalls::new(gateway, spec, &sandbox.secrets, limits.usd);
        let seed = retries.seed(Digest::of(input));
        let (attempt, trace, cost) = agent::metered(calls, &cancel, || match spec.kind {
            AgentKind::Claude => {
                Claude::new(spec, &suite.root)?.ask(&station, input, limits, calls)
            }
            AgentKind::Command => {
                let env = vec![("SIFTLOOP_SEED".to_owned(), seed.to_string().into())];
                CommandAgent::new(spec, &suite.root)?
                    .call(&station, input, env, limits, &cancel, calls)
            }
            AgentKind::OpenAi => OpenAi::new(spec)?.ask(&station, input, limits, seed, calls),
            AgentKind::Baseline | AgentKind::Examples => {
                bail!("a `{}` agent cannot be asked for a text", spec.kind)
            }
        })?;
        usage += cost;
        gateway.meter().require_prices()?;
        let ending = Ending::of(&attempt, &trace);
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
                    || matches!(attempt.fault, Some(Fault::Crash(_)))
                {
                    eprintln!(
                        "warning: the `{}` call gave no text: {}",
                        spec.kind,
                        suite::cli::printable(&reason)
                    );
                }
                String::new()
            }
        };
        return Ok(Reply { text, usage });
    }
}
