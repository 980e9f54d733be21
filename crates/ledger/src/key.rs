//! The user's private key, which is made on first use and never lies in a suite.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ed25519_dalek::SigningKey;

const VARIABLE: &str = "SIFTLOOP_SIGNING_KEY";
/// Gives the format's version, and lets a leak scan recognise the file.
const LABEL: &str = "siftloop-signing-key-1:";

/// The file that `SIFTLOOP_SIGNING_KEY` names, or else one in the user's config folder.
pub fn key_path() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if let Some(path) = variable(VARIABLE) {
        return Ok(path.into());
    }
    let config = (variable("XDG_CONFIG_HOME").map(PathBuf::from))
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .with_context(|| format!("there is no home folder for the signing key; set {VARIABLE}"))?;
    Ok(config.join("siftloop/signing-key"))
}

pub fn read_or_create(path: &Path) -> Result<SigningKey> {
    if !path.exists() {
        create(path).with_context(|| {
            format!(
                "cannot create the signing key {}; set {VARIABLE} to a file outside the suite",
                path.display()
            )
        })?;
    }
    read(path)
}

pub fn read(path: &Path) -> Result<SigningKey> {
    let text = suite::text::read(path, suite::text::MIB)?;
    let mut seed = [0; 32];
    (text.trim().strip_prefix(LABEL))
        .and_then(|digits| hex::decode_to_slice(digits, &mut seed).ok())
        .with_context(|| {
            format!(
                "{} is not a siftloop signing key; restore it, or move it away to get a new one",
                path.display()
            )
        })?;
    Ok(SigningKey::from_bytes(&seed))
}

/// The public half, as rows and the signers file spell it.
pub fn public(key: &SigningKey) -> String {
    hex::encode(key.verifying_key().as_bytes())
}

fn create(path: &Path) -> Result<()> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("no randomness: {error}"))?;
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it is not a file")?;
    fs_err::create_dir_all(folder)?;
    // A temporary file is readable by its owner alone, and stays so.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{LABEL}{}", hex::encode(seed))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(&path) {
        // If another process was first, its key is the user's key.
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(fs_err::File::open(folder)?.sync_all()?),
    }
}

/// The public half of the user's key, if they have one.
pub fn own_public_key() -> Option<String> {
    Some(public(&read(&key_path().ok()?).ok()?))
}
