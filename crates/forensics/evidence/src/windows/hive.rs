//! The cells of a registry hive, read in place.
//!
//! The hive libraries give up on a whole key, or the whole hive, at one bad cell. Here a bad cell
//! costs itself, and is noted as a problem.

use std::cell::{Cell, RefCell};

use jiff::Timestamp;

use super::registry::{Data, Value};
use crate::bytes::{Bytes, filetime, utf16, utf16_list, utf16_until_nul};
use crate::problem::records;
use crate::{At, EvidenceFile, Problem, Records};

/// The size of the header. Cell offsets count from its end.
const HEADER: usize = 4096;
const LARGEST: u64 = 2 << 30;
/// Larger data is stored in segments of this size.
const SEGMENT: usize = 16344;

pub(super) struct Hive {
    file: EvidenceFile,
    bytes: Vec<u8>,
    is_cut: bool,
    /// How many more bytes may be read. Cells that point at each other would otherwise take for ever.
    allowance: Cell<usize>,
    problems: RefCell<Vec<Problem>>,
}

/// Runs `read` on the root key, and gives its records followed by the problems that it met.
pub(super) fn extract<T: Send + 'static>(
    file: &EvidenceFile,
    read: impl FnOnce(Key<'_>) -> Vec<T>,
) -> Records<T> {
    records(Hive::open(file).map(|hive| {
        let found = hive.root().map(read).unwrap_or_default();
        found
            .into_iter()
            .map(Ok)
            .chain(hive.take_problems().into_iter().map(Err))
    }))
}

impl Hive {
    pub fn open(file: &EvidenceFile) -> Result<Self, Problem> {
        let bytes = file.bytes(LARGEST)?;
        if !bytes.starts_with(b"regf") {
            return Err(file.unreadable("not a registry hive"));
        }
        let is_cut = bytes
            .size_at(40)
            .is_none_or(|size| bytes.len() < HEADER + size);
        let cut = is_cut.then(|| {
            file.cut(
                bytes.len() as u64,
                "the hive is shorter than its header says",
            )
        });
        Ok(Self {
            file: file.clone(),
            is_cut,
            allowance: Cell::new(bytes.len() * 32),
            problems: RefCell::new(cut.into_iter().collect()),
            bytes,
        })
    }

    pub fn root(&self) -> Option<Key<'_>> {
        self.key(self.bytes.size_at(36)?)
    }

    pub fn take_problems(&self) -> Vec<Problem> {
        self.problems.take()
    }

    pub fn report(&self, offset: usize, message: &str) {
        let offset = HEADER + offset;
        // What a cut has taken is reported once, as the cut, and so is a spent allowance.
        if !(self.is_cut && offset >= self.bytes.len()) && self.allowance.get() > 0 {
            let problem = self.file.damaged(At::Offset(offset as u64), message);
            self.problems.borrow_mut().push(problem);
        }
    }

    /// Parses the cell at `offset`, and reports it as `what` if that fails.
    fn parse<'a, T>(
        &'a self,
        offset: usize,
        what: &str,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Option<T> {
        let parsed = self.cell(offset).and_then(parse);
        if parsed.is_none() {
            self.report(offset, what);
        }
        parsed
    }

    fn cell(&self, offset: usize) -> Option<&[u8]> {
        let size = self
            .bytes
            .u32_at(HEADER + offset)
            .map(|size| size.cast_signed().unsigned_abs() as usize);
        let cell = size.and_then(|size| self.bytes.span(HEADER + offset, size)?.get(4..));
        let left = self
            .allowance
            .get()
            .saturating_sub(cell.map_or(0, <[u8]>::len) + 64);
        if left == 0 {
            self.report(offset, "its cells refer to each other without end");
        }
        self.allowance.set(left);
        cell.filter(|_| left > 0)
    }

    pub fn key(&self, offset: usize) -> Option<Key<'_>> {
        self.parse(offset, "a key cannot be read", |cell| {
            let name = cell
                .strip_prefix(b"nk")
                .and(cell.span(76, cell.u16_at(72)?.into()))?;
            Some(Key {
                hive: self,
                offset,
                cell,
                name,
            })
        })
    }

    /// The offsets in a list of subkeys. An `ri` list holds other lists, one level deep.
    fn list(&self, offset: usize, nested: bool) -> Vec<usize> {
        let parsed = self.parse(offset, "a list of keys cannot be read", |cell| {
            let (step, is_index) = match cell.get(..2)? {
                b"lf" | b"lh" => (8, false),
                b"li" => (4, false),
                b"ri" if !nested => (4, true),
                _ => return None,
            };
            let items = offsets(cell.span(4, usize::from(cell.u16_at(2)?) * step)?, step);
            Some(match is_index {
                true => items.flat_map(|list| self.list(list, true)).collect(),
                false => items.collect(),
            })
        });
        parsed.unwrap_or_default()
    }

    fn value(&self, offset: usize) -> Option<Value> {
        self.parse(offset, "a value cannot be read", |cell| {
            let name = cell
                .strip_prefix(b"vk")
                .and(cell.span(20, cell.u16_at(2)?.into()))?;
            Some(Value {
                name: decode_name(name, cell.u16_at(16)? & 1 != 0),
                data: decode_data(cell.u32_at(12)?, self.data(cell)?),
            })
        })
    }

    fn data(&self, value: &[u8]) -> Option<Vec<u8>> {
        const INLINE: usize = 1 << 31;
        let size = value.size_at(4)?;
        if size == 0 || size & INLINE != 0 {
            return Some(value.span(8, (size & !INLINE).min(4))?.to_vec());
        }
        let cell = self.cell(value.size_at(8)?)?;
        if size <= cell.len() || !cell.starts_with(b"db") {
            return Some(cell.get(..size)?.to_vec());
        }
        let segments = self
            .cell(cell.size_at(4)?)?
            .get(..usize::from(cell.u16_at(2)?) * 4)?;
        let mut data = Vec::new();
        for segment in offsets(segments, 4) {
            data.extend(self.cell(segment)?.get(..SEGMENT.min(size - data.len()))?);
        }
        (data.len() == size).then_some(data)
    }
}

