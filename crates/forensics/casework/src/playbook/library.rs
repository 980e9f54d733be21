//! A folder of playbooks, and the file that they share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result};
use regex::Regex;
use suite::text;

use crate::playbook::{Playbook, pattern};

pub const MAX_BYTES: u64 = 64 << 10;
const SHARED: &str = "shared/common.md";

static VARIABLE_ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\| *`(\w+)` *\| *(.*?) *\|[ \t]*$"));

pub struct Library {
    /// None for the playbooks that are built in.
    pub folder: Option<PathBuf>,
    /// Sorted by name.
    pub playbooks: Vec<Playbook>,
    pub shared: String,
    /// Every playbook that a step may pivot to: these, and the shipped ones if these add to them.
    pub names: BTreeSet<String>,
    /// The places of the playbooks that have each long sentence.
    sentences: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Library {
    pub fn shipped() -> Self {
        let folder = pack::forge::PROTOCOL_SIFT
            .get_dir("playbooks")
            .expect("the playbooks are built in");
        let files = folder.files().filter_map(|file| {
            Some(Playbook::parse(
                name_of(file.path())?,
                text::decode(file.contents()),
            ))
        });
        let mut playbooks: Vec<_> = files.collect();
        playbooks.sort_by(|a, b| a.name.cmp(&b.name));
        let shared = folder
            .get_file(folder.path().join(SHARED))
            .expect("the shared file is built in");
        Self {
            folder: None,
            names: playbooks.iter().map(|one| one.name.clone()).collect(),
            playbooks,
            shared: text::decode(shared.contents()),
            sentences: OnceLock::new(),
        }
    }

    /// A folder without a shared file of its own uses the shipped one, and may pivot to the shipped
    /// playbooks.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut library = Self::empty(folder);
        if folder.join(SHARED).exists() {
            library.shared = text::read_exact(&folder.join(SHARED), MAX_BYTES)?;
            library.names.clear();
        }
        for entry in fs_err::read_dir(folder)? {
            let path = entry?.path();
            if let Some(name) = name_of(&path).filter(|_| path.is_file()) {
                library.names.insert(name.to_owned());
                library
                    .playbooks
                    .push(Playbook::parse(name, text::read_exact(&path, MAX_BYTES)?));
            }
        }
        library.playbooks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(library)
    }

    pub fn empty(folder: &Path) -> Self {
        Self {
            folder: Some(folder.to_owned()),
            playbooks: Vec::new(),
            ..Self::shipped()
        }
    }

    pub fn get(&self, name: &str) -> Result<&Playbook> {
        let found = self.playbooks.iter().find(|playbook| playbook.name == name);
        found.with_context(|| {
            format!("there is no playbook `{name}`; `siftloop playbook list` names them")
        })
    }

    /// The names of the playbooks that have this long sentence.
    pub fn holders_of(&self, sentence: &str) -> impl Iterator<Item = &str> {
        let sentences = self.sentences.get_or_init(|| {
            let mut sentences: HashMap<_, Vec<_>> = HashMap::new();
            for (place, playbook) in self.playbooks.iter().enumerate() {
                for (sentence, _) in playbook.long_sentences() {
                    sentences
                        .entry(sentence.to_owned())
                        .or_default()
                        .push(place);
                }
            }
            sentences
        });
        let places = sentences.get(sentence).into_iter().flatten();
        places.map(|place| self.playbooks[*place].name.as_str())
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.folder
            .clone()
            .unwrap_or_default()
            .join(format!("{name}.md"))
    }

    /// The variables that a playbook may use, each with what it holds.
    pub fn variables<'a>(&'a self, playbook: &'a Playbook) -> BTreeMap<&'a str, &'a str> {
        let shared = VARIABLE_ROW
            .captures_iter(&self.shared)
            .map(|row| row.extract().1)
            .map(|[name, meaning]| (name, meaning));
        let own = playbook.front.iter().flat_map(|front| &front.variables);
        shared
            .chain(own.map(|(name, meaning)| (name.as_str(), meaning.as_str())))
            .collect()
    }
}

/// The name of the playbook in this file, unless it is no playbook's file.
pub fn name_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(".md")?;
    (!name.starts_with('.') && name != "README").then_some(name)
}
