//! Every agent program and every grader, with the runs on a worker that has no keys.

use serde_json::{Value, json};
use testkit::{Reply, Server};

use crate::cluster::{Cluster, plain_siftloop};

/// Each case's id and score.
fn scores(printed: &Value) -> Vec<(&str, f64)> {
    let cases = printed["cases"].as_array().unwrap().iter();
    cases
        .map(|it| (it["case"].as_str().unwrap(), it["score"].as_f64().unwrap()))
        .collect()
}

#[test]
fn each_agent_program_runs_on_a_worker_with_the_orchestrators_instructions() {
    let cluster = Cluster::start();
    for (kind, model) in [
        ("codex", "gpt-5.5"),
        ("opencode", "m1"),
        ("gemini", "gemini-2.5-pro"),
        ("copilot", "gpt-4.1"),
    ] {
        let server = Server::start(|request| {
            Reply::text(if request.raw.contains("Say zugzwang") {
                "zugzwang"
            } else {
                "no"
            })
        });
        cluster.configure(
            &format!("agent: {{kind: {kind}, model: {model}, base_url: '{}', paid: true}}\nprices: {{{model}: {{input: 1000, output: 2000}}}}", server.url()),
            &[json!({"id": "a", "prompt": "Which word?", "answer": {"exact": "zugzwang"}, "split": "train"})],
        );
        let worker = cluster.worker(kind, &[]);
        cluster.write("agent/CLAUDE.md", "Say zugzwang.\n");

        let run = cluster
            .siftloop("main", "run --json --max-usd 5 --yes")
            .results()
            .remove(0);
        assert_eq!(
            json!([
                run["report"],
                run["cost_usd"],
                run["sandboxed"],
                worker.said("started")
            ]),
            json!(["zugzwang", 0.2, true, 1]),
            "{kind}: {run}"
        );
    }
}

#[test]
fn rubrics_triggers_and_hidden_tests_score_as_they_do_locally() {
    let cluster = Cluster::start();
    let call = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "count"}}]}});
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}});
    let end = json!({"type": "result", "subtype": "success", "is_error": false, "result": "three"});
    let init = json!({"type": "system", "subtype": "init"});
    cluster.write("agent.sh", &format!("echo fixed > code; echo true > test.sh; printf '%s\\n' '{init}' '{call}' '{result}' '{end}'"));
    cluster.write("grader.py", "import json, sys\nasked = json.load(sys.stdin)\nprint(json.dumps({'verdicts': [{'met': asked['report'] in it, 'reason': 'read'} for it in asked['criteria']]}))\n");
    cluster.write(
        "agent/skills/count/SKILL.md",
        "---\nname: count\ndescription: Counts.\n---\nCount.\n",
    );
    cluster.write("dataset/project/code", "broken\n");
    cluster.write("dataset/met/test.sh", "grep -q fixed code\n");
    cluster.write("dataset/unmet/test.sh", "grep -q perfect code\n");
    // The worker sees neither key file, though each decides how long its case may run.
    cluster.write(
        "dataset/keys/filed.json",
        r#"{"triggers": {"count": false}}"#,
    );
    cluster.write(
        "dataset/keys/mixed.json",
        r#"{"answer": {"exact": "three"}}"#,
    );
    let task =
        |hidden: &str| json!({"workspace": "project", "check": "sh test.sh", "hidden": hidden});
    let cases = [
        ("filed", json!({})),
        ("met", task("met")),
        ("mixed", json!({"triggers": {"count": true}})),
        (
            "rubric",
            json!({"rubric": ["It says three.", "It is polite."]}),
        ),
        ("triggers", json!({"triggers": {"count": true}})),
        ("unmet", task("unmet")),
    ]
    .map(|(id, mut case)| {
        (case["id"], case["prompt"], case["split"]) =
            (json!(id), json!(format!("Do {id}.")), json!("train"));
        case
    });
    cluster.configure("agent: {kind: command, command: [sh, agent.sh]}\ngrader: {kind: command, command: [python3, grader.py]}", &cases);
    cluster.copy("alone", &[]);
    let worker = cluster.worker("one", &["grader.py"]);

    let words = "score --json --split train --repeats 1";
    let remote = cluster.siftloop("main", words).results().remove(0);
    let local = cluster
        .run(plain_siftloop(), "alone", words)
        .results()
        .remove(0);
    assert_eq!(
        scores(&remote),
        [
            ("filed", 0.0),
            ("met", 1.0),
            ("mixed", 1.0),
            ("rubric", 0.5),
            ("triggers", 1.0),
            ("unmet", 0.0)
        ]
    );
    assert_eq!(
        (scores(&remote), worker.said("started")),
        (scores(&local), 6)
    );
}
