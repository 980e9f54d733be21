//! Runs several arms on the same cases, for `compare` and `ablate`.

use std::collections::{HashMap, VecDeque};

use anyhow::{Result, ensure};
use gate::random::shuffled;
use gate::{Matched, Measure};

use crate::driver::scheduler::Scheduler;
use crate::driver::{Plan, PlannedRun, Runs, Spent, Stage};

/// An arm to run. The first is the one that the others are compared with.
#[derive(Debug, Clone)]
pub struct Arm {
    pub arm: String,
    pub repeats: u32,
    /// The skill, if this arm differs from the first only in that skill's body.
    pub skill: Option<String>,
}

impl Arm {
    /// The most runs that these arms take on so many cases, with a little room for missing ones.
    pub fn runs(arms: &[Self], cases: usize) -> u32 {
        let planned = cases * arms.iter().map(|it| it.repeats as usize).sum::<usize>();
        u32::try_from(planned + planned / 20 + 3).unwrap_or(u32::MAX)
    }
}

pub struct Tally {
    /// The cases that every arm was run on, or cannot differ on.
    pub cases: Vec<usize>,
    /// By arm, then in the order of `cases`. An arm has no run on a case that it cannot reach.
    pub runs: Vec<Vec<Vec<Measure>>>,
    /// The budget ended before every planned run was made.
    pub cut_short: bool,
    pub spent: Spent,
}

impl Tally {
    /// An arm's runs beside the first arm's.
    pub fn matches<'a>(&'a self, plan: &'a Plan, arm: usize) -> Vec<Matched<'a>> {
        let matched = |(index, case): (usize, &usize)| Matched {
            case: &plan.cases[*case],
            before: &self.runs[0][index],
            after: &self.runs[arm][index],
        };
        self.cases.iter().enumerate().map(matched).collect()
    }
}

struct Table<'a, R> {
    scheduler: Scheduler<'a, R>,
    arms: &'a [Arm],
    /// By arm, case and repeat.
    results: HashMap<(usize, usize, u32), Measure>,
}

/// Runs every arm on a few cases at a time, so that a budget which ends early leaves them level.
pub fn tally<'a>(
    runs: &'a mut impl Runs,
    plan: &'a Plan,
    arms: &'a [Arm],
    cases: &[usize],
) -> Result<Tally> {
    ensure!(
        !cases.is_empty(),
        "there is no case to run; choose another --split"
    );
    let mut table = Table {
        scheduler: Scheduler::new(runs, plan, Spent::default()),
        arms,
        results: HashMap::new(),
    };
    for (arm, one) in arms.iter().enumerate() {
        let is_wanted = |run: &crate::driver::Stored| run.repeat < one.repeats;
        for run in table
            .scheduler
            .recall(Stage::Comparison, &one.arm, is_wanted)?
        {
            table
                .results
                .insert((arm, run.case, run.repeat), run.measure);
        }
    }
    let order = shuffled(cases.iter().copied(), plan.seed.into());
    let rounds = arms.iter().map(|it| it.repeats).max().unwrap_or(0);
    let mut cut_short = false;
    for repeat in 0..rounds {
        let mut rest = &order[..];
        while !rest.is_empty() && !cut_short {
            // Until a price is known, one case at a time.
            let widest = if table.results.is_empty() {
                1
            } else {
                8 * plan.jobs.max(1)
            };
            let (batch, later) = rest.split_at(table.affordable(rest, repeat, widest));
            cut_short = batch.is_empty()
                || !table.run(0..1, batch, repeat)?
                || !table.run(1..arms.len(), batch, repeat)?;
            rest = later;
        }
    }
    table.scheduler.require_no_outage(cases.len())?;
    let is_whole = |case: &usize| {
        (0..arms.len())
            .all(|arm| !table.reaches(arm, *case) || table.results.contains_key(&(arm, *case, 0)))
    };
    let whole: Vec<usize> = cases.iter().copied().filter(is_whole).collect();
    if whole.is_empty() && table.scheduler.has_missed() {
        return Err(table.scheduler.outage());
    }
    ensure!(
        !whole.is_empty(),
        "the budget does not cover one case on all {} arms; raise --max-runs or --max-usd",
        arms.len()
    );
    let of_arm = |arm: usize| {
        let of_case = |case: &usize| table.runs(arm, *case).cloned().collect();
        whole.iter().map(of_case).collect()
    };
    Ok(Tally {
        runs: (0..arms.len()).map(of_arm).collect(),
        cases: whole,
        cut_short,
        spent: table.scheduler.budget.spent(),
    })
}

impl<R: Runs> Table<'_, R> {
    fn runs(&self, arm: usize, case: usize) -> impl Iterator<Item = &Measure> {
        (0..self.arms[arm].repeats).filter_map(move |repeat| self.results.get(&(arm, case, repeat)))
    }

    /// Judged by the first arm's first run, so that the answer never changes.
    fn reaches(&self, arm: usize, case: usize) -> bool {
        let skill = self.arms[arm].skill.as_ref();
        let first = skill.zip(self.results.get(&(0, case, 0)));
        first.is_none_or(|(skill, run)| run.may_have_read(skill))
    }

    fn is_due(&self, arm: usize, case: usize, repeat: u32) -> bool {
        repeat < self.arms[arm].repeats
            && self.reaches(arm, case)
            && !self.results.contains_key(&(arm, case, repeat))
            && !self.scheduler.lost.contains(&case)
    }

    /// How many of these cases the budget covers on every arm.
    fn affordable(&self, cases: &[usize], repeat: u32, widest: usize) -> usize {
        let mut left = Some(self.scheduler.budget.runs_left());
        let fits = |case: &&usize| {
            let due = (0..self.arms.len()).filter(|arm| self.is_due(*arm, **case, repeat));
            left = left.and_then(|left| left.checked_sub(due.count()));
            left.is_some()
        };
        cases.iter().take(widest).take_while(fits).count()
    }

    /// Says whether the budget let every run start.
    fn run(&mut self, arms: std::ops::Range<usize>, cases: &[usize], repeat: u32) -> Result<bool> {
        let cells = cases
            .iter()
            .flat_map(|case| arms.clone().map(move |arm| (arm, *case)));
        let mut queue: VecDeque<(usize, usize)> = cells.collect();
        loop {
            while let Some(&(arm, case)) = queue.front() {
                if self.is_due(arm, case, repeat) {
                    if self.scheduler.free(0) == 0 {
                        break;
                    }
                    let (stage, arm) = (Stage::Comparison, self.arms[arm].arm.clone());
                    self.scheduler.launch(PlannedRun {
                        stage,
                        arm,
                        case,
                        repeat,
                    })?;
                }
                queue.pop_front();
            }
            if self.scheduler.in_flight.is_empty() {
                return Ok(queue.is_empty());
            }
            let (job, measure) = self.scheduler.wait()?;
            let arm = self.arms.iter().position(|it| it.arm == job.arm);
            match (arm.unwrap_or_default(), measure) {
                (arm, Some(measure)) => drop(self.results.insert((arm, job.case, repeat), measure)),
                (arm, None) => queue.push_back((arm, job.case)),
            }
        }
    }
}
