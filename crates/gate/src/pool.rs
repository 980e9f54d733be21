//! All the evidence of one search. It does no I/O, and the same calls always leave the same state.

use std::collections::{HashMap, HashSet};

use crate::belief::{Belief, Reached, Side};
use crate::random::shuffled;
use crate::scales::{Noise, Spread};
use crate::{Case, Change, Decision, Invalid, Measure, Micro, Observation, Room, Ruling, Slot};

/// How many of a case's latest runs say which skills it reads.
const RECENT_RUNS: usize = 6;

#[derive(Debug, Clone, Default)]
pub(crate) struct Arm {
    pub change: Change,
    pub reach: Vec<Reached>,
    pub parent: usize,
    /// How many observations there were when its trial opened, and when it closed.
    pub opened: usize,
    closed: usize,
    pub gain: f64,
    /// The prior spread of its effect.
    spread: f64,
    /// What it might gain, while it is owed a second trial.
    promise: Option<Micro>,
}

#[derive(Debug, Clone)]
pub struct Pool {
    pub(crate) cases: Vec<Case>,
    pub(crate) noise_free: bool,
    /// The train cases that can be run, in the order in which they are taken up.
    pub(crate) train: Vec<usize>,
    pub(crate) observations: Vec<Observation>,
    pub(crate) arms: Vec<Arm>,
    /// The start, and the kept arms. The last is the incumbent.
    pub(crate) lineage: Vec<usize>,
    on_trial: bool,
    /// By case, indexes of observations: the lineage's, those of them that still stand for the
    /// incumbent, and the candidate's.
    pub(crate) inherited: Vec<Vec<usize>>,
    pub(crate) current: Vec<Vec<usize>>,
    pub(crate) tried: Vec<Vec<usize>>,
    seen: HashSet<Slot>,
    next_repeats: HashMap<(usize, usize), u32>,
    pub(crate) belief: Belief,
    noise: Noise,
    spread: Spread,
    /// Some run has fabricated or accused falsely.
    pub(crate) has_faults: bool,
    /// The noise under which the belief last took in every run.
    fitted_noise: f64,
}

impl Pool {
    pub fn new(cases: &[Case], noise_free: bool, seed: u32) -> Self {
        let train = (0..cases.len()).filter(|case| !cases[*case].holdout);
        Self {
            cases: cases.to_vec(),
            noise_free,
            train: shuffled(train, seed.into()),
            observations: Vec::new(),
            arms: vec![Arm::default()],
            lineage: vec![0],
            on_trial: false,
            inherited: vec![Vec::new(); cases.len()],
            current: vec![Vec::new(); cases.len()],
            tried: vec![Vec::new(); cases.len()],
            seen: HashSet::new(),
            next_repeats: HashMap::new(),
            belief: Belief::new(cases.len(), 1.0),
            noise: Noise::default(),
            spread: Spread::default(),
            has_faults: false,
            fitted_noise: 1.0,
        }
    }

    pub fn incumbent(&self) -> usize {
        self.lineage[self.lineage.len() - 1]
    }

    /// The arms whose edits the incumbent holds.
    pub fn kept(&self) -> &[usize] {
        &self.lineage[1..]
    }

    pub(crate) fn candidate(&self) -> usize {
        self.arms.len() - 1
    }

    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    /// Whether this run is a train run that the pool lacks.
    pub fn lacks(&self, slot: Slot) -> bool {
        self.check(slot).is_ok()
    }

