//! Finds what must not leave its place: secrets, evidence files and the answers in keys.
//!
//! [`Guard`] stands on both sides of a rewriter. It masks the answers in what the rewriter is
//! shown, and checks what the rewriter adds. `leak-scan` applies the same search to files.

mod answers;
mod fold;
mod guard;
mod leak;
mod matcher;
pub mod scan;
mod secrets;
pub mod sources;
pub mod stock;

use std::path::{Path, PathBuf};

use anyhow::Result;
use suite::Suite;

pub use answers::{is_word, needle};
pub use guard::Guard;
pub use leak::{Hit, Kind, Leak};
pub use matcher::Needle;
pub use secrets::redact;

/// In the registry: the values of one field of work that give a case away.
pub trait Masks: Sync {
    /// The values that the keys expect a report to claim. A rewriter never sees them.
    fn expected(&self, suite: &Suite) -> Vec<Needle>;

    /// The keys' other values, which it never sees either.
    fn others(&self, suite: &Suite) -> Vec<Needle>;

    /// The names that are peculiar to some of this evidence.
    fn names(&self, evidence: &[PathBuf]) -> Result<Vec<Needle>>;

    /// The addresses in an edit that are peculiar to some of it, and that the instructions lack.
    fn addresses(&self, added: &str, evidence: &[PathBuf], instructions: &str) -> Result<Vec<Hit>>;

    /// What kind of evidence a file is, if it is any.
    fn evidence_format(&self, path: &Path, content: &[u8]) -> Option<&'static str>;
}
