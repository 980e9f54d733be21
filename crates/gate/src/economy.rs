//! What each edit saves, for a search that aims at cost.
//!
//! The logarithm of a run's cost is its case's level plus the effects of its edits. An effect has a
//! normal prior from the edit's length, and the posterior means are found by backfitting (Hastie and
//! Tibshirani 1986).

use crate::pool::mean;
use crate::{Choice, Micro, Pool};

/// A smaller loss of score counts as none.
const LEAST_LOSS: f64 = 0.005;

impl Pool {
    /// Makes the search aim at cost, within this margin of score. The instructions start with this many bytes.
    pub fn aim_at_cost(&mut self, margin: f64, bytes: u64, is_deterministic: bool) {
        self.economy = Some(Economy {
            margin,
            bytes: bytes.max(1) as f64,
            is_deterministic,
            savings: Vec::new(),
        });
    }

    /// Whether this run would only give a score that is known.
    pub(crate) fn is_repeat(&self, case: usize, edits: &[usize]) -> bool {
        self.economy.as_ref().is_some_and(|it| it.is_deterministic)
            && self.runs(case).any(|(arm, _)| self.arms[arm] == edits)
    }

    /// A run of the start on a case that has only failed, and only with edits. Without it, a deletion
    /// that is in nearly every run could not be told from a hard case.
    pub(crate) fn control(&self, is_free: impl Fn(usize) -> bool) -> Option<Choice> {
        self.economy.as_ref()?;
        let is_unexplained = |case: &usize| {
            self.runs(*case)
                .all(|(arm, run)| !self.arms[arm].is_empty() && run.score < Micro::ONE)
        };
        let case = self
            .known()
            .filter(is_unexplained)
            .find(|case| is_free(*case))?;
        Some(Choice {
            case,
            edits: Vec::new(),
        })
    }

    /// Without noise, one run of each case shows what the best set really scores.
    pub(crate) fn confirmation(&self, is_free: impl Fn(usize) -> bool) -> Option<Choice> {
        self.economy.as_ref().filter(|it| it.is_deterministic)?;
        let mut cases = self.train.iter().copied();
        let case = cases.find(|case| is_free(*case) && !self.is_repeat(*case, &self.best))?;
        Some(Choice {
            case,
            edits: self.best.clone(),
        })
    }

    /// The edits of a set that probably lose score, if together they lose too much for a proof. Each of
    /// them alone may be worth its saving.
    pub(crate) fn too_harmful(&self, set: &[usize]) -> Vec<usize> {
        let Some(economy) = &self.economy else {
            return Vec::new();
        };
        let own = |edit: &usize| &self.model.edits[*edit];
        let loses = |edit: &usize| {
            own(edit).expect(|value| f64::from(value + own(edit).price < -LEAST_LOSS)) > 0.5
        };
        let mut losing = Vec::from_iter(set.iter().copied().filter(loses));
        let loss: f64 = losing
            .iter()
            .map(|it| -own(it).mean() - own(it).price)
            .sum();
        if loss <= self.tuning.search.most_loss.value() * economy.margin {
            losing.clear();
        }
        losing
    }

    /// The share of a run's cost that the edit is thought to save, in a search that aims at cost.
    pub(crate) fn saving(&self, edit: usize) -> Option<f64> {
        Some(1.0 - (-self.economy.as_ref()?.savings.get(edit)?).exp())
    }

    /// Fits the savings again, and gives each edit their worth in place of the price of its length.
    pub(crate) fn price_savings(&mut self) {
        let Some(mut economy) = self.economy.take() else {
            return;
        };
        let worth = self.tuning.search.saving_worth.value() * economy.margin;
        let believed = &self.tuning.priors;
        let turns = believed.turns_saved.map(Micro::value);
        let tokens = mean(
            self.observations
                .iter()
                .map(|run| run.measure.tokens as f64),
        );
        let priors = Vec::from_iter(self.model.edits.iter().map(|edit| {
            let reach = mean(self.known().map(|case| f64::from(edit.reaches[case])));
            let removed = -believed.instructions_share.value() * reach * edit.change.growth as f64;
            match edit.change.shorten {
                true => [
                    removed / economy.bytes,
                    0.005 + removed.abs() / economy.bytes,
                ],
                // Beside runs of many turns a further line is cheap, however short the file was.
                false => [removed / tokens.max(economy.bytes) + turns[0], turns[1]],
            }
        }));
        let savings = &mut economy.savings;
        savings.extend(priors[savings.len()..].iter().map(|it| it[0]));
        // Tokens, because a new mix of edits misses the prompt cache and so looks dearer than it will be.
        let mut residuals = Vec::from_iter(self.observations.iter().map(|run| {
            let cost = Some(run.measure.tokens).filter(|it| *it > 0);
            let saved: f64 = self.arms[run.arm].iter().map(|it| savings[*it]).sum();
            (cost.unwrap_or(run.measure.micro_usd).max(1) as f64).ln() + saved
        }));
        for (edit, [expected, sd]) in priors.into_iter().enumerate() {
            let has =
                |run: &usize| f64::from(self.arms[self.observations[*run].arm].contains(&edit));
            let (mut product, mut square) = (0.0, 0.0);
            for runs in self.by_case.iter().filter(|runs| runs.len() > 1) {
                let share = mean(runs.iter().map(has));
                for run in runs {
                    product += (has(run) - share) * (savings[edit] * has(run) - residuals[*run]);
                    square += (has(run) - share).powi(2);
                }
            }
            let weight = (believed.cost_noise.value() / sd).powi(2);
            let saving = (product + weight * expected) / (square + weight);
            for (run, residual) in residuals.iter_mut().enumerate() {
                *residual += has(&run) * (saving - savings[edit]);
            }
            savings[edit] = saving;
            self.model.edits[edit].price = -worth * saving;
        }
        self.economy = Some(economy);
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Economy {
    margin: f64,
    bytes: f64,
    is_deterministic: bool,
    /// By edit, the fall in the logarithm of a run's cost.
    savings: Vec<f64>,
}
