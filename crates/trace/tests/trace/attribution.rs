//! Which skill a call belongs to.

use crate::*;

fn bash(id: &str, command: &str) -> Value {
    uses(id, "Bash", json!({"command": command}))
}

fn load(id: &str, skill: &str) -> Value {
    uses(id, "Skill", json!({"skill": skill}))
}

fn parse(events: &[Value]) -> Trace {
    let mut registry = suite::Registry::default();
    for (skill, program, mcp) in [
        ("sleuthkit", "fls", "tsk"),
        ("memory-analysis", "vol", "vol"),
        ("windows-artifacts", "pecmd", "mft"),
    ] {
        registry.add(trace::SkillTools {
            skill: skill.into(),
            programs: [program.into()].into(),
            mcp: [mcp.into()].into(),
        });
    }
    crate::parse(events).attributed(&registry)
}

fn skills(trace: &Trace) -> Vec<&str> {
    let calls = trace.tool_calls.iter();
    calls
        .map(|call| call.skill.as_deref().unwrap_or("-"))
        .collect()
}

#[test]
fn a_registered_tool_outranks_the_skill_loaded_last() {
    let trace = parse(&[
        bash("1", "ls"),
        load("2", "sleuthkit"),
        bash(
            "3",
            "timeout 60 python3 /opt/Vol.py -f mem.raw windows.pslist | head",
        ),
        bash("4", "echo vol yara"),
        uses("5", "mcp__siftloop__parse_mft", json!({})),
    ]);
    let expected = [
        "-",
        "sleuthkit",
        "memory-analysis",
        "sleuthkit",
        "windows-artifacts",
    ];
    assert_eq!(skills(&trace), expected);
    assert_eq!(trace.skills_loaded, ["sleuthkit"]);
}

#[test]
fn the_registry_yields_to_a_suite_that_has_other_skills() {
    let own = with(init(), json!({"skills": ["disks"]}));
    assert_eq!(
        skills(&parse(&[own, load("1", "disks"), bash("2", "fls x")])),
        ["disks"; 2]
    );
}

#[test]
fn reading_a_skills_file_loads_it_and_a_failed_load_does_not() {
    let mut unknown = gets("1", json!("Unknown skill"));
    unknown["message"]["content"][0]["is_error"] = json!(true);
    let trace = parse(&[
        load("1", "absent"),
        unknown,
        uses("2", "Read", json!({"file_path": "/cfg/skills/a/SKILL.md"})),
        bash("3", "cat ~/.claude/skills/b/SKILL.md"),
        bash("4", "python3 /cfg/skills/c/scripts/run.py"),
    ]);
    assert_eq!(trace.skills_loaded, ["a", "b"]);
    assert_eq!(skills(&trace), ["-", "a", "b", "c"]);
}

#[test]
fn a_subagent_inherits_the_skill_and_its_loads_stay_its_own() {
    let under = |parent: &str, event| with(event, json!({"parent_tool_use_id": parent}));
    let trace = parse(&[
        load("1", "a"),
        under("1", bash("2", "fls x")),
        uses("3", "Agent", json!({})),
        under("3", bash("4", "ls")),
        under("3", load("5", "b")),
        bash("6", "ls"),
    ]);
    assert_eq!(skills(&trace), ["a", "a", "a", "a", "b", "a"]);
    assert_eq!(trace.skills_loaded, ["a", "b"]);
}
