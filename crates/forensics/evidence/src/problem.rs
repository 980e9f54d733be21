//! What a parser could not read, and where.

use std::error::Error;
use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A file's records, one result each.
pub type Records<T> = Box<dyn Iterator<Item = Result<T, Problem>> + Send>;

/// A position in an evidence file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum At {
    /// A byte offset. In a gzip file it counts decompressed bytes.
    Offset(u64),
    Line(u64),
    /// The `index` of an event, or the number of an MFT entry that could not be read.
    Record(u64),
    /// The file's name.
    Name,
    /// The file as a whole.
    File,
}

impl Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => write!(f, "byte {offset}"),
            Self::Line(line) => write!(f, "line {line}"),
            Self::Record(record) => write!(f, "record {record}"),
            Self::Name => f.write_str("file name"),
            Self::File => f.write_str("whole file"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProblemKind {
    /// One record is lost, and reading goes on.
    Damaged,
    /// The file ends before its format says that it should.
    Cut,
    /// The file cannot be opened, or is not of the format asked for.
    Unreadable,
}

impl Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Damaged => "damaged",
            Self::Cut => "cut short",
            Self::Unreadable => "unreadable",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The file's name, relative to the evidence.
    pub source: Arc<str>,
    pub at: At,
    pub kind: ProblemKind,
    pub message: String,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            source,
            at,
            kind,
            message,
        } = self;
        match at {
            At::File => write!(f, "{source} is {kind}: {message}"),
            _ => write!(f, "{source} is {kind} at {at}: {message}"),
        }
    }
}

impl Error for Problem {}

impl ProblemKind {
    /// A failed read means a cut file when the data ran out, as in a truncated gzip stream.
    pub(crate) fn of(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Cut,
            _ => Self::Unreadable,
        }
    }
}

/// An error with its causes, on one line.
pub(crate) fn describe(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let first_lines: Vec<_> = causes
        .filter_map(|cause| cause.to_string().lines().next().map(str::to_owned))
        .collect();
    first_lines.join(": ")
}

/// The records of a file that could be opened, or else the one problem.
pub(crate) fn records<T, I>(opened: Result<I, Problem>) -> Records<T>
where
    T: Send + 'static,
    I: IntoIterator<Item = Result<T, Problem>, IntoIter: Send + 'static>,
{
    match opened {
        Ok(records) => Box::new(records.into_iter()),
        Err(problem) => Box::new(std::iter::once(Err(problem))),
    }
}
