//! The meter, against the bill that a scripted server keeps.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use gate::random::draw;
use serde_json::{Value, json};
use testkit::{API_KEY, Reply, Server};

use crate::quiz::{Quiz, said};

/// A token costs a tenth of a cent, and a call has 20 tokens of input.
const PRICES: &str = "prices: {m: {input: 1000, output: 1000}}";
const DEAREST_CALL: u64 = 420;

fn paid_quiz(server: &Server, more: &str) -> Quiz {
    let quiz = Quiz::new(24);
    let agent = format!(
        "{{kind: openai, model: m, base_url: '{}', api_key_env: KEY, tools: [], settings: {{max_tokens: 400}}}}",
        server.url()
    );
    let rewriter = "{kind: command, command: [python3, rewrite.py], paid: false}";
    quiz.write("siftloop.yaml", &format!("artifacts: instructions\ncases: cases.jsonl\nkeys: keys\nagent: {agent}\nrewriter: {rewriter}\n{more}"));
    quiz
}

fn completion(text: &str, output_tokens: u64) -> Value {
    json!({
        "model": "m", "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 20, "completion_tokens": output_tokens},
    })
}

#[test]
fn through_kills_outages_and_dear_runs_the_meter_covers_the_bill_and_the_cap_holds() {
    for seed in 0..12 {
        let (jobs, cap) = (
            [1, 2, 5, 16][seed as usize % 4],
            2000 + draw(seed, 0) % 4000,
        );
        let (kills, has_cuts) = (if seed % 3 == 1 { 2 } else { 0 }, seed % 3 == 2);
        let (calls, bill) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
        let server = Server::start({
            let (calls, bill) = (Arc::clone(&calls), Arc::clone(&bill));
            move |_| {
                let luck = draw(seed, 1 + calls.fetch_add(1, Relaxed));
                if luck.is_multiple_of(11) {
                    return Reply::error(500, "down");
                }
                let tokens = if luck.is_multiple_of(7) { 400 } else { 30 };
                bill.fetch_add(20 + tokens, Relaxed);
                std::thread::sleep(Duration::from_millis(luck % 20));
                let mut body = completion(
                    ["zugzwang-4711", "No idea."][(luck >> 20) as usize % 2],
                    tokens,
                )
                .to_string();
                if has_cuts && luck.is_multiple_of(13) {
                    body.truncate(30);
                }
                Reply::Raw {
                    status: 200,
                    headers: Vec::new(),
                    body,
                }
            }
        });
        let quiz = paid_quiz(&server, PRICES);
        let command = || {
            let mut command = quiz.command(&format!(
                "loop --json --yes --jobs {jobs} --max-usd {}",
                cap as f64 / 1000.0
            ));
            command.env("KEY", API_KEY);
            command
        };
        for _ in 0..kills {
            let (mut child, after) = (
                command().stderr(Stdio::null()).spawn().unwrap(),
                calls.load(Relaxed) + 3,
            );
            while calls.load(Relaxed) < after && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        let mut outputs = std::iter::repeat_with(|| command().output().unwrap()).take(5);
        let output = outputs.find(|it| it.status.code() != Some(3)).unwrap();
        let summary: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", said(&output)));

        let (reported, bill) = (
            (summary["cost_usd"].as_f64().unwrap() * 1000.0).round() as u64,
            bill.load(Relaxed),
        );
        assert!(
            bill > 0 && bill <= cap + DEAREST_CALL,
            "seed {seed}: {bill} of {cap}"
        );
        assert!(
            reported == bill || (reported > bill && (kills > 0 || has_cuts)),
            "seed {seed}: {reported} for {bill}"
        );
    }
}

#[test]
fn a_credential_needs_a_budget_and_consent_and_an_unknown_price_a_cap_on_runs() {
    let server = Server::start(|_| Reply::json(&completion("No idea.", 5)));
    let quiz = paid_quiz(&server, "");
    for (options, remedy) in [
        ("--yes", "no budget"),
        ("--max-runs 5", "--yes"),
        ("--max-usd 5 --yes", "prices: {m:"),
    ] {
        let output = quiz
            .command(&format!("run {options}"))
            .env("KEY", API_KEY)
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(2) && said(&output).contains(remedy),
            "{}",
            said(&output)
        );
    }
    assert!(server.requests().is_empty());
}

#[test]
fn two_commands_at_once_pay_for_each_run_once() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_millis(50));
        Reply::json(&completion("No idea.", 5))
    });
    let quiz = paid_quiz(&server, PRICES);
    let start = |()| {
        quiz.command("run --max-usd 50 --yes")
            .env("KEY", API_KEY)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in [(); 2].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(server.requests().len(), 24);
}
