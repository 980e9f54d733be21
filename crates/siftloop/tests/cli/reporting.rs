//! `report`, `export` and `judge`, after a loop on a suite that is full of markup.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::{Reply, Server};

const SIFTLOOP: &str = env!("CARGO_BIN_EXE_siftloop");

pub struct Looped(TempDir);

pub fn script(name: &str) -> PathBuf {
    testkit::repository().join("crates/report/tests").join(name)
}

pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

impl Looped {
    pub fn not_yet() -> Self {
        Self::written_by("suite.sh", 30)
    }

    pub fn written_by(name: &str, cases: u32) -> Self {
        let suite = Self(tempfile::tempdir().unwrap());
        succeed(
            testkit::command("sh", suite.home())
                .arg(script(name))
                .arg(cases.to_string()),
        );
        suite
    }

    fn new() -> Self {
        let suite = Self::not_yet();
        assert_eq!(suite.json("loop")["outcome"], "proven");
        suite
    }

    pub fn home(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = testkit::command(SIFTLOOP, self.home());
        command.args(arguments.split(' ')).arg("--json");
        command
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_slice(&succeed(&mut self.command(arguments)).stdout).unwrap()
    }

    pub fn code(&self, arguments: &str) -> Option<i32> {
        self.command(arguments).output().unwrap().status.code()
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.home().join(file)).unwrap()
    }

    fn report(&self, options: &str) -> String {
        let written = self.json(&format!("report --out {options}"));
        self.read(written["report"].as_str().unwrap())
    }

    /// Exports the sheet and labels it, saving it as a spreadsheet does in much of Europe.
    fn label(&self, passes: impl Fn(&str) -> bool) {
        let _ = std::fs::remove_file(self.home().join("sheet.csv"));
        self.json("export --labels sheet.csv");
        let mut text = "\u{feff}Label;run\r\n".to_owned();
        for row in csv::Reader::from_reader(self.read("sheet.csv").as_bytes()).records() {
            let row = row.unwrap();
            assert!(row[3].starts_with("'=HYPERLINK"));
            let label = if passes(&row[5]) { "Pass" } else { "FAIL " };
            text.push_str(&format!("{label};{}\r\n", &row[0]));
        }
        testkit::write(self.home(), "labels.csv", &text);
    }
}