    pub(crate) fn check(&self, slot: Slot) -> Result<(), Invalid> {
        let Slot { arm, case, repeat } = slot;
        let fault = if self.cases.get(case).is_none_or(|case| case.holdout) {
            "is not on a train case"
        } else if arm != self.incumbent() && arm != if self.on_trial { self.candidate() } else { 0 }
        {
            "is on neither the incumbent nor the candidate"
        } else if self.seen.contains(&slot) {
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

    pub fn observe(&mut self, observation: Observation) -> Result<(), Invalid> {
        let Observation {
            arm, case, repeat, ..
        } = observation;
        self.check(Slot { arm, case, repeat })?;
        observation.measure.check()?;
        self.seen.insert(Slot { arm, case, repeat });
        let next = self.next_repeats.entry((arm, case)).or_default();
        *next = repeat.saturating_add(1).max(*next);

        let (index, side) = (self.observations.len(), self.side(arm));
        let score = observation.measure.score.value();
        self.has_faults |= observation.measure.is_faulty();
        self.observations.push(observation);
        if arm == 0 && self.incumbent() != 0 {
            // A late run of the start only shows the guards what its rate of faults was.
            self.inherited[case].push(index);
            return Ok(());
        }
        if !self.noise_free {
            self.learn(side, case, score);
        }
        match side {
            Side::Incumbent => {
                self.inherited[case].push(index);
                self.current[case].push(index);
            }
            Side::Candidate => self.tried[case].push(index),
        }
        Ok(())
    }

    /// Leaves out a case that cannot be run, on every arm.
    pub fn lose(&mut self, case: usize) {
        self.train.retain(|other| *other != case);
        if let Some(arm) = self.arms.last_mut().filter(|_| self.on_trial) {
            arm.reach.retain(|reached| reached.case != case);
        }
    }

    /// Puts an edit of the incumbent on trial, and gives its arm.
    pub fn open(&mut self, change: Change) -> usize {
        let drift = self.belief.noise / self.fitted_noise;
        if self.arms.len() == 1 || !(0.6..1.6).contains(&drift) {
            self.refit();
        }
        let reach: Vec<Reached> = (self.train.iter())
            .map(|&case| Reached {
                case,
                share: self.share_reached(case, change.skill.as_deref()),
                shown: change.shown.contains(&case),
            })
            .filter(|reached| reached.share > 0.0)
            .filter(|it| self.cases[it.case].guard || !change.quoted.contains(&it.case))
            .collect();
        if let Some(earlier) = change.retries {
            self.carry_on(earlier);
        }
        let spread = self.spread.value();
        self.belief.open(&reach, spread);
        self.arms.push(Arm {
            spread,
            change,
            reach,
            parent: self.incumbent(),
            opened: self.observations.len(),
            ..Arm::default()
        });
        self.on_trial = true;
        self.candidate()
    }

    /// The most promising edit of the incumbent that was dropped in haste.
    pub fn second_chance(&self) -> Option<usize> {
        let is_owed = |arm: &usize| {
            self.arms[*arm].promise.is_some() && self.arms[*arm].parent == self.incumbent()
        };
        (0..self.arms.len())
            .filter(is_owed)
            .max_by_key(|arm| self.arms[*arm].promise)
    }

    /// Makes the next arm's runs follow an earlier arm's, which had the same text.
    fn carry_on(&mut self, earlier: usize) {
        let (arm, first) = (self.arms.len(), &mut self.arms[earlier]);
        first.promise = None;
        for run in &self.observations[first.opened..first.closed] {
            let Observation { case, repeat, .. } = *run;
            if run.arm == earlier {
                self.seen.insert(Slot { arm, case, repeat });
                self.next_repeats
                    .insert((arm, case), self.next_repeats[&(earlier, case)]);
            }
        }
    }

    /// Keep, revert, or the runs that would tell most. A trial must be open.
    pub fn decide(&self, room: &Room) -> Decision {
        if self.noise_free {
            crate::exact::decide(self, room)
        } else {
            crate::trial::decide(self, room)
        }
    }

    /// Ends the trial. Gives the kept arms that are undone, because the runs made since show that
    /// one of them raised fabrications or false accusations.
    pub fn close(&mut self, decision: &Decision) -> Vec<usize> {
        let (candidate, kept) = (self.candidate(), decision.decision == Ruling::Keep);
        let is_first = self.arms[candidate].change.retries.is_none();
        self.arms[candidate].promise =
            (decision.is_hasty && is_first).then_some(decision.interval[1]);
        self.arms[candidate].closed = self.observations.len();
        self.arms[candidate].gain = decision.gain.value();
        self.on_trial = false;
        self.tried.iter_mut().for_each(Vec::clear);
        self.belief.close(kept);
        if kept {
            self.lineage.push(candidate);
            self.inherit();
        }
        let Some(position) = self.harmful_edit() else {
            return Vec::new();
        };
        let undone = self.lineage.split_off(position);
        self.inherit();
        self.refit();
        undone
    }

    /// The runs that stand for the incumbent, by case.
    pub fn standing(&self) -> Vec<(usize, &Measure)> {
        let mut cases = self.train.clone();
        cases.sort_unstable();
        let runs = |case: usize| self.runs(&self.current[case]).map(move |run| (case, run));
        cases.into_iter().flat_map(runs).collect()
    }

    /// The train cases that the lineage has been run on.
    pub(crate) fn known(&self) -> impl Iterator<Item = usize> {
        let cases = self.train.iter().copied();
        cases.filter(|case| !self.inherited[*case].is_empty())
    }

    pub(crate) fn runs<'a>(&'a self, indexes: &'a [usize]) -> impl Iterator<Item = &'a Measure> {
        indexes.iter().map(|it| &self.observations[*it].measure)
    }

    pub(crate) fn side(&self, arm: usize) -> Side {
        if arm == self.incumbent() {
            Side::Incumbent
        } else {
            Side::Candidate
        }
    }

    /// The next run of one side on a case, after those already asked for.
    pub(crate) fn slot(&self, side: Side, case: usize, asked: &[Slot]) -> Slot {
        let arm = match side {
            Side::Incumbent => self.incumbent(),
            Side::Candidate => self.candidate(),
        };
        self.slot_of(arm, case, asked)
    }

    pub(crate) fn slot_of(&self, arm: usize, case: usize, asked: &[Slot]) -> Slot {
        let made = self.next_repeats.get(&(arm, case)).copied().unwrap_or(0);
        let asked = asked.iter().filter(|it| (it.arm, it.case) == (arm, case));
        let repeat = asked.fold(made, |next, it| next.max(it.repeat.saturating_add(1)));
        Slot { arm, case, repeat }
    }

    fn share_reached(&self, case: usize, skill: Option<&str>) -> f64 {
        let runs = if self.noise_free {
            &self.current[case]
        } else {
            &self.inherited[case]
        };
        if runs.is_empty() {
            // The exact gate and a guard case will ask for the incumbent's run.
            return f64::from(self.noise_free || self.cases[case].guard);
        }
        let recent = self.runs(&runs[runs.len().saturating_sub(RECENT_RUNS)..]);
        mean(recent.map(|run| f64::from(skill.is_none_or(|skill| run.may_have_read(skill)))))
    }

    fn learn(&mut self, side: Side, case: usize, score: f64) {
        let earlier = match side {
            Side::Incumbent => &self.current[case],
            Side::Candidate => &self.tried[case],
        };
        let earlier: Vec<f64> = self.runs(earlier).map(|run| run.score.value()).collect();
        if side == Side::Candidate && earlier.is_empty() {
            self.spread.learn(self.belief.surprise(case, score));
        }
        self.noise.learn(&earlier, score, self.belief.level(case));
        self.belief.noise = self.noise.value();
        self.belief.observe(side, case, Some(score));
    }

    /// Sorts the lineage's runs by case again, after the lineage has changed.
    fn inherit(&mut self) {
        self.inherited.iter_mut().for_each(Vec::clear);
        self.current.iter_mut().for_each(Vec::clear);
        for (index, run) in self.observations.iter().enumerate() {
            let Ok(position) = self.lineage.binary_search(&run.arm) else {
                continue;
            };
            self.inherited[run.case].push(index);
            let passes_by = |arm: &usize| {
                let skill = self.arms[*arm].change.skill.as_deref();
                skill.is_some_and(|skill| !run.measure.may_have_read(skill))
            };
            if self.lineage[position + 1..].iter().all(passes_by) {
                self.current[run.case].push(index);
            }
        }
    }

    /// Takes in every run again, under today's estimate of the noise and without undone edits.
    fn refit(&mut self) {
        if self.noise_free {
            return;
        }
        let mut belief = Belief::new(self.cases.len(), self.belief.noise);
        let is_kept = |arm: usize| self.lineage.binary_search(&arm).is_ok();
        let feed = |belief: &mut Belief, runs: &[Observation], arms: [usize; 2]| {
            for run in runs {
                let score = Some(run.measure.score.value());
                if run.arm == arms[0] {
                    belief.observe(Side::Incumbent, run.case, score);
                } else if run.arm == arms[1] {
                    belief.observe(Side::Candidate, run.case, score);
                }
            }
        };
        let mut fed = 0;
        for (index, arm) in self.arms.iter().enumerate().skip(1) {
            if is_kept(arm.parent) {
                let arms = [arm.parent, index];
                feed(&mut belief, &self.observations[fed..arm.opened], arms);
                belief.open(&arm.reach, arm.spread);
                feed(
                    &mut belief,
                    &self.observations[arm.opened..arm.closed],
                    arms,
                );
                belief.close(is_kept(index));
                fed = arm.closed;
            }
        }
        feed(
            &mut belief,
            &self.observations[fed..],
            [self.incumbent(); 2],
        );
        self.fitted_noise = belief.noise;
        self.belief = belief;
    }
}

/// Zero if there are no values.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let add = |(sum, count): (f64, f64), value| (sum + value, count + 1.0);
    let (sum, count) = values.into_iter().fold((0.0, 0.0), add);
    sum / count.max(1.0)
}
