//! A world as a real suite, with a `command` agent, scorer and rewriter.
//!
//! An edit is a line of JSON in an instruction file. The agent's report is its score and its words, and
//! the scorer passes those on. A scorer's program gives no parts, so those are in play only in memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::lab::EDIT_BYTES;
use crate::{Edit, World};

/// The instructions that a world starts with.
pub(crate) fn files(world: World) -> Vec<(String, String)> {
    let body = "# Notes\n\nBe thorough.\n";
    let skill = |skill| {
        (
            format!("skills/s{skill}/SKILL.md"),
            format!("---\nname: s{skill}\ndescription: Skill {skill}.\n---\n{body}"),
        )
    };
    match world.skills() {
        1 => vec![("CLAUDE.md".to_owned(), body.to_owned())],
        skills => (0..skills).map(skill).collect(),
    }
}

/// Gives the suite's file.
pub fn write_suite(
    world: World,
    cases: usize,
    runs: u32,
    program: &Path,
    folder: &Path,
) -> Result<PathBuf> {
    let write = |path: &str, text: String| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(&path, text).map(|()| path)
    };
    let command = |role| json!(["./simulator", role, world.kind, world.seed.to_string()]);
    let mut lines = String::new();
    for case in 0..cases {
        let split = if World::is_held_out(case) {
            "holdout"
        } else {
            "train"
        };
        let prompt = format!("Do task {case}.");
        let line = json!({"id": format!("case{case}"), "prompt": prompt, "split": split, "guard": world.is_guard(case)});
        lines += &format!("{line}\n");
        write(
            &format!("keys/case{case}.json"),
            json!({"command": command("scorer")}).to_string(),
        )?;
    }
    write("cases.jsonl", lines)?;
    for (path, text) in files(world) {
        write(&format!("instructions/{path}"), text)?;
    }
    fs::copy(program, folder.join("simulator"))?;
    let config = json!({
        "artifacts": "instructions",
        "cases": "cases.jsonl",
        "keys": "keys",
        "agent": {"kind": "command", "command": command("agent")},
        "rewriter": {"kind": "command", "command": command("rewriter")},
        "budget": {"runs": runs},
    });
    Ok(write("siftloop.yaml", config.to_string())?)
}

/// The edits in a folder that is laid out like `SIFTLOOP_ARTIFACTS`.
pub fn read_edits(world: World, folder: &Path) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (path, _) in files(world) {
        edits.extend(edits_in(&fs::read_to_string(folder.join(path))?));
    }
    Ok(edits)
}

fn edits_in(text: &str) -> Vec<Edit> {
    text.lines()
        .filter_map(|line| serde_json::from_str(line.trim_end_matches('.')).ok())
        .collect()
}

pub(crate) fn number_in(text: &str) -> Result<usize> {
    let digits = text.chars().filter(char::is_ascii_digit);
    Ok(digits.collect::<String>().parse()?)
}

/// One run: stream-json with skill loads in a world of skills, and otherwise the plain report.
pub fn agent(world: World) -> Result<String> {
    let case = number_in(&env::var("SIFTLOOP_CASE")?)?;
    let edits = read_edits(world, Path::new(&env::var("SIFTLOOP_ARTIFACTS")?))?;
    let run = world.run(&edits, case, env::var("SIFTLOOP_SEED")?.parse()?);
    let report = format!("{} {}", run.score, run.words);
    if world.skills() == 1 {
        return Ok(report);
    }
    let mut events = vec![json!({"type": "system", "subtype": "init"})];
    for skill in world.loads(case) {
        let id = format!("load{skill}");
        let call = json!({"type": "tool_use", "id": id, "name": "Skill", "input": {"skill": format!("s{skill}")}});
        let result =
            json!({"type": "tool_result", "tool_use_id": id, "content": "Launching skill"});
        events.push(
            json!({"type": "assistant", "message": {"role": "assistant", "content": [call]}}),
        );
        events.push(json!({"type": "user", "message": {"role": "user", "content": [result]}}));
    }
    events
        .push(json!({"type": "result", "subtype": "success", "is_error": false, "result": report}));
    Ok(events.iter().map(|event| format!("{event}\n")).collect())
}

pub fn scorer(input: &str) -> Result<String> {
    let run: Value = serde_json::from_str(input)?;
    let report = run["report"].as_str().context("the run lacks a report")?;
    let (score, words) = report.split_once(' ').unwrap_or((report, ""));
    Ok(json!({"score": score.trim().parse().unwrap_or(0.0), "feedback": words}).to_string())
}

/// The file's new text. What the edit does is settled by a hash of the whole request.
pub fn rewriter(world: World, input: &str) -> Result<String> {
    let request: Value = serde_json::from_str(input)?;
    let field = |name: &str| request[name].as_str().context("the request lacks a field");
    let failures = request["failures"].as_array().into_iter().flatten();
    let shown = Vec::from_iter(failures.filter_map(|it| number_in(it["prompt"].as_str()?).ok()));
    if shown.is_empty() {
        return Ok(String::new());
    }
    let (content, mut hasher) = (field("content")?, DefaultHasher::new());
    input.hash(&mut hasher);
    let earlier = edits_in(content);
    let number = match world.kind {
        crate::Kind::OneEdit => {
            (1 + earlier.len() + request["rejected"].as_array().map_or(0, Vec::len)) as u64
        }
        _ => hasher.finish() % 1_000_000,
    };
    let edit = world.propose(
        &earlier,
        number_in(field("artifact")?).unwrap_or(0),
        &shown,
        number,
    );
    let width = EDIT_BYTES as usize;
    Ok(format!(
        "{content}{:.<width$}\n",
        serde_json::to_string(&edit)?
    ))
}
