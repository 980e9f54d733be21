//! What the driver needs from the world: somewhere to run, and someone to propose.

use anyhow::Result;
use gate::{Change, Measure};
use serde::{Deserialize, Serialize};

use crate::driver::Lap;
pub use suite::request::Goal;

/// Why a run is made. Runs of different stages never stand in for each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Search,
    Certificate,
    Regression,
    /// `compare` and `ablate`.
    Comparison,
}

/// One run to make.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PlannedRun {
    pub stage: Stage,
    /// The lab's own name for a set of artifacts.
    pub arm: String,
    /// An index into the plan's cases.
    pub case: usize,
    pub repeat: u32,
}

/// A scored run that an earlier process left behind.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub case: usize,
    pub repeat: u32,
    pub measure: Measure,
    /// It was made for the work that is now resumed, so it counts against the budget.
    pub charged: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Finished {
    Scored(Measure),
    /// An infrastructure failure.
    Missing {
        reason: String,
        micro_usd: u64,
    },
    /// The cap on money cut it off. It is missing data, and no sign of an outage.
    CutOff {
        micro_usd: u64,
    },
}

/// What a meter has seen spent, which includes runs that were interrupted and so left no record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Metered {
    pub runs: u32,
    pub micro_usd: u64,
}

/// Where runs happen. An error from any method ends the work at once.
pub trait Runs {
    /// The scored runs that exist already. None of them is ever launched again.
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>>;

    /// Starts a run without waiting for it. At most the plan's `jobs` are in flight.
    fn launch(&mut self, job: &PlannedRun) -> Result<()>;

    /// Waits for any run in flight.
    fn wait(&mut self) -> Result<(PlannedRun, Finished)>;

    fn metered(&self) -> Metered {
        Metered::default()
    }

    /// The error with which to stop when run after run goes missing.
    fn outage(&self, reason: String) -> anyhow::Error {
        anyhow::anyhow!(reason)
    }

    fn progress(&mut self, _event: Event<'_>) {}
}

/// Where a search happens.
pub trait Lab: Runs {
    /// Blames and rewrites. No run is in flight meanwhile. A lab that was killed during this lap
    /// should give the same proposal again, with its cost: the driver charges it once.
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal>;

    /// The name of the arm that has the edits of these laps, in their order. `lap` is under way.
    fn mix(&mut self, lap: usize, laps: &[usize]) -> Result<String>;

    /// What `mix` was asked for in this lap before a kill, so that no run of those arms is lost.
    fn mixed(&mut self, lap: usize) -> Result<Vec<Vec<usize>>>;

    /// Keeps a finished lap, so that the search can be resumed and replayed. A lap that `retries`
    /// comes with no call of `propose`.
    fn record(&mut self, lap: &Lap) -> Result<()>;
}

#[derive(Debug, Clone)]
pub struct Ask<'a> {
    /// Counts from 1.
    pub lap: usize,
    pub goal: Goal,
    pub incumbent: &'a str,
    /// For a deletion: into how many passages to divide the instructions.
    pub passages: usize,
    /// The laps whose edits the incumbent holds.
    pub kept: &'a [usize],
    /// The train runs to blame, by case: the incumbent's own, and other arms' where the edits by
    /// which they differ are unlikely to act.
    pub runs: Vec<(usize, &'a Measure)>,
}

/// What a proposal cost. One call may give several edits, and naming causes takes another.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Calls {
    pub count: u32,
    pub micro_usd: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Proposal {
    Edit(Edit, Calls),
    /// The rewriter gave nothing to try: no change, or one that was refused.
    NoEdit(String, Calls),
    /// There is nothing to ask for, and no call was made. No lap is recorded.
    Nothing,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// The name of the new arm.
    pub arm: String,
    #[serde(flatten)]
    pub change: Change,
    /// More deletions follow at once, and all of them share the same runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits: bool,
    /// What the rewriter's call cost.
    pub micro_usd: u64,
}

/// What a progress display may show.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// The incumbent is being run, so that there are failures to blame.
    Survey,
    Trial {
        lap: usize,
    },
    /// After every run or rewriter call.
    Spent(crate::driver::Spent),
    /// After every pair of a certificate or of a regression test.
    Pairs {
        pairs: usize,
        gain: f64,
    },
    Missing {
        job: &'a PlannedRun,
        reason: &'a str,
    },
}
