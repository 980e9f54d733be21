//! A lab whose agent is a function, with a store and a ledger that outlive a kill.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use gate::random::draw;
use gate::{Case, Measure, Micro};
use orchestrator::driver::{
    Ask, Calls, Caps, Certificate, Claim, Edit, Finished, Goal, Lab, Lap, Plan, PlannedRun,
    Proposal, Runs, Search, Stage, Stored,
};

/// From an arm's edits (the laps that proposed them), a case and a coin between 0 and 1 to a run;
/// none for an infrastructure failure.
pub type Agent = fn(&[usize], usize, f64) -> Option<Measure>;

pub fn scored(score: f64) -> Measure {
    Measure {
        score: Micro::of(score),
        ..Measure::default()
    }
}

pub fn passes(chance: f64, coin: f64) -> Option<Measure> {
    Some(scored(f64::from(coin < chance)))
}

/// Every third edit adds 15 points.
pub fn learner(edits: &[usize], _: usize, coin: f64) -> Option<Measure> {
    let helpful = edits.iter().filter(|edit| *edit % 3 == 1).count();
    passes((0.2 + 0.15 * helpful as f64).min(0.95), coin)
}

pub struct Script {
    pub plan: Plan,
    pub agent: Agent,
    pub seed: u64,
    /// What each edit adds, and the skill whose body it changes.
    pub growth: i64,
    pub skill: Option<String>,
    pub limit: Option<gate::SizeLimit>,
    /// The rewriter runs out of edits after this many laps.
    pub ideas: usize,
    pub launched: Vec<PlannedRun>,
    pub rewrites: usize,
    pub micro_usd: u64,
    pub laps: Vec<Lap>,
    pub searched: Option<Search>,
    /// The process dies when this many runs are stored.
    pub kill_at: Option<usize>,
    pub store: HashMap<PlannedRun, Measure>,
    /// Whether stored runs count against the budget.
    pub charged: bool,
    in_flight: Vec<PlannedRun>,
    drafts: HashMap<usize, Proposal>,
    mixes: HashMap<usize, Vec<Vec<usize>>>,
}

impl Script {
    /// Odd cases are held out.
    pub fn new(agent: Agent, cases: usize, runs: u32, seed: u64) -> Self {
        let case = |index: usize| Case {
            id: format!("c{index}"),
            holdout: index % 2 == 1,
            ..Case::default()
        };
        Self {
            plan: Plan {
                cases: (0..cases).map(case).collect(),
                budget: Caps {
                    runs: Some(runs),
                    ..Caps::default()
                },
                jobs: 2,
                ..Plan::default()
            },
            agent,
            seed,
            growth: 50,
            skill: None,
            limit: None,
            ideas: usize::MAX,
            launched: Vec::new(),
            rewrites: 0,
            micro_usd: 0,
            laps: Vec::new(),
            searched: None,
            kill_at: None,
            store: HashMap::new(),
            charged: true,
            in_flight: Vec::new(),
            drafts: HashMap::new(),
            mixes: HashMap::new(),
        }
    }

    pub fn search(&mut self) -> Result<Search> {
        let (plan, laps) = (self.plan.clone(), self.laps.clone());
        orchestrator::driver::search(self, &plan, &laps)
    }

    pub fn certify(
        &mut self,
        candidate: &str,
        attempt: u32,
        earlier: Option<&Certificate>,
    ) -> Result<Certificate> {
        let spent = self
            .searched
            .as_ref()
            .map(|it| it.spent)
            .unwrap_or_default();
        let plan = self.plan.clone();
        orchestrator::driver::certify(
            self,
            &plan,
            &Claim {
                candidate,
                attempt,
                spent,
                earlier,
                planned: 0,
            },
        )
    }

    /// The whole loop, or what a kill has left of it.
    pub fn close_loop(&mut self) -> Result<Option<Certificate>> {
        let search = match self.searched.clone() {
            Some(search) => search,
            None => self.search()?,
        };
        self.searched = Some(search.clone());
        (!search.kept.is_empty())
            .then(|| self.certify(&search.candidate, 1, None))
            .transpose()
    }

