//! The tools that a local model is offered: skills, a shell, and the typed forensic tools.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use suite::{AgentSpec, Artifacts, markdown, text};
use trace::Writer;

use super::{Clock, Stop};
use crate::agent::Task;
use crate::{ToolClient, ToolServer};

const SKILL: &str = "Skill";
const BASH: &str = "Bash";
/// How a trace names the typed tools, as Claude Code's does.
const TYPED: &str = "mcp__siftloop__";
const INVENTORY: &str = "list_evidence";

pub struct Tools<'a> {
    task: &'a Task<'a>,
    client: Option<Box<dyn ToolClient>>,
    /// As a request's `tools`.
    pub offered: Vec<Value>,
    /// The tools that `list_evidence` names for this case's files.
    fitting: BTreeSet<String>,
    output_bytes: usize,
}

fn function(name: &Value, description: &Value, parameters: &Value) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn one_argument(name: &str, description: &str, argument: &str, schema: Value) -> Value {
    let parameters =
        json!({"type": "object", "properties": {argument: schema}, "required": [argument]});
    function(&json!(name), &json!(description), &parameters)
}

impl<'a> Tools<'a> {
    pub fn new(
        spec: &AgentSpec,
        task: &'a Task<'a>,
        output_bytes: usize,
        clock: &Clock,
    ) -> Result<Self, Stop> {
        let mut kit = Self {
            task,
            client: None,
            offered: Vec::new(),
            fitting: BTreeSet::new(),
            output_bytes,
        };
        let skills: Vec<_> = task.artifacts.skills().collect();
        if !skills.is_empty() {
            let description = "Loads a skill's instructions.";
            kit.offered.push(one_argument(
                SKILL,
                description,
                "skill",
                json!({"type": "string", "enum": skills}),
            ));
        }
        let description = "Runs a shell command in the working folder.";
        kit.offered.push(one_argument(
            BASH,
            description,
            "command",
            json!({"type": "string"}),
        ));
        let all = spec.forensic_tools || spec.tools.is_some();
        let is_wanted = task.case.evidence.is_some() && (all || task.case.format.is_some());
        if let Some(server) = task.tool_server.filter(|_| is_wanted) {
            kit.add_typed_tools(server, all, clock)?;
        }
        if let Some(named) = &spec.tools {
            let is_named = |tool: &Value| {
                named
                    .iter()
                    .any(|name| tool["function"]["name"] == name.trim_start_matches(TYPED))
            };
            kit.offered.retain(is_named);
        }
        Ok(kit)
    }

    /// All the tools fill a small context, so by default only those that fit are offered.
    fn add_typed_tools(
        &mut self,
        server: &dyn ToolServer,
        all: bool,
        clock: &Clock,
    ) -> Result<(), Stop> {
        let session = self.task.start(server)?;
        let mut client = clock.wait_for(|give_up| server.connect(session, give_up))?;
        let inventory = clock
            .wait_for(|give_up| client.call(INVENTORY, &json!({"limit": 1000}), give_up))?
            .unwrap_or_default();
        let files = inventory["records"].as_array().into_iter().flatten();
        let tools = files.filter_map(|file| file["tools"].as_array()).flatten();
        self.fitting = tools
            .filter_map(|name| Some(name.as_str()?.to_owned()))
            .collect();
        for tool in clock.wait_for(|give_up| client.tools(give_up))? {
            let name = tool["name"].as_str().unwrap_or_default();
            if all || name == INVENTORY || self.fitting.contains(name) {
                self.offered.push(function(
                    &tool["name"],
                    &tool["description"],
                    &tool["inputSchema"],
                ));
            }
        }
        self.client = Some(client);
        Ok(())
    }

    /// The system message: the global instructions, and the skills by name or in full.
    pub fn instructions(&self, writer: &mut Writer) -> String {
        let artifacts = self.task.artifacts;
        let always = artifacts
            .components()
            .iter()
            .filter(|it| it.loading == suite::Loading::Always);
        let mut parts: Vec<String> = Vec::new();
        for text in always.filter_map(|it| artifacts.text(&it.file)) {
            if !parts.contains(&text) {
                parts.push(text);
            }
        }
        let can_load = self.offers(SKILL);
        if can_load {
            parts.push(
                "Before you start, load each skill that fits the task with the Skill tool:"
                    .to_owned(),
            );
        }
        for name in artifacts.skills() {
            let text = artifacts
                .text(&Artifacts::skill_path(name))
                .unwrap_or_default();
            if can_load {
                parts.push(format!(
                    "- {name}: {}",
                    markdown::description(&text).unwrap_or_default()
                ));
            } else {
                writer.skill(name, body(&text));
                parts.push(body(&text).to_owned());
            }
        }
        parts.join("\n\n")
    }

    /// For a model with no tools: what each fitting tool gives for the whole evidence.
    pub fn evidence(&mut self, writer: &mut Writer, clock: &Clock) -> Result<Vec<String>, Stop> {
        let mut outputs = Vec::new();
        let Some(client) = &mut self.client else {
            return Ok(outputs);
        };
        for name in &self.fitting {
            if let Ok(answer) = clock.wait_for(|give_up| client.call(name, &json!({}), give_up))? {
                let output = as_lines(&answer, self.output_bytes);
                writer.call(&format!("{TYPED}{name}"), &json!({}), &output, false);
                outputs.push(format!("The evidence, from {name}:\n{output}"));
            }
        }
        Ok(outputs)
    }

