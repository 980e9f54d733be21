//! A fixed list of runs, made within the budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Instant;

use anyhow::{Result, bail};
use suite::config::Budget;
use suite::consent::Confirm;
use suite::{Case, Digest, Outage, Purpose, Run, Status, Store, Suite};

use crate::{Gateway, RunJob, RunLimits, Runner};

/// After so many failed runs in a row, the rest would only fail too.
const MAX_FAILURES_IN_A_ROW: usize = 8;

/// Hands `each` every run of these cases, and whether it was stored already. It is false if
/// the budget ended first.
pub fn make(
    suite: &Suite,
    store: &Store,
    cases: &[&Case],
    artifacts: &suite::Artifacts,
    repeats: u32,
    confirm: Confirm,
    each: impl FnMut(&Run, bool) -> Result<()>,
) -> Result<bool> {
    let gateway = Gateway::new(&suite.config);
    let runner = Runner::open(suite, store, &gateway)?;
    store.put_artifacts(artifacts)?;
    if let Some(voided) = runner.voided(artifacts)? {
        log::info!("{voided}");
    }
    let (mut jobs, mut missing) = (Vec::new(), HashMap::new());
    for repeat in 0..repeats {
        for case in cases {
            let job = runner.job(case, artifacts, &Purpose::Search, repeat)?;
            if runner.stored(&job)?.is_none() {
                missing.insert(job.id, *case);
            }
            jobs.push(job);
        }
    }
    if suite.config.agent.is_paid() && !missing.is_empty() {
        let estimate = estimate(
            suite,
            &store.runs_of(artifacts.digest())?,
            missing.values().copied(),
        );
        suite::consent::require(&suite.config.budget, &estimate, confirm)?;
    }
    let work = Digest::of_json(&Vec::from_iter(jobs.iter().map(|job| job.id)));
    gateway.meter().store_as(store, work, 0)?;
    let is_whole = carry_out(suite, &runner, jobs, each)?;
    gateway.meter().finish()?;
    Ok(is_whole)
}

fn estimate<'a>(
    suite: &Suite,
    earlier: &[Run],
    cases: impl ExactSizeIterator<Item = &'a Case>,
) -> String {
    let count = cases.len();
    let most: f64 = cases
        .map(|case| RunLimits::from(suite.limits_of(case)).usd)
        .sum();
    let costs: Vec<_> = earlier
        .iter()
        .map(|run| run.usage.usd())
        .filter(|usd| *usd > 0.0)
        .collect();
    let likely = match costs.len() {
        0 => format!("about ${count} at a typical dollar each"),
        known => format!(
            "about ${:.2}, going by {known} earlier one(s)",
            costs.iter().sum::<f64>() / known as f64 * count as f64
        ),
    };
    format!(
        "{count} new run(s): {likely}; their limits allow ${most:.2}. {}",
        crate::payer(&suite.config.agent)
    )
}

/// Shows the runs in the order of the jobs, and starts no more than the budget allows.
fn carry_out(
    suite: &Suite,
    runner: &Runner,
    jobs: Vec<RunJob>,
    mut show: impl FnMut(&Run, bool) -> Result<()>,
) -> Result<bool> {
    let (budget, began) = (suite.config.budget, Instant::now());
    let is_paid = suite.config.agent.is_paid();
    let mut executor = runner.executor()?;
    // A free agent's queue is kept full; a paid one's budget is read before each start.
    let window = executor.capacity() * if is_paid { 1 } else { 2 };
    // Each run that was asked for, with whether it was stored before; None while it is in flight.
    let mut known: HashMap<Digest, Option<(Run, bool)>> = HashMap::new();
    let meter = runner.gateway().meter();
    let (mut next, mut shown, mut in_flight, mut cut_off) = (0, 0, 0, 0);
    let mut started = meter.reading().earlier_runs;
    let most_runs = budget.runs.unwrap_or(Budget::DEFAULT_RUNS);
    let (mut failures, mut in_a_row) = (Vec::new(), 0);
    loop {
        let is_spent = |started: u32| {
            let spent = meter.reading().micro_usd;
            (is_paid && started >= most_runs)
                || budget
                    .micro_usd()
                    .is_some_and(|cap| (is_paid || spent > 0) && spent >= cap)
                || budget
                    .hours
                    .is_some_and(|hours| began.elapsed().as_secs_f64() >= hours * 3600.0)
        };
        while let Some(job) = jobs
            .get(next)
            .filter(|_| in_flight < window && in_a_row < MAX_FAILURES_IN_A_ROW)
        {
            if let Entry::Vacant(place) = known.entry(job.id) {
                let stored = runner.stored(job)?;
                if stored.is_none() {
                    if is_spent(started) {
                        break;
                    }
                    executor.submit(job.clone())?;
                    (in_flight, started) = (in_flight + 1, started + 1);
                }
                place.insert(stored.map(|run| (run, true)));
            }
            next += 1;
        }
        while let Some(Some(Some((run, reused)))) =
            jobs[shown..next].first().map(|job| known.get(&job.id))
        {
            show(run, *reused)?;
            shown += 1;
        }
        let Some(run) = executor.wait()? else { break };
        in_flight -= 1;
        cut_off += usize::from(run.over_budget);
        in_a_row = if run.status == Status::Failed {
            in_a_row + 1
        } else {
            0
        };
        if run.status == Status::Failed && !run.over_budget {
            failures.push(format!(
                "case `{}`: {}",
                run.case,
                run.reason.as_deref().unwrap_or_default()
            ));
        }
        known.insert(run.id, Some((run, false)));
    }
    let left = jobs.len() - shown;
    if let Some(first) = failures.first() {
        let count = failures.len();
        bail!(Outage(format!(
            "{count} run(s) failed and {left} did not start; they are missing data, and the same command tries them again. The first was {first}"
        )));
    }
    if left + cut_off > 0 {
        log::info!(
            "The budget is spent (${:.2}): {left} run(s) did not start, and {cut_off} were cut off. The same command goes on from here, on a new budget.",
            meter.reading().micro_usd as f64 / 1e6
        );
    }
    Ok(left + cut_off == 0)
}
