//! What a search keeps, skips and stops for.

use gate::{Measure, Micro, Outcome};
use orchestrator::driver::{Goal, Lap, Stop};

use crate::script::{Script, learner, passes, scored};

/// Each of the first four edits solves a quarter of the cases.
fn by_topic(edits: &[usize], case: usize, _: f64) -> Option<Measure> {
    Some(scored(f64::from(edits.contains(&(case / 2 % 4 + 1)))))
}

fn exact(agent: crate::script::Agent, jobs: usize, seed: u64) -> Script {
    let mut lab = Script::new(agent, 40, 0, seed);
    (lab.plan.noise_free, lab.plan.budget.runs, lab.plan.jobs) = (true, None, jobs);
    lab
}

#[test]
fn a_noisy_learner_is_improved_proven_and_replayed() {
    let mut lab = Script::new(learner, 40, 600, 1);
    let certificate = lab.close_loop().unwrap().unwrap();
    assert_eq!(certificate.finding.outcome, Outcome::Proven);
    assert!(certificate.finding.estimate.unwrap().interval[0] > Micro(0));
    orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
    orchestrator::driver::replay_certificate(&lab.plan, &certificate).unwrap();

    let reverted = lab.laps.iter().position(|lap| !lap.kept).unwrap();
    lab.laps[reverted].kept = true;
    let fault = orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap_err();
    assert!(
        fault
            .to_string()
            .contains(&format!("lap {} ", reverted + 1))
    );
    let mut forged = certificate;
    forged.sample.pairs.truncate(3);
    assert!(orchestrator::driver::replay_certificate(&lab.plan, &forged).is_err());
}

#[test]
fn the_kept_edits_together_never_make_a_file_too_long() {
    let kept = |growth: Option<i64>| {
        let mut lab = Script::new(learner, 40, 400, 1);
        lab.limit = growth.map(|growth| gate::SizeLimit { file: 0, growth });
        let search = lab.search().unwrap();
        orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
        search.kept.len()
    };
    assert!(kept(None) > 2);
    assert_eq!(kept(Some(120)), 2);
}

#[test]
fn the_train_scores_shown_are_means_of_the_runs_however_few() {
    let mut lab = Script::new(|_, _, _| Some(scored(0.0)), 8, 10, 0);
    let search = lab.search().unwrap();
    assert_eq!((search.before, search.after), (Micro(0), Micro(0)));
    assert!(!lab.laps.is_empty() && lab.laps.iter().all(|lap| lap.score == Micro(0)));

    let agent = |edits: &[usize], _, _| Some(scored(f64::from(edits.contains(&1))));
    let search = Script::new(agent, 8, 60, 0).search().unwrap();
    assert_eq!((search.before, search.after), (Micro(0), Micro::ONE));
}

#[test]
fn without_noise_neither_jobs_nor_finishing_order_matter() {
    let result = |jobs, seed| {
        let mut lab = exact(by_topic, jobs, seed);
        let certificate = lab.close_loop().unwrap().unwrap();
        assert_eq!(certificate.spent.calls() as usize, lab.calls());
        assert_eq!(lab.searched.unwrap().stop, Stop::NothingToFix);
        lab.laps.iter_mut().for_each(|lap| lap.spent.seconds = 0);
        (lab.laps, certificate.finding, certificate.sample)
    };
    let serial = result(1, 0);
    assert_eq!((serial.0.len(), serial.1.outcome), (4, Outcome::Proven));
    assert_eq!(serial, result(7, 1));
}

#[test]
fn a_skill_edit_is_not_run_on_cases_that_never_read_the_skill() {
    for noise_free in [true, false] {
        let agent = |edits: &[usize], case: usize, _: f64| {
            let reads = case.is_multiple_of(4);
            Some(Measure {
                skills: Some(Vec::from_iter(reads.then(|| "disk".to_owned()))),
                ..scored(if reads {
                    edits.len().min(3) as f64 / 3.0
                } else {
                    0.5
                })
            })
        };
        let mut lab = Script::new(agent, 40, 200, 0);
        (lab.skill, lab.plan.noise_free) = (Some("disk".to_owned()), noise_free);
        let search = lab.search().unwrap();
        assert!(
            search.kept.len() >= if noise_free { 3 } else { 2 },
            "{search:?}"
        );
        let mut trials = lab.laps.iter().flat_map(|lap| &lap.trial);
        assert!(trials.all(|run| run.case.is_multiple_of(4)));
    }
}

/// In how many of 40 searches the result holds the first edit, which is the only one that acts.
fn times_kept(agent: crate::script::Agent, guard: bool) -> usize {
    let keeps = |seed: &u64| {
        let mut lab = Script::new(agent, 40, 200, *seed);
        lab.plan.cases[0].guard = guard;
        lab.search().unwrap().kept.contains(&1)
    };
    (0..40).filter(keeps).count()
}

#[test]
fn a_real_rise_in_fabrications_reverts_a_higher_score() {
    let agent = |edits: &[usize], _: usize, coin: f64| {
        let (is_edited, slips) = (edits.contains(&1), coin < 0.3);
        let score = [[0.2, 0.2], [0.9, 0.0]][usize::from(is_edited)][usize::from(slips)];
        Some(Measure {
            faults: [("fabrications", u32::from(is_edited && slips))]
                .into_iter()
                .collect(),
            ..scored(score)
        })
    };
    let kept = times_kept(agent, false);
    assert!(kept <= 2, "{kept}");
}

