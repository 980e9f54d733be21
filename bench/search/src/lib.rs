//! Simulated agents for measuring the search. `world` was fixed before the gate was tuned.

pub mod command;
mod lab;
mod padded;
mod world;

use anyhow::Result;
use gate::{Change, Measure, Micro, Observation, Outcome, Pool, Regression, Slot, Tuning};
use orchestrator::driver::{Claim, Plan, outlook, planned_pairs};
use serde::Serialize;

pub use lab::Simulated;
pub use padded::{Padded, Saved};
pub use world::{Edit, Kind, Run, World};

/// One whole loop, and the truth about it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Ending {
    /// The candidate's true gain on unseen cases.
    pub gain: f64,
    /// Its true gain on the held-out cases, which is what the certificate is about.
    pub held_out_gain: f64,
    pub outlook: Option<gate::Outlook>,
    pub outcome: Option<Outcome>,
    pub interval: Option<[f64; 2]>,
    pub group_interval: Option<[f64; 2]>,
    pub calls: u32,
    pub search_calls: u32,
    pub laps: usize,
    pub kept: usize,
}

/// Searches and certifies, as `siftloop loop` does.
pub fn close_loop(world: World, cases: usize, runs: u32, tuning: Tuning) -> Result<Ending> {
    let mut lab = Simulated::new(world);
    let plan = Plan {
        tuning,
        ..lab.plan(cases, runs, 2)
    };
    let search = orchestrator::driver::search(&mut lab, &plan, &[])?;
    let edits = lab.edits(&search.candidate)?;
    let mut result = Ending {
        gain: world.true_gain(edits),
        held_out_gain: world.gain_on(edits, (0..cases).filter(|it| World::is_held_out(*it))),

        calls: search.spent.calls(),
        search_calls: search.spent.calls(),
        laps: lab.laps.len(),
        kept: search.kept.len(),
        ..Ending::default()
    };
    if search.candidate != plan.start {
        let claim = Claim {
            candidate: &search.candidate,
            attempt: 1,
            spent: search.spent,
            earlier: None,
            planned: planned_pairs(&plan, search.spent),
        };
        let certificate = orchestrator::driver::certify(&mut lab, &plan, &claim)?;
        let estimate = certificate.finding.estimate;
        result.outcome = Some(certificate.finding.outcome);
        result.interval = estimate.map(|it| it.interval.map(gate::Micro::value));
        result.group_interval = estimate.map(|it| it.group_interval.map(gate::Micro::value));
        result.calls = certificate.spent.calls();
        result.outlook = Some(outlook(&plan, Some(&search), Some(&certificate)));
    }
    Ok(result)
}

/// The regression gate at its default budget, on a change that truly loses `drop` of score.
pub fn regress(world: World, cases: usize, drop: f64, jobs: usize) -> Result<Regression> {
    let mut lab = Simulated::new(world);
    let plan = lab.plan(cases, orchestrator::driver::REGRESS_RUNS, jobs);
    let held_out = (0..cases).filter(|case| World::is_held_out(*case));
    let scores: Vec<f64> = held_out.map(|case| world.expected(&[], case)).collect();
    lab.arms.push(Vec::new());
    lab.spoiled = drop * scores.len() as f64 / scores.iter().sum::<f64>();
    Ok(orchestrator::driver::regress(
        &mut lab,
        &plan,
        "1",
        &Vec::from_iter((0..cases).filter(|case| !World::is_held_out(*case))),
        1,
    )?
    .0)
}

/// The median and the longest time, in milliseconds, from a run's score to the choice of the next
/// run, with this many train cases and 30 open edits.
pub fn pace(world: World, cases: usize) -> Result<[f64; 2]> {
    let mut pool = Pool::new(
        &vec![gate::Case::default(); cases],
        false,
        0,
        &Tuning::default(),
    );
    let run = |Slot { arm, case, repeat }| {
        let score = Micro::of(
            world
                .run(&[], case, (arm as u64) << 32 | u64::from(repeat))
                .score,
        );
        Observation {
            arm,
            case,
            repeat,
            measure: Measure {
                score,
                ..Measure::default()
            },
        }
    };
    for case in 0..cases {
        pool.observe(run(pool.slot(0, case)))?;
    }
    for _ in 0..30 {
        pool.open(Change::default(), None);
    }
    let (mut times, mut choice) = (Vec::new(), pool.choose(&[], true));
    while let Some(gate::Choice { case, edits }) = choice.filter(|_| times.len() < 200) {
        let arm = pool
            .arm_of(&edits)
            .unwrap_or_else(|| pool.add_arm(edits, None));
        let (observation, started) = (run(pool.slot(arm, case)), std::time::Instant::now());
        pool.observe(observation)?;
        pool.update();
        choice = pool.choose(&[], true);
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    Ok([times[times.len() / 2], times[times.len() - 1]])
}
