//! Runs two arms in pairs, and counts the pairs in launch order, so that neither a quick failure
//! nor a slow success can jump the queue.

use std::collections::{BTreeSet, HashMap, VecDeque};

use anyhow::Result;
use gate::random::{draw, shuffled};
use gate::{LostPair, Measure, Pair, Paired, Sample};

use crate::driver::scheduler::Scheduler;
use crate::driver::{Event, Plan, PlannedRun, Runs, Spent, Stage};

/// The most cases that a noisy test runs before its first look.
const MAX_OPENING: usize = 30;
/// Without noise, one arm runs so many cases in a row, so that a server keeps its prompt cached.
const BLOCK: usize = 16;

/// What to test.
pub(crate) struct Design<'a> {
    pub stage: Stage,
    pub arms: [&'a str; 2],
    /// The cases that the test draws from.
    pub cases: Vec<usize>,
    /// Train cases to run beside them, in turn.
    pub train: Vec<usize>,
    pub spent: Spent,
    /// The opening of the test that this one goes on with.
    pub opening: Option<usize>,
    /// As in the sample.
    pub planned: usize,
}

pub(crate) struct Collected {
    pub sample: Sample,
    /// As planned; the sample's own leaves out lost cases.
    pub opening: usize,
    pub spent: Spent,
    /// The error to give if missing runs are why there is no answer.
    pub outage: Option<anyhow::Error>,
    pub has_lost_cases: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Tested,
    Guard,
    Train,
}

#[derive(Debug, Clone, Copy)]
struct Begun {
    case: usize,
    repeat: u32,
    role: Role,
    is_opening: bool,
}

/// An arm (0 or 1), a case and a repeat.
type Place = (usize, usize, u32);

struct Collector<'a, R> {
    scheduler: Scheduler<'a, R>,
    plan: &'a Plan,
    design: Design<'a>,
    results: HashMap<Place, Measure>,
    /// How often each run that is still wanted has gone missing.
    misses: HashMap<Place, u32>,
    /// The lost cases on which only the candidate's runs went missing.
    lost_by_candidate: BTreeSet<usize>,
    /// The pairs begun and not yet counted, and their runs that have yet to start.
    begun: VecDeque<Begun>,
    unlaunched: VecDeque<PlannedRun>,
    guard_queue: VecDeque<usize>,
    drawn: usize,
    train_drawn: usize,
    /// Grows by the train share with each pair; a train pair is due when it reaches 1.
    train_credit: f64,
    /// How many pairs were begun on each case in each role.
    repeats: HashMap<(usize, Role), u32>,
    opening: usize,
    sample: Sample,
}

/// Runs pairs until the budget ends, or `look` gives None. Otherwise it gives the share of the next
/// pairs that go to train cases. It is also told how many more pairs would fit.
pub(crate) fn collect<'a, R: Runs>(
    runs: &'a mut R,
    plan: &'a Plan,
    mut design: Design<'a>,
    mut look: impl FnMut(&Paired<'_>, usize) -> Option<f64>,
) -> Result<Collected> {
    let scheduler = Scheduler::new(runs, plan, design.spent);
    design.cases = shuffled(design.cases, plan.seed.into());
    let affordable = scheduler.budget.runs_left() / 2;
    let guards = (0..plan.cases.len()).filter(|case| plan.cases[*case].guard);
    let opening = match design.opening {
        _ if plan.noise_free => design.cases.len(),
        Some(opening) => opening.min(design.cases.len()),
        None => {
            let guard_pairs = guards.clone().count().min(affordable / 4);
            design
                .cases
                .len()
                .min(MAX_OPENING)
                .min((affordable - guard_pairs).max(1))
        }
    };
    let planned = design.planned;
    let unmet = guards.filter(|case| !design.cases[..opening].contains(case));
    let mut collector = Collector {
        // The exact gate has already run the train guards of a certificate.
        guard_queue: unmet
            .filter(|_| !plan.is_exact() || design.stage != Stage::Certificate)
            .collect(),
        scheduler,
        plan,
        design,
        results: HashMap::new(),
        misses: HashMap::new(),
        lost_by_candidate: BTreeSet::new(),
        begun: VecDeque::new(),
        unlaunched: VecDeque::new(),
        drawn: 0,
        train_drawn: 0,
        train_credit: 0.0,
        repeats: HashMap::new(),
        opening,
        sample: Sample {
            opening,
            planned,
            ..Sample::default()
        },
    };
    for (side, arm) in collector.design.arms.into_iter().enumerate() {
        for run in collector
            .scheduler
            .recall(collector.design.stage, arm, |_| true)?
        {
            collector
                .results
                .insert((side, run.case, run.repeat), run.measure);
        }
    }
    collector.run(&mut look)?;
    let Collector {
        scheduler,
        design,
        mut sample,
        misses,
        lost_by_candidate,
        ..
    } = collector;
    scheduler
        .require_no_outage(design.cases.len() + design.train.len() + 2 * lost_by_candidate.len())?;
    misses
        .into_iter()
        .for_each(|((side, ..), count)| sample.unfinished[side] += count);
    Ok(Collected {
        outage: scheduler.has_missed().then(|| scheduler.outage()),
        has_lost_cases: !scheduler.lost.is_empty(),
        spent: scheduler.budget.spent(),
        sample,
        opening,
    })
}

