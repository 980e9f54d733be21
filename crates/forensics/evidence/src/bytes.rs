//! Checked little-endian reads, and the time and text encodings of Windows.

use std::io::{self, Read};

use jiff::Timestamp;

/// Reads that give `None` past the end, so that no offset from a file can cause a panic.
pub(crate) trait Bytes {
    fn span(&self, at: usize, length: usize) -> Option<&[u8]>;

    fn u16_at(&self, at: usize) -> Option<u16> {
        Some(u16::from_le_bytes(self.span(at, 2)?.try_into().ok()?))
    }

    fn u32_at(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(self.span(at, 4)?.try_into().ok()?))
    }

    fn u64_at(&self, at: usize) -> Option<u64> {
        Some(u64::from_le_bytes(self.span(at, 8)?.try_into().ok()?))
    }

    /// A 32-bit offset, length or count.
    fn size_at(&self, at: usize) -> Option<usize> {
        self.u32_at(at).map(|size| size as usize)
    }

    fn has_at(&self, at: usize, magic: &[u8]) -> bool {
        self.span(at, magic.len()) == Some(magic)
    }
}

impl Bytes for [u8] {
    fn span(&self, at: usize, length: usize) -> Option<&[u8]> {
        self.get(at..)?.get(..length)
    }
}

/// A FILETIME: ticks of 100 ns since 1601. Zero means that no time was set.
pub(crate) fn filetime(ticks: u64) -> Option<Timestamp> {
    const SECONDS_TO_1970: i64 = 11_644_473_600;
    let seconds = (ticks / 10_000_000) as i64 - SECONDS_TO_1970;
    let time = Timestamp::new(seconds, (ticks % 10_000_000) as i32 * 100).ok();
    time.filter(|_| ticks != 0)
}

/// UTF-16LE text, NULs included.
pub(crate) fn utf16(bytes: &[u8]) -> String {
    let units = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&unit| u16::from_le_bytes(unit));
    char::decode_utf16(units)
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// UTF-16LE text up to its first NUL.
pub(crate) fn utf16_until_nul(bytes: &[u8]) -> String {
    let units = bytes.as_chunks::<2>().0.iter();
    utf16(&bytes[..2 * units.take_while(|&&unit| unit != [0, 0]).count()])
}

/// The non-empty strings of a NUL-separated UTF-16LE list.
pub(crate) fn utf16_list(bytes: &[u8]) -> Vec<String> {
    let text = utf16(bytes);
    let items = text.split('\0').filter(|item| !item.is_empty());
    items.map(str::to_owned).collect()
}

/// Appends up to `length` bytes. What was read before an error stays in `buffer`.
pub(crate) fn read_up_to(
    reader: impl Read,
    length: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<usize> {
    reader.take(length as u64).read_to_end(buffer)
}
