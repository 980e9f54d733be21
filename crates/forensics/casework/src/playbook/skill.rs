//! A playbook as a skill: one file that stands alone, so that blame and the loop can work on it.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use evidence::indicators::attack::Catalogue;
use regex::Regex;

use crate::playbook::{Library, Playbook, lint, pattern};

static AWK_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(\d+)"));

/// The text of SKILL.md.
pub fn text(library: &Library, playbook: &Playbook) -> Result<String> {
    let faults: Vec<_> = lint(library, playbook)
        .iter()
        .map(ToString::to_string)
        .collect();
    let (Ok(front), []) = (&playbook.front, faults.as_slice()) else {
        bail!(
            "only a playbook that lints becomes a skill:\n{}",
            faults.join("\n")
        );
    };
    let mut text = playbook.text.clone();
    for (target, place) in playbook.pivots.iter().rev() {
        text.replace_range(
            place.clone(),
            &format!("`{}`", target.trim_end_matches(".md")),
        );
    }
    // Claude Code puts a skill's arguments in place of `$1`. To awk, `$(1)` is the same field.
    let is_awk = |line: &str| line.split([' ', '(', '|']).any(|word| word == "awk");
    let guard = |line: &str| {
        if is_awk(line) {
            AWK_FIELD.replace_all(line, "$$(${1})").into_owned()
        } else {
            line.to_owned()
        }
    };
    let body: Vec<_> = text[playbook.body_start()..]
        .trim()
        .lines()
        .map(guard)
        .collect();

    let used: Vec<_> = playbook
        .steps
        .iter()
        .flat_map(|step| step.variables())
        .collect();
    let variables = library
        .variables(playbook)
        .into_iter()
        .filter(|(name, _)| used.iter().any(|used| used == name));
    let variables: Vec<_> = variables
        .map(|(name, meaning)| format!("- `{name}`: {meaning}"))
        .collect();
    let techniques = front
        .techniques
        .iter()
        .filter_map(|id| Catalogue::bundled().get(id));
    let techniques: Vec<_> = techniques
        .map(|technique| format!("{} {}", technique.id, technique.name))
        .collect();
    let parts = [
        format!(
            "---\nname: {}\ndescription: {}\n---",
            serde_json::json!(front.name),
            serde_json::json!(front.description)
        ),
        body.join("\n"),
        format!("## Variables to set\n\n{}", variables.join("\n")),
        format!(
            "## Working through the steps\n\n{}",
            conduct(&library.shared)
        ),
        "A name under Next is another playbook, which may be installed as a skill.".to_owned(),
        format!(
            "## Techniques\n\nReport one only for a step that you saw: {}.\n",
            techniques.join("; ")
        ),
    ];
    Ok(parts.join("\n\n"))
}

/// The shared file's first section, without its heading.
fn conduct(shared: &str) -> &str {
    let first = suite::markdown::sections(shared).into_iter().next();
    first
        .and_then(|section| shared[section.range].split_once('\n'))
        .map_or("", |(_, text)| text.trim())
}
