//! A suite, read and checked whole, so that every fault shows before anything is spent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use rayon::prelude::*;

use crate::config::Limits;
use crate::{
    Artifacts, Case, Config, Layout, Lock, Registry, Split, Store, cases_file, config_file, copies,
    paths, split,
};

#[derive(Debug, Clone)]
pub struct Suite {
    /// `siftloop.yaml`, and the folder that holds it.
    pub file: PathBuf,
    pub root: PathBuf,
    pub config: Config,
    pub cases: Vec<Case>,
    pub layout: Layout,
    /// The working artifacts, as they were when the suite was read.
    pub artifacts: Artifacts,
    /// What lies among them and reaches no run.
    pub left_out: Vec<crate::LeftOut>,
    /// The answers that skills keep for their own tests.
    pub answers: Vec<PathBuf>,
    /// The lock on disk, which may no longer match the cases.
    pub lock: Option<Lock>,
    /// What was put right while the suite was read.
    pub warnings: Vec<String>,
    pub registry: Registry,
    by_id: HashMap<String, usize>,
    unshared: OnceLock<Vec<PathBuf>>,
}

impl Suite {
    /// The folder, beside the cases file, for the inputs and patches of imported cases.
    pub const CASE_FILES: &str = "case-files";
    pub fn load(file: &Path, registry: &Registry) -> Result<Self> {
        let (file, config) = Self::load_config(file, registry)?;
        let lock = Lock::read(&config.lock_path())?;
        let mut cases = cases_file::read(&config, registry)?;
        let warnings = copies::join(
            &mut cases,
            lock.as_ref(),
            &file.with_file_name(Store::FOLDER),
        )?;
        split::assign(&config.cases, &mut cases, lock.as_ref(), registry)?;
        let mut suite = Self::assemble(file, config, cases, lock, registry)?;
        if suite.artifacts.components().is_empty() {
            anyhow::bail!(config_file::no_instructions(&suite.file, &suite.config));
        }
        suite.warnings = warnings;
        Ok(suite)
    }

    /// For a machine that only runs the agent: no keys, and only the cases whose files it has.
    pub fn load_for_worker(file: &Path, registry: &Registry) -> Result<Self> {
        let (file, config) = Self::load_config(file, registry)?;
        let cases = cases_file::read_for_worker(&config)?;
        Self::assemble(file, config, cases, None, registry)
    }

    /// A suite that has no files of its own, with its store in `folder`.
    pub fn in_memory(
        folder: &Path,
        mut config: Config,
        cases: Vec<Case>,
        registry: &Registry,
    ) -> Result<Self> {
        config_file::anchor_paths(&mut config, folder);
        Self::assemble(folder.join("siftloop.yaml"), config, cases, None, registry)
    }

    fn assemble(
        file: PathBuf,
        config: Config,
        cases: Vec<Case>,
        lock: Option<Lock>,
        registry: &Registry,
    ) -> Result<Self> {
        let root = file.parent().unwrap_or(Path::new("/")).to_owned();
        let by_id = cases
            .iter()
            .enumerate()
            .map(|(index, case)| (case.id.clone(), index))
            .collect();
        let layout = Layout::of(&config.artifacts)?;
        let mut suite = Self {
            file,
            root,
            config,
            cases,
            layout,
            artifacts: Artifacts::default(),
            left_out: Vec::new(),
            answers: Vec::new(),
            lock,
            warnings: Vec::new(),
            registry: registry.clone(),
            by_id,
            unshared: OnceLock::new(),
        };
        let found = suite
            .layout
            .find(suite.unshared_paths(), &suite.workspaces())?;
        (suite.artifacts, suite.left_out, suite.answers) =
            (found.artifacts, found.left_out, found.answers);
        Ok(suite)
    }

    /// The config alone, with its file's absolute path, for commands that need no cases.
    pub fn load_config(file: &Path, registry: &Registry) -> Result<(PathBuf, Config)> {
        config_file::read(file, registry)
    }

    /// The working artifacts as they are on disk now.
    pub fn read_artifacts(&self) -> Result<Artifacts> {
        Ok(self
            .layout
            .find(self.unshared_paths(), &self.workspaces())?
            .artifacts)
    }

