//! `siftloop apply` and `siftloop revert`.

use anyhow::Result;
use orchestrator::apply::{changes_of, choose, commit, reversal, select};
use orchestrator::journal::{Applied, Body, Loop, Outcome};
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
}

/// Undo the last applied result
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop revert")]
pub struct RevertArgs {}

pub fn apply(args: Args, common: &Common) -> Result<Exit> {
    let mut project = Project::open(common.load()?, "apply")?;
    let chosen = choose(&project, args.number)?.clone();
    match chosen.outcome() {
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
    let only = if args.review {
        Some(review(&chosen)?)
    } else {
        args.only
    };
    if only.as_ref().is_some_and(Vec::is_empty) {
        return refuse(common, "No edit was chosen, so nothing was applied.");
    }
    let selected = select(&project, &chosen, only.as_deref())?;
    let (outcome, changes) = (selected.outcome, changes_of(&project, &chosen, &selected)?);
    let done = match project.plan(&changes)? {
        Ok(planned) => project.carry_out(planned)?,
        Err(conflict) => {
            let folder = project.store.folder(&selected.artifacts)?;
            return refuse(
                common,
                &format!("{conflict}. Merge by hand from {}.", folder.display()),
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

/// The laps whose edits the user says yes to.
fn review(chosen: &Loop) -> Result<Vec<usize>> {
    let mut laps = Vec::new();
    for row in chosen.settled().iter().filter(|row| row.lap.kept) {
        let about = row
            .blame
            .cluster
            .as_ref()
            .map_or("to shorten".to_owned(), |it| format!("for {it}"));
        let text = format!(
            "\nLap {}, {about}: {}.\n{}",
            row.lap.number, row.lap.reason, row.diff
        );
        text.lines()
            .for_each(|line| eprintln!("{}", printable(line)));
        eprint!("Apply this edit? [y/N] ");
        let mut answer = String::new();
        anyhow::ensure!(
            std::io::stdin().read_line(&mut answer)? > 0,
            "the review got no answer, so nothing was applied; name the laps with --only"
        );
        if matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes") {
            laps.push(row.lap.number);
        }
    }
    Ok(laps)
}

pub fn revert(_: RevertArgs, common: &Common) -> Result<Exit> {
    let mut project = Project::open(common.load()?, "revert")?;
    let changes = reversal(&project);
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
                &format!("{conflict}. The old text is in {}.", folder.display()),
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
