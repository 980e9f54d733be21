//! What each instruction file is, and when it loads. This is the one place that reads meaning into
//! their paths.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use crate::{Artifacts, markdown};

/// The names of the files that an agent reads in a project's folder and in its subfolders.
pub(crate) const MEMORY_NAMES: [&str; 5] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
];
/// Memory files that hold for the whole project although they lie in a folder.
pub(crate) const TUCKED_MEMORY: [&str; 2] =
    [".claude/CLAUDE.md", ".github/copilot-instructions.md"];

/// The folders in which a project keeps components.
pub(crate) const PROJECT_SHELVES: [(&str, Role); 17] = [
    (".claude/skills", Role::Skill),
    (".agents/skills", Role::Skill),
    (".codex/skills", Role::Skill),
    (".gemini/skills", Role::Skill),
    (".github/skills", Role::Skill),
    (".opencode/skills", Role::Skill),
    (".claude/rules", Role::Rule),
    (".github/instructions", Role::Rule),
    (".claude/commands", Role::Command),
    (".gemini/commands", Role::Command),
    (".opencode/command", Role::Command),
    (".opencode/commands", Role::Command),
    (".claude/agents", Role::Subagent),
    (".gemini/agents", Role::Subagent),
    (".github/agents", Role::Subagent),
    (".opencode/agent", Role::Subagent),
    (".opencode/agents", Role::Subagent),
];
/// The same for a plugin, and for a person's own folder such as `~/.claude`.
pub(crate) const OWN_SHELVES: [(&str, Role); 4] = [
    ("skills", Role::Skill),
    ("rules", Role::Rule),
    ("commands", Role::Command),
    ("agents", Role::Subagent),
];
pub(crate) const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
/// Its `instructions` name further files for OpenCode to load.
pub(crate) const OPENCODE_SETTINGS: &str = "opencode.json";

/// What an instruction file is to the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Memory,
    Import,
    Rule,
    /// A skill's `SKILL.md`.
    Skill,
    /// Other Markdown in a skill's folder.
    Reference,
    Command,
    Subagent,
    /// A lone file, which is the system prompt.
    Prompt,
}

impl Role {
    /// Whether the model is shown its name and description in every run, and may ask for it.
    pub fn is_listed(self) -> bool {
        matches!(self, Self::Skill | Self::Command | Self::Subagent)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// When a file's text comes before the model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Loading {
    Always,
    /// When the skill, command or subagent of this name is used.
    Invoked(String),
    /// When the agent touches a file that the memory file or rule at this path governs.
    Touched(String),
}

impl Loading {
    /// The name under which a run is said to have read it; none if every run does.
    pub fn demand(&self) -> Option<&str> {
        match self {
            Self::Always => None,
            Self::Invoked(name) | Self::Touched(name) => Some(name),
        }
    }
}

/// One way in which a file reaches the model. A file that is linked or imported has several.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Component {
    /// Where the agent finds it.
    pub path: String,
    /// The file that holds its text, which is another if `path` is a link.
    pub file: String,
    pub role: Role,
    pub loading: Loading,
    /// For an import, the path of the file at the start of its chain.
    pub importer: Option<String>,
}

impl Component {
    /// Markdown and a prompt are editable; any other import is frozen.
    pub fn is_editable(&self) -> bool {
        self.role == Role::Prompt || is_markdown(&self.path)
    }
}

/// A path inside a shelf, in its parts.
pub(crate) struct Shelved<'a> {
    /// The subfolder of the project that has the shelf, with its closing slash.
    pub above: &'a str,
    pub shelf: &'a str,
    pub role: Role,
    pub inner: &'a str,
}

impl<'a> Shelved<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        let at = |start: usize, (shelf, role): &(&'static str, Role)| {
            Some(Self {
                above: &path[..start],
                shelf,
                role: *role,
                inner: path[start..].strip_prefix(shelf)?.strip_prefix('/')?,
            })
        };
        let mut starts = std::iter::once(0).chain(path.match_indices("/.").map(|it| it.0 + 1));
        // A project's own `agents/` or `commands/` may hold code, with a memory file beside it.
        let is_shelved = |it: &Self| !is_memory(path) || it.in_skill().is_some();
        (OWN_SHELVES
            .iter()
            .find_map(|shelf| at(0, shelf))
            .filter(is_shelved))
        .or_else(|| {
            starts.find_map(|start| PROJECT_SHELVES.iter().find_map(|shelf| at(start, shelf)))
        })
    }

    pub fn is_own(&self) -> bool {
        !self.shelf.starts_with('.')
    }

    /// The skill's name, and the path within its folder.
    pub fn in_skill(&self) -> Option<(&'a str, &'a str)> {
        (self.inner.split_once('/')).filter(|_| self.role == Role::Skill)
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn is_markdown(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".md")
}

fn is_memory(path: &str) -> bool {
    MEMORY_NAMES.contains(&file_name(path)) || TUCKED_MEMORY.contains(&path)
}

