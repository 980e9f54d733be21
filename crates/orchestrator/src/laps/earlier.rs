//! What the earlier laps of a loop tell the blamer and the rewriter.

use std::collections::BTreeMap;

use anyhow::Result;
use blamer::{Attempt, Blame};
use gate::{Measure, Micro};
use rewriter::Earlier;
use suite::request::{Broken, Rejected};

use super::Laps;
use crate::journal::{Blamed, Decision, LapRow, Loop};

impl Laps<'_, '_> {
    pub(super) fn earlier(&self, current: &Loop, blame: &Blame, kept: &[usize]) -> Result<Earlier> {
        let cases = &self.source.suite.cases;
        let mut earlier = Earlier {
            holds_back: !current.started.plan.noise_free,
            ..Earlier::default()
        };
        for (row, broken) in current.laps.iter().zip(broken_cases(current)) {
            let runs = row.lap.survey.iter().chain(&row.lap.trial);
            for run in runs.filter(|run| run.measure.score == Micro::ONE) {
                earlier
                    .passed
                    .insert(cases[run.case].id.clone(), run.measure.run.parse()?);
            }
            for case in &row.shown {
                *earlier.shown.entry(case.clone()).or_default() += 1;
            }
            if row.blame.artifact != blame.artifact {
                continue;
            }
            let is_kept = kept.contains(&row.lap.number);
            earlier.attempts += usize::from(row.blame.cluster == blame.cluster && !is_kept);
            if !is_kept && row.decision != Decision::NoEdit {
                let describe = |(case, measure): (usize, &Measure)| {
                    let run = self.source.store.run(measure.run.parse()?)?;
                    Ok(Broken {
                        case: cases[case].id.clone(),
                        prompt: cases[case].prompt.clone(),
                        reported: run.unwrap_or_default().report,
                    })
                };
                earlier.rejected.push(Rejected {
                    diff: row.diff.clone(),
                    reason: row.lap.reason.clone(),
                    broke: broken
                        .into_iter()
                        .take(8)
                        .map(describe)
                        .collect::<Result<_>>()?,
                });
            }
        }
        Ok(earlier)
    }
}

pub(super) fn attempt(row: &LapRow, kept: &[usize]) -> Attempt {
    let Blamed {
        artifact,
        section,
        cluster,
        ..
    } = row.blame.clone();
    Attempt {
        goal: row.lap.goal,
        artifact,
        section,
        cluster,
        kept: kept.contains(&row.lap.number),
        shown: row.shown.clone(),
    }
}

/// For each lap, the cases that scored less with its edit, each with the run that shows it.
fn broken_cases(current: &Loop) -> Vec<Vec<(usize, &Measure)>> {
    let arms = current.arms();
    let mut by_case: BTreeMap<usize, Vec<&gate::Observation>> = BTreeMap::new();
    for run in current
        .laps
        .iter()
        .flat_map(|row| row.lap.survey.iter().chain(&row.lap.trial))
    {
        by_case.entry(run.case).or_default().push(run);
    }
    let level =
        |runs: &[&Measure]| runs.iter().map(|it| it.score.value()).sum::<f64>() / runs.len() as f64;
    let kept = current.kept_by_lap();
    let of_lap = |lap: usize| {
        let lower = by_case.iter().filter_map(|(case, runs)| {
            let side = |is_on: &dyn Fn(&Vec<usize>) -> bool| {
                Vec::from_iter(
                    runs.iter()
                        .filter(|run| is_on(&arms[run.arm]))
                        .map(|run| &run.measure),
                )
            };
            let with = side(&|arm| arm.contains(&lap));
            let worst = *with.iter().min_by_key(|it| it.score)?;
            let parents = side(&|arm| *arm == kept[lap - 1]);
            let without = if parents.is_empty() {
                side(&|arm| arm.iter().all(|it| kept[lap - 1].contains(it)))
            } else {
                parents
            };
            (level(&with) < level(&without)).then_some((*case, worst))
        });
        lower.collect()
    };
    (1..=current.laps.len()).map(of_lap).collect()
}
