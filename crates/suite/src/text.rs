//! The one way in which a user's file becomes text, and text becomes typed data.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::de::DeserializeOwned;

use crate::InputError;

pub const MIB: u64 = 1 << 20;

/// Decodes UTF-8, or UTF-16 with its byte-order mark, and ends lines with `\n`.
pub fn decode(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// The bytes of a file whose text becomes `new`. It keeps its encoding and its byte-order mark, each
/// line that stays keeps its line end, and a new line ends like the one before it.
pub fn revise(old: &[u8], new: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(old).unwrap_or((UTF_8, 0));
    let raw = UTF_8.decode(old).0;
    let (plain, ends) = (decode(old), Vec::from_iter(raw.split_inclusive('\n')));
    let mut is_crlf = ends.first().is_some_and(|line| line.ends_with("\r\n"));
    let mut text = String::new();
    for change in similar::TextDiff::from_slices(
        &Vec::from_iter(plain.split_inclusive('\n')),
        &Vec::from_iter(new.split_inclusive('\n')),
    )
    .iter_all_changes()
    {
        let ended = change
            .old_index()
            .map(|at| ends[at])
            .filter(|line| line.ends_with('\n'));
        is_crlf = ended.map_or(is_crlf, |line| line.ends_with("\r\n"));
        if change.new_index().is_some() {
            text += &change
                .value()
                .replace('\n', if is_crlf { "\r\n" } else { "\n" });
        }
    }
    // encoding_rs writes no UTF-16.
    let body = match encoding {
        it if it == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        it if it == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    [&old[..mark], &body].concat()
}

/// Refuses bytes that are no text, since [`decode`] would replace them.
pub fn require_text(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    // UTF-16 without its mark passes for UTF-8 that is full of zeros.
    let mark = if malformed { '\u{fffd}' } else { '\0' };
    match text.find(mark) {
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            Err(InputError::new(
                path,
                line,
                "this line is not UTF-8 text",
                "save the file as UTF-8",
            ))
        }
        None => Ok(()),
    }
}

/// A file that gives an error once it has passed its limit, since a pipe reports no size.
pub struct Limited {
    file: io::Take<fs_err::File>,
    limit: u64,
    size: u64,
}

impl Limited {
    fn check(&self, size: u64) -> io::Result<()> {
        if size <= self.limit {
            return Ok(());
        }
        let limit = match self.limit {
            ..MIB => format!("{} KiB", self.limit >> 10),
            _ => format!("{} MiB", self.limit / MIB),
        };
        Err(io::Error::other(format!(
            "{} is over the limit of {limit} for such a file; check that it is the right one, or split it",
            self.file.get_ref().path().display(),
        )))
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.check(self.limit + 1 - self.file.limit())?;
        Ok(length)
    }
}

/// Opens a file of at most `limit` bytes, and refuses a longer one unread; `-` is standard input.
pub fn open(path: &Path, limit: u64) -> Result<Limited> {
    let file = if path == Path::new("-") {
        // /dev/stdin cannot be opened when it is a socket, as it is under Node.js.
        let stdin = io::stdin().as_fd().try_clone_to_owned()?;
        fs_err::File::from_parts(stdin.into(), "standard input")
    } else {
        fs_err::File::open(path)?
    };
    let limited = Limited {
        size: file.metadata()?.len(),
        file: file.take(limit + 1),
        limit,
    };
    limited.check(limited.size)?;
    Ok(limited)
}

/// All the bytes of a file, within the terms of [`open`].
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut file = open(path, limit)?;
    let mut bytes = Vec::with_capacity(file.size as usize + 1);
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads prose. Bytes that are no text become U+FFFD.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    Ok(decode(&read_bytes(path, limit)?))
}

/// Reads data, in which a replaced character would be a silently wrong value.
pub fn read_exact(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    require_text(path, &bytes)?;
    // Excel's "CSV (Macintosh)" ends lines with a carriage return alone.
    Ok(decode(&bytes).replace('\r', "\n"))
}

/// Parses JSON that starts on line `first_line` of `file`.
pub fn parse_json<'a, T: serde::Deserialize<'a>>(
    file: &Path,
    first_line: usize,
    text: &'a str,
) -> Result<T, InputError> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let line = error.line().saturating_sub(1);
        InputError::parse(file, first_line + line, text.lines().nth(line), cause)
    })
}

pub fn parse_yaml<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, InputError> {
    serde_saphyr::from_str(text).map_err(|error| {
        let line = error
            .location()
            .map_or(1, |location| location.line() as usize);
        InputError::parse(
            file,
            line,
            text.lines().nth(line.saturating_sub(1)),
            &error.without_snippet().to_string(),
        )
    })
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Parses a `.json` file's text as JSON and any other as YAML.
pub(crate) fn parse_data<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, InputError> {
    if is_json(path) {
        parse_json(path, 1, text)
    } else {
        parse_yaml(path, text)
    }
}

/// Reads a `.json` file as JSON and any other as YAML.
pub fn read_data<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    Ok(parse_data(path, &read_exact(path, limit)?)?)
}

/// Reads JSON lines with their line numbers; `-` is standard input.
pub fn read_json_lines<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<Vec<(usize, T)>> {
    let text = read_exact(path, limit)?;
    let lines = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let parse = |(number, line): (usize, &str)| {
        let record = parse_json(path, number, line).map_err(|mut error| {
            if !(line.trim().starts_with('{') && line.trim().ends_with('}')) {
                error.remedy = "put one whole JSON object on each line, with no list around them, no comma after them and no comments".to_owned();
            }
            error
        })?;
        Ok((number, record))
    };
    lines.map(parse).collect()
}

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// Text from an agent or from evidence, made unable to drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe
}
