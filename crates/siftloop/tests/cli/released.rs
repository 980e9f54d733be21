//! What the first release stored must open whole.

use serde_json::Value;

use crate::quiz::said;

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_of_format_1_verify_report_and_run_a_new_loop() {
    let home = tempfile::tempdir().unwrap();
    let archive = testkit::samples().join("released/113c2ba.tar.xz");
    assert!(
        testkit::command("tar", home.path())
            .arg("xf")
            .arg(archive)
            .status()
            .unwrap()
            .success()
    );
    let siftloop = |folder: &str, words: &str| {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), home.path());
        command.current_dir(home.path().join("released").join(folder));
        let output = command
            .args(words.split(' '))
            .arg("--json")
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{folder}: {words}: {}",
            said(&output)
        );
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    siftloop("investigation", "ledger verify --dir ledger");
    for suite in ["general", "forensic"] {
        let ledger = home
            .path()
            .join(format!("released/{suite}/ledger/ledger.jsonl"));
        let rows = std::fs::read_to_string(&ledger).unwrap();
        let earlier = siftloop(suite, "ledger verify --replay")["decided_by_other_rules"].clone();
        assert!(
            earlier["1"].as_array().is_some_and(|rows| !rows.is_empty()),
            "{earlier}"
        );
        siftloop(suite, "report");
        siftloop(suite, "ledger join");
        assert!(siftloop(suite, "loop")["outcome"].is_string());
        assert_eq!(
            siftloop(suite, "ledger verify --replay")["decided_by_other_rules"],
            earlier
        );
        assert!(std::fs::read_to_string(&ledger).unwrap().starts_with(&rows));
    }
}
