//! Small raw FAT12, FAT16 and FAT32 images: every directory entry, deleted ones too.

use std::collections::HashSet;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::plain::{with_content, with_path};
use crate::bytes::{Bytes, utf16_until_nul};
use crate::problem::records;
use crate::{At, Event, EvidenceFile, Problem, Records};

/// A larger image is a container, for The Sleuth Kit to open.
pub(crate) const LARGEST_IMAGE: u64 = 128 << 20;

const DELETED: u8 = 0xe5;
const LONG_NAME: u8 = 0x0f;
const VOLUME_LABEL: u8 = 0x08;
const DIRECTORY: u8 = 0x10;
const LONGEST_PATH: usize = 4096;
/// The events are held together, and an image can be made of nothing but directory entries.
const MOST_ENTRIES: u64 = 100_000;

/// Where the volume starts: at 0, or in the only partition of a partition table.
pub(crate) fn volume_offset(head: &[u8]) -> Option<usize> {
    if !head.has_at(510, b"\x55\xaa") {
        return None;
    }
    if head.has_at(54, b"FAT") || head.has_at(82, b"FAT32") {
        return Some(0);
    }
    let mut used = head[446..510]
        .chunks(16)
        .filter(|partition| partition[4] != 0);
    let partition = used.next()?;
    let is_fat = matches!(partition[4], 0x01 | 0x04 | 0x06 | 0x0b | 0x0c | 0x0e);
    (is_fat && used.next().is_none()).then_some(partition.size_at(8)? * 512)
}

pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    records(file.bytes(LARGEST_IMAGE).and_then(|image| {
        let start = volume_offset(&image).unwrap_or(0);
        let volume = image.get(start..).and_then(Volume::new);
        let volume = volume.ok_or_else(|| file.unreadable("the boot sector is not that of FAT"))?;
        let mut events = volume.walk(file);
        if volume.bytes.len() < volume.size {
            let message = format!("the volume has {} bytes", volume.size);
            events.push(Err(file.cut(image.len() as u64, message)));
        }
        Ok(events)
    }))
}

struct Volume<'a> {
    bytes: &'a [u8],
    size: usize,
    table: &'a [u8],
    /// The root directory of FAT12 and FAT16. That of FAT32 is a chain of clusters.
    fixed_root: &'a [u8],
    data_start: usize,
    cluster_size: usize,
    clusters: usize,
}

impl<'a> Volume<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let word = |at| bytes.u16_at(at).map(usize::from);
        let word_or_long = |short, long| word(short).filter(|&n| n > 0).or(bytes.size_at(long));
        let sector = word(11)?;
        let cluster_size = sector * usize::from(*bytes.get(13)?);
        let table_start = word(14)? * sector;
        let table_size = word_or_long(22, 36)? * sector;
        let root_start = table_start + table_size * usize::from(*bytes.get(16)?);
        let root_size = word(17)? * 32;
        let data_start = root_start + root_size.checked_next_multiple_of(sector)?;
        let size = word_or_long(19, 32)? * sector;
        Some(Self {
            bytes,
            size,
            table: bytes.span(table_start, table_size)?,
            fixed_root: bytes.span(root_start, root_size)?,
            data_start,
            cluster_size,
            clusters: size.checked_sub(data_start)?.checked_div(cluster_size)?,
        })
    }

    /// The number of clusters alone decides the width of a table entry.
    fn next_cluster(&self, cluster: usize) -> Option<usize> {
        match self.clusters {
            0..4085 => {
                let pair = usize::from(self.table.u16_at(cluster + cluster / 2)?);
                Some(if cluster.is_multiple_of(2) {
                    pair & 0xfff
                } else {
                    pair >> 4
                })
            }
            4085..65525 => self.table.u16_at(cluster * 2).map(usize::from),
            _ => Some(self.table.size_at(cluster * 4)? & 0x0fff_ffff),
        }
    }

    /// Up to `size` bytes from `first` on. Each cluster is read once, which ends any loop.
    ///
    /// Deletion clears a file's chain, so its content is taken from the free clusters that follow.
    fn read(&self, first: usize, size: usize, deleted: bool, seen: &mut HashSet<usize>) -> Vec<u8> {
        let (mut content, mut cluster) = (Vec::new(), first);
        while content.len() < size && (2..self.clusters + 2).contains(&cluster) {
            let start = self.data_start + (cluster - 2) * self.cluster_size;
            let bytes = self.bytes.span(start, self.cluster_size);
            let Some((bytes, next)) = bytes.zip(self.next_cluster(cluster)) else {
                break;
            };
            if (deleted && next != 0) || !seen.insert(cluster) {
                break;
            }
            content.extend_from_slice(bytes);
            cluster = if deleted { cluster + 1 } else { next };
        }
        content.truncate(size);
        content
    }

    fn walk(&self, file: &EvidenceFile) -> Vec<Result<Event, Problem>> {
        let (mut events, mut seen) = (Vec::new(), HashSet::new());
        let root = match self.fixed_root {
            [] => self.read(
                self.bytes.size_at(44).unwrap_or(0),
                usize::MAX,
                false,
                &mut seen,
            ),
            fixed => fixed.to_vec(),
        };
        let mut folders = vec![(String::new(), root, false)];
        while let Some((folder, listing, folder_deleted)) = folders.pop() {
            for (name, entry) in entries(&listing) {
                let index = events.len() as u64 + 1;
                if index > MOST_ENTRIES {
                    let message = format!("only the first {MOST_ENTRIES} entries are listed");
                    events.push(Err(file.unreadable(message)));
                    return events;
                }
                let path = format!("{folder}/{name}");
                let deleted = folder_deleted || entry[0] == DELETED;
                let [high, low] = [20, 26].map(|at| usize::from(entry.u16_at(at).unwrap_or(0)));
                let first = if self.fixed_root.is_empty() {
                    high << 16 | low
                } else {
                    low
                };
                let size = entry.size_at(28).unwrap_or(0);
                let event = describe(file.event(index), &path, entry, deleted).with("size", size);
                if entry[11] & DIRECTORY != 0 {
                    events.push(Ok(event));
                    let size = if deleted {
                        self.cluster_size
                    } else {
                        usize::MAX
                    };
                    if path.len() < LONGEST_PATH {
                        folders.push((path, self.read(first, size, deleted, &mut seen), deleted));
                    }
                    continue;
                }
                let content = self.read(first, size, deleted, &mut seen);
                if content.len() == size {
                    events.push(Ok(with_content(event, &content, &content)));
                    continue;
                }
                events.push(Ok(event));
                if !deleted {
                    let message = format!("the clusters of {path} end early");
                    events.push(Err(file.damaged(At::Record(index), message)));
                }
            }
        }
        events
    }
}

