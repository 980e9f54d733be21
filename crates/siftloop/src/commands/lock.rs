//! `siftloop lock`.

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use serde_json::json;
use suite::{Lock, Split};

use orchestrator::project::Project;

/// Freeze the keys and the held-out split; the first loop does it unasked
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop lock --reason \"the key of c7 missed an address\"")]
pub struct Args {
    /// Why keys or split changed; needed for every lock after the first, and signed into the ledger
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut project = Project::open(common.load()?, "lock")?;
    let now = Lock::of(&project.suite.cases);
    let changes = project.suite.changes_since_lock();
    let is_new = !project.is_locked(&now);
    if is_new {
        let reason = args.reason.filter(|reason| !reason.trim().is_empty());
        ensure!(
            reason.is_some() || project.journal.history.locks.is_empty(),
            "this would replace the lock ({} case(s) differ); say why with --reason \"WHY\"",
            changes.len()
        );
        let reason = reason.unwrap_or("the first lock".to_owned());
        project.lock(&rewriter::leaks::Guard::new(&project.suite)?.mask_answers(&reason, &[])?)?;
    }
    let (cases, held_out) = (
        project.suite.cases.len(),
        project.suite.split(Split::Holdout).count(),
    );
    let printed = json!({"lock": now.digest(), "new": is_new, "cases": cases, "held_out": held_out, "changes": changes});
    common.emit(&printed, || {
        let state = if is_new { "Locked" } else { "Already locked:" };
        format!(
            "{state} {cases} cases, {held_out} of them held out, in {}.\n{}",
            project.suite.lock_path().display(),
            changes.join("\n")
        )
    })?;
    Ok(Exit::Done)
}
