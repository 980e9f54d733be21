//! A FAT12 volume with the files that the story wrote, the deleted and the backdated included.
//!
//! It is laid out here and not by a FAT library, since a deleted file's clusters must stay
//! untouched and every time must be the story's.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::forge::action::{Action, Write, path_parts};
use crate::forge::story::Story;

const SECTOR: usize = 512;
/// In sectors.
const CLUSTER: usize = 1;
const ENTRY: usize = 32;
const ROOT_ENTRIES: usize = 128;
const MAX_CLUSTERS: usize = 4084;
const END_OF_CHAIN: u16 = 0xfff;
const DELETED: u8 = 0xe5;
const FOLDER: u8 = 0x10;
const ARCHIVE: u8 = 0x20;
/// The UTF-16 units of a long name that one entry holds.
const UNITS: usize = 13;

#[derive(Default)]
struct Folder<'a> {
    folders: BTreeMap<&'a str, Folder<'a>>,
    files: BTreeMap<&'a str, (Timestamp, &'a Write)>,
}

/// The allocation table and the data area, as far as they are used.
struct Volume {
    table: Vec<u16>,
    data: Vec<u8>,
    installed: Timestamp,
}

pub fn image(story: &Story) -> Result<Vec<u8>> {
    let mut root = Folder::default();
    for moment in &story.moments {
        if let Action::Write(write) = &moment.action {
            let mut parts: Vec<_> = path_parts(&write.path).collect();
            let name = parts.pop().unwrap_or_default();
            let folder = parts.into_iter().fold(&mut root, |folder, part| {
                folder.folders.entry(part).or_default()
            });
            let time = write.backdated_time().unwrap_or(moment.time);
            folder.files.insert(name, (time, write));
        }
    }
    let mut volume = Volume {
        table: vec![0xff8, END_OF_CHAIN],
        data: Vec::new(),
        installed: story.boot - jiff::SignedDuration::from_hours(24 * 200),
    };
    let mut listing = volume.listing(&root, 0);
    ensure!(
        volume.table.len() <= MAX_CLUSTERS && listing.len() <= ROOT_ENTRIES * ENTRY,
        "the files do not fit the 2 MB `disk` image; write fewer, or lower --size"
    );
    listing.resize(ROOT_ENTRIES * ENTRY, 0);

    let clusters = (volume.table.len() + 32)
        .next_multiple_of(256)
        .min(MAX_CLUSTERS);
    volume.table.resize(clusters + 2, 0);
    volume.data.resize(clusters * CLUSTER * SECTOR, 0);
    let mut table: Vec<u8> = (volume.table.chunks(2))
        .flat_map(|pair| {
            let [low, middle, high, _] =
                (u32::from(pair[0]) | u32::from(pair[1]) << 12).to_le_bytes();
            [low, middle, high]
        })
        .collect();
    table.resize(table.len().next_multiple_of(SECTOR), 0);
    let sectors = 1 + (2 * table.len() + listing.len() + volume.data.len()) / SECTOR;
    let boot = boot_sector(sectors, table.len() / SECTOR, story.boot.as_second() as u32);
    Ok([boot, table.clone(), table, listing, volume.data].concat())
}

fn boot_sector(sectors: usize, table_sectors: usize, serial: u32) -> Vec<u8> {
    let word = |number: usize| (number as u16).to_le_bytes();
    let mut sector = b"\xeb\x3c\x90MSDOS5.0".to_vec();
    sector.extend(word(SECTOR));
    // Sectors in a cluster, one reserved sector, and two tables.
    sector.extend([CLUSTER as u8, 1, 0, 2]);
    sector.extend([word(ROOT_ENTRIES), word(sectors)].as_flattened());
    sector.push(0xf8);
    // The table's size, then a geometry of 32 sectors and 2 heads, and nothing hidden.
    sector.extend([table_sectors, 32, 2, 0, 0, 0, 0].map(word).as_flattened());
    sector.extend([0x80, 0, 0x29]);
    sector.extend(serial.to_le_bytes());
    sector.extend(b"NO NAME    FAT12   ");
    sector.resize(SECTOR - 2, 0);
    sector.extend([0x55, 0xaa]);
    sector
}

impl Volume {
    /// Stores bytes in the next clusters and gives the first. A deleted file's stay free.
    fn store(&mut self, bytes: &[u8], is_deleted: bool) -> u16 {
        let first = self.table.len();
        let end = first + bytes.len().div_ceil(CLUSTER * SECTOR);
        self.table.extend((first + 1..=end).map(|next| match next {
            _ if is_deleted => 0,
            _ if next == end => END_OF_CHAIN,
            _ => next as u16,
        }));
        self.data.extend(bytes);
        self.data.resize((end - 2) * CLUSTER * SECTOR, 0);
        first as u16
    }

