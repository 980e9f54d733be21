//! The `siftloop` command and the stages' own binaries: all argument parsing and all printing.

pub mod cli;
pub mod commands;
pub mod common;
mod comparison;
#[cfg(feature = "forensics")]
pub mod forensics;
mod process;
mod progress;
mod summary;
mod tables;

pub use process::{registry, stage, start};
