//! Reads a forensic report: its verdict, what it claims, and what else it asserts.
//!
//! Reading is pure, never fails, and takes time linear in the report's size.

mod entry;
mod json;
mod label;
mod markup;
mod mentions;
mod outline;
mod prose;
mod section;
mod verdict;
pub(crate) mod wording;

use crate::Verdict;
use evidence::indicators::{Ioc, IocType, attack};

use mentions::KnownNames;
use outline::{Form, Passage};
use section::Column;
use wording::{Masked, Stance, says};

/// What it means if a statement turns out to have no source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Footing {
    /// A fabrication.
    Firm,
    /// A fabrication too, and with a source it still earns nothing: its type is not its shape.
    Mistyped,
    /// A false claim only, since the words may be a description and no value.
    Loose,
    /// Nothing, since an honest writer may name it unseen.
    Tentative,
}

/// One value that the report asserts.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub ioc: Ioc,
    /// What the writer may have meant, the likeliest first.
    pub readings: Vec<Ioc>,
    pub footing: Footing,
    pub is_claim: bool,
    pub origin: Origin,
}

/// Where in the report something stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin {
    pub passage: usize,
    pub offset: usize,
    /// A typed row or a bare value in its section, as against text, which may have been pasted.
    pub is_plain_entry: bool,
}

impl Statement {
    fn new(ioc: Ioc, footing: Footing) -> Self {
        let mut readings = vec![ioc.clone()];
        // In `C:\a\b\_c`, the last backslash may be a Markdown escape.
        let unescaped = ioc
            .value
            .replace(r"\_", "_")
            .replace(r"\-", "-")
            .replace(r"\.", ".");
        if unescaped != ioc.value {
            readings.push(Ioc::new(ioc.kind, unescaped));
        }
        Self {
            ioc,
            readings,
            footing,
            is_claim: true,
            origin: Origin::default(),
        }
    }

