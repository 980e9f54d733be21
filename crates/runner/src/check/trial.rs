//! Tries a task before any agent does: its check must fail as it begins, and pass on its reference.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use suite::{Case, Store, Suite};

use super::{CaseSetup, Checked, Mirrors};
use crate::lock;
use crate::process::tail;
use crate::sandbox::Sandbox;
use crate::workspace::{self, Rolling, Source};

/// What the trial of one task found.
#[derive(Debug, Default)]
pub struct Tried {
    /// Why the task measures nothing, or nothing steadily.
    pub fault: Option<String>,
    /// The time that the check's own command took in all, and that its `setup` did.
    pub checks: Duration,
    pub setup: Duration,
}

/// Tries tasks, which need not be in the suite yet.
pub struct TaskTester<'a> {
    suite: &'a Suite,
    store: &'a Store,
    /// Before the sandbox, in whose scratch folder they lie.
    spare: Mutex<Vec<(Rolling, Mutex<Mirrors>)>>,
    sandbox: Sandbox,
}

impl<'a> TaskTester<'a> {
    pub fn open(suite: &'a Suite, store: &'a Store) -> Result<Self> {
        Ok(Self {
            suite,
            store,
            spare: Mutex::default(),
            sandbox: Sandbox::open(suite)?,
        })
    }

    /// Runs the check `rounds` times on each side, and stops at the first fault.
    pub fn try_task(&self, case: &Case, rounds: usize) -> Result<Tried> {
        let folder = || self.sandbox.scratch.folder();
        let spare = lock(&self.spare).pop();
        let (rolling, mirrors) = match spare {
            Some(spare) => spare,
            None => (Rolling(folder()?), Mutex::new(Mirrors::new(folder()?))),
        };
        // After an error they may be in any state, so they are not used again.
        let tried = self.try_with(&rolling, &mirrors, case, rounds)?;
        lock(&self.spare).push((rolling, mirrors));
        Ok(tried)
    }

    fn try_with(
        &self,
        rolling: &Rolling,
        mirrors: &Mutex<Mirrors>,
        case: &Case,
        rounds: usize,
    ) -> Result<Tried> {
        let (began, source) = (Instant::now(), Source::of(self.suite, case)?);
        let (suite, store, sandbox) = (self.suite, self.store, &self.sandbox);
        let mut setup = match rolling.move_to(&source, case)? {
            Some(base) => CaseSetup {
                is_untouched: true,
                ..CaseSetup::on(suite, store, sandbox, case, Some(&source), Some(base))
            },
            None => CaseSetup::new(suite, store, sandbox, case, Some(&source))?,
        };
        setup.mirrors = Some(mirrors);
        let mut tried = Tried {
            setup: case
                .setup
                .as_ref()
                .map(|_| began.elapsed())
                .unwrap_or_default(),
            ..Tried::default()
        };
        let (id, reference) = (&case.id, setup.reference()?);
        for round in (0..rounds).filter(|_| case.check.is_some()) {
            let mut run = |patch: &[u8], solved: Option<&Checked>| {
                let checked = setup.renew_baseline(patch, solved)?;
                tried.checks += checked.time;
                anyhow::Ok(checked)
            };
            let solved = reference
                .as_deref()
                .map(|patch| run(patch, None))
                .transpose()?;
            let failure = solved
                .as_ref()
                .map(|it| it.result(Some(it)))
                .filter(|it| !it.passed);
            let fault = match failure {
                Some(result) => Some(format!(
                    "the check of case `{id}` fails on its reference patch; correct one of the two. {}It printed:\n{}",
                    String::from_iter(result.notes().iter().map(|note| format!("{note} "))),
                    tail(result.output.trim(), 600)
                )),
                None => run(&[], solved.as_ref())?.result(solved.as_ref()).passed.then(|| format!(
                    "the check of case `{id}` passes on the untouched workspace, so it measures nothing; a check has to fail until the task is done"
                )),
            };
            tried.fault = fault.map(|fault| if round > 0 { setup.flaky() } else { fault });
            if tried.fault.is_some() {
                return Ok(tried);
            }
        }
        tried.fault = setup.is_flaky().then(|| setup.flaky());
        Ok(tried)
    }
}

/// The faults of the suite's checks.
pub fn validate(suite: &Suite, store: &Store) -> Result<Vec<String>> {
    let cases = Vec::from_iter(
        suite
            .cases
            .iter()
            .filter(|case| workspace::is_used_by(case)),
    );
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let tester = TaskTester::open(suite, store)?;
    let located = |case: &&Case| {
        let tried = tester.try_task(case, 1);
        let fault = tried.map_or_else(|error| Some(format!("{error:#}")), |it| it.fault)?;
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
