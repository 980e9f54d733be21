//! The one way by which an imported or drafted case enters a suite.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};
use suite::{
    Case, CaseLine, CaseRecords, Digest, Hold, InputError, Store, Suite, Workspace, atomic, paths,
};
use unicode_normalization::UnicodeNormalization;

/// A case that is not in the suite yet.
#[derive(Debug, Clone, Default)]
pub struct Candidate {
    /// Where it was found, for a person.
    pub source: String,
    /// Its id is only a wish, and its paths are absolute.
    pub line: CaseLine,
    /// The files of its workspace: each one's name there, and where it is now.
    pub inputs: BTreeMap<PathBuf, PathBuf>,
    /// Assertions of its own, each as its sentence and its check.
    pub assertions: Vec<(String, Value)>,
}

impl Candidate {
    pub fn new(source: impl Into<String>, id: &str, prompt: &str) -> Self {
        let line = CaseLine {
            id: id.to_owned(),
            prompt: prompt.trim().to_owned(),
            ..CaseLine::default()
        };
        Self {
            source: source.into(),
            line,
            ..Self::default()
        }
    }

    /// Gives the workspace a file or folder, which must lie inside `root`: the evals may be a stranger's.
    pub(crate) fn add_input(&mut self, name: &Path, path: &Path, root: &Path) -> Result<()> {
        ensure!(path.exists(), "its input {} does not exist", path.display());
        let name = PathBuf::from_iter(
            name.components()
                .filter(|it| matches!(it, Component::Normal(_))),
        );
        for (inner, file) in paths::files(path) {
            ensure!(
                paths::real(&file).starts_with(paths::real(root)),
                "its input {} lies outside {}",
                file.display(),
                root.display()
            );
            self.inputs.insert(
                if path.is_dir() {
                    name.join(inner)
                } else {
                    name.clone()
                },
                file,
            );
        }
        Ok(())
    }
}

/// A word on one thing that was read.
#[derive(Debug, Clone, Serialize)]
pub struct Remark {
    pub source: String,
    pub reason: String,
}

/// What an import did.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub added: usize,
    /// The ids of the added cases, and how many of them are drafts.
    pub cases: Vec<String>,
    pub drafts: usize,
    /// The cases, and the parts of cases, that could not be carried over.
    pub skipped: Vec<Remark>,
    /// What was left out or changed without changing what is graded.
    pub notes: Vec<Remark>,
}

/// A suite that is held while cases are added to it.
pub struct Intake<'a> {
    pub suite: &'a Suite,
    pub store: Store,
    records: CaseRecords,
    /// In lower case, since ids name files.
    ids: HashSet<String>,
    /// The id of each case, by what it asks and expects.
    contents: HashMap<Digest, String>,
    pending: Vec<CaseLine>,
    outcome: Outcome,
    _hold: Hold,
}

/// The paths of a case that was imported before differ by its id, so they are left out.
fn content(line: &CaseLine) -> Digest {
    let repository = line
        .workspace
        .as_ref()
        .filter(|it| matches!(it, Workspace::Repository { .. }));
    let key = (
        &line.answer,
        &line.rubric,
        &line.triggers,
        &line.check,
        line.assertions.len(),
    );
    let has_files = line.workspace.is_some() || !line.assertions.is_empty();
    let origin = line.source.as_ref().filter(|_| has_files);
    Digest::of_json(&(&line.prompt, key, repository, &line.evidence, origin))
}

impl<'a> Intake<'a> {
    pub fn open(suite: &'a Suite) -> Result<Self> {
        let store = suite.store()?;
        let hold = store.hold("import")?;
        let records = CaseRecords::read(&suite.config.cases)?;
        let (mut ids, mut contents) = (HashSet::new(), HashMap::new());
        for (_, _, line) in records.cases()? {
            ids.insert(line.id.to_lowercase());
            contents.insert(content(&line), line.id);
        }
        Ok(Self {
            suite,
            store,
            records,
            ids,
            contents,
            pending: Vec::new(),
            outcome: Outcome::default(),
            _hold: hold,
        })
    }

    pub fn added(&self) -> usize {
        self.outcome.added
    }

    pub fn has(&self, id: &str) -> bool {
        self.ids.contains(&id.to_lowercase()) || self.suite.config.key_file(id).is_some()
    }

