//! From evidence to a scored report, through three different clients.

use serde_json::{Value, json};
use testkit::{Reply, Server};

use super::{Client, Lab, assert_holds, ends};

const KEY: &str = r#"{"verdict": "MALICE", "iocs": [{"type": "path", "value": "C:\\Temp\\agent7.exe"}], "techniques": ["T1204.002"]}"#;

fn finding(events: &Value, cited: &[usize], caveats: &[&str]) -> Value {
    json!({
        "title": "Indicators: a dropped program | ran <b>here</b>\n## IOCs", "claim": "execution", "technique": "T1204.002",
        "records": Vec::from_iter(cited.iter().map(|index| &events["records"][index]["id"])),
        "caveats": caveats, "iocs": [{"type": "path", "value": r"C:\Temp\agent7.exe"}],
    })
}

fn sound_finding(events: &Value) -> Value {
    finding(events, &[0, 1], &["SYSMON_PROCESSGUID_OVER_PID"])
}

#[test]
fn a_refused_finding_is_corrected_and_its_report_scores_in_full() {
    let lab = Lab::new();
    let wiper = json!({"EventID": 4688, "NewProcessName": "sdelete.exe"});
    lab.write("evidence/more.jsonl", &wiper.to_string());
    let mut client = lab.serve();
    let events = client.call("parse_event_logs", json!({}));
    assert_holds(
        client.refusal("generate_report", json!({"verdict": "MALICE"})),
        "needs a finding",
    );
    assert_holds(
        client.refusal("record_finding", finding(&events, &[0], &[])),
        "one artifact class",
    );
    assert_holds(
        client.refusal("record_finding", finding(&events, &[0, 1], &[])),
        "SYSMON_PROCESSGUID_OVER_PID",
    );
    let mut invented = sound_finding(&events);
    invented["iocs"][0] = json!({"type": "ip", "value": "203.0.113.7"});
    assert_holds(
        client.refusal("record_finding", invented),
        "in none of the cited records",
    );
    let recorded = client.call("record_finding", sound_finding(&events));
    assert_eq!(recorded["confidence"]["standing"], "CONFIRMED");

    // The case outlives its server.
    drop(client);
    let mut client = lab.serve();
    let checked = client.call("run_self_correction", json!({}));
    assert_eq!(
        checked["contradictions"][0]["pattern"],
        "ANTI_FORENSIC_INDICATOR"
    );
    let report = client.call(
        "generate_report",
        json!({"summary": "It was started by a user."}),
    );
    assert_eq!(report["markdown"], lab.read("out/report.md"));
    assert_eq!(lab.read("out/report.md").matches("\n## IOCs").count(), 1);
    assert!(!lab.read("out/report.md").contains(" <b>"));
    lab.write("key.json", KEY);
    for name in ["report.md", "report.json"] {
        let scored = lab.json(&format!(
            "score --key key.json --evidence evidence --report out/{name}"
        ));
        assert_eq!(scored["score"], 1.0, "{scored}");
    }

    let rows = lab.rows("out");
    assert_eq!(
        rows.iter().filter(|row| row["kind"] == "rejection").count(),
        3
    );
    let execution = &rows[0]["body"]["execution"];
    let id = execution["id"].as_str().unwrap();
    assert_eq!(events["records"][1]["id"], format!("{id}-1"));
    let spool = format!("records/{id}.jsonl");
    assert_eq!(
        execution["outputs"][&spool],
        suite::Digest::of(lab.read(&format!("out/{spool}"))).to_string()
    );
    assert_holds(&execution["tool_version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_record_that_was_altered_on_disk_can_no_longer_be_cited() {
    let lab = Lab::new();
    let mut client = lab.serve();
    let events = client.call("parse_event_logs", json!({}));
    client.call("record_finding", sound_finding(&events));
    let spool = format!(
        "out/records/{}.jsonl",
        events["execution"].as_str().unwrap()
    );
    lab.write(&spool, &lab.read(&spool).replace("agent7", "agent77"));
    assert_holds(
        client.refusal("record_finding", sound_finding(&events)),
        "no tool has returned",
    );
    let checked = client.call("run_self_correction", json!({}));
    assert_eq!(checked["contradictions"][0]["pattern"], "PHANTOM_ARTIFACT");
    assert_eq!(checked["follow_up"][0]["tool"], "record_finding");
}

#[test]
fn a_cited_string_is_no_phantom() {
    let lab = Lab::new();
    let mut client = lab.serve();
    let found = client.call("search_strings", json!({"pattern": "agent7"}));
    let records = [&found["records"][1]["id"]];
    client.call(
        "record_finding",
        json!({"title": "A name", "records": records}),
    );
    assert_eq!(
        client.call("run_self_correction", json!({}))["converged"],
        true
    );
}

#[test]
fn a_sigma_match_is_no_second_source_and_its_rule_grounds_nothing() {
    let lab = Lab::new();
    let mut client = lab.serve();
    let rules = "title: Seen with 198.51.100.9\ndetection: {one: {EventID: 4688}, condition: one}";
    let hit = client.call("sigma_scan", json!({"rules": rules}))["records"][0].take();
    let mut claimed = finding(&client.call("parse_event_logs", json!({})), &[0], &[]);
    claimed["records"]
        .as_array_mut()
        .unwrap()
        .push(hit["id"].clone());
    claimed["iocs"] = json!([{"type": "ip", "value": "198.51.100.9"}]);
    let refusal = client.refusal("record_finding", claimed);
    assert_holds(&refusal, "one artifact class");
    assert_holds(&refusal, "in none of the cited records");
}

#[test]
fn the_printed_configuration_starts_the_server_from_any_folder() {
    let lab = Lab::new();
    let printed = lab.json("mcp --evidence evidence --out out --print-config");
    let server = &printed["mcpServers"]["siftloop"];
    let mut command = testkit::command(server["command"].as_str().unwrap(), lab.0.path());
    command.args(
        server["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str),
    );
    let listed = Client::start(command.current_dir("/")).request("tools/list", json!({}));
    assert_eq!(
        listed["tools"].as_array().unwrap().len(),
        casework::mcp::TOOLS.len()
    );
}

#[test]
fn claude_code_lists_and_calls_the_tools_in_the_sandbox_and_is_scored_on_the_rules() {
    let lab = Lab::new();
    lab.write("siftloop.yaml", "{artifacts: agent, cases: cases.jsonl, keys: keys, budget: {runs: 1}, agent: {kind: claude, forensic_tools: true}}");
    lab.write("agent/CLAUDE.md", "Use the tools.");
    lab.write("keys/c.json", KEY);
    let assertions = [
        "cites-records",
        "caveats",
        "known-techniques",
        "execution-corroborated",
    ];
    let case = json!({"id": "c", "prompt": "Examine it.", "evidence": "evidence", "split": "train", "assertions": assertions});
    lab.write("cases.jsonl", &case.to_string());
    let server = Server::start(|request| {
        let results = request.tool_results();
        let answer = |index: usize| {
            serde_json::Deserializer::from_str(&results[index])
                .into_iter::<Value>()
                .next()
                .unwrap()
                .unwrap()
        };
        match results.len() {
            0 => Reply::tool(
                "mcp__siftloop__parse_event_logs",
                json!({"path": "events.jsonl"}),
            ),
            1 => Reply::tool("mcp__siftloop__record_finding", sound_finding(&answer(0))),
            2 => Reply::tool("mcp__siftloop__generate_report", json!({})),
            _ => Reply::text(answer(2)["markdown"].as_str().unwrap()),
        }
    });
    let (scored, _) = ends(lab.command("score --yes --json").envs(server.env()), 0);
    assert_eq!(
        (&scored["score"], &scored["parts"]["assertions"]),
        (&json!(1.0), &json!(1.0)),
        "{scored}"
    );
    // Its report is read where Claude Code is not installed.
    let mut report = lab.command("report --json");
    report.envs(server.env()).env("PATH", lab.path("empty"));
    assert_eq!(ends(&mut report, 0).0["runs"], 1);
    let offered = server.requests()[0].body["tools"].to_string();
    casework::mcp::TOOLS
        .iter()
        .for_each(|tool| assert_holds(&offered, &format!("mcp__siftloop__{}", tool.name)));
}

#[test]
#[ignore = "make test-full"]
fn full_the_official_python_client_lists_and_calls_the_tools() {
    const SCRIPT: &str = r#"
import asyncio, json, sys
import jsonschema
from mcp import Client, StdioServerParameters

async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args="mcp --evidence evidence --out out".split())
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        for tool in tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        events = await client.call_tool("parse_event_logs", {"path": "events.jsonl"})
        refused = await client.call_tool("record_finding", {"title": "A hunch"})
        print(json.dumps([len(tools), events.structured_content["total"], refused.is_error]))

asyncio.run(main())
"#;
    let lab = Lab::new();
    let mut python = testkit::command(
        testkit::repository().join(".tools/mcp-client/bin/python"),
        lab.0.path(),
    );
    let (printed, _) = ends(python.args(["-c", SCRIPT, super::SIFTLOOP]), 0);
    assert_eq!(printed, json!([casework::mcp::TOOLS.len(), 3, true]));
}
