//! One model of every edit's gain and harm, kept ones included.
//!
//! An edit has a way of helping and a way of harming, from the tables in `Tuning`. Those give the chance
//! that it acts on a case. Edits and cases exchange likelihoods by loopy belief propagation (Pearl 1988),
//! and how common each way is, like the spread of the cases' levels, is learned by empirical Bayes.

use std::array::from_fn;

use crate::hypotheses::{ByEffect, ByLevel, CaseModel, EFFECTS, LEVELS, MAX_RUNS, dot};
use crate::tuning::{HARMS, HELPS, Priors};
use crate::{Change, Measure, Micro};

pub(crate) const TYPES: usize = HELPS * HARMS;
/// By way of helping, and within that by way of harming.
pub(crate) type ByType = [f64; TYPES];

/// Stored runs of the start must leave room for those of the edits.
const MAX_START_RUNS: usize = 48;
/// With each update this many other cases have their hypotheses searched again.
const REVISITED: usize = 1;

/// How a case stands to the failure that an edit was written for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Shown,
    /// It failed for the same cause, and the rewriter did not see it.
    Alike,
    /// It had not failed.
    Unknown,
    /// It failed for another cause.
    Unlike,
    Quoted,
}
const RELATIONS: usize = 5;

#[derive(Debug, Clone)]
pub(crate) struct EditModel {
    pub change: Change,
    pub relations: Vec<Relation>,
    /// By case, whether some run read the edited text.
    pub reaches: Vec<bool>,
    /// By relation and way of helping, the chances of the three gains.
    gains: [[[f64; 3]; HELPS]; RELATIONS],
    /// What it must earn in score for being there; negative if it saves cost.
    pub price: f64,
    pub types: ByType,
    /// By type, what the edit adds to the best set on unseen cases, less its price.
    pub values: ByType,
}

impl EditModel {
    pub fn mean(&self) -> f64 {
        dot(&self.types, &self.values)
    }

    pub fn expect(&self, of_value: impl Fn(f64) -> f64) -> f64 {
        dot(&self.types, &self.values.map(of_value))
    }

