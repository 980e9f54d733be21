//! Rules that one case's events suggest, ranked by what they promise on all the cases shown.

use std::collections::BTreeMap;
use std::fmt;

use evidence::sigma::{Condition, Position};

use super::claim::Claim;
use super::prior;
use super::study::{Case, Sighting, Study, cases_of, passing};
use crate::baseline::fields::{Role, role};
use crate::baseline::terms::{Kind, test_name};

/// Each of an event's best few terms is also tried with each of its next many.
const PAIRED_TERMS: (usize, usize) = (5, 36);
/// A rule that promises less is not worth a lap.
const LEAST_PROMISE: f64 = 0.3;
/// How far a sign must be trusted if no similar case shows it too: as a rule's first, and as a further one.
const LEAST_TRUST: (f64, f64) = (0.5, 0.75);
const OTHER_SIGNS: usize = 2;
/// So many other cases show a kind or a command not by chance, even if they differ in all else.
const MANY_CASES: usize = 4;

const PROCESS_EVENTS: &[&str] = &["1", "4688"];
/// The events that record a command, and the field that holds it.
const COMMAND_FIELDS: [(&[&str], &str); 4] = [
    (PROCESS_EVENTS, "CommandLine"),
    (&["4104"], "ScriptBlockText"),
    (&["4103"], "Payload"),
    (&["800"], "Data"),
];

/// What a rule looks for: a kind of event, and at most two terms.
pub(super) struct Sign<'a> {
    pub kind: &'a Kind,
    pub terms: Vec<Condition>,
    pub matched: Vec<&'a Sighting>,
}

impl Sign<'_> {
    /// A cmdlet is the same act whichever log shows it, so it gets a selection for each.
    pub(super) fn selections(&self) -> Vec<Vec<Condition>> {
        let id = |text: &&str| Condition {
            field: "EventID".to_owned(),
            position: Position::Whole,
            text: (*text).to_owned(),
        };
        let select = |ids: &[&str], terms: &[Condition]| {
            Vec::from_iter(ids.iter().map(id).chain(terms.iter().cloned()))
        };
        match (self.cmdlet(), self.kind) {
            (Some(term), _) => Vec::from_iter(COMMAND_FIELDS.map(|(ids, field)| {
                select(
                    ids,
                    &[Condition {
                        field: field.to_owned(),
                        ..term.clone()
                    }],
                )
            })),
            (None, Kind::Process) => vec![select(PROCESS_EVENTS, &self.terms)],
            (None, Kind::Other(anchors)) => vec![[&anchors[..], &self.terms].concat()],
        }
    }

    fn cmdlet(&self) -> Option<&Condition> {
        match self.terms.as_slice() {
            [term] if self.kind.is_command() && prior::is_cmdlet(term) => Some(term),
            _ => None,
        }
    }
}

impl fmt::Display for Sign<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(term) = self.cmdlet() {
            return write!(formatter, "cmdlet {}", term.text);
        }
        let noun = match self.kind {
            Kind::Process => None,
            Kind::Other(anchors) => anchors.iter().find(|anchor| anchor.field != "Channel"),
        };
        match noun {
            Some(anchor) if anchor.field == "EventID" => {
                write!(formatter, "event {}", anchor.text)?
            }
            Some(anchor) => formatter.write_str(&anchor.text)?,
            None => formatter.write_str("process")?,
        }
        let mut tests = ["with", "and"].iter().zip(&self.terms);
        tests.try_for_each(|(joint, term)| {
            write!(
                formatter,
                " {joint} {} {}",
                term.field,
                term.text.trim_start_matches('\\')
            )
        })
    }
}

struct Candidate<'a> {
    sign: Sign<'a>,
    claim: Claim,
    /// It is sound enough to be a further sign of another's rule.
    may_join: bool,
    promise: f64,
}

