//! `siftloop rewrite`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use blamer::cli::{Output, Source};
use serde::Serialize;
use suite::cli::{Common, Exit, Spending};
use suite::{Score, text};

use crate::{Earlier, Outcome, Rewrite, Rewriter};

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

/// With a `source` of scores, blame is decided here unless a file gives it.
pub fn run(args: Args, common: &Common, source: Option<Source>) -> Result<Exit> {
    let suite = args.spending.load(common)?;
    let store = suite.store()?;
    let blamed = match (&args.blame, source) {
        (None, Some(source)) => blamer::cli::decide(&Default::default(), &suite, &store, source)?,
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
        suite::consent::require(&suite.config.budget, &estimate, args.spending.yes)?;
    }
    let rewrite = rewriter.rewrite(&artifacts, &request, &observations)?;
    let (candidate, words) = match &rewrite.outcome {
        Outcome::Edit { edited } => {
            let folder = store.folder(&store.artifacts(*edited)?.context(absent)?)?;
            let words = format!(
                "{}\nTry it with: siftloop run --artifacts {}",
                rewrite.diff,
                folder.display()
            );
            (Some(folder), words)
        }
        Outcome::NoEdit => (None, "The rewriter proposed no edit.".to_owned()),
        Outcome::Refused { reason } => (None, format!("{}\nRefused: {reason}", rewrite.diff)),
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
        Outcome::Refused { .. }
    )))
}
