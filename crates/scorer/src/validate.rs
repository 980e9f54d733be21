//! Checks that a suite can measure anything: keys that hold, tasks that do not give their answers
//! away, and no reward for doing nothing.

use anyhow::Result;
use suite::{Store, Suite};

use crate::{Diagnostic, Level, Scorer, best_constant, overlap};

/// A score from which an agent that does nothing is said to do well.
pub const GOOD_SCORE: f64 = 0.5;

/// The findings, the gravest first.
pub fn validate(suite: &Suite, store: &Store) -> Result<Vec<Diagnostic>> {
    let (scorer, mut found) = (Scorer::open(suite, store)?, Vec::new());
    for grader in scorer.graders() {
        found.extend(grader.validate(suite, &scorer)?);
    }
    for case in &suite.cases {
        if case.evidence.as_ref().is_some_and(|evidence| {
            suite
                .key_path(case)
                .is_some_and(|key| key.starts_with(evidence))
        }) {
            found.push(Diagnostic::new(
                Level::Error,
                Some(&case.id),
                "its key lies inside its evidence; move the keys elsewhere",
            ));
        }
    }
    found.extend(overlap::check(suite, store)?);
    let (score, report) = best_constant(suite, &Vec::from_iter(&suite.cases))?;
    if score >= GOOD_SCORE {
        let message = format!(
            "a constant report ({report}) scores {score:.2} without reading anything; add cases with other answers, or use `final` in place of `contains`"
        );
        found.push(Diagnostic::new(Level::Warning, None, message));
    }
    found.sort_by_key(|it| it.level);
    Ok(found)
}
