//! `siftloop init`: the starter suite, or a suite around a copy of the user's own instructions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use serde::Serialize;
use suite::{Artifacts, Layout, Store, text};
use walkdir::WalkDir;

use orchestrator::apply::note_live_copy;

const COPY: &str = "instructions";
const LISTED: usize = 20;

/// Start a suite: the forensic starter, or one around your own skill
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop init && siftloop loop\n  siftloop init tune --from ~/.claude/skills/review"
)]
pub struct Args {
    /// Where to put it [default: beside --suite, which is here]
    dir: Option<PathBuf>,
    /// Copy the instructions of this skill, project or ~/.claude; that folder changes only on `apply`
    #[arg(long, value_name = "SKILL_OR_PROJECT")]
    from: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Made {
    suite: PathBuf,
    cases: usize,
    held_out: usize,
    copied: Vec<String>,
    left_out: Vec<String>,
    /// Paths in the instructions that a sandboxed run will not find.
    will_break: Vec<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let beside_suite = common
        .suite
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let dir = args
        .dir
        .as_deref()
        .or(beside_suite)
        .unwrap_or(Path::new("."));
    let made = match &args.from {
        Some(source) => around(dir, source)?,
        #[cfg(feature = "forensics")]
        None => {
            let suite = pack::forge::starter(dir, &common.registry)?;
            Made {
                cases: suite.cases.len(),
                held_out: suite.split(suite::Split::Holdout).count(),
                suite: suite.file,
                ..Made::default()
            }
        }
        #[cfg(not(feature = "forensics"))]
        None => {
            anyhow::bail!("this build has no starter suite; name your instructions with --from")
        }
    };
    ignore_store(dir)?;
    common.emit(&made, || describe(&made, dir))?;
    Ok(Exit::Done)
}

fn ignore_store(dir: &Path) -> Result<()> {
    let path = dir.join(".gitignore");
    let mut rules = if path.exists() {
        fs_err::read(&path)?
    } else {
        Vec::new()
    };
    if !text::decode(&rules)
        .lines()
        .any(|rule| rule.trim().trim_matches('/') == Store::FOLDER)
    {
        rules.extend(
            if rules.last().is_some_and(|last| *last != b'\n') {
                "\n.siftloop/\n"
            } else {
                ".siftloop/\n"
            }
            .bytes(),
        );
        suite::atomic::write(&path, rules)?;
    }
    Ok(())
}

fn around(dir: &Path, source: &Path) -> Result<Made> {
    let is_main_file = source.is_file()
        && source
            .file_name()
            .is_some_and(|name| name == "SKILL.md" || name == "CLAUDE.md");
    let source = std::path::absolute(source)?;
    let layout = Layout::of(source.parent().filter(|_| is_main_file).unwrap_or(&source))?;
    let live = layout.root();
    ensure!(
        !layout.is_empty(),
        "{} holds no instructions; name a skill's folder, or one with CLAUDE.md, skills/ or .claude/skills/",
        live.display()
    );
    for part in ["siftloop.yaml", COPY, "cases.jsonl", "keys"].map(|part| dir.join(part)) {
        ensure!(
            part.symlink_metadata().is_err(),
            "{} already exists, and siftloop overwrites nothing; name a new folder",
            part.display()
        );
    }
    // A link in a skill must not bring in the history or settings that lie beside the skills.
    let homes = [live.to_owned(), live.join(".claude")]
        .into_iter()
        .filter(|_| !live.join("SKILL.md").exists());
    let private: Vec<_> = homes
        .flat_map(|home| {
            [
                ".credentials.json",
                "history.jsonl",
                "projects",
                "settings.json",
                "settings.local.json",
            ]
            .map(|name| suite::paths::real(&home.join(name)))
        })
        .collect();
    let found = layout.read(&private)?;
    let holds_secret = |path: &str| {
        found
            .text(path)
            .is_some_and(|text| rewriter::leaks::redact(&text) != text)
    };
    if let Some(path) = found.editable().find(|path| {
        (*path == Artifacts::GLOBAL || path.ends_with("/SKILL.md")) && holds_secret(path)
    }) {
        let path = layout.locate(path);
        anyhow::bail!(
            "{0} holds what looks like a credential, which would be copied and sent to the rewriter; `siftloop leak-scan {0}` shows where; move it to an environment variable",
            path.display()
        );
    }
    let copied = found.without(|path| {
        holds_secret(path)
            || path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with(".env"))
    });
    let left_out = left_out(&layout, &copied)?;

