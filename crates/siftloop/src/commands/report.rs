//! `siftloop report`.

use std::path::PathBuf;

use crate::common::{Common, Exit};
use anyhow::{Result, bail};
use serde_json::json;

use report::{Scope, Story};
use report::{html, markdown, sheet};

/// Write a loop's report: a page to explore, Markdown for a pull request, or CSV
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop report --out report.html\n  siftloop report --out summary.md"
)]
pub struct Args {
    /// The file, whose ending is .html, .md or .csv [default: report.html in the store]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    shown: Shown,
}

// Which loop is shown, and how much of it.
#[derive(Debug, clap::Args)]
pub struct Shown {
    /// The Nth loop in the ledger, in place of the latest
    #[arg(long = "loop", value_name = "N")]
    number: Option<usize>,
    /// Include held-out cases. Whoever edits the instructions after seeing them weakens the proof
    #[arg(long)]
    holdout: bool,
}

impl Shown {
    pub fn scope(&self) -> Scope {
        Scope {
            number: self.number,
            holdout: self.holdout,
        }
    }
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = common.load()?;
    let store = suite.store()?;
    let out = args.out.unwrap_or_else(|| store.root().join(report::FILE));
    let ending = out.extension().unwrap_or_default().to_ascii_lowercase();
    let render: fn(&Story) -> Result<String> = match ending.to_str() {
        Some("html" | "htm") => html::render,
        Some("md" | "markdown") => markdown::render,
        Some("csv") => sheet::render,
        _ => bail!(
            "cannot tell the format of {}; end its name in .html, .md or .csv",
            out.display()
        ),
    };
    let story = Story::read(&suite, &store, &args.shown.scope())?;
    suite::atomic::write(&out, render(&story)?)?;
    common.emit(&json!({"report": out, "runs": story.runs.len()}), || {
        format!("Wrote {}", out.display())
    })?;
    Ok(Exit::Done)
}

/// Writes the store's page again, if there is one, since it says whether the edits are in the files.
pub fn refresh(common: &Common) {
    let rewrite = || {
        let suite = common.load()?;
        let store = suite.store()?;
        let page = store.root().join(report::FILE);
        if page.exists() {
            report::write(&suite, &store, &page)?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = rewrite() {
        log::warn!("the report was not brought up to date: {error:#}");
    }
}
