//! Puts Protocol SIFT into a user's Claude Code.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use suite::{ArtifactFile, Artifacts, Digest, atomic};

use crate::forge::scaffold::{PROTOCOL_SIFT, files_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Unchanged,
    Replaced,
    /// The user's own file differs, and stays.
    Kept,
}

/// Installs the shipped instructions, or those of `from`, and says what became of each file.
pub fn install(
    target: &Path,
    from: Option<&Path>,
    force: bool,
    dry_run: bool,
) -> Result<BTreeMap<String, Change>> {
    let files = from.map_or_else(|| Ok(shipped()), read)?;
    let mut changes = BTreeMap::new();
    for (name, file) in &files {
        let path = target.join(name);
        let change = match path.symlink_metadata() {
            Err(_) => Change::Added,
            Ok(_) if fs_err::read(&path)? == *file.bytes => Change::Unchanged,
            Ok(_) if force => Change::Replaced,
            Ok(_) => Change::Kept,
        };
        changes.insert(name.clone(), change);
    }
    for (name, change) in changes.iter().filter(|_| !dry_run) {
        if matches!(change, Change::Added | Change::Replaced) {
            put(target, name, &files[name])?;
        }
    }
    Ok(changes)
}

fn shipped() -> BTreeMap<String, ArtifactFile> {
    let place = |(path, bytes): (&Path, &[u8])| {
        let name = match path.to_str()? {
            "global/CLAUDE.md" => Artifacts::GLOBAL,
            name if name.starts_with("skills/") || name.starts_with("playbooks/") => name,
            _ => return None,
        };
        Some((
            name.to_owned(),
            ArtifactFile {
                bytes: bytes.into(),
                executable: false,
            },
        ))
    };
    files_of(&PROTOCOL_SIFT)
        .into_iter()
        .filter_map(place)
        .collect()
}

fn read(folder: &Path) -> Result<BTreeMap<String, ArtifactFile>> {
    let artifacts = Artifacts::read(folder)?;
    anyhow::ensure!(
        !artifacts.files().is_empty(),
        "{} holds no CLAUDE.md and no skill; name a folder such as protocol-sift",
        folder.display()
    );
    Ok(artifacts.flat().files().clone())
}

fn put(target: &Path, name: &str, file: &ArtifactFile) -> Result<()> {
    let mut path = target.join(name);
    if path.exists() {
        // The copy is named for its content, so a later install cannot overwrite it.
        let old = fs_err::read(&path)?;
        let copy = format!("siftloop-backup/{name}.{}", Digest::of(&old).short());
        atomic::write_durable(&target.join(copy), old)?;
        // A link into the user's dotfiles stays a link.
        path = fs_err::canonicalize(path)?;
    }
    atomic::write_durable(&path, &file.bytes)?;
    if file.executable {
        fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}
