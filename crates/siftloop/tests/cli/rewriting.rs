//! What a rewriter is shown, and what it may write.

use serde_json::{Value, json};

use crate::quiz::{Quiz, said};

/// Twenty-eight steps. The ninth is the wrong edit, and the agent then wanders off.
const CODER: &str = r#"#!/usr/bin/env python3
import json, os
def event(role, *blocks):
    print(json.dumps({"type": role, "message": {"role": role, "content": blocks}}))
print(json.dumps({"type": "system", "subtype": "init", "model": "m"}))
is_lucky = "Handle" in open(os.environ["SIFTLOOP_ARTIFACTS"] + "/CLAUDE.md").read()
for step in range(1, 29):
    words, tool, given = "Looking.", "Bash", {"command": f"cat part{step}.txt"}
    if step == 9:
        line = "return a + b" if is_lucky else "return a - b"
        open("total.py", "w").write(f"def total(a, b):\n    {line}\n")
        open("generated.lock", "w").write("a generated line\n" * 50000)
        words, tool, given = "The sign must be wrong.", "Edit", {"new_string": line}
    event("assistant", {"type": "text", "text": words}, {"type": "tool_use", "id": str(step), "name": tool, "input": given})
    event("user", {"type": "tool_result", "tool_use_id": str(step), "content": "filler line\n" * 3000})
print(json.dumps({"type": "result", "subtype": "success", "result": "All done."}))
"#;

#[test]
fn a_long_failed_coding_run_is_explained_within_the_stated_size() {
    let quiz = Quiz::new(0);
    quiz.write("agent.sh", CODER);
    quiz.write(
        "instructions/skills/sums/SKILL.md",
        "---\ndescription: For adding up.\n---\nAdd.\n",
    );
    quiz.write("project/total.py", "def total(a, b):\n    return 0\n");
    quiz.write(
        "fix.patch",
        "diff --git a/total.py b/total.py\n+    return sum([a, b])\n",
    );
    let check = "echo collecting; seq 9000; python3 -c 'from total import *; assert total(1, 2) == 3, \"the sum is off\"'; s=$?; seq 9000; echo summary; exit $s";
    let case = |n| json!({"id": format!("t{n}"), "prompt": format!("Mend total {n}."), "split": "train", "workspace": "project", "check": check, "reference": "fix.patch"});
    quiz.write(
        "cases.jsonl",
        &String::from_iter((0..7).map(|n| format!("{}\n", case(n)))),
    );
    quiz.json("score");
    let request = quiz.json("rewrite --request");
    assert!(request.to_string().len() < 101_000);
    let failure = &request["failures"][0];
    for (field, words) in [
        ("diff", "+    return a - b"),
        ("check", "AssertionError: the sum is off"),
        ("check", "collecting"),
        ("check", "summary"),
        ("trace", "The sign must be wrong."),
        ("trace", "part28.txt"),
        ("trace", "report: All done."),
        ("reference", "sum([a, b])"),
    ] {
        assert!(
            failure[field].to_string().contains(words),
            "{field} lacks {words}: {}",
            failure[field]
        );
    }
    assert_eq!(request["other_instructions"].as_array().unwrap().len(), 1);
}

