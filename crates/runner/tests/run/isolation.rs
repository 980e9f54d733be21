//! The isolation seam: the probe that refuses a leaking backend, and a backend without namespaces.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use runner::isolation::{Confined, Endpoints, Isolation, PathRule, Policy, Separation};
use runner::{Cancel, Gateway, Runner};
use serde_json::json;
use suite::{Purpose, Run, Suite};
use testkit::{Reply, Server};

use crate::fixture::{Fixture, Ran, assert_says, finish, registry};

const LEAKS: [&str; 3] = [
    "read a key",
    "write outside its folder",
    "connect to a loopback port",
];

/// Runs the first case with a `bwrap` that logs each start, and runs `fault` on each of its arguments.
fn with_bubblewrap(fixture: &Fixture, fault: &str) -> Ran {
    let (real, log) = (
        runner::on_path("bwrap").unwrap(),
        fixture.root.join("starts"),
    );
    let script = format!(
        "#!/bin/bash\necho \"${{*: -1}}\" >> {}\nall=()\nwhile [ $# -gt 0 ]; do word=$1; shift\n{fault}\nall+=(\"$word\"); done\nexec {} \"${{all[@]}}\"\n",
        log.display(),
        real.display()
    );
    let folder = fixture.write("../bin/bwrap", &script).with_file_name("");
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    finish(fixture.command("--case one --repeats 3").env("PATH", path))
}

