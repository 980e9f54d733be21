//! The rules of evidence: what an artifact can prove, which findings may stand, where records
//! contradict each other, and what to look at next. Nothing here does I/O.

mod admit;
pub mod audit;
mod class;
mod confidence;
mod contradiction;
mod finding;
mod follow_up;
pub mod hunt;
mod matched;
mod record;
mod witnesses;
mod wording;

pub use admit::{Refusal, refusals};
pub use class::{Bearing, Caveat, Class, Fact};
pub use confidence::{Confidence, Standing, confidence};
pub use contradiction::{Contradiction, Pattern, Severity, contradictions};
pub use finding::Finding;
pub use follow_up::{MAX_ROUNDS, MAX_STEPS, Step, follow_up};
pub use matched::{Matched, level_rank};
pub use record::{FileTimes, Process, Record, RecordId, Reputation};
pub use witnesses::Witnesses;
