//! `score --key`, `validate`, `case add`, `contract`, `attack` and `import vigia`.

use serde_json::{Value, json};
use tempfile::TempDir;

const LOG: &str =
    "03:11 logon by mgrey from 198.51.100.44\n03:12 ran C:\\Documents and Settings\\mgrey\\a.exe\n";
const REPORT: &str =
    "## IOCs\n- 198.51.100[.]44\n- user: mgrey\n## ATT&CK\n- T1078\n\nVERDICT: MALICE\n";

struct Folder(TempDir);

impl Folder {
    /// A suite with these cases, each an id, more fields for its line, and a key. All have
    /// evidence of their own.
    fn with(cases: &[(&str, Value, Value)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write(
            "siftloop.yaml",
            "{artifacts: agent, cases: cases.jsonl, keys: keys, agent: {kind: baseline}}",
        );
        folder.write("agent/CLAUDE.md", "Be careful.");
        folder.write("report.md", REPORT);
        folder.write("events.log", LOG);
        let mut lines = String::new();
        for (id, fields, key) in cases {
            let mut line = json!({"id": id, "prompt": "Examine it.", "evidence": format!("{id}/events.log"), "split": "train"});
            line.as_object_mut()
                .unwrap()
                .extend(fields.as_object().unwrap().clone());
            lines += &format!("{line}\n");
            folder.write(&format!("{id}/events.log"), &format!("{LOG}{id}\n"));
            folder.write(&format!("keys/{id}.json"), &key.to_string());
        }
        folder.write("cases.jsonl", &lines);
        folder
    }

    fn write(&self, path: &str, text: &str) {
        testkit::write(self.0.path(), path, text);
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    /// All that the command printed.
    #[track_caller]
    fn ends(&self, code: i32, args: &str) -> String {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), self.0.path());
        let output = command.args(args.split(' ')).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        printed
    }

    #[track_caller]
    fn json(&self, args: &str) -> Value {
        let printed = self.ends(0, &format!("{args} --json"));
        serde_json::from_str(printed.lines().next().unwrap()).unwrap()
    }
}

fn iocs(kind: &str, value: &str) -> Value {
    json!({"iocs": [{"type": kind, "value": value}]})
}

const SCORE: &str = "score --key key.json --evidence events.log --report report.md";

#[test]
fn one_report_is_scored_without_a_suite() {
    let folder = Folder::with(&[]);
    std::fs::remove_file(folder.0.path().join("siftloop.yaml")).unwrap();
    let key = json!({"verdict": "MALICE", "techniques": ["T1078"],
        "iocs": [{"type": "ip", "value": "198.51.100.44"}, {"type": "path", "value": "a.exe"}]});
    folder.write("key.json", &format!("{key:#}"));
    let scored = folder.json(SCORE);
    assert_eq!(
        (&scored["score"], &scored["verdict"]["correct"]),
        (&json!(2.5 / 3.0), &json!(true))
    );
    assert_eq!(
        scored["iocs"]["claimed"][0],
        json!({"type": "ip", "value": "198.51.100.44"})
    );
    assert_eq!(
        scored["iocs"]["missed"],
        json!([{"type": "path", "value": "a.exe"}])
    );
    assert_eq!(
        (&scored["techniques"]["claimed"], &scored["fabrications"]),
        (&json!(["T1078"]), &json!([]))
    );

    let saved = format!("\u{feff}{key:#}\n\n").replace('\n', "\r\n");
    folder.write(
        "key.json",
        &saved
            .replace("\"ip\"", "\"IP_Address\"")
            .replace("MALICE", "malicious")
            .replace("T1078", "t1078"),
    );
    assert_eq!(folder.json(SCORE), scored);
}

