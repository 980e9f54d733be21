//! `siftloop investigate`: by rule, with the real Claude Code CLI, and with local engines. Every
//! model is a script.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use serde_json::{Value, json};
use testkit::{Reply, Server};

use super::examiners::{claude, claude_reply, local_reply, locals, write_engines};
use super::{EVENTS, Lab, assert_holds, ends};

const OPEN: &str = "investigate --evidence evidence --out out --json";
const CLOUD: &str =
    "investigate --evidence evidence --out out --json --mode cloud --max-usd 9 --yes";

fn statuses(summary: &Value) -> Vec<&str> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["status"].as_str().unwrap())
        .collect()
}

fn count(rows: &[Value], kind: &str) -> usize {
    rows.iter().filter(|row| row["kind"] == kind).count()
}

#[test]
fn a_hidden_process_and_a_masquerading_svchost_are_found_by_rule_and_their_twins_are_not() {
    let lab = Lab::new();
    lab.write("no-rules/CLAUDE.md", "There is no Sigma rule here.");
    for (scenario, technique) in [
        ("hidden-process", "T1014"),
        ("masquerading-svchost", "T1036.005"),
    ] {
        let cases = lab.forge(scenario, 4);
        assert!(
            ["MALICE", "NON_MALICE"]
                .iter()
                .all(|verdict| cases.iter().any(|(_, key)| key["verdict"] == *verdict))
        );
        for (evidence, key) in cases {
            let summary = lab.json(&format!(
                "investigate --evidence {evidence} --out out/{evidence} --artifacts no-rules"
            ));
            if key["verdict"] == "MALICE" {
                assert_eq!(
                    (&summary["conclusion"], &summary["findings"][0]["technique"]),
                    (&json!("EVIL_FOUND"), &json!(technique))
                );
                assert_eq!(statuses(&summary), ["NOT_CROSS_CHECKED"]);
            } else {
                assert_eq!(
                    (&summary["conclusion"], &summary["findings"]),
                    (&json!("UNVERIFIABLE"), &json!([]))
                );
            }
        }
    }
}

const RULE: &str = "```sigma\ntitle: A program in Temp\ntags: [attack.t1204.002]\niocs: {NewProcessName: path}\ndetection: {one: {EventID: 4688}, condition: one}\n```\n";

#[test]
fn a_rule_claims_a_run_only_with_a_second_source() {
    let lab = Lab::new();
    lab.write("rules/CLAUDE.md", RULE);
    let summary = lab.json("investigate --evidence evidence --out both --artifacts rules");
    assert_eq!(summary["conclusion"], "EVIL_FOUND");
    assert_eq!(summary["findings"][0]["records"][1]["artifact"], "sysmon_1");
    lab.write("alone/events.jsonl", EVENTS.lines().next().unwrap());
    let summary = lab.json("investigate --evidence alone --out one --artifacts rules");
    assert_eq!(summary["conclusion"], "EVIL_FOUND");
    assert_holds(
        &summary["findings"][0]["description"],
        "one kind of artifact",
    );
}

#[test]
fn a_rule_pack_accuses_only_from_level_high() {
    let lab = Lab::new();
    for (level, conclusion) in [("medium", "UNVERIFIABLE"), ("high", "EVIL_FOUND")] {
        let rule = format!(
            "title: A connection\nlevel: {level}\ndetection: {{one: {{EventID: 5156}}, condition: one}}"
        );
        lab.write("pack/one.yml", &rule);
        let summary = lab.json(&format!(
            "investigate --evidence evidence --out {level} --sigma pack"
        ));
        assert_eq!(
            (&summary["conclusion"], &summary["findings"][0]["title"]),
            (&json!(conclusion), &json!("A connection"))
        );
    }
    lab.write("pack/one.yml", "no: rule");
    assert_holds(
        lab.refused("investigate --evidence evidence --out bad --sigma pack"),
        "Sigma rule",
    );
    assert!(!lab.path("bad").exists());
}

