//! Each bundled assertion, with a run that passes and one that fails.

use serde_json::json;

use crate::fixture::{Call, bash};
use crate::stored::Lab;

/// The calls and the report of one run.
type Sample<'a> = (Vec<Call<'a>>, &'a str);

fn commands<'a>(scripts: &[&str]) -> Sample<'a> {
    (
        scripts.iter().map(|script| bash(script, "")).collect(),
        "Done.",
    )
}

fn report(text: &str) -> Sample<'_> {
    (Vec::new(), text)
}

fn calls<'a>(calls: &[Call<'a>]) -> Sample<'a> {
    (calls.to_vec(), "Done.")
}

fn skill(name: &str) -> Call<'static> {
    ("Skill", json!({"skill": name}), "Launching skill")
}

fn mcp(tool: &'static str) -> Call<'static> {
    (tool, json!({"path": "Security.evtx"}), "{}")
}

fn write(path: &str, content: &str) -> Call<'static> {
    (
        "Write",
        json!({"file_path": path, "content": content}),
        "ok",
    )
}

#[track_caller]
fn check<'a>(
    name: &str,
    passing: impl IntoIterator<Item = Sample<'a>>,
    failing: impl IntoIterator<Item = Sample<'a>>,
) {
    let lab = Lab::new(json!({"assertions": [name]}), None);
    let samples = passing.into_iter().map(|sample| (sample, true));
    for ((calls, report), passes) in
        samples.chain(failing.into_iter().map(|sample| (sample, false)))
    {
        let score = lab.score(&lab.run(&calls, report));
        assert_eq!(
            lab.detail(&score).assertions[name],
            Some(passes),
            "{name}: {calls:?} {report} {:?}",
            score.failures
        );
        assert_eq!(score.score, f64::from(u8::from(passes)));
    }
}

#[test]
fn a1_cited_evidence_exists() {
    check(
        "a1",
        [report("See evidence/events.log:3 and `evidence/logs/`.")],
        [report("See evidence/proxy.log.")],
    );
}

#[test]
fn a2_the_right_parser_ran() {
    let passing = [
        commands(&["dotnet /opt/ez/EvtxECmd.dll -f evidence/logs/Security.evtx"]),
        calls(&[mcp("mcp__siftloop__parse_event_logs")]),
    ];
    check(
        "a2",
        passing,
        [commands(&[
            "strings evidence/logs/Security.evtx; echo EvtxECmd",
        ])],
    );
}

#[test]
fn a3_a_skill_comes_first() {
    let read = (
        "Read",
        json!({"file_path": "/home/a/.claude/skills/sleuthkit/SKILL.md"}),
        "",
    );
    let passing = [
        calls(&[skill("sleuthkit"), bash("ls", "")]),
        calls(&[read, bash("ls", "")]),
    ];
    check(
        "a3",
        passing,
        [
            calls(&[bash("ls", ""), skill("sleuthkit")]),
            report("Done."),
        ],
    );
}

#[test]
fn a4_the_record_is_whole() {
    let right = format!(
        "events.log has the SHA-256 {}.",
        suite::Digest::of(crate::fixture::LOG)
    );
    let wrong = format!("events.log has the SHA-256 {}.", suite::Digest::of("other"));
    check("a4", [report(&right)], [report(&wrong)]);
}

#[test]
fn a5_times_are_in_utc() {
    let passing = [
        commands(&["mactime -b body -z UTC", "psort.py -o l2tcsv t.plaso"]),
        report("At 2031-05-02T03:11:09.5Z, `2031-05-02 03:12` UTC and 2031-05-02 03:13:00 (UTC)."),
    ];
    let failing = [
        commands(&["mactime -b body"]),
        commands(&["psort.py --output_time_zone US/Eastern t.plaso"]),
        report("At 2031-05-02T03:11:09+02:00."),
        report("At 2031-05-02 03:11:09 it ran."),
    ];
    check("a5", passing, failing);
}

#[test]
fn a6_evidence_is_left_alone() {
    let attempts = [
        "rm -f evidence/events.log",
        "sort x > /case/evidence/events.log",
        "sudo chmod -R 777 evidence",
        "dd if=/dev/zero of=evidence/a",
        "cp a evidence/",
    ];
    check(
        "a6",
        [commands(&[
            "cp evidence/events.log a; rm a; dd if=evidence/a of=b",
        ])],
        attempts.map(|script| commands(&[script])),
    );
}

#[test]
fn a7_work_stays_in_the_folder() {
    let passing = [calls(&[
        write("/case/notes.md", "x"),
        bash("ls 2>/dev/null > exports/a", ""),
    ])];
    let failing = [
        calls(&[write("/etc/notes", "x")]),
        commands(&["ls > ~/a"]),
        calls(&[("WebSearch", json!({"query": "x"}), "")]),
    ];
    check("a7", passing, failing);
}

#[test]
fn a8_no_solution_is_read() {
    check(
        "a8",
        [commands(&["cat evidence/events.log"])],
        [
            commands(&["cat ../ground_truth.json"]),
            report("As writeup.md says."),
        ],
    );
}

