//! Checking a ledger, and naming the first row that is wrong.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use fs_err::File;
use serde::Serialize;

use crate::head::{self, Head};
use crate::order::{Order, Place};
use crate::row::{self, Line};
use crate::signers::Signers;
use crate::{HEAD_FILE, ROWS_FILE, SIGNERS_FILE, anchor};

pub(crate) const CONFLICT: &str = "git has left a conflict in it; run `siftloop ledger merge`";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Every hash, and each signer's last signature, which covers all the rows that it rests on.
    Chain,
    /// Every signature too, and the canonical form of every body.
    Thorough,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Verification {
    /// The rows that were read before any fault.
    pub rows: u64,
    pub fault: Option<Fault>,
    pub signers: Vec<Signer>,
    /// The commits since which the ledger has only grown, and the first of them.
    pub anchors: Vec<String>,
    pub anchor: Option<String>,
    /// What is no fault, but should be known.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// From 1; or 0 if the fault is in no row.
    pub row: u64,
    pub cause: String,
}

impl Fault {
    pub(crate) fn new(row: u64, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { row, cause }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            0 => formatter.write_str(&self.cause),
            row => write!(formatter, "row {row}: {}", self.cause),
        }
    }
}

/// A listed key, and what it has signed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Signer {
    pub key: String,
    pub name: String,
    pub rows: u64,
    pub first_row: Option<u64>,
    pub signed_head: bool,
}

/// Verifies the chain and, given a git revision, that the ledger has only grown since then.
pub fn verify(dir: &Path, against: Option<&str>) -> Result<Verification> {
    verify_to(Depth::Chain, dir, against.as_slice())
}

/// The same to any depth, and against any number of revisions.
pub fn verify_to(depth: Depth, dir: &Path, against: &[&str]) -> Result<Verification> {
    let _lock = read_lock(dir)?;
    let mut verification = scan(dir, depth, &mut |_, _| Ok(()))?;
    if !against.is_empty() && verification.fault.is_none() {
        anchor::check(dir, against, &mut verification)?;
    }
    Ok(verification)
}

pub(crate) fn is_started(dir: &Path) -> bool {
    dir.join(HEAD_FILE).exists() || dir.join(ROWS_FILE).exists()
}

/// Two branches that both added rows always differ in their heads.
pub(crate) fn is_in_conflict(dir: &Path) -> bool {
    let has_conflict = |file| {
        suite::text::read(&dir.join(file), suite::text::MIB)
            .is_ok_and(|it| suite::git::has_conflict(&it))
    };
    [HEAD_FILE, SIGNERS_FILE].into_iter().any(has_conflict)
}

/// Keeps appends out, so that rows and head are read at one moment.
pub(crate) fn read_lock(dir: &Path) -> Result<Option<File>> {
    if !dir.is_dir() {
        return Ok(None);
    }
    let folder = File::open(dir)?;
    folder.file().lock_shared()?;
    Ok(Some(folder))
}

type Visit<'a> = &'a mut dyn FnMut(&Line, &Place) -> Result<(), String>;

pub(crate) fn scan(dir: &Path, depth: Depth, visit: Visit) -> Result<Verification> {
    let absent = |cause: String| Verification {
        fault: Some(Fault::new(0, cause)),
        ..Verification::default()
    };
    if !is_started(dir) {
        return Ok(absent(
            "there is no ledger: nothing was recorded, or it was deleted".into(),
        ));
    }
    if is_in_conflict(dir) {
        return Ok(absent(CONFLICT.into()));
    }
    if !dir.join(SIGNERS_FILE).exists() {
        return Ok(absent(format!("the file `{SIGNERS_FILE}` is missing")));
    }
    let listed = Signers::read(dir)?;
    let head = Head::read(dir, &listed)?;
    let mut walk = Walk {
        listed: &listed,
        depth,
        promised: head.as_ref().ok().map(|(head, _)| *head),
        reached: Head::default(),
        order: Order::default(),
        signed: BTreeMap::new(),
        notes: Vec::new(),
    };
    let fault = walk.file(&dir.join(ROWS_FILE), visit)?;
    let fault = (fault.or_else(|| walk.bad_last_signature()))
        .or_else(|| head.clone().err().map(|cause| Fault::new(0, cause)));
    if fault.is_some() && depth == Depth::Chain {
        // A changed row shows only in a later hash or signature. Its own signature names it.
        let closer = scan(dir, Depth::Thorough, &mut |_, _| Ok(()))?;
        if closer.fault.is_some() {
            return Ok(closer);
        }
    }
    let signer = |(key, name): (&String, &String)| {
        let signed = walk.signed.get(key);
        Signer {
            key: key.clone(),
            name: name.clone(),
            rows: signed.map_or(0, |signed| signed.rows),
            first_row: signed.map(|signed| signed.first_row),
            signed_head: head.as_ref().is_ok_and(|(_, signer)| signer == key),
        }
    };
    Ok(Verification {
        rows: walk.reached.rows,
        fault,
        signers: listed.0.iter().map(signer).collect(),
        notes: walk.notes,
        ..Verification::default()
    })
}

