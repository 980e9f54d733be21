//! Checks that a suite can measure anything: keys that the evidence supports, tasks that do not
//! give their answers away, and no reward for doing nothing.

mod giveaway;
mod overlap;
mod support;

use anyhow::Result;
use rayon::prelude::*;
use suite::{Case, Labels, Store, Suite, text};
use trace::Trace;

use crate::assessment::assess;
use crate::scorer::run_with;
use crate::{Finding, Level, Scorer, best_constant, paste};

/// A score from which an agent that does nothing is said to do well.
const WELL: f64 = 0.5;
/// How many cases have their evidence pasted back as the report, and how much of it.
const PASTED_CASES: usize = 12;
const PASTED_BYTES: u64 = 32 << 10;

/// The findings, the gravest first.
pub fn validate(suite: &Suite, store: &Store) -> Result<Vec<Finding>> {
    let scorer = Scorer::open(suite, store)?;
    let labels = Labels::of(&suite.cases);
    let check_case = |case: &Case| -> Result<Vec<Finding>> {
        let mut faults = support::check(case, &scorer)?;
        faults.extend(giveaway::check(case, suite, &labels, &scorer)?);
        let finding = |(level, message)| Finding::new(level, Some(&case.id), message);
        Ok(faults.into_iter().map(finding).collect())
    };
    let by_case: Vec<_> = suite
        .cases
        .par_iter()
        .map(check_case)
        .collect::<Result<_>>()?;
    let mut findings = by_case.concat();
    findings.extend(overlap::check(suite)?);
    findings.extend(idle_agents(suite, &scorer)?);
    findings.sort_by_key(|finding| finding.level);
    Ok(findings)
}

/// What is wrong with one case.
type Faults = Vec<(Level, String)>;

fn idle_agents(suite: &Suite, scorer: &Scorer) -> Result<Vec<Finding>> {
    let mut warnings = Vec::new();
    let cases: Vec<_> = suite.cases.iter().collect();
    let (score, report) = best_constant(suite, &cases)?;
    let verdicts: Vec<_> = cases.iter().filter_map(|case| case.key.verdict).collect();
    if score >= WELL {
        warnings.push(format!("a constant report ({report}) scores {score:.2} without reading anything; add cases with other answers, or use `final` in place of `contains`"));
    } else if let Some(verdict) = verdicts
        .first()
        .filter(|first| verdicts.iter().all(|verdict| verdict == *first))
    {
        warnings.push(format!("every key's verdict is {verdict}, so a constant verdict is always right; add cases with other verdicts"));
    }

    let mut scores = Vec::new();
    for case in cases
        .iter()
        .step_by(cases.len().div_ceil(PASTED_CASES).max(1))
    {
        let mut pasted = Vec::new();
        if let Some(evidence) = &case.evidence {
            paste::read_text(evidence, PASTED_BYTES, &mut pasted)?;
        }
        if !pasted.trim_ascii().is_empty() {
            let run = run_with(&text::decode(&pasted));
            scores.push(
                scorer.with_subject(case, &run, &Trace::default(), |subject| {
                    Ok(assess(subject, &scorer.observe(case, subject)?).score)
                })?,
            );
        }
    }
    let mean = scores.iter().sum::<f64>() / scores.len().max(1) as f64;
    if mean >= WELL {
        warnings.push(format!("pasting the evidence back as the report scores {mean:.2}; make the keys ask for more than the evidence says"));
    }
    Ok(warnings
        .into_iter()
        .map(|message| Finding::new(Level::Warning, None, message))
        .collect())
}
