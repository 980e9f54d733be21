//! A sample of pairs, arranged for the tests that certificate and regression gate share.

use crate::tuning::{Bar, Tuning};
use std::collections::BTreeMap;

use crate::betting::Bets;
use crate::guard::{Alarm, Guard, Stratum};
use crate::missing::Pessimistic;
use crate::pool::mean;
use crate::{ALPHA, Case, Estimate, Invalid, Measure, Micro, Pair, Sample, SignFlips};

/// Two arms' runs in pairs, from which a certificate or a regression test is decided.
pub struct Paired<'a> {
    pub(crate) cases: &'a [Case],
    pub(crate) noise_free: bool,
    pub(crate) tuning: &'a Tuning,
    /// The tested pairs, by case.
    pub(crate) tested: Vec<Stratum<'a>>,
    /// Those and the guard pairs.
    pub(crate) all: Vec<Stratum<'a>>,
    pub(crate) bets: Bets,
    pub(crate) train: Vec<Stratum<'a>>,
    pub(crate) train_bets: Bets,
    pub(crate) pessimistic: Option<Pessimistic>,
    pub(crate) sample: &'a Sample,
    /// Set if the claim is a saving: the loss of score that it must rule out.
    pub(crate) margin: Option<f64>,
}

impl<'a> Paired<'a> {
    pub fn new(
        cases: &'a [Case],
        sample: &'a Sample,
        noise_free: bool,
        tuning: &'a Tuning,
    ) -> Result<Self, Invalid> {
        let all = || sample.pairs.iter().chain(&sample.guard_pairs);
        if let Some(lost) = sample.lost.iter().find(|lost| lost.case >= cases.len()) {
            return Err(Invalid(format!("there is no case {}", lost.case)));
        }
        for pair in all().chain(&sample.train_pairs) {
            if pair.case >= cases.len() {
                return Err(Invalid(format!("there is no case {}", pair.case)));
            }
            pair.before.check()?;
            pair.after.check()?;
        }
        let difference = |pair: &Pair| pair.after.score.value() - pair.before.score.value();
        Ok(Self {
            cases,
            noise_free,
            tuning,
            tested: by_case(sample.pairs.iter()),
            all: by_case(all()),
            bets: Bets {
                differences: sample.pairs.iter().map(difference).collect(),
                opening: sample.opening,
            },
            train: by_case(sample.train_pairs.iter()),
            train_bets: Bets {
                differences: sample.train_pairs.iter().map(difference).collect(),
                opening: 0,
            },
            pessimistic: Pessimistic::of(sample, noise_free),
            sample,
            margin: None,
        })
    }

    /// With a margin, the certificate claims a saving at no such loss of score, in place of a gain.
    pub fn within(self, margin: Option<Micro>) -> Self {
        Self {
            margin: margin.map(Micro::value),
            ..self
        }
    }

    /// Each case counts once, however often it was drawn.
    pub fn gain(&self) -> f64 {
        mean(self.tested.iter().map(case_gain))
    }

    pub fn pairs(&self) -> usize {
        self.bets.differences.len()
    }

    /// How many groups of cases the tested pairs cover.
    pub fn groups(&self) -> usize {
        Case::groups(self.tested.iter().map(|it| &self.cases[it.case]))
    }

    /// Whether a whole opening has been run, without which nothing can be claimed.
    pub(crate) fn is_open(&self) -> bool {
        self.pairs() >= self.bets.opening.max(1)
    }

