//! What is fixed before any work starts, and the account of what the work spends.

use gate::{Case, Invalid, Paired, Sample, Tuning};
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
}

impl Plan {
    pub fn paired<'a>(&'a self, sample: &'a Sample) -> Result<Paired<'a>, Invalid> {
        Paired::new(&self.cases, sample, self.noise_free, &self.tuning)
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
