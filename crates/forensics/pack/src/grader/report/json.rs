//! Turns JSON, alone or inside Markdown, into the same passages as any other report.

use serde_json::{Map, Value};

use super::outline::{self, Form, Passage};
use super::section::{Column, Section};
use super::wording::{folded, says};

/// How deep a report within a string within a report is still read as one.
const MOST_NESTING: usize = 3;

fn is_document(text: &str) -> bool {
    text.contains('\n') || text.contains(r"\n\n")
}

/// The JSON object or list with which `text` starts and its length, or else how much was read.
pub fn leading(text: &str) -> Result<(Value, usize), usize> {
    if !text.trim_start_matches([' ', '\t']).starts_with(['{', '[']) {
        return Err(0);
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    match values.next() {
        Some(Ok(value)) => Ok((value, values.byte_offset())),
        Some(Err(error)) => {
            let lines = text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1));
            Err(lines.map(str::len).sum())
        }
        None => Err(0),
    }
}

pub fn flatten(value: &Value, section: Section, nesting: usize, passages: &mut Vec<Passage>) {
    let place = Place {
        nesting,
        name: "",
        section,
        is_own: true,
    };
    place.walk(value, passages);
}

#[derive(Clone, Copy)]
struct Place<'a> {
    /// The field that holds the value.
    name: &'a str,
    section: Section,
    /// A `verdict` here is the report's own, and not that of one finding or of a third party.
    is_own: bool,
    nesting: usize,
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(scalar).collect::<Vec<_>>().join(", "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Place<'_> {
    fn push(self, form: Form, text: String, passages: &mut Vec<Passage>) {
        passages.push(Passage {
            form,
            text,
            section: Section {
                third_party: self.section.third_party || !self.is_own,
                ..self.section
            },
            label: suite::text::clip(self.name, outline::LONGEST_LABEL).into(),
            quoted: false,
        });
    }

    fn walk(self, value: &Value, passages: &mut Vec<Passage>) {
        let holds_claims = self.section.iocs || self.section.techniques;
        match value {
            Value::Object(fields) if holds_claims && is_entry(fields) => {
                self.push_row(fields, passages)
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.walk_field(name, value, passages);
                }
            }
            Value::Array(values) => {
                let inner = Self {
                    is_own: self.is_own && self.name.is_empty() && values.len() == 1,
                    ..self
                };
                values.iter().for_each(|value| inner.walk(value, passages));
            }
            Value::String(text)
                if is_document(text) && !holds_claims && self.nesting < MOST_NESTING =>
            {
                let first = passages.len();
                passages.extend(outline::passages(text, self.nesting + 1));
                for passage in &mut passages[first..] {
                    passage.section.third_party |= !self.is_own;
                    passage.section.cleared |= self.section.cleared;
                }
            }
            Value::Null => {}
            _ if holds_claims => self.push(Form::Item, scalar(value), passages),
            _ => self.push(Form::Paragraph, scalar(value), passages),
        }
    }

    fn walk_field(self, name: &str, value: &Value, passages: &mut Vec<Passage>) {
        let words = folded(name);
        if self.is_own && says!(words, "^((final|overall) ?)?verdict$") {
            let stated = match value {
                Value::Object(fields) => {
                    let mut stated = fields.iter().filter(|(name, _)| {
                        says!(name, "^(value|verdict|label|result|token|reported|class)")
                    });
                    stated.next().map(|(_, value)| scalar(value))
                }
                _ => Some(scalar(value)),
            };
            self.push(
                Form::Paragraph,
                format!("{words}: {}", stated.unwrap_or_default()),
                passages,
            );
            if !value.is_object() {
                return;
            }
        }
        let is_flag = value.is_boolean() || value.is_number();
        let opened = self
            .section
            .under(name)
            .filter(|_| !is_flag && !self.section.cleared);
        let inner = Place {
            name,
            nesting: self.nesting,
            section: opened.unwrap_or(self.section),
            is_own: self.is_own
                && says!(
                    words,
                    "^(final )?(report|result|answer|output|response|raw|text|content|conclusion|summary|assessment|analysis)$"
                ),
        };
        inner.push(Form::Heading, name.to_owned(), passages);
        inner.walk(value, passages);
    }

    fn push_row(self, fields: &Map<String, Value>, passages: &mut Vec<Passage>) {
        let header = fields.keys().cloned().collect();
        let cells: Vec<_> = fields
            .values()
            .map(|value| scalar(value).replace('|', "¦"))
            .collect();
        let text = cells.join(" | ");
        self.push(Form::Row { header, cells }, text, passages);
    }
}

/// Whether an object is one claim, as against claims grouped by type or tactic.
fn is_entry(fields: &Map<String, Value>) -> bool {
    fields.iter().any(|(name, value)| {
        let names_claim = matches!(Column::of(name), Column::Value | Column::TechniqueId);
        value.is_string()
            && (names_claim
                || says!(
                    name,
                    "^(technique|description|notes?|context|evidence|reason|confidence|status)$"
                ))
    })
}
