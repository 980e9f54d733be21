//! The headline figures, held on a few seeds so that a change cannot lose them unnoticed.

use gate::{Outcome, Standing};
use simulator::{Edit, Ending, Kind, Padded, World};

fn endings(kind: Kind, cases: usize, runs: u32, seeds: u64) -> Vec<Ending> {
    let close = |seed| {
        simulator::close_loop(World { kind, seed }, cases, runs, Default::default()).unwrap()
    };
    (0..seeds).map(close).collect()
}

fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len() as f64
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    mean(items, |item| test(item).into())
}

fn is_proven(ending: &Ending) -> bool {
    ending.outcome == Some(Outcome::Proven)
}

#[test]
fn the_worlds_are_as_steady_as_recorded_agents_and_punish_blind_keeping() {
    for (kind, recorded) in [(Kind::Flaky, 0.48..0.65), (Kind::Steady, 0.7..0.86)] {
        let world = World { kind, seed: 1 };
        let agree = |case: &usize| {
            (1..4).all(|luck| world.run(&[], *case, luck).score == world.run(&[], *case, 0).score)
        };
        let agreed = share(&Vec::from_iter(0..2000), agree);
        assert!(recorded.contains(&agreed), "{kind:?}: {agreed}");
        let edits: Vec<Edit> = (1..150)
            .map(|number| world.propose(&[], 0, &[number as usize % 40], number))
            .collect();
        assert!(world.true_gain(&edits) < 0.0);
    }
}

#[test]
fn a_small_budget_gains_and_seldom_harms() {
    for (kind, least) in [
        (Kind::Flaky, 0.025),
        (Kind::Steady, 0.06),
        (Kind::Breaking, 0.036),
        (Kind::Skills, 0.046),
        (Kind::Independent, 0.11),
    ] {
        let endings = endings(kind, 60, 150, 60);
        let (gain, harmful) = (
            mean(&endings, |it| it.gain),
            share(&endings, |it| it.gain < -0.01),
        );
        assert!(
            gain > least && harmful <= 0.15,
            "{kind:?}: {gain}, {harmful}"
        );
    }
}

#[test]
fn one_large_gain_among_useless_edits_is_mostly_proven() {
    let endings = endings(Kind::OneEdit, 20, 130, 200);
    let (proven, useless) = (
        share(&endings, is_proven),
        mean(&endings, |it| it.kept as f64 - f64::from(it.gain > 0.0)),
    );
    assert!(proven >= 0.72 && useless < 1.0, "{proven}, {useless}");
}

#[test]
fn useless_edits_are_seldom_proven() {
    let mut endings = endings(Kind::Useless, 60, 150, 200);
    assert!(share(&endings, is_proven) <= 0.05);
    endings.retain(|it| it.interval.is_some());
    let covers = |it: &Ending| {
        it.interval
            .is_some_and(|[low, high]| low <= 0.0 && 0.0 <= high)
    };
    assert!(share(&endings, covers) >= 0.94);
}

#[test]
fn the_regression_gate_passes_harmless_changes_and_catches_large_drops() {
    let failed = |drop| {
        let test = |seed| {
            simulator::regress(
                World {
                    kind: Kind::Independent,
                    seed,
                },
                60,
                drop,
                2,
            )
            .unwrap()
        };
        share(&Vec::from_iter((0..200).map(test)), |it| {
            it.outcome == Standing::Worse
        })
    };
    assert!(failed(0.0) <= 0.1);
    assert!(failed(0.2) >= 0.8);
}

fn padded(seed: u64, flips: f64) -> Padded {
    Padded {
        seed,
        rules: 4,
        needy: 0.8,
        flips,
    }
}

#[test]
fn filler_is_proven_needless_and_the_rules_are_kept() {
    // Two runs of a case then differ 12% of the time.
    let close = |seed| {
        padded(seed, 0.064)
            .close_loop(600, gate::Tuning::default().for_cost())
            .unwrap()
    };
    let is_good = |it: &simulator::Saved| {
        it.outcome == Outcome::Proven && it.saving >= 0.4 && it.rules_lost == 0
    };
    let good = share(&Vec::from_iter((0..25).map(close)), is_good);
    assert!(good >= 0.8, "{good}");
}

#[test]
fn a_candidate_that_loses_the_margin_is_seldom_proven() {
    let proven = |loss, seeds| {
        let test = |seed| padded(seed, 0.064).certify_loss(420, loss).unwrap();
        share(&Vec::from_iter((0..seeds).map(test)), |it| {
            *it == Outcome::Proven
        })
    };
    assert!(proven(0.1, 300) <= 0.05);
    assert!(proven(0.0, 40) >= 0.9);
}
