//! `.siftloop/`: versioned, content-addressed, and written atomically.
//!
//! A shelf is a folder of JSON records, each named by its id. `arms/` lists each arm's run ids, so
//! that no command reads every run to find a few.

use std::collections::{BTreeMap, HashSet};
use std::fs::TryLockError;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::artifacts::{Manifest, manifest};
use crate::{ArtifactFile, Artifacts, Digest, Run, Score, atomic};

const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

/// The right to change a suite's state. The kernel releases it however the process ends.
#[derive(Debug)]
pub struct Hold {
    _locked: std::fs::File,
}

/// The right to make one record.
#[derive(Debug)]
pub struct Turn {
    path: PathBuf,
    _locked: std::fs::File,
}

impl Drop for Turn {
    fn drop(&mut self) {
        // One that stays is harmless.
        let _ = std::fs::remove_file(&self.path);
    }
}

/// A file's bytes. A power cut can leave a file empty that was not written durably.
fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Ok(bytes) => Ok((!bytes.is_empty()).then_some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Store {
    /// Its name, beside the suite.
    pub const FOLDER: &str = ".siftloop";

    pub fn open(root: &Path) -> Result<Self> {
        let version = root.join("version");
        match read_if_present(&version)? {
            Some(found) => {
                let found = String::from_utf8_lossy(&found);
                ensure!(
                    found.trim().parse() == Ok(FORMAT),
                    "{} has format {}, and this siftloop reads format {FORMAT}; upgrade siftloop",
                    root.display(),
                    found.trim()
                );
            }
            None => {
                // Traces quote evidence, so the store stays out of git wherever it is.
                atomic::write(&root.join(".gitignore"), "*\n")?;
                atomic::write(&version, format!("{FORMAT}\n"))?;
            }
        }
        Ok(Self {
            root: root.to_owned(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Takes the suite for `command`, or says who has it.
    pub fn hold(&self, command: &str) -> Result<Hold> {
        let path = self.root.join("holder");
        let mut file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(&path)?
            .into_file();
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "this suite's lock is held by {}; wait for it to end, or stop it",
                    fs_err::read_to_string(&path)?.trim()
                )
            }
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the store"),
        }
        file.set_len(0)?;
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        writeln!(
            file,
            "`siftloop {command}`, pid {} on {host}",
            std::process::id()
        )?;
        Ok(Hold { _locked: file })
    }

    /// Waits for the sole right to make or change the record with this id, among all processes.
    pub fn lock(&self, id: Digest) -> Result<Turn> {
        let path = self.root.join(format!("lock-{id}"));
        loop {
            let file = fs_err::File::create(&path)?.into_file();
            file.lock()?;
            // The holder before may have removed the file that was opened.
            let inode = file.metadata()?.ino();
            if path.metadata().is_ok_and(|now| now.ino() == inode) {
                return Ok(Turn {
                    path,
                    _locked: file,
                });
            }
        }
    }

    pub fn record_path(&self, shelf: &str, id: Digest) -> PathBuf {
        self.root.join(shelf).join(format!("{id}.json"))
    }

    pub fn put<T: Serialize>(&self, shelf: &str, id: Digest, record: &T) -> Result<()> {
        atomic::write(&self.record_path(shelf, id), serde_json::to_vec(record)?)
    }

    pub fn get<T: DeserializeOwned>(&self, shelf: &str, id: Digest) -> Result<Option<T>> {
        let path = self.record_path(shelf, id);
        let record = read_if_present(&path)?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose();
        record.with_context(|| {
            format!(
                "{} is damaged; delete it, and it will be made again",
                path.display()
            )
        })
    }

    /// The ids on a shelf, sorted.
    pub fn ids(&self, shelf: &str) -> Result<Vec<Digest>> {
        let folder = self.root.join(shelf);
        let mut ids = Vec::new();
        if folder.is_dir() {
            for entry in fs_err::read_dir(folder)? {
                ids.extend(
                    entry?
                        .path()
                        .file_stem()
                        .and_then(|stem| stem.to_str()?.parse::<Digest>().ok()),
                );
            }
        }
        ids.sort_unstable();
        Ok(ids)
    }

    pub fn blob_path(&self, digest: Digest) -> PathBuf {
        self.root.join("blobs").join(digest.to_string())
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        let path = self.blob_path(digest);
        if !path
            .metadata()
            .is_ok_and(|stored| stored.len() == bytes.len() as u64)
        {
            atomic::write(&path, bytes)?;
        }
        Ok(digest)
    }

    /// A blob's bytes, checked against its name.
    pub fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.blob_path(digest);
        let bytes = fs_err::read(&path)?;
        ensure!(
            Digest::of(&bytes) == digest,
            "{} was changed after it was stored; restore it from a backup",
            path.display()
        );
        Ok(bytes)
    }

    /// Stores a run whose blobs are already stored.
    pub fn put_run(&self, run: &Run) -> Result<()> {
        let arms = self.root.join("arms");
        if !arms.is_dir() {
            fs_err::create_dir_all(&arms)?;
        }
        // The index comes first and each id opens its own line, so a crash leaves at worst an id
        // without a run, or half an id, and both are passed over.
        let mut index = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(arms.join(run.artifacts.to_string()))?;
        index.write_all(format!("\n{}", run.id).as_bytes())?;
        // A run that was quick and free costs less to make again than to flush.
        if run.usage.micro_usd == 0 && run.usage.wall_ms < 5_000 {
            return self.put("runs", run.id, run);
        }
        index.sync_all()?;
        for blob in run.produced.values().chain(&run.diff).chain([&run.trace]) {
            fs_err::File::open(self.blob_path(*blob))?.sync_all()?;
        }
        atomic::write_durable(&self.record_path("runs", run.id), serde_json::to_vec(run)?)
    }

    pub fn run(&self, id: Digest) -> Result<Option<Run>> {
        self.get("runs", id)
    }

    /// Those of these runs that are stored, in the order given.
    pub fn runs(&self, ids: &[Digest]) -> Result<Vec<Run>> {
        ids.par_iter()
            .filter_map(|id| self.run(*id).transpose())
            .collect()
    }

    /// Every stored run of one arm, under any fingerprint, in the order in which they finished.
    pub fn runs_of(&self, artifacts: Digest) -> Result<Vec<Run>> {
        self.pick_runs(artifacts, |run| Ok(Some(run)))
    }

    /// What `pick` takes from each of those runs. Only that is kept, since an arm may have very many.
    pub fn pick_runs<T: Send>(
        &self,
        artifacts: Digest,
        pick: impl Fn(Run) -> Result<Option<T>> + Sync,
    ) -> Result<Vec<T>> {
        let index = read_if_present(&self.root.join("arms").join(artifacts.to_string()))?
            .unwrap_or_default();
        let mut seen = HashSet::new();
        let ids: Vec<Digest> = String::from_utf8_lossy(&index)
            .lines()
            .filter_map(|line| line.parse().ok())
            .filter(|id| seen.insert(*id))
            .collect();
        drop((index, seen));
        let read = |id: &Digest| self.run(*id)?.map_or(Ok(None), &pick);
        let mut picked = Vec::new();
        // A parallel collection holds all that it gathers twice over.
        for ids in ids.chunks(4096) {
            picked.extend(
                ids.par_iter()
                    .filter_map(|id| read(id).transpose())
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        Ok(picked)
    }

    pub fn score(&self, id: Digest) -> Result<Option<Score>> {
        self.get(Score::SHELF, id)
    }

    pub fn put_artifacts(&self, artifacts: &Artifacts) -> Result<()> {
        for file in artifacts.files().values() {
            self.put_blob(&file.bytes)?;
        }
        self.put(
            "artifacts",
            artifacts.digest(),
            &manifest(artifacts.files()),
        )
    }

    pub fn artifacts(&self, digest: Digest) -> Result<Option<Artifacts>> {
        let Some(manifest) = self.get::<Manifest>("artifacts", digest)? else {
            return Ok(None);
        };
        let load = |(path, (blob, executable))| {
            Ok((
                path,
                ArtifactFile {
                    bytes: self.blob(blob)?.into(),
                    executable,
                },
            ))
        };
        let artifacts = Artifacts::from(
            manifest
                .into_iter()
                .map(load)
                .collect::<Result<BTreeMap<_, _>>>()?,
        );
        ensure!(
            artifacts.digest() == digest,
            "{} was changed after it was stored; restore it from a backup",
            self.record_path("artifacts", digest).display()
        );
        Ok(Some(artifacts))
    }

    /// Stores the artifacts, and gives a folder that holds them.
    pub fn folder(&self, artifacts: &Artifacts) -> Result<PathBuf> {
        self.put_artifacts(artifacts)?;
        let shelf = self.root.join("candidates");
        let folder = shelf.join(artifacts.digest().short());
        if folder.is_dir() {
            if artifacts.is_all_of(&folder) {
                return Ok(folder);
            }
            // People are shown this folder, so an edit in it is put aside, not lost.
            let aside = tempfile::Builder::new()
                .prefix("edited-")
                .tempdir_in(&shelf)?
                .keep();
            fs_err::rename(&folder, aside)?;
        }
        fs_err::create_dir_all(&shelf)?;
        let partial = tempfile::Builder::new()
            .prefix(atomic::PARTIAL)
            .tempdir_in(&shelf)?;
        artifacts.write_to(partial.path())?;
        match fs_err::rename(partial.path(), &folder) {
            // Another job may have made the same folder meanwhile.
            Err(error) if !folder.is_dir() => Err(error.into()),
            _ => Ok(folder),
        }
    }
}
