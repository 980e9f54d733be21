//! Other tools' evals, and sheets.

pub mod plugin_eval;
pub mod promptfoo;
mod promptfoo_asserts;
pub mod sheet;
pub mod skill_creator;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::Candidate;

/// The files under a folder, without those of git and of installed packages.
fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !["node_modules", ".git", ".venv", ".siftloop", "target"]
                .iter()
                .any(|it| entry.file_name() == *it)
    };
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .max_depth(10)
        .sort_by_file_name();
    let entries = entries.into_iter().filter_entry(is_own).flatten();
    entries
        .filter(|it| it.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

/// The evals under a folder: the name of each one's importer, and the path to give it.
pub fn discover(folder: &Path) -> BTreeSet<(&'static str, PathBuf)> {
    let found = |file: PathBuf| {
        let name = file.file_name()?.to_str()?;
        let is_in_evals = || {
            file.strip_prefix(folder)
                .is_ok_and(|it| it.iter().any(|part| part == "evals"))
        };
        match name {
            _ if skill_creator::is_named_as_evals(&file) => {
                Some(("skill-creator", folder.to_owned()))
            }
            "prompt.md" | "case.yaml" if is_in_evals() => Some(("plugin-eval", folder.to_owned())),
            _ if promptfoo::is_config(name) => Some(("promptfoo", file.clone())),
            _ => None,
        }
    };
    files_under(folder).filter_map(found).collect()
}

/// A value as text: a string as it is, and anything else as JSON.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A list's items, or one value alone.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The names of an object's fields that are not among the `known` ones, and that hold anything.
fn other_fields<'a>(object: &'a Value, known: &'a str) -> impl Iterator<Item = &'a String> {
    let fields = object.as_object().into_iter().flatten();
    let fields = fields
        .filter(|(_, value)| !items(value).is_empty() && **value != json!({}) && **value != "");
    fields
        .map(|(name, _)| name)
        .filter(move |name| !known.split_whitespace().any(|it| it == *name))
}

/// A JavaScript pattern with its flags, as one of ours that means the same wherever it stands.
fn pattern(source: &str, flags: &str) -> Result<String> {
    let [on, off] = [true, false]
        .map(|wanted| String::from_iter("ims".chars().filter(|it| flags.contains(*it) == wanted)));
    let dash = if off.is_empty() { "" } else { "-" };
    // JavaScript takes a brace that opens no count for itself.
    let braces = regex::Regex::new(r"\\[pPu]\{\w*\}|\\.|\{\d+(?:,\d*)?\}|\{")?;
    let source = braces.replace_all(source, |it: &regex::Captures| match &it[0] {
        "{" => r"\{".to_owned(),
        r"\<" | r"\>" => it[0][1..].to_owned(),
        other => other.to_owned(),
    });
    let pattern = format!("(?{on}{dash}{off}){source}");
    if let Err(error) = regex::Regex::new(&pattern) {
        let error = error.to_string();
        anyhow::bail!(
            "siftloop cannot use its pattern ({})",
            error.rsplit("error: ").next().unwrap_or_default()
        );
    }
    Ok(pattern)
}

impl Candidate {
    fn answer(&mut self, check: &str) -> &mut Value {
        &mut self.line.answer.get_or_insert(json!({}))[check]
    }

    /// Adds to a check of the answer that takes a list.
    fn expect(&mut self, check: &str, value: &str) {
        let list = self.answer(check);
        *list = items(list).iter().cloned().chain([value.into()]).collect();
    }

    /// An answer has one `regex`, so any other pattern becomes an assertion.
    fn expect_pattern(&mut self, pattern: String, matches: bool) {
        if matches && self.answer("regex").is_null() {
            *self.answer("regex") = pattern.into();
            return;
        }
        let (verb, check) = if matches {
            ("matches", "report_has")
        } else {
            ("does not match", "report_lacks")
        };
        self.assertions.push((
            format!("The reply {verb} `{pattern}`."),
            json!({check: pattern}),
        ));
    }
}
