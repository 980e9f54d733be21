//! The sign-flip test, with the case group as its unit, and the interval that inverts it.
//!
//! Flipping the signs of a set of groups raises the total exactly when that set's mean is below the
//! tested one. So the means of the sets answer for every tested mean at once (Hartigan, 1969).

use std::collections::BTreeMap;

use crate::random::draw;
use crate::{ALPHA, Case};

/// Up to this many groups every set is counted; past it, as many sets are drawn.
const EXACT_GROUPS: usize = 13;

/// The sorted means of the sets of groups.
pub struct SignFlips(Vec<f64>);

impl SignFlips {
    /// From each case's difference.
    pub fn by_group<'a>(differences: impl IntoIterator<Item = (&'a Case, f64)>) -> Self {
        let mut groups: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
        for (case, difference) in differences {
            let group = groups.entry(case.unit()).or_default();
            *group = (group.0 + difference, group.1 + 1);
        }
        Self::new(&groups.into_values().collect::<Vec<_>>())
    }

    /// Each group is the sum of its cases' differences, and the number of its cases.
    fn new(groups: &[(f64, usize)]) -> Self {
        let is_exact = groups.len() <= EXACT_GROUPS;
        let mean_of = |set: u64| {
            let (mut sum, mut cases) = (0.0, 0);
            for (word, chunk) in groups.chunks(64).enumerate() {
                let mut members = if is_exact {
                    set
                } else {
                    draw(set, word as u64)
                };
                for (group_sum, group_cases) in chunk {
                    sum += group_sum * (members & 1) as f64;
                    cases += group_cases * (members & 1) as usize;
                    members >>= 1;
                }
            }
            sum / cases.max(1) as f64
        };
        let sets = 1..1u64 << groups.len().min(EXACT_GROUPS);
        let mut means: Vec<f64> = sets.map(mean_of).collect();
        means.sort_unstable_by(f64::total_cmp);
        Self(means)
    }

    /// The one-sided p-value for a mean above zero.
    pub fn p_above(&self) -> f64 {
        self.p_value(self.0.partition_point(|mean| *mean <= 1e-9))
    }

    pub fn p_below(&self) -> f64 {
        self.p_value(self.0.len() - self.0.partition_point(|mean| *mean < -1e-9))
    }

    /// The highest mean that the true one exceeds at this level. Too few groups exclude nothing.
    pub fn lower_bound(&self, alpha: f64) -> f64 {
        self.rank(alpha).map_or(-1.0, |rank| self.0[rank])
    }

    pub fn upper_bound(&self, alpha: f64) -> f64 {
        self.rank(alpha)
            .map_or(1.0, |rank| self.0[self.0.len() - 1 - rank])
    }

    /// The 95% interval.
    pub fn interval(&self) -> [f64; 2] {
        [self.lower_bound(ALPHA / 2.0), self.upper_bound(ALPHA / 2.0)]
    }

    fn rank(&self, alpha: f64) -> Option<usize> {
        ((alpha * (self.0.len() + 1) as f64) as usize).checked_sub(1)
    }

    fn p_value(&self, contrary: usize) -> f64 {
        (contrary + 1) as f64 / (self.0.len() + 1) as f64
    }
}
