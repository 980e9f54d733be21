//! Clusters the train failures, and names the one artifact and section to edit next.
//!
//! `blame` and `trim` are pure. They know scores, named failures and artifacts, and nothing of the
//! field in which the agent works. `observe` does the reading.

mod account;
mod blame;
mod causes;
mod cluster;
mod cost;
pub mod observe;
mod suspects;
mod words;

pub use blame::{Attempt, Blame, DESCRIPTION, blame, trim};
pub use causes::name_causes;
pub use cluster::{Cluster, ClusterKey, clusters};
pub use cost::{Passage, longest_runs, passages};
pub use observe::Observation;
