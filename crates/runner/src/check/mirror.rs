//! Copies that are brought up to date, where making them anew would cost more than a quick check.
//!
//! Only the trial of a task uses them. No agent has touched those, so nothing can be hidden in one.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::scratch::{self, Folder};

/// A file's inode, mode and size, and the times of its last write and of its last change of any kind.
type Stamp = (u64, u32, u64, [i64; 2], [i64; 2]);

fn stamp(file: &Metadata) -> Stamp {
    let (written, changed) = (
        [file.mtime(), file.mtime_nsec()],
        [file.ctime(), file.ctime_nsec()],
    );
    (file.ino(), file.mode(), file.len(), written, changed)
}

/// The stamp of a file that is only read. Stored workspaces share files, and a new link is no change.
fn source_stamp(file: &Metadata) -> Stamp {
    let (inode, mode, size, written, _) = stamp(file);
    (inode, mode, size, written, [0; 2])
}

/// For each file of a copy, how its source and it stood when it was made.
type Copied = HashMap<PathBuf, [Stamp; 2]>;

/// The copies of one job, which rest here between checks.
pub(super) struct Mirrors {
    folder: Folder,
    /// By the name that each has in a run folder.
    copies: HashMap<PathBuf, Copied>,
    /// Where the copies are that a check is using.
    lent: Vec<PathBuf>,
}

impl Mirrors {
    pub fn new(folder: Folder) -> Self {
        Self {
            folder,
            copies: HashMap::new(),
            lent: Vec::new(),
        }
    }

    fn resting_place(&self, target: &Path) -> PathBuf {
        self.folder
            .path()
            .join(target.file_name().unwrap_or_default())
    }

    /// Makes `target`, which is absent or empty, a copy of `source`.
    pub fn copy(&mut self, source: &Path, target: &Path) -> Result<()> {
        let own = self.resting_place(target);
        let copied = self.copies.entry(own.clone()).or_default();
        // What cannot be mended, such as a pipe or a read-only folder, is copied in the usual way.
        if !source.is_dir() || update(source, &own, copied).is_err() {
            copied.clear();
            scratch::remove(&own)?;
            return scratch::copy(source, target);
        }
        fs_err::rename(own, target)?;
        self.lent.push(target.to_owned());
        Ok(())
    }

    /// Takes the copies out of a run folder that is done with.
    pub fn take_back(&mut self) {
        for target in std::mem::take(&mut self.lent) {
            // One that stays is removed with the run folder, and made again.
            let _ = std::fs::rename(&target, self.resting_place(&target));
        }
    }
}

fn update(source: &Path, target: &Path, copied: &mut Copied) -> Result<()> {
    fs_err::create_dir_all(target)?;
    let mut kept = Copied::new();
    let mut entries = WalkDir::new(target).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let (name, copy) = (entry.path().strip_prefix(target)?, entry.metadata()?);
        let original = source.join(name).symlink_metadata().ok();
        if copy.is_dir() {
            if original.is_some_and(|it| it.mode() == copy.mode()) {
                continue;
            }
            entries.skip_current_dir();
        } else if let Some((name, stamps)) = copied.remove_entry(name)
            && original.is_some_and(|it| stamps == [source_stamp(&it), stamp(&copy)])
        {
            kept.insert(name, stamps);
            continue;
        }
        scratch::remove(entry.path())?;
    }
    for entry in WalkDir::new(source) {
        let entry = entry?;
        let name = entry.path().strip_prefix(source)?;
        let (kind, copy) = (entry.file_type(), target.join(name));
        if kept.contains_key(name) || (entry.depth() > 0 && kind.is_dir() && copy.is_dir()) {
            continue;
        }
        let original = entry.metadata()?;
        if kind.is_dir() {
            fs_err::create_dir_all(&copy)?;
            fs_err::set_permissions(&copy, original.permissions())?;
            continue;
        } else if kind.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, &copy)?;
        } else {
            anyhow::ensure!(kind.is_file(), "it is no plain file");
            fs_err::copy(entry.path(), &copy)?;
            // Build tools go by this time.
            std::fs::File::open(&copy)?.set_modified(original.modified()?)?;
        }
        kept.insert(
            name.to_owned(),
            [source_stamp(&original), stamp(&copy.symlink_metadata()?)],
        );
    }
    *copied = kept;
    Ok(())
}
