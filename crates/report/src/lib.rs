//! Lets people see what a loop did: as a page, as Markdown, as a spreadsheet, or as spans.
//!
//! All of it is rebuilt from the ledger and the store. Nothing that scores, blames or decides
//! depends on this crate, which is why the advisory judge lives here.

mod adoption;
pub mod html;
pub mod judge;
pub mod markdown;
pub mod otlp;
pub mod page;
pub mod sheet;
pub mod spans;
mod story;
mod words;

use std::path::Path;

use anyhow::Result;
use suite::{Store, Suite};

pub use story::{Scope, Story};

/// The name of the page in the store.
pub const FILE: &str = "report.html";

/// Writes the page for the latest loop, without held-out details.
pub fn write(suite: &Suite, store: &Store, path: &Path) -> Result<()> {
    let story = Story::read(suite, store, &Scope::default())?;
    suite::atomic::write(path, html::render(&story)?)
}
