//! What a test runner reported: each test from JUnit or TAP, or else the count in its last lines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Results {
    /// The tests that were not skipped. None if no runner that we know has spoken.
    pub ran: Option<u32>,
    /// Whether each passed, by its name. Only JUnit and TAP fill this.
    pub tests: BTreeMap<String, bool>,
    pub failed: BTreeSet<String>,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

impl Results {
    /// `files` are the XML files that the check wrote.
    pub fn read(output: &str, files: &[&str]) -> Self {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;]*[A-Za-z]|\r"));
        let output = &*COLOUR.replace_all(output, "");
        let mut results = Self::default();
        files.iter().for_each(|file| results.add_junit(file));
        if results.ran.is_none() {
            results.add_junit(output);
        }
        if results.ran.is_none() {
            results.add_tap(output);
        }
        if results.ran.is_none() {
            (results.ran, results.failed) = (counted(output), named_failures(output));
        }
        results
    }

    /// Tests of one name pass only together, so that a forged pass hides no failure.
    fn add(&mut self, name: &str, passed: bool) {
        *self.ran.get_or_insert(0) += 1;
        *self.tests.entry(name.to_owned()).or_insert(true) &= passed;
        self.failed.extend((!passed).then(|| name.to_owned()));
    }

    fn add_junit(&mut self, text: &str) {
        let Some(start) = text.find("<testsuite") else {
            return;
        };
        let end = text.rfind("</testsuite").unwrap_or(start).max(start);
        let end = text[end..].find('>').map_or(text.len(), |at| end + at + 1);
        let wrapped = format!("<all>{}</all>", &text[start..end]);
        let Ok(document) = roxmltree::Document::parse(&wrapped) else {
            return;
        };
        self.ran.get_or_insert(0);
        for case in document
            .descendants()
            .filter(|it| it.has_tag_name("testcase"))
        {
            let has = |tag: &str| case.children().any(|it| it.has_tag_name(tag));
            let parts = ["classname", "name"].map(|name| case.attribute(name));
            let parts = Vec::from_iter(parts.into_iter().flatten().filter(|it| !it.is_empty()));
            if !has("skipped") {
                self.add(&parts.join("."), !has("failure") && !has("error"));
            }
        }
    }

    fn add_tap(&mut self, output: &str) {
        static PLAN: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?m)^(?:1\.\.(\d+)\s*(?:#.*)?|TAP version \d+)$"));
        static POINT: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^( *)(not )?ok(?: (\d+))?(?: +(?:- +)?(.*?))??(?: *# *(.*))?$")
        });
        let points = Vec::from_iter(output.lines().filter_map(|line| POINT.captures(line)));
        // A lone "ok" is what any script may print.
        if !PLAN.is_match(output)
            && !points
                .iter()
                .any(|it| it.get(3).is_some() && it[0].contains(" - "))
        {
            return;
        }
        self.ran = Some(0);
        let (mut outermost, mut last_depth, mut inner_failed) = (0, 0, false);
        for (place, point) in points.iter().enumerate() {
            let part = |index| point.get(index).map_or("", |it| it.as_str());
            let (depth, passed) = (part(1).len(), part(2).is_empty());
            outermost += usize::from(depth == 0);
            // The line after a block of subtests sums them up, and is a test only if it adds a failure.
            let is_summary =
                depth < std::mem::replace(&mut last_depth, depth) && (passed || inner_failed);
            inner_failed = depth > 0 && (inner_failed || !passed);
            let directive = part(5).to_lowercase();
            if !is_summary && !directive.starts_with("skip") && !directive.starts_with("todo") {
                match part(4) {
                    "" => self.add(&format!("test {}", place + 1), passed),
                    name => self.add(name, passed),
                }
            }
        }
        let plans = PLAN.captures_iter(output);
        let planned = plans.filter_map(|it| it.get(1)?.as_str().parse::<u16>().ok());
        for number in outermost..planned.map(usize::from).sum() {
            let name = format!("test {}, which was planned and never ran", number + 1);
            self.tests.insert(name.clone(), false);
            self.failed.insert(name);
        }
    }

    pub fn passes(&self, test: &str) -> bool {
        self.tests.get(test) == Some(&true)
    }
}

