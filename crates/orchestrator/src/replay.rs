//! `ledger verify --replay`: every score from its stored trace, and every decision from its scores.

use std::collections::{BTreeMap, BTreeSet};

use crate::journal::{History, Loop, RULES};
use anyhow::{Context, Result, bail};
use gate::{Measure, Micro};

use ledger::{Fault, Row};
use rayon::prelude::*;
use scorer::Scorer;

use suite::{Case, Digest, Run, Store};

use crate::project::locked_cases;

/// What a replay found.
pub struct Replayed {
    pub faults: Vec<Fault>,
    /// The rows that another version of the rules decided, by that version.
    pub other_rules: BTreeMap<u32, Vec<u64>>,
}

/// What a row says of one run.
struct Recorded<'a> {
    row: u64,
    rules: u32,
    arm: &'a str,
    case: usize,
    measure: &'a Measure,
}

struct Replay {
    store: Store,
    scorer: Scorer,
    registry: suite::Registry,
}

/// Recomputes the rows' scores and decisions, and gives those that come out otherwise.
pub fn replay(suite: &suite::Suite, rows: &[Row]) -> Result<Replayed> {
    let history = History::of(rows)?;

    let store = suite.store()?;
    let replay = Replay {
        scorer: Scorer::open(suite, &store)?,
        registry: suite.registry.clone(),
        store,
    };
    let mut faults = Vec::new();
    for past in &history.loops {
        faults.extend(replay.scores_of(past)?);
        faults.extend(decisions_of(past));
    }
    for scored in &history.scores {
        let cases = replay.cases(scored.lock)?;
        let by_id: std::collections::HashMap<_, _> =
            cases.iter().map(|case| (&case.id, case)).collect();
        let check = |recorded: &crate::journal::ScoredRun| {
            let run = replay.run(recorded.run)?;
            let case = by_id
                .get(&run.case)
                .context("a scored run is of no known case")?;
            let cause = match replay.measure(case, &run, scored.rules) {
                Ok(Some(again)) if again.score != recorded.score => {
                    differs(&run, recorded.score, again.score)
                }
                Ok(_) => return Ok(None),
                Err(error) => format!("{error:#}"),
            };
            Ok(Some(Fault {
                row: scored.row,
                cause,
            }))
        };
        faults.extend(
            scored
                .runs
                .par_iter()
                .filter_map(|recorded| check(recorded).transpose())
                .collect::<Result<Vec<_>>>()?,
        );
    }
    faults.sort_by_key(|fault| fault.row);
    Ok(Replayed {
        faults,
        other_rules: other_rules(&history),
    })
}

/// The rows that another version of the rules decided, by that version.
fn other_rules(history: &History) -> BTreeMap<u32, Vec<u64>> {
    let laps = history
        .loops
        .iter()
        .flat_map(|it| &it.laps)
        .map(|it| (it.rules, it.row));
    let certificates = history
        .loops
        .iter()
        .flat_map(|it| &it.certificates)
        .map(|it| (it.rules, it.row));
    let scores = history.scores.iter().map(|it| (it.rules, it.row));
    let mut rows: BTreeMap<u32, Vec<u64>> = BTreeMap::new();
    for (rules, row) in BTreeSet::from_iter(laps.chain(certificates).chain(scores)) {
        rows.entry(rules).or_default().push(row);
    }
    rows.remove(&RULES);
    rows
}

fn differs(run: &Run, recorded: Micro, again: Micro) -> String {
    format!(
        "run {} of case {} is recorded with the score {}, and its trace scores {}, or differs in a part",
        run.id.short(),
        run.case,
        recorded.value(),
        again.value()
    )
}

impl Replay {
    fn absent(&self, what: String) -> anyhow::Error {
        anyhow::anyhow!(
            "cannot replay: the stored traces are absent ({what} is not in {}); copy that folder from the machine that ran the loop, or replay only later rows with --since ROW",
            self.store.root().display()
        )
    }

    fn cases(&self, lock: Digest) -> Result<Vec<Case>> {
        locked_cases(&self.store, lock, &self.registry)?
            .ok_or_else(|| self.absent(format!("the copy of the keys of lock {}", lock.short())))
    }

