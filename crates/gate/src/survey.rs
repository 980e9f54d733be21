//! The best set's runs that must exist before a lap: a base to compare with, and failures to blame.

use crate::pool::mean;
use crate::{Micro, Pool};

/// A case is taken to pass once it has passed this often.
const PASSES: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct Survey {
    /// How many train cases should have been run at all.
    pub cases: usize,
    /// How many cases should have a failing run that stands for the best set.
    pub failing: usize,
}

impl Pool {
    /// The cases to run next; ask again once they are in.
    pub fn survey(&self, wanted: Survey) -> Vec<usize> {
        let train = || self.train.iter().copied();
        if self.noise_free {
            return train()
                .filter(|it| self.current(*it).next().is_none())
                .collect();
        }
        let unknown = train().filter(|case| self.by_case[*case].is_empty());
        let lacking = wanted.cases.saturating_sub(self.known().count());
        let is_wanted = |(rank, case): &(usize, usize)| *rank < lacking || self.cases[*case].guard;
        let new = Vec::from_iter(unknown.enumerate().filter(is_wanted).map(|it| it.1));
        if !new.is_empty() {
            return new;
        }
        let fails = |case: &usize| self.current(*case).any(|it| it.score < Micro::ONE);
        let (failing, mut rest): (Vec<usize>, Vec<usize>) = train().partition(fails);
        let enough_passes = if failing.is_empty() { PASSES } else { 1 };
        rest.retain(|case| self.current(*case).count() < enough_passes);
        rest.sort_by_cached_key(|case| {
            Micro::of(mean(self.runs(*case).map(|(_, run)| run.score.value())))
        });
        rest.truncate(wanted.failing.saturating_sub(failing.len()));
        rest
    }
}
