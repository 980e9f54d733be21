//! Caps, kills and forecasts.

use gate::{Measure, Outcome};
use orchestrator::driver::{Caps, Stop};

use crate::script::{Script, learner, passes};

#[test]
fn a_cap_on_runs_holds_at_any_size_and_width() {
    for seed in 0..120 {
        let runs = (seed * seed / 60) as u32;
        let agent = |edits: &[usize], case, coin: f64| {
            learner(edits, case, coin).filter(|_| (coin * 1e3).fract() > 0.02)
        };
        let mut lab = Script::new(
            if runs < 40 { learner } else { agent },
            2 + seed as usize % 23,
            runs,
            seed,
        );
        lab.plan.jobs = 1 + seed as usize % 7;
        lab.plan.noise_free = seed % 5 == 0;
        lab.plan
            .cases
            .iter_mut()
            .take(seed as usize % 4)
            .for_each(|case| case.guard = true);
        let certificate = lab.close_loop().unwrap();
        let spent = certificate.map_or(lab.searched.as_ref().unwrap().spent, |it| it.spent);
        assert!(lab.calls() <= runs as usize, "seed {seed}");
        assert_eq!(spent.calls() as usize, lab.calls(), "seed {seed}");
        orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
    }
}

#[test]
fn a_cap_on_dollars_holds_with_jobs_in_flight_and_leaves_room_for_the_certificate() {
    for seed in 0..30 {
        let agent = |edits: &[usize], case, coin: f64| {
            let micro_usd = 500_000 + ((coin * 1e3).fract() * 1e6) as u64;
            Some(Measure {
                micro_usd,
                ..learner(edits, case, coin)?
            })
        };
        let mut lab = Script::new(agent, 40, 0, seed);
        let cap = (3 + 7 * seed) * 1_000_000;
        lab.plan.budget = Caps {
            micro_usd: Some(cap),
            ..Caps::default()
        };
        lab.plan.jobs = 16;
        let certificate = lab.close_loop().unwrap();
        assert!(lab.micro_usd <= cap, "seed {seed}");
        assert!(
            seed < 8 || certificate.is_none_or(|it| it.finding.pairs > 0),
            "seed {seed}"
        );
    }
}

#[test]
fn no_time_buys_no_run() {
    let mut lab = Script::new(learner, 40, 600, 0);
    lab.plan.budget.seconds = Some(0);
    assert_eq!(lab.search().unwrap().stop, Stop::Budget);
    assert_eq!(lab.calls(), 0);
}

#[test]
fn proposing_keeps_no_reserve() {
    let mut lab = Script::new(|_, _, coin| passes(0.5, coin), 8, 40, 0);
    lab.plan.propose_only = true;
    lab.search().unwrap();
    assert!(lab.calls() > 36);
    assert!(lab.launched.iter().all(|job| job.case % 2 == 0));
}

/// The lab itself fails if a stored run is launched again.
#[test]
fn a_loop_that_is_killed_again_and_again_pays_for_nothing_twice() {
    for seed in 0..12 {
        let mut lab = Script::new(learner, 30, 300, seed);
        (lab.plan.jobs, lab.plan.noise_free) = (1 + seed as usize % 4, seed % 3 == 0);
        lab.ideas = [usize::MAX, 3][seed as usize % 2];
        let certificate = loop {
            lab.kill_at = Some(lab.store.len() + 7 + seed as usize);
            match lab.close_loop() {
                Ok(certificate) => break certificate,
                Err(error) => assert_eq!(error.to_string(), "killed"),
            }
        };
        let spent = certificate.map_or(lab.searched.as_ref().unwrap().spent, |it| it.spent);
        assert!(lab.calls() <= 300, "seed {seed}");
        assert_eq!(spent.calls() as usize, lab.calls(), "seed {seed}");
        orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
    }
}

#[test]
fn the_forecast_is_near_the_share_that_is_proven() {
    let agent = |edits: &[usize], case: usize, coin| {
        let ease = [0.1, 0.4, 0.7][case % 3];
        passes(ease + 0.2 * edits.len() as f64, coin)
    };
    let forecast = orchestrator::driver::forecast(&Script::new(agent, 40, 600, 0).plan, &[], None);
    let is_proven = |seed: &u64| {
        let finding = Script::new(agent, 40, 150, *seed)
            .certify("1", 1, None)
            .unwrap()
            .finding;
        finding.outcome == Outcome::Proven
    };
    let share = (0..100).filter(is_proven).count() as f64 / 100.0;
    let [small, large] = forecast.chance_of_proof.unwrap();
    assert!(
        small < large && (large - share).abs() < 0.15,
        "{large} against {share}"
    );

    let tiny =
        orchestrator::driver::forecast(&Script::new(agent, 8, 40, 0).plan, &[], None).to_string();
    assert!(
        tiny.contains("Proof is unlikely") && tiny.contains("--propose"),
        "{tiny}"
    );
}
