//! The forensic commands, one file each.

pub mod attack;
pub mod contract;
pub mod demo;
pub mod forge;
pub mod import_evtx;
pub mod import_vigia;
pub mod install;
pub mod investigate;
pub mod key;
pub mod mcp;
pub mod playbook;
pub mod score;

use std::path::Path;

use anyhow::Result;
use runner::doctor::Requirement;
use suite::Suite;

use crate::common::{Common, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Forge(forge::Args),
    Investigate(investigate::Args),
    Mcp(mcp::Args),
    Playbook(playbook::Args),
    Install(install::Args),
    Contract(contract::Args),
    Attack(attack::Args),
}

#[derive(clap::Subcommand)]
pub enum Import {
    /// From a folder of Windows event logs and its labels.tsv
    Evtx(import_evtx::Args),
    /// From VIGIA cases, each a case.json and a ground_truth.json
    Vigia(import_vigia::Args),
}

impl Command {
    pub fn run(self, common: &Common) -> Result<Exit> {
        match self {
            Self::Demo(args) => demo::run(args, common),
            Self::Forge(args) => forge::run(args, common),
            Self::Investigate(args) => investigate::run(args, common),
            Self::Mcp(args) => mcp::run(args, common),
            Self::Playbook(args) => playbook::run(args, common),
            Self::Install(args) => install::run(args, common),
            Self::Contract(args) => contract::run(args, common),
            Self::Attack(args) => attack::run(args, common),
        }
    }
}

impl Import {
    pub fn run(self, common: &Common) -> Result<Exit> {
        match self {
            Self::Evtx(args) => import_evtx::run(args, common),
            Self::Vigia(args) => import_vigia::run(args, common),
        }
    }
}

/// For `doctor`: whether each mode of `investigate` is possible, and whether that is worth printing.
pub fn modes(
    engines: Option<&Path>,
    suite: Option<&Suite>,
    common: &Common,
) -> Result<(Vec<Requirement>, bool)> {
    let check = |(name, result): (String, Result<()>)| Requirement {
        name,
        ok: result.is_ok(),
        detail: result.map_or_else(
            |cause| format!("not possible: {cause:#}"),
            |()| "possible".to_owned(),
        ),
    };
    let modes = casework::investigate::modes(engines, &common.registry)?
        .into_iter()
        .map(check);
    // They mean nothing to somebody who improves a coding skill.
    let is_forensic =
        suite.is_none_or(|suite| suite.cases.iter().any(|case| case.format.is_some()));
    Ok((modes.collect(), engines.is_some() || is_forensic))
}
