//! What the runs of one case say about which edits act on it.
//!
//! The case has an unknown level on a grid of log-odds, and each edit either leaves it alone or moves it
//! by one of six effects. Few edits act on any one case, so the likely hypotheses are found by a beam
//! search. A score `y` at the level `p` has the quasi-likelihood `(p^y (1-p)^(1-y))^(1/φ)` (Wedderburn
//! 1974), where the dispersion φ is 1 for pass or fail.

use std::array::from_fn;

pub(crate) const LEVELS: usize = 8;
/// A full, a medium and a small gain, and then the same three losses.
pub(crate) const EFFECTS: usize = 6;
pub(crate) type ByEffect = [f64; EFFECTS];
pub(crate) type ByLevel = [f64; LEVELS];
/// A case's runs are the bits of one integer.
pub(crate) const MAX_RUNS: usize = u128::BITS as usize;

/// The grid's spacing in log-odds at φ = 1, and the size of a full effect at any φ.
const STEP: f64 = 1.2;
const FULL: f64 = 6.0;
/// The most steps by which the smaller effects together move a case.
const REACH: usize = 4;
/// The share of runs that go the other way however easy or hard the case is.
const LAPSE: f64 = 0.015;
/// No run counts for more than this ratio against a hypothesis, so one outlier decides nothing.
const OUTLIER: f64 = 0.004;
const BEAM: usize = 6;
const MOST_ACTING: usize = 5;
const REMEMBERED: usize = 24;

/// The grid with its margins, then the grid after a full gain, and after a full loss.
const SHIFTED: usize = LEVELS + 2 * REACH;
type Table = [f64; SHIFTED + 2 * LEVELS];

/// The sum of the effects that act in one run. A full loss outweighs any gain.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shift {
    steps: isize,
    is_mended: bool,
    is_broken: bool,
}

impl Shift {
    pub fn with(self, effect: usize) -> Self {
        Self {
            steps: self.steps + [0, 3, 1, 0, -3, -1][effect],
            is_mended: self.is_mended || effect == 0,
            is_broken: self.is_broken || effect == 3,
        }
    }

    fn row(self, table: &Table) -> &[f64] {
        let start = match self {
            Self {
                is_broken: true, ..
            } => SHIFTED + LEVELS,
            Self {
                is_mended: true, ..
            } => SHIFTED,
            _ => REACH.saturating_add_signed(self.steps).min(2 * REACH),
        };
        &table[start..start + LEVELS]
    }
}

/// An edit's place among those tried on the case, and its effect.
type Act = (usize, usize);

#[derive(Debug, Clone)]
pub(crate) struct Hypothesis {
    pub acts: Vec<Act>,
    likelihood: f64,
    pub level: ByLevel,
    /// Its posterior probability.
    pub weight: f64,
}

impl Hypothesis {
    pub fn shift(&self, is_present: impl Fn(usize) -> bool) -> Shift {
        let acts = self.acts.iter().filter(|act| is_present(act.0));
        acts.fold(Shift::default(), |shift, act| shift.with(act.1))
    }
}

/// An edit that was in some run of the case.
#[derive(Debug, Clone)]
pub(crate) struct Tried {
    pub edit: usize,
    pub runs: u128,
    /// The odds of each effect against none, from the other cases.
    pub odds: ByEffect,
    /// The likelihood ratio of each effect against none, from this case.
    pub ratio: ByEffect,
}

/// A likely hypothesis, with the likelihood of adding each effect of each edit to it.
#[derive(Debug, Clone)]
struct Base {
    acts: Vec<Act>,
    likelihood: f64,
    extended: Vec<ByEffect>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct CaseModel {
    pub scores: Vec<f64>,
    pub tried: Vec<Tried>,
    pub hypotheses: Vec<Hypothesis>,
    bases: Vec<Base>,
    /// The expected score at each place of the table.
    means: Table,
    likelihoods: Vec<Table>,
    prior: ByLevel,
    dispersion: f64,
}

impl CaseModel {
    pub fn add(&mut self, score: f64, edits: impl Iterator<Item = usize>) {
        for edit in edits {
            let place = self.place(edit).unwrap_or(self.tried.len());
            if place == self.tried.len() {
                self.tried.push(Tried {
                    edit,
                    runs: 0,
                    odds: [0.0; EFFECTS],
                    ratio: [1.0; EFFECTS],
                });
            }
            self.tried[place].runs |= 1 << self.scores.len();
        }
        self.scores.push(score);
    }

