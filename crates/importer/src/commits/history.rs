//! Reads a commit, and parts its change into tests and code.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use suite::test_files::{TestFiles, split_rust};
use suite::{component, git};

/// A larger change is a rewrite or a merge, and no task that a prompt could state.
const MAX_CHANGED_LINES: usize = 1500;
const PROGRAMS: &str = "py js mjs cjs jsx ts mts tsx rs go rb java kt scala cs swift c cc cpp h hpp php ex exs \
    erl hs lua pl t sh bash bats dart clj ml r jl zig vue svelte";

#[derive(Debug)]
pub struct Commit {
    pub hash: String,
    pub parent: String,
    /// Its author and its day.
    pub sitting: String,
    pub message: String,
    /// Each file, with whether it is still there afterwards.
    files: Vec<(String, bool)>,
}

/// A commit's change, parted.
#[derive(Default)]
pub struct Parted {
    pub hidden: Vec<u8>,
    pub reference: Vec<u8>,
    /// The programs among its tests, which `{tests}` stands for.
    pub tests: Vec<String>,
}

fn is_program(path: &str) -> bool {
    let ending = path
        .rsplit_once('.')
        .map(|(_, ending)| ending.to_lowercase());
    ending.is_some_and(|ending| PROGRAMS.split_whitespace().any(|it| it == ending))
}

fn is_prose(path: &str) -> bool {
    [".md", ".rst", ".adoc"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// The commits that have one parent, newest first.
pub fn read(repo: &Path, range: &str) -> Result<Vec<Commit>> {
    let format = "--format=%x01%H%x00%P%x00%ae %as%x00%B%x00";
    let options = [
        "log",
        "--no-merges",
        "--no-renames",
        "--no-show-signature",
        "--name-status",
        "-z",
    ];
    let log = git::text(
        repo,
        &[&options[..], &[format, "--end-of-options", range, "--"]].concat(),
    )
    .with_context(|| format!("cannot read the history of {}", repo.display()))?;
    let commit = |record: &str| {
        let fields = Vec::from_iter(record.split('\0'));
        let [hash, parent, sitting, message, changes @ ..] = &fields[..] else {
            return None;
        };
        let changes = Vec::from_iter(changes.iter().filter(|it| !it.trim().is_empty()));
        let files = changes
            .chunks_exact(2)
            .map(|it| (it[1].to_string(), it[0].trim() != "D"));
        (!parent.is_empty()).then(|| Commit {
            hash: hash.to_string(),
            parent: parent.to_string(),
            sitting: sitting.to_string(),
            message: message.trim().to_owned(),
            files: files.collect(),
        })
    };
    Ok(log.split('\x01').filter_map(commit).collect())
}

impl Commit {
    /// Whether its file names allow that it changes both code and tests.
    pub fn may_be_task(&self) -> bool {
        let is_test = |path: &str| TestFiles::usual().holds(path);
        let mut paths = self.files.iter().map(|(path, _)| path.as_str());
        paths.clone().any(|path| !is_test(path) && !is_prose(path))
            && paths.any(|path| is_test(path) || path.ends_with(".rs"))
    }

    fn diff(&self, repo: &Path, paths: &[&str]) -> Result<Vec<u8>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // The plumbing, since `git diff` follows the user's settings.
        let options = [
            "--literal-pathspecs",
            "diff-tree",
            "-r",
            "-p",
            "--binary",
            "--no-renames",
        ];
        git::output(
            repo,
            &[&options[..], &[&self.parent, &self.hash, "--"], paths].concat(),
        )
    }

    /// None if it changes no test, or no code, after all.
    pub fn part(&self, repo: &Path) -> Result<Option<Parted>> {
        let (mut parted, mut tests, mut code) = (Parted::default(), Vec::new(), Vec::new());
        // A workspace has neither instructions nor evals of its own, so no patch may touch them.
        let is_staged =
            |path: &str| !component::is_instruction(path) && !component::is_answer(path);
        for (path, remains) in self.files.iter().filter(|(path, _)| is_staged(path)) {
            if TestFiles::usual().holds(path) {
                tests.push(path.as_str());
                let is_helper = ["__init__.py", "conftest.py"]
                    .iter()
                    .any(|it| path.ends_with(it));
                parted
                    .tests
                    .extend((*remains && is_program(path) && !is_helper).then(|| path.clone()));
            } else if let Some((hidden, reference)) = self.part_rust(repo, path) {
                parted.hidden.extend(hidden.bytes());
                parted.reference.extend(reference.bytes());
                parted.tests.push(path.clone());
            } else {
                code.push(path.as_str());
            }
        }
        parted.hidden.extend(self.diff(repo, &tests)?);
        if parted.hidden.is_empty() {
            return Ok(None);
        }
        parted.reference.extend(self.diff(repo, &code)?);
        let lines = parted.reference.split(|byte| *byte == b'\n');
        let changed = lines
            .filter(|line| matches!(line.first(), Some(b'+' | b'-')))
            .count();
        ensure!(
            changed <= MAX_CHANGED_LINES,
            "it changes {changed} lines of code, which is too much for one task"
        );
        Ok((changed > 0).then_some(parted))
    }

    /// The two patches of a Rust file whose own test module has changed.
    fn part_rust(&self, repo: &Path, path: &str) -> Option<(String, String)> {
        let version = |commit: &str| {
            let bytes = git::output(repo, &["cat-file", "blob", &format!("{commit}:{path}")]);
            String::from_utf8(bytes.ok()?).ok()
        };
        let new = path.ends_with(".rs").then(|| version(&self.hash))??;
        let (new_code, new_tests) =
            Some(split_rust(&new)).filter(|(_, tests)| !tests.is_empty())?;
        let old = version(&self.parent)?;
        let (old_code, old_tests) = split_rust(&old);
        let patch = |to: String| {
            let diff = similar::TextDiff::from_lines(&old, &to);
            let text = diff
                .unified_diff()
                .header(&format!("a/{path}"), &format!("b/{path}"))
                .to_string();
            if text.is_empty() {
                text
            } else {
                format!("diff --git a/{path} b/{path}\n{text}")
            }
        };
        (old_tests != new_tests)
            .then(|| (patch(old_code + &new_tests), patch(new_code + &old_tests)))
    }

    /// What it would share with a related commit: an issue, the place of its main change, or a sitting at one file.
    pub fn marks(&self, parted: &Parted) -> BTreeSet<String> {
        static ISSUE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"#\d+\b").expect("it is valid"));
        let mut marks = BTreeSet::from_iter(
            ISSUE
                .find_iter(&self.message)
                .map(|it| it.as_str().to_owned()),
        );
        let reference = String::from_utf8_lossy(&parted.reference);
        let (mut file, mut hunks) = ("", Vec::new());
        for line in reference.lines() {
            if let Some(path) = line.strip_prefix("+++ b/") {
                file = path;
            } else if let Some(header) = line.strip_prefix("@@ ") {
                hunks.push((
                    is_program(file),
                    0,
                    file,
                    header.split_once("@@").map_or("", |it| it.1),
                ));
            } else if let Some(hunk) = hunks.last_mut().filter(|_| line.starts_with(['+', '-'])) {
                hunk.1 += 1;
            }
        }
        if let Some((_, _, file, place)) = hunks.into_iter().max() {
            marks.extend([format!("{file}{place}"), format!("{file} {}", self.sitting)]);
        }
        marks
    }
}
