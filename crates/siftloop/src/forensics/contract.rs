//! `siftloop contract`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::common::{Common, Exit};

/// Check the report contract against the scorer and CLAUDE.md
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Example:\n  siftloop contract protocol-sift --write")]
pub struct Args {
    /// The folder that holds contract/contract.yaml and CLAUDE.md
    #[arg(default_value = "protocol-sift")]
    folder: PathBuf,
    /// First render the contract into CLAUDE.md
    #[arg(long)]
    write: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let drifts = pack::grader::drift::drifts(&args.folder, args.write)?;
    common.emit(
        &json!({"agree": drifts.is_empty(), "drifts": drifts}),
        || match drifts[..] {
            [] => "The contract, the scorer, the prompt and CLAUDE.md agree.".to_owned(),
            _ => drifts.join("\n"),
        },
    )?;
    Ok(Exit::unless(!drifts.is_empty()))
}
