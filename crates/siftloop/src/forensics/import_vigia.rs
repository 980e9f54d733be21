//! `siftloop import vigia`: a suite from VIGIA cases, each a `case.json` and a `ground_truth.json`.
//!
//! Only the artifacts become evidence. A case's description and its lists of anomalies state the
//! answer, so the agent gets neither.

use pack::{KeyIoc, ReportKey, Verdict};
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use evidence::indicators::{Ioc, attack};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::key::OneOrMany;
use suite::{CaseLine, atomic, text};
use walkdir::WalkDir;

const PROMPT: &str = "evidence/artifacts.jsonl holds the artifacts that were extracted in one investigation. Examine them, and report what happened.";
const MAX_BYTES: u64 = 64 * text::MIB;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop import vigia vigia-cases --out my-suite")]
pub struct Args {
    /// The folder that holds the cases' folders
    dir: PathBuf,
    /// Where to write the suite
    #[arg(long, value_name = "SUITE_DIR")]
    out: PathBuf,
}

#[derive(Deserialize)]
struct CaseFile {
    artifacts: Vec<Artifact>,
}

#[derive(Serialize, Deserialize)]
struct Artifact {
    #[serde(default)]
    artifact_id: String,
    #[serde(default, rename = "type")]
    kind: String,
    content: Value,
}

#[derive(Deserialize)]
struct GroundTruth {
    verdict: Verdict,
    key_iocs: Option<Vec<TruthIoc>>,
    mitre_ttps: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct TruthIoc {
    #[serde(rename = "type")]
    kind: String,
    value: String,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let (mut cases, mut evidence, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    let mut ids = std::collections::HashSet::new();
    for entry in WalkDir::new(fs_err::canonicalize(&args.dir)?)
        .max_depth(2)
        .sort_by_file_name()
    {
        let folder = entry?.into_path();
        if !folder.join("case.json").is_file() {
            continue;
        }
        let id = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        ensure!(
            ids.insert(id.clone()),
            "two cases have a folder named {id}; rename one"
        );
        let case: CaseFile = text::read_data(&folder.join("case.json"), MAX_BYTES)?;
        let lines = case
            .artifacts
            .iter()
            .map(|artifact| Ok(serde_json::to_string(artifact)? + "\n"));
        let place = Path::new("evidence").join(&id);
        evidence.push((
            place.join("artifacts.jsonl"),
            lines.collect::<Result<String>>()?,
        ));
        let truth = text::read_data(&folder.join("ground_truth.json"), MAX_BYTES)?;
        let key = key_of(truth, |what| left_out.push(format!("{id}: {what}")));
        let line = CaseLine {
            id,
            prompt: PROMPT.to_owned(),
            evidence: Some(place),
            ..CaseLine::default()
        };
        cases.push((line, key));
    }
    ensure!(
        !cases.is_empty(),
        "{} holds no VIGIA case; name the folder whose subfolders each have a case.json and a ground_truth.json",
        args.dir.display()
    );

    pack::forge::scaffold(&args.out)?;
    for (path, lines) in evidence {
        atomic::write(&args.out.join("dataset").join(path), lines)?;
    }
    let suite = pack::forge::write_cases(&args.out, &cases, &common.registry)?;
    common.emit(&json!({"suite": suite.file, "cases": cases.len(), "left_out": left_out}), || {
        let notes: String = left_out.iter().map(|what| format!("Left out of the key of {what}\n")).collect();
        let (count, file) = (cases.len(), suite.file.display());
        format!("{notes}Imported {count} cases. Published keys are often wrong, so next run:\n  siftloop validate --suite {file}")
    })?;
    Ok(Exit::Done)
}

fn key_of(truth: GroundTruth, mut leave_out: impl FnMut(String)) -> ReportKey {
    let mut read_ioc = |entry: TruthIoc| {
        let ioc = entry
            .kind
            .parse()
            .ok()
            .and_then(|kind| Ioc::parse(kind, &entry.value));
        if ioc.is_none() {
            leave_out(format!(
                "`{}` is no value of a known type ({})",
                entry.value, entry.kind
            ));
        }
        ioc.map(|ioc| KeyIoc::new(ioc.kind, ioc.value))
    };
    let iocs = truth
        .key_iocs
        .map(|entries| entries.into_iter().filter_map(&mut read_ioc).collect());
    let read_id = |written: String| {
        let id = attack::parse_id(&written);
        if id.is_none() {
            leave_out(format!("`{written}` is no technique id"));
        }
        id.map(OneOrMany::One)
    };
    ReportKey {
        verdict: Some(truth.verdict),
        iocs,
        techniques: truth
            .mitre_ttps
            .map(|ids| ids.into_iter().filter_map(read_id).collect()),
        ..ReportKey::default()
    }
}
