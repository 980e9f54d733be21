//! A lab in memory: runs finish in a seeded random order, and blame follows the score lost.

use std::collections::HashMap;

use anyhow::{Context, Result};
use gate::random::draw;
use gate::{Case, Measure, Micro};
use orchestrator::driver::{
    Ask, Caps, Finished, Goal, Lab, Lap, Plan, PlannedRun, Proposal, Runs, Stage, Stored,
};

use crate::{Edit, Kind, World};

/// What an edit adds to a file.
pub(crate) const EDIT_BYTES: i64 = 200;
/// GEPA shows its rewriter three cases.
pub(crate) const SHOWN: usize = 3;

pub struct Simulated {
    pub world: World,
    /// Each arm's edits; its name is its index.
    pub arms: Vec<Vec<Edit>>,
    pub laps: Vec<Lap>,
    /// The share of runs that score nothing, on every arm but the first.
    pub spoiled: f64,
    in_flight: Vec<PlannedRun>,
    finished: u64,
    /// By skill, the edits that have failed since one was kept.
    failures: HashMap<usize, i32>,
    blamed: usize,
}

impl Simulated {
    pub fn new(world: World) -> Self {
        Self {
            world,
            arms: vec![Vec::new()],
            laps: Vec::new(),
            spoiled: 0.0,
            in_flight: Vec::new(),
            finished: 0,
            failures: HashMap::new(),
            blamed: 0,
        }
    }

    pub fn plan(&self, cases: usize, runs: u32, jobs: usize) -> Plan {
        let case = |index: usize| Case {
            id: format!("c{index}"),
            holdout: World::is_held_out(index),
            ..Case::default()
        };
        Plan {
            cases: (0..cases).map(case).collect(),
            start: "0".to_owned(),
            noise_free: self.world.kind == Kind::NoNoise,
            budget: Caps {
                runs: Some(runs),
                ..Caps::default()
            },
            jobs,
            seed: self.world.seed as u32,
            ..Plan::default()
        }
    }

    pub fn edits(&self, arm: &str) -> Result<&[Edit]> {
        let edits = self.arms.get(arm.parse::<usize>()?);
        Ok(edits.context("no such arm")?)
    }

    /// The skill that loses most score, and its worst cases.
    fn blame(&self, ask: &Ask<'_>) -> Option<(usize, Vec<usize>)> {
        let mut losses: Vec<(usize, f64)> = Vec::new();
        for runs in ask.runs.chunk_by(|a, b| a.0 == b.0) {
            let lost: f64 = runs.iter().map(|(_, run)| 1.0 - run.score.value()).sum();
            losses.extend((lost > 0.0).then(|| (runs[0].0, lost / runs.len() as f64)));
        }
        let luck = |case: usize| draw(ask.lap as u64, case as u64);
        losses.sort_by(|a, b| b.1.total_cmp(&a.1).then(luck(a.0).cmp(&luck(b.0))));
        let of_skill = |skill: usize| {
            let losses = losses.iter();
            losses.filter(move |(case, _)| self.world.loads(*case).contains(&skill))
        };
        let promise = |skill: usize| {
            let lost: f64 = of_skill(skill).map(|(_, lost)| lost).sum();
            lost * 0.75_f64.powi(self.failures.get(&skill).copied().unwrap_or(0))
        };
        let skill = (0..self.world.skills()).max_by(|a, b| promise(*a).total_cmp(&promise(*b)))?;
        let shown: Vec<usize> = of_skill(skill).take(SHOWN).map(|(case, _)| *case).collect();
        (!shown.is_empty()).then_some((skill, shown))
    }
}

impl Runs for Simulated {
    fn stored(&mut self, _: Stage, _: &str) -> Result<Vec<Stored>> {
        Ok(Vec::new())
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        self.in_flight.push(job.clone());
        Ok(())
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        self.finished += 1;
        let next = draw(self.world.seed, self.finished) as usize % self.in_flight.len();
        let job = self.in_flight.swap_remove(next);
        let luck = job.arm.parse::<u64>()? << 34 | (job.stage as u64) << 32 | u64::from(job.repeat);
        let run = self.world.run(self.edits(&job.arm)?, job.case, luck);
        let coin = draw(draw(self.world.seed, luck), job.case as u64) as f64 / u64::MAX as f64;
        let is_spoiled = job.arm != "0" && coin < self.spoiled;
        let loads = self.world.loads(job.case);
        let measure = Measure {
            score: Micro::of(if is_spoiled { 0.0 } else { run.score }),
            faults: run
                .fabricated
                .then_some(("fabrications", 1))
                .into_iter()
                .collect(),
            skills: Some(loads.iter().map(usize::to_string).collect()),
            ..Measure::default()
        };
        Ok((job, Finished::Scored(measure)))
    }
}

impl Lab for Simulated {
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal> {
        let mut edits = self.edits(ask.incumbent)?.to_vec();
        let (skill, shown, growth) = match (ask.goal, self.blame(ask)) {
            (Goal::Shorten, _) if !edits.is_empty() => {
                let victim = draw(self.world.seed, ask.lap as u64) as usize % edits.len();
                (edits.remove(victim).skill, Vec::new(), -EDIT_BYTES)
            }
            (Goal::Fix, Some((skill, shown))) => {
                edits.push(Edit {
                    number: ask.lap as u64,
                    skill,
                    shown: shown.clone(),
                });
                (skill, shown, EDIT_BYTES)
            }
            _ => return Ok(Proposal::Nothing),
        };
        self.blamed = skill;
        self.arms.push(edits);
        Ok(Proposal::Edit(orchestrator::driver::Edit {
            quoted: Vec::new(),
            arm: (self.arms.len() - 1).to_string(),
            growth,
            skill: Some(skill.to_string()),
            shown,
            micro_usd: 0,
        }))
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        let failures = self.failures.entry(self.blamed).or_default();
        *failures = if lap.kept { 0 } else { *failures + 1 };
        self.laps.push(lap.clone());
        Ok(())
    }
}
