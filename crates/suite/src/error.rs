//! The two errors that callers tell apart: bad input, and a failure that is nobody's score.

use std::path::{Path, PathBuf};

/// An infrastructure failure. Anywhere in an error chain, it makes the command exit 3.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(pub String);

impl Outage {
    /// The exit status by which a program reports one: `EX_TEMPFAIL` of sysexits.h.
    pub const EXIT_STATUS: i32 = 75;
}

/// A fault in a file that the user wrote.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}\n  remedy: {remedy}", file.display())]
pub struct InputError {
    pub file: PathBuf,
    pub line: usize,
    pub cause: String,
    pub remedy: String,
}

impl InputError {
    pub fn new(
        file: &Path,
        line: usize,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            file: file.to_owned(),
            line: line.max(1),
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }

    /// Wraps a parser's message, which names the cause, with the remedy that fits it.
    pub(crate) fn parse(file: &Path, line: usize, text: Option<&str>, cause: &str) -> Self {
        let text = text.unwrap_or_default();
        let remedy = if text.trim_start().starts_with("```") {
            "remove the lines of backticks around the data"
        } else if text.trim_start().starts_with("//") {
            "remove the comment, which this format does not allow"
        } else if text.contains('\u{a0}') {
            "replace the no-break space in that line with an ordinary one"
        } else if line <= 1 && text.trim().is_empty() {
            "the file is empty; save it again"
        } else if cause.contains("unknown field") {
            "correct the field's spelling, or remove it"
        } else if cause.contains("missing field") {
            "add that field"
        } else if cause.contains("duplicate") {
            "keep one of the two"
        } else if cause.contains("escape") {
            "write each backslash twice, as in C:\\\\Users"
        } else {
            "correct the value, or look for an unclosed bracket or quote at or above that line; `siftloop schema` prints the formats"
        };
        Self::new(file, line, cause, remedy)
    }
}
