//! A run as a list of steps, and the selectors that pick steps out.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trace::{ToolCall, Trace};

use super::pattern::Pattern;

/// One command of a shell call, or one call of any other tool.
pub struct Step<'a> {
    pub call: &'a ToolCall,
    program: String,
    /// Paths in it are relative to the working folder, where they lie inside it.
    pub line: String,
    writes: Vec<String>,
    input: Rc<str>,
}

pub fn steps(trace: &Trace) -> Vec<Step<'_>> {
    let folder = trace
        .init
        .as_ref()
        .map_or("", |init| init.cwd.trim_end_matches('/'));
    let relative = |text: &str| match folder {
        "" => text.to_owned(),
        _ => text.replace(&format!("{folder}/"), ""),
    };
    let mut steps = Vec::new();
    for call in &trace.tool_calls {
        let input: Rc<str> = typed_text(&call.input).into();
        steps.extend(call.commands.iter().map(|command| Step {
            call,
            program: command.name(),
            line: relative(&format!("{} {}", command.path, command.args.join(" "))),
            writes: command.writes.iter().map(|path| relative(path)).collect(),
            input: input.clone(),
        }));
        if call.commands.is_empty() {
            let program = call
                .tool
                .rsplit("__")
                .next()
                .unwrap_or_default()
                .to_lowercase();
            let file = call.input.get("file_path").and_then(Value::as_str);
            let written = file.filter(|_| program == "write" || program.ends_with("edit"));
            steps.push(Step {
                call,
                line: relative(&format!(
                    "{program} {}",
                    file.unwrap_or(&input).replace('\n', " ")
                )),
                program,
                writes: Vec::from_iter(written.map(relative)),
                input,
            });
        }
    }
    steps
}

/// Picks the steps that match every field that is given, and nothing under `unless`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    tool: Option<Pattern>,
    program: Option<Pattern>,
    line: Option<Pattern>,
    input: Option<Pattern>,
    /// The whole input as JSON, with the names of its fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Pattern>,
    writes: Option<Pattern>,
    #[serde(default)]
    unless: Vec<Selector>,
}

impl Selector {
    fn picks(&self, step: &Step) -> bool {
        let fields = [
            (&self.tool, &*step.call.tool),
            (&self.program, &step.program),
            (&self.line, &step.line),
            (&self.input, &step.input),
        ];
        let writes = |pattern: &Pattern| step.writes.iter().any(|path| pattern.matches(path));
        fields
            .iter()
            .all(|(pattern, text)| pattern.as_ref().is_none_or(|pattern| pattern.matches(text)))
            && self
                .json
                .as_ref()
                .is_none_or(|it| it.matches(&step.call.input.to_string()))
            && self.writes.as_ref().is_none_or(writes)
            && !self.unless.iter().any(|exception| exception.picks(step))
    }
}

/// The index of the first step that any of the selectors picks.
pub fn first(selectors: &[Selector], steps: &[Step]) -> Option<usize> {
    steps
        .iter()
        .position(|step| selectors.iter().any(|selector| selector.picks(step)))
}

/// Every string in a call's input.
pub fn typed_text(input: &Value) -> String {
    match input {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(typed_text).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => {
            let typed = fields.iter().filter(|(name, _)| *name != "description");
            typed
                .map(|(_, value)| typed_text(value))
                .collect::<Vec<_>>()
                .join("\n")
        }
        _ => String::new(),
    }
}