    pub fn calls(&self) -> usize {
        self.launched.len() + self.rewrites
    }
}

/// An arm's name lists its edits.
pub fn edits(arm: &str) -> Vec<usize> {
    arm.split_whitespace()
        .map(|edit| edit.parse().unwrap())
        .collect()
}

impl Runs for Script {
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>> {
        let fits = |job: &PlannedRun| job.arm == arm && job.stage == stage;
        let stored = self
            .store
            .iter()
            .filter(|(job, _)| fits(job))
            .map(|(job, measure)| Stored {
                case: job.case,
                repeat: job.repeat,
                measure: measure.clone(),
                charged: self.charged,
            });
        Ok(stored.collect())
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        assert!(self.in_flight.len() < self.plan.jobs, "too many jobs");
        assert!(
            !self.store.contains_key(job) && !self.in_flight.contains(job),
            "{job:?} is run twice"
        );
        self.in_flight.push(job.clone());
        Ok(())
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        if self
            .kill_at
            .take_if(|runs| self.store.len() >= *runs)
            .is_some()
        {
            self.in_flight.clear();
            bail!("killed");
        }
        let next = draw(self.seed, self.launched.len() as u64) as usize % self.in_flight.len();
        let job = self.in_flight.swap_remove(next);
        self.launched.push(job.clone());
        let edits = edits(&job.arm);
        // A retry has other luck, as it has after a real outage.
        let tries = self.launched.iter().filter(|it| **it == job).count();
        let place = [job.stage as usize, job.case, job.repeat as usize, tries];
        let luck = edits
            .iter()
            .chain(&place)
            .fold(self.seed, |luck, it| draw(luck, *it as u64));
        let Some(measure) = (self.agent)(&edits, job.case, luck as f64 / u64::MAX as f64) else {
            return Ok((
                job,
                Finished::Missing {
                    reason: "overloaded".to_owned(),
                    micro_usd: 0,
                },
            ));
        };
        self.micro_usd += measure.micro_usd;
        self.store.insert(job.clone(), measure.clone());
        Ok((job, Finished::Scored(measure)))
    }
}

impl Lab for Script {
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal> {
        assert!(
            ask.runs
                .iter()
                .all(|(case, _)| !self.plan.cases[*case].holdout)
        );
        if let Some(draft) = self.drafts.get(&ask.lap) {
            return Ok(draft.clone());
        }
        let failing = ask.runs.iter().find(|(_, run)| run.score < Micro::ONE);
        let Some((shown, _)) = failing else {
            return Ok(Proposal::Nothing);
        };
        self.rewrites += 1;
        let calls = Calls {
            count: 1,
            micro_usd: 0,
        };
        let others = ask
            .runs
            .iter()
            .filter(|(case, run)| run.score < Micro::ONE && case != shown);
        let proposal = Proposal::Edit(
            Edit {
                arm: format!("{} {}", ask.incumbent, ask.lap),
                change: gate::Change {
                    alike: Vec::from_iter(BTreeSet::from_iter(others.map(|it| it.0))),
                    growth: if ask.goal == Goal::Shorten {
                        -self.growth
                    } else {
                        self.growth
                    },
                    skill: self.skill.clone(),
                    shown: vec![*shown],
                    limit: self.limit,
                    ..Default::default()
                },
                ..Edit::default()
            },
            calls,
        );
        let no_edit = Proposal::NoEdit(String::new(), calls);
        let proposal = if ask.lap > self.ideas {
            no_edit
        } else {
            proposal
        };
        self.drafts.insert(ask.lap, proposal.clone());
        Ok(proposal)
    }

    fn mix(&mut self, lap: usize, laps: &[usize]) -> Result<String> {
        self.mixes.entry(lap).or_default().push(laps.to_vec());
        Ok(laps.iter().map(|lap| format!(" {lap}")).collect())
    }

    fn mixed(&mut self, lap: usize) -> Result<Vec<Vec<usize>>> {
        Ok(self.mixes.get(&lap).cloned().unwrap_or_default())
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        self.laps.push(lap.clone());
        Ok(())
    }
}
