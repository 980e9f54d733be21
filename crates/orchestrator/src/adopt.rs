//! The one place where the user's files change.
//!
//! Every target is planned, and every new file written beside its old one, before any is replaced. A
//! failure after that puts the old files back. A note in the store covers a kill in that moment.

use std::path::{Path, PathBuf};

use crate::journal::{Applied, Outcome, Target};
use anyhow::{Context, Result};
use suite::atomic::{self, Staged};
use suite::{ArtifactFile, Artifacts, Layout, text};

use crate::project::{Project, stored_artifacts};

pub(crate) const NO_LIVE: &str =
    "The live folder is not here, so only the suite's own files change.";

/// Files that are neither the old text nor the new: somebody has edited them.
pub struct Conflict(pub Vec<PathBuf>);

impl std::fmt::Display for Conflict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let files = Vec::from_iter(self.0.iter().map(|path| path.display().to_string()));
        write!(
            formatter,
            "{} was edited meanwhile, so nothing was changed",
            files.join(", ")
        )
    }
}

/// One file to replace. None stands for its absence.
struct Write {
    path: PathBuf,
    old: Option<ArtifactFile>,
    new: Option<ArtifactFile>,
}

/// What some changes would do to the files as they are now.
#[derive(Default)]
pub struct Planned {
    writes: Vec<Write>,
    /// The changes that have a file to write.
    changes: Vec<Applied>,
    /// Some file is already as a change wants it.
    is_begun: bool,
    /// The live folder is left out, since it is on another machine.
    lacks_live: bool,
}

impl Planned {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }
}

impl Project {
    /// The change of a target from one version to another, both of which it stores.
    pub fn change(
        &self,
        target: Target,
        from: &Artifacts,
        to: &Artifacts,
        outcome: Outcome,
    ) -> Result<Applied> {
        self.store.put_artifacts(from)?;
        self.store.put_artifacts(to)?;
        // A live folder is one person's, and no clone has it.
        let shared = if target == Target::Suite { from } else { to };
        Ok(Applied {
            target,
            from: from.digest(),
            to: to.digest(),
            outcome,
            revert: false,
            undoes: None,
            diff: rewriter::leaks::redact(&shared.diff(to)),
            texts: crate::recover::texts(to, shared.changed(to)),
            files: from.changed(to).into_iter().map(str::to_owned).collect(),
        })
    }

    pub fn plan(&self, changes: &[Applied]) -> Result<Result<Planned, Conflict>> {
        let (mut planned, mut edited) = (Planned::default(), Vec::new());
        for change in changes {
            if change.target == Target::Live && !self.has_live() && !planned.changes.is_empty() {
                planned.lacks_live = true;
                continue;
            }
            let from = stored_artifacts(&self.store, change.from)?;
            let to = stored_artifacts(&self.store, change.to)?;
            let (layout, known) = (self.layout_of(change.target)?, planned.writes.len());
            for name in from.changed(&to) {
                let (place, is_link) = Artifacts::place_of(name);
                anyhow::ensure!(
                    !is_link,
                    "the result changes the link {place}, and siftloop writes only files; make that change by hand"
                );
                // Through a link, so that a file kept in a dotfiles repository stays linked.
                let path = suite::paths::real(&layout.locate(name));
                let (old, new) = (ArtifactFile::read(&path)?, to.files().get(name));
                let bytes = |file: Option<&ArtifactFile>| file.map(|file| file.bytes.clone());
                let was = from.files().get(name);
                // The mode is the user's, unless the candidate itself changes it.
                let keeps_mode = was.map(|it| it.executable) == new.map(|it| it.executable);
                let new = new.cloned().map(|new| match &old {
                    Some(old) if keeps_mode => ArtifactFile {
                        executable: old.executable,
                        ..new
                    },
                    _ => new,
                });
                // git may have changed the line ends, which is no edit.
                let now = text_of(old.as_ref());
                let reads_as = |file| now.is_some() && now == text_of(file);
                if old == new {
                    planned.is_begun = true;
                } else if bytes(old.as_ref()) == bytes(was) {
                    planned.writes.push(Write { path, old, new });
                } else if reads_as(new.as_ref()) {
                    planned.is_begun = true;
                } else if reads_as(was) {
                    let new = new.map(|new| ArtifactFile {
                        bytes: text::revise(
                            &bytes(old.as_ref()).unwrap_or_default(),
                            &text::decode(&new.bytes),
                        )
                        .into(),
                        ..new
                    });
                    planned.writes.push(Write { path, old, new });
                } else {
                    edited.push(path);
                }
            }
            // A revert is recorded even if it was done by hand, so that the next one goes further back.
            if planned.writes.len() > known || change.revert {
                planned.changes.push(change.clone());
            }
        }
        Ok(if edited.is_empty() {
            Ok(planned)
        } else {
            Err(Conflict(edited))
        })
    }

