//! The laps: survey, propose, try, record.

mod runs;

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Result, ensure};
use gate::{Micro, Observation, Slot, Survey};

use crate::driver::budget::DEFAULT_RUNS;
use crate::driver::forecast::reserve;
use crate::driver::replay::History;
use crate::driver::scheduler::Scheduler;
use crate::driver::{
    Ask, Edit, Event, Goal, Lab, Lap, Plan, PlannedRun, Proposal, Search, Stop, Verdict,
};

/// A lap is not begun with fewer calls than this to spend.
const SMALLEST_LAP: usize = 4;
/// The fewest train cases that a search starts on, and the failing cases that blame gets.
const FIRST_CASES: usize = 6;
const FAILING: usize = 2;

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
        in_flight: Vec::new(),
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
    let history = &searcher.history;
    let verdict = |(edit, lap): (usize, &usize)| {
        let gate::Decision {
            reason,
            gain,
            interval,
            ..
        } = pool.verdict(edit);
        Verdict {
            lap: *lap,
            reason,
            gain,
            interval,
        }
    };
    Ok(Search {
        stop,
        candidate: history.arms[history.incumbent()?].clone(),
        kept: history.laps_of(pool.kept()),
        before,
        after,
        expected: Some(pool.gain().map(Micro::of)),
        verdicts: history
            .laps
            .iter()
            .enumerate()
            .filter(|_| !plan.is_exact())
            .map(verdict)
            .collect(),
        spent: searcher.scheduler.budget.spent(),
    })
}

/// What the stopping rules need of a lap.
struct Past {
    number: usize,
    growth: Option<i64>,
    goal: Goal,
    waits: bool,
    is_closing: bool,
}

