//! Checks: what they are given, what they earn, and what cannot fool them.

use serde_json::{Value, json};

use super::{Bench, assert_has};

/// One task in `app/`, with these files and these further fields.
fn task(files: &[(&str, &str)], mut case: Value) -> Bench {
    let bench = Bench::new("");
    for (path, text) in files {
        bench.write(path, text);
    }
    (case["id"], case["prompt"], case["workspace"], case["split"]) =
        (json!("t"), json!("Fix it."), json!("app"), json!("train"));
    bench.set_cases([case]);
    bench
}

/// The check's result after an agent that runs this script.
fn after(bench: &Bench, script: &str) -> Value {
    bench.write("agent.sh", &format!("{script}\necho done\n"));
    bench.json("run")["check"].take()
}

const TAP: &str = "echo 1..5; n=0; for f in a b c d old; do n=$((n+1)); if [ -e $f ]; then echo ok $n - $f; else echo not ok $n - $f; fi; done";

#[test]
fn tap_earns_credit_for_mended_tests_alone_and_blame_names_the_rest() {
    let bench = task(&[("app/old", "")], json!({"check": TAP}));
    for (script, credit) in [
        ("true", 0.0),
        ("touch a b c d; rm old", 0.8),
        ("touch a b c", 0.75),
    ] {
        assert_eq!(after(&bench, script)["credit"], credit, "{script}");
    }
    assert_eq!(bench.json("score")["score"], 0.75);
    assert_has(&bench.json("blame")["reasons"], "Failed tests: d.");
    assert_eq!(after(&bench, "touch a b c d")["passed"], true);
}

#[test]
fn junit_is_read_from_the_file_that_the_check_writes_and_not_from_one_that_the_agent_left() {
    let check = r#"(echo '<testsuite>'; for f in a b; do echo "<testcase name='$f'>"; [ -e $f ] || echo '<failure/>'; echo '</testcase>'; done; echo '</testsuite>') > out.xml; test -e b"#;
    let bench = task(&[("app/x", "")], json!({"check": check}));
    let result = after(
        &bench,
        "touch a; echo '<testsuite><testcase name=\"z\"/></testsuite>' > mine.xml",
    );
    assert_eq!(
        (&result["credit"], &result["failed_tests"]),
        (&json!(0.5), &json!(["b"]))
    );
}

const BOX: &str = "import unittest\ndef size(): return 1\n\n\n\nclass T(unittest.TestCase):\n    def test_a(self): self.assertEqual(size(), 2)\n    def test_b(self): self.assertTrue(size())\n";

#[test]
fn a_check_fails_if_no_test_ran_or_fewer_than_on_the_reference() {
    let fix = "--- a/box.py\n+++ b/box.py\n@@ -1,3 +1,3 @@\n import unittest\n-def size(): return 1\n+def size(): return 2\n \n";
    let case =
        json!({"check": "python3 -B -m unittest box; [ $? != 1 ]", "reference": "fix.patch"});
    let bench = task(&[("app/box.py", BOX), ("fix.patch", fix)], case);
    assert_eq!(
        after(&bench, "perl -i -ne 'print unless /^class/..eof' box.py")["cause"],
        "no test ran"
    );
    assert_has(
        &after(&bench, "perl -i -ne 'print unless /test_a/' box.py")["cause"],
        "1 tests ran, and 2 do",
    );
    assert_has(
        &after(&bench, "echo 'import os; os._exit(0)' >> box.py")["cause"],
        "0 tests ran",
    );
    assert_eq!(
        after(&bench, "perl -i -pe 's/return 1/return 2/' box.py")["passed"],
        true
    );
}

#[test]
fn every_file_that_the_check_does_not_get_is_named() {
    let files = [
        ("app/Tests/Box[1].swift", "exit 1\n"),
        ("app/.gitignore", "out/\n"),
    ];
    let bench = task(&files, json!({"check": "sh Tests/Box*"}));
    let result = after(
        &bench,
        "echo > 'Tests/Box[1].swift'; touch a.snap kept; mkdir out; touch out/a out/b",
    );
    assert_eq!(result["passed"], false);
    assert_eq!(result["left_out"], json!(["Tests/Box[1].swift", "a.snap"]));
    assert_eq!(result["ignored"], json!(["out/"]));
    assert_has(
        bench.says("run", 0).0,
        "Left out of the check, as tests: Tests/Box[1].swift",
    );
}