    pub fn place(&self, edit: usize) -> Option<usize> {
        self.tried.iter().position(|tried| tried.edit == edit)
    }

    /// The expected score under a hypothesis.
    pub fn mean(&self, hypothesis: &Hypothesis, shift: Shift) -> f64 {
        dot(&hypothesis.level, shift.row(&self.means))
    }

    /// The variance of a run with no edit, if it were pass or fail.
    pub fn noise(&self) -> f64 {
        let variances = Vec::from_iter(
            Shift::default()
                .row(&self.means)
                .iter()
                .map(|p| p * (1.0 - p)),
        );
        self.hypotheses
            .iter()
            .map(|it| it.weight * dot(&it.level, &variances))
            .sum()
    }

    /// Finds the likely hypotheses again, starting from those that were.
    pub fn search(&mut self, levels: &ByLevel, dispersion: f64) {
        self.tabulate(levels, dispersion);
        let mut ranked = Vec::from_iter(self.hypotheses.iter().map(|it| it.acts.clone()));
        for _ in 0..2 {
            let mut sets = vec![Vec::new()];
            for acts in ranked.iter().take(BEAM) {
                sets.push(acts.clone());
                let without =
                    |act: &Act| Vec::from_iter(acts.iter().copied().filter(|it| it != act));
                sets.extend(acts.iter().map(without));
            }
            sets.sort();
            sets.dedup();
            let known = std::mem::take(&mut self.bases);
            let is_current = |base: &&Base| base.extended.len() == self.tried.len();
            let base = |acts: Vec<Act>| {
                let found = known.iter().filter(is_current).find(|it| it.acts == acts);
                found.cloned().unwrap_or_else(|| self.extend(acts))
            };
            self.bases = sets.into_iter().map(base).collect();
            ranked = self.ranked();
        }
        let hypothesis = |acts: Vec<Act>| {
            let joint = self.joint(&self.shifts(&acts), None);
            let likelihood: f64 = joint.iter().sum();
            Hypothesis {
                acts,
                likelihood,
                level: joint.map(|it| it / likelihood),
                weight: 0.0,
            }
        };
        self.hypotheses = ranked.into_iter().map(hypothesis).collect();
    }

    /// Gives each edit its likelihood ratios, and each hypothesis its weight, under the current odds.
    pub fn weigh(&mut self) {
        let priors = Vec::from_iter(self.bases.iter().map(|base| self.odds(&base.acts)));
        for (place, tried) in self.tried.iter_mut().enumerate() {
            let (mut with, mut without) = ([0.0; EFFECTS], f64::MIN_POSITIVE);
            for (base, prior) in self.bases.iter().zip(&priors) {
                if base.acts.iter().all(|act| act.0 != place) {
                    without += prior * base.likelihood;
                    with = from_fn(|effect| with[effect] + prior * base.extended[place][effect]);
                }
            }
            tried.ratio = with.map(|it| (it / without).clamp(1e-9, 1e9));
        }
        let weight = |it: &Hypothesis| it.likelihood * self.odds(&it.acts) + f64::MIN_POSITIVE;
        let weights = Vec::from_iter(self.hypotheses.iter().map(weight));
        let total: f64 = weights.iter().sum();
        for (hypothesis, weight) in self.hypotheses.iter_mut().zip(weights) {
            hypothesis.weight = weight / total;
        }
    }

    /// How likely the scores are at each level, up to a factor.
    pub fn level_likelihood(&self) -> ByLevel {
        from_fn(|level| {
            self.hypotheses
                .iter()
                .map(|it| it.weight * it.level[level])
                .sum::<f64>()
                / self.prior[level]
        })
    }

    fn odds(&self, acts: &[Act]) -> f64 {
        acts.iter()
            .map(|(place, effect)| self.tried[*place].odds[*effect])
            .product()
    }

