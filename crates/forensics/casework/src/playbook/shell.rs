//! What a step's commands use: programs, variables, and any paths that should have been variables.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::playbook::pattern;

/// What the shell does by itself.
const BUILTINS: [&str; 18] = [
    "", ":", "[", "[[", "case", "cd", "continue", "echo", "exit", "export", "false", "for",
    "printf", "read", "set", "test", "true", "unset",
];

/// Quoted text and comments come first, so that a variable inside them is passed over.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)\\.|'[^']*'|(?:^|\s)#.*$|"(?:[^"\\]|\\.)*"|\$\{?\w+"#));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\.|\$\{?([A-Za-z_]\w*)"));
static ASSIGNED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|[\s;(])(\w+)=|\bfor (\w+) in|\bread(?: -\w+)* ([\w ]+)"));
static LITERAL_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^(?:[\w-]+=)? (?: (?:~|\.\.?)?(?:/[\w.@*\ -]+)+/? | [a-z]:\\.* | (?:evidence|exports|cases?)/.*
        | (?:[\w.-]+/)*[\w.-]+\.(?:e01|img|dd|raw|mem|vmem|evtx|pcap|pcapng|csv|jsonl?|log|txt|plaso|hve|dat|db|bin) )$",
    )
});

pub fn programs(script: &str) -> BTreeSet<String> {
    let programs = trace::shell::commands(script)
        .into_iter()
        .map(|command| command.program);
    programs
        .filter(|program| !BUILTINS.contains(&program.as_str()) && !program.contains('$'))
        .collect()
}

pub fn free_variables(script: &str) -> Vec<String> {
    let lists = ASSIGNED
        .captures_iter(script)
        .filter_map(|found| found.iter().skip(1).flatten().next());
    let assigned: BTreeSet<_> = lists.flat_map(|list| list.as_str().split(' ')).collect();
    let expanded = TOKEN
        .find_iter(script)
        .map(|token| token.as_str())
        .filter(|token| token.starts_with(['"', '$']));
    let read = expanded
        .flat_map(|token| VARIABLE.captures_iter(token))
        .filter_map(|found| Some(found.get(1)?.as_str()));
    let free: BTreeSet<_> = read.filter(|name| !assigned.contains(name)).collect();
    free.into_iter().map(str::to_owned).collect()
}

/// The words that name a file or a folder of one machine.
pub fn literal_paths(script: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for command in trace::shell::commands(script) {
        // Their first operand is a pattern or a program, which may well look like a path.
        let takes_a_pattern = matches!(&*command.program, "grep" | "rg" | "sed" | "awk" | "jq")
            && !command.args.iter().any(|arg| arg == "-f");
        let operands = command
            .args
            .iter()
            .filter(|arg| !arg.starts_with('-') || arg.contains('='));
        let words = operands
            .skip(takes_a_pattern.into())
            .chain(&command.reads)
            .chain(&command.writes)
            .chain([&command.path]);
        paths.extend(
            words
                .filter(|word| {
                    LITERAL_PATH.is_match(word) && !matches!(&***word, "/dev/null" | "/dev/stdin")
                })
                .cloned(),
        );
    }
    paths
}
