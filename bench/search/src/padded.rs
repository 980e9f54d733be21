//! A simulated agent whose instructions are mostly filler, for measuring `objective: cost`.
//!
//! A few passages each hold a rule. A case needs one rule or none, and fails without it. The rewriter
//! finds nothing to condense, so all of the saving comes from deletions.

use anyhow::Result;
use gate::random::{draw, shuffled};
use gate::{Case, Measure, Micro, Outcome, Tuning};
use orchestrator::driver::{
    self, Ask, Calls, Caps, Claim, CostObjective, Edit, Finished, Goal, Lab, Lap, Plan, PlannedRun,
    Proposal, Runs, Stage, Stored,
};
use serde::{Deserialize, Serialize};

use crate::World;

const PASSAGES: usize = 24;
const PASSAGE_BYTES: u64 = 500;
const CASES: usize = 60;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Padded {
    pub seed: u64,
    pub rules: usize,
    /// The share of the cases that need a rule.
    pub needy: f64,
    /// The share of the runs that go the other way.
    pub flips: f64,
}

/// One whole loop for cost, and the truth about it.
#[derive(Debug, Clone, Serialize)]
pub struct Saved {
    pub outcome: Outcome,
    /// The share of a run's cost that the candidate truly saves.
    pub saving: f64,
    pub rules_lost: usize,
    pub search_calls: u32,
    pub calls: u32,
}

struct Agent {
    world: Padded,
    /// The passages that each arm lacks; its name is its index. Lap n deletes passage n - 1.
    arms: Vec<Vec<usize>>,
    /// The share of the runs that fail for no missing rule, on every arm but the first.
    spoiled: f64,
    in_flight: Vec<PlannedRun>,
}

impl Padded {
    fn rules(self) -> Vec<usize> {
        shuffled(0..PASSAGES, self.seed)[..self.rules].to_vec()
    }

    fn uniform(self, stream: u64, index: u64) -> f64 {
        draw(draw(self.seed, stream), index) as f64 / u64::MAX as f64
    }

    fn plan(self, runs: u32, tuning: Tuning) -> Plan {
        let case = |index: usize| Case {
            id: index.to_string(),
            holdout: World::is_held_out(index),
            ..Case::default()
        };
        Plan {
            cases: (0..CASES).map(case).collect(),
            start: "0".to_owned(),
            budget: Caps {
                runs: Some(runs),
                ..Caps::default()
            },
            jobs: 2,
            seed: self.seed as u32,
            tuning,
            cost: Some(CostObjective {
                margin: Micro::of(0.1),
                bytes: PASSAGES as u64 * PASSAGE_BYTES,
                switches_model: false,
            }),
            ..Plan::default()
        }
    }

    fn agent(self) -> Agent {
        Agent {
            world: self,
            arms: vec![Vec::new()],
            spoiled: 0.0,
            in_flight: Vec::new(),
        }
    }

    /// Searches and certifies with a margin of 10 points, as `siftloop loop` does.
    pub fn close_loop(self, runs: u32, tuning: Tuning) -> Result<Saved> {
        let (mut agent, plan) = (self.agent(), self.plan(runs, tuning));
        let search = driver::search(&mut agent, &plan, &[])?;
        let deleted = agent.arms[search.candidate.parse::<usize>()?].clone();
        let certificate = (!deleted.is_empty())
            .then(|| agent.certify(&plan, &search.candidate, search.spent))
            .transpose()?;
        Ok(Saved {
            outcome: certificate
                .as_ref()
                .map_or(Outcome::Unchanged, |it| it.finding.outcome),
            saving: 1.0 - tokens(&deleted) / tokens(&[]),
            rules_lost: self
                .rules()
                .iter()
                .filter(|it| deleted.contains(it))
                .count(),
            search_calls: search.spent.calls(),
            calls: certificate.map_or(search.spent, |it| it.spent).calls(),
        })
    }

