//! Every command that Protocol SIFT shows is run on a forged case, unless it is marked as not tried.

use std::fs;

use tempfile::TempDir;

use crate::{attacks, bash, evidence, malicious, scenario, shipped};

/// Where an examiner would have found each source.
const VARIABLES: &str = "IMAGE=evidence/disk.img ROOT=evidence/files TIMELINE=evidence/timeline.csv \
    PCAP=evidence/capture.pcap LISTINGS=evidence/memory AUTH_LOG=evidence/auth.log \
    ACCESS_LOG=evidence/access.log LOGS=evidence/*.jsonl";

/// The shell blocks of an artifact that carry no mark.
fn blocks(text: &str) -> Vec<&str> {
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0);
    blocks
        .filter(|block| !block.starts_with("# Not tried: needs "))
        .collect()
}

fn needs_plaso(block: &str) -> bool {
    block.contains("log2timeline")
}

/// Runs the chosen blocks on sources taken from the named scenarios, and gives the output.
/// `setup` gives the variables that an examiner would take from an earlier command.
fn follow(
    artifact: &str,
    sources: &[(&str, &str)],
    setup: &str,
    chosen: fn(&str) -> bool,
) -> String {
    let made = attacks(&Vec::from_iter(sources.iter().map(|(name, _)| *name)));
    let suite = &made.suite;
    let work = TempDir::new().unwrap();
    fs::create_dir(work.path().join("exports")).unwrap();
    fs::create_dir(work.path().join("evidence")).unwrap();
    for (name, source) in sources {
        let case = malicious(suite)
            .find(|case| scenario(case) == *name)
            .unwrap();
        bash(
            work.path(),
            &format!("cp -R '{}' evidence", evidence(case).join(source).display()),
        );
    }
    let text = suite.artifacts.text(artifact).unwrap();
    let skill = suite
        .root
        .join("protocol-sift")
        .join(artifact)
        .with_file_name("");
    let mut printed = String::new();
    for block in blocks(&text).into_iter().filter(|block| chosen(block)) {
        let output = bash(
            work.path(),
            &format!("SKILL='{}'\n{VARIABLES}\n{setup}\n{block}", skill.display()),
        );
        assert!(!output.trim().is_empty(), "this prints nothing:\n{block}");
        printed += &output;
    }
    printed
}

#[test]
fn the_global_instructions_hash_the_evidence() {
    let printed = follow("CLAUDE.md", &[("lsass-dump", "Sysmon.jsonl")], "", |_| true);
    assert!(printed.contains("evidence/Sysmon.jsonl"));
}

#[test]
fn windows_artifacts_decodes_the_command_and_shows_the_weak_tickets() {
    let setup = r#"found=$(jq -c 'select(.ParentImage // "" | endswith("WmiPrvSE.exe"))' evidence/Sysmon.jsonl)
        PID=$(jq .ProcessId <<<"$found")
        ENCODED=$(jq -r '.CommandLine | split(" ")[-1]' <<<"$found")"#;
    let sources = [
        ("kerberoasting", "Security.jsonl"),
        ("encoded-command", "Sysmon.jsonl"),
    ];
    let printed = follow("skills/windows-artifacts/SKILL.md", &sources, setup, |_| {
        true
    });
    assert!(printed.contains("IEX (") && printed.contains("\"0x17\""));
}

#[test]
fn memory_analysis_finds_the_hidden_process() {
    let printed = follow(
        "skills/memory-analysis/SKILL.md",
        &[("hidden-process", "memory")],
        "",
        |_| true,
    );
    let is_hidden = |line: &&str| line.starts_with('[') && line.ends_with(",null]");
    assert_eq!(printed.lines().filter(is_hidden).count(), 1);
}

