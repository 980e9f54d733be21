//! The `command` agent: any program that reads a prompt and prints a report or a trace.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use suite::AgentSpec;

use crate::agent::{Agent, Attempt, Fault, RunLimits, Task};
use crate::ending::describe;
use crate::model::{Forwarder, ModelCalls};
use crate::process::Cancel;
use crate::sandbox::{Launch, Network, Program, Station};

/// `EX_TEMPFAIL` of sysexits.h.
const TEMPORARY_FAILURE: i32 = 75;

pub(crate) struct CommandAgent {
    program: Program,
    model: Option<String>,
}

impl CommandAgent {
    pub fn new(spec: &AgentSpec, root: &Path) -> Result<Self> {
        Ok(Self {
            program: Program::resolve(&spec.command, root)?,
            model: spec.model.clone(),
        })
    }

    pub fn call(
        &self,
        station: &Station,
        input: &str,
        mut env: Vec<(String, OsString)>,
        limits: RunLimits,
        cancel: &Cancel,
        calls: &Arc<ModelCalls>,
    ) -> Result<Attempt> {
        env.extend(
            self.model
                .iter()
                .map(|model| ("SIFTLOOP_MODEL".to_owned(), model.into())),
        );
        let network = Network::Agent(Forwarder::new(calls)?);
        let output = station.run(Launch {
            program: &self.program,
            env,
            stdin: input.as_bytes(),
            network,
            watch: limits.watch(cancel, calls),
        })?;
        let fault = match output.code {
            _ if let stop @ Some(Fault::OverBudget | Fault::Overspent) = calls.fault(true) => stop,
            Some(TEMPORARY_FAILURE) => Some(Fault::Outage(describe(&output))),
            // The shell's and the loader's codes for a program that cannot start.
            Some(126 | 127) if output.stdout.is_empty() => Some(Fault::LastingOutage(format!(
                "a program cannot start ({}); install it, or open its folder with `sandbox.read`",
                describe(&output)
            ))),
            _ => calls.fault(output.succeeded()),
        };
        let fault =
            fault.or_else(|| (!output.succeeded()).then(|| Fault::Crash(describe(&output))));
        Ok(Attempt {
            output: output.stdout,
            cut: output.cut,
            fault,
        })
    }
}

impl Agent for CommandAgent {
    fn run(&self, task: &Task) -> Result<Attempt> {
        let station = task.station()?;
        let env = vec![
            ("SIFTLOOP_CASE".to_owned(), task.case.id.clone().into()),
            ("SIFTLOOP_SEED".to_owned(), task.seed.to_string().into()),
            (
                "SIFTLOOP_ARTIFACTS".to_owned(),
                station.stage(task.artifacts)?.into(),
            ),
        ];
        self.call(
            station,
            task.prompt,
            env,
            task.limits,
            task.cancel,
            task.calls,
        )
    }
}
