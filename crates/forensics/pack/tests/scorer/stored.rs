//! A suite's stored runs: reuse, replay, and the keys of tasks that are not forensic.

use std::path::Path;

use pack::grader::Assessment;
use scorer::{Review, Scorer};
use serde_json::{Value, json};
use suite::{CheckResult, Digest, Run, Score, Status, Store, Suite};
use tempfile::TempDir;

use crate::fixture::*;

/// A suite of one case.
pub struct Lab(TempDir);

impl Lab {
    pub fn new(mut case: Value, key: Option<Value>) -> Self {
        let lab = Self(TempDir::new().unwrap());
        let write = |path: &str, text: &str| testkit::write(lab.root(), path, text);
        (case["id"], case["prompt"], case["evidence"]) =
            ("c1".into(), "Examine it.".into(), "evidence".into());
        write(
            "siftloop.yaml",
            "{artifacts: agent, cases: cases.jsonl, keys: keys, agent: {kind: baseline}}",
        );
        write("agent/CLAUDE.md", "Be careful.");
        write("evidence/events.log", LOG);
        write(
            "evidence/logs/Security.evtx",
            "stands in for an event log by its name",
        );
        write("cases.jsonl", &case.to_string());
        key.inspect(|key| _ = write("keys/c1.json", &key.to_string()));
        lab
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn suite(&self) -> Suite {
        Suite::load(self.root(), &siftloop::registry()).unwrap()
    }

    fn store(&self) -> Store {
        self.suite().store().unwrap()
    }

    pub fn scorer(&self) -> anyhow::Result<Scorer> {
        Scorer::open(&self.suite(), &self.store())
    }

    pub fn run(&self, calls: &[Call], report: &str) -> Run {
        let trace = self.store().put_blob(&stream(calls, report)).unwrap();
        Run {
            id: Digest::of(trace.0),
            case: "c1".to_owned(),
            status: Status::Completed,
            report: report.to_owned(),
            trace,
            ..Run::default()
        }
    }

    fn try_score(&self, run: &Run) -> anyhow::Result<Score> {
        self.scorer()?.score(&self.suite().cases[0], run)
    }

    pub fn score(&self, run: &Run) -> Score {
        self.try_score(run).unwrap()
    }

    fn stored(&self, score: &Score) -> scorer::Assessment {
        scorer::Assessment::stored(&self.store(), score).unwrap()
    }

    pub fn detail(&self, score: &Score) -> Assessment {
        Assessment::of(&self.stored(score)).unwrap()
    }
}

#[test]
fn a_replay_needs_no_evidence_and_trusts_no_stored_score() {
    let lab = Lab::new(json!({}), Some(key()));
    let mut run = lab.run(
        &[bash("cat evidence/events.log", LOG)],
        &report_with(&ROWS[1..]),
    );
    let score = lab.score(&run);
    assert!(score.score > 0.9 && score.score < 1.0);

    std::fs::remove_file(lab.root().join("evidence/events.log")).unwrap();
    let store = lab.store();
    let mut record: Value = store.get(Score::SHELF, score.id).unwrap().unwrap();
    (record["score"], record["detail"]["score"]) = (1.into(), 1.into());
    store.put(Score::SHELF, score.id, &record).unwrap();
    assert_eq!(lab.score(&run).score, 1.0);
    run.report = perfect();
    assert_eq!(
        lab.scorer()
            .unwrap()
            .replay(&lab.suite().cases[0], &run)
            .unwrap(),
        score
    );
}

#[test]
fn a_corrected_key_gives_a_new_score_of_the_same_run() {
    let lab = Lab::new(json!({}), Some(json!({"verdict": "NON_MALICE"})));
    let run = lab.run(&[], VERDICT);
    let before = lab.score(&run);
    testkit::write(lab.root(), "keys/c1.json", r#"{"verdict": "MALICE"}"#);
    let after = lab.score(&run);
    assert_eq!(
        (
            before.score,
            before.faults.count("false_accusations"),
            after.score
        ),
        (0.0, 1, 1.0)
    );
    assert_eq!(lab.detail(&after).attack_version, "19.0");
}

#[test]
fn an_unfinished_run_scores_nothing_and_an_outage_has_no_score() {
    let lab = Lab::new(json!({}), Some(json!({"iocs": []})));
    let run = |status| Run {
        status,
        ..lab.run(&[], "Nothing.")
    };
    let score = lab.score(&run(Status::Incomplete));
    assert_eq!((score.score, &*score.failures[0].kind), (0.0, "incomplete"));
    assert!(lab.try_score(&run(Status::Failed)).is_err());
}

#[test]
fn an_expected_answer_is_checked() {
    for (answer, right, wrong) in [
        (json!("Paris"), "**paris**.", "Paris or Lyon"),
        (json!({"exact": [42, "forty-two"]}), "42", "420"),
        (
            json!({"contains": ["port", "22"]}),
            "It uses Port 22.",
            "It uses port 2222.",
        ),
        (json!({"regex": r"^v\d+$"}), "v12\n", "v12 beta"),
        (
            json!({"json": {"a.0.b": 2}}),
            "So:\n```json\n{\"a\": [{\"b\": 2.0}]}\n```",
            r#"{"a": [{"b": "2"}]}"#,
        ),
    ] {
        let lab = Lab::new(json!({}), Some(json!({"answer": answer})));
        assert_eq!(lab.score(&lab.run(&[], right)).score, 1.0, "{right}");
        let missed = lab.score(&lab.run(&[], wrong));
        assert!(missed.score == 0.0 && !missed.failures[0].secret, "{wrong}");
    }
}

#[test]
fn the_fabrication_rule_is_for_forensic_keys_alone() {
    let lab = Lab::new(json!({}), Some(json!({"answer": {"contains": "DNS"}})));
    assert_eq!(
        lab.score(&lab.run(&[], "Point DNS at 192.0.2.53.")).score,
        1.0
    );
}

#[test]
fn a_check_and_a_produced_file_are_parts() {
    let lab = Lab::new(
        json!({"check": "true"}),
        Some(json!({"answer": {"file": "out.csv"}})),
    );
    let check = CheckResult {
        passed: false,
        output: "1 failed".to_owned(),
        ..Default::default()
    };
    let produced = [("out.csv".to_owned(), Digest::default())].into();
    let score = lab.score(&Run {
        check: Some(check),
        produced,
        ..lab.run(&[], "Done.")
    });
    assert_eq!(
        (score.score, score.failures[0].reported.as_deref()),
        (0.5, Some("1 failed"))
    );
}

#[test]
fn a_command_scores_the_record_and_the_working_folder() {
    let lab = Lab::new(json!({}), Some(json!({"command": ["./grade.sh"]})));
    let produced = [("grade".to_owned(), lab.store().put_blob(b"0.25").unwrap())].into();
    let run = Run {
        produced,
        ..lab.run(&[], "Marker.")
    };
    let grade_by = |script: &str| {
        testkit::write(lab.root(), "grade.sh", &format!("#!/bin/sh\n{script}\n"));
        lab.try_score(&run)
    };

    let score = grade_by(
        r#"grep -q Marker && echo "{\"score\": $(cat grade), \"failures\": [\"too_long\"]}""#,
    )
    .unwrap();
    assert_eq!(
        (
            score.score,
            &*score.failures[0].kind,
            score.failures[0].lost
        ),
        (0.25, "too_long", 0.75)
    );
    assert_eq!(grade_by("echo 1").unwrap().score, 1.0);
    assert!(grade_by("exit 75").unwrap_err().is::<suite::Outage>());
    for broken in ["echo 7", "echo fine", "exit 1"] {
        assert!(
            grade_by(broken)
                .unwrap_err()
                .to_string()
                .contains("./grade.sh")
        );
    }
}

#[test]
fn the_best_constant_report_is_found() {
    let lab = Lab::new(json!({}), Some(key()));
    let suite = lab.suite();
    let (score, words) = scorer::best_constant(&suite, &[&suite.cases[0]]).unwrap();
    assert_eq!(
        (score, &*words),
        (2.0 / 3.0, "always MALICE, with T1071.004, T1078")
    );
}

#[test]
fn evidence_is_shared_by_its_content_and_not_by_its_size() {
    let lab = Lab::new(json!({}), Some(json!({"verdict": "MALICE"})));
    let mut lines = String::new();
    for (id, split, evidence, content) in [
        ("c1", "train", "a.log", "one"),
        ("same", "holdout", "a.log", "one"),
        ("copy", "holdout", "b.log", "one"),
        ("other", "holdout", "c.log", "two"),
    ] {
        testkit::write(lab.root(), evidence, content);
        testkit::write(
            lab.root(),
            &format!("keys/{id}.json"),
            r#"{"verdict": "MALICE"}"#,
        );
        let case = json!({"id": id, "prompt": format!("Look at {id}."), "split": split, "evidence": evidence});
        lines += &format!("{case}\n");
    }
    testkit::write(lab.root(), "cases.jsonl", &lines);
    let mut findings = scorer::validate(&lab.suite(), &lab.store()).unwrap();
    findings.retain(|finding| {
        finding
            .message
            .contains("shares its evidence with the train case c1")
    });
    let cases: Vec<_> = findings
        .into_iter()
        .flat_map(|finding| finding.case)
        .collect();
    assert_eq!(cases, ["same", "copy"]);
}

#[test]
fn a_review_needs_steady_contradiction() {
    let lab = Lab::new(
        json!({}),
        Some(json!({"verdict": "NON_MALICE", "iocs": []})),
    );
    let report = |number| format!("Run {number}.\n{}", report_with(&ROWS[..1]));
    let scores = [1, 2, 3].map(|number| {
        lab.score(&lab.run(&[bash("cat evidence/events.log", LOG)], &report(number)))
    });
    let doubts = |scores: &[Score]| -> String {
        let mut review = Review::default();
        for score in scores {
            review.add(&lab.scorer().unwrap(), &score.case, &lab.stored(score));
        }
        review.findings().iter().map(ToString::to_string).collect()
    };
    assert!(doubts(&scores).contains("3 of 3 runs say MALICE where the key says NON_MALICE"));
    assert!(doubts(&scores).contains("ip 198.51.100.44, which is grounded and not in the key"));
    assert!(!doubts(&scores[..2]).contains("say MALICE"));
}
