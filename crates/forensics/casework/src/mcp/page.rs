//! Filters and pages, which keep every answer under the size that a client will take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use crate::findings::Class;
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::mcp::counts::Counts;
use crate::mcp::spool::{Execution, Spool};
use crate::mcp::stored::Stored;
use crate::mcp::untrusted;

/// The most bytes of an answer on the wire, where it stands twice: as JSON and as text.
pub const MAX_ANSWER_BYTES: usize = 100_000;
/// Room for the protocol's envelope, and for the fields that are added after the records.
const ENVELOPE_BYTES: usize = 8_000;
const MAX_RECORD_BYTES: usize = 60_000;
/// Unless a `limit` is given, a page ends after this many rows, or once they take this many bytes.
const DEFAULT_ROWS: u64 = 100;
const DEFAULT_BYTES: usize = 16_000;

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
    /// Give only these fields of each record.
    fields: Vec<String>,
    /// Count the records by these fields in place of listing them: rows of a count and the values, the most frequent first.
    group_by: Vec<String>,
    /// The `next_offset` of the page before.
    offset: u64,
    /// The most records or groups in this page; 0 gives only the totals.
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
        let filter = self.filter()?;
        if !self.group_by.is_empty() {
            return self.groups(execution, spool, filter.as_ref());
        }
        let Some(filter) = filter else {
            let rest = (self.offset < execution.total).then(|| spool.lines_from(self.offset));
            return self.fill(
                execution,
                spool,
                execution.total,
                rest.transpose()?.into_iter().flatten(),
            );
        };
        let unpaged = Self {
            offset: 0,
            limit: None,
            fields: Vec::new(),
            ..self.clone()
        };
        let of = (execution.id.clone(), unpaged);
        if last.of != of {
            let mut indexes = Vec::new();
            let admitted = |index, line: &str| Ok(filter.admits(line)?.then_some(index));
            spool.select(admitted, &mut indexes)?;
            require_known(spool, self.r#where.keys().filter(|_| indexes.is_empty()))?;
            *last = Selection { of, indexes };
        }
        let rest = last.indexes.iter().skip(self.offset as usize);
        let total = last.indexes.len() as u64;
        self.fill(
            execution,
            spool,
            total,
            rest.map(|index| spool.line(*index)),
        )
    }

    fn groups(
        &self,
        execution: &Execution,
        spool: &Spool,
        filter: Option<&Filter>,
    ) -> Result<Value> {
        let admits = |line: &str| filter.map_or(Ok(true), |filter| filter.admits(line));
        let counts = Counts::of(spool, &self.group_by, admits)?;
        let unseen = self
            .group_by
            .iter()
            .zip(&counts.is_held)
            .filter(|(_, is_held)| !**is_held);
        let unmet = self.r#where.keys().filter(|_| counts.total == 0);
        require_known(spool, unseen.map(|(name, _)| name).chain(unmet))?;
        let mut answer = json!({"total": counts.total, "total_groups": counts.rows.len()});
        if counts.without > 0 {
            answer["without_these_fields"] = json!(counts.without);
        }
        // Listing the records gives the problems themselves.
        if execution.damaged > 0 {
            answer["damaged"] = json!(execution.damaged);
        }
        if execution.cut {
            answer["cut"] = json!(true);
        }
        let total = counts.rows.len() as u64;
        let rows = counts.rows.into_iter().skip(self.offset as usize);
        answer["groups"] = self.take(&mut answer, total, rows.map(Ok))?.into();
        Ok(answer)
    }

    fn fill(
        &self,
        execution: &Execution,
        spool: &Spool,
        total: u64,
        lines: impl Iterator<Item = Result<String>>,
    ) -> Result<Value> {
        let mut answer = json!({
            "total": total,
            "execution": execution.id,
            "input_sha256": execution.input_sha256,
        });
        if !execution.summary.is_empty() && self.offset == 0 {
            answer["summary"] = execution.summary.clone().into();
        }
        if !execution.problems.is_empty() {
            answer["damaged"] = json!(execution.damaged);
            answer["cut"] = json!(execution.cut);
            answer["problems"] = shrink(json!(execution.problems), 10_000);
        }
        let records = self.take(&mut answer, total, lines.map(|line| self.record(&line?)))?;
        let is_unseen = |name: &&String| records.iter().all(|record| record.get(name).is_none());
        require_known(spool, self.fields.iter().filter(is_unseen))?;
        let mut artifacts = BTreeMap::new();
        for record in &records {
            let class = Class::deserialize(&record["artifact"])?;
            artifacts.entry(class).or_insert_with(|| limits_of(class));
        }
        answer["artifacts"] = json!(artifacts);
        answer["records"] = records.into();
        Ok(answer)
    }

    /// A stored line, whole or with the chosen fields and what a citation needs.
    fn record(&self, line: &str) -> Result<Value> {
        if self.fields.is_empty() {
            return Ok(serde_json::from_str(line)?);
        }
        let stored = Stored::parse(line)?;
        let names = ["id", "artifact"]
            .into_iter()
            .chain(self.fields.iter().map(String::as_str));
        Ok(names
            .filter_map(|name| Some((name, stored.field(name)?)))
            .collect())
    }

    /// As many rows as this page holds. It notes in the answer where the next one starts.
    fn take(
        &self,
        answer: &mut Value,
        total: u64,
        rows: impl Iterator<Item = Result<Value>>,
    ) -> Result<Vec<Value>> {
        let room = MAX_ANSWER_BYTES - ENVELOPE_BYTES - wire_bytes(answer);
        let wanted = self.limit.map_or(DEFAULT_BYTES, |_| room);
        let (mut taken, mut bytes) = (Vec::new(), 0);
        for row in rows.take(self.limit.unwrap_or(DEFAULT_ROWS) as usize) {
            let mut row = row?;
            let is_flagged = untrusted::reads_like_instruction(&row);
            if is_flagged && row.is_object() {
                row[untrusted::FLAG] = json!(true);
            }
            let row = shrink(row, MAX_RECORD_BYTES);
            bytes += wire_bytes(&row);
            if bytes > room || (bytes > wanted && !taken.is_empty()) {
                break;
            }
            if is_flagged {
                answer["warning"] = json!(if row.is_object() {
                    untrusted::WARNING
                } else {
                    untrusted::GROUP_WARNING
                });
            }
            taken.push(row);
        }
        let next = self.offset.saturating_add(taken.len() as u64);
        answer["next_offset"] = json!((next < total).then_some(next));
        Ok(taken)
    }
}

