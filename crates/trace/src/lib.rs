//! What an agent did, read from the `stream-json` that it printed.
//!
//! [`parse`] never fails: damage costs a line and is reported with its place, and output that is
//! not `stream-json` is a plain report. [`Writer`] gives our own agents the same format, and
//! [`Transcript`] gives it to the other agent programs.

mod ending;
mod event;
mod model;
mod reader;
pub mod shell;
mod skills;
mod source;
mod spend;
mod transcript;
mod writer;

pub use event::Tokens;
pub use model::{Init, McpServer, Problem, ToolCall, Trace};
pub use shell::Command;
pub use skills::SkillTools;
pub use source::{parse, read, read_without_outputs};
pub use transcript::Transcript;
pub use writer::{Ending, Writer};

/// The largest trace that is read from a file.
pub const MAX_BYTES: u64 = 512 * suite::text::MIB;
