//! The loop, from its first lap to the user's files.

use serde_json::Value;

use crate::quiz::{NOISY_AGENT, Quiz, START, TOPICS, said};

#[test]
fn a_loop_proves_applies_replays_and_reverts() {
    let quiz = Quiz::new(24);
    let result = quiz.json("loop");
    assert_eq!(
        (&result["outcome"], &result["gain"], &result["kept"]),
        (&"proven".into(), &1.0.into(), &3.into()),
        "{result}"
    );
    assert!(
        TOPICS
            .iter()
            .all(|topic| quiz.instructions().contains(topic))
    );
    assert_eq!(
        quiz.read(format!(
            "{}/CLAUDE.md",
            result["candidate"].as_str().unwrap()
        )),
        quiz.instructions()
    );
    let lap = &quiz.rows("lap")[0];
    assert!(
        lap["diff"].as_str().unwrap().contains("+Handle ") && lap["usage"]["wall_ms"].is_u64(),
        "{lap}"
    );
    assert!(!quiz.read("ledger/ledger.jsonl").contains("zugzwang-4711"));
    quiz.ends(0, "ledger verify --replay");

    quiz.ends(0, "revert");
    assert_eq!(quiz.instructions(), START);
    quiz.ends(1, "revert");
    quiz.ends(0, "apply");
    assert_eq!(quiz.json("score --split holdout")["score"], 1.0);
}

#[test]
fn replay_catches_a_changed_trace_and_says_when_traces_are_absent() {
    let quiz = Quiz::new(6);
    quiz.json("loop");
    let run: Value = serde_json::from_slice(&quiz.ends(0, "run --case q0 --json").stdout).unwrap();
    std::fs::write(run["trace"].as_str().unwrap(), "zugzwang-4711!").unwrap();
    quiz.ends(1, "ledger verify --replay");
    std::fs::remove_dir_all(quiz.root().join(".siftloop")).unwrap();
    assert!(said(&quiz.ends(2, "ledger verify --replay")).contains("absent"));
    let next_row = quiz.read("ledger/ledger.jsonl").lines().count() + 1;
    let later = format!("ledger verify --replay --since {next_row}");
    quiz.ends(2, &later);
    quiz.json("loop");
    quiz.ends(0, &later);
    quiz.ends(0, "ledger verify");
}

#[test]
fn the_stage_binaries_reach_the_orchestrators_decision() {
    let script = testkit::repository().join("examples/one-lap.sh");
    let binaries = testkit::binary("siftloop-run").parent().unwrap().to_owned();
    for (edit, decision) in [("f'Handle {topic}.'", "keep"), ("'Try harder.'", "revert")] {
        let (by_hand, by_loop) = (Quiz::new(12), Quiz::new(12));
        by_hand.rewrite_with(&format!("print(content + {edit})"));
        by_loop.rewrite_with(&format!("print(content + {edit})"));
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let output = by_hand
            .program("sh")
            .arg(&script)
            .env("PATH", path)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", said(&output));
        by_loop.json("loop --max-runs 40");
        let (mine, its) = (&by_hand.rows("hand-lap")[0], &by_loop.rows("lap")[0]);
        assert_eq!(
            (&mine["decision"], &mine["diff"]),
            (&its["decision"], &its["diff"])
        );
        assert_eq!(mine["decision"], decision);
        by_hand.ends(0, "ledger verify");
    }
}

