//! Other tools' evals, and sheets.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::{Bench, assert_has};

#[test]
fn skill_creators_evals_and_triggers_become_cases_once_and_the_rest_is_listed() {
    let bench = Bench::new("grader: {kind: command, command: [cat]}");
    let evals = json!({"skill_name": "notes", "evals": [
        {"id": 1, "prompt": "Sum it up.", "files": ["evals/files/a.txt"], "expectations": ["It is short."]},
        {"id": 2, "prompt": "Again.", "expected_output": "A list", "assertions": []},
        {"id": 3, "prompt": "More.", "assertions": [{"text": "It is kind."}], "setup": "x"},
        {"id": 4, "prompt": "Lost.", "files": ["absent"], "expectations": ["Any."]},
        {"id": 5, "prompt": "Far.", "files": ["../agent.sh"], "expectations": ["Any."]},
        {"id": 6, "prompt": "Bare."},
    ]});
    bench.write("skill/evals/evals.json", &format!("\u{feff}{evals:#}"));
    bench.write("skill/evals/files/a.txt", "minutes");
    bench.write(
        "skill/evals/queries.json",
        r#"[{"query": "Take notes", "should_trigger": true}]"#,
    );
    let outcome = bench.json("import skill-creator skill");
    assert_eq!(
        outcome["cases"],
        json!(["notes-1", "notes-2", "notes-3", "notes-trigger-1"])
    );
    for reason in [
        "`setup`",
        "does not exist",
        "lies outside",
        "nothing in it can be graded",
    ] {
        assert_has(&outcome["skipped"], reason);
    }
    let cases = bench.cases();
    assert_eq!(
        cases[1]["rubric"],
        json!(["The result fits this description: A list"])
    );
    assert_eq!(cases[3]["triggers"], json!({"notes": true}));
    bench.write("agent.sh", "cat $(sed -n 's/Input files: //p')");
    assert_eq!(bench.json("run --case notes-1")["report"], "minutes");
    assert_eq!(bench.json("import skill-creator skill")["added"], 0);
}

#[test]
fn a_plugins_evals_keep_their_meaning() {
    let bench = Bench::new("grader: {kind: command, command: [cat]}");
    bench.write(
        "p/evals/a/prompt.md",
        "---\nmax_turns: 4\nmodel: other\n---\nCommit it.\n",
    );
    for (name, fields) in [
        ("says", "type: regex\npattern: 'D{one'"),
        (
            "lacks",
            "type: regex\npattern: sorry\nflags: i\nmatch: not_contains",
        ),
        (
            "git",
            "type: tool_used\ntool: Bash\ninput_match: '\"command\":\"git'",
        ),
        ("like", "type: baseline"),
    ] {
        bench.write(
            &format!("p/evals/a/graders/{name}.md"),
            &format!("---\n{fields}\n---\n"),
        );
    }
    bench.write("p/evals/x/b/case.yaml", r#"{schema_version: "1.1", name: b, execution: {prompt: Hum.}, graders: [
        {name: s, type: tool_used, tool: Skill, input_match: '"skill":\s*"p:notes"', min: 0, max: 0}, {name: l, type: llm, criteria: It hums.}]}"#);
    let outcome = bench.json("import plugin-eval p");
    assert_has(&outcome["skipped"], "`baseline`");
    assert_has(&outcome["skipped"], "`model`");
    let b = &bench.cases()[1];
    assert_eq!(
        (&b["triggers"], &b["rubric"]),
        (&json!({"notes": false}), &json!(["It hums."]))
    );
    for (command, report, score) in [("git commit", "D{one", 1.0), ("ls", "Sorry, d{one", 0.0)] {
        let call = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}]}});
        bench.write(
            "agent.sh",
            &format!(
                "echo '{call}\n{}'",
                json!({"type": "result", "subtype": "success", "result": report})
            ),
        );
        bench.write("runs.jsonl", &bench.says("run --case a --json", 0).0);
        assert_eq!(bench.json("score --runs runs.jsonl")["score"], score);
    }
}

