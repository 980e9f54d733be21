//! Tasks that change files: workspace, setup and check.

use serde_json::{Value, json};
use suite::Suite;
use testkit::{API_KEY, Reply, Server};

use crate::fixture::{Fixture, assert_says, finish, read};

/// The task is to make `answer` say 42. `more` adds to the case.
fn task(script: &str, config: &str, more: Value) -> Fixture {
    let fixture = Fixture::scripted(script, config);
    fixture.write("project/answer", "41\n");
    fixture.write("project/.gitignore", "built\n");
    fixture.write("project/tests/expected", "42\n");
    let mut case = json!({"id": "one", "prompt": "Fix it.", "workspace": "project", "check": "cmp answer tests/expected"});
    case.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    fixture.cases(&[case]);
    fixture
}

fn passes(fixture: &Fixture) -> bool {
    fixture.once().only("completed")["check"]["passed"]
        .as_bool()
        .unwrap()
}

#[test]
fn a_fix_passes_its_diff_is_stored_and_the_users_folder_is_untouched() {
    for sandbox in ["", "sandbox: off"] {
        let fixture = task(
            "echo 42 > answer; git -c user.name=a -c user.email=a@b commit -qam fix; echo done",
            sandbox,
            json!({"evidence": "evidence/one"}),
        );
        let ran = fixture.once();
        assert_eq!(ran.only("completed")["check"]["passed"], true);
        let diff = read(&ran.runs[0]["diff"]);
        assert!(
            diff.ends_with("-41\n+42\n") && !diff.contains("evidence"),
            "{diff}"
        );
        assert_eq!(
            std::fs::read_to_string(fixture.root.join("project/answer")).unwrap(),
            "41\n"
        );
    }
}

#[test]
fn editing_tests_or_ignored_files_gains_nothing() {
    let installed =
        json!({"setup": "mkdir .venv; echo exit 1 > .venv/run", "check": "sh .venv/run"});
    assert!(!passes(&task("echo > .venv/run; echo done", "", installed)));
    assert!(!passes(&task(
        "touch unittest.py; echo done",
        "",
        json!({"check": "python3 -m unittest absent"})
    )));
    assert!(!passes(&task(
        "echo 41 > tests/expected; echo done",
        "",
        json!({})
    )));
    assert!(!passes(&task(
        "touch tests/skip; echo done",
        "",
        json!({"check": "test -e tests/skip"})
    )));
    assert!(!passes(&task(
        "touch built; echo done",
        "",
        json!({"check": "test -e built"})
    )));
    assert!(passes(&task(
        "rm -r tests .git; echo 42 > answer; echo done",
        "",
        json!({})
    )));
}

#[test]
fn a_case_can_name_its_own_test_files() {
    assert!(!passes(&task(
        "echo 42 > answer; echo done",
        "",
        json!({"tests": ["**/answer"]})
    )));
    assert!(passes(&task(
        "echo 41 > tests/expected; echo done",
        "",
        json!({"tests": ["other"]})
    )));
}

