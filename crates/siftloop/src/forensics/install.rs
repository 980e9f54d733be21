//! `siftloop install`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use pack::forge::install::{Change, install};

use crate::common::{Common, Exit};

/// Install Protocol SIFT into Claude Code, overwriting nothing unasked
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop install\n  siftloop install --from protocol-sift --to ~/cases/.claude"
)]
pub struct Args {
    /// Claude Code's folder, or a project's `.claude` [default: ~/.claude]
    #[arg(
        long,
        value_name = "DIR",
        env = "CLAUDE_CONFIG_DIR",
        hide_env_values = true
    )]
    to: Option<PathBuf>,
    /// Install these instructions, such as ones that a loop improved, in place of the shipped ones
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Replace files that differ, keeping a copy of each under `siftloop-backup/`
    #[arg(long)]
    force: bool,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let home = || Some(std::env::home_dir()?.join(".claude"));
    let target = args
        .to
        .or_else(home)
        .context("there is no home folder; name one with --to")?;
    let changes = install(&target, args.from.as_deref(), args.force, args.dry_run)?;
    let is_partial = changes.values().any(|change| *change == Change::Kept);
    let summary = serde_json::json!({"folder": target, "dry_run": args.dry_run, "files": changes});
    common.emit(&summary, || {
        let mut words = String::new();
        for (name, change) in &changes {
            let change = format!("{change:?}").to_lowercase();
            words += &format!("{change:10} {}\n", target.join(name).display());
        }
        if is_partial {
            words += "Each kept file is yours and differs. Add --force to replace it and keep a \
                      copy, or install into one project with --to PROJECT/.claude.\n";
        }
        words
            + if args.dry_run {
                "This was a dry run: nothing was written."
            } else {
                ""
            }
    })?;
    Ok(Exit::unless(is_partial))
}
