//! What the user said in a saved session, in each agent program's own format.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// What Claude Code writes when the user stops it, and when they refuse a tool with a reason.
const INTERRUPTED: &str = "[Request interrupted by user";
const REFUSED: &str = "the user said:";

#[derive(Debug, Default)]
pub struct Session {
    pub turns: Vec<Turn>,
    pub folder: Option<PathBuf>,
    /// The commit that it began at, if the program notes that, and when it began.
    pub commit: Option<String>,
    pub began: Option<String>,
    pub damaged_lines: usize,
}

#[derive(Debug)]
pub struct Turn {
    pub text: String,
    /// The user stopped the agent in order to say it.
    pub interrupts: bool,
}

fn first<'a>(event: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers
        .iter()
        .find_map(|pointer| event.pointer(pointer)?.as_str())
}

/// The content of an event that the user may have typed.
fn users_content(event: &Value) -> Option<&Value> {
    let flags = ["isMeta", "isSidechain", "isCompactSummary", "isSynthetic"];
    let content = match event["type"].as_str() {
        _ if flags.iter().any(|flag| event[flag] == true) => return None,
        // Claude Code, and Gemini CLI.
        Some("user") => event
            .pointer("/message/content")
            .unwrap_or(&event["content"]),
        // Codex.
        Some("response_item") if event["payload"]["role"] == "user" => &event["payload"]["content"],
        // Copilot CLI.
        Some("user.message") => &event["data"]["content"],
        // OpenCode.
        _ if event["info"]["role"] == "user" => &event["parts"],
        _ => return None,
    };
    Some(content)
}

/// The text without what the program added to it. A slash command is given as it was typed.
fn typed(text: &str) -> String {
    static ADDED: LazyLock<Regex> = LazyLock::new(|| {
        let tags = r"system-reminder|command-message|local-command-\w+|ide_\w+|bash-\w+|task-notification|environment_context|user_instructions|session_context|turn_aborted|skill";
        let pattern = format!(
            r"(?s)<(?:{tags})>.*?</(?:{tags})>|</?command-(?:name|args)>|\A# AGENTS\.md instructions.*"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let plain = ADDED.replace_all(text, "");
    match text.contains("<command-name>") {
        true if text.contains("<command-args></") || !text.contains("<command-args>") => {
            String::new()
        }
        true => Vec::from_iter(plain.split_whitespace()).join(" "),
        false => plain.trim().to_owned(),
    }
}

impl Session {
    /// From JSON lines, or from one object that lists its `messages`.
    pub fn read(text: &str) -> Self {
        let mut session = Self::default();
        let (mut seen, mut interrupts) = (HashSet::new(), false);
        let mut take = |event: &Value| {
            session.note_start(event);
            let Some(content) = users_content(event) else {
                return;
            };
            // A resumed session repeats events.
            if first(event, &["/uuid", "/id"]).is_some_and(|id| !seen.insert(id.to_owned())) {
                return;
            }
            let mut texts = Vec::from_iter(content.as_str().map(typed));
            for block in content
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| it["synthetic"] != true)
            {
                let result = first(block, &["/content", "/content/0/text"])
                    .filter(|_| block["is_error"] == true);
                let refusal = result.and_then(|it| it.split_once(REFUSED));
                interrupts |= refusal.is_some();
                texts.extend(refusal.map(|it| it.1).or(block["text"].as_str()).map(typed));
            }
            interrupts |= texts.iter().any(|it| it.starts_with(INTERRUPTED));
            texts.retain(|it| !it.is_empty() && !it.starts_with(INTERRUPTED));
            if !texts.is_empty() {
                let interrupts = std::mem::take(&mut interrupts);
                session.turns.push(Turn {
                    text: texts.join("\n\n"),
                    interrupts,
                });
            }
        };
        let mut damaged = 0;
        match serde_json::from_str::<Value>(text) {
            Ok(whole) => {
                take(&whole);
                whole["messages"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .for_each(take);
            }
            Err(_) => {
                for line in text.lines().filter(|line| !line.trim().is_empty()) {
                    serde_json::from_str(line).map_or_else(|_| damaged += 1, |event| take(&event));
                }
            }
        }
        Self {
            damaged_lines: damaged,
            ..session
        }
    }

    fn note_start(&mut self, event: &Value) {
        let folder = first(
            event,
            &[
                "/cwd",
                "/payload/cwd",
                "/data/context/cwd",
                "/info/directory",
            ],
        );
        let commit = first(
            event,
            &["/payload/git/commit_hash", "/data/context/headCommit"],
        );
        let seconds = event["info"]["time"]["created"]
            .as_u64()
            .map(|ms| format!("@{}", ms / 1000));
        let began = first(event, &["/timestamp"]).map(str::to_owned).or(seconds);
        self.folder = self.folder.take().or(folder.map(PathBuf::from));
        self.commit = self.commit.take().or(commit.map(str::to_owned));
        self.began = self.began.take().or(began);
    }
}
