//! Undoes what hides a value from a search for its bytes: defanging, escapes and UTF-16.

use std::sync::LazyLock;

use crate::indicators::refang;
use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem;

use super::boundary::is_letter;
use crate::bytes::Bytes;

/// How a disguise starts. There are few enough of them for a SIMD search. URLs are searched without
/// their scheme, so `hxxp` needs no mark.
const MARKS: &str =
    "[.] (.) {.} [@] (@) [:] [/] [dot (dot {dot [DOT (DOT [at] (at) {at} [AT] (AT) &amp;";

/// Finds the lines that are worth a second look.
pub(super) struct Marks {
    fangs: &'static AhoCorasick,
    /// Whether a value has letters outside ASCII, whose case has to be undone too.
    pub wide: bool,
}

impl Marks {
    pub fn new(wide: bool) -> Self {
        static FANGS: LazyLock<AhoCorasick> = LazyLock::new(|| {
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostFirst)
                .kind(Some(AhoCorasickKind::ContiguousNFA));
            builder
                .build(MARKS.split_ascii_whitespace())
                .expect("a constant list")
        });
        Self {
            fangs: &FANGS,
            wide,
        }
    }

    /// The start and end of each line of `text` that may hold a disguise, in order.
    pub fn lines(&self, text: &[u8]) -> Vec<(usize, usize)> {
        let mut lines = Vec::new();
        let mut collect = |next_mark: &dyn Fn(&[u8]) -> Option<usize>| {
            let mut from = 0;
            while let Some(mark) = next_mark(&text[from..]).map(|mark| from + mark) {
                let start = memchr::memrchr(b'\n', &text[..mark]).map_or(0, |newline| newline + 1);
                from = memchr::memchr(b'\n', &text[mark..])
                    .map_or(text.len(), |newline| mark + newline);
                lines.push((start, from));
            }
        };
        collect(&|rest| self.fangs.find(rest).map(|mark| mark.start()));
        collect(&|rest| {
            memchr::memchr_iter(b'%', rest).find(|&at| hex_at(rest, at + 1, 2).is_some())
        });
        let escapes = memmem::Finder::new(b"\\u");
        collect(&|rest| {
            escapes
                .find_iter(rest)
                .find(|&at| hex_at(rest, at + 2, 4).is_some())
        });
        if self.wide && !text.is_ascii() {
            collect(&|rest| rest.iter().position(|byte| !byte.is_ascii()));
        }
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    /// The line without `\u` escapes, percent-encoding, `&amp;` and defanging.
    pub fn undo(&self, line: &[u8]) -> String {
        let (mut plain, mut rest) = (Vec::with_capacity(line.len()), line);
        while let Some(at) = memchr::memchr3(b'\\', b'%', b'&', rest) {
            plain.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            let length =
                if let Some(byte) = rest.starts_with(b"%").then(|| hex_at(rest, 1, 2)).flatten() {
                    plain.push(byte as u8);
                    3
                } else if let Some((character, length)) = unicode_escape(rest) {
                    plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    length
                } else if rest.starts_with(b"\\\\") {
                    // Taken together, so that the second does not start an escape.
                    plain.extend_from_slice(b"\\\\");
                    2
                } else {
                    plain.push(rest[0]);
                    if rest.starts_with(b"&amp;") { 5 } else { 1 }
                };
            rest = &rest[length..];
        }
        plain.extend_from_slice(rest);
        let mut plain = String::from_utf8(plain)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if self.fangs.is_match(&plain) {
            plain = refang(&plain);
        }
        if self.wide {
            plain.to_lowercase()
        } else {
            plain
        }
    }

    /// Reads `bytes` as UTF-16LE into `text`, with one character for each unit.
    ///
    /// Characters that are in no value and end a word anyway become one filler byte.
    pub fn narrow(&self, bytes: &[u8], text: &mut Vec<u8>) {
        const FILLER: u8 = 1;
        text.clear();
        for run in bytes.as_chunks::<2>().0.chunks(16) {
            let units = run.iter().map(|&unit| u16::from_le_bytes(unit));
            if units.clone().fold(0, |all, unit| all | unit) < 128 {
                text.extend(units.map(|unit| unit as u8));
            } else if !self.wide && units.clone().min() >= Some(0x530) {
                text.resize(text.len() + run.len(), FILLER);
            } else {
                for unit in units {
                    match char::from_u32(unit.into()) {
                        Some(character) if character.is_ascii() => text.push(unit as u8),
                        Some(character) if self.wide || is_letter(character) => {
                            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                        }
                        _ => text.push(FILLER),
                    }
                }
            }
        }
    }
}

fn hex_at(bytes: &[u8], at: usize, digits: usize) -> Option<u16> {
    let digit = |sum: u16, &byte: &u8| Some(sum << 4 | char::from(byte).to_digit(16)? as u16);
    bytes.span(at, digits)?.iter().try_fold(0, digit)
}

/// The character and the length of a `\uXXXX` escape, or of a surrogate pair of them.
fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let units = [0, 6]
        .into_iter()
        .map_while(|at| hex_at(bytes, at + 2, 4).filter(|_| bytes.has_at(at, b"\\u")));
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}
