//! Whole projects, read where they lie. The agent is a script that reads its working folder.

use serde_json::{Value, json};

use crate::quiz::{Quiz, START, said};

fn sh(quiz: &Quiz, script: &str) -> String {
    let output = quiz.program("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    String::from_utf8(output.stdout).unwrap()
}

/// A repository whose `CLAUDE.md` is a link to `AGENTS.md`, with a suite in `tune/`.
fn project(cases: usize) -> Quiz {
    let quiz = Quiz::new(cases);
    quiz.write("AGENTS.md", "\u{feff}@docs/style.md\r\n");
    quiz.write("docs/style.md", &START.replace('\n', "\r\n"));
    quiz.write(
        ".agents/skills/sum/SKILL.md",
        "---\ndescription: Sums.\n---\nAdd.\n",
    );
    quiz.write(".agents/skills/sum/evals/evals.json", "zugzwang-4711");
    sh(&quiz, "mkdir ../parts; mv agent.sh rewrite.py cases.jsonl keys siftloop.yaml ../parts; rm -r instructions
        ln -s AGENTS.md CLAUDE.md; mkdir .claude; ln -s ../.agents/skills .claude/skills
        git init -q; git config user.name a; git config user.email a@b");
    quiz.ends(0, "init tune --from .");
    let written = quiz.read("tune/siftloop.yaml");
    assert!(written.contains("artifacts: \"..\"") && written.contains("apply: ask"));
    let own = quiz
        .read("../parts/siftloop.yaml")
        .replace("artifacts: instructions", "artifacts: ..\napply: ask");
    sh(&quiz, "cp -R ../parts/* tune/");
    quiz.write("tune/siftloop.yaml", &own);
    sh(&quiz, "git add -A; git commit -qm start");
    quiz
}

fn configure(quiz: &Quiz, more: &str) {
    quiz.write(
        "tune/siftloop.yaml",
        &format!("{}{more}\n", quiz.read("tune/siftloop.yaml")),
    );
}

/// Runs `script` as the agent on one case with these fields.
fn run(quiz: &Quiz, script: &str, mut case: Value, options: &str) -> Value {
    (case["id"], case["prompt"]) = (json!("q0"), json!("Go."));
    quiz.write("tune/cases.jsonl", &case.to_string());
    quiz.write("tune/agent.sh", &format!("#!/bin/sh\n{script}\n"));
    quiz.json(&format!("run --suite tune {options}"))
}

#[test]
fn the_real_files_change_only_on_apply_and_revert_restores_every_byte() {
    let quiz = project(24);
    configure(&quiz, "edit: [docs]");
    let summary = quiz.json("loop --suite tune");
    assert_eq!(
        (&summary["outcome"], &summary["applied"]),
        (&json!("proven"), &json!(false))
    );
    assert_eq!(sh(&quiz, "git status --porcelain -- . :!tune"), "");
    quiz.ends(0, "apply --commit --suite tune");
    assert_eq!(
        sh(&quiz, "git diff --name-only HEAD~ HEAD -- . :!tune"),
        "docs/style.md\n"
    );

    // A clone elsewhere reads its own files, and sees that the import has changed.
    sh(
        &quiz,
        "git clone -q . ../clone; git show HEAD~:docs/style.md > ../clone/docs/style.md",
    );
    quiz.ends(1, "regress --against HEAD --suite ../clone/tune");
    quiz.ends(0, "revert --suite tune");
    assert_eq!(sh(&quiz, "git diff HEAD~ -- . :!tune"), "");
}

#[test]
fn an_arm_takes_the_place_of_the_workspaces_own_instructions_and_is_no_part_of_the_patch() {
    for workspace in [json!(".."), json!({"repo": "..", "rev": "HEAD"})] {
        let quiz = project(1);
        quiz.write("../other/AGENTS.md", "The variant.\n");
        quiz.write("docs/style.md", "Uncommitted.\n");
        let script = "cat docs/style.md .claude/skills/sum/SKILL.md; grep -r --exclude=agent.sh zugzwang .; git status --porcelain -uall | grep -v style; echo 1 > new";
        let working = run(&quiz, script, json!({"workspace": workspace}), "");
        assert_eq!(
            working["report"],
            "Uncommitted.\n---\ndescription: Sums.\n---\nAdd.\n"
        );
        let patch = quiz.read(working["diff"].as_str().unwrap());
        assert!(
            patch.matches("diff --git").count() == 1 && patch.contains("b/new"),
            "{patch}"
        );

        let script = "cat AGENTS.md CLAUDE.md .agents/skills/*/*.md; git show HEAD:AGENTS.md; true";
        assert_eq!(
            run(
                &quiz,
                script,
                json!({"workspace": workspace}),
                "--artifacts ../other"
            )["report"],
            "The variant.\n"
        );
    }
}

#[test]
fn a_check_sees_the_agents_branch_and_commits() {
    let quiz = project(1);
    let check = r#"test "$(git log --format=%s -1) $(git branch --show-current)" = 'Add one topic' && git diff --quiet HEAD && test "$(git diff --name-only HEAD~)" = one"#;
    for (commit, passes) in [("git commit -qm 'Add one'", true), ("true", false)] {
        let script =
            format!("git checkout -qb topic; echo 1 > one; git add -A; {commit}; echo done");
        let ran = run(
            &quiz,
            &script,
            json!({"workspace": "..", "check": check}),
            "",
        );
        assert_eq!(ran["check"]["passed"], passes, "{ran}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_large_workspace_gives_the_same_patch_as_a_small_one_and_its_revisions_share_their_files() {
    let script = "echo 2 >> src/a; rm src/b; rm -r old gone; mkdir old new; echo 3 > old/d; echo 4 > new/e
        echo x > built; mv kept moved; git add -A; git commit -qm work; cat AGENTS.md > /dev/null && echo done";
    let check = "test -e moved/f && test ! -e old/c && test -z \"$(git status --porcelain)\"";
    let patches = [0, 5000].map(|files| {
        let quiz = project(1);
        for path in ["src/a", "src/b", "old/c", "gone/g", "kept/f"] {
            quiz.write(path, "1\n");
        }
        quiz.write(".gitignore", "built\n");
        (0..files).for_each(|index| quiz.write(&format!("bulk/{index}"), ""));
        let ran = run(
            &quiz,
            script,
            json!({"workspace": "..", "check": check}),
            "",
        );
        assert_eq!(ran["check"]["passed"], true, "{ran}");
        if files == 0 {
            quiz.write("src/a", "changed\n");
            run(&quiz, "echo done", json!({"workspace": ".."}), "");
            assert_eq!(
                sh(
                    &quiz,
                    "stat -c %h tune/.siftloop/workspaces/*/work/src/? | xargs"
                ),
                "1 2 1 2\n"
            );
        }
        quiz.read(ran["diff"].as_str().unwrap())
    });
    assert_eq!(patches[0].matches("diff --git").count(), 8);
    assert_eq!(patches[0], patches[1]);
}

#[test]
fn a_skill_that_can_never_load_stops_the_loop_before_it_spends() {
    let quiz = Quiz::new(6);
    quiz.write(
        "manual/SKILL.md",
        "---\ndescription: Ships.\ndisable-model-invocation: true\n---\nShip.\n",
    );
    quiz.write(
        "siftloop.yaml",
        "artifacts: manual\ncases: cases.jsonl\nkeys: keys\nagent: {kind: claude}\n",
    );
    assert!(
        said(&quiz.ends(2, "loop --max-usd 1 --yes"))
            .contains("can never load: it has `disable-model-invocation`")
    );
    quiz.write(
        "cases.jsonl",
        &quiz
            .read("cases.jsonl")
            .replace("Question", "/manual Question"),
    );
    assert!(said(&quiz.ends(2, "loop --max-usd 1 --yes")).contains("no credential"));
    assert!(!quiz.has_run());
}

#[test]
fn a_prompt_file_of_any_name_is_improved() {
    let quiz = Quiz::new(24);
    quiz.write("system.txt", START);
    quiz.write(
        "siftloop.yaml",
        &quiz
            .read("siftloop.yaml")
            .replace("instructions", "system.txt"),
    );
    assert_eq!(quiz.json("loop")["applied"], true);
    assert!(quiz.read("system.txt").contains("Handle apples."));
}

#[test]
fn a_change_to_the_live_file_is_never_passed_unseen() {
    let quiz = Quiz::new(24);
    quiz.configure(true, "live: live");
    sh(&quiz, "cp -R instructions live; cp -R instructions before");
    quiz.ends(0, "loop");
    quiz.ends(0, "regress --against instructions");
    quiz.write("live/CLAUDE.md", "Break things.\n");
    for command in ["regress --against instructions", "loop"] {
        assert!(said(&quiz.ends(2, command)).contains("live/CLAUDE.md changed"));
    }
    quiz.ends(1, "doctor");
}
