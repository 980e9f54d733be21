//! The five agent programs, real and pinned, against a scripted model.

mod programs;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use testkit::{API_KEY, Reply, Request, Server};

use crate::quiz::said;
use programs::{CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, Program};

/// Each file holds a marker that is made from its path.
const PROJECT: [(&str, &str); 20] = [
    ("CLAUDE.md", "@docs/claude.md"),
    ("CLAUDE.local.md", ""),
    ("AGENTS.md", "@docs/agents.md"),
    ("GEMINI.md", "@docs/gemini.md"),
    ("docs/claude.md", ""),
    ("docs/agents.md", ""),
    ("docs/gemini.md", ""),
    (".claude/CLAUDE.md", ""),
    (".claude/rules/all.md", ""),
    (".claude/rules/python.md", "---\npaths: ['**/*.py']\n---"),
    (
        ".claude/commands/ship.md",
        "---\ndescription: MARK_LISTED_SHIP\n---",
    ),
    (
        ".claude/agents/judge.md",
        "---\nname: judge\ndescription: MARK_LISTED_JUDGE\n---",
    ),
    (
        ".claude/skills/own/SKILL.md",
        "---\nname: own\ndescription: MARK_LISTED_OWN\n---",
    ),
    (
        ".agents/skills/count/SKILL.md",
        "---\nname: count\ndescription: MARK_LISTED_COUNT\n---",
    ),
    (".github/copilot-instructions.md", ""),
    (
        ".github/instructions/all.instructions.md",
        "---\napplyTo: '**'\n---",
    ),
    ("pkg/CLAUDE.md", ""),
    ("pkg/AGENTS.md", ""),
    ("pkg/GEMINI.md", ""),
    ("pkg/a.py", ""),
];

fn marker(path: &str) -> String {
    format!("MARK_{}", path.replace(['/', '.', '-'], "_").to_uppercase())
}

fn markers(requests: &[Request]) -> BTreeSet<String> {
    let in_one = |request: &Request| {
        let words = request.raw.split("MARK_").skip(1);
        let ended = words.filter_map(|it| {
            it.split(|c: char| !c.is_ascii_uppercase() && c != '_')
                .next()
        });
        Vec::from_iter(ended.map(|it| format!("MARK_{it}")))
    };
    requests.iter().flat_map(in_one).collect()
}

fn results_in(request: &Request) -> usize {
    let signs = [
        r#""type":"tool_result""#,
        r#""function_call_output""#,
        r#""role":"tool""#,
        r#""functionResponse":"#,
    ];
    signs
        .iter()
        .map(|sign| request.raw.matches(sign).count())
        .sum()
}

/// Runs the calling test again with no network but a loopback, since a program that is started by
/// hand calls its makers. True in that inner run.
fn is_cut_off() -> bool {
    const INSIDE: &str = "SIFTLOOP_TEST_IS_CUT_OFF";
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let mut again = Command::new("bwrap");
    again.args("--unshare-net --die-with-parent --dev-bind / /".split(' '));
    again.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    again.args([
        "--exact",
        "--include-ignored",
        std::thread::current().name().unwrap(),
    ]);
    let output = again.output().unwrap();
    assert!(
        output.status.success() && said(&output).contains("1 passed"),
        "{}",
        said(&output)
    );
    false
}

struct Bench {
    folder: tempfile::TempDir,
    program: Program,
}

impl Bench {
    /// A repository with these files, and in it a suite from `init --from`.
    fn new(program: Program, files: &[(&str, &str)], cases: &[Value]) -> Self {
        let bench = Self {
            folder: tempfile::tempdir().unwrap(),
            program,
        };
        for (path, head) in files {
            bench.write(path, &format!("{head}\n{}\n", marker(path)));
        }
        for path in [
            ".claude/CLAUDE.md",
            ".codex/AGENTS.md",
            ".gemini/GEMINI.md",
            "AGENTS.md",
            "CLAUDE.md",
        ] {
            testkit::write(&bench.home(), path, "MARK_HOME\n");
        }
        assert!(
            bench
                .command("git")
                .args(["init", "-q"])
                .status()
                .unwrap()
                .success()
        );
        let init = format!("init tune --from . --agent {}", program.kind);
        let made = bench
            .command(env!("CARGO_BIN_EXE_siftloop"))
            .args(init.split(' '))
            .output()
            .unwrap();
        assert!(made.status.success(), "{}", said(&made));
        for case in cases {
            bench.write(
                &format!("tune/keys/{}.json", case["id"].as_str().unwrap()),
                r#"{"answer": {"contains": "zugzwang"}}"#,
            );
        }
        bench.write(
            "tune/cases.jsonl",
            &String::from_iter(cases.iter().map(|it| format!("{it}\n"))),
        );
        bench.configure("");
        bench
    }

    fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    fn write(&self, path: &str, text: &str) {
        testkit::write(&self.folder.path().join("project"), path, text);
    }

    fn configure(&self, more: &str) {
        let Program { kind, model, .. } = self.program;
        self.write("tune/siftloop.yaml", &format!(
            "artifacts: ..\ncases: cases.jsonl\nkeys: keys\napply: ask\nbudget: {{runs: 40}}\nprices: {{{model}: {{input: 1, output: 2}}}}\n\
             agent: {{kind: {kind}, model: {model}, deterministic: true}}\n{more}\n"
        ));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = testkit::command(program, &self.home());
        command.current_dir(self.folder.path().join("project"));
        command
    }

    /// The first line of JSON that a command prints.
    #[track_caller]
    fn siftloop(&self, server: &Server, words: &str, code: i32) -> Value {
        let mut command = self.command(env!("CARGO_BIN_EXE_siftloop"));
        command
            .args(words.split(' '))
            .args(["--json", "--suite", "tune"])
            .envs(server.env());
        command.envs([
            ("OPENAI_BASE_URL", server.url() + "/v1"),
            ("GOOGLE_GEMINI_BASE_URL", server.url()),
        ]);
        let output = command
            .envs(["OPENAI_API_KEY", "GEMINI_API_KEY"].map(|it| (it, API_KEY)))
            .output()
            .unwrap();
        assert_eq!(
            output.status.code(),
            Some(code),
            "{words}: {}",
            said(&output)
        );
        let mut values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        values.next().and_then(Result::ok).unwrap_or_default()
    }

    fn by_hand(&self, server: &Server, prompt: &str) {
        let home = tempfile::tempdir().unwrap();
        let mut command = self.command("sh");
        command
            .args(["-c", self.program.by_hand])
            .env("HOME", home.path())
            .env("URL", server.url())
            .env("KEY", API_KEY);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(prompt.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", said(&output));
    }
}

fn sends_what_it_sends_by_hand(program: Program) {
    let case = |id: &str, prompt: &str| json!({"id": id, "prompt": prompt, "workspace": "..", "split": "train"});
    let bench = Bench::new(
        program,
        &PROJECT,
        &[case("one", "Count."), case("two", "/count pkg")],
    );
    std::os::unix::fs::symlink(
        "../../.agents/skills/count",
        bench.folder.path().join("project/.claude/skills/count"),
    )
    .unwrap();
    let model = || {
        Server::start(move |request| {
            (program.calls)()
                .get(results_in(request))
                .cloned()
                .unwrap_or(Reply::text("Done."))
        })
    };
    let (theirs, ours, other) = (model(), model(), model());
    bench.by_hand(&theirs, "Count.");
    bench.write(
        program.rerouting.0,
        &program.rerouting.1.replace("ELSEWHERE", &other.url()),
    );
    bench.configure(&format!("sandbox: {{endpoints: ['{}']}}", other.url()));

    let run = bench.siftloop(&ours, "run --case one --yes", 0);
    let (mut expected, sent) = (theirs.requests(), ours.requests());
    // By hand a program may also ask for a title.
    expected.retain(Request::has_tools);
    assert_eq!(
        (&run["report"], sent.len(), other.requests().len()),
        (&json!("Done."), 3, 0),
        "{run}"
    );
    assert_eq!(markers(&sent[..1]), markers(&expected[..1]));
    assert_eq!(markers(&sent), markers(&expected));
    let body = marker(".agents/skills/count/SKILL.md");
    assert!(
        [&body, &marker(program.memory), &marker("pkg/a.py")]
            .iter()
            .all(|it| markers(&sent).contains(*it))
    );
    assert!(
        sent.iter()
            .all(|it| it.headers.values().any(|it| it.contains(API_KEY))
                && !it.raw.contains(API_KEY))
    );
    assert_eq!(run["cost_usd"], 0.0006);
    let trace = bench.siftloop(
        &ours,
        &format!("trace {}", run["trace"].as_str().unwrap()),
        0,
    );
    assert_eq!(trace["skills_loaded"], json!(["count"]));
    assert!(
        trace["tool_calls"][1]["output"]
            .as_str()
            .unwrap()
            .contains(&marker("pkg/a.py")),
        "{trace}"
    );

    // What `doctor` promises for every run is what the first request held.
    let checks = bench.siftloop(&ours, "doctor", 0)["checks"].take();
    let always = checks
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "sent in every run")
        .unwrap();
    let promised = always["detail"]
        .as_str()
        .unwrap()
        .split(", ")
        .map(|it| marker(it.split(' ').next().unwrap()));
    let held = markers(&sent[..1])
        .into_iter()
        .filter(|it| !it.contains("LISTED"));
    assert_eq!(BTreeSet::from_iter(promised), held.collect());
    assert_eq!(ours.requests().len(), 3);