#[test]
fn fabrications_at_the_old_rate_veto_nothing() {
    let agent = |edits: &[usize], _: usize, coin: f64| {
        let score = if edits.contains(&1) { 0.9 } else { 0.2 };
        let slips = coin < 0.05;
        Some(Measure {
            faults: [("fabrications", slips.into())].into_iter().collect(),
            ..scored(if slips { 0.0 } else { score })
        })
    };
    assert!(times_kept(agent, false) >= 34);
}

#[test]
fn a_guard_case_that_breaks_reverts_a_higher_score() {
    let agent = |edits: &[usize], case: usize, coin: f64| {
        let is_good = edits.contains(&1) != (case == 0);
        Some(scored(if is_good { 0.8 } else { 0.1 } + 0.1 * coin))
    };
    assert_eq!(times_kept(agent, true), 0);
    assert!(times_kept(agent, false) >= 34);
}

#[test]
fn a_small_gain_does_not_pay_for_a_long_text() {
    let agent = |edits: &[usize], _: usize, _: f64| {
        Some(scored(0.5 + 0.03 * f64::from(edits.contains(&1))))
    };
    let kept = |growth| {
        let mut lab = Script::new(agent, 40, 300, 0);
        lab.growth = growth;
        lab.search().unwrap().kept.contains(&1)
    };
    assert!(kept(50));
    assert!(!kept(20_000));
}

#[test]
fn grown_instructions_get_a_lap_that_shortens_and_a_harmless_cut_is_kept() {
    let mut lab = exact(
        |edits, _, _| Some(scored(edits.len().min(3) as f64 / 4.0)),
        2,
        0,
    );
    lab.growth = 1000;
    assert_eq!(lab.search().unwrap().stop, Stop::Plateau);
    let late_keeps: Vec<&Lap> = lab.laps[3..].iter().filter(|lap| lap.kept).collect();
    assert!(!late_keeps.is_empty());
    assert!(late_keeps.iter().all(|lap| lap.goal == Goal::Shorten));
}

#[test]
fn a_broken_signal_stops_early_and_names_its_cause() {
    let agents: [(crate::script::Agent, &str); 4] = [
        (
            |_, _, _| {
                Some(Measure {
                    incomplete: true,
                    ..scored(0.0)
                })
            },
            "crashed",
        ),
        (|_, _, _| Some(scored(0.5)), "scored the same"),
        (
            |_, _, coin| {
                Some(Measure {
                    hit_limit: coin < 0.6,
                    ..scored(coin)
                })
            },
            "hit a limit",
        ),
        (
            |_, _, coin| {
                Some(Measure {
                    skills: Some(Vec::new()),
                    ..scored(coin)
                })
            },
            "no skill loaded",
        ),
    ];
    for (agent, cause) in agents {
        let mut lab = Script::new(agent, 60, 600, 0);
        (lab.plan.only_skills, lab.skill) = (true, Some("disk".to_owned()));
        let stop = lab.search().unwrap().stop;
        assert!(
            matches!(&stop, Stop::BrokenSignal(words) if words.contains(cause)),
            "{stop}"
        );
        assert!(lab.calls() < 120, "{cause}: {}", lab.calls());
    }
}

#[test]
fn an_outage_is_an_error_and_a_case_that_cannot_run_is_left_out() {
    let mut lab = Script::new(|_, _, _| None, 40, 600, 0);
    assert!(lab.search().unwrap_err().to_string().contains("overloaded"));
    assert!(lab.laps.is_empty() && lab.calls() <= 10);

    let mut lab = exact(
        |edits, case, coin| by_topic(edits, case, coin).filter(|_| case > 1),
        2,
        0,
    );
    let finding = lab.close_loop().unwrap().unwrap().finding;
    assert_eq!((finding.outcome, finding.cases), (Outcome::Proven, 19));
    assert_eq!(lab.laps[0].lost, [0]);
    orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
}

#[test]
fn missing_runs_never_count_as_scores() {
    let agent = |edits: &[usize], _: usize, coin: f64| {
        passes(1.0, coin).filter(|_| edits.is_empty() || coin > 0.15)
    };
    let mut lab = Script::new(agent, 40, 200, 0);
    let estimate = lab.certify("1", 1, None).unwrap().finding.estimate.unwrap();
    assert_eq!(estimate.after, Micro::ONE);
    assert!(lab.launched.len() > lab.store.len());
}

#[test]
fn the_only_good_edit_stays_open_after_bad_luck() {
    let (mut kept, mut restored) = (0, 0);
    for seed in 0..60 {
        let agent = |edits: &[usize], _, coin| passes(0.35 + 0.3 * edits.len() as f64, coin);
        let mut lab = Script::new(agent, 40, 400, seed);
        lab.ideas = 1;
        let search = lab.search().unwrap();
        assert_eq!(search.spent.calls() as usize, lab.calls());
        orchestrator::driver::replay(&lab.plan, &lab.laps).unwrap();
        kept += search.kept.len();

        restored += lab
            .laps
            .iter()
            .filter(|lap| !lap.restored.is_empty())
            .count();
    }
    assert!(
        kept >= 58 && restored >= 1,
        "{kept} kept, {restored} restored"
    );
}
