//! A set of values, made ready for searching.

use crate::indicators::Ioc;

use super::boundary::{CONTEXT, Rule};
use super::disguise::Marks;
use super::filter::Filter;
use super::passes;
use super::scanner::Earliest;
use super::spelling::spellings;

/// No indicator is longer, and windows have to overlap by the longest.
const LONGEST_LITERAL: usize = 64 << 10;

/// One spelling of one value.
pub(super) struct Literal {
    pub bytes: Vec<u8>,
    pub rule: Rule,
    pub value: usize,
}

/// Values to look for in any text, by the same spellings and boundaries as in evidence.
pub struct Needles {
    pub(super) values: usize,
    pub(super) literals: Vec<Literal>,
    pub(super) filter: Filter,
    pub(super) marks: Marks,
    /// The most bytes that a value and its context can take up, however it is disguised.
    pub(super) reach: usize,
}

impl Needles {
    pub fn new(values: &[Ioc]) -> Self {
        let spelled = values.iter().enumerate().flat_map(|(value, ioc)| {
            spellings(ioc).into_iter().map(move |(text, rule)| Literal {
                bytes: text.into_bytes(),
                rule,
                value,
            })
        });
        let literals: Vec<_> = spelled
            .filter(|literal| literal.bytes.len() <= LONGEST_LITERAL)
            .collect();
        let longest = literals
            .iter()
            .map(|literal| literal.bytes.len())
            .max()
            .unwrap_or(0);
        Self {
            values: values.len(),
            filter: Filter::new(&literals, &Vec::from_iter(0..literals.len()), &[]),
            marks: Marks::new(literals.iter().any(|literal| !literal.bytes.is_ascii())),
            // A byte can be a six-byte escape, in UTF-16.
            reach: 12 * (longest + 2 * CONTEXT),
            literals,
        }
    }

    /// For each value, the offset of its first occurrence in `text`. For a disguised value it is
    /// the offset of its line.
    pub fn find(&self, text: &[u8]) -> Vec<Option<usize>> {
        let earliest = Earliest::new(self.values);
        // Reading from memory cannot fail.
        let _ = passes::stream(text, u64::MAX, self, &earliest);
        earliest
            .offsets()
            .map(|offset| offset.map(|offset| offset as usize))
            .collect()
    }
}