    fn offers(&self, name: &str) -> bool {
        self.offered
            .iter()
            .any(|tool| tool["function"]["name"] == name)
    }

    /// Carries out a call and traces it. A mistake of the model's is an answer, which it can mend.
    pub fn call(
        &mut self,
        name: &str,
        arguments: Result<Value, serde_json::Error>,
        writer: &mut Writer,
        clock: &Clock,
    ) -> Result<String, Stop> {
        let input = arguments.as_ref().cloned().unwrap_or_else(|_| json!({}));
        let word = |argument: &str| {
            input[argument]
                .as_str()
                .ok_or(format!("`{argument}` is missing"))
        };
        let result = match (name, arguments) {
            _ if !self.offers(name) => Err(format!("there is no tool `{name}`")),
            (_, Err(error)) => Err(format!("the arguments are not JSON: {error}")),
            (SKILL, _) => {
                let skill = word("skill").unwrap_or_default();
                if let Some(text) = self.task.artifacts.text(&Artifacts::skill_path(skill)) {
                    writer.skill(skill, body(&text));
                    return Ok(body(&text).to_owned());
                }
                Err(format!("there is no skill `{skill}`"))
            }
            (BASH, _) => match word("command") {
                Ok(command) => self.shell(command, clock)?,
                Err(missing) => Err(missing),
            },
            _ => self.typed(name, &input, clock)?,
        };
        let is_typed = self.offers(name) && ![SKILL, BASH].contains(&name);
        let traced = format!("{}{name}", if is_typed { TYPED } else { "" });
        let (Ok(output) | Err(output)) = &result;
        writer.call(&traced, &input, output, result.is_err());
        Ok(output.clone())
    }

    fn shell(&self, command: &str, clock: &Clock) -> Result<Result<String, String>, Stop> {
        let output = self.task.shell(command, clock.left())?;
        clock.check()?;
        let printed = format!(
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            output.stderr
        );
        let printed = text::clip(&printed, self.output_bytes);
        Ok(match output.code {
            Some(0) => Ok(printed),
            code => Err(format!("Exit code {}\n{printed}", code.unwrap_or(-1))),
        })
    }

    fn typed(
        &mut self,
        name: &str,
        arguments: &Value,
        clock: &Clock,
    ) -> Result<Result<String, String>, Stop> {
        let Some(client) = &mut self.client else {
            return Ok(Err(format!("there is no tool `{name}`")));
        };
        let answer = clock.wait_for(|give_up| client.call(name, arguments, give_up))?;
        let offset = arguments["offset"].as_u64().unwrap_or(0);
        Ok(answer.map(|answer| fit(answer, offset, self.output_bytes)))
    }
}

fn body(skill: &str) -> &str {
    skill[markdown::front_matter(skill).map_or(0, str::len)..].trim()
}

/// An answer cut to size by whole records, so that `next_offset` still leads to the rest.
fn fit(mut answer: Value, offset: u64, bytes: usize) -> String {
    let Some(Value::Array(mut records)) = answer.get_mut("records").map(Value::take) else {
        return text::clip(&answer.to_string(), bytes);
    };
    let sizes = records
        .iter()
        .scan(answer.to_string().len(), |size, record| {
            *size += record.to_string().len() + 1;
            Some(*size)
        });
    let kept = sizes.take_while(|size| *size <= bytes).count().max(1);
    if kept < records.len() {
        records.truncate(kept);
        answer["next_offset"] = json!(offset.saturating_add(kept as u64));
    }
    answer["records"] = records.into();
    text::clip(&answer.to_string(), 2 * bytes)
}

/// Records that nobody will cite or page through, in about half the tokens of their JSON.
fn as_lines(answer: &Value, bytes: usize) -> String {
    const LEFT_OUT: [&str; 4] = ["id", "artifact", "index", "fields"];
    let line = |record: &Value| {
        let members = [record, &record["fields"]]
            .into_iter()
            .filter_map(Value::as_object);
        let shown = members
            .flatten()
            .filter(|(name, value)| !LEFT_OUT.contains(&name.as_str()) && !value.is_null());
        let pairs = shown.map(|(name, value)| {
            format!(
                "{name}={}",
                value.as_str().map_or(value.to_string(), str::to_owned)
            )
        });
        text::clip(&Vec::from_iter(pairs).join(" ").replace('\n', " "), bytes)
    };
    let mut room = bytes;
    let records = answer["records"].as_array().into_iter().flatten();
    let lines = Vec::from_iter(records.map(line).take_while(|line| {
        let has_room = room > 0;
        room = room.saturating_sub(line.len());
        has_room
    }));
    let warning = answer["warning"].as_str().unwrap_or_default();
    format!(
        "{}\n({} of {} records) {warning}",
        lines.join("\n"),
        lines.len(),
        answer["total"]
    )
}