    /// Stores all that is in the folder at cluster `own`, and gives its entries.
    fn listing(&mut self, folder: &Folder, own: u16) -> Vec<u8> {
        let mut entries = Vec::new();
        for (name, inner) in &folder.folders {
            let cluster = self.store_folder(inner, own);
            let short = short_name(name, entries.len() / ENTRY);
            entries.extend(long_name(name, &short));
            entries.extend(entry(&short, FOLDER, self.installed, cluster, 0));
        }
        for (name, (time, write)) in &folder.files {
            let bytes = write.bytes();
            let cluster = self.store(&bytes, write.deleted);
            let short = short_name(name, entries.len() / ENTRY);
            let mut own_entries = long_name(name, &short);
            own_entries.extend(entry(&short, ARCHIVE, *time, cluster, bytes.len()));
            if write.deleted {
                own_entries
                    .chunks_mut(ENTRY)
                    .for_each(|entry| entry[0] = DELETED);
            }
            entries.extend(own_entries);
        }
        entries
    }

    fn store_folder(&mut self, folder: &Folder, parent: u16) -> u16 {
        let names = folder.folders.keys().chain(folder.files.keys());
        let count: usize = names
            .map(|name| 1 + name.encode_utf16().count().div_ceil(UNITS))
            .sum();
        let start = self.data.len();
        let own = self.store(&vec![0; (2 + count) * ENTRY], false);
        let entries = [
            entry(b".          ", FOLDER, self.installed, own, 0),
            entry(b"..         ", FOLDER, self.installed, parent, 0),
            self.listing(folder, own),
        ]
        .concat();
        self.data[start..start + entries.len()].copy_from_slice(&entries);
        own
    }
}

/// An 8.3 name that `index` makes unique in its folder.
fn short_name(name: &str, index: usize) -> [u8; 11] {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let letters = |text: &str, count: usize| -> String {
        let plain = text.chars().filter(char::is_ascii_alphanumeric);
        plain.take(count).map(|c| c.to_ascii_uppercase()).collect()
    };
    let (stem, extension) = if stem.is_empty() {
        (extension, "")
    } else {
        (stem, extension)
    };
    let tail = format!("~{}", index + 1);
    let stem = letters(stem, 8 - tail.len()) + &tail;
    let mut short = [0; 11];
    short.copy_from_slice(format!("{stem:8}{:3}", letters(extension, 3)).as_bytes());
    short
}

/// The entries that spell a long name, its last part first.
fn long_name(name: &str, short: &[u8; 11]) -> Vec<u8> {
    let checksum = short
        .iter()
        .fold(0_u8, |sum, byte| sum.rotate_right(1).wrapping_add(*byte));
    let mut units: Vec<u16> = name.encode_utf16().collect();
    let count = units.len().div_ceil(UNITS);
    units.push(0);
    units.resize(count * UNITS, 0xffff);
    let spell = |(index, part): (usize, &[u16])| {
        let bytes: Vec<u8> = part.iter().flat_map(|unit| unit.to_le_bytes()).collect();
        let order = (index + 1) as u8 | if index + 1 == count { 0x40 } else { 0 };
        [
            &[order],
            &bytes[..10],
            &[0x0f, 0, checksum],
            &bytes[10..22],
            &[0, 0],
            &bytes[22..],
        ]
        .concat()
    };
    units
        .chunks(UNITS)
        .enumerate()
        .rev()
        .flat_map(spell)
        .collect()
}

fn entry(short: &[u8; 11], attributes: u8, time: Timestamp, cluster: u16, size: usize) -> Vec<u8> {
    let at = jiff::tz::Offset::UTC.to_datetime(time);
    let year = (at.year() - 1980).clamp(0, 127) as u16;
    let date = year << 9 | (at.month() as u16) << 5 | at.day() as u16;
    let clock = (at.hour() as u16) << 11 | (at.minute() as u16) << 5 | (at.second() as u16 / 2);
    // Created, accessed, the cluster's unused high half, modified, and the cluster.
    let words = [clock, date, date, 0, clock, date, cluster].map(u16::to_le_bytes);
    [
        &short[..],
        &[attributes, 0, 0],
        words.as_flattened(),
        &(size as u32).to_le_bytes(),
    ]
    .concat()
}
