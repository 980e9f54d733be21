//! The programs that skills call. One that cannot start is the machine's fault, never the agent's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use suite::Artifacts;
use trace::Trace;

use crate::sandbox::on_path;

/// The programs in the instructions' shell blocks, each with the files that name it.
pub(crate) fn named_by(artifacts: &Artifacts) -> BTreeMap<String, BTreeSet<&str>> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?ms)^\s*```(?:bash|sh|shell)[ \t]*\n(.*?)^\s*```")
            .expect("the pattern is valid")
    });
    let is_own_script = |name: &str| {
        artifacts
            .files()
            .keys()
            .any(|path| path.rsplit('/').next() == Some(name))
    };
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "._+-".contains(letter))
    };
    let mut tools: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for path in artifacts.editable() {
        let text = artifacts.text(path).unwrap_or_default();
        for command in BLOCK
            .captures_iter(&text)
            .flat_map(|block| trace::shell::commands(&block[1]))
        {
            if is_name(&command.program) && !is_own_script(&command.program) {
                tools.entry(command.program).or_default().insert(path);
            }
        }
    }
    tools
}

/// The line in which a shell or the loader says that `program` cannot start.
pub(crate) fn complaint_about<'a>(program: &str, output: &'a str) -> Option<&'a str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let shell = r"^\S*sh: (?:line )?(?:\d+: )?([^\s/:]+): (?:command )?not found";
        let loader = r"^(?:\S*sh: (?:line \d+: )?)?(?:\S*/)?([^\s/:]+): (?:error while loading shared|\S+: bad interpreter|cannot execute: required file)";
        let wrapper = r"^(?:timeout: failed to run command|env:) .([^\s/:]+).: No such file";
        Regex::new(&format!("(?m)(?:{shell}|{loader}|{wrapper}).*")).expect("the pattern is valid")
    });
    let names_it = |found: &regex::Captures| {
        found
            .iter()
            .skip(1)
            .flatten()
            .any(|name| name.as_str() == program)
    };
    Some(
        COMPLAINT
            .captures_iter(output)
            .find(names_it)?
            .get(0)?
            .as_str(),
    )
}

/// A tool of the user's instructions, or of this machine, that the run could not start. A name that
/// the agent made up, or that an edit brought in, is their own mistake.
pub(crate) fn unstartable(
    trace: &Trace,
    instructions: &Artifacts,
    arm: &Artifacts,
) -> Option<String> {
    let calls = trace.tool_calls.iter().flat_map(|call| {
        call.commands
            .iter()
            .map(move |command| (&command.program, call))
    });
    let mut failures = calls
        .filter_map(|(program, call)| Some((program, complaint_about(program, &call.output)?)));
    let (program, complaint) = failures.find(|(program, _)| {
        let is_in = |files: &Artifacts| {
            files
                .files()
                .keys()
                .filter_map(|path| files.text(path))
                .any(|text| {
                    text.split(|c: char| !c.is_alphanumeric() && !"_+-".contains(c))
                        .any(|word| program.split('.').next() == Some(word))
                })
        };
        let is_the_edits = is_in(arm) && !is_in(instructions);
        (on_path(program).is_some() && !is_the_edits)
            || named_by(instructions).contains_key(*program)
    })?;
    Some(format!(
        "the tool `{program}` cannot start ({complaint}); install it, or open its folder with `sandbox.read`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complaints_of_shells_and_the_loader_are_told_from_other_text() {
        for output in [
            "Exit code 127\n/bin/bash: line 1: vol: command not found",
            "sh: 1: vol: not found",
            "/opt/bin/vol: error while loading shared libraries: libx.so",
            "bash: /usr/local/bin/vol: /usr/bin/python2: bad interpreter: No such file",
            "timeout: failed to run command \u{2018}vol\u{2019}: No such file or directory",
        ] {
            assert!(complaint_about("vol", output).is_some(), "{output}");
            assert!(complaint_about("fls", output).is_none(), "{output}");
        }
        assert!(complaint_about("vol", "history.txt:7: bash: vol: command not found").is_none());
    }

    #[test]
    fn tools_come_from_shell_blocks_alone() {
        let text = "```bash\ntimeout 60 fls -r x | grep y\n```\n\n```yaml\ntitle: vol\n```\n";
        let artifacts = Artifacts::default().with_text("CLAUDE.md", text);
        assert_eq!(
            named_by(&artifacts).into_keys().collect::<Vec<_>>(),
            ["fls", "grep"]
        );
    }
}
