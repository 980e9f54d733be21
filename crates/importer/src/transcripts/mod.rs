//! Drafts from an agent's saved sessions. A session's first request is the prompt, and each time that
//! the user had to correct the agent on it is a statement of the rubric.

mod said;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use regex::Regex;
use rewriter::leaks::redact;
use suite::{Digest, Workspace, git, paths, text};

use crate::{Candidate, Intake};
use said::{Session, Turn};

/// Where Claude Code, Codex, Gemini CLI and Copilot CLI keep their sessions, under the home folder.
const USUAL_FOLDERS: [&str; 4] = [
    ".claude/projects",
    ".codex/sessions",
    ".gemini/tmp",
    ".copilot/session-state",
];
const UNCORRECTED: &str = "The answer does all that the prompt asks for.";

/// Adds up to `limit` drafts: the corrected sessions first, and of each sort the newest.
pub fn import(intake: &mut Intake, place: Option<&Path>, limit: usize) -> Result<()> {
    let home = std::env::home_dir().unwrap_or_default();
    let places = place.map_or(USUAL_FOLDERS.map(|it| home.join(it)).to_vec(), |it| {
        vec![it.to_owned()]
    });
    let is_session = |file: &PathBuf| {
        file.extension()
            .is_some_and(|ending| ending == "jsonl" || ending == "json")
            && !file
                .parent()
                .is_some_and(|folder| folder.ends_with("subagents"))
    };
    let files = places
        .iter()
        .flat_map(|it| paths::files(it))
        .map(|(_, file)| file);
    let files = Vec::from_iter(files.filter(is_session));
    ensure!(
        !files.is_empty(),
        "there is no saved session in {}; name the folder that holds them",
        Vec::from_iter(places.iter().map(|it| it.display().to_string())).join(", ")
    );
    let read = |file: &PathBuf| anyhow::Ok(Session::read(&text::read(file, trace::MAX_BYTES)?));
    let read: Vec<_> = files.par_iter().map(read).collect();
    let mut sessions = Vec::new();
    for (file, session) in files.iter().zip(read) {
        let source = file.display().to_string();
        match session {
            Ok(session) if session.turns.is_empty() => {
                intake.skip(&source, "it holds nothing that a user typed")
            }
            Ok(session) => sessions.push((corrections(&session.turns), session, source)),
            Err(error) => intake.skip(&source, error),
        }
    }
    let rank = |it: &(Vec<String>, Session, String)| (!it.0.is_empty(), it.1.began.clone());
    sessions.sort_by_cached_key(|it| std::cmp::Reverse(rank(it)));
    for (corrections, session, source) in sessions {
        if intake.added() >= limit {
            intake.skip(&source, format!("the limit of {limit} drafts was reached"));
            continue;
        }
        if session.damaged_lines > 0 {
            intake.note(
                &source,
                format!("{} of its lines are no JSON", session.damaged_lines),
            );
        }
        let prompt = redact(&session.turns[0].text);
        let id = format!(
            "session-{}",
            Digest::of_json(&(&prompt, &corrections)).short()
        );
        if intake.has(&id) {
            intake.skip(&source, format!("the suite has it already, as `{id}`"));
            continue;
        }
        let later = session.turns.len() - 1 - corrections.len();
        if later > 0 {
            intake.note(
                &source,
                format!(
                    "{later} later message(s) are left out, since they rest on the conversation"
                ),
            );
        }
        let mut candidate = Candidate::new(source, &id, &prompt);
        candidate.line.draft = true;
        candidate.line.workspace = workspace(&session);
        candidate.line.rubric = corrections;
        candidate.line.rubric.extend(
            candidate
                .line
                .rubric
                .is_empty()
                .then(|| UNCORRECTED.to_owned()),
        );
        intake.add(candidate)?;
    }
    Ok(())
}

/// The statements from the corrections that follow the first request, up to the next request.
fn corrections(turns: &[Turn]) -> Vec<String> {
    static OBJECTS: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"\A\W*(?:no+\b|nope|not\b|wrong|wait\b|stop\b|actually|but\b|never\b|always\b|undo|revert|why did|(?:please )?(?:don.?t|do not))";
        let anywhere = r"\b(?:(?:that|this|it)(?:.s| is| was) (?:not|wrong|incorrect|too)|(?:i|we) (?:said|told you|asked|meant|wanted|never|always|don.?t)|not what i|you (?:forgot|missed|broke|ignored|didn.?t|did not|should|must|were supposed)|instead|rather than|(?:does|did)(?:n.?t| not) work|still (?:fail|broken|wrong|not|doesn)\w*|should(?:n.?t| not| have| be)|too (?:long|short|verbose)|try again)\b|, not \w";
        Regex::new(&format!("(?i){opening}|{anywhere}")).expect("the pattern is valid")
    });
    static AGREES: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i)\A\W*(?:(?:yes|ok|okay|sure|continue|go on|go ahead|proceed|please|do it)\W*)+\z|\A\W*(no (?:problem|worries|thanks)|not bad|thanks|thank you|great|perfect)\b";
        Regex::new(words).expect("the pattern is valid")
    });
    let is_correction = |turn: &&Turn| {
        let is_content = AGREES.is_match(&turn.text) && !turn.text.contains(" but ");
        !is_content && (turn.interrupts || OBJECTS.is_match(&text::clip(&turn.text, 600)))
    };
    let goes_on = |turn: &&Turn| {
        AGREES
            .captures(&turn.text)
            .is_none_or(|it| it.get(1).is_some())
    };
    let statement = |turn: &Turn| {
        let words =
            Vec::from_iter(redact(&turn.text).split_whitespace().map(str::to_owned)).join(" ");
        format!(
            "The user would have no cause to say: \"{}\"",
            text::clip(&words, 600)
        )
    };
    turns
        .iter()
        .skip(1)
        .filter(goes_on)
        .take_while(is_correction)
        .map(statement)
        .collect()
}

/// The session's repository as it was then, if this machine still has it.
fn workspace(session: &Session) -> Option<Workspace> {
    let repo = git::text(session.folder.as_ref()?, &["rev-parse", "--show-toplevel"]).ok()?;
    let before = format!("--before={}", session.began.as_deref().unwrap_or("now"));
    let arguments = match &session.commit {
        Some(commit) => vec!["--end-of-options", commit],
        None => vec![before.as_str(), "HEAD"],
    };
    let rev = git::text(
        repo.as_ref(),
        &[&["rev-list", "-1"], &arguments[..]].concat(),
    )
    .ok()?;
    (!rev.is_empty()).then(|| Workspace::Repository {
        repo: repo.into(),
        rev,
    })
}
