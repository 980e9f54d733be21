//! Judging a run by its files. That happens in a new run folder, which holds the prepared workspace
//! and the agent's work without its edits to tests, and nothing else that the agent touched.

mod extras;
mod mirror;
mod results;
mod tree;
mod trial;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use suite::{Case, CheckResult, Digest, Outage, Run, Store, Suite, text};
use walkdir::WalkDir;

use crate::agent::RunLimits;
use crate::process::{Cancel, Output, Watch};
use crate::sandbox::{Launch, Program, RunDir, Sandbox, WORK};
use crate::workspace::{self, Base, Source};
use crate::{produced, scratch, tools};
pub(crate) use extras::Extras;
use mirror::Mirrors;
use results::Results;
pub use trial::{TaskTester, Tried, validate};
use verdict::Checked;

const OUTPUT_KEPT: usize = 8000;
/// A check that takes this many times as long as on the reference, and a minute more, is hanging.
const PATIENCE: u32 = 20;
const SHELF: &str = "checks";
const CLUTTER: [&str; 3] = [".git", ".venv", "node_modules"];

/// A case and all that is needed to give it a run folder.
pub(crate) struct CaseSetup<'a> {
    pub suite: &'a Suite,
    pub sandbox: &'a Sandbox,
    pub case: &'a Case,
    pub base: Option<Base>,
    store: Store,
    /// All that decides the check's result, apart from the work.
    check_id: Digest,
    /// In the trial of a task, the copies that one check leaves for the next.
    mirrors: Option<&'a Mutex<Mirrors>>,
    /// No program has run in the workspace, and no agent has written the patches.
    is_untouched: bool,
}

