//! The agent and the rewriter that need no language model.
//!
//! The agent runs the Sigma rules that its instructions hold. The rewriter mines one more rule, or
//! one exclusion, from the request that every rewriter gets.

mod agent;
mod cache;
mod excerpt;
mod fields;
mod forms;
mod miner;
mod rulebook;
mod source;
mod terms;

pub use agent::Examiner;
pub(crate) use cache::Cache;
pub use excerpt::{Excerpt, Mark};
pub use forms::Baseline;
pub use miner::rewrite;
pub use rulebook::{Meaning, problems, sigma_texts};
