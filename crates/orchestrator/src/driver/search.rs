//! The laps: survey, propose, try, record.

mod runs;

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Result, ensure};
use gate::{Micro, Observation, Ruling, Survey};

use crate::driver::budget::DEFAULT_RUNS;
use crate::driver::forecast::reserve;
use crate::driver::replay::History;
use crate::driver::scheduler::Scheduler;
use crate::driver::{Ask, Edit, Event, Goal, Lab, Lap, Plan, Proposal, Search, Stop};

/// Laps in a row that keep nothing, or that try nothing, before the search gives up.
const PATIENCE: usize = 60;
const EXACT_PATIENCE: usize = 25;
const PATIENCE_WITHOUT_EDITS: usize = 12;
/// After this many laps in a row without an edit, runs go to edits that were dropped in haste.
const DRY_LAPS: usize = 2;
/// Every so many laps one tries to shorten, once kept edits have added this many bytes.
const SHORTEN_EVERY: usize = 20;
const SHORTEN_AFTER_BYTES: i64 = 2000;
/// A lap is not begun with fewer calls than this to spend.
const SMALLEST_LAP: usize = 4;
/// The search starts on a few train cases, more with a larger budget, and takes up others as it goes.
const FIRST_CASES: usize = 6;
const BUDGET_PER_FIRST_CASE: usize = 50;
const RUNS_PER_NEW_CASE: usize = 30;
/// Runs that are repeated at the start to show the noise, and failing cases that blame gets.
const REPEATS: usize = 6;
const FAILING: usize = 2;
/// The start's runs, if it has to be shown that it had fewer faults.
const AUDIT_RUNS: usize = 45;

/// Improves the plan's start, going on from the laps that are already recorded.
pub fn search(lab: &mut impl Lab, plan: &Plan, laps: &[Lap]) -> Result<Search> {
    let train = plan.cases.iter().filter(|case| !case.holdout).count();
    ensure!(
        train > 0,
        "there is no train case to learn from; give some cases `\"split\": \"train\"`"
    );
    let spent = laps.last().map(|lap| lap.spent).unwrap_or_default();
    let mut searcher = Searcher {
        scheduler: Scheduler::new(lab, plan, spent),
        history: History::of(plan, laps)?,
        plan,
        laps: Vec::new(),
        unrecorded: Vec::new(),
        lost: Vec::new(),
    };
    laps.iter().for_each(|lap| searcher.resume(lap));
    let stop = searcher.run()?;
    searcher.scheduler.require_no_outage(train)?;
    let pool = &searcher.history.pool;
    if pool.observations().is_empty() && searcher.scheduler.has_missed() {
        return Err(searcher.scheduler.outage());
    }
    let [before, after] = pool.before_and_after().map(Micro::of);
    Ok(Search {
        stop,
        candidate: searcher.history.incumbent().to_owned(),
        kept: searcher.history.laps_of(pool.kept()),
        before,
        after,
        spent: searcher.scheduler.budget.spent(),
    })
}

/// What the stopping rules need of a lap.
struct Past {
    kept: bool,
    goal: Goal,
    edit: Option<Edit>,
}

struct Searcher<'a, L> {
    scheduler: Scheduler<'a, L>,
    history: History,
    plan: &'a Plan,
    laps: Vec<Past>,
    /// The runs that no lap holds yet.
    unrecorded: Vec<Observation>,
    /// The cases lost since the last lap.
    lost: Vec<usize>,
}

