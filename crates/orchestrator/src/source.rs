//! Scored runs for the driver: those in the store, and new ones from the executor.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::driver::{
    CostObjective, DEARER_MODEL, Event, Finished, Metered, Plan, PlannedRun, Stage, Stored,
};
use anyhow::{Context, Result};
use gate::{Measure, Micro};
use runner::{Executor, Gateway, Runner};
use scorer::Scorer;
use scorer::rubric::Ungraded;
use suite::config::Objective;
use suite::{
    AgentSpec, Artifacts, Case, Digest, Outage, Purpose, Run, Score, Split, Status, Store, Suite,
    Usage,
};

use crate::Observer;
use crate::project::stored_artifacts;
use crate::reach;

/// The driver's source of runs for one agent.
pub struct RunSource<'a> {
    pub suite: &'a Suite,
    pub store: &'a Store,
    pub runner: Runner,
    pub progress: &'a dyn Observer,
    /// Runs that began at or after this moment count against the budget.
    pub since_unix_ms: u64,
    /// What names the runs of a certificate or of a regression test.
    pub test: Digest,
    /// The runs that have ended in this process.
    pub finished: u32,
    /// For stored runs, on which nothing is spent.
    scorer: Scorer,
    /// For the runs that are launched.
    paying_scorer: Arc<Scorer>,
    /// A paid grader of a free agent, which the user has not yet agreed to.
    grader_to_confirm: Option<&'a suite::AgentSpec>,
    executor: Box<dyn Executor>,
    other: Option<OtherModel>,
    arms: HashMap<String, Artifacts>,
    /// Oldest first.
    in_flight: Vec<(Digest, PlannedRun)>,
    seen: HashMap<Digest, Seen>,
}

/// The agent on another model: a cheap one for the search, or the dearer one to match.
struct OtherModel {
    runner: Runner,
    executor: Box<dyn Executor>,
    searches: bool,
}

impl OtherModel {
    fn runs(&self, stage: Stage, arm: &str) -> bool {
        match self.searches {
            true => stage == Stage::Search,
            false => arm == DEARER_MODEL,
        }
    }
}

/// Has each finished run's rubric judged while other runs go on.
fn executor_of(runner: &Runner, suite: &Suite, scorer: &Arc<Scorer>) -> Result<Box<dyn Executor>> {
    let mut executor = runner.executor()?;
    if let Some(grader) = suite
        .config
        .effective_grader()
        .filter(|_| suite.has_rubrics())
    {
        runner::ready(suite, grader)?;
        let (suite, scorer) = (suite.clone(), Arc::clone(scorer));
        // The verdicts are stored, and `wait` meets any error again.
        executor.prepare_with(Arc::new(move |run| {
            drop(suite.case(&run.case).map(|case| scorer.score(case, run)))
        }));
    }
    Ok(executor)
}

struct Seen {
    usage: Usage,
    started_unix_ms: u64,
}

pub fn now_unix_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}

impl<'a> RunSource<'a> {
    pub fn open(
        suite: &'a Suite,
        store: &'a Store,
        gateway: &Gateway,
        progress: &'a dyn Observer,
    ) -> Result<Self> {
        let runner = Runner::open(suite, store, gateway)?;
        let paying_scorer = Arc::new(Scorer::open(suite, store)?.paying_through(gateway));
        let executor = executor_of(&runner, suite, &paying_scorer)?;
        Ok(Self {
            suite,
            store,
            runner,
            progress,
            since_unix_ms: now_unix_ms(),
            test: Digest::default(),
            finished: 0,
            scorer: Scorer::open(suite, store)?,
            paying_scorer,
            grader_to_confirm: suite
                .paid_grader()
                .filter(|_| !suite.config.agent.is_paid()),
            executor,
            arms: HashMap::new(),
            in_flight: Vec::new(),
            other: None,
            seen: HashMap::new(),
        })
    }

    /// Has another model make the search's runs if it `searches`, and otherwise those of [`DEARER_MODEL`].
    pub fn add_model(&mut self, agent: AgentSpec, searches: bool) -> Result<&Runner> {
        let mut suite = self.suite.clone();
        suite.config.agent = agent;
        let runner = Runner::open(&suite, self.store, self.runner.gateway())?;
        let executor = executor_of(&runner, self.suite, &self.paying_scorer)?;
        Ok(&self
            .other
            .insert(OtherModel {
                runner,
                executor,
                searches,
            })
            .runner)
    }

    fn runner_of(&self, stage: Stage, arm: &str) -> &Runner {
        let other = self.other.as_ref().filter(|it| it.runs(stage, arm));
        other.map_or(&self.runner, |it| &it.runner)
    }

    fn executor_for(&mut self, job: &PlannedRun) -> &mut Box<dyn Executor> {
        let other = self
            .other
            .as_mut()
            .filter(|it| it.runs(job.stage, &job.arm));
        other.map_or(&mut self.executor, |it| &mut it.executor)
    }

