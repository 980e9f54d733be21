//! Adding rows.
//!
//! The row is written and synced first, and then the head is replaced. A crash or a full disk can
//! thus leave two things past the head: part of a row, or one whole signed row. Both verify, and
//! the next append drops the first or adopts the second.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use ed25519_dalek::SigningKey;
use fs_err::File;
use serde::Serialize;
use suite::Digest;

use crate::head::{self, Head};
use crate::order::Place;
use crate::row::{self, Line};
use crate::signers::Signers;
use crate::verify::{CONFLICT, Depth, is_in_conflict, is_started, scan};
use crate::{ATTRIBUTES, ATTRIBUTES_FILE, ROWS_FILE, Row, key};

#[derive(Debug, Clone)]
pub struct Ledger {
    dir: PathBuf,
    key_path: PathBuf,
}

impl Ledger {
    /// Neither the folder nor the user's key need exist before the first append.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::with_key(dir, &key::key_path()?))
    }

    pub fn with_key(dir: impl AsRef<Path>, key_path: &Path) -> Self {
        Self {
            dir: dir.as_ref().to_owned(),
            key_path: key_path.to_owned(),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Every row, or an error if the ledger does not verify. One that is not started has none.
    pub fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(|row| rows.push(row))?;
        Ok(rows)
    }

    /// As `rows`, holding one at a time. What `visit` saw is verified only once this returns `Ok`.
    pub fn each_row(&self, mut visit: impl FnMut(Row)) -> Result<()> {
        let _lock = crate::verify::read_lock(&self.dir)?;
        if is_started(&self.dir) {
            let verification = scan(&self.dir, Depth::Chain, &mut |line, place| {
                line.row(place).map(&mut visit)
            })?;
            if let Some(fault) = verification.fault {
                return Err(self.broken(&fault.to_string()));
            }
        }
        Ok(())
    }

    /// Fails now if an append would be refused later. Call it before money is spent.
    pub fn check_signer(&self) -> Result<()> {
        self.require_listed(&self.public_key()?, &self.signers()?)
    }

    pub fn public_key(&self) -> Result<String> {
        Ok(key::public(&self.key()?))
    }

    pub(crate) fn key(&self) -> Result<SigningKey> {
        key::read_or_create(&self.key_path)
    }

    fn signers(&self) -> Result<Signers> {
        ensure!(!is_in_conflict(&self.dir), self.broken(CONFLICT));
        Signers::read(&self.dir)
    }

    /// Adds the user to the signers, and records that. Gives no row if they were listed already.
    pub fn join(&self, name: &str) -> Result<Option<Row>> {
        let public = self.public_key()?;
        self.each_row(drop)?;
        let lock = self.write_lock()?;
        if Signers::read(&self.dir)?.has(&public) {
            return Ok(None);
        }
        Signers::add(&self.dir, &public, name)?;
        drop(lock);
        let body = serde_json::json!({"key": public, "name": name});
        self.append("signer", &body).map(Some)
    }

    /// Signs and adds a row, in a time that does not depend on the ledger's length. Any number of
    /// processes may do so at once. Numbers in the body must be integers.
    pub fn append(&self, kind: &str, body: &impl Serialize) -> Result<Row> {
        ensure!(
            kind != head::KIND,
            "the kind `{kind}` is reserved; choose another"
        );
        let key = self.key()?;
        let _lock = self.write_lock()?;
        let (head, signers) = self.head(&key)?;
        let mut file = (fs_err::OpenOptions::new()
            .read(true)
            .append(true)
            .create(true))
        .open(self.dir.join(ROWS_FILE))?;
        let head = self.mend(&mut file, head, &signers, &key)?;

        let line = row::seal(kind, body, head.hash, &key)?;
        let next = head.after(&line);
        let place = Place {
            number: next.rows,
            rank: (0, next.hash),
            follows: Vec::from_iter((head.rows > 0).then_some(head.rows)),
        };
        let row = (Line::split(&line).and_then(|line| line.row(&place)))
            .map_err(|cause| anyhow!("the new row {cause}"))?;
        let written = file.write_all(&[&line[..], b"\n"].concat());
        if let Err(error) = written.and_then(|()| file.sync_data()) {
            file.set_len(head.end)?;
            return Err(error.into());
        }
        next.write(&self.dir, &key)?;
        Ok(row)
    }

    pub(crate) fn write_lock(&self) -> Result<File> {
        fs_err::create_dir_all(&self.dir)?;
        let folder = File::open(&self.dir)?;
        folder.file().lock()?;
        Ok(folder)
    }

    /// Reads the head, after starting the ledger if it is new.
    fn head(&self, key: &SigningKey) -> Result<(Head, Signers)> {
        let public = key::public(key);
        let mut signers = self.signers()?;
        self.require_listed(&public, &signers)?;
        if !is_started(&self.dir) {
            if signers.0.is_empty() {
                Signers::add(&self.dir, &public, "")?;
                signers = Signers::read(&self.dir)?;
            }
            let attributes = self.dir.join(ATTRIBUTES_FILE);
            if !attributes.exists() {
                suite::atomic::write(&attributes, ATTRIBUTES)?;
            }
            Head::default().write(&self.dir, key)?;
        }
        let (head, _) = Head::read(&self.dir, &signers)?.map_err(|cause| self.broken(&cause))?;
        Ok((head, signers))
    }

    fn require_listed(&self, public: &str, signers: &Signers) -> Result<()> {
        let is_unclaimed = signers.0.is_empty() && !is_started(&self.dir);
        ensure!(
            is_unclaimed || signers.has(public),
            "the ledger in {dir} is signed by others, and your key ({}) is not among its signers\n  \
             remedy: siftloop ledger join --dir '{dir}'",
            self.key_path.display(),
            dir = self.dir.display(),
        );
        Ok(())
    }

    /// Checks that the file ends where the head says, and clears up after an interrupted append.
    fn mend(
        &self,
        file: &mut File,
        head: Head,
        signers: &Signers,
        key: &SigningKey,
    ) -> Result<Head> {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(head.start))?;
        Read::take(&mut *file, 2 * row::MAX_BYTES + 1).read_to_end(&mut tail)?;
        let is_last = |last: &[u8]| match last.strip_suffix(b"\n") {
            Some(line) => Digest::of(line) == head.hash,
            None => head.rows == 0,
        };
        let parts = tail.split_at_checked(head.end.saturating_sub(head.start) as usize);
        let Some((_, extra)) = parts.filter(|(last, _)| is_last(last)) else {
            bail!(self.broken("its rows do not end where its head says"));
        };
        if extra.is_empty() {
            return Ok(head);
        }
        if !extra.contains(&b'\n') && row::is_torn(extra) {
            file.set_len(head.end)?;
            return Ok(head);
        }
        let bytes = extra.strip_suffix(b"\n").unwrap_or(extra);
        let follows = |line: Line| {
            line.trailer.prev == head.hash
                && line
                    .check_signature()
                    .and(head::admit(&line, signers))
                    .is_ok()
        };
        ensure!(
            Line::split(bytes).is_ok_and(follows),
            self.broken("something that no signer wrote follows its last row")
        );
        if bytes == extra {
            file.write_all(b"\n")?;
        }
        file.sync_data()?;
        let head = head.after(bytes);
        head.write(&self.dir, key)?;
        Ok(head)
    }

    fn broken(&self, cause: &str) -> anyhow::Error {
        let remedy = match cause {
            CONFLICT => "",
            _ => {
                "\n  remedy: restore the folder from version control, or move it away to start a new ledger"
            }
        };
        anyhow!(
            "the ledger in {} does not verify: {cause}{remedy}",
            self.dir.display()
        )
    }
}
