//! A parsed trace.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use suite::{Status, Usage};

use crate::Command;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Trace {
    /// False for a plain report, which says nothing of skills, tools or cost.
    pub is_stream: bool,
    pub status: Status,
    /// Why the run is not completed, in plain words.
    pub reason: Option<String>,
    /// The agent stopped at its limit on turns, time or money.
    pub hit_limit: bool,
    /// A result event closed the trace. If none did, only the runner knows what killed the agent.
    pub ended: bool,
    /// When the usage limit that stopped the run is lifted.
    pub resets_at: Option<Timestamp>,
    /// The final answer. Never the text of an API error.
    pub report: String,
    /// In the order of their first load.
    pub skills_loaded: Vec<String>,
    /// In the order in which the model asked for them, those of subagents included.
    pub tool_calls: Vec<ToolCall>,
    pub init: Option<Init>,
    /// The models that answered the main conversation.
    pub models: Vec<String>,
    /// The CLI changed model on its own.
    pub fallback: bool,
    /// The provider's safeguards refused a request.
    #[serde(skip)]
    pub flagged: bool,
    /// The model's replies in the main conversation.
    pub turns: u32,
    /// Estimated from the messages, at list prices, unless the trace has `ended`.
    pub usage: Usage,
    /// The result event gave a cost.
    #[serde(skip)]
    pub has_cost: bool,
    pub problems: Vec<Problem>,
}

/// What the agent says of its own set-up, for the parity gate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Init {
    #[serde(rename = "claude_code_version")]
    pub version: String,
    pub model: String,
    #[serde(rename = "permissionMode")]
    pub permission_mode: String,
    pub cwd: String,
    pub tools: Vec<String>,
    pub skills: Vec<String>,
    pub mcp_servers: Vec<McpServer>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct McpServer {
    pub name: String,
    /// `connected` when it works.
    pub status: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// What the model said just before it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub said: String,
    /// The result as the model saw it, which is only a preview of a large output.
    pub output: String,
    /// False if the run ended before the result came.
    pub answered: bool,
    pub is_error: bool,
    /// The skill that the call is attributed to.
    pub skill: Option<String>,
    /// The call that started the subagent or forked skill which made this one.
    pub parent: Option<String>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// The programs that a shell call runs.
    pub commands: Vec<Command>,
}

impl ToolCall {
    /// The command line, if this is a call of the shell.
    pub fn shell(&self) -> Option<&str> {
        self.argument("command").filter(|_| self.tool == "Bash")
    }

    /// The input in a line: the command, the skill, the file, or else its JSON.
    pub fn summary(&self) -> String {
        let only = match self.tool.as_str() {
            "Bash" => self.shell(),
            "Skill" => self.argument("skill"),
            "Read" => self.argument("file_path"),
            _ => None,
        };
        only.map_or_else(|| self.input.to_string(), str::to_owned)
    }

    pub(crate) fn argument(&self, name: &str) -> Option<&str> {
        self.input.get(name)?.as_str()
    }
}

/// A line that could not be used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}
