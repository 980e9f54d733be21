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
    let mut tools: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for path in artifacts.editable() {
        let text = artifacts.text(path).unwrap_or_default();
        for block in BLOCK.captures_iter(&text) {
            let script = as_typed(&block[1]);
            let is_defined = |name: &str| {
                text.contains(&format!("{name}()")) || text.contains(&format!("function {name}"))
            };
            // A lone word is more often a sample's output or a pattern than a program.
            let is_call = |it: &trace::Command| !it.args.is_empty() && !it.path.contains('/');
            for command in trace::shell::commands(&script).into_iter().filter(is_call) {
                let name = &command.program;
                if is_name(name) && !is_own_script(name) && !is_defined(name) {
                    tools.entry(command.program).or_default().insert(path);
                }
            }
        }
    }
    tools
}

fn is_name(word: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[[:alnum:]][\w+-]*(\.(py|pl|sh|rb|exe|\d+))?$").expect("the pattern is valid")
    });
    NAME.is_match(word) && word.contains(|letter: char| letter.is_ascii_lowercase())
}

/// A block as a person would type it into a shell: without the output that follows a `$` prompt, the
/// commands that are meant for an agent, and the angle brackets of placeholders.
fn as_typed(block: &str) -> String {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<[\w][^<>\n]*>").expect("the pattern is valid"));
    let lines = || block.lines().map(str::trim_start);
    let mut typed = Vec::from_iter(lines().filter_map(|line| line.strip_prefix("$ ")));
    if typed.is_empty() {
        typed.extend(lines().filter(|line| !line.starts_with('>')));
    }
    PLACEHOLDER.replace_all(&typed.join("\n"), "_").into_owned()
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
    fn samples_placeholders_and_patterns_are_no_tools() {
        for block in [
            "> /deploy arg1 arg2",
            "> /read nonexistent.txt now",
            "$ cat log\nPASS all tests\nerror in line 3",
            "case $1 in\n password|secret) cat x;;\nesac",
            "cat --role <role-name> delete-all now",
            "check() { cat x; }\ncheck it\n./validate.sh it",
        ] {
            let artifacts =
                Artifacts::default().with_text("CLAUDE.md", &format!("```sh\n{block}\n```\n"));
            assert!(named_by(&artifacts).keys().all(|it| it == "cat"), "{block}");
        }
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
