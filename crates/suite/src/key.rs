//! An answer key. A part that is left out is not scored.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use schemars::{JsonSchema, Schema};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::answer::answer_or_text;
pub use crate::answer::{Answer, Number, OneOrMany};
use crate::verbatim::{self, Keep};
use crate::{Digest, InputError, Registry, text};

/// What a case is scored against.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    /// The fields that a [`KeyPart`] has read.
    #[serde(flatten)]
    #[schemars(skip)]
    pub parts: Map<String, Value>,
    /// A bare string or number stands for `exact`.
    #[serde(
        default,
        deserialize_with = "answer_or_text",
        skip_serializing_if = "Option::is_none"
    )]
    pub answer: Option<Answer>,
    /// A program that scores the run, with its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// Statements that a good answer makes true, each judged by the suite's grader.
    #[serde(
        default,
        deserialize_with = "statements",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub rubric: Vec<String>,
    /// Whether each of these skills should load.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub triggers: BTreeMap<String, bool>,
    /// The content of the case's `hidden` tests, so that the lock covers them. No user writes it.
    #[serde(
        default,
        rename = "hidden_digest",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(skip)]
    pub hidden: Option<Digest>,
}

pub(crate) fn statements<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    let statements = OneOrMany::deserialize(deserializer)?.as_slice().to_vec();
    match statements
        .iter()
        .any(|statement| statement.trim().is_empty())
    {
        true => Err(serde::de::Error::custom(
            "the `rubric` has an empty statement",
        )),
        false => Ok(statements),
    }
}

/// Further fields of a key, which belong to one grader.
pub trait KeyPart: Sync {
    /// Their names, with any other spellings.
    fn fields(&self) -> &'static [&'static str];

    /// Checks them, and gives them in the one form that the lock hashes.
    fn read(&self, source: &KeySource) -> Result<Map<String, Value>>;

    /// The JSON Schema of an object with those fields.
    fn schema(&self) -> Schema;

    /// Whether they give a run anything to be scored on.
    fn scores(&self, key: &Key) -> bool {
        self.fields()
            .iter()
            .any(|field| key.parts.contains_key(*field))
    }

    /// The class by which the held-out cases are balanced.
    fn stratum(&self, _key: &Key) -> Option<u8> {
        None
    }

    /// The form that a report must have in order to be scored on them.
    fn format(&self) -> Option<&'static ReportFormat> {
        None
    }
}

/// A fixed form of report. A case that has one asks for a report, and for no change to files.
#[derive(Debug)]
pub struct ReportFormat {
    /// What follows the prompt.
    pub instructions: fn() -> String,
    /// How a small model is asked for the report as JSON, and its schema with lists of this length.
    pub as_json: &'static str,
    pub schema: fn(usize) -> Value,
}

/// A key's text, with its values quoted so that no parser retypes them.
pub struct KeySource<'a> {
    path: &'a Path,
    text: String,
}

impl KeySource<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        text::parse_data(self.path, &self.text)
    }

    /// An error at the first line that holds `word`.
    pub fn fault(&self, word: &str, cause: String, remedy: &str) -> InputError {
        let line = self.text.lines().position(|line| line.contains(word));
        InputError::new(self.path, line.unwrap_or(0) + 1, cause, remedy)
    }
}

pub(crate) fn parts(registry: &Registry) -> impl Iterator<Item = &'static dyn KeyPart> {
    registry.all::<&dyn KeyPart>().copied()
}

impl Key {
    pub const MAX_BYTES: u64 = 4 * text::MIB;

    pub fn read(path: &Path, registry: &Registry) -> Result<Self> {
        Self::parse(path, &text::read_exact(path, Self::MAX_BYTES)?, registry)
    }

    /// `path` tells JSON from YAML, and is named in errors.
    pub(crate) fn parse(path: &Path, written: &str, registry: &Registry) -> Result<Self> {
        // As written first, so that a syntax error is reported in the user's own text.
        text::parse_data::<IgnoredAny>(path, written)?;
        let quoted = |keep| KeySource {
            path,
            text: verbatim::quote(path, written, keep),
        };
        let source = quoted(Keep::Spelling);
        let mut key: Self = source.parse()?;
        // The fields of a JSON answer have types, so there 2.50 is the number 2.5.
        if let Some(answer) = key.answer.as_mut().filter(|answer| answer.json.is_some()) {
            answer.json = quoted(Keep::Numbers)
                .parse::<Self>()?
                .answer
                .and_then(|typed| typed.json);
        }

        let given = std::mem::take(&mut key.parts);
        let known = || {
            parts(registry)
                .flat_map(KeyPart::fields)
                .chain(&["answer", "command", "rubric", "triggers"])
        };
        if let Some(field) = given.keys().find(|field| known().all(|it| it != field)) {
            let known = Vec::from_iter(known().copied()).join(", ");
            let cause = format!("unknown field `{field}`, expected one of {known}");
            bail!(source.fault(field, cause, "correct the field's spelling, or remove it"));
        }
        for part in parts(registry) {
            if part.fields().iter().any(|field| given.contains_key(*field)) {
                key.parts.extend(part.read(&source)?);
            }
        }
        if key.command.as_ref().is_some_and(Vec::is_empty) {
            let cause = "`command` names no program".to_owned();
            bail!(source.fault("command", cause, "write [PROGRAM, ARGUMENT]"));
        }
        if let Some((word, cause, remedy)) = key.answer.as_ref().and_then(Answer::fault) {
            bail!(source.fault(word, cause, remedy));
        }
        Ok(key)
    }

    pub fn scores_nothing(&self, registry: &Registry) -> bool {
        self.answer.is_none()
            && self.command.is_none()
            && self.rubric.is_empty()
            && self.triggers.is_empty()
            && !parts(registry).any(|part| part.scores(self))
    }

    /// The JSON Schema of a key file.
    pub fn schema(registry: &Registry) -> Value {
        let mut schema = schemars::schema_for!(Self).to_value();
        schema["additionalProperties"] = false.into();
        for part in parts(registry).map(KeyPart::schema) {
            for list in ["properties", "$defs"] {
                for (name, entry) in part
                    .get(list)
                    .and_then(Value::as_object)
                    .into_iter()
                    .flatten()
                {
                    schema[list][name] = entry.clone();
                }
            }
        }
        schema
    }
}
