//! Tasks from a repository's history. The workspace is a commit's parent, its tests are hidden, and
//! its code is the reference.

mod history;
mod prompt;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use runner::{TaskTester, Tried};
use serde::Serialize;
use suite::consent::Confirm;
use suite::{CaseLine, Workspace, atomic, git, paths};

use crate::model::Writer;
use crate::{Candidate, Intake};
use history::{Commit, Parted};

/// How often the check must fail before a commit, and pass after it.
const ROUNDS: usize = 2;
/// If so many commits cannot even be tried before any could, the commands are at fault.
const MAX_FIRST_ERRORS: usize = 5;

/// Far enough back, no commit builds with today's tools.
const MAX_FAULTS_IN_A_ROW: usize = 40;

pub struct Options<'a> {
    pub repo: &'a Path,
    /// Which commits, as `git log` takes them.
    pub range: &'a str,
    pub check: &'a str,
    pub setup: Option<&'a str>,
    /// How many cases to add.
    pub limit: usize,
    /// Has a model word the prompts, once the user agrees to that.
    pub reword: Option<Confirm<'a>>,
    /// Is told how many commits have been tried, how many there are, and how many cases were added.
    pub progress: &'a (dyn Fn(usize, usize, usize) + Sync),
}

/// Where the time went, summed over the jobs.
#[derive(Debug, Default, Serialize)]
pub struct Seconds {
    pub checks: f64,
    pub setups: f64,
    /// Reading the history, and making and removing each check's copy of the tree.
    pub own: f64,
}

/// What the jobs share. A commit is handed out and taken in under the lock, and tried outside it.
struct Work<'a, 'b> {
    intake: &'a mut Intake<'b>,
    commits: std::slice::Iter<'a, Commit>,
    /// The group of the newest commit that has each mark.
    groups: HashMap<String, String>,
    in_flight: usize,
    errors: usize,
    faults_in_a_row: usize,
    has_tried_any: bool,
    seconds: Seconds,
}

struct Task {
    candidate: Candidate,
    parted: Parted,
}

