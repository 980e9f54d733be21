//! Claude Code in a project: the commands that a prompt may invoke, and what its settings may not do.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::SWITCHES;
use crate::agent::Task;
use crate::model::Forwarder;
use crate::sandbox::{MODEL_URL, RunDir, WORK};

/// A project's settings could send the calls elsewhere with these, so ours empty them.
const REROUTING: [&str; 10] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];

/// The task's prompt, with a command spelt as the CLI knows it.
pub(super) fn prompt_of(task: &Task) -> Result<String> {
    if let Some((name, arguments)) = crate::harness::invocation(task) {
        let namespace = task.artifacts.plugin().map(|it| format!("{it}:"));
        return Ok(format!(
            "/{}{name}{arguments}",
            namespace.unwrap_or_default()
        ));
    }
    let word = task
        .prompt
        .split_whitespace()
        .next()
        .and_then(|it| it.strip_prefix('/'));
    let name = word
        .filter(|it| !it.contains(['/', '.']))
        .unwrap_or_default()
        .replace(':', "/");
    let (dir, places) = (
        task.dir()?,
        [
            format!(".claude/commands/{name}.md"),
            format!(".claude/skills/{name}/SKILL.md"),
        ],
    );
    Ok(
        match places.iter().any(|place| dir.in_work(place).is_some()) {
            true => task.prompt.to_owned(),
            false => as_plain_text(task.prompt),
        },
    )
}

/// The CLI takes a leading slash for a command, and then lists no skills.
pub(super) fn as_plain_text(prompt: &str) -> String {
    let lead = if prompt.trim_start().starts_with('/') {
        "Task: "
    } else {
        ""
    };
    format!("{lead}{prompt}")
}

/// Adds the settings that outrank a project's: calls go to the forwarder alone, and no memory loads
/// from the evidence or from above the working folder.
pub(super) fn shut_in(
    settings: &mut BTreeMap<String, Value>,
    dir: &RunDir,
    forwarder: Option<&Forwarder>,
) {
    let fixed =
        (REROUTING.map(|name| (name, "")).into_iter()).chain(SWITCHES.map(|name| (name, "1")));
    let fixed = fixed.map(|(name, value)| (name.to_owned(), value.to_owned()));
    if let Value::Object(env) = settings.entry("env".to_owned()).or_insert(json!({})) {
        let found = forwarder.into_iter().flat_map(|it| it.env(MODEL_URL));
        env.extend(fixed.chain(found).map(|(name, value)| (name, json!(value))));
    }
    settings.insert("apiKeyHelper".to_owned(), json!(""));
    let work = dir.inside(WORK);
    let above = work.ancestors().skip(1).flat_map(|folder| {
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"].map(|name| folder.join(name))
    });
    if let Value::Array(excluded) = settings
        .entry("claudeMdExcludes".to_owned())
        .or_insert(json!([]))
    {
        excluded.extend(
            above
                .chain([work.join("evidence/**")])
                .map(|path| json!(path)),
        );
    }
}
