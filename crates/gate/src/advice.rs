//! What to believe of a candidate that may not be proven. None of it bears on `proven`.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{Estimate, Outcome};

/// The search chose the edits by the same runs that it judges them on, so its gain is shrunk and its
/// doubt is widened. `make bench-search` checks the calibration.
const TRUSTED: f64 = 0.75;
const WIDENED: f64 = 1.2;
/// The doubt about a change that no search has judged.
const UNJUDGED: f64 = 0.08;
const ADOPT_FROM: f64 = 0.8;
const DISCARD_BELOW: f64 = 0.5;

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
    ) -> Self {
        let (mut mean, mut variance) = match searched {
            Some([gain, sd]) => (TRUSTED * gain, (WIDENED * sd).powi(2) + 1e-4),
            None => (0.0, UNJUDGED.powi(2)),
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
            Outcome::Unproven if chance_better >= ADOPT_FROM => Advice::Adopt,
            Outcome::Unproven if chance_better >= DISCARD_BELOW => Advice::TestFurther,
            Outcome::Unproven => Advice::Discard,
        };
        Self {
            expected_gain: mean,
            chance_better,
            advice,
        }
    }
}
