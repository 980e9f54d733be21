//! `siftloop blame`.

use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use suite::{Digest, Score, Store, Suite, text};

use blamer::{Attempt, Blame, blame, observe, trim};

const MAX_INPUT: u64 = 1024 * text::MIB;

/// Where the scores come from when no file is named.
pub type Source = fn(&Suite, &Store) -> Result<Vec<Score>>;

/// Cluster the train failures, and name the artifact and section to edit; runs nothing
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Example:\n  siftloop score && siftloop blame")]
pub struct Args {
    /// Scores as JSON lines, as `score --runs` prints them; `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub scores: Option<PathBuf>,
    /// Earlier laps as JSON lines, each with goal, artifact, section, cluster and kept
    #[arg(long, value_name = "FILE")]
    pub tried: Option<PathBuf>,
    /// Name a section to shorten instead
    #[arg(long)]
    pub shorten: bool,
}

/// A blame, with what `rewrite` needs to find its runs again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    #[serde(flatten)]
    pub blame: Blame,
    pub artifacts: Digest,
    pub scores: Vec<Digest>,
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    Ok(text::read_json_lines(path, MAX_INPUT)?
        .into_iter()
        .map(|(_, record)| record)
        .collect())
}

/// Nothing if there is nothing to blame.
pub fn decide(args: &Args, suite: &Suite, store: &Store, source: Source) -> Result<Option<Output>> {
    let scores = args
        .scores
        .as_deref()
        .map_or_else(|| source(suite, store), read)?;
    let attempts: Vec<Attempt> = args.tried.as_deref().map_or(Ok(Vec::new()), read)?;
    store.put_artifacts(&suite.artifacts)?;
    let arm = scores
        .first()
        .map_or(suite.artifacts.digest(), |score| score.artifacts);
    ensure!(
        scores.iter().all(|score| score.artifacts == arm),
        "these scores are of several versions of the artifacts; blame one version at a time"
    );
    let artifacts = store
        .artifacts(arm)?
        .context("the artifacts that these scores are of are not in this suite's store")?;
    let observations = observe::train(suite, store, &artifacts, &scores)?;
    ensure!(
        !observations.is_empty(),
        "there is no scored train run to blame; run `siftloop score` or `siftloop import runs` first"
    );
    let found = if args.shorten { trim } else { blame }(&artifacts, &observations, &attempts);
    Ok(found.map(|blame| Output {
        blame,
        artifacts: arm,
        scores: scores.iter().map(|score| score.id).collect(),
    }))
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    run_on(args, common, super::score::stored_scores)
}

/// The stage's own binary reads its scores from a pipe.
pub fn run_on_stdin(args: Args, common: &Common) -> Result<Exit> {
    run_on(args, common, |_, _| read(Path::new("-")))
}

fn run_on(args: Args, common: &Common, source: Source) -> Result<Exit> {
    let suite = common.load()?;
    let output = decide(&args, &suite, &suite.store()?, source)?;
    common.emit(&output, || {
        output.as_ref().map_or(
            "Nothing to blame: no train run lost any score.".to_owned(),
            |output| describe(&output.blame),
        )
    })?;
    Ok(Exit::Done)
}

fn describe(blame: &Blame) -> String {
    let mut lines = vec![format!(
        "Blamed: {}, section \"{}\"",
        blame.artifact, blame.section
    )];
    lines.extend(blame.reasons.iter().map(|reason| format!("  - {reason}")));
    lines.push("\nPoints lost  Cases  Failure".to_owned());
    lines.extend(blame.clusters.iter().take(15).map(|cluster| {
        format!(
            "{:11.1}  {:5}  {}",
            cluster.lost * 100.0,
            cluster.cases.len(),
            cluster.key
        )
    }));
    lines.join("\n")
}
