//! Scores a run against its key.
//!
//! Each [`Grader`] grades one part of a key. What it learns from outside the run, such as a search of
//! the evidence or a program's verdict, is stored as [`Facts`]. A score is a pure function of key, run
//! and facts, so it can be replayed without them.

mod answer;
pub mod assertion;
mod assessment;
mod check;
mod command;
mod constant;
mod diagnostic;
mod grader;
mod overlap;
mod review;
pub mod rubric;
mod scorer;
mod triggers;
mod validate;
mod visible;

pub use answer::json_in;
pub use assessment::{Assessment, Citation, Source};
pub use constant::{best_constant, commonest};
pub use diagnostic::{Diagnostic, Level};
pub use grader::{
    ConstantReport, Doubts, Facts, Grade, Grader, Part, Subject, add_grader, failure, register,
};
pub use review::Review;
pub use scorer::{Record, Scorer};
pub use validate::{GOOD_SCORE, validate};
pub use visible::visible;

/// Part of every score's id. Raise it with any change that can alter a score or the stored facts.
pub const VERSION: u32 = 3;

/// The largest report that is read from a file.
pub const MAX_REPORT_BYTES: u64 = 16 * suite::text::MIB;
