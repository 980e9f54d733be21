//! Cases that nobody writes by hand, and the graders of real work.

mod checks;
mod commits;
mod drafts;
mod formats;
mod rubrics;

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use testkit::Server;

const SKILL: &str = "instructions/skills/notes/SKILL.md";

/// A suite with one skill and no case, whose agent is `agent.sh` unless it is told otherwise.
struct Bench {
    home: TempDir,
    server: Option<Server>,
}

impl Bench {
    fn new(config: &str) -> Self {
        let bench = Self {
            home: tempfile::tempdir().unwrap(),
            server: None,
        };
        let agent = if config.contains("agent:") {
            ""
        } else {
            "agent: {kind: command, command: [sh, agent.sh]}\n"
        };
        bench.write(
            "siftloop.yaml",
            &format!("artifacts: instructions\ncases: cases.jsonl\n{agent}{config}\n"),
        );
        bench.write(
            SKILL,
            "---\nname: notes\ndescription: Use for any notes.\n---\n# Notes\n\nBe brief.\n",
        );
        bench.write("agent.sh", "echo done\n");
        bench.write("cases.jsonl", "");
        bench
    }

    fn root(&self) -> PathBuf {
        self.home.path().join("suite")
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        testkit::write(&self.root(), path, text)
    }

    fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.root().join(path)).unwrap()
    }

    fn set_cases(&self, cases: impl IntoIterator<Item = Value>) {
        self.write(
            "cases.jsonl",
            &String::from_iter(cases.into_iter().map(|case| format!("{case}\n"))),
        );
    }

    fn cases(&self) -> Vec<Value> {
        lines(&self.read("cases.jsonl"))
    }

    #[track_caller]
    fn shell(&self, script: &str) {
        let mut shell = testkit::command("sh", self.home.path());
        let output = shell
            .current_dir(self.root())
            .args(["-ec", script])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Standard output and standard error. Arguments are parted by spaces, or by `|` if there is one.
    #[track_caller]
    fn says(&self, arguments: &str, code: i32) -> (String, String) {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), self.home.path());
        command
            .current_dir(self.root())
            .envs(self.server.iter().flat_map(Server::env));
        let output = command
            .args(arguments.split(if arguments.contains('|') { '|' } else { ' ' }))
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        let gap = if arguments.contains('|') { '|' } else { ' ' };
        lines(&self.says(&format!("{arguments}{gap}--json"), 0).0).remove(0)
    }
}

fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn assert_has(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in {text}");
}
