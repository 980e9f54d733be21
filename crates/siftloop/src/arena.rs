//! What `regress`, `compare` and `ablate` share: arms that may belong to different agents, a budget
//! of their own, and the user's consent.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use driver::{Event, Finished, Job, Metered, Plan, Runs, Stage, Stored};
use gate::Measure;
use runner::Gateway;
use suite::cli::Spending;
use suite::{Artifacts, Digest, Store, Suite, consent};

use crate::pool::Pool;

pub struct Arena<'a> {
    pub pools: Vec<Pool<'a>>,
    /// Each arm's pool, and its name there. Its name here is its index.
    arms: Vec<(usize, String)>,
    /// The runs in flight, oldest first: their pools, and the jobs as they are named there.
    in_flight: VecDeque<(usize, Job, String)>,
}

impl<'a> Arena<'a> {
    /// The suites differ only in their agents.
    pub fn open(suites: impl IntoIterator<Item = &'a Suite>, store: &'a Store) -> Result<Self> {
        let mut gateway = None;
        let pools = suites.into_iter().map(|suite| {
            Pool::open(
                suite,
                store,
                gateway.get_or_insert_with(|| Gateway::new(&suite.config)),
            )
        });
        Ok(Self {
            pools: pools.collect::<Result<_>>()?,
            arms: Vec::new(),
            in_flight: VecDeque::new(),
        })
    }

    pub fn add_arm(&mut self, pool: usize, artifacts: &Artifacts) -> Result<String> {
        self.arms.push((pool, self.pools[pool].add_arm(artifacts)?));
        Ok((self.arms.len() - 1).to_string())
    }

    /// The plan for work that takes `runs` runs at most, once the user has agreed to its price.
    /// `start` must be the first arm's artifacts.
    pub fn plan(&mut self, start: &Artifacts, runs: u32, spending: &Spending) -> Result<Plan> {
        let mut plan = self.pools[0].plan(start)?;
        let agents = || self.pools.iter().map(|pool| &pool.suite.config.agent);
        let paid = agents().find(|agent| agent.is_paid()).cloned();
        let budget = self.pools[0].suite.config.budget;
        plan.start = "0".to_owned();
        plan.noise_free = agents().all(|agent| agent.is_noise_free());
        // Without noise a partial answer is none, so the loop's cap binds only where runs cost.
        let cap = budget.runs.filter(|_| paid.is_some() || !plan.noise_free);
        let runs = spending
            .max_runs
            .unwrap_or(cap.map_or(runs, |cap| cap.min(runs)));
        plan.budget.runs = Some(runs);
        let arms = self
            .arms
            .iter()
            .map(|(pool, arm)| (self.pools[*pool].runner.agent(), arm));
        let (first, work) = (&self.pools[0], Digest::of_json(&Vec::from_iter(arms)));
        first
            .runner
            .gateway()
            .meter()
            .store_as(first.store, work, 0)?;
        let Some(paid) = paid else {
            return Ok(plan);
        };
        let mut known: Vec<Measure> = Vec::new();
        for (pool, arm) in self.arms.clone() {
            for stage in [Stage::Search, Stage::Comparison] {
                let stored = self.pools[pool].stored(stage, &arm)?;
                known.extend(
                    stored
                        .into_iter()
                        .map(|run| run.measure)
                        .filter(|it| it.micro_usd > 0),
                );
            }
        }
        let forecast = driver::Forecast {
            chance_of_proof: None,
            ..driver::forecast(&plan, &known)
        };
        let price = match (forecast.usd, budget.usd) {
            (Some(_), _) => String::new(),
            (None, Some(cap)) => format!(" No stored run tells their price; the cap is ${cap:.2}."),
            (None, None) => " No stored run tells their price; --max-usd caps it.".to_owned(),
        };
        let estimate = format!("{forecast}{price}\n{}", runner::payer(&paid));
        let progress = &self.pools[0].progress;
        progress.paused(|| consent::require(&budget, &estimate, spending.yes))?;
        Ok(plan)
    }

    /// Ends the work, so that the same command starts on a new budget next time.
    pub fn finish(&self) -> Result<()> {
        self.pools[0].runner.gateway().meter().finish()
    }

    fn arm(&self, name: &str) -> Result<(usize, String)> {
        self.arms
            .get(name.parse::<usize>()?)
            .cloned()
            .context("no such arm")
    }
}

impl Runs for Arena<'_> {
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>> {
        let (pool, arm) = self.arm(arm)?;
        self.pools[pool].stored(stage, &arm)
    }

    fn launch(&mut self, job: &Job) -> Result<()> {
        let (pool, arm) = self.arm(&job.arm)?;
        let inner = Job { arm, ..job.clone() };
        self.pools[pool].launch(&inner)?;
        self.in_flight.push_back((pool, inner, job.arm.clone()));
        Ok(())
    }

    fn wait(&mut self) -> Result<(Job, Finished)> {
        let pool = self.in_flight.front().context("no run is in flight")?.0;
        let (job, finished) = self.pools[pool].wait()?;
        let place = self
            .in_flight
            .iter()
            .position(|it| it.0 == pool && it.1 == job);
        let launched = place.and_then(|place| self.in_flight.remove(place));
        let (_, _, arm) = launched.context("a run finished that was never launched")?;
        Ok((Job { arm, ..job }, finished))
    }

    fn metered(&self) -> Metered {
        let first = self.pools[0].metered();
        let others: u32 = self.pools[1..].iter().map(|pool| pool.finished).sum();
        Metered {
            runs: first.runs + others,
            ..first
        }
    }

    fn outage(&self, reason: String) -> anyhow::Error {
        self.pools[0].outage(reason)
    }

    fn progress(&mut self, event: Event<'_>) {
        self.pools[0].progress(event);
    }
}
