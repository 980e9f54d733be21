//! Input past a stated limit is refused, within little memory and time.

use std::fs::File;
use std::io::{BufRead, Write};
use std::process::Command;

use serde_json::json;

use super::{Client, Lab, SIFTLOOP, assert_holds, ends};

fn capped(lab: &Lab, words: &str) -> Command {
    let script = format!("ulimit -d 400000; ulimit -t 60; exec \"$0\" {words}");
    let mut command = testkit::command("sh", lab.0.path());
    command.args(["-c", &script, SIFTLOOP]);
    command.env("RAYON_NUM_THREADS", "2");
    command
}

fn write_huge(lab: &Lab, name: &str) {
    let file = File::create(lab.write(name, "")).unwrap();
    file.set_len(8 << 30).unwrap();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_file_past_its_limit_is_refused() {
    let lab = Lab::new();
    lab.forge("sql-injection", 3);
    write_huge(&lab, "huge.md");
    for words in [
        "mcp --evidence evidence --out out --lolbas huge.md",
        "investigate --evidence evidence --out out --engines huge.md",
        "investigate --as-agent < huge.md",
        "playbook lint huge.md",
        "judge --suite sql-injection/siftloop.yaml --agreement huge.md",
    ] {
        assert_holds(ends(&mut capped(&lab, words), 2).1, "over the limit");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_call_past_a_limit_is_refused_and_the_server_goes_on() {
    let lab = Lab::new();
    write_huge(&lab, "evidence/huge.yml");
    let mut client = Client::start(&mut capped(&lab, "mcp --evidence evidence --out out"));
    for (rules, cause) in [
        ("huge.yml", "over the limit"),
        (&"x".repeat(2 << 20), "over 1 MiB"),
    ] {
        let arguments = json!({"path": "events.jsonl", "rules": rules});
        assert_holds(client.refusal("sigma_scan", arguments), cause);
    }
    let start = r#"{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": "#;
    let long = format!("{start}\"{}\"}}", "x".repeat(17 << 20));
    let deep = format!("{start}{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for line in [long, deep] {
        writeln!(client.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
    client.send(json!({"jsonrpc": "2.0", "id": 3, "method": "ping"}));
    let replies = (&mut client.replies).lines().map(Result::unwrap);
    let replies = Vec::from_iter(replies.take_while(|reply| !reply.contains("\"id\":3")));
    assert!(replies.iter().all(|reply| reply.contains("\"error\"")));
    let events = client.call("parse_event_logs", json!({"path": "events.jsonl"}));
    assert_eq!(events["total"], 3);
}