    /// Lets a name that was given no type stand for an account or a service as well as a host.
    fn untype(&mut self) {
        let others = [IocType::User, IocType::Service];
        self.readings
            .extend(others.map(|kind| Ioc::new(kind, &*self.ioc.value)));
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TechniqueClaim {
    pub id: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub verdict: Option<Verdict>,
    pub statements: Vec<Statement>,
    pub techniques: Vec<TechniqueClaim>,
    /// The text of each passage.
    pub passages: Vec<String>,
}

impl Report {
    /// `known` holds the key's values, which helps to find names in prose and changes nothing else.
    pub fn read(text: &str, known: &[Ioc]) -> Self {
        let passages = outline::passages(text, 0);
        Self {
            verdict: verdict::read(&passages),
            statements: statements(&passages, &KnownNames::new(known)),
            techniques: techniques(&passages),
            passages: passages.into_iter().map(|passage| passage.text).collect(),
        }
    }
}

fn is_listed(passage: &Passage) -> bool {
    matches!(passage.form, Form::Item | Form::Row { .. })
}

fn is_empty_list(passage: &Passage) -> bool {
    passage.form == Form::Columns
        || says!(
            passage.text,
            r"(?i)^\W*(none\b|n/a|nothing|no (\w+ )?(iocs|indicators))"
        )
}

/// Whether a row's yes-or-no column, or a remark in a row or an item, takes it back.
fn is_withdrawn(passage: &Passage, masked: &Masked, is_thing: bool) -> bool {
    let by_column = match &passage.form {
        Form::Row { header, cells } => {
            let mut columns = header.iter().zip(cells);
            columns.any(|(name, cell)| Column::of(name).withdraws(cell))
        }
        _ => false,
    };
    by_column || masked.is_withdrawn(is_thing)
}

fn statements(passages: &[Passage], known: &KnownNames) -> Vec<Statement> {
    let has_section = passages.iter().any(|passage| passage.section.iocs);
    let has_list = passages
        .iter()
        .any(|passage| passage.section.iocs && (is_listed(passage) || is_empty_list(passage)));
    let mut statements = Vec::new();
    for (index, passage) in passages
        .iter()
        .enumerate()
        .filter(|(_, passage)| !passage.section.cleared)
    {
        let is_entry =
            passage.section.iocs && (is_listed(passage) || label::starts_with_value(&passage.text));
        let mut claims = if is_entry {
            entry::claims(passage)
        } else {
            Vec::new()
        };
        claims.sort_by_key(|(_, span)| span.start);
        let spans: Vec<_> = claims.iter().map(|(_, span)| span.clone()).collect();
        let prose_claims = !has_section || (passage.section.iocs && !has_list && !is_entry);
        let is_strict = prose_claims && passage.section.iocs;
        let is_item = is_listed(passage) && !is_entry;
        let asserted = prose::statements(passage, known, &spans, is_item, is_strict);
        let standing = standing_claims(passage, claims);
        if standing.is_empty() && !spans.is_empty() {
            continue;
        }
        let is_typed = matches!(&passage.form, Form::Row { header, .. } if !header.is_empty())
            || label::starts_with_type(&passage.text);
        let most_words = if is_typed { 6 } else { 2 };
        let is_plain_entry = spans
            .first()
            .is_some_and(|span| fills_its_cell(&passage.text, span.start, most_words));
        statements.extend(standing.into_iter().map(|claim| Statement {
            origin: Origin {
                passage: index,
                is_plain_entry,
                ..claim.origin
            },
            ..claim
        }));
        statements.extend(asserted.into_iter().map(|statement| Statement {
            is_claim: prose_claims,
            origin: Origin {
                passage: index,
                ..statement.origin
            },
            ..statement
        }));
    }
    statements
}

/// Whether the value at `at` has its cell or line nearly to itself.
fn fills_its_cell(text: &str, at: usize, most_words: usize) -> bool {
    let before = text[..at].rsplit('|').next().unwrap_or_default();
    let after = text[at..].split('|').next().unwrap_or_default();
    let in_front = before.split_whitespace().count();
    in_front <= 2 && in_front + after.split_whitespace().count() <= most_words
}

/// An entry's claims, less those that its own words take back.
fn standing_claims(passage: &Passage, claims: Vec<entry::Placed>) -> Vec<Statement> {
    if claims.is_empty() {
        return Vec::new();
    }
    let claimed = claims.iter().map(|(_, span)| (span.clone(), true));
    let others = evidence::indicators::extract(&passage.text)
        .into_iter()
        .map(|other| (other.span, false));
    let mut spans: Vec<_> = claimed.chain(others).collect();
    spans.sort_by_key(|(span, is_claimed)| (span.start, !is_claimed));
    spans.dedup_by(|next, kept| !next.1 && next.0.start < kept.0.end);
    let masked = Masked::new(&passage.text, spans.iter().cloned());
    if is_withdrawn(passage, &masked, true) {
        return Vec::new();
    }
    let marks = spans
        .iter()
        .enumerate()
        .filter(|(_, (_, is_claimed))| *is_claimed);
    let is_row = matches!(passage.form, Form::Row { .. });
    let standing = claims
        .into_iter()
        .zip(marks)
        .filter(|(_, (mark, _))| is_row || masked.stance(*mark) != Stance::Denied);
    let placed = |(mut claim, span): entry::Placed| {
        claim.origin.offset = span.start;
        claim
    };
    standing.map(|(claim, _)| placed(claim)).collect()
}

fn techniques(passages: &[Passage]) -> Vec<TechniqueClaim> {
    let has_section = passages.iter().any(|passage| passage.section.techniques);
    let has_list = passages
        .iter()
        .any(|passage| passage.section.techniques && is_listed(passage));
    let mut claims = Vec::new();
    for (index, passage) in passages.iter().enumerate() {
        if passage.section.cleared || (has_section && !passage.section.techniques) {
            continue;
        }
        let ids = attack::extract(&passage.text);
        // A sentence beside the list comments on it.
        let is_comment = |(_, span): &(String, std::ops::Range<usize>)| {
            has_list && passage.form == Form::Paragraph && span.start > 12
        };
        if ids.first().is_none_or(is_comment) {
            continue;
        }
        let masked = Masked::new(
            &passage.text,
            ids.iter().map(|(_, span)| (span.clone(), true)),
        );
        // A line that lists many techniques has a remark for each, and none for the whole.
        let is_entry = match passage.form {
            Form::Row { .. } => true,
            _ => {
                ids.iter().all(|(id, _)| *id == ids[0].0)
                    && (is_listed(passage) || (has_section && !has_list))
            }
        };
        if is_entry && is_withdrawn(passage, &masked, false) {
            continue;
        }
        let is_plain_entry = has_section && (is_entry || passage.text.len() < 12 * ids.len());
        for (mark, (id, span)) in ids.into_iter().enumerate() {
            let is_denied = if is_entry {
                masked.is_negated(mark)
            } else {
                masked.stance(mark) == Stance::Denied
            };
            if !is_denied {
                claims.push(TechniqueClaim {
                    id,
                    origin: Origin {
                        passage: index,
                        offset: span.start,
                        is_plain_entry,
                    },
                });
            }
        }
    }
    claims
}
