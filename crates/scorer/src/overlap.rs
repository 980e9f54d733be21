//! Held-out cases whose evidence a train case has too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use rayon::prelude::*;
use suite::{Digest, Split, Store, Suite};

use crate::{Diagnostic, Level};

/// The path and size of each file of each piece of evidence.
type Listings<'a> = HashMap<&'a Path, Vec<(PathBuf, u64)>>;

/// A file of site notes that both sides have is no leak, so it takes half of a case's bytes.
pub fn check(suite: &Suite, store: &Store) -> Result<Vec<Diagnostic>> {
    let held_out = listings(suite, Split::Holdout)?;
    if held_out.is_empty() {
        return Ok(Vec::new());
    }
    let train = listings(suite, Split::Train)?;
    let digests = digests(store, &train, &held_out)?;
    let identity = |(path, size): &(PathBuf, u64)| (*size, digests.get(path.as_path()));

    let (mut holders, mut seen) = (HashMap::new(), HashSet::new());
    for case in suite.split(Split::Train) {
        let evidence = case.evidence.as_deref().filter(|path| seen.insert(*path));
        for file in evidence.iter().flat_map(|path| &train[path]) {
            holders.entry(identity(file)).or_insert(case.id.as_str());
        }
    }
    let twins_of = |files: &[(PathBuf, u64)]| {
        let (mut shared, mut twins) = (0, BTreeSet::new());
        for file in files {
            if let Some(twin) = holders.get(&identity(file)) {
                shared += file.1;
                twins.insert(*twin);
            }
        }
        let is_most = shared > 0 && 2 * shared >= files.iter().map(|(_, size)| size).sum();
        is_most.then(|| Vec::from_iter(twins).join(", "))
    };
    let twins: HashMap<_, _> = (held_out.iter())
        .filter_map(|(path, files)| Some((*path, twins_of(files)?)))
        .collect();
    let findings = suite.split(Split::Holdout).filter_map(|case| {
        let twins = twins.get(case.evidence.as_deref()?)?;
        let message = format!(
            "it is held out, and shares its evidence with the train case {twins}; give them one `group`"
        );
        Some(Diagnostic::new(Level::Warning, Some(&case.id), message))
    });
    Ok(findings.collect())
}

fn listings(suite: &Suite, split: Split) -> Result<Listings<'_>> {
    let evidence = suite
        .split(split)
        .filter_map(|case| case.evidence.as_deref());
    let sized = |(_, path): (String, PathBuf)| {
        let size = fs_err::metadata(&path)?.len();
        Ok((path, size))
    };
    (HashSet::<&Path>::from_iter(evidence).into_par_iter())
        .map(|path| {
            Ok((
                path,
                suite::paths::files(path)
                    .map(sized)
                    .collect::<Result<_>>()?,
            ))
        })
        .collect()
}

/// The digests of those files that their size alone cannot tell from a file of the other side.
fn digests<'a>(
    store: &Store,
    train: &'a Listings,
    held_out: &'a Listings,
) -> Result<HashMap<&'a Path, Digest>> {
    let by_size = |listings: &'a Listings| {
        let mut paths: HashMap<u64, HashSet<&Path>> = HashMap::new();
        for (path, size) in listings.values().flatten() {
            paths.entry(*size).or_default().insert(path);
        }
        paths
    };
    let (train, held_out) = (by_size(train), by_size(held_out));
    let alike = (train.iter()).filter_map(|(size, paths)| Some(paths | held_out.get(size)?));
    let doubtful: Vec<&Path> = alike.filter(|paths| paths.len() > 1).flatten().collect();
    (doubtful.into_par_iter())
        .map(|path| Ok((path, store.file_digest(path)?)))
        .collect()
}
