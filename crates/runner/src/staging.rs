//! Puts an arm's instructions where the user's own agent would find them, and takes them away again
//! before the agent's work is looked at.

use std::path::{Path, PathBuf};

use anyhow::Result;
use suite::{Artifacts, Scope, component};

use crate::harness::Agent;
use crate::sandbox::{RunDir, WORK};
use crate::scratch;

/// The part of an arm that belongs in the run's home.
pub(crate) fn personal(artifacts: &Artifacts, scope: Scope) -> Artifacts {
    match scope {
        Scope::Personal | Scope::Skill => artifacts.clone(),
        // A project that only ships skills is tested as its users install them.
        Scope::Project => artifacts.without(|path| !path.starts_with("skills/")),
        Scope::Plugin | Scope::Prompt => Artifacts::default(),
    }
}

/// A project's instructions in a working folder.
pub(crate) struct Laid {
    artifacts: Artifacts,
    entries: Vec<String>,
}

impl Laid {
    /// Lays the files of a project over the workspace. Other instructions have no place there.
    pub fn new(
        dir: &RunDir,
        agent: &dyn Agent,
        artifacts: &Artifacts,
        scope: Scope,
    ) -> Result<Self> {
        let artifacts = match scope {
            Scope::Project => agent.to_lay(artifacts),
            _ => Artifacts::default(),
        };
        let (work, mut entries) = (dir.host(WORK), Vec::new());
        let editable = std::collections::HashSet::<&str>::from_iter(artifacts.editable());
        for entry in artifacts.files().keys() {
            let (path, is_link) = Artifacts::place_of(entry);
            // An imported `package.json` is the workspace's own, at the revision that the case names.
            let is_ours = is_link
                || editable.contains(path)
                || path.starts_with('.')
                || path.starts_with("skills/")
                || path.starts_with("opencode.json")
                || component::is_agents_own(path);
            if is_ours || dir.in_work(path).is_none() {
                clear(&work, Path::new(path))?;
                artifacts.write_entry(entry, &work)?;
                entries.push(entry.clone());
            }
        }
        drop(editable);
        if matches!(scope, Scope::Project | Scope::Plugin) && dir.in_work(".git").is_none() {
            // Agents look for more instructions in every folder up to the top of a repository.
            ["objects", "refs"]
                .iter()
                .try_for_each(|it| fs_err::create_dir_all(work.join(".git").join(it)))?;
            fs_err::write(work.join(".git/HEAD"), "ref: refs/heads/main\n")?;
            fs_err::write(work.join(GIT_CONFIG), "")?;
        }
        hide_from_git(dir, &entries)?;
        Ok(Self { artifacts, entries })
    }

    /// Puts back what the workspace had, except where the agent has changed a file.
    pub fn lift(&self, dir: &RunDir, base: Option<&Path>) -> Result<()> {
        let work = dir.host(WORK);
        for entry in &self.entries {
            let path = Path::new(Artifacts::place_of(entry).0);
            if linked_folder(&work, path).is_some() || !self.artifacts.is_entry_in(entry, &work) {
                continue;
            }
            // The agent may have taken our right to do so; the file then counts as its work.
            if std::fs::remove_file(work.join(path)).is_err() {
                continue;
            }
            let before =
                base.filter(|base| !dir.is_overlay() && linked_folder(base, path).is_none());
            if let Some(before) = before
                .map(|it| it.join(path))
                .filter(|it| it.symlink_metadata().is_ok())
            {
                scratch::copy(&before, &work.join(path))?;
            }
        }
        Ok(())
    }
}

const GIT_CONFIG: &str = ".git/config";
const HIDDEN: &str = ".git/siftloop-exclude";

/// Keeps the instructions and the evidence out of the agent's commits. Claude Code also takes no skill
/// from a folder that git ignores. Search tools would skip what `info/exclude` names, but not this.
fn hide_from_git(dir: &RunDir, entries: &[String]) -> Result<()> {
    let work = dir.host(WORK);
    let paths = entries.iter().map(|it| Artifacts::place_of(it).0);
    let paths = paths.chain(dir.has_evidence().then_some("evidence"));
    let lines = String::from_iter(paths.map(|path| format!("/{path}\n")));
    let Some(config) = dir
        .in_work(GIT_CONFIG)
        .filter(|it| !lines.is_empty() && it.is_file())
    else {
        return Ok(());
    };
    let list = serde_json::to_string(&dir.inside(WORK).join(HIDDEN))?;
    let config = format!(
        "{}\n[core]\nexcludesFile = {list}\n",
        fs_err::read_to_string(config)?
    );
    for (path, text) in [(HIDDEN, lines), (GIT_CONFIG, config)] {
        clear(&work, Path::new(path))?;
        suite::atomic::write(&work.join(path), text)?;
    }
    Ok(())
}

/// The first link among the folders above `path`, through which nothing may be written.
fn linked_folder(root: &Path, path: &Path) -> Option<PathBuf> {
    let above = path.ancestors().skip(1).filter(|it| *it != Path::new(""));
    above
        .map(|it| root.join(it))
        .filter(|it| it.is_symlink())
        .last()
}

fn clear(root: &Path, path: &Path) -> Result<()> {
    let obstacle = linked_folder(root, path).unwrap_or(root.join(path));
    Ok(scratch::remove(&obstacle)?)
}
