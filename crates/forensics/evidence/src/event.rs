//! The one record type that all formats share.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Format;

/// One record of an evidence file, as flat text fields under the names that Sigma rules use.
#[derive(Clone, PartialEq, Eq)]
pub struct Event {
    /// The file's name, relative to the evidence.
    pub source: Arc<str>,
    pub format: Format,
    /// The line in a format of lines, otherwise the record's position. Both count from 1.
    pub index: u64,
    pub time: Option<Timestamp>,
    /// All names and values, end to end: two allocations an event, however many fields it has.
    text: String,
    /// Where each field's name and value end in `text`.
    ends: Vec<(usize, usize)>,
    /// The names of the fields that are null, each closed by a line break.
    nulls: String,
}

impl Event {
    pub fn new(source: impl Into<Arc<str>>, format: Format, index: u64) -> Self {
        Self {
            source: source.into(),
            format,
            index,
            time: None,
            text: String::with_capacity(512),
            ends: Vec::with_capacity(24),
            nulls: String::new(),
        }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.push(name, value);
        self
    }

    /// Adds a field. A list is a name that is added several times.
    pub fn push(&mut self, name: &str, value: impl Display) {
        self.text.push_str(name);
        let name_end = self.text.len();
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{value}");
        self.ends.push((name_end, self.text.len()));
    }

    pub(crate) fn push_null(&mut self, name: &str) {
        self.nulls.extend([name, "\n"]);
    }

    /// Whether the record has this field, with null for its value.
    pub(crate) fn is_null(&self, name: &str) -> bool {
        self.nulls.lines().any(|null| null == name)
    }

    /// About how many bytes of memory the event takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + self.text.capacity()
            + self.nulls.capacity()
            + self.ends.capacity() * size_of::<[usize; 2]>()
    }

    /// The first value of a field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    /// Every value of a field.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        // Rules ask for names far more often than they find them, so only a match is sliced as text.
        let mut start = 0;
        self.ends.iter().filter_map(move |&(middle, end)| {
            let field = std::mem::replace(&mut start, end)..middle;
            let is_named =
                field.len() == name.len() && self.text.as_bytes()[field] == *name.as_bytes();
            is_named.then(|| &self.text[middle..end])
        })
    }

    /// Names and values, in the record's order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ends.iter().scan(0, |start, &(middle, end)| {
            let name = &self.text[std::mem::replace(start, end)..middle];
            Some((name, &self.text[middle..end]))
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{} {:?} ", self.source, self.index, self.time)?;
        f.debug_map().entries(self.fields()).finish()
    }
}

/// `{"source", "index", "time", "fields": {...}}`, in which a repeated name holds a list.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(4))?;
        map.serialize_entry("source", &*self.source)?;
        map.serialize_entry("index", &self.index)?;
        map.serialize_entry("time", &self.time)?;
        map.serialize_entry("fields", &Fields(self))?;
        map.end()
    }
}

struct Fields<'a>(&'a Event);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields: Vec<_> = self.0.fields().collect();
        fields.sort_by_key(|&(name, _)| name);
        let mut map = serializer.serialize_map(None)?;
        for group in fields.chunk_by(|a, b| a.0 == b.0) {
            if let [(name, value)] = group {
                map.serialize_entry(name, value)?;
            } else {
                let values: Vec<_> = group.iter().map(|&(_, value)| value).collect();
                map.serialize_entry(group[0].0, &values)?;
            }
        }
        map.end()
    }
}
