//! The check against git revisions. A ledger that is replaced whole, head and signers with it, is
//! consistent in itself; only a copy kept elsewhere can show that it is not the same ledger.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use suite::{git, text};

use crate::row::Line;
use crate::signers::{Signers, short};
use crate::{Fault, ROWS_FILE, SIGNERS_FILE, Verification};

pub fn commit(dir: &Path, revision: &str) -> Result<String> {
    let name = format!("{revision}^{{commit}}");
    git::text(dir, &["rev-parse", "--verify", "--end-of-options", &name])
        .with_context(|| format!("`{revision}` is no commit of a repository around the ledger"))
}

/// Every row of each revision must still be there, and every key that signed must be known to one.
pub fn check(dir: &Path, revisions: &[&str], verification: &mut Verification) -> Result<()> {
    let now = text::decode(&std::fs::read(dir.join(ROWS_FILE)).unwrap_or_default());
    let present: HashSet<&str> = now.lines().collect();
    let (mut trusted, mut faults, mut commits) = (Signers::default(), Vec::new(), Vec::new());
    for revision in revisions {
        let commit = commit(dir, revision)?;
        let committed = |file: &str| {
            (git::file(dir, &commit, file).map(|bytes| text::decode(&bytes))).with_context(|| {
                format!("`{revision}` holds no ledger to compare with; name a later revision")
            })
        };
        trusted
            .0
            .extend(Signers::parse(Path::new(SIGNERS_FILE), &committed(SIGNERS_FILE)?)?.0);
        let old = committed(ROWS_FILE)?;
        // Whole lines only: what an interrupted append left may have been committed.
        let mut rows = old
            .split_inclusive('\n')
            .filter_map(|it| it.strip_suffix('\n'))
            .zip(1..);
        if let Some((_, number)) = rows.find(|(row, _)| !present.contains(row)) {
            let cause =
                format!("the row that had this number at {revision} was changed or removed");
            faults.push(Fault::new(number, cause));
        }
        commits.push(commit);
    }
    // A known signer who merges a branch accepts its signers. The latest merge may accept the
    // signer of an earlier one, and never the reverse.
    let lines = now
        .lines()
        .rev()
        .filter_map(|line| Line::split(line.as_bytes()).ok());
    for line in lines.filter(Line::is_merge) {
        let merger = &line.trailer.signer;
        let is_sound = trusted.has(merger) && line.check_signature().is_ok();
        let Some(merge) = line.merge().ok().flatten().filter(|_| is_sound) else {
            continue;
        };
        for key in merge.signers.into_iter() {
            if !trusted.has(&key) {
                verification.notes.push(format!(
                    "The key {} is new, and {} accepted it by a merge.",
                    short(&key),
                    short(merger)
                ));
                trusted.0.insert(key, String::new());
            }
        }
    }
    for signer in (verification.signers.iter()).filter(|signer| !trusted.has(&signer.key)) {
        let news = format!(
            "{} was not among the signers at {}",
            short(&signer.key),
            revisions.join(" or ")
        );
        if signer.rows > 0 || signer.signed_head {
            let cause = format!(
                "the key {news}; if you know its owner, also name a commit whose `{SIGNERS_FILE}` lists it, with a second --against"
            );
            faults.push(Fault::new(signer.first_row.unwrap_or(0), cause));
        } else {
            verification
                .notes
                .push(format!("The key {news}. It has signed nothing."));
        }
    }
    verification.fault = faults.into_iter().min_by_key(|fault| fault.row);
    if verification.fault.is_none() {
        verification.anchor = commits.first().cloned();
        verification.anchors = commits;
    }
    Ok(())
}
