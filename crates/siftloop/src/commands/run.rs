//! `siftloop run`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use suite::{Case, CheckResult, Digest, Run, Split, Status, Store, Suite};

use crate::common::{Common, Exit, Spending};

/// Run the agent on cases, and store each run
///
/// A run that is already stored is shown, and not paid for again.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop run --split train --repeats 2 --json")]
pub struct Args {
    /// Only this case; may be given several times
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Only this side of the split [default: both]
    #[arg(long)]
    split: Option<Split>,
    /// Runs of each case
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeats: u32,
    /// Run these instructions, such as a candidate, in place of the suite's
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Serialize)]
struct Line<'a> {
    id: Digest,
    case: &'a str,
    repeat: u32,
    status: Status,
    reason: Option<&'a str>,
    report: &'a str,
    trace: PathBuf,
    diff: Option<PathBuf>,
    check: Option<&'a CheckResult>,
    cost_usd: f64,
    seconds: f64,
    sandboxed: bool,
    /// It was made earlier.
    reused: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = args.spending.load(common)?;
    let store = suite.store()?;
    let cases = choose(&suite, &args)?;
    let artifacts = match &args.artifacts {
        Some(folder) => suite::versions::in_folder(&suite, folder)?,
        None => suite.artifacts.clone(),
    };
    let print = |run: &Run, reused| show(common, &store, run, reused);
    let is_whole = runner::batch::make(
        &suite,
        &store,
        &cases,
        &artifacts,
        args.repeats,
        &args.spending.confirm(),
        print,
    )?;
    Ok(Exit::unless(!is_whole))
}

fn choose<'a>(suite: &'a Suite, args: &Args) -> Result<Vec<&'a Case>> {
    for id in &args.cases {
        suite.case(id).with_context(|| {
            format!(
                "there is no case `{id}`; {} lists the ids",
                suite.config.cases.display()
            )
        })?;
    }
    let is_named = |case: &&Case| args.cases.is_empty() || args.cases.contains(&case.id);
    let cases: Vec<_> = suite
        .cases
        .iter()
        .filter(is_named)
        .filter(|case| args.split.is_none_or(|split| case.split == split))
        .collect();
    ensure!(
        !cases.is_empty(),
        "no case matches; add one to {}, or choose another split",
        suite.config.cases.display()
    );
    Ok(cases)
}

fn show(common: &Common, store: &Store, run: &Run, reused: bool) -> Result<()> {
    let line = Line {
        id: run.id,
        case: &run.case,
        repeat: run.repeat,
        status: run.status,
        reason: run.reason.as_deref(),
        report: &run.report,
        trace: store.blob_path(run.trace),
        diff: run.diff.map(|diff| store.blob_path(diff)),
        check: run.check.as_ref(),
        cost_usd: run.usage.usd(),
        seconds: run.usage.wall_ms as f64 / 1000.0,
        sandboxed: run.sandboxed,
        reused,
    };
    common.emit(&line, || {
        let check = line.check.map_or("", |check| {
            if check.passed {
                ", check passed"
            } else {
                ", check failed"
            }
        });
        let age = if reused { ", stored earlier" } else { "" };
        let gist = line
            .reason
            .or(run.report.lines().find(|text| !text.trim().is_empty()))
            .unwrap_or_default();
        let notes = line.check.into_iter().flat_map(CheckResult::notes);
        let notes = String::from_iter(notes.map(|note| format!("\n  {note}")));
        format!(
            "{}: {}{check} (${:.2}, {:.1} s{age})\n  {}{notes}\n  trace: {}",
            run.case,
            run.status,
            line.cost_usd,
            line.seconds,
            &gist[..gist.floor_char_boundary(600)],
            line.trace.display()
        )
    })
}
