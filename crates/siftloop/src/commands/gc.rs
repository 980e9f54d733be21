//! `siftloop gc`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::common::{Common, Exit};

/// Free disk space: abandoned scratch folders, outdated workspaces and unreferenced blobs
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop gc --dry-run")]
pub struct Args {
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Freed {
    removed: Vec<PathBuf>,
    bytes: u64,
    dry_run: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let (removed, bytes) = runner::gc::collect(&common.load()?, args.dry_run)?;
    let freed = Freed {
        removed,
        bytes,
        dry_run: args.dry_run,
    };
    common.emit(&freed, || {
        let verb = if freed.dry_run { "Would free" } else { "Freed" };
        format!(
            "{verb} {:.1} MB in {} file(s) and folder(s). Every stored run is kept.",
            bytes as f64 / 1e6,
            freed.removed.len()
        )
    })?;
    Ok(Exit::Done)
}
