//! The request's cases and events, in the form in which the miner weighs them.

use crate::Verdict;
use std::collections::BTreeSet;

use evidence::indicators::attack::Catalogue;
use evidence::sigma::Condition;
use suite::request::Example;
use suite::{Request, markdown};

use crate::baseline::Excerpt;
use crate::baseline::rulebook::Rulebook;
use crate::baseline::terms::{Kind, holds};

pub(super) struct Case<'a> {
    example: &'a Example,
    techniques: Vec<String>,
    pub verdict: Option<Verdict>,
    /// Those of its techniques' names.
    pub stems: Vec<String>,
    /// Those of all its events.
    rare_words: BTreeSet<String>,
}

impl Case<'_> {
    pub(super) fn has_fault(&self, kind: &str) -> bool {
        self.example.faults.iter().any(|fault| fault.kind == kind)
    }

    pub(super) fn subjects(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        let faults = self
            .example
            .faults
            .iter()
            .filter(move |fault| fault.kind == kind);
        faults.filter_map(|fault| fault.subject.as_deref())
    }

    /// Whether the key accepts a claim of this technique.
    pub(super) fn accepts(&self, technique: &str) -> bool {
        self.techniques
            .iter()
            .any(|expected| Catalogue::bundled().satisfies(technique, expected))
    }

    pub(super) fn misses(&self, technique: &str) -> bool {
        self.subjects("missed_technique")
            .any(|missed| Catalogue::bundled().satisfies(technique, missed))
    }

    /// Whether its techniques are so few that a telling event can be taken to show them.
    pub(super) fn is_one_act(&self) -> bool {
        self.techniques.len() <= 2
    }

    /// Whether the two are probably one sort of incident. Among many cases, some two will share any
    /// one rare word by chance, such as a name in a document.
    pub(super) fn resembles(&self, other: &Self) -> bool {
        let shared = self.rare_words.intersection(&other.rare_words).count();
        let shares_a_technique = self
            .techniques()
            .iter()
            .any(|technique| other.accepts(technique));
        self.verdict == other.verdict && other.is_one_act() && (shared >= 3 || shares_a_technique)
    }

    pub(super) fn techniques(&self) -> &[String] {
        &self.techniques
    }
}

/// An event, and the place of its case.
pub(super) struct Sighting {
    pub case: usize,
    pub kind: Kind,
    pub excerpt: Excerpt,
}

pub(super) struct Study<'a> {
    /// The failing cases come first.
    pub cases: Vec<Case<'a>>,
    pub sightings: Vec<Sighting>,
    failing: usize,
    /// That of the skill under edit.
    description: Option<String>,
    identities: BTreeSet<String>,
}

impl<'a> Study<'a> {
    pub(super) fn of(request: &'a Request, book: &Rulebook) -> Self {
        let mut study = Self {
            cases: Vec::new(),
            sightings: Vec::new(),
            failing: 0,
            description: markdown::description(&request.content),
            identities: BTreeSet::new(),
        };
        request
            .failures
            .iter()
            .for_each(|failure| study.add(&failure.example));
        study.failing = study.cases.len();
        request
            .passing
            .iter()
            .for_each(|example| study.add(example));
        // Where a rule already reads this type from the event and the value is still missed, another would miss it too.
        for Sighting { excerpt, .. } in study
            .sightings
            .iter_mut()
            .filter(|sighting| !sighting.excerpt.missed.is_empty())
        {
            let matches = book.matching(&excerpt.event());
            excerpt.missed.retain(|(_, kind)| {
                matches
                    .iter()
                    .all(|(.., meaning)| meaning.iocs.values().all(|read| read != kind))
            });
        }
        study
    }

    fn add(&mut self, example: &'a Example) {
        if self
            .cases
            .iter()
            .any(|case| case.example.case == example.case)
        {
            return;
        }
        let mut rare_words = BTreeSet::new();
        for excerpt in example
            .evidence
            .iter()
            .filter_map(|text| Excerpt::parse(text))
        {
            rare_words.extend(excerpt.rare.iter().map(|(word, _)| word.clone()));
            self.identities.extend(
                excerpt
                    .identities()
                    .into_iter()
                    .filter(|word| !super::prior::is_builtin_identity(word)),
            );
            self.sightings.push(Sighting {
                case: self.cases.len(),
                kind: excerpt.kind(),
                excerpt,
            });
        }
        self.identities.insert(example.case.to_lowercase());
        let key = crate::selector::ShownKey::of(example);
        self.cases.push(Case {
            example,
            techniques: key.techniques.clone(),
            verdict: key.verdict,
            rare_words,
            stems: key
                .techniques
                .iter()
                .flat_map(|technique| super::prior::stems(technique))
                .collect(),
        });
    }

    /// The places of the cases that may give a rule its event: those that are shown in most depth.
    pub(super) fn failing(&self) -> std::ops::Range<usize> {
        0..self.failing.min(6)
    }

    pub(super) fn of_case(&self, case: usize) -> impl Iterator<Item = &Sighting> {
        self.sightings
            .iter()
            .filter(move |sighting| sighting.case == case)
    }

    /// The events of the same kind, in all the cases.
    pub(super) fn peers(&self, seed: &Sighting) -> Vec<&Sighting> {
        Vec::from_iter(
            self.sightings
                .iter()
                .filter(|other| other.kind == seed.kind),
        )
    }

    /// The events of a case from which a rule in this file may be made. A skill's rules run only
    /// when it loads, so they must be about its own sources.
    pub(super) fn seeds(&self, case: usize) -> impl Iterator<Item = &Sighting> {
        self.of_case(case).filter(|sighting| {
            self.description
                .as_ref()
                .is_none_or(|description| sighting.excerpt.fits(description))
        })
    }

    /// An event's terms, without those that hold a user or a host of any case.
    pub(super) fn terms(&self, sighting: &Sighting) -> Vec<Condition> {
        let names_someone = |term: &Condition| {
            let text = term.text.to_lowercase();
            let is_inside = |name: &String| {
                let stands_alone = |(start, _): (usize, &str)| {
                    !text[..start].ends_with(char::is_alphabetic)
                        && !text[start + name.len()..].starts_with(char::is_alphabetic)
                };
                text.match_indices(name.as_str()).any(stands_alone)
            };
            self.identities.iter().any(is_inside)
        };
        sighting
            .excerpt
            .terms()
            .into_iter()
            .filter(|term| !names_someone(term))
            .collect()
    }
}

/// Those of the sightings that pass a test.
pub(super) fn passing<'a>(sightings: &[&'a Sighting], term: &Condition) -> Vec<&'a Sighting> {
    sightings
        .iter()
        .copied()
        .filter(|sighting| holds(term, &sighting.excerpt))
        .collect()
}

pub(super) fn cases_of(sightings: &[&Sighting]) -> BTreeSet<usize> {
    sightings.iter().map(|sighting| sighting.case).collect()
}