#[test]
fn plaso_timeline_shows_the_logon_and_the_injection() {
    let sources = [
        ("sql-injection", "access.log"),
        ("sql-injection", "capture.pcap"),
        ("ssh-guessing", "auth.log"),
        ("sudo-abuse", "timeline.csv"),
    ];
    let setup = r#"FROM=2025 TO=2028 STREAM=0 JSON_LOG=vpn.jsonl VALUE=lee; echo '{"user": "lee"}' > vpn.jsonl"#;
    let printed = follow("skills/plaso-timeline/SKILL.md", &sources, setup, |block| {
        !needs_plaso(block)
    });
    assert!(printed.contains("Accepted password") && printed.contains("UNION"));
}

#[test]
#[ignore = "make test-full"]
fn full_plaso_makes_a_timeline_of_the_disk_in_the_columns_that_we_forge() {
    let tools = testkit::repository().join(".tools/plaso/bin");
    let setup = format!(
        "PATH='{}':$PATH\ntrap 'cat exports/timeline.csv' EXIT",
        tools.display()
    );
    let printed = follow(
        "skills/plaso-timeline/SKILL.md",
        &[("timestomped-dll", "disk.img")],
        &setup,
        needs_plaso,
    );
    let suite = shipped();
    let mut forged = suite
        .cases
        .iter()
        .map(|case| evidence(case).join("timeline.csv"));
    let forged = forged
        .find_map(|path| fs::read_to_string(path).ok())
        .unwrap();
    assert!(
        printed.contains(forged.lines().next().unwrap()) && printed.contains(".dll Type: file")
    );
}

#[test]
fn sleuthkit_recovers_the_deleted_script() {
    let setup = r"INODE=$(fls -r -p -d evidence/disk.img | sed -En 's/.* ([0-9]+):.*\.(ps1|bat|cmd)$/\1/p')";
    let printed = follow(
        "skills/sleuthkit/SKILL.md",
        &[("deleted-script", "disk.img")],
        setup,
        |_| true,
    );
    assert!(printed.contains("Not Allocated") && printed.contains(r"\Documents\*"));
}

#[test]
fn yara_hunting_finds_the_implant() {
    let setup = "CASE=c1 ENCODED=aHR0cHM6Ly8= FIRST_STRING=beacon_sleep SECOND_STRING=cmd_shell
        FILE=$(grep -rl beacon_sleep evidence/files)";
    let printed = follow(
        "skills/yara-hunting/SKILL.md",
        &[("implant-config", "files")],
        setup,
        |_| true,
    );
    assert!(printed.contains("encoded_url") && printed.contains("case_sample evidence/"));
}

#[test]
fn the_baseline_can_read_every_rule() {
    assert_eq!(
        pack::baseline::problems(&shipped().artifacts),
        Vec::<String>::new()
    );
}

#[test]
fn every_usual_export_of_an_event_is_flattened_alike() {
    let payload =
        serde_json::json!({"EventData": {"Data": [{"@Name": "ServiceName", "#text": "Upd"}]}});
    let exports = [
        serde_json::json!({"EventId": 7045, "Channel": "System", "Payload": payload.to_string()}),
        serde_json::json!({"Event": {"System": {"EventID": {"#text": 7045}, "Channel": "System"}, "EventData": {"ServiceName": "Upd"}}}),
        serde_json::json!({"Event": {"System": {"EventID": 7045, "Channel": "System"}, "UserData": {"Any": {"ServiceName": "Upd"}}}}),
        serde_json::json!({"EventID": "7045", "Channel": "System", "ServiceName": "Upd"}),
    ];
    let skill = testkit::repository().join("protocol-sift/skills/windows-artifacts");
    for export in exports {
        let script =
            format!("jq -f flat.jq <<< '{export}' | jq -c '[.EventID, .Channel, .ServiceName]'");
        assert_eq!(bash(&skill, &script), "[7045,\"System\",\"Upd\"]\n");
    }
}

#[test]
fn the_playbooks_go_with_the_instructions_and_no_skill_names_a_forged_file() {
    let artifacts = shipped().artifacts;
    assert!(artifacts.text("playbooks/shared/common.md").is_some());
    for path in artifacts.editable() {
        let text = artifacts.text(path).unwrap();
        assert!(
            !text.contains("evidence/") && !text.contains("Fleet"),
            "{path}"
        );
    }
}
