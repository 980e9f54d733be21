//! `regress`, `compare` and `ablate`.

use serde_json::{Value, json};

use crate::quiz::{NOISY_AGENT, Quiz, said};

const GOOD: &str =
    "# Fruit\n\nHandle apples.\n\n# Walls\n\nHandle bricks.\n\n# Manners\n\nBe kind.\n";
const HARMED: &str = "# Manners\n\nBe kind.\n";

/// The good instructions are in the working folder, and in `old`.
fn quiz(noisy: bool) -> Quiz {
    let quiz = Quiz::new(24);
    quiz.write("instructions/CLAUDE.md", GOOD);
    quiz.write("old/CLAUDE.md", GOOD);
    if noisy {
        quiz.write("agent.sh", NOISY_AGENT);
        quiz.configure(false, "");
    }
    quiz
}

fn git(quiz: &Quiz, words: &str) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
    let output = quiz
        .program("git")
        .args(identity)
        .args(words.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", said(&output));
    said(&output)
}

#[test]
fn a_harmful_edit_exits_1_against_a_revision_and_writes_its_reports() {
    let quiz = quiz(true);
    // The instructions are a link, as they are where CLAUDE.md stands for AGENTS.md.
    quiz.write("AGENTS.md", GOOD);
    std::fs::remove_file(quiz.root().join("instructions/CLAUDE.md")).unwrap();
    std::os::unix::fs::symlink("../AGENTS.md", quiz.root().join("instructions/CLAUDE.md")).unwrap();
    for words in ["init -q", "add .", "commit -qm start", "tag v<1>&"] {
        git(&quiz, words);
    }
    assert_eq!(quiz.json("regress --against HEAD")["outcome"], "no_worse");
    assert!(!quiz.has_run());

    quiz.write("AGENTS.md", HARMED);
    let output = quiz.ends(
        1,
        "regress --against v<1>& --json --junit out.xml --markdown out.md",
    );
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(answer["outcome"], "worse");
    assert!(quiz.read("out.md").contains("WORSE than v\\<1\\>\\&"));
    let reader = "import xml.etree.ElementTree as e; c = e.parse('out.xml').find('.//testcase'); print(c.get('name'), c[0].tag)";
    let parsed = quiz
        .program("python3")
        .args(["-c", reader])
        .output()
        .unwrap();
    assert_eq!(said(&parsed).trim(), "no worse than v<1>& failure");
    assert_eq!(git(&quiz, "diff --cached --name-only").trim(), "");
    assert!(!quiz.root().join("ledger").exists());
}

#[test]
fn a_harmless_edit_passes_on_fresh_runs_of_both_arms() {
    let quiz = quiz(false);
    for (text, runs) in [("Be brief.", 48), ("Be calm.", 48), ("Be calm.", 0)] {
        quiz.write("instructions/CLAUDE.md", &format!("{GOOD}{text}\n"));
        let answer = quiz.json("regress --against old");
        assert_eq!(
            (&answer["outcome"], &answer["runs"]),
            (&json!("no_worse"), &json!(runs))
        );
    }
}

#[test]
fn too_small_a_budget_is_undecided_and_an_outage_exits_3() {
    let quiz = quiz(true);
    quiz.write("instructions/CLAUDE.md", HARMED);
    let answer = quiz.json("regress --against old --max-runs 4");
    assert_eq!(
        (&answer["outcome"], &answer["runs"]),
        (&json!("undecided"), &json!(4))
    );
    quiz.ends(1, "regress --against old --max-runs 0 --strict");
    quiz.ends(2, "regress --against nowhere");
    quiz.write("agent.sh", "#!/bin/sh\nexit 75\n");
    quiz.ends(3, "regress --against old --jobs 8");
}

#[test]
fn compare_tells_systematic_failures_from_chance_ones() {
    let quiz = quiz(true);
    let answer = quiz.json("compare none working --repeats 4");
    let working = &answer["arms"][1];
    assert!(working["difference"]["interval"][0].as_f64().unwrap() > 0.0);
    assert_eq!(working["failed"]["of"], 48);
    assert!(
        working["failures"]["wrong_answer"]["count"]
            .as_u64()
            .unwrap()
            > 0
    );
    let systematic = working["systematic"].as_array().unwrap();
    assert!(!systematic.is_empty());
    assert_eq!(quiz.json("compare none working --repeats 4")["runs"], 0);
    assert!(said(&quiz.ends(2, "compare old working")).contains("same agent and instructions"));
}

#[test]
fn ablate_says_which_sections_earn_do_nothing_or_harm() {
    let quiz = quiz(false);
    let agent = quiz.read("agent.sh").replace("if grep", "if [ $topic = bricks ] && grep -rq Rush \"$SIFTLOOP_ARTIFACTS\"; then echo Late; elif grep");
    quiz.write("agent.sh", &agent);
    quiz.write(
        "instructions/CLAUDE.md",
        &format!("{GOOD}\n# Haste\n\nRush.\n"),
    );
    let answer = quiz.json("ablate");
    let verdict = |section: &str| {
        let mut parts = answer["parts"].as_array().unwrap().iter();
        parts.find(|part| part["section"] == section).unwrap()["verdict"].clone()
    };
    assert_eq!(
        ["Fruit", "Manners", "Haste"].map(verdict),
        ["earns", "nothing", "harms"]
    );
}

#[test]
fn a_paid_agent_is_not_run_without_consent() {
    let quiz = quiz(true);
    let paid = quiz
        .read("siftloop.yaml")
        .replace("deterministic: false", "paid: true");
    quiz.write("siftloop.yaml", &format!("{paid}budget: {{usd: 5}}\n"));
    quiz.write("instructions/CLAUDE.md", HARMED);
    for words in ["regress --against old", "compare", "ablate"] {
        assert!(said(&quiz.ends(2, words)).contains("--yes"));
    }
    assert!(!quiz.has_run());
}

#[test]
fn the_action_fetches_the_base_of_a_shallow_clone_and_reports_to_github() {
    let quiz = quiz(false);
    for words in ["init -q", "add .", "commit -qm good", "branch base"] {
        git(&quiz, words);
    }
    quiz.write("instructions/CLAUDE.md", HARMED);
    git(&quiz, "commit -qam harmed");
    git(&quiz, "clone -q --no-local --depth 1 . shallow");
    let script = testkit::repository().join(".github/actions/regress/gate.sh");
    let mut gate = quiz.program(script.to_str().unwrap());
    gate.arg(env!("CARGO_BIN_EXE_siftloop"))
        .current_dir(quiz.root().join("shallow"));
    gate.envs([
        ("AGAINST", "origin/base"),
        ("SUITE", "siftloop.yaml"),
        ("RUNNER_TEMP", ".."),
    ]);
    gate.envs([
        ("GITHUB_OUTPUT", "../output"),
        ("GITHUB_STEP_SUMMARY", "../summary"),
    ]);
    let output = gate.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", said(&output));
    assert_eq!(quiz.read("output"), "outcome=worse\n");
    assert!(quiz.read("summary").contains("Largest drops"));
}

#[test]
#[ignore = "make test-full"]
fn full_actionlint_accepts_the_workflows_and_their_use_of_the_action() {
    let (root, quiz) = (testkit::repository(), Quiz::new(1));
    let mut lint = testkit::command(root.join(".tools/actionlint/bin/actionlint"), &quiz.home());
    let output = lint
        .current_dir(root)
        .args(["regression", "release", "test"].map(|it| format!(".github/workflows/{it}.yml")))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", said(&output));
}