/// The first result that a patch had.
#[derive(Serialize, Deserialize)]
struct First {
    passed: bool,
    /// All else that the check was given.
    rest: Digest,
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
        Ok(Self::on(suite, store, sandbox, case, source, base))
    }

    fn on(
        suite: &'a Suite,
        store: &Store,
        sandbox: &'a Sandbox,
        case: &'a Case,
        source: Option<&Source>,
        base: Option<Base>,
    ) -> Self {
        let task = (
            source.map(|it| it.digest),
            &case.evidence,
            suite.limits_of(case),
        );
        let check = (
            &case.check,
            &case.tests,
            case.key.hidden,
            &suite.config.sandbox,
        );
        Self {
            suite,
            sandbox,
            case,
            base,
            store: store.clone(),
            check_id: Digest::of_json(&(task, check)),
            mirrors: None,
            is_untouched: false,
        }
    }

    /// A run folder as the agent finds it.
    pub fn dir(&self) -> Result<RunDir<'a>> {
        let mut dir = RunDir::new(self.sandbox)?;
        let mut copy = |source: &Path, target: &Path| match self.mirrors {
            Some(mirrors) => crate::lock(mirrors).copy(source, target),
            None => scratch::copy(source, target),
        };
        self.base
            .iter()
            .try_for_each(|base| base.copy_to(&dir, &mut copy))?;
        dir.add_caches_by(&mut copy)?;
        for script in self.case.setup.iter().chain(&self.case.check) {
            dir.bring_programs(script);
        }
        self.case
            .evidence
            .iter()
            .try_for_each(|evidence| dir.attach_evidence(evidence))?;
        Ok(dir)
    }

    fn watch(&self) -> Watch {
        let limits = self.suite.limits_of(self.case);
        Watch::new(RunLimits::from(limits).time, &Cancel::default())
    }

    /// Runs the case's check on a run's work. The agent's report is its standard input.
    pub fn check(&self, patch: &[u8], extras: &Extras, run: &Run) -> Result<CheckResult> {
        let reference = self
            .reference()?
            .map(|it| self.baseline(&it, None))
            .transpose()?;
        let attempt = || {
            let checked = self.run_check(patch, extras, &run.report, reference.as_ref())?;
            anyhow::Ok((checked.result(reference.as_ref()), checked))
        };
        let (mut result, checked) = attempt()?;
        if !result.passed && !checked.results.tests.is_empty() {
            result.credit =
                Some(checked.credit(&self.baseline(&[], reference.as_ref())?, reference.as_ref()));
        }
        result.ignored = self.ignored(patch, run);

        let work = Digest::of_json(&(self.check_id, Digest::of(patch), "first"));
        let rest = Digest::of_json(&(&run.report, extras.digest()));
        let first = {
            let _turn = self.store.lock(work)?;
            let first: Option<First> = self.store.get(SHELF, work)?;
            if first.is_none() {
                let passed = result.passed;
                self.store.put(SHELF, work, &First { passed, rest })?;
            }
            first
        };
        if let Some(first) = first.filter(|it| it.passed != result.passed && !self.is_flaky()) {
            // The check may read the report or the commits, so if those differ it must disagree with itself.
            if first.rest == rest || attempt()?.0.passed != result.passed {
                self.store.put(SHELF, self.check_id, &"flaky")?;
                log::warn!("{}", self.flaky());
            }
        }
        result.flaky = self.is_flaky();
        Ok(result)
    }

    fn is_flaky(&self) -> bool {
        self.store.record_path(SHELF, self.check_id).exists()
    }

    fn flaky(&self) -> String {
        format!(
            "the check of case `{}` is flaky: it has given two results for one patch; mend it, or drop the case",
            self.case.id
        )
    }

    /// The new files that are no part of the patch. A new folder stands for all that is in it.
    fn ignored(&self, patch: &[u8], run: &Run) -> Vec<String> {
        let (patched, base) = (
            tree::paths_in(patch).unwrap_or_default(),
            self.base.as_ref(),
        );
        let is_wholly_ignored = |folder: &&str| {
            !patched.iter().any(|path| path.starts_with(folder))
                && base.is_none_or(|base| !base.work().join(folder).exists())
        };
        let name = |path: &String| {
            let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
            folders.find(is_wholly_ignored).unwrap_or(path).to_owned()
        };
        let ignored = run.produced.keys().filter(|path| !patched.contains(*path));
        let is_changed = |path: &&String| {
            let before = base.and_then(|base| std::fs::read(base.work().join(path)).ok());
            before.map(Digest::of) != Some(run.produced[*path])
        };
        Vec::from_iter(BTreeSet::from_iter(ignored.filter(is_changed).map(name)))
    }

    fn reference(&self) -> Result<Option<Vec<u8>>> {
        // A worker may have been given no references.
        let path = self.case.reference.as_deref().filter(|path| path.exists());
        path.map(tree::read_patch).transpose()
    }

    fn baseline_id(&self, patch: &[u8]) -> Digest {
        Digest::of_json(&(self.check_id, Digest::of(patch)))
    }

    /// What the check does on the reference, or with no patch at all. It is run once.
    fn baseline(&self, patch: &[u8], reference: Option<&Checked>) -> Result<Checked> {
        let id = self.baseline_id(patch);
        let _turn = self.store.lock(id)?;
        if let Some(known) = self.store.get(SHELF, id)? {
            return Ok(known);
        }
        self.renew_baseline(patch, reference)
    }

    fn renew_baseline(&self, patch: &[u8], reference: Option<&Checked>) -> Result<Checked> {
        let checked = self.run_check(patch, &Extras::default(), "", reference)?;
        self.store.put(SHELF, self.baseline_id(patch), &checked)?;
        Ok(checked)
    }

    fn run_check(
        &self,
        patch: &[u8],
        extras: &Extras,
        report: &str,
        reference: Option<&Checked>,
    ) -> Result<Checked> {
        let mut dir = self.dir()?;
        let checked = self.check_in(&mut dir, patch, extras, report, reference);
        self.mirrors
            .inspect(|mirrors| crate::lock(mirrors).take_back());
        checked
    }

    fn check_in(
        &self,
        dir: &mut RunDir,
        patch: &[u8],
        extras: &Extras,
        report: &str,
        reference: Option<&Checked>,
    ) -> Result<Checked> {
        let script = self.case.check.as_deref().unwrap_or_default();
        let left_out = match tree::lay(dir, self.case, patch, extras, self.is_untouched)? {
            Ok(left_out) => left_out,
            Err(complaint) => {
                let output = format!("the patch does not apply: {complaint}");
                return Ok(Checked {
                    output,
                    ..Checked::default()
                });
            }
        };
        workspace::restore_commits(dir, &extras.commits)?;
        let (before, began) = (xml_files(&dir.host(WORK)), Instant::now());
        let program = Program::shell(&format!("exec 2>&1\n{script}"));
        let mut watch = self.watch();
        watch.time = time_allowed(watch.time, reference);
        let output = dir.run(Launch {
            stdin: report.as_bytes(),
            ..Launch::new(&program, watch)
        })?;
        let time = began.elapsed();
        let mut printed = String::from_utf8_lossy(&output.stdout).into_owned();
        let commands = trace::shell::commands(script);
        let mut installed = commands
            .iter()
            .filter(|command| !script.contains(&format!("/{}", command.program)));
        if let Some(complaint) =
            installed.find_map(|command| tools::complaint_about(&command.program, &printed))
        {
            bail!(Outage(format!(
                "the check of case `{}` cannot start ({complaint}); install the program, or open its folder with `sandbox.read`",
                self.case.id
            )));
        }
        // A results file that the agent left there is not the check's.
        let mut written = xml_files(&dir.host(WORK));
        written.retain(|path, stamp| before.get(path) != Some(stamp));
        let written = Vec::from_iter(
            written
                .keys()
                .filter_map(|it| text::read(it, 64 * text::MIB).ok()),
        );
        let results = Results::read(
            &printed,
            &Vec::from_iter(written.iter().map(String::as_str)),
        );
        if output.cut.is_some() {
            printed.push_str("\nThe check was stopped at its limit.");
        }
        Ok(Checked {
            time,
            succeeded: output.succeeded(),
            output: suite::excerpt::output(&printed, OUTPUT_KEPT),
            results,
            left_out,
        })
    }
}

