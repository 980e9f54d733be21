//! What other agent programs print and save, put into `stream-json`'s terms: their shell is `Bash`,
//! their reader `Read`, and their way of loading a skill `Skill`.

mod codex;
mod copilot;
mod gemini;
mod opencode;

use serde_json::{Value, json};
use suite::Usage;

use crate::{Ending, Init, Problem, Writer};

/// It gives none unless the events are its program's.
type Dialect = fn(&[Value]) -> Option<Transcript>;

const DIALECTS: [Dialect; 4] = [codex::read, opencode::read, gemini::read, copilot::read];

/// A run of Codex, OpenCode, Gemini CLI or Copilot CLI, from its events or its saved session.
#[derive(Debug, Default)]
pub struct Transcript {
    pub init: Init,
    /// None if the program never said how the run ended.
    pub ending: Option<Ending>,
    pub usage: Usage,
    pub(crate) problems: Vec<Problem>,
    calls: Vec<Call>,
    /// What the model has said since its last call.
    said: String,
}

#[derive(Debug, Default)]
struct Call {
    id: String,
    said: String,
    tool: String,
    input: Value,
    /// The output, and whether it is an error.
    result: Option<(String, bool)>,
}

impl Transcript {
    /// None if the text is not from one of these programs. Damage costs a line.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut events, mut problems) = (Vec::new(), Vec::new());
        for (line, text) in (1..).zip(text.lines()).filter(|it| !it.1.trim().is_empty()) {
            match serde_json::from_str::<Value>(text) {
                Ok(event) if event.is_object() => events.push(event),
                _ => problems.push(Problem {
                    line,
                    message: "the line is not a JSON event".to_owned(),
                }),
            }
        }
        // A report may quote events, and an export is one indented object.
        if problems.len() > events.len() {
            (events, problems) = (vec![serde_json::from_str(text).ok()?], Vec::new());
        }
        let transcript = DIALECTS.iter().find_map(|read| read(&events))?;
        Some(Self {
            problems,
            ..transcript
        })
    }

    /// Gives the tools of an MCP server the names that they have in `stream-json`.
    pub fn name_server(&mut self, server: &str) {
        let prefixes = [
            format!("mcp_{server}_"),
            format!("{server}_"),
            format!("{server}-"),
        ];
        for call in &mut self.calls {
            if let Some(tool) = prefixes.iter().find_map(|it| call.tool.strip_prefix(it)) {
                call.tool = format!("mcp__{server}__{tool}");
            }
        }
    }

    pub fn into_stream(self) -> Vec<u8> {
        let mut writer = Writer::new(&self.init);
        for (number, call) in (1..).zip(&self.calls) {
            let id = format!("toolu_{number}");
            writer.said_and_used(&call.said, &id, &call.tool, &call.input);
            if let Some((output, is_error)) = &call.result {
                writer.tool_result(&id, output, *is_error);
            }
        }
        writer.spend(self.usage);
        match self.ending {
            Some(ending) => writer.finish(ending),
            None => writer.unfinished(),
        }
    }

    /// Begins a call, unless it has begun already.
    fn call(&mut self, id: &Value, tool: &str, input: Value) {
        let id = text(id);
        let is_open = |call: &&mut Call| call.id == id && call.result.is_none();
        if let Some(call) = self.calls.iter_mut().rev().take(MAX_OPEN).find(is_open) {
            call.input = input;
            return;
        }
        self.ending = None;
        self.calls.push(Call {
            id,
            said: std::mem::take(&mut self.said),
            tool: tool.to_owned(),
            input,
            result: None,
        });
    }

    /// As [`Self::call`], for the tools that OpenCode, Gemini and Copilot have under their own names.
    fn call_of(&mut self, id: &Value, tool: &Value, input: &Value) {
        let first = |names: &[&str]| names.iter().find_map(|name| input.get(name)).cloned();
        let with_file = || {
            let mut input = input.as_object().cloned().unwrap_or_default();
            input.extend(first(&["filePath", "path"]).map(|path| ("file_path".to_owned(), path)));
            Value::Object(input)
        };
        let (tool, input) = match tool.as_str().unwrap_or_default() {
            "bash" | "run_shell_command" => ("Bash", input.clone()),
            "skill" | "activate_skill" => ("Skill", json!({"skill": first(&["skill", "name"])})),
            "read" | "read_file" | "view" => ("Read", with_file()),
            "write" | "write_file" | "create" => ("Write", with_file()),
            "edit" | "replace" => ("Edit", with_file()),
            "grep" | "grep_search" => ("Grep", input.clone()),
            "glob" => ("Glob", input.clone()),
            "task" | "invoke_agent" => {
                let name = first(&["subagent_type", "agent_type", "agent_name"]);
                (
                    "Agent",
                    json!({"subagent_type": name, "prompt": input["prompt"]}),
                )
            }
            other => (other, input.clone()),
        };
        self.call(id, tool, input);
    }

    fn result(&mut self, id: &Value, output: &Value, is_error: bool) {
        let id = text(id);
        if let Some(call) = self
            .calls
            .iter_mut()
            .rev()
            .take(MAX_OPEN)
            .find(|it| it.id == id)
        {
            call.result = Some((text(output), is_error));
        }
    }

    /// Ends the run with the model's last words.
    fn answer(&mut self) {
        self.ending = Some(Ending::Answer(self.said.clone()));
    }

    fn fail(&mut self, cause: &Value) {
        self.ending = Some(Ending::ApiError(text(cause)));
    }

    /// Adds one reply's tokens. `input` includes the `cached` ones.
    fn spend(&mut self, input: u64, cached: u64, output: u64) {
        self.usage += Usage {
            input_tokens: input.saturating_sub(cached),
            cache_read_tokens: cached,
            output_tokens: output,
            ..Usage::default()
        };
    }
}

/// No program has more calls than this in flight, and looking no further keeps reading linear.
const MAX_OPEN: usize = 256;

/// A string as it is, a list of parts joined, and anything else as JSON.
fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text).collect(),
        other => other.get("text").map_or_else(|| other.to_string(), text),
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn kind(event: &Value) -> &str {
    event["type"].as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether an exit code is given, and is not 0.
fn is_failure(code: &Value) -> bool {
    code.as_i64().is_some_and(|code| code != 0)
}
