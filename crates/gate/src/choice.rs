//! Chooses the next run: a case, and the edits that it carries.
//!
//! An edit's regret is what today's decision on it would lose if its type were known, and the mean
//! regret is the expected value of perfect information (Raiffa and Schlaifer 1961). A run is worth that
//! value times the share of the regret's variance that its score explains, summed over its edits.

use std::array::from_fn;

use crate::decision::LEAST_CASES;
use crate::hypotheses::{ByEffect, EFFECTS, MAX_RUNS, dot};
use crate::model::{ByType, Relation};
use crate::random::draw;
use crate::{Pool, Slot};

/// The cases that are looked at for one run, beside those that the open edits aim at.
const SCREENED: usize = 40;

/// The random halves of the open edits that are compared on each case.
const HALVES: u64 = 3;

/// A run to make.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub case: usize,
    /// The edits, by their order of opening.
    pub edits: Vec<usize>,
}

/// An edit on which more runs could change the decision.
struct Open {
    edit: usize,
    regrets: ByType,
    /// The mean regret over its variance.
    weight: f64,
}

/// What an open edit may do on one case.
struct Stake {
    edit: usize,
    weight: f64,
    place: Option<usize>,
    chances: ByEffect,
    /// By how much each effect, were it known, would raise the mean regret above that of no effect.
    regrets: ByEffect,
}

impl Pool {
    /// The run that is worth most, if it is worth more than a new edit would be. Once `is_closing`,
    /// no new edit will come.
    pub fn choose(&self, in_flight: &[Slot], is_closing: bool) -> Option<Choice> {
        let is_free = |case: usize| {
            in_flight.iter().all(|it| it.case != case)
                && self.model.cases[case].scores.len() < MAX_RUNS
        };
        if let Some(check) = self
            .checks()
            .into_iter()
            .find(|it| is_free(it.case) && self.train.contains(&it.case))
        {
            return Some(check);
        }
        if let Some(control) = self.control(is_free) {
            return Some(control);
        }
        let open = self.open_edits(in_flight, is_closing);
        let made = self.observations.len() + in_flight.len();
        let new_case = || {
            self.new_case(&open, is_free)
                .filter(|_| self.economy.is_some())
        };
        let taken_up = (self.known().count() + in_flight.len()).saturating_sub(LEAST_CASES);
        if made >= self.tuning.search.calls_per_new_case * taken_up
            && let Some(choice) = new_case()
        {
            return Some(choice);
        }
        let seed = draw(self.seed, made as u64);
        let is_aimed_at = |case: usize| {
            let mut relations = open
                .iter()
                .map(|it| self.model.edits[it.edit].relations[case]);
            relations.any(|it| matches!(it, Relation::Shown | Relation::Alike))
        };
        let mut cases = Vec::from_iter(self.known().filter(|case| is_free(*case)));
        let latest = &self.observations[self.observations.len().saturating_sub(8)..];
        let is_recent = |case: usize| latest.iter().any(|run| run.case == case);
        cases.sort_by_cached_key(|case| {
            (
                !is_recent(*case),
                draw(seed, *case as u64) >> (2 * u32::from(is_aimed_at(*case))),
            )
        });
        cases.truncate(2 * SCREENED);
        let sets = self.sets_to_compare(&open, seed);
        let search = &self.tuning.search;
        let price = if is_closing {
            0.0
        } else {
            search.run_price.value() * self.promise
        };
        let mut best = (price.max(search.least_worth.value()), None);
        for case in cases {
            let stakes = Vec::from_iter(open.iter().filter_map(|it| self.stake(it, case)));
            if stakes.is_empty() {
                continue;
            }
            for set in sets.iter().chain(&self.bisections(case, &open)) {
                let worth = self.worth(case, set, &stakes);
                if worth > best.0 && !self.is_repeat(case, set) {
                    best = (
                        worth,
                        Some(Choice {
                            case,
                            edits: set.clone(),
                        }),
                    );
                }
            }
        }
        // No single run may promise much where many together would, as when every case is a matter of luck.
        let is_unsettled = |it: &&Open| {
            is_closing
                && dot(&self.model.edits[it.edit].types, &it.regrets)
                    > search.unsettled_regret.value()
        };
        best.1
            .or_else(new_case)
            .or_else(|| self.plain_run(open.first().filter(is_unsettled)?.edit, is_free))
            .filter(|it| !self.is_repeat(it.case, &it.edits))
            .or_else(|| self.confirmation(is_free).filter(|_| is_closing))
    }

