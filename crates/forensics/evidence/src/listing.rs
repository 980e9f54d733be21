//! Which files a piece of evidence holds.

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::EvidenceFile;

/// Fewer files are opened sooner than another thread wakes.
const FILES_A_THREAD: usize = 64;

/// A file of the evidence that has not been opened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub path: PathBuf,
    /// The path relative to the evidence folder, or the file name when the evidence is one file.
    pub name: String,
}

impl Listed {
    pub fn open(&self) -> io::Result<EvidenceFile> {
        EvidenceFile::named(&self.path, &self.name)
    }
}

/// The regular files of `evidence`, a file or a folder, sorted by name. A folder is read only when
/// its turn comes.
///
/// Links to files are followed. Links to folders, dangling links and devices are left out.
pub fn list(evidence: &Path) -> impl Iterator<Item = io::Result<Listed>> + use<> {
    let is_file = |entry: &DirEntry| match entry.depth() {
        // A device that is named as the evidence is kept, for `open` to refuse.
        0 => !entry.path().is_dir(),
        _ if entry.path_is_symlink() => entry.path().is_file(),
        _ => entry.file_type().is_file(),
    };
    let root = evidence.to_owned();
    let listed = move |entry: DirEntry| {
        let name = match entry.path().strip_prefix(&root) {
            Ok(inside) if entry.depth() > 0 => inside.as_os_str(),
            _ => entry.file_name(),
        };
        Listed {
            name: name.to_string_lossy().into_owned(),
            path: entry.into_path(),
        }
    };
    // Within one folder whole paths sort as their names do, and need no splitting.
    let walk =
        WalkDir::new(evidence).sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    walk.into_iter()
        .filter(move |entry| entry.as_ref().map_or(true, is_file))
        .map(move |entry| Ok(listed(entry?)))
}

/// The files that [`list`] gives, each with its format.
pub fn files(evidence: &Path) -> io::Result<Vec<EvidenceFile>> {
    let listed = list(evidence).collect::<io::Result<Vec<_>>>()?;
    let shares = listed.into_par_iter().with_min_len(FILES_A_THREAD);
    shares.map(|file| file.open()).collect()
}
