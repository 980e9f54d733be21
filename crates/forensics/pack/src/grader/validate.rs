//! The checks of a suite's forensic keys.

use anyhow::Result;
use evidence::indicators::attack::Catalogue;
use rayon::prelude::*;
use scorer::{Diagnostic, GOOD_SCORE, Level, Scorer};
use suite::{Case, Suite, text};

use super::{giveaway, paste, search_cache, support};
use crate::ReportKey;

/// How many cases have their evidence pasted back as the report, and how much of it.
const PASTED_CASES: usize = 12;
const PASTED_BYTES: u64 = 32 << 10;

/// What is wrong with one case.
pub(super) type Faults = Vec<(Level, String)>;

pub(super) fn suite(
    suite: &Suite,
    scorer: &Scorer,
    catalogue: &Catalogue,
) -> Result<Vec<Diagnostic>> {
    let cache = search_cache(&suite.store()?);
    let check = |case: &Case| -> Result<Vec<Diagnostic>> {
        let key = ReportKey::of(&case.key);
        let mut faults = support::check(case, &key, catalogue, &cache)?;
        faults.extend(giveaway::check(case, &key, catalogue, &cache)?);
        Ok(faults
            .into_iter()
            .map(|(level, message)| Diagnostic::new(level, Some(&case.id), message))
            .collect())
    };
    let mut found = suite
        .cases
        .par_iter()
        .map(check)
        .collect::<Result<Vec<_>>>()?
        .concat();
    let mut warn = |message: String| found.push(Diagnostic::new(Level::Warning, None, message));

    let verdicts = Vec::from_iter(
        suite
            .cases
            .iter()
            .filter_map(|case| ReportKey::of(&case.key).verdict),
    );
    if let Some(verdict) = verdicts
        .first()
        .filter(|first| verdicts.iter().all(|it| it == *first))
        && scorer::best_constant(suite, &Vec::from_iter(&suite.cases))?.0 < GOOD_SCORE
    {
        warn(format!(
            "every key's verdict is {verdict}, so a constant verdict is always right; add cases with other verdicts"
        ));
    }
    let mut scores = Vec::new();
    for case in suite
        .cases
        .iter()
        .step_by(suite.cases.len().div_ceil(PASTED_CASES).max(1))
    {
        let mut pasted = Vec::new();
        if let Some(evidence) = case
            .evidence
            .as_ref()
            .filter(|_| case.key.command.is_none())
        {
            paste::read_text(evidence, PASTED_BYTES, &mut pasted)?;
        }
        if !pasted.trim_ascii().is_empty() {
            scores.push(scorer.assess(case, &text::decode(&pasted), None)?.score);
        }
    }
    let mean = scores.iter().sum::<f64>() / scores.len().max(1) as f64;
    if mean >= GOOD_SCORE {
        warn(format!(
            "pasting the evidence back as the report scores {mean:.2}; make the keys ask for more than the evidence says"
        ));
    }
    Ok(found)
}
