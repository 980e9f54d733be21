//! Amcache.hve, in the layout of Windows 8 (`Root\File`) and that of Windows 10 and later
//! (`Root\InventoryApplicationFile`). One hive can hold both.
//!
//! An entry shows that a file was present, not that it ran.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::hive::{Key, Values, extract};
use crate::{EvidenceFile, Records};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Layout {
    File,
    InventoryApplicationFile,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub layout: Layout,
    pub path: Option<String>,
    /// Windows hashes only the first 30 MiB of a file.
    pub sha1: Option<String>,
    pub size: Option<u64>,
    pub product: Option<String>,
    pub publisher: Option<String>,
    pub version: Option<String>,
    pub program_id: Option<String>,
    /// The time that the linker wrote into the program.
    pub linked: Option<Timestamp>,
    /// When Windows last wrote this entry.
    pub last_written: Option<Timestamp>,
}

pub fn entries(file: &EvidenceFile) -> Records<Entry> {
    extract(file, |root| {
        let subkeys = |path| root.open(path).into_iter().flat_map(Key::subkeys);
        let inventory = subkeys(r"Root\InventoryApplicationFile")
            .map(|key| entry(key, Layout::InventoryApplicationFile));
        // The older layout groups its files by volume.
        let older = subkeys(r"Root\File")
            .flat_map(Key::subkeys)
            .map(|key| entry(key, Layout::File));
        inventory.chain(older).collect()
    })
}

fn entry(key: Key<'_>, layout: Layout) -> Entry {
    let [path, id, size, product, publisher, version, program_id] = match layout {
        Layout::File => ["15", "101", "6", "0", "1", "5", "100"],
        Layout::InventoryApplicationFile => [
            "LowerCaseLongPath",
            "FileId",
            "Size",
            "ProductName",
            "Publisher",
            "Version",
            "ProgramId",
        ],
    };
    let values = key.values();
    Entry {
        layout,
        path: values.text(path),
        sha1: values
            .text(id)
            .and_then(|id| id.strip_prefix("0000").map(str::to_owned)),
        size: values.number(size),
        product: values.text(product),
        publisher: values.text(publisher),
        version: values.text(version),
        program_id: values.text(program_id),
        linked: linked(&values, layout),
        last_written: key.last_written(),
    }
}

fn linked(values: &Values, layout: Layout) -> Option<Timestamp> {
    match layout {
        Layout::File => Timestamp::from_second(values.number("f")?.try_into().ok()?).ok(),
        Layout::InventoryApplicationFile => {
            let civil = DateTime::strptime("%m/%d/%Y %H:%M:%S", values.text("LinkDate")?);
            TimeZone::UTC.to_timestamp(civil.ok()?).ok()
        }
    }
}