fn offsets(list: &[u8], step: usize) -> impl Iterator<Item = usize> {
    list.chunks_exact(step).filter_map(|item| item.size_at(0))
}

fn decode_name(name: &[u8], is_latin1: bool) -> String {
    if is_latin1 {
        name.iter().copied().map(char::from).collect()
    } else {
        utf16(name)
    }
}

fn decode_data(kind: u32, bytes: Vec<u8>) -> Data {
    let number = match (kind, bytes.len()) {
        (1 | 2 | 6, _) => return Data::Text(utf16_until_nul(&bytes)),
        (7, _) => return Data::List(utf16_list(&bytes)),
        (4, 4) => bytes.u32_at(0).map(u64::from),
        (5, 4) => bytes.u32_at(0).map(|number| number.swap_bytes().into()),
        (11, 8) => bytes.u64_at(0),
        _ => None,
    };
    number.map_or(Data::Binary(bytes), Data::Number)
}

#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub hive: &'a Hive,
    pub offset: usize,
    /// At least 76 bytes long.
    cell: &'a [u8],
    name: &'a [u8],
}

impl<'a> Key<'a> {
    fn field(self, at: usize) -> usize {
        self.cell.size_at(at).unwrap_or(0)
    }

    pub fn name(self) -> String {
        decode_name(self.name, self.cell[2] & 0x20 != 0)
    }

    pub fn last_written(self) -> Option<Timestamp> {
        filetime(self.cell.u64_at(4)?)
    }

    pub fn subkeys(self) -> impl DoubleEndedIterator<Item = Key<'a>> {
        let offsets = if self.field(20) == 0 {
            Vec::new()
        } else {
            self.hive.list(self.field(28), false)
        };
        offsets
            .into_iter()
            .filter_map(move |offset| self.hive.key(offset))
    }

    /// The key at a path below this one, in any letter case.
    pub fn open(self, path: &str) -> Option<Key<'a>> {
        path.split('\\').try_fold(self, |key, name| {
            key.subkeys()
                .find(|subkey| subkey.name().eq_ignore_ascii_case(name))
        })
    }

    pub fn values(self) -> Values {
        let count = self.field(36);
        if count == 0 {
            return Values(Vec::new());
        }
        let list = self
            .hive
            .parse(self.field(40), "a list of values cannot be read", |cell| {
                cell.get(..count * 4)
            });
        Values(
            offsets(list.unwrap_or_default(), 4)
                .filter_map(|offset| self.hive.value(offset))
                .collect(),
        )
    }
}

/// A key's values, by name in any letter case.
pub(super) struct Values(pub Vec<Value>);

impl Values {
    pub fn get(&self, name: &str) -> Option<&Data> {
        let value = self
            .0
            .iter()
            .find(|value| value.name.eq_ignore_ascii_case(name));
        value.map(|value| &value.data)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
            .map(Data::to_string)
            .filter(|text| !text.is_empty())
    }

    /// A number, also one that is stored as hexadecimal text.
    pub fn number(&self, name: &str) -> Option<u64> {
        match self.get(name)? {
            Data::Number(number) => Some(*number),
            Data::Text(text) => u64::from_str_radix(text.strip_prefix("0x")?, 16).ok(),
            _ => None,
        }
    }
}