/// The YAML of rules for the marks of missed techniques, the most promising first.
pub(super) fn marked_rules(study: &Study) -> Vec<String> {
    let mut ranked = Vec::new();
    for seed in study.failing().flat_map(|case| study.seeds(case)) {
        let marks = seed.excerpt.marks.iter();
        for mark in marks.filter(|mark| study.cases[seed.case].misses(&mark.technique)) {
            let mut tests = study.terms(seed).into_iter().map(Some).chain([None]);
            let Some(term) = tests.find(|term| test_name(term.as_ref()) == mark.test) else {
                continue;
            };
            let peers = study.peers(seed);
            let sign = Sign {
                kind: &seed.kind,
                matched: term
                    .as_ref()
                    .map_or(peers.clone(), |term| passing(&peers, term)),
                terms: Vec::from_iter(term),
            };
            // A word that many cases hold, and a few in this field, is somebody's name for something.
            let is_chance = |term: &Condition| {
                prior::is_telling(term)
                    && prior::holders(term, &seed.excerpt).is_none()
                    && mark.cases <= MANY_CASES
            };
            if prior::is_behaviour(sign.kind, &sign.terms) && !sign.terms.iter().any(is_chance) {
                let claim = Claim::of_mark(study, mark, &sign);
                // The number of cases decides, and the better word among equals.
                let promise = claim.gain + sign.terms.first().map_or(1.0, prior::weight);
                ranked.push((promise, claim.rule(&[&sign])));
            }
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, yaml)| yaml).collect()
}

/// The YAML of rules that rest on this case and the few that are shown beside it, likewise.
pub(super) fn rules(study: &Study, case: usize) -> Vec<String> {
    if !study.cases[case].is_one_act() {
        return Vec::new();
    }
    let mut ranked = Vec::new();
    for (place, seed) in study.seeds(case).enumerate() {
        let peers = study.peers(seed);
        for sign in signs(study, seed, &peers) {
            if let Some(claim) = Claim::of(study, seed, &sign, &peers) {
                let trust = trust(study, seed, &sign);
                // The request puts a case's most telling events first.
                let promise = claim.gain * trust / (1.0 + 0.06 * place as f64);
                let others: Vec<_> = cases_of(&sign.matched)
                    .into_iter()
                    .filter(|&other| other != case)
                    .collect();
                let is_shared = others.len() >= MANY_CASES
                    && sign.terms.iter().all(prior::names_a_command)
                    || others
                        .iter()
                        .any(|&other| study.cases[case].resembles(&study.cases[other]));
                if is_shared || trust >= LEAST_TRUST.0 {
                    // Whatever else ran on one host that day is no sign of the attack.
                    let is_to_the_point = sign
                        .terms
                        .iter()
                        .any(|term| is_echo(term, &study.cases[case]));
                    let may_join =
                        is_shared && trust >= 0.4 || trust >= LEAST_TRUST.1 && is_to_the_point;
                    ranked.push(Candidate {
                        sign,
                        claim,
                        may_join,
                        promise,
                    });
                }
            }
        }
    }
    ranked.sort_by(|a, b| b.promise.total_cmp(&a.promise));
    // Rules that cover the same cases tend to share a fate, so only two of them are worth a lap.
    let mut tried = BTreeMap::new();
    let is_fresh = |best: &&Candidate| {
        *tried
            .entry(cases_of(&best.sign.matched))
            .and_modify(|count| *count += 1)
            .or_insert(1)
            <= 2
    };
    let promising = ranked
        .iter()
        .take_while(|best| best.promise >= LEAST_PROMISE)
        .filter(is_fresh);
    promising
        .flat_map(|best| {
            [
                best.claim.rule(&with_other_signs(best, &ranked)),
                best.claim.rule(&[&best.sign]),
            ]
        })
        .collect()
}

/// Once one sign covers a case, no other gains anything there. Yet the next case may show only the
/// other, so a rule takes the case's further signs along.
fn with_other_signs<'a>(best: &'a Candidate, ranked: &'a [Candidate]) -> Vec<&'a Sign<'a>> {
    let mut signs = vec![&best.sign];
    for other in ranked
        .iter()
        .filter(|other| other.may_join && other.claim.supports(&best.claim))
    {
        let overlaps = |taken: &&Sign| {
            let is_inside =
                |a: &Condition, b: &Condition| b.text.contains(a.text.trim_start_matches('\\'));
            let shares_a_word = taken.terms.iter().any(|a| {
                other
                    .sign
                    .terms
                    .iter()
                    .any(|b| is_inside(a, b) || is_inside(b, a))
            });
            (taken.kind == other.sign.kind || taken.cmdlet().and(other.sign.cmdlet()).is_some())
                && (taken.terms.is_empty() || other.sign.terms.is_empty() || shares_a_word)
        };
        if signs.len() <= OTHER_SIGNS && !signs.iter().any(overlaps) {
            signs.push(&other.sign);
        }
    }
    signs
}

