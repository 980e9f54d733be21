//! What the real Claude Code CLI is charged, and how its runs end when the provider fails.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use suite::prices::Prices;
use testkit::{API_KEY, Reply, Server};

use crate::claude::{calling, fixture};
use crate::fixture::{assert_says, finish, read};

/// A model that gives the first reply so many times, and then the second.
fn recovering(failure: Reply, times: usize, then: Reply) -> Server {
    let calls = AtomicUsize::new(0);
    Server::start(
        move |_| match calls.fetch_add(1, Ordering::Relaxed) < times {
            true => failure.clone(),
            false => then.clone(),
        },
    )
}

fn retryable(status: u16, message: &str) -> Reply {
    let body = json!({"type": "error", "error": {"type": "api_error", "message": message}});
    Reply::Raw {
        status,
        headers: Vec::new(),
        body: body.to_string(),
    }
}

#[test]
fn every_bundled_price_gives_the_clis_own_total() {
    let server = Server::start(|_| {
        Reply::text("Done.").altered(|events| {
            events[0]["message"]["usage"] = json!({
                "input_tokens": 3000, "output_tokens": 1, "cache_read_input_tokens": 50_000,
                "cache_creation_input_tokens": 18_000,
                "cache_creation": {"ephemeral_5m_input_tokens": 7000, "ephemeral_1h_input_tokens": 11_000},
            });
            events[4]["usage"]["output_tokens"] = json!(1300);
        })
    });
    for model in Prices::bundled().0.keys() {
        let fixture = fixture(&format!("model: {model}"), "");
        let ran = fixture.once_on(&server);
        let run = ran.only("completed");
        let result: Value =
            serde_json::from_str(read(&run["trace"]).lines().last().unwrap()).unwrap();
        let [ours, theirs] =
            [&run["cost_usd"], &result["total_cost_usd"]].map(|it| it.as_f64().unwrap());
        assert!((ours - theirs).abs() < 2e-6, "{model}: {ours} {theirs}");
    }
}

#[test]
fn an_overload_is_waited_out_inside_the_run() {
    let server = recovering(retryable(529, "Overloaded"), 4, Reply::text("Done."));
    let fixture = fixture("", "");
    assert_eq!(fixture.once_on(&server).report(), "Done.");
    assert!(fixture.store_holds(r#""misses":0"#));
}

#[test]
fn a_stream_that_is_cut_after_a_block_loses_none_of_the_report() {
    let cut = Reply::text("The answer").altered(|events| {
        events.truncate(4);
        events.push(json!({"type": "error", "error": {"type": "api_error", "message": "cut"}}));
    });
    let ran = fixture("", "").once_on(&recovering(cut, 1, Reply::text("is 22.")));
    assert_eq!(ran.report(), "The answer\nis 22.");
    // The cut reply could have run to `max_tokens`.
    assert!(ran.runs[0]["cost_usd"].as_f64().unwrap() > 0.5);
}

#[test]
fn a_safeguards_refusal_is_missing_data_in_the_clis_words_and_is_paid_once() {
    let server = Server::start(|_| {
        Reply::text("").altered(|events| {
            events[4]["delta"] = json!({"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}});
        })
    });
    let ran = fixture("", "").once_on(&server);
    assert_says(ran.reason("failed"), "safeguards refused");
    assert_says(&ran.reason("failed").to_lowercase(), "cyber");
    assert!(server.requests().len() <= 2);
}

#[test]
fn an_error_that_would_last_is_met_once() {
    for (status, message) in [
        (400, "Your credit balance is too low"),
        (400, "Output blocked by content filtering policy"),
        (429, "enforced_spend_limit_reached"),
    ] {
        let server = Server::start(move |request| match request.tool_results().len() {
            0 => Reply::bash("true"),
            _ => retryable(status, message),
        });
        assert_says(fixture("", "").once_on(&server).reason("failed"), message);
        let starts = server
            .requests()
            .into_iter()
            .filter(|it| it.tool_results().is_empty());
        assert_eq!(starts.count(), 1, "{message}");
    }
}

#[test]
fn the_agent_can_commit_and_write_an_editors_settings() {
    let commit = Reply::bash("git init -q . && git commit -q --allow-empty -m x && echo committed");
    assert_says(
        fixture("", "").once_on(&calling(commit)).report(),
        "committed",
    );
    let write = Reply::tool(
        "Write",
        json!({"file_path": ".vscode/settings.json", "content": "{}"}),
    );
    assert_says(
        fixture("", "").once_on(&calling(write)).report(),
        "successfully",
    );
}

#[test]
fn runs_of_one_credentials_default_model_are_not_reused_under_another() {
    let server = Server::start(|_| Reply::text("Done."));
    let fixture = fixture(&format!("base_url: '{}'", server.url()), "");
    let reused = [
        "ANTHROPIC_API_KEY",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_API_KEY",
    ]
    .map(|name| {
        finish(fixture.command("--case one --yes").env(name, API_KEY)).only("completed")["reused"]
            == true
    });
    assert_eq!(reused, [false, false, true]);
}
