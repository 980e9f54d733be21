//! Missing runs must not favour the candidate. A run that is thrown away and made again is a second
//! chance, so a proof must also hold when every run that went missing counts as a failure.

use crate::betting::Bets;
use crate::{Measure, Sample};

impl Sample {
    /// How many attempts of the start, and of the candidate, gave no score.
    pub fn missing(&self) -> [u32; 2] {
        let pairs = self
            .pairs
            .iter()
            .chain(&self.guard_pairs)
            .chain(&self.train_pairs);
        pairs.fold(self.unfinished, |[start, candidate], pair| {
            [
                start.saturating_add(pair.before.misses),
                candidate.saturating_add(pair.after.misses),
            ]
        })
    }
}

/// The tested pairs, read in that way.
pub(crate) struct Pessimistic {
    pub bets: Bets,
    /// The case of each difference.
    pub cases: Vec<usize>,
}

impl Pessimistic {
    /// None if the candidate lost nothing. A pair that only the candidate lost counts as the worst
    /// possible, and one that the start lost as a tie.
    pub fn of(sample: &Sample, noise_free: bool) -> Option<Self> {
        // Without noise a second attempt gives what the first would have.
        let is_redone = |run: &Measure| run.misses > 0 && !noise_free;
        let has_lost = sample.lost.iter().any(|lost| lost.by_candidate);
        if !has_lost && !sample.pairs.iter().any(|pair| is_redone(&pair.after)) {
            return None;
        }
        let score = |run: &Measure| {
            if is_redone(run) {
                0.0
            } else {
                run.score.value()
            }
        };
        let lost = sample
            .lost
            .iter()
            .map(|it| (it.after_pairs, it.case, -f64::from(it.by_candidate)));
        let run = sample
            .pairs
            .iter()
            .enumerate()
            .map(|(place, it)| (place, it.case, score(&it.after) - score(&it.before)));
        let mut all = Vec::from_iter(lost.chain(run));
        all.sort_by_key(|(place, ..)| *place);
        let lost_in_opening = sample
            .lost
            .iter()
            .filter(|it| it.after_pairs <= sample.opening);
        Some(Self {
            bets: Bets {
                differences: all.iter().map(|it| it.2).collect(),
                opening: sample.opening + lost_in_opening.count(),
            },
            cases: all.iter().map(|it| it.1).collect(),
        })
    }
}
