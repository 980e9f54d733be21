//! `objective: cost`, a cheaper model, and `search_model`.

use serde_json::{Value, json};
use testkit::{API_KEY, Reply, Server};

use crate::quiz::{NOISY_AGENT, Quiz, TOPICS, said};

const COST: &str = "objective: cost\nmargin: 0.1\n";

/// The three rules among 300 lines of filler, which repeats itself and has no heading.
fn padded() -> String {
    let filler = "Always be careful, and think about what you do.\n".repeat(100);
    TOPICS
        .map(|topic| format!("{filler}Handle {topic}.\n"))
        .concat()
}

fn has_every_rule(text: &str) -> bool {
    TOPICS
        .iter()
        .all(|it| text.contains(&format!("Handle {it}")))
}

#[test]
fn filler_is_deleted_and_the_rules_stay_with_noise_or_without() {
    for is_steady in [true, false] {
        let quiz = Quiz::new(48);
        if !is_steady {
            quiz.write("agent.sh", NOISY_AGENT);
        }
        quiz.write("instructions/CLAUDE.md", &padded());
        quiz.configure(is_steady, &format!("{COST}budget: {{runs: 600}}"));
        let output = quiz.ends(0, "loop --json");
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(result["outcome"], "proven", "{}", said(&output));
        assert!(said(&output).contains("rules out a loss of 10 points"));
        assert!(result["cost_ratio"].as_f64().unwrap() < 0.5, "{result}");
        assert!(result["interval"][0].as_f64().unwrap() > -0.1);
        assert_eq!(result["saving"]["unit"], "estimated_tokens");
        let left = quiz.instructions();
        assert!(
            has_every_rule(&left) && left.len() < padded().len() / 2,
            "{left}"
        );
        quiz.ends(0, "ledger verify --replay");
        quiz.ends(0, "revert");
        assert_eq!(quiz.instructions(), padded());
    }
}