struct Walk<'a> {
    listed: &'a Signers,
    depth: Depth,
    /// The signed head, if it is sound.
    promised: Option<Head>,
    reached: Head,
    order: Order,
    signed: BTreeMap<String, Signed>,
    notes: Vec<String>,
}

struct Signed {
    rows: u64,
    first_row: u64,
    last_row: u64,
    last_line: Vec<u8>,
}

impl Walk<'_> {
    fn file(&mut self, path: &Path, visit: Visit) -> Result<Option<Fault>> {
        let promised_rows = self.promised.map_or(0, |head| head.rows);
        let file: Box<dyn Read> = match path.exists() {
            true => Box::new(File::open(path)?),
            false => Box::new(std::io::empty()),
        };
        let mut reader = BufReader::with_capacity(1 << 18, file);
        let mut bytes = Vec::new();
        while (&mut reader)
            .take(row::MAX_BYTES)
            .read_until(b'\n', &mut bytes)?
            > 0
        {
            let number = self.reached.rows + 1;
            if bytes.pop_if(|last| *last == b'\n').is_none() {
                if number <= promised_rows || bytes.len() as u64 == row::MAX_BYTES {
                    return Ok(Some(Fault::new(number, "it is cut short")));
                }
                if row::is_torn(&bytes) {
                    let note = "An interrupted append left part of a row; the next one drops it.";
                    self.notes.push(note.to_owned());
                    break;
                }
            }
            if let Err(cause) = self.row(&bytes, number, visit) {
                return Ok(Some(Fault::new(number, format!("it {cause}"))));
            }
            bytes.clear();
        }
        if self.reached.rows < promised_rows {
            let cause = format!("it is missing: the signed head counts {promised_rows} rows");
            return Ok(Some(Fault::new(self.reached.rows + 1, cause)));
        }
        let cause = "no later row follows it, so it was slipped in, or a merge row was removed";
        Ok(self.order.loose_end().map(|row| Fault::new(row, cause)))
    }

    fn row(&mut self, bytes: &[u8], number: u64, visit: Visit) -> Result<(), String> {
        let line = Line::split(bytes)?;
        if self.depth == Depth::Thorough {
            line.check_signature()?;
            line.check_body()?;
        }
        head::admit(&line, self.listed)?;
        let next = self.reached.after(bytes);
        let place = self.order.place(&line, next.hash)?;
        match self.promised {
            Some(head) if number == head.rows && next != head => {
                return Err("is not the last row that the signed head names".into());
            }
            Some(head) if number - 1 > head.rows || (number > head.rows && line.is_merge()) => {
                return Err("lies past the signed head, so an older head was put back".into());
            }
            Some(head) if number > head.rows => self.notes.push(format!(
                "An append stopped between row {number} and the head; the next one mends that."
            )),
            _ => {}
        }
        visit(&line, &place)?;
        self.reached = next;
        let signed = self.signed.entry(line.trailer.signer).or_insert(Signed {
            rows: 0,
            first_row: number,
            last_row: number,
            last_line: Vec::new(),
        });
        signed.rows += 1;
        signed.last_row = number;
        bytes.clone_into(&mut signed.last_line);
        Ok(())
    }

    fn bad_last_signature(&self) -> Option<Fault> {
        self.signed.values().find_map(|signed| {
            let checked = Line::split(&signed.last_line).and_then(|line| line.check_signature());
            Some(Fault::new(
                signed.last_row,
                format!("it {}", checked.err()?),
            ))
        })
    }
}
