//! The gate of an agent without noise, and input that no search could have made.

use gate::{Case, Decision, Input, Measure, Micro, Observation, Ruling};

fn run(verdict: f64, iocs: f64) -> Measure {
    let parts = [("verdict", verdict), ("iocs", iocs)];
    Measure {
        score: Micro::of((verdict + iocs) / 2.0),
        parts: parts
            .map(|(name, it)| (name.to_owned(), Micro::of(it)))
            .into(),
        ..Measure::default()
    }
}

fn input(before: &[Measure], after: &[Measure]) -> Input {
    let mut observations = Vec::new();
    for (arm, runs) in [before, after].into_iter().enumerate() {
        let runs = runs.iter().cloned().enumerate();
        observations.extend(runs.map(|(case, measure)| Observation {
            arm,
            case,
            repeat: 0,
            measure,
        }));
    }
    Input {
        cases: vec![Case::default(); before.len()],
        observations,
        noise_free: true,
        ..Input::default()
    }
}

fn decide(before: &[Measure], after: &[Measure]) -> Decision {
    gate::decide(&input(before, after)).unwrap()
}

fn assert_reverts(decision: &Decision, cause: &str) {
    assert_eq!(decision.decision, Ruling::Revert);
    assert!(decision.reason.contains(cause), "{}", decision.reason);
}

#[test]
fn a_gain_is_kept_and_a_tie_reverts() {
    let before = [run(0.0, 0.0), run(1.0, 1.0)];
    let decision = decide(&before, &[run(1.0, 0.0), run(1.0, 1.0)]);
    assert_eq!(
        (decision.decision, decision.gain),
        (Ruling::Keep, Micro::of(0.25))
    );
    assert_reverts(&decide(&before, &before), "tie");
}

#[test]
fn rounding_makes_no_gain() {
    let before = [run(0.0, 2.0 / 3.0), run(0.0, 2.0 / 3.0)];
    assert_reverts(
        &decide(&before, &[run(0.0, 1.0), run(0.0, 1.0 / 3.0)]),
        "tie",
    );
}

#[test]
fn any_worse_guard_reverts_a_gain() {
    let before = [run(0.0, 0.5), run(0.0, 0.5)];
    assert_reverts(&decide(&before, &[run(1.0, 0.25), run(1.0, 0.5)]), "`iocs`");
    let accuses = Measure {
        faults: [("false_accusations", 1)].into_iter().collect(),
        ..run(1.0, 0.5)
    };
    assert_reverts(
        &decide(&before, &[accuses, run(1.0, 0.5)]),
        "false accusations",
    );
    let mut guarded = input(&before, &[run(0.0, 0.4), run(1.0, 1.0)]);
    assert_eq!(gate::decide(&guarded).unwrap().decision, Ruling::Keep);
    guarded.cases[0].guard = true;
    assert_reverts(&gate::decide(&guarded).unwrap(), "guard case");
}

#[test]
fn an_agent_that_fabricates_can_still_be_improved() {
    let fabricates = Measure {
        faults: [("fabrications", 2)].into_iter().collect(),
        ..run(0.0, 0.0)
    };
    let before = [fabricates.clone(), run(0.0, 0.0)];
    assert_eq!(
        decide(&before, &[fabricates, run(1.0, 0.0)]).decision,
        Ruling::Keep
    );
    assert_eq!(
        decide(&before, &[run(0.0, 0.0), run(0.0, 0.0)]).decision,
        Ruling::Keep
    );
}

#[test]
fn flawless_cases_are_run_only_once_something_is_better() {
    let before = [run(0.0, 0.0), run(1.0, 1.0)];
    let needed =
        |after: &[Measure]| Vec::from_iter(decide(&before, after).need.iter().map(|it| it.case));
    assert_eq!(needed(&[]), [0]);
    assert_eq!(needed(&[run(1.0, 0.0)]), [1]);
    assert_reverts(&decide(&before, &before[..1]), "tie");
}

#[test]
fn impossible_input_is_refused() {
    let faults: [fn(&mut Input); 5] = [
        |it| it.observations[0].case = 9,
        |it| it.observations[1].arm = 2,
        |it| it.observations[1].arm = 0,
        |it| it.observations[0].measure.score = Micro(-1),
        |it| it.cases[0].holdout = true,
    ];
    for fault in faults {
        let mut input = input(&[run(0.0, 0.0)], &[run(1.0, 1.0)]);
        fault(&mut input);
        assert!(gate::decide(&input).is_err());
    }
}
