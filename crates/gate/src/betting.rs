//! A test of a mean difference that stays valid whenever it is stopped.
//!
//! A bettor stakes a fixed share of its wealth on each difference being above the tested mean. If
//! the true mean is no higher, its wealth does not grow in expectation, so by Ville's inequality it
//! ever reaches 1/alpha with probability at most alpha. The opening pairs are different cases, not
//! independent draws; Maclaurin's inequality gives the same bound at their end, but not before it.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::pool::mean;

/// The wealth is split evenly between bettors who stake these shares.
const STAKES: [f64; 5] = [0.2, 0.4, 0.55, 0.75, 0.95];

/// The share of the wealth that goes to the bettor who aims at a planned number of pairs, its largest
/// stake, and the factor by which it aims past the mark so as to cross it early.
const AIMED: f64 = 0.8;
const MOST_STAKED: f64 = 0.9;
const OVERSHOOT: f64 = 1.4;

/// Differences between -1 and 1, in launch order.
#[derive(Debug, Clone)]
pub(crate) struct Bets {
    pub differences: Vec<f64>,
    pub opening: usize,
}

impl Bets {
    pub fn mirrored(&self) -> Self {
        Self {
            differences: self.differences.iter().map(|it| -it).collect(),
            opening: self.opening,
        }
    }

    pub fn mean(&self) -> f64 {
        mean(self.differences.iter().copied())
    }

    /// The variance of one difference.
    pub fn variance(&self) -> f64 {
        let centre = self.mean();
        mean(self.differences.iter().map(|it| (it - centre).powi(2)))
    }

    /// The prospect of showing from here on that the mean is above `null`, if it truly is `mean`.
    pub fn prospect(&self, null: f64, mean: f64, alpha: f64) -> Prospect {
        Prospect {
            gain: mean - null,
            variance: self.variance(),
            growth: 1.0 / (alpha * self.wealths(null).last().unwrap_or(1.0)),
        }
    }

    fn wealths(&self, mean: f64) -> impl Iterator<Item = f64> {
        let mut wealths = [1.0; STAKES.len()];
        let bet = move |difference: &f64| {
            for (wealth, stake) in wealths.iter_mut().zip(STAKES) {
                *wealth *= 1.0 + stake * (difference - mean) / (1.0 + mean);
            }
            wealths.iter().sum::<f64>() / STAKES.len() as f64
        };
        self.differences.iter().map(bet)
    }

    /// Whether the true mean has been shown to be above this one.
    pub fn exceeds(&self, mean: f64, alpha: f64) -> bool {
        let mut looks = self.wealths(mean).skip(self.opening.saturating_sub(1));
        looks.any(|wealth| wealth * alpha >= 1.0)
    }

    /// The highest mean that the true one has been shown to exceed.
    pub fn lower_bound(&self, alpha: f64) -> f64 {
        let (mut low, mut high) = (-1.0, 1.0_f64);
        for _ in 0..21 {
            let middle = (low + high) / 2.0;
            if self.exceeds(middle, alpha) {
                low = middle;
            } else {
                high = middle;
            }
        }
        // The first middle is zero, and a bound that passed it must not round back to it.
        if low == 0.0 { high } else { low }
    }

    /// The most that the wealth has been at any look.
    pub fn peak(&self) -> f64 {
        let looks = self.wealths(0.0).skip(self.opening.saturating_sub(1));
        looks.fold(1.0, f64::max)
    }

    /// The same for a test against `mean`, in which most of the wealth is staked so as to reach 1/alpha
    /// by `planned` pairs. That has nearly the power of a test of fixed size (Koning and van Meer 2025).
    ///
    /// With n pairs to go, mean square v, and z the normal quantile of the wealth's share of its aim, the
    /// stake is `φ(z) / (Φ(z) sqrt(n v))`. It depends on earlier pairs alone, and stays fixed in the opening.
    pub fn aimed_peak(&self, mean: f64, alpha: f64, planned: usize) -> f64 {
        let normal = Normal::standard();
        let (mut wealth, mut squares, mut stake, mut peak) = (AIMED, 0.6, 0.0, 1.0_f64);
        for (done, (difference, rest)) in
            self.differences.iter().zip(self.wealths(mean)).enumerate()
        {
            if done == 0 || done >= self.opening {
                let z = normal.inverse_cdf((wealth * alpha / OVERSHOOT).clamp(1e-9, 0.99));
                let left = planned.checked_sub(done + 1).unwrap_or(done / 2) + 1;
                let spread = (left as f64 * squares / (done + 4) as f64).sqrt();
                stake = (normal.pdf(z) / normal.cdf(z) / spread).min(MOST_STAKED);
            }
            let excess = (difference - mean) / (1.0 + mean);
            wealth *= 1.0 + stake * excess;
            squares += excess * excess;
            if done + 1 >= self.opening {
                peak = peak.max(wealth + (1.0 - AIMED) * rest);
            }
        }
        peak
    }
}

