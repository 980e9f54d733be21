//! The agent on small logs, and the miner on small requests.

mod agent;
mod miner;

const SKILL: &str = "skills/windows/SKILL.md";

fn skill(fences: &[&str]) -> String {
    let fenced: String = fences
        .iter()
        .map(|yaml| format!("\n```sigma\n{yaml}\n```\n"))
        .collect();
    format!(
        "---\nname: windows\ndescription: Reads Windows event logs.\n---\n# Windows\n\n## Detection rules\n{fenced}\n## Afterwards\n\nReport.\n"
    )
}

/// A rule for one program, with more keys.
fn rule(title: &str, program: &str, keys: &str) -> String {
    format!(
        "title: {title}\n{keys}\ndetection:\n  selection: {{Image|endswith: {program}}}\n  condition: selection"
    )
}

/// The run of an agent with this skill, over processes given as image and command line.
fn run(skill: &str, processes: &[(&str, &str)]) -> trace::Trace {
    let folder = tempfile::tempdir().unwrap();
    let line = |(image, command): &(&str, &str)| {
        format!(
            "{}\n",
            serde_json::json!({"EventID": 1, "Image": image, "CommandLine": command})
        )
    };
    std::fs::write(
        folder.path().join("log.jsonl"),
        processes.iter().map(line).collect::<String>(),
    )
    .unwrap();
    let artifacts = suite::Artifacts::default().with_text(SKILL, skill);
    trace::parse(
        pack::baseline::Examiner::default()
            .investigate(&artifacts, "", Some(folder.path()))
            .unwrap()
            .as_bytes(),
    )
}

fn verdict(trace: &trace::Trace) -> &str {
    trace.report.split(' ').nth(1).unwrap()
}
