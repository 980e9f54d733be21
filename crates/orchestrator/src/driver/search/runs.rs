//! Makes the runs that the gate asks for, and hands it their scores.

use std::collections::VecDeque;

use anyhow::Result;
use gate::{Decision, Observation, Room, Ruling, Slot};

use super::Searcher;
use crate::driver::forecast::reserve;
use crate::driver::replay::History;
use crate::driver::{Lab, PlannedRun, Stage};

impl<L: Lab> Searcher<'_, L> {
    pub(super) fn trial(&mut self, cut_short: &mut bool) -> Result<Decision> {
        let reserve = self.reserve();
        loop {
            let room = Room {
                in_flight: self
                    .scheduler
                    .in_flight
                    .iter()
                    .map(|job| self.slot(job))
                    .collect(),
                free: self.scheduler.free(reserve),
                last_call: *cut_short,
            };
            let decision = self.history.pool.decide(&room);
            if decision.decision != Ruling::Need {
                return Ok(decision);
            }
            if self.plan.noise_free {
                // Half of an exact trial decides nothing, so it is not begun.
                let spare = self.scheduler.budget.runs_left().saturating_sub(reserve);
                *cut_short = decision.need.len() > spare || !self.run_batch(decision.need, 0)?;
                continue;
            }
            for slot in decision.need {
                self.launch(slot)?;
            }
            if self.scheduler.in_flight.is_empty() {
                *cut_short = true;
            } else {
                self.take_next()?;
            }
        }
    }

    /// Makes these runs, and says whether the budget let all of them start.
    pub(super) fn run_batch(&mut self, slots: Vec<Slot>, keep_back: usize) -> Result<bool> {
        let mut queue = VecDeque::from(slots);
        let (gain, variance) = (self.history.pool.gain(), self.history.pool.run_variance());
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
        self.scheduler.launch(PlannedRun {
            stage: Stage::Search,
            arm: self.history.arms[slot.arm].0.clone(),
            case: slot.case,
            repeat: slot.repeat,
        })
    }

    fn slot(&self, job: &PlannedRun) -> Slot {
        let arm = self
            .history
            .arms
            .iter()
            .rposition(|(name, _)| *name == job.arm);
        Slot {
            arm: arm.unwrap_or_default(),
            case: job.case,
            repeat: job.repeat,
        }
    }

    fn take_next(&mut self) -> Result<()> {
        let (job, measure) = self.scheduler.wait()?;
        let Slot { arm, case, repeat } = self.slot(&job);
        if let Some(measure) = measure {
            return self.observe(Observation {
                arm,
                case,
                repeat,
                measure,
            });
        }
        if self.scheduler.lost.contains(&case) && !self.lost.contains(&case) {
            self.history.pool.lose(case);
            self.lost.push(case);
        }
        Ok(())
    }

    pub(super) fn recall(&mut self, arm: usize) -> Result<()> {
        let History { pool, arms } = &self.history;
        let is_new = |run: &crate::driver::Stored| {
            pool.lacks(Slot {
                arm,
                case: run.case,
                repeat: run.repeat,
            })
        };
        for run in self.scheduler.recall(Stage::Search, &arms[arm].0, is_new)? {
            self.observe(Observation {
                arm,
                case: run.case,
                repeat: run.repeat,
                measure: run.measure,
            })?;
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
        if self.plan.noise_free {
            runs.sort_by_key(|run| (run.arm, run.case));
        }
        runs
    }
}
