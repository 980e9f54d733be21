//! `doctor` and `gc`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

fn suite(agent: &str, instructions: &str) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let config =
        format!("artifacts: agent\ncases: cases.jsonl\nkeys: keys\nscratch: scratch\n{agent}\n");
    testkit::write(home.path(), "siftloop.yaml", &config);
    testkit::write(home.path(), "agent/CLAUDE.md", instructions);
    testkit::write(
        home.path(),
        "cases.jsonl",
        r#"{"id": "one", "prompt": "Go.", "check": "test -e done"}"#,
    );
    home
}

fn siftloop(home: &Path, arguments: &str) -> (Option<i32>, Value) {
    let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), home);
    let path = format!(
        "{}/tools:{}",
        home.display(),
        std::env::var("PATH").unwrap()
    );
    let pinned = testkit::claude().with_file_name("");
    command.env("PATH", format!("{}:{path}", pinned.display()));
    let output = command
        .args(arguments.split(' '))
        .arg("--json")
        .output()
        .unwrap();
    let printed = serde_json::from_slice(&output.stdout);
    (
        output.status.code(),
        printed.unwrap_or_else(|_| panic!("{output:?}")),
    )
}

/// Each gap as `name: detail`.
fn gaps(home: &Path) -> Vec<String> {
    let (code, examination) = siftloop(home, "doctor");
    let gaps = examination["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["ok"] == false);
    let gaps: Vec<_> = gaps
        .map(|gap| format!("{}: {}", gap["name"].as_str().unwrap(), gap["detail"]))
        .collect();
    assert_eq!(code, Some(i32::from(!gaps.is_empty())));
    gaps
}

#[track_caller]
fn assert_gaps(home: &Path, expected: &[(&str, &str)]) {
    let gaps = gaps(home);
    assert_eq!(gaps.len(), expected.len(), "{gaps:#?}");
    for (gap, (name, remedy)) in gaps.iter().zip(expected) {
        assert!(gap.starts_with(name) && gap.contains(remedy), "{gaps:#?}");
    }
}

#[test]
fn doctor_names_every_gap_of_a_claude_suite_with_its_remedy() {
    let home = suite(
        "agent: {kind: claude, mcp_servers: {intel: {command: 'false'}}}",
        "Be brief.\n",
    );
    assert_gaps(
        home.path(),
        &[
            ("agent's account", "claude setup-token"),
            ("instructions", "`intel`"),
        ],
    );
}

#[test]
fn doctor_starts_each_tool_in_the_sandbox() {
    let agent = "agent: {kind: command, command: [echo, hi]}";
    let instructions = "```bash\ncd evidence && fls -r disk.E01\nhome-carver disk.E01\nabsent-carver disk.E01\n```\n";
    for (config, hidden) in [("", true), ("sandbox: {read: [tools]}", false)] {
        let home = suite(&format!("{agent}\n{config}"), instructions);
        testkit::write(home.path(), "tools/home-carver", "#!/bin/sh\nexit 2\n");
        let expected = [
            ("tool absent-carver", "not installed"),
            ("tool home-carver", "sandbox.read"),
        ];
        assert_gaps(home.path(), &expected[..1 + usize::from(hidden)]);
    }
}

#[test]
fn doctor_reports_a_missing_suite_as_a_gap() {
    assert_gaps(
        tempfile::tempdir().unwrap().path(),
        &[("suite", "siftloop init")],
    );
}

#[test]
fn gc_removes_what_nothing_needs_and_keeps_every_run() {
    let home = suite("agent: {kind: command, command: [echo, hi]}", "Be brief.\n");
    let root = home.path();
    let (_, run) = siftloop(root, "run");
    testkit::write(
        root,
        "cases.jsonl",
        r#"{"id": "one", "prompt": "Go.", "setup": "true", "check": "false"}"#,
    );
    let stray = testkit::write(
        root,
        &format!(".siftloop/blobs/{}", "a".repeat(64)),
        "nobody's",
    );
    let abandoned = testkit::write(root, "scratch/siftloop-scratch-dead/runs/big", "bytes");
    let users = testkit::write(root, "scratch/notes", "mine");
    for blob in root.join(".siftloop/blobs").read_dir().unwrap() {
        let blob = std::fs::File::open(blob.unwrap().path()).unwrap();
        blob.set_modified(SystemTime::now() - Duration::from_secs(86_400))
            .unwrap();
    }
    let (_, planned) = siftloop(root, "gc --dry-run");
    assert_eq!(planned["removed"].as_array().unwrap().len(), 3, "{planned}");
    assert!(stray.exists() && abandoned.exists());
    assert_eq!(siftloop(root, "gc").1["removed"], planned["removed"]);
    assert!(!stray.exists() && !abandoned.exists() && users.exists());
    assert_eq!(
        std::fs::read_to_string(run["trace"].as_str().unwrap()).unwrap(),
        "hi\n"
    );
}

#[test]
fn a_companys_certificate_is_trusted_once_it_is_named() {
    use std::io::BufRead;
    let home = suite("", "Be brief.\n");
    let openssl = |words: &str| {
        let mut command = testkit::command("openssl", home.path());
        command
            .args(words.split(' '))
            .stdout(std::process::Stdio::piped());
        command
    };
    let made = openssl(
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    );
    assert!({ made }.output().unwrap().status.success());
    let mut server = openssl("s_server -www -accept 127.0.0.1:0 -key key.pem -cert cert.pem")
        .spawn()
        .unwrap();
    let mut lines = std::io::BufReader::new(server.stdout.take().unwrap()).lines();
    let address = lines
        .find_map(|line| Some(line.ok()?.strip_prefix("ACCEPT ")?.to_owned()))
        .unwrap();
    let agent = format!("{{kind: openai, model: m, base_url: 'https://{address}'}}");
    testkit::write(
        home.path(),
        "siftloop.yaml",
        &format!("artifacts: agent\ncases: cases.jsonl\nkeys: keys\nagent: {agent}\n"),
    );

    let untrusted = gaps(home.path());
    let trusted = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].map(|name| {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), home.path());
        command
            .arg("doctor")
            .env(name, "cert.pem")
            .output()
            .unwrap()
            .status
            .success()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(
        untrusted.concat().contains("NODE_EXTRA_CA_CERTS"),
        "{untrusted:?}"
    );
    assert_eq!(trusted, [true, true]);
}