    /// A case that has not been run, with all the open edits that are probably harmless. If it passes,
    /// one run has told what a run of the start would, and has cleared those edits too.
    fn new_case(&self, open: &[Open], is_free: impl Fn(usize) -> bool) -> Option<Choice> {
        let mut cases = self.train.iter().copied();
        let case = cases
            .find(|case| !open.is_empty() && self.by_case[*case].is_empty() && is_free(*case))?;
        let edits = open.iter().fold(self.best.clone(), |set, it| {
            let chance = self.model.edits[it.edit].expect(|value| f64::from(value > 0.0));
            self.placed(
                set,
                it.edit,
                chance > self.tuning.search.harmless_chance.value(),
            )
        });
        Some(Choice { case, edits })
    }

    fn open_edits(&self, in_flight: &[Slot], is_closing: bool) -> Vec<Open> {
        let search = &self.tuning.search;
        let least = search.least_regret.value()
            * if is_closing {
                search.closing_regret.value()
            } else {
                1.0
            };
        let mut open = Vec::new();
        for (index, edit) in self.model.edits.iter().enumerate() {
            let sign = if self.is_wanted(index) { -1.0 } else { 1.0 };
            let regrets = edit.values.map(|value| (sign * value).max(0.0));
            let mean = dot(&edit.types, &regrets);
            let variance = dot(&edit.types, &regrets.map(|it| (it - mean).powi(2)));
            // Runs in flight on the cases that it aims at will settle much of it.
            let is_aimed = |it: &&Slot| {
                self.arms[it.arm].contains(&index)
                    && matches!(edit.relations[it.case], Relation::Shown | Relation::Alike)
            };
            let left = 0.6_f64.powi(in_flight.iter().filter(is_aimed).count() as i32);
            if mean > least && self.vetoes[index].is_none() {
                open.push((
                    mean,
                    Open {
                        edit: index,
                        regrets,
                        weight: left * mean / (variance + 1e-9),
                    },
                ));
            }
        }
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        open.into_iter()
            .take(search.most_open)
            .map(|it| it.1)
            .collect()
    }

    /// The best set: as it is, with most open edits, with random halves, and with the most open changed.
    fn sets_to_compare(&self, open: &[Open], seed: u64) -> Vec<Vec<usize>> {
        let with_share = |which: u64, share: f64| {
            open.iter().rev().fold(self.best.clone(), |set, it| {
                let coin = draw(draw(seed, which), it.edit as u64) as f64 / u64::MAX as f64;
                self.placed(set, it.edit, coin < share)
            })
        };
        let mut sets = vec![
            self.best.clone(),
            with_share(HALVES, self.tuning.search.carried.value()),
        ];
        sets.extend((0..HALVES).map(|which| with_share(which, 0.5)));
        sets.extend(
            open.iter()
                .take(2)
                .map(|it| self.toggled(&self.best, it.edit)),
        );
        sets.sort();
        sets.dedup();
        sets
    }