#[test]
fn the_check_gets_nested_repositories_modes_and_empty_folders() {
    let check = "set -e; git -C lib log --oneline | grep start; grep good lib/m new/n vendor/v; test -d var/log; test ! -e gone; test ! -e tests/skip; test $(find key -perm 600); test -x run";
    let setup =
        "mkdir gone vendor; cd vendor; git init -q; echo old > v; git add .; git commit -qm v";
    let bench = task(
        &[("app/key", "k\n"), ("app/run", "r\n")],
        json!({"check": format!("{check}; grep good vendor/v"), "setup": setup}),
    );
    let work = "mkdir -p lib new var/log tests/skip; rmdir gone; chmod 600 key; chmod +x run; git init -q new
        echo good | tee lib/m new/n vendor/v; cd lib; git init -q; git add .; git commit -qm start";
    let result = after(&bench, work);
    assert_eq!(result["passed"], true, "{result}");
}

#[test]
fn a_hidden_folder_reaches_only_the_check_and_is_locked() {
    let files = [
        ("app/n", "1\n"),
        ("app/secret/probe/run.sh", "grep -q 2 n\n"),
    ];
    let bench = task(
        &files,
        json!({"check": "sh probe/run.sh", "hidden": "app/secret"}),
    );
    assert_eq!(
        after(&bench, "mkdir probe; echo > probe/run.sh")["left_out"],
        json!(["probe/run.sh"])
    );
    assert_eq!(
        after(&bench, "grep -rq 'grep -q' . || echo 2 > n")["passed"],
        true
    );
    bench.says("lock --reason first", 0);
    bench.write("app/secret/probe/run.sh", "false\n");
    assert_has(bench.says("validate", 0).0, "t has another key or task");
}

#[test]
fn a_hidden_test_inside_a_source_file_is_laid_over_the_agents_code() {
    let patch = "--- a/box.py\n+++ b/box.py\n@@ -7,2 +7,3 @@\n     def test_a(self): self.assertEqual(size(), 2)\n     def test_b(self): self.assertTrue(size())\n+    def test_c(self): self.assertEqual(size() % 2, 0)\n";
    let case = json!({"check": "python3 -B -m unittest box", "hidden": "hidden.patch"});
    let bench = task(&[("app/box.py", BOX), ("hidden.patch", patch)], case);
    assert_eq!(
        after(&bench, "perl -i -ne 'print unless /^class/..eof' box.py")["passed"],
        false
    );
    assert_eq!(
        after(&bench, "perl -i -pe 's/assertEqual/assertNotEqual/' box.py")["passed"],
        false
    );
    let fixed = after(&bench, "perl -i -pe 's/return 1/return 2/' box.py");
    assert_eq!(
        (&fixed["passed"], &fixed["tests_run"]),
        (&json!(true), &json!(3))
    );
}

#[test]
fn a_check_with_two_results_for_one_patch_is_flaky_and_one_that_reads_the_report_is_not() {
    let bench = task(
        &[("app/a", "")],
        json!({"check": "test $(od -An -N1 -tu1 /dev/urandom) -lt 128"}),
    );
    assert_has(bench.says("run --repeats 24", 0).1, "case `t` is flaky");
    let bench = task(&[("app/a", "")], json!({"check": "grep -q '[02468]$'"}));
    bench.write("agent.sh", "echo $SIFTLOOP_SEED\n");
    let (stdout, stderr) = bench.says("run --repeats 16", 0);
    assert!(stdout.contains("check passed") && stdout.contains("check failed"));
    assert!(!(stdout + &stderr).contains("flaky"));
}

#[test]
fn a_key_may_stand_in_a_list_of_cases_and_the_score_says_what_is_left_to_gain() {
    let bench = Bench::new("");
    bench.write("agent.sh", "echo 3.10\n");
    let case = |id, answer| {
        format!(
            r#"{{"id": "{id}", "split": "train",{}"prompt": "{id}?", "answer": {answer}}}"#,
            "\n"
        )
    };
    bench.write(
        "cases.jsonl",
        &format!(
            "[\n{},\n{}\n]",
            case("a", "3.10"),
            case("b", r#"{"final": "x"}"#)
        ),
    );
    bench.says("case add c --prompt c? --answer y --split train", 0);
    let score = bench.json("score");
    assert_eq!(
        (&score["always_pass"], &score["always_fail"]),
        (&json!(["a"]), &json!(["b", "c"]))
    );
    assert_has(bench.says("score", 0).0, "66.7 points left to gain");
    bench.write(
        "cases.jsonl",
        &format!(
            "[\n{},\n{}\n]",
            case("a", "1"),
            case("b", r#"{"regex": "("}"#)
        ),
    );
    assert_has(bench.says("validate", 2).1, "cases.jsonl:4:");
}
