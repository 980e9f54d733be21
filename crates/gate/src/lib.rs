//! Decides, from scores alone, whether an edit is kept and whether a gain is proven.
//!
//! A `Pool` holds the runs of a search and rules on each trial. `Paired` judges fresh pairs, for a
//! certificate or a regression test. Nothing here does I/O. The methods are in docs/statistics.md.

mod audit;
mod belief;
mod betting;
mod certificate;

mod contrast;
mod decision;
mod exact;

mod groups;
mod guard;
mod missing;
mod observation;
mod paired;
mod pool;
mod progress;
pub mod random;
mod regression;
mod sample;
mod scales;
mod survey;
mod trial;
mod tuning;

pub use betting::Prospect;
pub use contrast::{Contrast, Matched, Rate, holm};
pub use decision::{Change, Decision, Input, Invalid, Room, Ruling, decide};
pub use groups::SignFlips;
pub use observation::{Case, Measure, Micro, Observation, Slot};
pub use paired::Paired;
pub use pool::Pool;
pub use regression::{Regression, Standing};
pub use sample::{Estimate, LostPair, Outcome, Pair, Sample, TestResult};
pub use survey::Survey;
pub use tuning::Tuning;

/// The error rate of the first certificate on a set of held-out cases.
pub const ALPHA: f64 = 0.05;