    /// Stores artifacts, and gives the name by which the driver knows them.
    pub fn add_arm(&mut self, artifacts: &Artifacts) -> Result<String> {
        self.store.put_artifacts(artifacts)?;
        self.arms
            .insert(artifacts.digest().to_string(), artifacts.clone());
        Ok(artifacts.digest().to_string())
    }

    pub fn arm(&mut self, name: &str) -> Result<Artifacts> {
        if !self.arms.contains_key(name) {
            self.arms.insert(
                name.to_owned(),
                stored_artifacts(self.store, name.parse()?)?,
            );
        }
        Ok(self.arms[name].clone())
    }

    /// The suite as the driver sees it, starting from `start`.
    pub fn plan(&mut self, start: &Artifacts) -> Result<Plan> {
        let config = &self.suite.config;
        let (budget, noise_free) = (config.budget, config.agent.is_noise_free());

        let tolerated = self
            .suite
            .registry
            .all::<suite::DeclaredFault>()
            .filter(|it| !it.is_strict);
        Ok(Plan {
            cases: self.suite.cases.iter().map(gate::Case::from).collect(),
            start: self.add_arm(start)?,
            noise_free,
            only_skills: start
                .components()
                .iter()
                .all(|it| matches!(it.loading, suite::Loading::Invoked(_))),
            budget: crate::driver::Caps {
                runs: budget.runs,
                micro_usd: budget.micro_usd(),
                seconds: budget.hours.map(|hours| (hours * 3600.0).ceil() as u64),
            },
            jobs: self.executor.capacity(),
            seed: start.digest().seed() as u32,
            tuning: gate::Tuning {
                tolerated_faults: tolerated.map(|it| it.name.to_owned()).collect(),
                ..Default::default()
            },
            ..Plan::default()
        })
    }

    /// The same for a loop or a certificate, which follow the suite's objective.
    pub fn plan_for_objective(&mut self, start: &Artifacts) -> Result<Plan> {
        let (config, mut plan) = (&self.suite.config, self.plan(start)?);
        plan.cost = (config.objective == Objective::Cost).then(|| CostObjective {
            margin: Micro::of(config.margin),
            bytes: start.editable_bytes() as u64,
            switches_model: config.agent_to_match().is_some(),
        });
        if plan.shortens() {
            plan.tuning = plan.tuning.for_cost();
        }
        self.arms.insert(DEARER_MODEL.to_owned(), start.clone());
        Ok(plan)
    }

    /// The full score behind a measure that this source gave out.
    pub fn score_of(&self, measure: &Measure) -> Result<Score> {
        let id = measure.run.parse()?;
        let run = self.store.run(id)?.with_context(|| format!("the ledger names run {id}, which the store lacks; restore it, or run `siftloop loop --fresh`"))?;
        let case = self
            .suite
            .case(&run.case)
            .context("a recorded run's case is gone")?;
        self.scorer.score(case, &run)
    }

    /// What those of these runs used that count against the budget.
    pub fn usage_of<'m>(&self, measures: impl Iterator<Item = &'m Measure>) -> Usage {
        let seen = measures.filter_map(|measure| self.seen.get(&measure.run.parse().ok()?));
        seen.filter(|seen| seen.started_unix_ms >= self.since_unix_ms)
            .map(|seen| seen.usage)
            .sum()
    }

    fn purpose(&self, stage: Stage) -> Purpose {
        match stage {
            Stage::Search => Purpose::Search,
            Stage::Certificate => Purpose::Certificate(self.test),
            Stage::Regression => Purpose::Regression(self.test),
            Stage::Comparison => Purpose::Comparison,
        }
    }
}

impl Seen {
    fn of(run: &Run) -> Self {
        Self {
            usage: run.usage,
            started_unix_ms: run.started_unix_ms,
        }
    }
}

fn measure(
    suite: &Suite,
    store: &Store,
    scorer: &Scorer,
    artifacts: &Artifacts,
    run: &Run,
) -> Result<Measure> {
    let case = suite
        .case(&run.case)
        .with_context(|| format!("the suite has no case {}", run.case))?;
    let score = scorer.score(case, run)?;
    let mut measure = Measure {
        tokens: run.usage.tokens(),
        skills: reach::skills_read(store, case, artifacts, run)?,
        incomplete: run.status == Status::Incomplete,
        hit_limit: run.hit_limit,
        micro_usd: run.usage.micro_usd,
        misses: run.misses,
        ..Measure::from(&score)
    };
    if suite.config.objective == Objective::Cost && measure.tokens + measure.micro_usd == 0 {
        measure.tokens = estimated_tokens(case, artifacts, run, &measure);
    }
    Ok(measure)
}

/// For an agent that reports no usage: what it read and wrote, at four bytes a token.
fn estimated_tokens(case: &Case, artifacts: &Artifacts, run: &Run, measure: &Measure) -> u64 {
    let was_read = |file: &&str| {
        artifacts
            .loading(file)
            .demand()
            .is_none_or(|it| measure.may_have_read(it))
    };
    let read = artifacts.editable().filter(was_read);
    let read: usize = read.map(|file| artifacts.files()[file].bytes.len()).sum();
    (read + case.prompt.len() + run.report.len()).div_ceil(4) as u64
}

