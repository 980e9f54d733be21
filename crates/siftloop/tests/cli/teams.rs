//! Several clones of one suite, each with its own signer and none with the others' store.

use orchestrator::patch::{self, Direction};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use suite::Artifacts;

use crate::quiz::{NOISY_AGENT, Quiz, START, said};

const WORDS: &str = r#"git() { command git -c user.name=t -c user.email=t@example.org "$@"; }
save() { git add -A; git commit -qm work; }
"#;
const FILE: &str = "instructions/CLAUDE.md";

impl Quiz {
    #[track_caller]
    fn shell(&self, script: &str) {
        let output = self
            .program("sh")
            .args(["-ec", &format!("{WORDS}{script}")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}\n{}", said(&output));
    }

    /// Commits all, and gives a clone whose user has joined the signers.
    fn cloned(&self, options: &str) -> Self {
        self.shell("git init -qb main; save || true");
        let clone = Self::new(0);
        std::fs::remove_dir_all(clone.root()).unwrap();
        self.shell(&format!(
            "git clone -q {options} . '{}'",
            clone.root().display()
        ));
        clone.json("ledger join");
        clone
    }

    fn pull(&self, other: &Self) {
        other.shell("save || true");
        let other = other.root();
        self.shell(&format!(
            "save || true; git fetch -q '{}'; ! git merge FETCH_HEAD",
            other.display()
        ));
    }

    #[track_caller]
    fn refuses(&self, words: &str, remedy: &str) {
        let before = self.instructions();
        let refusal = said(&self.ends(1, words));
        assert!(refusal.contains(remedy), "{refusal}");
        assert_eq!(self.instructions(), before);
    }
}

/// A noisy agent's loop mixes its edits, and the other's builds each on the last.
fn asking(is_noisy: bool) -> Quiz {
    let quiz = Quiz::new(36);
    quiz.configure(!is_noisy, "apply: ask\nedit: [CLAUDE.md]");
    quiz.rewrite_with("print(content + f'Handle {topic}.')");
    quiz.write("instructions/skills/other/SKILL.md", "As it was.\n");
    if is_noisy {
        quiz.write("agent.sh", NOISY_AGENT);
    }
    quiz
}

#[test]
fn two_clones_each_run_a_loop_and_the_merged_ledger_verifies_against_both() {
    let ann = asking(false);
    ann.json("lock");
    let bob = ann.cloned("");
    bob.rewrite_with("print(content + f'Handle {topic} well.')");
    // At the same time, so that their rows are mixed.
    let results = std::thread::scope(|scope| {
        [&ann, &bob]
            .map(|it| scope.spawn(|| it.json("loop")))
            .map(|it| it.join().unwrap())
    });
    assert!(
        results
            .iter()
            .all(|it| it["outcome"] == "proven" && it["held_out_uses"] == 1)
    );
    ann.pull(&bob);
    assert!(said(&ann.ends(2, "loop")).contains("siftloop ledger merge"));
    let merged = ann.json("ledger merge");
    assert_eq!(
        (
            &merged["loops"],
            &merged["held_out_uses"],
            &merged["error_rate_spent"]
        ),
        (&json!(["proven", "proven"]), &json!(2), &json!(0.1))
    );
    ann.shell("git commit -qm merge");
    for parent in ["HEAD^1", "HEAD^2"] {
        ann.json(&format!("ledger verify --thorough --against {parent}"));
    }
    ann.shell(&format!(
        "cp -Rn '{}/.siftloop' . || true",
        bob.root().display()
    ));
    assert_eq!(ann.json("ledger verify --replay")["replayed"], true);

    // A third person takes both results from the ledger alone.
    let cy = ann.cloned("");
    assert_eq!(cy.json("apply --loop 1")["outcome"], "proven");
    cy.refuses("apply --loop 2", "apply --merge");
    assert_eq!(cy.json("apply --loop 2 --merge")["outcome"], "unproven");
    assert_eq!(cy.instructions().matches("Handle").count(), 6);
    assert_eq!(cy.json("apply --loop 2 --merge")["changes"], json!([]));
    let di = cy.cloned("");
    di.json("revert");
    di.json("revert");
    assert_eq!(di.instructions(), START);
    assert_eq!(
        di.json("loop")["held_out_uses"].as_u64(),
        Some(2),
        "a verdict stands"
    );
    di.rewrite_with("print(content + f'Handle {topic}, please.')");
    assert_eq!(di.json("loop")["held_out_uses"], 3);
    assert_eq!(di.rows("claim")[2]["attempt"], 3);
}

#[test]
fn a_fresh_clone_applies_and_reverts_a_result_whatever_its_line_ends_and_other_files() {
    for is_noisy in [false, true] {
        let ann = asking(is_noisy);
        let start = format!(
            "# Quiz\n\nUse ghp_{}.\nAnswer briefly.\n",
            "a1B2c3".repeat(6)
        );
        ann.write(FILE, &start);
        let candidate = ann.json("loop")["candidate"].as_str().unwrap().to_owned();
        let proven = ann.read(format!("{candidate}/CLAUDE.md"));
        assert!(!ann.read("ledger/ledger.jsonl").contains("a1B2c3"));
        for (options, end) in [("", "\n"), ("-c core.autocrlf=true", "\r\n")] {
            for other in ["As it was.\n", "Edited since.\n"] {
                let bob = ann.cloned(options);
                bob.write("instructions/skills/other/SKILL.md", other);
                assert_eq!(bob.json("apply")["outcome"], "proven");
                assert_eq!(bob.instructions(), proven.replace('\n', end));
                assert_eq!(bob.json("apply")["changes"], json!([]));
                let cy = bob.cloned(options);
                cy.write("instructions/skills/other/SKILL.md", "And again.\n");
                cy.json("revert");
                assert_eq!(cy.instructions(), start.replace('\n', end));
                cy.refuses("revert", "No applied result");
            }
        }
    }
}

#[test]
fn a_fresh_clone_takes_some_edits_and_never_writes_over_one_by_hand_unasked() {
    let ann = asking(false);
    ann.json("loop");
    let added = |lap: usize| {
        let diff = ann.rows("lap")[lap - 1]["diff"]
            .as_str()
            .unwrap()
            .to_owned();
        diff.rsplit('+').next().unwrap().to_owned()
    };
    let bob = ann.cloned("");
    assert_eq!(bob.json("apply --only 1,3")["outcome"], "unproven");
    assert_eq!(bob.instructions(), [START, &added(1), &added(3)].concat());

    let cy = bob.cloned("");
    cy.write(FILE, &format!("Mine.\n{}", cy.instructions()));
    cy.refuses("revert", "revert --merge");
    let by_hand = cy.instructions();
    for clone in [&bob, &cy] {
        clone.write(FILE, &by_hand.replace("Handle", "Always handle"));
    }
    bob.refuses("revert --merge", "The same lines of CLAUDE.md were edited");
    cy.refuses("revert --merge", "does not have the lines");
    cy.write(FILE, &by_hand);
    cy.json("revert --merge");
    assert_eq!(cy.instructions(), format!("Mine.\n{START}"));
    cy.refuses("apply", "apply --merge");
    assert_eq!(cy.json("apply --merge")["outcome"], "unproven");

    let di = ann.cloned("");
    di.write("answers", "n\ny\nn\n");
    let answers = std::fs::File::open(di.root().join("answers")).unwrap();
    let shown = said(
        &di.command("apply --review")
            .stdin(answers)
            .output()
            .unwrap(),
    );
    for words in [
        "Its gain on train cases is +",
        "written for the failures of q",
        "Apply this edit?",
    ] {
        assert_eq!(shown.matches(words).count(), 3, "{shown}");
    }
    assert_eq!(di.instructions(), [START, &added(2)].concat());
}

#[test]
fn each_branch_may_certify_one_loop_and_a_loop_begun_meanwhile_keeps_its_own_rows() {
    let ann = asking(false);
    ann.json("loop --propose");
    let [bob, cy] = [ann.cloned(""), ann.cloned("")];
    ann.rewrite_with("print(content + f'Handle {topic} well.')");
    ann.json("loop --propose --fresh");
    assert_eq!(bob.json("certify")["outcome"], "proven");
    cy.write("agent.sh", "#!/bin/sh\necho No idea.\n");
    cy.command("certify").output().unwrap();
    cy.shell("git checkout agent.sh");
    bob.pull(&cy);
    bob.json("ledger merge");
    bob.shell("git commit -qm merge");
    ann.pull(&bob);
    let merged = ann.json("ledger merge");
    assert_eq!(
        merged["loops"],
        json!(["proven", "unproven", "unproven"]),
        "{merged}"
    );
    assert_eq!(merged["held_out_uses"], 2);
}

#[test]
fn two_branches_that_go_on_with_one_loop_make_two_loops() {
    let ann = asking(false);
    ann.json("loop --propose");
    let bob = ann.cloned("");
    for clone in [&ann, &bob] {
        assert_eq!(clone.json("certify")["outcome"], "proven");
        clone.json("apply");
    }
    ann.pull(&bob);
    let merged = ann.json("ledger merge");
    assert_eq!(
        (&merged["loops"], &merged["held_out_uses"]),
        (&json!(["proven", "proven"]), &json!(2))
    );
    ann.json("revert");
    assert_eq!(ann.instructions(), START);
    ann.refuses("revert", "No applied result");
}

#[test]
fn an_interrupted_loop_is_not_resumed_in_a_clone_that_lacks_its_runs() {
    let ann = asking(false);
    let helpless = "print(content + 'Try harder.')";
    ann.rewrite_with(&format!(
        "sys.exit(75) if request['rejected'] else {helpless}"
    ));
    ann.ends(3, "loop");
    let bob = ann.cloned("");
    bob.rewrite_with("print(content + f'Handle {topic}.')");
    assert_eq!(bob.json("loop")["outcome"], "proven");
    assert_eq!((bob.rows("start").len(), bob.rows("resume").len()), (2, 0));
}

#[test]
fn a_conflict_in_the_lock_keeps_both_sides_cases_and_what_either_trained_on() {
    let ann = Quiz::new(6);
    ann.json("lock");
    let bob = ann.cloned("-c core.autocrlf=true");
    let case = |id: &str, split: Option<&str>| {
        let line = json!({"id": id, "prompt": format!("Is {id} so?"), "answer": {"contains": "so"}, "split": split});
        format!("{line}\n")
    };
    let old = ann.read("cases.jsonl");
    for (clone, own, shared) in [(&ann, "ann", "holdout"), (&bob, "bob", "train")] {
        clone.write(
            "cases.jsonl",
            &[
                &*old,
                &case(own, Some("holdout")),
                &case("both", Some(shared)),
            ]
            .concat(),
        );
        clone.json("lock --reason more");
    }
    ann.pull(&bob);
    ann.write(
        "cases.jsonl",
        &(old + &["ann", "bob", "both"].map(|id| case(id, None)).concat()),
    );
    assert!(said(&ann.ends(2, "lock --reason merged")).contains("siftloop ledger merge"));
    assert_eq!(ann.json("ledger merge")["lock_merged"], true);
    ann.json("lock --reason merged");
    let lock: serde_json::Value = serde_json::from_str(&ann.read("cases.lock.json")).unwrap();
    assert_eq!(
        ["ann", "bob", "both"].map(|id| lock["cases"][id]["split"].clone()),
        ["holdout", "holdout", "train"]
    );
}

#[test]
fn any_diff_of_the_instructions_can_be_applied_and_undone() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let lines = [
        "a\n",
        "b\n",
        "\n",
        "-- a/x\n",
        "++ b/x\n",
        "@@ -1 +1 @@\n",
        "\\ é\n",
        "end",
    ];
    for _ in 0..500 {
        let [old, new] = [0; 2].map(|_| {
            ["CLAUDE.md", "a b.md"]
                .iter()
                .fold(Artifacts::default(), |files, path| {
                    let count = random.random_range(0..14);
                    match String::from_iter((0..count).map(|_| *lines.choose(&mut random).unwrap()))
                    {
                        text if text.is_empty() => files,
                        text => files.with_text(path, &text),
                    }
                })
        });
        let diff = old.diff(&new);
        if old != new {
            assert_eq!(
                patch::apply(&old, &diff, Direction::Forward).ok(),
                Some(new.clone()),
                "{diff}"
            );
            assert_eq!(
                patch::apply(&new, &diff, Direction::Back).ok(),
                Some(old),
                "{diff}"
            );
        }
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_of_format_1_merge_and_their_results_are_undone_and_applied_in_a_fresh_clone() {
    for suite in ["general", "forensic"] {
        let origin = Quiz::new(0);
        let archive = testkit::samples().join("released/113c2ba.tar.xz");
        origin.shell(&format!(
            "rm -r ./*; tar xf '{}' --strip-components 2 released/{suite}; rm -f dataset/.gitignore dataset/*/.gitignore",
            archive.display()
        ));
        let released = origin.read("ledger/ledger.jsonl");
        let [ann, bob] = [origin.cloned(""), origin.cloned("-c core.autocrlf=true")];
        for clone in [&ann, &bob] {
            // The one was applied and the other was not.
            let [first, second] = if suite == "general" {
                ["revert", "apply"]
            } else {
                ["apply", "revert"]
            };
            clone.json(first);
            clone.shell("if git diff --quiet -- . ':!ledger'; then exit 1; fi");
            clone.json(second);
            clone.shell("git diff --quiet -- . ':!ledger'");
        }
        ann.pull(&bob);
        ann.json("ledger merge");
        ann.shell("git commit -qm merge");
        ann.json("ledger verify --thorough --against HEAD^1");
        ann.json("ledger verify --against HEAD^1 --against HEAD^2");
        assert!(ann.read("ledger/ledger.jsonl").starts_with(&released));
        ann.json(if suite == "general" {
            "revert"
        } else {
            "apply"
        });
    }
}
