//! Runs two arms in pairs, and counts the pairs in launch order, so that neither a quick failure
//! nor a slow success can jump the queue.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use gate::random::{draw, shuffled};
use gate::{Measure, Pair, Paired, Sample};

use crate::floor::Floor;
use crate::{Event, Job, Plan, Runs, Spent, Stage, Stored};

/// The most cases that a noisy test runs before its first look.
const MAX_OPENING: usize = 30;
/// Guard pairs count their repeats from here, so that they never meet a tested pair.
const GUARD_REPEATS: u32 = 1 << 20;

pub(crate) struct Terms<'a> {
    pub stage: Stage,
    pub arms: [&'a str; 2],
    /// The cases that the test draws from.
    pub cases: Vec<usize>,
    pub spent: Spent,
    /// The opening of the test that this one goes on with.
    pub opening: Option<usize>,
}

pub(crate) struct Fought {
    pub sample: Sample,
    /// As planned; the sample's own leaves out lost cases.
    pub opening: usize,
    pub spent: Spent,
    /// The error to give if missing runs are why there is no answer.
    pub outage: Option<anyhow::Error>,
    pub has_lost_cases: bool,
}

#[derive(Debug, Clone, Copy)]
struct Ticket {
    case: usize,
    repeat: u32,
    is_opening: bool,
}

struct Duel<'a, R> {
    floor: Floor<'a, R>,
    plan: &'a Plan,
    terms: Terms<'a>,
    /// By side, case and repeat.
    results: HashMap<(usize, usize, u32), Measure>,
    /// The pairs begun and not yet counted, and their runs that have yet to start.
    begun: VecDeque<Ticket>,
    unlaunched: VecDeque<Job>,
    guard_queue: VecDeque<usize>,
    drawn: usize,
    /// By case, how many tested pairs and how many guard pairs were begun.
    repeats: HashMap<(usize, bool), u32>,
    opening: usize,
    sample: Sample,
}

/// Runs pairs until `is_over` or the budget ends. `is_over` is also told how many more would fit.
pub(crate) fn duel<'a, R: Runs>(
    runs: &'a mut R,
    plan: &'a Plan,
    mut terms: Terms<'a>,
    mut is_over: impl FnMut(&Paired<'_>, usize) -> bool,
) -> Result<Fought> {
    let floor = Floor::new(runs, plan, terms.spent);
    terms.cases = shuffled(terms.cases, plan.seed.into());
    let affordable = floor.purse.runs_left() / 2;
    let guards = (0..plan.cases.len()).filter(|case| plan.cases[*case].guard);
    let opening = match terms.opening {
        _ if plan.noise_free => terms.cases.len(),
        Some(opening) => opening.min(terms.cases.len()),
        None => {
            let guard_pairs = guards.clone().count().min(affordable / 4);
            terms
                .cases
                .len()
                .min(MAX_OPENING)
                .min((affordable - guard_pairs).max(1))
        }
    };
    let unmet = guards.filter(|case| !terms.cases[..opening].contains(case));
    let mut duel = Duel {
        // The exact gate has already run the train guards of a certificate.
        guard_queue: unmet
            .filter(|_| !plan.noise_free || terms.stage != Stage::Certificate)
            .collect(),
        floor,
        plan,
        terms,
        results: HashMap::new(),
        begun: VecDeque::new(),
        unlaunched: VecDeque::new(),
        drawn: 0,
        repeats: HashMap::new(),
        opening,
        sample: Sample {
            opening,
            ..Sample::default()
        },
    };
    for (side, arm) in duel.terms.arms.into_iter().enumerate() {
        // Without noise a lab knows a run by its arm and case alone, so it offers the search's too.
        let is_search_run = |case: usize| plan.noise_free && !plan.cases[case].holdout;
        let stage = duel.terms.stage;
        let is_ours = |run: &Stored| stage != Stage::Certificate || !is_search_run(run.case);
        for run in duel.floor.recall(stage, arm, is_ours)? {
            duel.results
                .insert((side, run.case, run.repeat), run.measure);
        }
    }
    duel.fight(&mut is_over)?;
    duel.floor.check_weather(duel.terms.cases.len())?;
    Ok(Fought {
        outage: duel.floor.has_missed().then(|| duel.floor.outage()),
        has_lost_cases: !duel.floor.lost.is_empty(),
        spent: duel.floor.purse.spent(),
        sample: duel.sample,
        opening,
    })
}

