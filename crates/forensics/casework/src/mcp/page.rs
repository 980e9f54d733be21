//! Filters and pages, which keep every answer under the size that a client will take.

use std::collections::BTreeMap;

use crate::findings::Class;
use anyhow::{Context, Result};
use jiff::Timestamp;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::mcp::spool::{Execution, Spool};
use crate::mcp::stored::Stored;
use crate::mcp::untrusted;

/// The most bytes of an answer on the wire, where it stands twice: as JSON and as text.
pub const MAX_ANSWER_BYTES: usize = 100_000;
/// Room for the protocol's envelope, and for the fields that are added after the records.
const ENVELOPE_BYTES: usize = 8_000;
const MAX_RECORD_BYTES: usize = 60_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Page {
    /// Only records that hold this text, in any case.
    pub contains: Option<String>,
    /// Only records whose named fields equal these values, in any case. A list names alternatives.
    pub r#where: BTreeMap<String, Value>,
    /// Only records from this time on (RFC 3339).
    since: Option<String>,
    /// Only records up to this time (RFC 3339).
    until: Option<String>,
    /// The `next_offset` of the page before.
    offset: u64,
    /// The most records in this page; 100 by default.
    limit: Option<u64>,
}

/// The records that the last filter chose, so that its next page costs no second pass.
#[derive(Default)]
pub struct Selection {
    of: (String, Page),
    indexes: Vec<u64>,
}

struct Filter<'a> {
    /// Each must match the line. They spare most lines the parse that `where` needs.
    texts: Vec<Regex>,
    fields: Vec<(&'a str, Vec<String>)>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

/// A value, or each of a list's, as lower-case text.
fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Array(values) => values.iter().flat_map(words).collect(),
        Value::String(text) => vec![text.to_lowercase()],
        other => vec![other.to_string()],
    }
}

/// A pattern for any of these texts as a line of JSON spells them.
fn any_of(texts: &[String]) -> Result<Regex> {
    let spelt = texts.iter().map(|text| {
        let quoted = json!(text).to_string();
        regex::escape(&quoted[1..quoted.len() - 1])
    });
    let pattern = spelt.collect::<Vec<_>>().join("|");
    let built = RegexBuilder::new(&pattern).case_insensitive(true).build();
    built.context("the filter is too long")
}

impl Filter<'_> {
    fn admits(&self, line: &str) -> Result<bool> {
        if !self.texts.iter().all(|text| text.is_match(line)) {
            return Ok(false);
        }
        if self.fields.is_empty() && self.since.is_none() && self.until.is_none() {
            return Ok(true);
        }
        let record = Stored::parse(line)?;
        let time: Option<Timestamp> = record.own("time");
        let has = |(name, wanted): &(&str, Vec<String>)| {
            let held = record.field(name).as_ref().map(words).unwrap_or_default();
            held.iter().any(|word| wanted.contains(word))
        };
        Ok(self.fields.iter().all(has)
            && self
                .since
                .is_none_or(|since| time.is_some_and(|time| time >= since))
            && self
                .until
                .is_none_or(|until| time.is_some_and(|time| time <= until)))
    }
}

