//! `siftloop import runs`.

use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use suite::{Case, Digest, Purpose, Run, Status, Suite, text};
use walkdir::WalkDir;

/// From earlier traces, so that `blame` can work on them for free; they never count in a trial or a certificate
#[derive(Debug, clap::Args)]
#[command(
    after_help = "A trace belongs to the case whose id starts its file's name, as in c1.jsonl or c1-second.jsonl, or names its folder.\n\nExample:\n  siftloop import runs traces/ && siftloop blame"
)]
pub struct Args {
    /// Files of stream-json or plain reports, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The case that all of them are runs of
    #[arg(long, value_name = "ID")]
    case: Option<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = common.load()?;
    let store = suite.store()?;
    let named = args
        .case
        .as_ref()
        .map(|id| {
            suite
                .case(id)
                .with_context(|| format!("the suite has no case `{id}`"))
        })
        .transpose()?;
    let mut files = Vec::new();
    for path in &args.paths {
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            let file = entry?.into_path();
            if file.is_file() {
                let case = named.or_else(|| case_of(&suite, &file));
                files.push((
                    case.with_context(|| {
                        format!(
                            "{} starts with no case's id; rename it, or name its case with --case",
                            file.display()
                        )
                    })?,
                    file,
                ));
            }
        }
    }
    ensure!(!files.is_empty(), "there is no file to import there");
    store.put_artifacts(&suite.artifacts)?;
    for (case, file) in files {
        let bytes = text::read_bytes(&file, trace::MAX_BYTES)?;
        let bytes = rewriter::leaks::redact(&text::decode(&bytes)).into_bytes();
        let (trace, blob) = (trace::parse(&bytes), store.put_blob(&bytes)?);
        let run = Run {
            id: Digest::of_json(&(Purpose::Imported, &case.id, suite.artifacts.digest(), blob)),
            case: case.id.clone(),
            artifacts: suite.artifacts.digest(),
            purpose: Purpose::Imported,
            status: trace.status,
            reason: trace.reason,
            hit_limit: trace.hit_limit,
            report: trace.report,
            trace: blob,
            skills_loaded: trace.is_stream.then_some(trace.skills_loaded),
            usage: trace.usage,
            ..Run::default()
        };
        store.put_run(&run)?;
        common.emit(&json!({"id": run.id, "case": run.case, "status": run.status, "split": case.split, "file": file}), || {
            let is_blamed = run.status != Status::Failed && case.split == suite::Split::Train;
            let note = if is_blamed { "" } else { " (blame leaves out failed and held-out runs)" };
            format!("{}: {}, as case {}{note}", file.display(), run.status, run.case)
        })?;
    }
    Ok(Exit::Done)
}

/// The case with the longest id that starts the file's name and ends at a word's end.
fn case_of<'a>(suite: &'a Suite, file: &Path) -> Option<&'a Case> {
    let name = file.file_name()?.to_str()?;
    let ends = name
        .char_indices()
        .filter(|(_, character)| !character.is_alphanumeric())
        .map(|(end, _)| end)
        .chain([name.len()]);
    ends.rev()
        .find_map(|end| suite.case(&name[..end]))
        .or_else(|| suite.case(file.parent()?.file_name()?.to_str()?))
}