/// Whether some agent would take the file at this path of a project for instructions.
pub fn is_instruction(path: &str) -> bool {
    is_memory(path) || Shelved::of(path).is_some_and(|it| !it.is_own() && is_markdown(path))
}

/// Whether this is one of the folders, or lies in one, that agents keep to themselves in a project.
pub fn is_agents_own(path: &str) -> bool {
    let holds = |(shelf, _): &(&str, Role)| format!("{shelf}/").starts_with(&format!("{path}/"));
    is_memory(path)
        || Shelved::of(path).is_some_and(|it| !it.is_own())
        || (path != ".github" && PROJECT_SHELVES.iter().any(holds))
}

/// Whether an entry at the top of a skill or a plugin holds its tests' answers.
pub(crate) fn holds_answers(name: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let folders = r"\.?evals?|evaluations?|[^/]*-workspace";
        let stems = r"evals?|eval[-_]set|trigger[-_]evals?|grading|benchmark|answers|answer[-_]key|expected[-_]outputs?|promptfooconfig";
        Regex::new(&format!(r"(?i)^({folders}|({stems})\.(jsonl?|ya?ml|csv))$"))
            .expect("the pattern is valid")
    });
    NAMES.is_match(name)
}

/// Whether a path of a project lies among the answers that a skill keeps for its own tests.
pub fn is_answer(path: &str) -> bool {
    let inner = Shelved::of(path).and_then(|it| it.in_skill());
    inner.is_some_and(|(_, inner)| inner.split('/').next().is_some_and(holds_answers))
}

/// `name` as seen from the file at `from`; none if that leads out of the instructions' folder.
pub(crate) fn resolve(from: &str, name: &str) -> Option<String> {
    let (mut parts, name) = match name.strip_prefix("~/.claude/") {
        Some(name) => (Vec::new(), name),
        None if name.starts_with(['/', '~']) => return None,
        None => (Vec::from_iter(from.split('/')), name),
    };
    parts.pop();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The files that a file pulls in, as it spells them.
pub(crate) fn imports(path: &str, text: &str) -> Vec<String> {
    if path == OPENCODE_SETTINGS {
        let settings: Value = serde_json::from_str(text).unwrap_or_default();
        return strings(&settings["instructions"]);
    }
    markdown::imports(text)
}

fn strings(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), |it| it);
    Vec::from_iter(items.iter().filter_map(|it| Some(it.as_str()?.to_owned())))
}

/// The components of a set of files, in the order of their paths and with the imports last.
pub(crate) fn all(artifacts: &Artifacts) -> Vec<Component> {
    let views = artifacts.views();
    let manifest = artifacts.text(PLUGIN_MANIFEST);
    let manifest = manifest.map(|text| serde_json::from_str::<Value>(&text).unwrap_or_default());
    let mut components = Vec::new();
    for (path, file) in &views {
        let usual = manifest.as_ref().and_then(|it| as_if_usual(it, path));
        let is_lone = views.len() == 1 && !path.contains('/');
        let found = classify(artifacts, usual.as_ref().unwrap_or(path), file)
            .or(is_lone.then_some((Role::Prompt, Loading::Always)))
            // A plugin has neither memory nor rules.
            .filter(|(_, loading)| manifest.is_none() || matches!(loading, Loading::Invoked(_)));
        components.extend(found.map(|(role, loading)| Component {
            path: path.clone(),
            file: (*file).to_owned(),
            role,
            loading,
            importer: None,
        }));
    }
    let importers = (components.iter())
        .filter(|it| matches!(it.role, Role::Memory | Role::Rule))
        .map(|it| (it.path.clone(), it.loading.clone()))
        .chain([(OPENCODE_SETTINGS.to_owned(), Loading::Always)]);
    for (importer, loading) in Vec::from_iter(importers) {
        let (mut seen, mut pending) = (BTreeSet::from([importer.clone()]), vec![importer.clone()]);
        while let Some(from) = pending.pop() {
            let text = views.get(&from).and_then(|file| artifacts.text(file));
            let named = imports(&from, &text.unwrap_or_default());
            for path in named.iter().filter_map(|name| resolve(&from, name)) {
                let Some(file) = views.get(&path).filter(|_| seen.insert(path.clone())) else {
                    continue;
                };
                pending.extend(is_markdown(&path).then(|| path.clone()));
                components.push(Component {
                    path,
                    file: (*file).to_owned(),
                    role: Role::Import,
                    loading: loading.clone(),
                    importer: Some(importer.clone()),
                });
            }
        }
    }
    components
}

/// Where a plugin's file would lie if its manifest did not name folders of its own.
fn as_if_usual(manifest: &Value, path: &str) -> Option<String> {
    OWN_SHELVES.iter().find_map(|(shelf, role)| {
        strings(&manifest[shelf]).iter().find_map(|named| {
            let named = resolve("", named)?;
            let inner = match path.strip_prefix(&named)? {
                "" => file_name(path),
                inner => inner.strip_prefix('/')?,
            };
            Some(match (role, inner) {
                (Role::Skill, "SKILL.md") => format!("{shelf}/{}/{inner}", file_name(&named)),
                _ => format!("{shelf}/{inner}"),
            })
        })
    })
}

