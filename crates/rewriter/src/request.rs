//! What a rewriter is shown: failures, cases that pass, and the edits already rejected.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};
use blamer::{Blame, ClusterKey, Observation};
use suite::config::Objective;
use suite::key::Answer;
use suite::request::{Brief, Broken, Example, FailureExample, Fault, Goal, Rejected};
use suite::{Artifacts, Case, Digest, Failure, Request, excerpt, markdown, text};

use crate::Rewriter;
use crate::rewrite::labelled_cases;
use crate::selector::{self, Candidate, IN_DEPTH, Selection, Selector};

const PASSING: usize = 4;

const REJECTED: usize = 30;
const LABELS: usize = 100;
/// The most bytes that a request holds beside the file and the excerpts of evidence.
const MAX_BYTES: usize = 100_000;
/// The bytes for each of the first failures, for any other case, and for the lists around them.
const FAILURE_BYTES: [usize; 3] = [24_000, 12_000, 12_000];
const CASE_BYTES: usize = 4_000;
const REJECTED_BYTES: usize = 12_000;
const BRIEF_BYTES: usize = 6_000;
/// The cases among which those to show are picked. Each is compared with every other, and has its
/// evidence read.
const MAX_CANDIDATES: usize = 1000;

/// What earlier laps did at the blamed artifact.
#[derive(Debug, Clone, Default)]
pub struct Earlier {
    /// Oldest first.
    pub rejected: Vec<Rejected>,
    /// How many laps have blamed this cluster there and kept nothing.
    pub attempts: usize,
    /// How often each case has been shown as a failure.
    pub shown: HashMap<String, usize>,
    /// A run that passed, by its train case, under any version of the instructions.
    pub passed: HashMap<String, Digest>,
    /// Most of the blamed failures are kept from the rewriter, so that its edit can be tried on them.
    pub holds_back: bool,
}