impl<L: Lab> Searcher<'_, L> {
    fn resume(&mut self, lap: &Lap) {
        if let Some(edit) = &lap.edit {
            self.scheduler.budget.note_rewrite_price(edit.micro_usd);
        }
        self.scheduler.lost.extend(&lap.lost);
        self.remember(lap);
    }

    fn remember(&mut self, lap: &Lap) {
        self.laps.push(Past {
            kept: lap.kept,
            goal: lap.goal,
            edit: lap.edit.clone(),
        });
    }

    fn run(&mut self) -> Result<Stop> {
        // A killed lap's runs are recalled only after this check, so it passes as it did then.
        let mut stop = self.reason_to_stop();
        self.recall(self.history.pool.incumbent())?;
        if !self.plan.noise_free && self.history.pool.incumbent() != 0 {
            self.recall(0)?;
        }
        loop {
            if let Some(stop) = stop {
                return Ok(stop);
            }
            let lap = match self.next_lap()? {
                Continue(lap) => lap,
                Break(stop) => return Ok(stop),
            };
            self.scheduler.runs.record(&lap)?;
            self.remember(&lap);
            stop = lap
                .cut_short
                .then_some(Stop::Budget)
                .or_else(|| self.reason_to_stop());
        }
    }

    fn next_lap(&mut self) -> Result<ControlFlow<Stop, Lap>> {
        let is_dry = self.streak(|lap| lap.edit.is_none()) >= DRY_LAPS;
        if let Some(arm) = self.history.pool.second_chance().filter(|_| is_dry) {
            let number = self.history.arms[arm].1;
            let Past { goal, edit, .. } = &self.laps[number - 1];
            let lap = Lap {
                goal: *goal,
                retries: Some(number),
                ..Lap::default()
            };
            let edit = edit.clone().map(|edit| Edit {
                micro_usd: 0,
                ..edit
            });
            return self.finish(lap, edit).map(Continue);
        }
        if !self.survey(self.wanted_survey())? {
            return Ok(Break(Stop::Budget));
        }
        if let Some(stop) = self.broken_signal() {
            return Ok(Break(stop));
        }
        if !self.scheduler.budget.covers_rewrite() {
            return Ok(Break(Stop::Budget));
        }
        let (goal, proposal) = self.propose()?;
        let (edit, reason, micro_usd) = match proposal {
            Proposal::Edit(edit) => (Some(edit.clone()), String::new(), edit.micro_usd),
            Proposal::NoEdit { reason, micro_usd } => (None, reason, micro_usd),
            Proposal::Nothing => return Ok(Break(Stop::NothingToFix)),
        };
        self.scheduler.budget.pay_rewrite(micro_usd);
        self.scheduler.budget.metered = self.scheduler.runs.metered();
        self.finish(
            Lap {
                goal,
                reason,
                ..Lap::default()
            },
            edit,
        )
        .map(Continue)
    }

    fn reserve(&self) -> usize {
        let pool = &self.history.pool;
        let budget = self.scheduler.budget.runs_in_all();
        reserve(self.plan, budget, pool.gain(), pool.run_variance())
    }

    /// How many of the latest laps are like this.
    fn streak(&self, is_like: impl Fn(&Past) -> bool) -> usize {
        self.laps
            .iter()
            .rev()
            .take_while(|lap| is_like(lap))
            .count()
    }

    fn reason_to_stop(&self) -> Option<Stop> {
        let patience = if self.plan.noise_free {
            EXACT_PATIENCE
        } else {
            PATIENCE
        };
        if self.scheduler.budget.runs_left() < self.reserve() + SMALLEST_LAP {
            Some(Stop::Budget)
        } else if self.streak(|lap| !lap.kept) >= patience
            || self.streak(|lap| lap.edit.is_none()) >= PATIENCE_WITHOUT_EDITS
        {
            Some(self.broken_signal().unwrap_or(Stop::Plateau))
        } else {
            None
        }
    }

    fn broken_signal(&self) -> Option<Stop> {
        let trials = self.history.arms.len() - 1;
        let cause =
            crate::driver::signal::broken(self.plan, &self.history.pool, self.laps.len(), trials)?;
        // Edits that were kept before the signal broke still deserve their certificate.
        Some(match self.history.pool.kept() {
            [] => Stop::BrokenSignal(cause),
            _ => Stop::Stalled(cause),
        })
    }

    fn wanted_survey(&self) -> Survey {
        let budget = self
            .scheduler
            .budget
            .runs_in_all()
            .min(DEFAULT_RUNS as usize);
        let spent = self.scheduler.budget.spent().calls() as usize;
        Survey {
            cases: (budget / BUDGET_PER_FIRST_CASE).max(FIRST_CASES) + spent / RUNS_PER_NEW_CASE,
            repeats: (budget / 40).min(REPEATS),
            audit: (budget / 5).min(AUDIT_RUNS),
            // A rewriter that found nothing to change is shown more.
            failing: FAILING + 2 * self.streak(|lap| lap.edit.is_none()),
        }
    }

    /// Whether there is enough to go on with.
    fn survey(&mut self, wanted: Survey) -> Result<bool> {
        loop {
            let slots = self.history.pool.survey(wanted);
            if slots.is_empty() {
                return Ok(!self.history.pool.standing().is_empty());
            }
            self.scheduler.runs.progress(Event::Survey);
            if !self.run_batch(slots, SMALLEST_LAP - 1)? {
                return Ok(!self.plan.noise_free && !self.history.pool.standing().is_empty());
            }
        }
    }

    fn propose(&mut self) -> Result<(Goal, Proposal)> {
        let lap = self.laps.len() + 1;
        let kept = self.history.laps_of(self.history.pool.kept());
        let growth: i64 = kept
            .iter()
            .filter_map(|lap| Some(self.laps[lap - 1].edit.as_ref()?.growth))
            .sum();
        let is_due = lap.is_multiple_of(SHORTEN_EVERY) && growth >= SHORTEN_AFTER_BYTES;
        for goal in is_due
            .then_some(Goal::Shorten)
            .into_iter()
            .chain([Goal::Fix])
        {
            let proposal = self.scheduler.runs.propose(&Ask {
                lap,
                goal,
                incumbent: self.history.incumbent(),
                runs: self.history.pool.standing(),
            })?;
            if proposal != Proposal::Nothing {
                return Ok((goal, proposal));
            }
        }
        Ok((Goal::Fix, Proposal::Nothing))
    }

    /// Tries the lap's edit, if it has one, and fills in its record.
    fn finish(&mut self, mut lap: Lap, edit: Option<Edit>) -> Result<Lap> {
        lap.number = self.laps.len() + 1;
        lap.survey = self.take_unrecorded();
        if let Some(edit) = edit {
            self.try_edit(&mut lap, edit)?;
        }
        lap.lost = std::mem::take(&mut self.lost);
        lap.lost.sort_unstable();
        lap.incumbent = self.history.incumbent().to_owned();
        lap.score = Micro::of(self.history.pool.score());
        lap.spent = self.scheduler.budget.spent();
        self.scheduler.runs.progress(Event::Spent(lap.spent));
        Ok(lap)
    }

    fn try_edit(&mut self, lap: &mut Lap, edit: Edit) -> Result<()> {
        self.scheduler
            .runs
            .progress(Event::Trial { lap: lap.number });
        let arm = self.history.open(lap, &edit)?;
        self.recall(arm)?;
        let decision = self.trial(&mut lap.cut_short)?;
        lap.kept = decision.decision == Ruling::Keep;
        let undone = self.history.pool.close(&decision);
        lap.undone = self.history.laps_of(&undone);
        lap.reason = match lap.retries {
            Some(first) => format!(
                "the edit of lap {first} again, with more runs: {}",
                decision.reason
            ),
            None => decision.reason,
        };
        if let Some(first) = lap.undone.first() {
            lap.reason += &format!(
                "; the edits from lap {first} on are undone, because fabrications or false accusations have risen since"
            );
        }
        (lap.gain, lap.interval) = (decision.gain, decision.interval);
        lap.trial = self.take_unrecorded();
        lap.edit = Some(edit);
        Ok(())
    }
}
