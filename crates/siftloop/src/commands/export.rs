//! `siftloop export`, and the export that follows a loop.

use std::path::PathBuf;

use crate::common::{Common, Exit, print, printable};
use anyhow::{Result, ensure};
use serde_json::json;
use suite::{Store, Suite};

use report::otlp::{self, Endpoint};
use report::{Scope, Story};
use report::{judge, spans};

/// Ours and not OpenTelemetry's, so that a setting meant for other programs sends nothing.
const VARIABLE: &str = "SIFTLOOP_OTLP_ENDPOINT";

/// Export a loop as OpenTelemetry spans, or its runs as a sheet to label
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop export --out spans.json\n  siftloop export --endpoint http://localhost:4318\n  siftloop export --labels labels.csv"
)]
pub struct Args {
    /// Write the spans to this file, as OTLP JSON. With no destination they are printed
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Send the spans to this OTLP/HTTP collector, with the headers in OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Include prompts, reports, diffs and tool text, which quote the evidence
    #[arg(long)]
    content: bool,
    /// Write a CSV of runs to label `pass` or `fail`, for `siftloop judge`, in place of spans
    #[arg(long, value_name = "FILE", conflicts_with_all = ["out", "endpoint", "content"])]
    labels: Option<PathBuf>,
    /// How many runs to put in that CSV
    #[arg(long, value_name = "N", default_value_t = 100)]
    sample: usize,
    #[command(flatten)]
    shown: super::report::Shown,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let endpoint = args.endpoint.as_deref().map(Endpoint::new).transpose()?;
    let suite = common.load()?;
    let store = suite.store()?;
    let story = Story::read(&suite, &store, &args.shown.scope())?;
    if let Some(file) = args.labels {
        ensure!(
            !file.exists(),
            "{} exists, and may hold your labels; name another file",
            file.display()
        );
        let (sheet, runs) = judge::sheet(&story, args.sample)?;
        suite::atomic::write(&file, sheet)?;
        common.emit(&json!({"labels": file, "runs": runs}), || {
            format!(
                "Wrote {runs} runs to {}. Put pass or fail in its `label` column.",
                file.display()
            )
        })?;
        return Ok(Exit::Done);
    }
    let spans = spans::of(&story, args.content)?;
    let mut places = Vec::new();
    if let Some(file) = &args.out {
        suite::atomic::write(file, otlp::json(&spans))?;
        places.push(file.display().to_string());
    }
    if let Some(endpoint) = endpoint {
        endpoint.send(&spans)?;
        places.push(endpoint.origin());
    }
    if places.is_empty() {
        print(&otlp::json(&spans))?;
    } else {
        let words = || format!("Exported {} spans to {}", spans.len(), places.join(" and "));
        common.emit(&json!({"spans": spans.len(), "to": places}), words)?;
    }
    Ok(Exit::Done)
}

/// Sends the latest loop, without content, if `SIFTLOOP_OTLP_ENDPOINT` is set. It only ever warns.
pub fn after_loop(suite: &Suite, store: &Store) {
    let Some(address) = std::env::var(VARIABLE)
        .ok()
        .filter(|address| !address.is_empty())
    else {
        return;
    };
    let send = || {
        let story = Story::read(suite, store, &Scope::default())?;
        Endpoint::new(&address)?.send(&spans::of(&story, false)?)
    };
    if let Err(error) = send() {
        let cause = printable(&format!("{error:#}"));
        eprintln!(
            "warning: {cause}\nThe loop is unharmed; `siftloop export --endpoint URL` sends it again."
        );
    }
}
