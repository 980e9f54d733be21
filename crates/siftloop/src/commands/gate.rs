//! `siftloop gate`: one decision, from two files of scores or from a raw input.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use suite::{InputError, Score, Split, Suite, text};

use gate::{Case, Change, Input, Measure, Micro, Observation, Room, Ruling};

const MAX_BYTES: u64 = 256 * text::MIB;
const ARMS: [&str; 2] = ["before", "after"];

/// Decide whether to keep an edit, to revert it, or which runs to make first
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  siftloop gate --before before.jsonl --after after.jsonl

Without those files, a whole gate input is read from stdin (docs/statistics.md).
Every decision exits 0.")]
pub struct Args {
    /// The incumbent's scores, one JSON object a line
    #[arg(long, value_name = "FILE", requires = "after")]
    before: Option<PathBuf>,
    /// The candidate's scores
    #[arg(long, value_name = "FILE", requires = "before")]
    after: Option<PathBuf>,
    /// How many bytes the edit adds, for the length penalty
    #[arg(
        long,
        value_name = "BYTES",
        default_value_t = 0,
        allow_negative_numbers = true,
        requires = "before"
    )]
    growth: i64,
    /// The edit was made to shorten, so it need not raise the score
    #[arg(long, requires = "before")]
    shorten: bool,
    /// Decide on these runs, and ask for no more
    #[arg(long, requires = "before")]
    last_call: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut input = match (&args.before, &args.after) {
        (Some(before), Some(after)) => from_scores(&common.load()?, [before, after], &args)?,
        _ => from_stdin()?,
    };
    // With nothing in flight, an answer of `need` has to name a run.
    if input.room.in_flight.is_empty() {
        input.room.free = input.room.free.max(1);
    }
    let decision = gate::decide(&input)?;
    let need = decision.need.iter().map(|slot| {
        json!({"arm": ARMS[slot.arm], "case": input.cases[slot.case].id, "repeat": slot.repeat})
    });
    let answer = json!({
        "decision": decision.decision,
        "reason": decision.reason,
        "need": need.collect::<Vec<_>>(),
        "gain": decision.gain.value(),
        "interval": decision.interval.map(Micro::value),
    });
    common.emit(&answer, || {
        let ruling = match decision.decision {
            Ruling::Keep => "keep",
            Ruling::Revert => "revert",
            Ruling::Need => "need",
        };
        let runs = decision.need.iter().map(|slot| {
            let (arm, case) = (ARMS[slot.arm], &input.cases[slot.case].id);
            format!("\n  {arm} {case} repeat {}", slot.repeat)
        });
        format!("{ruling}: {}{}", decision.reason, runs.collect::<String>())
    })?;
    Ok(Exit::Done)
}

fn from_stdin() -> Result<Input> {
    let remedy = "name two files of scores with --before and --after, or pipe a gate input in";
    ensure!(!std::io::stdin().is_terminal(), "{remedy}");
    serde_json::from_str(&text::read(Path::new("-"), MAX_BYTES)?)
        .with_context(|| format!("stdin holds no gate input; {remedy}"))
}

fn from_scores(suite: &Suite, files: [&Path; 2], args: &Args) -> Result<Input> {
    let mut observations = Vec::new();
    for (arm, file) in files.into_iter().enumerate() {
        let scores = text::read_json_lines::<Score>(file, MAX_BYTES)?;
        let earlier = observations.len();
        for (line, score) in scores {
            let case = suite.index_of(&score.case).ok_or_else(|| {
                let cause = format!("the suite has no case `{}`", score.case);
                InputError::new(
                    file,
                    line,
                    cause,
                    "give one run's score a line, from this suite",
                )
            })?;
            if suite.cases[case].split == Split::Train {
                observations.push(Observation {
                    arm,
                    case,
                    repeat: score.repeat,
                    measure: Measure::from(&score),
                });
            }
        }
        ensure!(
            arm == 1 || observations.len() > earlier,
            "{} has no score of a train case; score the incumbent first",
            file.display()
        );
    }
    Ok(Input {
        cases: suite.cases.iter().map(Case::from).collect(),
        observations,
        noise_free: suite.config.agent.is_noise_free(),
        change: Change {
            growth: args.growth,
            shorten: args.shorten,
            ..Change::default()
        },
        room: Room {
            in_flight: Vec::new(),
            free: suite.config.jobs,
            last_call: args.last_call,
        },
    })
}