    /// Means, with intervals that agree with a one-sided test at `alpha`.
    pub fn estimate(&self, alpha: f64) -> Option<Estimate> {
        self.tested.first()?;
        let gain = self.gain();
        let tail = alpha.min(ALPHA / 2.0);
        // Each tail holds 2.5%, unless the test excludes zero and that bound would not.
        let agreeing = |bound: &dyn Fn(f64) -> f64| match bound(tail) {
            low if low <= 0.0 && bound(alpha) > 0.0 => bound(alpha).max(1e-6),
            low => low,
        };
        let flips = self.flips(case_gain);
        let (mut interval, group_interval) = if self.noise_free {
            let interval = [
                agreeing(&|tail| flips.lower_bound(tail)),
                -agreeing(&|tail| -flips.upper_bound(tail)),
            ];
            (interval, interval)
        } else {
            let mirrored = self.bets.mirrored();
            let interval = [
                agreeing(&|tail| self.bets.lower_bound(tail)),
                -agreeing(&|tail| mirrored.lower_bound(tail)),
            ];
            (interval, flips.interval())
        };
        if let Some(margin) = self
            .margin
            .filter(|it| self.is_open() && self.hold_p_values(*it, alpha)[0] <= alpha)
        {
            interval[0] = interval[0].max(1e-6 - margin);
        }
        let around_gain = |[low, high]: [f64; 2]| [low.min(gain), high.max(gain)].map(Micro::of);
        Some(Estimate {
            before: Micro::of(mean(self.tested.iter().map(|it| level(&it.before)))),
            after: Micro::of(mean(self.tested.iter().map(|it| level(&it.after)))),
            gain: Micro::of(gain),
            interval: around_gain(interval),
            group_interval: around_gain(group_interval),
        })
    }

    /// The test over case groups, on some value of each tested case.
    pub(crate) fn flips(&self, value: impl Fn(&Stratum<'a>) -> f64) -> SignFlips {
        SignFlips::by_group(
            self.tested
                .iter()
                .map(|it| (&self.cases[it.case], value(it))),
        )
    }

    pub(crate) fn alarms(&self) -> impl Iterator<Item = (Guard<'a>, Alarm)> {
        let guards = Guard::all(self.cases, &self.all).into_iter();
        guards.map(|guard| (guard, guard.alarm(&self.all)))
    }

    /// The complaints of the guards whose firm alarm reaches its bar.
    pub(crate) fn complaints(&self, bar: Bar) -> Vec<String> {
        let raised = self
            .alarms()
            .filter(|(guard, it)| it.firm_z >= bar.of(*guard));
        raised
            .map(|(guard, _)| guard.complaint(self.cases))
            .collect()
    }

    /// Whether more pairs could well show a guard to be worse.
    pub(crate) fn has_suspect_guard(&self) -> bool {
        self.alarms().any(|(guard, alarm)| match guard {
            Guard::Case(_) => false,
            Guard::Part(_) => alarm.firm_z >= self.tuning.suspect.value(),
            Guard::Fault(_) => alarm.z >= self.tuning.suspect.value(),
        })
    }

    /// The guard cases that look worse, and have been run too seldom to tell.
    pub fn suspect_cases(&self) -> Vec<usize> {
        let is_suspect = |stratum: &&Stratum<'a>| {
            self.cases[stratum.case].guard
                && !self.noise_free
                && stratum.after.len() < self.tuning.guard_case_pairs
                && Guard::Case(stratum.case)
                    .alarm(std::slice::from_ref(stratum))
                    .z
                    > 0.99
        };
        self.all
            .iter()
            .filter(is_suspect)
            .map(|it| it.case)
            .collect()
    }
}

fn by_case<'a>(pairs: impl Iterator<Item = &'a Pair>) -> Vec<Stratum<'a>> {
    let mut strata = BTreeMap::new();
    for pair in pairs {
        let stratum = strata.entry(pair.case).or_insert_with(|| Stratum {
            case: pair.case,
            before: Vec::new(),
            after: Vec::new(),
        });
        stratum.before.push(&pair.before);
        stratum.after.push(&pair.after);
    }
    strata.into_values().collect()
}

fn level(runs: &[&Measure]) -> f64 {
    mean(runs.iter().map(|run| run.score.value()))
}

pub(crate) fn case_gain(stratum: &Stratum<'_>) -> f64 {
    level(&stratum.after) - level(&stratum.before)
}
