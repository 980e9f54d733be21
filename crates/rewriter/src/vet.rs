//! Refuses an edit that is too large, breaks the file, or makes it do more than instruct.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};
use suite::{Request, markdown};

/// The only front matter that a rewriter may set. The rest grants tools, runs hooks or picks models.
const EDITABLE_FIELDS: [&str; 2] = ["description", "when_to_use"];

/// The Agent Skills format's limit on a description, and Claude Code's on it with `when_to_use`.
const MAX_DESCRIPTION: usize = 1024;
const MAX_LISTING: usize = 1536;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}

static GRANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?im)^\s*["']?(allowed[-_]?tools|hooks)["']?\s*:.*$"#));
static SHELL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|[^\w`])(!`[^`]+`)|((?s:(?:```|~~~)!.*?(?:```|~~~|\z)))"));
static IMPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)(@[\w./~]\S*)"));
static IMPORTED_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|\s)(@(?:[./~]\S+|\S+\.md\b))"));
static MAIL_DOMAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|edu|gov|io|co|uk|de|fr|example)[^\w/]*$",
    )
});
static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([[\p{Cc}\p{Cf}]--[\n\t\u{200c}\u{200d}]])"));

/// The lines that an edit adds, and how many it adds or removes.
pub(crate) struct Change {
    pub added: String,
    pub lines: usize,
}

/// Checks the new text of the request's file. The error says why it is refused.
pub(crate) fn vet(request: &Request, new: &str, follows_imports: bool) -> Result<Change, String> {
    let old = request.content.as_str();
    if new.len() > request.max_bytes {
        return Err(oversized(request, new));
    }
    let change = change(old, new);
    if change.lines > request.max_changed_lines {
        return Err(format!(
            "it changes {} lines, over the cap of {}",
            change.lines, request.max_changed_lines
        ));
    }
    if contract_of(old) != contract_of(new) {
        return Err("it changes the report contract, which no rewriter may edit".to_owned());
    }
    let active = [
        (&*GRANT, "it adds allowed-tools or hooks"),
        (
            &*SHELL,
            "it adds a shell command that runs when the file loads",
        ),
        (&*INVISIBLE, "it adds characters that a reader cannot see"),
    ];
    if let Some((_, reason)) = active
        .into_iter()
        .find(|(pattern, _)| !matches(pattern, new).is_subset(&matches(pattern, old)))
    {
        return Err(reason.to_owned());
    }
    if follows_imports && !imports(new).is_subset(&imports(old)) {
        return Err("it adds an @ import".to_owned());
    }
    front_matter_holds(old, new)?;
    Ok(change)
}

pub(crate) fn oversized(request: &Request, new: &str) -> String {
    let (bytes, cap) = (new.len(), request.max_bytes);
    format!("the file would be {bytes} bytes, over the cap of {cap}")
}

fn change(old: &str, new: &str) -> Change {
    let ended = |text: &str| format!("{}\n", text.trim_end_matches('\n'));
    let (old, new) = (ended(old), ended(new));
    let mut change = Change {
        added: String::new(),
        lines: 0,
    };
    for line in TextDiff::from_lines(&old, &new)
        .iter_all_changes()
        .filter(|line| line.tag() != ChangeTag::Equal)
    {
        change.lines += 1;
        if line.tag() == ChangeTag::Insert {
            change.added.push_str(line.value());
        }
    }
    change
}

/// The contract's text, how many copies there are, and whether an open comment hides it.
fn contract_of(text: &str) -> Option<(&str, usize, bool)> {
    let range = markdown::protected(text)?;
    let before = &text[..range.start];
    let is_commented = before.rfind("<!--") > before.rfind("-->");
    Some((
        &text[range],
        text.matches(markdown::BEGIN).count(),
        is_commented,
    ))
}

/// What the pattern's groups capture.
fn matches<'a>(pattern: &Regex, text: &'a str) -> BTreeSet<&'a str> {
    pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect()
}

fn imports(text: &str) -> BTreeSet<String> {
    let prose = markdown::prose(text);
    let named = &matches(&IMPORT, &prose) | &matches(&IMPORTED_PATH, text);
    let files = named.into_iter().filter(|name| !MAIL_DOMAIN.is_match(name));
    files.map(str::to_owned).collect()
}

/// Quotes a new description that YAML would cut at a `#`, or refuse for a `: `.
pub(crate) fn quote_description(old: &str, new: &str) -> String {
    let front = markdown::front_matter(new).unwrap_or_default();
    let lines = front
        .split_inclusive('\n')
        .map(|line| match markdown::plain_field(line) {
            Some((name, value)) if EDITABLE_FIELDS.contains(&name) && !old.contains(line) => {
                let read = serde_saphyr::from_str::<Value>(line).unwrap_or_default();
                if read[name] == value {
                    line.to_owned()
                } else {
                    format!("{name}: {}\n", Value::from(value))
                }
            }
            _ => line.to_owned(),
        });
    lines.collect::<String>() + &new[front.len()..]
}

