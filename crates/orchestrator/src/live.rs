//! A suite whose instructions are a copy of a `live` folder: whether the copy still stands for it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ledger::Ledger;
use suite::{ArtifactFile, Artifacts, Digest, Layout, Store, Suite};

use crate::journal::{History, Target};

/// What the live folder held when siftloop last copied or wrote it, if that is on record.
pub(crate) fn last_known(history: &History, store: &Store) -> Result<Option<Digest>> {
    let written = history.applied.iter().rfind(|it| it.target == Target::Live);
    Ok(written
        .map(|it| it.to)
        .or(store.get("live", Digest::default())?))
}

/// Refuses if a live file has changed and its copy has not followed, since the result would then be
/// of another agent. Warns of the live instructions that have no copy.
/// A live file may also still be as it is in `base`, the version from which the copy was changed.
pub fn require_in_step(suite: &Suite, base: Option<&Artifacts>) -> Result<()> {
    let Some(folder) = &suite.config.live else {
        return Ok(());
    };
    if !folder.exists() {
        log::warn!(
            "The live folder {} is not here, so a change to it would go unseen.",
            folder.display()
        );
        return Ok(());
    }
    let (live, store) = (Layout::of(folder)?, suite.store()?);
    let history = History::read(&Ledger::open(&suite.config.ledger)?)?;
    // Without a record, it is as the copy was before a loop changed that.
    let before_loops = history.in_force(Target::Suite).first().map(|it| it.from);
    let known = last_known(&history, &store)?.or(before_loops);
    let known = known
        .map(|it| store.artifacts(it))
        .transpose()?
        .flatten()
        .unwrap_or_default();
    let bytes =
        |side: &Artifacts, path: &str| Some(side.files()[*side.views().get(path)?].bytes.clone());
    let mut changed: Vec<PathBuf> = Vec::new();
    let copied = suite.artifacts.views();
    for path in copied.keys() {
        let now = ArtifactFile::read(&live.locate(path))?.map(|it| it.bytes);
        let mut versions = [&suite.artifacts, &known].into_iter().chain(base);
        if versions.all(|version| now != bytes(version, path)) {
            changed.push(live.locate(path));
        }
    }
    let has_copy = Vec::from_iter(
        copied
            .keys()
            .map(|path| suite::paths::real(&live.locate(path))),
    );
    let found = live.read(suite.unshared_paths())?;
    let uncopied = found
        .editable()
        .filter(|path| !has_copy.contains(&suite::paths::real(&live.locate(path))));
    let uncopied = Vec::from_iter(uncopied).join(", ");
    if !uncopied.is_empty() {
        log::warn!(
            "No run gets these files of the live folder, since they have no copy: {}.",
            suite::text::clip(&uncopied, 400)
        );
    }
    ensure!(
        changed.is_empty(),
        "{} changed, and the copy in {} did not\n  remedy: copy it again; or read the real files, with `artifacts: {}` and `apply: ask` in place of `live`",
        Vec::from_iter(changed.iter().map(|path| path.display().to_string())).join(", "),
        suite.layout.root().display(),
        folder.display()
    );
    Ok(())
}
