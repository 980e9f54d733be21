//! One checkout that moves from revision to revision, for trying many commits of a repository. Each
//! then costs only its changes, and one that gives no task leaves nothing in the store.

use std::path::Path;

use anyhow::{Context, Result};
use suite::{Case, git};

use super::{Base, IGNORED, Source};
use crate::sandbox::{HOME, WORK};
use crate::scratch::Folder;

pub(crate) struct Rolling(pub Folder);

/// git on the host, with none of the user's settings. It is only for a tree in which no program has
/// run, since a repository's own settings can name programs.
pub(crate) fn host_git(work: &Path, arguments: &[&str]) -> duct::Expression {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let settings = [
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_AUTHOR_NAME", "siftloop"),
        ("GIT_AUTHOR_EMAIL", "siftloop@localhost"),
        ("GIT_COMMITTER_NAME", "siftloop"),
        ("GIT_COMMITTER_EMAIL", "siftloop@localhost"),
    ];
    let variables = settings.map(|(name, value)| (name, value.into()));
    git::command(work, arguments).full_env(variables.into_iter().chain([("PATH", path)]))
}

impl Rolling {
    /// The case's workspace, as [`Source::prepare`] would make it. None unless it is a revision with no `setup`.
    pub fn move_to(&self, source: &Source, case: &Case) -> Result<Option<Base>> {
        if source.tree.is_none() || case.setup.is_some() {
            return Ok(None);
        }
        let (root, work) = (self.0.path(), self.0.path().join(WORK));
        let git = |arguments: &[&str]| {
            git::run(host_git(&work, arguments))
                .context("cannot make the workspace a git repository")
        };
        let (info, branches) = (work.join(".git/info"), work.join(".git/refs/heads"));
        if !info.exists() {
            fs_err::create_dir_all(&work)?;
            fs_err::create_dir_all(root.join(HOME))?;
            git(&["init", "-q", "--template="])?;
            fs_err::create_dir(&info)?;
            fs_err::write(info.join("exclude"), IGNORED.replace(' ', "\n") + "\n")?;
        }
        source.fill(case, root)?;
        git(&["add", "-A", "-f"])?;
        let mut commit = vec![
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
            "commit",
            "-q",
            "--allow-empty",
        ];
        commit.extend(["-m", "The task starts here"]);
        commit.extend(fs_err::read_dir(branches)?.next().map(|_| "--amend"));
        git(&commit)?;
        Ok(Some(Base {
            folder: root.to_owned(),
            may_overlay: false,
        }))
    }
}
