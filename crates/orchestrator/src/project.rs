//! A suite that this process may change: its store, its ledger and the lock on both.

use crate::journal::{Body, History, Locked};
use anyhow::{Result, bail};
use ledger::Ledger;
use suite::{Case, CaseLine, Digest, Hold, Key, Lock, Split, Store, Suite};

/// The ledger, and the history that its rows tell.
pub struct Journal {
    ledger: Ledger,
    pub history: History,
}

impl Journal {
    /// Signs a row, and gives its hash.
    pub fn record(&mut self, body: &impl Body) -> Result<Digest> {
        let row = crate::journal::append(&self.ledger, body)?;
        self.history.add(&row)?;
        Ok(row.hash)
    }
}

/// A suite that is held for changes, with its store and its ledger.
pub struct Project {
    pub suite: Suite,
    pub store: Store,
    pub journal: Journal,
    _hold: Hold,
}

impl Project {
    /// Takes the suite for `command`, and finishes a change of files that a crash cut short.
    pub fn open(suite: Suite, command: &str) -> Result<Self> {
        let store = suite.store()?;
        let hold = store.hold(command)?;
        let ledger = Ledger::open(&suite.config.ledger)?;
        let history = History::read(&ledger)?;
        ledger.check_signer()?;
        let mut project = Self {
            suite,
            store,
            journal: Journal { ledger, history },
            _hold: hold,
        };
        project.finish_interrupted_change()?;
        Ok(project)
    }

    /// The lock under which to optimise. The first is made unasked; keys or a split that have
    /// changed since are refused.
    pub fn frozen(&mut self) -> Result<Digest> {
        if self.journal.history.locks.is_empty() {
            return self.lock("before the first loop");
        }
        let now = Lock::of(&self.suite.cases);
        if !self.is_locked(&now) {
            let changes = self.suite.changes_since_lock();
            let listed = if changes.is_empty() {
                "the lock file is not the recorded one".to_owned()
            } else {
                suite::text::clip(&changes.join("; "), 400)
            };
            bail!(
                "the keys or the split have changed since they were locked: {listed}\n  remedy: undo that, or run `siftloop lock --reason \"WHY\"`"
            );
        }
        self.keep_keys()
    }

    /// Whether both the lock file and the ledger vouch for these cases.
    pub fn is_locked(&self, now: &Lock) -> bool {
        let digest = now.digest();
        self.suite.lock.as_ref() == Some(now)
            && self
                .journal
                .history
                .locks
                .iter()
                .any(|locked| locked.lock == digest)
    }

    pub fn lock(&mut self, reason: &str) -> Result<Digest> {
        let lock = Lock::of(&self.suite.cases);
        let held_out = self.suite.split(Split::Holdout).count();
        let digest = self.keep_keys()?;
        lock.write(&self.suite.lock_path())?;
        self.suite.lock = Some(lock);
        self.journal.record(&Locked {
            lock: digest,
            cases: self.suite.cases.len(),
            held_out,
            reason: reason.to_owned(),
        })?;
        Ok(digest)
    }

    /// Artifacts that the ledger names, made again from its diffs if the store lacks them.
    pub fn version(&self, digest: Digest) -> Result<suite::Artifacts> {
        crate::recover::version(self, digest)?
            .map_or_else(|| stored_artifacts(&self.store, digest), Ok)
    }

    /// Stores the cases and keys as they are now, so that a replay still has them after a key is
    /// corrected. Gives the digest of their lock.
    pub fn keep_keys(&self) -> Result<Digest> {
        let digest = Lock::of(&self.suite.cases).digest();
        let cases: Vec<_> = self
            .suite
            .cases
            .iter()
            .map(|case| (&case.written, case.split, &case.key))
            .collect();
        self.store.put("locks", digest, &cases)?;
        Ok(digest)
    }
}

/// The cases and keys that a lock's digest stands for, if the store has them unchanged.
pub fn locked_cases(
    store: &Store,
    lock: Digest,
    registry: &suite::Registry,
) -> Result<Option<Vec<Case>>> {
    let stored: Option<Vec<(CaseLine, Split, Key)>> = store.get("locks", lock)?;
    let cases = stored.map(|cases| {
        cases
            .into_iter()
            .zip(1..)
            .map(|((written, split, key), line)| Case {
                split,
                ..Case::new(written, line, key, registry)
            })
            .collect::<Vec<_>>()
    });
    Ok(cases.filter(|cases| Lock::of(cases).digest() == lock))
}

/// Stored artifacts that the ledger names.
pub fn stored_artifacts(store: &Store, digest: Digest) -> Result<suite::Artifacts> {
    match store.artifacts(digest)? {
        Some(artifacts) => Ok(artifacts),
        None => bail!(
            "the ledger names the artifacts {}, which {} lacks; restore that folder, or run `siftloop loop` again",
            digest.short(),
            store.root().display()
        ),
    }
}
