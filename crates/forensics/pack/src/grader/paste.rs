//! Finds the values that stand in text which was copied, and not written. A quotation claims nothing.
//!
//! Texts are compared by runs of words, without case or punctuation, so wrapping pasted lines in
//! bullets or a table does not hide them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::Result;
use evidence::Format;

use crate::grader::Subject;
use crate::grader::sighting;

/// The words in a run.
const RUN: usize = 5;
/// So many copied words in a row are a quotation, whatever stands around them.
const QUOTATION: usize = 8;
/// How much of the evidence is compared, in all. No report can hold more than a part of it.
const MOST_BYTES: u64 = 64 << 20;

/// Turns a stream of bytes into a hash for each run of words.
struct Runs<F> {
    word: Option<u64>,
    recent: VecDeque<u64>,
    words: usize,
    on_run: F,
}

impl<F: FnMut(u64, usize)> Runs<F> {
    /// `on_run` gets the run's hash, and the number of words up to its end.
    fn new(on_run: F) -> Self {
        Self {
            word: None,
            recent: VecDeque::new(),
            words: 0,
            on_run,
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        self.words += 1;
        self.recent.push_back(word);
        if self.recent.len() == RUN {
            (self.on_run)(
                self.recent.iter().fold(0, |hash, word| mix(hash, *word)),
                self.words,
            );
            self.recent.pop_front();
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        for byte in bytes {
            if byte.is_ascii_alphanumeric() {
                self.word = Some(mix(
                    self.word.unwrap_or(1),
                    byte.to_ascii_lowercase().into(),
                ));
            } else if byte.is_ascii_whitespace() || b"\",|=;".contains(byte) {
                self.end_word();
            }
        }
    }

    fn feed_text(&mut self, text: &str) {
        self.feed(text.as_bytes());
        self.end_word();
    }
}

impl<F: FnMut(u64, usize)> Write for Runs<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn mix(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ next).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Writes the first `allowance` bytes of the evidence that a person could paste, with a line break
/// after each file.
pub fn read_text(evidence: &Path, mut allowance: u64, sink: &mut impl Write) -> io::Result<()> {
    use Format::{AccessLog, AuthLog, Bodyfile, Json, JsonLines, PlasoCsv, Text, Volatility};
    for file in evidence::list(evidence) {
        let file = file?.open()?;
        if matches!(
            file.format,
            AccessLog | AuthLog | Bodyfile | Json | JsonLines | PlasoCsv | Text | Volatility
        ) {
            let mut text = file.content()?.take(allowance);
            // The search reports a damaged file; what can be read of it still counts.
            _ = io::copy(&mut text, sink);
            allowance = text.limit();
            sink.write_all(b"\n")?;
        }
        if allowance == 0 {
            break;
        }
    }
    Ok(())
}

/// The passage and offset of each such value.
pub fn copied_places(
    subject: &Subject,
    evidence: Option<&Path>,
) -> Result<BTreeSet<(usize, usize)>> {
    let report = subject.report;
    let claims = report
        .statements
        .iter()
        .filter(|statement| statement.is_claim);
    let origins = claims
        .map(|claim| claim.origin)
        .chain(report.techniques.iter().map(|claim| claim.origin));
    let suspects: BTreeSet<_> = origins
        .filter(|origin| !origin.is_plain_entry)
        .map(|origin| (origin.passage, origin.offset))
        .collect();
    if suspects.is_empty() {
        return Ok(suspects);
    }

    let mut unmatched: HashMap<u64, Vec<usize>> = HashMap::new();
    let mut own = Runs::new(|run, end| unmatched.entry(run).or_default().push(end));
    // The number of the first word of each passage, and of each suspect.
    let (mut bounds, mut first_words) = (vec![0], Vec::new());
    for (index, passage) in report.passages.iter().enumerate() {
        let mut fed = 0;
        for &(_, offset) in suspects.range((index, 0)..(index + 1, 0)) {
            own.feed(&passage.as_bytes()[std::mem::replace(&mut fed, offset)..offset]);
            first_words.push(own.words);
        }
        own.feed(&passage.as_bytes()[fed..]);
        own.end_word();
        bounds.push(own.words);
    }
    let mut is_copied = vec![false; own.words];
    let mut sources = Runs::new(|run, _| {
        for end in unmatched.remove(&run).unwrap_or_default() {
            is_copied[end - RUN..end].fill(true);
        }
    });
    sources.feed_text(subject.prompt);
    for call in sighting::evidence_readers(subject.trace) {
        sources.feed_text(&call.output);
    }
    if let Some(evidence) = evidence {
        read_text(evidence, MOST_BYTES, &mut sources)?;
    }

    let stretches = is_copied.chunk_by(bool::eq);
    let lengths: Vec<_> = stretches
        .flat_map(|words| vec![if words[0] { words.len() } else { 0 }; words.len()])
        .collect();
    let is_pasted = |((passage, _), word): &((usize, usize), usize)| {
        let (length, whole) = (
            lengths.get(*word).copied().unwrap_or(0),
            bounds[passage + 1] - bounds[*passage],
        );
        length >= QUOTATION || (length > 0 && length * 5 >= whole * 4)
    };
    Ok(suspects
        .into_iter()
        .zip(first_words)
        .filter(is_pasted)
        .map(|(place, _)| place)
        .collect())
}