struct Searcher<'a, L> {
    scheduler: Scheduler<'a, L>,
    history: History,
    plan: &'a Plan,
    laps: Vec<Past>,
    /// The runs that no lap holds yet.
    unrecorded: Vec<Observation>,
    in_flight: Vec<(PlannedRun, Slot)>,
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
            number: lap.number,
            growth: lap.edit.as_ref().map(|edit| edit.change.growth),
            goal: lap.goal,
            waits: lap.edit.as_ref().is_some_and(|edit| edit.waits),
            is_closing: lap.retries.is_some(),
        });
    }

    fn run(&mut self) -> Result<Stop> {
        // A killed lap's runs are recalled only after this check, so it passes as it did then.
        let mut stop = self.reason_to_stop();
        let incumbent = self.history.incumbent()?;
        for arm in
            (0..self.history.arms.len()).filter(|arm| !self.plan.is_exact() || *arm == incumbent)
        {
            self.recall(arm, false)?;
        }
        let stop = loop {
            if let Some(stop) = stop {
                break stop;
            }
            let lap = match self.next_lap()? {
                Continue(lap) => lap,
                Break(stop) => break stop,
            };
            self.record(&lap)?;
            stop = lap
                .cut_short
                .then_some(Stop::Budget)
                .or_else(|| self.reason_to_stop());
        };
        // The runs that are left go to the edits that are still open.
        let is_closed = self.plan.is_exact() || self.laps.last().is_none_or(|lap| lap.is_closing);
        let retries = self.history.laps.last().copied();
        if !is_closed
            && retries.is_some()
            && !matches!(stop, Stop::BrokenSignal(_) | Stop::Stalled(_))
        {
            let reason = "the last runs went to the edits that were still open".to_owned();
            let lap = self.finish(
                Lap {
                    retries,
                    reason,
                    ..Lap::default()
                },
                None,
            )?;
            if !lap.trial.is_empty() || !lap.undone.is_empty() || !lap.restored.is_empty() {
                self.record(&lap)?;
            }
        }
        Ok(stop)
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        self.remember(lap);
        self.scheduler.runs.record(lap)
    }

    fn next_lap(&mut self) -> Result<ControlFlow<Stop, Lap>> {
        if self.streak(|lap| lap.waits) == 0 && !self.survey()? {
            return Ok(Break(Stop::Budget));
        }
        if self.plan.target.is_some() && self.expected_gain() >= 0.0 {
            return Ok(Break(Stop::Matched));
        }
        if let Some(stop) = self.broken_signal() {
            return Ok(Break(stop));
        }
        if !self.scheduler.budget.covers_rewrite() {
            return Ok(Break(Stop::Budget));
        }
        let (goal, proposal) = self.propose()?;
        let (edit, reason, calls) = match proposal {
            Proposal::Edit(edit, calls) => (Some(edit), String::new(), calls),
            Proposal::NoEdit(reason, calls) => (None, reason, calls),
            Proposal::Nothing if self.plan.shortens() => return Ok(Break(Stop::NothingToShorten)),
            Proposal::Nothing => return Ok(Break(Stop::NothingToFix)),
        };
        self.scheduler.budget.pay_rewrites(calls);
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
        reserve(self.plan, budget, self.expected_gain(), pool.run_variance())
    }

    /// What the certificate should find, as far as the search can tell.
    fn expected_gain(&self) -> f64 {
        let pool = &self.history.pool;
        let lead = self
            .plan
            .target
            .map(|it| pool.before_and_after()[0] - it.value());
        pool.gain()[0] + lead.unwrap_or(0.0)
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
        let (pool, budget) = (&self.history.pool, &self.scheduler.budget);
        let kept = self.history.laps_of(pool.kept());
        let idle = self.streak(|lap| !kept.contains(&lap.number));
        let pacing = &self.plan.tuning.pacing;
        let patience = if self.plan.is_exact() {
            pacing.exact_patience
        } else if pool.gain()[0] >= pacing.large_gain.value() {
            // Where good edits have been rare, a longer wait for the next is no sign of the end.
            pacing
                .patience_with_gain
                .max(3 * (self.laps.len() - idle) / kept.len())
        } else {
            pacing.patience
        };
        let closing = match self.plan.is_exact() || self.history.laps.is_empty() {
            true => 0,
            false => {
                (self.plan.tuning.search.closing.value()
                    * (budget.runs_in_all().saturating_sub(self.reserve()))
                        .min(DEFAULT_RUNS as usize) as f64) as usize
            }
        };
        if budget.runs_left() < self.reserve() + closing.max(SMALLEST_LAP) {
            Some(Stop::Budget)
        } else if idle >= patience
            || self.streak(|lap| lap.growth.is_none()) >= pacing.patience_without_edits
        {
            Some(self.broken_signal().unwrap_or(Stop::Plateau))
        } else {
            None
        }
    }

    fn broken_signal(&self) -> Option<Stop> {
        let trials = self.history.laps.len();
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
        let search = &self.plan.tuning.search;
        let mut first = (search.survey.value() * budget as f64) as usize;
        // Under a cap on money or time, only runs tell how many the budget buys.
        if self.plan.budget.micro_usd.is_some() || self.plan.budget.seconds.is_some() {
            first = first.min(2 * self.history.pool.observations().len());
        }
        Survey {
            cases: first.max(FIRST_CASES)
                + spent.saturating_sub(first) / search.calls_per_new_case.max(1),
            // A rewriter that found nothing to change is shown more.
            failing: match self.plan.shortens() {
                true => 0,
                false => FAILING + 2 * self.streak(|lap| lap.growth.is_none()),
            },
        }
    }

    /// Whether there is enough to go on with.
    fn survey(&mut self) -> Result<bool> {
        loop {
            let wanted = self.wanted_survey();
            let (pool, arm) = (&self.history.pool, self.history.incumbent()?);
            let slots = Vec::from_iter(
                pool.survey(wanted)
                    .into_iter()
                    .map(|case| pool.slot(arm, case)),
            );
            if slots.is_empty() {
                return Ok(!self.history.pool.standing().is_empty());
            }
            self.scheduler.runs.progress(Event::Survey);
            if !self.run_batch(slots, SMALLEST_LAP - 1)? {
                return Ok(!self.plan.is_exact() && !self.history.pool.standing().is_empty());
            }
        }
    }

    /// What the next lap should ask for, and what else if there is nothing to that.
    fn goals(&self, kept: &[usize]) -> Vec<Goal> {
        let pacing = &self.plan.tuning.pacing;
        if self.plan.shortens() {
            let mut goals = vec![Goal::Delete, Goal::Shorten, Goal::SaveTurns];
            let rewrites = self.streak(|lap| lap.goal != Goal::Delete);
            let is_waiting = (1..pacing.most_passages).contains(&self.streak(|lap| lap.waits));
            if !self.laps.is_empty() && !is_waiting && rewrites < pacing.rewrites_a_round {
                goals.swap(0, 2);
                goals[..2].rotate_left(1 - rewrites % 2);
            }
            return goals;
        }
        let growth: i64 = kept
            .iter()
            .filter_map(|lap| self.laps[lap - 1].growth)
            .sum();
        let is_due = (self.laps.len() + 1).is_multiple_of(pacing.shorten_every)
            && growth >= pacing.shorten_after_bytes;
        Vec::from_iter(
            is_due
                .then_some(Goal::Shorten)
                .into_iter()
                .chain([Goal::Fix]),
        )
    }

    fn propose(&mut self) -> Result<(Goal, Proposal)> {
        let lap = self.laps.len() + 1;
        let kept = self.history.laps_of(self.history.pool.kept());
        let spare = self
            .scheduler
            .budget
            .runs_left()
            .saturating_sub(self.reserve());
        let pacing = &self.plan.tuning.pacing;
        // In steps, so that the passages stay the same from one lap of a round to the next.
        let passages = (spare / pacing.runs_a_passage / 6 * 6).clamp(6, pacing.most_passages);
        for goal in self.goals(&kept) {
            let proposal = self.scheduler.runs.propose(&Ask {
                lap,
                goal,
                incumbent: &self.history.arms[self.history.incumbent()?],
                passages,
                kept: &kept,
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
        let before = self.history.pool.kept().to_vec();
        (lap.number, lap.survey) = (self.laps.len() + 1, self.take_unrecorded());
        if let Some(edit) = &edit {
            self.scheduler
                .runs
                .progress(Event::Trial { lap: lap.number });
            let arm = self.history.open(&lap, edit)?;
            self.recall(arm, true)?;
        } else {
            self.history.pool.update();
        }
        lap.edit = edit;
        if !self.plan.is_exact() {
            if !lap.edit.as_ref().is_some_and(|edit| edit.waits) {
                self.share_runs(&mut lap)?;
            }
        } else if lap.edit.is_some() {
            lap.cut_short = !self.exact_trial()?;
        }
        lap.lost = std::mem::take(&mut self.lost);
        lap.lost.sort_unstable();

        self.history.close(&mut lap, &before);
        let incumbent = self.arm(&mut lap, self.history.pool.kept().to_vec())?;
        lap.trial = self.take_unrecorded();
        lap.incumbent = self.history.arms[incumbent].clone();
        lap.score = Micro::of(self.history.pool.before_and_after()[1]);
        lap.spent = self.scheduler.budget.spent();
        self.scheduler.runs.progress(Event::Spent(lap.spent));
        Ok(lap)
    }
}
