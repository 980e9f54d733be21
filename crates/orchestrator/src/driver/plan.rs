//! What is fixed before any work starts, and the account of what the work spends.

use gate::{Case, Invalid, Micro, Paired, Sample, Tuning};
use serde::{Deserialize, Serialize};

/// All that the driver knows of a suite. It holds no fraction, so a ledger can hold it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub cases: Vec<Case>,
    /// The arm to start from.
    pub start: String,
    pub noise_free: bool,
    /// The artifacts are skills alone, so a run that loads none has read none of them.
    pub only_skills: bool,
    /// Keep no reserve, because no certificate will follow.
    pub propose_only: bool,
    pub budget: Caps,
    pub jobs: usize,
    /// Orders the cases.
    pub seed: u32,
    #[serde(default)]
    pub tuning: Tuning,
    /// Set if the objective is cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostObjective>,
    /// The train score at which the search has done enough. No decision on an edit depends on it.
    #[serde(skip)]
    pub target: Option<Micro>,
    /// What a run is expected to cost, where the runs so far were on another model.
    #[serde(skip)]
    pub micro_usd_a_run: Option<u64>,
}

/// What a loop for cost must show.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CostObjective {
    /// The loss of score to rule out.
    pub margin: Micro,
    /// The size of the instructions at the start.
    pub bytes: u64,
    /// The saving comes from a cheaper model, which the search fits the instructions to.
    pub switches_model: bool,
}

/// The arm of the starting instructions on the dearer model, where a cheaper one has to match it.
pub const DEARER_MODEL: &str = "dearer model";

impl Plan {
    pub fn paired<'a>(&'a self, sample: &'a Sample) -> Result<Paired<'a>, Invalid> {
        let paired = Paired::new(&self.cases, sample, self.noise_free, &self.tuning)?;
        Ok(paired.within(self.cost.map(|it| it.margin)))
    }

    /// Whether the search deletes and condenses, where otherwise it mends failures.
    pub fn shortens(&self) -> bool {
        self.cost.is_some_and(|it| !it.switches_model)
    }

    /// Whether edits are tried one at a time, on every case. Deletions are too many for that.
    pub fn is_exact(&self) -> bool {
        self.noise_free && !self.shortens()
    }

    /// The arm that a certificate compares the candidate with.
    pub fn reference(&self) -> &str {
        match self.cost {
            Some(cost) if cost.switches_model => DEARER_MODEL,
            _ => &self.start,
        }
    }
}

/// A suite's budget, in the integers that a ledger holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caps {
    /// Agent runs and rewriter calls.
    pub runs: Option<u32>,
    pub micro_usd: Option<u64>,
    pub seconds: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    /// Agent runs, those that went missing included.
    pub runs: u32,
    pub rewrites: u32,
    pub micro_usd: u64,
    /// The price of the dearest run, which later work must allow for.
    pub dearest_micro_usd: u64,
    pub seconds: u64,
}

impl Spent {
    /// What counts against a budget's `runs`.
    pub fn calls(&self) -> u32 {
        self.runs + self.rewrites
    }
}
