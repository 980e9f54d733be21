//! Frees what nothing needs. A run that was paid for, or that a replay reads, stays.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use regex::bytes::Regex;

use suite::{Digest, Store, Suite};
use walkdir::WalkDir;

use crate::scratch::{self, Scratch};
use crate::workspace::{self, Source};

/// A younger file may belong to a `siftloop run` that is under way.
const SETTLED: Duration = Duration::from_secs(3600);

/// Removes what nothing needs, unless it is a dry run. Gives those paths, and their bytes.
pub fn collect(suite: &Suite, dry_run: bool) -> Result<(Vec<PathBuf>, u64)> {
    let store = suite.store()?;
    let _hold = store.hold("gc")?;
    let mut removed: Vec<_> = Scratch::abandoned(&Scratch::root(&suite.config)).collect();
    removed.extend(outdated_workspaces(suite, &store)?);
    removed.extend(leftovers(suite, &store)?);
    let bytes = removed.iter().map(|path| scratch::size(path)).sum();
    for path in removed.iter().filter(|_| !dry_run) {
        scratch::remove(path)?;
    }
    Ok((removed, bytes))
}

fn outdated_workspaces(suite: &Suite, store: &Store) -> Result<Vec<PathBuf>> {
    let cases = suite
        .cases
        .iter()
        .filter(|case| workspace::is_used_by(case));
    let wanted: HashSet<_> = cases
        .map(|case| Ok(Source::of(suite, case)?.stored))
        .collect::<Result<_>>()?;
    let outdated = store
        .ids(workspace::SHELF)?
        .into_iter()
        .filter(|id| !wanted.contains(id));
    let folders = outdated.map(|id| store.root().join(workspace::SHELF).join(id.to_string()));
    Ok(folders
        .filter(|folder| folder.is_dir())
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect())
}

/// Writes that a crash cut short, and blobs that no record and no ledger row names.
fn leftovers(suite: &Suite, store: &Store) -> Result<Vec<PathBuf>> {
    let digest = Regex::new("[0-9a-f]{64}")?;
    let (blobs, workspaces) = (
        store.root().join("blobs"),
        store.root().join(workspace::SHELF),
    );
    let is_searched =
        |entry: &walkdir::DirEntry| entry.depth() < 3 || !entry.path().starts_with(&workspaces);
    let stored = WalkDir::new(store.root())
        .into_iter()
        .filter_entry(is_searched);
    let (mut named, mut unclaimed, mut partial) =
        (HashSet::new(), Vec::new(), Vec::<PathBuf>::new());
    for entry in stored.chain(
        WalkDir::new(&suite.config.ledger)
            .into_iter()
            .filter(Result::is_ok),
    ) {
        let path = entry?.into_path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(suite::atomic::PARTIAL)
            && !partial.iter().any(|folder| path.starts_with(folder))
        {
            partial.push(path);
        } else if path.parent() == Some(&blobs) {
            unclaimed.extend(name.parse::<Digest>().map(|id| (id, path.clone())));
        } else if path.is_file() {
            let record = fs_err::read(&path)?;
            named.extend(digest.find_iter(&record).filter_map(|id| {
                std::str::from_utf8(id.as_bytes())
                    .ok()?
                    .parse::<Digest>()
                    .ok()
            }));
        }
    }
    let unclaimed = unclaimed
        .into_iter()
        .filter(|(id, _)| !named.contains(id))
        .map(|(_, path)| path);
    Ok(unclaimed
        .chain(partial)
        .filter(|path| is_settled(path))
        .collect())
}

fn is_settled(path: &Path) -> bool {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED))
}
