//! The search of one file for what should not be committed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use suite::{Digest, Suite};

use crate::leaks::leak::{self, Kind, Leak};
use crate::leaks::matcher::{Matcher, through_encodings};
use crate::leaks::{Masks, answers, secrets};

/// A larger file is reported and not searched.
pub const MAX_BYTES: u64 = 64 * suite::text::MIB;
pub const IGNORE_FILE: &str = ".leakscanignore";
pub const MARKER: &str = "leak-scan: allow";
/// Files as small as this are the same by chance.
const SMALLEST_COPY: u64 = 32;
/// Searches files for what should not be committed.
pub struct Scanner {
    answers: Matcher,
    /// The files and folders in which answers belong.
    dataset: HashSet<PathBuf>,
    evidence: HashSet<PathBuf>,
    /// The evidence files by size, to recognise a copy under another name.
    sizes: HashMap<u64, SameSize>,
    ignored: Gitignore,
    masks: Vec<&'static dyn Masks>,
}

#[derive(Default)]
struct SameSize {
    paths: Vec<PathBuf>,
    /// Read only once a scanned file has their size.
    digests: OnceLock<HashSet<Digest>>,
}

impl SameSize {
    fn has(&self, content: &[u8]) -> bool {
        let read = || {
            self.paths
                .iter()
                .flat_map(fs_err::read)
                .map(Digest::of)
                .collect()
        };
        self.digests
            .get_or_init(read)
            .contains(&Digest::of(content))
    }
}

impl Scanner {
    /// Without a suite there are no answers to look for. `root` holds the ignore file.
    pub fn new(suite: Option<&Suite>, root: &Path, registry: &suite::Registry) -> Result<Self> {
        let masks = Vec::from_iter(registry.all::<&dyn Masks>().copied());
        let answers = suite.into_iter().flat_map(|suite| {
            masks
                .iter()
                .flat_map(|it| it.expected(suite))
                .chain(answers::telling_answers(suite))
        });
        let cases = suite.iter().flat_map(|suite| &suite.cases);
        let evidence: HashSet<PathBuf> = cases.filter_map(|case| case.evidence.clone()).collect();
        let mut sizes: HashMap<u64, SameSize> = HashMap::new();
        for path in &evidence {
            for (_, path) in suite::paths::files(path) {
                let size = fs_err::metadata(&path)?.len();
                sizes.entry(size).or_default().paths.push(path);
            }
        }
        Ok(Self {
            answers: Matcher::new(answers)?,
            dataset: suite.map(dataset).unwrap_or_default(),
            evidence,
            sizes,
            ignored: read_ignored(root)?,
            masks,
        })
    }

    /// A case's evidence is where it belongs, whatever it holds, and need not be read.
    pub fn skips(&self, path: &Path) -> bool {
        is_within(&self.evidence, path)
    }

    /// `content` is `None` for a file over the limit. The path is absolute.
    pub fn scan(&self, path: &Path, content: Option<&[u8]>) -> Vec<Leak> {
        let is_ignored = path.starts_with(self.ignored.path())
            && self
                .ignored
                .matched_path_or_any_parents(path, false)
                .is_ignore();
        let secrets_only = is_ignored || is_within(&self.dataset, path);
        if !secrets_only && let Some(what) = self.as_evidence(path, content) {
            let (kind, masked) = (Kind::EvidenceFile, String::new());
            return vec![Leak {
                kind,
                what,
                line: 0,
                masked,
            }];
        }
        let text = suite::text::decode(content.unwrap_or_default());
        let find = |text: &str| match secrets_only {
            true => secrets::find(text),
            false => [secrets::find(text), self.answers.find(text)].concat(),
        };
        let mut hits = through_encodings(&text, &find);
        // A short word turns up by chance in a picture or a program.
        let is_binary = text.contains('\u{fffd}') && text.contains('\0');
        hits.retain(|hit| !is_binary || hit.span.len() >= 8);
        let mut leaks = leak::leaks(&text, hits);
        let allowed = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.contains(MARKER));
        let allowed: HashSet<usize> = allowed.map(|(number, _)| number).collect();
        leaks.retain(|leak| !allowed.contains(&leak.line));
        leaks
    }

    fn as_evidence(&self, path: &Path, content: Option<&[u8]>) -> Option<&'static str> {
        let Some(content) = content else {
            return Some("over 64 MiB, and not searched");
        };
        let size = content.len() as u64;
        let twins = self.sizes.get(&size).filter(|_| size >= SMALLEST_COPY);
        if twins.is_some_and(|twins| twins.has(content)) {
            return Some("a copy of a case's");
        }
        self.masks
            .iter()
            .find_map(|masks| masks.evidence_format(path, content))
    }
}

fn read_ignored(root: &Path) -> Result<Gitignore> {
    let (file, mut patterns) = (root.join(IGNORE_FILE), GitignoreBuilder::new(root));
    if file.exists() {
        for line in suite::text::read(&file, suite::text::MIB)?.lines() {
            (patterns.add_line(None, line))
                .with_context(|| format!("correct {}", file.display()))?;
        }
    }
    Ok(patterns.build()?)
}

fn is_within(places: &HashSet<PathBuf>, path: &Path) -> bool {
    path.ancestors().any(|folder| places.contains(folder))
}

fn dataset(suite: &Suite) -> HashSet<PathBuf> {
    let config = &suite.config;
    let mut places = HashSet::from([
        config.cases.clone(),
        config.scorers.clone(),
        suite.lock_path(),
    ]);
    for case in &suite.cases {
        places.extend(
            suite
                .key_path(case)
                .into_iter()
                .chain(case.reference.clone())
                .chain(case.hidden.clone()),
        );
    }
    // Keys and cases may lie loose beside the instructions, which are no part of the dataset.
    let is_apart =
        |folder: &&Path| !suite.root.starts_with(folder) && !config.artifacts.starts_with(folder);
    let folders = [config.keys.as_path()]
        .into_iter()
        .chain(config.cases.parent());
    places.extend(folders.filter(is_apart).map(Path::to_owned));
    places
}