impl Page {
    fn filter(&self) -> Result<Option<Filter<'_>>> {
        let time = |text: &Option<String>| {
            let parsed = text.as_deref().map(str::parse).transpose();
            parsed.context("a time is written like 2024-03-01T09:30:00Z")
        };
        let named = self.r#where.iter();
        let fields: Vec<_> = named
            .map(|(name, value)| (name.as_str(), words(value)))
            .collect();
        let contained = self.contains.iter().map(std::slice::from_ref);
        let texts = contained.chain(fields.iter().map(|(_, wanted)| &wanted[..]));
        let filter = Filter {
            texts: texts.map(any_of).collect::<Result<_>>()?,
            since: time(&self.since)?,
            until: time(&self.until)?,
            fields,
        };
        let is_idle = filter.texts.is_empty() && filter.since.or(filter.until).is_none();
        Ok((!is_idle).then_some(filter))
    }

    /// This page of an execution's records, as a tool's answer.
    pub fn answer(
        &self,
        execution: &Execution,
        spool: &Spool,
        last: &mut Selection,
    ) -> Result<Value> {
        let Some(filter) = self.filter()? else {
            let rest = (self.offset < execution.total).then(|| spool.lines_from(self.offset));
            return self.fill(
                execution,
                execution.total,
                rest.transpose()?.into_iter().flatten(),
            );
        };
        let unpaged = Self {
            offset: 0,
            limit: None,
            ..self.clone()
        };
        let of = (execution.id.clone(), unpaged);
        if last.of != of {
            let mut indexes = Vec::new();
            let admitted = |index, line: &str| Ok(filter.admits(line)?.then_some(index));
            spool.select(admitted, &mut indexes)?;
            *last = Selection { of, indexes };
        }
        let rest = last.indexes.iter().skip(self.offset as usize);
        let total = last.indexes.len() as u64;
        self.fill(execution, total, rest.map(|index| spool.line(*index)))
    }

    fn fill(
        &self,
        execution: &Execution,
        total: u64,
        lines: impl Iterator<Item = Result<String>>,
    ) -> Result<Value> {
        let mut answer = json!({
            "total": total,
            "execution": execution.id,
            "input_sha256": execution.input_sha256,
        });
        if !execution.summary.is_empty() {
            answer["summary"] = execution.summary.clone().into();
        }
        if !execution.problems.is_empty() {
            answer["damaged"] = json!(execution.damaged);
            answer["cut"] = json!(execution.cut);
            answer["problems"] = shrink(json!(execution.problems), 10_000);
        }
        let mut artifacts = BTreeMap::new();
        let mut room = MAX_ANSWER_BYTES - ENVELOPE_BYTES - wire_bytes(&answer);
        let mut records = Vec::new();
        for line in lines.take(self.limit.unwrap_or(100) as usize) {
            let mut record: Value = serde_json::from_str(&line?)?;
            if untrusted::reads_like_instruction(&record) {
                record[untrusted::FLAG] = json!(true);
                answer["warning"] = json!(untrusted::WARNING);
            }
            let record = shrink(record, MAX_RECORD_BYTES);
            let Some(left) = room.checked_sub(wire_bytes(&record)) else {
                break;
            };
            room = left;
            let class = Class::deserialize(&record["artifact"])?;
            artifacts.entry(class).or_insert_with(|| limits_of(class));
            records.push(record);
        }
        let next = self.offset.saturating_add(records.len() as u64);
        answer["next_offset"] = json!((next < total).then_some(next));
        answer["artifacts"] = json!(artifacts);
        answer["records"] = records.into();
        Ok(answer)
    }
}

/// What a class of artifact can show, which is told beside its records.
fn limits_of(class: Class) -> Value {
    let mut limits = json!(class.bearing());
    limits["caveat"] = json!(class.caveat());
    if let Some(members) = limits.as_object_mut() {
        members.retain(|_, member| !member.is_null() && *member != json!([]));
    }
    limits
}

fn wire_bytes(value: &Value) -> usize {
    let text = value.to_string();
    let escaped = text
        .bytes()
        .filter(|byte| matches!(byte, b'"' | b'\\'))
        .count();
    2 * (text.len() + 1) + escaped
}

/// A whole answer, cut down if it is too large.
pub fn bounded(answer: Value) -> Value {
    shrink(answer, MAX_ANSWER_BYTES - 500)
}

/// The value with its longest texts and lists cut until it fits. Each cut is marked.
pub fn shrink(mut value: Value, limit: usize) -> Value {
    let mut longest = limit;
    while wire_bytes(&value) > limit && longest > 16 {
        longest /= 2;
        value = clipped(value, longest);
        if let Value::Object(object) = &mut value {
            object.insert("clipped".to_owned(), json!(true));
        }
    }
    if wire_bytes(&value) > limit {
        return json!({"id": value["id"], "artifact": value["artifact"], "clipped": true});
    }
    value
}

fn clipped(value: Value, longest: usize) -> Value {
    let most = (longest / 16).max(1);
    match value {
        Value::String(text) => suite::text::clip(&text, longest.max(64)).into(),
        Value::Array(items) => {
            let mark = (items.len() > most).then(|| json!("…"));
            let kept = items
                .into_iter()
                .take(most)
                .map(|item| clipped(item, longest));
            kept.chain(mark).collect()
        }
        Value::Object(members) => {
            let kept = members.into_iter().take(most.max(16));
            let kept = kept.map(|(name, member)| (name, clipped(member, longest)));
            kept.collect::<Map<_, _>>().into()
        }
        other => other,
    }
}
