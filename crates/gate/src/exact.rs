//! The gate for an agent without noise: something is better, and no guard is worse.

use std::collections::HashSet;

use crate::decision::points;
use crate::guard::{Guard, Stratum};
use crate::{Decision, Measure, Micro, Pool, Room, Ruling, Slot};

/// Scores are rounded to millionths, so sums that differ by less than this a case are equal.
const ROUNDING: f64 = 1.0;

impl Pool {
    /// For an agent without noise: keep or revert the latest edit, or the runs that are still needed.
    pub fn decide(&self, room: &Room) -> Decision {
        decide(self, room)
    }

    /// Ends that trial.
    pub fn close(&mut self, decision: &Decision) {
        if decision.decision == Ruling::Keep {
            self.best.push(self.model.edits.len() - 1);
            self.exact_gain += decision.gain.value();
        }
    }
}

fn decide(pool: &Pool, room: &Room) -> Decision {
    let (arm, change) = (
        pool.arms.len() - 1,
        &pool.model.edits[pool.model.edits.len() - 1].change,
    );
    let is_reached = |it: &Stratum<'_>| {
        let reads = |run: &&Measure| {
            change
                .skill
                .as_ref()
                .is_none_or(|skill| run.may_have_read(skill))
        };
        (it.before.is_empty() || it.before.iter().any(reads))
            && (pool.cases[it.case].guard || !change.quoted.contains(&it.case))
    };
    let (done, open): (Vec<Stratum<'_>>, Vec<Stratum<'_>>) = (pool.train.iter())
        .map(|&case| Stratum {
            case,
            before: pool.current(case).collect(),
            after: pool
                .runs(case)
                .filter(|it| it.0 == arm)
                .map(|it| it.1)
                .collect(),
        })
        .filter(is_reached)
        .partition(|it| !it.before.is_empty() && !it.after.is_empty());
    let gain = Micro::of(score_change(&done) / 1e6 / pool.train.len().max(1) as f64);
    let answer = |decision, reason: String, need| Decision {
        decision,
        reason,
        need,
        gain,
        interval: [gain; 2],
    };
    let revert = |reason: &str| answer(Ruling::Revert, reason.to_owned(), Vec::new());
    let wait_for = |strata: Vec<&Stratum<'_>>| {
        if room.last_call {
            return revert("the budget ended before every case that the edit reaches was run");
        }
        let reason = format!("{} reached case(s) have not been run", open.len());
        answer(Ruling::Need, reason, missing_runs(pool, &strata, room))
    };
    if done.is_empty() && open.is_empty() {
        return revert("no train run reads the edited text");
    }

    // Only a flawed case can get better, so the flawless ones wait until one has.
    let is_flawed = |it: &&Stratum<'_>| it.before.first().is_none_or(|run| !is_flawless(run));
    let flawed: Vec<&Stratum<'_>> = open.iter().filter(is_flawed).collect();
    if !flawed.is_empty() {
        return wait_for(flawed);
    }
    if let Some(complaint) = complaints(pool, &done, &open) {
        return revert(&complaint);
    }
    let is_higher = score_change(&done) > ROUNDING * changed(&done);
    let is_cleaner = Guard::faults(&done).any(|it| it.total_rise(&done) < 0.0);
    let is_shorter = change.shorten && change.growth < 0;
    if !(is_higher || is_cleaner || is_shorter) {
        return revert("nothing is better, and a tie reverts");
    }
    if !open.is_empty() {
        return wait_for(open.iter().collect());
    }
    let better = if is_higher {
        format!("the train score moved by {}", points(gain.value()))
    } else if is_cleaner {
        "there are fewer fabrications or false accusations at the same score".to_owned()
    } else {
        format!(
            "{} bytes fewer score the same",
            change.growth.unsigned_abs()
        )
    };
    let reason = format!("{better}, and no guard is worse");
    answer(Ruling::Keep, reason, Vec::new())
}

/// What is worse already. The cases still open are flawless, so they cannot mend it.
fn complaints(pool: &Pool, done: &[Stratum<'_>], open: &[Stratum<'_>]) -> Option<String> {
    let mut found = worse(&pool.cases, done);
    if found.is_empty() {
        return None;
    }
    if !open.is_empty() {
        found.push(format!("{} flawless case(s) were not run", open.len()));
    }
    Some(found.join("; "))
}

/// All that is worse between two arms without noise, in plain words.
pub(crate) fn worse(cases: &[crate::Case], strata: &[Stratum<'_>]) -> Vec<String> {
    let slack = ROUNDING * changed(strata);
    let is_worse = |guard: &Guard<'_>| match guard {
        Guard::Part(_) => guard.total_rise(strata) > slack,
        _ => guard.total_rise(strata) > 0.0,
    };
    let guards = Guard::all(cases, strata).into_iter().filter(is_worse);
    let fell = (score_change(strata) < -slack).then(|| "the score fell".to_owned());
    fell.into_iter()
        .chain(guards.map(|guard| guard.complaint(cases)))
        .collect()
}

/// In millionths, summed over the cases.
fn score_change(strata: &[Stratum<'_>]) -> f64 {
    strata.iter().map(|it| -Guard::Case(it.case).rise(it)).sum()
}

fn changed(strata: &[Stratum<'_>]) -> f64 {
    let differs = |it: &&Stratum<'_>| {
        let mut pairs = it.before.iter().zip(&it.after);
        pairs.any(|(old, new)| old.score != new.score || old.parts != new.parts)
    };
    strata.iter().filter(differs).count() as f64
}

fn is_flawless(run: &Measure) -> bool {
    run.score == Micro::ONE && !run.is_faulty()
}

fn missing_runs(pool: &Pool, strata: &[&Stratum<'_>], room: &Room) -> Vec<Slot> {
    let in_flight: HashSet<&Slot> = room.in_flight.iter().collect();
    let (incumbent, mut need) = (pool.arm_of(&pool.best).unwrap_or(0), Vec::new());
    for stratum in strata {
        for (arm, runs) in [
            (incumbent, &stratum.before),
            (pool.arms.len() - 1, &stratum.after),
        ] {
            let slot = pool.slot(arm, stratum.case);
            if runs.is_empty() && !in_flight.contains(&slot) {
                need.push(slot);
            }
        }
    }
    need
}
