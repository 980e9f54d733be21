//! The incumbent's runs that must exist before a lap: a base to compare with, and failures to blame.

use crate::belief::Side;
use crate::{Micro, Pool, Slot};

/// A case is taken to pass once it has passed this often.
const PASSES: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct Survey {
    /// How many train cases should have been run at all.
    pub cases: usize,
    /// How many runs should be repeats, which show the noise.
    pub repeats: usize,
    /// How many cases should have a failing run that stands for the incumbent.
    pub failing: usize,
    /// How many runs the start should have, if a kept edit may have raised the rate of faults.
    pub audit: usize,
}

impl Pool {
    /// The runs to make next; ask again once they are in.
    pub fn survey(&self, wanted: Survey) -> Vec<Slot> {
        let slots = |cases: Vec<usize>| {
            let slot = |case| self.slot(Side::Incumbent, case, &[]);
            cases.into_iter().map(slot).collect()
        };
        let train = || self.train.iter().copied();
        if self.noise_free {
            return slots(train().filter(|it| self.current[*it].is_empty()).collect());
        }
        let audit = self.audit_runs(wanted.audit);
        if !audit.is_empty() {
            return audit;
        }
        let known = self.known().count();
        let unknown = train().filter(|case| self.inherited[*case].is_empty());
        let new: Vec<usize> = unknown.take(wanted.cases.saturating_sub(known)).collect();
        if !new.is_empty() {
            return slots(new);
        }
        let repeats = self.observations.len().saturating_sub(known);
        let once = train().filter(|case| self.current[*case].len() == 1);
        let again: Vec<usize> = once.take(wanted.repeats.saturating_sub(repeats)).collect();
        if !again.is_empty() {
            return slots(again);
        }

        let fails =
            |case: &usize| (self.runs(&self.current[*case])).any(|it| it.score < Micro::ONE);
        let (failing, mut rest): (Vec<usize>, Vec<usize>) = train().partition(fails);
        let enough_passes = if failing.is_empty() { PASSES } else { 1 };
        rest.retain(|case| self.current[*case].len() < enough_passes);
        rest.sort_by(|a, b| self.belief.level(*a).total_cmp(&self.belief.level(*b)));
        // A rewriter that sees the same failures again writes the same edit again.
        let latest = &self.arms[self.arms.len().saturating_sub(2)..];
        let was_shown = |case: &usize| latest.iter().all(|arm| arm.change.shown.contains(case));
        rest.sort_by_key(was_shown);
        let fresh = failing.iter().filter(|case| !was_shown(case)).count();
        let lacking = wanted.failing.saturating_sub(failing.len());
        rest.truncate(lacking.max(usize::from(fresh == 0)));
        slots(rest)
    }
}
