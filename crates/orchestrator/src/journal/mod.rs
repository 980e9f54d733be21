//! What the loop writes into the ledger, and the history that is rebuilt from it.
//!
//! The ledger signs rows and knows nothing of their meaning; this crate gives them their types. No
//! row holds a fraction, or an answer other than a label.

mod branches;
mod history;
mod rows;

pub use history::{Entry, History, Loop};
pub use rows::{
    Applied, Blamed, Body, Certified, Claimed, Decision, Ended, LapRow, Locked, Outcome, RULES,
    Resumed, Scored, ScoredRun, Searched, Started, Target, append,
};
