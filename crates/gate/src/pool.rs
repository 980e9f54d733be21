//! All the evidence of one search. It does no I/O, and the same calls always leave the same state.

use std::collections::{HashMap, HashSet};

use crate::decision::points;
use crate::model::Model;
use crate::random::shuffled;
use crate::{Case, Change, Decision, Invalid, Measure, Micro, Observation, Ruling, Slot, Tuning};

#[derive(Debug, Clone)]
pub struct Pool {
    pub(crate) cases: Vec<Case>,
    pub(crate) noise_free: bool,
    pub(crate) tuning: Tuning,
    pub(crate) seed: u64,
    /// The train cases that can be run, in the order in which they are taken up.
    pub(crate) train: Vec<usize>,
    pub(crate) observations: Vec<Observation>,
    pub(crate) by_case: Vec<Vec<usize>>,
    /// Each arm's edits, in order. Arm 0 is the start.
    pub(crate) arms: Vec<Vec<usize>>,
    /// For each arm, the first that has the same text, and so shares its repeats.
    twins: Vec<usize>,
    seen: HashSet<Slot>,
    next_repeats: HashMap<(usize, usize), u32>,
    pub(crate) model: Model,
    pub(crate) best: Vec<usize>,
    /// What an edit must be expected to gain in order to join it.
    pub(crate) least_gain: f64,
    /// By edit: how many runs had it, and the guard that it breaks.
    pub(crate) runs_of: Vec<usize>,
    pub(crate) vetoes: Vec<Option<String>>,
    /// The edits with which a counted fault may have risen.
    pub(crate) suspects: Vec<usize>,
    pub(crate) has_faults: bool,
    pub(crate) has_parts: bool,
    /// What the latest edits were expected to gain, if good, before their first run.
    pub(crate) promise: f64,
    /// Without noise, the sum of the kept edits' gains.
    pub(crate) exact_gain: f64,
    pub(crate) economy: Option<crate::economy::Economy>,
}

impl Pool {
    pub fn new(cases: &[Case], noise_free: bool, seed: u32, tuning: &Tuning) -> Self {
        let train = (0..cases.len()).filter(|case| !cases[*case].holdout);
        Self {
            cases: cases.to_vec(),
            noise_free,
            tuning: tuning.clone(),
            seed: seed.into(),
            train: shuffled(train, seed.into()),
            observations: Vec::new(),
            by_case: vec![Vec::new(); cases.len()],
            arms: vec![Vec::new()],
            twins: vec![0],
            seen: HashSet::new(),
            next_repeats: HashMap::new(),
            model: Model::new(cases.len(), &tuning.priors),
            best: Vec::new(),
            least_gain: 0.0,
            runs_of: Vec::new(),
            vetoes: Vec::new(),
            suspects: Vec::new(),
            has_faults: false,
            has_parts: false,
            promise: 0.0,
            exact_gain: 0.0,
            economy: None,
        }
    }

    /// The best set of edits, by their order of opening.
    pub fn kept(&self) -> &[usize] {
        &self.best
    }

    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    pub fn edits_of(&self, arm: usize) -> &[usize] {
        &self.arms[arm]
    }

    pub fn arm_of(&self, edits: &[usize]) -> Option<usize> {
        self.arms.iter().position(|arm| arm == edits)
    }

    /// Adds the arm that has these edits. `twin` is an earlier arm with the very same text.
    pub fn add_arm(&mut self, edits: Vec<usize>, twin: Option<usize>) -> usize {
        self.twins.push(twin.unwrap_or(self.arms.len()));
        self.arms.push(edits);
        self.arms.len() - 1
    }

    /// Whether this run is a train run that the pool lacks.
    pub fn lacks(&self, slot: Slot) -> bool {
        self.check(slot).is_ok()
    }

    pub(crate) fn check(&self, slot: Slot) -> Result<(), Invalid> {
        let Slot { arm, case, repeat } = slot;
        let fault = if self.cases.get(case).is_none_or(|case| case.holdout) {
            "is not on a train case"
        } else if arm >= self.arms.len() {
            "is on neither the incumbent nor the candidate"
        } else if self.seen.contains(&Slot {
            arm: self.twins[arm],
            ..slot
        }) {
            "is given twice"
        } else if self.noise_free && repeat > 0 {
            "repeats a run of an agent without noise"
        } else {
            return Ok(());
        };
        Err(Invalid(format!(
            "the run of arm {arm}, case {case}, repeat {repeat} {fault}; leave it out"
        )))
    }

    /// Takes in a run. Decisions change with the next `update`.
    pub fn observe(&mut self, observation: Observation) -> Result<(), Invalid> {
        let Observation {
            arm,
            case,
            repeat,
            ref measure,
        } = observation;
        self.check(Slot { arm, case, repeat })?;
        measure.check()?;
        self.seen.insert(Slot {
            arm: self.twins[arm],
            case,
            repeat,
        });
        let next = self
            .next_repeats
            .entry((self.twins[arm], case))
            .or_default();
        *next = repeat.saturating_add(1).max(*next);
        self.has_faults |= measure.is_faulty();
        self.has_parts |= measure.parts.len() > 1;
        self.arms[arm]
            .iter()
            .for_each(|edit| self.runs_of[*edit] += 1);
        self.model.observe(case, &self.arms[arm], measure);
        self.by_case[case].push(self.observations.len());
        self.observations.push(observation);
        Ok(())
    }

    /// Fits the model to the runs so far, and picks the best set again.
    pub fn update(&mut self) {
        if !self.noise_free {
            self.model.update();
            self.price_savings();
            self.select();
        }
    }

