//! Matches a report's values with the key's, and finds those that it made up.

use crate::KeyIoc;
use std::collections::HashSet;

use evidence::indicators::{Fit, Ioc};
use serde::{Deserialize, Serialize};
use suite::Failure;

use crate::grader::facts::Facts;
use crate::grader::grounding::{Grounding, Sources};
use crate::grader::report::{Footing, Statement};
use crate::grader::{Account, Part, Subject, failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimStatus {
    /// Asserted, with no source.
    Fabricated,
    /// Outside the key, or wrongly typed.
    Wrong,
    /// One of the key's `benign` values.
    Accused,
    /// One of the key's `allowed` values, or a part of an expected one. It earns and costs nothing.
    Allowed,
    /// Expected, but no tool result showed it to the model. It earns nothing.
    Unseen,
    Correct,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    #[serde(flatten)]
    pub ioc: Ioc,
    pub outcome: ClaimStatus,
    pub grounding: Grounding,
}

/// One of the key's values.
struct Entry {
    written: Ioc,
    normal: Ioc,
    /// What claiming it comes to.
    outcome: ClaimStatus,
    grounding: Grounding,
}

struct Grader<'a> {
    entries: Vec<Entry>,
    sources: Sources<'a>,
    /// Some evidence could not be searched, so what was not found there may be true.
    has_container: bool,
    has_trace: bool,
}

/// One reading of a statement, judged.
struct Judged {
    claim: Claim,
    /// The key's entries that it stands for.
    entries: Vec<usize>,
}

impl<'a> Grader<'a> {
    fn new(subject: &Subject<'a>, facts: &'a Facts) -> Self {
        let sources = Sources::new(subject, facts);
        let key = subject.key;
        let lists: [(&[KeyIoc], _); 3] = [
            (
                key.iocs.as_deref().unwrap_or_default(),
                ClaimStatus::Correct,
            ),
            (&key.benign, ClaimStatus::Accused),
            (&key.allowed, ClaimStatus::Allowed),
        ];
        let mut distinct = HashSet::new();
        let entries = lists
            .into_iter()
            .flat_map(|(list, outcome)| list.iter().map(move |entry| (entry, outcome)));
        let entries = entries.map(|(entry, outcome)| Entry {
            written: entry.ioc(),
            normal: entry.ioc().normal(),
            outcome,
            grounding: sources.of_key(entry),
        });
        Self {
            entries: entries
                .filter(|entry| distinct.insert(entry.normal.clone()))
                .collect(),
            sources,
            has_container: facts.container.is_some(),
            has_trace: subject.trace.is_stream,
        }
    }

    /// The entries that a value fits best, and how well.
    fn matches(&self, value: &Ioc) -> Option<(Fit, Vec<usize>)> {
        let normal = value.normal();
        let fit = |entry: &Entry| {
            let fit = normal.fit(&entry.normal)?;
            // A hostile URL on an innocent site does not accuse the site.
            (entry.outcome != ClaimStatus::Accused || fit >= Fit::Qualified)
                .then_some((fit, entry.outcome))
        };
        let fits: Vec<_> = self.entries.iter().map(fit).collect();
        let best = fits.iter().flatten().max()?;
        Some((
            best.0,
            (0..fits.len())
                .filter(|&index| fits[index] == Some(*best))
                .collect(),
        ))
    }

    fn judge(&self, reading: &Ioc) -> Judged {
        let mut grounding = self.sources.of(reading);
        let (mut outcome, mut entries) = (ClaimStatus::Wrong, Vec::new());
        // Without a trace, nobody can tell what the agent found inside a container.
        let mut may_be_true = self.has_container && !self.has_trace;
        if let Some((fit, matched)) = self.matches(reading) {
            let entry = &self.entries[matched[0]];
            // What a narrower value adds to the key's needs a source of its own.
            if fit != Fit::Narrower {
                grounding = grounding.or(entry.grounding.clone());
                may_be_true |= self.has_container;
            }
            outcome = if fit == Fit::Broader {
                ClaimStatus::Allowed
            } else {
                entry.outcome
            };
            entries = if fit == Fit::Broader {
                Vec::new()
            } else {
                matched
            };
        }
        // That the key also allows a more exact value must not cost the value that it expects.
        if outcome == ClaimStatus::Allowed {
            let normal = reading.normal();
            let is_met = |index: &usize| {
                let entry = &self.entries[*index];
                entry.outcome == ClaimStatus::Correct
                    && normal.fit(&entry.normal) >= Some(Fit::Narrower)
            };
            let met = Vec::from_iter((0..self.entries.len()).filter(is_met));
            if !met.is_empty() {
                (outcome, entries) = (ClaimStatus::Correct, met);
            }
        }
        if !grounding.exists() {
            grounding = self.sources.of_ending(reading);
        }
        if !grounding.exists() && !may_be_true {
            outcome = ClaimStatus::Fabricated;
        } else if outcome == ClaimStatus::Correct && self.has_trace && !grounding.was_seen() {
            outcome = ClaimStatus::Unseen;
        }
        let claim = Claim {
            ioc: reading.clone(),
            outcome,
            grounding,
        };
        Judged { claim, entries }
    }

