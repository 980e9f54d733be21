//! `siftloop playbook`.

use std::fs;
use std::path::Path;

use serde_json::json;
use testkit::{Reply, Server};

use crate::forge::siftloop;

const DRAFT: &str = r#"---
version: 1
name: printing
description: Finds what was printed. Use when paper left the building.
techniques: [T1052]
---

# Printing

## Quick path

Step 1.

## 1. Find the spool files

```sh
grep -i spool "$TIMELINE"
```

- **Expect:** A job at night.
- **Refuted if:** No job.
- **Innocent:** A late meeting.
- **Next:** Step 2.

## 2. Find the document

```sh
lpx-reader "$ROOT"
```

- **Expect:** A restricted title.
- **Refuted if:** A menu.
- **Innocent:** An audit.
- **Next:** [insider-theft](insider-theft.md).

## What this cannot prove

Who took the paper.
"#;

fn forge_suite(home: &Path, cases: u32) {
    let (code, summary) = siftloop(
        home,
        &format!("forge --out . --only sql-injection --cases {cases} --size 5"),
    );
    assert_eq!(code, 0, "{summary}");
}

fn name_rewriter(home: &Path, rewriter: &str) {
    let config = fs::read_to_string(home.join("siftloop.yaml")).unwrap();
    testkit::write(
        home,
        "siftloop.yaml",
        &format!("{config}\nrewriter: {rewriter}\n"),
    );
}

#[test]
fn lint_and_tools_say_no_with_exit_1() {
    let home = tempfile::tempdir().unwrap();
    let (code, shipped) = siftloop(home.path(), "playbook lint");
    assert_eq!((code, &shipped["playbooks"]), (0, &json!(24)), "{shipped}");
    assert_eq!(siftloop(home.path(), "playbook tools web-server").0, 0);
    assert_eq!(siftloop(home.path(), "playbook lint solaris").0, 2);

    testkit::write(
        home.path(),
        "own/printing.md",
        &DRAFT.replace("T1052", "T9052"),
    );
    let (code, linted) = siftloop(home.path(), "playbook lint own");
    assert_eq!(
        (code, &linted["faults"][0]["line"]),
        (1, &json!(5)),
        "{linted}"
    );
    let (code, tools) = siftloop(home.path(), "playbook tools own/printing.md");
    assert_eq!(
        (code, &tools["missing"]),
        (1, &json!({"lpx-reader": ["printing"]}))
    );
    assert_eq!(
        siftloop(home.path(), "playbook skill own/printing.md --out skills").0,
        2
    );
    assert!(!home.path().join("skills").exists());
}

#[test]
fn a_playbook_becomes_a_skill_that_is_blamed_and_rewritten() {
    let home = tempfile::tempdir().unwrap();
    forge_suite(home.path(), 1);
    fs::remove_dir_all(home.path().join("protocol-sift/skills")).unwrap();
    assert_eq!(siftloop(home.path(), "playbook skill web-server").0, 0);
    let path = home.path().join("protocol-sift/skills/web-server/SKILL.md");
    let skill = fs::read_to_string(&path).unwrap();
    assert!(
        skill.contains("- `ACCESS_LOG`:")
            && skill.contains("{print $(7), $(1), $(9)}")
            && !skill.contains(".md)"),
        "{skill}"
    );

    assert_eq!(siftloop(home.path(), "score").0, 0);
    let (_, rewrite) = siftloop(home.path(), "rewrite");
    assert_eq!(
        (&rewrite["artifact"], &rewrite["outcome"]),
        (&json!("skills/web-server/SKILL.md"), &json!("edit")),
        "{rewrite}"
    );

    fs::write(&path, format!("{skill}A proven edit.\n")).unwrap();
    assert_eq!(siftloop(home.path(), "playbook skill web-server").0, 2);
    assert!(
        fs::read_to_string(&path)
            .unwrap()
            .ends_with("A proven edit.\n")
    );
}

#[test]
fn a_draft_that_never_lints_is_not_saved() {
    let home = tempfile::tempdir().unwrap();
    forge_suite(home.path(), 9);
    let (code, error) = siftloop(home.path(), "playbook draft printing");
    assert!(
        code == 2 && error.as_str().unwrap().contains("can write prose"),
        "{error}"
    );

    testkit::write(
        home.path(),
        "draft.md",
        &DRAFT.replace("insider-theft.md", "absent.md"),
    );
    name_rewriter(home.path(), "{kind: command, command: [cat, draft.md]}");
    let (code, draft) = siftloop(home.path(), "playbook draft printing");
    assert_eq!(
        (
            code,
            &draft["calls"],
            draft["faults"].as_array().map(Vec::len)
        ),
        (1, &json!(3), Some(1)),
        "{draft}"
    );
    assert!(
        !home
            .path()
            .join("protocol-sift/playbooks/printing.md")
            .exists()
    );
}

#[test]
fn claude_is_shown_its_faults_until_the_draft_lints_and_is_marked_untried() {
    let home = tempfile::tempdir().unwrap();
    forge_suite(home.path(), 9);
    let server = Server::start(
        |request| match request.text().contains("is a literal path") {
            true => Reply::text(format!(
                "Here it is:\n\n````markdown\n{DRAFT}````\nGood luck."
            )),
            false => Reply::text(DRAFT.replace("\"$ROOT\"", "/mnt/spool")),
        },
    );
    let draft = |consent: &[&str]| {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), home.path());
        command
            .envs(server.env())
            .args(["playbook", "draft", "printing", "--agent", "claude"])
            .args(consent)
            .output()
            .unwrap()
    };
    assert_eq!(draft(&["--max-usd", "5"]).status.code(), Some(2));
    assert!(server.requests().is_empty());

    let output = draft(&["--max-usd", "5", "--yes"]);
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("2 call(s)"),
        "{output:?}"
    );
    let (code, linted) = siftloop(home.path(), "playbook lint printing");
    assert_eq!((code, &linted["not_tried"]), (0, &json!(2)), "{linted}");
}
