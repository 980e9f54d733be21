//! Keeps every cap, with runs in flight.

use std::time::Instant;

use crate::driver::{Calls, Caps, Metered, Plan, Spent};

/// The cap on runs if none is named, unless the agent is free of both noise and charge.
pub(crate) const DEFAULT_RUNS: u32 = suite::config::Budget::DEFAULT_RUNS;
/// A run in flight may cost this much more than the dearest so far.
const COST_MARGIN: f64 = 1.25;
/// The dearest of a few different prices says less about the next.
const FEW_PRICES: u32 = 20;
const EARLY_MARGIN: f64 = 1.5;

#[derive(Debug, Clone, Copy, Default)]
struct Prices {
    count: u32,
    total: u64,
    dearest: u64,
}

impl Prices {
    fn note(&mut self, micro_usd: u64) {
        self.count += 1;
        self.total = self.total.saturating_add(micro_usd);
        self.dearest = self.dearest.max(micro_usd);
    }

    fn worst(&self) -> f64 {
        let varies = self.dearest.saturating_mul(self.count.into()) > self.total;
        let margin = match self.count {
            3.. if !varies => 1.0,
            3..FEW_PRICES => EARLY_MARGIN,
            _ => COST_MARGIN,
        };
        self.dearest as f64 * margin
    }
}

#[derive(Debug, Clone)]
pub(crate) struct BudgetTracker {
    budget: Caps,
    spent: Spent,
    runs: Prices,
    rewrites: Prices,
    started: Instant,
    /// What had been spent by then.
    carried: Spent,
    pub metered: Metered,
}

impl BudgetTracker {
    pub fn new(plan: &Plan, spent: Spent) -> Self {
        let mut budget = plan.budget;
        if !plan.is_exact() || budget.micro_usd.is_some() {
            budget.runs.get_or_insert(DEFAULT_RUNS);
        }
        let runs = match plan.micro_usd_a_run {
            Some(price) => Prices {
                count: 1,
                total: price,
                dearest: price,
            },
            None => Prices {
                count: spent.calls(),
                total: spent.micro_usd,
                dearest: spent.dearest_micro_usd,
            },
        };
        Self {
            budget,
            spent,
            runs,
            rewrites: Prices::default(),
            started: Instant::now(),
            carried: spent,
            metered: Metered::default(),
        }
    }

    pub fn spent(&self) -> Spent {
        Spent {
            seconds: self.carried.seconds + self.started.elapsed().as_secs(),
            runs: self.spent.runs.max(self.metered.runs),
            micro_usd: self.spent.micro_usd.max(self.metered.micro_usd),
            ..self.spent
        }
    }

    /// Learns from a run that was paid for elsewhere.
    pub fn note_price(&mut self, micro_usd: u64) {
        self.runs.note(micro_usd);
    }

    pub fn note_rewrite_price(&mut self, micro_usd: u64) {
        self.rewrites.note(micro_usd);
    }

    pub fn pay_run(&mut self, micro_usd: u64) {
        self.spent.runs += 1;
        self.spent.dearest_micro_usd = self.spent.dearest_micro_usd.max(micro_usd);
        self.spent.micro_usd = self.spent.micro_usd.saturating_add(micro_usd);
    }

    pub fn pay_rewrites(&mut self, Calls { count, micro_usd }: Calls) {
        if count > 0 {
            self.rewrites.note(micro_usd);
        }
        self.spent.rewrites += count;
        self.spent.micro_usd = self.spent.micro_usd.saturating_add(micro_usd);
    }

    /// Whether this many runs may be in flight at once, however dear they turn out.
    pub fn covers(&self, runs: usize) -> bool {
        let knows_price = self.runs.count > 0 || self.budget.micro_usd.is_none();
        (knows_price || runs <= 1) && self.covers_cost(runs, runs as f64 * self.runs.worst())
    }

    /// Whether a rewriter call and one run of its edit are covered.
    pub fn covers_rewrite(&self) -> bool {
        let prices = if self.rewrites.count > 0 {
            self.rewrites
        } else {
            self.runs
        };
        self.covers_cost(2, prices.worst() + self.runs.worst())
    }

    fn covers_cost(&self, calls: usize, micro_usd: f64) -> bool {
        let (budget, spent) = (self.budget, self.spent());
        budget
            .runs
            .is_none_or(|cap| spent.calls() as usize + calls <= cap as usize)
            && budget.seconds.is_none_or(|cap| spent.seconds < cap)
            && budget.micro_usd.is_none_or(|cap| {
                spent.micro_usd < cap && spent.micro_usd as f64 + micro_usd <= cap as f64
            })
    }

    /// About how many more runs the tightest cap allows.
    pub fn runs_left(&self) -> usize {
        let (budget, spent) = (self.budget, self.spent());
        let by_count = budget
            .runs
            .map(|cap| cap.saturating_sub(spent.calls()) as usize);
        let by_cost = budget.micro_usd.filter(|_| self.runs.total > 0).map(|cap| {
            let price = self.runs.total as f64 / f64::from(self.runs.count);
            (cap.saturating_sub(spent.micro_usd) as f64 / price) as usize
        });
        let by_time = budget.seconds.filter(|_| spent.seconds > 0).map(|cap| {
            let pace = f64::from(spent.calls().max(1)) / spent.seconds as f64;
            (cap.saturating_sub(spent.seconds) as f64 * pace) as usize
        });
        let caps = [by_count, by_cost, by_time].into_iter().flatten();
        caps.min().unwrap_or(Self::UNLIMITED)
    }

    /// More runs than anybody will make.
    pub const UNLIMITED: usize = 1 << 30;

    /// About how many runs the whole budget buys.
    pub fn runs_in_all(&self) -> usize {
        self.spent().calls() as usize + self.runs_left()
    }
}