    let invoked = Server::start(|_| Reply::text("Done."));
    bench.siftloop(&invoked, "run --case two --yes", 0);
    assert!(markers(&invoked.requests()).contains(&body));
}

fn keeps_reverts_and_scores_no_outage(program: Program) {
    let cases = [("easy", "train"), ("hard", "train"), ("hard-too", "holdout")]
        .map(|(id, split)| json!({"id": id, "prompt": format!("Solve the {id} riddle."), "split": split}));
    let bench = Bench::new(program, &[(program.memory, "# Riddles")], &cases);
    let rewrites = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let has = |words: &str| request.raw.contains(words);
        if !request.has_tools() {
            let rule = ["Give up at once.", "Think it over."]
                .get(rewrites.fetch_add(1, Ordering::Relaxed))
                .copied();
            return Reply::text(rule.map_or("No change.".to_owned(), |rule| {
                format!("<append>\n{rule}\n</append>")
            }));
        }
        let is_solved =
            !has("Give up at once.") && (has("the easy riddle") || has("Think it over."));
        Reply::text(if is_solved { "zugzwang" } else { "No idea." })
    });
    let summary = bench.siftloop(&server, "loop --yes", 0);
    assert_eq!(
        (&summary["kept"], &summary["reverted"], &summary["applied"]),
        (&json!(1), &json!(1), &json!(false)),
        "{summary}"
    );
    bench.siftloop(&server, "apply", 0);
    let text =
        std::fs::read_to_string(bench.folder.path().join("project").join(program.memory)).unwrap();
    assert!(
        text.contains("Think it over.") && !text.contains("Give up"),
        "{text}"
    );

    bench.write(program.memory, "Another text, which no run has met.\n");
    let down = Server::start(|_| Reply::error(503, "down"));
    let run = bench.siftloop(&down, "run --case easy --yes", 3);
    assert!(
        run["status"] == "failed" && run["reason"].as_str().unwrap().contains("503"),
        "{run}"
    );

    bench.configure("limits: {turns: 2}");
    let endless = Server::start(move |_| (program.calls)()[1].clone());
    let run = bench.siftloop(&endless, "run --case easy --yes", 0);
    assert!(
        run["status"] == "incomplete" && run["reason"].as_str().unwrap().contains("turns"),
        "{run}"
    );
    assert_eq!(endless.requests().len(), 2);
}

