//! A loop that is killed, interrupted or out of space loses nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use rand::{Rng, SeedableRng};

use crate::quiz::{Quiz, START, said};

const IMPROVED: &str =
    "# Quiz\n\nAnswer briefly.\nHandle apples.\nHandle bricks.\nHandle clouds.\n";

fn quiz() -> Quiz {
    let quiz = Quiz::new(24);
    quiz.configure(true, "sandbox: off\n");
    quiz
}

/// The rules of `IMPROVED` after a long passage that no case needs.
fn padded_quiz() -> Quiz {
    let quiz = Quiz::new(48);
    let filler = "Always be careful, and think about what you do.\n".repeat(20);
    quiz.write("instructions/CLAUDE.md", &format!("{filler}\n{IMPROVED}"));
    quiz.configure(true, "sandbox: off\nobjective: cost\nmargin: 0.1\n");
    quiz
}

/// Each record says when its run began, so a run that was made again differs.
fn finished_runs(quiz: &Quiz) -> BTreeMap<PathBuf, String> {
    let files = std::fs::read_dir(quiz.root().join(".siftloop/runs"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let records = files
        .filter(|path| path.extension().is_some())
        .map(|path| (path.clone(), quiz.read(path)));
    records
        .filter(|(_, record)| record.contains(r#""status":"completed""#))
        .collect()
}

/// The loop is to go from the instructions `start` to `end`, as one that is never stopped does.
fn assert_nothing_is_lost(quiz: &Quiz, start: &str, end: &str) {
    assert!(
        [start, end].contains(&quiz.instructions().as_str()),
        "{}",
        quiz.instructions()
    );
    let has_rows = quiz
        .root()
        .join("ledger/ledger.jsonl")
        .metadata()
        .is_ok_and(|rows| rows.len() > 0);
    if has_rows {
        quiz.ends(0, "ledger verify");
    }
    let finished = finished_runs(quiz);
    if !has_rows
        || !quiz
            .read("ledger/ledger.jsonl")
            .lines()
            .any(|row| row.contains(r#""kind":"end""#) && row.ends_with('}'))
    {
        let result = quiz.json("loop");
        assert_eq!(result["outcome"], "proven", "{result}");
    }
    assert_eq!(quiz.instructions(), end);
    let now = finished_runs(quiz);
    assert!(
        finished
            .iter()
            .all(|(path, record)| now.get(path) == Some(record)),
        "a finished run was made again"
    );
    assert_eq!(
        (
            quiz.rows("start").len(),
            quiz.rows("claim").len(),
            quiz.rows("apply").len()
        ),
        (1, 1, 1)
    );
    quiz.ends(0, "ledger verify --replay");
}

fn kill_at_random(quiz: fn() -> Quiz, signals: impl Iterator<Item = &'static str>) {
    let (undisturbed, began) = (quiz(), Instant::now());
    let start = undisturbed.instructions();
    undisturbed.json("loop");
    let (whole, end) = (began.elapsed(), undisturbed.instructions());
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(5);
    for signal in signals {
        let quiz = quiz();
        let mut child = quiz
            .command("loop")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole.mul_f64(random.random()));
        quiz.program("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap();
        child.wait().unwrap();
        assert_nothing_is_lost(&quiz, &start, &end);
    }
}

#[test]
fn a_few_kills_lose_nothing() {
    kill_at_random(quiz, ["KILL", "INT", "KILL", "KILL"].into_iter());
}

#[test]
fn a_loop_for_cost_resumes_after_a_kill() {
    kill_at_random(padded_quiz, ["KILL", "INT", "KILL", "KILL"].into_iter());
}

#[test]
#[ignore = "make test-soak"]
fn soak_a_hundred_kills_lose_nothing() {
    for quiz in [quiz, padded_quiz] {
        kill_at_random(
            quiz,
            std::iter::repeat_n("KILL", 100).chain(std::iter::repeat_n("INT", 10)),
        );
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_full_disk_loses_nothing() {
    for kib in [350, 550, 750] {
        let quiz = quiz();
        // The suite is copied to a small file system, mounted at its own path, and copied back.
        let inner =
            r#"cp -a ../outside/. . && "$0" loop; code=$?; cp -a . ../outside && exit $code"#;
        let (root, outside) = (quiz.root(), quiz.root().with_file_name("outside"));
        std::fs::rename(&root, &outside).unwrap();
        std::fs::create_dir(&root).unwrap();
        let mut bwrap = quiz.program("bwrap");
        bwrap
            .args([
                "--dev-bind",
                "/",
                "/",
                "--size",
                &(kib * 1024).to_string(),
                "--tmpfs",
            ])
            .arg(&root)
            .arg("--chdir")
            .arg(&root);
        let output = bwrap
            .args(["sh", "-c", inner, env!("CARGO_BIN_EXE_siftloop")])
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(3) && said(&output).contains("No space"),
            "{kib} KiB: {}",
            said(&output)
        );
        std::fs::rename(&outside, &root).unwrap();
        assert_nothing_is_lost(&quiz, START, IMPROVED);
    }
}

#[test]
fn a_change_of_two_files_that_was_cut_in_half_is_finished() {
    let quiz = quiz();
    let skill = "instructions/skills/quiz/SKILL.md";
    quiz.write(skill, "Old.\n");
    quiz.write("better/skills/quiz/SKILL.md", "New.\n");
    quiz.write("better/CLAUDE.md", IMPROVED);
    assert_eq!(quiz.json("certify --candidate better")["applied"], true);
    quiz.write(skill, "Old.\n");
    let mut pending = quiz.rows("apply").remove(0);
    pending.as_object_mut().unwrap().remove("summary");
    quiz.write(".siftloop/changing.json", &pending.to_string());
    assert!(said(&quiz.ends(0, "score")).contains("interrupted"));
    assert_eq!(
        (quiz.read(skill), quiz.instructions()),
        ("New.\n".to_owned(), IMPROVED.to_owned())
    );
}

#[test]
fn a_second_loop_is_told_who_holds_the_lock() {
    let quiz = quiz();
    let _hold = suite::Store::open(&quiz.root().join(".siftloop"))
        .unwrap()
        .hold("loop")
        .unwrap();
    assert!(said(&quiz.ends(2, "loop")).contains(&format!("pid {}", std::process::id())));
}
