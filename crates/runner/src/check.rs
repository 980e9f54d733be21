//! Judging a run by its files. That happens in a new run folder, which holds the prepared workspace
//! and the stored patch without its edits to tests, and nothing else that the agent touched.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use suite::{Case, CheckResult, Outage, Run, Store, Suite};

use crate::agent::RunLimits;
use crate::process::{Cancel, Output, Watch, tail};
use crate::sandbox::{Launch, Program, RunDir, Sandbox};
use crate::workspace::{self, Base, Source};
use crate::{produced, tools};

const USUAL_TESTS: &str = "test tests __tests__ spec specs testdata test.* tests.* test_* *_test.* *_tests.* \
    *.test.* *.spec.* *_spec.* *Test.java *Tests.cs check.sh check.py run-tests*";
/// Files that would steer a test runner, or stand in for it, whichever tests a case names.
const STEERING: &str = "conftest.py pytest.ini pytest.py pytest/__main__.py unittest.py unittest/__main__.py \
    unittest/__init__.py sitecustomize.py jest.config.* vitest.config.*";
const OUTPUT_KEPT: usize = 8000;

/// A case and all that is needed to give it a run folder.
pub(crate) struct CaseSetup<'a> {
    pub suite: &'a Suite,
    pub sandbox: &'a Sandbox,
    pub case: &'a Case,
    pub base: Option<Base>,
}

impl<'a> CaseSetup<'a> {
    pub fn new(
        suite: &'a Suite,
        store: &Store,
        sandbox: &'a Sandbox,
        case: &'a Case,
        source: Option<&Source>,
    ) -> Result<Self> {
        let base = source
            .map(|source| source.prepare(store, sandbox, case))
            .transpose()?;
        Ok(Self {
            suite,
            sandbox,
            case,
            base,
        })
    }

    /// A run folder as the agent finds it.
    pub fn dir(&self) -> Result<RunDir<'a>> {
        let mut dir = RunDir::new(self.sandbox)?;
        self.base.iter().try_for_each(|base| base.copy_to(&dir))?;
        dir.add_caches()?;
        for script in self.case.setup.iter().chain(&self.case.check) {
            dir.bring_programs(script);
        }
        self.case
            .evidence
            .iter()
            .try_for_each(|evidence| dir.attach_evidence(evidence))?;
        Ok(dir)
    }

    fn apply(&self, dir: &RunDir, patch: &[u8]) -> Result<Result<(), String>> {
        let mut protected: Vec<_> = self.case.tests.iter().map(String::as_str).collect();
        if protected.is_empty() {
            protected.extend(USUAL_TESTS.split(' '));
        }
        protected.extend(STEERING.split(' '));
        workspace::apply(dir, patch, &protected)
    }

    fn watch(&self) -> Watch {
        let limits = self.suite.limits_of(self.case);
        Watch::new(RunLimits::from(limits).time, &Cancel::default())
    }

    /// Runs the case's check on a patch. The agent's report is its standard input.
    pub fn check(&self, script: &str, patch: &[u8], report: &str) -> Result<CheckResult> {
        self.check_with(script, patch, &[], report)
    }

    /// The same, in a repository that also has the agent's commits.
    pub fn check_with(
        &self,
        script: &str,
        patch: &[u8],
        commits: &[u8],
        report: &str,
    ) -> Result<CheckResult> {
        let dir = self.dir()?;
        workspace::restore_commits(&dir, commits)?;
        if let Err(complaint) = self.apply(&dir, patch)? {
            return Ok(CheckResult {
                passed: false,
                output: format!("the patch does not apply: {complaint}"),
            });
        }
        let program = Program::shell(&format!("exec 2>&1\n{script}"));
        let output = dir.run(Launch {
            stdin: report.as_bytes(),
            ..Launch::new(&program, self.watch())
        })?;
        let mut text = String::from_utf8_lossy(&output.stdout).into_owned();
        let commands = trace::shell::commands(script);
        let mut installed = commands
            .iter()
            .filter(|command| !script.contains(&format!("/{}", command.program)));
        if let Some(complaint) =
            installed.find_map(|command| tools::complaint_about(&command.program, &text))
        {
            bail!(Outage(format!(
                "the check of case `{}` cannot start ({complaint}); install the program, or open its folder with `sandbox.read`",
                self.case.id
            )));
        }
        if output.cut.is_some() {
            text.push_str("\nThe check was stopped at its limit.");
        }
        Ok(CheckResult {
            passed: output.succeeded(),
            output: suite::excerpt::output(&text, OUTPUT_KEPT),
        })
    }

    fn fault(&self, script: &str) -> Result<Option<String>> {
        let id = &self.case.id;
        if self.check(script, &[], "")?.passed {
            return Ok(Some(format!(
                "the check of case `{id}` passes on the untouched workspace, so it measures nothing; make it fail until the task is done"
            )));
        }
        let Some(reference) = &self.case.reference else {
            return Ok(None);
        };
        let mut result = self.check(script, &fs_err::read(reference)?, "")?;
        if !result.passed {
            // A patch that an editor or a shell has saved again.
            let text = suite::text::read(reference, 64 * suite::text::MIB).unwrap_or_default();
            result.passed = self
                .check(
                    script,
                    format!("{}\n", text.trim_end_matches('\n')).as_bytes(),
                    "",
                )?
                .passed;
        }
        Ok((!result.passed).then(|| {
            let output = tail(result.output.trim(), 600);
            format!("the check of case `{id}` fails on its reference patch; correct one of the two. It printed:\n{output}")
        }))
    }
}