#[test]
fn three_samples_agree_and_every_step_is_a_signed_row_linked_both_ways_in_the_export() {
    let (lab, server) = (Lab::new(), claude(&["T1071", "T1071", ""]));
    assert_holds(
        ends(
            lab.command(&CLOUD.replace(" --yes", "")).envs(server.env()),
            2,
        )
        .1,
        "--yes",
    );
    assert!(server.requests().is_empty() && !lab.path("out").exists());
    let (summary, _) = ends(lab.command(CLOUD).envs(server.env()), 0);
    assert_eq!(
        (&summary["conclusion"], statuses(&summary)),
        (&json!("EVIL_FOUND"), vec!["VETTED_CLOUD"])
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|request| !request.body["tools"].to_string().contains("\"Bash\""))
    );
    assert_holds(lab.read("out/report.html"), "203.0.113.7");

    let rows = lab.rows("out");
    assert_eq!(
        [
            count(&rows, "engine_run"),
            count(&rows, "finding"),
            count(&rows, "tool_call")
        ],
        [3, 2, 4]
    );
    assert!(rows.iter().all(|row| {
        row["body"]["versions"]["sandbox"]
            .to_string()
            .contains(if cfg!(target_os = "macos") {
                "Seatbelt"
            } else {
                "bubblewrap"
            })
            && row["body"]["versions"]["kernel"].is_string()
    }));
    let plan = &rows.iter().find(|row| row["kind"] == "plan").unwrap()["body"];
    assert_eq!(
        plan["critique"],
        json!(["the plan needs an innocent hypothesis"])
    );

    let exported = lab.json("investigate export --out out");
    let spans = exported["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    let finding = spans
        .iter()
        .find(|span| span["name"] == "finding F1")
        .unwrap();
    let call = spans
        .iter()
        .find(|span| span["spanId"] == finding["links"][0]["spanId"])
        .unwrap();
    assert_eq!(
        (&call["name"], &call["links"][0]["spanId"]),
        (&json!("execute_tool parse_event_logs"), &finding["spanId"])
    );

    assert_holds(
        lab.refused("investigate resume --out out --mode airgap"),
        "cannot change",
    );
    assert_holds(
        lab.refused(&format!("{OPEN} --mode baseline")),
        "cannot change",
    );
}

#[test]
fn a_contested_finding_is_settled_by_a_replan_that_does_not_say_who_claimed_it() {
    let (lab, server) = (Lab::new(), claude(&["T1071", "", "", "T1071", "T1071", ""]));
    let (summary, _) = ends(lab.command(CLOUD).envs(server.env()), 0);
    assert_eq!(
        (&summary["rounds"], statuses(&summary)),
        (&json!(2), vec!["VETTED_CLOUD"])
    );
    let rows = lab.rows("out");
    let first = rows.iter().find(|row| row["kind"] == "quorum").unwrap();
    assert_eq!(first["body"]["findings"][0]["standing"], "CONTESTED");
    let replanned = server.requests().into_iter().map(|request| request.text());
    let prompt = replanned
        .into_iter()
        .find(|text| text.contains("\"round\":2") && text.contains("Other examiners"))
        .unwrap();
    assert!(prompt.contains("T1071") && !prompt.contains("cloud-") && !prompt.contains("A beacon"));
}

#[test]
fn exhausted_replans_end_unverifiable_and_claim_nothing() {
    let (lab, server) = (
        Lab::new(),
        claude(&["T1071", "T1571", "", "T1071", "T1571", ""]),
    );
    lab.write("engines.yaml", "replans: 1");
    let (summary, _) = ends(
        lab.command(CLOUD)
            .args(["--engines", "engines.yaml"])
            .envs(server.env()),
        0,
    );
    assert_eq!(
        (&summary["conclusion"], statuses(&summary)),
        (&json!("UNVERIFIABLE"), vec!["UNVERIFIABLE"; 2])
    );
    assert_eq!(count(&lab.rows("out"), "exhausted_replan"), 1);
    let report: Value = serde_json::from_str(&lab.read("out/report.json")).unwrap();
    assert_eq!(
        (&report["verdict"], &report["iocs"], &report["techniques"]),
        (&json!("INCONCLUSIVE"), &json!([]), &json!([]))
    );
}

