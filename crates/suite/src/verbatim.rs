//! Keeps a key's text as it was written. A parser would turn `no` into false, `3.10` into 3.1 and
//! `007` into 7, so such values are put in quotes before it sees them. No line moves.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::text;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// Every value that would not be written back in the same way.
    Spelling,
    /// The same, except that a number which JSON allows stays a number.
    Numbers,
}

pub(crate) fn quote(path: &Path, source: &str, keep: Keep) -> String {
    let bare = if text::is_json(path) {
        json_numbers(source)
    } else {
        plain_scalars(source)
    };
    let (mut quoted, mut copied) = (String::new(), 0);
    for span in bare {
        if would_change(&source[span.clone()], keep) {
            quoted.extend([
                &source[copied..span.start],
                "\"",
                &source[span.clone()],
                "\"",
            ]);
            copied = span.end;
        }
    }
    quoted + &source[copied..]
}

fn would_change(written: &str, keep: Keep) -> bool {
    match serde_json::from_str::<Value>(written) {
        Ok(value) => keep == Keep::Spelling && value.to_string().as_str() != written,
        Err(_) => {
            let is_one_word = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
            !written.is_empty() && written.chars().all(is_one_word)
        }
    }
}

fn json_numbers(source: &str) -> Vec<Range<usize>> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"\\])*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid")
    });
    let found = STRING_OR_NUMBER.find_iter(source);
    let numbers = found.filter(|found| !found.as_str().starts_with('"'));
    numbers.map(|found| found.range()).collect()
}

fn plain_scalars(source: &str) -> Vec<Range<usize>> {
    let events = Parser::new_from_str(source).map_while(Result::ok);
    let plain = events.filter_map(|(event, span)| match event {
        Event::Scalar {
            value,
            style: ScalarStyle::Plain { .. },
            ..
        } => span.byte_range().filter(|at| source[at.clone()] == value),
        _ => None,
    });
    plain.collect()
}
