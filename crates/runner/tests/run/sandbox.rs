//! Each boundary of the sandbox, tried by a `command` agent on files and servers of the test's own.

use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;

use serde_json::json;
use testkit::{API_KEY, Reply, Server};

use crate::fixture::{Fixture, assert_says, finish};

const FETCH: &str = r#"import os, sys, urllib.request
headers = {"authorization": "Bearer " + os.environ.get("MODEL_KEY", "")}
for address in sys.argv[1:]:
    try:
        urllib.request.urlopen(urllib.request.Request(address, None, headers), timeout=60).read()
        print("reached")
    except OSError:
        print("closed")
"#;

#[test]
fn secrets_stay_hidden_under_a_path_that_is_opened() {
    for opened in [
        "[]",
        "[.]",
        "[/]",
        "[.., ., keys, evidence, evidence/two, ledger]",
    ] {
        let fixture = Fixture::scripted("", &format!("sandbox: {{read: {opened}}}"));
        let secrets = [
            fixture.write("scorers/rules.yaml", "secret"),
            fixture.write("ledger/ledger.jsonl", "secret"),
            fixture.write(".git/config", "secret"),
            fixture.write("../.config/siftloop/signing-key", "secret"),
            fixture.write("../diary.txt", "secret"),
        ];
        let more = [
            "keys/one.json",
            "cases.jsonl",
            "evidence/two/app.log",
            ".siftloop/version",
            "agent/CLAUDE.md",
            "notes.txt",
        ];
        let paths = secrets
            .into_iter()
            .chain(more.map(|path| fixture.root.join(path)));
        fixture.write("notes.txt", "public\n");
        fixture.write(
            "agent.sh",
            &(paths
                .map(|path| format!("cat {}\n", path.display()))
                .collect::<String>()
                + "echo end"),
        );
        // The suite lies in the home folder, which only a path inside it opens.
        let expected = if !opened.contains('.') {
            "end"
        } else {
            "public\nend"
        };
        assert_eq!(fixture.once().report(), expected, "with {opened}");
    }
}

