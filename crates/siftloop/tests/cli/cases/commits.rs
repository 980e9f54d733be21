//! `import commits`.

use serde_json::json;
use testkit::{Reply, Server};

use super::{Bench, assert_has};

const HISTORY: &str = r#"git init -q ../repo; cd ../repo; mkdir tests
save() { git add -A; git -c user.name=a -c user.email=a@example.org commit -qm "$1"; }
echo 'one() { echo 1; }' > lib.sh; save Start
printf 'two() { echo $((1 + 1)); }\n' >> lib.sh; echo '. ./lib.sh; [ "$(two)" = 2 ]' > "tests/it's two.sh"
save 'Add two, for #7

It is two() { echo $((1 + 1)); } and no more.

Signed-off-by: A <a@example.org>'
echo '# Counts.' >> lib.sh; echo true > tests/idle.sh; save 'Add a test that always passes'
echo '# More.' >> lib.sh; echo false > tests/broken.sh; save 'Add a test that never passes'
echo 'three() { echo 3; }' > more.sh; echo '. ./more.sh; [ "$(three)" = 3 ]' > tests/three.sh; save 'Add three, for #7'
echo Words > README.md; save 'Write words'"#;

const IMPORT: &str =
    "import|commits|../repo|--check|for t in {tests}; do sh \"$t\" && continue; exit 1; done";

fn import(bench: &Bench, more: &str) -> serde_json::Value {
    bench.json(&format!("{IMPORT}{more}"))
}

#[test]
fn a_commit_becomes_a_task_only_if_its_tests_fail_before_and_pass_after() {
    let bench = Bench::new("");
    bench.shell(HISTORY);
    assert_eq!(import(&bench, "|--limit|1")["added"], 1);
    let outcome = import(&bench, "");
    assert_eq!(outcome["added"], 1, "{outcome}");
    for reason in [
        "has it already",
        "passes on the untouched",
        "fails on its reference",
    ] {
        assert_has(&outcome["skipped"], reason);
    }
    let [three, two] = &bench.cases()[..] else {
        panic!()
    };
    assert_eq!(three["group"], two["group"]);
    assert_eq!(
        two["prompt"],
        "Make this change in the project:\n\nAdd two, for #7\n\nIt is … and no more."
    );
    assert_eq!(
        std::fs::read_dir(bench.root().join("case-files"))
            .unwrap()
            .count(),
        2
    );
    assert_eq!(bench.json("validate")["errors"], 0);

    let run = format!("run --case {}", two["id"].as_str().unwrap());
    assert_eq!(bench.json(&run)["check"]["passed"], false);
    bench.write(
        "agent.sh",
        "ls tests 2>/dev/null || echo 'two() { echo 2; }' >> lib.sh; echo done",
    );
    assert_eq!(bench.json(&run)["check"]["passed"], true);
}

#[test]
fn a_rust_files_own_tests_are_hidden_and_its_code_is_the_reference() {
    let bench = Bench::new("");
    bench.shell(r#"git init -q ../repo; cd ../repo
save() { git add -A; git -c user.name=a -c user.email=a@example.org commit -qm "$1"; }
printf 'fn one() {}\n\n#[cfg(test)]\nmod tests {\n    // calls one\n}\n' > lib.rs; save Start
printf 'fn one() {}\nfn two() {}\n\n#[cfg(test)]\nmod tests {\n    // calls one\n    // calls two\n}\n' > lib.rs; save 'Add it'"#);
    let check = r#"for f in $(sed -n 's/.*calls //p' {tests}); do grep -q "fn $f" lib.rs && continue; exit 1; done"#;
    assert_eq!(
        bench.json(&format!("import|commits|../repo|--check|{check}"))["added"],
        1
    );
    assert_has(&bench.cases()[0]["prompt"], "what you add: `two`");
    for (script, passed) in [
        ("echo 'fn two() {}' > lib.rs", false),
        (
            "perl -i -pe 's/calls one/calls mine/' lib.rs; echo 'fn two() {}' >> lib.rs",
            true,
        ),
    ] {
        bench.write("agent.sh", &format!("{script}; echo done"));
        assert_eq!(bench.json("run")["check"]["passed"], passed, "{script}");
    }
}

#[test]
fn a_model_words_the_prompt_without_seeing_the_solution() {
    let mut bench = Bench::new("rewriter: {kind: claude}\nbudget: {runs: 5}");
    bench.server = Some(Server::start(|_| {
        Reply::text(r#"{"prompt": "I need a 3."}"#)
    }));
    bench.shell(HISTORY);
    import(&bench, "|--limit|1|--reword|--yes");
    let case = &bench.cases()[0];
    assert_eq!(
        (&case["prompt"], &case["model_written"]),
        (&json!("I need a 3."), &json!(true))
    );
    let asked = bench.server.as_ref().unwrap().requests()[0].text();
    assert!(asked.contains("$(three)") && !asked.contains("echo 3"));
}

const SAVE: &str = r#"git init -q ../repo; cd ../repo; mkdir tests
save() { git add -A; git -c user.name=a -c user.email=a@example.org commit -qm "$1"; }"#;

#[test]
fn a_check_that_hangs_is_stopped_at_its_limit() {
    let bench = Bench::new("limits: {minutes: 0.05}");
    bench.shell(&format!(
        "{SAVE}; echo 'sleep 600' > lib.sh; save Start
        echo true > lib.sh; echo '. ./lib.sh' > tests/ends.sh; save 'End the hang'
        echo '# More.' >> lib.sh; echo 'sleep 600' > tests/hangs.sh; save 'Add a test that hangs'"
    ));
    let outcome = import(&bench, "");
    assert_has(&outcome["skipped"], "stopped at its limit");
    assert_eq!(outcome["added"], 1, "{outcome}");
    assert_has(&bench.cases()[0]["prompt"], "End the hang");
}

#[test]
fn no_check_finds_what_an_earlier_one_or_another_commit_left() {
    for setup in ["", "|--setup|true"] {
        let bench = Bench::new("jobs: 1\nsandbox: {cache: [../cache]}");
        bench.write("../cache/package", "whole");
        let cache = bench.root().join("../cache").canonicalize().unwrap();
        // Each test wants just the files of its own commit, and then spoils them.
        bench.write("../test.sh", &format!(
            r#"set -e; [ "$(cat same.txt {0}/package)" = samewhole ]; [ -x deep/tool ]; [ "$(readlink link)" = same.txt ]
[ ! -e junk ]; [ ! -e ~/junk ]; [ "$(ls {0})" = package ]; [ "$(git log --oneline | wc -l)" -eq 1 ]
found="$(cat version) $(ls file-*) $(git ls-files 'file-*')"
printf SAME > same.txt; chmod -x deep/tool; chmod 500 deep; ln -sf version link; mkdir junk ~/junk
rm {0}/package; touch {0}/junk; git commit -qm spoilt --allow-empty
[ "$found" = "$n file-$n file-$((n-1))" ] 
"#,
            cache.display()
        ));
        bench.shell(&format!(
            "{SAVE}; printf same > same.txt; mkdir deep; touch deep/tool; chmod +x deep/tool; ln -s same.txt link
            for n in 0 1 2 3; do rm -f file-*; touch file-$n; echo $n > version
            {{ echo n=$n; cat ../test.sh; }} > tests/$n.sh; save \"Make version $n\"; done"
        ));
        let outcome = import(&bench, setup);
        assert_eq!(outcome["added"], 3, "{outcome}");
    }
}