impl Rewriter<'_> {
    /// `observations` are the train runs that were blamed.
    pub fn request(
        &self,
        artifacts: &Artifacts,
        blame: &Blame,
        observations: &[Observation],
        earlier: &Earlier,
    ) -> Result<Request> {
        let content = artifacts
            .text(&blame.artifact)
            .with_context(|| format!("there is no artifact {}", blame.artifact))?;
        let candidates = self.candidates(blame, observations, earlier)?;
        let runs = Vec::from_iter(candidates.iter().map(|it| it.run));
        // A skill that did not load needs to see the sources that its description leaves out.
        let description =
            markdown::description(&content).filter(|_| blame.section != blamer::DESCRIPTION);
        let has_taken_turns =
            !earlier.shown.is_empty() && candidates.iter().all(|it| it.case.evidence.is_none());
        let skipped = if has_taken_turns { 0 } else { earlier.attempts };
        let best = blame
            .others
            .iter()
            .filter_map(|id| runs.iter().position(|run| run.run == *id));
        let passing = Vec::from_iter(best.take(PASSING));
        let selection = Selection {
            candidates: &candidates,
            passing: &passing,
            description: description.as_deref(),
            skipped,
            mask: &|it| self.mask(it),
        };
        let mut chosen = match self.suite.registry.get::<Box<dyn Selector>>() {
            Some(selector) if candidates.iter().any(|it| it.case.evidence.is_some()) => {
                selector.select(&selection)?
            }
            _ => selector::in_order(
                &selection,
                if earlier.holds_back {
                    blame.to_show()
                } else {
                    IN_DEPTH
                },
            ),
        };
        let caps = self.suite.config.edits;
        let labels: BTreeSet<_> = labelled_cases(self.suite, &self.labels)
            .map(|(_, it)| it)
            .collect();
        let mut request = Request {
            goal: blame.goal,
            artifact: blame.artifact.clone(),
            section: blame.section.clone(),
            reasons: blame
                .reasons
                .iter()
                .map(|reason| self.mask(reason))
                .collect(),
            labels: labels
                .into_iter()
                .filter(|it| it.len() <= 80)
                .take(LABELS)
                .collect(),
            // Where cost is the aim, one edit may condense or delete all of the file.
            max_changed_lines: caps.max_changed_lines
                + match (self.suite.config.objective, blame.goal) {
                    (Objective::Cost, Goal::Shorten) => content.lines().count(),
                    _ => 0,
                },
            // A file that is already over the cap may still be edited, but may not grow.
            max_bytes: caps.max_bytes.max(content.len()),
            ..Request::default()
        };
        // Escapes and long lists can pass the allowances, so those shrink until the whole fits.
        for shrink in [1, 2, 4, 8, 16, 32] {
            (request.failures, request.passing) = Default::default();
            for (rank, (place, _)) in chosen.iter().enumerate() {
                let (run, candidate) = (runs[*place], &candidates[*place]);
                let failure = run.failures.iter().find(|failure| {
                    candidate.is_blamed && blame.cluster == Some(ClusterKey::of(run, failure))
                });
                let bytes = FAILURE_BYTES.get(rank).filter(|_| failure.is_some());
                let bytes = bytes.unwrap_or(&CASE_BYTES) / shrink;
                let mut example = self.example(run, candidate.case, bytes);
                // A look-alike is there for its events, and its trace would only add bulk.
                if rank < IN_DEPTH || blame.others.iter().take(PASSING).any(|id| *id == run.run) {
                    let passed = observations
                        .iter()
                        .find(|it| it.case == run.case && it.score >= 1.0);
                    let passed = passed
                        .map(|it| it.run)
                        .or(earlier.passed.get(&run.case).copied());
                    self.narrate(&mut example, run, failure, passed, bytes)?;
                }
                match failure {
                    Some(failure) => request.failures.push(self.failure(failure, example, bytes)),
                    None => request.passing.push(example),
                }
            }
            request.rejected = self.rejected(&earlier.rejected, REJECTED_BYTES / shrink);
            request.other_instructions = briefs(artifacts, &blame.artifact, BRIEF_BYTES / shrink);
            if serde_json::to_vec(&request)?.len() <= MAX_BYTES {
                break;
            }
        }
        let failures = request.failures.iter_mut().map(|it| &mut it.example);
        for example in failures.chain(&mut request.passing) {
            let mut own = chosen
                .iter_mut()
                .filter(|(place, _)| runs[*place].case == example.case);
            example.evidence = own
                .next()
                .map(|(_, excerpts)| std::mem::take(excerpts))
                .unwrap_or_default();
        }
        Ok(Request { content, ..request })
    }

    /// The latest edits. The rule miner knows its earlier edits by their whole diffs.
    fn rejected(&self, all: &[Rejected], bytes: usize) -> Vec<Rejected> {
        let latest = &all[all.len().saturating_sub(REJECTED)..];
        if self.spec().traits.is_built_in {
            return latest.to_vec();
        }
        let each = (bytes / latest.len().max(1)).min(4000);
        let shorten = |edit: &Rejected| {
            let broken = |(rank, it): (usize, &Broken)| Broken {
                case: it.case.clone(),
                prompt: self.excerpt(&it.prompt, if rank < 3 { each / 12 } else { 0 }),
                reported: self.excerpt(&it.reported, if rank < 3 { each / 12 } else { 0 }),
            };
            Rejected {
                diff: excerpt::ends(&edit.diff, each.max(400)),
                reason: text::clip(&edit.reason, 300),
                broke: edit.broke.iter().take(8).enumerate().map(broken).collect(),
            }
        };
        latest.iter().map(shorten).collect()
    }

    /// One run of each train case: the blamed ones first, in the blamer's order.
    fn candidates<'a>(
        &'a self,
        blame: &Blame,
        observations: &'a [Observation],
        earlier: &Earlier,
    ) -> Result<Vec<Candidate<'a>>> {
        let by_id: HashMap<_, _> = observations.iter().map(|run| (run.run, run)).collect();
        let named = blame.failing.iter().chain(&blame.others);
        let mut cases = HashSet::new();
        let mut runs: Vec<_> = (named.filter_map(|id| by_id.get(id).copied()))
            .chain(observations)
            .filter(|run| cases.insert(&run.case))
            .collect();
        let failing: HashSet<_> = blame.failing.iter().collect();
        let others: HashSet<_> = blame.others.iter().collect();
        let blamed = runs.partition_point(|run| failing.contains(&run.run));
        // Failures take turns. Those with evidence do so by what it holds, in the selector.
        let has_evidence = |run: &&Observation| {
            self.suite
                .case(&run.case)
                .is_some_and(|it| it.evidence.is_some())
        };
        if !runs[..blamed].iter().any(has_evidence) {
            runs[..blamed].sort_by_key(|run| earlier.shown.get(&run.case));
        }
        thin(&mut runs, blamed);
        let candidate = |run: &'a Observation| {
            let case = self
                .suite
                .case(&run.case)
                .with_context(|| format!("the suite has no case {}", run.case))?;
            Ok(Candidate {
                case,
                run,
                is_reached: failing.contains(&run.run) || others.contains(&run.run),
                is_blamed: failing.contains(&run.run),
            })
        };
        runs.into_iter().map(candidate).collect()
    }

    fn failure(&self, failure: &Failure, example: Example, bytes: usize) -> FailureExample {
        let show = |value: &String| match failure.secret {
            true => format!("<{}>", failure.subject.as_deref().unwrap_or("masked")),
            false => self.excerpt(value, (bytes / 10).min(1500)),
        };
        FailureExample {
            kind: failure.kind.clone(),
            expected: failure.expected.as_ref().map(show),
            reported: failure.reported.as_ref().map(show),
            example,
        }
    }

    fn example(&self, run: &Observation, case: &Case, bytes: usize) -> Example {
        let answer = case.key.answer.as_ref().and_then(Answer::reply);
        Example {
            case: case.id.clone(),
            prompt: self.excerpt(&case.prompt, (bytes / 4).min(4000)),
            answer: answer.map(|answer| self.excerpt(&answer, bytes / 10)),
            score: run.score,
            key: self
                .suite
                .registry
                .all::<Box<dyn Selector>>()
                .flat_map(|it| it.key_fields(&case.key))
                .collect(),
            faults: run
                .failures
                .iter()
                .map(|failure| Fault {
                    kind: failure.kind.clone(),
                    subject: failure.subject.clone(),
                })
                .collect(),
            ..Example::default()
        }
    }
}

