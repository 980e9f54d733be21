//! What a budget can prove, and how much of it the certificate needs.

use std::fmt;

use gate::{Measure, Micro, Prospect, chance_to_hold};
use serde::Serialize;

use crate::driver::budget::{BudgetTracker, DEFAULT_RUNS};
use crate::driver::{Plan, Spent};

/// With fewer held-out cases a proof is not applied unasked.
pub const CASES_TO_APPLY: usize = 10;

/// What a search needs of a large budget, if an agent without noise takes the rest for its certificate.
const SMALLEST_SEARCH: usize = 50;

fn held_out(plan: &Plan) -> usize {
    plan.cases.iter().filter(|case| case.holdout).count()
}

/// The most runs that a certificate may take from the search.
fn largest_reserve(plan: &Plan, budget: usize) -> usize {
    match plan.cost {
        Some(_) => (budget * 18 / 25).min(2 * most_planned(plan)),
        None => (budget / 4).max((budget * 2 / 5).min(48)),
    }
}

/// So many pairs nearly always rule out the margin, even if every score is a toss of a coin.
fn most_planned(plan: &Plan) -> usize {
    plan.cost
        .map_or(0, |it| (6.0 / it.margin.value().powi(2)) as usize)
}

/// The pairs that a certificate of cost can expect to afford.
pub fn planned_pairs(plan: &Plan, spent: Spent) -> usize {
    (BudgetTracker::new(plan, spent).runs_left() / 2).min(most_planned(plan))
}

/// The runs and the money that are set aside for a certificate whose runs have this price.
fn set_aside(plan: &Plan, price: u64) -> (usize, u64) {
    let priced = Plan {
        micro_usd_a_run: Some(price),
        ..plan.clone()
    };
    let affordable = BudgetTracker::new(&priced, Spent::default()).runs_left();
    let allowed = plan.budget.runs.unwrap_or(DEFAULT_RUNS) as usize;
    let runs = match held_out(plan) {
        _ if plan.propose_only => 0,
        cases if plan.noise_free => reserve(plan, affordable, 0.0, 0.0).min(2 * cases),
        // The search's runs are cheap, so it needs little of the money.
        _ => largest_reserve(plan, allowed).min(affordable * 3 / 4),
    };
    (runs, runs as u64 * price)
}

/// The plan of a search on a cheaper model than its certificate's, whose runs have this price. Under a
/// cap on money, a reserve that is counted in the search's runs would not pay for the certificate's.
pub fn share_of_search(plan: &Plan, price: Option<u64>) -> Plan {
    let mut share = plan.clone();
    if let (Some(price), Some(cap)) = (price, plan.budget.micro_usd) {
        let (runs, money) = set_aside(plan, price);
        share.budget.runs = Some(plan.budget.runs.unwrap_or(DEFAULT_RUNS) - runs as u32);
        share.budget.micro_usd = Some(cap - money);
        share.propose_only = true;
    }
    share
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
        return if 2 * cases + (budget / 4).min(SMALLEST_SEARCH) < budget {
            2 * cases
        } else {
            0
        };
    }
    let (least, most) = (
        (budget / 10).clamp((budget / 6).min(12), 100),
        largest_reserve(plan, budget),
    );
    if let Some(cost) = plan.cost {
        let chance = |runs| {
            chance_to_hold(
                cost.margin.value() + gain.min(0.0),
                2.0 * run_variance,
                runs / 2,
            )
        };
        // Where no share of the budget is likely to be enough, the runs do more good in the search.
        let enough = (least..most)
            .find(|runs| chance(*runs) >= 0.97)
            .unwrap_or(most);
        return if chance(most) < 0.15 {
            budget / 4
        } else {
            enough
        };
    }
    let pacing = &plan.tuning.pacing;
    let most = if gain >= pacing.large_gain.value() {
        most.max((budget * 11 / 20).min(72))
    } else {
        most
    };
    let prospect = Prospect::new(pacing.planned_share.value() * gain, run_variance);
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
    /// For cost: the margin, and the chance of ruling out that loss if 5% of pairs differ, and if 20% do.
    pub chance_to_hold: Option<(f64, [f64; 2])>,
    /// What a run of the certificate costs, if the search is on another model.
    pub usd_per_certificate_run: Option<f64>,
}

/// `measures` are stored or pilot runs of the search. Without any, scores are taken to be pass or fail.
/// `price` is that of a certificate's run, if it is on another model.
pub fn forecast(plan: &Plan, measures: &[Measure], price: Option<u64>) -> Forecast {
    let share = share_of_search(plan, price);
    let mut budget = BudgetTracker::new(&share, Spent::default());
    measures
        .iter()
        .for_each(|it| budget.note_price(it.micro_usd));
    let (aside, money) = price.map(|it| set_aside(plan, it)).unwrap_or_default();
    let runs = budget.runs_left()
        + if share.budget == plan.budget {
            0
        } else {
            aside
        };
    let runs = Some(runs).filter(|runs| *runs < BudgetTracker::UNLIMITED);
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
        _ if price.is_some() => aside / 2,
        _ => largest_reserve(plan, runs.unwrap_or(BudgetTracker::UNLIMITED)) / 2,
    };
    let pairs = if plan.noise_free {
        held_out(plan)
    } else {
        pairs
    };
    let to_hold = |cost: crate::driver::CostObjective| {
        let margin = cost.margin.value();
        (
            margin,
            [0.05, 0.2].map(|differ| chance_to_hold(margin, differ, pairs)),
        )
    };
    Forecast {
        runs,
        usd_per_run,
        usd: usd_per_run
            .zip(runs)
            .map(|(price, runs)| price * runs.saturating_sub(aside) as f64 + money as f64 / 1e6),
        chance_to_hold: plan.cost.filter(|_| !plan.propose_only).map(to_hold),
        usd_per_certificate_run: price.map(|it| it as f64 / 1e6),
        held_out: held_out(plan),
        chance_of_proof: (!plan.noise_free && !plan.propose_only && plan.cost.is_none())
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
        if let Some(price) = self.usd_per_certificate_run {
            write!(
                formatter,
                " in the search and ${price:.2} in the certificate"
            )?;
        }
        if let Some(usd) = self.usd {
            write!(formatter, ", ${usd:.2} in all")?;
        }
        write!(formatter, ".")?;
        let large = if let Some((margin, [steady, noisy])) = self.chance_to_hold {
            write!(
                formatter,
                "\nChance that this budget rules out a loss of {:.0} points, if nothing is lost: {:.0}% if two runs of a case differ one time in 20, and {:.0}% if one time in 5.",
                margin * 100.0,
                steady * 100.0,
                noisy * 100.0
            )?;
            steady
        } else if let Some([small, large]) = self.chance_of_proof {
            write!(
                formatter,
                "\nChance that this budget proves a true gain of 10 points: {:.0}%; of 20 points: {:.0}%.",
                small * 100.0,
                large * 100.0
            )?;
            large
        } else {
            return Ok(());
        };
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
