//! A lab in memory. Runs finish in a seeded random order, and the real blamer reads their words.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use blamer::{Attempt, Observation};
use gate::random::draw;
use gate::{Case, Measure, Micro};
use orchestrator::driver::{
    Ask, Calls, Caps, Finished, Goal, Lab, Lap, Plan, PlannedRun, Proposal, Runs, Stage, Stored,
};
use suite::{Artifacts, Digest, Failure};

use crate::{Edit, World, command};

/// What an edit adds to a file.
pub(crate) const EDIT_BYTES: i64 = 200;

pub struct Simulated {
    pub world: World,
    /// Each arm's edits; its name is its index.
    pub arms: Vec<Vec<Edit>>,
    pub laps: Vec<Lap>,
    /// The share of runs that score nothing, on every arm but the first.
    pub spoiled: f64,
    artifacts: Artifacts,
    edits: BTreeMap<usize, Edit>,
    attempts: Vec<Attempt>,
    observations: HashMap<String, Observation>,
    in_flight: Vec<PlannedRun>,
}

impl Simulated {
    pub fn new(world: World) -> Self {
        let add = |all: Artifacts, (path, text): (String, String)| all.with_text(&path, &text);
        Self {
            world,
            arms: vec![Vec::new()],
            laps: Vec::new(),
            spoiled: 0.0,
            artifacts: command::files(world)
                .into_iter()
                .fold(Artifacts::default(), add),
            edits: BTreeMap::new(),
            attempts: Vec::new(),
            observations: HashMap::new(),
            in_flight: Vec::new(),
        }
    }

    pub fn plan(&self, cases: usize, runs: u32, jobs: usize) -> Plan {
        let case = |index: usize| Case {
            id: index.to_string(),
            holdout: World::is_held_out(index),
            guard: self.world.is_guard(index),
            group: None,
        };
        Plan {
            cases: (0..cases).map(case).collect(),
            start: "0".to_owned(),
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
        let finished = self.observations.len();
        let next = draw(self.world.seed, finished as u64) as usize % self.in_flight.len();
        let job = self.in_flight.swap_remove(next);
        let luck = job.arm.parse::<u64>()? << 34 | (job.stage as u64) << 32 | u64::from(job.repeat);
        let run = self.world.run(self.edits(&job.arm)?, job.case, luck);
        let coin = draw(draw(self.world.seed, luck), job.case as u64) as f64 / u64::MAX as f64;
        let is_spoiled = job.arm != "0" && coin < self.spoiled;
        let skills = Vec::from_iter(self.world.loads(job.case).iter().map(|it| format!("s{it}")));
        let failure = Failure {
            kind: "low_score".to_owned(),
            lost: 1.0 - run.score,
            ..Failure::default()
        };
        let observation = Observation {
            run: Digest::of(finished.to_string()),
            case: job.case.to_string(),
            score: run.score,
            failures: Vec::from_iter((run.score < 1.0).then_some(failure)),
            loaded: Some(skills.clone()),
            account: run.words,
            ..Observation::default()
        };
        self.observations.insert(finished.to_string(), observation);
        let parts = run
            .parts
            .iter()
            .enumerate()
            .map(|(part, it)| (part.to_string(), Micro::of(*it)));
        let measure = Measure {
            run: finished.to_string(),
            score: Micro::of(if is_spoiled { 0.0 } else { run.score }),
            parts: parts.collect(),
            skills: Some(skills),
            ..Measure::default()
        };
        Ok((job, Finished::Scored(measure)))
    }
}

impl Lab for Simulated {
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal> {
        let mut runs = Vec::from_iter(
            ask.runs
                .iter()
                .map(|(_, it)| self.observations[&it.run].clone()),
        );
        blamer::name_causes(&mut runs);
        for (attempt, lap) in self.attempts.iter_mut().zip(self.edits.keys()) {
            attempt.kept = ask.kept.contains(lap);
        }
        let blame = blamer::blame(&self.artifacts, &runs, &self.attempts);
        let Some(blame) = blame.filter(|_| ask.goal == Goal::Fix) else {
            return Ok(Proposal::Nothing);
        };
        // Failures take turns, as they do in a real request.
        let mut cases = Vec::from_iter(
            blame
                .failing
                .iter()
                .filter_map(|id| Some(&runs.iter().find(|it| it.run == *id)?.case)),
        );
        cases.sort_by_key(|case| {
            self.attempts
                .iter()
                .filter(|it| it.shown.contains(case))
                .count()
        });
        let mut shown = cases
            .iter()
            .map(|case| case.parse())
            .collect::<Result<Vec<usize>, _>>()?;
        let alike = shown.split_off(blame.to_show().min(6));
        let skill = Artifacts::skill_of(&blame.artifact).map(str::to_owned);
        let number = skill.as_deref().map_or(Ok(0), command::number_in)?;
        let edit = self
            .world
            .propose(self.edits(ask.incumbent)?, number, &shown, ask.lap as u64);
        self.edits.insert(ask.lap, edit);
        let has_cause = blame
            .cluster
            .as_ref()
            .is_some_and(blamer::ClusterKey::is_specific);
        self.attempts.push(Attempt {
            goal: ask.goal,
            artifact: blame.artifact,
            section: blame.section,
            cluster: blame.cluster,
            kept: false,
            shown: shown.iter().map(usize::to_string).collect(),
        });
        let edit = orchestrator::driver::Edit {
            arm: self.mix(ask.lap, &[ask.kept, &[ask.lap]].concat())?,
            change: gate::Change {
                growth: EDIT_BYTES,
                skill,
                shown,
                alike,
                has_cause,
                ..Default::default()
            },
            ..Default::default()
        };
        Ok(Proposal::Edit(
            edit,
            Calls {
                count: 1,
                micro_usd: 0,
            },
        ))
    }

    fn mix(&mut self, _: usize, laps: &[usize]) -> Result<String> {
        self.arms
            .push(laps.iter().map(|lap| self.edits[lap].clone()).collect());
        Ok((self.arms.len() - 1).to_string())
    }

    fn mixed(&mut self, _: usize) -> Result<Vec<Vec<usize>>> {
        Ok(Vec::new())
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        self.laps.push(lap.clone());
        Ok(())
    }
}