fn describe(event: Event, path: &str, entry: &[u8; 32], deleted: bool) -> Event {
    let mut event = with_path(event, path)
        .with("deleted", deleted)
        .with("directory", entry[11] & DIRECTORY != 0)
        .with("hidden", entry[11] & 0x02 != 0);
    let word = |at| entry.u16_at(at).unwrap_or(0);
    event.time = dos_time(word(24), word(22));
    let times = [
        ("accessed", dos_time(word(18), 0)),
        ("modified", event.time),
        ("created", dos_time(word(16), word(14))),
    ];
    for (name, time) in times {
        if let Some(time) = time {
            event.push(name, time);
        }
    }
    event
}

/// FAT stores no time zone. Like The Sleuth Kit by default on a UTC machine, we take it as UTC.
fn dos_time(date: u16, time: u16) -> Option<Timestamp> {
    let civil = DateTime::new(
        1980 + (date >> 9) as i16,
        (date >> 5 & 15) as i8,
        (date & 31) as i8,
        (time >> 11) as i8,
        (time >> 5 & 63) as i8,
        (time & 31) as i8 * 2,
        0,
    );
    TimeZone::UTC.to_timestamp(civil.ok()?).ok()
}

/// A directory's entries, each with its long name if it has one.
fn entries(listing: &[u8]) -> impl Iterator<Item = (String, &[u8; 32])> {
    /// A name has at most 255 characters, 13 in each piece.
    const MOST_PIECES: usize = 20;
    let mut pieces = Vec::new();
    let slots = listing.as_chunks::<32>().0.iter();
    slots
        .take_while(|entry| entry[0] != 0)
        .filter_map(move |entry| {
            if entry[11] == LONG_NAME {
                if pieces.len() == MOST_PIECES {
                    pieces.remove(0);
                }
                pieces.push([&entry[1..11], &entry[14..26], &entry[28..32]].concat());
                return None;
            }
            // The pieces of a long name are stored last first.
            let long: Vec<u8> = pieces.drain(..).rev().flatten().collect();
            let name = if long.is_empty() {
                short_name(entry)
            } else {
                utf16_until_nul(&long)
            };
            (entry[11] & VOLUME_LABEL == 0 && entry[0] != b'.').then_some((name, entry))
        })
}

/// Deletion overwrites the first letter, which is shown as `_`.
fn short_name(entry: &[u8; 32]) -> String {
    let part = |bytes: &[u8], lower_case_flag: u8| {
        let letter = |&byte: &u8| {
            if byte == DELETED {
                '_'
            } else {
                char::from(byte)
            }
        };
        let text: String = bytes.trim_ascii_end().iter().map(letter).collect();
        if entry[12] & lower_case_flag == 0 {
            text
        } else {
            text.to_ascii_lowercase()
        }
    };
    match (part(&entry[..8], 0x08), part(&entry[8..11], 0x10)) {
        (stem, extension) if extension.is_empty() => stem,
        (stem, extension) => format!("{stem}.{extension}"),
    }
}
