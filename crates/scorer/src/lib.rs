//! Scores a run against its key.
//!
//! Scoring has two steps. `facts` observes: it does all the I/O, and what it finds is stored.
//! `assessment` is then a pure function of key, run and facts, so a score can be replayed without
//! the evidence.

mod answer;
mod assertion;
mod assessment;
pub mod catalogue;
pub mod cli;
mod command;
mod constant;
pub mod contract;
mod facts;
mod finding;
mod grounding;
mod iocs;
mod paste;
mod record;
mod report;
mod review;
mod scorer;
mod sighting;
mod submission;
mod techniques;
mod validate;

pub use answer::json_in;
pub use assessment::{Assessment, Tally, VerdictResult};
pub use constant::best_constant;
pub use finding::{Finding, Level};
pub use grounding::Grounding;
pub use iocs::{Claim, Outcome};
pub use report::Report;
pub use review::Review;
pub use scorer::Scorer;
pub use submission::score_report;
pub use validate::validate;

/// Part of every score's id. Raise it with any change that can alter a score or the stored facts.
pub const VERSION: u32 = 2;

/// The largest report that is read from a file.
pub const MAX_REPORT_BYTES: u64 = 16 * suite::text::MIB;
