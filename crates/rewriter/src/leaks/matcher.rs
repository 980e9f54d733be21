//! Finds every place where any of many values stands in a text, in one pass.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use regex::Regex;

use crate::leaks::fold::{Escapes, Folded};
use crate::leaks::leak::{Hit, Kind};

/// Encodings within encodings are opened this deep.
const MAX_LAYERS: usize = 2;

/// A value to look for, and what a hit on it is.
pub struct Needle {
    pub value: String,
    pub kind: Kind,
    pub what: &'static str,
}

pub struct Matcher {
    automaton: AhoCorasick,
    names: Vec<(Kind, &'static str)>,
}

impl Matcher {
    pub fn new(needles: impl IntoIterator<Item = Needle>) -> Result<Self> {
        let mut spellings = BTreeMap::new();
        for needle in needles {
            for escapes in [Escapes::Kept, Escapes::Undone] {
                let spelling = Folded::of(needle.value.trim(), escapes).text;
                if spelling.contains(char::is_alphanumeric) {
                    spellings
                        .entry(spelling)
                        .or_insert((needle.kind, needle.what));
                }
            }
        }
        Ok(Self {
            automaton: AhoCorasick::new(spellings.keys())?,
            names: spellings.into_values().collect(),
        })
    }

    pub fn find(&self, text: &str) -> Vec<Hit> {
        let mut hits = Vec::new();
        if self.names.is_empty() {
            return hits;
        }
        let has_escapes = ["\\u", "\\x", "%", "&"]
            .iter()
            .any(|mark| text.contains(mark));
        for escapes in [Escapes::Kept]
            .into_iter()
            .chain(has_escapes.then_some(Escapes::Undone))
        {
            let folded = Folded::of(text, escapes);
            for found in self.automaton.find_overlapping_iter(&folded.text) {
                let (kind, what) = self.names[found.pattern()];
                hits.extend(
                    folded
                        .whole(found.range())
                        .map(|span| Hit { span, kind, what }),
                );
            }
        }
        hits
    }
}

/// What `find` finds in the text, or in its base64 and hex. An encoded hit spans its whole run.
pub fn through_encodings(text: &str, find: &dyn Fn(&str) -> Vec<Hit>) -> Vec<Hit> {
    layer(text, find, 0)
}

fn layer(text: &str, find: &dyn Fn(&str) -> Vec<Hit>, depth: usize) -> Vec<Hit> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        // Mail and the `base64` program wrap their lines.
        let pattern = r"(?:[A-Za-z0-9+/]{60,76}\r?\n)*[A-Za-z0-9+/_-]{6,}={0,2}";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut hits = find(text);
    for run in RUN.find_iter(text).take_while(|_| depth < MAX_LAYERS) {
        let inner = decodings(run.as_str()).find_map(|plain| layer(&plain, find, depth + 1).pop());
        hits.extend(inner.map(|hit| Hit {
            span: run.range(),
            ..hit
        }));
    }
    hits
}

/// The readings of a run that are text. A run may start with letters that are no part of the
/// encoding, so each alignment is tried.
fn decodings(run: &str) -> impl Iterator<Item = String> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(base64::engine::DecodePaddingMode::Indifferent),
    );
    let standard = |byte| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'=' | b'\r' | b'\n' => None,
        byte => Some(byte),
    };
    let is_word = run.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    let digits: Vec<u8> = run.bytes().filter_map(standard).collect();
    let base64 = (0..if is_word { 0 } else { 4 }).filter_map(move |skip| {
        let digits = &digits[skip..];
        BASE64
            .decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)])
            .ok()
    });
    let hex = hex::decode(run.trim_start_matches("0x")).ok();
    base64.chain(hex).filter_map(|mut bytes| {
        // PowerShell encodes UTF-16.
        bytes.retain(|&byte| byte != 0);
        let text = String::from_utf8_lossy(&bytes);
        let is_noise = |letter: &char| {
            *letter == '\u{fffd}' || (letter.is_control() && !letter.is_whitespace())
        };
        (text.chars().filter(is_noise).count() * 5 <= bytes.len()).then(|| text.into_owned())
    })
}
