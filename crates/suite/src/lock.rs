//! The lock: keys and split, frozen before any optimising.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::{Case, Digest, Split, atomic, git, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    version: u32,
    cases: BTreeMap<String, Frozen>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Frozen {
    split: Split,
    /// The key, and all else in the case's line that decides a score or a test.
    key: Digest,
}

impl Lock {
    const FORMAT: u32 = 1;

    pub fn of(cases: &[Case]) -> Self {
        let freeze = |case: &Case| {
            let key = Digest::of_json(&(
                &case.key,
                &case.prompt,
                &case.check,
                &case.tests,
                &case.assertions,
                case.unit(),
                case.guard,
            ));
            (
                case.id.clone(),
                Frozen {
                    split: case.split,
                    key,
                },
            )
        };
        Self {
            version: Self::FORMAT,
            cases: cases.iter().map(freeze).collect(),
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let lock: Self =
            text::read_data(path, 256 * text::MIB).map_err(|error| {
                match text::read(path, 256 * text::MIB).is_ok_and(|it| git::has_conflict(&it)) {
                    true => anyhow!(
                        "git has left a conflict in {}; run `siftloop ledger merge`",
                        path.display()
                    ),
                    false => error,
                }
            })?;
        ensure!(
            lock.version == Self::FORMAT,
            "{} has format {}; upgrade siftloop to read it",
            path.display(),
            lock.version
        );
        Ok(Some(lock))
    }

    /// Resolves and stages a conflict that git has in the file, and says whether there was one. The
    /// result has the cases of both sides, and one that either side trained on is a train case.
    pub fn resolve(path: &Path) -> Result<bool> {
        let path = std::path::absolute(path)?;
        let (dir, name) = path
            .parent()
            .zip(path.file_name())
            .context("the lock is no file")?;
        let name = name.to_string_lossy();
        let (Ok(ours), Ok(theirs)) = (git::file(dir, ":2", &name), git::file(dir, ":3", &name))
        else {
            return Ok(false);
        };
        let parse = |bytes: &[u8]| text::parse_json::<Self>(&path, 1, &text::decode(bytes));
        let mut merged = parse(&ours)?;
        for (id, theirs) in parse(&theirs)?.cases {
            let is_trained_on = theirs.split == Split::Train;
            let frozen = merged.cases.entry(id).or_insert(theirs);
            if is_trained_on {
                frozen.split = Split::Train;
            }
        }
        merged.write(&path)?;
        git::output(dir, &["--literal-pathspecs", "add", "--", &name])?;
        Ok(true)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        atomic::write_durable(path, serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    pub fn split_of(&self, case: &str) -> Option<Split> {
        self.cases.get(case).map(|frozen| frozen.split)
    }

    /// How `now` differs from this lock, a line for each case.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let change = |(id, was): (&String, &Frozen)| match now.cases.get(id) {
            None => Some(format!("{id} was removed")),
            Some(is) if is.split != was.split => Some(format!("{id} moved to {}", is.split)),
            Some(is) if is.key != was.key => Some(format!("{id} has another key or task")),
            Some(_) => None,
        };
        let added = now
            .cases
            .keys()
            .filter(|id| !self.cases.contains_key(*id))
            .map(|id| format!("{id} was added"));
        self.cases.iter().filter_map(change).chain(added).collect()
    }
}
