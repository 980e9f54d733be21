//! Which of a project's files are its tests.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Names of files and folders, in any letter case.
const USUAL: &str = "test tests __tests__ spec specs e2e cypress testdata test-data test_data \
    __snapshots__ snapshots __mocks__ __fixtures__ *.snap *.ambr *.golden *.approved.* *.verified.* \
    test.* tests.* test_* test-*.* *_test.* *_tests.* *-test.* *_unittest.* *.test.* *.spec.* *_spec.* \
    *.cy.* *.test *.tests *_tests *-tests *.t *.bats *.feature check.sh check.py verify.sh run-tests* \
    run_tests* runtests*";
/// Here the capital counts, or `Contest.java` would be a test.
const CAPITALISED: &str =
    "*Test.* *Tests.* *Test *Tests *Spec.{scala,groovy,kt,swift,hs} *IT.java Test[A-Z]*.*";
/// Files that would steer a test runner, or stand in for it, whichever tests a case names.
const STEERING: &str = "conftest.py pytest.ini .pytest.ini pytest.py pytest/__main__.py unittest.py \
    unittest/__main__.py unittest/__init__.py sitecustomize.py usercustomize.py jest.config.* \
    vitest.config.* .mocharc.* .rspec phpunit.xml* nextest.toml";

/// Tells test files by their paths.
#[derive(Clone)]
pub struct TestFiles(GlobSet);

impl TestFiles {
    pub fn usual() -> &'static Self {
        static SET: LazyLock<TestFiles> = LazyLock::new(|| {
            let any_case = USUAL.split(' ').map(|glob| (glob, true));
            let exact = CAPITALISED.split(' ').map(|glob| (glob, false));
            TestFiles::build(any_case.chain(exact), true).expect("the globs are valid")
        });
        &SET
    }

    /// The files that a case's `tests` names, or else the usual ones.
    pub fn of(globs: &[String]) -> Result<Self> {
        match globs {
            [] => Ok(Self::usual().clone()),
            _ => Self::build(globs.iter().map(|glob| (glob.as_str(), false)), false),
        }
    }

    /// A glob names a file or a folder, at any depth. In a user's glob, `*` also matches a slash.
    fn build<'a>(globs: impl Iterator<Item = (&'a str, bool)>, are_names: bool) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for (glob, any_case) in globs.chain(STEERING.split(' ').map(|glob| (glob, false))) {
            let bare = glob.trim_start_matches("./").trim_matches('/');
            let bare = bare.trim_start_matches("**/").trim_end_matches("/**");
            for pattern in [format!("**/{bare}"), format!("**/{bare}/**")] {
                let built = GlobBuilder::new(&pattern)
                    .case_insensitive(any_case)
                    .literal_separator(are_names)
                    .build();
                set.add(built.with_context(|| format!("`{glob}` in `tests` is no glob"))?);
            }
        }
        Ok(Self(set.build()?))
    }

    pub fn holds(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

/// A Rust file's code, and the test modules that stand inside it.
pub fn split_rust(source: &str) -> (String, String) {
    let (mut code, mut tests, mut is_inside) = (String::new(), String::new(), false);
    let mut lines = source.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let opens_module = |next: &&str| next.contains("mod ") && next.trim_end().ends_with('{');
        is_inside |= line.trim_end() == "#[cfg(test)]" && lines.peek().is_some_and(opens_module);
        *(if is_inside { &mut tests } else { &mut code }) += line;
        is_inside &= line.trim_end() != "}";
    }
    (code, tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_the_names_of_each_ecosystem_and_look_alikes_are_not() {
        let tests = "Tests/AppTests/Box.swift App.Tests/Box.cs src/BoxTest.kt src/androidTest/A.kt \
            ui/__snapshots__/a.js.snap src/snapshots/a.txt pkg/box_test.go t/box.t lib/conftest.py";
        for path in tests.split(' ') {
            assert!(TestFiles::usual().holds(path), "{path}");
        }
        for path in "src/Contest.java latest/a.py src/testing.py src/Testimony.cs".split(' ') {
            assert!(!TestFiles::usual().holds(path), "{path}");
        }
    }

    #[test]
    fn a_rust_files_test_module_is_parted_from_the_code_around_it() {
        let module = "#[cfg(test)]\nmod tests {\n    fn t() {\n    }\n}\n";
        let (code, tests) = split_rust(&format!("#[cfg(test)]\nuse a;\n{module}fn b() {{\n}}\n"));
        assert_eq!(
            (&*code, &*tests),
            ("#[cfg(test)]\nuse a;\nfn b() {\n}\n", module)
        );
    }
}
