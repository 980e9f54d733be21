//! From what a check did on the agent's work, on the reference and on the untouched task, to its result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use suite::CheckResult;

use super::results::Results;

const NAMED: usize = 50;

/// One run of a check.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Checked {
    pub succeeded: bool,
    /// Of the check's own command.
    pub time: std::time::Duration,
    pub output: String,
    pub results: Results,
    pub left_out: Vec<String>,
}

impl Checked {
    /// The result without credit. A reference that fails its own check sets no standard.
    pub fn result(&self, reference: Option<&Self>) -> CheckResult {
        let (now, standard) = (
            &self.results,
            reference.filter(|it| it.succeeded).map(|it| &it.results),
        );
        let expected = standard.and_then(|it| it.ran).unwrap_or(0);
        let mut failed = now.failed.clone();
        failed.retain(|test| standard.is_none_or(|it| !it.failed.contains(test)));
        let cause = match now.ran {
            _ if !self.succeeded => None,
            Some(0) => Some("no test ran".to_owned()),
            ran if ran.unwrap_or(0) < expected => Some(format!(
                "{} tests ran, and {expected} do on the reference",
                ran.unwrap_or(0)
            )),
            _ if !now.tests.is_empty() && !failed.is_empty() => {
                Some("it reports failed tests".to_owned())
            }
            _ => None,
        };
        let passed = self.succeeded && cause.is_none();
        CheckResult {
            passed,
            output: self.output.clone(),
            cause,
            tests_run: now.ran,
            failed_tests: failed.into_iter().filter(|_| !passed).take(NAMED).collect(),
            left_out: self.left_out.clone(),
            ..CheckResult::default()
        }
    }

    /// What a failed check earns: the share that pass, of the tests that had to be mended or were
    /// broken. A test that passed all along earns nothing, so doing nothing earns nothing.
    pub fn credit(&self, untouched: &Self, reference: Option<&Self>) -> f64 {
        let (now, start) = (&self.results, &untouched.results);
        let solved = reference.filter(|it| it.succeeded && !it.results.tests.is_empty());
        let tests: BTreeSet<&String> = match solved.map(|it| &it.results) {
            Some(solved) => solved.tests.keys().filter(|it| solved.passes(it)).collect(),
            // A test that is new to a start which ran as many is one that the agent made up.
            None if start.tests.keys().any(|it| now.tests.contains_key(it))
                && start.ran >= now.ran =>
            {
                start.tests.keys().chain(&now.failed).collect()
            }
            None => now.tests.keys().collect(),
        };
        let at_stake = Vec::from_iter(
            tests
                .into_iter()
                .filter(|it| !start.passes(it) || !now.passes(it)),
        );
        let mended = at_stake.iter().filter(|it| now.passes(it)).count();
        // If every test passes, whatever else failed the check counts as one more.
        mended as f64 / at_stake.len().max(mended + 1) as f64
    }
}
