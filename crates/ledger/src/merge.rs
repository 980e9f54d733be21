//! Joining the ledgers of several branches. No row changes, so every signature still holds.
//!
//! The result has the rows of all sides, and after them a merge row that follows each side's last.
//! Only what verifies on its own is merged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use suite::atomic::{self, Staged};
use suite::{git, text};

use crate::head::Head;
use crate::order::Rank;
use crate::row::{self, Line, Merge};
use crate::signers::{self, Signers};
use crate::verify::{Depth, Signer, is_started, scan};
use crate::{ATTRIBUTES, ATTRIBUTES_FILE, HEAD_FILE, Ledger, ROWS_FILE, SIGNERS_FILE, key};

const FILES: [&str; 4] = [ROWS_FILE, HEAD_FILE, SIGNERS_FILE, ATTRIBUTES_FILE];

/// What a merge made.
#[derive(Debug, Serialize)]
pub struct Merged {
    pub rows: u64,
    /// How many of them our side lacked, without the rows that the merge itself signed.
    pub added: usize,
    /// The number of the merge row. There is none if one side held all the rows.
    pub merge_row: Option<u64>,
}

/// One verified ledger.
struct Side {
    lines: BTreeMap<Rank, Vec<u8>>,
    head: Vec<u8>,
    /// The keys that signed a row or the head.
    signers: Vec<Signer>,
}

impl Side {
    fn read(dir: &Path, name: &str) -> Result<Self> {
        let mut lines = BTreeMap::new();
        let verification = scan(dir, Depth::Thorough, &mut |line, place| {
            lines.insert(place.rank, line.bytes.to_vec());
            Ok(())
        });
        let mut verification = verification.with_context(|| format!("cannot read {name}"))?;
        if let Some(fault) = verification.fault {
            bail!(
                "{name} does not verify, so nothing was merged: {fault}\n  remedy: restore the ledger on that branch from its history, and merge again"
            );
        }
        verification
            .signers
            .retain(|it| it.rows > 0 || it.signed_head);
        Ok(Self {
            lines,
            head: fs_err::read(dir.join(HEAD_FILE))?,
            signers: verification.signers,
        })
    }

    /// The side whose files git holds under the first of these commits or stages that has each.
    fn from_git(dir: &Path, sources: &[&str], name: &str) -> Result<Option<Self>> {
        let copy = tempfile::tempdir()?;
        for file in FILES {
            if let Some(bytes) = sources.iter().find_map(|it| git::file(dir, it, file).ok()) {
                // No row holds a carriage return, so a line end that was converted can be put back.
                fs_err::write(copy.path().join(file), text::decode(&bytes))?;
            }
        }
        (is_started(copy.path()).then(|| Self::read(copy.path(), name))).transpose()
    }

    fn at(dir: &Path, revision: &str) -> Result<Option<Self>> {
        let commit = crate::anchor::commit(dir, revision)?;
        Self::from_git(dir, &[&commit], &format!("the ledger at {revision}"))
    }

    fn last(&self) -> Option<Rank> {
        self.lines.keys().next_back().copied()
    }
}

/// Our side first, then the other side of the merge that is under way, then the named revisions.
fn sides(dir: &Path, revisions: &[String]) -> Result<Vec<Side>> {
    let unmerged = git::output(
        dir,
        &[&["ls-files", "--unmerged", "--"][..], &FILES].concat(),
    )
    .context("the ledger's two sides come from git")?;
    let mut sides = Vec::new();
    let is_merging = crate::anchor::commit(dir, "MERGE_HEAD").is_ok();
    if !unmerged.is_empty() && !is_merging {
        // A rebase, a cherry-pick or a stash. A file that git could merge has only stage 0.
        for (stage, name) in [(":2", "our side"), (":3", "their side")] {
            sides.extend(Side::from_git(
                dir,
                &[stage, ":0"],
                &format!("{name} of the ledger"),
            )?);
        }
    } else {
        ensure!(
            is_merging || !revisions.is_empty(),
            "the ledger has no conflict, and no merge is under way; run this when git reports one, or name a revision whose rows to add"
        );
        sides.extend(Side::at(dir, "HEAD")?);
        if is_merging {
            sides.extend(Side::at(dir, "MERGE_HEAD")?);
        }
    }
    for revision in revisions {
        let side = Side::at(dir, revision)?;
        sides.push(side.with_context(|| format!("`{revision}` holds no ledger here"))?);
    }
    // The working files may hold rows that were never committed, or an earlier run's merge.
    match Side::read(dir, "the ledger in the working folder") {
        Ok(working) => sides.push(working),
        Err(error) if has_rows_of_its_own(dir, &sides) => return Err(error),
        Err(_) => {}
    }
    Ok(sides)
}