/// The seed's kind alone, with each of its terms, and with each pair of its best terms.
fn signs<'a>(study: &Study, seed: &'a Sighting, peers: &[&'a Sighting]) -> Vec<Sign<'a>> {
    let (kind, own) = (&seed.kind, &study.cases[seed.case]);
    let single = |term: Condition| Sign {
        kind,
        matched: passing(peers, &term),
        terms: vec![term],
    };
    let mut all: Vec<_> = study
        .terms(seed)
        .into_iter()
        .chain(echoes(seed, own))
        .map(single)
        .collect();
    let is_ally = |case: &Case| {
        case.verdict == own.verdict
            && own
                .techniques()
                .first()
                .is_none_or(|technique| case.accepts(technique))
    };
    let merit = |sign: &Sign| {
        let allies = cases_of(&sign.matched)
            .into_iter()
            .filter(|&case| is_ally(&study.cases[case]))
            .count();
        let rarity = if prior::holders(&sign.terms[0], &seed.excerpt).is_some() {
            1.5
        } else {
            1.0
        };
        rarity * prior::weight(&sign.terms[0]) * (allies as f64).sqrt()
    };
    all.sort_by_cached_key(|sign| (-1e6 * merit(sign)) as i64);
    let mut pairs = Vec::new();
    for (index, first) in all.iter().enumerate().take(PAIRED_TERMS.0) {
        for second in &all[index + 1..all.len().min(PAIRED_TERMS.1)] {
            let matched = passing(&first.matched, &second.terms[0]);
            let is_one_list = [first, second]
                .iter()
                .all(|sign| sign.terms[0].position == Position::Whole)
                && first.terms[0].field == second.terms[0].field;
            if matched.len() < first.matched.len().min(second.matched.len()) && !is_one_list {
                pairs.push(Sign {
                    kind,
                    terms: [first.terms.clone(), second.terms.clone()].concat(),
                    matched,
                });
            }
        }
    }
    all.extend(pairs);
    if seed.excerpt.get("EventID").is_some() && *kind != Kind::Process {
        all.push(Sign {
            kind,
            terms: Vec::new(),
            matched: peers.to_vec(),
        });
    }
    all
}

/// The words of the case's techniques that the event holds, such as `service` in `New-Service`.
fn echoes(seed: &Sighting, own: &Case) -> Vec<Condition> {
    let mut echoes = Vec::new();
    for (name, value) in seed
        .excerpt
        .fields
        .iter()
        .filter(|(name, _)| role(name) == Role::Content)
    {
        let value = value.to_lowercase();
        let echo = |stem: &String| Condition {
            field: seed.excerpt.rule_name(name).to_owned(),
            position: Position::Inside,
            text: stem.clone(),
        };
        echoes.extend(
            own.stems
                .iter()
                .filter(|stem| value.contains(*stem))
                .map(echo),
        );
    }
    echoes
}

pub(super) fn is_echo(term: &Condition, own: &Case) -> bool {
    let text = term.text.to_lowercase();
    own.stems.iter().any(|stem| text.contains(stem))
}

/// How far the gain on these cases is expected to carry over to others.
fn trust(study: &Study, seed: &Sighting, sign: &Sign) -> f64 {
    let support = cases_of(&sign.matched).len();
    let weight = |term: &Condition| {
        let echo = if is_echo(term, &study.cases[seed.case]) {
            1.4
        } else {
            1.0
        };
        // A rare word that also stands in cases which the sign misses has other uses.
        let focus = prior::holders(term, &seed.excerpt).map_or(0.7, |holders| {
            0.7 + 0.3 * (support as f64 / holders as f64).min(1.0)
        });
        prior::weight(term)
            * echo
            * focus
            * if prior::is_typed(&seed.excerpt) {
                1.0
            } else {
                0.6
            }
    };
    match sign.terms.as_slice() {
        [] if prior::is_everyday(sign.kind) => 0.7,
        [] => 1.0,
        [term] => weight(term),
        terms => 0.85 * terms.iter().map(weight).sum::<f64>() / terms.len() as f64,
    }
}
