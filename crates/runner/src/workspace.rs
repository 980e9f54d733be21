//! The files that a task starts from: prepared once, copied for each run, and compared afterwards.
//!
//! git only ever touches an agent's files inside the sandbox, and with our own copy of the history.

mod base;
mod ignored;
mod rolling;
mod sieve;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use suite::git;

use anyhow::{Context, Result, ensure};
use suite::paths::real;
use suite::{Case, Digest, Outage, Store, Suite, Workspace};
use walkdir::{DirEntry, WalkDir};

use crate::ending::describe;
use crate::process::{Cancel, Output, Watch};
use crate::sandbox::{HOME, Launch, Network, Program, RunDir, Sandbox, WORK};
use crate::scratch::{self, Folder};
pub(crate) use base::{Base, restore_commits};
pub(crate) use rolling::{Rolling, host_git};
use sieve::Sieve;

pub(crate) const SHELF: &str = "workspaces";
const HISTORY: &str = "history";
const STEP_TIME: Duration = Duration::from_secs(3600);

/// Caches and installed packages are no part of a patch, whatever the workspace ignores.
const IGNORED: &str = "__pycache__ .pytest_cache .venv /venv node_modules";

const COMMIT: &str =
    "git -c gc.auto=0 -c maintenance.auto=false commit -q --allow-empty -m 'The task starts here'";

/// git takes a nested repository's files for its own once it tracks any path in that folder.
const ADOPT_NESTED: &str = r#"git ls-files -oz --exclude-standard | while IFS= read -r -d '' path; do
  case $path in */) git update-index --add --cacheinfo "100644,$(git hash-object -w --stdin </dev/null),$path.gone";; esac
done"#;

pub(crate) fn is_used_by(case: &Case) -> bool {
    case.workspace.is_some() || case.setup.is_some() || case.check.is_some()
}

/// Where a case's files come from.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    /// Of the files and of the `setup`.
    pub digest: Digest,
    /// The name under which it is stored once it is prepared.
    pub stored: Digest,
    sieve: Sieve,
    /// A repository's tree, fixed when the fingerprint was taken.
    tree: Option<String>,
    /// The files and folders that are left out because git ignores them.
    pub ignored: Vec<String>,
}

/// The sources of a suite's cases. Many cases start from the same files, which are read once.
#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<Digest, Source>>);

impl Sources {
    /// None for a case that has no workspace.
    pub fn of(&self, suite: &Suite, case: &Case) -> Result<Option<Source>> {
        if !is_used_by(case) {
            return Ok(None);
        }
        let name = Digest::of_json(&(&case.workspace, &case.include, &case.setup));
        let mut known = crate::lock(&self.0);
        if let Some(source) = known.get(&name) {
            return Ok(Some(source.clone()));
        }
        Ok(Some(
            known
                .entry(name)
                .or_insert(Source::of(suite, case)?)
                .clone(),
        ))
    }
}

impl Source {
    pub fn of(suite: &Suite, case: &Case) -> Result<Self> {
        let sieve = case
            .workspace
            .as_ref()
            .map(|it| Sieve::of(suite, it))
            .unwrap_or_default();
        let (mut files, mut tree, mut ignored) = (Vec::new(), None, Vec::new());
        match &case.workspace {
            Some(Workspace::Folder(folder)) => {
                ensure!(
                    folder.is_dir(),
                    "the workspace of case `{}` is a file; name a folder",
                    case.id
                );
                for (entry, name) in public_entries(&sieve, case, folder, &mut ignored)? {
                    let content = match entry.file_type() {
                        _ if sieve.is_replaced(&name) => Vec::new(),
                        kind if kind.is_symlink() => fs_err::read_link(entry.path())?
                            .into_os_string()
                            .into_encoded_bytes(),
                        kind if kind.is_file() => fs_err::read(entry.path())?,
                        _ => Vec::new(),
                    };
                    let is_executable = entry.metadata()?.permissions().mode() & 0o100 != 0;
                    files.push((
                        name.to_string_lossy().into_owned(),
                        Digest::of(content),
                        is_executable,
                    ));
                }
            }
            Some(Workspace::Repository { repo, rev }) => {
                let revision = format!("{rev}^{{tree}}");
                let found = git::run(git(
                    repo,
                    &[
                        "rev-parse",
                        "--verify",
                        "--quiet",
                        "--end-of-options",
                        &revision,
                    ],
                ));
                let found = found.map(|it| String::from_utf8_lossy(&it).trim().to_owned());
                tree = Some(found.ok().with_context(|| {
                    format!("case `{}`: {} is not the top of a git repository that has `{rev}`; fetch it, or correct the workspace", case.id, repo.display())
                })?);
            }
            None => {}
        }
        let digest = Digest::of_json(&(files, &tree, &case.setup));
        Ok(Self {
            digest,
            stored: Digest::of_json(&(digest, &sieve)),
            sieve,
            tree,
            ignored,
        })
    }