#[test]
fn small_losses_do_not_add_up_past_the_margin_and_a_known_score_is_not_bought_again() {
    // Each of six long rules is needed by one case in 24, so each alone is worth less than its cost.
    const AGENT: &str = r#"#!/bin/sh
number=$(sed -n 's/Question 0*\([0-9][0-9]*\).*/\1/p')
if [ "$number" -ge 12 ] || grep -rq "Rule $((number % 3 + number / 6 * 3))" "$SIFTLOOP_ARTIFACTS"
then echo zugzwang-4711; else echo "No idea."; fi
"#;
    let quiz = Quiz::new(48);
    let passage = |title: String| format!("{title}: {}\n\n", "and so on, ".repeat(40));
    let titles = (0..6).flat_map(|it| [format!("Rule {it}"), format!("Note {it}")]);
    quiz.write("agent.sh", AGENT);
    quiz.write(
        "instructions/CLAUDE.md",
        &String::from_iter(titles.map(passage)),
    );
    quiz.configure(true, &format!("{COST}sandbox: off\nbudget: {{runs: 400}}"));
    let result = quiz.json("loop");
    assert!(result["gain"].as_f64().unwrap() > -0.1, "{result}");
    assert!(result["cost_ratio"].as_f64().unwrap() < 0.7, "{result}");
    let laps = json!(quiz.rows("lap")).to_string();
    assert!(laps.contains(r#""repeat":0"#) && !laps.contains(r#""repeat":1"#));
}

#[test]
fn a_case_that_has_only_failed_is_also_run_without_any_deletion() {
    let quiz = Quiz::new(96);
    // No instruction mends the cases about clouds.
    quiz.write(
        "instructions/CLAUDE.md",
        &padded().replace("clouds", "trees"),
    );
    quiz.configure(false, &format!("{COST}sandbox: off\nbudget: {{runs: 600}}"));
    quiz.json("loop");
    let laps = quiz.rows("lap");
    let runs = laps
        .iter()
        .flat_map(|row| ["survey", "trial"].map(|it| &row["lap"][it]));
    let runs = Vec::from_iter(runs.flat_map(|it| it.as_array().unwrap()));
    let hopeless = |only_start: bool| {
        let runs = runs.iter().filter(|it| !only_start || it["arm"] == 0);
        let cases = runs.map(|it| it["case"].as_u64().unwrap());
        std::collections::BTreeSet::from_iter(cases.filter(|case| case % 3 == 2))
    };
    assert!(hopeless(false).len() > 6);
    assert_eq!(hopeless(true), hopeless(false));
}

#[test]
fn a_deterministic_agent_keeps_the_runs_of_a_certificate_that_takes_most_of_the_budget() {
    let quiz = Quiz::new(240);
    quiz.write("instructions/CLAUDE.md", &padded());
    quiz.configure(true, &format!("{COST}sandbox: off\nbudget: {{runs: 310}}"));
    let said = said(&quiz.ends(0, "loop"));
    assert!(said.contains("on 120 held-out cases"), "{said}");
}

#[test]
fn a_cheaper_candidate_that_loses_a_rule_or_a_dearer_one_is_not_proven() {
    let quiz = Quiz::new(48);
    quiz.write("instructions/CLAUDE.md", &padded());
    quiz.configure(true, COST);
    quiz.write("short/CLAUDE.md", "Handle apples.\nHandle bricks.\n");
    quiz.write("long/CLAUDE.md", &padded().repeat(2));
    let short = quiz.json("certify --candidate short");
    assert_eq!(short["outcome"], "regressed", "{short}");
    let long = quiz.json("certify --candidate long");
    assert_eq!(
        (&long["outcome"], &long["advice"]),
        (&json!("regressed"), &json!("discard"))
    );
    assert!(long["reason"].as_str().unwrap().contains("costs more"));
    assert_eq!(quiz.instructions(), padded());

    quiz.configure(true, "objective: cost\nmargin: 10");
    assert!(said(&quiz.ends(2, "loop")).contains("such as 0.05 for five points"));
}

#[test]
fn a_rule_that_saves_turns_is_kept_though_it_lengthens_the_file() {
    const AGENT: &str = r#"#!/bin/sh
turns=9; grep -rq "The data is in" "$SIFTLOOP_ARTIFACTS" && turns=2
echo '{"type":"system","subtype":"init"}'
for turn in $(seq $turns); do
echo '{"type":"assistant","message":{"id":"m'$turn'","content":[{"type":"tool_use","id":"t'$turn'","name":"Bash","input":{"command":"find . -name data"}}]}}'
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t'$turn'","content":""}]}}'
done
echo '{"type":"result","subtype":"success","result":"zugzwang-4711","usage":{"input_tokens":'$turns'000,"output_tokens":5}}'
"#;
    const REWRITER: &str = "import json, sys\nrequest = json.load(sys.stdin)\n\
        if request['goal'] == 'save_turns' and 'find . -name' in str(request['passing']) and 'data' not in request['content']:\n    \
        print(request['content'] + 'The data is in data/.')\n";
    let quiz = Quiz::new(48);
    quiz.write("agent.sh", AGENT);
    quiz.write("rewrite.py", REWRITER);
    quiz.write("instructions/CLAUDE.md", "Be brief.\n");
    quiz.configure(true, COST);
    let result = quiz.json("loop");
    assert_eq!(result["outcome"], "proven", "{result}");
    assert_eq!(result["saving"]["unit"], "tokens");
    assert!((result["saving"]["percent"].as_f64().unwrap() - 77.7).abs() < 0.1);
    assert!(quiz.instructions().contains("The data is in"));
}

/// The model `big` needs no rule if `big_knows_all`. A call has 1,000 tokens, which cost a cent on
/// `small` and ten on `big`.
fn two_models(big_knows_all: bool, more: &str) -> (Server, Quiz) {
    let server = Server::start(move |request| {
        let (text, model) = (request.body["messages"].to_string(), &request.body["model"]);
        let has_rule = |it: &&str| {
            text.contains(&format!("about {it}")) && text.contains(&format!("Handle {it}"))
        };
        let knows = TOPICS.iter().any(has_rule) || (big_knows_all && model == "big");
        let answer = if knows { "zugzwang-4711" } else { "No idea." };
        let body = json!({
            "model": model, "choices": [{"message": {"content": answer}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 990, "completion_tokens": 10},
        });
        Reply::Raw {
            status: 200,
            headers: Vec::new(),
            body: body.to_string(),
        }
    });
    let quiz = Quiz::new(48);
    let config = format!(
        "artifacts: instructions\ncases: cases.jsonl\n\
        agent: {{kind: openai, model: big, base_url: '{}', api_key_env: KEY, tools: [], settings: {{max_tokens: 10}}}}\n\
        prices: {{big: {{input: 100, output: 100}}, small: {{input: 10, output: 10}}}}\n{more}",
        server.url()
    );
    quiz.write("siftloop.yaml", &config);
    (server, quiz)
}

const REWRITER: &str = "rewriter: {kind: command, command: [python3, rewrite.py], paid: false}\n";

fn paid(quiz: &Quiz, words: &str) -> (Value, String) {
    let output = quiz.command(words).env("KEY", API_KEY).output().unwrap();
    (
        serde_json::from_slice(&output.stdout).unwrap_or_default(),
        said(&output),
    )
}

/// How many calls went to a model, on train cases and on held-out ones.
fn calls(server: &Server, model: &str) -> [usize; 2] {
    let mut counts = [0; 2];
    for request in server
        .requests()
        .iter()
        .filter(|it| it.body["model"] == model)
    {
        let text = request.body["messages"].to_string();
        let number = &text.split("Question ").nth(1).unwrap()[..3];
        counts[usize::from(Quiz::is_held_out(number.parse().unwrap()))] += 1;
    }
    counts
}

#[test]
fn laps_run_on_the_search_model_and_leave_the_money_for_a_certificate_on_the_real_one() {
    let (server, quiz) = two_models(
        false,
        &format!("{REWRITER}search_model: small\nbudget: {{usd: 8}}"),
    );
    let (result, said) = paid(&quiz, "loop --yes --json");
    assert_eq!(result["outcome"], "proven", "{said}");
    assert!(
        said.contains("$0.01 each in the search and $0.10 in the certificate"),
        "{said}"
    );
    assert!(said.contains("Laps are run by small, and the certificate by big"));
    let (small, big) = (calls(&server, "small"), calls(&server, "big"));
    // The one train run of the real model is its pilot.
    assert!(
        small[0] > 20 && small[1] == 0 && big[0] == 1 && big[1] >= 48,
        "{small:?} {big:?}"
    );
    let bill = 0.01 * small[0] as f64 + 0.1 * (big[0] + big[1]) as f64;
    assert!((result["cost_usd"].as_f64().unwrap() - bill).abs() < 1e-6 && bill <= 8.0);
    quiz.ends(0, "ledger verify --replay");
}

#[test]
fn instructions_are_fitted_until_a_cheaper_model_matches_the_dearer_one() {
    let (server, quiz) = two_models(true, &format!("{REWRITER}{COST}budget: {{runs: 400}}"));
    let (result, said) = paid(&quiz, "loop --model small --yes --json");
    assert_eq!(result["outcome"], "proven", "{said}");
    assert_eq!(
        (&result["before"], &result["after"]),
        (&json!(1.0), &json!(1.0))
    );
    assert_eq!(
        (&result["model"], &result["model_to_match"]),
        (&json!("small"), &json!("big"))
    );
    assert_eq!(calls(&server, "small")[1], calls(&server, "big")[1]);
    let saving = &result["saving"];
    assert_eq!(saving["usd_per_1000_runs"], 90.0);
    let runs = (result["cost_usd"].as_f64().unwrap() / 0.09).ceil();
    assert!((saving["break_even_runs"].as_f64().unwrap() - runs).abs() <= 1.0);
    // The user's agent is still the dearer model, on which the edits were never run.
    assert_eq!(result["applied"], false);
    quiz.ends(0, "ledger verify --replay");
    assert!(paid(&quiz, "certify --yes").1.contains("--model small"));

    quiz.ends(0, "apply");
    assert!(has_every_rule(&quiz.instructions()));
    let said = paid(&quiz, "loop --model small --yes").1;
    assert!(
        said.contains("PROVEN: -90.0% in cost") && said.contains("No edit is needed"),
        "{said}"
    );
}

#[test]
fn another_model_for_the_agent_leaves_the_rewriter_its_own() {
    let (server, quiz) = two_models(false, "budget: {runs: 40}");
    let said = paid(&quiz, "loop --model small --yes").1;
    assert!(
        said.contains("Runs are made by small. Edits are written by big."),
        "{said}"
    );
    let requests = server.requests();
    let is_rewrite = |body: &Value| {
        body.to_string()
            .contains("You improve one instruction file")
    };
    let models = Vec::from_iter(
        requests
            .iter()
            .filter(|it| is_rewrite(&it.body))
            .map(|it| &it.body["model"]),
    );
    assert!(!models.is_empty() && models.iter().all(|it| *it == "big"));
}

#[test]
fn a_comparison_of_two_models_has_one_grader_for_both() {
    let quiz = Quiz::new(0);
    let case =
        json!({"id": "prose", "prompt": "Write.", "rubric": "It is kind.", "split": "train"});
    quiz.write("cases.jsonl", &format!("{case}\n"));
    let verdict = json!({"verdicts": [{"met": true, "reason": "It is."}]}).to_string();
    let grader = Server::start(move |request| {
        let content = match request.raw.contains("You grade the work") {
            true => verdict.clone(),
            false => format!("I am {}.", request.body["model"]),
        };
        Reply::text(content)
    });
    let agent = json!({"kind": "openai", "model": "big", "base_url": grader.url(), "tools": []});
    quiz.write(
        "siftloop.yaml",
        &format!("artifacts: instructions\ncases: cases.jsonl\nagent: {agent}\n"),
    );
    let (_, said) = paid(
        &quiz,
        "compare working model:small --split train --repeats 1 --max-runs 9 --yes",
    );
    let models = |is_grading: bool| {
        let requests = grader
            .requests()
            .into_iter()
            .filter(|it| it.body.to_string().contains("You grade the work") == is_grading);
        std::collections::BTreeSet::from_iter(
            requests.map(|it| it.body["model"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(
        (models(false).len(), models(true)),
        (2, ["big".to_owned()].into()),
        "{said}"
    );
}
