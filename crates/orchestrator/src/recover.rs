//! Versions of the instructions that the store lacks, as it does in a fresh clone, made again from the
//! working files and the ledger's diffs.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use suite::{ArtifactFile, Artifacts, Digest};

use crate::journal::Loop;
use crate::patch::{self, Direction};
use crate::project::Project;
use crate::weave::Edits;

/// A short digest of each file's text, by which a clone knows it whatever its line ends are.
pub type Texts = BTreeMap<String, String>;

pub fn texts<'a>(artifacts: &Artifacts, files: impl IntoIterator<Item = &'a str>) -> Texts {
    let digest = |file| Digest::of(artifacts.text(file).unwrap_or_default()).short();
    Texts::from_iter(
        files
            .into_iter()
            .map(|file| (file.to_owned(), digest(file))),
    )
}

/// Whether all these files have the text that is recorded for them.
pub fn has_texts<'a>(
    artifacts: &Artifacts,
    files: impl IntoIterator<Item = &'a str>,
    recorded: &Texts,
) -> bool {
    texts(artifacts, files)
        .iter()
        .all(|(file, text)| recorded.get(file) == Some(text))
}

/// The version with exactly this digest, if the store has it or the ledger's diffs lead to it.
pub fn version(project: &Project, wanted: Digest) -> Result<Option<Artifacts>> {
    if let Some(stored) = project.store.artifacts(wanted)? {
        return Ok(Some(stored));
    }
    let history = &project.journal.history;
    let mut changes = Vec::from_iter(history.applied.iter().map(|it| (it.from, it.to, &it.diff)));
    for row in history.loops.iter().flat_map(|past| &past.laps) {
        if let Some(edit) = &row.lap.edit {
            changes.push((row.parent, edit.arm.parse()?, &row.diff));
        }
    }
    let mut steps: HashMap<Digest, Vec<_>> = HashMap::new();
    for (from, to, diff) in changes {
        steps
            .entry(from)
            .or_default()
            .push((to, diff, Direction::Forward));
        steps
            .entry(to)
            .or_default()
            .push((from, diff, Direction::Back));
    }
    // git may have changed the line ends, here or where the loop ran.
    let working = &project.suite.artifacts;
    let mut open = vec![
        with_line_ends(working, "\r\n"),
        with_line_ends(working, "\n"),
        working.clone(),
    ];
    let mut seen = HashSet::new();
    while let Some(known) = open.pop() {
        if known.digest() == wanted {
            project.store.put_artifacts(&known)?;
            return Ok(Some(known));
        }
        if !seen.insert(known.digest()) {
            continue;
        }
        for (digest, diff, direction) in steps.remove(&known.digest()).unwrap_or_default() {
            let made = patch::apply(&known, diff, direction).ok();
            open.extend(made.filter(|it| it.digest() == digest));
        }
        // A candidate may be a mix of edits that no one diff leads to.
        for past in history
            .loops
            .iter()
            .filter(|it| it.start().is_ok_and(|it| it == known.digest()))
        {
            let kept = past.kept_by_lap().pop().unwrap_or_default();
            open.extend(
                edits(project, past, &known, &kept)?
                    .ok()
                    .map(|it| it.mix(&kept)),
            );
        }
    }
    Ok(None)
}

fn with_line_ends(artifacts: &Artifacts, end: &str) -> Artifacts {
    let convert = |(path, file): (&String, &ArtifactFile)| {
        let text = str::from_utf8(&file.bytes)
            .ok()
            .filter(|it| !it.contains('\0'));
        let bytes = text.map(|it| {
            it.replace("\r\n", "\n")
                .replace('\n', end)
                .into_bytes()
                .into()
        });
        let bytes = bytes.unwrap_or_else(|| file.bytes.clone());
        (path.clone(), ArtifactFile { bytes, ..*file })
    };
    BTreeMap::from_iter(artifacts.files().iter().map(convert)).into()
}

/// A loop's kept edits, laid over `base`; or else why one of the `wanted` laps does not fit it.
pub(crate) fn edits(
    project: &Project,
    past: &Loop,
    base: &Artifacts,
    wanted: &[usize],
) -> Result<Result<Edits, String>> {
    let (mut edits, sets) = (Edits::new(base.clone()), past.kept_by_lap());
    let ever_kept = sets.concat();
    for (row, kept) in past.laps.iter().zip(&sets) {
        let lap = row.lap.number;
        let Some(edit) = row.lap.edit.as_ref().filter(|_| ever_kept.contains(&lap)) else {
            continue;
        };
        let stored = match base.digest() == past.start()? {
            true => project.store.artifacts(edit.arm.parse()?)?,
            false => None,
        };
        match stored.map_or_else(
            || patch::apply(&edits.mix(kept), &row.diff, Direction::Forward),
            Ok,
        ) {
            Ok(edited) => drop(edits.add(lap, kept, &row.blame, &edited)),
            Err(misfit) if wanted.contains(&lap) => {
                return Ok(Err(format!(
                    "The edit of lap {lap} does not fit: {misfit}. `siftloop ledger show {}` has its diff.",
                    row.row
                )));
            }
            Err(_) => {}
        }
    }
    Ok(Ok(edits))
}
