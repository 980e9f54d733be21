//! Asks for one small edit to one artifact, and checks it before any run is spent.

mod causes;
pub mod examples;
pub mod leaks;
mod narrative;
mod proposer;
mod reply;
mod request;
mod rewrite;
mod selector;
mod vet;

pub use proposer::{Drafts, Job, Proposer, register};
pub use request::Earlier;
pub use rewrite::{Proposed, Rewrite, Rewriter};
pub use selector::{Candidate, Selection, Selector};
