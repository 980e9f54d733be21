//! Scenarios that users write.

use pack::Verdict;
use std::fs;

use pack::forge::Settings;
use suite::Suite;
use tempfile::TempDir;

use crate::{evidence, scenario, small, tree};

/// The example in the manual.
fn example() -> String {
    let manual =
        fs::read_to_string(testkit::repository().join("docs/forensics/dataset.md")).unwrap();
    let (_, rest) = manual.split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

fn forge_with(bytes: impl AsRef<[u8]>, folder: &TempDir) -> anyhow::Result<Suite> {
    let own = folder.path().join("own");
    fs::create_dir(&own).unwrap();
    fs::write(own.join("download.yaml"), bytes).unwrap();
    let settings = Settings {
        scenarios: Some(own),
        ..small(6, 1)
    };
    pack::forge::forge(
        &folder.path().join("suite"),
        &settings,
        &siftloop::registry(),
    )
}

#[test]
fn the_manuals_scenario_gives_all_three_forms_and_travels_with_its_suite() {
    let folder = TempDir::new().unwrap();
    let suite = forge_with(example(), &folder).unwrap();
    for verdict in Verdict::ALL {
        let mut own = suite
            .cases
            .iter()
            .filter(|case| scenario(case) == "download");
        assert!(
            own.any(|case| pack::ReportKey::of(&case.key).verdict == Some(verdict)),
            "{verdict}"
        );
    }
    let shelf = suite.root.join("dataset/evidence");
    let before = tree(&shelf);
    fs::remove_dir_all(&shelf).unwrap();
    fs::remove_dir_all(folder.path().join("own")).unwrap();
    pack::forge::ensure_evidence(&suite.file, &siftloop::registry()).unwrap();
    assert!(tree(&shelf) == before);
}

#[test]
fn a_scenario_saved_on_windows_gives_the_same_cases() {
    let windows = format!("\u{feff}{}", example().replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [plain, marked, wide] = [example().into_bytes(), windows.into_bytes(), wide].map(|bytes| {
        let folder = TempDir::new().unwrap();
        tree(&forge_with(bytes, &folder).unwrap().root.join("dataset"))
    });
    assert!(plain == marked && plain == wide);
}

#[test]
fn a_fault_names_its_file_line_and_cause_and_nothing_is_written() {
    // The text that is replaced, what replaces it, the cause, and what the named line holds.
    let faults = [
        ("alert:", "alarm:", "unknown field", "alarm:"),
        (
            "parent: <parent>",
            "father: <parent>",
            "unknown field `father`",
            "father:",
        ),
        (
            "<ip1>",
            "<address>",
            "`address` is not defined",
            "<address>",
        ),
        ("- connect:", "- dial:", "unknown variant `dial`", "dial:"),
        (
            "[pcap]",
            "[sysmon]",
            "differs between the twins",
            "inconclusive:",
        ),
        (
            "[sysmon, pcap]",
            "[pcap]",
            "none of the `sources` differs",
            "sources:",
        ),
        (
            "[sysmon, pcap]",
            "[sysmon, auth]",
            "no source `auth`",
            "sources:",
        ),
        ("<host>", "<parent>", "gives the verdict away", "alert:"),
        ("T1105", "T9999", "not in the ATT&CK catalogue", "T9999"),
        (
            "url: http",
            "url: <url>http",
            "`url` refers to itself",
            "url:",
        ),
        (
            "{by: <tool>,",
            "{by: other.exe,",
            "no earlier step runs",
            "other.exe",
        ),
        (
            "platform:",
            "version: 2\nplatform:",
            "`version` is not 1",
            "version:",
        ),
        (
            "steps:",
            "steps:\n  - repeat: {times: 9999, steps: [[]]}",
            "over 5000",
            "steps:",
        ),
    ];
    for (old, new, cause, culprit) in faults {
        assert!(example().contains(old), "{old}");
        let text = example().replacen(old, new, 1);
        let line = text
            .lines()
            .position(|line| line.contains(culprit))
            .unwrap()
            + 1;
        let folder = TempDir::new().unwrap();
        let error = format!("{:#}", forge_with(&text, &folder).unwrap_err());
        assert!(
            error.contains(&format!("download.yaml:{line}:")),
            "{line}: {error}"
        );
        assert!(error.contains(cause) && error.contains("remedy"), "{error}");
        assert!(!folder.path().join("suite").exists());
    }
}

#[test]
fn a_written_path_stays_inside_its_case() {
    let step = "steps:\n  - write: {path: ../../../../../outside.txt, text: a}";
    let text = example()
        .replace("steps:", step)
        .replace("[sysmon, pcap]", "[sysmon, files]");
    let folder = TempDir::new().unwrap();
    let suite = forge_with(text, &folder).unwrap();
    let files = tree(folder.path())
        .into_keys()
        .map(|name| folder.path().join(name));
    let written: Vec<_> = files.filter(|path| path.ends_with("outside.txt")).collect();
    assert!(!written.is_empty());
    for path in written {
        let path = path.canonicalize().unwrap();
        assert!(
            suite
                .cases
                .iter()
                .any(|case| path.starts_with(evidence(case).join("files")))
        );
    }
}
