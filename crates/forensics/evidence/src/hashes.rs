//! The hashes by which analysts name a file.

use std::io::{self, Read};

use md5::Md5;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::EvidenceFile;
use crate::bytes::read_up_to;

/// A smaller block is hashed sooner than another thread wakes.
const SHARED: usize = 64 << 10;

/// Hashes in lower-case hex.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    pub md5: String,
    pub sha1: String,
    pub sha256: String,
}

/// Hashes the file as it lies on disk, in one pass.
pub fn hashes(file: &EvidenceFile) -> io::Result<Hashes> {
    Hashes::read(fs_err::File::open(&file.path)?)
}

impl Hashes {
    pub(crate) fn read(mut reader: impl Read) -> io::Result<Self> {
        let (mut md5, mut sha1, mut sha256) = (Md5::new(), Sha1::new(), Sha256::new());
        let mut block = Vec::with_capacity(SHARED);
        while read_up_to(&mut reader, 4 << 20, &mut block)? > 0 {
            // MD5 takes about as long as the other two together.
            let mut one_half = || md5.update(&block);
            let mut other_half = || {
                sha1.update(&block);
                sha256.update(&block);
            };
            if block.len() < SHARED {
                one_half();
                other_half();
            } else {
                rayon::join(one_half, other_half);
            }
            block.clear();
        }
        Ok(Self {
            md5: hex::encode(md5.finalize()),
            sha1: hex::encode(sha1.finalize()),
            sha256: hex::encode(sha256.finalize()),
        })
    }

    pub(crate) fn named(&self) -> [(&'static str, &str); 3] {
        [
            ("md5", &self.md5),
            ("sha1", &self.sha1),
            ("sha256", &self.sha256),
        ]
    }
}