/// The globs of the files to which a rule is confined.
pub(crate) fn globs_of(artifacts: &Artifacts, rule: &str) -> Vec<String> {
    let field = artifacts
        .field(rule, "paths")
        .or(artifacts.field(rule, "applyTo"));
    let lists = strings(&field.unwrap_or_default());
    let globs = lists
        .iter()
        .flat_map(|list| list.split(|c| c == ',' && !list.contains('{')));
    globs.map(|glob| glob.trim().to_owned()).collect()
}

/// Whether a file of a skill is one that any repository has, such as its README, and that `SKILL.md`
/// does not name. Many skills are repositories of their own.
fn is_for_people(artifacts: &Artifacts, file: &str, inner: &str) -> bool {
    const STEMS: &str = "README CHANGELOG CONTRIBUTING LICENSE SECURITY CODE_OF_CONDUCT";
    let stem = inner.split('.').next().unwrap_or(inner);
    let skill = || artifacts.text(&format!("{}SKILL.md", file.strip_suffix(inner)?));
    (inner.starts_with('.') || STEMS.split(' ').any(|it| it == stem))
        && skill().is_some_and(|text| !text.contains(inner))
}

fn classify(artifacts: &Artifacts, path: &str, file: &str) -> Option<(Role, Loading)> {
    let unless_narrow = |is_narrow: bool| match is_narrow {
        true => Loading::Touched(path.to_owned()),
        false => Loading::Always,
    };
    let Some(shelved) = Shelved::of(path) else {
        let is_nested = path.contains('/') && !TUCKED_MEMORY.contains(&path);
        return is_memory(path).then(|| (Role::Memory, unless_narrow(is_nested)));
    };
    let is_toml_command = shelved.shelf == ".gemini/commands" && path.ends_with(".toml");
    if !is_markdown(path) && !is_toml_command {
        return None;
    }
    let stem = shelved.inner.rsplit_once('.')?.0;
    let field = |name: &str| artifacts.field(file, name);
    Some(match shelved.role {
        Role::Skill => {
            let (name, inner) = shelved.in_skill()?;
            let role = match inner {
                "SKILL.md" => Role::Skill,
                _ if is_for_people(artifacts, file, inner) => return None,
                _ => Role::Reference,
            };
            (role, Loading::Invoked(name.to_owned()))
        }
        Role::Rule => {
            let globs = globs_of(artifacts, file);
            let is_narrow = !globs.is_empty() && !globs.iter().any(|it| it == "**");
            let is_nested = !shelved.above.is_empty();
            (Role::Rule, unless_narrow(is_narrow || is_nested))
        }
        Role::Command => (Role::Command, Loading::Invoked(stem.replace('/', ":"))),
        role => {
            let name = field("name").and_then(|it| strings(&it).pop());
            let stem = file_name(stem).trim_end_matches(".agent");
            (role, Loading::Invoked(name.unwrap_or(stem.to_owned())))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_has_its_role_and_its_way_of_loading() {
        let files = [
            ("CLAUDE.md", "See @docs/a.md, `@no.md` and @../out.md\n"),
            ("docs/a.md", "@b.md\n"),
            ("docs/b.md", "@a.md\n"),
            ("no.md", ""),
            ("pkg/AGENTS.md", "@../no.md\n"),
            (".claude/rules/all.md", ""),
            (".claude/rules/py.md", "---\npaths: ['*.py']\n---\n"),
            (".agents/skills/logs/SKILL.md", ""),
            (".agents/skills/logs/AGENTS.md", ""),
            (".claude/commands/git/ship.md", ""),
            (".claude/agents/r.md", "---\nname: reviewer\n---\n"),
        ];
        let add = |all: Artifacts, (path, text): (&str, &str)| all.with_text(path, text);
        let artifacts = files.into_iter().fold(Artifacts::default(), add);
        let told = |it: &Component| {
            let demand = it.loading.demand().unwrap_or("always");
            format!("{} {} {demand}", it.path, it.role)
        };
        assert_eq!(
            Vec::from_iter(artifacts.components().iter().map(told)),
            [
                ".agents/skills/logs/AGENTS.md reference logs",
                ".agents/skills/logs/SKILL.md skill logs",
                ".claude/agents/r.md subagent reviewer",
                ".claude/commands/git/ship.md command git:ship",
                ".claude/rules/all.md rule always",
                ".claude/rules/py.md rule .claude/rules/py.md",
                "CLAUDE.md memory always",
                "pkg/AGENTS.md memory pkg/AGENTS.md",
                "docs/a.md import always",
                "docs/b.md import always",
                "no.md import pkg/AGENTS.md",
            ]
        );
    }
}
