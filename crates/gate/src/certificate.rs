//! The one claim that a loop makes: the candidate scores higher on the held-out cases, or else saves cost.

use crate::betting::Bets;
use crate::guard::Guard;
use crate::paired::case_gain;
use crate::{ALPHA, Micro, Outcome, Paired, SignFlips, TestResult};

/// What the pairs say of a claim, apart from the guards.
pub(crate) struct Findings {
    /// How the candidate is shown to be worse.
    pub harm: Option<String>,
    /// Why the claim is not shown.
    pub doubt: Option<String>,
    /// It fails once missing runs count against the candidate.
    pub needs_lost_runs: bool,
    /// The claim in words, and its test.
    pub shown: String,
    pub test: String,
}

impl Paired<'_> {
    fn findings(&self, alpha: f64) -> Findings {
        if let Some(margin) = self.margin {
            return self.saving_findings(margin, alpha);
        }
        let (above, below) = self.p_values();
        let test = |p| p_words(p, self.noise_free, alpha);
        Findings {
            harm: (below <= alpha).then(|| format!("the score fell ({})", test(below))),
            doubt: (above > alpha)
                .then(|| format!("the difference could be chance ({})", test(above))),
            needs_lost_runs: !self.holds_despite_misses(alpha),
            shown: "the score rose".to_owned(),
            test: test(above),
        }
    }

    /// The finding for the k-th different candidate on these cases.
    pub fn certificate(&self, attempt: u32) -> TestResult {
        let alpha = alpha(attempt);
        let worse_guards = self.worse_guards();
        let doubts = self.doubts().join(", ");
        let Findings {
            harm,
            doubt,
            needs_lost_runs,
            shown,
            test,
        } = self.findings(alpha);
        let (outcome, reason) = if !worse_guards.is_empty() {
            (Outcome::Regressed, worse_guards.join(", "))
        } else if self.pairs() == 0 {
            (Outcome::Unproven, "no held-out pair was run".to_owned())
        } else if !self.is_open() {
            (
                Outcome::Unproven,
                "the budget ended before the test could look".to_owned(),
            )
        } else if let Some(harm) = harm {
            (Outcome::Regressed, harm)
        } else if let Some(doubt) = doubt {
            (Outcome::Unproven, doubt)
        } else if needs_lost_runs {
            let [start, candidate] = self.sample.missing();
            (
                Outcome::Unproven,
                format!(
                    "{shown}, but missing runs could explain it: {candidate} of the candidate's went missing, and {start} of the start's"
                ),
            )
        } else if doubts.is_empty() {
            (
                Outcome::Proven,
                format!("{shown} ({test}){}", self.caveat()),
            )
        } else {
            (
                Outcome::Unproven,
                format!("{shown}, but it seems that {doubts}"),
            )
        };
        let null = -self.margin.unwrap_or(0.0);
        let more_pairs = (outcome == Outcome::Unproven
            && !self.noise_free
            && (self.margin.is_none() || self.cost_ratio().is_some_and(|it| it < 1.0))
            && self
                .pessimistic
                .as_ref()
                .is_none_or(|it| it.bets.mean() > null))
        .then(|| self.bets.prospect(null, self.gain(), alpha).pairs(0.8))
        .flatten();
        TestResult {
            outcome,
            reason,
            alpha: Micro::of(alpha),
            pairs: self.pairs(),
            cases: self.tested.len(),
            estimate: self.estimate(alpha),
            worse_guards,
            more_runs: more_pairs.map(|pairs| 2 * pairs.max(10) as u32),
        }
    }

    /// Whether a noisy agent's certificate has its answer.
    pub fn is_settled(&self, attempt: u32) -> bool {
        let alpha = alpha(attempt);
        let (is_clear, is_harmful) = if self.margin.is_some() {
            let found = self.findings(alpha);
            (
                found.doubt.is_none() && !found.needs_lost_runs,
                found.harm.is_some(),
            )
        } else {
            // It goes a little past the test's own mark, so that a two-sided interval clears zero too.
            let mark = alpha.min(ALPHA / 2.0);
            (
                self.bets.exceeds(0.0, mark) && self.holds_despite_misses(alpha),
                self.bets.mirrored().exceeds(0.0, mark),
            )
        };
        self.is_open()
            && (is_harmful
                || !self.worse_guards().is_empty()
                || (is_clear
                    && self.doubts().is_empty()
                    && (self.pairs() >= self.tuning.suspect_pairs || !self.has_suspect_guard())))
    }

    /// Whether even an optimistic reading of the pairs so far leaves these many more little chance.
    pub fn is_futile(&self, attempt: u32, more_pairs: usize) -> bool {
        if !self.is_open() || self.pairs() < 30 || self.has_suspect_guard() {
            return false;
        }
        if let Some(margin) = self.margin {
            return self.cannot_hold(margin, attempt, more_pairs);
        }
        let alpha = alpha(attempt);
        // Whichever reading of the missing runs is further from a proof.
        let all = [&self.bets]
            .into_iter()
            .chain(self.pessimistic.as_ref().map(|it| &it.bets));
        let is_hopeless = |bets: &Bets| {
            let error = (bets.variance() / bets.differences.len().max(1) as f64).sqrt();
            !bets.exceeds(0.0, alpha)
                && bets
                    .prospect(0.0, bets.mean() + 1.5 * error, alpha)
                    .chance(more_pairs)
                    < 0.02
        };
        all.into_iter().any(is_hopeless)
            && self
                .bets
                .mirrored()
                .prospect(0.0, -self.gain(), alpha)
                .chance(more_pairs)
                < 0.5
    }

    fn holds_despite_misses(&self, alpha: f64) -> bool {
        self.pessimistic
            .as_ref()
            .is_none_or(|it| match self.noise_free {
                true => {
                    let cases = it.cases.iter().map(|case| &self.cases[*case]);
                    SignFlips::by_group(cases.zip(it.bets.differences.iter().copied())).p_above()
                        <= alpha
                }
                false => it.bets.exceeds(0.0, alpha),
            })
    }

    /// The one-sided p-values for a gain and for a loss.
    fn p_values(&self) -> (f64, f64) {
        if !self.is_open() {
            (1.0, 1.0)
        } else if self.noise_free {
            let flips = self.flips(case_gain);
            (flips.p_above(), flips.p_below())
        } else {
            (1.0 / self.bets.peak(), 1.0 / self.bets.mirrored().peak())
        }
    }

    fn worse_guards(&self) -> Vec<String> {
        if !self.noise_free {
            return self.complaints(self.tuning.worse);
        }
        let is_worse = |guard: &Guard<'_>| {
            let p_value = || self.flips(|stratum| guard.rise(stratum)).p_above();
            guard.total_rise(&self.all) > 0.0
                && match guard {
                    Guard::Fault(name)
                        if self.tuning.tolerated_faults.iter().any(|it| it == name) =>
                    {
                        p_value() <= self.tuning.tolerated_p.value()
                    }
                    Guard::Fault(_) | Guard::Case(_) => true,
                    Guard::Part(_) => p_value() <= ALPHA,
                }
        };
        let guards = Guard::all(self.cases, &self.all)
            .into_iter()
            .filter(is_worse);
        guards.map(|guard| guard.complaint(self.cases)).collect()
    }

    fn doubts(&self) -> Vec<String> {
        if self.noise_free {
            Vec::new()
        } else {
            self.complaints(self.tuning.doubtful)
        }
    }

    /// A rise too small for the test over groups is still a fact about these cases.
    fn caveat(&self) -> String {
        let rise = |name: &String| {
            let rise = Guard::Fault(name).total_rise(&self.all);
            (self.noise_free && rise > 0.0).then(|| {
                format!(
                    "; {} rose by {rise}, too few to tell from chance",
                    name.replace('_', " ")
                )
            })
        };
        let mut rises = self.tuning.tolerated_faults.iter().filter_map(rise);
        rises.next().unwrap_or(", and no guard is worse".to_owned())
    }
}

/// Such as "p = 0.012 over pairs, against a bar of 0.050".
pub(crate) fn p_words(p: f64, noise_free: bool, alpha: f64) -> String {
    let p = if p < 0.001 {
        "p < 0.001".to_owned()
    } else {
        format!("p = {p:.3}")
    };
    let unit = if noise_free { "case groups" } else { "pairs" };
    format!("{p} over {unit}, against a bar of {alpha:.3}")
}

pub(crate) fn alpha(attempt: u32) -> f64 {
    ALPHA / f64::from(attempt.max(1))
}
