//! Assertions: named rules about how a run worked, written as data over a few general checks.

mod check;
mod pattern;
mod step;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::{Case, Failure, InputError, Registry, Suite, text};

use crate::{Facts, Grade, Grader, Part, Subject, failure};
use check::{Check, Checker};

pub use step::typed_text;

const FORMAT: u32 = 1;

/// In the registry: a file of assertions that every suite may use.
pub struct Bundled {
    pub name: &'static str,
    pub text: &'static str,
}

/// In the registry: a check that is written in Rust, which an assertion names as its `rule` or `fact`.
#[derive(Clone, Copy)]
pub struct NamedCheck {
    pub name: &'static str,
    /// It also gets its own name, and the report as a reader sees it.
    pub check: fn(&str, &Subject, &mut Facts, &str) -> Result<Judgement>,
}

/// What is wrong, or None if the check does not apply to the run.
pub type Judgement = Option<Result<(), String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    assertions: BTreeMap<String, Assertion>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Assertion {
    #[serde(skip_deserializing)]
    pub name: String,
    /// The rule in a sentence. The rewriter is shown it.
    pub says: String,
    /// The skill that should teach it.
    skill: Option<String>,
    checks: Vec<Check>,
}

pub(crate) struct Assertions(BTreeMap<String, Assertion>, Vec<NamedCheck>);

impl Assertions {
    /// The bundled assertions, and those in `folder`, which replace any of the same name.
    fn read(registry: &Registry, folder: Option<&Path>) -> Result<Self> {
        let mut assertions = Self(BTreeMap::new(), registry.all().copied().collect());
        for bundled in registry.all::<Bundled>() {
            assertions.add(Path::new(bundled.name), bundled.text)?;
        }
        let mut paths = Vec::new();
        if let Some(folder) = folder.filter(|folder| folder.is_dir()) {
            for entry in fs_err::read_dir(folder)? {
                paths.push(entry?.path());
            }
        }
        paths.retain(|path| {
            path.extension()
                .is_some_and(|ending| ending == "yaml" || ending == "yml")
        });
        // A suite holds copies of the bundled files, and the user's own files go over those too.
        paths.sort_by_key(|path| {
            (
                !registry.all::<Bundled>().any(|it| path.ends_with(it.name)),
                path.clone(),
            )
        });
        for path in paths {
            assertions.add(&path, &text::read_exact(&path, text::MIB)?)?;
        }
        Ok(assertions)
    }

    /// Those that the suite's cases need, each of which must exist.
    fn of_suite(suite: &Suite) -> Result<Self> {
        if suite.cases.iter().all(|case| case.assertions.is_empty()) {
            return Ok(Self(BTreeMap::new(), Vec::new()));
        }
        let assertions = Self::read(&suite.registry, Some(&suite.config.scorers))?;
        for case in &suite.cases {
            if let Err(unknown) = assertions.select(&case.assertions) {
                let remedy = format!(
                    "correct the name, or define it in {}",
                    suite.config.scorers.display()
                );
                bail!(InputError::new(
                    &suite.config.cases,
                    case.line,
                    unknown.to_string(),
                    remedy
                ));
            }
        }
        Ok(assertions)
    }

    fn add(&mut self, path: &Path, source: &str) -> Result<()> {
        let file: File = text::parse_yaml(path, source)?;
        let fault = |word: &str, cause: String, remedy: &str| {
            let line = source
                .lines()
                .position(|line| line.trim_start().starts_with(word));
            InputError::new(path, line.unwrap_or(0) + 1, cause, remedy)
        };
        ensure!(
            file.version == FORMAT,
            fault(
                "version",
                format!("this siftloop reads assertions of format {FORMAT}"),
                "upgrade siftloop"
            )
        );
        for (name, assertion) in file.assertions {
            ensure!(
                !assertion.checks.is_empty() && assertion.checks.iter().all(Check::tests_something),
                fault(
                    &name,
                    format!("the assertion `{name}` has an empty check"),
                    "give it one; docs/assertions.md lists them"
                )
            );
            let known = || self.1.iter().map(|it| it.name).chain(check::FACTS);
            if let Some(unknown) = assertion
                .checks
                .iter()
                .flat_map(Check::names)
                .find(|it| !known().any(|name| name == *it))
            {
                let cause = format!(
                    "the assertion `{name}` names `{unknown}`, which is no rule or fact; these exist: {}",
                    Vec::from_iter(known()).join(", ")
                );
                bail!(fault(&name, cause, "correct the name"));
            }
            self.0
                .insert(name.to_lowercase(), Assertion { name, ..assertion });
        }
        Ok(())
    }

    fn select(&self, names: &[String]) -> Result<Vec<&Assertion>> {
        let find = |name: &String| {
            self.0.get(&name.to_lowercase()).with_context(|| {
                let known: Vec<_> = self.0.keys().map(String::as_str).collect();
                format!(
                    "there is no assertion `{name}`; these exist: {}",
                    known.join(", ")
                )
            })
        };
        names.iter().map(find).collect()
    }
}

impl Grader for Assertions {
    fn open(registry: &Registry, suite: Option<&Suite>) -> Result<Self> {
        suite.map_or_else(|| Self::read(registry, None), Self::of_suite)
    }

    fn applies_to(&self, case: &Case) -> bool {
        !case.assertions.is_empty()
    }

    fn standard(&self, case: &Case) -> Result<Value> {
        Ok(json!(self.select(&case.assertions)?))
    }

    fn grade(&self, subject: &Subject, facts: &mut Facts) -> Result<Grade> {
        let assertions = self.select(&subject.case.assertions)?;
        let names = Vec::from_iter(
            assertions
                .iter()
                .flat_map(|it| &it.checks)
                .flat_map(Check::names),
        );
        let checker = Checker::new(
            subject,
            facts,
            self.1.iter().filter(|it| names.contains(&it.name)),
        )?;
        let (mut applied, mut failures, mut held) = (0, Vec::new(), BTreeMap::new());
        for assertion in assertions {
            let result = checker.all(&assertion.checks);
            held.insert(&assertion.name, result.as_ref().map(Result::is_ok));
            applied += usize::from(result.is_some());
            if let Some(Err(breach)) = result {
                failures.push(Failure {
                    subject: Some(assertion.name.clone()),
                    expected: Some(assertion.says.clone()),
                    reported: Some(breach.what),
                    skill: assertion
                        .skill
                        .clone()
                        .or(breach.call.and_then(|call| call.skill.clone())),
                    tool_call: breach.call.map(|call| call.id.clone()),
                    ..failure("assertion")
                });
            }
        }
        let detail = [("assertions".to_owned(), json!(held))]
            .into_iter()
            .collect();
        Ok(Grade {
            detail,
            ..Part::of_checks("assertions", applied, failures).into()
        })
    }
}