/// Refuses a field that no record has, since zero hits would read as a negative finding.
fn require_known<'a>(spool: &Spool, doubted: impl Iterator<Item = &'a String>) -> Result<()> {
    // `event_ids` is asked of logs that have none, too.
    let doubted = Vec::from_iter(doubted.filter(|name| *name != "event_id"));
    if doubted.is_empty() {
        return Ok(());
    }
    let known = Mutex::new(BTreeSet::new());
    let gather = |_, line: &str| {
        let names = Stored::parse(line)?.names();
        known
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(names);
        Ok(None::<()>)
    };
    spool.select(gather, &mut Vec::new())?;
    let mut known = Vec::from_iter(known.into_inner().unwrap_or_else(PoisonError::into_inner));
    let is_unknown = |name: &&&String| !known.iter().any(|one| one.eq_ignore_ascii_case(name));
    let Some(unknown) = doubted
        .iter()
        .find(is_unknown)
        .filter(|_| !known.is_empty())
    else {
        return Ok(());
    };
    let letters = Vec::from_iter(unknown.to_lowercase().chars());
    let pairs = Vec::from_iter(letters.windows(2).map(String::from_iter));
    known.sort_by_cached_key(|name| {
        let name = name.to_lowercase();
        let shared = pairs.iter().filter(|pair| name.contains(*pair)).count();
        (std::cmp::Reverse(shared), name.len())
    });
    let nearest = suite::text::clip(&known[..known.len().min(30)].join(", "), 1000);
    bail!(
        "no record here has a field `{unknown}`; the nearest of their {} fields are {nearest}",
        known.len()
    )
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