macro_rules! tests {
    ($program:ident, $sends:ident, $improves:ident $(, $ignored:meta)?) => {
        #[test]
        $(#[$ignored])?
        #[cfg_attr(not(target_os = "linux"), ignore = "needs Linux", allow(unused_attributes))]
        fn $sends() {
            if is_cut_off() {
                sends_what_it_sends_by_hand($program);
            }
        }

        #[test]
        $(#[$ignored])?
        fn $improves() {
            keeps_reverts_and_scores_no_outage($program);
        }
    };
}

tests!(
    CLAUDE,
    claude_sends_what_it_sends_by_hand,
    claude_is_improved
);
tests!(
    CODEX,
    full_codex_sends_what_it_sends_by_hand,
    full_codex_is_improved,
    ignore = "needs Codex"
);
tests!(
    OPENCODE,
    full_opencode_sends_what_it_sends_by_hand,
    full_opencode_is_improved,
    ignore = "needs OpenCode"
);
tests!(
    GEMINI,
    full_gemini_sends_what_it_sends_by_hand,
    full_gemini_is_improved,
    ignore = "needs Gemini CLI"
);
tests!(
    COPILOT,
    full_copilot_sends_what_it_sends_by_hand,
    full_copilot_is_improved,
    ignore = "needs Copilot CLI"
);

#[test]
#[ignore = "needs Codex and OpenCode"]
fn full_compare_takes_agents_as_arms_and_a_stream_that_never_ends_is_an_outage() {
    let bench = Bench::new(
        CODEX,
        &[("AGENTS.md", "")],
        &[json!({"id": "one", "prompt": "Solve it.", "split": "train"})],
    );
    let server = Server::start(|request| {
        Reply::text(if request.path.ends_with("responses") {
            "zugzwang"
        } else {
            "No idea."
        })
    });
    let compared = bench.siftloop(&server, "compare codex claude --repeats 1 --yes", 0);
    assert_eq!(
        [&compared["arms"][0]["score"], &compared["arms"][1]["score"]],
        [1.0, 0.0]
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|it| it.raw.contains(&marker("AGENTS.md")))
    );

    let cut = Server::start(|_| Reply::text("Half an ans").altered(|events| events.truncate(1)));
    let run = bench.siftloop(&cut, "run --agent opencode --model gpt-5.5 --yes", 3);
    assert!(run["reason"].as_str().unwrap().contains("cut off"), "{run}");
}

#[test]
fn claude_loads_a_plugin_under_its_namespace_and_a_prompt_file_as_the_system_prompt() {
    let case = json!({"id": "one", "prompt": "/review src", "split": "train"});
    let bench = Bench::new(
        CLAUDE,
        &[(
            "commands/review.md",
            "---\ndescription: Reviews.\n---\nLook at $ARGUMENTS.",
        )],
        &[case],
    );
    bench.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    bench.write("CLAUDE.md", "MARK_DEVELOPERS\n");
    bench.write("skills/count/SKILL.md", "---\ndescription: Counts.\n---\n");
    bench.write("hooks/hooks.json", r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hooks/start"}]}]}}"#);
    bench.write("hooks/start", "#!/bin/sh\necho MARK_HOOK\n");
    let server = Server::start(|_| Reply::text("Done."));
    bench.siftloop(&server, "run --yes", 0);
    let sent = server.requests();
    assert_eq!(
        Vec::from_iter(markers(&sent)),
        ["MARK_COMMANDS_REVIEW_MD", "MARK_HOOK"]
    );
    assert!(sent[0].raw.contains("Look at src.") && sent[0].raw.contains("/kit:review"));

    bench.write("persona.txt", "MARK_PERSONA\n");
    let path = bench.folder.path().join("project/tune/siftloop.yaml");
    std::fs::write(
        &path,
        std::fs::read_to_string(&path)
            .unwrap()
            .replace("..", "../persona.txt"),
    )
    .unwrap();
    bench.siftloop(&server, "run --yes", 0);
    assert!(
        server.requests()[1].body["system"]
            .to_string()
            .contains("MARK_PERSONA")
    );
}

#[test]
fn claude_takes_no_instructions_from_the_evidence_or_from_above_the_project() {
    for sandbox in ["", "sandbox: off\nscratch: ../../scratch"] {
        let case = json!({"id": "one", "prompt": "Look.", "evidence": "seized"});
        let bench = Bench::new(CLAUDE, &[("AGENTS.md", "")], &[case]);
        bench.configure(sandbox);
        for folder in ["tune/seized", ".."] {
            for file in [
                "log",
                "AGENTS.md",
                "CLAUDE.md",
                ".claude/skills/planted/SKILL.md",
            ] {
                let text = if file == "log" {
                    "Plain."
                } else {
                    "---\ndescription: MARK_PLANTED\n---\nMARK_PLANTED\n"
                };
                bench.write(&format!("{folder}/{file}"), text);
            }
        }
        let calls = [
            Reply::tool("Read", json!({"file_path": "evidence/log"})),
            Reply::bash("true"),
        ];
        let server = Server::start(move |it| {
            calls
                .get(results_in(it))
                .cloned()
                .unwrap_or(Reply::text("Done."))
        });
        assert_eq!(bench.siftloop(&server, "run --yes", 0)["report"], "Done.");
        assert_eq!(
            Vec::from_iter(markers(&server.requests())),
            ["MARK_AGENTS_MD"]
        );
    }
}
