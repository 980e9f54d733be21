//! Which result `apply` adopts and `revert` undoes, and the commit that records it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use suite::paths::real;

use crate::journal::{Applied, Body, Entry, Loop, Outcome, Target};
use crate::project::{Project, stored_artifacts};

/// The loop with this number. By default it is the last proven one that is still waiting to be
/// applied, and otherwise the last.
pub fn choose(project: &Project, number: Option<usize>) -> Result<&Loop> {
    let history = &project.journal.history;
    if let Some(number) = number {
        let count = history.loops.len();
        return (history.loops.get(number.wrapping_sub(1))).with_context(|| {
            format!("there is no loop {number}; the ledger has {count}, counted from 1")
        });
    }
    let last_target = if project.suite.config.live.is_some() {
        Target::Live
    } else {
        Target::Suite
    };
    let adopted = history
        .applied
        .iter()
        .rfind(|it| it.target == last_target || it.revert);
    let since = history
        .loops
        .iter()
        .rev()
        .take_while(|it| adopted.is_none_or(|adopted| adopted.row < it.started.row));
    let mut proven = since.filter(|it| it.outcome() == Outcome::Proven);
    let is_waiting = |past: &&Loop| {
        let planned = changes_of(project, past).and_then(|changes| project.plan(&changes));
        planned.is_ok_and(|planned| planned.is_ok_and(|planned| !planned.is_empty()))
    };
    proven.find(is_waiting).map_or_else(|| history.latest(), Ok)
}

/// What brings the suite's files, and then the live ones, to exactly a loop's candidate.
pub fn changes_of(project: &Project, past: &Loop) -> Result<Vec<Applied>> {
    let start = stored_artifacts(&project.store, past.start()?)?;
    let candidate = stored_artifacts(&project.store, past.candidate()?)?;
    let mut changes = vec![project.change(Target::Suite, &start, &candidate, past.outcome())?];
    if project.suite.config.live.is_some() {
        let copied = crate::live::last_known(&project.journal.history, &project.store)?;
        let live = stored_artifacts(&project.store, copied.unwrap_or(start.digest()))?;
        // What was dropped from the copy before the loop is never deleted from the live folder.
        let live = live.without(|path| {
            !start.files().contains_key(path) && !candidate.files().contains_key(path)
        });
        changes.push(project.change(Target::Live, &live, &candidate, past.outcome())?);
    }
    Ok(changes)
}

/// The changes that undo the last applied result.
pub fn reversal(project: &Project) -> Vec<Applied> {
    let last_in = |target| project.journal.history.in_force(target).last().copied();
    let in_suite = last_in(Target::Suite);
    let in_live =
        last_in(Target::Live).filter(|live| in_suite.is_none_or(|suite| live.row > suite.row));
    let undo = |applied: &Entry<Applied>| Applied {
        from: applied.to,
        to: applied.from,
        revert: true,
        ..applied.body.clone()
    };
    Vec::from_iter(in_live.into_iter().chain(in_suite).map(undo))
}

/// Commits to the repository that holds the instructions, and gives the commit's short name.
pub fn commit(project: &Project, files: &[String], chosen: &Loop) -> Result<String> {
    let outcome = chosen.outcome();
    let git = |words: &[&str], paths: &[PathBuf]| -> Result<String> {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        let arguments: Vec<&str> = words
            .iter()
            .copied()
            .chain(paths.iter().map(|path| &**path))
            .collect();
        let output = suite::git::output(project.suite.layout.root(), &arguments)
            .context("the result is applied, but git could not commit it")?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    };
    let top = fs_err::canonicalize(git(&["rev-parse", "--show-toplevel"], &[])?)?;
    let records = [
        project.suite.config.ledger.clone(),
        project.suite.lock_path(),
    ];
    let belongs = |path: &PathBuf| {
        path.starts_with(&top)
            && git(
                &["check-ignore", "--quiet", "--"],
                std::slice::from_ref(path),
            )
            .is_err()
    };
    let edited = files
        .iter()
        .map(|path| real(&project.suite.layout.locate(path)));
    let paths: Vec<_> = edited
        .chain(records.iter().map(|path| real(path)).filter(belongs))
        .collect();
    git(&["--literal-pathspecs", "add", "--"], &paths)?;
    if !git(
        &["--literal-pathspecs", "status", "--porcelain", "--"],
        &paths,
    )?
    .is_empty()
    {
        let subject = format!("Apply siftloop's {outcome} edit to the instructions");
        let body = chosen
            .certificates
            .last()
            .map_or("No certificate was made.".to_owned(), |certified| {
                certified.summary()
            });
        git(
            &[
                "--literal-pathspecs",
                "commit",
                "--quiet",
                "-m",
                &subject,
                "-m",
                &body,
                "--",
            ],
            &paths,
        )?;
    }
    git(&["rev-parse", "--short", "HEAD"], &[])
}
