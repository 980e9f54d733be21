//! What a budget can prove, and how much of it the certificate needs.

use std::fmt;

use gate::{Measure, Micro, Prospect};
use serde::Serialize;

use crate::driver::budget::BudgetTracker;
use crate::driver::{Plan, Spent};

/// A search overrates its own gain by about this much.
const TRUSTED_SHARE: f64 = 0.8;
pub(crate) const LARGE_GAIN: f64 = 0.28;
/// With fewer held-out cases a proof is not applied unasked.
pub const CASES_TO_APPLY: usize = 10;

fn held_out(plan: &Plan) -> usize {
    plan.cases.iter().filter(|case| case.holdout).count()
}

/// The most runs that a certificate may take from the search.
fn largest_reserve(budget: usize) -> usize {
    (budget / 4).max((budget * 2 / 5).min(48))
}

/// The runs to keep for the certificate, given the gain that the search believes it has made.
pub(crate) fn reserve(plan: &Plan, budget: usize, gain: f64, run_variance: f64) -> usize {
    let guards = plan.cases.iter().filter(|case| case.guard && !case.holdout);
    let (cases, guards) = (held_out(plan), guards.count());
    if plan.propose_only || cases == 0 {
        return 0;
    }
    if plan.noise_free {
        // A certificate that lacks a case proves nothing, so it gets all its runs or none.
        return if 2 * cases < budget * 3 / 4 {
            2 * cases
        } else {
            0
        };
    }
    let (least, most) = (
        (budget / 10).clamp((budget / 6).min(12), 100),
        largest_reserve(budget),
    );
    // With a large gain in hand, its proof is worth more than further edits.
    let most = if gain >= LARGE_GAIN {
        most.max((budget * 11 / 20).min(72))
    } else {
        most
    };
    let prospect = Prospect::new(TRUSTED_SHARE * gain, run_variance);
    if Prospect::new(gain, run_variance).chance(most / 2) < 0.4 {
        return least;
    }
    let pairs = prospect.pairs(0.95).unwrap_or(most);
    (2 * (pairs + guards)).clamp(least, most)
}

/// What to tell a user before any money is spent.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Forecast {
    /// The runs that the budget buys; none if nothing limits them.
    pub runs: Option<usize>,
    pub usd_per_run: Option<f64>,
    pub usd: Option<f64>,
    pub held_out: usize,
    /// The chance that a true gain of 10 points, and of 20, is proven; none without noise.
    pub chance_of_proof: Option<[f64; 2]>,
}

/// `measures` are stored or pilot runs. Without any, scores are taken to be pass or fail.
pub fn forecast(plan: &Plan, measures: &[Measure]) -> Forecast {
    let mut budget = BudgetTracker::new(plan.budget, plan.noise_free, Spent::default());
    measures
        .iter()
        .for_each(|it| budget.note_price(it.micro_usd));
    let runs = Some(budget.runs_left()).filter(|runs| *runs < BudgetTracker::UNLIMITED);
    let count = measures.len() as f64;
    let cost: f64 = measures.iter().map(|it| it.micro_usd as f64 / 1e6).sum();
    let usd_per_run = (cost > 0.0).then(|| cost / count);

    let level = measures.iter().map(|it| it.score.value()).sum::<f64>() / count.max(1.0);
    let squares: f64 = measures
        .iter()
        .map(|it| (it.score.value() - level).powi(2))
        .sum();
    let is_partial = |it: &Measure| it.score != Micro(0) && it.score != Micro::ONE;
    let guess = if measures.iter().any(is_partial) {
        0.1
    } else {
        0.25
    };
    // The guess counts for five runs; about a third of the variance lies between cases.
    let run_variance = 0.7 * (squares + 5.0 * guess) / (count + 5.0);
    let pairs = match held_out(plan) {
        0 => 0,
        _ => largest_reserve(runs.unwrap_or(BudgetTracker::UNLIMITED)) / 2,
    };
    Forecast {
        runs,
        usd_per_run,
        usd: usd_per_run
            .zip(runs)
            .map(|(price, runs)| price * runs as f64),
        held_out: held_out(plan),
        chance_of_proof: (!plan.noise_free && !plan.propose_only)
            .then(|| [0.1, 0.2].map(|gain| Prospect::new(gain, run_variance).chance(pairs))),
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.runs {
            Some(runs) => write!(formatter, "Estimate: up to {runs} runs")?,
            None => write!(
                formatter,
                "Estimate: runs until edits stop helping or a cap is met"
            )?,
        }
        if let Some(price) = self.usd_per_run {
            write!(formatter, ", at about ${price:.2} each")?;
        }
        if let Some(usd) = self.usd {
            write!(formatter, ", ${usd:.2} in all")?;
        }
        write!(formatter, ".")?;
        let Some([small, large]) = self.chance_of_proof else {
            return Ok(());
        };
        write!(
            formatter,
            "\nChance that this budget proves a true gain of 10 points: {:.0}%; of 20 points: {:.0}%.",
            small * 100.0,
            large * 100.0
        )?;
        if self.held_out < CASES_TO_APPLY {
            write!(
                formatter,
                "\nWith {} held-out case(s), even a proven result is not applied; that takes {CASES_TO_APPLY}.",
                self.held_out
            )?;
        }
        if large < 0.5 || self.held_out < CASES_TO_APPLY {
            let outlook = if large < 0.5 {
                "Proof is unlikely. "
            } else {
                ""
            };
            write!(
                formatter,
                "\n{outlook}`siftloop loop --propose` spends everything on blame and trials, and hands you ranked diffs to review."
            )?;
        }
        Ok(())
    }
}
