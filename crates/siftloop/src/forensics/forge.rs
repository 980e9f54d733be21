//! `siftloop forge`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::common::{Common, Exit, choice};
use anyhow::Result;
use serde_json::json;
use suite::Split;

use pack::ReportKey;
use pack::forge::{Difficulty, LARGEST_SIZE, Settings};

/// Forge a suite of synthetic forensic cases, with keys that are right by construction
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  siftloop forge --out fresh --cases 300 --seed 7\n  siftloop loop --suite fresh/siftloop.yaml"
)]
pub struct Args {
    /// The folder to write the suite into
    #[arg(long, value_name = "SUITE_DIR")]
    out: PathBuf,
    /// How many cases; a third is held out
    #[arg(long, value_name = "N", default_value_t = Settings::default().cases, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    cases: u32,
    /// The same seed and settings give the same bytes
    #[arg(long, value_name = "S", default_value_t = Settings::default().seed)]
    seed: u64,
    /// How much there is to mislead the agent
    #[arg(long, default_value = "mixed", value_parser = choice::<Difficulty>(&["easy", "medium", "hard", "mixed"]))]
    difficulty: Difficulty,
    /// The mean number of background activities in an easy case
    #[arg(long, value_name = "N", default_value_t = Settings::default().size, value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_SIZE)))]
    size: u32,
    /// A folder of your own scenarios, used beside the shipped ones
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// Use only the scenarios with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let Args {
        out,
        cases,
        seed,
        difficulty,
        size,
        scenarios,
        only,
    } = args;
    let suite = pack::forge::forge(
        &out,
        &Settings {
            cases,
            seed,
            difficulty,
            size,
            scenarios,
            only,
        },
        &common.registry,
    )?;
    let (cases, holdout) = (suite.cases.len(), suite.split(Split::Holdout).count());
    let mut verdicts = BTreeMap::<_, usize>::new();
    for verdict in suite
        .cases
        .iter()
        .filter_map(|case| ReportKey::of(&case.key).verdict)
    {
        *verdicts.entry(verdict).or_default() += 1;
    }
    let summary =
        json!({"suite": suite.file, "cases": cases, "holdout": holdout, "verdicts": verdicts});
    common.emit(&summary, || {
        let counts: Vec<_> = verdicts
            .iter()
            .map(|(verdict, count)| format!("{count} {verdict}"))
            .collect();
        format!(
            "Forged {cases} synthetic cases ({}), {holdout} of them held out.\n\
             Next: siftloop loop --suite {}",
            counts.join(", "),
            out.join("siftloop.yaml").display()
        )
    })?;
    Ok(Exit::Done)
}
