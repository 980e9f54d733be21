//! What a workspace loses on its way into a run: the suite's secrets, and its own copy of the
//! instructions, whose place each arm takes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use suite::paths::real;
use suite::{Artifacts, Role, Scope, Suite, Workspace, component};

/// Its paths are relative to the workspace.
#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Sieve {
    dropped: BTreeSet<PathBuf>,
    /// Files such as a README, which the instructions import and a build may need as well.
    imported: BTreeSet<PathBuf>,
    skills: BTreeSet<String>,
    is_project: bool,
    /// It is a revision of the project under test, which may have had other instructions.
    is_past: bool,
}

impl Sieve {
    pub fn of(suite: &Suite, workspace: &Workspace) -> Self {
        let (folder, layout) = (real(workspace.path()), &suite.layout);
        let inside = |path: &PathBuf| {
            let inner = path.strip_prefix(&folder).ok()?;
            (inner != Path::new("")).then(|| inner.to_owned())
        };
        let unshared = suite.unshared_paths();
        let from_here = &unshared[unshared.partition_point(|path| *path < folder)..];
        let secrets = from_here.iter().take_while(|it| it.starts_with(&folder));
        let is_project = layout.scope() == Scope::Project;
        let is_revision = matches!(workspace, Workspace::Repository { .. });
        let mut sieve = Self {
            dropped: secrets.chain(&suite.answers).filter_map(inside).collect(),
            imported: BTreeSet::new(),
            skills: suite.artifacts.skills().map(str::to_owned).collect(),
            is_project,
            is_past: is_project && is_revision && layout.root() == folder,
        };
        for component in suite
            .artifacts
            .components()
            .iter()
            .filter(|it| it.is_editable())
        {
            let places = match component.role {
                Role::Import if is_project => &mut sieve.imported,
                _ => &mut sieve.dropped,
            };
            places.extend(inside(&real(&layout.locate(&component.file))));
            places.extend(is_project.then(|| PathBuf::from(&component.path)));
        }
        sieve
    }

    pub fn drops(&self, path: &Path, is_link: bool) -> bool {
        let name = &path.to_string_lossy();
        let is_tested = || Artifacts::skill_of(name).is_some_and(|it| self.skills.contains(it));
        self.dropped.contains(path)
            || component::is_answer(name)
            || (component::is_instruction(name) && (self.is_past || is_tested()))
            || (is_link && self.is_project && component::is_agents_own(name))
    }

    /// Whether each arm brings its own text for this file, so that the workspace's is of no account.
    pub fn is_replaced(&self, path: &Path) -> bool {
        self.imported.contains(path)
    }
}
