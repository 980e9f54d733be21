//! A run folder's folders. Making and removing them costs as much as starting a small program, and a
//! skill can be large, so a part that its run left untouched serves the next run too.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use suite::{Artifacts, Digest};
use walkdir::WalkDir;

use crate::scratch::{self, Folder};

/// An entry with its mode, its size and the time of its last change, which nobody can set back.
type Stamp = (PathBuf, u32, u64, [i64; 2]);

pub(super) struct Folders {
    root: Folder,
    /// What each part was filled with, and how it then stood.
    parts: HashMap<PathBuf, (Digest, Vec<Option<Stamp>>)>,
}

fn stamps(folder: &Path) -> impl Iterator<Item = Option<Stamp>> {
    let entries = WalkDir::new(folder).follow_root_links(false).into_iter();
    entries.map(|entry| {
        let entry = entry.ok()?;
        let file = entry.metadata().ok()?;
        let changed = [file.ctime(), file.ctime_nsec()];
        Some((entry.into_path(), file.mode(), file.len(), changed))
    })
}

impl Folders {
    pub fn new(root: Folder) -> Self {
        Self {
            root,
            parts: HashMap::new(),
        }
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Sees to it that the part holds these files and no others.
    pub fn provide(&mut self, part: &str, files: &Artifacts) -> Result<()> {
        let folder = self.root().join(part);
        match self.parts.get(&folder) {
            Some((held, _)) if *held == files.digest() => return Ok(()),
            Some(_) => scratch::remove(&folder)?,
            None => {}
        }
        self.parts.remove(&folder);
        files.write_to(&folder)?;
        let made = (files.digest(), stamps(&folder).collect());
        self.parts.insert(folder, made);
        Ok(())
    }

    /// Removes all that was changed or added.
    pub fn tidy(mut self) -> Result<Self> {
        self.parts
            .retain(|folder, (_, made)| stamps(folder).eq(made.iter().cloned()));
        for entry in fs_err::read_dir(self.root())? {
            let path = entry?.path();
            if !self.parts.contains_key(&path) {
                scratch::remove(&path)?;
            }
        }
        Ok(self)
    }
}