impl<R: Runs> Duel<'_, R> {
    fn fight(&mut self, is_over: &mut impl FnMut(&Paired<'_>, usize) -> bool) -> Result<()> {
        let mut is_drawing = true;
        // Without noise the order does not matter, and a server keeps one arm's prompt in its cache.
        if self.plan.noise_free {
            while self.begin(false) {}
            let candidate = self.terms.arms[1];
            self.unlaunched
                .make_contiguous()
                .sort_by_key(|job| job.arm == candidate);
        }
        loop {
            while let Some(is_new) = self.count_next() {
                if is_new && !self.plan.noise_free {
                    is_drawing = self.look(is_over)?;
                }
            }
            if self.floor.free(0) > 0
                && let Some(job) = self.unlaunched.pop_front()
            {
                if !self.floor.lost.contains(&job.case) {
                    self.floor.launch(job)?;
                }
            } else if self.unlaunched.is_empty() && self.begin(is_drawing) {
                continue;
            } else if self.floor.in_flight.is_empty() {
                return Ok(());
            } else {
                match self.floor.wait()? {
                    (job, Some(measure)) => {
                        let side = usize::from(job.arm == self.terms.arms[1]);
                        self.results.insert((side, job.case, job.repeat), measure);
                    }
                    (job, None) => self.unlaunched.push_front(job),
                }
            }
        }
    }

    /// Queues the guard cases that look worse, and says whether the test wants more pairs.
    fn look(&mut self, is_over: &mut impl FnMut(&Paired<'_>, usize) -> bool) -> Result<bool> {
        let paired = Paired::new(&self.plan.cases, &self.sample, false)?;
        let (pairs, gain) = (self.sample.pairs.len(), paired.gain());
        self.floor.runs.progress(Event::Pairs { pairs, gain });
        for case in paired.suspect_cases() {
            let is_begun = self.begun.iter().any(|ticket| ticket.case == case);
            if !is_begun && !self.guard_queue.contains(&case) {
                self.guard_queue.push_back(case);
            }
        }
        Ok(!is_over(&paired, self.floor.purse.runs_left() / 2))
    }

    /// Moves the oldest pair into the sample, or drops it if its case is lost. None if it is not in.
    fn count_next(&mut self) -> Option<bool> {
        let Ticket {
            case,
            repeat,
            is_opening,
        } = *self.begun.front()?;
        let [before, after] = [0, 1].map(|side| self.results.get(&(side, case, repeat)).cloned());
        let pair = before.zip(after).map(|(before, after)| Pair {
            case,
            before,
            after,
        });
        if pair.is_none() && !self.floor.lost.contains(&case) {
            return None;
        }
        self.begun.pop_front();
        let is_new = pair.is_some();
        self.sample.opening -= usize::from(is_opening && !is_new);
        if repeat >= GUARD_REPEATS || !self.terms.cases.contains(&case) {
            self.sample.guard_pairs.extend(pair);
        } else {
            self.sample.pairs.extend(pair);
        }
        Some(is_new)
    }

    /// Begins the next pair, if there is one and both of its runs fit.
    fn begin(&mut self, is_drawing: bool) -> bool {
        let cases = &self.terms.cases;
        let is_opening = self.drawn < self.opening;
        let guard = self.guard_queue.front().filter(|_| !is_opening);
        let can_draw =
            is_drawing && !self.plan.noise_free && 2 * self.floor.lost.len() < cases.len();
        let case = match guard {
            Some(case) => *case,
            None if is_opening => cases[self.drawn],
            None if can_draw => {
                let luck = draw(u64::from(self.plan.seed) | 1 << 32, self.drawn as u64);
                cases[(luck % cases.len() as u64) as usize]
            }
            None => return false,
        };
        let is_guard = guard.is_some();
        let made = self.repeats.get(&(case, is_guard)).copied().unwrap_or(0);
        let repeat = made
            + if is_guard && !self.plan.noise_free {
                GUARD_REPEATS
            } else {
                0
            };
        let is_wanted = |side: &usize| {
            !self.results.contains_key(&(*side, case, repeat)) && !self.floor.lost.contains(&case)
        };
        let jobs: Vec<Job> = (0..2)
            .filter(is_wanted)
            .map(|side| Job {
                stage: self.terms.stage,
                arm: self.terms.arms[side].to_owned(),
                case,
                repeat,
            })
            .collect();
        let fits = self.floor.purse.runs_left()
            >= self.floor.in_flight.len() + self.unlaunched.len() + jobs.len();
        if !jobs.is_empty() && (!fits || self.floor.free(0) == 0) {
            return false;
        }
        if is_guard {
            self.guard_queue.pop_front();
        } else {
            self.drawn += 1;
        }
        self.repeats.insert((case, is_guard), made + 1);
        self.unlaunched.extend(jobs);
        self.begun.push_back(Ticket {
            case,
            repeat,
            is_opening,
        });
        true
    }
}