/// An arm's stored runs that are still valid evidence: scored, and made under today's fingerprint.
pub fn current_runs(
    store: &Store,
    runner: &Runner,
    arm: Digest,
    purpose: Purpose,
) -> Result<Vec<Run>> {
    store.pick_runs(arm, |run| {
        Ok(is_evidence(runner, &run, purpose).then_some(run))
    })
}

/// An imported run has no fingerprint, so it is never current.
fn is_evidence(runner: &Runner, run: &Run, purpose: Purpose) -> bool {
    run.purpose == runner.stored_purpose(purpose)
        && run.status != Status::Failed
        && runner.is_current(run)
}

impl crate::driver::Runs for RunSource<'_> {
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>> {
        let artifacts = self.arm(arm)?;
        let (suite, store, scorer) = (self.suite, self.store, &self.scorer);
        let (runner, purpose, since) = (
            self.runner_of(stage, arm),
            self.purpose(stage),
            self.since_unix_ms,
        );
        let has_rubrics = suite.has_rubrics();
        let charged = Mutex::new(Vec::new());
        let counts = |run: &Run, index: usize| {
            let case = &suite.cases[index];
            // A run without verdicts is graded when it is next asked for.
            let is_ungraded =
                || has_rubrics && matches!(scorer.score_if_graded(case, run), Ok(None));
            (stage != Stage::Search || case.split == Split::Train)
                && is_evidence(runner, run, purpose)
                && !is_ungraded()
        };
        let mut stored = store.pick_runs(artifacts.digest(), |run| {
            let Some(case) = suite.index_of(&run.case).filter(|it| counts(&run, *it)) else {
                return Ok(None);
            };
            let is_charged = run.started_unix_ms >= since;
            if is_charged {
                let mut charged = charged.lock().unwrap_or_else(PoisonError::into_inner);
                charged.push((run.id, Seen::of(&run)));
            }
            Ok(Some(Stored {
                case,
                repeat: run.repeat,
                measure: measure(suite, store, scorer, &artifacts, &run)?,
                charged: is_charged,
            }))
        })?;
        self.seen
            .extend(charged.into_inner().unwrap_or_else(PoisonError::into_inner));
        stored.sort_by_key(|run| (run.repeat, run.case));
        Ok(stored)
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        if let Some(grader) = self.grader_to_confirm.take() {
            let estimate = scorer::rubric::estimate(grader, "each run that has a rubric");
            suite::consent::require(&self.suite.config.budget, &estimate, &|it| {
                self.progress.confirm(it)
            })?;
        }
        let artifacts = self.arm(&job.arm)?;
        let launched = self.runner_of(job.stage, &job.arm).job(
            &self.suite.cases[job.case],
            &artifacts,
            &self.purpose(job.stage),
            job.repeat,
        )?;
        self.in_flight.push((launched.id, job.clone()));
        self.executor_for(job).submit(launched)
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        const IDLE: &str = "the driver waited with no run in flight";
        let oldest = self.in_flight.first().context(IDLE)?.1.clone();
        let run = self.executor_for(&oldest).wait()?.context(IDLE)?;
        let place = self.in_flight.iter().position(|it| it.0 == run.id);
        let job = self
            .in_flight
            .remove(place.context("the executor returned a run that nobody launched")?)
            .1;
        self.finished += 1;
        if run.over_budget {
            return Ok((
                job,
                Finished::CutOff {
                    micro_usd: run.usage.micro_usd,
                },
            ));
        }
        if run.status == Status::Failed {
            return Ok((
                job,
                Finished::Missing {
                    reason: run.reason.unwrap_or_default(),
                    micro_usd: run.usage.micro_usd,
                },
            ));
        }
        let artifacts = self.arm(&job.arm)?;
        let measure = match measure(
            self.suite,
            self.store,
            &self.paying_scorer,
            &artifacts,
            &run,
        ) {
            Ok(measured) => measured,
            Err(error) => {
                let micro_usd = run.usage.micro_usd;
                return Ok(match error.downcast::<Ungraded>()? {
                    Ungraded::OverBudget => (job, Finished::CutOff { micro_usd }),
                    cause => (
                        job,
                        Finished::Missing {
                            reason: cause.to_string(),
                            micro_usd,
                        },
                    ),
                });
            }
        };
        self.seen.insert(run.id, Seen::of(&run));
        Ok((job, Finished::Scored(measure)))
    }

    fn metered(&self) -> Metered {
        let reading = self.runner.gateway().meter().reading();
        Metered {
            runs: reading.earlier_runs + self.finished,
            micro_usd: reading.micro_usd,
        }
    }

    fn outage(&self, reason: String) -> anyhow::Error {
        Outage(format!("{reason}\n  Nothing was scored for it and no finished run is lost; run the same command again to go on.")).into()
    }

    fn progress(&mut self, event: Event<'_>) {
        self.progress.show(self.suite, event);
    }
}
