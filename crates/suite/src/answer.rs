//! A key's `answer`: what a reply must say.

use std::collections::{BTreeMap, HashMap, HashSet};

use regex_syntax::hir::{Class, Hir, HirKind};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Case;

/// One value, or a list of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

/// A number, which a reply may miss by `tolerance`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a number, or {value: N, tolerance: N}"
)]
pub enum Number {
    Exact(String),
    Near { value: String, tolerance: String },
}

impl Number {
    pub fn text(&self) -> &String {
        let (Self::Exact(value) | Self::Near { value, .. }) = self;
        value
    }

    /// The value and the tolerance, if both are numbers.
    pub fn parse(&self) -> Option<(f64, f64)> {
        let tolerance = match self {
            Self::Exact(_) => 0.0,
            Self::Near { tolerance, .. } => tolerance.parse().ok()?,
        };
        let value: f64 = self.text().parse().ok()?;
        (value.is_finite() && tolerance >= 0.0).then_some((value, tolerance))
    }
}

/// What the answer to a task must be. Each field that is given is one check.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The whole reply; a list names alternatives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact: Option<OneOrMany>,
    /// What the reply settles on, with any explanation around it; a list names alternatives.
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    pub last: Option<OneOrMany>,
    /// The number that the reply settles on, compared by value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<Number>,
    /// Words that the reply holds; a list names several, all needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<OneOrMany>,
    /// Words that the reply must not hold; a list names several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_contains: Option<OneOrMany>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    /// Fields of a JSON answer, by dotted path, with their values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<BTreeMap<String, Value>>,
    /// Files that the agent must produce, relative to its working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<OneOrMany>,
}

pub(crate) fn answer_or_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Answer>, D::Error> {
    fn as_text(value: &mut Value) {
        match value {
            Value::Array(values) => values.iter_mut().for_each(as_text),
            Value::Object(fields) => fields.values_mut().for_each(as_text),
            Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
            Value::String(_) | Value::Null => {}
        }
    }
    let mut fields = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::Object(fields) => fields,
        text => [("exact".to_owned(), text)].into_iter().collect(),
    };
    let texts = fields.iter_mut().filter(|(name, _)| *name != "json");
    texts.for_each(|(_, value)| as_text(value));
    serde_json::from_value(fields.into()).map_err(serde::de::Error::custom)
}

fn texts(list: &Option<OneOrMany>) -> &[String] {
    list.as_ref().map_or(&[], OneOrMany::as_slice)
}

impl Answer {
    /// The first check that cannot work: its field, the cause and the remedy.
    pub(crate) fn fault(&self) -> Option<(&str, String, &'static str)> {
        if let Some(Err(error)) = self.regex.as_deref().map(regex::Regex::new) {
            return Some(("regex", error.to_string(), "correct the pattern"));
        }
        if let Some(number) = self.number.as_ref().filter(|it| it.parse().is_none()) {
            let cause = format!("`{}` or its tolerance is not a number", number.text());
            return Some(("number", cause, "write it like 45000 or -2.5"));
        }
        let is_blank = |text: &String| text.trim().is_empty();
        let lists = [
            &self.exact,
            &self.last,
            &self.contains,
            &self.not_contains,
            &self.file,
        ];
        let mut lists = lists.into_iter().flatten().map(OneOrMany::as_slice);
        let is_empty = lists.any(|list| list.is_empty() || list.iter().any(is_blank))
            || self.regex.as_ref().is_some_and(is_blank)
            || self.json.as_ref().is_some_and(BTreeMap::is_empty)
            || *self == Self::default();
        is_empty.then(|| {
            let cause = "the `answer` has an empty check".to_owned();
            ("answer", cause, "fill it in, or remove it")
        })
    }

    /// The one value that a reply has to give, if the answer is of that kind.
    pub fn value(&self) -> Option<String> {
        let contained = texts(&self.contains).first();
        let named = (texts(&self.exact).first())
            .or(texts(&self.last).first())
            .or(self.number.as_ref().map(Number::text))
            .or(contained.filter(|_| texts(&self.contains).len() == 1));
        match (named, &self.json_values()[..]) {
            (Some(named), _) | (None, [named]) => Some(named.clone()),
            _ => self.regex.as_ref().and(self.reply()),
        }
    }

