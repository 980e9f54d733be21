//! Forges forensic cases whose keys are right by construction, and ships Protocol SIFT.
//!
//! A case is one scenario, or a day at an office that is composed from stages. Steps are played into
//! a story for each host, and each source records its own view of that story, so the sources agree.
//! The key is drawn from the same values.

mod action;
mod case;
mod compose;
mod dataset;
mod day;
mod deck;
pub mod install;
mod key;
mod manifest;
mod office;
mod plan;
mod scaffold;
mod scenario;
mod sources;
mod story;
mod values;

pub use dataset::{ensure_evidence, forge, starter};
pub use deck::{Difficulty, LARGEST_SIZE, Settings};
pub use scaffold::{PROTOCOL_SIFT, scaffold, write_cases};
