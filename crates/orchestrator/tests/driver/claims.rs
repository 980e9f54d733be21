//! Certificates, the regression gate, and tallies.

use gate::{Measure, Micro, Outcome, Standing};
use orchestrator::driver::Arm;

use crate::script::{Agent, Script, passes, scored};

fn outcomes(agent: Agent, outcome: Outcome, seeds: u64) -> usize {
    let ends_so = |seed: &u64| {
        let mut lab = Script::new(agent, 24, 120, *seed);
        (lab.plan.seed, lab.plan.jobs) = (*seed as u32, 6);
        lab.certify("1", 1, None).unwrap().finding.outcome == outcome
    };
    (0..seeds).filter(ends_so).count()
}

#[test]
fn gains_on_some_cases_that_losses_on_others_cancel_are_seldom_proven() {
    let agent = |edits: &[usize], case: usize, coin| {
        let is_good = edits.is_empty() == (case % 4 == 1);
        passes(if is_good { 0.9 } else { 0.1 }, coin)
    };
    assert!(outcomes(agent, Outcome::Proven, 200) <= 10);
}

#[test]
fn a_loss_or_new_false_accusations_drop_the_candidate() {
    let loss = |edits: &[usize], _, coin| passes(if edits.is_empty() { 0.8 } else { 0.3 }, coin);
    assert_eq!(outcomes(loss, Outcome::Regressed, 20), 20);
    let accuses = |edits: &[usize], _, coin: f64| {
        let false_accusations = u32::from(!edits.is_empty() && coin < 0.3);
        Some(Measure {
            faults: [("false_accusations", false_accusations)]
                .into_iter()
                .collect(),
            ..scored(0.2 + 0.6 * edits.len() as f64)
        })
    };
    assert!(outcomes(accuses, Outcome::Regressed, 20) >= 19);
}

#[test]
fn certifying_again_goes_on_with_the_same_pairs() {
    let agent = |edits: &[usize], _, coin| passes(0.3 + 0.25 * edits.len() as f64, coin);
    let mut lab = Script::new(agent, 40, 12, 3);
    let first = lab.certify("1", 1, None).unwrap();
    assert_eq!(
        (first.finding.outcome, first.finding.pairs),
        (Outcome::Unproven, 6)
    );
    (lab.charged, lab.plan.budget.runs) = (false, Some(600));
    let second = lab.certify("1", 1, Some(&first)).unwrap();
    assert_eq!(second.finding.outcome, Outcome::Proven);
    assert_eq!(second.sample.pairs[..6], first.sample.pairs);
    assert_eq!(second.spent.runs as usize + 12, lab.calls());
}

#[test]
fn the_second_candidate_meets_a_higher_bar() {
    // Five groups gain, so p is 1/32.
    let agent = |edits: &[usize], case, _| Some(scored(f64::from(!edits.is_empty() && case < 10)));
    let finding = |attempt| {
        let mut lab = Script::new(agent, 24, 100, 0);
        lab.plan.noise_free = true;
        lab.certify("1", attempt, None).unwrap().finding
    };
    let (first, second) = (finding(1), finding(2));
    assert_eq!(
        (first.outcome, second.outcome),
        (Outcome::Proven, Outcome::Unproven)
    );
    assert_eq!(second.alpha, Micro::of(0.025));
    assert!(first.estimate.unwrap().interval[0] > Micro(0));
    assert!(second.estimate.unwrap().interval[0] <= Micro(0));
}

#[test]
fn cases_of_one_group_count_once() {
    let mut lab = Script::new(|edits, _, _| Some(scored(edits.len() as f64)), 40, 100, 0);
    lab.plan.noise_free = true;
    for (index, case) in lab.plan.cases.iter_mut().enumerate() {
        case.group = Some(format!("incident {}", index % 6));
    }
    assert_eq!(
        lab.certify("1", 1, None).unwrap().finding.outcome,
        Outcome::Unproven
    );
}

