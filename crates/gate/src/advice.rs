//! What to believe of a candidate that may not be proven. None of it bears on `proven`.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{Estimate, Outcome, Tuning};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Adopt,
    TestFurther,
    Discard,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Outlook {
    /// On unseen cases like these.
    pub expected_gain: f64,
    pub chance_better: f64,
    pub advice: Advice,
}

impl Outlook {
    /// Takes the search's gain and its standard deviation as a normal prior, and updates it on the
    /// held-out pairs. The candidate is better if its gain is above `bar`.
    pub fn of(
        searched: Option<[f64; 2]>,
        held_out: Option<(&Estimate, usize)>,
        outcome: Outcome,
        bar: f64,
        tuning: &Tuning,
    ) -> Self {
        let numbers = &tuning.advice;
        let (mut mean, mut variance) = match searched {
            Some([gain, sd]) => (
                numbers.trusted.value() * gain,
                (numbers.widened.value() * sd).powi(2) + 1e-4,
            ),
            None => (0.0, numbers.unjudged.value().powi(2)),
        };
        if let Some((estimate, cases)) = held_out {
            let [low, high] = estimate.group_interval.map(|it| it.value());
            // A few cases that all agree have no spread, and still say little about other cases.
            let cases = cases.max(1) as f64;
            let noise = ((high - low) / 4.0)
                .powi(2)
                .clamp(0.3 / cases.powi(2), 0.4 / cases);
            let trust = variance / (variance + noise);
            mean += trust * (estimate.gain.value() - mean);
            variance *= 1.0 - trust;
        }
        let chance_better = Normal::standard().cdf((mean - bar) / variance.sqrt());
        let advice = match outcome {
            Outcome::Proven => Advice::Adopt,
            Outcome::Regressed | Outcome::Unchanged => Advice::Discard,
            Outcome::Unproven if chance_better >= numbers.adopt_from.value() => Advice::Adopt,
            Outcome::Unproven if chance_better >= numbers.discard_below.value() => {
                Advice::TestFurther
            }
            Outcome::Unproven => Advice::Discard,
        };
        Self {
            expected_gain: mean,
            chance_better,
            advice,
        }
    }
}
