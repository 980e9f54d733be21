//! What a rewriter may see, and what it may write.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use suite::{Split, Suite};

use crate::leaks::leak::{self, Hit, Leak};
use crate::leaks::matcher::{Matcher, Needle, through_encodings};
use crate::leaks::{Masks, answers, secrets, stock};

/// The share of a prompt's words by which an edit is taken to quote it.
const QUOTED_SHARE: f64 = 0.7;

/// Masks what a rewriter is shown, and checks what it adds.
pub struct Guard {
    indicators: Matcher,
    /// What no edit may hold: indicators, case ids and the answers that are no labels.
    refused: Matcher,
    /// Answers that any text may hold, each with its case's prompt, beside which it is refused.
    common: Vec<(String, String)>,
    /// That of the train cases, since a rewriter sees no other.
    evidence: Vec<PathBuf>,
    /// Gathered at the first check, because it takes a pass over the evidence.
    names: OnceLock<Matcher>,
    /// What the user's own instructions already say is ordinary in this suite.
    instructions: String,
    vocabulary: HashSet<String>,
    masks: Vec<&'static dyn Masks>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

impl Guard {
    pub fn new(suite: &Suite) -> Result<Self> {
        let artifacts = &suite.artifacts;
        let instructions: Vec<String> = artifacts
            .editable()
            .filter_map(|path| artifacts.text(path))
            .collect();
        let instructions = instructions.join("\n");
        let masks = Vec::from_iter(suite.registry.all::<&dyn Masks>().copied());
        let iocs = || {
            masks
                .iter()
                .flat_map(|it| it.expected(suite).into_iter().chain(it.others(suite)))
        };
        let evidence = suite
            .split(Split::Train)
            .filter_map(|case| case.evidence.clone());
        let mut guard = Self {
            indicators: Matcher::new(iocs())?,
            refused: Matcher::new([])?,
            common: Vec::new(),
            evidence: Vec::from_iter(evidence.collect::<BTreeSet<_>>()),
            names: OnceLock::new(),
            vocabulary: words(&instructions).collect(),
            masks: masks.clone(),
            instructions: instructions.to_lowercase(),
        };
        let mut refused: Vec<_> = iocs().chain(answers::case_ids(suite)).collect();
        refused.retain(|needle| !is_among(&guard.vocabulary, needle));
        for (case, literal) in answers::literals(suite) {
            if guard.is_common(&literal) {
                guard.common.push((literal, case.prompt.clone()));
            } else {
                refused.extend(answers::answer_spellings(&literal));
            }
        }
        guard.refused = Matcher::new(refused)?;
        Ok(guard)
    }

    fn is_common(&self, literal: &str) -> bool {
        stock::is_common(literal)
            || (words(literal).all(|word| self.vocabulary.contains(&word))
                && self.instructions.contains(&literal.trim().to_lowercase()))
    }

    /// What a rewriter may see of a text: it has a typed placeholder, such as `<ip>` or `<secret>`,
    /// for each indicator and credential, however that is spelled or encoded.
    pub fn mask(&self, text: &str) -> String {
        let find = |text: &str| [self.indicators.find(text), secrets::find(text)].concat();
        leak::replace(text, through_encodings(text, &find))
    }

    /// What the ledger may hold of a text. `expected` is as for [`Self::check`].
    pub fn mask_answers(&self, text: &str, expected: &[String]) -> Result<String> {
        let mut hits = self.answers_in(text, expected)?;
        hits.retain(|hit| hit.kind != leak::Kind::CaseId);
        Ok(self.mask(&leak::replace(text, hits)))
    }

    /// What the lines that an edit adds must not hold. An edit is refused unless this is empty.
    /// `expected` are the answers that only a scorer's program knows.
    pub fn check(&self, added: &str, expected: &[String]) -> Result<Vec<Leak>> {
        let names = self.names()?;
        let mut hits = through_encodings(added, &|text| {
            [secrets::find(text), names.find(text)].concat()
        });
        hits.extend(self.answers_in(added, expected)?);
        for masks in &self.masks {
            if hits.is_empty() {
                hits = masks.addresses(added, &self.evidence, &self.instructions)?;
            }
        }
        Ok(leak::leaks(added, hits))
    }

    fn answers_in(&self, text: &str, expected: &[String]) -> Result<Vec<Hit>> {
        let used: HashSet<String> = words(text).collect();
        let is_quoted = |(literal, prompt): &&(String, String)| {
            words(literal).all(|word| used.contains(&word)) && {
                let quoted = words(prompt).filter(|word| used.contains(word)).count();
                quoted as f64 >= QUOTED_SHARE * words(prompt).count() as f64
            }
        };
        let beside_prompt = self
            .common
            .iter()
            .filter(is_quoted)
            .map(|(literal, _)| literal);
        let more = beside_prompt.chain(expected.iter().filter(|it| !self.is_common(it)));
        let more = Matcher::new(more.flat_map(|it| answers::answer_spellings(it)))?;
        let mut hits = through_encodings(text, &|text| {
            [self.refused.find(text), more.find(text)].concat()
        });
        hits.retain(|hit| !is_list_marker(text, hit));
        Ok(hits)
    }

    fn names(&self) -> Result<&Matcher> {
        if let Some(names) = self.names.get() {
            return Ok(names);
        }
        let mut names = Vec::new();
        for masks in &self.masks {
            names.extend(masks.names(&self.evidence)?);
        }
        names.retain(|needle| !is_among(&self.vocabulary, needle));
        let names = Matcher::new(names)?;
        Ok(self.names.get_or_init(|| names))
    }
}

fn is_among(vocabulary: &HashSet<String>, needle: &Needle) -> bool {
    answers::is_word(&needle.value) && vocabulary.contains(&needle.value.to_lowercase())
}

/// The "12" of "12. Run the tests."
fn is_list_marker(text: &str, hit: &Hit) -> bool {
    let before = text[..hit.span.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    hit.span.len() <= 2 && before.trim().is_empty() && text[hit.span.end..].starts_with(". ")
}