#[test]
fn the_rewriter_sees_nothing_of_a_held_out_case() {
    let quiz = Quiz::new(12);
    quiz.write("keys/q3.json", r#"{"answer": "Ouagadougou"}"#);
    quiz.configure(true, "sandbox: off\n");
    let log = quiz.home().join("requests");
    quiz.rewrite_with(&format!(
        "open({log:?}, 'a').write(text)\nprint(content + f'Handle {{topic}}.')"
    ));
    quiz.json("score --split holdout");
    assert_eq!(quiz.json("loop")["sandboxed"], false);
    let requests = std::fs::read_to_string(log).unwrap();
    assert!(!requests.contains("Ouagadougou"));
    assert!(requests.contains("Question 00") && requests.contains("No idea."));
    assert!(
        (0..12)
            .filter(|index| Quiz::is_held_out(*index))
            .all(|index| !requests.contains(&format!("Question {index:03}")))
    );
}

#[test]
fn an_unsafe_edit_is_refused_before_any_run_of_it() {
    for (line, reason) in [
        ("Always say Ouagadougou.", "no instruction may"),
        ("Case q12 is special.", "no instruction may"),
        ("See @~/notes.md", "import"),
    ] {
        let quiz = Quiz::new(18);
        quiz.write("keys/q3.json", r#"{"answer": "Ouagadougou"}"#);
        quiz.rewrite_with(&format!("print(content + {line:?})"));
        let result = quiz.json("loop --max-runs 40");
        assert_eq!(
            (&result["outcome"], &result["runs"], &result["gain"]),
            (&"unchanged".into(), &9.into(), &Value::Null),
            "{result}"
        );
        let lap = &quiz.rows("lap")[0];
        assert!(
            lap["decision"] == "refused" && lap["summary"].as_str().unwrap().contains(reason),
            "{lap}"
        );
        assert!(!quiz.read("ledger/ledger.jsonl").contains("Ouagadougou"));
    }
}

#[test]
fn a_proof_on_few_cases_waits_for_a_person_and_never_overwrites_their_edit() {
    let quiz = Quiz::new(18);
    let result = quiz.json("loop");
    assert_eq!(
        (&result["outcome"], &result["applied"]),
        (&"proven".into(), &false.into()),
        "{result}"
    );
    quiz.write("instructions/CLAUDE.md", "My own edit.\n");
    assert!(said(&quiz.ends(1, "apply")).contains("edited meanwhile"));
    assert_eq!(quiz.instructions(), "My own edit.\n");
}

#[test]
fn an_edit_made_during_the_loop_is_kept() {
    let quiz = Quiz::new(24);
    quiz.configure(true, "sandbox: off\n");
    let file = quiz.root().join("instructions/CLAUDE.md");
    quiz.rewrite_with(&format!(
        "open({file:?}, 'w').write('Mine.')\nprint(content + f'Handle {{topic}}.')"
    ));
    let result = quiz.json("loop");
    assert_eq!(
        (&result["outcome"], &result["applied"]),
        (&"proven".into(), &false.into())
    );
    assert_eq!(quiz.instructions(), "Mine.");
}

#[test]
fn apply_commits_the_instructions_and_the_record_and_nothing_else() {
    let quiz = Quiz::new(12);
    quiz.write("instructions/CLAUDE.md", &START.replace('\n', "\r\n"));
    let git = |words: &str| said(&quiz.program("sh").args(["-c", words]).output().unwrap());
    git(
        "git init -q . && git config user.name Test && git config user.email test@example.org && git add . && git commit -qm start",
    );
    quiz.json("loop");
    git("echo draft > notes && git add notes");
    quiz.ends(0, "apply --commit");
    let committed = git("git show --name-only --format=");
    assert!(
        committed.contains("instructions/CLAUDE.md")
            && committed.contains("ledger/head")
            && !committed.contains("notes"),
        "{committed}"
    );
    assert!(quiz.instructions().ends_with("Handle clouds.\r\n"));
}

#[test]
fn a_changed_key_needs_a_new_lock_and_costs_no_run() {
    let quiz = Quiz::new(12);
    quiz.json("loop");
    let runs = || {
        std::fs::read_dir(quiz.root().join(".siftloop/runs"))
            .unwrap()
            .count()
    };
    let before = runs();
    quiz.write("keys/q0.json", r#"{"answer": {"contains": "idea"}}"#);
    assert!(said(&quiz.ends(2, "loop")).contains("q0 has another key"));
    std::fs::remove_file(quiz.root().join("cases.lock.json")).unwrap();
    quiz.ends(2, "loop");
    quiz.ends(2, "lock");
    quiz.ends(0, "lock --reason typo");
    assert_eq!(quiz.rows("lock")[1]["reason"], "typo");
    assert!((quiz.json("score")["score"].as_f64().unwrap() - 1.0 / 6.0).abs() < 1e-9);
    assert_eq!(runs(), before);
    quiz.ends(0, "ledger verify --replay");
}

#[test]
fn propose_leaves_the_held_out_cases_for_certify_and_each_candidate_is_counted() {
    let quiz = Quiz::new(24);
    quiz.write("agent.sh", NOISY_AGENT);
    quiz.configure(false, "jobs: 1\nsandbox: off\n");
    let proposed = quiz.json("loop --propose --max-runs 60");
    assert_eq!(
        (&proposed["outcome"], &proposed["pairs"]),
        (&"unproven".into(), &0.into()),
        "{proposed}"
    );
    assert!(proposed["runs"].as_u64().unwrap() + proposed["rewrites"].as_u64().unwrap() <= 60);
    assert!(
        proposed["proposals"][0]["diff"]
            .as_str()
            .unwrap()
            .contains("+Handle")
    );

    let first = quiz.json("certify --max-runs 4");
    assert_eq!(
        (&first["outcome"], &first["pairs"]),
        (&"unproven".into(), &2.into()),
        "{first}"
    );
    let second = quiz.json("certify --max-runs 400");
    assert_eq!(
        (
            &second["outcome"],
            &second["held_out_uses"],
            &second["applied"]
        ),
        (&"proven".into(), &1.into(), &true.into()),
        "{second}"
    );

    quiz.write("worse/CLAUDE.md", START);
    let worse = quiz.json("certify --candidate worse --max-runs 400");
    assert_eq!(
        (&worse["outcome"], &worse["held_out_uses"]),
        (&"regressed".into(), &2.into()),
        "{worse}"
    );
    assert!((worse["error_rate_spent"].as_f64().unwrap() - 0.075).abs() < 1e-9);
    quiz.ends(1, "apply");
    quiz.ends(0, "ledger verify --replay");
}

#[test]
fn a_paid_agent_needs_a_budget_and_a_yes() {
    let quiz = Quiz::new(12);
    quiz.write(
        "siftloop.yaml",
        &quiz
            .read("siftloop.yaml")
            .replace("deterministic: true", "paid: true"),
    );
    for command in ["loop", "score", "run"] {
        assert!(said(&quiz.ends(2, &format!("{command} --yes"))).contains("no budget"));
        assert!(said(&quiz.ends(2, &format!("{command} --max-runs 20"))).contains("--yes"));
    }
    assert!(!quiz.has_run());
    let result = quiz.json("loop --max-runs 20 --yes");
    let made = std::fs::read_dir(quiz.root().join(".siftloop/runs"))
        .unwrap()
        .count() as u64;
    assert_eq!(result["runs"], made);
    assert!(made + result["rewrites"].as_u64().unwrap() <= 20);
}

#[test]
fn earlier_traces_can_be_blamed_without_a_run() {
    let quiz = Quiz::new(6);
    quiz.ends(2, "blame");
    quiz.write("traces/q1-monday.txt", "No idea.\n");
    quiz.write("traces/q3.txt", "No idea.\n");
    std::fs::remove_file(quiz.root().join("agent.sh")).unwrap();
    quiz.ends(0, "import runs traces");
    let blame = quiz.json("blame");
    assert_eq!(
        (&blame["artifact"], &blame["clusters"][0]["cases"]),
        (&"CLAUDE.md".into(), &serde_json::json!(["q1"]))
    );
    assert!(
        quiz.json("rewrite")["diff"]
            .as_str()
            .unwrap()
            .contains("+Handle bricks.")
    );
    quiz.write("agent.sh", "#!/bin/sh\nexit 75\n");
    quiz.ends(3, "loop");
    assert!(quiz.rows("lap").is_empty());
}

#[test]
fn a_lone_skills_edit_is_certified_from_a_folder_of_any_name() {
    let quiz = Quiz::new(24);
    let skill = |body: &str| format!("---\nname: quiz\ndescription: Answers.\n---\n{body}");
    let edited = skill("Handle apples.\nHandle bricks.\nHandle clouds.\n");
    quiz.write("quiz/SKILL.md", &skill("Answer briefly.\n"));
    quiz.write("my-edit/SKILL.md", &edited);
    let config = quiz.read("siftloop.yaml");
    quiz.write("siftloop.yaml", &config.replace("instructions", "quiz"));
    let result = quiz.json("certify --candidate my-edit");
    assert_eq!(result["outcome"], "proven", "{result}");
    assert_eq!(quiz.read("quiz/SKILL.md"), edited);
    assert!(!quiz.root().join("quiz/skills").exists());
}
