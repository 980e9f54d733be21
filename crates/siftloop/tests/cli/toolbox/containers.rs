//! Evidence inside archives and disk images, and the account of every file.

use serde_json::{Value, json};

use super::conclusions::{column, process};
use super::{Lab, assert_holds};

impl Lab {
    #[track_caller]
    fn shell(&self, script: &str) {
        let mut shell = std::process::Command::new("sh");
        let script = format!("PATH=$PATH:/usr/sbin:/sbin\n{script}");
        let output = shell
            .args(["-ec", &script])
            .current_dir(self.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn sources(&self, evidence: &str) -> Vec<Value> {
        let report = self.read(&format!("case-{evidence}/report.json"));
        let mut report: Value = serde_json::from_str(&report).unwrap();
        serde_json::from_value(report["sources"].take()).unwrap()
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_log_gives_the_same_findings_loose_in_an_archive_and_in_an_image() {
    let lab = Lab::with_rules();
    lab.write("loose/C/logs/any name", &process("vssadmin delete shadows"));
    lab.shell(
        "python3 -m zipfile -c a.zip loose/C; tar czf a.tar.gz -C loose C; mke2fs -q -d loose a.dd 1M
        mkdir split; split -d -a 3 -b 600k a.dd split/a.; python3 -m zipfile -c nested.zip split a.tar.gz",
    );
    let findings = |evidence: &str| {
        let summary = lab.investigate(evidence);
        assert_eq!(
            (&summary["conclusion"], &summary["unread"]),
            (&json!("EVIL_FOUND"), &json!([])),
            "{evidence}"
        );
        json!(
            ["title", "level", "description", "status"]
                .map(|name| column(&summary["findings"], name))
        )
    };
    let loose = findings("loose");
    for evidence in ["a.zip", "a.tar.gz", "a.dd", "split", "nested.zip"] {
        assert_eq!(findings(evidence), loose, "{evidence}");
    }
    assert_eq!(
        lab.sources("a.dd"),
        [
            json!({"name": "a.dd", "parser": "sleuthkit", "records": 1}),
            json!({"name": "a.dd/C/logs/any name", "parser": "jsonl", "records": 1}),
        ]
    );
    assert_eq!(
        lab.json("investigate approve F1 --out case-a.zip")["conclusion"],
        "EVIL_FOUND"
    );
    assert_holds(
        lab.read("case-a.zip/report.md"),
        "CommandLine: vssadmin delete shadows",
    );

    let mut client = lab.serve_from("nested.zip".as_ref());
    for (path, total) in [
        ("", 2),
        ("nested.zip/split", 1),
        ("nested.zip/a.tar.gz/C/logs/any name", 1),
    ] {
        assert_eq!(
            client.call("parse_event_logs", json!({"path": path}))["total"],
            total,
            "{path}"
        );
    }
    assert_holds(
        client.refusal("parse_event_logs", json!({"path": "nested.zip/../own"})),
        "no file or folder",
    );
}

#[test]
fn unpacking_stays_in_its_folder_and_its_limits_and_accounts_for_what_it_leaves() {
    let lab = Lab::with_rules();
    lab.write("log", &process("vssadmin delete shadows"));
    lab.write(
        "pack.py",
        r#"
import io, os, tarfile, zipfile
log = open("log").read()
with zipfile.ZipFile("e/a.zip", "w") as archive:
    for name in ["bomb", "../../../escaped", os.path.abspath("absolute"), "twice", "twice"]:
        archive.writestr(name, log)
    archive.filelist[0].file_size = 1 << 30
with tarfile.open("e/b.tar", "w") as archive:
    link = tarfile.TarInfo("out")
    link.type, link.linkname = tarfile.SYMTYPE, os.getcwd()
    archive.addfile(link)
    archive.add("log", "out/through")
packed = log.encode()
for _ in range(4):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("in", packed)
    packed = buffer.getvalue()
open("e/deep.zip", "wb").write(packed)
open("e/torn.zip", "wb").write(packed[:20])
open("e/unknown.bin", "wb").write(bytes(range(8)) * 9)
open("e/torn.jsonl", "w").write('{"a":1}\n{"a"\n')
"#,
    );
    lab.shell("mkdir e; python3 pack.py");
    let summary = lab.investigate("e");
    assert_eq!(summary["findings"][0]["matched"]["events"], 4);
    let unread = [
        "a.zip",
        "a.zip/bomb",
        "deep.zip/in/in/in",
        "torn.jsonl",
        "torn.zip",
        "unknown.bin",
    ];
    assert_eq!(column(&summary["unread"], "name"), unread);
    assert!(
        column(&summary["unread"], "gap")
            .iter()
            .all(|gap| gap["reason"].is_string() && gap["remedy"].is_string())
    );
    assert_holds(
        lab.read("case-e/report.md"),
        "more than its container may unpack to",
    );
    lab.shell("test -z \"$(find . -name escaped -o -name absolute -o -name through -o -name '.siftloop-partial*')\"");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn of_a_large_volume_the_artifacts_are_read_and_the_rest_is_declared() {
    let lab = Lab::with_rules();
    lab.write("disk/var/log/syslog.1", &process("vssadmin delete shadows"));
    (0..500).for_each(|number| _ = lab.write(&format!("disk/home/{number}"), "x"));
    lab.shell("mke2fs -q -N 600 -d disk a.dd 4M");
    let summary = lab.investigate("a.dd");
    assert_eq!(summary["conclusion"], "EVIL_FOUND");
    assert_holds(&summary["unread"], "500 files that are no known artifact");
}

#[test]
#[ignore = "needs plaso; run `make test-full`"]
fn full_plaso_reads_what_our_parsers_do_not() {
    let lab = Lab::with_rules();
    // A Recycle Bin entry: its version, the file's size, when it was deleted, and its path.
    let numbers = [1_u64, 4096, 133_000_000_000_000_000].map(u64::to_le_bytes);
    let mut entry = numbers.concat();
    entry.extend(
        r"C:\Temp\plans.docx"
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    entry.resize(544, 0);
    std::fs::write(lab.path("$IABC123.docx"), entry).unwrap();
    lab.shell("python3 -m zipfile -c a.zip '$IABC123.docx'");
    let plaso = testkit::repository().join(".tools/plaso/bin");
    let mut command =
        lab.command("investigate --evidence a.zip --out case-a.zip --artifacts own --json");
    super::ends(
        command.env("PATH", format!("{}:/usr/bin:/bin", plaso.display())),
        0,
    );
    let read = json!({"name": "a.zip/$IABC123.docx", "parser": "plaso recycle_bin", "records": 1});
    assert_eq!(lab.sources("a.zip")[1], read);
}