    /// Leaves out a case that cannot be run, on every arm.
    pub fn lose(&mut self, case: usize) {
        self.train.retain(|other| *other != case);
    }

    /// Opens an edit of the best set, and gives the arm that has both.
    pub fn open(&mut self, change: Change, twin: Option<usize>) -> usize {
        let has_failed = |case: &usize| self.runs(*case).any(|(_, run)| run.score < Micro::ONE);
        let failing = Vec::from_iter(self.model.known.iter().copied().filter(has_failed));
        let reads = |run: &Measure| {
            change
                .skill
                .as_ref()
                .is_none_or(|skill| run.may_have_read(skill))
        };
        let reaches = (0..self.cases.len())
            .map(|case| self.runs(case).any(|(_, run)| reads(run)))
            .collect();
        let edit = self.model.edits.len();
        self.model.open(change, &failing, reaches);
        self.runs_of.push(0);
        self.vetoes.push(None);
        let arm = self.add_arm([&self.best[..], &[edit]].concat(), twin);
        self.update();
        let promise = self.model.edits[edit].expect(|value| value.max(0.0));
        self.promise = if edit == 0 {
            promise
        } else {
            (self.promise + promise) / 2.0
        };
        arm
    }

    /// Where an edit of a noisy agent stands now.
    pub fn verdict(&self, edit: usize) -> Decision {
        let own = &self.model.edits[edit];
        let (gain, sd) = (own.mean() + own.price, own.variance().sqrt());
        let saving = self.saving(edit);
        let saved = saving.map(|it| format!(" and {:+.1}% in cost", -100.0 * it));
        let evidence = format!(
            "an estimated {}{} after {} run(s)",
            points(gain),
            saved.unwrap_or_default(),
            self.runs_of[edit]
        );
        let is_kept = self.best.contains(&edit);
        let cause = match &self.vetoes[edit] {
            Some(veto) => veto,
            None if !own.reaches.contains(&true) => "no train run reads the edited text",
            None if self.is_wanted(edit) && !self.is_checked(edit) => {
                "the budget ended before every guard case was run"
            }
            None if self.is_wanted(edit)
                && self
                    .too_long(&self.toggled(&self.best, edit))
                    .any(|it| it == edit) =>
            {
                "beside the kept edits it would make the file longer than `edits.max_bytes`"
            }
            None if saving.is_some() && self.runs_of[edit] == 0 => "not yet run",
            None if saving.is_some_and(|it| it <= 0.0) => "it saves nothing",
            None if saving.is_some() && gain < -0.02 => "it costs score",
            None if saving.is_some() => "not shown to be harmless",
            None if own.mean() <= 0.0 && gain > 0.005 => "too little gain for its length",
            None if gain + sd > 0.02 => "no clear gain",
            None => "unlikely to help",
        };
        Decision {
            decision: if is_kept {
                Ruling::Keep
            } else {
                Ruling::Revert
            },
            reason: if is_kept {
                format!("{evidence}, and no guard is worse")
            } else {
                format!("{cause}: {evidence}")
            },
            need: Vec::new(),
            gain: Micro::of(gain),
            interval: [-1.96, 1.96].map(|z| Micro::of((gain + z * sd).clamp(-1.0, 1.0))),
        }
    }

    /// The runs that stand for the best set, by case.
    pub fn standing(&self) -> Vec<(usize, &Measure)> {
        let mut cases = self.train.clone();
        cases.sort_unstable();
        let runs = |case: usize| self.current(case).map(move |run| (case, run));
        cases.into_iter().flat_map(runs).collect()
    }

    pub(crate) fn current(&self, case: usize) -> impl Iterator<Item = &Measure> {
        let stands = move |(arm, run): &(usize, &Measure)| {
            let arm = &self.arms[*arm];
            let is_idle = |edit: &usize| {
                let skill = self.model.edits[*edit].change.skill.as_ref();
                skill.is_some_and(|skill| !run.may_have_read(skill))
                    || (!self.noise_free
                        && self.model.acts(*edit, case).iter().sum::<f64>()
                            < self.tuning.search.acts_chance.value())
            };
            let mut extra = arm.iter().filter(|edit| !self.best.contains(edit));
            self.best
                .iter()
                .filter(|edit| !arm.contains(edit))
                .all(is_idle)
                && extra.all(|edit| !self.noise_free && is_idle(edit))
        };
        self.runs(case).filter(stands).map(|(_, run)| run)
    }

    /// The train cases that have been run.
    pub(crate) fn known(&self) -> impl Iterator<Item = usize> {
        let cases = self.train.iter().copied();
        cases.filter(|case| !self.by_case[*case].is_empty())
    }

    /// A case's runs, each with its arm.
    pub(crate) fn runs(&self, case: usize) -> impl DoubleEndedIterator<Item = (usize, &Measure)> {
        let runs = self.by_case[case].iter().map(|it| &self.observations[*it]);
        runs.map(|run| (run.arm, &run.measure))
    }

    /// The next run of an arm on a case.
    pub fn slot(&self, arm: usize, case: usize) -> Slot {
        let repeat = self
            .next_repeats
            .get(&(self.twins[arm], case))
            .copied()
            .unwrap_or(0);
        Slot { arm, case, repeat }
    }
}

/// Zero if there are no values.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let add = |(sum, count): (f64, f64), value| (sum + value, count + 1.0);
    let (sum, count) = values.into_iter().fold((0.0, 0.0), add);
    sum / count.max(1.0)
}
