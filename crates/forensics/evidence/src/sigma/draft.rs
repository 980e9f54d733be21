//! Writes a rule or a filter as a person would: a few short lines.

use std::collections::BTreeMap;
use std::fmt::Write;

/// Where in a field's value the text must stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Position {
    Whole,
    End,
    Inside,
}

/// One test of one field. Like all Sigma matching, it ignores case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Condition {
    pub field: String,
    pub position: Position,
    /// Literal text: a `*` in it is no wildcard.
    pub text: String,
}

#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub title: String,
    pub techniques: Vec<String>,
    /// More keys, each with its value as YAML.
    pub attributes: Vec<(&'static str, String)>,
    /// Any one may match. Within one all conditions must hold, but for whole values of one field,
    /// which are alternatives.
    pub selections: Vec<Vec<Condition>>,
}

impl Draft {
    pub fn rule(&self) -> String {
        let mut yaml = format!("title: {}\n", scalar(&self.title));
        if !self.techniques.is_empty() {
            let tags: Vec<_> = self
                .techniques
                .iter()
                .map(|id| format!("attack.{}", id.to_lowercase()))
                .collect();
            let _ = writeln!(yaml, "tags: [{}]", tags.join(", "));
        }
        for (key, value) in &self.attributes {
            let _ = writeln!(yaml, "{key}: {value}");
        }
        let (selections, condition) = self.detection();
        format!("{yaml}detection:\n{selections}  condition: {condition}\n")
    }

    /// A filter that takes the events which meet the conditions away from the rule with that title.
    pub fn filter(&self, rule: &str) -> String {
        let (selections, condition) = self.detection();
        format!(
            "title: {}\nfilter:\n  rules: [{}]\n{selections}  condition: not {condition}\n",
            scalar(&self.title),
            scalar(rule)
        )
    }

    /// The selections' lines, and the condition that any of them meets.
    fn detection(&self) -> (String, &'static str) {
        match self.selections.as_slice() {
            [only] => (selection("selection", only), "selection"),
            several => {
                let numbered = (1..).zip(several).map(|(number, conditions)| {
                    selection(&format!("selection_{number}"), conditions)
                });
                (numbered.collect(), "1 of selection_*")
            }
        }
    }

    /// A field's name as a YAML key.
    pub fn key(name: &str) -> String {
        let is_plain = name.starts_with(char::is_alphabetic)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "|_-.".contains(c));
        if is_plain {
            name.to_owned()
        } else {
            scalar(name)
        }
    }
}

fn selection(name: &str, conditions: &[Condition]) -> String {
    let mut tests: BTreeMap<(Position, &str), Vec<String>> = BTreeMap::new();
    for condition in conditions {
        let texts = tests
            .entry((condition.position, &condition.field))
            .or_default();
        texts.push(scalar(&literal(&condition.text)));
    }
    let mut yaml = format!("  {name}:\n");
    for ((position, field), texts) in tests {
        let modifier = match (position, texts.len()) {
            (Position::Whole, _) => "",
            (Position::End, 1) => "|endswith",
            (Position::End, _) => "|endswith|all",
            (Position::Inside, 1) => "|contains",
            (Position::Inside, _) => "|contains|all",
        };
        let value = match texts.as_slice() {
            [text] => text.clone(),
            texts => format!("[{}]", texts.join(", ")),
        };
        let _ = writeln!(
            yaml,
            "    {}: {value}",
            Draft::key(&format!("{field}{modifier}"))
        );
    }
    yaml
}

/// Escapes wildcards, and each backslash that Sigma would otherwise read as an escape.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        if "*?".contains(letter)
            || letter == '\\' && letters.peek().is_some_and(|next| "*?\\".contains(*next))
        {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

fn scalar(text: &str) -> String {
    if text
        .parse::<u32>()
        .is_ok_and(|number| number.to_string() == text)
    {
        text.to_owned()
    } else if text.contains(char::is_control) {
        serde_json::json!(text).to_string()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