    /// The certificate of a candidate without any filler, which truly loses `loss` of score.
    pub fn certify_loss(self, runs: u32, loss: f64) -> Result<Outcome> {
        let (mut agent, plan) = (self.agent(), self.plan(runs, Tuning::default()));
        agent.arms.push(Vec::from_iter(
            (0..PASSAGES).filter(|it| !self.rules().contains(it)),
        ));
        let held_out = Vec::from_iter((0..CASES).filter(|case| World::is_held_out(*case)));
        let level: f64 = held_out.iter().map(|case| self.chance(&[], *case)).sum();
        agent.spoiled = loss * held_out.len() as f64 / level;
        Ok(agent
            .certify(&plan, "1", Default::default())?
            .finding
            .outcome)
    }

    /// A seventh of the cases fail whatever the instructions say.
    fn chance(self, deleted: &[usize], case: usize) -> f64 {
        let need = self.uniform(0, case as u64) / self.needy * self.rules as f64;
        let lacks_rule = self
            .rules()
            .get(need as usize)
            .is_some_and(|it| deleted.contains(it));
        match lacks_rule || self.uniform(1, case as u64) < 1.0 / 7.0 {
            true => self.flips,
            false => 1.0 - self.flips,
        }
    }
}

/// The task itself takes a quarter as many tokens as the instructions.
fn tokens(deleted: &[usize]) -> f64 {
    (PASSAGES + PASSAGES / 4 - deleted.len()) as f64 * PASSAGE_BYTES as f64 / 4.0
}

impl Agent {
    fn certify(
        &mut self,
        plan: &Plan,
        candidate: &str,
        spent: driver::Spent,
    ) -> Result<driver::Certificate> {
        let planned = driver::planned_pairs(plan, spent);
        driver::certify(
            self,
            plan,
            &Claim {
                candidate,
                attempt: 1,
                spent,
                earlier: None,
                planned,
            },
        )
    }
}

impl Runs for Agent {
    fn stored(&mut self, _: Stage, _: &str) -> Result<Vec<Stored>> {
        Ok(Vec::new())
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        self.in_flight.push(job.clone());
        Ok(())
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        let job = self.in_flight.remove(0);
        let arm: usize = job.arm.parse()?;
        let run = (arm as u64) << 40
            | (job.stage as u64) << 38
            | (job.case as u64) << 24
            | u64::from(job.repeat);
        let (deleted, coin) = (&self.arms[arm], |stream| self.world.uniform(stream, run));
        let is_spoiled = arm > 0 && coin(2) < self.spoiled;
        let passes = !is_spoiled && coin(3) < self.world.chance(deleted, job.case);
        // The logarithm of the cost has a standard deviation of 0.35, as on recorded agents.
        let luck = (1.2 * (coin(4) - 0.5)).exp();
        let measure = Measure {
            score: Micro::of(f64::from(passes)),
            tokens: (tokens(deleted) * luck) as u64,
            ..Measure::default()
        };
        Ok((job, Finished::Scored(measure)))
    }
}

impl Lab for Agent {
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal> {
        if ask.goal != Goal::Delete || ask.lap > PASSAGES {
            return Ok(Proposal::Nothing);
        }
        let edit = Edit {
            arm: self.mix(ask.lap, &[ask.kept, &[ask.lap]].concat())?,
            change: gate::Change {
                growth: -(PASSAGE_BYTES as i64),
                ..Default::default()
            },
            waits: ask.lap < PASSAGES,
            ..Edit::default()
        };
        Ok(Proposal::Edit(edit, Calls::default()))
    }

    fn mix(&mut self, _: usize, laps: &[usize]) -> Result<String> {
        self.arms.push(laps.iter().map(|lap| lap - 1).collect());
        Ok((self.arms.len() - 1).to_string())
    }

    fn mixed(&mut self, _: usize) -> Result<Vec<Vec<usize>>> {
        Ok(Vec::new())
    }

    fn record(&mut self, _: &Lap) -> Result<()> {
        Ok(())
    }
}
