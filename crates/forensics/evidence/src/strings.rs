//! The printable strings of a binary file, in ASCII and UTF-16LE, with their offsets.

use serde::Serialize;

use crate::bytes::read_up_to;
use crate::problem::records;
use crate::{At, EvidenceFile, Records};

/// A longer run is given in pieces, so that one endless line cannot exhaust memory.
const LONGEST: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Ascii,
    Utf16le,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FoundString {
    pub offset: u64,
    pub encoding: Encoding,
    pub text: String,
}

/// Every run of at least `min_length` printable characters, in the order in which they end.
pub fn strings(file: &EvidenceFile, min_length: usize) -> Records<FoundString> {
    let file = file.clone();
    records(file.reader().map(|reader| {
        let mut finder = Finder::new(min_length);
        let mut reader = Some(reader);
        let blocks = std::iter::from_fn(move || {
            let mut block = Vec::with_capacity(LONGEST);
            let read = read_up_to(reader.as_mut()?, LONGEST, &mut block);
            finder.feed(&block);
            if block.len() < LONGEST {
                finder.finish();
                reader = None;
            }
            let problem = read
                .err()
                .map(|error| file.failed(At::Offset(finder.offset), &error));
            let found = std::mem::take(&mut finder.found);
            Some(found.into_iter().map(Ok).chain(problem.map(Err)))
        });
        blocks.flatten()
    }))
}

/// As `strings`, for bytes in memory.
pub(crate) fn strings_in(bytes: &[u8], min_length: usize) -> Vec<FoundString> {
    let mut finder = Finder::new(min_length);
    finder.feed(bytes);
    finder.finish();
    finder.found
}

struct Finder {
    min_length: usize,
    offset: u64,
    previous: u8,
    /// The open runs: UTF-16 at even offsets, UTF-16 at odd offsets, and ASCII.
    runs: [String; 3],
    found: Vec<FoundString>,
}

const ASCII: usize = 2;

impl Finder {
    fn new(min_length: usize) -> Self {
        Self {
            min_length: min_length.clamp(1, LONGEST),
            offset: 0,
            previous: 0,
            runs: Default::default(),
            found: Vec::new(),
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        let printable = |byte: u8| (byte == b'\t' || (b' '..=b'~').contains(&byte)).then_some(byte);
        for &byte in bytes {
            self.step(ASCII, printable(byte));
            self.step(
                self.wide_run(),
                printable(self.previous).filter(|_| byte == 0),
            );
            self.previous = byte;
            self.offset += 1;
        }
    }

    /// Ends the open runs, as bytes that are not printable would.
    fn finish(&mut self) {
        self.feed(&[0xff; 2]);
        self.offset -= 2;
    }

    /// The run of the UTF-16 character that ends with the byte at `offset`.
    fn wide_run(&self) -> usize {
        (self.offset as usize + 1) % 2
    }

    /// Gives a run its next character, or ends it.
    #[inline]
    fn step(&mut self, run: usize, character: Option<u8>) {
        let length = self.runs[run].len();
        if (character.is_none() && length > 0) || length == LONGEST {
            self.close(run);
        }
        self.runs[run].extend(character.map(char::from));
    }

    fn close(&mut self, run: usize) {
        let text = &mut self.runs[run];
        if text.len() >= self.min_length {
            let (encoding, size) = match run {
                ASCII => (Encoding::Ascii, text.len()),
                _ => (Encoding::Utf16le, 2 * text.len() + 1),
            };
            self.found.push(FoundString {
                offset: self.offset - size as u64,
                encoding,
                text: text.clone(),
            });
        }
        text.clear();
    }
}
