//! Guards: what must not get worse, whatever happens to the score.

use std::collections::BTreeSet;

use crate::{Case, Measure, Micro};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guard<'a> {
    /// A counted fault, by name.
    Fault(&'a str),
    Part(&'a str),
    Case(usize),
}

/// Both arms' runs on one case.
#[derive(Debug, Clone)]
pub(crate) struct Stratum<'a> {
    pub case: usize,
    pub before: Vec<&'a Measure>,
    pub after: Vec<&'a Measure>,
}

/// How strongly the runs say that a guard is worse, in standard errors.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Alarm {
    pub z: f64,
    /// Without the one run that says so most, so that one unlucky run vetoes nothing.
    pub firm_z: f64,
}

impl<'a> Guard<'a> {
    /// One for each fault that occurs in these runs.
    pub fn faults(strata: &[Stratum<'a>]) -> impl Iterator<Item = Self> + use<'a> {
        let runs = strata
            .iter()
            .flat_map(|it| it.before.iter().chain(&it.after));
        BTreeSet::from_iter(runs.flat_map(|run| run.faults.names()))
            .into_iter()
            .map(Self::Fault)
    }

    /// The guards that these runs bear on.
    pub fn all(cases: &[Case], strata: &[Stratum<'a>]) -> Vec<Self> {
        let runs = strata
            .iter()
            .flat_map(|it| it.before.iter().chain(&it.after));
        let mut parts = BTreeSet::new();
        for run in runs {
            parts.extend(run.parts.keys().map(String::as_str));
        }
        // The only part is the score itself, which has its own test.
        if parts.len() == 1 {
            parts.clear();
        }
        let guarded = strata.iter().filter(|it| cases[it.case].guard);
        Self::faults(strata)
            .chain(parts.into_iter().map(Self::Part))
            .chain(guarded.map(|it| Self::Case(it.case)))
            .collect()
    }

    pub fn is_count(self) -> bool {
        matches!(self, Self::Fault(_))
    }

    pub fn complaint(self, cases: &[Case]) -> String {
        match self {
            Self::Fault(name) => format!("{} rose", name.replace('_', " ")),
            Self::Part(part) => format!("the `{part}` part of the score fell"),
            Self::Case(case) => format!("guard case {} got worse", cases[case].id),
        }
    }

    /// How bad a run is. The values are whole numbers, so their sums are exact.
    fn harm(self, run: &Measure) -> f64 {
        match self {
            Self::Fault(name) => f64::from(run.faults.count(name)),
            Self::Case(_) => -f64::from(run.score.0),
            // A part goes unscored when there was nothing to find and nothing was claimed. In a
            // run that earned nothing, it may as well be that nothing was reported.
            Self::Part(part) if run.score == Micro(0) && !run.parts.contains_key(part) => 0.0,
            Self::Part(part) => -f64::from(run.parts.get(part).unwrap_or(&Micro::ONE).0),
        }
    }

    fn covers(self, stratum: &Stratum<'_>) -> bool {
        let is_compared = !stratum.before.is_empty() && !stratum.after.is_empty();
        is_compared
            && match self {
                Self::Case(case) => case == stratum.case,
                Self::Part(part) => (stratum.before.iter().chain(&stratum.after))
                    .any(|run| run.parts.contains_key(part)),
                Self::Fault(_) => true,
            }
    }

    /// How much worse the mean run on one case became.
    pub fn rise(self, stratum: &Stratum<'_>) -> f64 {
        if !self.covers(stratum) {
            return 0.0;
        }
        let mean = |runs: &[&Measure]| {
            runs.iter().map(|run| self.harm(run)).sum::<f64>() / runs.len() as f64
        };
        mean(&stratum.after) - mean(&stratum.before)
    }

    /// For arms without noise.
    pub fn total_rise(self, strata: &[Stratum<'_>]) -> f64 {
        strata.iter().map(|stratum| self.rise(stratum)).sum()
    }

    /// The Cochran-Mantel-Haenszel statistic: runs are compared only within their case.
    pub fn alarm(self, strata: &[Stratum<'_>]) -> Alarm {
        let mut moments = Vec::new();
        for stratum in strata {
            if self.covers(stratum) {
                let harms = |runs: &[&Measure]| runs.iter().map(|run| self.harm(run)).collect();
                let (before, mut after): (Vec<f64>, Vec<f64>) =
                    (harms(&stratum.before), harms(&stratum.after));
                after.sort_by(f64::total_cmp);
                let without_worst = excess(&before, &after[..after.len() - 1]);
                moments.push((excess(&before, &after), without_worst));
            }
        }
        let sum: f64 = moments.iter().map(|(all, _)| all.0).sum();
        let variance: f64 = moments.iter().map(|(all, _)| all.1).sum();
        let standardise = |sum: f64, rest: f64| {
            if rest > 1e-9 * variance {
                sum / rest.sqrt()
            } else {
                0.0
            }
        };
        let firm = moments
            .iter()
            .map(|(all, rest)| standardise(sum - all.0 + rest.0, variance - all.1 + rest.1));
        let z = standardise(sum, variance);
        Alarm {
            z,
            firm_z: firm.fold(z, f64::min),
        }
    }
}

/// By how much `after` sums to more than a random share of all the values would, and the variance
/// of that excess.
fn excess(before: &[f64], after: &[f64]) -> (f64, f64) {
    let (old, new) = (before.len() as f64, after.len() as f64);
    if after.is_empty() {
        return (0.0, 0.0);
    }
    let all = || before.iter().chain(after);
    let mean = all().sum::<f64>() / (old + new);
    let squares: f64 = all().map(|value| (value - mean).powi(2)).sum();
    (
        after.iter().sum::<f64>() - new * mean,
        squares * old * new / ((old + new) * (old + new - 1.0)),
    )
}
