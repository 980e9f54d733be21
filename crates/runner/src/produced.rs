//! The files that a run leaves in its working folder, kept so that a new key needs no new run.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use anyhow::{Result, ensure};
use suite::{Case, Digest, Store};
use walkdir::{DirEntry, WalkDir};

use crate::sandbox::{RunDir, WORK};

/// Beyond these, only the files that the key names are kept: a carved image is no answer.
const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 32 << 20;
const MAX_NAMED_BYTES: u64 = 256 << 20;
const CLUTTER: [&str; 4] = [".git", ".venv", "__pycache__", "node_modules"];

/// Stores the regular files that are new, or changed since they were copied from `base`.
pub(crate) fn keep(
    dir: &RunDir,
    base: Option<&Path>,
    case: &Case,
    store: &Store,
) -> Result<BTreeMap<String, Digest>> {
    let work = dir.host(WORK);
    let is_own = |entry: &DirEntry| {
        let is_evidence =
            case.evidence.is_some() && entry.depth() == 1 && entry.file_name() == "evidence";
        !is_evidence && !CLUTTER.iter().any(|name| entry.file_name() == *name)
    };
    let named = case
        .key
        .answer
        .as_ref()
        .and_then(|answer| answer.file.as_ref());
    let named = named.map_or(&[][..], |files| files.as_slice());
    let stamp = |file: &std::fs::Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    let mut files = Vec::new();
    for entry in WalkDir::new(&work)
        .min_depth(1)
        .into_iter()
        .filter_entry(is_own)
        .flatten()
    {
        let name = entry.path().strip_prefix(&work)?;
        let Some(file) = entry.metadata().ok().filter(std::fs::Metadata::is_file) else {
            continue;
        };
        let before = base.and_then(|base| base.join(name).symlink_metadata().ok());
        if before.is_none_or(|before| stamp(&before) != stamp(&file)) {
            let is_named = named
                .iter()
                .any(|wanted| Path::new(wanted.trim_start_matches("./")) == name);
            files.push((!is_named, entry.depth(), file.len(), name.to_owned()));
        }
    }
    files.sort();

    let mut kept = BTreeMap::new();
    let mut room = MAX_BYTES;
    for (is_unnamed, _, size, name) in files {
        let fits = if is_unnamed {
            size <= room && kept.len() < MAX_FILES
        } else {
            size <= MAX_NAMED_BYTES
        };
        if fits
            && let Some(text) = name.to_str()
            && let Ok(bytes) = std::fs::read(work.join(&name))
        {
            room = room.saturating_sub(size);
            kept.insert(
                text.to_owned(),
                store.put_blob(&dir.sandbox.secrets.mask(bytes))?,
            );
        }
    }
    Ok(kept)
}

/// Writes a run's files into an empty working folder.
pub(crate) fn restore(
    dir: &RunDir,
    produced: &BTreeMap<String, Digest>,
    store: &Store,
) -> Result<()> {
    for (name, blob) in produced {
        let stays_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            stays_inside,
            "a stored run names the file {name:?}, outside its working folder"
        );
        suite::atomic::write(&dir.host(WORK).join(name), store.blob(*blob)?)?;
    }
    Ok(())
}
