//! The one driver: it spends a budget on the runs that the gate asks for.
//!
//! - `search(lab, plan, laps)` improves the plan's start, going on from the recorded `laps`.
//! - `certify(runs, plan, claim)` tests a candidate against the start on held-out cases.
//! - `regress(runs, plan, arm)` and `tally(runs, plan, arms, cases)` compare arms outside a loop.
//! - `replay(plan, laps)` and `replay_certificate(plan, certificate)` decide the records again.
//! - `forecast(plan, measures)` says beforehand what the budget can prove, and at what price.

mod budget;
mod claims;
mod forecast;
mod lab;
mod pairs;
mod plan;
mod record;
mod replay;
mod scheduler;
mod search;
mod signal;
mod tally;

pub use claims::{REGRESS_RUNS, certify, regress};
pub use forecast::{CASES_TO_APPLY, Forecast, forecast, planned_pairs, share_of_search};
pub use lab::{
    Ask, Calls, Edit, Event, Finished, Goal, Lab, Metered, PlannedRun, Proposal, Runs, Stage,
    Stored,
};
pub use plan::{Caps, CostObjective, DEARER_MODEL, Plan, Spent};
pub use record::{Certificate, Claim, Lap, Mix, Search, Stop, Verdict, outlook};
pub use replay::{replay, replay_certificate, standing};
pub use search::search;
pub use tally::{Arm, Tally, tally};
