//! The identity of a case's evidence: hashed once, then checked by size, times and inode.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{SeekFrom, seek};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{Digest, Store};

/// A larger file's digest is that of its blocks' digests, so that all cores share the work and the
/// holes of a sparse image cost nothing. A smaller file's is its plain SHA-256.
const BLOCK: u64 = 8 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Hashed {
    /// Size, inode, and the times of modification and change. Nobody can set the last one back.
    stamp: (u64, u64, [i64; 4]),
    digest: Digest,
}

impl Store {
    /// The digest of a file or folder: its files' names and contents, wherever it lies.
    pub fn evidence_digest(&self, evidence: &Path) -> Result<Digest> {
        Ok(digest_of(&self.hash_files(evidence, true)?))
    }

    /// The digest of one file's content, whatever its name.
    pub fn file_digest(&self, file: &Path) -> Result<Digest> {
        let hashed = self.hash_files(file, true)?.into_values().next();
        Ok(hashed
            .with_context(|| format!("{} is no file", file.display()))?
            .digest)
    }

    /// As `evidence_digest`, but reads every byte again.
    pub fn rehash_evidence(&self, evidence: &Path) -> Result<Digest> {
        Ok(digest_of(&self.hash_files(evidence, false)?))
    }

    fn hash_files(&self, evidence: &Path, trust_stamps: bool) -> Result<BTreeMap<String, Hashed>> {
        let id = Digest::of(evidence.as_os_str().as_encoded_bytes());
        let known: BTreeMap<String, Hashed> = self.get("evidence", id)?.unwrap_or_default();
        let base = if evidence.is_dir() {
            evidence
        } else {
            evidence.parent().unwrap_or(evidence)
        };
        let entries: Vec<_> = WalkDir::new(evidence)
            .into_iter()
            .collect::<Result<_, _>>()
            .context("cannot read the evidence")?;
        let hash_entry = |entry: &walkdir::DirEntry| -> Result<Option<(String, Hashed)>> {
            let path = entry.path();
            // Through a link too; a dangling one, as mounted images hold, has no content.
            let Some(metadata) = path.metadata().ok().filter(std::fs::Metadata::is_file) else {
                return Ok(None);
            };
            let name = path
                .strip_prefix(base)?
                .as_os_str()
                .as_encoded_bytes()
                .escape_ascii()
                .to_string();
            let stamp = (
                metadata.len(),
                metadata.ino(),
                [
                    metadata.mtime(),
                    metadata.mtime_nsec(),
                    metadata.ctime(),
                    metadata.ctime_nsec(),
                ],
            );
            let digest = match known.get(&name) {
                Some(hashed) if trust_stamps && hashed.stamp == stamp => hashed.digest,
                _ => digest_file(path, metadata.len())
                    .with_context(|| format!("cannot hash {}", path.display()))?,
            };
            Ok(Some((name, Hashed { stamp, digest })))
        };
        let files: BTreeMap<_, _> = entries
            .par_iter()
            .filter_map(|entry| hash_entry(entry).transpose())
            .collect::<Result<_>>()?;
        if files != known {
            self.put("evidence", id, &files)?;
        }
        Ok(files)
    }
}

fn digest_of(files: &BTreeMap<String, Hashed>) -> Digest {
    Digest::of_json(&Vec::from_iter(
        files.iter().map(|(name, it)| (name, it.digest)),
    ))
}

fn digest_file(path: &Path, size: u64) -> std::io::Result<Digest> {
    static HOLE: LazyLock<Digest> = LazyLock::new(|| Digest::of(vec![0; BLOCK as usize]));
    if size <= BLOCK {
        return Ok(Digest::of(std::fs::read(path)?));
    }
    if size >= 1 << 30 {
        log::info!(
            "Hashing {} ({} GiB); later runs only check its size and times.",
            path.display(),
            size >> 30
        );
    }
    let file = File::open(path)?;
    let digest_block = |buffer: &mut Vec<u8>, index: u64| -> std::io::Result<[u8; 32]> {
        let (start, length) = (index * BLOCK, BLOCK.min(size - index * BLOCK));
        let is_hole = match seek(&file, SeekFrom::Data(start)) {
            Ok(data) => data >= start + BLOCK,
            Err(error) => error == rustix::io::Errno::NXIO,
        };
        if is_hole && length == BLOCK {
            return Ok(HOLE.0);
        }
        buffer.resize(length as usize, 0);
        file.read_exact_at(buffer, start)?;
        Ok(Digest::of(&buffer).0)
    };
    let blocks: Vec<_> = (0..size.div_ceil(BLOCK))
        .into_par_iter()
        .map_init(Vec::new, digest_block)
        .collect::<Result<_, _>>()?;
    Ok(Digest::of(
        [b"siftloop blocks\n".as_slice(), blocks.as_flattened()].concat(),
    ))
}