    fn run(&self, id: Digest) -> Result<Run> {
        match self.store.run(id)? {
            Some(run) if self.store.blob_path(run.trace).exists() => Ok(run),
            _ => bail!(self.absent(format!("run {}", id.short()))),
        }
    }

    /// None under other rules than today's, when only the trace can be checked.
    fn measure(&self, case: &Case, run: &Run, rules: u32) -> Result<Option<Measure>> {
        self.store.blob(run.trace)?;
        (rules == RULES)
            .then(|| Ok(Measure::from(&self.scorer.replay(case, run)?)))
            .transpose()
    }

    fn scores_of(&self, past: &Loop) -> Result<Vec<Fault>> {
        let cases = self.cases(past.started.lock)?;
        let by_id: std::collections::HashMap<_, _> =
            cases.iter().map(|case| (&case.id, case)).collect();
        let check = |recorded: &Recorded<'_>| {
            let run = self.run(recorded.measure.run.parse()?)?;
            let case = past
                .started
                .plan
                .cases
                .get(recorded.case)
                .and_then(|case| by_id.get(&case.id));
            let scored =
                |measure: &Measure| (measure.score, measure.parts.clone(), measure.faults.clone());
            let cause = match case
                .filter(|case| case.id == run.case && run.artifacts.to_string() == recorded.arm)
                .map(|case| self.measure(case, &run, recorded.rules))
            {
                Some(Ok(Some(again))) if scored(&again) != scored(recorded.measure) => {
                    differs(&run, recorded.measure.score, again.score)
                }
                Some(Ok(_)) => return Ok(None),
                Some(Err(error)) => format!("{error:#}"),
                None => format!(
                    "run {} is of another case or arm than the row says",
                    run.id.short()
                ),
            };
            Ok(Some(Fault {
                row: recorded.row,
                cause,
            }))
        };
        recorded_runs(past)
            .par_iter()
            .filter_map(|recorded| check(recorded).transpose())
            .collect()
    }
}

fn recorded_runs(past: &Loop) -> Vec<Recorded<'_>> {
    let start = past.started.plan.start.as_str();
    let edits = past.laps.iter().flat_map(|row| row.lap.arms());
    let arms: Vec<_> = [start].into_iter().chain(edits).collect();
    let mut recorded = Vec::new();
    for row in &past.laps {
        for seen in row.lap.survey.iter().chain(&row.lap.trial) {
            recorded.push(Recorded {
                row: row.row,
                rules: row.rules,
                arm: arms.get(seen.arm).copied().unwrap_or_default(),
                case: seen.case,
                measure: &seen.measure,
            });
        }
    }
    for row in &past.certificates {
        let sample = &row.certificate.sample;
        for pair in sample.pairs.iter().chain(&sample.guard_pairs) {
            let sides = [
                (start, &pair.before),
                (row.certificate.candidate.as_str(), &pair.after),
            ];
            recorded.extend(sides.map(|(arm, measure)| Recorded {
                row: row.row,
                rules: row.rules,
                arm,
                case: pair.case,
                measure,
            }));
        }
    }
    recorded
}

fn decisions_of(past: &Loop) -> Vec<Fault> {
    let (plan, laps) = (&past.started.plan, past.driver_laps());
    let mut faults = Vec::new();
    if past.started.rules == RULES
        && let Err(error) = crate::driver::replay(plan, &laps)
    {
        let counts: Vec<_> = (1..=laps.len()).collect();
        let sound =
            counts.partition_point(|&count| crate::driver::replay(plan, &laps[..count]).is_ok());
        faults.push(Fault {
            row: past.laps.get(sound).map_or(past.started.row, |lap| lap.row),
            cause: format!("{error:#}"),
        });
    }
    for row in past.certificates.iter().filter(|row| row.rules == RULES) {
        faults.extend(
            crate::driver::replay_certificate(plan, &row.certificate)
                .err()
                .map(|error| Fault {
                    row: row.row,
                    cause: format!("{error:#}"),
                }),
        );
    }
    faults.extend(
        past.ended
            .as_ref()
            .filter(|ended| {
                ended.outcome != past.outcome()
                    && past.certificates.iter().all(|row| row.row < ended.row)
            })
            .map(|ended| Fault {
                row: ended.row,
                cause: format!(
                    "the loop is recorded as {}, and its rows make it {}",
                    ended.outcome,
                    past.outcome()
                ),
            }),
    );
    faults
}