#[test]
fn evidence_that_changes_while_the_engines_work_halts_the_case() {
    let lab = Lab::new();
    let file = lab.path("evidence/events.jsonl");
    let server = Server::start(move |request| {
        if request.tool_results().len() == 2 {
            std::fs::write(file.with_file_name("added.txt"), "new").unwrap();
        }
        claude_reply(request, |_| "T1071")
    });
    let (summary, _) = ends(lab.command(CLOUD).envs(server.env()), 1);
    assert_eq!(
        (&summary["conclusion"], &summary["changed_evidence"]),
        (&json!("UNVERIFIABLE"), &json!(["added.txt"]))
    );
    assert_eq!(count(&lab.rows("out"), "quorum"), 0);
    let asked = server.requests().len();
    ends(
        lab.command("investigate resume --out out --yes")
            .envs(server.env()),
        1,
    );
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn a_case_that_was_killed_resumes_without_repeating_a_finished_round() {
    let lab = Lab::new();
    let (reached, second_round) = mpsc::channel();
    let (is_held, asked) = (Arc::new(AtomicBool::new(true)), AtomicUsize::new(0));
    let holds = Arc::clone(&is_held);
    let server = Server::start(move |request| {
        if request.text().contains("\"round\":2") && holds.load(SeqCst) {
            reached.send(()).unwrap();
            loop {
                std::thread::park();
            }
        }
        claude_reply(request, |round| {
            if round == 2 || asked.fetch_add(1, SeqCst) == 0 {
                "T1071"
            } else {
                ""
            }
        })
    });
    let mut child = lab
        .command(CLOUD)
        .envs(server.env())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    second_round
        .recv_timeout(std::time::Duration::from_secs(600))
        .unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    is_held.store(false, SeqCst);
    let before = server.requests().len();
    let (summary, _) = ends(
        lab.command("investigate resume --out out --yes --json")
            .envs(server.env()),
        0,
    );
    assert_eq!(statuses(&summary), ["VETTED_CLOUD"]);
    assert!(
        server.requests()[before..]
            .iter()
            .all(|request| request.text().contains("\"round\":2"))
    );
    assert_eq!(count(&lab.rows("out"), "engine_run"), 6);
}

#[test]
fn local_engines_clear_a_case_once_its_lone_finding_is_withdrawn() {
    let lab = Lab::new();
    let _server = locals(&lab, [&["T1071", ""], &["", ""]], "");
    let summary = lab.json("investigate --evidence evidence --out out --engines engines.yaml");
    assert_eq!(
        (&summary["mode"], &summary["conclusion"]),
        (&json!("airgap"), &json!("NO_EVIL_FOUND"))
    );
    assert_eq!(statuses(&summary), ["WITHDRAWN"]);
}

#[test]
fn engines_that_agree_on_an_invented_record_prove_nothing() {
    let lab = Lab::new();
    let _server = locals(&lab, [&["invented"]; 2], "");
    let summary = lab.json("investigate --evidence evidence --out out --engines engines.yaml");
    assert_eq!(
        (&summary["conclusion"], &summary["findings"]),
        (&json!("UNVERIFIABLE"), &json!([]))
    );
    assert_eq!(count(&lab.rows("out"), "rejection"), 2);
}

#[test]
fn the_budgets_of_pivots_and_runs_end_a_disagreement() {
    for (budget, reason) in [
        ("pivots: 0", "0 pivot"),
        ("budget: {runs: 8}", "budget of runs"),
    ] {
        let lab = Lab::new();
        let _server = locals(&lab, [&["T1071"], &[""]], budget);
        let summary = lab.json("investigate --evidence evidence --out out --engines engines.yaml");
        assert_holds(&summary["findings"][0]["reason"], reason);
    }
}

#[test]
fn an_outage_is_no_dissent_and_the_case_waits_for_its_engine() {
    let (lab, is_down) = (Lab::new(), Arc::new(AtomicBool::new(true)));
    let down = Arc::clone(&is_down);
    let server = Server::start(move |request| {
        match request.has_tools() && request.body["model"] == "qwen3:8b" && down.load(SeqCst) {
            true => Reply::error(404, "the model is not loaded"),
            false => local_reply(request, |_| "T1071"),
        }
    });
    write_engines(&lab, &server, "");
    assert_holds(
        ends(lab.command(OPEN).args(["--engines", "engines.yaml"]), 3).1,
        "resume",
    );
    is_down.store(false, SeqCst);
    let summary = lab.json("investigate resume --out out");
    assert_eq!(
        (&summary["rounds"], statuses(&summary)),
        (&json!(1), vec!["VETTED_AIRGAP"])
    );
}

#[test]
fn doctor_names_the_possible_modes_and_airgap_takes_two_local_families() {
    let lab = Lab::new();
    let server = locals(&lab, [&[]; 2], "");
    // An investigation needs no suite.
    let (examined, _) = ends(&mut lab.command("doctor --json --engines engines.yaml"), 0);
    let possible = examined["modes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|mode| mode["ok"] == true);
    assert_eq!(
        Vec::from_iter(possible.map(|mode| &mode["name"])),
        ["baseline", "airgap"]
    );
    let engines = lab.read("engines.yaml");
    for (model, cause) in [
        ("Qwen/Qwen2.5-7B", "two families"),
        ("glm-4.6:cloud", "not on this machine"),
    ] {
        lab.write("engines.yaml", &engines.replace("glm-4.5-air", model));
        assert_holds(
            lab.refused(&format!("{OPEN} --engines engines.yaml")),
            cause,
        );
    }
    assert!(server.requests().is_empty());
}

#[test]
fn reverifying_in_dual_mode_adds_a_chain_and_leaves_the_first_one_its_conclusion() {
    let (lab, cloud) = (Lab::new(), claude(&["T1071"]));
    let _server = locals(
        &lab,
        [&["T1071"]; 2],
        "cloud: {kind: claude}\nbudget: {usd: 5}",
    );
    assert_eq!(
        lab.json("investigate --evidence evidence --out out")["conclusion"],
        "UNVERIFIABLE"
    );
    let (second, _) = ends(
        lab.command("investigate reverify --out out --engines engines.yaml --yes --json")
            .envs(cloud.env()),
        0,
    );
    assert_eq!(statuses(&second), ["VETTED_DUAL"]);
    assert!(lab.rows("out/reverify-dual")[0]["body"]["reverifies"].is_string());
    assert_eq!(count(&lab.rows("out"), "reverification"), 1);
    assert_holds(lab.read("out/report.md"), "VERDICT: INCONCLUSIVE");
    assert_holds(lab.read("out/report.md"), "in dual mode: EVIL_FOUND");
}

#[test]
fn a_reviewed_case_becomes_a_key_on_which_the_gateway_is_scored_as_an_agent() {
    let lab = Lab::new();
    lab.write("rules/CLAUDE.md", RULE);
    lab.write("cases.jsonl", "");
    let agent = json!({"kind": "command", "command": [super::SIFTLOOP, "investigate", "--as-agent"], "deterministic": true});
    lab.write(
        "siftloop.yaml",
        &json!({"artifacts": "rules", "cases": "cases.jsonl", "keys": "keys", "agent": agent})
            .to_string(),
    );
    lab.json("investigate --evidence evidence --out out --artifacts rules");
    let save = "case add seen --from-investigation out --split train";
    assert_holds(lab.refused(save), "nobody has reviewed F1");
    assert_holds(
        lab.refused("investigate approve F9 --out out"),
        "no finding F9",
    );
    assert_eq!(
        lab.json("investigate reject F1 --out out --by kim")["conclusion"],
        "UNVERIFIABLE"
    );
    assert_eq!(
        lab.json("investigate approve f1 --out out --by kim")["conclusion"],
        "EVIL_FOUND"
    );
    assert_eq!(count(&lab.rows("out"), "approval"), 1);
    let edited = lab.read("out/report.md") + "My own note.";
    lab.write("out/report.md", &edited);
    lab.json("investigate resume --out out");
    assert_eq!(
        lab.read(&format!(
            "out/edited-{}-report.md",
            suite::Digest::of(&edited).short()
        )),
        edited
    );
    lab.json(save);
    assert_holds(lab.read("keys/seen.json"), "agent7.exe");
    assert_eq!(lab.json("score")["score"], 1.0);
    lab.write("rules/CLAUDE.md", "No rule is left.");
    assert_eq!(lab.json("score")["score"], 0.0);
    assert_eq!(
        lab.json("compare none working")["arms"][0]["failures"]["wrong_verdict"]["count"],
        1
    );
}

#[test]
fn compare_gives_the_accuracy_and_the_cost_of_each_mode() {
    let (lab, cloud) = (Lab::new(), claude(&["T1071"; 3]));
    let server = locals(&lab, [&["T1071"]; 2], "sandbox: off\nbudget: {usd: 5}");
    lab.write("rules/CLAUDE.md", "There is no rule.");
    lab.write(
        "cases.jsonl",
        r#"{"id": "c", "prompt": "Is it a beacon?", "evidence": "evidence", "split": "train"}"#,
    );
    lab.write("keys/c.json", r#"{"verdict": "MALICE", "iocs": [{"type": "ip", "value": "203.0.113.7"}], "techniques": ["T1071"]}"#);
    let command = [
        super::SIFTLOOP,
        "investigate",
        "--as-agent",
        "--engines",
        "engines.yaml",
        "--yes",
    ];
    let config = json!({
        "artifacts": "rules", "cases": "cases.jsonl", "keys": "keys", "budget": {"runs": 3},
        "agent": {"kind": "command", "command": command, "paid": true, "base_url": cloud.url(), "api_key_env": "ANTHROPIC_API_KEY"},
        "sandbox": {"endpoints": [format!("127.0.0.1:{}", server.port())], "read": [testkit::repository().join(".tools/claude")]},
    });
    lab.write("siftloop.yaml", &config.to_string());
    let mut compare =
        lab.command("compare model:baseline model:airgap model:cloud --repeats 1 --yes --json");
    let (compared, _) = ends(compare.envs(cloud.env()), 0);
    let arms = compared["arms"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(arms.iter().map(|arm| &arm["score"])),
        [0.0, 1.0, 1.0],
        "{compared}"
    );
    assert!(arms[2]["usd_per_run"].as_f64() > Some(0.0), "{compared}");
}
