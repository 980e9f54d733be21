//! Damage, odd encodings, and output that is no trace.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use suite::Status;
use trace::{Ending, Init, Writer};

use crate::*;

fn written() -> Vec<u8> {
    let mut writer = Writer::new(&Init::default());
    writer.skill("triage", "Look first.");
    writer.call("Bash", &json!({"command": "grep é log"}), "é\r\n", false);
    writer.finish(Ending::Answer("VERDICT: MALICE".into()))
}

#[test]
fn output_that_is_no_trace_is_the_report() {
    for report in [
        "VERDICT: MALICE\n",
        r#"{"verdict": "MALICE", "iocs": []}"#,
        "{\"type\": \"user\", \"value\": \"ann\"}\n",
        r#"[{"type": "user", "value": "ann"}, 7]"#,
        "The log says:\n{\"type\":\"system\",\"subtype\":\"boot\"}\nSo it rebooted.\n",
    ] {
        let trace = trace::parse(report.as_bytes());
        assert!(!trace.is_stream && trace.problems.is_empty(), "{report}");
        assert_eq!(
            (trace.status, trace.report.as_str()),
            (Status::Completed, report)
        );
    }
    assert_eq!(trace::parse(b" \n").status, Status::Incomplete);
}

#[test]
fn parallel_results_are_joined_by_id_and_hold_what_the_model_saw() {
    let blocks = json!([{"type": "text", "text": "two"}, {"type": "image"}, {"type": "text", "text": "parts"}]);
    let preview = with(
        gets("a", json!("preview")),
        json!({"tool_use_result": {"stdout": "all"}}),
    );
    let calls = ["a", "b", "c"].map(|id| uses(id, "Read", json!({})));
    let trace = parse(&[&calls[..], &[gets("b", blocks), preview]].concat());
    let outputs: Vec<_> = trace
        .tool_calls
        .iter()
        .map(|call| (&*call.output, call.answered))
        .collect();
    assert_eq!(
        outputs,
        [("preview", true), ("two\nparts", true), ("", false)]
    );
}

#[test]
fn damage_costs_its_line_and_is_located() {
    let text = format!(
        "warning: old node\n{}\n{{\"type\":\"novel\"}}\n{{\"type\":\"user\",\"message\":{{\"content\":7}}}}\n{}\n{{\"type\":\"sys",
        init(),
        answer("Done.")
    );
    let trace = trace::parse(text.as_bytes());
    assert_eq!(trace.report, "Done.");
    assert_eq!(
        Vec::from_iter(trace.problems.iter().map(|problem| problem.line)),
        [1, 4, 6]
    );
}

#[test]
fn half_a_surrogate_pair_does_not_cost_the_result() {
    let result = gets("a", json!("HERE"))
        .to_string()
        .replace("HERE", r"\\ud83d \ud83d\ude00 \ud83d");
    let trace = trace::parse(format!("{}\n{result}", uses("a", "Read", json!({}))).as_bytes());
    assert_eq!(trace.tool_calls[0].output, "\\ud83d 😀 \u{fffd}");
}

#[test]
fn a_trace_saved_by_powershell_reads_the_same() {
    let text = format!(
        "\u{feff}{}",
        String::from_utf8(written()).unwrap().replace('\n', "\r\n")
    );
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(trace::parse(&wide), trace::parse(&written()));
}

#[test]
fn megabytes_of_trace_or_report_lose_nothing_and_keep_their_line_numbers() {
    let output = "é".repeat(700);
    let mut text = String::new();
    for id in (0..2000).map(|id| id.to_string()) {
        text += &format!(
            "{}\n{}\n",
            uses(&id, "Read", json!({})),
            gets(&id, json!(output))
        );
    }
    let trace = trace::parse(format!("{text}damage\n{}", answer("Done.")).as_bytes());
    assert_eq!(
        (trace.tool_calls.len(), trace.problems[0].line),
        (2000, 4001)
    );
    assert!(trace.tool_calls.iter().all(|call| call.output == output));

    let report = "é\r\n".repeat(700_000);
    assert!(trace::parse(report.as_bytes()).report == report.replace('\r', ""));
}

#[test]
fn standard_input_may_be_a_socket() {
    let home = tempfile::tempdir().unwrap();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(&written()).unwrap();
    ours.shutdown(Shutdown::Write).unwrap();
    let mut command = testkit::command(testkit::binary("siftloop-trace"), home.path());
    let output = command
        .arg("-")
        .stdin(OwnedFd::from(theirs))
        .output()
        .unwrap();
    assert!(output.stdout.ends_with(b"VERDICT: MALICE\n"), "{output:?}");
}

#[test]
fn events_in_a_list_or_indented_read_the_same() {
    let events = [
        init(),
        uses("a", "Read", json!({})),
        gets("a", json!("x")),
        answer("Done."),
    ];
    let indented: String = events.iter().map(|event| format!("{event:#}\n")).collect();
    for text in [
        json!(events).to_string(),
        format!("{:#}", json!(events)),
        indented,
    ] {
        assert_eq!(trace::parse(text.as_bytes()), parse(&events), "{text}");
    }
}

#[test]
fn a_trace_cut_anywhere_is_never_completed() {
    let whole = written();
    for length in r#"{"type":"system""#.len()..whole.len() - 1 {
        assert_eq!(
            trace::parse(&whole[..length]).status,
            Status::Incomplete,
            "{length}"
        );
    }
}

#[test]
fn the_binary_prints_the_documented_fields() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("run.jsonl"), written()).unwrap();
    let run = |file: &str| {
        let mut command = testkit::command(testkit::binary("siftloop-trace"), home.path());
        command.args([file, "--json"]).output().unwrap()
    };
    let printed: Value = serde_json::from_slice(&run("run.jsonl").stdout).unwrap();
    assert_eq!(printed["status"], "completed");
    assert_eq!(printed["skills_loaded"], json!(["triage"]));
    assert_eq!(printed["tool_calls"][1]["skill"], "triage");
    assert_eq!(printed["tool_calls"][1]["output"], "é\r\n");
    assert_eq!(printed["cost_usd"], 0.0);
    assert_eq!(run("absent.jsonl").status.code(), Some(2));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn nesting_past_the_limit_costs_its_line_within_little_memory_and_time() {
    let home = tempfile::tempdir().unwrap();
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let call = |depth| {
        uses("a", "Read", json!("HERE"))
            .to_string()
            .replace(r#""HERE""#, &nested(depth))
    };
    let text = format!("{}\n{}\n{}", call(100), call(5_000_000), answer("Done."));
    testkit::write(home.path(), "run.jsonl", &text);
    let script = r#"ulimit -d 400000; ulimit -t 20; exec "$0" run.jsonl"#;
    let output = testkit::command("sh", home.path())
        .args(["-c", script])
        .arg(testkit::binary("siftloop-trace"))
        .env("RAYON_NUM_THREADS", "2")
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "completed",
        "Calls   1",
        "Line 2: the event is malformed: recursion limit",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_trace_has_a_reason_exactly_when_it_is_not_completed(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6)
    ) {
        let mut bytes = written();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let trace = trace::parse(&bytes);
        prop_assert_eq!(trace.reason.is_none(), trace.status == Status::Completed);
    }

    #[test]
    fn any_shell_text_gives_fewer_commands_than_it_has_bytes(script in r#"[a=é$(){}<>|&;`'"\\ \n#-]{0,60}"#) {
        prop_assert!(trace::shell::commands(&script).len() <= script.len());
    }
}
