//! The `openai` agent and rewriter, against a scripted server.

use serde_json::{Value, json};
use testkit::{Reply, Request, Server};

use super::{Lab, assert_holds, ends};

const REPORT: &str = "VERDICT: MALICE\n\n## IOCs\n- 203.0.113.7\n";

/// A completion whose count of tokens is that of the messages, and of the tools if it shows them.
fn completion(request: &Request, message: Value, shows_tools: bool) -> Reply {
    let tools = request
        .body
        .get("tools")
        .filter(|_| shows_tools)
        .map_or(0, |tools| tools.to_string().len());
    let usage = json!({"prompt_tokens": (request.body["messages"].to_string().len() + tools) / 4, "completion_tokens": 10});
    Reply::json(
        &json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}),
    )
}

pub fn say(request: &Request, text: &str) -> Reply {
    completion(request, json!({"role": "assistant", "content": text}), true)
}

pub fn call(request: &Request, tool: &str, arguments: &str) -> Reply {
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": tool, "arguments": arguments}});
    completion(
        request,
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        true,
    )
}

pub fn results(request: &Request) -> Vec<String> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    let results = messages.filter(|message| message["role"] == "tool");
    results
        .map(|message| message["content"].as_str().unwrap().to_owned())
        .collect()
}

/// A suite of `cases` forensic cases, whose agent has these further fields.
fn suite(server: &Server, fields: &str, cases: usize) -> Lab {
    let lab = Lab::new();
    let agent = format!(
        "{{kind: openai, model: small, base_url: '{}/v1', {fields}}}",
        server.url()
    );
    lab.write("siftloop.yaml", &format!("{{artifacts: agent, cases: cases.jsonl, keys: keys, limits: {{turns: 6}}, agent: {agent}}}"));
    lab.write("agent/CLAUDE.md", "# Method\n\nBe careful.\n");
    lab.write(
        "agent/skills/logs/SKILL.md",
        "---\nname: logs\ndescription: For event logs.\n---\n# Logs\n\nRead each event.\n",
    );
    let lines = (0..cases).map(|n| {
        lab.write(&format!("keys/c{n}.json"), r#"{"verdict": "MALICE", "iocs": [{"type": "ip", "value": "203.0.113.7"}]}"#);
        let split = if n < 2 { "train" } else { "holdout" };
        format!("{}\n", json!({"id": format!("c{n}"), "prompt": format!("Examine it ({n})."), "evidence": "evidence", "split": split}))
    });
    lab.write("cases.jsonl", &String::from_iter(lines));
    lab
}

/// The one run's line, with what the command said of it.
fn run(lab: &Lab, code: i32) -> (Value, String) {
    let (line, stderr) = ends(&mut lab.command("run --json"), code);
    let said = format!("{line} {stderr}");
    (line, said)
}

#[test]
fn skills_typed_tools_and_the_shell_leave_the_usual_trace_and_mistakes_can_be_mended() {
    let server = Server::start(|request| match results(request).len() {
        0 => call(request, "Skill", r#"{"skill": "logs"}"#),
        1 => call(request, "parse_event_logs", "{path: events"),
        2 => call(request, "parse_event_logs", r#"{"path": "events.jsonl"}"#),
        3 => call(
            request,
            "Bash",
            r#"{"command": "wc -l < evidence/events.jsonl; echo key=$MODEL_KEY"}"#,
        ),
        _ => say(request, REPORT),
    });
    let lab = suite(
        &server,
        "api_key_env: MODEL_KEY, paid: false, settings: {temperature: 0.2}",
        1,
    );
    let with_key = |arguments| {
        ends(
            lab.command(arguments).env("MODEL_KEY", "made-up-local-key"),
            0,
        )
        .0
    };
    let trace = lab.json(&format!(
        "trace {}",
        with_key("run --json")["trace"].as_str().unwrap()
    ));
    assert_eq!(trace["skills_loaded"], json!(["logs"]));
    assert_eq!(
        trace["tool_calls"][2]["tool"],
        "mcp__siftloop__parse_event_logs"
    );
    assert_eq!(with_key("score --json")["score"], 1.0);

    let last = server.requests().pop().unwrap();
    assert_eq!(
        (last.path.as_str(), &last.body["temperature"]),
        ("/v1/chat/completions", &json!(0.2))
    );
    assert_eq!(last.headers["authorization"], "Bearer made-up-local-key");
    assert!(
        !last.body["tools"].to_string().contains("parse_mft"),
        "only the tools that fit are offered"
    );
    let results = results(&last);
    assert_holds(&results[0], "Read each event.");
    assert_holds(&results[1], "not JSON");
    assert_eq!(results[3], "3\nkey=\n");
}

#[test]
fn a_model_without_tools_gets_skills_and_evidence_in_its_prompt_and_a_schema_for_its_report() {
    let server = Server::start(|request| {
        say(
            request,
            r#"{"verdict": "MALICE", "iocs": [{"type": "ip", "value": "203.0.113.7"}], "techniques": []}"#,
        )
    });
    let lab = suite(&server, "tools: [], settings: {json_report: true}", 1);
    assert_eq!(lab.json("score")["score"], 1.0);
    let [request] = &server.requests()[..] else {
        panic!("one request is enough")
    };
    assert!(request.body.get("tools").is_none());
    assert_holds(request.text(), "Read each event.");
    assert_holds(request.text(), "agent7.exe");
    assert_eq!(
        request.body["response_format"]["json_schema"]["schema"]["required"],
        json!(["verdict", "iocs", "techniques"])
    );
}

#[test]
fn a_server_that_drops_tools_is_missing_data_and_a_model_that_ignores_them_is_not() {
    for (shows_tools, code, status) in [(false, 3, "failed"), (true, 0, "completed")] {
        let server = Server::start(move |request| {
            completion(request, json!({"content": REPORT}), shows_tools)
        });
        let (line, said) = run(&suite(&server, "", 1), code);
        assert_eq!(line["status"], status);
        assert_eq!(said.contains("drops `tools`"), !shows_tools, "{said}");
    }
}

#[test]
fn each_ending_is_put_down_to_the_agent_or_to_the_server() {
    type Script = fn(&Request) -> Reply;
    let endings: [(Script, &str, &str); 5] = [
        (
            |_| {
                Reply::error(
                    400,
                    "request (9000 tokens) exceeds the available context size (8192 tokens)",
                )
            },
            "incomplete",
            "enlarge the context",
        ),
        (
            |request| call(request, "list_evidence", "{}"),
            "incomplete",
            "limit on turns",
        ),
        (
            |_| Reply::error(400, "library/small does not support tools"),
            "failed",
            "`tools: []`",
        ),
        (
            |_| Reply::error(404, "model not found"),
            "failed",
            "check `model`",
        ),
        (
            |_| Reply::json(&json!({"choices": []})),
            "failed",
            "no chat completion",
        ),
    ];
    for (script, status, cause) in endings {
        let (line, said) = run(
            &suite(&Server::start(script), "", 1),
            if status == "failed" { 3 } else { 0 },
        );
        assert_eq!(line["status"], status, "{said}");
        assert_holds(said, cause);
    }
}

#[test]
fn a_paid_server_needs_its_prices_and_is_charged_by_them() {
    let server = Server::start(|request| call(request, "list_evidence", "{}"));
    assert_holds(
        suite(&server, "paid: true", 1).refused("run --max-usd 1 --yes"),
        "prices: {small:",
    );
    assert!(server.requests().is_empty());
    let lab = suite(
        &server,
        "paid: true, settings: {usd_per_million_tokens: [0, 600000]}",
        1,
    );
    let line = lab.json("run --max-usd 50 --yes");
    let trace = lab.json(&format!("trace {}", line["trace"].as_str().unwrap()));
    assert_eq!(
        trace["cost_usd"], 12.0,
        "two replies at $6 pass the default limit of $10"
    );
}

#[test]
fn the_loop_keeps_an_edit_of_the_openai_rewriter() {
    const RULE: &str = "Always list the outside addresses.";
    let server = Server::start(|request| match request.text() {
        text if text.contains("<append>") => say(request, &format!("<append>\n{RULE}\n</append>")),
        text if text.contains(RULE) => say(request, REPORT),
        _ => say(request, "VERDICT: MALICE"),
    });
    let summary = suite(&server, "tools: [], deterministic: true", 4).json("loop");
    assert_eq!(
        (&summary["kept"], &summary["gain"]),
        (&json!(1), &json!(0.5)),
        "{summary}"
    );
}

fn http(status: u16, headers: &[(&str, &str)], body: Value) -> Reply {
    let owned = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
    Reply::Raw {
        status,
        headers: headers.iter().map(owned).collect(),
        body: body.to_string(),
    }
}

#[test]
fn openais_reasoning_models_get_the_parameter_that_they_know() {
    let server = Server::start(|request| match request.body.get("max_tokens") {
        Some(_) => Reply::error(
            400,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        None => say(request, REPORT),
    });
    let lab = suite(
        &server,
        "tools: [], settings: {max_tokens: 900, seed: null}",
        1,
    );
    assert_eq!(lab.json("score")["score"], 1.0);
    let asked = &server.requests()[1].body;
    assert_eq!(
        (&asked["max_completion_tokens"], asked.get("seed")),
        (&json!(900), None)
    );
}

#[test]
fn gemini_gets_no_seed_and_its_signatures_back_and_its_thinking_is_charged() {
    let server = Server::start(|request| {
        let refuse = |words: &str| http(400, &[], json!([{"error": {"message": words}}]));
        let call = json!({"id": "", "extra_content": {"google": {"thought_signature": "s1"}}, "function": {"name": "Bash", "arguments": r#"{"command": "true"}"#}});
        let message = match (request.body.get("seed"), results(request).len()) {
            (Some(_), _) => return refuse(r#"Unknown name "seed": Cannot find field."#),
            (_, 0) => json!({"role": "assistant", "tool_calls": [call]}),
            _ if !request.raw.contains("thought_signature") => {
                return refuse("a signature is missing");
            }
            _ => {
                json!({"content": [{"type": "thinking", "thinking": "NON_MALICE?"}, {"type": "text", "text": REPORT}]})
            }
        };
        let usage =
            json!({"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 101_000});
        Reply::json(&json!({"choices": [{"message": message}], "usage": usage}))
    });
    let lab = suite(
        &server,
        "paid: true, settings: {usd_per_million_tokens: [0, 10]}",
        1,
    );
    let line = lab.json("run --max-usd 50 --yes");
    assert_eq!(
        (&line["report"], &line["cost_usd"]),
        (&json!(REPORT), &json!(2.0))
    );
}

#[test]
fn a_providers_error_under_status_200_is_missing_data() {
    let error = json!({"code": 502, "message": "the provider went away"});
    for body in [
        json!({"error": error}),
        json!({"choices": [{"message": {"content": "VERDICT: MAL"}, "finish_reason": "error", "error": error}]}),
    ] {
        let (line, said) = run(
            &suite(&Server::start(move |_| Reply::json(&body)), "tools: []", 1),
            3,
        );
        assert_eq!(line["status"], "failed");
        assert_holds(said, "went away");
    }
}

#[test]
fn retry_after_is_waited_for() {
    let first = std::sync::OnceLock::new();
    let server = Server::start(move |request| {
        match first
            .get_or_init(std::time::Instant::now)
            .elapsed()
            .as_secs()
        {
            0 | 1 => http(429, &[("retry-after", "2")], json!({"error": "slow down"})),
            _ => say(request, REPORT),
        }
    });
    assert_eq!(suite(&server, "tools: []", 1).json("score")["score"], 1.0);
    assert_eq!(server.requests().len(), 2);
}
