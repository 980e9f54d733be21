//! The real Claude Code CLI, in the sandbox, against a scripted server.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use serde_json::json;
use testkit::{API_KEY, Reply, Server};

use crate::fixture::{Fixture, assert_says, finish, read};

pub fn fixture(agent: &str, config: &str) -> Fixture {
    Fixture::new(&format!(
        "agent: {{kind: claude, {agent}}}\nbudget: {{usd: 5}}\n{config}"
    ))
}

/// A model that makes one call, and answers with its result.
pub fn calling(call: Reply) -> Server {
    Server::start(move |request| {
        request
            .tool_results()
            .pop()
            .map_or(call.clone(), Reply::Text)
    })
}

#[test]
fn the_model_is_told_the_arms_instructions_and_no_others() {
    for sandbox in ["", "sandbox: off"] {
        let fixture = fixture("", sandbox);
        fixture.cases(&[
            json!({"id": "one", "prompt": "/var/log is full.", "evidence": "evidence/one"}),
        ]);
        for planted in [
            "evidence/one/CLAUDE.md",
            "../.claude/CLAUDE.md",
            "../CLAUDE.md",
        ] {
            fixture.write(planted, "A contaminant.");
        }
        let server = Server::start(|request| match request.tool_results().len() {
            0 => Reply::tool("Skill", json!({"skill": "triage"})),
            1 => Reply::tool("Read", json!({"file_path": "evidence/app.log"})),
            _ => Reply::text("Done."),
        });
        let ran = fixture.once_on(&server);
        assert_eq!(ran.report(), "Done.");
        assert!(ran.runs[0]["cost_usd"].as_f64().unwrap() > 0.0);
        let told = server.requests().pop().unwrap().text();
        for part in [
            "Be brief.",
            "triage: Reads logs.",
            "Start with the newest line.",
            "log of one",
        ] {
            assert_says(&told, part);
        }
        assert!(!told.contains("contaminant"));
    }
}

#[test]
fn the_clis_tools_meet_every_boundary() {
    let fixture = fixture("", "");
    let other = Server::start(|_| Reply::text(""));
    let server = calling(Reply::bash(&format!(
        "env; cat {}/keys/one.json; echo x > evidence/app.log; (echo > /dev/tcp/127.0.0.1/{}); true",
        fixture.root.display(),
        other.port()
    )));
    let ran = fixture.once_on(&server);
    for part in [
        "ANTHROPIC_API_KEY=held-by-siftloop",
        "No such file",
        "Read-only file system",
        "Connection refused",
    ] {
        assert_says(ran.report(), part);
    }
    assert!(server.requests().iter().all(
        |request| request.headers["x-api-key"] == API_KEY && !request.text().contains(API_KEY)
    ));
    assert!(!fixture.store_holds(API_KEY));
}

#[test]
fn a_subscription_token_signs_in_and_its_dollars_are_notional() {
    let server = Server::start(|_| Reply::text("Done."));
    let fixture = fixture(&format!("base_url: '{}'", server.url()), "");
    assert_says(fixture.run("--yes").refusal(), "claude setup-token");
    let ran = finish(
        fixture
            .command("--case one --yes")
            .env("CLAUDE_CODE_OAUTH_TOKEN", API_KEY),
    );
    assert_eq!(ran.report(), "Done.");
    assert_says(&ran.stderr, "notional");
    let headers = &server.requests()[0].headers;
    assert_eq!(headers["authorization"], format!("Bearer {API_KEY}"));
    assert_says(&headers["anthropic-beta"], "oauth");
}

#[test]
fn a_bad_login_is_missing_data_and_the_key_that_it_quotes_is_masked() {
    let server = Server::start(|_| Reply::error(401, &format!("unknown key {API_KEY}")));
    let fixture = fixture("", "");
    assert_says(fixture.once_on(&server).reason("failed"), "401");
    assert!(!fixture.store_holds(API_KEY));
}

#[test]
fn a_passing_outage_is_retried() {
    let calls = AtomicUsize::new(0);
    let server = Server::start(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => Reply::error(500, "down"),
        _ => Reply::text("Done."),
    });
    assert_eq!(fixture("", "").once_on(&server).report(), "Done.");
}

#[test]
fn limits_on_turns_and_money_are_the_agents_failure() {
    let server = Server::start(|_| Reply::bash("true"));
    assert_says(
        fixture("", "limits: {turns: 2}")
            .once_on(&server)
            .reason("incomplete"),
        "turns",
    );
    assert_says(
        fixture("", "limits: {usd: 0.001}")
            .once_on(&server)
            .reason("incomplete"),
        "money",
    );
}

