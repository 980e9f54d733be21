//! Writes after which a file is wholly old or wholly new.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The prefix of a write in progress. A killed process can leave such a file behind.
pub const PARTIAL: &str = ".siftloop-partial-";

/// Survives a killed process and a full disk. For what can be made again at no cost.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    Staged::new(path, bytes.as_ref())?.commit()
}

/// Survives a power cut too. For what was paid for.
pub fn write_durable(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    Staged::durable(path, bytes.as_ref())?.commit()?;
    sync_folder_of(path)
}

/// Makes a commit to `path` survive a power cut.
pub fn sync_folder_of(path: &Path) -> Result<()> {
    Ok(fs_err::File::open(folder_of(path))?.sync_all()?)
}

/// A file's next content, written beside it. All that can run out of space is then done.
pub struct Staged {
    file: tempfile::NamedTempFile,
    path: PathBuf,
    /// A rename would lose a hard link or the owner, so the old file is written over.
    is_in_place: bool,
}

impl Staged {
    fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let folder = folder_of(path);
        let attempt = || -> std::io::Result<_> {
            if !folder.is_dir() {
                std::fs::create_dir_all(folder)?;
            }
            let mut file = tempfile::Builder::new()
                .prefix(PARTIAL)
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            if let Ok(old) = path.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(bytes)?;
            Ok(file)
        };
        let file = attempt().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            file,
            path: path.to_owned(),
            is_in_place: false,
        })
    }

    fn durable(path: &Path, bytes: &[u8]) -> Result<Self> {
        let staged = Self::new(path, bytes)?;
        staged
            .file
            .as_file()
            .sync_all()
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(staged)
    }

    /// For a user's file, which keeps its owner, its links and, but for `executable`, its mode.
    pub fn replacing(path: &Path, bytes: &[u8], executable: bool) -> Result<Self> {
        let mut staged = Self::durable(path, bytes)?;
        let file = staged.file.as_file();
        let mut mode = file.metadata()?.mode();
        if let Ok(old) = path.metadata() {
            let is_owned = fchown(file, Some(old.uid()), Some(old.gid())).is_ok();
            staged.is_in_place = old.nlink() > 1 || !is_owned;
        }
        if staged.is_in_place {
            fs_err::OpenOptions::new().write(true).open(path)?;
        }
        if executable != (mode & 0o100 != 0) {
            mode = if executable {
                mode | (mode & 0o444) >> 2
            } else {
                mode & !0o111
            };
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(staged)
    }

    pub fn commit(self) -> Result<()> {
        if self.is_in_place {
            let (bytes, new) = (
                fs_err::read(self.file.path())?,
                self.file.as_file().metadata()?,
            );
            let mut file = fs_err::OpenOptions::new().write(true).open(&self.path)?;
            file.write_all(&bytes)?;
            file.set_len(new.len())?;
            if file.metadata()?.mode() != new.mode() {
                file.set_permissions(new.permissions())?;
            }
            return Ok(file.sync_all()?);
        }
        let moved = self
            .file
            .persist(&self.path)
            .map_err(|refused| refused.error);
        moved
            .map(drop)
            .with_context(|| format!("cannot replace {}", self.path.display()))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
