//! The rows of a ledger, gathered into loops.

use std::collections::HashSet;
use std::ops::Deref;

use crate::driver::{Certificate, Lap, Spent};
use crate::journal::Decision;
use anyhow::{Context, Result};
use ledger::{Ledger, Row};
use serde::Deserialize;
use serde::de::IgnoredAny;
use suite::{Digest, Usage};

use super::branches::Branches;

use crate::journal::{
    Applied, Body, Certified, Claimed, Ended, LapRow, Locked, Outcome, Resumed, Scored, Searched,
    Started, Target,
};

/// A row's body, and where the row stands.
#[derive(Debug, Clone)]
pub struct Entry<B> {
    pub row: u64,
    pub hash: Digest,
    pub time: jiff::Timestamp,
    /// The version of the rules that decided it.
    pub rules: u32,
    pub body: B,
}

/// What `journal::append` puts beside a body's own fields.
#[derive(Deserialize)]
struct Marks {
    #[serde(rename = "summary")]
    _summary: IgnoredAny,
    rules: Option<u32>,
}

impl<B> Deref for Entry<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.body
    }
}

/// One loop, as far as it got.
#[derive(Debug, Clone)]
pub struct Loop {
    pub started: Entry<Started>,
    pub laps: Vec<Entry<LapRow>>,
    pub searched: Option<Entry<Searched>>,
    /// Its certificate, and each time that `certify` went on with it.
    pub certificates: Vec<Entry<Certified>>,
    pub ended: Option<Entry<Ended>>,
}

impl Loop {
    pub fn start(&self) -> Result<Digest> {
        Ok(self.started.plan.start.parse()?)
    }

    /// The best artifacts so far.
    pub fn candidate(&self) -> Result<Digest> {
        if let Some(given) = self.started.given {
            return Ok(given);
        }
        let found = self
            .searched
            .as_ref()
            .map(|searched| &searched.search.candidate);
        let incumbent = self.laps.last().map(|row| &row.lap.incumbent);
        Ok(found
            .or(incumbent)
            .unwrap_or(&self.started.plan.start)
            .parse()?)
    }

    /// The laps whose edits were in the best set: before the first lap, and after each.
    pub fn kept_by_lap(&self) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new()];
        for Lap {
            number,
            kept,
            undone,
            restored,
            ..
        } in self.laps.iter().map(|row| &row.lap)
        {
            let earlier = sets[sets.len() - 1]
                .iter()
                .filter(|lap| !undone.contains(lap));
            let mut set = Vec::from_iter(
                earlier
                    .chain(restored)
                    .chain(kept.then_some(number))
                    .copied(),
            );
            set.sort_unstable();
            sets.push(set);
        }
        sets
    }

    /// For each arm, the laps whose edits it holds.
    pub fn arms(&self) -> Vec<Vec<usize>> {
        let mut arms = vec![Vec::new()];
        for (row, kept) in self.laps.iter().zip(self.kept_by_lap()) {
            arms.extend(
                row.lap
                    .edit
                    .as_ref()
                    .map(|_| [&kept[..], &[row.lap.number]].concat()),
            );
            arms.extend(row.lap.mixes.iter().map(|mix| mix.laps.clone()));
        }
        arms
    }

    /// The loop with, in each lap, what all its runs say of that lap's edit.
    pub fn settled(mut self) -> Self {
        let kept = self.kept_by_lap().pop().unwrap_or_default();
        for row in self
            .laps
            .iter_mut()
            .map(|row| &mut row.body)
            .filter(|row| row.lap.edit.is_some())
        {
            let lap = &mut row.lap;
            lap.kept = kept.contains(&lap.number);
            row.decision = if lap.kept {
                Decision::Keep
            } else {
                Decision::Revert
            };
            let mut verdicts = self.searched.iter().flat_map(|it| &it.search.verdicts);
            if let Some(verdict) = verdicts.find(|it| it.lap == lap.number) {
                (lap.reason, lap.gain, lap.interval) =
                    (verdict.reason.clone(), verdict.gain, verdict.interval);
            }
        }
        self
    }

    pub fn driver_laps(&self) -> Vec<Lap> {
        self.laps.iter().map(|row| row.lap.clone()).collect()
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        self.certificates
            .last()
            .map(|certified| &certified.certificate)
    }

    pub fn outcome(&self) -> Outcome {
        match self.certificate() {
            Some(certificate) => certificate.finding.outcome,
            None if self.candidate().ok() == self.start().ok() => Outcome::Unchanged,
            None => Outcome::Unproven,
        }
    }

    /// What the latest piece of work spent: the loop with its certificate, or a later `certify`.
    pub fn spent(&self) -> Spent {
        let searched = self.searched.as_ref().map(|searched| searched.search.spent);
        let lapped = self.laps.last().map(|row| row.lap.spent);
        self.certificate()
            .map(|certificate| certificate.spent)
            .or(searched)
            .or(lapped)
            .unwrap_or_default()
    }

    pub fn usage(&self) -> Usage {
        let laps = self
            .laps
            .iter()
            .flat_map(|row| [row.usage, row.rewriter_usage]);
        laps.chain(self.certificates.iter().map(|certified| certified.usage))
            .sum()
    }
}