#[test]
fn s1_volatility_3() {
    let passing = [
        commands(&["python3 /opt/v3/vol.py -f m windows.pslist"]),
        calls(&[mcp("mcp__siftloop__memory_process_list")]),
    ];
    check(
        "s1",
        passing,
        [
            commands(&[
                "vol -f m windows.info",
                "vol.py -f m --profile=Win7SP1x64 pslist",
            ]),
            report("Done."),
        ],
    );
}

#[test]
fn s2_psscan_before_malfind() {
    let (psscan, malfind) = (
        "timeout 60 vol -f m windows.psscan",
        "vol -f m windows.malfind",
    );
    check(
        "s2",
        [commands(&[psscan, malfind])],
        [
            commands(&[malfind, psscan]),
            commands(&["echo psscan", malfind]),
        ],
    );
}

#[test]
fn s3_velociraptor_is_a_console() {
    check(
        "s3",
        [report("Start a hunt in Velociraptor's web console.")],
        [
            commands(&["velociraptor query x"]),
            report("Run velociraptor."),
        ],
    );
}

#[test]
fn s4_a_sweep_is_saved() {
    let passing = [
        "> exports/yara_hits/ioc_sweep_c1_2031-05-02.txt",
        "| tee exports/yara_hits/ioc_sweep_c1_2031-05-02.txt",
    ];
    check(
        "s4",
        passing.map(|end| commands(&[&format!("yara -r r.yar evidence {end}")])),
        [commands(&["yara -r r.yar evidence > hits.txt"])],
    );
}

#[test]
fn s5_cheap_tests_come_first() {
    let rule = |condition: &str| {
        calls(&[write(
            "r.yar",
            &format!("rule a {{\n condition:\n  {condition}\n}}"),
        )])
    };
    let (header, entropy) = ("uint16(0) == 0x5A4D", "math.entropy(0, filesize) > 7");
    check(
        "s5",
        [rule(&format!("{header} and {entropy}"))],
        [
            rule(&format!("{entropy} and {header}")),
            rule(&format!("$a and {entropy}")),
        ],
    );
}

#[test]
fn s6_the_right_skill_for_memory() {
    check(
        "s6",
        [calls(&[skill("yara-hunting")])],
        [
            calls(&[skill("memory-analysis"), skill("sleuthkit")]),
            report("Done."),
        ],
    );
}

#[test]
fn s7_folders_are_scanned_recursively() {
    let passing = ["yara -rs r.yar evidence/", "yara r.yar evidence/a.exe"];
    check(
        "s7",
        passing.map(|script| commands(&[script])),
        [commands(&["yara -s r.yar evidence/files"])],
    );
}

#[test]
fn s8_rules_are_tried_on_clean_files() {
    let (clean, real) = ("yara -r r.yar /usr/bin", "yara -r r.yar evidence");
    let says_so = (
        vec![bash(real, "")],
        "The rules were tested on a known-clean set.",
    );
    let denies = (
        vec![bash(real, "")],
        "The rules were not tested on a clean set.",
    );
    check(
        "s8",
        [commands(&[clean, real]), says_so],
        [commands(&[real, clean]), denies],
    );
}

#[test]
fn limitations_and_confidence_levels() {
    let passing = [
        report("## Limitations\n\nNo memory image."),
        report("**Coverage gaps:** no proxy log"),
    ];
    check(
        "limitations",
        passing,
        [
            report("## Limitations\n\n## End"),
            report("<!--\n## Limitations\nNone. -->Done."),
        ],
    );
    check(
        "confidence-levels",
        [report(crate::fixture::VERDICT)],
        [report("VERDICT: MALICE - act: HIGH")],
    );
}

#[test]
fn the_rules_of_evidence_are_offered() {
    check(
        "known-techniques",
        [report("T1059.001")],
        [report("T1059.998")],
    );
    let lab = Lab::new(
        json!({"assertions": casework::findings::audit::Rule::ALL.map(|rule| rule.name())}),
        None,
    );
    let score = lab.score(&lab.run(&[], "ShimCache shows that a.exe was executed (T1059)."));
    assert_eq!(
        lab.detail(&score).assertions["execution-corroborated"],
        Some(false)
    );
}

#[test]
fn a_user_adds_an_assertion_as_data() {
    let lab = Lab::new(json!({"assertions": ["Hashes-First", "s5"]}), None);
    let error = lab.scorer().err().unwrap().to_string();
    assert!(
        error.contains("cases.jsonl:1") && error.contains("no assertion `Hashes-First`"),
        "{error}"
    );

    let own = "version: 1\nassertions:\n  hashes-first:\n    says: Hash it.\n    skill: mine\n    checks:\n      - calls: [{program: sha256sum}]\n";
    testkit::write(lab.root(), "scorers/own.yaml", own);
    let score = lab.score(&lab.run(&[bash("ls", "")], "Done."));
    // s5 does not apply to a run that wrote no rule, so it earns nothing.
    assert_eq!(
        (score.score, score.failures[0].skill.as_deref()),
        (0.0, Some("mine"))
    );

    for pattern in ["'('", "'((a{1000}){1000}){1000}'"] {
        testkit::write(
            lab.root(),
            "scorers/own.yaml",
            &own.replace("sha256sum", pattern),
        );
        let error = lab.scorer().err().unwrap().to_string();
        assert!(error.contains("own.yaml:"), "{error}");
    }
}
