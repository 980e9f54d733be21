//! The workflows, and the messages that they carry.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use runner::RunJob;
use serde::{Deserialize, Serialize};
use suite::config::Budget;
use suite::{Digest, Run, Store};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::parcel::Parcel;
use crate::worker::Activities;

/// The version of these messages. It is part of every queue's name, so versions never meet.
pub const PROTOCOL: u32 = 2;
/// How often a run is started on one queue, the first time included.
pub const ATTEMPTS: u32 = 3;
/// A worker that is silent for this long is lost.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(20);
/// Longer than `RETRY_PAUSE`, so that a run which ended while the server was away is known first.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// The runner enforces a run's own time limit. This one only has to outlast pauses for usage limits.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// The announcement of workers that are gone lapses after this long. Living ones renew it.
const ANNOUNCEMENT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: Digest,
    /// A [`RunJob`].
    pub job: Parcel,
    /// What this run may spend, if the orchestrator has a cap in dollars.
    pub budget: Budget,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    /// The attempts before this one, whose workers were lost.
    pub lost: u32,
    /// A [`Delivery`]. None if the order's budget went with a lost worker.
    pub delivery: Option<Parcel>,
    /// In millionths of a dollar.
    pub dearest_call: u64,
}

/// A run, with its trace and files in base64.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    run: Run,
    blobs: Vec<String>,
}

fn blobs_of(run: &Run) -> BTreeSet<Digest> {
    run.produced
        .values()
        .chain(&run.diff)
        .chain([&run.trace])
        .copied()
        .collect()
}

impl Delivery {
    pub fn of(run: Run, store: &Store) -> Result<Self> {
        let blobs = blobs_of(&run)
            .into_iter()
            .map(|digest| Ok(BASE64_STANDARD.encode(store.blob(digest)?)));
        Ok(Self {
            blobs: blobs.collect::<Result<_>>()?,
            run,
        })
    }

    /// Stores the blobs, and gives the run if it is whole and is the one that was asked for.
    pub fn unpack(self, job: &RunJob, store: &Store) -> Result<Run> {
        let Self { run, blobs } = self;
        let stored = blobs
            .iter()
            .map(|blob| store.put_blob(&BASE64_STANDARD.decode(blob)?));
        ensure!(
            (run.id, run.fingerprint, run.artifacts)
                == (job.id, job.fingerprint, job.artifacts.digest())
                && stored.collect::<Result<BTreeSet<_>>>()? == blobs_of(&run),
            "a worker answered the job for case `{}` with another run, or part of one; give all machines the same siftloop",
            job.case
        );
        Ok(run)
    }
}

/// One agent run.
#[workflow]
#[derive(Default)]
pub struct SiftloopRun;

#[workflow_methods]
impl SiftloopRun {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<Receipt> {
        let retries = RetryPolicy::builder()
            .initial_interval(RETRY_DELAY)
            .maximum_attempts(ATTEMPTS);
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries.build())
            // A run that is cut short still reports what it cost.
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted);
        Ok(context
            .execute_activity(Activities::attempt, order, options.build())
            .await?)
    }
}

/// Does nothing, so that the server keeps its input.
#[workflow]
#[derive(Default)]
pub struct SiftloopKeep;

#[workflow_methods]
impl SiftloopKeep {
    #[run]
    pub async fn run(_context: &mut WorkflowContext<Self>, _text: String) -> WorkflowResult<()> {
        Ok(())
    }
}

/// Announces what the workers of one queue hold. Only a living worker can answer its query.
#[workflow]
pub struct SiftloopHolding {
    fingerprints: BTreeSet<u64>,
}

#[workflow_methods]
impl SiftloopHolding {
    #[init]
    pub fn new(_context: &WorkflowContextView, fingerprints: BTreeSet<u64>) -> Self {
        Self { fingerprints }
    }

    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        context.timer(ANNOUNCEMENT_LIFETIME).await;
        Ok(())
    }

    #[query]
    pub fn fingerprints(&self, _context: &WorkflowContextView) -> BTreeSet<u64> {
        self.fingerprints.clone()
    }
}
