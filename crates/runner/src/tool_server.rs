//! Typed tools for a case's evidence, which a pack serves over MCP from inside the run's sandbox.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::process::Session;
use crate::sandbox::{HOME, Program, RunDir};

/// The tools that `forensic_tools` turns on.
pub trait ToolServer: Sync {
    /// The arguments of `siftloop` that start the server. A folder for its output follows them.
    fn arguments(&self) -> &'static [&'static str];

    /// Talks to a server that has been started. Here and in the client, waiting ends on `give_up`.
    fn connect(&self, session: Session, give_up: &dyn Fn() -> bool) -> Result<Box<dyn ToolClient>>;
}

/// A connection to a [`ToolServer`]. An error means that the server has stopped, or was given up on.
pub trait ToolClient {
    /// Each tool's `name`, `description` and `inputSchema`.
    fn tools(&mut self, give_up: &dyn Fn() -> bool) -> Result<Vec<Value>>;

    /// The tool's answer, or the words with which it refused.
    fn call(
        &mut self,
        name: &str,
        arguments: &Value,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Result<Value, String>>;
}

pub(crate) fn program(server: &dyn ToolServer, dir: &RunDir) -> Result<Program> {
    let binary: PathBuf = std::env::current_exe()?.with_file_name("siftloop");
    ensure!(
        binary.is_file(),
        "`forensic_tools` needs {}; install it beside this binary",
        binary.display()
    );
    let program = Program {
        argv: vec![binary.clone().into()],
        paths: vec![binary],
        ..Program::default()
    };
    Ok(program
        .with_arguments(server.arguments())
        .with_arguments([dir.inside(HOME).join("forensics")]))
}
