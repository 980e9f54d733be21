//! A small suite in a temporary home.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::Server;

pub struct Fixture {
    pub home: TempDir,
    pub root: PathBuf,
}

pub struct Ran {
    pub code: Option<i32>,
    pub runs: Vec<Value>,
    pub stderr: String,
}

impl Ran {
    /// The one run, which must have this status.
    #[track_caller]
    pub fn only(&self, status: &str) -> &Value {
        assert_eq!(self.runs.len(), 1, "{}", self.stderr);
        assert_eq!(
            self.runs[0]["status"], status,
            "{}\n{}",
            self.runs[0], self.stderr
        );
        assert_eq!(
            self.code,
            Some(if status == "failed" { 3 } else { 0 }),
            "{}",
            self.stderr
        );
        &self.runs[0]
    }

    #[track_caller]
    pub fn report(&self) -> &str {
        self.only("completed")["report"].as_str().unwrap().trim()
    }

    #[track_caller]
    pub fn reason(&self, status: &str) -> &str {
        self.only(status)["reason"].as_str().unwrap()
    }

    /// What the user is told when nothing is run.
    #[track_caller]
    pub fn refusal(&self) -> &str {
        assert_eq!(
            (self.code, self.runs.len()),
            (Some(2), 0),
            "{}",
            self.stderr
        );
        &self.stderr
    }
}

impl Fixture {
    /// Two cases with evidence, one skill, and these further lines of configuration.
    pub fn new(config: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let fixture = Self {
            root: home.path().join("suite"),
            home,
        };
        fixture.configure(config);
        fixture.write("agent/CLAUDE.md", "Be brief.\n");
        fixture.write(
            "agent/skills/triage/SKILL.md",
            "---\nname: triage\ndescription: Reads logs.\n---\nStart with the newest line.\n",
        );
        for id in ["one", "two"] {
            fixture.write(&format!("evidence/{id}/app.log"), &format!("log of {id}\n"));
            fixture.write(
                &format!("keys/{id}.json"),
                r#"{"answer": {"exact": "the hidden answer"}}"#,
            );
        }
        fixture.cases(&["one", "two"].map(|id| json!({"id": id, "prompt": "What happened?", "evidence": format!("evidence/{id}")})));
        fixture
    }

    /// With a shell script as the agent.
    pub fn scripted(script: &str, config: &str) -> Self {
        let fixture = Self::new(&format!(
            "agent: {{kind: command, command: [bash, agent.sh]}}\n{config}"
        ));
        fixture.write("agent.sh", script);
        fixture
    }

    pub fn configure(&self, config: &str) {
        self.write(
            "siftloop.yaml",
            &format!(
                "artifacts: agent\ncases: cases.jsonl\nkeys: keys\nscratch: ../scratch\n{config}\n"
            ),
        );
    }

    pub fn cases(&self, cases: &[Value]) {
        self.write(
            "cases.jsonl",
            &cases
                .iter()
                .map(|case| format!("{case}\n"))
                .collect::<String>(),
        );
    }

    pub fn write(&self, relative: &str, text: &str) -> PathBuf {
        testkit::write(&self.root, relative, text)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = testkit::command(testkit::binary("siftloop-run"), self.home.path());
        command
            .current_dir(&self.root)
            .arg("--json")
            .args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        finish(&mut self.command(arguments))
    }

    /// Runs the first case.
    pub fn once(&self) -> Ran {
        self.run("--case one")
    }

    pub fn once_on(&self, server: &Server) -> Ran {
        finish(self.command("--case one --yes").envs(server.env()))
    }

    pub fn store_holds(&self, text: &str) -> bool {
        let found = Command::new("grep")
            .args(["-rqF", text])
            .arg(self.root.join(".siftloop"))
            .status();
        found.unwrap().success()
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    Ran {
        code: output.status.code(),
        runs: lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

pub fn read(path: &Value) -> String {
    std::fs::read_to_string(path.as_str().unwrap()).unwrap()
}

/// Whether a process holds the lock on this file. A lock dies with its holder.
pub fn is_held(lock: &Path) -> bool {
    std::fs::File::open(lock).is_ok_and(|file| file.try_lock().is_err())
}

#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

pub fn registry() -> suite::Registry {
    let mut registry = suite::Registry::default();
    runner::register(&mut registry);
    registry
}
