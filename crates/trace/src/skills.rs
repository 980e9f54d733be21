//! Which skills a run loaded, and which skill each tool call belongs to.
//!
//! A trace marks where a skill begins but not where it ends, so only the calls of a forked skill
//! are certain. The others go by the best sign that there is, in the order of [`attribute`].

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use crate::{ToolCall, Trace};

/// Programs that put a file's text before the model.
const PAGERS: [&str; 7] = ["cat", "head", "tail", "less", "more", "sed", "bat"];

/// The tools that belong to a skill. A pack adds these to the registry.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillTools {
    pub skill: String,
    /// Base names, in lower case and without `.exe`, `.dll`, `.py` or `.pl`.
    pub programs: HashSet<String>,
    /// Words in the name of an MCP tool.
    pub mcp: HashSet<String>,
}

pub fn attribute(trace: &mut Trace, tools: &[&SkillTools]) {
    trace.skills_loaded.clear();
    let offered: HashSet<&String> = trace.init.iter().flat_map(|init| &init.skills).collect();
    let mut loaded = HashSet::new();
    // The skill at work in each conversation, by the call that started the conversation.
    let mut at_work: HashMap<Option<String>, String> = HashMap::new();
    let mut forks: HashMap<String, String> = HashMap::new();
    for call in &mut trace.tool_calls {
        let loads = loads(call);
        let fork = call.parent.as_ref().and_then(|parent| forks.get(parent));
        let registered = registered(call, tools);
        let is_offered = |skill: &&String| offered.is_empty() || offered.contains(skill);
        call.skill = (loads.first().or(fork).map(String::as_str))
            .or_else(|| paths(call).find_map(|path| Some(in_skill(path)?.0)))
            .or(registered.filter(is_offered).map(String::as_str))
            .or(at_work.get(&call.parent).or(registered).map(String::as_str))
            .map(str::to_owned);
        match (call.tool.as_str(), &call.skill) {
            ("Skill", Some(skill)) => forks.insert(call.id.clone(), skill.clone()),
            ("Agent" | "Task", Some(skill)) => at_work.insert(Some(call.id.clone()), skill.clone()),
            _ => None,
        };
        for skill in loads {
            at_work.insert(call.parent.clone(), skill.clone());
            if loaded.insert(skill.clone()) {
                trace.skills_loaded.push(skill);
            }
        }
    }
}

impl Trace {
    /// The trace with its calls attributed also by the [`SkillTools`] that the registry has.
    #[must_use]
    pub fn attributed(mut self, registry: &suite::Registry) -> Self {
        if self.is_stream {
            attribute(&mut self, &Vec::from_iter(registry.all()));
        }
        self
    }

    /// The skills, commands and subagents that the run used, under the names that `artifacts` has for
    /// them. A prompt that invokes one, and a subagent that preloads one, leave no sign of their own.
    pub fn invoked(&self, artifacts: &suite::Artifacts, prompt: &str) -> Vec<String> {
        let mut names = Vec::from_iter(artifacts.invoked_by(prompt).map(str::to_owned));
        names.extend(self.skills_loaded.iter().cloned());
        let subagents = self
            .tool_calls
            .iter()
            .filter_map(|call| call.argument("subagent_type"));
        for name in subagents.filter_map(|name| artifacts.named(name)) {
            let preloaded = artifacts.field(&artifacts.listed()[name].file, "skills");
            let preloaded = preloaded.unwrap_or_default().to_string();
            let words = preloaded.split(|c: char| c.is_whitespace() || "[]\",".contains(c));
            names.extend(
                words
                    .filter_map(|it| artifacts.named(it))
                    .chain([name])
                    .map(str::to_owned),
            );
        }
        let mut seen = HashSet::new();
        let own = names
            .iter()
            .map(|name| artifacts.named(name).unwrap_or(name));
        own.filter(|name| seen.insert(*name))
            .map(str::to_owned)
            .collect()
    }
}

/// The skills whose instructions this call put before the model.
fn loads(call: &ToolCall) -> Vec<String> {
    if call.is_error {
        return Vec::new();
    }
    if call.tool == "Skill" {
        let name = call.argument("skill");
        return Vec::from_iter(name.map(|name| name.trim_start_matches('/').to_owned()));
    }
    let paged = (call.commands.iter())
        .filter(|command| PAGERS.contains(&command.program.as_str()))
        .flat_map(|command| command.args.iter().map(String::as_str));
    let read = call.argument("file_path").filter(|_| call.tool == "Read");
    (read.into_iter().chain(paged).filter_map(in_skill))
        .filter(|(_, file)| *file == "SKILL.md")
        .map(|(skill, _)| skill.to_owned())
        .collect()
}

fn paths(call: &ToolCall) -> impl Iterator<Item = &str> {
    let words = (call.commands.iter())
        .flat_map(|command| std::iter::once(&command.path).chain(&command.args));
    (["file_path", "path"].into_iter())
        .filter_map(|name| call.argument(name))
        .chain(words.map(String::as_str))
}

/// Splits `.../skills/NAME/FILE` into name and file.
fn in_skill(path: &str) -> Option<(&str, &str)> {
    let (above, below) = path.rsplit_once("skills/")?;
    let (name, file) = below.split_once('/')?;
    let is_name = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let is_folder = above.is_empty() || above.ends_with('/');
    (is_folder && !name.is_empty() && name.chars().all(is_name)).then_some((name, file))
}

/// The skill that owns the call's MCP tool, or the first of its programs that has an owner.
fn registered<'a>(call: &ToolCall, all: &[&'a SkillTools]) -> Option<&'a String> {
    let owner = |owns: &dyn Fn(&SkillTools) -> bool| {
        all.iter()
            .find(|tools| owns(tools))
            .map(|tools| &tools.skill)
    };
    if let Some((_, tool)) = call
        .tool
        .strip_prefix("mcp__")
        .and_then(|name| name.split_once("__"))
    {
        let mut words = tool.split(['_', '-']);
        return words.find_map(|word| owner(&|tools| tools.mcp.contains(word)));
    }
    call.commands.iter().find_map(|command| {
        let name = command.name();
        owner(&|tools| tools.programs.contains(&name))
    })
}
