//! A finding, in a form that is safe to print.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Secret,
    /// An IOC value or an expected answer from a key.
    Answer,
    CaseId,
    /// A host, user or address that is peculiar to a case's evidence.
    EvidenceValue,
    EvidenceFile,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Leak {
    pub kind: Kind,
    /// What it is, such as `GitHub token` or `ip`.
    pub what: &'static str,
    /// From 1; or 0 if the whole file is the leak.
    pub line: usize,
    /// At most its first four characters.
    pub masked: String,
}

impl fmt::Display for Leak {
    // Without the value, since a refusal goes to the ledger and back to the rewriter.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = self.what;
        match self.kind {
            Kind::Secret => write!(formatter, "a secret ({what})"),
            Kind::Answer => write!(formatter, "a value from a key ({what})"),
            Kind::CaseId => write!(formatter, "a case id"),
            Kind::EvidenceValue => {
                write!(formatter, "a value peculiar to a case's evidence ({what})")
            }
            Kind::EvidenceFile => write!(formatter, "an evidence file ({what})"),
        }
    }
}

/// A place in a text that holds something.
#[derive(Debug, Clone)]
pub struct Hit {
    pub span: Range<usize>,
    pub kind: Kind,
    pub what: &'static str,
}

/// The hits in order, with those that overlap joined under the name of the first and longest.
fn merge(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by_key(|hit| (hit.span.start, std::cmp::Reverse(hit.span.end), hit.kind));
    hits.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        overlaps
    });
    hits
}

pub fn leaks(text: &str, hits: Vec<Hit>) -> Vec<Leak> {
    let (mut line, mut counted) = (1, 0);
    let leak = |hit: Hit| {
        line += text[counted..hit.span.start].matches('\n').count();
        counted = hit.span.start;
        let value = &text[hit.span];
        let shown = value.chars().take((value.chars().count() / 5).min(4));
        Leak {
            kind: hit.kind,
            what: hit.what,
            line,
            masked: shown.chain("****".chars()).collect(),
        }
    };
    merge(hits).into_iter().map(leak).collect()
}

/// The text with a placeholder such as `<ip>` for each hit.
pub fn replace(text: &str, hits: Vec<Hit>) -> String {
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for hit in merge(hits) {
        let name = if hit.kind == Kind::Secret {
            "secret"
        } else {
            hit.what
        };
        masked.extend([&text[copied..hit.span.start], "<", name, ">"]);
        copied = hit.span.end;
    }
    masked + &text[copied..]
}
