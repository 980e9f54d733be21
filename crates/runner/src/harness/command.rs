//! The `command` agent: any program that reads a prompt and prints a report or a trace.

use super::{Agent, Harness};
use crate::parity::Identity;
use std::ffi::OsString;

use std::sync::Arc;

use anyhow::Result;
use suite::{AgentSpec, Kind, Outage, Suite};

use crate::agent::{AgentOutput, Interruption, Question, RunLimits, Task};
use crate::ending::describe;
use crate::model::{Forwarder, ModelCalls};
use crate::process::Cancel;
use crate::sandbox::{Launch, Network, Program, RunDir};

pub(super) struct AnyProgram;

impl Harness for AnyProgram {
    fn kind(&self) -> Kind {
        Kind {
            is_program: true,
            ..Kind::agent("command")
        }
    }

    fn open(&self, spec: &AgentSpec, suite: &Suite) -> Result<Box<dyn Agent>> {
        Ok(Box::new(CommandAgent {
            program: Program::resolve(&spec.command, suite)?,
            spec: spec.clone(),
        }))
    }

    fn identify(&self, spec: &AgentSpec, _: &Suite, identity: &mut Identity) {
        identity.add_settings(spec, &spec.model);
        identity.add_command(&spec.command);
    }
}

struct CommandAgent {
    program: Program,
    spec: AgentSpec,
}

impl CommandAgent {
    fn call(
        &self,
        dir: &RunDir,
        input: &str,
        mut env: Vec<(String, OsString)>,
        limits: RunLimits,
        cancel: &Cancel,
        calls: &Arc<ModelCalls>,
    ) -> Result<AgentOutput> {
        env.extend(
            self.spec
                .model
                .iter()
                .map(|model| ("SIFTLOOP_MODEL".to_owned(), model.into())),
        );
        let network = Network::Agent(Forwarder::new(calls)?);
        let output = dir.run(Launch {
            program: &self.program,
            env,
            stdin: input.as_bytes(),
            network,
            watch: limits.watch(cancel, calls),
        })?;
        let fault = match output.code {
            _ if let stop @ Some(_) = calls.money_fault() => stop,
            Some(Outage::EXIT_STATUS) => Some(Interruption::Outage(describe(&output))),
            // The shell's and the loader's codes for a program that cannot start.
            Some(126 | 127) if output.stdout.is_empty() => {
                Some(Interruption::LastingOutage(format!(
                    "a program cannot start ({}); install it, or open its folder with `sandbox.read`",
                    describe(&output)
                )))
            }
            _ => calls.fault(output.succeeded()),
        };
        let fault =
            fault.or_else(|| (!output.succeeded()).then(|| Interruption::Crash(describe(&output))));
        Ok(AgentOutput {
            output: output.stdout,
            cut: output.cut,
            fault,
        })
    }
}

impl Agent for CommandAgent {
    fn describe(&self) -> String {
        format!("command {}", self.spec.command.join(" "))
    }

    fn ask(&self, question: &Question) -> Result<AgentOutput> {
        let env = vec![("SIFTLOOP_SEED".to_owned(), question.seed.to_string().into())];
        self.call(
            question.dir,
            question.input,
            env,
            question.limits,
            &Cancel::default(),
            question.calls,
        )
    }

    fn run(&self, task: &Task) -> Result<AgentOutput> {
        let dir = task.dir()?;
        let env = vec![
            ("SIFTLOOP_CASE".to_owned(), task.case.id.clone().into()),
            ("SIFTLOOP_SEED".to_owned(), task.seed.to_string().into()),
            (
                "SIFTLOOP_ARTIFACTS".to_owned(),
                dir.stage(task.artifacts)?.into(),
            ),
        ];
        self.call(dir, task.prompt, env, task.limits, task.cancel, task.calls)
    }
}
