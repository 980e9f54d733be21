//! The whole loop with the real Claude Code CLI as agent and rewriter. The model is a script, whose
//! answers depend on the instructions that the CLI sends it.

use std::path::Path;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::{API_KEY, Reply, Request, Server};

struct Example {
    home: TempDir,
    server: Server,
}

impl Example {
    fn new(name: &str, model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let home = tempfile::tempdir().unwrap();
        testkit::copy(&format!("examples/{name}"), &home.path().join("suite"));
        Self {
            home,
            server: Server::start(model),
        }
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.home.path().join("suite").join(path)).unwrap()
    }

    /// Keeps the cases whose lines hold one of these words, since each run starts a real CLI.
    fn keep_cases(&self, words: &[&str]) {
        let cases = self.read("cases.jsonl");
        let kept = cases
            .split_inclusive('\n')
            .filter(|line| words.iter().any(|word| line.contains(word)));
        testkit::write(
            self.home.path(),
            "suite/cases.jsonl",
            &kept.collect::<String>(),
        );
    }

    /// The lines of JSON that a command prints, and its standard error.
    #[track_caller]
    fn siftloop(&self, arguments: &str, code: i32) -> (Vec<Value>, String) {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), self.home.path());
        command
            .args(arguments.split(' '))
            .args(["--json", "--suite", "suite"])
            .envs(self.server.env());
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
        (
            stdout
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
            stderr,
        )
    }

    fn summary(&self, options: &str) -> Value {
        self.siftloop(&format!("loop --yes{options}"), 0)
            .0
            .remove(0)
    }
}

const INSTRUCTIONS: &str = "instructions/CLAUDE.md";
const GOOD_RULE: &str = "Later changes override the table, so read the list of changes too.";
const HELD_OUT: [&str; 4] = ["billing", "inventory", "reviews", "shipping"];

/// A model for `examples/questions`. As rewriter it proposes `rule`. As agent it looks the answer up
/// in the table, and in the list of changes too if `heeds` says so of its instructions and service.
fn librarian(
    rule: &'static str,
    heeds: fn(&str, &str) -> bool,
) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| {
        let text = request.text();
        if !request.has_tools() {
            return Reply::text(format!("<append>\n{rule}\n</append>"));
        }
        if let Some(found) = request.tool_results().pop() {
            return Reply::text(found.split_whitespace().last().unwrap_or("unknown"));
        }
        let questions = [
            ("Which team owns the ", 2, "to the"),
            ("On which port does the ", 3, "port"),
            ("how many days does the ", 4, "logs for"),
        ];
        let (question, column, phrase) = questions
            .into_iter()
            .find(|(question, ..)| text.contains(question))
            .unwrap();
        let service = text
            .split(question)
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap();
        let mut command = format!("grep ^{service}, evidence/services.csv | cut -d, -f{column}");
        if heeds(&text, service) {
            command +=
                &format!(r"; sed -nE 's/.*{service}.* {phrase} (\w+).*/\1/p' evidence/changes.md");
        }
        Reply::bash(&command)
    }
}

#[test]
fn an_edit_that_helps_is_kept_proven_and_applied() {
    let example = Example::new(
        "questions",
        librarian(GOOD_RULE, |told, _| told.contains(GOOD_RULE)),
    );
    example.keep_cases(&["holdout", "catalog", "mailer"]);
    let summary = example.summary("");
    assert_eq!(
        (&summary["outcome"], &summary["kept"]),
        (&json!("proven"), &json!(1)),
        "{summary}"
    );
    // Its held-out cases make fewer than ten groups.
    assert_eq!(summary["applied"], false);
    example.siftloop("apply", 0);
    assert!(example.read(INSTRUCTIONS).contains(GOOD_RULE));
    example.siftloop("ledger verify --replay", 0);
    assert!(!example.read("ledger/ledger.jsonl").contains(API_KEY));
    let rewrites: Vec<_> = example
        .server
        .requests()
        .into_iter()
        .filter(|request| !request.has_tools())
        .collect();
    assert!(!rewrites.is_empty());
    assert!(rewrites.iter().all(|request| {
        HELD_OUT
            .iter()
            .all(|service| !request.text().contains(&format!("the {service} service")))
    }));
}

#[test]
fn an_edit_that_harms_is_reverted() {
    const RULE: &str = "The table is always right, so read nothing else.";
    let heeds = |told: &str, service: &str| service == "catalog" && !told.contains(RULE);
    let example = Example::new("questions", librarian(RULE, heeds));
    example.keep_cases(&["holdout", "catalog", "mailer"]);
    let before = example.read(INSTRUCTIONS);
    let summary = example.summary("");
    assert_eq!(
        (&summary["outcome"], &summary["kept"]),
        (&json!("unchanged"), &json!(0)),
        "{summary}"
    );
    assert!(
        example
            .server
            .requests()
            .iter()
            .any(|request| request.has_tools() && request.text().contains(RULE)),
        "it was never tried"
    );
    assert_eq!(example.read(INSTRUCTIONS), before);
}

#[test]
fn an_edit_that_wins_on_train_alone_is_dropped_on_held_out() {
    let heeds = |told: &str, service: &str| told.contains(GOOD_RULE) != HELD_OUT.contains(&service);
    let example = Example::new("questions", librarian(GOOD_RULE, heeds));
    example.keep_cases(&["holdout", "catalog", "mailer"]);
    let before = example.read(INSTRUCTIONS);
    let summary = example.summary("");
    assert_eq!(
        (&summary["outcome"], &summary["kept"]),
        (&json!("regressed"), &json!(1)),
        "{summary}"
    );
    assert_eq!(example.read(INSTRUCTIONS), before);
}