    copied.write_to(&dir.join(COPY))?;
    fs_err::create_dir_all(dir.join("keys"))?;
    fs_err::write(dir.join("cases.jsonl"), "")?;
    note_live_copy(&Store::open(&dir.join(Store::FOLDER))?, &copied)?;
    let file = dir.join("siftloop.yaml");
    fs_err::write(
        &file,
        format!(
            include_str!("init.yaml"),
            copy = COPY,
            live = serde_json::to_string(live)?
        ),
    )?;
    Ok(Made {
        suite: fs_err::canonicalize(file)?,
        copied: copied.files().keys().cloned().collect(),
        left_out,
        will_break: will_break(&copied, live),
        ..Made::default()
    })
}

/// Everything in the source that was not copied; a folder stands for all that is in it.
fn left_out(layout: &Layout, copied: &Artifacts) -> Result<Vec<String>> {
    let files: BTreeSet<_> = copied
        .files()
        .keys()
        .map(|path| layout.locate(path))
        .collect();
    let taken: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors()).collect();
    let mut names = Vec::new();
    let mut entries = WalkDir::new(layout.root())
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        if !taken.contains(entry.path()) {
            let is_folder = entry.file_type().is_dir();
            names.push(format!(
                "{}{}",
                entry.path().strip_prefix(layout.root())?.display(),
                if is_folder { "/" } else { "" }
            ));
            if is_folder {
                entries.skip_current_dir();
            }
        }
    }
    Ok(names)
}

fn will_break(copied: &Artifacts, live: &Path) -> Vec<String> {
    let live = live.to_string_lossy();
    let outside = [
        "~/",
        "$HOME/",
        "${HOME}/",
        "/home/",
        "/Users/",
        "/root/",
        "/mnt/",
        "/media/",
        "/cases/",
        ".claude/",
        "./.claude/",
        "../../",
        &live,
    ];
    let mut found = Vec::new();
    for path in copied.files().keys() {
        let text = copied
            .text(path)
            .filter(|text| !text.contains('\0'))
            .unwrap_or_default();
        for (number, line) in (1..).zip(text.lines()) {
            for word in line.split(|c: char| c.is_whitespace() || "`'\"()[]<>=,;".contains(c)) {
                let import = word
                    .strip_prefix('@')
                    .filter(|rest| path == Artifacts::GLOBAL && rest.contains(['/', '.']));
                let is_lost_import = import.is_some_and(|rest| {
                    !copied.files().contains_key(rest.trim_start_matches("./"))
                });
                if is_lost_import || outside.iter().any(|start| word.starts_with(start)) {
                    found.push(format!("{path}:{number}: {word}"));
                }
            }
        }
    }
    found
}

fn describe(made: &Made, dir: &Path) -> String {
    let enter = if dir == Path::new(".") {
        String::new()
    } else {
        format!("cd {}; ", dir.display())
    };
    if made.copied.is_empty() {
        return format!(
            "Wrote {}: Protocol SIFT and {} forged cases, {} of them held out.\nNext: {enter}siftloop loop (free: its agent is the rule-based baseline)",
            made.suite.display(),
            made.cases,
            made.held_out
        );
    }
    let list = |title: &str, items: &[String]| {
        let more = (items.len() > LISTED)
            .then(|| format!("and {} more (--json lists all)", items.len() - LISTED));
        let lines: String = items
            .iter()
            .take(LISTED)
            .chain(&more)
            .map(|item| format!("  {item}\n"))
            .collect();
        if items.is_empty() {
            lines
        } else {
            format!("{title}\n{lines}")
        }
    };
    format!(
        "Wrote {}.\n{}{}{}Next: {enter}add cases with `siftloop case add` (ten to try it, thirty or more for proof), then run `siftloop doctor` and `siftloop loop --max-usd 50`.",
        made.suite.display(),
        list(&format!("Copied to {COPY}/:"), &made.copied),
        list(
            "Left out, as not instructions or as secrets:",
            &made.left_out
        ),
        list(
            "These paths will break in a run, which has its own home; make them relative to the skill, or open them with `sandbox.read`:",
            &made.will_break
        ),
    )
}