    /// The prepared workspace, which is made the first time that it is asked for.
    pub fn prepare(&self, store: &Store, sandbox: &Sandbox, case: &Case) -> Result<Base> {
        let shelf = store.root().join(SHELF);
        let base = Base {
            folder: shelf.join(self.stored.to_string()),
            may_overlay: case.evidence.is_none(),
        };
        fs_err::create_dir_all(&shelf)?;
        let turn = std::fs::File::create(base.folder.with_extension("lock"))?;
        turn.lock()?;
        if base.folder.is_dir() {
            return Ok(base);
        }
        let mut dir = RunDir::new(sandbox)?;
        dir.bring_programs(case.setup.as_deref().unwrap_or_default());
        dir.add_caches()?;
        self.fill(case, &dir.host(""))?;
        // A repository's files are all tracked, whatever it ignores.
        let force = if self.tree.is_some() { "-f" } else { "" };
        let start = format!(
            "git init -q --template= && mkdir .git/info && printf '%s\\n' {IGNORED} > .git/info/exclude && git add -A {force} && {COMMIT}"
        );
        run_step(
            &dir,
            &start,
            Network::Sealed,
            "cannot make the workspace a git repository",
        )?;
        if let Some(setup) = &case.setup {
            // Its own home, so that what it installs there is kept, and never reaches the user's.
            run_step(
                &dir,
                setup,
                Network::Host,
                &format!("the setup of case `{}` failed", case.id),
            )?;
            run_step(
                &dir,
                &format!("{ADOPT_NESTED}; git add -A && {COMMIT} --amend"),
                Network::Sealed,
                "cannot record the setup",
            )?;
        }
        let partial = Folder::new(&shelf, suite::atomic::PARTIAL)?;
        for part in [WORK, HOME] {
            scratch::copy(&dir.host(part), &partial.path().join(part))?;
        }
        base::share(partial.path(), &shelf)?;
        fs_err::rename(partial.path(), &base.folder)?;
        Ok(base)
    }

    /// Puts the files in the working folder under `root`.
    fn fill(&self, case: &Case, root: &Path) -> Result<()> {
        let work = root.join(WORK);
        match (&case.workspace, &self.tree) {
            (Some(Workspace::Repository { repo, .. }), Some(tree)) => {
                let command = git(
                    repo,
                    &["read-tree", "--reset", "-u", "--no-sparse-checkout", tree],
                );
                git::run(
                    command
                        .env("GIT_INDEX_FILE", root.join("index"))
                        .env("GIT_WORK_TREE", &work),
                )
                .with_context(|| format!("cannot check out the workspace of case `{}`", case.id))?;
                let mut dropped = Vec::new();
                let is_kept = |entry: &DirEntry| {
                    let name = entry.path().strip_prefix(&work).unwrap_or(entry.path());
                    let drops = self.sieve.drops(name, entry.path_is_symlink());
                    dropped.extend(drops.then(|| entry.path().to_owned()));
                    !drops && name != Path::new(".git")
                };
                WalkDir::new(&work)
                    .min_depth(1)
                    .into_iter()
                    .filter_entry(is_kept)
                    .for_each(drop);
                dropped.iter().try_for_each(|path| scratch::remove(path))?;
            }
            (Some(Workspace::Folder(folder)), _) => {
                for (entry, name) in public_entries(&self.sieve, case, folder, &mut Vec::new())? {
                    let (kind, target) = (entry.file_type(), work.join(name));
                    if kind.is_dir() {
                        fs_err::create_dir(target)?;
                    } else if kind.is_symlink() {
                        fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, target)?;
                    } else if kind.is_file() {
                        fs_err::copy(entry.path(), &target)?;
                        let writable = entry.metadata()?.permissions().mode() | 0o200;
                        fs_err::set_permissions(target, PermissionsExt::from_mode(writable))?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// git in the user's repository, and never in one above it.
fn git(repo: &Path, arguments: &[&str]) -> duct::Expression {
    let repo = real(repo);
    git::command(&repo, arguments)
        .env("GIT_CEILING_DIRECTORIES", repo.parent().unwrap_or(&repo))
        .env_remove("GIT_DIR")
}

/// What a run gets of a folder. An ignored file often holds a secret, as `.env` does.
fn public_entries(
    sieve: &Sieve,
    case: &Case,
    folder: &Path,
    ignored: &mut Vec<String>,
) -> Result<Vec<(DirEntry, PathBuf)>> {
    let folder = real(folder);

    let wanted = ignored::wanted(&folder, &case.include)?;
    let is_public = |entry: &DirEntry| {
        let path = entry.path();
        if entry.file_name() == ".git"
            || entry.file_name() == "__pycache__"
            || sieve.drops(
                path.strip_prefix(&folder).unwrap_or(path),
                entry.path_is_symlink(),
            )
        {
            return false;
        }
        ignored.extend(
            path.strip_prefix(&folder)
                .ok()
                .filter(|_| !wanted.contains(path))
                .map(|it| it.display().to_string()),
        );
        wanted.contains(path)
    };
    let entries = WalkDir::new(&folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_public);
    let named = |entry: walkdir::Result<DirEntry>| {
        let entry = entry.context("cannot read the workspace")?;
        let name = entry.path().strip_prefix(&folder)?.to_owned();
        Ok((entry, name))
    };
    entries.map(named).collect()
}

fn run_step(dir: &RunDir, script: &str, network: Network, failure: &str) -> Result<()> {
    let program = Program::shell(script);
    let output = dir.run(Launch {
        network,
        ..Launch::new(&program, Watch::new(STEP_TIME, &Cancel::default()))
    })?;
    ensure!(
        output.succeeded(),
        Outage(format!("{failure}; {}", describe(&output)))
    );
    Ok(())
}

/// Runs one of our own scripts, whose arguments are `$@`.
pub(crate) fn script(
    dir: &RunDir,
    text: &str,
    arguments: Vec<String>,
    stdin: &[u8],
) -> Result<Output> {
    let program = Program::shell(text)
        .with_arguments(["bash"])
        .with_arguments(arguments);
    let env: Vec<(String, OsString)> = vec![("HISTORY".to_owned(), dir.inside(HISTORY).into())];
    dir.run(Launch {
        env,
        stdin,
        ..Launch::new(&program, Watch::new(STEP_TIME, &Cancel::default()))
    })
}
