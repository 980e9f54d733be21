//! The linter, on the shipped playbooks and on one of them spoilt in each way.

use casework::playbook::{Library, lint};

#[test]
fn all_24_lint_and_the_manual_counts_their_steps() {
    let library = Library::shipped();
    assert_eq!(library.playbooks.len(), 24);
    let faults: Vec<_> = library
        .playbooks
        .iter()
        .flat_map(|playbook| lint(&library, playbook))
        .map(|fault| fault.to_string())
        .collect();
    assert_eq!(faults, [""; 0]);

    let steps = || {
        library
            .playbooks
            .iter()
            .flat_map(|playbook| &playbook.steps)
    };
    let (all, tried) = (
        steps().count(),
        steps().filter(|step| step.is_tried()).count(),
    );
    let manual =
        std::fs::read_to_string(testkit::repository().join("docs/forensics/playbooks.md")).unwrap();
    let counts = format!(
        "Of {all} steps, {tried} are run on evidence and {} are marked",
        all - tried
    );
    assert!(
        manual.contains(&counts),
        "docs/forensics/playbooks.md should say: {counts}"
    );
}

fn faults_of(text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    testkit::write(folder.path(), "web-server.md", text);
    let library = Library::read(folder.path()).unwrap();
    lint(&library, &library.playbooks[0])
        .iter()
        .map(|fault| format!("{}: {}", fault.line, fault.message))
        .collect()
}

fn sound() -> String {
    std::fs::read_to_string(testkit::repository().join("protocol-sift/playbooks/web-server.md"))
        .unwrap()
}

#[test]
fn each_fault_is_named() {
    let spoilers = [
        ("version: 1", "version: 2", "version 1"),
        ("name: web-server", "name: other", "the file's"),
        (
            "name: web-server",
            "name: web-server\nallowed-tools: Bash",
            "unknown field",
        ),
        ("T1190", "T9190", "T9190 is no technique"),
        ("T1190", "T1086", "write T1059.001"),
        ("T1190", "phishing", "ATT&CK ids"),
        ("## Quick path", "## Overview", "`## Quick path`"),
        ("## 2.", "## 5.", "the number 2"),
        ("**Innocent:**", "**Benign:**", "**Innocent:**"),
        ("**Next:** Step 2.", "**Next:** Step 9.", "no step 9"),
        ("**Next:** Step 2.", "**Next:** Think.", "must name a step"),
        ("(linux.md)", "(solaris.md)", "`solaris.md`"),
        (
            "\"$ACCESS_LOG\"",
            "/var/log/apache2/access.log",
            "literal path",
        ),
        ("\"$PCAP\"", "capture.pcap", "literal path"),
        ("\"$ROOT\"", "\"$ROOT\" > ~/hits", "literal path"),
        ("\"$ROOT\"", "\"$WEBROOT\"", "$WEBROOT is not declared"),
        ("\"$PCAP\"", "<capture file>", "placeholder"),
        (
            "techniques:",
            "variables: {SPARE: nothing}\ntechniques:",
            "no command uses $SPARE",
        ),
        ("```sh", "```text", "runs no tool"),
        (
            "## Quick path\n",
            "## Quick path\n\nNow: !`id`\n",
            "on load",
        ),
    ];
    let sound = sound();
    for (old, new, expected) in spoilers {
        let faults = faults_of(&sound.replacen(old, new, 1));
        assert!(
            faults.iter().any(|fault| fault.contains(expected)),
            "{new}: {faults:?}"
        );
    }
}

#[test]
fn a_fault_has_its_line_and_a_windows_editor_adds_none() {
    let text = sound().replace("\"$PCAP\"", "capture.pcap");
    let line = 1 + text
        .lines()
        .position(|line| line.contains("capture.pcap"))
        .unwrap();
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        faults_of(&saved),
        [format!(
            "{line}: `capture.pcap` is a literal path; use a variable"
        )]
    );
}

#[test]
fn a_sentence_in_two_playbooks_is_a_fault_of_both() {
    let folder = tempfile::tempdir().unwrap();
    testkit::write(folder.path(), "web-server.md", &sound());
    testkit::write(
        folder.path(),
        "copy.md",
        &sound().replace("name: web-server", "name: copy"),
    );
    let library = Library::read(folder.path()).unwrap();
    for playbook in &library.playbooks {
        let faults = lint(&library, playbook);
        assert!(
            !faults.is_empty()
                && faults
                    .iter()
                    .all(|fault| fault.message.contains("same sentence")),
            "{faults:?}"
        );
    }
}

#[test]
fn a_playbook_cut_anywhere_before_its_last_section_has_a_fault() {
    let sound = sound();
    for end in (0..sound.find("## What this").unwrap()).step_by(97) {
        assert!(!faults_of(&sound[..end]).is_empty(), "{end}");
    }
}
