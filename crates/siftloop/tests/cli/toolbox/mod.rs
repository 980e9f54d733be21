//! `siftloop mcp`, and what is built on it: the `openai` agent and `investigate`.

mod answers;
mod bounds;
mod casework;
mod conclusions;
mod containers;
mod examiners;
mod intel;
mod investigate;
mod limits;
mod openai;
mod programs;
mod samples;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const SIFTLOOP: &str = env!("CARGO_BIN_EXE_siftloop");

/// One program's start, as the audit log and Sysmon both saw it, and its connection.
const EVENTS: &str = r#"{"EventID":4688,"Channel":"Security","TimeCreated":"2031-04-17T09:00:00Z","NewProcessName":"C:\\Temp\\agent7.exe"}
{"EventID":1,"Channel":"Microsoft-Windows-Sysmon/Operational","TimeCreated":"2031-04-17T09:00:01Z","Image":"C:\\Temp\\agent7.exe"}
{"EventID":5156,"Channel":"Security","TimeCreated":"2031-04-17T09:05:00Z","DestAddress":"203.0.113.7"}
"#;

/// A home folder with `evidence/events.jsonl`.
struct Lab(TempDir);

impl Lab {
    fn new() -> Self {
        let lab = Self(TempDir::new().unwrap());
        lab.write("evidence/events.jsonl", EVENTS);
        lab
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn write(&self, relative: &str, text: &str) -> PathBuf {
        testkit::write(self.0.path(), relative, text)
    }

    fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = testkit::command(SIFTLOOP, self.0.path());
        command.args(arguments.split(' '));
        command
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        ends(self.command(arguments).arg("--json"), 0).0
    }

    /// The standard error of a command that is refused.
    #[track_caller]
    fn refused(&self, arguments: &str) -> String {
        ends(&mut self.command(arguments), 2).1
    }

    fn serve(&self) -> Client {
        self.serve_from(Path::new("evidence"))
    }

    fn serve_from(&self, evidence: &Path) -> Client {
        Client::start(self.command("mcp --out out --evidence").arg(evidence))
    }

    /// Forges cases of one scenario into a folder of its name, and gives their evidence and keys.
    fn forge(&self, scenario: &str, cases: u32) -> Vec<(String, Value)> {
        self.json(&format!(
            "forge --out {scenario} --only {scenario} --cases {cases} --size 5"
        ));
        let ids = (1..=cases).map(|number| format!("case-{number:04}"));
        let key = |id: &str| {
            serde_json::from_str(&self.read(&format!("{scenario}/dataset/keys/{id}.json"))).unwrap()
        };
        ids.map(|id| (format!("{scenario}/dataset/evidence/{id}"), key(&id)))
            .collect()
    }

    /// The rows of a ledger, which must verify.
    fn rows(&self, out: &str) -> Vec<Value> {
        self.json(&format!("ledger verify --dir {out}/ledger"));
        let text = self.read(&format!("{out}/ledger/ledger.jsonl"));
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// The first line of JSON that a command prints, and its standard error.
#[track_caller]
fn ends(command: &mut Command, code: i32) -> (Value, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
    (
        serde_json::from_str(stdout.lines().next().unwrap_or_default()).unwrap_or_default(),
        stderr,
    )
}

#[track_caller]
fn assert_holds(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in {text}");
}

/// Speaks MCP to the real server, and holds every answer to the size limit.
struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, replies };
        let about = json!({"name": "test", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        let line = format!("{message}\n");
        self.server
            .stdin
            .as_mut()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        assert!(
            line.len() <= ::casework::mcp::MAX_ANSWER_BYTES,
            "an answer of {} bytes",
            line.len()
        );
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn attempt(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.attempt(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    #[track_caller]
    fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.attempt(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// The records of every page.
    #[track_caller]
    fn all(&mut self, tool: &str, mut arguments: Value) -> Vec<Value> {
        let mut records = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone());
            records.extend_from_slice(page["records"].as_array().unwrap());
            if page["next_offset"].is_null() {
                assert_eq!(page["total"], records.len());
                return records;
            }
            arguments["offset"] = page["next_offset"].clone();
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}
