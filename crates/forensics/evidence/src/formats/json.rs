//! JSON lines, JSON arrays, and the output of Volatility 3.

use std::io::{self, BufRead};

use serde_json::{Map, Value};

use super::exports::restore;
use super::flatten::{flatten, flatten_from};
use crate::bytes::read_up_to;
use crate::lines::{self, LONGEST_RECORD};
use crate::problem::records;
use crate::{At, Event, EvidenceFile, Records};

/// A row of Volatility's is read as a tree, in which each value takes a hundred bytes or more.
const MOST_VALUES: usize = 500_000;

pub(crate) fn line_events(file: &EvidenceFile) -> Records<Event> {
    lines::parse(file, |file, line| {
        flatten(line.text, file.event(line.number))
            .map(restore)
            .map_err(|error| line.problem(file, error))
    })
}

pub(crate) fn document_events(file: &EvidenceFile) -> Records<Event> {
    let file = file.clone();
    Box::new(objects(&file).zip(1..).map(move |(object, index)| {
        flatten(&object?, file.event(index))
            .map(restore)
            .map_err(|error| file.damaged(At::Record(index), error))
    }))
}

/// One event a row. A row's `__children`, as in `pstree`, follow it as rows of their own.
pub(crate) fn volatility_events(file: &EvidenceFile) -> Records<Event> {
    let (file, plugin) = (file.clone(), plugin(&file.name));
    let (mut objects, mut pending, mut index) = (objects(&file), Vec::<Value>::new(), 0);
    Box::new(std::iter::from_fn(move || {
        index += 1;
        let row: serde_json::Result<Map<String, Value>> = match pending.pop() {
            Some(child) => serde_json::from_value(child),
            None => match objects.next()? {
                Ok(object) if object.matches(',').count() > MOST_VALUES => {
                    let message = "the record has too many values";
                    return Some(Err(file.damaged(At::Record(index), message)));
                }
                Ok(object) => serde_json::from_str(&object),
                Err(problem) => return Some(Err(problem)),
            },
        };
        let event = row.and_then(|mut row| {
            if let Some(Value::Array(children)) = row.shift_remove("__children") {
                pending.extend(children.into_iter().rev());
            }
            flatten_from(row, file.event(index).with("plugin", &plugin))
        });
        Some(event.map_err(|error| file.damaged(At::Record(index), error)))
    }))
}

/// Volatility's JSON does not say which plugin wrote it, so the file's name has to.
fn plugin(name: &str) -> String {
    const COMMON: &str =
        "pslist psscan pstree cmdline netscan netstat malfind svcscan dlllist filescan handles";
    let name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
    let is_noise = |part: &&str| ["windows", "linux", "mac", "json", "jsonl", "gz"].contains(part);
    let common = COMMON.split(' ').find(|plugin| name.contains(plugin));
    let plugin = common.or_else(|| name.split('.').find(|part| !is_noise(part)));
    plugin.unwrap_or_default().to_owned()
}

/// The length of the `{"Records":` in which CloudTrail wraps its list of records.
pub(crate) fn wrapper(text: &str) -> Option<usize> {
    let mut rest = text;
    for token in ["{", "\"Records\"", ":"] {
        rest = rest.trim_start().strip_prefix(token)?;
    }
    rest.trim_start()
        .starts_with('[')
        .then(|| text.len() - rest.len())
}

/// The text of each outermost object, whatever stands between them, so that an array of any length
/// is streamed.
fn objects(file: &EvidenceFile) -> Records<String> {
    let file = file.clone();
    records(lines::text_reader(&file).map(|mut reader| {
        let mut head = Vec::new();
        // A failed read fails again below, where it is reported.
        let _ = read_up_to(&mut reader, 256, &mut head);
        head.drain(..wrapper(&lines::text(&head)).unwrap_or(0));
        let reader = io::Read::chain(io::Cursor::new(head), reader);
        let mut splitter = Some(Splitter {
            reader,
            open_arrays: 0,
        });
        (1..).map_while(move |index| {
            let mut object = Vec::new();
            match splitter.as_mut()?.next_object(&mut object) {
                Ok(()) if object.is_empty() => None,
                Ok(()) if object.len() > LONGEST_RECORD => Some(Err(
                    file.damaged(At::Record(index), "the record is longer than 16 MiB")
                )),
                Ok(()) => Some(Ok(lines::text(&object).into_owned())),
                Err(error) => {
                    splitter = None;
                    Some(Err(file.failed(At::Record(index), &error)))
                }
            }
        })
    }))
}

struct Splitter<R> {
    reader: R,
    open_arrays: i64,
}

impl<R: BufRead> Splitter<R> {
    /// Leaves `object` empty at the end of the file.
    fn next_object(&mut self, object: &mut Vec<u8>) -> io::Result<()> {
        let (mut depth, mut in_string, mut escaped) = (0_u64, false, false);
        for byte in io::Read::bytes(&mut self.reader) {
            let byte = byte?;
            if (depth > 0 || byte == b'{') && object.len() <= LONGEST_RECORD {
                object.push(byte);
            }
            match byte {
                // No JSON string holds a line break, so a lost quote does not spoil later lines.
                b'\n' => (in_string, escaped) = (false, false),
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' if depth > 0 => in_string = !in_string,
                _ if in_string => {}
                b'[' if depth == 0 => self.open_arrays += 1,
                b']' if depth == 0 => self.open_arrays -= 1,
                b'{' => depth += 1,
                b'}' if depth == 1 => return Ok(()),
                b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        if depth > 0 || self.open_arrays > 0 {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the JSON is not closed",
            ));
        }
        Ok(())
    }
}
