//! Files of no known format: name, size, hashes and strings.

use crate::indicators::file_name;

use crate::bytes::read_up_to;
use crate::hashes::Hashes;
use crate::problem::records;
use crate::strings::strings_in;
use crate::{At, Event, EvidenceFile, Format, Problem, Records, lines};

/// A larger file is named but not hashed: listing events must not read a whole image.
pub(crate) const LARGEST_DESCRIBED: u64 = 64 << 20;
/// Strings are taken from this much of a file.
const STRINGS_FROM: usize = 1 << 20;
const SHORTEST_STRING: usize = 6;

pub(crate) fn with_path(event: Event, path: &str) -> Event {
    event.with("path", path).with("name", file_name(path))
}

/// Adds the hashes of a file as it is stored, and the strings of its content.
pub(crate) fn with_content(mut event: Event, stored: &[u8], content: &[u8]) -> Event {
    // Reading from memory cannot fail.
    for (name, hash) in Hashes::read(stored).iter().flat_map(Hashes::named) {
        event.push(name, hash);
    }
    for found in strings_in(&content[..content.len().min(STRINGS_FROM)], SHORTEST_STRING) {
        event.push("strings", found.text);
    }
    event
}

fn describe(file: &EvidenceFile, index: u64) -> Result<Event, Problem> {
    let event = with_path(file.event(index), &file.name).with("size", file.size);
    if file.size > LARGEST_DESCRIBED || file.format == Format::Container {
        return Ok(event);
    }
    let stored = fs_err::read(&file.path).map_err(|error| file.failed(At::File, &error))?;
    if !file.gzip {
        return Ok(with_content(event, &stored, &stored));
    }
    let mut content = Vec::new();
    // A broken stream still has its hashes, and the strings before the break.
    let _ = read_up_to(file.reader()?, STRINGS_FROM, &mut content);
    Ok(with_content(event, &stored, &content))
}

pub(crate) fn file_events(file: &EvidenceFile) -> Records<Event> {
    records(Ok([describe(file, 1)]))
}

/// The file itself, at index 0, and then its lines.
pub(crate) fn text_events(file: &EvidenceFile) -> Records<Event> {
    let lines = lines::parse(file, |file, line| {
        Ok(file.event(line.number).with("message", line.text))
    });
    Box::new(std::iter::once(describe(file, 0)).chain(lines))
}
