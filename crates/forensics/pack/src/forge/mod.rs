//! Forges forensic cases whose keys are right by construction, and ships Protocol SIFT.
//!
//! A scenario's steps are played into a story, and each source records its own view of that story,
//! so the sources agree. The key is drawn from the same values.

mod action;
mod case;
mod dataset;
mod deck;
pub mod install;
mod key;
mod manifest;
mod scaffold;
mod scenario;
mod sources;
mod story;
mod values;

pub use dataset::{ensure_evidence, forge, starter};
pub use deck::{Difficulty, LARGEST_SIZE, Settings};
pub use scaffold::{PROTOCOL_SIFT, scaffold, write_cases};
