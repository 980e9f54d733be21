//! Where runs get their folders. A killed siftloop leaves its own behind, and the next one sweeps.

use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use suite::{Config, Outage};
use walkdir::WalkDir;

const PREFIX: &str = "siftloop-scratch-";
const DEFAULT_MIN_FREE_GB: f64 = 0.1;

/// [`copy`], or another way to the same result.
pub(crate) type Copier<'a> = &'a mut dyn FnMut(&Path, &Path) -> Result<()>;

/// A folder that is removed when it is dropped.
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub fn new(parent: &Path, prefix: &str) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700));
        Ok(Self(builder.tempdir_in(parent)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What stays is swept later.
        let _ = remove(&self.0);
    }
}

/// Removes a file or a folder, even one in which an agent took our permissions away.
pub(crate) fn remove(path: &Path) -> std::io::Result<()> {
    std::fs::remove_dir_all(path).or_else(|error| match error.kind() {
        ErrorKind::NotFound => Ok(()),
        ErrorKind::NotADirectory => fs_err::remove_file(path),
        _ => {
            let open_up = duct::cmd!("chmod", "-R", "u+rwX", path);
            open_up.stderr_null().unchecked().run()?;
            fs_err::remove_dir_all(path)
        }
    })
}

/// Copies what a folder holds, with links and times, sharing blocks where the file system can.
pub(crate) fn copy(source: &Path, target: &Path) -> Result<()> {
    let copied = crate::isolation::os::copy(source, target)
        .stderr_capture()
        .unchecked()
        .run()?;
    let complaint = String::from_utf8_lossy(&copied.stderr);
    ensure!(
        copied.status.success(),
        Outage(format!(
            "cannot copy {}: {}",
            source.display(),
            complaint.trim()
        ))
    );
    Ok(())
}

/// The bytes that a file or folder takes on disk.
pub(crate) fn size(path: &Path) -> u64 {
    let entries = WalkDir::new(path).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .map(|metadata| metadata.blocks() * 512)
        .sum()
}

/// One process's part of the scratch space.
pub(crate) struct Scratch {
    folder: Folder,
    _in_use: File,
    min_free_gb: f64,
}

impl Scratch {
    pub fn root(config: &Config) -> PathBuf {
        config.scratch.clone().unwrap_or_else(std::env::temp_dir)
    }

    pub fn open(config: &Config) -> Result<Self> {
        let root = Self::root(config);
        fs_err::create_dir_all(&root)
            .context("cannot make the scratch folder; correct `scratch`")?;
        for folder in Self::abandoned(&root) {
            let _ = remove(&folder);
        }
        let folder = Folder::new(&fs_err::canonicalize(&root)?, PREFIX)?;
        let in_use = File::open(folder.path())?;
        in_use.lock()?;
        // Only now may a sweep look at it.
        fs_err::create_dir(folder.path().join("runs"))?;
        let min_free_gb = config.min_free_gb.unwrap_or(DEFAULT_MIN_FREE_GB);
        Ok(Self {
            folder,
            _in_use: in_use,
            min_free_gb,
        })
    }

    /// Every process's folder under `root`.
    pub fn all(root: &Path) -> impl Iterator<Item = PathBuf> {
        crate::entries(root)
            .filter(|entry| {
                entry
                    .file_name()
                    .as_encoded_bytes()
                    .starts_with(PREFIX.as_bytes())
            })
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path())
    }

    /// The folders of this user's processes that have died.
    pub fn abandoned(root: &Path) -> impl Iterator<Item = PathBuf> {
        let is_ours = |folder: &File| {
            folder
                .metadata()
                .is_ok_and(|it| it.uid() == rustix::process::getuid().as_raw())
        };
        Self::all(root).filter(move |path| {
            path.join("runs").is_dir()
                && File::open(path)
                    .is_ok_and(|folder| is_ours(&folder) && folder.try_lock().is_ok())
        })
    }

    pub fn folder(&self) -> Result<Folder> {
        Folder::new(&self.folder.path().join("runs"), "")
    }

    /// Fails if there is too little room to start a run.
    pub fn require_room(&self) -> Result<()> {
        self.require(self.min_free_gb)
    }

    pub fn free_gb(&self) -> Result<f64> {
        let disk = rustix::fs::statvfs(self.folder.path())?;
        Ok(disk.f_bavail as f64 * disk.f_frsize as f64 / 1e9)
    }

    /// Fails if the disk is as good as full.
    pub fn require_headroom(&self) -> Result<()> {
        self.require(self.min_free_gb.min(0.01))
    }

    fn require(&self, wanted: f64) -> Result<()> {
        let free = self.free_gb()?;
        ensure!(
            free >= wanted,
            Outage(format!(
                "the scratch folder {} has {free:.2} GB free, and a run needs {wanted} (`min_free_gb`); run `siftloop gc`, or set `scratch` to a larger disk",
                self.folder
                    .path()
                    .parent()
                    .unwrap_or(self.folder.path())
                    .display()
            ))
        );
        Ok(())
    }
}
