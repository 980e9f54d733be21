//! The baseline as an agent, and the rule miner as its rewriter.

use anyhow::Result;
use rewriter::{Drafts, Job, Proposer};
use runner::{Agent, AgentOutput, Harness, Identity, Task};
use suite::{AgentSpec, Kind, Suite};

use super::Examiner;

pub struct Baseline;

impl Baseline {
    pub const NOTE: &str = "The baseline agent is rule-based: it runs the Sigma rules in the instructions, and is no language model.";
    pub const KIND: Kind = Kind {
        is_built_in: true,
        note: Some(Self::NOTE),
        ..Kind::agent("baseline")
    };
}

impl Harness for Baseline {
    fn kind(&self) -> Kind {
        Self::KIND
    }

    fn open(&self, _: &AgentSpec, _: &Suite) -> Result<Box<dyn Agent>> {
        Ok(Box::<Examiner>::default())
    }

    fn identify(&self, _: &AgentSpec, _: &Suite, identity: &mut Identity) {
        identity.add_own_version();
    }
}

impl Agent for Examiner {
    fn describe(&self) -> String {
        "the built-in baseline, which is rule-based and free".to_owned()
    }

    fn run(&self, task: &Task) -> Result<AgentOutput> {
        let output = self
            .investigate(
                task.artifacts,
                &task.case.prompt,
                task.case.evidence.as_deref(),
            )?
            .into();
        Ok(AgentOutput {
            output,
            ..AgentOutput::default()
        })
    }
}

impl Proposer for Baseline {
    fn kind(&self) -> &'static str {
        Self::KIND.name
    }

    fn propose(&self, job: &Job) -> Result<Drafts> {
        Ok(super::rewrite(job.request).into())
    }
}
