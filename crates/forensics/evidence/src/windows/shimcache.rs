//! ShimCache (AppCompatCache) of a `SYSTEM` hive, from Windows XP to 11.
//!
//! An entry shows that a file was present, not that it ran.

use jiff::Timestamp;
use serde::Serialize;

use super::hive::extract;
use super::registry::{Data, control_set};
use crate::bytes::{Bytes, filetime, utf16_until_nul};
use crate::{EvidenceFile, Records};

pub(super) const VALUE: &str = "AppCompatCache";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// From 0, the latest entry first.
    pub position: usize,
    pub path: String,
    /// The time at which the file was last modified. It is not a time of execution.
    pub modified: Option<Timestamp>,
}

/// The entries of the current control set.
pub fn entries(file: &EvidenceFile) -> Records<Entry> {
    extract(file, |root| {
        let manager = root.open(&format!(r"{}\Control\Session Manager", control_set(root)));
        // Windows XP uses the longer name.
        let key = manager.and_then(|manager| {
            manager
                .open(VALUE)
                .or_else(|| manager.open("AppCompatibility"))
        });
        let mut entries = Vec::new();
        if let Some(key) = key
            && let Some(Data::Binary(cache)) = key.values().get(VALUE)
        {
            for (position, entry) in decode(cache).into_iter().enumerate() {
                match entry {
                    Some(entry) => entries.push(entry),
                    None => key.hive.report(
                        key.offset,
                        &format!("ShimCache entry {position} cannot be read"),
                    ),
                }
            }
        }
        entries
    })
}

/// `None` stands for a damaged entry, or for a cache of unknown layout.
pub(super) fn decode(cache: &[u8]) -> Vec<Option<Entry>> {
    let entries = match cache.u32_at(0) {
        Some(0xdead_beef) => table(cache, 400, 552, |entry| {
            Some((entry.get(..528)?, entry.u64_at(528)?))
        }),
        Some(0xbadc_0ffe) => pointers(cache, 8, [24, 32]),
        Some(0xbadc_0fee) => pointers(cache, 128, [32, 48]),
        Some(header @ (0x30 | 0x34)) => chain(cache, header as usize, false),
        _ if cache.has_at(129, b"0ts") => chain(cache, 128, true),
        _ => vec![None],
    };
    let entry = |(position, entry): (usize, Option<Raw<'_>>)| {
        entry.map(|(path, modified)| Entry {
            position,
            path: utf16_until_nul(path).trim_start_matches(r"\??\").to_owned(),
            modified: filetime(modified),
        })
    };
    entries.into_iter().enumerate().map(entry).collect()
}

/// A path in UTF-16, and a FILETIME.
type Raw<'a> = (&'a [u8], u64);

/// Entries of one size, counted in the header.
fn table<'a>(
    cache: &'a [u8],
    header: usize,
    size: usize,
    read: impl Fn(&'a [u8]) -> Option<Raw<'a>>,
) -> Vec<Option<Raw<'a>>> {
    /// Windows keeps at most 1,024.
    const MOST: usize = 4096;
    let count = cache.size_at(4).unwrap_or(0);
    let entries = cache.get(header..).unwrap_or_default().chunks_exact(size);
    let mut entries: Vec<_> = entries.take(count.min(MOST)).map(read).collect();
    if entries.len() < count {
        entries.push(None);
    }
    entries
}

/// Windows 2003 to 7: entries that point at their paths, with 32-bit or 64-bit offsets.
fn pointers(cache: &[u8], header: usize, sizes: [usize; 2]) -> Vec<Option<Raw<'_>>> {
    // Where a 32-bit entry has its offset, a 64-bit one has padding.
    let is_wide = cache.u32_at(header + 4) == Some(0);
    let (offset_at, time_at) = if is_wide { (8, 16) } else { (4, 8) };
    table(cache, header, sizes[usize::from(is_wide)], |entry| {
        let path = cache.span(entry.size_at(offset_at)?, entry.u16_at(0)?.into())?;
        Some((path, entry.u64_at(time_at)?))
    })
}

/// Windows 8 and later: entries of any size, each after a signature.
fn chain(cache: &[u8], header: usize, is_windows_8: bool) -> Vec<Option<Raw<'_>>> {
    let (mut entries, mut at) = (Vec::new(), header);
    while cache.u32_at(at).is_some_and(|signature| signature != 0) {
        let size = cache
            .size_at(at + 8)
            .filter(|_| cache.has_at(at + 1, b"0ts"));
        let body = size.and_then(|size| cache.span(at + 12, size));
        entries.push(body.and_then(|body| {
            let length = usize::from(body.u16_at(0)?);
            let mut time_at = 2 + length;
            if is_windows_8 {
                // A package name and two words of flags come first.
                time_at += 2 + usize::from(body.u16_at(time_at)?) + 8;
            }
            Some((body.span(2, length)?, body.u64_at(time_at)?))
        }));
        let next_signature = || Some(at + 1 + memchr::memmem::find(&cache[at + 2..], b"0ts")?);
        at = body
            .map(|body| at + 12 + body.len())
            .or_else(next_signature)
            .unwrap_or(cache.len());
    }
    entries
}
