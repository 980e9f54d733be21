//! The best that an agent can do without looking: one report for every case.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use suite::key::OneOrMany;
use suite::{Case, Digest, Run, Suite};
use trace::Trace;

use crate::scorer::run_with;
use crate::{ConstantReport, Facts, Scorer};

/// On how many cases a key's own program is asked for its score.
const PROGRAM_RUNS: usize = 24;

/// The `most` values that occur most often.
pub fn commonest(values: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    let mut counted: Vec<_> = counts.into_iter().collect();
    counted.sort_by_key(|(_, count)| Reverse(*count));
    counted
        .into_iter()
        .take(most)
        .map(|(value, _)| value)
        .collect()
}

/// The mean score of the best constant report that a greedy search finds, and that report in
/// words. It is chosen with the keys in hand, so no agent that ignores its case can expect more.
pub fn best_constant(suite: &Suite, cases: &[&Case]) -> Result<(f64, String)> {
    let scorer = Scorer::open(suite, &suite.store()?)?;
    // A program is too slow to ask about every case, so evenly spaced ones stand for the rest.
    let has_program = cases.iter().any(|case| case.key.command.is_some());
    let step = if has_program {
        cases.len().div_ceil(PROGRAM_RUNS)
    } else {
        1
    };
    let cases: Vec<&Case> = cases.iter().copied().step_by(step).collect();
    let files = cases
        .iter()
        .filter_map(|case| case.key.answer.as_ref()?.file.as_ref());
    let files = commonest(files.flat_map(OneOrMany::as_slice).cloned(), 1);
    let mean_score = |text: &str| -> Result<f64> {
        let empty = |file: &String| (file.trim_start_matches("./").to_owned(), Digest::of([]));
        let run = Run {
            produced: files.iter().map(empty).collect(),
            ..run_with(text)
        };
        let score = |case: &&Case| {
            Ok(scorer
                .grade(case, &run, &Trace::default(), true, &mut Facts::default())?
                .score)
        };
        // Summed in one order, so that the same suite always gives the same figure.
        let scores: Vec<f64> = cases.par_iter().map(score).collect::<Result<_>>()?;
        Ok(scores.iter().sum::<f64>() / cases.len().max(1) as f64)
    };

    let mut best = ConstantReport::new("Nothing to report.", "a report with nothing in it");
    let mut score = mean_score(&best.text)?;
    let mut reports = Vec::from_iter(
        scorer
            .graders()
            .flat_map(|grader| grader.constant_reports(&cases)),
    );
    reports.sort_by_key(|report| report.is_addition);
    for mut report in reports {
        if report.is_addition {
            let joint = if best.is_addition { ", " } else { ", with " };
            report.text = format!("{}\n\n{}", best.text, report.text);
            report.words = format!("{}{joint}{}", best.words, report.words);
        }
        let own = mean_score(&report.text)?;
        if own > score {
            (score, best) = (own, report);
        }
    }
    Ok((score, best.words))
}
