//! The events and saved sessions of the other agent programs.

use suite::Status;

const CODEX: &str = r#"{"type":"thread.started","thread_id":"t"}
{"type":"item.started","item":{"id":"0","type":"command_execution","command":"/bin/bash -lc 'cat .agents/skills/sum/SKILL.md'"}}
{"type":"item.completed","item":{"id":"0","type":"command_execution","command":"/bin/bash -lc 'cat .agents/skills/sum/SKILL.md'","aggregated_output":"Add.","exit_code":0}}
{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Four."}}
{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":4,"output_tokens":5}}"#;

#[test]
fn a_run_is_completed_only_when_its_last_event_is_whole() {
    let whole = trace::parse(CODEX.as_bytes());
    assert_eq!(
        (whole.status, &*whole.report, whole.usage.tokens()),
        (Status::Completed, "Four.", 15)
    );
    assert_eq!(
        (whole.skills_loaded, whole.tool_calls.len()),
        (vec!["sum".to_owned()], 1)
    );
    for end in CODEX.find('\n').unwrap()..CODEX.len() {
        let cut = trace::parse(&CODEX.as_bytes()[..end]);
        assert!(cut.is_stream && cut.status == Status::Incomplete, "{end}");
    }
}

#[test]
fn a_report_in_json_is_no_transcript() {
    for report in [
        r#"{"type": "init"}"#,
        r#"{"type": "user.name", "data": "kim"}"#,
        r#"{"info": {}, "messages": []}"#,
    ] {
        assert_eq!(trace::parse(report.as_bytes()).report, report);
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_of_every_program_give_the_same_run_and_their_outages_are_told_apart() {
    let read = |name: &str| trace::read(&testkit::samples().join("other-clis").join(name)).unwrap();
    for program in ["claude", "codex", "opencode", "gemini", "copilot"] {
        let session = if program == "opencode" {
            "session-export.json"
        } else {
            "session.jsonl"
        };
        for file in ["success-skill-shell.jsonl", session].map(|it| format!("{program}/{it}")) {
            let trace = read(&file);
            assert_eq!(
                (trace.status, &*trace.report),
                (Status::Completed, "The file has 2 lines."),
                "{file}"
            );
            assert_eq!(trace.skills_loaded, ["count-lines"], "{file}");
            let last = trace.tool_calls.last().unwrap();
            assert_eq!(
                (last.shell(), last.skill.as_deref()),
                (Some("wc -l notes.txt"), Some("count-lines")),
                "{file}"
            );
            assert!(
                last.output.contains("2 notes.txt") && !last.is_error,
                "{file}"
            );
            // Copilot prints no counts, and Claude Code is read elsewhere.
            if !["copilot/success-skill-shell.jsonl", "claude/session.jsonl"].contains(&&*file) {
                assert_eq!(trace.usage.tokens(), 3150, "{file}");
            }
        }
        assert_eq!(
            read(&format!("{program}/error-401.jsonl")).status,
            Status::Failed
        );
    }
    assert_eq!(
        read("gemini/no-finish-reason-exit-0.jsonl").status,
        Status::Failed
    );
    assert_eq!(
        read("codex/stream-cut-then-success.jsonl").status,
        Status::Completed
    );
    assert_eq!(
        read("opencode/no-finish-reason-loop-first-3-steps.jsonl").status,
        Status::Incomplete
    );
}
