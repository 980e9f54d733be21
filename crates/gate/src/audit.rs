//! A second look at kept edits. A trial is short, so a rise in rare faults may show only later.

use crate::guard::{Guard, Stratum};
use crate::{Pool, Slot};

/// A kept edit is looked at again after every lap, so undoing it takes a loud alarm.
const UNDO_Z: f64 = 2.5;
/// The runs of a rejected edit that count as its parent's for that.
const BORROWED_RUNS: usize = 8;

impl Pool {
    /// More runs of the start, up to `runs` in all, if faults have since become more common: an
    /// early edit can be blamed for them only if enough runs came before it.
    pub(crate) fn audit_runs(&self, runs: usize) -> Vec<Slot> {
        if !self.has_faults || self.kept().is_empty() {
            return Vec::new();
        }
        // The runs, and the faulty ones: of the start, and of the kept edits and their children.
        let mut counts = [[0; 2]; 2];
        for run in &self.observations {
            let parent = self.arms[run.arm].parent;
            let is_later = self.kept().contains(&run.arm) || self.kept().contains(&parent);
            if run.arm == 0 || is_later {
                counts[usize::from(is_later)][0] += 1;
                counts[usize::from(is_later)][1] += usize::from(run.measure.is_faulty());
            }
        }
        let [[first, first_faulty], [later, later_faulty]] = counts;
        if later_faulty < 3 || later_faulty * first <= 2 * first_faulty * later {
            return Vec::new();
        }
        // Cases are taken in turn. To choose those where faults were seen would slant the test.
        let mut slots: Vec<Slot> = self
            .known()
            .map(|case| self.slot_of(0, case, &[]))
            .collect();
        slots.sort_by_key(|slot| slot.repeat);
        slots.truncate(runs.saturating_sub(first));
        slots
    }

    /// The place in the lineage at which fabrications or false accusations most clearly rose.
    pub(crate) fn harmful_edit(&self) -> Option<usize> {
        if self.noise_free || !self.has_faults {
            return None;
        }
        // A rejected edit holds its parent's faults too. Only its first runs count, because the
        // later ones were made for what those showed.
        let mut by_case = vec![Vec::new(); self.cases.len()];
        for (index, run) in self.observations.iter().enumerate() {
            let arm = &self.arms[run.arm];
            let of_parent = || {
                let position = self.lineage.binary_search(&arm.parent).ok();
                position.filter(|_| index < arm.opened + BORROWED_RUNS)
            };
            let position = self.lineage.binary_search(&run.arm).ok().or_else(of_parent);
            by_case[run.case].extend(position.map(|position| (position, &run.measure)));
        }
        by_case.retain(|runs| runs.iter().any(|(_, run)| run.is_faulty()));
        let alarm_at = |position: usize| {
            let split = |(case, runs): (usize, &Vec<_>)| {
                let mut sides = [Vec::new(), Vec::new()];
                for &(own, run) in runs {
                    sides[usize::from(own >= position)].push(run);
                }
                let [before, after] = sides;
                Stratum {
                    case,
                    before,
                    after,
                }
            };
            let strata: Vec<Stratum<'_>> = by_case.iter().enumerate().map(split).collect();
            let alarms = Guard::faults(&strata).map(|guard| guard.alarm(&strata).firm_z);
            (position, alarms.fold(0.0, f64::max))
        };
        let alarms = (1..self.lineage.len()).map(alarm_at);
        let (position, z) = alarms.min_by(|a, b| b.1.total_cmp(&a.1))?;
        (z >= UNDO_Z).then_some(position)
    }
}