/// Whether the working file holds a signed row, other than a merge row, that no side has.
fn has_rows_of_its_own(dir: &Path, sides: &[Side]) -> bool {
    let known = BTreeSet::from_iter(
        sides
            .iter()
            .flat_map(|it| it.lines.keys().map(|rank| rank.1)),
    );
    let is_own = |line: Line| {
        !known.contains(&line.hash()) && !line.is_merge() && line.check_signature().is_ok()
    };
    let text = text::decode(&std::fs::read(dir.join(ROWS_FILE)).unwrap_or_default());
    text.lines()
        .any(|line| Line::split(line.as_bytes()).is_ok_and(is_own))
}

/// The last rows that a merge row has to follow, and the head of a side that ends in one of them.
fn ends(sides: &[Side]) -> (BTreeSet<Rank>, &[u8]) {
    let is_ahead = |side: &&Side| {
        let holds_more = |other: &Side| {
            other.last() > side.last() && side.last().is_none_or(|it| other.lines.contains_key(&it))
        };
        !sides.iter().any(holds_more)
    };
    let ahead = Vec::from_iter(sides.iter().filter(is_ahead));
    let head = ahead.last().map_or(&[][..], |side| &side.head);
    (ahead.into_iter().filter_map(Side::last).collect(), head)
}

/// A list in the working folder as git merged it, with both sides of any conflict and each line once.
fn both_sides(file: &Path, more: &str) -> String {
    let text = text::decode(&std::fs::read(file).unwrap_or_default());
    let is_mark = |line: &str| {
        ["<", "|", "=", ">"]
            .iter()
            .any(|it| line.starts_with(&it.repeat(7)))
    };
    let mut seen = BTreeSet::new();
    let lines = text.lines().chain(more.lines());
    let kept = lines.filter(|line| !is_mark(line) && (line.is_empty() || seen.insert(*line)));
    kept.flat_map(|line| [line, "\n"]).collect()
}

impl Ledger {
    /// Joins the sides of a conflict in git, and the ledgers at `revisions`, and stages the result.
    /// With `join_as`, a user who is no signer becomes one under that name.
    pub fn merge(&self, revisions: &[String], join_as: Option<&str>) -> Result<Merged> {
        let (dir, _lock) = (self.dir(), self.write_lock()?);
        let sides = sides(dir, revisions)?;
        ensure!(
            !sides.is_empty(),
            "no side has a ledger in {}",
            dir.display()
        );
        let (ends, head) = ends(&sides);
        let lines = BTreeMap::from_iter(sides.iter().flat_map(|side| &side.lines));
        let (mut rows, mut last, mut head) = (Vec::new(), Head::default(), head.to_vec());
        for line in lines.values() {
            last = last.after(line);
            rows.extend(line.iter().chain(b"\n"));
        }

        let mut list = both_sides(&dir.join(SIGNERS_FILE), "");
        let mut listed = Signers::parse(&dir.join(SIGNERS_FILE), &list)?;
        let joining = join_as
            .map(|name| self.public_key().map(|key| (key, name)))
            .transpose()?;
        let signed = sides.iter().flat_map(|side| &side.signers);
        for (key, name) in signed.map(|it| (it.key.clone(), &*it.name)).chain(joining) {
            if listed.0.insert(key.clone(), String::new()).is_none() {
                list = signers::with_key(&list, &key, name);
            }
        }
        if ends.len() > 1 {
            let key = self.key()?;
            ensure!(
                listed.has(&key::public(&key)),
                "a merge is signed, and your key is among the signers of neither side\n  remedy: siftloop ledger merge --join NAME"
            );
            let body = Merge {
                joins: ends
                    .iter()
                    .map(|end| end.1)
                    .filter(|it| *it != last.hash)
                    .collect(),
                signers: listed.0.into_keys().collect(),
                summary: format!("merged {} branches", ends.len()),
            };
            let line = row::seal_merge(&body, last.hash, &key)?;
            last = last.after(&line);
            rows.extend(line.iter().chain(b"\n"));
            head = last.line(&key)?;
        }

        // All is written out before any file is replaced, so a full disk changes nothing.
        let attributes = both_sides(&dir.join(ATTRIBUTES_FILE), ATTRIBUTES);
        let contents = [rows, head, list.into(), attributes.into()];
        let stage =
            |(file, bytes): (&&str, Vec<u8>)| Staged::replacing(&dir.join(file), &bytes, false);
        let staged = FILES
            .iter()
            .zip(contents)
            .map(stage)
            .collect::<Result<Vec<_>>>()?;
        staged.into_iter().try_for_each(Staged::commit)?;
        atomic::sync_folder_of(&dir.join(HEAD_FILE))?;
        git::output(dir, &[&["add", "--force", "--"][..], &FILES].concat())
            .context("the ledger is merged, but git could not stage it")?;
        Ok(Merged {
            rows: last.rows,
            added: lines.len() - sides[0].lines.len(),
            merge_row: (ends.len() > 1).then_some(last.rows),
        })
    }
}
