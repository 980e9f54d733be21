//! Filters that stop a rule from accusing an innocent case.

use crate::Verdict;
use evidence::sigma::Draft;

use super::candidate::Sign;
use super::prior;
use super::study::{Study, cases_of, passing};
use crate::baseline::rulebook::Rulebook;

/// The filters' YAML, the most promising first. None takes a match from a guilty case.
pub(super) fn exclusions(study: &Study, case: usize, book: &Rulebook) -> Vec<String> {
    let is_guilty = |case: usize| study.cases[case].verdict == Some(Verdict::Malice);
    if is_guilty(case)
        || !study.cases[case].has_fault("wrong_verdict")
            && !study.cases[case].has_fault("false_accusation")
    {
        return Vec::new();
    }
    let mut ranked = Vec::new();
    for seed in study.of_case(case) {
        for (index, rule, meaning) in book.matching(&seed.excerpt.event()) {
            if meaning.verdict != Verdict::Malice {
                continue;
            }
            let sightings = study.sightings.iter();
            let (guilty, innocent): (Vec<_>, Vec<_>) = sightings
                .filter(|sighting| {
                    book.rules
                        .positions(&sighting.excerpt.event())
                        .contains(&index)
                })
                .partition(|sighting| is_guilty(sighting.case));
            for term in study
                .terms(seed)
                .into_iter()
                .filter(|term| passing(&guilty, term).is_empty())
            {
                let sign = Sign {
                    kind: &seed.kind,
                    matched: passing(&innocent, &term),
                    terms: vec![term],
                };
                let term = &sign.terms[0];
                let rarity = if prior::holders(term, &seed.excerpt).is_some() {
                    1.0
                } else {
                    0.4
                };
                let promise =
                    cases_of(&sign.matched).len() as f64 * prior::weight(term).sqrt() * rarity;
                let title = format!("Exception to {} - {sign}", rule.title);
                ranked.push((
                    promise,
                    Draft {
                        title,
                        selections: sign.selections(),
                        ..Draft::default()
                    }
                    .filter(&rule.title),
                ));
            }
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(3).map(|(_, yaml)| yaml).collect()
}
