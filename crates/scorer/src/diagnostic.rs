//! What `validate` and `score --review` have to say about a suite.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Scores on this suite would be wrong.
    Error,
    Warning,
    /// Something that could not be checked.
    Note,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnostic {
    pub level: Level,
    pub case: Option<String>,
    pub message: String,
}

impl Diagnostic {
    pub fn new(level: Level, case: Option<&str>, message: impl Into<String>) -> Self {
        Self {
            level,
            case: case.map(str::to_owned),
            message: message.into(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.level {
            Level::Error => "error: ",
            Level::Warning => "warning: ",
            Level::Note => "note: ",
        })?;
        if let Some(case) = &self.case {
            write!(formatter, "case {case}: ")?;
        }
        formatter.write_str(&self.message)
    }
}