    /// Makes all the changes or none, and signs a row for each.
    pub fn carry_out(&mut self, planned: Planned) -> Result<Vec<Applied>> {
        if planned.lacks_live {
            log::warn!("{NO_LIVE}");
        }
        planned
            .writes
            .iter()
            .for_each(|write| sweep_beside(&write.path));
        let staged = planned.writes.iter().map(|it| stage(&it.path, &it.new));
        let staged = staged.collect::<Result<Vec<_>>>()?;
        atomic::write_durable(&self.note_path(), serde_json::to_vec(&planned.changes)?)?;
        let mut written = 0;
        let result = planned
            .writes
            .iter()
            .zip(staged)
            .try_for_each(|(write, staged)| {
                written += 1;
                commit(&write.path, staged)
            });
        let result = result.and_then(|()| {
            planned
                .changes
                .iter()
                .try_for_each(|it| self.journal.record(it).map(drop))
        });
        let undo = |write: &Write| match ArtifactFile::read(&write.path)? == write.old {
            true => Ok(()),
            false => commit(&write.path, stage(&write.path, &write.old)?),
        };
        let undone = match result {
            Ok(()) => Ok(()),
            Err(_) => planned.writes[..written].iter().try_for_each(undo),
        };
        fs_err::remove_file(self.note_path())?;
        undone
            .context("a change failed, and the files that it had written cannot all be put back")?;
        result.context("nothing was changed")?;
        self.suite.artifacts = self.suite.read_artifacts()?;
        Ok(planned.changes)
    }

    /// Finishes a change only if a kill came between its files, which would leave half of it.
    pub(crate) fn finish_interrupted_change(&mut self) -> Result<()> {
        let Ok(note) = std::fs::read(self.note_path()) else {
            return Ok(());
        };
        fs_err::remove_file(self.note_path())?;
        // Version 1 noted one change, and no list.
        let one = |_| serde_json::from_slice(&note).map(|change| vec![change]);
        let mut changes: Vec<Applied> = serde_json::from_slice(&note)
            .or_else(one)
            .unwrap_or_default();
        let recorded = self
            .journal
            .history
            .applied
            .iter()
            .rev()
            .take(changes.len());
        let recorded = Vec::from_iter(recorded.map(|it| it.body.clone()));
        match self.plan(&changes) {
            Ok(Ok(planned)) if planned.is_begun => {
                changes.retain(|change| !planned.is_empty() || !recorded.contains(change));
                self.carry_out(Planned { changes, ..planned })?;
                log::info!("Finished a change to your files that had been interrupted.");
            }
            _ => log::info!(
                "Gave up a change to your files that had been interrupted; run that command again."
            ),
        }
        Ok(())
    }

    pub(crate) fn has_live(&self) -> bool {
        self.suite
            .config
            .live
            .as_ref()
            .is_some_and(|it| it.exists())
    }

    fn layout_of(&self, target: Target) -> Result<Layout> {
        match (target, &self.suite.config.live) {
            (Target::Suite, _) => Ok(self.suite.layout.clone()),
            (Target::Live, live) => {
                Layout::of(live.as_ref().context("the suite names no `live` folder")?)
            }
        }
    }

    fn note_path(&self) -> PathBuf {
        self.store.root().join("changing.json")
    }
}

/// None if there is no such file, or it is no text.
fn text_of(file: Option<&ArtifactFile>) -> Option<String> {
    let bytes = &file?.bytes;
    text::require_text(Path::new(""), bytes).ok()?;
    Some(text::decode(bytes))
}

fn stage(path: &Path, file: &Option<ArtifactFile>) -> Result<Option<Staged>> {
    let stage = |file: &ArtifactFile| Staged::replacing(path, &file.bytes, file.executable);
    file.as_ref().map(stage).transpose()
}

fn commit(path: &Path, staged: Option<Staged>) -> Result<()> {
    match staged {
        Some(staged) => staged.commit()?,
        None => fs_err::remove_file(path)?,
    }
    atomic::sync_folder_of(path)
}

/// Removes what an interrupted attempt left beside a file.
fn sweep_beside(path: &Path) {
    let entries = std::fs::read_dir(path.parent().unwrap_or(path))
        .into_iter()
        .flatten()
        .flatten();
    for entry in entries.filter(|it| {
        it.file_name()
            .to_string_lossy()
            .starts_with(atomic::PARTIAL)
    }) {
        let _ = std::fs::remove_file(entry.path());
    }
}