    /// With partial credit the grid is finer, and lies around the case's first score.
    fn tabulate(&mut self, levels: &ByLevel, dispersion: f64) {
        self.bases.clear();
        self.prior = levels.map(|it| dispersion * it + (1.0 - dispersion) / LEVELS as f64);
        if dispersion != self.dispersion {
            let first = (self.scores[0] + dispersion / 2.0) / (1.0 + dispersion);
            let centre = (1.0 - dispersion) * (first / (1.0 - first)).ln();
            let lapse = LAPSE * dispersion;
            self.means = from_fn(|place| {
                let (steps, full) = match place.checked_sub(SHIFTED) {
                    None => (place as f64 - REACH as f64, 0.0),
                    Some(level) if level < LEVELS => (level as f64, FULL),
                    Some(level) => ((level - LEVELS) as f64, -FULL),
                };
                let from_centre = (steps - (LEVELS - 1) as f64 / 2.0) * STEP * dispersion.sqrt();
                lapse + (1.0 - 2.0 * lapse) / (1.0 + (-centre - from_centre - full).exp())
            });
            self.dispersion = dispersion;
            self.likelihoods.clear();
        }
        for &score in &self.scores[self.likelihoods.len()..] {
            let log =
                |p: f64| score * p.max(1e-12).ln() + (1.0 - score) * (1.0 - p).max(1e-12).ln();
            let best = log(score);
            self.likelihoods.push(
                self.means
                    .map(|mean| ((log(mean) - best) / dispersion).exp() + OUTLIER),
            );
        }
    }

    fn shifts(&self, acts: &[Act]) -> Vec<Shift> {
        let of_run = |run: usize| {
            let acting = acts
                .iter()
                .filter(|act| self.tried[act.0].runs >> run & 1 == 1);
            acting.fold(Shift::default(), |shift, act| shift.with(act.1))
        };
        (0..self.scores.len()).map(of_run).collect()
    }

    /// By level, the probability of the level and of all the scores.
    fn joint(&self, shifts: &[Shift], added: Option<Act>) -> ByLevel {
        let (runs, effect) =
            added.map_or((0, 0), |(place, effect)| (self.tried[place].runs, effect));
        let mut joint = self.prior;
        for (run, (shift, table)) in shifts.iter().zip(&self.likelihoods).enumerate() {
            let shift = if runs >> run & 1 == 1 {
                shift.with(effect)
            } else {
                *shift
            };
            joint
                .iter_mut()
                .zip(shift.row(table))
                .for_each(|(it, factor)| *it *= factor);
        }
        joint
    }

    fn extend(&self, acts: Vec<Act>) -> Base {
        let shifts = self.shifts(&acts);
        let likelihood = |added| self.joint(&shifts, added).iter().sum::<f64>();
        let of_edit = |place: usize| match acts.iter().any(|act| act.0 == place) {
            true => [0.0; EFFECTS],
            false => from_fn(|effect| likelihood(Some((place, effect)))),
        };
        Base {
            extended: (0..self.tried.len()).map(of_edit).collect(),
            likelihood: likelihood(None),
            acts,
        }
    }

    /// The likeliest of the bases and their extensions.
    fn ranked(&self) -> Vec<Vec<Act>> {
        let mut all = Vec::new();
        for (index, base) in self.bases.iter().enumerate() {
            let prior = self.odds(&base.acts);
            all.push((prior * base.likelihood, index, None));
            for (place, likelihoods) in base
                .extended
                .iter()
                .enumerate()
                .filter(|_| base.acts.len() < MOST_ACTING)
            {
                let weight =
                    |effect: usize| prior * self.tried[place].odds[effect] * likelihoods[effect];
                all.extend(
                    (0..EFFECTS).map(|effect| (weight(effect), index, Some((place, effect)))),
                );
            }
        }
        let least = 1e-4 * all.iter().fold(0.0, |most, it| it.0.max(most));
        all.retain(|it| it.0 >= least && (it.0 > 0.0 || it.2.is_none()));
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut ranked = Vec::new();
        for (_, index, added) in all {
            let mut acts = Vec::from_iter(self.bases[index].acts.iter().copied().chain(added));
            acts.sort_unstable();
            if !ranked.contains(&acts) {
                ranked.push(acts);
            }
            if ranked.len() == REMEMBERED {
                break;
            }
        }
        ranked
    }
}

pub(crate) fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}