/// The sandbox of one suite's `command` scorers, which is opened when the first of them runs.
#[derive(Default)]
pub struct ScorerSandbox(OnceLock<Sandbox>);

impl ScorerSandbox {
    /// Runs a scorer's command, sandboxed, in a copy of a stored run's working folder.
    pub fn run_scorer(
        &self,
        suite: &Suite,
        store: &Store,
        case: &Case,
        run: &Run,
        argv: &[String],
        stdin: &[u8],
    ) -> Result<Output> {
        let sandbox = match self.0.get() {
            Some(sandbox) => sandbox,
            None => {
                let opened = Sandbox::open(suite)?.for_scorer();
                self.0.get_or_init(|| opened)
            }
        };
        let program = Program::resolve(argv, suite)
            .with_context(|| format!("the scorer of case `{}` cannot start", case.id))?;
        let source = workspace::is_used_by(case)
            .then(|| Source::of(suite, case))
            .transpose()?;
        let setup = CaseSetup::new(suite, store, sandbox, case, source.as_ref())?;
        let dir = setup.dir()?;
        match run.diff {
            Some(diff) => {
                let applied = setup.apply(&dir, &store.blob(diff)?)?;
                ensure!(
                    applied.is_ok(),
                    "the stored patch of a run of case `{}` no longer fits its workspace",
                    case.id
                );
            }
            None if source.is_none() => produced::restore(&dir, &run.produced, store)?,
            None => {}
        }
        dir.run(Launch {
            stdin,
            ..Launch::new(&program, setup.watch())
        })
    }
}

/// The faults of the suite's checks: each must fail as the task begins, and pass on its reference.
pub fn validate(suite: &Suite, store: &Store) -> Result<Vec<String>> {
    let cases: Vec<_> = suite
        .cases
        .iter()
        .filter(|case| workspace::is_used_by(case))
        .collect();
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let sandbox = Sandbox::open(suite)?;
    sandbox.probe()?;
    let fault = |case: &Case| {
        let setup = CaseSetup::new(
            suite,
            store,
            &sandbox,
            case,
            Some(&Source::of(suite, case)?),
        )?;
        case.check
            .as_deref()
            .map_or(Ok(None), |script| setup.fault(script))
    };
    let located = |case: &&Case| {
        let fault = fault(case).unwrap_or_else(|error| Some(format!("{error:#}")))?;
        Some(format!(
            "{}:{}: {fault}",
            suite.config.cases.display(),
            case.line
        ))
    };
    let jobs = rayon::ThreadPoolBuilder::new()
        .num_threads(suite.config.jobs)
        .build()?;
    Ok(jobs.install(|| cases.par_iter().filter_map(located).collect()))
}
