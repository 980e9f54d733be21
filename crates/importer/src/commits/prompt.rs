//! A task's prompt: the behaviour that is wanted, without the code that gives it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use rewriter::leaks::redact;
use serde_json::json;
use suite::excerpt;

use super::history::Parted;
use crate::model::Writer;

const TASK: &str = r#"The JSON below holds a commit's `message`, and the `tests` that it added. Write the request that a
developer could have been given before that commit. State the behaviour that is wanted, or the fault
as a user meets it, fully enough that a right solution passes those tests. Give the names and
signatures that the tests need. Do not say how to solve it, and do not quote or mention the tests.

Reply with one JSON object and nothing else: {"prompt": "..."}"#;

/// A shorter line of code could be in any sentence.
const TELLING_BYTES: usize = 12;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn lines_marked(patch: &[u8], mark: char) -> Vec<String> {
    let (text, header) = (String::from_utf8_lossy(patch), mark.to_string().repeat(3));
    let lines = text.lines().filter(|line| !line.starts_with(&header));
    Vec::from_iter(lines.filter_map(|line| Some(line.strip_prefix(mark)?.trim().to_owned())))
}

/// The text without the lines of code that the solution adds.
fn without_solution(text: &str, parted: &Parted) -> String {
    let is_code = |line: &String| {
        line.len() >= TELLING_BYTES && line.contains(['=', '(', '[', '<', '>'])
            || line.starts_with("return ")
    };
    let solution = lines_marked(&parted.reference, '+')
        .into_iter()
        .filter(is_code);
    solution.fold(text.to_owned(), |text, line| {
        text.replace(line.trim_end_matches([';', ':', ',']), "…")
    })
}

/// The prompt that the commit's own message gives.
pub fn from_message(message: &str, parted: &Parted) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?ms)^```.*?^```|^diff --git .*|^(?:[A-Z][\w-]+-(?i:by|id|on)|\(cherry picked)[: ][^\n]*",
        )
    });
    static DEFINED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:(?:pub|export|default|async|static)\S* )*(?:def|class|fn|struct|enum|trait|func|function|interface|type) (?:\([^)]*\) )?(\w+)",
        )
    });
    let message = without_solution(NOISE.replace_all(message, "").trim(), parted);
    let names = |mark| {
        let lines = lines_marked(&parted.reference, mark);
        BTreeSet::from_iter(
            lines
                .iter()
                .filter_map(|line| Some(DEFINED.captures(line)?[1].to_owned())),
        )
    };
    let tests = lines_marked(&parted.hidden, '+').join("\n");
    let used = BTreeSet::from_iter(tests.split(|c: char| !c.is_alphanumeric() && c != '_'));
    // No solution could guess the names that the hidden tests call.
    let new = &names('+') - &names('-');
    let needed = new
        .iter()
        .filter(|name| used.contains(name.as_str()) && !name.starts_with("__"));
    let needed = Vec::from_iter(needed.map(|name| format!("`{name}`")));
    let mut prompt = format!("Make this change in the project:\n\n{}", redact(&message));
    if !needed.is_empty() {
        prompt += &format!(
            "\n\nUse these names for what you add: {}.",
            needed.join(", ")
        );
    }
    prompt
}

/// A model's wording, unless it gives none. It is shown the tests, and never the solution.
pub fn reworded(writer: &Writer, plain: &str, parted: &Parted) -> Result<Option<String>> {
    let tests = redact(&excerpt::ends(
        &String::from_utf8_lossy(&parted.hidden),
        30_000,
    ));
    let reply = writer.ask(&format!(
        "{TASK}\n\n{}\n",
        json!({"message": plain, "tests": tests})
    ))?;
    let prompt = reply
        .as_ref()
        .and_then(|it| it["prompt"].as_str())
        .map(str::trim);
    Ok(prompt.filter(|it| !it.is_empty()).map(str::to_owned))
}
