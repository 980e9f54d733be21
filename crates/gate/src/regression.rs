//! The regression gate: is a change worse than what it replaces?

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::decision::points;

use crate::{ALPHA, Estimate, Micro, Paired};

// At most 10% of harmless changes may fail. The final look gets most of that, because a test at a
// fixed size has far more power than one that may stop at any time.
const EARLY_ALPHA: f64 = 0.01;
const TRAIN_ALPHA: f64 = 0.015;
const FINAL_ALPHA: f64 = 0.055;
/// With fewer pairs the final look's normal approximation does not hold.
const MIN_FINAL_PAIRS: usize = 10;
/// Train cases get this share of the pairs until each has run, and half while they look worse.
const TRAIN_SHARE: f64 = 1.0 / 6.0;
const SUSPECT_TRAIN_Z: f64 = 1.3;
/// A change is no worse once a drop of this size is ruled out.
const MARGIN: f64 = 0.10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Worse,
    NoWorse,
    Undecided,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    pub outcome: Standing,
    pub reason: String,
    pub pairs: usize,
    pub estimate: Option<Estimate>,
    /// What is worse, in plain words.
    pub complaints: Vec<String>,
    /// The smallest drop that this many pairs would catch four times in five.
    pub detectable: Option<Micro>,
}

impl Paired<'_> {
    /// The share of the next pairs that should go to the `reachable` train cases; None once the test
    /// has its answer.
    pub fn train_share(&self, reachable: usize) -> Option<f64> {
        let is_covered = self.train.len() >= reachable;
        match (self.is_cleared(), self.is_train_suspect()) {
            _ if !self.regressions(None).is_empty() => None,
            (true, false) if is_covered => None,
            (true, _) => Some(1.0),
            (false, true) => Some(0.5),
            (false, false) => Some(if is_covered { 0.0 } else { TRAIN_SHARE }),
        }
    }

    fn is_cleared(&self) -> bool {
        let mut readings = [&self.bets]
            .into_iter()
            .chain(self.pessimistic.as_ref().map(|it| &it.bets));
        readings.all(|bets| bets.exceeds(-MARGIN, ALPHA))
            && !self.has_suspect_guard()
            && self.suspect_cases().is_empty()
    }

    fn is_train_suspect(&self) -> bool {
        drop_z(&self.train_bets.differences) >= SUSPECT_TRAIN_Z
    }

    /// The finding once no more pairs will come. `look` counts from 1 the times that the same test has
    /// come to an end, since one that was undecided may go on.
    pub fn regression(&self, look: u32) -> Regression {
        let is_cleared = self.noise_free || (self.is_cleared() && !self.is_train_suspect());
        let complaints = self.regressions((!is_cleared).then_some(look));
        let outcome = if self.noise_free && !self.is_open() {
            Standing::Undecided
        } else if !complaints.is_empty() {
            Standing::Worse
        } else if is_cleared {
            Standing::NoWorse
        } else {
            Standing::Undecided
        };
        let complaints = if outcome == Standing::Worse {
            complaints
        } else {
            Vec::new()
        };
        let margin = MARGIN * 100.0;
        let finding = match outcome {
            Standing::Worse => complaints.join(", "),
            Standing::NoWorse if self.noise_free => "nothing is worse".to_owned(),
            Standing::NoWorse => format!("a drop of {margin:.0} points or more is ruled out"),
            Standing::Undecided => "the budget ended before the runs could tell".to_owned(),
        };
        let (gain, pairs) = (points(self.gain()), self.pairs());
        Regression {
            outcome,
            reason: format!("{finding}: {gain} over {pairs} pair(s)"),
            pairs,
            estimate: self.estimate(ALPHA / 2.0).map(|it| Estimate {
                // Without noise this gate asks only about these cases, and there the gain is exact.
                interval: if self.noise_free {
                    [it.gain; 2]
                } else {
                    it.interval
                },
                ..it
            }),
            complaints,
            detectable: self.detectable().filter(|_| self.is_open()),
        }
    }

    fn regressions(&self, final_look: Option<u32>) -> Vec<String> {
        let on_train = |complaint: String| format!("{complaint} on the train cases");
        if self.noise_free {
            let train = crate::exact::worse(self.cases, &self.train)
                .into_iter()
                .map(on_train);
            return crate::exact::worse(self.cases, &self.all)
                .into_iter()
                .chain(train)
                .collect();
        }
        let (held_out, train) = (&self.bets.differences, &self.train_bets.differences);
        let is_lower = |differences: &[f64]| {
            differences.len() >= MIN_FINAL_PAIRS
                && final_look.is_some_and(|look| drop_z(differences) >= final_z(look))
        };
        let fell = self.bets.mirrored().exceeds(0.0, EARLY_ALPHA)
            || is_lower(held_out)
            || is_lower(&[&held_out[..], train].concat());
        let train_fell = self.train_bets.mirrored().exceeds(0.0, TRAIN_ALPHA);
        let guards = self.complaints(self.tuning.regressed);
        let words = || "the score fell".to_owned();
        let scores = [fell.then(words), train_fell.then(words).map(on_train)];
        scores.into_iter().flatten().chain(guards).collect()
    }

    fn detectable(&self) -> Option<Micro> {
        if self.noise_free {
            return Some(Micro(0));
        }
        // As if two more pairs had differed, so that a sample without spread promises little.
        let pairs = self.pairs() as f64;
        let error = ((self.bets.variance() + 2.0 / pairs) / pairs).sqrt();
        let drop = (final_z(1) + Normal::standard().inverse_cdf(0.8)) * error;
        (drop <= 1.0 && self.pairs() >= MIN_FINAL_PAIRS).then(|| Micro::of(drop))
    }
}

fn final_z(look: u32) -> f64 {
    Normal::standard().inverse_cdf(1.0 - FINAL_ALPHA / f64::from(look.max(1)).powi(2))
}

/// The sign-flip statistic for a drop, -sum(d) / sqrt(sum(d^2)). On pass/fail scores it is McNemar's.
fn drop_z(differences: &[f64]) -> f64 {
    let squares: f64 = differences.iter().map(|it| it * it).sum();
    -differences.iter().sum::<f64>() / squares.sqrt().max(f64::MIN_POSITIVE)
}
