//! Blame, on observations that are written out by hand.

use blamer::{Attempt, Blame, DESCRIPTION, Observation, blame, clusters, name_causes, trim};
use proptest::prelude::*;
use suite::{Artifacts, Digest, Failure};

fn artifacts() -> Artifacts {
    let skill = |about: &str, body: &str| format!("---\ndescription: {about}\n---\n{body}");
    Artifacts::default()
        .with_text("CLAUDE.md", "# Agent\n\nBe careful.\n")
        .with_text("skills/disk/SKILL.md", &skill("Disk images.", "# Listing\n\nUse fls, and then icat on whatever it lists.\n\n# Verdict\n\nDecide.\n\n# Notes\n\nNone.\n"))
        .with_text("skills/memory/SKILL.md", &skill("Memory dumps.", "# Processes\n\nUse vol.\n"))
}

fn run(case: &str, loaded: &[&str], kind: &str, lost: f64) -> Observation {
    Observation {
        run: Digest::of(format!("{case}{kind}{lost}")),
        case: case.to_owned(),
        score: 1.0 - lost,
        failures: vec![Failure {
            kind: kind.to_owned(),
            lost,
            ..Failure::default()
        }],
        loaded: Some(loaded.iter().map(|name| name.to_string()).collect()),
        ..Observation::default()
    }
}

fn failed(blame: &Blame) -> Attempt {
    Attempt {
        shown: Vec::new(),
        goal: blame.goal,
        artifact: blame.artifact.clone(),
        section: blame.section.clone(),
        cluster: blame.cluster.clone(),
        kept: false,
    }
}

#[test]
fn the_costliest_cluster_points_at_the_loaded_skill_and_its_nearest_section() {
    let runs = [
        run("a", &["disk"], "wrong_verdict", 0.9),
        run("b", &["memory"], "missed_ioc", 0.2),
        run("c", &["memory"], "missed_ioc", 0.2),
        run("d", &["disk"], "none", 0.0),
    ];
    let found = blame(&artifacts(), &runs, &[]).unwrap();
    assert_eq!(
        (&*found.artifact, &*found.section),
        ("skills/disk/SKILL.md", "Verdict")
    );
    assert_eq!(
        (found.failing, found.others),
        (vec![runs[0].run], vec![runs[3].run])
    );
    assert_eq!(found.clusters[1].cases.len(), 2);
}

#[test]
fn a_skill_that_should_have_loaded_is_blamed_for_its_description() {
    let needed = Observation {
        needed: vec!["memory".into()],
        ..run("a", &["disk"], "missed_ioc", 1.0)
    };
    let used_its_tools = Observation {
        tools_of: vec!["memory".into()],
        ..run("a", &[], "missed_ioc", 1.0)
    };
    let fits_the_task = Observation {
        prompt: "Examine this memory dump".into(),
        ..run("a", &[], "missed_ioc", 1.0)
    };
    for observation in [needed, used_its_tools, fits_the_task] {
        let found = blame(&artifacts(), &[observation], &[]).unwrap();
        assert_eq!(
            (&*found.artifact, &*found.section),
            ("skills/memory/SKILL.md", DESCRIPTION)
        );
    }
}

#[test]
fn blame_moves_on_from_where_edits_fail_and_returns_after_a_keep() {
    let runs = [
        run("a", &["disk"], "wrong_verdict", 0.9),
        run("b", &["memory"], "missed_ioc", 0.2),
    ];
    let mut attempts = Vec::new();
    let mut places = Vec::new();
    for _ in 0..5 {
        let found = blame(&artifacts(), &runs, &attempts).unwrap();
        attempts.push(failed(&found));
        places.push(found.artifact);
    }
    assert!(
        places.contains(&"skills/memory/SKILL.md".to_owned())
            && places.contains(&"CLAUDE.md".to_owned()),
        "{places:?}"
    );
    attempts.push(Attempt {
        kept: true,
        ..attempts[0].clone()
    });
    assert_eq!(
        blame(&artifacts(), &runs, &attempts).unwrap().artifact,
        places[0]
    );
}

#[test]
fn trimming_takes_each_section_that_runs_read_once_largest_first() {
    let runs = [run("a", &["disk"], "none", 0.0)];
    assert_eq!(blame(&artifacts(), &runs, &[]), None);
    let mut attempts = Vec::new();
    while let Some(found) = trim(&artifacts(), &runs, &attempts) {
        attempts.push(failed(&found));
    }
    assert_eq!(
        attempts
            .iter()
            .map(|attempt| &*attempt.section)
            .collect::<Vec<_>>(),
        ["Listing", "Agent", "Verdict", "Notes"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn repeating_a_case_changes_no_cluster(losses in prop::collection::vec((0..3usize, 0.01..1.0f64), 1..12), repeats in 1..5usize) {
        let once: Vec<_> = losses.iter().enumerate().map(|(case, (kind, lost))| run(&case.to_string(), &["disk"], &kind.to_string(), *lost)).collect();
        let repeated = [once.clone(), vec![once[0].clone(); repeats]].concat();
        let mean_loss = losses.iter().map(|(_, lost)| lost).sum::<f64>() / losses.len() as f64;
        prop_assert!((clusters(&repeated).iter().map(|cluster| cluster.lost).sum::<f64>() - mean_loss).abs() < 1e-9);
        prop_assert!((clusters(&repeated)[0].lost - clusters(&once)[0].lost).abs() < 1e-9);
    }
}

fn failed_checks(outputs: &[&str]) -> Vec<Observation> {
    let failed = |(case, output): (usize, &&str)| Observation {
        account: format!("FAILED tests/test_all.py: {output}"),
        ..run(&format!("c{case}"), &["disk"], "check_failed", 1.0)
    };
    let mut runs = Vec::from_iter(outputs.iter().enumerate().map(failed));
    name_causes(&mut runs);
    runs
}

#[test]
fn failed_checks_are_told_apart_by_their_output_and_blame_gives_up_on_one_in_time() {
    let runs = failed_checks(&[
        "UnicodeDecodeError: codec can't decode byte in orders",
        "ModuleNotFoundError: no module named yaml",
        "UnicodeDecodeError: codec can't decode byte in invoices",
        "naive and aware datetimes compared",
        "ModuleNotFoundError: no module named requests",
        "UnicodeDecodeError: codec can't decode byte in users",
    ]);
    let groups = Vec::from_iter(
        clusters(&runs)
            .into_iter()
            .map(|it| Vec::from_iter(it.cases).join(" ")),
    );
    assert_eq!(groups, ["c0 c2 c5", "c1 c4", "c3"]);

    let first = blame(&artifacts(), &runs, &[]).unwrap();
    assert_eq!((first.failing.len(), first.to_show()), (3, 1));
    let tries = vec![
        Attempt {
            shown: vec!["c2".to_owned()],
            ..failed(&first)
        };
        3
    ];
    let next = blame(&artifacts(), &runs, &tries).unwrap().cluster.unwrap();
    assert_eq!(next.to_string(), "check failed, as in c1");
}

#[test]
fn output_that_tells_nothing_leaves_one_cluster() {
    for outputs in [
        ["exit 1"; 4],
        ["got apples", "got pears", "got plums", "got figs"],
    ] {
        assert_eq!(clusters(&failed_checks(&outputs)).len(), 1);
    }
}
