//! `siftloop apply` and `siftloop revert`.

use anyhow::{Result, ensure};
use orchestrator::apply::{
    Onto, Refusal, changes_of, choose, commit, reversal, select, standing_outcome,
};
use orchestrator::journal::{Applied, Body, LapRow, Loop, Outcome};
use orchestrator::project::{Project, stored_artifacts};
use serde_json::json;
use suite::text::printable;

use crate::common::{Common, Exit};

/// Put a loop's result into your files, and into the live folder if the suite has one
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop apply --commit")]
pub struct Args {
    /// Also make a git commit of the changed instructions, the lock and the ledger, and of nothing else
    #[arg(long)]
    commit: bool,
    /// The loop whose result to apply, counted from 1 [default: a proven result that is still waiting, or else the last]
    #[arg(long = "loop", value_name = "N")]
    number: Option<usize>,
    /// Apply only the edits of these laps. A part of a proven result is marked as unproven
    #[arg(long, value_name = "LAPS", value_delimiter = ',')]
    only: Option<Vec<usize>>,
    /// Show each kept edit with its evidence, and ask whether to apply it
    #[arg(long, conflicts_with = "only")]
    review: bool,
    /// If the files have been edited since the loop began, add its edits to them, marked as unproven
    #[arg(long)]
    merge: bool,
}

/// Undo the last applied result
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop revert")]
pub struct RevertArgs {
    /// If the files have been edited since, take the change out and keep the other edits
    #[arg(long)]
    merge: bool,
}

fn onto(merge: bool) -> Onto {
    if merge { Onto::Working } else { Onto::Recorded }
}

pub fn apply(args: Args, common: &Common) -> Result<Exit> {
    let mut project = Project::open(common.load()?, "apply")?;
    let chosen = choose(&project, args.number)?.clone();
    match standing_outcome(&project, &chosen) {
        Outcome::Unchanged => {
            return refuse(
                common,
                "The loop kept no edit, so there is nothing to apply.",
            );
        }
        Outcome::Regressed => {
            return refuse(
                common,
                "The loop's candidate did worse on held-out cases, and was dropped.",
            );
        }
        Outcome::Proven | Outcome::Unproven => {}
    }
    ensure!(
        !args.review || chosen.started.given.is_none(),
        "that candidate was handed to `certify` whole, so it has no edits to review; apply it without --review"
    );
    let only = if args.review {
        Some(review(&chosen)?)
    } else {
        args.only
    };
    if only.as_ref().is_some_and(Vec::is_empty) {
        return refuse(common, "No edit was chosen, so nothing was applied.");
    }
    let selected = match select(&project, &chosen, only.as_deref(), onto(args.merge)) {
        Ok(selected) => selected,
        Err(error) => return refuse(common, &error.downcast::<Refusal>()?.0),
    };
    let (outcome, changes) = (selected.outcome, changes_of(&project, &selected)?);
    let done = match project.plan(&changes)? {
        Ok(planned) => project.carry_out(planned)?,
        Err(conflict) => {
            let folder = project.store.folder(&selected.artifacts)?;
            return refuse(
                common,
                &format!(
                    "{conflict}. Run `siftloop apply --merge`, or merge by hand from {}.",
                    folder.display()
                ),
            );
        }
    };
    let commit = args
        .commit
        .then(|| commit(&project, &changes[0].files, &chosen, &selected))
        .transpose()?;
    let printed = json!({"applied": true, "outcome": outcome, "changes": done, "commit": commit});
    common.emit(&printed, || {
        let committed = commit.iter().map(|commit| format!("committed as {commit}"));
        let lines: Vec<_> = done.iter().map(Applied::summary).chain(committed).collect();
        if lines.is_empty() {
            format!("The {outcome} result is already applied.")
        } else {
            lines.join("\n")
        }
    })?;
    Ok(Exit::Done)
}

/// What the train runs say of an edit, and why it was written.
fn evidence(row: &LapRow) -> String {
    let [low, high] = row.lap.interval.map(gate::Micro::points);
    let gain = row.lap.gain.points();
    let mut lines = vec![match row.lap.interval {
        [one, other] if one == other => format!("Its gain on train cases is {gain:+.1} points."),
        _ => format!(
            "The search estimates {gain:+.1} points ({low:+.1} to {high:+.1}), which may be too low where edits shared their runs."
        ),
    }];
    if !row.shown.is_empty() {
        lines.push(format!(
            "It was written for the failures of {}.",
            row.shown.join(", ")
        ));
    }
    lines.extend(row.blame.reasons.iter().cloned());
    String::from_iter(lines.iter().map(|line| format!("  {line}\n")))
}

/// The laps whose edits the user says yes to.
fn review(chosen: &Loop) -> Result<Vec<usize>> {
    let mut laps = Vec::new();
    for row in chosen
        .clone()
        .settled()
        .laps
        .iter()
        .filter(|row| row.lap.kept)
    {
        let about = row
            .blame
            .cluster
            .as_ref()
            .map_or("to shorten".to_owned(), |it| format!("for {it}"));
        let text = format!(
            "\nLap {}, {about}: {}.\n{}{}",
            row.lap.number,
            row.lap.reason,
            evidence(row),
            row.diff
        );
        text.lines()
            .for_each(|line| eprintln!("{}", printable(line)));
        eprint!("Apply this edit? [y/N] ");
        let mut answer = String::new();
        ensure!(
            std::io::stdin().read_line(&mut answer)? > 0,
            "the review got no answer, so nothing was applied; name the laps with --only"
        );
        if matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes") {
            laps.push(row.lap.number);
        }
    }
    Ok(laps)
}

pub fn revert(args: RevertArgs, common: &Common) -> Result<Exit> {
    let mut project = Project::open(common.load()?, "revert")?;
    let changes = match reversal(&project, onto(args.merge)) {
        Ok(changes) => changes,
        Err(error) => return refuse(common, &error.downcast::<Refusal>()?.0),
    };
    let Some(last) = changes.last() else {
        return refuse(common, "No applied result is left to revert.");
    };
    let done = match project.plan(&changes)? {
        Ok(planned) => project.carry_out(planned)?,
        Err(conflict) => {
            let folder = project
                .store
                .folder(&stored_artifacts(&project.store, last.to)?)?;
            return refuse(
                common,
                &format!(
                    "{conflict}. Run `siftloop revert --merge`, or take the old text from {}.",
                    folder.display()
                ),
            );
        }
    };
    common.emit(&json!({"reverted": true, "changes": done}), || {
        Vec::from_iter(done.iter().map(Applied::summary)).join("\n")
    })?;
    Ok(Exit::Done)
}

fn refuse(common: &Common, reason: &str) -> Result<Exit> {
    common.emit(&json!({"applied": false, "reason": reason}), || {
        reason.to_owned()
    })?;
    Ok(Exit::No)
}
