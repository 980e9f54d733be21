//! Text files as numbered lines, however they were saved: with a BOM, as UTF-16, with CRLF.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::problem::records;
use crate::{At, EvidenceFile, Problem, ProblemKind, Records};

/// A longer line or JSON record is reported and skipped, so that no file can exhaust memory.
pub(crate) const LONGEST_RECORD: usize = 16 << 20;

pub(crate) struct Line<'a> {
    pub number: u64,
    pub text: &'a str,
    /// False for a last line without a line ending, which may have been cut.
    pub ended: bool,
}

/// Undoes a BOM and UTF-16. Other bytes pass unchanged.
pub(crate) fn decode(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader)
}

/// The strict check is several times faster than the lossy one, and nearly always passes.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub(crate) fn text_reader(file: &EvidenceFile) -> Result<impl BufRead + Send + use<>, Problem> {
    Ok(BufReader::with_capacity(64 << 10, decode(file.reader()?)))
}

/// Parses each line that is not blank.
pub(crate) fn parse<T: Send + 'static>(
    file: &EvidenceFile,
    parse_line: impl Fn(&EvidenceFile, Line<'_>) -> Result<T, Problem> + Send + 'static,
) -> Records<T> {
    let file = file.clone();
    records(text_reader(&file).map(|reader| {
        let (mut reader, mut buffer, mut number) = (Some(reader), Vec::new(), 0);
        std::iter::from_fn(move || {
            loop {
                number += 1;
                match read_line(reader.as_mut()?, &mut buffer) {
                    Ok(0) => return None,
                    Ok(length) if length > LONGEST_RECORD => {
                        return Some(Err(
                            file.damaged(At::Line(number), "the line is longer than 16 MiB")
                        ));
                    }
                    Ok(_) if buffer.trim_ascii().is_empty() => {}
                    Ok(_) => {
                        let text = text(buffer.trim_ascii_end());
                        let ended = buffer.ends_with(b"\n");
                        return Some(parse_line(
                            &file,
                            Line {
                                number,
                                text: &text,
                                ended,
                            },
                        ));
                    }
                    Err(error) => {
                        reader = None;
                        return Some(Err(file.failed(At::Line(number), &error)));
                    }
                }
            }
        })
    }))
}

/// Returns the line's whole length, though `buffer` holds at most `LONGEST_RECORD` bytes of it.
fn read_line(reader: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<usize> {
    buffer.clear();
    let length = reader
        .take(LONGEST_RECORD as u64)
        .read_until(b'\n', buffer)?;
    if length == LONGEST_RECORD && !buffer.ends_with(b"\n") {
        return Ok(length + reader.skip_until(b'\n')?);
    }
    Ok(length)
}

impl Line<'_> {
    /// The problem with a line that does not parse.
    pub fn problem(&self, file: &EvidenceFile, message: impl std::fmt::Display) -> Problem {
        let kind = if self.ended {
            ProblemKind::Damaged
        } else {
            ProblemKind::Cut
        };
        file.problem(kind, At::Line(self.number), message)
    }
}
