//! The head: a signed statement of where the rows end, without which a cut tail would verify. It
//! has the form of a row, whose `prev` is the hash of the last row.

use std::path::Path;

use anyhow::Result;
use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use suite::Digest;

use crate::HEAD_FILE;
use crate::row::{self, Line};
use crate::signers::Signers;

/// No row may have this kind, or a head could be passed off as one.
pub const KIND: &str = "head";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub rows: u64,
    /// Where the last row starts and ends in the file, so that an append reads no other.
    pub start: u64,
    pub end: u64,
    #[serde(skip)]
    pub hash: Digest,
}

impl Head {
    /// The head and its signer, or else what is wrong with the file.
    pub fn read(dir: &Path, signers: &Signers) -> Result<Result<(Self, String), String>> {
        let path = dir.join(HEAD_FILE);
        if !path.exists() {
            return Ok(Err(
                "the head is missing, so rows may have been cut off".into()
            ));
        }
        let bytes = suite::text::read_bytes(&path, suite::text::MIB)?;
        let parse = || -> Result<_, String> {
            let line = Line::split(bytes.strip_suffix(b"\n").ok_or("is cut short")?)?;
            line.check_signature()?;
            signers.admit(&line.trailer.signer)?;
            if line.trailer.kind != KIND {
                return Err("is a row, and no head".into());
            }
            let hash = line.trailer.prev;
            Ok((
                Self {
                    hash,
                    ..line.body()?
                },
                line.trailer.signer,
            ))
        };
        Ok(parse().map_err(|cause| format!("the head {cause}")))
    }

    pub fn line(&self, key: &SigningKey) -> Result<Vec<u8>> {
        let mut line = row::seal(KIND, self, self.hash, key)?;
        line.push(b'\n');
        Ok(line)
    }

    pub fn write(&self, dir: &Path, key: &SigningKey) -> Result<()> {
        suite::atomic::write_durable(&dir.join(HEAD_FILE), self.line(key)?)
    }

    /// The head once this line, and its newline, follow.
    pub fn after(&self, line: &[u8]) -> Self {
        Self {
            rows: self.rows.saturating_add(1),
            start: self.end,
            end: self.end.saturating_add(line.len() as u64 + 1),
            hash: Digest::of(line),
        }
    }
}

/// Checks that a line may be a row. Its signature is checked apart, being the dear part.
pub fn admit(line: &Line, signers: &Signers) -> Result<(), String> {
    signers.admit(&line.trailer.signer)?;
    if line.trailer.kind == KIND {
        return Err("is a head, and no row".into());
    }
    Ok(())
}
