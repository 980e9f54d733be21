//! Playbooks: investigations in Markdown that an examiner follows step by step.
//!
//! They can be linted, checked against a machine's tools, turned into skills, and drafted.

pub mod draft;
pub mod library;
pub mod lint;
pub mod parse;
pub mod shell;
pub mod skill;

pub use library::Library;
pub use lint::{Fault, lint};
pub use parse::{Playbook, Step};

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is fixed")
}
