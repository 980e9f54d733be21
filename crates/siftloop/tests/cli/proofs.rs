//! What must not end as a proof, and what the gate for CI must see.

use serde_json::json;

use crate::quiz::{Quiz, START, said};

const HANDLES_ALL: &str = "Handle apples.\nHandle bricks.\nHandle clouds.\n";

#[test]
fn copies_of_a_task_on_both_sides_all_become_train_cases() {
    let quiz = Quiz::new(24);
    quiz.write(
        "cases.jsonl",
        &quiz
            .read("cases.jsonl")
            .replace("Question 003", "Question  000"),
    );
    let found = quiz.json("validate");
    assert_eq!(found["holdout"], 11);
    assert!(
        found["findings"]
            .to_string()
            .contains("`q0` and the held-out case `q3` are copies")
    );
}

#[test]
fn cases_that_only_the_candidate_cannot_finish_count_against_it() {
    let quiz = Quiz::new(24);
    let exits = "prompt=$(cat)\ncase $prompt in *clouds*) grep -rq Handle \"$SIFTLOOP_ARTIFACTS\" && exit 75;; esac\n\
        topic=$(echo \"$prompt\" | sed";
    quiz.write(
        "agent.sh",
        &quiz.read("agent.sh").replace("topic=$(sed", exits),
    );
    quiz.write("candidate/CLAUDE.md", HANDLES_ALL);
    let summary = quiz.json("certify --candidate candidate");
    assert_eq!(
        (&summary["outcome"], &summary["cases_tested"]),
        (&json!("unproven"), &json!(8))
    );
    assert_eq!(summary["missing"]["start"], 0);
    assert!(summary["missing"]["candidate"].as_u64().unwrap() >= 4);
    assert_eq!(quiz.instructions(), START);
}

#[test]
fn every_fresh_sample_of_the_same_held_out_cases_meets_a_higher_bar() {
    let quiz = Quiz::new(12);
    quiz.write("candidate/CLAUDE.md", "Handle nothing.\n");
    let attempt = || {
        quiz.json("certify --candidate candidate");
        quiz.rows("claim").pop().unwrap()["attempt"].clone()
    };
    assert_eq!([attempt(), attempt()], [1, 1]);
    quiz.configure(true, "limits: {turns: 7}");
    assert_eq!(attempt(), 2);
    let added = json!({"id": "new", "prompt": "One more.", "split": "train", "check": "false"});
    quiz.write(
        "cases.jsonl",
        &format!("{}{added}\n", quiz.read("cases.jsonl")),
    );
    quiz.json("lock --reason more");
    assert_eq!(attempt(), 3);
}

#[test]
fn a_certificate_runs_the_start_afresh_so_a_mended_helper_proves_nothing() {
    let quiz = Quiz::new(24);
    quiz.configure(true, "sandbox: {read: [helper]}");
    let helper = quiz.root().join("helper/answer");
    quiz.write(
        "agent.sh",
        &format!("#!/bin/sh\ncat {}\n", helper.display()),
    );
    quiz.write("helper/answer", "No idea.");
    quiz.json("score --split holdout");
    quiz.write("helper/answer", "zugzwang-4711");
    quiz.write("candidate/CLAUDE.md", "Be nice.\n");
    let summary = quiz.json("certify --candidate candidate");
    assert_eq!(
        (&summary["outcome"], &summary["gain"]),
        (&json!("unproven"), &json!(0.0))
    );
}

#[test]
fn regress_sees_a_loss_that_only_train_cases_show() {
    let quiz = Quiz::new(12);
    quiz.write(
        "cases.jsonl",
        &quiz
            .read("cases.jsonl")
            .replace("000 about apples", "000 about dunes"),
    );
    quiz.write("base/CLAUDE.md", "Handle dunes.\n");
    // The held-out cases gain far more than that one loses.
    quiz.write("instructions/CLAUDE.md", HANDLES_ALL);
    quiz.write(
        "cases.jsonl",
        &quiz
            .read("cases.jsonl")
            .replace("bricks.\",\"split\":\"train", "dunes.\",\"split\":\"train")
            .replace("clouds.\",\"split\":\"train", "dunes.\",\"split\":\"train"),
    );
    assert!(said(&quiz.ends(1, "regress --against base")).contains("on the train cases"));
}

#[test]
fn an_ignored_file_reaches_neither_agent_nor_store_unless_the_case_names_it() {
    let quiz = Quiz::new(1);
    quiz.write("project/.gitignore", ".env\n");
    quiz.write("project/.env", "TOKEN=tulip-9931\n");
    quiz.write("agent.sh", "#!/bin/sh\ncat .env; echo done\n");
    for include in [vec![], vec![".env"]] {
        let case = json!({"id": "q0", "prompt": "Go.", "workspace": "project", "include": include});
        quiz.write("cases.jsonl", &case.to_string());
        quiz.json("run");
        let found = quiz
            .program("grep")
            .args(["-rq", "tulip-9931", ".siftloop"])
            .status();
        assert_eq!(found.unwrap().success(), !include.is_empty());
    }
}