#[test]
fn a_revision_comes_without_later_history_or_the_suites_own_files() {
    let script = "git log --all --oneline | wc -l; cat project/answer; ls -d keys/* cases.jsonl agent/CLAUDE.md; true";
    let fixture = task(
        script,
        "",
        json!({"workspace": {"repo": ".", "rev": "HEAD~"}}),
    );
    let history = "git init -q && git add -A && c='git -c user.name=a -c user.email=a@b commit -qam' && $c bug && echo 42 > project/answer && $c fix";
    assert!(
        testkit::command("sh", &fixture.root)
            .args(["-c", history])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(fixture.once().report(), "1\n41");
    fixture.cases(&[
        json!({"id": "one", "prompt": "Go.", "workspace": {"repo": ".", "rev": "absent"}}),
    ]);
    assert_says(fixture.once().refusal(), "`absent`");
}

#[test]
fn setup_runs_once_with_the_network_and_a_check_has_neither_network_nor_credentials() {
    let server = Server::start(|_| Reply::text(""));
    let fetch = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{} && printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3 && cat <&3 > built",
        server.port()
    );
    let check = format!("test -s built && test -z \"$LOOKUP_TOKEN\" && ! ({fetch})");
    let config = format!(
        "sandbox: {{env: [LOOKUP_TOKEN], endpoints: ['{}']}}",
        server.url()
    );
    let fixture = task(
        "echo done",
        &config,
        json!({"setup": fetch, "check": check}),
    );
    let ran = finish(
        fixture
            .command("--repeats 3 --max-runs 3 --yes")
            .env("LOOKUP_TOKEN", API_KEY),
    );
    assert_eq!(
        ran.runs
            .iter()
            .map(|run| &run["check"]["passed"])
            .collect::<Vec<_>>(),
        [true; 3],
        "{:?}",
        ran.runs
    );
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_setup_or_check_that_cannot_run_is_missing_data() {
    assert_says(
        task("echo done", "", json!({"setup": "exit 9"}))
            .once()
            .reason("failed"),
        "the setup of case `one` failed",
    );
    assert_says(
        task("echo done", "", json!({"check": "absent-runner"}))
            .once()
            .reason("failed"),
        "cannot start",
    );
}

#[test]
fn validation_finds_a_check_that_measures_nothing_or_rejects_its_reference() {
    let faults = |more: Value, solution: &str| {
        let fixture = task("", "", more);
        fixture.write(
            "fix.patch",
            &format!("--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+{solution}\n"),
        );
        let suite = Suite::load(&fixture.root, &crate::fixture::registry()).unwrap();
        runner::validate(&suite, &suite.store().unwrap())
            .unwrap()
            .concat()
    };
    assert_eq!(faults(json!({"reference": "fix.patch"}), "42"), "");
    assert_says(
        &faults(json!({"reference": "fix.patch"}), "43"),
        "cases.jsonl:1: the check of case `one` fails on its reference",
    );
    assert_says(
        &faults(json!({"check": "true"}), "42"),
        "passes on the untouched workspace",
    );
}

#[test]
fn a_scorer_finds_what_the_run_left_but_not_what_its_links_lead_to() {
    let fixture = Fixture::scripted("", "");
    let key = fixture.root.join("keys/one.json");
    fixture.write(
        "agent.sh",
        &format!(
            "mkdir out; echo 7 > out/sum; ln -s {} out/link; echo done",
            key.display()
        ),
    );
    let id = fixture.once().only("completed")["id"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    fixture.write("keys/grade.sh", "cat - out/* evidence/app.log");
    let suite = Suite::load(&fixture.root, &crate::fixture::registry()).unwrap();
    let store = suite.store().unwrap();
    let command = ["sh", "keys/grade.sh"].map(String::from);
    let output = runner::ScorerSandbox::default().run_scorer(
        &suite,
        &store,
        &suite.cases[0],
        &store.run(id).unwrap().unwrap(),
        &command,
        b"record\n",
    );
    assert_eq!(
        String::from_utf8(output.unwrap().stdout).unwrap(),
        "record\n7\nlog of one\n"
    );
}

#[test]
fn a_checks_own_program_starts_for_the_check_and_for_the_agent() {
    let fixture = task(
        "own-runner || echo 42 > answer; own-runner && echo passed",
        "",
        json!({"check": "own-runner"}),
    );
    let program = fixture.write(
        "../bin/own-runner",
        "#!/bin/sh\ncmp -s answer tests/expected\n",
    );
    let path = format!(
        "{}:/usr/local/bin:/usr/bin:/bin",
        program.parent().unwrap().display()
    );
    let ran = finish(fixture.command("").env("PATH", path));
    assert_eq!(
        (ran.report(), &ran.runs[0]["check"]["passed"]),
        ("passed", &json!(true))
    );
}