    /// The cases' workspaces, with their links resolved. One that lies inside the project is a
    /// fixture, whose instructions are not the project's.
    pub(crate) fn workspaces(&self) -> Vec<PathBuf> {
        let workspaces = self.cases.iter().filter_map(|case| case.workspace.as_ref());
        let folders = std::collections::BTreeSet::from_iter(workspaces.map(crate::Workspace::path));
        folders.into_iter().map(paths::real).collect()
    }

    /// What is never copied along with instructions or a workspace: the private paths and all
    /// evidence. Their links are resolved, and they are sorted.
    pub fn unshared_paths(&self) -> &[PathBuf] {
        self.unshared.get_or_init(|| {
            let mut all = self.private_paths();
            all.extend(self.cases.iter().filter_map(|case| case.evidence.clone()));
            all.par_iter_mut()
                .for_each(|path| *path = paths::real(path));
            all.sort();
            all
        })
    }

    /// What neither agent nor rewriter may ever see.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let config = &self.config;
        let mut paths = vec![
            self.file.clone(),
            config.cases.clone(),
            config.keys.clone(),
            config.scorers.clone(),
            config.ledger.clone(),
            self.lock_path(),
            self.store_path(),
        ];
        paths.extend(config.leave_out.iter().cloned());
        // As one folder, so that a further import changes no stored workspace.
        let imported = config.cases.with_file_name(Self::CASE_FILES);
        let solutions = self
            .cases
            .iter()
            .flat_map(|case| case.reference.iter().chain(&case.hidden));
        paths.extend(solutions.filter(|it| !it.starts_with(&imported)).cloned());
        paths.push(imported);
        // A forged suite's manifest hints at the verdicts. A skill's own file of that name does not.
        let manifest = config.cases.with_file_name("manifest.json");
        paths.extend((manifest.parent() != Some(&config.artifacts)).then_some(manifest));
        // Keys may lie loose in a folder that also holds the instructions or the evidence.
        if self.root.starts_with(&config.keys) || config.artifacts.starts_with(&config.keys) {
            paths.extend(
                self.cases
                    .iter()
                    .flat_map(|case| cases_file::key_files(config, &case.id)),
            );
        }
        paths
    }

    pub fn case(&self, id: &str) -> Option<&Case> {
        self.index_of(id).map(|index| &self.cases[index])
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub fn split(&self, split: Split) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.split == split)
    }

    /// A case's own limits, with the suite's where it leaves one out.
    pub fn limits_of(&self, case: &Case) -> Limits {
        let mut own = case.limits.unwrap_or_default();
        // The first reply is the choice of a skill.
        own.turns = own.turns.or(case.tests_only_triggers().then_some(1));
        own.or(self.config.limits)
    }

    /// Checks a case that is not in the cases file yet.
    pub fn read_case(&self, line: &crate::CaseLine) -> Result<Case> {
        cases_file::read_case(
            &self.config,
            &self.registry,
            1,
            &serde_json::to_string(line)?,
            line.clone(),
        )
    }

    pub fn has_rubrics(&self) -> bool {
        self.cases.iter().any(|case| !case.key.rubric.is_empty())
    }

    /// The grader, if it has rubrics to judge and that costs money.
    pub fn paid_grader(&self) -> Option<&crate::AgentSpec> {
        self.config
            .effective_grader()
            .filter(|spec| spec.is_paid() && self.has_rubrics())
    }

    /// How the cases differ from the lock on disk, a line for each.
    pub fn changes_since_lock(&self) -> Vec<String> {
        let changes = |lock: &Lock| lock.changes(&Lock::of(&self.cases));
        self.lock.as_ref().map(changes).unwrap_or_default()
    }

    /// The file that holds a case's key, if it has one.
    pub fn key_path(&self, case: &Case) -> Option<PathBuf> {
        self.config.key_file(&case.id)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.config.lock_path()
    }

    pub fn store_path(&self) -> PathBuf {
        self.root.join(Store::FOLDER)
    }

    pub fn store(&self) -> Result<Store> {
        Store::open(&self.store_path())
    }
}