    /// A short reply that aims to meet the checks.
    pub fn reply(&self) -> Option<String> {
        if let Some(whole) = texts(&self.exact).first() {
            return Some(whole.clone());
        }
        let mut parts = texts(&self.contains).to_vec();
        parts.extend(self.pattern().map(|pattern| shortest_match(&pattern)));
        parts.extend(
            self.json
                .as_ref()
                .map(|json| Value::from_iter(json.clone()).to_string()),
        );
        let last = texts(&self.last).first();
        parts.extend(last.or(self.number.as_ref().map(Number::text)).cloned());
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// Every piece of text that the checks name.
    pub fn literals(&self) -> Vec<String> {
        let lists = [
            &self.exact,
            &self.last,
            &self.contains,
            &self.not_contains,
            &self.file,
        ];
        let mut literals: Vec<String> = lists.into_iter().flat_map(texts).cloned().collect();
        literals.extend(self.number.as_ref().map(Number::text).cloned());
        literals.extend(self.json_values());
        if let Some(pattern) = self.pattern() {
            literal_runs(&pattern, &mut literals);
        }
        literals
    }

    fn json_values(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut values: Vec<&Value> = self.json.iter().flat_map(BTreeMap::values).collect();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => found.push(text.clone()),
                Value::Number(number) => found.push(number.to_string()),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values()),
                Value::Bool(_) | Value::Null => {}
            }
        }
        found
    }

    /// With letter case made to count, since `(?i)` would turn each letter into a class.
    fn pattern(&self) -> Option<Hir> {
        let pattern = self.regex.as_ref()?;
        let cased = pattern.replace("(?i)", "").replace("(?i", "(?");
        let parse = |pattern| regex_syntax::parse(pattern).ok();
        parse(&cased).or_else(|| parse(pattern))
    }
}

fn shortest_match(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| {
                class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(c))
            };
            let first = class.iter().map(|range| range.start());
            String::from_iter(" 1a".chars().filter(holds).chain(first).next())
        }
        HirKind::Repetition(repeated) => {
            shortest_match(&repeated.sub).repeat(repeated.min as usize)
        }
        HirKind::Capture(group) => shortest_match(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest_match).collect(),
        HirKind::Alternation(choices) => shortest_match(&choices[0]),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => String::new(),
    }
}

fn literal_runs(pattern: &Hir, found: &mut Vec<String>) {
    if let HirKind::Literal(literal) = pattern.kind() {
        let run = String::from_utf8_lossy(&literal.0);
        found.push(run.trim_matches(|c: char| !c.is_alphanumeric()).to_owned());
    }
    for part in pattern.kind().subs() {
        literal_runs(part, found);
    }
}

/// The answers that several groups of cases share. Such an answer names a class and gives no case
/// away, so instructions may hold it.
#[derive(Debug, Clone, Default)]
pub struct Labels(HashSet<String>);

impl Labels {
    /// How many groups must share an answer.
    pub const GROUPS: usize = 3;

    pub fn of(cases: &[Case]) -> Self {
        Self::among(cases.iter().flat_map(|case| {
            let literals = case.literals().into_iter();
            literals.map(|literal| (case.unit(), literal))
        }))
    }

    /// From answers, each after the group of its case.
    pub fn among<'a>(answers: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let mut groups: HashMap<String, HashSet<&str>> = HashMap::new();
        for (group, answer) in answers {
            let sharers = groups.entry(answer.trim().to_lowercase()).or_default();
            sharers.insert(group);
        }
        groups.retain(|_, sharers| sharers.len() >= Self::GROUPS);
        Self(groups.into_keys().collect())
    }

    pub fn contains(&self, answer: &str) -> bool {
        self.0.contains(&answer.trim().to_lowercase())
    }
}
