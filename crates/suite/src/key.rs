//! An answer key. A part that is left out is not scored.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, bail};
use indicators::{Ioc, IocType, attack};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::answer::answer_or_text;
pub use crate::answer::{Answer, Number, OneOrMany};
use crate::verbatim::{self, Keep};
use crate::{InputError, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Malice,
    NonMalice,
    Inconclusive,
}

impl Verdict {
    pub const ALL: [Self; 3] = [Self::Malice, Self::NonMalice, Self::Inconclusive];
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Malice => "MALICE",
            Self::NonMalice => "NON_MALICE",
            Self::Inconclusive => "INCONCLUSIVE",
        })
    }
}

impl FromStr for Verdict {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word
            .to_ascii_lowercase()
            .replace(['-', '_', ' '], "")
            .as_str()
        {
            "malice" | "malicious" => Ok(Self::Malice),
            "nonmalice" | "nonmalicious" | "benign" => Ok(Self::NonMalice),
            "inconclusive" | "indeterminate" | "unknown" => Ok(Self::Inconclusive),
            _ => Err(format!(
                "unknown verdict `{word}`, expected MALICE, NON_MALICE or INCONCLUSIVE"
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Verdict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyIoc {
    #[serde(rename = "type")]
    pub kind: IocType,
    pub value: String,
    /// The literal in the evidence, or the file, from which the value is decoded or hashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derived_from: Option<String>,
}

impl KeyIoc {
    pub fn new(kind: IocType, value: impl Into<String>) -> Self {
        Self {
            kind,
            value: value.into(),
            derived_from: None,
        }
    }

    pub fn ioc(&self) -> Ioc {
        Ioc {
            kind: self.kind,
            value: self.value.clone(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Key {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What should be claimed; an empty list means nothing.
    #[serde(alias = "key_iocs", skip_serializing_if = "Option::is_none")]
    pub iocs: Option<Vec<KeyIoc>>,
    /// Claims that earn and cost nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed: Vec<KeyIoc>,
    /// Claiming one of these is a false accusation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub benign: Vec<KeyIoc>,
    /// ATT&CK ids; a nested list names alternatives.
    #[serde(alias = "mitre_ttps", skip_serializing_if = "Option::is_none")]
    pub techniques: Option<Vec<OneOrMany>>,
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
}

impl Key {
    pub const MAX_BYTES: u64 = 4 * text::MIB;

    pub fn read(path: &Path) -> Result<Self> {
        let source = text::read_exact(path, Self::MAX_BYTES)?;
        // As written first, so that a syntax error is reported in the user's own text.
        text::parse_data::<serde::de::IgnoredAny>(path, &source)?;
        let parse = |keep| text::parse_data::<Self>(path, &verbatim::quote(path, &source, keep));
        let mut key = parse(Keep::Spelling)?;
        // The fields of a JSON answer have types, so there 2.50 is the number 2.5.
        if let Some(answer) = key.answer.as_mut().filter(|answer| answer.json.is_some()) {
            answer.json = parse(Keep::Numbers)?.answer.and_then(|typed| typed.json);
        }
        if let Some((value, cause, remedy)) = key.fault() {
            let line = source.lines().position(|line| line.contains(value));
            bail!(InputError::new(path, line.unwrap_or(0) + 1, cause, remedy));
        }
        Ok(key)
    }

    /// The values of `iocs`, `allowed` and `benign`.
    pub fn values(&self) -> impl Iterator<Item = &KeyIoc> {
        let expected = self.iocs.iter().flatten();
        expected.chain(&self.allowed).chain(&self.benign)
    }

    /// The first entry that no report could ever meet: its text, the cause and the remedy.
    fn fault(&self) -> Option<(&str, String, &'static str)> {
        let is_malformed = |entry: &&KeyIoc| Ioc::parse(entry.kind, &entry.value).is_none();
        if let Some(KeyIoc { kind, value, .. }) = self.values().find(is_malformed) {
            let cause = format!("`{value}` is not a well-formed {kind}");
            return Some((value, cause, "correct the value or its type"));
        }
        for alternatives in self.techniques.iter().flatten().map(OneOrMany::as_slice) {
            if let Some(id) = alternatives
                .iter()
                .find(|id| attack::parse_id(id).is_none())
            {
                let cause = format!("`{id}` is not one ATT&CK technique id");
                return Some((id, cause, "write it like T1059 or T1059.001"));
            }
            if alternatives.is_empty() {
                let cause = "a list of alternative techniques is empty".to_owned();
                return Some(("techniques", cause, "name a technique, or remove the list"));
            }
        }
        if self.command.as_ref().is_some_and(Vec::is_empty) {
            let cause = "`command` names no program".to_owned();
            return Some(("command", cause, "write [PROGRAM, ARGUMENT]"));
        }
        self.answer.as_ref()?.fault()
    }

    /// Whether the report contract and the fabrication rule apply.
    pub fn is_forensic(&self) -> bool {
        self.verdict.is_some()
            || self.iocs.is_some()
            || self.techniques.is_some()
            || !self.benign.is_empty()
    }

    pub fn scores_nothing(&self) -> bool {
        !self.is_forensic() && self.answer.is_none() && self.command.is_none()
    }
}
