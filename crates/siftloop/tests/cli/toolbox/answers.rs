//! Answers that fit a model's context: counts, chosen fields, totals and progress.

use std::io::BufRead;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::conclusions::process;
use super::{Client, Lab, assert_holds};

/// Command number N runs N times, and one more deletes the shadow copies.
fn busy() -> (Lab, Client) {
    let lab = Lab::with_rules();
    let runs =
        (1..=30).map(|number| process(&format!("job{number} {}", "x".repeat(500))).repeat(number));
    lab.write(
        "evidence/busy.jsonl",
        &(String::from_iter(runs) + &process("vssadmin delete shadows")),
    );
    let client = Client::start(&mut lab.command("mcp --evidence evidence --out out --sigma pack"));
    (lab, client)
}

#[test]
fn the_commonest_commands_and_the_grave_rules_take_two_small_answers() {
    let (_lab, mut client) = busy();
    let commands = client.attempt(
        "parse_event_logs",
        json!({"group_by": ["CommandLine"], "limit": 10}),
    );
    let rules = client.attempt(
        "sigma_scan",
        json!({"where": {"level": ["high", "critical"]}, "group_by": ["rule"]}),
    );
    assert!(commands.to_string().len() + rules.to_string().len() < 4000);
    let commands = &commands["structuredContent"];
    let counts = commands["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| &group[0]);
    assert_eq!(
        Vec::from_iter(counts),
        Vec::from_iter(&Vec::from_iter((21..=30).rev().map(Value::from)))
    );
    let totals = [
        "total",
        "total_groups",
        "without_these_fields",
        "next_offset",
    ];
    assert_eq!(totals.map(|name| &commands[name]), [469, 31, 3, 10]);
    assert_eq!(
        rules["structuredContent"]["groups"],
        json!([[1, "Shadow copies deleted"]])
    );

    let summary = &client.call("sigma_scan", json!({"limit": 0}))["summary"];
    assert_eq!(
        summary["by_level"],
        json!({"high": {"rules": 1, "hits": 1}, "low": {"rules": 1, "hits": 1}})
    );
    assert_eq!(
        summary["by_rule"][0],
        json!([1, "high", "Shadow copies deleted"])
    );
    assert!(client.call("parse_event_logs", json!({})).to_string().len() < 10_000);
}

#[test]
fn fields_can_be_chosen_and_an_unknown_one_is_an_error() {
    let (_lab, mut client) = busy();
    let chosen = client.call(
        "parse_event_logs",
        json!({"contains": "delete", "fields": ["User"]}),
    );
    let record = chosen["records"][0].as_object().unwrap();
    assert_eq!(Vec::from_iter(record.keys()), ["id", "artifact", "User"]);
    for asked in [
        json!({"where": {"Command_Line": "a"}}),
        json!({"where": {"Command_Line": "a"}, "group_by": ["User"]}),
        json!({"group_by": ["User", "Command_Line"]}),
        json!({"fields": ["Command_Line"]}),
    ] {
        assert_holds(
            client.refusal("parse_event_logs", asked),
            "are CommandLine,",
        );
    }
    assert_eq!(
        client.call("parse_event_logs", json!({"where": {"DestAddress": "a"}}))["total"],
        0
    );
}

#[test]
fn a_long_call_sends_progress_to_a_client_that_asks() {
    let lab = Lab::new();
    let yara = lab.write(
        "bin/yara",
        "#!/bin/sh\nuntil [ -e \"$HOME/heard\" ]; do sleep 0.1; done\n",
    );
    std::fs::set_permissions(yara, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = lab.command("mcp --evidence evidence --out out");
    command.env("HOME", lab.path("")).env(
        "PATH",
        format!("{}:/usr/bin:/bin", lab.path("bin").display()),
    );
    let mut client = Client::start(&mut command);
    let params = json!({"name": "yara_scan", "arguments": {"rules": "rule a {condition: true}"}, "_meta": {"progressToken": "t"}});
    client.send(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}));
    let mut messages = (&mut client.replies)
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let first = messages.next().unwrap();
    assert_eq!(
        (&first["method"], &first["params"]["progressToken"]),
        (&json!("notifications/progress"), &json!("t"))
    );
    lab.write("heard", "");
    assert_eq!(
        messages.find(|message| message["id"] == 2).unwrap()["result"]["isError"],
        false
    );
}
