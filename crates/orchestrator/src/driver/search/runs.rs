//! Makes the runs that the gate asks for, and hands it their scores.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use gate::{Observation, Room, Ruling, Slot};

use super::Searcher;
use crate::driver::forecast::reserve;
use crate::driver::replay::History;
use crate::driver::{Lab, Lap, Mix, PlannedRun, Stage};

impl<L: Lab> Searcher<'_, L> {
    /// Runs an edit of an agent without noise until it is decided, and says whether the budget let it.
    pub(super) fn exact_trial(&mut self) -> Result<bool> {
        let reserve = self.reserve();
        loop {
            let decision = self.history.pool.decide(&Room::default());
            if decision.decision != Ruling::Need {
                return Ok(true);
            }
            // Half of an exact trial decides nothing, so it is not begun.
            let spare = self.scheduler.budget.runs_left().saturating_sub(reserve);
            if decision.need.len() > spare || !self.run_batch(decision.need, 0)? {
                return Ok(false);
            }
        }
    }

    /// Runs sets of the open edits, until the next run would be worth less than a new edit.
    pub(super) fn share_runs(&mut self, lap: &mut Lap) -> Result<()> {
        let mut recalled = self.history.arms.len();
        for laps in self.scheduler.runs.mixed(lap.number)? {
            if let Ok(edits) = self.history.edits_of(&laps) {
                self.arm(lap, edits)?;
            }
        }
        loop {
            while recalled < self.history.arms.len() {
                self.recall(recalled, true)?;
                recalled += 1;
            }
            let flying = Vec::from_iter(self.in_flight.iter().map(|it| it.1));
            let is_free = self.scheduler.free(self.reserve()) > 0;
            let choice = is_free.then(|| self.history.pool.choose(&flying, lap.retries.is_some()));
            match choice.flatten() {
                Some(choice) => {
                    // A new arm may have stored runs, and those come first.
                    let (arm, made) = (self.arm(lap, choice.edits)?, self.unrecorded.len());
                    if arm == recalled {
                        self.recall(arm, true)?;
                        recalled += 1;
                    }
                    if made == self.unrecorded.len() {
                        self.launch(self.history.pool.slot(arm, choice.case))?;
                    }
                }
                None if !flying.is_empty() => {
                    if self.take_next()? {
                        self.history.pool.update();
                    }
                }
                None => {
                    lap.cut_short = !is_free;
                    return Ok(());
                }
            }
        }
    }

    /// The arm that has these edits, which is made if there is none.
    pub(super) fn arm(&mut self, lap: &mut Lap, edits: Vec<usize>) -> Result<usize> {
        if let Some(arm) = self.history.pool.arm_of(&edits) {
            return Ok(arm);
        }
        let laps = self.history.laps_of(&edits);
        let mix = Mix {
            arm: self.scheduler.runs.mix(lap.number, &laps)?,
            laps,
        };
        let arm = self.history.add(&mix);
        lap.mixes.push(mix);
        arm
    }

    /// Makes these runs, and says whether the budget let all of them start.
    pub(super) fn run_batch(&mut self, slots: Vec<Slot>, keep_back: usize) -> Result<bool> {
        let mut queue = VecDeque::from(slots);
        let (gain, variance) = (self.expected_gain(), self.history.pool.run_variance());
        loop {
            // Under a cap on money or time, each run tells more of how many the budget buys.
            let reserve = reserve(
                self.plan,
                self.scheduler.budget.runs_in_all(),
                gain,
                variance,
            );
            let free = self.scheduler.free(reserve + keep_back);
            for slot in queue.drain(..free.min(queue.len())) {
                self.launch(slot)?;
            }
            if self.scheduler.in_flight.is_empty() {
                return Ok(queue.is_empty());
            }
            self.take_next()?;
        }
    }

    fn launch(&mut self, slot: Slot) -> Result<()> {
        let job = PlannedRun {
            stage: Stage::Search,
            arm: self.history.arms[slot.arm].clone(),
            case: slot.case,
            repeat: slot.repeat,
        };
        self.in_flight.push((job.clone(), slot));
        self.scheduler.launch(job)
    }

    /// Waits for a run, and says whether it has a score.
    fn take_next(&mut self) -> Result<bool> {
        let (job, measure) = self.scheduler.wait()?;
        let place = self.in_flight.iter().position(|it| it.0 == job);
        let Slot { arm, case, repeat } = self
            .in_flight
            .remove(place.context("a run finished twice")?)
            .1;
        if let Some(measure) = measure {
            self.observe(Observation {
                arm,
                case,
                repeat,
                measure,
            })?;
            return Ok(true);
        }
        if self.scheduler.lost.contains(&case) && !self.lost.contains(&case) {
            self.lost.push(case);
            self.history.pool.lose(case);
        }
        Ok(false)
    }

    /// Takes in an arm's stored runs. In a trial the gate updates after each, as it does on replay.
    pub(super) fn recall(&mut self, arm: usize, is_trial: bool) -> Result<()> {
        let History { pool, arms, .. } = &self.history;
        let is_new = |run: &crate::driver::Stored| {
            let is_flying = |(job, _): &(PlannedRun, Slot)| {
                (&job.arm, job.case, job.repeat) == (&arms[arm], run.case, run.repeat)
            };
            pool.lacks(Slot {
                arm,
                case: run.case,
                repeat: run.repeat,
            }) && !self.in_flight.iter().any(is_flying)
        };
        for run in self.scheduler.recall(Stage::Search, &arms[arm], is_new)? {
            self.observe(Observation {
                arm,
                case: run.case,
                repeat: run.repeat,
                measure: run.measure,
            })?;
            if is_trial {
                self.history.pool.update();
            }
        }
        Ok(())
    }

    fn observe(&mut self, observation: Observation) -> Result<()> {
        self.history.pool.observe(observation.clone())?;
        self.unrecorded.push(observation);
        Ok(())
    }

    pub(super) fn take_unrecorded(&mut self) -> Vec<Observation> {
        let mut runs = std::mem::take(&mut self.unrecorded);
        // The exact gate does not care which run finished first, so the record does not say.
        if self.plan.is_exact() {
            runs.sort_by_key(|run| (run.arm, run.case));
        }
        runs
    }
}
