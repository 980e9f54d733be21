//! `siftloop rewrite`.

use std::path::{Path, PathBuf};

use super::blame::{Output, Source};
use crate::common::{Common, Exit, Spending};
use anyhow::{Context, Result};
use serde::Serialize;
use suite::{Score, text};

use rewriter::{Earlier, Proposed, Rewrite, Rewriter};

const MAX_INPUT: u64 = 256 * text::MIB;

/// Ask the rewriter for one edit, and check it; your files stay as they are
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop blame --json | siftloop rewrite --blame -")]
pub struct Args {
    /// What `blame --json` printed; `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub blame: Option<PathBuf>,
    /// Edits not to repeat, as JSON lines with diff and reason
    #[arg(long, value_name = "FILE")]
    pub rejected: Option<PathBuf>,
    /// Print the request that the rewriter would get, and call nobody
    #[arg(long)]
    pub request: bool,
    #[command(flatten)]
    pub spending: Spending,
}

#[derive(Serialize)]
struct Printed<'a> {
    artifact: &'a str,
    #[serde(flatten)]
    rewrite: &'a Rewrite,
    candidate: Option<&'a Path>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    run_on(args, common, Some(super::score::stored_scores))
}

/// The stage's own binary reads its blame from a pipe.
pub fn run_on_stdin(args: Args, common: &Common) -> Result<Exit> {
    run_on(args, common, None)
}

/// With a `source` of scores, blame is decided here unless a file gives it.
fn run_on(args: Args, common: &Common, source: Option<Source>) -> Result<Exit> {
    let suite = args.spending.load(common)?;
    let store = suite.store()?;
    let blamed = match (&args.blame, source) {
        (None, Some(source)) => super::blame::decide(&Default::default(), &suite, &store, source)?,
        (file, _) => {
            let file = file.as_deref().unwrap_or(Path::new("-"));
            text::parse_json(file, 1, &text::read_exact(file, MAX_INPUT)?)?
        }
    };
    let Output {
        blame,
        artifacts,
        scores,
    } = blamed.context("no train run lost any score, so there is nothing to rewrite")?;
    let absent = "the blamed runs are not in this suite's store; run `blame` on this suite first";
    let artifacts = store.artifacts(artifacts)?.context(absent)?;
    let scores: Vec<Score> = scores
        .iter()
        .map(|id| store.score(*id)?.context(absent))
        .collect::<Result<_>>()?;
    let rejected = args.rejected.as_deref().map_or(Ok(Vec::new()), |file| {
        text::read_json_lines(file, MAX_INPUT)
    })?;
    let earlier = Earlier {
        attempts: rejected.len(),
        rejected: rejected.into_iter().map(|(_, edit)| edit).collect(),
        ..Earlier::default()
    };

    let rewriter = Rewriter::open(&suite, &store, &runner::Gateway::new(&suite.config))?;
    let observations = blamer::observe::train(&suite, &store, &artifacts, &scores)?;
    let request = rewriter.request(&artifacts, &blame, &observations, &earlier)?;
    if args.request {
        let indented = serde_json::to_string_pretty(&request)?;
        common.emit(&request, || indented)?;
        return Ok(Exit::Done);
    }
    if rewriter.spec().is_paid() {
        let estimate = format!(
            "This makes one rewriter call. {}",
            runner::payer(rewriter.spec())
        );
        suite::consent::require(&suite.config.budget, &estimate, &args.spending.confirm())?;
    }
    let rewrite = rewriter.rewrite(&artifacts, &request, &observations)?;
    let (candidate, words) = match &rewrite.outcome {
        Proposed::Edit { edited } => {
            let folder = store.folder(&store.artifacts(*edited)?.context(absent)?)?;
            let words = format!(
                "{}\nTry it with: siftloop run --artifacts {}",
                rewrite.diff,
                folder.display()
            );
            (Some(folder), words)
        }
        Proposed::NoEdit => (None, "The rewriter proposed no edit.".to_owned()),
        Proposed::Refused { reason } => (None, format!("{}\nRefused: {reason}", rewrite.diff)),
    };
    common.emit(
        &Printed {
            artifact: &blame.artifact,
            rewrite: &rewrite,
            candidate: candidate.as_deref(),
        },
        || words,
    )?;
    Ok(Exit::unless(matches!(
        rewrite.outcome,
        Proposed::Refused { .. }
    )))
}
