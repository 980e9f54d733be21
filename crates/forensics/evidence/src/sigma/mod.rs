//! Sigma rules over evidence events: reading, matching and writing them.
//!
//! `rsigma` parses and evaluates. This crate adds what depends on the evidence: which events a
//! `logsource` means, and what their fields are called.

mod draft;
mod fields;
mod group;
mod logsource;
mod rules;
mod values;

pub use draft::{Condition, Draft, Position};
pub use rules::{Rule, Rules};
