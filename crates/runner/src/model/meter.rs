//! The meter: what a command has spent, and whether another call may start.
//!
//! A call is written down at its worst case before it is sent, and corrected as its reply comes in.
//! So whenever the process is killed, the file holds no less than the bill.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use suite::config::Budget;
use suite::{Digest, Store};

use crate::lock;

/// Keeps `budget.usd` to within one call, however many runs are in flight.
pub struct Meter {
    budget: Budget,
    state: Mutex<State>,
    settled: Condvar,
}

/// What has been spent on one piece of work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reading {
    /// On the calls that have ended, in this process and in those that were interrupted.
    pub micro_usd: u64,
    /// The paid runs that those earlier processes started.
    pub earlier_runs: u32,
    /// Calls of unknown price, and calls whose reply was cut, which are counted at their worst.
    pub estimated_calls: u32,
}

#[derive(Default)]
struct State {
    reading: Reading,
    /// The worst case of each call in flight.
    open: HashMap<u64, u64>,
    calls: u64,
    dearest: u64,
    /// The dearest call that another machine has reported.
    dearest_remote: Option<u64>,
    /// Why a cap in dollars cannot be kept.
    refusal: Option<String>,
    file: Option<(File, PathBuf)>,
}

/// A line of the meter's file. A later line about a call replaces an earlier one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Call {
        number: u64,
        micro_usd: u64,
        is_estimate: bool,
    },
    Run,
}

impl State {
    fn write(&mut self, entry: &Entry) -> Result<()> {
        let Some((file, path)) = &mut self.file else {
            return Ok(());
        };
        // Each entry opens its own line, so that half of one spoils no other.
        let line = format!("\n{}", serde_json::to_string(entry)?);
        file.write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn add(&mut self, micro_usd: u64, is_estimate: bool) {
        self.reading.micro_usd = self.reading.micro_usd.saturating_add(micro_usd);
        self.reading.estimated_calls += u32::from(is_estimate);
        if !is_estimate {
            self.dearest = self.dearest.max(micro_usd);
        }
    }
}

impl Meter {
    pub(super) fn new(budget: Budget) -> Self {
        Self {
            budget,
            state: Mutex::default(),
            settled: Condvar::new(),
        }
    }

    /// Stores the spending from here on under the id of the work, and takes up what an interrupted
    /// command had spent on it. `recorded` is what the ledger knows to have been spent.
    pub fn store_as(&self, store: &Store, work: Digest, recorded: u64) -> Result<()> {
        let folder = store.root().join("spending");
        fs_err::create_dir_all(&folder)?;
        let path = folder.join(format!("{work}.jsonl"));
        let mut options = fs_err::OpenOptions::new();
        let mut file = options
            .create(true)
            .append(true)
            .read(true)
            .open(&path)?
            .into_file();
        // A command that does the same work at the same time has a budget of its own.
        if file.try_lock().is_err() {
            return self.store_as(store, Digest::of(work.0), recorded);
        }
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let (mut state, mut calls) = (lock(&self.state), HashMap::new());
        for entry in text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
        {
            match entry {
                Entry::Call {
                    number,
                    micro_usd,
                    is_estimate,
                } => drop(calls.insert(number, (micro_usd, is_estimate))),
                Entry::Run => state.reading.earlier_runs += 1,
            }
        }
        for (number, (micro_usd, is_estimate)) in calls {
            state.calls = state.calls.max(number);
            state.add(micro_usd, is_estimate);
        }
        state.reading.micro_usd = state.reading.micro_usd.max(recorded);
        state.file = Some((file, path));
        Ok(())
    }

    /// Ends the work, so that the same command starts on a new budget next time.
    pub fn finish(&self) -> Result<()> {
        let file = lock(&self.state).file.take();
        Ok(file.map_or(Ok(()), |(_, path)| fs_err::remove_file(path))?)
    }

    pub fn reading(&self) -> Reading {
        lock(&self.state).reading
    }

    /// Notes that a paid run starts, so that it counts even if it is interrupted.
    pub fn count_run(&self) -> Result<()> {
        lock(&self.state).write(&Entry::Run)
    }

    /// Adds money that was spent out of the gateway's sight.
    pub fn charge(&self, micro_usd: u64) -> Result<()> {
        if micro_usd == 0 {
            return Ok(());
        }
        let mut state = lock(&self.state);
        state.calls += 1;
        state.add(micro_usd, false);
        let number = state.calls;
        state.write(&Entry::Call {
            number,
            micro_usd,
            is_estimate: false,
        })
    }

    /// Notes that a price is unknown. Under a cap in dollars alone, no call starts after that.
    pub(crate) fn note_unpriced(&self, cause_and_remedy: &str) {
        if self.budget.usd.is_some() && self.budget.runs.is_none() {
            lock(&self.state).refusal.get_or_insert(format!(
                "a cap in dollars alone cannot be kept, because {cause_and_remedy}, or pass --max-runs"
            ));
        }
    }

    /// Fails once a price has turned out to be unknown under a cap in dollars alone.
    pub fn require_prices(&self) -> Result<()> {
        match &lock(&self.state).refusal {
            Some(refusal) => bail!("{refusal}"),
            None => Ok(()),
        }
    }