    /// Where one of several edits has probably moved a case, the sets that hold half of the suspicion.
    fn bisections(&self, case: usize, open: &[Open]) -> Vec<Vec<usize>> {
        let model = &self.model.cases[case];
        let tried = open.iter().filter(|it| model.place(it.edit).is_some());
        let mut suspects = Vec::from_iter(
            tried.map(|it| (self.model.acts(it.edit, case).iter().sum::<f64>(), it.edit)),
        );
        let total: f64 = suspects.iter().map(|it| it.0).sum();
        if total < self.tuning.search.bisect_chance.value() || suspects.len() < 3 {
            return Vec::new();
        }
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut left, mut likeliest) = (total.min(1.0) / 2.0, Vec::new());
        for (chance, edit) in suspects.iter().copied() {
            if left > chance / 2.0 || likeliest.is_empty() {
                likeliest.push(edit);
                left -= chance;
            }
        }
        let with = |is_in: bool| {
            suspects.iter().fold(self.best.clone(), |set, (_, edit)| {
                self.placed(set, *edit, likeliest.contains(edit) == is_in)
            })
        };
        vec![with(true), with(false)]
    }

    fn stake(&self, open: &Open, case: usize) -> Option<Stake> {
        let (edit, model) = (&self.model.edits[open.edit], &self.model.cases[case]);
        let place = edit.reaches[case].then(|| model.place(open.edit))?;
        let types = place.map_or(edit.types, |it| {
            self.model.types_without(edit, case, &model.tried[it].ratio)
        });
        let (chances, none) = self.model.effects(edit, case, &types);
        let (sums, rest) =
            self.model
                .effects(edit, case, &from_fn(|it| types[it] * open.regrets[it]));
        let regrets = from_fn(|effect| sums[effect] / (chances[effect] + 1e-12) - rest / none);
        Some(Stake {
            edit: open.edit,
            weight: open.weight,
            place,
            chances,
            regrets,
        })
    }

    fn worth(&self, case: usize, set: &[usize], stakes: &[Stake]) -> f64 {
        let model = &self.model.cases[case];
        let is_in = Vec::from_iter(model.tried.iter().map(|it| set.contains(&it.edit)));
        let means = Vec::from_iter(
            model
                .hypotheses
                .iter()
                .map(|it| model.mean(it, it.shift(|place| is_in[place]))),
        );
        let weighed = || model.hypotheses.iter().zip(&means);
        let mean: f64 = weighed().map(|(it, mean)| it.weight * mean).sum();
        let doubt: f64 = weighed()
            .map(|(it, own)| it.weight * (own - mean).powi(2))
            .sum();

        // By edit tried here, the covariance of each of its effects with the score.
        let mut covariances = vec![[0.0; EFFECTS]; model.tried.len()];
        let (mut room, mut seen) = ([0.0; EFFECTS], 1e-9);
        for (rank, (hypothesis, own)) in weighed().enumerate() {
            for (place, effect) in &hypothesis.acts {
                covariances[*place][*effect] += hypothesis.weight * (own - mean);
            }
            if rank == 0 || hypothesis.weight > 0.1 {
                let shift = hypothesis.shift(|place| is_in[place]);
                room = from_fn(|it| {
                    room[it] + hypothesis.weight * (model.mean(hypothesis, shift.with(it)) - own)
                });
                seen += hypothesis.weight;
            }
        }
        room = room.map(|it| it / seen);

        // The edits that are new to the case hide each other's effects.
        let new = || {
            stakes
                .iter()
                .filter(|it| it.place.is_none() && set.contains(&it.edit))
        };
        let calm = |stake: &Stake| 1.0 - dot(&stake.chances, &room.map(f64::abs));
        let all_calm: f64 = new().map(calm).product();
        let moved = |sizes: std::ops::Range<usize>, most: f64| {
            let still = |it: &Stake| {
                1.0 - (dot(&it.chances[sizes.clone()], &room[sizes.clone()]) / most)
                    .abs()
                    .min(1.0)
            };
            most * (1.0 - new().map(still).product::<f64>())
        };
        let level = mean + moved(0..3, 1.0 - mean) - moved(3..6, mean);
        let unsure = doubt
            + new()
                .map(|it| dot(&it.chances, &room.map(|it| it * it)))
                .sum::<f64>();
        let most = level * (1.0 - level);
        let variance =
            self.model.dispersion * most + (1.0 - self.model.dispersion) * unsure.min(most);

        let explained = |stake: &Stake| {
            let covariance = match stake.place {
                Some(place) => all_calm * dot(&covariances[place], &stake.regrets),
                None if set.contains(&stake.edit) => {
                    let moves: ByEffect = from_fn(|it| stake.chances[it] * room[it]);
                    let centre = dot(&stake.chances, &stake.regrets);
                    all_calm / calm(stake) * dot(&moves, &stake.regrets.map(|it| it - centre))
                }
                None => 0.0,
            };
            stake.weight * covariance * covariance
        };
        stakes.iter().map(explained).sum::<f64>() / (variance + 1e-6)
    }
}
