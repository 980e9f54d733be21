//! Suites as people write them, and as `init` writes them.

use std::collections::BTreeMap;

use crate::quiz::{Quiz, START, said};

#[test]
fn each_fault_names_file_line_and_remedy_before_anything_runs() {
    let case = |rest: &str| {
        format!("{{\"id\": \"q0\", \"prompt\": \"p\"}}\n\n{{\"prompt\": \"p\", {rest}}}\n")
    };
    let faults = [
        (
            "cases.jsonl",
            "{\n\"id\": \"q0\"\n}".to_owned(),
            "one whole JSON object on each line",
        ),
        (
            "cases.jsonl",
            case(r#""id": "new""#),
            "cases.jsonl:3: case `new` has no key",
        ),
        (
            "cases.jsonl",
            case(r#""id": "Q0""#),
            "cases.jsonl:3: duplicate id",
        ),
        (
            "cases.jsonl",
            case(r#""id": "q1", "evidnce": "x""#),
            "cases.jsonl:3: unknown field `evidnce`",
        ),
        (
            "cases.jsonl",
            case(r#""id": "q1", "evidence": "gone""#),
            "cases.jsonl:3: the evidence of case `q1` is missing",
        ),
        (
            "cases.jsonl",
            case(r#""id": "../q1""#),
            "cases.jsonl:3: the id",
        ),
        (
            "keys/q1.json",
            "{\n\"verdikt\": \"MALICE\"}".to_owned(),
            "q1.json:2: unknown field `verdikt`",
        ),
        (
            "keys/q1.json",
            "{}".to_owned(),
            "q1.json:1: this key scores nothing",
        ),
        (
            "siftloop.yaml",
            "artifacts: instructions\nbugdet: {}\n".to_owned(),
            "siftloop.yaml:2: unknown field `bugdet`",
        ),
        (
            "siftloop.yaml",
            "artifacts: instructions\ncases: cases.jsonl\nkeys: keys\n".to_owned(),
            "missing field `agent`",
        ),
    ];
    for (file, text, expected) in faults {
        let quiz = Quiz::new(6);
        quiz.write(file, &text);
        let message = said(&quiz.ends(2, "loop"));
        assert!(
            message.contains(expected) && message.contains("remedy:"),
            "{message}"
        );
        assert!(!quiz.has_run());
    }
}

#[test]
fn a_suite_saved_on_windows_is_the_same_suite() {
    let quiz = Quiz::new(6);
    let clean = quiz.json("lock")["lock"].clone();
    for file in ["siftloop.yaml", "keys/q0.json"] {
        quiz.write(
            file,
            &format!("\u{feff}{}\r\n", quiz.read(file).replace('\n', "\r\n")),
        );
    }
    let cases = format!(
        "\u{feff}{}",
        quiz.read("cases.jsonl")
            .replace('\n', "\r\n\r\n")
            .replace("holdout", "Holdout")
    );
    std::fs::write(
        quiz.root().join("cases.jsonl"),
        cases
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(quiz.json("lock")["lock"], clean);
}

#[test]
fn a_third_is_held_out_by_verdict_and_group_and_the_lock_keeps_it_there() {
    let quiz = Quiz::new(0);
    let sides = |count: usize| {
        let line = |index: usize| {
            quiz.write(
                &format!("keys/c{index}.json"),
                &format!(r#"{{"verdict": "{}"}}"#, pack::Verdict::ALL[index / 2 % 3]),
            );
            format!(
                "{{\"id\": \"c{index}\", \"prompt\": \"p{index}\", \"group\": \"g{}\"}}\n",
                index / 2
            )
        };
        quiz.write("cases.jsonl", &(0..count).map(line).collect::<String>());
        quiz.ends(0, "lock --reason more");
        suite::Suite::load(&quiz.root(), &siftloop::registry())
            .unwrap()
            .cases
    };
    let first = sides(36);
    let mut held_out = BTreeMap::new();
    for pair in first.chunks(2) {
        assert_eq!(pair[0].split, pair[1].split);
        *held_out
            .entry(pack::ReportKey::of(&pair[0].key).verdict)
            .or_insert(0) += 2 * usize::from(pair[0].split == suite::Split::Holdout);
    }
    assert_eq!(Vec::from_iter(held_out.into_values()), [4, 4, 4]);
    assert!(
        first
            .iter()
            .zip(sides(90))
            .all(|(was, is)| was.split == is.split)
    );
}

#[test]
fn keys_kept_inside_a_skill_are_no_part_of_it() {
    let quiz = Quiz::new(6);
    quiz.write("SKILL.md", "---\ndescription: Quizzes.\n---\n");
    quiz.write(
        "siftloop.yaml",
        &quiz
            .read("siftloop.yaml")
            .replace("artifacts: instructions", "artifacts: ."),
    );
    std::os::unix::fs::symlink("keys/q0.json", quiz.root().join("hint.json")).unwrap();
    quiz.ends(0, "lock");
    let artifacts = suite::Suite::load(&quiz.root(), &siftloop::registry())
        .unwrap()
        .artifacts;
    let names: Vec<_> = artifacts
        .files()
        .keys()
        .map(|path| path.trim_start_matches("skills/suite/"))
        .collect();
    assert_eq!(
        names,
        [
            "SKILL.md",
            "agent.sh",
            "instructions/CLAUDE.md",
            "rewrite.py"
        ]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn input_past_a_limit_is_refused_within_little_memory_and_time() {
    let quiz = Quiz::new(6);
    let config = quiz.read("siftloop.yaml");
    let capped = |words: &str| {
        let script = format!("ulimit -d 400000; ulimit -t 20; exec \"$0\" {words}");
        let output = quiz
            .program("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_siftloop")])
            .env("RAYON_NUM_THREADS", "2")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2), "{words}: {}", said(&output));
        said(&output)
    };
    let laughs: String = (1..30)
        .map(|level| format!("    l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1))
        .collect();
    quiz.write(
        "siftloop.yaml",
        &format!("{config}judge:\n  kind: claude\n  settings:\n    l0: &l0 [x]\n{laughs}"),
    );
    capped("validate");
    quiz.write(
        "siftloop.yaml",
        &format!(
            "{config}judge: {{kind: claude, settings: {{a: {}}}}}",
            "[".repeat(100_000)
        ),
    );
    capped("validate");
    quiz.write("siftloop.yaml", &config);
    quiz.write(
        "deep.json",
        &format!(r#"{{"answer": {{"json": {{"a": {}"#, "[".repeat(100_000)),
    );
    capped("score --key deep.json --report agent.sh");

    for file in ["huge", "keys/q0.json", "cases.jsonl", "siftloop.yaml"] {
        std::fs::File::create(quiz.root().join(file))
            .unwrap()
            .set_len(8 << 30)
            .unwrap();
        let commands = if file == "huge" {
            &["trace huge", "score --key keys/q1.json --report huge"][..]
        } else {
            &["validate"]
        };
        for words in commands {
            let message = capped(words);
            assert!(
                message.contains("over the limit") && message.contains(file),
                "{message}"
            );
        }
    }
}

#[test]
fn init_from_takes_only_instructions_and_leaves_them_where_they_lie() {
    let quiz = Quiz::new(24);
    let live = quiz.home().join(".claude");
    testkit::write(&live, "CLAUDE.md", START);
    testkit::write(
        &live,
        "skills/notes/SKILL.md",
        "---\ndescription: Notes.\n---\nRun `~/bin/note`.\n",
    );
    testkit::write(
        &live,
        "skills/notes/token.txt",
        &format!("gh{}_{}\n", "p", "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"),
    );
    testkit::write(&live, ".credentials.json", "{}");
    testkit::write(&live, "settings.json", "{}");
    testkit::write(&live, "projects/old.jsonl", "{}");
    std::os::unix::fs::symlink(live.join("projects"), live.join("skills/notes/history")).unwrap();
    let made = quiz.json(&format!("init tuned --from {}", live.display()));
    assert_eq!(
        made["files"],
        serde_json::json!(["CLAUDE.md", "skills/notes/SKILL.md"])
    );
    assert_eq!(
        made["left_out"],
        serde_json::json!([
            "settings.json",
            "skills/notes/history",
            "skills/notes/token.txt"
        ])
    );
    assert_eq!(
        made["will_break"],
        serde_json::json!(["skills/notes/SKILL.md:4: ~/bin/note"])
    );
    assert_eq!(quiz.read("tuned/.gitignore"), ".siftloop/\n");
    quiz.ends(2, &format!("init tuned --from {}", live.display()));

    assert!(
        quiz.read("tuned/siftloop.yaml")
            .contains("artifacts: \"../../home/.claude\"")
    );
}

#[test]
fn the_architecture_page_names_every_crate_and_only_paths_that_exist() {
    let root = testkit::repository();
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let named: Vec<_> = page
        .split('`')
        .filter(|word| word.starts_with("crates/"))
        .collect();
    assert_eq!(named.iter().find(|path| !root.join(path).exists()), None);
    for entry in std::fs::read_dir(root.join("crates")).unwrap() {
        let path = format!("crates/{}", entry.unwrap().file_name().display());
        assert!(
            named.iter().any(|it| it.starts_with(&path)),
            "{path} is not on the page"
        );
    }
}

#[test]
fn without_forensics_no_forensic_package_is_linked() {
    let tree = |flags: &[&str]| {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.current_dir(testkit::repository());
        cargo.args([
            "tree",
            "--offline",
            "--package=siftloop",
            "--edges=normal",
            "--prefix=none",
        ]);
        let output = cargo.args(flags).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let (whole, general) = (tree(&[]), tree(&["--no-default-features"]));
    for name in ["crates/forensics", "evtx v", "rmcp v"] {
        assert!(whole.contains(name) && !general.contains(name), "{name}");
    }
}
