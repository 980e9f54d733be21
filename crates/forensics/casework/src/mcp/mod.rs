//! Forensic tools with typed arguments and no shell.
//!
//! [`Toolbox`] is the whole of them, as a plain library. `server` offers it over MCP.

mod bounds;
mod casebook;
mod client;
mod containers;
mod counts;
mod disk;
mod intel;
mod observe;
mod page;
mod program;
mod records;
pub mod report;
mod server;
mod settings;
mod spool;
mod stored;
mod toolbox;
mod tools;
mod untrusted;

pub use bounds::Input;
pub use casebook::{Assessed, Call, Citation};
pub(crate) use client::OwnServer;
pub use containers::{Contents, Gap};
pub use intel::Service;
pub use page::MAX_ANSWER_BYTES;
pub(crate) use program::PLASO;
pub use server::serve;
pub use settings::Settings;
pub use spool::Execution;
pub use toolbox::{LEDGER, Toolbox};
pub use tools::{RulePack, TOOLS, Tool, parse_arguments, tools_for};
