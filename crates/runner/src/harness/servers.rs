//! The MCP servers that a suite gives its agent, in Claude Code's form.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use suite::{AgentSpec, Suite};

use crate::agent::Task;
use crate::parity::server_command;
use crate::sandbox::Program;

pub(super) struct Servers {
    named: BTreeMap<String, Value>,
    with_forensic_tools: bool,
}

impl Servers {
    /// Finds each local server's program, and opens its paths for `agent`.
    pub fn new(spec: &AgentSpec, suite: &Suite, agent: &mut Program) -> Result<Self> {
        let mut named = spec.mcp_servers.clone();
        for (name, server) in &mut named {
            let Some(command) = server_command(server) else {
                continue;
            };
            let local = Program::resolve(&command, suite)
                .with_context(|| format!("the MCP server `{name}` cannot start"))?;
            set_command(server, &local);
            agent.paths.extend(local.paths);
            agent.search.extend(local.search);
        }
        Ok(Self {
            named,
            with_forensic_tools: spec.forensic_tools,
        })
    }

    /// Those servers, and siftloop's own if the task has evidence for it.
    pub fn for_task(&self, task: &Task, agent: &mut Program) -> Result<BTreeMap<String, Value>> {
        let mut servers = self.named.clone();
        let is_wanted = self.with_forensic_tools && task.case.evidence.is_some();
        if let Some(server) = task.tool_server.filter(|_| is_wanted) {
            let server = crate::tool_server::program(server, task.dir()?)?;
            set_command(servers.entry("siftloop".to_owned()).or_default(), &server);
            agent.paths.extend(server.paths);
        }
        Ok(servers)
    }
}

fn set_command(server: &mut Value, program: &Program) {
    let words = Vec::from_iter(program.argv.iter().map(|word| word.to_string_lossy()));
    server["command"] = json!(words[0]);
    server["args"] = json!(words[1..]);
}
