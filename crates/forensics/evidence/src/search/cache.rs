//! What is known of one evidence file, kept for as long as the file does not change.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::indicators::Ioc;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::passes::has_records;
use crate::{At, EvidenceFile, Hashes, hashes};

/// Raise it with any change to spellings, boundaries or parsers that can change an answer.
const VERSION: u32 = 3;
/// Up to this size, searching a file that needs no decoding costs less than storing the answer.
const LARGEST_UNCACHED: u64 = 64 << 10;
/// File times advance in ticks, so a file that changed this recently could change again unnoticed.
const TICK_NANOSECONDS: i128 = 10_000_000;

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stamp {
    version: u32,
    size: u64,
    inode: u64,
    modified: i128,
    /// Unlike the time of modification, this one cannot be set back.
    changed: i128,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(skip)]
    path: PathBuf,
    stamp: Stamp,
    answers: BTreeMap<String, Option<At>>,
    partial: bool,
    hashes: Option<Hashes>,
}

impl Entry {
    /// `None` for a file that is not to be cached. An entry that is missing, stale or unreadable is
    /// an empty one.
    pub fn load(cache: Option<&Path>, file: &EvidenceFile) -> io::Result<Option<Self>> {
        let is_costly = file.size > LARGEST_UNCACHED || file.gzip || has_records(file.format);
        let Some(cache) = cache.filter(|_| is_costly) else {
            return Ok(None);
        };
        let metadata = fs_err::metadata(&file.path)?;
        let nanoseconds =
            |seconds, fraction| i128::from(seconds) * 1_000_000_000 + i128::from(fraction);
        let stamp = Stamp {
            version: VERSION,
            size: metadata.len(),
            inode: metadata.ino(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        };
        let name = Sha256::digest(
            std::path::absolute(&file.path)?
                .as_os_str()
                .as_encoded_bytes(),
        );
        let path = cache.join(hex::encode(name)).with_extension("json");
        let stored = std::fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let is_settled =
            (Timestamp::now().as_nanosecond() - stamp.changed).abs() > TICK_NANOSECONDS;
        let entry = stored
            .filter(|stored| stored.stamp == stamp)
            .unwrap_or_default();
        Ok(is_settled.then_some(Self {
            path,
            stamp,
            ..entry
        }))
    }

    /// Replaces the stored entry in one step. Of two writers one loses, which costs it a later search.
    pub fn save(&self) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs_err::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        draft.persist(&self.path)?;
        Ok(())
    }

    /// `None` if the file was never searched for this value.
    pub fn answer(&self, value: &Ioc) -> Option<Option<At>> {
        self.answers.get(&value.to_string()).copied()
    }

    pub fn add(&mut self, values: &[Ioc], places: Vec<Option<At>>, partial: bool) {
        self.answers
            .extend(values.iter().map(Ioc::to_string).zip(places));
        self.partial |= partial;
    }

    pub fn is_partial(&self) -> bool {
        self.partial
    }

    pub fn hashes(mut self, file: &EvidenceFile) -> io::Result<Hashes> {
        if let Some(known) = self.hashes {
            return Ok(known);
        }
        let computed = hashes(file)?;
        self.hashes = Some(computed.clone());
        self.save().map(|()| computed)
    }
}