fn spans(request: &Value) -> &[Value] {
    request["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap()
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    let mut attributes = span["attributes"].as_array().unwrap().iter();
    &attributes
        .find(|attribute| attribute["key"] == key)
        .unwrap()["value"]
}

#[test]
fn each_format_keeps_text_as_text_and_held_out_cases_hidden() {
    let suite = Looped::new();
    let page = suite.read(".siftloop/report.html");
    assert_eq!(page, suite.report("again.html"));
    assert!(page.contains("beacon to 203.0.113.2") && page.contains("sandbox: off"));
    for absent in ["<img", "<b>always", "<!--", "holdout-3", "203.0.113.4\""] {
        assert!(!page.contains(absent), "{absent}");
    }
    assert!(suite.report("all.html --holdout").contains("holdout-3"));

    let markdown = suite.report("summary.md");
    assert!(markdown.contains("proven") && markdown.contains("````diff\n"));
    let rows = |options: &str| suite.report(options).lines().skip(1).count();
    assert_eq!(rows("all.csv --holdout") - rows("train.csv"), 20);
    assert_eq!(suite.code("report --out report.pdf"), Some(2));

    std::fs::remove_dir_all(suite.home().join(".siftloop")).unwrap();
    assert!(
        suite
            .report("ledger-only.html")
            .contains("only their scores are shown")
    );
}

#[test]
fn the_page_follows_the_files_through_apply_revert_and_edits_by_hand() {
    let suite = Looped::written_by("tickets.sh", 36);
    let config = suite
        .read("siftloop.yaml")
        .replace("paid: true", "paid: false, deterministic: true");
    testkit::write(suite.home(), "siftloop.yaml", &(config + "apply: ask\n"));
    testkit::write(
        suite.home(),
        "agent.sh",
        &suite.read("agent.sh").replace("% 12", "* 0 + 1"),
    );
    let says = |words: &str| {
        assert!(
            suite.read(".siftloop/report.html").contains(words),
            "{words}"
        )
    };
    let edit_by_hand = || {
        let text = suite.read("agent/CLAUDE.md");
        testkit::write(
            suite.home(),
            "agent/CLAUDE.md",
            &format!("{text}Be kind.\n"),
        );
        let summary = suite.report("summary.md");
        testkit::write(suite.home(), "agent/CLAUDE.md", &text);
        summary
    };
    suite.json("loop --yes");
    says("The edits are not in your files.");
    assert!(edit_by_hand().contains("no longer the one that was tested"));
    suite.json("apply");
    says("The edits are in your files.");
    assert!(edit_by_hand().contains("your files have changed since"));
    suite.json("revert");
    says("and then reverted");
    suite.json("apply --loop 1 --only 2");
    says("Some of the edits are in your files.");
}

#[test]
fn runs_can_be_looked_at_before_any_loop() {
    let suite = Looped::not_yet();
    assert_eq!(suite.code("report"), Some(2));
    succeed(&mut suite.command("run --case train-1"));
    assert_eq!(suite.json("report")["runs"], 1);
}

#[test]
fn spans_form_one_tree_that_is_tied_to_the_ledger_and_quotes_nothing_unasked() {
    let suite = Looped::new();
    let request = suite.json("export");
    let by_id: HashMap<&str, &Value> = spans(&request)
        .iter()
        .map(|span| (span["spanId"].as_str().unwrap(), span))
        .collect();
    assert_eq!(by_id.len(), spans(&request).len());
    let call = spans(&request)
        .iter()
        .find(|span| span["name"] == "execute_tool Bash");
    let path = std::iter::successors(call, |span| {
        by_id.get(span["parentSpanId"].as_str()?).copied()
    });
    let path = Vec::from_iter(path);
    let names = Vec::from_iter(path.iter().map(|span| span["name"].as_str().unwrap()));
    assert_eq!(
        names,
        [
            "execute_tool Bash",
            "skill triage",
            "invoke_agent command",
            "lap 1",
            "loop"
        ]
    );
    assert_eq!(
        attribute(path[2], "gen_ai.usage.input_tokens"),
        &json!({"intValue": "900"})
    );

    let row = suite.json(&format!(
        "ledger show {}",
        path[3]["spanId"].as_str().unwrap()
    ));
    assert_eq!(
        attribute(path[3], "siftloop.ledger.hash")["stringValue"],
        row["hash"]
    );
    let first = suite.json(&format!(
        "ledger show {}",
        path[3]["traceId"].as_str().unwrap()
    ));
    assert_eq!(first["kind"], "start");

    for absent in ["203.0.113", "beacon", "holdout-3"] {
        assert!(!request.to_string().contains(absent), "{absent}");
    }
    assert!(
        suite
            .json("export --content")
            .to_string()
            .contains("beacon to 203.0.113.2")
    );
}

#[test]
fn a_collector_gets_the_headers_and_its_refusal_never_fails_a_loop() {
    let suite = Looped::not_yet();
    let collector = Server::start(
        |request| match request.headers.contains_key("authorization") {
            true => Reply::json(&json!({})),
            false => Reply::error(401, "no key"),
        },
    );
    let sending = |arguments: &str| {
        let mut command = suite.command(arguments);
        command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        command
    };
    let looped = succeed(sending("loop").env("SIFTLOOP_OTLP_ENDPOINT", collector.url()));
    assert!(String::from_utf8_lossy(&looped.stderr).contains("401"));

    let export = format!("export --endpoint {}/otel", collector.url());
    assert_eq!(sending(&export).output().unwrap().status.code(), Some(3));
    succeed(sending(&export).env(
        "OTEL_EXPORTER_OTLP_HEADERS",
        "Authorization=Bearer%20k, x-bt-parent=a:b",
    ));
    let request = collector.requests().pop().unwrap();
    assert_eq!(request.path, "/otel/v1/traces");
    assert_eq!(request.headers["authorization"], "Bearer k");
    assert_eq!(request.body, suite.json("export"));
}

#[test]
fn the_judge_is_off_until_it_agrees_with_frozen_labels_and_moves_no_score() {
    let suite = Looped::new();
    let scores = suite.report("before.csv");
    assert_eq!(suite.code("judge"), Some(1));

    suite.label(|report| !report.contains("MALICE"));
    assert_eq!(suite.code("export --labels labels.csv"), Some(2));
    assert_eq!(suite.code("judge --validate labels.csv"), Some(1));
    assert_eq!(suite.code("judge"), Some(1));

    suite.label(|report| report.contains("MALICE"));
    assert_eq!(suite.code("judge --validate labels.csv"), Some(2));
    let validated = suite.json("judge --validate labels.csv --reason swapped");
    assert_eq!(
        [&validated["judge"]["tpr"], &validated["judge"]["tnr"]],
        [1.0, 1.0]
    );
    // The scorer fails the one report that misses a technique.
    assert_eq!(
        suite.json("judge --agreement labels.csv")["scorer"]["tnr"],
        0.95
    );

    assert_eq!(suite.json("judge")["case"], "train-1");
    assert!(
        suite
            .report("noted.html")
            .contains("I read the \\u003ci>verdict")
    );
    assert_eq!(suite.report("after.csv"), scores);
    suite.json("ledger verify --replay");

    testkit::write(suite.home(), "judge.sh", "echo pass\n");
    assert_eq!(suite.code("judge"), Some(1));
}

#[test]
fn nothing_that_scores_or_decides_can_depend_on_the_judge() {
    let mut reached = BTreeSet::new();
    let mut pending =
        Vec::from(["scorer", "blamer", "rewriter", "gate", "orchestrator"].map(String::from));
    while let Some(name) = pending.pop() {
        let manifest = testkit::repository().join(format!("crates/{name}/Cargo.toml"));
        if manifest.exists() && reached.insert(name) {
            let text = std::fs::read_to_string(manifest).unwrap();
            pending.extend(
                text.lines()
                    .filter_map(|line| Some(line.split_once(['.', ' '])?.0.to_owned())),
            );
        }
    }
    assert!(
        reached.contains("suite") && !reached.contains("report"),
        "{reached:?}"
    );
}

#[test]
#[ignore = "make test-full"]
fn full_the_official_definitions_accept_the_spans() {
    let suite = Looped::new();
    let python = testkit::repository().join(".tools/otlp/bin/python");
    succeed(
        testkit::command(python, suite.home())
            .arg(script("otlp.py"))
            .arg(SIFTLOOP),
    );
}