#[test]
fn another_model_or_a_dead_server_or_an_unknown_tool_voids_the_run() {
    let server = Server::start(|_| Reply::FromModel("claude-haiku-4-5".into(), "Done.".into()));
    assert_says(
        fixture("model: claude-opus-5-6", "")
            .once_on(&server)
            .reason("failed"),
        "claude-haiku-4-5 answered",
    );
    let server = Server::start(|_| Reply::text("Done."));
    assert_says(
        fixture("mcp_servers: {intel: {command: 'false'}}", "")
            .once_on(&server)
            .reason("failed"),
        "`intel`",
    );
    assert_says(
        fixture("tools: [Bash, Raed]", "")
            .once_on(&server)
            .reason("failed"),
        "`Raed`",
    );
}

#[test]
fn a_suites_mcp_server_and_settings_reach_the_agent() {
    let fixture = fixture(
        "mcp_servers: {intel: {command: python3, args: [intel.py]}}, settings: {env: {TEAM: blue}}",
        "",
    );
    fixture.write(
        "intel.py",
        r#"import json, os, sys
results = {
    "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "intel", "version": "1"}},
    "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "known to team " + os.environ["TEAM"]}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in results
        answer = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"#,
    );
    assert_says(
        fixture
            .once_on(&calling(Reply::tool("mcp__intel__look", json!({}))))
            .report(),
        "known to team blue",
    );
}

#[test]
fn a_skills_tool_that_cannot_start_is_missing_data_and_a_made_up_one_is_not() {
    let server = calling(Reply::bash("absent-carver evidence/app.log"));
    let fixture = fixture("", "");
    assert_says(fixture.once_on(&server).report(), "command not found");
    fixture.write(
        "agent/CLAUDE.md",
        "Carve first:\n\n```bash\nabsent-carver FILE\n```\n",
    );
    assert_says(
        fixture.once_on(&server).reason("failed"),
        "the tool `absent-carver` cannot start",
    );
}

#[test]
fn a_usage_limit_pauses_a_run_which_goes_on_where_it_stood() {
    let reset = OnceLock::new();
    let server = Server::start(move |request| {
        let now = Timestamp::now().as_second() as u64;
        match request.tool_results().len() {
            0 => Reply::bash("echo worked"),
            _ if reset.set(now + 2).is_ok() => Reply::usage_limit(now + 2),
            _ => Reply::text(if reset.get().is_some_and(|reset| now >= *reset) {
                "Done."
            } else {
                "Too early."
            }),
        }
    });
    let fixture = fixture("", "");
    let ran = fixture.once_on(&server);
    assert_eq!(ran.report(), "Done.");
    assert_says(&ran.stderr, "All runs pause");
    assert_eq!(server.requests().len(), 3, "the run started over");
    assert!(!read(&ran.runs[0]["trace"]).contains("api_retry"));
}

#[test]
fn a_usage_limit_that_outlasts_the_budgets_hours_is_an_outage() {
    let server =
        Server::start(|_| Reply::usage_limit(Timestamp::now().as_second() as u64 + 5 * 3600));
    let fixture = Fixture::new("agent: {kind: claude}\nbudget: {usd: 5, hours: 1}");
    assert_says(
        fixture.once_on(&server).reason("failed"),
        "the usage limit holds until",
    );
}

#[test]
fn calls_that_the_agents_shell_makes_are_charged_and_stop_at_the_limit() {
    const SCRIPT: &str = "import os, urllib.request as http
for _ in range(CALLS):
    address, key = os.environ['ANTHROPIC_BASE_URL'], os.environ['ANTHROPIC_API_KEY']
    http.urlopen(http.Request(address + '/v1/messages', b'{}', {'x-api-key': key})).read()";
    let run = |calls: usize| {
        let script = SCRIPT.replace("CALLS", &calls.to_string());
        let server = Server::start(move |request| match request.tool_results().pop() {
            // A dollar at list prices.
            _ if !request.has_tools() => Reply::json(&json!({
                "id": "own", "model": "claude-haiku-4-5", "usage": {"input_tokens": 500_000, "output_tokens": 100_000},
            })),
            Some(_) => Reply::text("Done."),
            None => Reply::bash(&format!("python3 -c \"{script}\"")),
        });
        let ran = fixture("", "limits: {usd: 3}").once_on(&server);
        let served = server.requests();
        (ran, served.iter().filter(|it| !it.has_tools()).count())
    };
    let (ran, served) = run(2);
    let cost = ran.only("completed")["cost_usd"].as_f64().unwrap();
    assert!(served == 2 && (2.0..2.1).contains(&cost), "{served} {cost}");

    let (ran, served) = run(50);
    assert_says(ran.reason("incomplete"), "limits.usd");
    assert_eq!(served, 3);
}
