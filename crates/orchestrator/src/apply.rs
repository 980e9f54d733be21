//! Which result `apply` adopts and `revert` undoes, and the commit that records it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use suite::Artifacts;
use suite::paths::real;

use crate::journal::{Applied, Body, Entry, Loop, Outcome, Target};
use crate::patch::{self, Direction};
use crate::project::Project;
use crate::recover::{self, has_texts};
use crate::weave::three_way;

/// Why the files were left as they are, in sentences.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// Which files a diff is laid over.
#[derive(Clone, Copy, PartialEq)]
pub enum Onto {
    /// Only those from which it was made.
    Recorded,
    /// The working files, even if they have been edited since.
    Working,
}

/// A loop's candidate, or some of its edits.
pub struct Selection {
    /// The files without those edits, and with them.
    pub base: Artifacts,
    pub artifacts: Artifacts,
    /// A certificate holds for the whole candidate only, over the files from which the loop began.
    pub outcome: Outcome,
    pub is_whole: bool,
}

/// The start of a loop with the edits of these laps, or else with all that it kept.
pub fn select(
    project: &Project,
    past: &Loop,
    only: Option<&[usize]>,
    onto: Onto,
) -> Result<Selection> {
    let selected = as_recorded(project, past, only, onto)?;
    Ok(
        match moved(project, &selected.base, &selected.artifacts, onto)? {
            Some((base, artifacts)) => Selection {
                base,
                artifacts,
                outcome: Outcome::Unproven,
                is_whole: false,
            },
            None => selected,
        },
    )
}

/// The working files without a change and with it, if they were edited and it is to be made all the same.
fn moved(
    project: &Project,
    from: &Artifacts,
    to: &Artifacts,
    onto: Onto,
) -> Result<Option<(Artifacts, Artifacts)>> {
    let working = &project.suite.artifacts;
    let is_unedited = |file: &&str| [from.text(file), to.text(file)].contains(&working.text(file));
    if onto == Onto::Recorded || from.changed(to).iter().all(is_unedited) {
        return Ok(None);
    }
    let merged = three_way(from, working, to).map_err(|file| {
        Refusal(format!("The same lines of {file} were edited meanwhile, so nothing was changed. Make the change by hand."))
    })?;
    Ok(Some((working.clone(), merged)))
}

/// The selection over the loop's own start, or over the working files if that cannot be had.
fn as_recorded(
    project: &Project,
    past: &Loop,
    only: Option<&[usize]>,
    onto: Onto,
) -> Result<Selection> {
    let kept = past.kept_by_lap().pop().unwrap_or_default();
    if let Some(lap) = only.into_iter().flatten().find(|lap| !kept.contains(lap)) {
        bail!("lap {lap} kept no edit; those that did are {kept:?}");
    }

    let only = only.filter(|laps| kept.iter().any(|lap| !laps.contains(lap)));
    let (working, laps) = (&project.suite.artifacts, only.unwrap_or(&kept));
    let start = recover::version(project, past.start()?)?;
    if let Some(base) = start.clone().filter(|_| only.is_none())
        && let Some(artifacts) = recover::version(project, past.candidate()?)?
    {
        return Ok(Selection {
            base,
            artifacts,
            outcome: past.outcome(),
            is_whole: true,
        });
    }
    ensure!(
    past.started.given.is_none(),
    Refusal("That candidate was handed to `certify` in another clone, so the ledger has no diff of it. Take it from the branch or folder that holds it.".to_owned())
);
    // Other files may have changed, and the result may be applied already.
    let edited = laps
        .iter()
        .map(|lap| past.laps[lap - 1].blame.artifact.as_str());
    let last = project.journal.history.in_force(Target::Suite).pop();
    let undone = last.and_then(|it| patch::apply(working, &it.diff, Direction::Back).ok());
    let mut bases = [working.clone()].into_iter().chain(undone);
    let start =
        start.or_else(|| bases.find(|it| has_texts(it, edited.clone(), &past.started.texts)));
    ensure!(
    start.is_some() || onto == Onto::Working,
    Refusal("The instructions are not those from which the loop began, so nothing was changed. Unless they have its edits already, `siftloop apply --merge` adds them, marked as unproven.".to_owned())
);
    let is_whole = only.is_none() && start.is_some();
    let base = start.unwrap_or_else(|| working.clone());
    let edits = recover::edits(project, past, &base, laps)?.map_err(Refusal)?;
    for (lap, overlap) in edits
        .overlaps
        .iter()
        .filter(|it| only.is_some() && laps.contains(it.0))
    {
        ensure!(
            overlap.repeats.is_none(),
            "lap {lap} repeats an earlier edit, and cannot be applied on its own"
        );
        if let Some(needed) = overlap.needs.iter().find(|it| !laps.contains(it)) {
            bail!("the edit of lap {lap} changes the text of lap {needed}; take both, or neither");
        }
    }
    let artifacts = edits.mix(laps);
    // From the very start, the diffs must give the very candidate.
    let is_whole =
        is_whole && (base.digest() != past.start()? || artifacts.digest() == past.candidate()?);
    let outcome = if is_whole {
        past.outcome()
    } else {
        Outcome::Unproven
    };
    Ok(Selection {
        base,
        artifacts,
        outcome,
        is_whole,
    })
}