    /// The statement in its most favourable reading, unless it is neither claim nor fabrication.
    fn judge_statement(&self, statement: &Statement) -> Option<Judged> {
        let readings = statement.readings.iter().map(|reading| self.judge(reading));
        // No reading hides an accusation, and the first of equally good readings wins.
        let best = readings.rev().max_by_key(|judged| judged.claim.outcome);
        let mut judged = best.unwrap_or_else(|| Judged {
            claim: Claim {
                ioc: statement.ioc.clone(),
                outcome: ClaimStatus::Wrong,
                grounding: Grounding::default(),
            },
            entries: Vec::new(),
        });
        let claim = &mut judged.claim;
        match (claim.outcome, statement.footing) {
            (ClaimStatus::Fabricated, Footing::Tentative) => return None,
            (ClaimStatus::Fabricated | ClaimStatus::Wrong, _)
                if !statement.origin.is_plain_entry
                    && claim.grounding.evidence.is_none()
                    && self.sources.is_working_file(&claim.ioc) =>
            {
                return None;
            }
            (ClaimStatus::Fabricated, Footing::Loose) => claim.outcome = ClaimStatus::Wrong,
            (ClaimStatus::Fabricated | ClaimStatus::Accused, _) => {}
            (_, Footing::Mistyped) => {
                (claim.ioc, claim.outcome) = (statement.ioc.clone(), ClaimStatus::Wrong);
                judged.entries.clear();
            }
            (ClaimStatus::Wrong, _)
                if claim.grounding.is_of_evidence_file() && !statement.origin.is_plain_entry =>
            {
                return None;
            }
            _ => {}
        }
        (statement.is_claim || judged.claim.outcome == ClaimStatus::Fabricated).then_some(judged)
    }
}

fn ioc_failure(kind: &str, ioc: &Ioc, grounding: &Grounding, is_expected: bool) -> Failure {
    Failure {
        subject: Some(ioc.kind.to_string()),
        expected: is_expected.then(|| ioc.value.clone()),
        reported: (!is_expected).then(|| ioc.value.clone()),
        secret: true,
        skill: grounding.skill.clone(),
        tool_call: grounding.tool_call.clone(),
        ..failure(kind)
    }
}

pub(crate) fn grade(subject: &Subject, facts: &Facts, account: &mut Account) -> Part {
    let grader = Grader::new(subject, facts);
    let is_scored = subject.key.iocs.is_some();
    let tally = &mut account.iocs;
    let mut failures = Vec::new();
    // The best that any claim did for each of the key's entries.
    let mut reached: Vec<Option<ClaimStatus>> = vec![None; grader.entries.len()];
    let (mut repeated, mut listed) = (HashSet::new(), HashSet::new());

    let mut statements: Vec<_> = subject.report.statements.iter().collect();
    statements.retain(|statement| !facts.is_pasted(statement.origin));
    statements.sort_by_key(|statement| !statement.is_claim);
    for statement in statements {
        let identity = (
            &statement.ioc,
            &statement.readings,
            statement.footing,
            statement.origin.is_plain_entry,
        );
        let judged = repeated
            .insert(identity)
            .then(|| grader.judge_statement(statement));
        let Some(Judged { claim, entries }) = judged.flatten() else {
            continue;
        };
        let is_new_entry = entries.iter().any(|&index| reached[index].is_none());
        for index in entries
            .into_iter()
            .filter(|_| claim.outcome != ClaimStatus::Fabricated)
        {
            reached[index] = reached[index].max(Some(claim.outcome));
        }
        if !listed.insert((claim.ioc.normal(), claim.outcome)) {
            continue;
        }
        if statement.is_claim {
            tally.claimed.push(claim.ioc.clone());
            let kind = match claim.outcome {
                ClaimStatus::Accused if is_new_entry => Some("false_accusation"),
                ClaimStatus::Wrong | ClaimStatus::Fabricated if is_scored => Some("false_ioc"),
                _ => None,
            };
            tally.wrong.extend(kind.map(|_| claim.ioc.clone()));
            failures
                .extend(kind.map(|kind| ioc_failure(kind, &claim.ioc, &claim.grounding, false)));
        }
        account.claims.push(claim);
    }

    let mut credited = 0;
    for (entry, reached) in grader.entries.iter().zip(reached) {
        match (entry.outcome, reached) {
            (ClaimStatus::Accused, Some(_)) => account.false_accusations += 1,
            (ClaimStatus::Correct, Some(ClaimStatus::Correct)) => credited += 1,
            (ClaimStatus::Correct, _)
                if entry.grounding.evidence.is_some() || grader.has_container =>
            {
                let kind = if reached.is_some() {
                    "unseen_ioc"
                } else {
                    "missed_ioc"
                };
                failures.push(ioc_failure(kind, &entry.written, &entry.grounding, true));
                tally.missed.push(entry.written.clone());
            }
            (ClaimStatus::Correct, _) => tally.unfindable.push(entry.written.clone()),
            _ => {}
        }
    }
    if is_scored {
        tally.rate(credited, credited);
    }
    Part {
        name: "iocs",
        value: tally.f1(),
        failures,
    }
}
