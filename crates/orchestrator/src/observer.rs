//! How the orchestrator tells the user what it does, since it prints nothing itself.

use anyhow::Result;
use suite::Suite;

use crate::driver::Event;

/// The user's side of a command.
pub trait Observer {
    /// A line that stays.
    fn note(&self, line: &str);

    /// What is being done now.
    fn stage(&self, words: String);

    fn show(&self, suite: &Suite, event: Event<'_>);

    /// Shows an estimate, and fails unless the user agrees to it.
    fn confirm(&self, estimate: &str) -> Result<()>;
}
