//! Drafts, from transcripts and from a model.

use serde_json::{Value, json};
use testkit::{Reply, Server};

use super::{Bench, assert_has};

#[test]
fn corrected_sessions_of_each_agent_come_first_masked_and_count_only_once_accepted() {
    let bench = Bench::new("");
    let formats: [fn(&str) -> Value; 5] = [
        |it| json!({"type": "user", "message": {"role": "user", "content": it}}),
        |it| json!({"type": "response_item", "payload": {"role": "user", "content": [{"text": "<environment_context>x</environment_context>"}, {"text": it}]}}),
        |it| json!({"type": "user", "content": [{"text": it}]}),
        |it| json!({"type": "user.message", "data": {"content": it}}),
        |it| json!({"info": {"role": "user"}, "parts": [{"type": "text", "text": it}]}),
    ];
    let token = format!("ghp_{}", "a1B2".repeat(9));
    for (number, event) in formats.iter().enumerate() {
        let said = [
            &format!("Task {number}, with {token}."),
            &format!("No, use tabs and {token}."),
            "Now write docs.",
            "Wrong.",
        ];
        let events = said.map(event);
        let text = match number {
            4 => json!({"messages": events}).to_string(),
            _ => events.map(|it| format!("{it}\n")).concat() + "{\"cut",
        };
        bench.write(&format!("saved/{number}.jsonl"), &text);
    }
    bench.write(
        "saved/0-calm.jsonl",
        &["Say hello.", "No problem, thanks!"]
            .map(|it| format!("{}\n", formats[0](it)))
            .concat(),
    );
    bench.write("saved/empty.jsonl", "{}\n");
    let outcome = bench.json("import transcripts saved");
    assert_eq!(outcome["added"], 6);
    assert_has(&outcome["skipped"], "empty.jsonl");
    let cases = bench.cases();
    for case in &cases[..5] {
        assert_eq!(
            case["rubric"],
            json!(["The user would have no cause to say: \"No, use tabs and <secret>.\""])
        );
    }
    assert_eq!(cases[5]["prompt"], "Say hello.");
    assert!(!bench.read("cases.jsonl").contains(&token));
    assert_eq!(bench.json("validate")["cases"], 0);

    let id = |at: usize| cases[at]["id"].as_str().unwrap();
    bench.says("case accept absent", 2);
    bench.says(&format!("case reject {}", id(5)), 0);
    assert_eq!(bench.json(&format!("case accept {}", id(0)))["waiting"], 4);
    assert_has(bench.says("validate", 2).1, "needs a grader");
    assert_eq!(bench.json("import transcripts saved")["added"], 1);
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_each_programs_real_session_gives_the_prompt_that_was_typed() {
    for program in ["claude", "codex", "gemini", "copilot", "opencode"] {
        let name = if program == "opencode" {
            "session-export.json"
        } else {
            "session.jsonl"
        };
        let (bench, file) = (
            Bench::new(""),
            testkit::samples()
                .join("other-clis")
                .join(program)
                .join(name),
        );
        bench.json(&format!("import|transcripts|{}", file.display()));
        assert_eq!(
            bench.cases()[0]["prompt"]
                .as_str()
                .unwrap()
                .trim_matches('"'),
            "Count the lines in notes.txt.",
            "{program}"
        );
    }
}

#[test]
fn a_model_drafts_on_a_budget_from_train_cases_alone_and_its_cases_are_marked() {
    let mut bench = Bench::new("agent: {kind: claude}");
    let cases = json!({"cases": [
        {"prompt": "Sum up a call.", "rubric": ["It is short."], "check": "true"},
        {"prompt": "Which notes make C major?", "triggers": {"notes": false}},
        {"prompt": "Else.", "triggers": {"absent": true}},
    ]});
    bench.server = Some(Server::start(move |_| Reply::text(cases.to_string())));
    bench.set_cases(["train", "holdout"].map(
        |it| json!({"id": it, "prompt": format!("A {it} prompt."), "split": it, "answer": "x"}),
    ));
    assert_has(bench.says("case draft --yes", 2).1, "no budget");
    let outcome = bench.json("case draft --count 30 --max-runs 1 --yes");
    assert_eq!(outcome["added"], 2);
    assert_has(&outcome["skipped"], "no skill `absent`");
    assert_has(&outcome["skipped"], "the budget is spent");
    let [request] = &bench.server.as_ref().unwrap().requests()[..] else {
        panic!()
    };
    assert!(
        request.text().contains("A train prompt") && !request.text().contains("A holdout prompt")
    );
    assert_eq!(bench.json("validate")["cases"], 2);
    bench.json("case accept --all");
    assert_eq!(bench.json("validate")["cases"], 4);
    let case = &bench.cases()[2];
    assert!(
        case["model_written"] == true && case["check"].is_null(),
        "{case}"
    );
}