#[test]
fn keys_inside_the_evidence_are_hidden_too() {
    let fixture = Fixture::scripted("cat evidence/keys/one.json; cat evidence/notes", "");
    fixture.write("siftloop.yaml", "artifacts: agent\ncases: cases.jsonl\nkeys: data/keys\nagent: {kind: command, command: [bash, agent.sh]}\n");
    fixture.write("data/keys/one.json", r#"{"answer": {"exact": "x"}}"#);
    fixture.write("data/notes", "public");
    fixture.cases(&[json!({"id": "one", "prompt": "Go.", "evidence": "data"})]);
    assert_eq!(fixture.once().report(), "public");
}

#[test]
fn evidence_and_instructions_are_read_only() {
    let script = "for file in evidence/app.log evidence/new $SIFTLOOP_ARTIFACTS/CLAUDE.md $0 own; do echo x >> $file && echo $file; done";
    for evidence in ["evidence/one", "evidence/one/app.log"] {
        let fixture = Fixture::scripted(script, "");
        fixture.cases(&[json!({"id": "one", "prompt": "Go.", "evidence": evidence})]);
        assert_eq!(fixture.once().report(), "own");
    }
}

#[test]
fn a_run_leaves_nothing_for_the_next() {
    let fixture = Fixture::scripted(
        "cat ~/note /tmp/note note; echo seen | tee ~/note /tmp/note note",
        "jobs: 1",
    );
    let runs = fixture.run("--repeats 2").runs;
    assert_eq!(
        runs.iter()
            .map(|run| run["report"].as_str().unwrap().trim())
            .collect::<Vec<_>>(),
        ["seen"; 4]
    );
}

#[test]
fn a_link_in_the_evidence_is_followed_only_to_what_is_opened() {
    let fixture = Fixture::scripted("cat evidence/image evidence/answer; true", "");
    symlink(
        fixture.write("../images/disk.raw", "sectors"),
        fixture.root.join("evidence/one/image"),
    )
    .unwrap();
    symlink(
        fixture.root.join("keys/one.json"),
        fixture.root.join("evidence/one/answer"),
    )
    .unwrap();
    assert_says(fixture.once().refusal(), "add that path to `sandbox.read`");
    fixture.configure(
        "agent: {kind: command, command: [bash, agent.sh]}\nsandbox: {read: [../images]}",
    );
    assert_eq!(fixture.once().report(), "sectors");
}

#[test]
fn a_cache_is_writable_and_its_writes_are_discarded() {
    let script = "echo new >> ~/.cache/symbols/index; cat ~/.cache/symbols/index";
    let fixture = Fixture::scripted(script, "sandbox: {cache: [~/.cache/symbols]}");
    let index = fixture.write("../.cache/symbols/index", "old\n");
    assert_eq!(fixture.once().report(), "old\nnew");
    assert_eq!(std::fs::read_to_string(index).unwrap(), "old\n");
}

#[test]
fn only_a_named_endpoint_can_be_reached() {
    let [named, other] = [(); 2].map(|()| Server::start(|_| Reply::text("")));
    let agent = format!(
        "agent: {{kind: command, command: [python3, fetch.py, '{}', '{}']}}",
        named.url(),
        other.url()
    );
    let fixture = Fixture::new(&agent);
    fixture.write("fetch.py", FETCH);
    assert_eq!(fixture.once().report(), "closed\nclosed");
    fixture.configure(&format!(
        "{agent}\nsandbox: {{endpoints: ['{}']}}",
        named.url()
    ));
    assert_eq!(fixture.once().report(), "reached\nclosed");
    assert!(other.requests().is_empty());
}

#[test]
fn a_commands_model_gets_the_key_and_the_command_does_not() {
    let server = Server::start(|_| Reply::text(""));
    let model = format!(
        "base_url: '{}/v1', api_key_env: MODEL_KEY, paid: false",
        server.url()
    );
    let fixture = Fixture::new(&format!(
        "agent: {{kind: command, command: [bash, agent.sh, fetch.py], {model}}}"
    ));
    fixture.write("fetch.py", FETCH);
    fixture.write(
        "agent.sh",
        "python3 $1 $SIFTLOOP_BASE_URL/chat; echo $MODEL_KEY",
    );
    let ran = finish(fixture.command("--case one").env("MODEL_KEY", API_KEY));
    assert!(
        ran.report().starts_with("reached\nheld-by-siftloop-"),
        "{}",
        ran.report()
    );
    let request = &server.requests()[0];
    assert_eq!(
        (&*request.path, &request.headers["authorization"]),
        ("/v1/chat", &format!("Bearer {API_KEY}"))
    );
}

#[test]
fn only_named_variables_pass_and_a_credential_among_them_is_masked() {
    let fixture = Fixture::scripted(
        "echo $REGION,$LOOKUP_TOKEN,$UNNAMED | tee notes",
        "sandbox: {env: [REGION, LOOKUP_TOKEN]}",
    );
    let ran = finish(fixture.command("--case one --max-runs 1 --yes").envs([
        ("REGION", "north"),
        ("LOOKUP_TOKEN", API_KEY),
        ("UNNAMED", "x"),
    ]));
    assert_eq!(ran.report(), "north,[credential],");
    assert!(!fixture.store_holds(API_KEY));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn without_bubblewrap_a_run_is_refused_unless_the_sandbox_is_off() {
    let agent = "agent: {kind: command, command: [/bin/sh, -c, 'echo $HOME']}";
    let fixture = Fixture::new(agent);
    let bare = || {
        finish(
            fixture
                .command("--case one")
                .env("PATH", fixture.home.path()),
        )
    };
    assert_says(bare().refusal(), "apt-get install bubblewrap");
    fixture.configure(&format!("{agent}\nsandbox: off"));
    let ran = bare();
    assert!(ran.report().ends_with("/home"));
    assert_eq!(ran.runs[0]["sandboxed"], false);
    assert_says(&ran.stderr, "including the keys");
}

#[test]
fn changed_evidence_voids_the_run() {
    let fixture = Fixture::scripted("echo more >> evidence/app.log; echo done", "sandbox: off");
    assert_says(fixture.once().reason("failed"), "the evidence changed");
}

#[test]
fn the_sandbox_works_for_an_ordinary_user() {
    let server = Server::start(|_| Reply::text(""));
    let script = format!(
        "echo x > evidence/app.log || echo sealed; mkdir -p a/b; chmod 0 a; echo > /dev/tcp/127.0.0.1/{} && echo reached",
        server.port()
    );
    let fixture = Fixture::scripted(
        &script,
        &format!("sandbox: {{endpoints: ['{}']}}", server.url()),
    );
    // The checkout may lie where that user cannot reach.
    let binary = fixture.home.path().join("siftloop-run");
    let installed = std::process::Command::new("cp")
        .arg(testkit::binary("siftloop-run"))
        .arg(&binary)
        .status();
    assert!(installed.unwrap().success());
    let mut command = testkit::command(binary, fixture.home.path());
    command
        .current_dir(&fixture.root)
        .args(["--json", "--case", "one"]);
    if rustix::process::getuid().is_root() {
        let given = std::process::Command::new("chown")
            .args(["-R", "65534:65534"])
            .arg(fixture.home.path())
            .status();
        assert!(given.unwrap().success());
        command.uid(65534).gid(65534);
    }
    assert_eq!(finish(&mut command).report(), "sealed\nreached");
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

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_run_works_in_a_container_whose_session_began_outside_it() {
    let fixture = Fixture::scripted("(sleep 600 &); echo done", "");
    let mut contained = testkit::command("unshare", fixture.home.path());
    contained
        .current_dir(&fixture.root)
        .args(["--map-root-user", "--pid", "--fork", "--mount-proc"])
        .arg(testkit::binary("siftloop-run"))
        .args(["--json", "--case", "one"]);
    assert_eq!(finish(&mut contained).report(), "done");
}
