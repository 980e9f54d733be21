//! The parts of a suite that lie around its evidence: instructions, config, cases, keys and lock.

use crate::ReportKey;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use suite::{CaseLine, Lock, Suite};

pub static PROTOCOL_SIFT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../protocol-sift");
static SCORERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../scorers");
const CONFIG: &str = include_str!("../../../../../siftloop.yaml");

/// Every file under an embedded folder, by its path from the embedded root.
pub(crate) fn files_of(folder: &'static Dir<'static>) -> Vec<(&'static Path, &'static [u8])> {
    let files = |entry: &'static DirEntry<'static>| match entry {
        DirEntry::Dir(inner) => files_of(inner),
        DirEntry::File(file) => vec![(file.path(), file.contents())],
    };
    folder.entries().iter().flat_map(files).collect()
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs_err::create_dir_all(folder)?;
    }
    Ok(fs_err::write(path, bytes)?)
}

/// Writes `protocol-sift/`, `scorers/` and a `siftloop.yaml` for the baseline into `dir`. It
/// overwrites nothing: a folder that holds any part of a suite is refused.
pub fn scaffold(dir: &Path) -> Result<()> {
    for part in ["siftloop.yaml", "protocol-sift", "scorers", "dataset"] {
        ensure!(
            dir.join(part).symlink_metadata().is_err(),
            "{} already exists, and siftloop overwrites nothing; name a new folder",
            dir.join(part).display()
        );
    }
    for (name, folder) in [("protocol-sift", &PROTOCOL_SIFT), ("scorers", &SCORERS)] {
        for (path, bytes) in files_of(folder) {
            write(&dir.join(name).join(path), bytes)?;
        }
    }
    write(&dir.join("siftloop.yaml"), CONFIG)
}

/// Completes a scaffolded suite with its cases, keys and lock. The cases' evidence must be in
/// place, relative to `dir/dataset`.
pub fn write_cases(
    dir: &Path,
    cases: &[(CaseLine, ReportKey)],
    registry: &suite::Registry,
) -> Result<Suite> {
    let mut lines = String::new();
    for (case, key) in cases {
        lines += &(serde_json::to_string(case)? + "\n");
        let path = PathBuf::from(format!("dataset/keys/{}.json", case.id));
        write(&dir.join(path), serde_json::to_string_pretty(key)? + "\n")?;
    }
    write(&dir.join("dataset/cases.jsonl"), lines)?;
    let mut suite = Suite::load(&dir.join("siftloop.yaml"), registry)?;
    let lock = Lock::of(&suite.cases);
    lock.write(&suite.lock_path())?;
    suite.lock = Some(lock);
    Ok(suite)
}
