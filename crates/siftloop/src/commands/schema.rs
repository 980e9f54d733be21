//! `siftloop schema`.

use crate::common::{Common, Exit};
use anyhow::Result;
use schemars::schema_for;
use suite::{CaseLine, Config, Key};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// siftloop.yaml
    Config,
    /// One line of the cases file
    Case,
    /// An answer key
    Key,
}

/// Print the JSON Schema of a file that you write, for your editor
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop schema config > siftloop.schema.json")]
pub struct Args {
    format: Format,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let schema = match args.format {
        Format::Config => {
            let mut schema = schema_for!(Config).to_value();
            let kinds = common.registry.all::<suite::Kind>().map(|kind| kind.name);
            schema["$defs"]["AgentSpec"]["properties"]["kind"]["enum"] = kinds.collect();
            schema
        }
        Format::Case => schema_for!(CaseLine).to_value(),
        Format::Key => Key::schema(&common.registry),
    };
    common.emit(&schema, || format!("{schema:#}"))?;
    Ok(Exit::Done)
}
