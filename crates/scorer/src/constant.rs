//! The best that an agent can do without looking: one report for every case.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;
use suite::key::{Answer, OneOrMany};
use suite::{Case, Digest, Key, Run, Suite, Verdict};
use trace::Trace;

use crate::assertion::Assertions;
use crate::assessment::{Subject, assess};
use crate::command::CommandScore;
use crate::facts::Facts;
use crate::report::Report;
use crate::scorer::run_with;

/// How many of the commonest techniques or answers are tried.
const TRIED: usize = 8;
/// How many answers one reply may list.
const LISTED: usize = 100;
/// On how many cases a key's own program is asked for its score.
const PROGRAM_RUNS: usize = 24;

fn commonest(values: impl Iterator<Item = String>, most: usize) -> Vec<String> {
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
    let catalogue = crate::catalogue::read(&suite.config.scorers)?;
    let assertions = Assertions::of_suite(suite)?;
    // A program is too slow to ask about every case, so evenly spaced ones stand for the rest.
    let has_program = cases.iter().any(|case| case.key.command.is_some());
    let step = if has_program {
        cases.len().div_ceil(PROGRAM_RUNS)
    } else {
        1
    };
    let cases: Vec<&Case> = cases.iter().copied().step_by(step).collect();
    let store = has_program.then(|| suite.store()).transpose()?;
    let examiner = runner::Examiner::default();
    let files = cases
        .iter()
        .filter_map(|case| case.key.answer.as_ref()?.file.as_ref());
    let files = commonest(files.flat_map(OneOrMany::as_slice).cloned(), 1);
    let mean_score = |text: &str| -> Result<f64> {
        let (report, trace) = (Report::read(text, &[]), Trace::default());
        let empty = |file: &String| (file.trim_start_matches("./").to_owned(), Digest::of([]));
        let run = Run {
            produced: files.iter().map(empty).collect(),
            ..run_with(text)
        };
        let score = |case: &&Case| {
            let subject = Subject {
                key: &case.key,
                assertions: assertions.select(&case.assertions)?,
                catalogue: &catalogue,
                has_check: case.check.is_some(),
                prompt: "",
                run: &run,
                trace: &trace,
                report: &report,
            };
            // A scorer that cannot make sense of the reply gives it nothing.
            let command =
                case.key
                    .command
                    .as_ref()
                    .zip(store.as_ref())
                    .and_then(|(argv, store)| {
                        CommandScore::observe(
                            &examiner,
                            suite,
                            store,
                            case,
                            &run_with(text),
                            &trace,
                            argv,
                        )
                        .ok()
                    });
            // Every key value is taken to be in the evidence, which `validate` checks.
            let facts = Facts {
                container: Some(String::new()),
                command,
                ..Facts::default()
            };
            Ok(assess(&subject, &facts).score)
        };
        // Summed in one order, so that the same suite always gives the same figure.
        let scores: Vec<f64> = cases.par_iter().map(score).collect::<Result<_>>()?;
        Ok(scores.iter().sum::<f64>() / cases.len().max(1) as f64)
    };

    let keys = || cases.iter().map(|case| &case.key);
    let answers = || keys().filter_map(|key| key.answer.as_ref());
    let mut openings = vec![(
        "Nothing to report.".to_owned(),
        "a report with nothing in it".to_owned(),
    )];
    if keys().any(Key::is_forensic) {
        openings.extend(
            Verdict::ALL
                .map(|verdict| (format!("VERDICT: {verdict}"), format!("always {verdict}"))),
        );
    }
    let replies = commonest(answers().filter_map(Answer::reply), TRIED);
    openings.extend(
        replies
            .into_iter()
            .map(|it| (it, "always the commonest answer".to_owned())),
    );
    // A key that only looks for its words is met by a reply that lists everybody's.
    let sought = answers().filter(|answer| answer.contains.is_some() || answer.regex.is_some());
    let listed = commonest(sought.filter_map(Answer::reply), LISTED);
    if listed.len() > 1 {
        openings.push((listed.join(";\n"), "a list of all the answers".to_owned()));
    }
    let mut fields: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for (path, value) in answers().flat_map(|answer| answer.json.iter().flatten()) {
        fields.entry(path).or_default().push(value.to_string());
    }
    let fields = fields.into_iter().map(|(path, values)| {
        format!(
            "{}: {}",
            json!(path),
            commonest(values.into_iter(), 1).concat()
        )
    });
    let object = Vec::from_iter(fields).join(", ");
    if !object.is_empty() {
        openings.push((
            format!("{{{object}}}"),
            "the commonest value of each field".to_owned(),
        ));
    }
    let mut best = (f64::MIN, String::new(), String::new());
    for (text, words) in openings {
        let score = mean_score(&text)?;
        if score > best.0 {
            best = (score, text, words);
        }
    }

    let (mut score, mut text, words) = best;
    let expected = keys()
        .flat_map(|key| key.techniques.iter().flatten())
        .flat_map(OneOrMany::as_slice);
    let mut chosen = Vec::new();
    for id in commonest(expected.map(|id| catalogue.resolve(id)), TRIED) {
        let longer = format!("{text}\n\nTechniques: {id}");
        let longer_score = mean_score(&longer)?;
        if longer_score > score {
            (score, text) = (longer_score, longer);
            chosen.push(id);
        }
    }
    Ok((
        score,
        if chosen.is_empty() {
            words
        } else {
            format!("{words}, with {}", chosen.join(", "))
        },
    ))
}
