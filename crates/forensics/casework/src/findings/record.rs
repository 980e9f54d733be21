//! What the rules need to know of one record that a tool returned.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::findings::{Caveat, Class};

/// A record's name: the tool execution that made it, and its place in that execution's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordId<'a> {
    /// `R` and ten hex digits.
    pub execution: &'a str,
    pub index: u64,
}

impl<'a> RecordId<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (id, span) = Self::find_all(text).next()?;
        (span.len() == text.len()).then_some(id)
    }

    /// The ids in a text, each with its place.
    pub fn find_all(text: &'a str) -> impl Iterator<Item = (Self, Range<usize>)> {
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u:\b)R[0-9a-f]{10}-(?:0|[1-9][0-9]{0,17})(?-u:\b)")
                .expect("the pattern is valid")
        });
        ID.find_iter(text).filter_map(|found| {
            let (execution, index) = found.as_str().split_once('-')?;
            let index = index.parse().ok()?;
            Some((Self { execution, index }, found.range()))
        })
    }
}

impl fmt::Display for RecordId<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.execution, self.index)
    }
}

/// What threat intelligence says of an indicator, from the least alarming to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Reputation {
    Unknown,
    Clean,
    Suspicious,
    Malicious,
}

/// The times of an MFT entry: `$STANDARD_INFORMATION`, which a program can set, and `$FILE_NAME`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FileTimes {
    pub si_created: Option<Timestamp>,
    pub fn_created: Option<Timestamp>,
}

impl FileTimes {
    /// Whether `$SI` dates the file's creation well before the kernel named it.
    pub fn is_backdated(&self) -> bool {
        let times = self.si_created.zip(self.fn_created);
        times.is_some_and(|(stated, named)| named.duration_since(stated).as_secs_f64() > 2.0)
    }

    /// Whether the backdated time is a whole second too. Installers backdate files with their
    /// real build times, while timestomping tools mostly drop the fraction.
    pub fn looks_stomped(&self) -> bool {
        let is_round = |time: Timestamp| time.subsec_nanosecond() == 0;
        self.is_backdated() && self.si_created.is_some_and(is_round)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Process {
    pub pid: u64,
    pub parent_pid: Option<u64>,
    /// The parent's name or path, where the record itself gives it.
    pub parent: Option<String>,
    pub user: Option<String>,
    pub has_exited: bool,
    /// The pool scan found it, and the kernel's list, which was read too, does not hold it.
    pub is_unlisted: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    pub id: String,
    pub class: Class,
    /// The evidence file that holds it.
    pub source: String,
    /// The machine that logged it, for an event of an event log.
    pub host: Option<String>,
    pub time: Option<Timestamp>,
    /// The path or name of the file or program that it is about.
    pub path: Option<String>,
    pub sha1: Option<String>,
    /// Set for a record of a Windows event log that was read whole.
    pub event_id: Option<u32>,
    pub logon_type: Option<u32>,
    pub times: Option<FileTimes>,
    pub process: Option<Process>,
    pub reputation: Option<Reputation>,
}

impl Record {
    /// The kernel keeps only so many characters of a process's name.
    pub(crate) const SHORT_NAME: usize = 14;

    /// The caveat that a finding must state if it cites this record.
    pub fn caveat(&self) -> Option<Caveat> {
        let is_unambiguous_logon = self.logon_type.is_some_and(|kind| kind != 3 && kind != 10);
        self.class
            .caveat()
            .filter(|_| self.class != Class::Logon || !is_unambiguous_logon)
    }

    /// The file's name in lower case.
    pub fn name(&self) -> Option<String> {
        self.path.as_deref().map(file_name)
    }

    /// The name as far as every artifact keeps it, so that records of one program can be joined.
    pub(crate) fn short_name(&self) -> Option<String> {
        Some(self.name()?.chars().take(Self::SHORT_NAME).collect())
    }

    /// The path from its volume's root, in lower case and with backslashes. A bare name has none.
    pub fn volume_path(&self) -> Option<String> {
        static VOLUME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:\\\?\?\\|\\\\\?\\)?(?:[a-z]:|\\device\\harddiskvolume[0-9]+|\\volume\{[^}]*\}|sysvol)")
                .expect("the pattern is valid")
        });
        let mut path = self.path.as_ref()?.to_lowercase().replace('/', "\\");
        for alias in [r"\systemroot", "%systemroot%", "%windir%"] {
            if let Some(rest) = path.strip_prefix(alias) {
                path = format!(r"\windows{rest}");
            }
        }
        let path = VOLUME.replace(&path, "");
        path.contains('\\')
            .then(|| format!(r"\{}", path.trim_start_matches('\\')))
    }
}

/// The last part of a path, in lower case.
pub(crate) fn file_name(path: &str) -> String {
    evidence::indicators::file_name(path).to_lowercase()
}
