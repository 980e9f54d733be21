//! The claim of a loop that aims at cost: a run is cheaper, and a loss of the margin is ruled out.
//!
//! Both must be shown, so each is tested at the whole error rate (an intersection-union test, Berger 1982).

use crate::betting::Bets;
use crate::certificate::{Findings, alpha, p_words};
use crate::paired::case_gain;
use crate::{Measure, Pair, Paired, SignFlips};

/// What two runs cost: in dollars if both have a price, and otherwise in tokens.
pub fn costs(before: &Measure, after: &Measure) -> [u64; 2] {
    match [before.micro_usd, after.micro_usd] {
        [0, _] | [_, 0] => [before.tokens, after.tokens],
        priced => priced,
    }
}

/// The base-2 logarithm of the start's cost over the candidate's, cut off at half and at double.
fn saved(before: &Measure, after: &Measure) -> f64 {
    let [before, after] = costs(before, after).map(|it| it.max(1) as f64);
    (before / after).log2().clamp(-1.0, 1.0)
}

impl Paired<'_> {
    /// What the candidate's runs cost in all, over the start's. None if no run tells its cost.
    pub fn cost_ratio(&self) -> Option<f64> {
        let total = |side: usize| -> f64 {
            let of_pair = |pair: &Pair| costs(&pair.before, &pair.after)[side] as f64;
            self.sample.pairs.iter().map(of_pair).sum()
        };
        (total(0) > 0.0).then(|| total(1) / total(0))
    }

    /// The one-sided p-values for a cheaper run and for a dearer one.
    fn cost_p_values(&self) -> [f64; 2] {
        if self.noise_free {
            let flips = self.flips(|it| saved(it.before[0], it.after[0]));
            return [flips.p_above(), flips.p_below()];
        }
        let pairs = self.sample.pairs.iter();
        let bets = Bets {
            differences: pairs.map(|it| saved(&it.before, &it.after)).collect(),
            opening: self.bets.opening,
        };
        [1.0 / bets.peak(), 1.0 / bets.mirrored().peak()]
    }

    /// The p-value for a loss that is less than the margin, as the pairs stand and with missing runs as failures.
    pub(crate) fn hold_p_values(&self, margin: f64, alpha: f64) -> [f64; 2] {
        let of_bets = |bets: &Bets| 1.0 / bets.aimed_peak(-margin, alpha, self.sample.planned);
        let plain = match self.noise_free {
            true => self.flips(|it| case_gain(it) + margin).p_above(),
            false => of_bets(&self.bets),
        };
        let pessimistic = self.pessimistic.as_ref().map(|it| match self.noise_free {
            true => {
                let cases = it.cases.iter().map(|case| &self.cases[*case]);
                let shifted = it.bets.differences.iter().map(|it| it + margin);
                SignFlips::by_group(cases.zip(shifted)).p_above()
            }
            false => of_bets(&it.bets),
        });
        [plain, pessimistic.unwrap_or(plain)]
    }

    pub(crate) fn saving_findings(&self, margin: f64, alpha: f64) -> Findings {
        let ([cheaper, dearer], [held, held_despite_misses]) =
            (self.cost_p_values(), self.hold_p_values(margin, alpha));
        let fell = match self.noise_free {
            true => self.flips(|it| case_gain(it) + margin).p_below() <= alpha,
            false => self.bets.mirrored().exceeds(margin, alpha),
        };
        let points = format!("{} points", (margin * 1000.0).round() / 10.0);
        let (loss, ratio) = (
            format!("a loss of {points}"),
            self.cost_ratio().unwrap_or(1.0),
        );
        let test = |p| p_words(p, self.noise_free, alpha);
        let harm = if fell {
            Some(format!(
                "the score fell by more than the margin of {points}"
            ))
        } else {
            (dearer <= alpha && ratio > 1.0).then(|| format!("a run costs more ({})", test(dearer)))
        };
        let doubt = if cheaper > alpha {
            Some(format!("the saving could be chance ({})", test(cheaper)))
        } else if ratio >= 1.0 {
            Some("most runs are cheaper, but a few dear ones cancel the saving".to_owned())
        } else {
            (held > alpha).then(|| format!("{loss} is not ruled out ({})", test(held)))
        };
        Findings {
            harm,
            doubt,
            needs_lost_runs: held_despite_misses > alpha,
            shown: format!("a run is cheaper and {loss} is ruled out"),
            test: test(cheaper.max(held)),
        }
    }

    /// Whether the pairs so far leave this many more next to no chance of ruling out the margin.
    pub(crate) fn cannot_hold(&self, margin: f64, attempt: u32, more_pairs: usize) -> bool {
        let (variance, pairs) = (self.bets.variance(), self.pairs() as f64);
        let hoped = self.bets.mean() + 2.0 * (variance / pairs).sqrt() + margin;
        let chance = chance_to_hold(hoped, variance, self.pairs() + more_pairs);
        self.hold_p_values(margin, alpha(attempt))[0] > alpha(attempt) && chance < 0.1
    }
}

/// The chance that this many pairs rule out a loss, if the true difference lies `room` above it and a
/// pair's difference has this variance. It is the power of a z-test, less the little that betting costs.
pub fn chance_to_hold(room: f64, variance: f64, pairs: usize) -> f64 {
    use statrs::distribution::{ContinuousCDF, Normal};

    if room <= 0.0 {
        return 0.0;
    }
    // No bet stakes everything, so even pairs that all agree take time.
    let error = (variance.max(0.8 * room) / pairs.max(1) as f64).sqrt();
    Normal::standard().cdf(room / error - 1.9)
}
