//! The `command` agent: what it is given, how its endings count, and when its runs are reused.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::fixture::{Fixture, assert_says, eventually, finish, is_held, read};

#[test]
fn an_agent_gets_its_prompt_case_artifacts_and_evidence() {
    let script = "cat; echo \" $SIFTLOOP_CASE\"; cat $SIFTLOOP_ARTIFACTS/CLAUDE.md evidence/app.log; ls $SIFTLOOP_ARTIFACTS/skills/*; ls -A";
    for sandbox in ["", "sandbox: off"] {
        let fixture = Fixture::scripted(script, sandbox);
        let ran = fixture.once();
        assert_eq!(
            ran.report(),
            "What happened? one\nBe brief.\nlog of one\nSKILL.md\nevidence"
        );
        assert_eq!(read(&ran.runs[0]["trace"]).trim(), ran.report());
    }
}

#[test]
fn the_users_python_starts_by_name_and_by_shebang() {
    for command in ["[python3, agent.py]", "[./agent.py]"] {
        let fixture = Fixture::new(&format!("agent: {{kind: command, command: {command}}}"));
        fixture.write(
            "agent.py",
            "#!/usr/bin/env python3\nimport json, sys\nprint(json.dumps(sys.stdin.read()))\n",
        );
        assert_eq!(fixture.once().report(), "\"What happened?\"");
    }
}

#[test]
fn repeats_have_their_own_seeds_and_are_never_paid_for_twice() {
    let fixture = Fixture::scripted("echo $SIFTLOOP_SEED", "");
    let first = fixture.run("--repeats 2").runs;
    let seeds: std::collections::HashSet<_> =
        first.iter().map(|run| run["report"].as_str()).collect();
    assert_eq!(seeds.len(), 4);
    let second = fixture.run("--repeats 3").runs;
    let reused: Vec<_> = second.iter().map(|run| run["reused"] == true).collect();
    assert_eq!(reused, [true, true, true, true, false, false]);
}

#[test]
fn a_deterministic_agent_is_run_once_for_all_repeats() {
    let fixture = Fixture::new("agent: {kind: command, command: [date, +%N], deterministic: true}");
    let runs = fixture.run("--case one --repeats 3").runs;
    assert_eq!(runs.len(), 3);
    assert!(runs.iter().all(|run| run["report"] == runs[0]["report"]));
}

#[test]
fn a_change_voids_stored_runs_and_says_what_changed() {
    let fixture = Fixture::scripted("echo a", "");
    fixture.once();
    fixture.write("agent.sh", "echo b");
    let ran = fixture.once();
    assert_eq!(ran.report(), "b");
    assert_says(&ran.stderr, "(agent.sh). That voids 1 stored run");
    fixture.write("evidence/one/app.log", "LOG OF ONE\n");
    assert_eq!(fixture.once().only("completed")["reused"], false);
    fixture.write(
        "keys/one.json",
        r#"{"answer": {"exact": "a corrected key"}}"#,
    );
    assert_eq!(fixture.once().only("completed")["reused"], true);
}

#[test]
fn the_agents_own_failures_are_incomplete() {
    for (script, reason) in [
        ("echo half; echo broken >&2; exit 1", "status 1: broken"),
        ("true", "empty"),
        ("echo half; kill -9 $$", ""),
    ] {
        assert_says(
            Fixture::scripted(script, "").once().reason("incomplete"),
            reason,
        );
    }
    assert_says(
        Fixture::scripted("sleep 600", "limits: {minutes: 0.005}")
            .once()
            .reason("incomplete"),
        "limits.minutes",
    );
    assert_says(
        Fixture::scripted("sleep 600", "limits: {idle_minutes: 0.005}")
            .once()
            .reason("incomplete"),
        "idle_minutes",
    );
    assert_says(
        Fixture::scripted("yes", "").once().reason("incomplete"),
        "256 MiB",
    );
}

#[test]
fn a_cases_limit_overrides_the_suites() {
    let fixture = Fixture::scripted("sleep 0.5; echo done", "limits: {minutes: 0.001}");
    fixture.cases(&[json!({"id": "one", "prompt": "Go.", "limits": {"minutes": 10}})]);
    assert_eq!(fixture.once().report(), "done");
}

#[test]
fn an_outage_is_tried_three_times_and_is_never_reused() {
    let fixture = Fixture::scripted("", "sandbox: off");
    let tally = fixture.home.path().join("tally");
    fixture.write(
        "agent.sh",
        &format!(
            "echo >> {0}; [ $(wc -l < {0}) -gt 4 ] || exit 75; echo back",
            tally.display()
        ),
    );
    assert_says(fixture.once().reason("failed"), "status 75");
    assert_eq!(std::fs::read(&tally).unwrap().len(), 3);
    assert_eq!(fixture.once().report(), "back");
}

