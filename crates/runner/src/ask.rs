//! One sandboxed call without tools, for a rewriter or a judge.

use std::time::Instant;

use anyhow::{Result, bail};
use suite::{AgentKind, AgentSpec, Digest, Outage, Status, Suite, Usage};

use crate::agent::{self, Fault, RunLimits};
use crate::claude::Claude;
use crate::command::CommandAgent;
use crate::ending::Ending;
use crate::network::Account;
use crate::openai::OpenAi;
use crate::process::Cancel;
use crate::runner::Retries;
use crate::sandbox::{Sandbox, Station};

#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// Empty after a crash, a refusal or a limit.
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
    let sandbox = Sandbox::open(suite)?;
    sandbox.probe()?;
    Ok(sandbox)
}

/// Asks once, with retries. An infrastructure failure that outlasts them is an [`Outage`].
pub fn ask(suite: &Suite, spec: &AgentSpec, input: &str) -> Result<Reply> {
    let sandbox = open_sandbox(suite, spec)?;
    let limits = RunLimits::from(suite.config.limits);
    let cancel = Cancel::default();
    let mut retries = Retries::new(spec);
    let mut usage = Usage::default();
    loop {
        let station = Station::new(&sandbox)?;
        station.furnish()?;
        let started = Instant::now();
        let attempt = match spec.kind {
            AgentKind::Claude => Claude::new(spec, &suite.root)?.ask(&station, input, limits)?,
            AgentKind::Command => {
                let seed = retries.seed(Digest::of(input)).to_string();
                let env = vec![("SIFTLOOP_SEED".to_owned(), seed.into())];
                CommandAgent::new(spec, &suite.root)?.call(&station, input, env, limits, &cancel)?
            }
            AgentKind::OpenAi => {
                let seed = retries.seed(Digest::of(input));
                OpenAi::new(spec)?.ask(&station, input, limits, seed)?
            }
            AgentKind::Baseline | AgentKind::Examples => {
                bail!("a `{}` agent cannot be asked for a text", spec.kind)
            }
        };
        let wall = started.elapsed();
        let trace = trace::parse(&attempt.output);
        usage += attempt.usage(&trace, wall);
        let ending = Ending::of(&attempt, &trace);
        if retries.again(&ending, &trace, &cancel) {
            continue;
        }
        let reason = ending.reason.unwrap_or_default();
        let text = match ending.status {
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