/// The case's limit, or less if the reference shows that the check needs far less.
fn time_allowed(limit: Duration, reference: Option<&Checked>) -> Duration {
    let solved = reference.filter(|it| it.succeeded);
    solved.map_or(limit, |it| {
        limit.min(it.time * PATIENCE + Duration::from_secs(60))
    })
}

/// The regular XML files of a tree, each with the time of its last change.
fn xml_files(work: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let entries = WalkDir::new(work).into_iter();
    let entries = entries.filter_entry(|it| CLUTTER.iter().all(|name| it.file_name() != *name));
    let is_xml = |it: &walkdir::DirEntry| {
        it.file_type().is_file() && it.path().extension().is_some_and(|ending| ending == "xml")
    };
    let stamped =
        |it: walkdir::DirEntry| Some((it.path().to_owned(), it.metadata().ok()?.modified().ok()?));
    entries
        .flatten()
        .filter(is_xml)
        .filter_map(stamped)
        .collect()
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
        let mut dir = setup.dir()?;
        match run.diff {
            Some(diff) => {
                let applied = tree::lay(
                    &mut dir,
                    case,
                    &store.blob(diff)?,
                    &Extras::default(),
                    false,
                )?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_gets_a_multiple_of_the_references_time_and_never_more_than_its_limit() {
        let allowed = |limit, succeeded| {
            let reference = Checked {
                succeeded,
                time: Duration::from_secs(2),
                ..Checked::default()
            };
            time_allowed(Duration::from_secs(limit), Some(&reference)).as_secs()
        };
        assert_eq!(
            [allowed(1800, true), allowed(30, true), allowed(1800, false)],
            [100, 30, 1800]
        );
    }
}