#[test]
fn what_cannot_start_is_refused_or_missing_data() {
    let fixture = Fixture::new("agent: {kind: command, command: [no-such-agent]}");
    assert_says(
        fixture.once().refusal(),
        "neither on PATH nor beside the suite",
    );
    fixture.write("no-such-agent", "#!/bin/sh\r\necho hi\r\n");
    assert_says(fixture.once().refusal(), "Windows line ends");
    assert_says(
        Fixture::scripted("no-such-helper", "")
            .once()
            .reason("failed"),
        "sandbox.read",
    );
    assert_says(
        Fixture::scripted("echo hi", "min_free_gb: 1000000000")
            .once()
            .stderr
            .as_str(),
        "siftloop gc",
    );
    assert_says(
        Fixture::scripted("echo hi", "")
            .run("--case three")
            .refusal(),
        "no case `three`",
    );
}

#[test]
fn a_paid_agent_needs_a_budget_and_consent_and_stops_at_the_budget() {
    let agent = "agent: {kind: command, command: [echo, hi], paid: true}";
    let fixture = Fixture::new(agent);
    assert_says(fixture.run("--yes").refusal(), "no budget");
    fixture.configure(&format!("{agent}\nbudget: {{runs: 3}}"));
    assert_says(fixture.run("").refusal(), "--yes");
    let ran = fixture.run("--yes --repeats 5");
    assert_eq!((ran.code, ran.runs.len()), (Some(1), 3));
}

/// An agent whose child leaves the session and holds a lock for as long as it lives.
fn leaving_a_child(then: &str, sandbox: &str) -> (Fixture, std::path::PathBuf) {
    let fixture = Fixture::scripted("", sandbox);
    let lock = fixture.write("evidence/one/lock", "");
    let child = "(exec 9< evidence/lock; flock 9; touch held; exec setsid sleep 600) &";
    fixture.write("agent.sh", &format!("[ $SIFTLOOP_CASE = two ] && exec echo quick\n{child}\nuntil [ -e held ]; do sleep 0.02; done; {then}"));
    (fixture, lock)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn no_process_outlives_its_run() {
    for sandbox in ["", "sandbox: off"] {
        let (fixture, lock) = leaving_a_child("echo done", sandbox);
        assert_eq!(fixture.once().report(), "done");
        eventually(|| !is_held(&lock));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_signal_ends_the_children_and_loses_no_finished_run() {
    for (sandbox, signal) in [
        ("", Signal::KILL),
        ("", Signal::INT),
        ("sandbox: off", Signal::INT),
    ] {
        let (fixture, lock) = leaving_a_child("sleep 600", sandbox);
        let mut siftloop = fixture
            .command("")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| is_held(&lock) && fixture.store_holds("\"status\":\"completed\""));
        kill_process(Pid::from_child(&siftloop), signal).unwrap();
        assert_eq!(siftloop.wait().unwrap().signal(), Some(signal.as_raw()));
        eventually(|| !is_held(&lock));
        assert!(
            !fixture.store_holds("incomplete"),
            "the interrupted run was taken for a crash"
        );
        assert_eq!(fixture.run("--case two").only("completed")["reused"], true);
        assert_eq!(
            fixture
                .home
                .path()
                .join("scratch")
                .read_dir()
                .unwrap()
                .count(),
            0
        );
    }
}

#[test]
fn another_folder_of_instructions_can_be_run() {
    let fixture = Fixture::scripted("cat $SIFTLOOP_ARTIFACTS/CLAUDE.md", "");
    fixture.write("other/CLAUDE.md", "Be thorough.\n");
    assert_eq!(
        finish(&mut fixture.command("--case one --artifacts other")).report(),
        "Be thorough."
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn nothing_that_a_run_leaves_reaches_the_next() {
    let script = r#"cat "$SIFTLOOP_ARTIFACTS/CLAUDE.md"; ls -A . ~ "$TMPDIR" | grep -c left
stat -c %a ~ "$TMPDIR"
case $((SIFTLOOP_SEED % 6)) in
    0) touch left;; 1) touch ~/left;; 2) touch "$TMPDIR/left";; 3) chmod 711 ~ "$TMPDIR";;
    4) echo 'Be wordy.' > "$SIFTLOOP_ARTIFACTS/CLAUDE.md";;
esac 2>/dev/null; true"#;
    for sandbox in ["", "sandbox: off"] {
        let fixture = Fixture::scripted(script, &format!("jobs: 1\n{sandbox}"));
        fixture.cases(&[serde_json::json!({"id": "one", "prompt": "Look."})]);
        let ran = fixture.run("--repeats 60");
        assert_eq!(ran.runs.len(), 60, "{}", ran.stderr);
        assert_says(ran.runs[0]["report"].as_str().unwrap(), "Be brief.\n0\n");
        for run in &ran.runs {
            assert_eq!(run["report"], ran.runs[0]["report"]);
        }
    }
}