#[test]
fn a_key_that_no_report_could_meet_is_refused() {
    let folder = Folder::with(&[]);
    for (key, cause) in [
        (iocs("ip", "198.51.100"), "not a well-formed ip"),
        (iocs("colour", "red"), "unknown indicator type"),
        (
            json!({"techniques": ["PowerShell"]}),
            "not one ATT&CK technique id",
        ),
        (json!({"answer": {"regex": "("}}), "unclosed group"),
        (json!({"answer": {"contains": ""}}), "empty check"),
    ] {
        folder.write("key.json", &key.to_string());
        let message = folder.ends(2, SCORE);
        assert!(
            message.contains("key.json:1") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn validate_finds_each_kind_of_bad_case() {
    let malice = || json!({"verdict": "MALICE"});
    let folder = Folder::with(&[
        ("typo", json!({}), iocs("ip", "198.51.100.45")),
        ("cut", json!({}), iocs("path", r"C:\Documents")),
        (
            "told",
            json!({"prompt": "Find 198.51.100.44."}),
            iocs("ip", "198.51.100.44"),
        ),
        (
            "stated",
            json!({"prompt": "This logon was malicious. Report."}),
            malice(),
        ),
        ("malware-1", json!({}), malice()),
        (
            "twin",
            json!({"evidence": "cut", "split": "holdout"}),
            malice(),
        ),
        ("future", json!({}), json!({"techniques": ["T1999"]})),
        (
            "custody",
            json!({"evidence": "events.log"}),
            iocs("hash", &suite::Digest::of(LOG).to_string()),
        ),
        (
            "image",
            json!({"evidence": "disk.E01"}),
            iocs("path", r"C:\b.exe"),
        ),
    ]);
    std::fs::write(
        folder.0.path().join("disk.E01"),
        b"EVF\x09\x0d\x0a\xff\x00\x01",
    )
    .unwrap();
    let printed = folder.ends(1, "validate");
    for expected in [
        "error: case typo: ip 198.51.100.45 is not in the evidence",
        r"warning: case cut: path C:\Documents looks cut at a space",
        "warning: case told: the prompt gives the answer away",
        "warning: case stated: the prompt gives the answer away (the verdict MALICE)",
        "the name `malware-1` gives the answer away",
        "case twin: it is held out, and shares its evidence with the train case cut",
        "T1999 is unknown to ATT&CK 19.0",
        "is the hash of the evidence file events.log itself",
        r"note: case image: cannot tell whether path C:\b.exe is inside disk.E01",
        "every key's verdict is MALICE",
    ] {
        assert!(printed.contains(expected), "no `{expected}` in {printed}");
    }
}

#[test]
fn validate_passes_a_sound_suite_and_warns_of_one_that_rewards_idleness() {
    let asks = json!({"prompt": "Was this malicious? Answer MALICE, NON_MALICE or INCONCLUSIVE."});
    let cases = pack::Verdict::ALL.map(|verdict| json!({"verdict": verdict}));
    let cases: Vec<_> = ["a", "b", "c"]
        .into_iter()
        .zip(cases)
        .map(|(id, key)| (id, asks.clone(), key))
        .collect();
    Folder::with(&cases).ends(0, "validate --strict");

    let idle = Folder::with(&[("a", json!({}), json!({"answer": {"contains": "mgrey"}}))]);
    let printed = idle.ends(0, "validate");
    assert!(
        printed.contains("a constant report") && printed.contains("pasting the evidence"),
        "{printed}"
    );
    idle.ends(1, "validate --strict");
}

#[test]
fn a_case_is_drafted_from_a_report_without_what_the_evidence_lacks() {
    let folder = Folder::with(&[]);
    folder.write(
        "report.md",
        &REPORT.replace("- user", "- 192.0.2.99\n- user"),
    );
    let add = "case add first --evidence events.log --from-report report.md";
    assert!(folder.ends(0, add).contains("Left out ip 192.0.2.99"));
    let key: Value = serde_json::from_str(&folder.read("keys/first.json")).unwrap();
    let expected = json!({"verdict": "MALICE", "techniques": ["T1078"],
        "iocs": [{"type": "ip", "value": "198.51.100.44"}, {"type": "user", "value": "mgrey"}]});
    assert_eq!(key, expected);

    folder.ends(0, "case add second --prompt Port? --answer 22");
    let cases = folder.read("cases.jsonl");
    assert!(folder.ends(2, add).contains("already"));
    folder.ends(2, "case add ../out --prompt Port? --answer 22");
    assert_eq!(folder.read("cases.jsonl"), cases);
    assert_eq!(folder.json("validate")["cases"], 2);
}

#[test]
fn the_shipped_contract_agrees_with_the_scorer_and_each_drift_is_caught() {
    let folder = Folder::with(&[]);
    testkit::copy("protocol-sift", &folder.0.path().join("protocol-sift"));
    folder.ends(0, "contract");

    let global = "protocol-sift/global/CLAUDE.md";
    let rendered = folder.read(global);
    folder.write(global, &rendered.replace("Your final message", "Something"));
    assert!(folder.ends(1, "contract").contains("out of date"));
    folder.ends(0, "contract --write");
    assert_eq!(folder.read(global), rendered);

    let path = "protocol-sift/contract/contract.yaml";
    let contract = folder.read(path);
    for (old, new, drift) in [
        ("token: MALICE", "token: GUILTY", "verdict line for GUILTY"),
        ("VERDICT: <", "RULING: <", "verdict line for MALICE"),
        ("ip, domain", "ip, mutex, domain", "the type mutex"),
        ("INFERRED", "BENIGN", "does not read a row"),
        ("heading: ATT&CK", "heading: Behaviour", "ATT&CK table"),
        (
            "cleared_heading: Cleared",
            "cleared_heading: Others",
            "for claims",
        ),
        (
            "sub_technique: false",
            "sub_technique: true",
            "T1059 satisfies T1059.001",
        ),
    ] {
        folder.write(path, &contract.replace(old, new));
        assert!(folder.ends(1, "contract").contains(drift), "{new}");
    }
}

#[test]
fn a_newer_catalogue_is_loaded_and_used() {
    let folder = Folder::with(&[("a", json!({}), json!({"techniques": ["T1999"]}))]);
    let pattern = |id: &str| json!({"type": "attack-pattern", "id": id, "external_references": [{"source_name": "mitre-attack", "external_id": id}]});
    let collection = json!({"type": "x-mitre-collection", "x_mitre_version": "20.0"});
    folder.write(
        "bundle.json",
        &json!({"objects": [collection, pattern("T1999"), pattern("T1078")]}).to_string(),
    );
    assert!(
        folder
            .ends(2, "attack --load report.md")
            .contains("not a STIX bundle")
    );
    assert!(folder.ends(0, "validate").contains("T1999 is unknown"));
    assert_eq!(folder.json("attack --load bundle.json")["version"], "20.0");
    assert!(!folder.ends(0, "validate").contains("T1999 is unknown"));
}

#[test]
fn a_review_names_a_grounded_claim_that_the_key_lacks() {
    let folder = Folder::with(&[("a", json!({}), iocs("user", "mgrey"))]);
    folder.write(
        "siftloop.yaml",
        &folder
            .read("siftloop.yaml")
            .replace("baseline", "command, command: [cat, report.md]"),
    );
    folder.ends(0, "score");
    let review = &folder.json("score --review")["findings"];
    assert!(
        review[0]["message"]
            .as_str()
            .unwrap()
            .contains("ip 198.51.100.44"),
        "{review}"
    );
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_vigia_cases_become_a_suite_that_runs() {
    let folder = Folder(TempDir::new().unwrap());
    std::os::unix::fs::symlink(
        testkit::samples().join("vigia"),
        folder.0.path().join("vigia"),
    )
    .unwrap();
    assert_eq!(folder.json("import vigia vigia --out .")["cases"], 2);
    assert!(
        !folder
            .read("dataset/evidence/VIGIA-REAL-007/artifacts.jsonl")
            .contains("anomalies")
    );
    assert!(
        folder
            .ends(0, "validate")
            .contains("a constant report (always MALICE")
    );
    assert_eq!(folder.json("score")["fabrications"], 0);
}
