//! `siftloop validate`: checks a suite before any run is spent on it.

use crate::common::{Common, Exit};
use anyhow::Result;
use scorer::{Diagnostic, Level};
use serde_json::json;
use suite::Split;

/// Check the suite: its files, its keys against their evidence, and its checks
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop validate --strict")]
pub struct Args {
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = suite::Suite::load(&common.suite, &common.registry)?;
    let store = suite.store()?;
    let broken_checks = runner::validate(&suite, &store)?.into_iter();
    let mut findings: Vec<_> = broken_checks
        .map(|fault| Diagnostic::new(Level::Error, None, fault))
        .collect();
    if suite.cases.is_empty() {
        findings.push(Diagnostic::new(
            Level::Warning,
            None,
            "the suite has no cases; add one with `siftloop case add`",
        ));
    } else {
        findings.extend(scorer::validate(&suite, &store)?);
    }
    findings.extend(suite.changes_since_lock().iter().map(|change| {
        Diagnostic::new(
            Level::Warning,
            None,
            format!("{change} since the lock; if that is meant, run `siftloop lock --reason WHY`"),
        )
    }));
    findings.extend(
        suite
            .warnings
            .iter()
            .map(|warning| Diagnostic::new(Level::Warning, None, warning.clone())),
    );
    findings.sort_by_key(|finding| finding.level);

    let count = |level: Level| {
        findings
            .iter()
            .filter(|finding| finding.level == level)
            .count()
    };
    let (errors, warnings) = (count(Level::Error), count(Level::Warning));
    let (cases, held_out) = (suite.cases.len(), suite.split(Split::Holdout).count());
    let summary = json!({"cases": cases, "holdout": held_out, "errors": errors, "warnings": warnings, "findings": findings});
    common.emit(&summary, || {
        let lines: String = findings
            .iter()
            .map(|finding| format!("{finding}\n"))
            .collect();
        format!(
            "{lines}Cases: {cases} ({held_out} held out). Errors: {errors}. Warnings: {warnings}."
        )
    })?;
    Ok(Exit::unless(errors > 0 || (args.strict && warnings > 0)))
}