/// A true gain, and what stands between it and its proof.
#[derive(Debug, Clone, Copy)]
pub struct Prospect {
    pub gain: f64,
    /// The variance of one pair's difference.
    pub variance: f64,
    /// The factor by which the wealth has yet to grow: 1/alpha for a new test.
    pub growth: f64,
}

impl Prospect {
    /// A new test at 5%, on an agent whose single runs have this variance.
    pub fn new(gain: f64, run_variance: f64) -> Self {
        Self {
            gain,
            // A gain is seldom the same on every case.
            variance: 2.0 * run_variance + 0.5 * gain * gain,
            growth: 1.0 / crate::ALPHA,
        }
    }

    /// The chance of proof within this many pairs, taking log wealth for a Brownian motion.
    pub fn chance(&self, pairs: usize) -> f64 {
        if self.gain <= 0.0 || pairs == 0 {
            return 0.0;
        }
        let sd = self.variance.max(1e-6).sqrt();
        let stake = (self.gain / (self.variance + self.gain * self.gain)).min(0.85);
        let base = 1.0 + stake * self.gain;
        let step = stake * sd / base;
        let drift = base.ln() - step * step / 2.0;
        // Splitting the wealth costs a little, and so does overshooting the mark.
        let mark = self.growth.max(1.0).ln() + 0.35;
        let (time, normal) = (pairs as f64, Normal::standard());
        let spread = step * time.sqrt();
        let crossed_and_fell = (2.0 * drift * mark / (step * step)).min(700.0).exp()
            * normal.cdf((-mark - drift * time) / spread);
        (normal.cdf((drift * time - mark) / spread) + crossed_and_fell).min(1.0)
    }

    /// The pairs that give this chance of proof, if 20,000 do.
    pub fn pairs(&self, chance: f64) -> Option<usize> {
        let counts = std::iter::successors(Some(1), |pairs| Some(pairs + 1 + pairs / 20));
        counts
            .take_while(|pairs| *pairs <= 20_000)
            .find(|pairs| self.chance(*pairs) >= chance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::draw;

    /// The share of 2,000 seeded tests that ever claim a gain, looking after each of 300 pairs.
    fn claims(alpha: f64, opening: usize, difference: impl Fn(usize, f64, f64) -> f64) -> f64 {
        let coin = |seed, index: usize| draw(seed, index as u64) as f64 / u64::MAX as f64;
        let claims = (0..2000).filter(|seed| {
            let pair =
                |index| difference(index, coin(*seed, 2 * index), coin(*seed, 2 * index + 1));
            Bets {
                differences: (0..300).map(pair).collect(),
                opening,
            }
            .exceeds(0.0, alpha)
        });
        claims.count() as f64 / 2000.0
    }

    #[test]
    fn without_a_true_gain_one_is_claimed_at_most_as_often_as_alpha_says() {
        for alpha in [0.05, 0.01] {
            let most = alpha + 2.0 * (alpha / 2000.0_f64).sqrt();
            for level in [0.05, 0.5, 0.9] {
                assert!(
                    claims(alpha, 1, |_, a, b| f64::from(a < level)
                        - f64::from(b < level))
                        <= most
                );
            }
            assert!(claims(alpha, 1, |_, a, b| a - b) <= most);
            // Many small gains that a rare large loss cancels.
            assert!(claims(alpha, 1, |_, a, _| if a < 0.05 { -0.95 } else { 0.05 }) <= most);
            // An opening whose gains all come first, and then draws from the same cases.
            let sorted = |index, a, _| {
                if index < 10 || (index >= 20 && a < 0.5) {
                    1.0
                } else {
                    -1.0
                }
            };
            assert!(claims(alpha, 20, sorted) <= most);
        }
        assert!(claims(0.05, 1, |_, a, b| f64::from(a < 0.7) - f64::from(b < 0.5)) > 0.95);
    }
}
