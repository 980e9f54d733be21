//! Records counted by the values of some fields, which answers "which, and how often" in a few lines.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde_json::{Value, json};

use crate::mcp::spool::Spool;
use crate::mcp::stored::Stored;

/// A longer value is cut in the answer, and still counted whole.
const VALUE_BYTES: usize = 120;

pub struct Counts {
    /// A count and then the values, the largest count first.
    pub rows: Vec<Value>,
    /// The records that were admitted.
    pub total: u64,
    /// Those of them that have none of the fields.
    pub without: u64,
    /// For each field, whether any of them has it.
    pub is_held: Vec<bool>,
}

impl Counts {
    pub fn of(
        spool: &Spool,
        fields: &[String],
        admits: impl Fn(&str) -> Result<bool> + Sync,
    ) -> Result<Self> {
        let groups = Mutex::new(HashMap::<Vec<Option<String>>, u64>::new());
        let count = |_, line: &str| {
            if admits(line)? {
                let record = Stored::parse(line)?;
                let values = fields
                    .iter()
                    .map(|name| record.field(name).map(text))
                    .collect();
                let mut groups = groups.lock().unwrap_or_else(PoisonError::into_inner);
                *groups.entry(values).or_default() += 1;
            }
            Ok(None::<()>)
        };
        spool.select(count, &mut Vec::new())?;
        let mut groups = groups.into_inner().unwrap_or_else(PoisonError::into_inner);
        let total = groups.values().sum();
        let without = groups.remove(&vec![None; fields.len()]).unwrap_or(0);
        let is_held = |place: usize| groups.keys().any(|values| values[place].is_some());
        let is_held = (0..fields.len()).map(is_held).collect();
        let mut groups = Vec::from_iter(groups);
        groups.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
        let row = |(values, count): (Vec<Option<String>>, u64)| {
            let short = |value: Option<String>| {
                json!(value.map(|text| suite::text::clip(&text, VALUE_BYTES)))
            };
            Value::from_iter(
                [json!(count)]
                    .into_iter()
                    .chain(values.into_iter().map(short)),
            )
        };
        Ok(Self {
            rows: groups.into_iter().map(row).collect(),
            total,
            without,
            is_held,
        })
    }
}

/// A value as people read it.
pub fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Array(items) => Vec::from_iter(items.into_iter().map(text)).join(", "),
        other => other.to_string(),
    }
}
