//! Asks for one small edit to one artifact, and checks it before any run is spent.

pub mod cli;
mod contrast;
pub mod examples;
mod excerpts;
mod narrative;
mod reply;
mod request;
mod rewrite;
mod vet;

pub use request::Earlier;
pub use rewrite::{Outcome, Rewrite, Rewriter};