/// The tests that ran, summed over the summaries of the usual runners.
fn counted(output: &str) -> Option<u32> {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        let lines = [
            r"test result: \w+\. \d+ passed.*",                     // cargo
            r" *Summary \[.*\] +\d+ tests? run:.*",                 // nextest
            r"=* ?(?:\d+ \w+(?:, )?|no tests ran)+ in [\d.]+ ?s.*", // pytest
            r" *Tests:? +\d+ (?:passed|failed|skipped|todo).*",     // jest, vitest
            r" *\d+ (?:passing \(.*\)|failing)",                    // mocha
            r"No tests? (?:files )?(?:found|executed|to run|were found).*", // jest, vitest, phpunit, ctest
        ];
        regex(&format!("(?m)^(?:{})$", lines.join("|")))
    });
    static RAN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(\d+) (?:passed|failed|passing|failing|errors?)\b"));
    // unittest, rspec, minitest, XCTest, node, Maven and PHPUnit give a total.
    static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)^\s*(?:Ran (\d+) tests? in |(\d+) (?:examples?|runs), \d+ |Executed (\d+) tests?, |ℹ tests (\d+)$|(?:\[\w+\] )?Tests run: (\d+), .*Skipped: \d+$|OK \((\d+) tests?, )",
        )
    });
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)^(?:OK|FAILED|NO TESTS RAN) \(.*skipped=(\d+)|^ℹ skipped (\d+)$|^\d+ examples?, .* (\d+) pending|Tests run: .*Skipped: (\d+)$",
        )
    });
    // Without -v, Go says only whether a package had any.
    static GO: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)^(?:ok|\?) +\t.*(\[no tests? (?:to run|files)\])$|^ok +\t|^ *--- (?:PASS|FAIL): ",
        )
    });
    let sum = |pattern: &Regex, text: &str| {
        let number = |it: regex::Captures| {
            it.iter()
                .skip(1)
                .flatten()
                .next()?
                .as_str()
                .parse::<u32>()
                .ok()
        };
        pattern
            .captures_iter(text)
            .filter_map(number)
            .reduce(u32::saturating_add)
    };
    let summaries = SUMMARY
        .find_iter(output)
        .map(|line| sum(&RAN, line.as_str()).unwrap_or(0));
    let totals =
        sum(&TOTAL, output).map(|all| all.saturating_sub(sum(&SKIPPED, output).unwrap_or(0)));
    let go = GO
        .captures_iter(output)
        .map(|it| u32::from(it.get(1).is_none()));
    summaries
        .chain(totals)
        .chain(go)
        .reduce(u32::saturating_add)
}

/// The failed tests, as unittest, pytest, cargo, nextest and Go name them.
fn named_failures(output: &str) -> BTreeSet<String> {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)^(?:(?:FAIL|ERROR): (\w+) \(|FAILED ([^\s(]\S*)|test (\S+) \.\.\. FAILED| +FAIL \[.*\] .* (\S+)$| *--- FAIL: (\S+))",
        )
    });
    let name = |it: regex::Captures| Some(it.iter().skip(1).flatten().next()?.as_str().to_owned());
    FAILED.captures_iter(output).filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_summary_gives_the_number_of_tests_that_ran() {
        for (output, ran) in [
            ("Ran 0 tests in 0.000s\n\nOK", Some(0)),
            ("Ran 5 tests in 0.1s\n\nOK (skipped=2)", Some(3)),
            ("==== 2 failed, 3 passed, 4 skipped in 0.12s ====", Some(5)),
            ("3 skipped in 0.01s", Some(0)),
            ("no tests ran in 0.01s", Some(0)),
            (
                "test result: ok. 4 passed; 0 failed; 1 ignored\ntest result: ok. 0 passed; 0 failed; 0 ignored",
                Some(4),
            ),
            (
                "     Summary [   0.1s] 7 tests run: 6 passed, 1 failed, 2 skipped",
                Some(7),
            ),
            ("Tests:       1 skipped, 2 passed, 3 total", Some(2)),
            ("No tests found, exiting with code 0", Some(0)),
            ("  \x1b[32m0 passing\x1b[0m (1ms)", Some(0)),
            ("ok  \tbox\t0.002s [no tests to run]", Some(0)),
            ("?   \tbox/cmd\t[no test files]\nok  \tbox\t0.002s", Some(1)),
            ("0 examples, 0 failures", Some(0)),
            ("1..0 # SKIP nothing", Some(0)),
            ("ok\nall good", None),
        ] {
            assert_eq!(Results::read(output, &[]).ran, ran, "{output}");
        }
    }

    #[test]
    fn tap_gives_its_leaves_and_fails_what_it_planned_and_never_ran() {
        let tap = "TAP version 13\n    ok 1 - a\n    not ok 2 - b\n    1..2\nnot ok 1 - suite\nok 2 - c # SKIP\nok 3 d\nok 4 - b\n1..5\n";
        let results = Results::read(tap, &[]);
        let failed = ["b", "test 5, which was planned and never ran"];
        assert_eq!(Vec::from_iter(&results.failed), failed);
        assert!(results.passes("a") && results.passes("d") && !results.passes("b"));
        assert_eq!(results.ran, Some(4));
    }

    #[test]
    fn junit_is_read_from_a_file_or_from_the_output() {
        let xml = r#"<?xml version="1.0"?><testsuites><testsuite><testcase classname="m" name="a"/>
            <testcase name="b &amp; c"><failure/></testcase><testcase name="d"><skipped/></testcase></testsuite></testsuites>"#;
        let results = Results::read("", &[xml]);
        assert_eq!(
            results,
            Results::read(&format!("Starting\n{xml}\nDone"), &[])
        );
        assert_eq!(results.ran, Some(2));
        assert!(results.passes("m.a") && results.failed.contains("b & c"));
    }
}