#[test]
fn the_regression_gate_watches_a_guard_case_on_the_train_side() {
    let agent = |edits: &[usize], case, _| Some(scored(f64::from(edits.is_empty() || case != 0)));
    for (guard, noise_free, standing) in [
        (false, false, Standing::NoWorse),
        (true, false, Standing::Worse),
        (true, true, Standing::Worse),
    ] {
        let mut lab = Script::new(agent, 40, 300, 0);
        (lab.plan.cases[0].guard, lab.plan.noise_free) = (guard, noise_free);
        let plan = lab.plan.clone();
        assert_eq!(
            orchestrator::driver::regress(&mut lab, &plan, "1", &[], 1)
                .unwrap()
                .0
                .outcome,
            standing
        );
        assert!(lab.calls() < 120);
    }
}

#[test]
fn the_regression_gate_never_passes_over_an_outage() {
    let mut lab = Script::new(|_, case, _| (case != 1).then(|| scored(1.0)), 40, 300, 0);
    let plan = lab.plan.clone();
    assert!(orchestrator::driver::regress(&mut lab, &plan, "1", &[], 1).is_err());
}

#[test]
fn a_tally_that_the_budget_cuts_short_leaves_the_arms_level() {
    let mut lab = Script::new(|_, _, coin| passes(0.5, coin), 20, 20, 0);
    let arms = ["", "1", "2"].map(|arm| Arm {
        arm: arm.to_owned(),
        repeats: 2,
        skill: None,
    });
    let (plan, cases) = (lab.plan.clone(), Vec::from_iter(0..20));
    let tally = orchestrator::driver::tally(&mut lab, &plan, &arms, &cases).unwrap();
    assert!(tally.cut_short);
    assert_eq!((tally.cases.len(), lab.calls()), (6, 18));
    assert!(tally.runs.iter().flatten().all(|runs| runs.len() == 1));
}

#[test]
fn a_candidate_whose_failing_runs_go_missing_more_often_is_seldom_proven() {
    // Both arms pass half their runs. The world sets how many failures of each go missing.
    let agents: [Agent; 4] = [
        |edits, _, coin| (edits.is_empty() || coin < 0.7).then(|| scored(f64::from(coin < 0.5))),
        |edits, _, coin| (edits.is_empty() || coin < 0.5).then(|| scored(f64::from(coin < 0.5))),
        |edits, _, coin| (coin < [0.95, 0.8][edits.len()]).then(|| scored(f64::from(coin < 0.5))),
        |edits, case, _| match edits {
            [] => Some(scored(0.5)),
            _ => (case % 4 == 1).then(|| scored(1.0)),
        },
    ];
    let is_proven = |seed: &u64| {
        let mut lab = Script::new(agents[*seed as usize % 4], 40, 200, *seed);
        lab.plan.seed = *seed as u32;
        lab.certify("1", 1, None)
            .is_ok_and(|it| it.finding.outcome == Outcome::Proven)
    };
    let proven = (0..1000).filter(is_proven).count();
    println!("{proven} of 1000 proven");
    assert!(proven <= 60);
}

/// The share of 400 gates that fail, for an agent with 20 train and 20 held-out cases.
fn share_failed(agent: Agent, runs: u32) -> f64 {
    let fails = |seed: &u64| {
        let mut lab = Script::new(agent, 40, runs, *seed);
        lab.plan.seed = *seed as u32;
        let (plan, train) = (lab.plan.clone(), Vec::from_iter((0..40).step_by(2)));
        orchestrator::driver::regress(&mut lab, &plan, "1", &train, 1)
            .unwrap()
            .0
            .outcome
            == Standing::Worse
    };
    let share = (0..400).filter(fails).count() as f64 / 400.0;
    println!("{share} failed at {runs} runs");
    share
}

#[test]
fn the_regression_gate_catches_a_drop_of_15_points_and_seldom_a_harmless_change() {
    let drops: Agent = |edits, _, coin| passes(0.6 - 0.15 * edits.len() as f64, coin);
    assert!(share_failed(drops, orchestrator::driver::REGRESS_RUNS) >= 0.75);
    for runs in [30, 100, 300, 1000] {
        assert!(share_failed(|_, _, coin| passes(0.6, coin), runs) <= 0.1);
    }
}
