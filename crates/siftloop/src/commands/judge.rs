//! `siftloop judge`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use report::judge::{self, Test};
use serde_json::json;
use suite::{Store, Suite};

use crate::common::{Common, Exit, Spending};

/// Have a model comment on failed runs, once it agrees with your own labels
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  siftloop export --labels labels.csv     then label each row pass or fail\n  siftloop judge --validate labels.csv\n  siftloop judge"
)]
pub struct Args {
    /// Test the judge on these labels, and freeze them. Exit 1 under 0.9 TPR or TNR
    #[arg(long, value_name = "LABELS")]
    validate: Option<PathBuf>,
    /// Why the labels differ from those that were frozen
    #[arg(long, requires = "validate")]
    reason: Option<String>,
    /// Only measure how far the scorer agrees with these labels, which is free
    #[arg(long, value_name = "LABELS", conflicts_with = "validate")]
    agreement: Option<PathBuf>,
    /// The score from which the scorer's opinion counts as a pass
    #[arg(long, value_name = "SCORE", default_value_t = 0.8)]
    pass_score: f64,
    #[command(flatten)]
    spending: Spending,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    ensure!(
        (0.0..=1.0).contains(&args.pass_score),
        "--pass-score takes a score from 0 to 1"
    );
    let suite = args.spending.load(common)?;
    let store = suite.store()?;
    let Some(file) = args.validate.as_ref().or(args.agreement.as_ref()) else {
        return annotate(&suite, &store, &args.spending, common);
    };
    let confirm = &args.spending.confirm();
    let test = args.validate.is_some().then(|| Test {
        reason: args.reason.clone(),
        confirm,
    });
    let (scored, judged) = judge::agreement(&suite, &store, file, args.pass_score, test)?;
    let of_scorer = format!("Scorer, passing from {}: {scored}", args.pass_score);
    let Some(judged) = judged else {
        common.emit(&json!({"scorer": scored.to_json()}), || of_scorer)?;
        return Ok(Exit::Done);
    };
    let is_on = judged.is_enough();
    common.emit(
        &json!({"on": is_on, "judge": judged.to_json(), "scorer": scored.to_json()}),
        || {
            let state = match is_on {
                true => "The judge is on: `siftloop judge` now comments on failed runs.",
                false => "The judge stays off: it needs 0.90 of both. Try another model.",
            };
            format!("Judge: {judged}\n{of_scorer}\n{state}")
        },
    )?;
    Ok(Exit::unless(!is_on))
}

fn annotate(suite: &Suite, store: &Store, spending: &Spending, common: &Common) -> Result<Exit> {
    let Some((notes, usage)) = judge::annotate(suite, store, &spending.confirm())? else {
        common.emit(&json!({"on": false}), || "The judge is off until it reaches 0.9 TPR and TNR on your labels: see `siftloop judge --help`.".into())?;
        return Ok(Exit::No);
    };
    for note in &notes {
        common.emit(note, || {
            format!(
                "{}: {}: {}",
                note.case,
                json!(note.opinion.label).as_str().unwrap_or_default(),
                note.opinion.reason
            )
        })?;
    }
    log::info!(
        "The judge commented on {} runs, for ${:.2}. `siftloop report` shows the notes.",
        notes.len(),
        usage.usd()
    );
    Ok(Exit::Done)
}
