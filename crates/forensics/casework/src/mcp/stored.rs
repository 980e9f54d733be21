//! A stored record, read only as far as it is asked for. Filters and rules look at a few fields of
//! millions of records, and building each record's whole tree would take most of their time.

use std::borrow::Cow;
use std::fmt;

use anyhow::Result;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Stored<'a> {
    own: Members<'a>,
    /// Those of its event.
    fields: Members<'a>,
}

impl<'a> Stored<'a> {
    pub fn parse(line: &'a str) -> Result<Self> {
        let own: Members = serde_json::from_str(line)?;
        let fields = own.get("fields").map(serde_json::from_str).transpose()?;
        let fields = fields.unwrap_or_default();
        Ok(Self { own, fields })
    }

    /// One of its own members, if it has this type.
    pub fn own<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.own.get(name)?).ok()
    }

    /// A field of its event by its exact name: `ProcessID` is the logger's, and `ProcessId` is not.
    pub fn of_event<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.fields.get(name)?).ok()
    }

    /// A field by its name in any case: its own, one of its event's, or one inside its own, as in
    /// `si.created`. A rule's hit has the rule's title as `rule`, and its `level`.
    pub fn field(&self, name: &str) -> Option<Value> {
        let of_rule = [("rule", "title"), ("level", "level")].into_iter();
        let mut of_rule = of_rule.filter(|(short, _)| short.eq_ignore_ascii_case(name));
        if let Some((_, member)) = of_rule.next()
            && let Some(Value::Object(mut rule)) = self.own("rule")
        {
            return rule.remove(member).filter(|value| !value.is_null());
        }
        let members = || {
            self.own
                .0
                .iter()
                .chain(&self.fields.0)
                .filter(|(_, value)| value.get() != "null")
        };
        let found = members()
            .find(|(key, _)| key.0 == name)
            .or_else(|| members().find(|(key, _)| key.0.eq_ignore_ascii_case(name)));
        match found {
            Some((_, value)) => serde_json::from_str(value.get()).ok(),
            None => {
                let (outer, inner) = name.split_once('.')?;
                let value = self.own::<Value>(outer)?.get_mut(inner)?.take();
                (!value.is_null()).then_some(value)
            }
        }
    }

    /// The names that `field` knows of it, null or not.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.fields.0.iter().map(|(key, _)| key.0.to_string()));
        for (key, value) in self.own.0.iter().filter(|(key, _)| key.0 != "fields") {
            names.push(key.0.to_string());
            if let Ok(inner) = serde_json::from_str::<Members>(value.get()) {
                names.extend(
                    inner
                        .0
                        .iter()
                        .map(|(inner, _)| format!("{}.{}", key.0, inner.0)),
                );
                names.extend((key.0 == "rule").then(|| "level".to_owned()));
            }
        }
        names
    }
}

/// A bare `Cow` would always be copied.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
struct Members<'a>(Vec<(Name<'a>, &'a RawValue)>);

impl<'a> Members<'a> {
    fn get(&self, name: &str) -> Option<&'a str> {
        let member = self.0.iter().find(|(key, _)| key.0 == name);
        member.map(|(_, value)| value.get())
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(24)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
