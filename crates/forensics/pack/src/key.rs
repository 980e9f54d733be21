//! The forensic part of a key: a verdict, indicators and techniques.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use evidence::indicators::{Ioc, IocType, attack};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use suite::Key;
use suite::key::{KeyPart, KeySource, OneOrMany, ReportFormat};

use crate::contract::{self, Contract};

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

/// What a forensic report must say. A part that is left out is not scored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReportKey {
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
    /// ATT&CK ids that are true and not required. They earn and cost nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_techniques: Vec<String>,
}

impl ReportKey {
    pub fn of(key: &Key) -> Self {
        // The fields were checked when the key was read.
        Self::deserialize(&key.parts).unwrap_or_default()
    }

    /// The values of `iocs`, `allowed` and `benign`.
    pub fn values(&self) -> impl Iterator<Item = &KeyIoc> {
        let expected = self.iocs.iter().flatten();
        expected.chain(&self.allowed).chain(&self.benign)
    }

    /// The ids of `techniques` and `allowed_techniques`.
    pub fn technique_ids(&self) -> impl Iterator<Item = &String> {
        let required = self
            .techniques
            .iter()
            .flatten()
            .flat_map(OneOrMany::as_slice);
        required.chain(&self.allowed_techniques)
    }

    /// The first entry that no report could ever meet: its text, the cause and the remedy.
    fn fault(&self) -> Option<(&str, String, &'static str)> {
        let is_malformed = |entry: &&KeyIoc| Ioc::parse(entry.kind, &entry.value).is_none();
        if let Some(KeyIoc { kind, value, .. }) = self.values().find(is_malformed) {
            let cause = format!("`{value}` is not a well-formed {kind}");
            return Some((value, cause, "correct the value or its type"));
        }
        if let Some(id) = self
            .technique_ids()
            .find(|id| attack::parse_id(id).is_none())
        {
            let cause = format!("`{id}` is not one ATT&CK technique id");
            return Some((id, cause, "write it like T1059 or T1059.001"));
        }
        if self
            .techniques
            .iter()
            .flatten()
            .any(|ids| ids.as_slice().is_empty())
        {
            let cause = "a list of alternative techniques is empty".to_owned();
            return Some(("techniques", cause, "name a technique, or remove the list"));
        }
        None
    }

    /// Whether the report contract and the fabrication rule apply.
    pub fn is_forensic(&self) -> bool {
        self.verdict.is_some()
            || self.iocs.is_some()
            || self.techniques.is_some()
            || !self.benign.is_empty()
    }
}

impl From<ReportKey> for Key {
    fn from(key: ReportKey) -> Self {
        Self {
            parts: json!(key).as_object().cloned().unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// Reads those fields.
pub(crate) struct Fields;

impl KeyPart for Fields {
    fn fields(&self) -> &'static [&'static str] {
        &[
            "verdict",
            "iocs",
            "key_iocs",
            "allowed",
            "benign",
            "techniques",
            "mitre_ttps",
            "allowed_techniques",
        ]
    }

    fn read(&self, source: &KeySource) -> Result<Map<String, Value>> {
        let key: ReportKey = source.parse()?;
        if let Some((value, cause, remedy)) = key.fault() {
            bail!(source.fault(value, cause, remedy));
        }
        Ok(Key::from(key).parts)
    }

    fn schema(&self) -> Schema {
        schemars::schema_for!(ReportKey)
    }

    fn scores(&self, key: &Key) -> bool {
        ReportKey::of(key).is_forensic()
    }

    fn stratum(&self, key: &Key) -> Option<u8> {
        ReportKey::of(key).verdict.map(|verdict| verdict as u8)
    }

    fn format(&self) -> Option<&'static ReportFormat> {
        Some(&ReportFormat {
            instructions: contract::prompt_text,
            as_json: "Give the report as one JSON object with `verdict`, `iocs` and `techniques`.",
            schema: report_schema,
        })
    }
}

/// The lists are capped, since a small model that may go on for ever sometimes does.
fn report_schema(most: usize) -> Value {
    let list = |items: Value| json!({"type": "array", "maxItems": most, "items": items});
    let object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(Map::keys));
        json!({
            "type": "object", "properties": properties,
            "required": required, "additionalProperties": false,
        })
    };
    let ioc = object(json!({
        "type": {"type": "string", "enum": Contract::bundled().iocs.types},
        "value": {"type": "string", "maxLength": 200},
    }));
    object(json!({
        "verdict": {"type": "string", "enum": Verdict::ALL},
        "iocs": list(ioc),
        "techniques": list(json!({"type": "string", "pattern": "^T[0-9]{4}(\\.[0-9]{3})?$"})),
    }))
}
