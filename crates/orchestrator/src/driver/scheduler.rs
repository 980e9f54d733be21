//! Launches runs within the jobs and the budget, and keeps missing data out of the scores.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use gate::Measure;

use crate::driver::budget::BudgetTracker;
use crate::driver::{Event, Finished, Plan, PlannedRun, Runs, Spent, Stage, Stored};

/// A case is left out after this many of its runs went missing in a row.
const MISSES_TO_LOSE: u32 = 3;
/// The work stops after this many runs went missing in a row.
const MISSES_TO_STOP: usize = 8;

pub(crate) struct Scheduler<'a, R> {
    pub runs: &'a mut R,
    pub budget: BudgetTracker,
    pub in_flight: Vec<PlannedRun>,
    /// The cases that cannot be run.
    pub lost: BTreeSet<usize>,
    plan: &'a Plan,
    misses: HashMap<(String, usize), u32>,
    /// How many runs went missing since the last score.
    misses_in_a_row: usize,
    last_miss: String,
}

impl<'a, R: Runs> Scheduler<'a, R> {
    pub fn new(runs: &'a mut R, plan: &'a Plan, spent: Spent) -> Self {
        let mut budget = BudgetTracker::new(plan, spent);
        budget.metered = runs.metered();
        Self {
            runs,
            budget,
            in_flight: Vec::new(),
            lost: BTreeSet::new(),
            plan,
            misses: HashMap::new(),
            misses_in_a_row: 0,
            last_miss: String::new(),
        }
    }

    /// An arm's stored runs that pass `wanted`, in a fixed order and charged where that is due.
    pub fn recall(
        &mut self,
        stage: Stage,
        arm: &str,
        wanted: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Stored>> {
        let mut stored = self.runs.stored(stage, arm)?;
        stored.sort_by_key(|run| (run.repeat, run.case));
        stored.dedup_by_key(|run| (run.repeat, run.case));
        stored.retain(wanted);
        for run in &stored {
            self.budget.note_price(run.measure.micro_usd);
            if run.charged {
                self.budget.pay_run(run.measure.micro_usd);
            }
        }
        Ok(stored)
    }

    /// How many runs may start now, if `reserve` runs of the budget stay untouched.
    pub fn free(&self, reserve: usize) -> usize {
        let flying = self.in_flight.len();
        let spare = self.budget.runs_left().saturating_sub(reserve);
        let widths = flying + 1..=self.plan.jobs.max(1).min(spare);
        widths.take_while(|it| self.budget.covers(*it)).count()
    }

    pub fn launch(&mut self, job: PlannedRun) -> Result<()> {
        self.runs.launch(&job)?;
        self.in_flight.push(job);
        Ok(())
    }

    /// The next run to finish, with no measure if it went missing.
    pub fn wait(&mut self) -> Result<(PlannedRun, Option<Measure>)> {
        let (job, finished) = self.runs.wait()?;
        let flying = self.in_flight.len();
        self.in_flight.retain(|other| *other != job);
        ensure!(
            self.in_flight.len() < flying,
            "a run finished that was never launched: {job:?}"
        );
        let measure = match finished {
            Finished::Scored(measure) => {
                self.budget.note_price(measure.micro_usd);
                self.budget.pay_run(measure.micro_usd);
                self.misses_in_a_row = 0;
                if !self.misses.is_empty() {
                    self.misses.remove(&(job.arm.clone(), job.case));
                }
                Some(measure)
            }
            Finished::Missing { reason, micro_usd } => {
                self.budget.pay_run(micro_usd);
                self.miss(&job, reason)?;
                None
            }
            Finished::CutOff { micro_usd } => {
                self.budget.pay_run(micro_usd);
                None
            }
        };
        self.budget.metered = self.runs.metered();
        self.runs.progress(Event::Spent(self.budget.spent()));
        Ok((job, measure))
    }

    /// Work must not end as if all were well when an outage is what ended it.
    pub fn require_no_outage(&self, wanted_cases: usize) -> Result<()> {
        if self.misses_in_a_row > MISSES_TO_LOSE as usize || 2 * self.lost.len() > wanted_cases {
            return Err(self.outage());
        }
        Ok(())
    }

    /// The latest miss is no sign of an outage.
    pub fn excuse_miss(&mut self) {
        self.misses_in_a_row = self.misses_in_a_row.saturating_sub(1);
    }

    pub fn has_missed(&self) -> bool {
        !self.last_miss.is_empty()
    }

    pub fn outage(&self) -> anyhow::Error {
        self.runs.outage(format!(
            "runs keep failing for reasons outside the agent, the last with: {}. Finished runs are stored; mend the cause and run the command again",
            self.last_miss
        ))
    }

    fn miss(&mut self, job: &PlannedRun, reason: String) -> Result<()> {
        self.runs.progress(Event::Missing {
            job,
            reason: &reason,
        });
        let misses = self.misses.entry((job.arm.clone(), job.case)).or_default();
        *misses += 1;
        if *misses >= MISSES_TO_LOSE {
            self.lost.insert(job.case);
        }
        self.last_miss = format!("{reason} (case {})", self.plan.cases[job.case].id);
        self.misses_in_a_row += 1;
        if self.misses_in_a_row >= MISSES_TO_STOP {
            return Err(self.outage());
        }
        Ok(())
    }
}