impl<R: Runs> Collector<'_, R> {
    fn run(&mut self, look: &mut impl FnMut(&Paired<'_>, usize) -> Option<f64>) -> Result<()> {
        let mut train_share = Some(0.0);
        if self.plan.noise_free {
            while self.begin(Some(1.0)) {}
            let candidate = self.design.arms[1];
            for block in self.unlaunched.make_contiguous().chunks_mut(2 * BLOCK) {
                block.sort_by_key(|job| job.arm == candidate);
            }
        }
        loop {
            while let Some(is_new) = self.count_next() {
                if is_new && !self.plan.noise_free {
                    train_share = self.look(look)?;
                }
            }
            if self.scheduler.free(0) > 0
                && let Some(job) = self.unlaunched.pop_front()
            {
                if !self.scheduler.lost.contains(&job.case) {
                    self.scheduler.launch(job)?;
                }
            } else if self.unlaunched.is_empty() && self.begin(train_share) {
                continue;
            } else if self.scheduler.in_flight.is_empty() {
                return Ok(());
            } else {
                self.take_next()?;
            }
        }
    }

    fn take_next(&mut self) -> Result<()> {
        let (job, measure) = self.scheduler.wait()?;
        let side = usize::from(job.arm == self.design.arms[1]);
        let place = (side, job.case, job.repeat);
        if let Some(mut measure) = measure {
            measure.misses = measure.misses.max(self.misses.remove(&place).unwrap_or(0));
            self.results.insert(place, measure);
            return Ok(());
        }
        *self.misses.entry(place).or_default() += 1;
        // The start has just shown that the machine works.
        if side == 1 && self.results.contains_key(&(0, job.case, job.repeat)) {
            self.scheduler.excuse_miss();
        }
        let start_missed = self
            .misses
            .keys()
            .any(|(side, case, _)| (*side, *case) == (0, job.case));
        if self.scheduler.lost.contains(&job.case) && !start_missed {
            self.lost_by_candidate.insert(job.case);
        }
        self.unlaunched.push_front(job);
        Ok(())
    }

    /// Queues the guard cases that look worse, and asks whether the test wants more pairs.
    fn look(
        &mut self,
        look: &mut impl FnMut(&Paired<'_>, usize) -> Option<f64>,
    ) -> Result<Option<f64>> {
        let paired = self.plan.paired(&self.sample)?;
        let (pairs, gain) = (self.sample.pairs.len(), paired.gain());
        self.scheduler.runs.progress(Event::Pairs { pairs, gain });
        for case in paired.suspect_cases() {
            let is_begun = self.begun.iter().any(|begun| begun.case == case);
            if !is_begun && !self.guard_queue.contains(&case) {
                self.guard_queue.push_back(case);
            }
        }
        Ok(look(&paired, self.scheduler.budget.runs_left() / 2))
    }

    /// Moves the oldest pair into the sample, and says whether it has scores. None if it is not in.
    fn count_next(&mut self) -> Option<bool> {
        let Begun {
            case,
            repeat,
            role,
            is_opening,
        } = *self.begun.front()?;
        let [before, after] = [0, 1].map(|side| self.results.get(&(side, case, repeat)).cloned());
        let pair = before.zip(after).map(|(before, after)| Pair {
            case,
            before,
            after,
        });
        if pair.is_none() && !self.scheduler.lost.contains(&case) {
            return None;
        }
        self.begun.pop_front();
        let is_new = pair.is_some();
        self.sample.opening -= usize::from(is_opening && !is_new);
        match role {
            Role::Tested if !is_new => self.sample.lost.push(LostPair {
                case,
                after_pairs: self.sample.pairs.len(),
                by_candidate: self.lost_by_candidate.contains(&case),
            }),
            Role::Tested => self.sample.pairs.extend(pair),
            Role::Guard => self.sample.guard_pairs.extend(pair),
            Role::Train => self.sample.train_pairs.extend(pair),
        }
        Some(is_new)
    }

    /// The next pair's case and role.
    fn next(&self, train_share: Option<f64>) -> Option<(usize, Role)> {
        let Design { cases, train, .. } = &self.design;
        if self.drawn < self.opening {
            return Some((cases[self.drawn], Role::Tested));
        }
        if let Some(guard) = self.guard_queue.front() {
            return Some((*guard, Role::Guard));
        }
        if self.plan.noise_free {
            return Some((*train.get(self.train_drawn)?, Role::Train));
        }
        let left = |cases: &[usize]| {
            cases
                .iter()
                .filter(|it| !self.scheduler.lost.contains(it))
                .count()
        };
        if self.train_credit + train_share? >= 1.0 && !train.is_empty() {
            return (2 * left(train) > train.len())
                .then(|| (train[self.train_drawn % train.len()], Role::Train));
        }
        let luck = draw(u64::from(self.plan.seed) | 1 << 32, self.drawn as u64);
        (2 * left(cases) > cases.len())
            .then(|| (cases[(luck % cases.len() as u64) as usize], Role::Tested))
    }

    /// Begins the next pair, if there is one and both of its runs fit.
    fn begin(&mut self, train_share: Option<f64>) -> bool {
        let Some((case, role)) = self.next(train_share) else {
            return false;
        };
        let made = self.repeats.get(&(case, role)).copied().unwrap_or(0);
        // A guard case may be drawn for the test too, so its own pairs are numbered apart.
        let repeat = made
            + if role == Role::Guard && !self.plan.noise_free {
                1 << 20
            } else {
                0
            };
        let is_wanted = |side: &usize| {
            !self.results.contains_key(&(*side, case, repeat))
                && !self.scheduler.lost.contains(&case)
        };
        let job = |side: usize| PlannedRun {
            stage: self.design.stage,
            arm: self.design.arms[side].to_owned(),
            case,
            repeat,
        };
        let jobs = Vec::from_iter((0..2).filter(is_wanted).map(job));
        let fits = self.scheduler.budget.runs_left()
            >= self.scheduler.in_flight.len() + self.unlaunched.len() + jobs.len();
        if !jobs.is_empty() && (!fits || self.scheduler.free(0) == 0) {
            return false;
        }
        let is_opening = self.drawn < self.opening;
        match role {
            Role::Tested => self.drawn += 1,
            Role::Guard => drop(self.guard_queue.pop_front()),
            Role::Train => self.train_drawn += 1,
        }
        self.train_credit += train_share.unwrap_or(0.0) - f64::from(role == Role::Train);
        self.repeats.insert((case, role), made + 1);
        self.unlaunched.extend(jobs);
        self.begun.push_back(Begun {
            case,
            repeat,
            role,
            is_opening,
        });
        true
    }
}
