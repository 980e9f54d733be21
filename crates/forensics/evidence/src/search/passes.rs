//! The passes over one file: its decoded records, and its bytes. Each holds a window at a time.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use rustix::fs::{SeekFrom, seek};

use super::needles::Needles;
use super::scanner::{Earliest, Scanner, Window};
use crate::bytes::read_up_to;
use crate::format::CONTAINER_LIMIT;
use crate::{At, EvidenceFile, Format};

/// Small enough to stay in a core's cache between being read and being scanned.
fn window_size(needles: &Needles) -> usize {
    (256 << 10).max(4 * needles.reach)
}

/// Whether decoding the format shows values that its bytes do not.
pub(super) fn has_records(format: Format) -> bool {
    use Format::{Evtx, FatImage, Hive, Mft, Pcap, Prefetch};
    matches!(format, Evtx | Prefetch | Pcap | Mft | Hive | FatImage)
}

/// Where the file holds each value, and whether some of it was left unread.
pub(super) fn search(
    file: &EvidenceFile,
    needles: &Needles,
) -> io::Result<(Vec<Option<At>>, bool)> {
    let (mut places, need_bytes) = match file.format {
        // Their fields lie end to end, so their bytes would show tokens that no record holds.
        Format::Evtx | Format::Prefetch => records(file, needles),
        format if has_records(format) => (records(file, needles).0, true),
        _ => (vec![None; needles.values], true),
    };
    if !need_bytes {
        return Ok((places, false));
    }
    let earliest = Earliest::new(needles.values);
    for (value, _) in places
        .iter()
        .enumerate()
        .filter(|(_, place)| place.is_some())
    {
        earliest.note(value, 0);
    }
    let limit = if file.format == Format::Container {
        CONTAINER_LIMIT
    } else {
        u64::MAX
    };
    let partial = if file.gzip {
        // The part of a broken stream that could be unpacked has been searched.
        stream(file.content()?, limit, needles, &earliest).unwrap_or(true)
    } else {
        in_parallel(file, limit, needles, &earliest)?
    };
    for (place, offset) in places.iter_mut().zip(earliest.offsets()) {
        *place = place.or(offset.map(At::Offset));
    }
    Ok((places, partial))
}

/// Searches the values of the file's events. Also says whether any record could not be decoded.
fn records(file: &EvidenceFile, needles: &Needles) -> (Vec<Option<At>>, bool) {
    let earliest = Earliest::new(needles.values);
    let mut scanner = Scanner::new(needles, &earliest);
    let (mut places, mut damaged) = (vec![None; needles.values], false);
    let mut events = file
        .events()
        .filter_map(|event| event.inspect_err(|_| damaged = true).ok());
    let (mut text, mut offset) = (Vec::new(), 0);
    while !earliest.all_settled(offset) {
        // Where each event's text ends, and its index.
        let mut ends = Vec::new();
        while text.len() < window_size(needles)
            && let Some(event) = events.next()
        {
            for (_, value) in event.fields() {
                text.extend_from_slice(value.as_bytes());
                text.push(b'\n');
            }
            ends.push((offset + text.len() as u64, event.index));
        }
        if ends.is_empty() {
            break;
        }
        scanner.scan(Window {
            bytes: &text,
            offset,
            open_start: false,
            open_end: false,
        });
        for (place, hit) in places
            .iter_mut()
            .zip(earliest.offsets())
            .filter(|(place, _)| place.is_none())
        {
            let event = hit.and_then(|hit| ends.get(ends.partition_point(|&(end, _)| end <= hit)));
            *place = event.map(|&(_, index)| At::Record(index));
        }
        offset += text.len() as u64;
        text.clear();
    }
    drop(events);
    (places, damaged)
}

/// Searches what can only be read in order. Returns whether it stopped at `limit`.
pub(super) fn stream(
    mut reader: impl Read,
    limit: u64,
    needles: &Needles,
    earliest: &Earliest,
) -> io::Result<bool> {
    let mut scanner = Scanner::new(needles, earliest);
    let (mut bytes, mut offset, size) = (Vec::new(), 0, window_size(needles));
    while offset < limit && !earliest.all_settled(offset) {
        let read = read_up_to(&mut reader, size, &mut bytes);
        let open_end = read.as_ref().is_ok_and(|&length| length == size);
        scanner.scan(Window {
            bytes: &bytes,
            offset,
            open_start: offset > 0,
            open_end,
        });
        if !open_end {
            return read.map(|_| false);
        }
        let passed = bytes.len() - needles.reach;
        bytes.drain(..passed);
        offset += passed as u64;
    }
    Ok(offset >= limit)
}

/// Searches a plain file on all cores. Returns whether it stopped at `limit` bytes of data.
fn in_parallel(
    evidence: &EvidenceFile,
    limit: u64,
    needles: &Needles,
    earliest: &Earliest,
) -> io::Result<bool> {
    let file = fs_err::File::open(&evidence.path)?.into_file();
    let (size, step) = (evidence.size, window_size(needles) as u64);
    let (windows, partial) = data_windows(&file, size, step, limit);
    // Windows are taken in order, which suits a disk and lets a search stop early.
    let next = AtomicU64::new(0);
    let work = |_| -> io::Result<()> {
        let (mut scanner, mut bytes) = (Scanner::new(needles, earliest), Vec::new());
        while let Some(&start) = windows.get(next.fetch_add(1, Relaxed) as usize) {
            let offset = start.saturating_sub(needles.reach as u64);
            if earliest.all_settled(offset) {
                break;
            }
            let end = size.min(start + step);
            bytes.resize((end - offset) as usize, 0);
            file.read_exact_at(&mut bytes, offset).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot read {}: {error}", evidence.path.display()),
                )
            })?;
            scanner.scan(Window {
                bytes: &bytes,
                offset,
                open_start: offset > 0,
                open_end: end < size,
            });
        }
        Ok(())
    };
    (0..rayon::current_num_threads().min(windows.len()))
        .into_par_iter()
        .try_for_each(work)?;
    Ok(partial)
}

/// The start of each window that is not wholly within a hole, up to `limit` bytes of them.
fn data_windows(file: &std::fs::File, size: u64, step: u64, limit: u64) -> (Vec<u64>, bool) {
    if (1..=step).contains(&size) {
        return (vec![0], false);
    }
    let (mut windows, mut start) = (Vec::new(), 0);
    while start < size {
        let data = match seek(file, SeekFrom::Data(start)) {
            Err(rustix::io::Errno::NXIO) => break,
            found => found.unwrap_or(start),
        };
        let hole = seek(file, SeekFrom::Hole(data)).unwrap_or(size);
        // A window more, so that a value that ends where the hole starts is seen with its context.
        let end = size.min(hole + step);
        start = start.max(data / step * step);
        while start < end {
            if windows.len() as u64 * step >= limit {
                return (windows, true);
            }
            windows.push(start);
            start += step;
        }
    }
    (windows, false)
}