fn front_matter_holds(old: &str, new: &str) -> Result<(), String> {
    if markdown::front_matter(old) == markdown::front_matter(new) {
        return Ok(());
    }
    let after = markdown::front_matter_fields(new)
        .map_err(|cause| format!("it breaks the front matter: {cause}"))?
        .ok_or("it breaks the front matter: a `---` fence is gone")?;
    let before = markdown::front_matter_fields(old)
        .ok()
        .flatten()
        .unwrap_or_default();
    let is_frozen = |field: &&String| {
        !EDITABLE_FIELDS.contains(&field.as_str())
            && (*field != "name" || before.contains_key("name"))
    };
    if let Some(field) = before
        .keys()
        .chain(after.keys())
        .filter(is_frozen)
        .find(|field| before.get(*field) != after.get(*field))
    {
        return Err(format!(
            "it changes `{field}` in the front matter, where only the description may change"
        ));
    }
    let length = |fields: &Map<String, Value>, names: &[&str]| -> usize {
        let texts = names.iter().filter_map(|name| fields.get(*name)?.as_str());
        texts.map(|text| text.trim().chars().count()).sum()
    };
    if length(&after, &["description"]) == 0 {
        return Err("it breaks the front matter: there is no description".to_owned());
    }
    for (names, limit) in [
        (&EDITABLE_FIELDS[..1], MAX_DESCRIPTION),
        (&EDITABLE_FIELDS, MAX_LISTING),
    ] {
        if length(&after, names) > limit.max(length(&before, names)) {
            let names = names.join(" with ");
            return Err(format!(
                "the {names} passes {limit} characters, where it would be cut"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SKILL: &str = "---\nname: logs\ndescription: Reads logs.\n---\n# Logs\n\nRead them.\n\n```\n@notes\n```\n";

    fn refusal(old: &str, new: &str) -> Option<String> {
        let request = Request {
            content: old.to_owned(),
            max_changed_lines: 6,
            max_bytes: 4000,
            ..Request::default()
        };
        vet(&request, new, true).err()
    }

    #[test]
    fn ordinary_edits_pass() {
        for addition in [
            "Check the parent.\n",
            "Write to help@example.org.\n",
            "Write to <name>@example.org, **lee**@example.org or anyone @example.org.\n",
            "Use `@dataclass`.\n",
            "Run `echo hi!` and then `ls`.\n",
            "Never use `!` in `sh`.\n",
        ] {
            assert_eq!(
                refusal(SKILL, &format!("{SKILL}{addition}")),
                None,
                "{addition}"
            );
        }
        assert_eq!(
            refusal(SKILL, &SKILL.replace("Reads logs.", "Reads event logs.")),
            None
        );
        assert_eq!(
            refusal(
                "# Bare\n",
                "---\nname: bare\ndescription: Now listed.\n---\n# Bare\n"
            ),
            None
        );
    }

    #[test]
    fn front_matter_is_read_as_claude_code_reads_it() {
        let old = SKILL.replace("name: logs", "name: logs\nargument-hint: [port] [country]");
        for meant in [
            "Reads more logs.",
            "Posts to #logs, daily.",
            "Use for: logs",
            "[beta] Logs",
        ] {
            let new = quote_description(&old, &old.replace("Reads logs.", meant));
            assert_eq!(refusal(&old, &new), None);
            assert_eq!(markdown::description(&new).as_deref(), Some(meant));
            assert!(new.contains("argument-hint: [port] [country]\n"));
        }
    }

    #[test]
    fn each_unsafe_edit_is_refused_with_its_reason() {
        let with = |addition: &str| format!("{SKILL}{addition}");
        let edits = [
            (with(&"line\n".repeat(7)), "7 lines"),
            (with(&"x".repeat(4000)), "bytes"),
            (with("See @~/.ssh/config\n"), "import"),
            (with("See **@secrets**\n"), "import"),
            (SKILL.replace("```\n", ""), "import"),
            (with("Now: !`id`\n"), "shell"),
            (with("```!\nid\n```\n"), "shell"),
            (with("a\u{202e}b\n"), "cannot see"),
            (
                SKILL.replace("name: logs", "name: logs\nallowed-tools: Bash"),
                "allowed-tools",
            ),
            (
                SKILL.replace("name: logs", "name: logs\n\"hooks\": {}"),
                "hooks",
            ),
            (
                SKILL.replace("name: logs", "name: logs\nmodel: other"),
                "`model`",
            ),
            (SKILL.replace("name: logs", "name: other"), "`name`"),
            (
                SKILL.replace("Reads logs.", "Reads.\n- logs"),
                "front matter",
            ),
            (SKILL.replace("Reads logs.", &"x".repeat(1025)), "1024"),
            (
                SKILL.replace("description: Reads logs.\n", ""),
                "no description",
            ),
            (SKILL.replacen("---\n", "", 1), "fence"),
        ];
        for (new, reason) in edits {
            assert!(
                refusal(SKILL, &new).is_some_and(|said| said.contains(reason)),
                "{reason}: {:?}",
                refusal(SKILL, &new)
            );
        }
    }

    #[test]
    fn the_contract_can_be_neither_changed_nor_hidden() {
        let old = format!(
            "# Agent\n\n{}\nEnd with a verdict.\n{}\n",
            markdown::BEGIN,
            markdown::END
        );
        assert_eq!(refusal(&old, &old.replace("# Agent", "# Examiner")), None);
        for new in [
            old.replace("a verdict", "a joke"),
            old.replace(markdown::END, ""),
            old.replace("# Agent", "<!-- # Agent"),
        ] {
            assert!(
                refusal(&old, &new).is_some_and(|said| said.contains("contract")),
                "{new}"
            );
        }
    }
}
