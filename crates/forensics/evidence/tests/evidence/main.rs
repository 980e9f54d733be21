//! The evidence crate, tested through its public functions on files.

mod captures;
mod damage;
mod images;
mod logs;
mod samples;
mod search;
mod tokens;
mod windows;

use std::io::Write;
use std::path::Path;

use evidence::{Event, EvidenceFile, Problem, Records};
use flate2::{Compression, write::GzEncoder};

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> EvidenceFile {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    EvidenceFile::open(&path).unwrap()
}

/// The format, events and problems of a file with this content.
fn read(name: &str, content: impl AsRef<[u8]>) -> (evidence::Format, Vec<Event>, Vec<Problem>) {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), name, content);
    let (events, problems) = split(file.events());
    (file.format, events, problems)
}

fn split<T>(records: Records<T>) -> (Vec<T>, Vec<Problem>) {
    let (mut good, mut problems) = (Vec::new(), Vec::new());
    for record in records {
        match record {
            Ok(record) => good.push(record),
            Err(problem) => problems.push(problem),
        }
    }
    (good, problems)
}

fn whole<T>(records: Records<T>) -> Vec<T> {
    records.map(Result::unwrap).collect()
}

#[track_caller]
fn assert_fields(event: &Event, fields: &[(&str, &str)]) {
    for &(name, value) in fields {
        assert_eq!(event.get(name), Some(value), "{name} of {event:?}");
    }
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Copies `bytes` into a buffer at an offset.
fn put(buffer: &mut [u8], at: usize, bytes: impl AsRef<[u8]>) {
    buffer[at..][..bytes.as_ref().len()].copy_from_slice(bytes.as_ref());
}
