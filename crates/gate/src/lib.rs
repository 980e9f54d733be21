//! Decides, from scores alone, whether an edit is kept and whether a gain is proven.
//!
//! A `Pool` holds the runs of a search and picks its best set of edits. `Paired` judges fresh pairs, for a
//! certificate or a regression test. Nothing here does I/O. The methods are in docs/statistics.md.

mod advice;
mod best;
mod betting;
mod certificate;
mod choice;
mod contrast;
mod decision;
mod economy;
mod exact;
mod groups;
mod guard;
mod hypotheses;
mod missing;
mod model;
mod observation;
mod paired;
mod pool;
mod progress;
pub mod random;
mod regression;
mod sample;
mod saving;
mod survey;
mod tuning;

pub use advice::{Advice, Outlook};
pub use betting::Prospect;
pub use choice::Choice;
pub use contrast::{Contrast, Matched, Rate, holm};
pub use decision::{Change, Decision, Input, Invalid, Room, Ruling, SizeLimit, decide};
pub use groups::SignFlips;
pub use observation::{Case, Measure, Micro, Observation, Slot};
pub use paired::Paired;
pub use pool::Pool;
pub use regression::{Regression, Standing};
pub use sample::{Estimate, LostPair, Outcome, Pair, Sample, TestResult};
pub use saving::{chance_to_hold, costs};
pub use survey::Survey;
pub use tuning::Tuning;

/// The error rate of the first certificate on a set of held-out cases.
pub const ALPHA: f64 = 0.05;
