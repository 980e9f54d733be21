//! Which result `apply` adopts and `revert` undoes, and the commit that records it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use suite::Artifacts;
use suite::paths::real;

use crate::journal::{Applied, Body, Entry, Loop, Outcome, Target};
use crate::project::{Project, stored_artifacts};
use crate::weave::Edits;

/// A loop's candidate, or some of its edits.
pub struct Selection {
    pub artifacts: Artifacts,
    /// A certificate holds for the whole candidate only.
    pub outcome: Outcome,
    pub is_whole: bool,
}

/// The start of a loop with the edits of these laps, or else with all that it kept.
pub fn select(project: &Project, past: &Loop, only: Option<&[usize]>) -> Result<Selection> {
    let kept = past.kept_by_lap().pop().unwrap_or_default();
    if let Some(lap) = only.into_iter().flatten().find(|lap| !kept.contains(lap)) {
        bail!("lap {lap} kept no edit; those that did are {kept:?}");
    }
    let Some(laps) = only.filter(|laps| kept.iter().any(|lap| !laps.contains(lap))) else {
        let artifacts = stored_artifacts(&project.store, past.candidate()?)?;
        return Ok(Selection {
            artifacts,
            outcome: past.outcome(),
            is_whole: true,
        });
    };
    let ever_kept = past.kept_by_lap().concat();
    let edits = Edits::of(&project.store, past, |lap| ever_kept.contains(&lap))?;
    for (lap, overlap) in edits.overlaps.iter().filter(|it| laps.contains(it.0)) {
        ensure!(
            overlap.repeats.is_none(),
            "lap {lap} repeats an earlier edit, and cannot be applied on its own"
        );
        if let Some(needed) = overlap.needs.iter().find(|it| !laps.contains(it)) {
            bail!("the edit of lap {lap} changes the text of lap {needed}; take both, or neither");
        }
    }
    let artifacts = edits.mix(laps);
    project.store.put_artifacts(&artifacts)?;
    Ok(Selection {
        artifacts,
        outcome: Outcome::Unproven,
        is_whole: false,
    })
}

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
        let planned = select(project, past, None)
            .and_then(|all| changes_of(project, past, &all))
            .and_then(|changes| project.plan(&changes));
        planned.is_ok_and(|planned| planned.is_ok_and(|planned| !planned.is_empty()))
    };
    proven.find(is_waiting).map_or_else(|| history.latest(), Ok)
}

/// What brings the suite's files, and then the live ones, to exactly what was selected.
pub fn changes_of(project: &Project, past: &Loop, selected: &Selection) -> Result<Vec<Applied>> {
    let start = stored_artifacts(&project.store, past.start()?)?;
    let candidate = &selected.artifacts;
    let mut changes = vec![project.change(Target::Suite, &start, candidate, selected.outcome)?];
    if project.suite.config.live.is_some() {
        let copied = crate::live::last_known(&project.journal.history, &project.store)?;
        let live = stored_artifacts(&project.store, copied.unwrap_or(start.digest()))?;
        // What was dropped from the copy before the loop is never deleted from the live folder.
        let live = live.without(|path| {
            !start.files().contains_key(path) && !candidate.files().contains_key(path)
        });
        changes.push(project.change(Target::Live, &live, candidate, selected.outcome)?);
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
pub fn commit(
    project: &Project,
    files: &[String],
    chosen: &Loop,
    selected: &Selection,
) -> Result<String> {
    let outcome = selected.outcome;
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
            .filter(|_| selected.is_whole)
            .map_or(
                "No certificate was made of this text.".to_owned(),
                |certified| certified.summary(),
            );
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
