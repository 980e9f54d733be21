//! The `signers` file: a public key a line, and after it an optional name.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use suite::InputError;

use crate::SIGNERS_FILE;

const HEADER: &str =
    "# The Ed25519 public keys that may sign this ledger, each with an optional name.\n";

/// Names by key.
#[derive(Default)]
pub struct Signers(pub BTreeMap<String, String>);

impl Signers {
    /// Empty if there is no such file.
    pub fn read(dir: &Path) -> Result<Self> {
        let text = read_text(dir)?.unwrap_or_default();
        Ok(Self::parse(&dir.join(SIGNERS_FILE), &text)?)
    }

    pub fn parse(file: &Path, text: &str) -> Result<Self, InputError> {
        let mut names = BTreeMap::new();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (key, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            if hex::decode_to_slice(key, &mut [0; 32]).is_err() {
                return Err(InputError::new(
                    file,
                    number,
                    "this line does not start with a public key of 64 hex digits",
                    "correct it; `siftloop ledger signers` prints yours",
                ));
            }
            names.insert(key.to_ascii_lowercase(), name.trim().to_owned());
        }
        Ok(Self(names))
    }

    pub fn add(dir: &Path, key: &str, name: &str) -> Result<()> {
        let text = with_key(&read_text(dir)?.unwrap_or_default(), key, name);
        suite::atomic::write_durable(&dir.join(SIGNERS_FILE), text)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn admit(&self, key: &str) -> Result<(), String> {
        if self.has(key) {
            return Ok(());
        }
        Err(format!(
            "is signed by {}, which is not among the signers",
            short(key)
        ))
    }
}

/// The text of a signers file with one more line.
pub fn with_key(text: &str, key: &str, name: &str) -> String {
    let words: Vec<&str> = [key].into_iter().chain(name.split_whitespace()).collect();
    let old = if text.is_empty() { HEADER } else { text };
    format!("{}\n{}\n", old.trim_end(), words.join(" "))
}

/// Enough of a key for people to tell keys apart.
pub fn short(key: &str) -> &str {
    &key[..key.floor_char_boundary(16)]
}

fn read_text(dir: &Path) -> Result<Option<String>> {
    let path = dir.join(SIGNERS_FILE);
    (path
        .exists()
        .then(|| suite::text::read(&path, suite::text::MIB)))
    .transpose()
}