#[derive(Debug, Clone, Default)]
pub struct History {
    pub locks: Vec<Entry<Locked>>,
    pub loops: Vec<Loop>,
    pub claims: Vec<Entry<Claimed>>,
    pub applied: Vec<Entry<Applied>>,
    pub scores: Vec<Entry<Scored>>,
    branches: Branches,
}

fn entry<B: Body>(row: &Row, rules: u32) -> Result<Entry<B>> {
    Ok(Entry {
        row: row.number,
        hash: row.hash,
        time: row.time,
        rules,
        body: row.parse()?,
    })
}

impl History {
    /// Verifies the ledger, and holds only one row's JSON at a time.
    pub fn read(ledger: &Ledger) -> Result<Self> {
        let (mut history, mut added) = (Self::default(), Ok(()));
        ledger.each_row(|row| {
            if added.is_ok() {
                added = history.add(&row);
            }
        })?;
        added.map(|()| history)
    }

    pub fn of(rows: &[Row]) -> Result<Self> {
        let mut history = Self::default();
        rows.iter().try_for_each(|row| history.add(row))?;
        Ok(history)
    }

    /// Takes in the next row. Other kinds, and rows that a script added by hand, which have no
    /// summary, are passed over.
    pub fn add(&mut self, row: &Row) -> Result<()> {
        self.branches.enter(row);
        let Ok(Marks { rules, .. }) = row.parse() else {
            return Ok(());
        };
        self.add_own(row, rules.unwrap_or(1)).with_context(|| {
            format!(
                "cannot read row {} of the ledger, of kind `{}`",
                row.number, row.kind
            )
        })
    }

    fn add_own(&mut self, row: &Row, rules: u32) -> Result<()> {
        let current = match row.kind.as_str() {
            Resumed::KIND | LapRow::KIND | Searched::KIND | Certified::KIND | Ended::KIND => {
                self.branches.extend(row, &mut self.loops)
            }
            _ => self.branches.current(row).map(|at| &mut self.loops[at]),
        };
        match (row.kind.as_str(), current) {
            (Locked::KIND, _) => self.locks.push(entry(row, rules)?),
            (Claimed::KIND, current) => {
                let mut claim: Entry<Claimed> = entry(row, rules)?;
                // Version 1 named the cases only in the loop's plan.
                if let Some(current) = current.filter(|_| claim.held_out.is_empty()) {
                    let held_out = current
                        .started
                        .plan
                        .cases
                        .iter()
                        .filter(|case| case.holdout);
                    claim.body.held_out = held_out.map(|case| case.id.clone()).collect();
                }
                self.claims.push(claim);
            }
            (Applied::KIND, _) => self.applied.push(entry(row, rules)?),
            (Scored::KIND, _) => self.scores.push(entry(row, rules)?),
            (Started::KIND, _) => {
                self.branches.start(row);
                self.loops.push(Loop {
                    started: entry(row, rules)?,
                    laps: Vec::new(),
                    searched: None,
                    certificates: Vec::new(),
                    ended: None,
                });
            }
            (Resumed::KIND, Some(current)) => {
                let Resumed { budget, jobs } = row.parse()?;
                let plan = &mut current.started.body.plan;
                (plan.budget, plan.jobs) = (budget, jobs);
            }
            (LapRow::KIND, Some(current)) => current.laps.push(entry(row, rules)?),
            (Searched::KIND, Some(current)) => current.searched = Some(entry(row, rules)?),
            (Certified::KIND, Some(current)) => current.certificates.push(entry(row, rules)?),
            (Ended::KIND, Some(current)) => current.ended = Some(entry(row, rules)?),
            _ => {}
        }
        Ok(())
    }

    /// The loop that was begun last.
    pub fn latest(&self) -> Result<&Loop> {
        self.loops
            .last()
            .context("no loop has run on this suite yet; run `siftloop loop`")
    }

    /// The uses of any of these held-out cases, by whichever agent and under whichever lock.
    pub fn claims_on(&self, held_out: &[String]) -> Vec<&Entry<Claimed>> {
        let marks: HashSet<&String> = held_out.iter().collect();
        let overlaps =
            |claim: &&Entry<Claimed>| claim.held_out.iter().any(|mark| marks.contains(mark));
        self.claims.iter().filter(overlaps).collect()
    }

    /// The changes to a target that have not been reverted, oldest first.
    pub fn in_force(&self, target: Target) -> Vec<&Entry<Applied>> {
        let mut standing: Vec<&Entry<Applied>> = Vec::new();
        for applied in self.applied.iter().filter(|it| it.target == target) {
            // Two branches may have made the same change, or undone it.
            standing.retain(|earlier| match (applied.revert, applied.undoes) {
                (false, _) => (earlier.from, earlier.to) != (applied.from, applied.to),
                (true, Some(row)) => earlier.hash != row,
                (true, None) => (earlier.to, earlier.from) != (applied.from, applied.to),
            });
            standing.extend(Some(applied).filter(|it| !it.revert));
        }
        standing
    }
}