    pub fn variance(&self) -> f64 {
        let mean = self.mean();
        self.expect(|value| (value - mean).powi(2))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Model {
    priors: Priors,
    pub cases: Vec<CaseModel>,
    pub edits: Vec<EditModel>,
    /// The cases that have a run, in the order of their first.
    pub known: Vec<usize>,
    changed: Vec<usize>,
    updates: usize,
    levels: ByLevel,
    pub dispersion: f64,
    /// Over successive runs of a case: half their squared difference, and what pass or fail would give.
    spread: [f64; 2],
    /// By way of harming, the chances of the three losses.
    losses: [[f64; 3]; HARMS],
}

impl Model {
    pub fn new(cases: usize, priors: &Priors) -> Self {
        Self {
            priors: priors.clone(),
            cases: vec![CaseModel::default(); cases],
            edits: Vec::new(),
            known: Vec::new(),
            changed: Vec::new(),
            updates: 0,
            levels: priors.spreads[0].1.map(Micro::value),
            dispersion: 1.0,
            spread: [0.0; 2],
            losses: priors.harms.map(|harm| harm.sizes.map(Micro::value)),
        }
    }

    /// `failing` are the cases that have lost score, and `reaches` those that read the edited text.
    pub fn open(&mut self, change: Change, failing: &[usize], reaches: Vec<bool>) {
        let mut relations = vec![Relation::Unknown; self.cases.len()];
        for (cases, relation) in [
            (failing, Relation::Unlike),
            (&change.alike, Relation::Alike),
            (&change.shown, Relation::Shown),
            (&change.quoted, Relation::Quoted),
        ] {
            for case in cases.iter().filter(|case| **case < self.cases.len()) {
                relations[*case] = relation;
            }
        }
        let aimed = (change.shown.len() + change.alike.len()) as f64;
        // A cause that covers most failures is likely to be several that were not told apart.
        let purity = (self.priors.widest_cause.value() * (failing.len() as f64 + 6.0)
            / aimed.max(1.0))
        .min(1.0);
        let share = purity * aimed / (self.known.len() as f64 + 2.0);
        let of_relation = |relation: usize| {
            self.priors.helps.map(|help| {
                let alike = help.alike.value();
                let shown = help.shown.value() / (change.shown.len().max(1) as f64).sqrt();
                let large = [
                    shown.max(alike * purity),
                    alike * purity,
                    alike * share,
                    0.0,
                    0.8,
                ][relation];
                from_fn(|size| {
                    large * [0.55, 0.45, 0.0][size] + (1.0 - large) * help.sizes[size].value()
                })
            })
        };
        self.edits.push(EditModel {
            gains: from_fn(of_relation),
            types: self.type_priors()[usize::from(!change.has_cause)],
            values: [0.0; TYPES],
            price: self.priors.price_of(&change),
            change,
            relations,
            reaches,
        });
    }

    /// Takes in a run with these edits. It counts from the next update.
    pub fn observe(&mut self, case: usize, edits: &[usize], run: &Measure) {
        let (score, own) = (run.score.value(), &mut self.cases[case]);
        let was_read = |edit: &EditModel| {
            edit.change
                .skill
                .as_ref()
                .is_none_or(|it| run.may_have_read(it))
        };
        for edit in &mut self.edits {
            edit.reaches[case] |= was_read(edit);
        }
        let most = if own.tried.is_empty() && edits.is_empty() {
            MAX_START_RUNS
        } else {
            MAX_RUNS
        };
        if own.scores.len() >= most {
            return;
        }
        match own.scores.last() {
            Some(last) => {
                self.spread[0] += (score - last).powi(2) / 2.0;
                self.spread[1] += (score + last) / 2.0 - score * last;
            }
            None => self.known.push(case),
        }
        own.add(
            score,
            edits
                .iter()
                .copied()
                .filter(|it| was_read(&self.edits[*it])),
        );
        self.changed.push(case);
    }

    pub fn update(&mut self) {
        let is_partial = |case: &usize| self.cases[*case].scores.iter().any(|it| it.fract() != 0.0);
        let guess = if self.known.iter().any(is_partial) {
            0.4
        } else {
            1.0
        };
        let dispersion =
            ((self.spread[0] + 0.2 * guess) / (self.spread[1] + 0.2)).clamp(0.004, 1.0);
        let mut stale = std::mem::take(&mut self.changed);
        if !(0.8..1.25).contains(&(dispersion / self.dispersion)) {
            self.dispersion = dispersion;
            stale.extend(&self.known);
        }
        self.updates += 1;
        let turn = self.updates * REVISITED % self.known.len().max(1);
        stale.extend(self.known.iter().skip(turn).take(REVISITED));
        stale.sort_unstable();
        stale.dedup();
        for &case in &stale {
            self.send_odds(case);
            self.cases[case].search(&self.levels, self.dispersion);
            self.cases[case].weigh();
        }
        self.gather_types();
        for case in self.known.clone() {
            self.send_odds(case);
            self.cases[case].weigh();
        }
        self.gather_types();
        self.learn_levels();
    }

    fn learn_levels(&mut self) {
        let spreads = self.priors.spreads.map(|it| it.1.map(Micro::value));
        let mut chances = self.priors.spreads.map(|it| it.0.value());
        for case in self.known.iter().map(|case| &self.cases[*case]) {
            let likelihood = case.level_likelihood();
            chances = normalised(from_fn(|it| {
                chances[it] * dot(&likelihood, &spreads[it]) + 1e-12
            }));
        }
        let mut counts = from_fn(|level| {
            self.priors.spread_cases.value() * dot(&chances, &spreads.map(|it| it[level]))
        });
        for hypothesis in self
            .known
            .iter()
            .flat_map(|case| &self.cases[*case].hypotheses)
        {
            counts = from_fn(|level| counts[level] + hypothesis.weight * hypothesis.level[level]);
        }
        self.levels = normalised::<LEVELS>(counts);
    }

    /// The mean of `weights` over the edit's types, times the chance of each effect and, last, of none.
    pub fn effects(&self, edit: &EditModel, case: usize, weights: &ByType) -> (ByEffect, f64) {
        let (mut chances, mut total) = ([0.0; EFFECTS], 0.0);
        let gains = &edit.gains[edit.relations[case] as usize];
        for (harm, losses) in self.losses.iter().enumerate() {
            let unharmed = 1.0 - losses.iter().sum::<f64>();
            for (help, gains) in gains.iter().enumerate() {
                let weight = weights[help * HARMS + harm];
                total += weight;
                for size in 0..3 {
                    chances[size] += weight * unharmed * gains[size];
                    chances[3 + size] += weight * losses[size];
                }
            }
        }
        (chances, total - chances.iter().sum::<f64>())
    }

    /// By type, the mean of something that is 0 without an effect, and `by_effect` with one.
    fn by_type(&self, gains: &[[f64; 3]; HELPS], by_effect: &ByEffect) -> ByType {
        let gained = gains.map(|chances| dot(&chances, &by_effect[..3]));
        let lost = self.losses.map(|chances| {
            (
                dot(&chances, &by_effect[3..]),
                1.0 - chances.iter().sum::<f64>(),
            )
        });
        from_fn(|it| lost[it % HARMS].0 + lost[it % HARMS].1 * gained[it / HARMS])
    }

    fn likelihoods(&self, edit: &EditModel, case: usize, ratio: &ByEffect) -> ByType {
        let gains = &edit.gains[edit.relations[case] as usize];
        self.by_type(gains, &ratio.map(|it| it - 1.0))
            .map(|it| it + 1.0)
    }

    /// The edit's types, as the other cases see them.
    pub fn types_without(&self, edit: &EditModel, case: usize, ratio: &ByEffect) -> ByType {
        let own = self.likelihoods(edit, case, ratio);
        normalised(from_fn(|it| edit.types[it] / own[it]))
    }

    fn send_odds(&mut self, case: usize) {
        for place in 0..self.cases[case].tried.len() {
            let tried = &self.cases[case].tried[place];
            let edit = &self.edits[tried.edit];
            let (chances, none) =
                self.effects(edit, case, &self.types_without(edit, case, &tried.ratio));
            self.cases[case].tried[place].odds = chances.map(|it| it / none);
        }
    }

    /// For edits with a cause, and for the rest.
    fn type_priors(&self) -> [ByType; 2] {
        [0, 1].map(|vague| {
            let weight = self.priors.edits.value();
            let mut helps = self
                .priors
                .helps
                .map(|it| weight * it.shares[vague].value());
            let mut harms = self
                .priors
                .harms
                .map(|it| weight * it.shares[vague].value());
            for (index, chance) in self
                .edits
                .iter()
                .flat_map(|edit| edit.types.iter().enumerate())
            {
                helps[index / HARMS] += chance;
                harms[index % HARMS] += chance;
            }
            normalised(from_fn(|it| helps[it / HARMS] * harms[it % HARMS]))
        })
    }

    fn gather_types(&mut self) {
        let priors = self.type_priors();
        let mut types = Vec::from_iter(
            self.edits
                .iter()
                .map(|it| priors[usize::from(!it.change.has_cause)]),
        );
        for &case in &self.known {
            for tried in &self.cases[case].tried {
                let likelihoods = self.likelihoods(&self.edits[tried.edit], case, &tried.ratio);
                let own = &mut types[tried.edit];
                *own = normalised(from_fn(|it| own[it] * likelihoods[it] + 1e-200));
            }
        }
        self.edits
            .iter_mut()
            .zip(types)
            .for_each(|(edit, types)| edit.types = types);
    }

    /// The chance of each effect of an edit on a case.
    pub fn acts(&self, edit: usize, case: usize) -> ByEffect {
        let (own, model) = (&self.edits[edit], &self.cases[case]);
        match model.place(edit).map(|place| &model.tried[place]) {
            _ if !own.reaches[case] => [0.0; EFFECTS],
            None => self.effects(own, case, &own.types).0,
            Some(tried) => {
                let total = 1.0 + dot(&tried.odds, &tried.ratio);
                from_fn(|effect| tried.odds[effect] * tried.ratio[effect] / total)
            }
        }
    }

    /// Gives each edit its value beside the other edits of this set.
    pub fn value(&mut self, set: &[usize]) {
        let mut sums = vec![[[0.0; EFFECTS]; RELATIONS]; self.edits.len()];
        for &case in &self.known {
            let model = &self.cases[case];
            let is_in = Vec::from_iter(model.tried.iter().map(|it| set.contains(&it.edit)));
            let mut room = [0.0; EFFECTS];
            for hypothesis in model.hypotheses.iter().filter(|it| it.weight > 0.01) {
                let room_without = |left_out: Option<usize>| -> ByEffect {
                    let shift = hypothesis.shift(|place| is_in[place] && Some(place) != left_out);
                    let mean = model.mean(hypothesis, shift);
                    from_fn(|effect| {
                        hypothesis.weight * (model.mean(hypothesis, shift.with(effect)) - mean)
                    })
                };
                let common = room_without(None);
                room = from_fn(|effect| room[effect] + common[effect]);
                for (place, _) in hypothesis.acts.iter().filter(|act| is_in[act.0]) {
                    let (edit, own) = (model.tried[*place].edit, room_without(Some(*place)));
                    let sum = &mut sums[edit][self.edits[edit].relations[case] as usize];
                    *sum = from_fn(|effect| sum[effect] + own[effect] - common[effect]);
                }
            }
            for (edit, sums) in self
                .edits
                .iter()
                .zip(&mut sums)
                .filter(|it| it.0.reaches[case])
            {
                let sum = &mut sums[edit.relations[case] as usize];
                *sum = from_fn(|effect| sum[effect] + room[effect]);
            }
        }
        let cases = self.known.len().max(1) as f64;
        for (index, mut sums) in sums.into_iter().enumerate() {
            let edit = &self.edits[index];
            // A shown case stands for unseen ones with its cause, which the edit cannot have memorised.
            let shown = std::mem::take(&mut sums[Relation::Shown as usize]);
            let worth = [self.priors.shown_worth.value(), 1.0];
            let alike = &mut sums[Relation::Alike as usize];
            *alike = from_fn(|effect| alike[effect] + worth[effect / 3] * shown[effect]);
            if edit.change.has_cause {
                alike[..3]
                    .iter_mut()
                    .for_each(|it| *it *= self.priors.transfer.value());
            }
            sums[Relation::Quoted as usize][..3].fill(0.0);
            let mut values = [-edit.price; TYPES];
            for (gains, sum) in edit.gains.iter().zip(&sums) {
                let added = self.by_type(gains, sum);
                values = from_fn(|it| values[it] + added[it] / cases);
            }
            self.edits[index].values = values;
        }
    }
}

fn normalised<const N: usize>(weights: [f64; N]) -> [f64; N] {
    let scale = 1.0 / weights.iter().sum::<f64>();
    weights.map(|it| it * scale)
}