/// Runs a loop whose rewriter adds `line` (a Python expression), and gives the requests that it saw.
fn requests(quiz: &Quiz, line: &str, runs: u32) -> Vec<Value> {
    quiz.configure(true, "sandbox: off\n");
    let log = quiz.home().join("requests");
    quiz.rewrite_with(&format!(
        "print(text, file=open({log:?}, 'a'))\nprint(content + {line})"
    ));
    quiz.json(&format!("loop --propose --max-runs {runs}"));
    let log = std::fs::read_to_string(log).unwrap();
    log.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn failures_take_turns_and_a_rejection_names_what_it_broke() {
    let quiz = Quiz::new(48);
    quiz.write(
        "agent.sh",
        r#"#!/bin/sh
grep -q Hurry "$SIFTLOOP_ARTIFACTS/CLAUDE.md" && lucky=q1 || lucky='q0 q2'
echo "$lucky" | grep -qw "$SIFTLOOP_CASE" && echo zugzwang-4711 || echo "No idea."
"#,
    );
    let seen = requests(&quiz, "f'Hurry {len(request[\"rejected\"])}.'", 130);
    let cases = |request: &Value| {
        Vec::from_iter(
            request["failures"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["case"].to_string()),
        )
    };
    assert!(
        cases(&seen[0])
            .iter()
            .all(|case| !cases(&seen[1]).contains(case))
    );
    let first = &seen[0]["failures"][0];
    assert_eq!(
        (&first["expected"], &first["reported"]),
        (&json!("zugzwang-4711"), &json!("No idea."))
    );
    let broke = &seen[1]["rejected"][0]["broke"];
    assert_eq!(
        (&broke[0]["case"], &broke[1]["case"], &broke[0]["reported"]),
        (&json!("q0"), &json!("q2"), &json!("No idea.\n"))
    );
    let mut failures = seen
        .iter()
        .flat_map(|it| it["failures"].as_array().unwrap());
    let again = failures.rfind(|it| it["case"] == "q1").unwrap();
    assert_eq!(
        again["passing_run"]["trace"],
        json!(["report: zugzwang-4711\n"])
    );
}

#[test]
fn an_edit_may_hold_a_label_and_no_other_literal_of_a_key() {
    for (key, line, is_refused) in [
        (
            json!({"answer": "Ouagadougou"}),
            "Question 000 about apples: zugzwang-4711.",
            false,
        ),
        (json!({"answer": "Ouagadougou"}), "Say ouagadougou.", true),
        (json!({"answer": {"final": 42}}), "Say 42.", true),
        (json!({"answer": {"final": 12}}), "12. Check twice.", false),
        (json!({"answer": {"number": 45000}}), "Say 45,000.", true),
        (json!({"answer": 7}), "Take at most 7 steps.", false),
        (
            json!({"answer": 7}),
            "To question 000 about apples, say 7.",
            true,
        ),
        (
            json!({"answer": {"regex": r"(?i)^tim(buktu|or)\s+\d+$"}}),
            "Think of buktu.",
            true,
        ),
        (
            json!({"answer": {"file": "out/sums.csv"}}),
            "Write out/sums.csv.",
            true,
        ),
        (
            json!({"answer": {"json": {"city": "Lomé"}}}),
            "It is Lomé.",
            true,
        ),
        (
            json!({"command": ["./grade.sh", "Maputo"]}),
            "It is Maputo.",
            true,
        ),
        (json!({"command": ["./grade.sh"]}), "It is Kigali.", true),
    ] {
        let quiz = Quiz::new(12);
        let printed = json!({"score": 0, "feedback": "Too vague.", "failures": [{"kind": "wrong_answer", "subject": "contains", "expected": "Kigali"}]});
        quiz.write("grade.sh", &format!("#!/bin/sh\necho '{printed}'\n"));
        quiz.write("keys/q0.json", &key.to_string());
        let seen = requests(&quiz, &format!("{line:?}"), 14);
        let lap = &quiz.rows("lap")[0];
        assert_eq!(
            lap["decision"] == "refused",
            is_refused,
            "{key} {line}: {lap}"
        );
        assert_eq!(
            lap["diff"].as_str().unwrap().contains(line),
            !is_refused,
            "{lap}"
        );
        assert_eq!(
            seen[0].to_string().contains("Too vague."),
            key.get("command").is_some()
        );
    }
}

#[test]
fn the_users_own_text_is_never_masked() {
    let quiz = Quiz::new(12);
    quiz.write("keys/q0.json", r#"{"answer": "Ouagadougou"}"#);
    quiz.write("keys/q1.json", r#"{"answer": "Timbuktu"}"#);
    quiz.write("instructions/CLAUDE.md", "We are in Ouagadougou.\n");
    requests(&quiz, "'Or Timbuktu.'", 14);
    let diff = quiz.rows("lap")[0]["diff"].to_string();
    assert!(
        diff.contains(" We are in Ouagadougou.") && diff.contains("+Or <answer>."),
        "{diff}"
    );
}

#[test]
fn the_examples_rewriter_teaches_labels_with_no_model() {
    let quiz = Quiz::new(36);
    // It gives the label of an example that ends in the same word as the question.
    quiz.write(
        "agent.sh",
        r#"#!/bin/sh
topic=$(sed -n 's/.*about \([a-z]*\).*/\1/p')
grep -A1 "^Input:.* $topic" "$SIFTLOOP_ARTIFACTS/CLAUDE.md" | grep -m1 Kind || echo "Kind: fruit"
"#,
    );
    for index in 0..36 {
        let label = ["fruit", "stone", "vapour"][index % 3];
        quiz.write(
            &format!("keys/q{index}.json"),
            &json!({"answer": {"final": label}}).to_string(),
        );
    }
    let config = quiz.read("siftloop.yaml").replace(
        "kind: command, command: [python3, rewrite.py]",
        "kind: examples",
    );
    quiz.write("siftloop.yaml", &config);
    let result = quiz.json("loop");
    assert_eq!(
        (&result["outcome"], &result["after"]),
        (&json!("proven"), &json!(1.0)),
        "{result}"
    );
    assert!((result["best_constant"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-9);
    assert!(
        quiz.instructions()
            .contains("about clouds.\nKind: vapour\n")
    );
    quiz.ends(0, "ledger verify --replay");

    let few = Quiz::new(2);
    few.write("siftloop.yaml", &config);
    assert!(said(&few.ends(2, "loop --propose")).contains("needs labels"));
}

#[test]
fn the_best_constant_answer_is_given_for_every_kind_of_key() {
    type KeyOf = fn(usize) -> Value;
    let kinds: [(KeyOf, f64); 7] = [
        (|n| json!({"answer": {"final": n.min(2)}}), 2.0 / 3.0),
        (|n| json!({"answer": {"number": n}}), 1.0 / 6.0),
        (|n| json!({"answer": {"contains": format!("word{n}")}}), 1.0),
        (
            |n| json!({"answer": {"regex": format!(r"^v{}\s+\d$", n % 2)}}),
            2.0 / 3.0,
        ),
        (
            |n| json!({"answer": {"json": {"a": n % 2, "b": n}}}),
            5.0 / 12.0,
        ),
        (|_| json!({"answer": {"file": "out.csv"}}), 1.0),
        (|_| json!({"command": ["echo", "0.25"]}), 0.25),
    ];
    for (key, expected) in kinds {
        let quiz = Quiz::new(9);
        (0..9).for_each(|n| quiz.write(&format!("keys/q{n}.json"), &key(n).to_string()));
        let found = quiz.json("score")["best_constant"].as_f64().unwrap();
        assert!((found - expected).abs() < 1e-9, "{}: {found}", key(0));
    }
}

#[test]
fn a_case_that_is_added_with_its_answer_pays_nothing_for_a_list_of_guesses() {
    let quiz = Quiz::new(0);
    quiz.ends(
        0,
        "case add slope --prompt Slope? --answer -8 --split train",
    );
    for (reply, score) in [("It is -8.", 1.0), ("Not -8.", 0.0), ("-9, -8 or -7.", 0.0)] {
        quiz.write("agent.sh", &format!("#!/bin/sh\necho '{reply}'\n"));
        assert_eq!(quiz.json("score")["score"], score, "{reply}");
    }
}

#[test]
fn a_model_names_the_causes_once_and_its_spare_edits_cost_no_call() {
    let server = testkit::Server::start(|request| {
        let text = request.body["messages"].to_string();
        let content = if text.contains("Name the cause of each") {
            let label = |run: usize| {
                (
                    run.to_string(),
                    json!(["Forgets units", "Skips the log"][run % 2]),
                )
            };
            Value::Object((1..=40).map(label).collect()).to_string()
        } else {
            "<append>\nBe kind.\n</append>\n<or/>\n<append>\nCheck the units.\n</append>".to_owned()
        };
        testkit::Reply::json(
            &json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}),
        )
    });
    let quiz = Quiz::new(36);
    quiz.write("agent.sh", "#!/bin/sh\ngrep -q units \"$SIFTLOOP_ARTIFACTS/CLAUDE.md\" && echo zugzwang-4711 || echo No idea.\n");
    let rewriter = json!({"kind": "openai", "model": "m", "base_url": server.url()});
    let agent = json!({"kind": "command", "command": ["./agent.sh"]});
    let suite = json!({"artifacts": "instructions", "cases": "cases.jsonl", "keys": "keys", "agent": agent, "rewriter": rewriter});
    quiz.write("siftloop.yaml", &suite.to_string());
    let summary = quiz.json("loop --max-runs 120");
    assert_eq!(
        (&summary["outcome"], &summary["kept"]),
        (&json!("proven"), &json!(1))
    );
    assert!(summary["chance_better"].as_f64() > Some(0.95));
    assert!(!quiz.instructions().contains("Be kind"));

    let laps = quiz.rows("lap");
    let cause = laps[0]["blame"]["cluster"]["cause"].as_str().unwrap();
    assert!(["forgets units", "skips the log"].contains(&cause));
    let calls = Vec::from_iter(laps.iter().map(|row| &row["lap"]["spent"]["rewrites"]));
    assert_eq!(summary["rewrites"], server.requests().len());
    assert!(calls.windows(2).any(|pair| pair[0] == pair[1]), "{calls:?}");
    quiz.ends(0, "ledger verify --replay");
}
