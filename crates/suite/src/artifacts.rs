//! One version of the agent's instructions, laid out as `CLAUDE.md` and `skills/NAME/...`.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Digest, text};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArtifactFile {
    pub bytes: Arc<[u8]>,
    pub executable: bool,
}

impl ArtifactFile {
    /// None if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(metadata) = path.metadata() else {
            return Ok(None);
        };
        Ok(Some(Self {
            bytes: fs_err::read(path)?.into(),
            executable: metadata.permissions().mode() & 0o100 != 0,
        }))
    }
}

/// Immutable, and cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    from = "BTreeMap<String, ArtifactFile>",
    into = "BTreeMap<String, ArtifactFile>"
)]
pub struct Artifacts {
    digest: Digest,
    files: Arc<BTreeMap<String, ArtifactFile>>,
}

/// Each file's digest, and whether it is executable.
pub(crate) type Manifest = BTreeMap<String, (Digest, bool)>;

pub(crate) fn manifest(files: &BTreeMap<String, ArtifactFile>) -> Manifest {
    files
        .iter()
        .map(|(path, file)| (path.clone(), (Digest::of(&file.bytes), file.executable)))
        .collect()
}

impl From<BTreeMap<String, ArtifactFile>> for Artifacts {
    fn from(files: BTreeMap<String, ArtifactFile>) -> Self {
        Self {
            digest: Digest::of_json(&manifest(&files)),
            files: Arc::new(files),
        }
    }
}

impl From<Artifacts> for BTreeMap<String, ArtifactFile> {
    fn from(artifacts: Artifacts) -> Self {
        Arc::unwrap_or_clone(artifacts.files)
    }
}

/// No instructions at all: the control arm.
impl Default for Artifacts {
    fn default() -> Self {
        BTreeMap::new().into()
    }
}

impl Artifacts {
    pub const GLOBAL: &str = "CLAUDE.md";

    /// Reads a folder in any of the layouts that a suite's `artifacts` may have.
    pub fn read(folder: &Path) -> Result<Self> {
        crate::Layout::of(folder)?.read(&[])
    }

    pub fn skill_path(name: &str) -> String {
        format!("skills/{name}/SKILL.md")
    }

    /// The skill to which a file belongs.
    pub fn skill_of(path: &str) -> Option<&str> {
        Some(path.strip_prefix("skills/")?.split_once('/')?.0)
    }

    /// Markdown is editable; scripts and data are frozen.
    pub fn is_editable(path: &str) -> bool {
        path.to_ascii_lowercase().ends_with(".md")
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn files(&self) -> &BTreeMap<String, ArtifactFile> {
        &self.files
    }

    pub fn editable(&self) -> impl Iterator<Item = &str> {
        self.files
            .keys()
            .map(String::as_str)
            .filter(|path| Self::is_editable(path))
    }

    /// The skills' names, which are their folders' names.
    pub fn skills(&self) -> impl Iterator<Item = &str> {
        self.files
            .keys()
            .filter_map(|path| Self::skill_of(path).filter(|name| *path == Self::skill_path(name)))
    }

    /// A file's text, without a byte-order mark and with `\n` line ends.
    pub fn text(&self, path: &str) -> Option<String> {
        self.files.get(path).map(|file| text::decode(&file.bytes))
    }

    /// The size of what a model may read.
    pub fn editable_bytes(&self) -> usize {
        self.editable()
            .map(|path| self.files[path].bytes.len())
            .sum()
    }

    /// These artifacts with one file's text replaced, as [`text::revise`] does it.
    pub fn with_text(&self, path: &str, text: &str) -> Self {
        let old = self.files.get(path);
        let file = ArtifactFile {
            bytes: text::revise(old.map_or(&[], |file| &file.bytes), text).into(),
            executable: old.is_some_and(|file| file.executable),
        };
        let mut files = (*self.files).clone();
        files.insert(path.to_owned(), file);
        files.into()
    }

    /// These artifacts without the files that `remove` picks.
    pub fn without(&self, remove: impl Fn(&str) -> bool) -> Self {
        let mut files = (*self.files).clone();
        files.retain(|path, _| !remove(path));
        files.into()
    }

    /// The files that differ, or that only one side has.
    pub fn changed<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let added = other
            .files
            .keys()
            .filter(|path| !self.files.contains_key(*path));
        let altered = self
            .files
            .keys()
            .filter(|path| self.files.get(*path) != other.files.get(*path));
        altered.chain(added).map(String::as_str).collect()
    }

    /// A unified diff from these artifacts to `other`.
    pub fn diff(&self, other: &Self) -> String {
        let file_diff = |path: &str| {
            let (old, new) = (
                self.text(path).unwrap_or_default(),
                other.text(path).unwrap_or_default(),
            );
            let lines = similar::TextDiff::from_lines(&old, &new);
            lines
                .unified_diff()
                .context_radius(2)
                .header(&format!("a/{path}"), &format!("b/{path}"))
                .to_string()
        };
        self.changed(other).into_iter().map(file_diff).collect()
    }

    /// Writes the files under `folder`, which is made if need be.
    pub fn write_to(&self, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder)?;
        for (path, file) in self.files.iter() {
            let target = folder.join(path);
            fs_err::create_dir_all(target.parent().unwrap_or(folder))?;
            fs_err::write(&target, &file.bytes)?;
            if file.executable {
                fs_err::set_permissions(&target, std::fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }
}
