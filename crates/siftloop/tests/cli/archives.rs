//! Evidence that unpacks or flattens to far more than its size, under a cap on memory and time.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::quiz::said;

/// Runs a script in which `$0` is siftloop. It may not write a file of over 512 MB either.
fn capped(home: &Path, script: &str) -> Vec<u8> {
    let script = format!("ulimit -d 600000; ulimit -t 90; ulimit -f 1000000; {script}");
    let output = testkit::command("sh", home)
        .args(["-ec", &script, env!("CARGO_BIN_EXE_siftloop")])
        .env("RAYON_NUM_THREADS", "2")
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", said(&output));
    output.stdout
}

/// A suite of one case for the baseline, with an empty evidence folder.
fn suite() -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    let config = "artifacts: agent\ncases: cases.jsonl\nkeys: keys\nagent: {kind: baseline}\n";
    let case = r#"{"id": "c", "prompt": "Look.", "evidence": "evidence", "split": "train"}"#;
    let key = r#"{"verdict": "MALICE", "iocs": [{"type": "ip", "value": "192.0.2.1"}]}"#;
    for (name, text) in [
        ("siftloop.yaml", config),
        ("cases.jsonl", case),
        ("keys/c.json", key),
        ("agent/CLAUDE.md", "# Examiner\n"),
    ] {
        testkit::write(home.path(), name, text);
    }
    fs::create_dir(home.path().join("evidence")).unwrap();
    home
}

fn baseline_report(home: &Path) -> String {
    let run: Value = serde_json::from_slice(&capped(home, r#""$0" run --json"#)).unwrap();
    run["report"].as_str().unwrap().to_owned()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_gzip_bomb_is_read_only_so_far_and_is_not_taken_for_read_whole() {
    let suite = suite();
    let home = suite.path();
    // gzip files can be joined, so this is 32 GiB of zeros.
    let bomb = capped(home, "head -c 4194304 /dev/zero | gzip").repeat(8192);
    // One endless line, and a file table, which is unpacked to disk.
    for (name, start) in [("log.gz", r#"{"a": 1}\n%9000s"#), ("mft.gz", r"FILE0\0")] {
        let start = capped(home, &format!("printf '{start}' | gzip"));
        fs::write(
            home.join("evidence").join(name),
            [start, bomb.clone()].concat(),
        )
        .unwrap();
    }
    let report = baseline_report(home);
    assert!(
        report.contains("2 record(s) or file(s) could not be read"),
        "{report}"
    );

    let scoring =
        r#""$0" score --json --key keys/c.json --report keys/c.json --evidence evidence/log.gz"#;
    let score: Value = serde_json::from_slice(&capped(home, scoring)).unwrap();
    assert_eq!(
        score["iocs"]["recall"], 1.0,
        "the value may lie in the rest: {score}"
    );
}

#[test]
fn a_huge_or_deep_record_costs_only_itself() {
    let suite = suite();
    let home = suite.path();
    let wide = format!(
        r#"{{"{}": [{}0]}}"#,
        "a".repeat(250),
        "0,".repeat(8_000_000)
    );
    let deep = format!(
        r#"{{"a": {}{}}}"#,
        "[".repeat(1_000_000),
        "]".repeat(1_000_000)
    );
    for (name, good) in [
        ("log.jsonl", r#"{"a": 1}"#),
        ("pslist.jsonl", r#"{"__children": []}"#),
    ] {
        testkit::write(
            home,
            &format!("evidence/{name}"),
            &format!("{good}\n{wide}\n{deep}\n{good}\n"),
        );
    }
    let commas = format!(
        "datetime,timestamp_desc\n{}\n-,Run\n",
        ",".repeat(16_000_000)
    );
    testkit::write(home, "evidence/timeline.csv", &commas);
    let report = baseline_report(home);
    assert!(
        report.contains("over 5 event(s)") && report.contains("5 record(s) or file(s)"),
        "{report}"
    );
}
