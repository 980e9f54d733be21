//! The ATT&CK catalogue that a suite is scored with.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, anyhow};
use evidence::indicators::attack::Catalogue;
use suite::text;

/// Where in its scorers folder a suite keeps a catalogue of its own.
pub const FILE: &str = "attack.tsv";
/// The suite's own catalogue, or else the bundled one.
pub fn read(scorers: &Path) -> Result<Cow<'static, Catalogue>> {
    let path = scorers.join(FILE);
    if !path.exists() {
        return Ok(Cow::Borrowed(Catalogue::bundled()));
    }
    let parsed = text::read_exact(&path, 4 * text::MIB)?.parse();
    parsed.map(Cow::Owned).map_err(|cause| {
        anyhow!(
            "{} is damaged: {cause}; delete it, or run `siftloop attack --load` again",
            path.display()
        )
    })
}
