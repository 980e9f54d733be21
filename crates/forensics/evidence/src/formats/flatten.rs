//! Flattens one JSON record into an event, without building a tree.
//!
//! A Windows event loses its wrappers (`Event`, `System`, `EventData`, `UserData`), and an XML
//! attribute becomes `Element_Attribute`, as Sigma rules name it. Other nesting becomes dotted names.

use std::borrow::Cow;
use std::fmt::{self, Display};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{At, Event, EvidenceFile, Records};

/// Each item of a list repeats its name, so a record can flatten to a hundred times its length.
const HEAVIEST_EVENT: usize = 128 << 20;

/// Fields that give a record's time, best first.
const TIME_FIELDS: [&str; 13] = [
    "TimeCreated_SystemTime",
    "TimeCreated",
    "@timestamp",
    "timestamp",
    "Timestamp",
    "UtcTime",
    "SystemTime",
    "EventTime",
    "datetime",
    "time",
    "ts",
    "CreateTime",
    "Created",
];

/// Adds the fields and the time of the JSON object in `json` to `event`.
pub(crate) fn flatten(json: &str, event: Event) -> serde_json::Result<Event> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let event = flatten_from(&mut deserializer, event)?;
    deserializer.end().map(|()| event)
}

pub(crate) fn flatten_from<'de, D: Deserializer<'de>>(
    object: D,
    mut event: Event,
) -> Result<Event, D::Error> {
    object.deserialize_map(Node {
        event: &mut event,
        name: "",
        scope: Scope::Root,
    })?;
    event.time = TIME_FIELDS
        .iter()
        .find_map(|name| parse_time(event.get(name)?));
    Ok(event)
}

/// Typed records as events, numbered in order.
pub(crate) fn typed_events<T: Serialize + 'static>(
    file: &EvidenceFile,
    records: Records<T>,
    time: fn(&T) -> Option<Timestamp>,
) -> Records<Event> {
    let file = file.clone();
    Box::new(records.zip(1..).map(move |(record, index)| {
        let record = record?;
        let mut event = serde_json::to_string(&record)
            .and_then(|json| flatten(&json, file.event(index)))
            .map_err(|error| file.damaged(At::Record(index), error))?;
        event.time = time(&record);
        Ok(event)
    }))
}

/// RFC 3339, the same without a zone (taken as UTC), or Unix time in seconds or finer units.
pub(crate) fn parse_time(text: &str) -> Option<Timestamp> {
    if let Ok(mut seconds) = text.parse::<f64>() {
        // As seconds, 1e11 would be the year 5138.
        while seconds.is_finite() && seconds > 1e11 {
            seconds /= 1000.0;
        }
        let time = Timestamp::from_microsecond((seconds * 1e6).round() as i64);
        return time.ok().filter(|_| seconds > 0.0);
    }
    text.parse().ok().or_else(|| {
        let civil: DateTime = text.trim_end_matches(" UTC").parse().ok()?;
        TimeZone::UTC.to_timestamp(civil).ok()
    })
}

#[derive(Clone, Copy)]
enum Scope {
    Root,
    /// Inside the wrappers of a Windows event, where a field goes by its own name.
    Windows,
    Attributes,
    Nested,
}

struct Node<'a> {
    event: &'a mut Event,
    name: &'a str,
    scope: Scope,
}

impl Node<'_> {
    fn leaf<E: Error>(self, value: impl Display) -> Result<(), E> {
        if self.event.weight() > HEAVIEST_EVENT {
            return Err(E::custom("the record has too many values"));
        }
        self.event.push(self.name, value);
        Ok(())
    }
}

/// The name and scope of the member `key` of the object `name`, or `None` to leave it out.
fn member<'a>(name: &'a str, scope: Scope, key: &'a str) -> Option<(Cow<'a, str>, Scope)> {
    Some(match (scope, key) {
        (Scope::Root, "Event" | "System" | "EventData" | "UserData") => {
            (key.into(), Scope::Windows)
        }
        (Scope::Root, _) => (key.into(), Scope::Nested),
        (Scope::Nested, _) => ([name, key].join(".").into(), Scope::Nested),
        (Scope::Attributes, _) if key.starts_with("xmlns") => return None,
        (Scope::Attributes, _) => ([name, key].join("_").into(), Scope::Nested),
        (Scope::Windows, "#text") => (name.into(), Scope::Windows),
        (Scope::Windows, "#attributes") => (name.into(), Scope::Attributes),
        (Scope::Windows, _) => match key.strip_suffix("_attributes") {
            Some(element) => (element.into(), Scope::Attributes),
            None if key.contains(' ') => (key.replace(' ', "").into(), Scope::Windows),
            None => (key.into(), Scope::Windows),
        },
    })
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            match member(self.name, self.scope, &key) {
                Some((name, scope)) => {
                    // Each member repeats its parents' names, so their length has to be bounded.
                    let name = &name[..name.floor_char_boundary(256)];
                    map.next_value_seed(Node {
                        event: self.event,
                        name,
                        scope,
                    })?;
                }
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { event, name, scope } = self;
        while items
            .next_element_seed(Node { event, name, scope })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        if self.event.weight() <= HEAVIEST_EVENT {
            self.event.push_null(self.name);
        }
        Ok(())
    }
}
