//! The headline figures, held on a few seeds so that a change cannot lose them unnoticed.

use gate::{Outcome, Standing};
use simulator::{Ending, Kind, World};

fn endings(kind: Kind, seeds: u64) -> Vec<Ending> {
    let close = |seed| simulator::close_loop(World { kind, seed }, 60, 600, 2).unwrap();
    (0..seeds).map(close).collect()
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| test(item)).count() as f64 / items.len() as f64
}

fn is_proven(ending: &Ending) -> bool {
    ending.outcome == Some(Outcome::Proven)
}

#[test]
fn large_gains_are_found_and_proven() {
    for (kind, least) in [(Kind::FiveSkills, 0.19), (Kind::PassFail, 0.40)] {
        let mut endings = endings(kind, 100);
        let gain = endings.iter().map(|it| it.gain).sum::<f64>() / 100.0;
        assert!(gain > least, "{kind:?}: {gain}");
        endings.retain(|it| it.gain >= 0.2);
        assert!(share(&endings, is_proven) >= 0.8, "{kind:?}");
    }
}

#[test]
fn useless_edits_are_seldom_proven() {
    let mut endings = endings(Kind::Useless, 300);
    assert!(share(&endings, is_proven) <= 0.06);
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
                    kind: Kind::PassFail,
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
