//! `siftloop attack`.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use evidence::indicators::attack::Catalogue;
use pack::grader::catalogue::{FILE, read};
use serde_json::json;
use suite::{Suite, atomic, text};

use crate::common::{Common, Exit};

const MAX_BUNDLE_BYTES: u64 = 512 * text::MIB;

/// Show the ATT&CK catalogue in use, or load a newer one
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Example:\n  siftloop attack --load enterprise-attack.json")]
pub struct Args {
    /// Score this suite by MITRE's STIX bundle, enterprise-attack.json, from now on
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let scorers = Suite::load_config(&common.suite, &common.registry)?
        .1
        .scorers;
    if let Some(bundle) = &args.load {
        let remedy = "name enterprise-attack.json from MITRE's attack-stix-data";
        let loaded = Catalogue::from_stix(&text::read_exact(bundle, MAX_BUNDLE_BYTES)?)
            .map_err(|cause| anyhow!("cannot load {}: {cause}; {remedy}", bundle.display()))?;
        // The mobile and ICS bundles have the same format, and would make every usual id unknown.
        let is_enterprise = loaded
            .techniques()
            .any(|technique| Catalogue::bundled().get(&technique.id).is_some());
        ensure!(
            is_enterprise,
            "{} holds no Enterprise technique; {remedy}",
            bundle.display()
        );
        atomic::write_durable(&scorers.join(FILE), loaded.to_string())?;
    }
    let catalogue = read(&scorers)?;
    let (version, count) = (catalogue.version(), catalogue.techniques().count());
    let is_bundled = matches!(catalogue, Cow::Borrowed(_));
    common.emit(
        &json!({"version": version, "techniques": count, "bundled": is_bundled}),
        || {
            let source = if is_bundled {
                "bundled with siftloop".to_owned()
            } else {
                format!("from {}", scorers.join(FILE).display())
            };
            format!("ATT&CK {version}, {count} techniques, {source}.")
        },
    )?;
    Ok(Exit::Done)
}