/// The other files, the one that is always loaded first.
fn briefs(artifacts: &Artifacts, edited: &str, bytes: usize) -> Vec<Brief> {
    let mut paths: Vec<_> = artifacts
        .editable()
        .filter(|path| *path != edited)
        .collect();
    paths.sort_by_cached_key(|path| {
        (
            artifacts.loading(path) != suite::Loading::Always,
            path.matches('/').count(),
        )
    });
    paths.truncate(bytes / 150);
    let each = bytes / paths.len().max(1);
    let brief = |path: &str| {
        let mut whole = artifacts.text(path).unwrap_or_default();
        if whole.len() > each {
            let sections = markdown::sections(&whole);
            let share = (each / (sections.len() + 1)).max(40);
            let openings = sections
                .iter()
                .map(|it| text::clip(whole[it.range.clone()].trim(), share));
            whole = Vec::from_iter(markdown::description(&whole).into_iter().chain(openings))
                .join("\n");
        }
        Brief {
            artifact: path.to_owned(),
            summary: text::clip(&crate::leaks::redact(&whole), each),
        }
    };
    paths.into_iter().map(brief).collect()
}

/// Cuts runs, of which the first are `blamed`, down to the limit. Either sort may fill half of it.
fn thin<T>(runs: &mut Vec<T>, blamed: usize) {
    let room = MAX_CANDIDATES - (runs.len() - blamed).min(MAX_CANDIDATES / 2);
    runs.drain(room.min(blamed)..blamed);
    runs.truncate(MAX_CANDIDATES);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_suite_keeps_cases_of_both_sorts_and_a_small_one_keeps_all() {
        for (given, kept) in [
            ([900, 100], [900, 100]),
            ([5000, 100], [900, 100]),
            ([3, 5000], [3, 997]),
            ([5000, 5000], [500, 500]),
        ] {
            let sorts =
                |[blamed, rest]: [usize; 2]| [vec![true; blamed], vec![false; rest]].concat();
            let mut runs = sorts(given);
            thin(&mut runs, given[0]);
            assert_eq!(runs, sorts(kept));
        }
    }
}