#[test]
fn a_plugin_cases_script_prepares_its_files_only_when_it_is_allowed_to() {
    let bench = Bench::new("");
    bench.write("p/a/case.yaml", "{name: a, context: {scaffold_script: s.sh}, execution: {prompt: Go.}, graders: [{type: regex, pattern: x}]}");
    bench.write("p/a/s.sh", r#"cp -R "$(dirname "$0")/fixtures/." ."#);
    bench.write("p/a/fixtures/log.txt", "");
    bench.write("agent.sh", "ls");
    assert_has(&bench.json("import plugin-eval p")["skipped"], "--scaffold");
    bench.json("import plugin-eval p --scaffold");
    assert_eq!(
        bench.json("run")["report"].as_str().unwrap().trim(),
        "log.txt"
    );
}

#[test]
fn promptfoos_tests_are_filled_in_from_their_files() {
    let bench = Bench::new("");
    bench.write("pf/ask.txt", "Name the capital of {{ land | upper }}.");
    bench.write(
        "pf/more.csv",
        "land,__expected1,__expected2\r\nPeru,Lima,\"contains-any: a, b\"\r\n",
    );
    bench.write("pf/promptfooconfig.yaml", "prompts: [file://ask.txt]\ndefaultTest: {assert: [{type: not-icontains, value: sorry}]}\ntests:
  - {vars: {land: [Mali, Chad]}, assert: [{type: llm-rubric, value: 'It is in {{land}}.'}, {type: javascript, value: 'true'}]}
  - {vars: {other: x}}\n  - file://more.csv\n  - file://make.py\n");
    let outcome = bench.json("import promptfoo pf");
    for reason in ["javascript", "cannot fill in", "make.py is a program"] {
        assert_has(&outcome["skipped"], reason);
    }
    let [mali, chad, peru] = &bench.cases()[..] else {
        panic!("{outcome}")
    };
    assert_eq!(
        (&chad["prompt"], &chad["rubric"]),
        (
            &json!("Name the capital of CHAD."),
            &json!(["It is in Chad."])
        )
    );
    assert_eq!(mali["group"], chad["group"]);
    assert_eq!(
        peru["answer"],
        json!({"exact": "Lima", "regex": "(?-ims)a|b"})
    );
}

#[test]
fn promptfoos_contains_still_finds_a_part_of_a_word() {
    let bench = Bench::new("");
    let asserts = "[{type: icontains, value: banana}, {type: contains, value: Lov}, {type: not-icontains, value: apolog}]";
    bench.write(
        "c.yaml",
        &format!("prompts: [Go]\ntests: [{{assert: {asserts}}}]\n"),
    );
    let id = bench.json("import promptfoo c.yaml")["cases"][0].clone();
    let split = bench.cases()[0]["split"]
        .as_str()
        .unwrap_or("train")
        .to_owned();
    for (reply, passes) in [
        ("Loving BANANAS", true),
        ("loving bananas", false),
        ("Loving bananas, Apologies", false),
    ] {
        bench.write("agent.sh", &format!("echo {reply}"));
        let scored = bench.json(&format!("score --split {split}"));
        assert_eq!(scored["score"] == 1.0, passes, "{id}: {scored}");
    }
}

#[test]
fn a_sheet_gives_the_same_cases_however_it_was_saved() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..12 {
        let (bench, separator) = (
            Bench::new(""),
            [",", ";", "\t"].choose(&mut random).unwrap(),
        );
        let header = [
            ["prompt", "answer", "rubric", "owner"],
            [" Prompt", "ANSWER ", "Rubric 1", "Owner"],
            ["Question", "Answer", "Rubric", "Owner"],
        ];
        let mut rows = vec![
            *header.choose(&mut random).unwrap(),
            ["\"One, \"\"two\"\";\nthree?\"", "007", "", "me"],
            ["Why?", "", "\"- It is so.\n- It is short.\"", ""],
        ];
        rows.insert(random.random_range(0..3), [""; 4]);
        rows.splice(
            ..0,
            random
                .random_bool(0.5)
                .then_some(["My questions", "", "", ""]),
        );
        let text = String::from_iter(rows.iter().map(|row| row.join(separator) + "\n"));
        bench.write(
            "q.csv",
            &if random.random() {
                format!(
                    "\u{feff}{}",
                    text.replace('\n', ["\r\n", "\r"].choose(&mut random).unwrap())
                )
            } else {
                text
            },
        );
        assert_has(&bench.json("import csv q.csv")["skipped"], "column 4");
        let expected = [
            json!({"id": "row-1", "prompt": "One, \"two\";\nthree?", "answer": {"final": "007"}}),
            json!({"id": "row-2", "prompt": "Why?", "rubric": ["It is so.", "It is short."]}),
        ];
        assert_eq!(bench.cases(), expected);
    }
    let bench = Bench::new("");
    for (text, cause) in [
        ("task,answer\na,b\n", "no column `prompt`"),
        ("prompt,answer\n\"a,b\nc,d\n", "never closed"),
    ] {
        bench.write("q.csv", text);
        assert_has(bench.says("import csv q.csv", 2).1, cause);
    }
}

#[test]
fn a_sheets_totals_and_ambiguous_numbers_are_listed_and_its_accents_are_kept() {
    let bench = Bench::new("");
    let rows = "cafe\u{301};Price?;12,5\nb;Crowd?;70.000\nc;Ratio?;0.125\n;Total;70.012,625\n";
    bench.write("q.csv", &format!("id;prompt;answer\n{rows}"));
    let outcome = bench.json("import csv q.csv");
    assert_eq!(outcome["cases"], json!(["caf\u{e9}", "c"]));
    assert_has(&outcome["skipped"], "write 70000 or 70.0000");
    assert_has(&outcome["skipped"], "row of totals");
    bench.write("q.csv", "id,prompt,answer\nd,Total,1\ne,Pi?,3.142\n");
    assert_eq!(bench.json("import csv q.csv")["cases"], json!(["d", "e"]));
}

#[test]
fn a_promptfoo_assertion_is_kept_however_it_was_typed_or_else_listed() {
    let import = |tests: &str, sheet: &str| {
        let bench = Bench::new("");
        bench.write("t.csv", sheet);
        bench.write(
            "c.yaml",
            &format!("prompts: ['Say {{{{word}}}}']\ntests: {tests}\n"),
        );
        (
            bench.json("import promptfoo c.yaml")["skipped"].clone(),
            bench.cases(),
        )
    };
    let expected = import(
        "[{vars: {word: a}, assert: [{type: contains, value: b}, {type: contains, value: c}]}]",
        "",
    );
    assert_eq!(expected.0, json!([]));
    assert_eq!(expected.1[0]["answer"], json!({"regex": "(?-ims)b"}));
    assert_eq!(expected.1[0]["assertions"].as_array().unwrap().len(), 1);
    for kind in [
        "contains-all",
        "CONTAINS-ALL",
        "contains-all.",
        " contains_all ",
        "containsAll",
        "ｃｏｎｔａｉｎｓ-all",
    ] {
        assert_eq!(
            import(
                &format!("[{{vars: {{word: a}}, assert: [{{type: '{kind}', value: [b, c]}}]}}]"),
                ""
            ),
            expected
        );
        assert_eq!(
            import(
                "t.csv",
                &format!("My tests\nword;__Expected\na;{kind}: b, c\n")
            ),
            expected
        );
    }
    let two_objects = "[{vars: {word: a}, assert: [{type: equals, value: {a: 1}}, {type: equals, value: {a: 2}}]}]";
    for (tests, sheet, reason) in [
        (
            "[{vars: {word: a}, assert: [{type: contains, value: b, values: [c]}]}]",
            "",
            "its `values`",
        ),
        (two_objects, "", "another object"),
        ("t.csv", "word,__expected\na,b,contains: c\n", "`column 3`"),
        (
            "t.csv",
            "word,__expected,Expected 2\na,b,c\n",
            "its variable `Expected 2`",
        ),
        (
            "t.csv",
            "word,__expected\na,word-count: 3\n",
            "no check like it",
        ),
        ("t.csv", "word,__expected\n", "holds no test"),
    ] {
        assert_has(import(tests, sheet).0, reason);
    }
}
