//! Points out the keys that the runs give reason to doubt. Real keys are often wrong.

use std::collections::BTreeMap;

use crate::{Assessment, Diagnostic, Level, Scorer};

/// Fewer runs than this cannot be called steady.
const STEADY_RUNS: usize = 3;
const STEADY_SHARE: f64 = 0.8;

/// The doubts so far, by case. The runs may span arms and repeats: the more a case has, the more
/// can be said.
#[derive(Default)]
pub struct Review(BTreeMap<String, Counts>);

/// In how many of a case's runs each doubt arose.
#[derive(Default)]
struct Counts {
    runs: usize,
    contradictions: BTreeMap<String, usize>,
    extras: BTreeMap<String, usize>,
}

impl Review {
    pub fn add(&mut self, scorer: &Scorer, case: &str, run: &Assessment) {
        if run.failures.iter().any(|it| it.kind == "incomplete") {
            return;
        }
        let doubts = self.0.entry(case.to_owned()).or_default();
        doubts.runs += 1;
        for found in scorer.graders().map(|grader| grader.doubts(run)) {
            for (counts, found) in [
                (&mut doubts.contradictions, found.contradictions),
                (&mut doubts.extras, found.extras),
            ] {
                found
                    .into_iter()
                    .for_each(|doubt| *counts.entry(doubt).or_default() += 1);
            }
        }
    }

    pub fn findings(&self) -> Vec<Diagnostic> {
        let mut findings = Vec::new();
        for (case, doubts) in &self.0 {
            let runs = doubts.runs;
            let steady = doubts.contradictions.iter().filter(|(_, count)| {
                **count >= STEADY_RUNS && **count as f64 >= STEADY_SHARE * runs as f64
            });
            let usual = doubts.extras.iter().filter(|(_, count)| 2 * **count > runs);
            findings.extend(steady.chain(usual).map(|(doubt, count)| {
                let message = format!("{count} of {runs} runs {doubt}");
                Diagnostic::new(Level::Warning, Some(case), message)
            }));
        }
        findings
    }
}
