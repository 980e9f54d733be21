//! What `regress`, `compare` and `ablate` share: arms that may belong to different agents, a budget
//! of their own, and the user's consent.

use std::collections::VecDeque;

use crate::Observer;
use crate::driver::{Event, Finished, Metered, Plan, PlannedRun, Runs, Stage, Stored};
use anyhow::{Context, Result};
use gate::Measure;
use runner::Gateway;
use suite::{Artifacts, Digest, Store, Suite, consent};

use crate::source::RunSource;

pub struct Comparison<'a> {
    pub sources: Vec<RunSource<'a>>,
    /// Each arm's source, and its name there. Its name here is its index.
    arms: Vec<(usize, String)>,
    /// The runs in flight, oldest first: their sources, and the jobs as they are named there.
    in_flight: VecDeque<(usize, PlannedRun, String)>,
}

impl<'a> Comparison<'a> {
    /// The suites differ only in their agents.
    pub fn open(
        suites: impl IntoIterator<Item = &'a Suite>,
        store: &'a Store,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut gateway = None;
        let sources = suites.into_iter().map(|suite| {
            RunSource::open(
                suite,
                store,
                gateway.get_or_insert_with(|| Gateway::new(&suite.config)),
                observer,
            )
        });
        Ok(Self {
            sources: sources.collect::<Result<_>>()?,
            arms: Vec::new(),
            in_flight: VecDeque::new(),
        })
    }

    pub fn add_arm(&mut self, source: usize, artifacts: &Artifacts) -> Result<String> {
        self.arms
            .push((source, self.sources[source].add_arm(artifacts)?));
        Ok((self.arms.len() - 1).to_string())
    }

    /// The plan for work that takes `runs` runs at most, once the user has agreed to its price.
    /// `start` must be the first arm's artifacts.
    pub fn plan(&mut self, start: &Artifacts, runs: u32, max_runs: Option<u32>) -> Result<Plan> {
        let mut plan = self.sources[0].plan(start)?;
        let agents = || self.sources.iter().map(|source| &source.suite.config.agent);
        let paid = agents().find(|agent| agent.is_paid()).cloned();
        let budget = self.sources[0].suite.config.budget;
        plan.start = "0".to_owned();
        plan.noise_free = agents().all(|agent| agent.is_noise_free());
        // Without noise a partial answer is none, so the loop's cap binds only where runs cost.
        let cap = budget.runs.filter(|_| paid.is_some() || !plan.noise_free);
        let runs = max_runs.unwrap_or(cap.map_or(runs, |cap| cap.min(runs)));
        plan.budget.runs = Some(runs);
        let arms = self
            .arms
            .iter()
            .map(|(source, arm)| (self.sources[*source].runner.agent(), arm));
        let (first, work) = (&self.sources[0], Digest::of_json(&Vec::from_iter(arms)));
        first
            .runner
            .gateway()
            .meter()
            .store_as(first.store, work, 0)?;
        let Some(paid) = paid else {
            return Ok(plan);
        };
        let mut known: Vec<Measure> = Vec::new();
        for (source, arm) in self.arms.clone() {
            for stage in [Stage::Search, Stage::Comparison] {
                let stored = self.sources[source].stored(stage, &arm)?;
                known.extend(
                    stored
                        .into_iter()
                        .map(|run| run.measure)
                        .filter(|it| it.micro_usd > 0),
                );
            }
        }
        let forecast = crate::driver::Forecast {
            chance_of_proof: None,
            ..crate::driver::forecast(&plan, &known, None)
        };
        let price = match (forecast.usd, budget.usd) {
            (Some(_), _) => String::new(),
            (None, Some(cap)) => format!(" No stored run tells their price; the cap is ${cap:.2}."),
            (None, None) => " No stored run tells their price; --max-usd caps it.".to_owned(),
        };
        let estimate = format!("{forecast}{price}\n{}", runner::payer(&paid));
        let progress = &self.sources[0].progress;
        consent::require(&budget, &estimate, &|it| progress.confirm(it))?;
        Ok(plan)
    }

    /// Ends the work, so that the same command starts on a new budget next time.
    pub fn finish(&self) -> Result<()> {
        self.sources[0].runner.gateway().meter().finish()
    }

    fn arm(&self, name: &str) -> Result<(usize, String)> {
        self.arms
            .get(name.parse::<usize>()?)
            .cloned()
            .context("no such arm")
    }
}

impl Runs for Comparison<'_> {
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>> {
        let (source, arm) = self.arm(arm)?;
        self.sources[source].stored(stage, &arm)
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        let (source, arm) = self.arm(&job.arm)?;
        let inner = PlannedRun { arm, ..job.clone() };
        self.sources[source].launch(&inner)?;
        self.in_flight.push_back((source, inner, job.arm.clone()));
        Ok(())
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        let source = self.in_flight.front().context("no run is in flight")?.0;
        let (job, finished) = self.sources[source].wait()?;
        let place = self
            .in_flight
            .iter()
            .position(|it| it.0 == source && it.1 == job);
        let launched = place.and_then(|place| self.in_flight.remove(place));
        let (_, _, arm) = launched.context("a run finished that was never launched")?;
        Ok((PlannedRun { arm, ..job }, finished))
    }

    fn metered(&self) -> Metered {
        let first = self.sources[0].metered();
        let others: u32 = self.sources[1..].iter().map(|source| source.finished).sum();
        Metered {
            runs: first.runs + others,
            ..first
        }
    }

    fn outage(&self, reason: String) -> anyhow::Error {
        self.sources[0].outage(reason)
    }

    fn progress(&mut self, event: Event<'_>) {
        self.sources[0].progress(event);
    }
}
