//! Investigates evidence that has no answer key, and trusts a finding only when independent
//! engines agree on it.
//!
//! A case is its ledger: each step appends a row, and the state is a fold over the rows, so a case
//! that was killed goes on from its last one. Engines work apart in the runner's sandbox. Nothing
//! that they report is taken on trust: their tool calls are made again here, and their findings are
//! held to the records that those calls return.

pub mod case;
mod conclusion;
pub mod course;
pub mod engines;
mod panel;
mod plan;
pub mod publish;
mod quorum;
pub mod record;
mod rounds;
mod rules;
mod sources;
pub mod spans;

pub use engines::modes;
pub use publish::{Reviewed, reviewed};
