//! Looks for values in one window of bytes after another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::boundary::CONTEXT;
use super::filter::Filter;
use super::needles::Needles;

/// The earliest offset at which each value was seen. The scanners of one file share it, and the
/// result does not depend on which of them came first.
pub(super) struct Earliest(Vec<AtomicU64>);

impl Earliest {
    pub fn new(values: usize) -> Self {
        Self((0..values).map(|_| AtomicU64::new(u64::MAX)).collect())
    }

    pub fn note(&self, value: usize, offset: u64) {
        self.0[value].fetch_min(offset, Relaxed);
    }

    /// Whether nothing from `offset` on can change the answer for this value.
    fn is_settled(&self, value: usize, offset: u64) -> bool {
        self.0[value].load(Relaxed) <= offset
    }

    pub fn all_settled(&self, offset: u64) -> bool {
        (0..self.0.len()).all(|value| self.is_settled(value, offset))
    }

    pub fn offsets(&self) -> impl Iterator<Item = Option<u64>> {
        self.0
            .iter()
            .map(|offset| Some(offset.load(Relaxed)).filter(|&offset| offset != u64::MAX))
    }
}

/// Part of a longer text. Near an open end a token may go on unseen, so a match there is left to
/// the neighbouring window, which overlaps this one.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
    pub open_start: bool,
    pub open_end: bool,
}

pub(super) struct Scanner<'a> {
    needles: &'a Needles,
    earliest: &'a Earliest,
    /// A filter without the values that were found, and fitted to the text.
    tuned: Option<Filter>,
    /// The filter's stops since the last tuning, and how many of them call for the next.
    stops: usize,
    patience: usize,
    /// The values of the view in hand, and where each was first seen in it.
    hits: Vec<usize>,
    first: Vec<usize>,
    narrowed: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub fn new(needles: &'a Needles, earliest: &'a Earliest) -> Self {
        Self {
            needles,
            earliest,
            tuned: None,
            stops: 0,
            patience: 20_000 + 50 * needles.literals.len(),
            hits: Vec::new(),
            first: vec![usize::MAX; needles.values],
            narrowed: Vec::new(),
        }
    }

    pub fn scan(&mut self, window: Window<'_>) {
        self.tune(window);
        let earliest = self.earliest;
        self.scan_text(window, &mut |value, at| {
            earliest.note(value, window.offset + at as u64)
        });
        // UTF-16 always has NULs, in its spaces and line ends if nowhere else.
        if memchr::memchr(0, window.bytes).is_none() {
            return;
        }
        let mut text = std::mem::take(&mut self.narrowed);
        for alignment in [0, 1] {
            self.needles
                .marks
                .narrow(&window.bytes[alignment..], &mut text);
            self.scan_text(
                Window {
                    bytes: &text,
                    ..window
                },
                &mut |value, at| {
                    let units = text[..at]
                        .iter()
                        .filter(|&&byte| byte & 0xc0 != 0x80)
                        .count();
                    earliest.note(value, window.offset + (alignment + 2 * units) as u64);
                },
            );
        }
        self.narrowed = text;
    }

    /// Builds a new filter once the old one has wasted more time than building takes.
    fn tune(&mut self, window: Window<'_>) {
        if self.stops < self.patience {
            return;
        }
        let literals = &self.needles.literals;
        let is_open = |&index: &usize| {
            !self
                .earliest
                .is_settled(literals[index].value, window.offset)
        };
        let open: Vec<_> = (0..literals.len()).filter(is_open).collect();
        self.tuned = Some(Filter::new(literals, &open, window.bytes));
        self.stops = 0;
        self.patience += self.patience / 2;
    }

    /// Scans the text as it is, and then its disguised lines in the clear.
    fn scan_text(&mut self, text: Window<'_>, found: &mut dyn FnMut(usize, usize)) {
        self.scan_view(text, found);
        for (start, end) in self.needles.marks.lines(text.bytes) {
            let plain = self.needles.marks.undo(&text.bytes[start..end]);
            let line = Window {
                bytes: plain.as_bytes(),
                offset: text.offset,
                open_start: text.open_start && start == 0,
                open_end: text.open_end && end == text.bytes.len(),
            };
            self.scan_view(line, &mut |value, _| found(value, start));
        }
    }

    /// Calls `found` once for each value in the view, with its first position.
    fn scan_view(&mut self, view: Window<'_>, found: &mut dyn FnMut(usize, usize)) {
        let margin = |is_open| if is_open { CONTEXT } else { 0 };
        let first_start = margin(view.open_start);
        let last_end = view.bytes.len().saturating_sub(margin(view.open_end));
        let filter = self.tuned.as_ref().unwrap_or(&self.needles.filter);
        self.stops += filter.scan(view.bytes, |index, start| {
            let literal = &self.needles.literals[index];
            let (value, end) = (literal.value, start + literal.bytes.len());
            if (first_start..self.first[value]).contains(&start)
                && end <= last_end
                && !self.earliest.is_settled(value, view.offset)
                && view.bytes[start..end].eq_ignore_ascii_case(&literal.bytes)
                && literal
                    .rule
                    .allows(&view.bytes[..start], &literal.bytes, &view.bytes[end..])
                && std::mem::replace(&mut self.first[value], start) == usize::MAX
            {
                self.hits.push(value);
            }
        });
        for value in self.hits.drain(..) {
            found(value, std::mem::replace(&mut self.first[value], usize::MAX));
        }
    }
}