    /// The cost of the dearest call so far.
    pub fn dearest_call(&self) -> u64 {
        lock(&self.state).dearest
    }

    /// Sets money aside for a run on another machine, which may spend `limit` and then finish its call.
    /// It waits as a call does. None without a cap in dollars, or on `give_up`.
    pub fn reserve(
        self: &Arc<Self>,
        limit: u64,
        give_up: &dyn Fn() -> bool,
    ) -> Option<Reservation> {
        let cap = self.budget.micro_usd()?;
        // Until a call's cost is known, it is taken to be a whole run's.
        let worst = |state: &State| limit.saturating_add(state.dearest_remote.unwrap_or(limit));
        let (mut state, worst) = self.wait_for_room(&worst, give_up);
        if give_up() {
            return None;
        }
        let left = worst.map_or(0, |_| cap - state.reading.micro_usd);
        // It is not written down: the run outlasts this process, and is charged to the one that collects it.
        let charge = self.open(&mut state, worst.unwrap_or(0).min(left));
        Some(Reservation {
            charge,
            allowance: limit.min(left),
            is_the_rest: left <= limit,
        })
    }

    /// Waits until a call with this worst case may start. None if the money is spent, or on `give_up`.
    pub(super) fn admit(
        self: &Arc<Self>,
        worst: u64,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Option<Charge>> {
        let (mut state, Some(micro_usd)) =
            self.wait_for_room(&|state| worst.max(state.dearest), give_up)
        else {
            return Ok(None);
        };
        let number = state.calls + 1;
        state.write(&Entry::Call {
            number,
            micro_usd,
            is_estimate: true,
        })?;
        Ok(Some(self.open(&mut state, micro_usd)))
    }

    /// Spending may start alone while any money remains, and beside other spending if all the worst
    /// cases fit. Gives its worst case then, and none if it may never start.
    fn wait_for_room(
        &self,
        worst: &dyn Fn(&State) -> u64,
        give_up: &dyn Fn() -> bool,
    ) -> (MutexGuard<'_, State>, Option<u64>) {
        let cap = self.budget.micro_usd().unwrap_or(u64::MAX);
        let mut state = lock(&self.state);
        loop {
            let (spent, worst) = (state.reading.micro_usd, worst(&state));
            if spent >= cap || state.refusal.is_some() || give_up() {
                return (state, None);
            }
            let in_flight = state
                .open
                .values()
                .fold(worst, |sum, it| sum.saturating_add(*it));
            if state.open.is_empty() || in_flight <= cap - spent {
                return (state, Some(worst));
            }
            let woken = self.settled.wait_timeout(state, Duration::from_millis(100));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn open(self: &Arc<Self>, state: &mut State, worst: u64) -> Charge {
        state.calls += 1;
        state.open.insert(state.calls, worst);
        Charge {
            meter: Arc::clone(self),
            number: state.calls,
        }
    }
}

/// Money that is set aside for a run on another machine. Dropped unsettled, all of it is charged.
pub struct Reservation {
    charge: Charge,
    /// The run starts no call once it has spent this.
    pub allowance: u64,
    /// The allowance is all that the budget has left.
    pub is_the_rest: bool,
}

impl Reservation {
    /// Charges what the run reports to have cost, and notes its dearest call.
    pub fn settle(self, micro_usd: u64, dearest_call: u64) {
        if dearest_call > 0 {
            let known = &mut lock(&self.charge.meter.state).dearest_remote;
            *known = Some(dearest_call).max(*known);
        }
        self.charge.settle(Some(micro_usd), false);
    }

    /// Charges all of it, for a run that will never report, and gives that amount.
    pub fn forfeit(self) -> u64 {
        self.charge.settle(None, true)
    }
}

/// A call in flight. Dropped unsettled, it is charged its worst case.
pub(super) struct Charge {
    meter: Arc<Meter>,
    number: u64,
}

impl Charge {
    /// Corrects the worst case, now that part of the reply is in.
    pub fn revise(&self, worst: u64) {
        let mut state = lock(&self.meter.state);
        let (number, micro_usd) = (self.number, worst.max(state.dearest));
        if state.open.insert(number, micro_usd) != Some(micro_usd) {
            // If this fails, the earlier worst case stands.
            let _ = state.write(&Entry::Call {
                number,
                micro_usd,
                is_estimate: true,
            });
            self.meter.settled.notify_all();
        }
    }

    /// Ends the call at this cost, or at its worst case, and gives what was charged.
    pub fn settle(&self, cost: Option<u64>, is_estimate: bool) -> u64 {
        let mut state = lock(&self.meter.state);
        let Some(worst) = state.open.remove(&self.number) else {
            return 0;
        };
        let (micro_usd, is_estimate) = (cost.unwrap_or(worst), is_estimate || cost.is_none());
        state.add(micro_usd, is_estimate);
        let _ = state.write(&Entry::Call {
            number: self.number,
            micro_usd,
            is_estimate,
        });
        self.meter.settled.notify_all();
        micro_usd
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.settle(None, true);
    }
}