/// A loop's outcome, unless the same test on another branch found the same candidate worse.
pub fn standing_outcome(project: &Project, past: &Loop) -> Outcome {
    let refutes = |other: &Loop| {
        other.outcome() == Outcome::Regressed
            && other.started.plan.start == past.started.plan.start
            && other.candidate().ok() == past.candidate().ok()
            && crate::certificate::is_same_test(&other.started, &past.started)
    };
    match project.journal.history.loops.iter().any(refutes) {
        true => Outcome::Regressed,
        false => past.outcome(),
    }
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
    let mut proven = since.filter(|it| standing_outcome(project, it) == Outcome::Proven);
    let is_waiting = |past: &&Loop| {
        let planned = select(project, past, None, Onto::Recorded)
            .and_then(|all| changes_of(project, &all))
            .and_then(|changes| project.plan(&changes));
        planned.is_ok_and(|planned| planned.is_ok_and(|planned| !planned.is_empty()))
    };
    proven.find(is_waiting).map_or_else(|| history.latest(), Ok)
}

/// What brings the suite's files, and then the live ones, to exactly what was selected.
pub fn changes_of(project: &Project, selected: &Selection) -> Result<Vec<Applied>> {
    let (start, candidate) = (&selected.base, &selected.artifacts);
    let mut changes = vec![project.change(Target::Suite, start, candidate, selected.outcome)?];
    if project.suite.config.live.is_some() {
        let copied = crate::live::last_known(&project.journal.history, &project.store)?;
        let live = copied.map(|it| recover::version(project, it)).transpose()?;
        let live = live.flatten().unwrap_or_else(|| start.clone());
        // What was dropped from the copy before the loop is never deleted from the live folder.
        let live = live.without(|path| {
            !start.files().contains_key(path) && !candidate.files().contains_key(path)
        });
        changes.push(project.change(Target::Live, &live, candidate, selected.outcome)?);
    }
    Ok(changes)
}

/// The changes that undo the last applied result.
pub fn reversal(project: &Project, onto: Onto) -> Result<Vec<Applied>> {
    let last_in = |target| project.journal.history.in_force(target).last().copied();
    let in_suite = last_in(Target::Suite);
    let mut in_live =
        last_in(Target::Live).filter(|live| in_suite.is_none_or(|suite| live.row > suite.row));
    if in_suite.is_some() && in_live.take_if(|_| !project.has_live()).is_some() {
        log::warn!("{}", crate::adopt::NO_LIVE);
    }
    let undo = |applied: &Entry<Applied>| {
        let (from, to) = sides_of(project, applied, onto)?;
        Ok(Applied {
            revert: true,
            undoes: Some(applied.hash),
            ..project.change(applied.target, &from, &to, applied.outcome)?
        })
    };
    in_live.into_iter().chain(in_suite).map(undo).collect()
}

/// The files with a change, and without it.
fn sides_of(
    project: &Project,
    applied: &Entry<Applied>,
    onto: Onto,
) -> Result<(Artifacts, Artifacts)> {
    if applied.target == Target::Live {
        return Ok((project.version(applied.to)?, project.version(applied.from)?));
    }
    let (working, files) = (
        &project.suite.artifacts,
        applied.files.iter().map(String::as_str),
    );
    let exact =
        recover::version(project, applied.to)?.zip(recover::version(project, applied.from)?);
    if let Some((with, without)) = exact {
        return Ok(moved(project, &with, &without, onto)?.unwrap_or((with, without)));
    }
    ensure!(
        onto == Onto::Working || has_texts(working, files, &applied.texts),
        Refusal("The instructions were edited meanwhile, so nothing was changed. `siftloop revert --merge` takes the change out of them as they are.".to_owned())
    );
    // Version 1 recorded no diff with a change, but the laps that made it have theirs.
    let of_laps = || {
        let mut loops = project.journal.history.loops.iter();
        let past = loops.rfind(|it| {
            (it.start().ok(), it.candidate().ok()) == (Some(applied.from), Some(applied.to))
        })?;
        let kept = past.kept_by_lap().pop()?.into_iter().rev();
        Some(Vec::from_iter(
            kept.map(|lap| past.laps[lap - 1].diff.clone()),
        ))
        .filter(|it| !it.is_empty())
    };
    let diffs = applied.diff.is_empty().then(of_laps).flatten();
    let undo = |files, diff: &String| patch::apply(&files, diff, Direction::Back);
    match diffs
        .unwrap_or_else(|| vec![applied.diff.clone()])
        .iter()
        .try_fold(working.clone(), undo)
    {
        Ok(without) => Ok((working.clone(), without)),
        Err(misfit) => bail!(Refusal(format!(
            "The change cannot be undone: {misfit}. `siftloop ledger show {}` has what is known of it.",
            applied.row
        ))),
    }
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