pub fn import(intake: &mut Intake, options: &Options) -> Result<Seconds> {
    let (suite, store, began) = (intake.suite, intake.store.clone(), Instant::now());
    let repo = top(options.repo)?;
    let mut commits = history::read(&repo, options.range)?;
    let total = commits.len();
    commits.retain(Commit::may_be_task);
    let reason = format!(
        "{} of its {total} commits do not change both code and tests",
        total - commits.len()
    );
    intake.note(&repo.display().to_string(), reason);
    let work = format!(
        "The model is called once for each of up to {} tasks.",
        options.limit
    );
    let writer = options
        .reword
        .map(|it| Writer::open(suite, &work, it))
        .transpose()?;
    let tester = TaskTester::open(suite, &store)?;
    let written = paths::relative(&repo, suite.config.cases.parent().unwrap_or(&suite.root));
    let template = CaseLine {
        setup: options.setup.map(str::to_owned),
        check: Some(options.check.to_owned()),
        ..CaseLine::default()
    };
    let work = Mutex::new(Work {
        intake,
        commits: commits.iter(),
        groups: HashMap::new(),
        in_flight: 0,
        errors: 0,
        faults_in_a_row: 0,
        has_tried_any: false,
        seconds: Seconds {
            own: began.elapsed().as_secs_f64(),
            ..Seconds::default()
        },
    });
    let lock = || {
        work.lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    };
    let (limit, progress, count) = (options.limit, options.progress, commits.len());
    let job = || -> Result<()> {
        loop {
            let (began, next) = {
                let mut work = lock();
                progress(
                    count - work.commits.len() - work.in_flight,
                    count,
                    work.intake.added(),
                );
                (
                    Instant::now(),
                    work.next(&repo, &written, &template, limit)?,
                )
            };
            let Some(mut task) = next else { return Ok(()) };
            let case = suite.read_case(&task.candidate.line);
            let tried = case.and_then(|case| tester.try_task(&case, ROUNDS));
            let time = began.elapsed();
            if let Some(writer) = writer
                .as_ref()
                .filter(|_| tried.as_ref().is_ok_and(|it| it.fault.is_none()))
            {
                let line = &mut task.candidate.line;
                match prompt::reworded(writer, &line.prompt, &task.parted) {
                    Ok(Some(prompt)) => (line.prompt, line.model_written) = (prompt, true),
                    Ok(None) => lock()
                        .intake
                        .note(&line.id, "the model gave no prompt, so the message is used"),
                    Err(error) => lock()
                        .intake
                        .note(&line.id, format!("the message is used, because {error:#}")),
                }
            }
            lock().take(task.candidate, tried, time)?;
        }
    };
    std::thread::scope(|scope| {
        let jobs = Vec::from_iter((0..suite.config.jobs).map(|_| scope.spawn(job)));
        let mut jobs = jobs.into_iter();
        jobs.try_for_each(|job| {
            job.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })?;
    writer.inspect(Writer::log_cost);
    Ok(std::mem::take(&mut lock().seconds))
}

fn top(repo: &Path) -> Result<std::path::PathBuf> {
    let repo = fs_err::canonicalize(repo)?;
    let above = git::text(&repo, &["rev-parse", "--show-cdup"])
        .with_context(|| format!("{} is no git repository", repo.display()))?;
    Ok(paths::real(&repo.join(above)))
}

impl Work<'_, '_> {
    /// The next commit that is worth a trial, with its patches written.
    fn next(
        &mut self,
        repo: &Path,
        written: &Path,
        template: &CaseLine,
        limit: usize,
    ) -> Result<Option<Task>> {
        while self.intake.added() + self.in_flight < limit && self.errors < MAX_FIRST_ERRORS {
            let Some(commit) = self.commits.next() else {
                break;
            };
            let id = format!("commit-{}", &commit.hash[..10]);
            let subject = commit.message.lines().next().unwrap_or_default();
            let source = format!("{} {}", &commit.hash[..10], suite::text::clip(subject, 60));
            let parted = match commit.part(repo) {
                Ok(Some(parted)) => parted,
                Ok(None) => {
                    self.intake
                        .note(&source, "it does not change both code and tests");
                    continue;
                }
                Err(error) => {
                    self.intake.skip(&source, error);
                    continue;
                }
            };
            let marks = commit.marks(&parted);
            let related = marks.iter().find_map(|mark| self.groups.get(mark).cloned());
            let known = self
                .intake
                .suite
                .case(&id)
                .map(|case| case.unit().to_owned());
            let group = known.or(related).unwrap_or(id.clone());
            for mark in marks {
                self.groups.entry(mark).or_insert(group.clone());
            }
            let check = template.check.as_deref().unwrap_or_default();
            if self.intake.has(&id) {
                self.intake
                    .skip(&source, format!("the suite has it already, as `{id}`"));
                continue;
            } else if parted.tests.is_empty() && check.contains("{tests}") {
                self.intake.skip(
                    &source,
                    "it changes only the data of tests, so `{tests}` would name no file",
                );
                continue;
            }
            let folder = self.intake.folder_of(&id);
            let [hidden, reference] =
                ["hidden.patch", "reference.patch"].map(|name| folder.join(name));
            atomic::write_durable(&self.intake.locate(&hidden), &parted.hidden)?;
            atomic::write_durable(&self.intake.locate(&reference), &parted.reference)?;
            let files =
                Vec::from_iter(parted.tests.iter().map(|path| crate::shell_word(path))).join(" ");
            let workspace = Some(Workspace::Repository {
                repo: written.to_owned(),
                rev: commit.parent.clone(),
            });
            let line = CaseLine {
                id,
                prompt: prompt::from_message(&commit.message, &parted),
                group: Some(group),
                workspace,
                check: Some(check.replace("{tests}", &files)),
                hidden: Some(hidden),
                reference: Some(reference),
                source: Some(format!("commit {}", commit.hash)),
                ..template.clone()
            };
            self.in_flight += 1;
            let candidate = Candidate {
                source,
                line,
                ..Candidate::default()
            };
            return Ok(Some(Task { candidate, parted }));
        }
        Ok(None)
    }

    fn take(&mut self, candidate: Candidate, tried: Result<Tried>, time: Duration) -> Result<()> {
        self.in_flight -= 1;
        self.has_tried_any |= tried.is_ok();
        self.errors = if self.has_tried_any {
            0
        } else {
            self.errors + 1
        };
        let tried = tried.unwrap_or_else(|error| Tried {
            fault: Some(format!("{error:#}")),
            setup: time,
            ..Tried::default()
        });
        self.seconds.checks += tried.checks.as_secs_f64();
        self.seconds.setups += tried.setup.as_secs_f64();
        self.seconds.own += time
            .saturating_sub(tried.checks + tried.setup)
            .as_secs_f64();
        self.faults_in_a_row = tried.fault.as_ref().map_or(0, |_| self.faults_in_a_row + 1);
        let Some(fault) = tried.fault else {
            self.intake.add(candidate)?;
            return self.intake.save();
        };
        fs_err::remove_dir_all(
            self.intake
                .locate(&self.intake.folder_of(&candidate.line.id)),
        )?;
        ensure!(
            self.errors < MAX_FIRST_ERRORS,
            "none of the first {MAX_FIRST_ERRORS} commits could be tried, so correct --setup or --check: {fault}"
        );
        self.intake.skip(&candidate.source, fault);
        if self.faults_in_a_row == MAX_FAULTS_IN_A_ROW
            && let Some(next) = std::mem::take(&mut self.commits).next()
        {
            let reason = format!(
                "they were not tried, after {MAX_FAULTS_IN_A_ROW} in a row gave no task; correct --check, or go on with --range {}",
                &next.hash[..10]
            );
            self.intake.skip("The older commits", reason);
        }
        Ok(())
    }
}