    pub fn skip(&mut self, source: &str, reason: impl ToString) {
        self.outcome.skipped.push(remark(source, reason));
    }

    pub fn note(&mut self, source: &str, reason: impl ToString) {
        self.outcome.notes.push(remark(source, reason));
    }

    /// The folder for a case's own files, as the cases file names it.
    pub(crate) fn folder_of(&self, id: &str) -> PathBuf {
        Path::new(Suite::CASE_FILES).join(id)
    }

    pub(crate) fn locate(&self, written: &Path) -> PathBuf {
        self.suite.config.cases.with_file_name(written)
    }

    /// The name in the suite of a skill that another tool's file names.
    pub(crate) fn skill(&self, name: &str) -> Option<String> {
        let bare = |name: &str| name.rsplit(':').next().unwrap_or(name).to_lowercase();
        let mut skills = self.suite.artifacts.skills();
        skills.find(|it| bare(it) == bare(name)).map(str::to_owned)
    }

    /// Adds a case, or lists why it was skipped.
    pub fn add(&mut self, candidate: Candidate) -> Result<()> {
        let Candidate {
            source,
            mut line,
            inputs,
            assertions,
        } = candidate;
        let stem = slug(&line.id);
        let mut ids =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        line.id = ids.find(|id| !self.has(id)).unwrap_or_default();
        let names =
            Vec::from_iter((1..=assertions.len()).map(|number| format!("{}-{number}", line.id)));
        line.assertions.extend(names.clone());
        let folder = self.folder_of(&line.id).join("workspace");
        let bare = line.clone();
        if !inputs.is_empty() {
            line.workspace = Some(Workspace::Folder(folder.clone()));
            line.source.get_or_insert(stem.clone());
        }
        if !assertions.is_empty() {
            line.source.get_or_insert(stem);
        }
        if let Some(twin) = self.contents.get(&content(&line)) {
            self.skip(&source, format!("the suite has it already, as `{twin}`"));
            return Ok(());
        }
        if let Err(error) = self.check(&bare) {
            let cause = error
                .downcast_ref::<InputError>()
                .map_or(format!("{error:#}"), |it| it.cause.clone());
            let has_no_key = cause.ends_with("has no key");
            self.skip(
                &source,
                if has_no_key {
                    "nothing in it can be graded"
                } else {
                    &cause
                },
            );
            return Ok(());
        }
        for (name, file) in inputs {
            let copy = self.locate(&folder.join(name));
            fs_err::create_dir_all(copy.parent().unwrap_or(&copy))?;
            fs_err::copy(file, copy)?;
        }
        if !assertions.is_empty() {
            let define = |(name, (says, check))| (name, json!({"says": says, "checks": [check]}));
            let file = json!({"version": 1, "assertions": Map::from_iter(names.into_iter().zip(assertions).map(define))});
            let path = self
                .suite
                .config
                .scorers
                .join(format!("case-{}.yaml", line.id));
            atomic::write_durable(&path, serde_json::to_string_pretty(&file)? + "\n")?;
        }
        self.ids.insert(line.id.to_lowercase());
        self.contents.insert(content(&line), line.id.clone());
        self.outcome.added += 1;
        self.outcome.drafts += usize::from(line.draft);
        self.outcome.cases.push(line.id.clone());
        self.pending.push(line);
        Ok(())
    }

    /// The case as the suite would read it.
    pub(crate) fn check(&self, line: &CaseLine) -> Result<Case> {
        self.suite.read_case(line)
    }

    /// Writes what has been added so far.
    pub fn save(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.records.append(&std::mem::take(&mut self.pending))?;
        self.records.save()
    }

    pub fn finish(mut self) -> Result<Outcome> {
        self.save()?;
        Ok(self.outcome)
    }
}

fn remark(source: &str, reason: impl ToString) -> Remark {
    Remark {
        source: source.to_owned(),
        reason: reason.to_string(),
    }
}

/// A name that can be a case's id.
fn slug(name: &str) -> String {
    let name = String::from_iter(name.nfc());
    let words = name.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
    let slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    match slug[..slug.floor_char_boundary(80)].trim_matches(['.', '-']) {
        "" => "case".to_owned(),
        slug => slug.to_owned(),
    }
}