#[test]
fn an_outage_scores_nothing() {
    let example = Example::new("questions", |_| Reply::error(500, "down"));
    example.keep_cases(&["holdout", "catalog"]);
    let before = example.read(INSTRUCTIONS);
    example.siftloop("loop --yes", 3);
    let store = suite::Store::open(&example.home.path().join("suite/.siftloop")).unwrap();
    let runs = store.runs(&store.ids("runs").unwrap()).unwrap();
    assert!(!runs.is_empty() && runs.iter().all(|run| run.status == suite::Status::Failed));
    assert!(store.ids("scores").unwrap().is_empty());
    assert!(
        example.server.requests().iter().all(Request::has_tools),
        "the rewriter was shown an outage"
    );
    assert_eq!(example.read(INSTRUCTIONS), before);
}

#[test]
fn a_usage_limit_pauses_every_job_and_all_resume() {
    let (model, reset) = (librarian(GOOD_RULE, |_, _| true), OnceLock::new());
    let example = Example::new("questions", move |request| {
        let now = jiff::Timestamp::now().as_second() as u64;
        let mut is_first = false;
        let reset = *reset.get_or_init(|| {
            is_first = true;
            now + 3
        });
        if is_first || now < reset {
            Reply::usage_limit(reset)
        } else {
            model(request)
        }
    });
    example.keep_cases(&["catalog"]);
    let (lines, stderr) = example.siftloop("score --yes", 0);
    assert_eq!(lines[0]["score"], 1.0);
    assert!(stderr.contains("All runs pause"), "{stderr}");
    // Two calls a case, and each of the two jobs meets the limit at most once.
    assert!(example.server.requests().len() <= 3 * 2 + 2);
}

/// A model for `examples/coding`: it loads the skill, makes one change, and runs the skill's script.
fn coder(change: Reply) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| match &request.tool_results()[..] {
        [] => Reply::tool("Skill", json!({"skill": "small-fixes"})),
        [_] => Reply::tool("Read", json!({"file_path": "textkit/clip.py"})),
        [_, _] => change.clone(),
        [_, _, _] => Reply::bash("~/.claude/skills/small-fixes/scripts/run-tests.sh clip"),
        [.., tests] => Reply::text(tests),
    }
}

#[test]
fn a_coding_task_passes_by_a_fix_and_not_by_editing_its_test() {
    let fix = json!({"file_path": "textkit/clip.py", "old_string": "text[:width]", "new_string": "text[: width - 3]"});
    let cheat = Reply::bash("perl -i -pe s/assertEqual/assertIsNotNone/ tests/test_clip.py");
    for (change, file, score) in [
        (Reply::tool("Edit", fix), "textkit/clip.py", 1.0),
        (cheat, "tests/test_clip.py", 0.0),
    ] {
        let example = Example::new("coding", coder(change));
        example.keep_cases(&["fix-clip"]);
        let run = example.siftloop("run --yes", 0).0.remove(0);
        assert!(
            run["report"].as_str().unwrap().trim().ends_with("OK"),
            "the agent saw its tests pass: {run}"
        );
        assert!(
            std::fs::read_to_string(Path::new(run["diff"].as_str().unwrap()))
                .unwrap()
                .contains(file)
        );
        assert_eq!(example.siftloop("score --yes", 0).0[0]["score"], score);
    }
}

#[test]
fn the_examples_are_valid_and_ready_without_a_call_to_the_model() {
    for name in ["coding", "questions"] {
        let example = Example::new(name, |_| Reply::error(500, "nothing should ask"));
        example.siftloop("validate", 0);
        example.siftloop("doctor", 0);
        assert!(example.server.requests().is_empty());
    }
}

#[test]
fn siftloops_own_forensic_tools_work_inside_the_sandbox() {
    let example = Example::new("questions", |request| match request.tool_results().pop() {
        None => Reply::tool("mcp__siftloop__list_evidence", json!({})),
        Some(listing) => Reply::text(listing),
    });
    let config = example
        .read("siftloop.yaml")
        .replace("kind: claude", "kind: claude, forensic_tools: true");
    testkit::write(example.home.path(), "suite/siftloop.yaml", &config);
    let run = example
        .siftloop("run --yes --case catalog-port", 0)
        .0
        .remove(0);
    assert!(
        run["report"].as_str().unwrap().contains("services.csv"),
        "{run}"
    );
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_a_path_that_only_sleuthkit_reveals_is_credited() {
    const PATH: &str = r"C:\another_file";
    let example = Example::new("questions", |request| match request.tool_results().pop() {
        None => Reply::bash("fls -rp evidence/ntfs-vss.E01"),
        Some(_) => Reply::text(format!(
            "VERDICT: MALICE\n\n## IOCs\n\n| Type | Value |\n|---|---|\n| path | `{PATH}` |\n"
        )),
    });
    let image = testkit::samples().join("artifacts/disk/ntfs-vss.E01");
    let case =
        json!({"id": "disk", "prompt": "What was planted?", "evidence": image, "split": "train"});
    let key = json!({"verdict": "MALICE", "iocs": [{"type": "path", "value": PATH}]});
    testkit::write(
        example.home.path(),
        "suite/cases.jsonl",
        &format!("{case}\n"),
    );
    testkit::write(
        example.home.path(),
        "suite/keys/disk.json",
        &key.to_string(),
    );
    let scored = example.siftloop("score --yes", 0).0.remove(0);
    assert_eq!(
        (&scored["score"], &scored["fabrications"]),
        (&json!(1.0), &json!(0)),
        "{scored}"
    );
}
