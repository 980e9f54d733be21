//! `manifest.json`: how a dataset was forged, and the hash of each case's evidence.

use crate::Verdict;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use suite::Digest;

use crate::forge::case::Forged;
use crate::forge::deck::{Card, Difficulty, Settings};
use crate::forge::sources::{Files, Source};

pub const FILE: &str = "manifest.json";
pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The format's version. The field's name tells this manifest from any other.
    pub forge: u32,
    pub settings: Settings,
    pub cases: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub scenario: String,
    pub difficulty: Difficulty,
    pub kind: Kind,
    pub sources: BTreeSet<Source>,
    /// The source that the prompt points to in vain, in a case that tests the choice of skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub false_lead: Option<Source>,
    /// The SHA-256 of what `sha256sum` prints for the case's files, in order of path.
    pub sha256: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Plain,
    /// Decoys compete with the incident.
    Ambiguous,
    /// The source that would decide was not collected.
    AbsentArtifact,
}

impl Entry {
    pub fn new(id: String, card: &Card, forged: &Forged) -> Self {
        Self {
            id,
            scenario: card.plot.name(),
            difficulty: card.difficulty,
            kind: match (card.verdict, card.difficulty) {
                (Verdict::Inconclusive, _) => Kind::AbsentArtifact,
                (_, Difficulty::Easy) => Kind::Plain,
                _ => Kind::Ambiguous,
            },
            sources: forged.sources.clone(),
            false_lead: forged.false_lead,
            sha256: digest(&forged.files),
        }
    }
}

pub fn digest(files: &Files) -> Digest {
    let line = |(name, bytes): (&String, &Vec<u8>)| format!("{}  {name}\n", Digest::of(bytes));
    Digest::of(files.iter().map(line).collect::<String>())
}

/// The digest of a case's folder as it is on disk.
pub fn digest_folder(folder: &Path) -> Result<Digest> {
    let mut files = Files::new();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(folder)?.to_string_lossy();
            files.insert(name.into_owned(), fs_err::read(entry.path())?);
        }
    }
    Ok(digest(&files))
}