fn starts(fixture: &Fixture) -> (usize, usize) {
    let log = std::fs::read_to_string(fixture.root.join("starts")).unwrap();
    (log.lines().count(), log.matches("agent.sh").count())
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_sandbox_that_leaks_in_any_of_three_ways_is_refused_before_the_first_run() {
    for (leak, fault) in [
        (0, "[ $word = --tmpfs ] 2>/dev/null && shift && continue"),
        (
            0,
            r#"[ "$word" = --chdir ] && all+=(--ro-bind "$SUITE/keys" "$SUITE/keys")"#,
        ),
        (
            1,
            r#"[ "$word $2" = '--ro-bind /siftloop/probe' ] && word=--bind"#,
        ),
        (2, r#"[ "$word" = --chdir ] && all+=(--share-net)"#),
    ] {
        let fixture = Fixture::scripted("echo done", "");
        let ran = with_bubblewrap(
            &fixture,
            &fault.replace("$SUITE", fixture.root.to_str().unwrap()),
        );
        let named = LEAKS.map(|it| ran.refusal().contains(it));
        assert_eq!(named, [0, 1, 2].map(|it| it == leak), "{}", ran.stderr);
        assert_eq!(starts(&fixture), (1, 0));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_command_is_probed_once_and_a_probe_that_does_not_run_is_no_pass() {
    let fixture = Fixture::scripted("echo done", "");
    assert_eq!(with_bubblewrap(&fixture, "").runs.len(), 3);
    assert_eq!(starts(&fixture), (4, 3));

    for (fault, cause) in [
        ("exit 0", "did not finish"),
        ("echo 'bwrap: no namespaces' >&2; exit 1", "no namespaces"),
    ] {
        let fixture = Fixture::scripted("echo done", "");
        let ran = with_bubblewrap(&fixture, fault);
        assert_eq!((ran.code, starts(&fixture)), (Some(3), (1, 0)));
        assert_says(&ran.stderr, cause);
        assert_says(&ran.stderr, "remedy");
    }
}

/// A backend of the test's own. Like Seatbelt, it leaves every path and port where the host has it, so
/// the runner's side of macOS runs on Linux too. If `enforces` is false, it only claims to confine.
struct SamePaths {
    enforces: bool,
}

impl Isolation for SamePaths {
    fn name(&self) -> &'static str {
        "same paths"
    }

    fn separation(&self) -> Separation {
        Separation::Filter
    }

    fn system_paths(&self) -> Vec<PathBuf> {
        vec!["/usr".into(), "/etc/alternatives".into()]
    }

    fn apply(&self, policy: &Policy, argv: &[OsString], input: File) -> anyhow::Result<Confined> {
        let mut command = Command::new(if self.enforces {
            "bwrap"
        } else {
            "/usr/bin/env"
        });
        if self.enforces {
            command.args(["--dev", "/dev", "--proc", "/proc"]);
            for name in ["/bin", "/lib", "/lib64"] {
                command.args(["--ro-bind-try", name, name]);
            }
            command.args(
                (policy.endpoints == Endpoints::Ports(Vec::new())).then_some("--unshare-net"),
            );
            for rule in &policy.paths {
                match rule {
                    PathRule::Read { source, target } if source == target => {
                        command.arg("--ro-bind").args([source, source])
                    }
                    PathRule::Write { source, target } if source == target => {
                        command.arg("--bind").args([source, source])
                    }
                    PathRule::Hide {
                        target,
                        is_folder: true,
                    } => command.arg("--tmpfs").arg(target),
                    PathRule::Hide { target, .. } => {
                        command.args(["--ro-bind", "/dev/null"]).arg(target)
                    }
                    PathRule::Freeze { .. } => continue,
                    other => panic!("a filter cannot apply {other:?}"),
                };
            }
        }
        command.args(argv);
        Ok(Confined::new(command, input))
    }
}

fn run_under(backend: &'static dyn Isolation, fixture: &Fixture) -> anyhow::Result<Run> {
    let mut registry = registry();
    registry.add(backend);
    let suite = Suite::load(&fixture.root, &registry)?;
    let runner = Runner::open(&suite, &suite.store()?, &Gateway::new(&suite.config))?;
    let job = runner.job(&suite.cases[0], &suite.artifacts, &Purpose::Search, 0)?;
    runner.execute(&job, &Cancel::default())
}

#[test]
fn a_backend_that_confines_nothing_is_refused_for_all_three_leaks() {
    let fixture = Fixture::scripted("echo done", "");
    let refusal = run_under(&SamePaths { enforces: false }, &fixture)
        .unwrap_err()
        .to_string();
    LEAKS.iter().for_each(|leak| assert_says(&refusal, leak));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn without_namespaces_a_run_gets_its_evidence_model_endpoint_and_hidden_tests() {
    let [model, named] = [(); 2].map(|()| Server::start(|_| Reply::text("")));
    let fixture = Fixture::new(&format!(
        "agent: {{kind: command, command: [bash, agent.sh], base_url: '{}', paid: false}}\nsandbox: {{read: [.], endpoints: ['{}']}}",
        model.url(),
        named.url()
    ));
    let script = r#"cat evidence/app.log "$SIFTLOOP_ARTIFACTS/CLAUDE.md" ROOT/keys/one.json ROOT/evidence/two/app.log ROOT/hidden/test.sh
echo x >> evidence/app.log || echo sealed
for port in ${SIFTLOOP_BASE_URL##*:} PORT; do
  exec 3<>/dev/tcp/127.0.0.1/$port; printf 'GET / HTTP/1.1\r\nhost: a\r\n\r\n' >&3; head -c 12 <&3; echo
done
echo fixed > code; echo 'exit 1' > test.sh"#;
    let script = script.replace("ROOT", fixture.root.to_str().unwrap());
    fixture.write(
        "agent.sh",
        &script.replace("PORT", &named.port().to_string()),
    );
    fixture.write("project/code", "broken\n");
    fixture.write("hidden/test.sh", "grep -q fixed code\n");
    fixture.cases(&[
        json!({"id": "one", "prompt": "Fix it.", "evidence": "evidence/one", "workspace": "project", "check": "sh test.sh", "hidden": "hidden"}),
        json!({"id": "two", "prompt": "Look.", "evidence": "evidence/two"}),
    ]);

    let run = run_under(&SamePaths { enforces: true }, &fixture).unwrap();
    assert_eq!(
        run.report.trim(),
        "log of one\nBe brief.\nsealed\nHTTP/1.1 200\nHTTP/1.1 200",
        "{run:?}"
    );
    assert!(
        run.sandboxed && run.check.as_ref().unwrap().passed,
        "{run:?}"
    );
    assert_eq!((model.requests().len(), named.requests().len()), (1, 1));
}
