//! Which workers hold which cases.
//!
//! Workers that hold the same cases, for the same agent, share a queue. A case goes by the start of
//! its fingerprint, which hashes agent, prompt and evidence; the worker checks the whole of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use futures::future::join_all;
use runner::RunJob;
use suite::{Digest, Outage};
use temporalio_client::{Client, WorkflowIdConflictPolicy, WorkflowStartOptions};
use tokio::time::{Instant, sleep, timeout};

use crate::server::PATIENCE;
use crate::workflows::{PROTOCOL, SiftloopHolding};

const RENEWAL: Duration = Duration::from_secs(10);
const ROLL_CALL: Duration = Duration::from_secs(2);
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// A queue that has missed roll calls for this long gets no new runs.
const SILENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(25);

fn queue_prefix() -> String {
    format!("siftloop-v{PROTOCOL}-")
}

pub fn queue_name(fingerprints: &BTreeSet<u64>) -> String {
    format!(
        "{}{}",
        queue_prefix(),
        Digest::of_json(fingerprints).short()
    )
}

/// Keeps a worker's announcement alive, through lapses and restarts of the server.
pub async fn announce(client: Client, fingerprints: BTreeSet<u64>) {
    let queue = queue_name(&fingerprints);
    loop {
        let options = WorkflowStartOptions::new(&queue, &queue)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting);
        if let Err(error) = client
            .start_workflow(SiftloopHolding::run, fingerprints.clone(), options.build())
            .await
        {
            eprintln!("cannot announce this worker, and will try again: {error}");
        }
        sleep(RENEWAL).await;
    }
}

#[derive(Default)]
pub struct Roster(Mutex<HashMap<String, Queue>>);

struct Queue {
    fingerprints: BTreeSet<u64>,
    answered: Instant,
    in_flight: usize,
}

/// A place on a queue, which counts as load until it is dropped.
pub struct Seat<'a> {
    roster: &'a Roster,
    pub queue: String,
}

impl Roster {
    fn queues(&self) -> MutexGuard<'_, HashMap<String, Queue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls the roll for ever. While the server is away, nobody answers.
    pub async fn watch(&self, client: &Client) {
        let query = format!(
            "WorkflowId STARTS_WITH '{}' AND ExecutionStatus = 'Running'",
            queue_prefix()
        );
        loop {
            let announcements = client.list_workflows(&query, Default::default());
            let queues: Result<Vec<_>, _> = announcements
                .map_ok(|found| found.id().to_owned())
                .try_collect()
                .await;
            join_all(
                queues
                    .into_iter()
                    .flatten()
                    .map(|queue| self.call(client, queue)),
            )
            .await;
            sleep(ROLL_CALL).await;
        }
    }

    async fn call(&self, client: &Client, queue: String) {
        let handle = client.get_workflow_handle::<SiftloopHolding>(&queue);
        let answer = handle.query(SiftloopHolding::fingerprints, (), Default::default());
        if let Ok(Ok(fingerprints)) = timeout(ANSWER_TIME, answer).await {
            let answered = Instant::now();
            let new = Queue {
                fingerprints,
                answered,
                in_flight: 0,
            };
            self.queues().entry(queue).or_insert(new).answered = answered;
        }
    }

    /// A place on the least busy queue whose workers hold the job's case.
    pub async fn seat(&self, job: &RunJob) -> Result<Seat<'_>> {
        let (started, mut told) = (Instant::now(), false);
        while started.elapsed() < PATIENCE {
            if let Some(seat) = self.free_seat(job.fingerprint.seed()) {
                return Ok(seat);
            }
            if started.elapsed() > SILENCE && !std::mem::replace(&mut told, true) {
                eprintln!("waiting for a worker that holds case `{}`", job.case);
            }
            sleep(POLL).await;
        }
        Err(Outage(format!(
            "no worker holds case `{}` with this agent, prompt and evidence; start `siftloop-temporal worker` on a copy of this suite",
            job.case
        ))
        .into())
    }

    fn free_seat(&self, fingerprint: u64) -> Option<Seat<'_>> {
        let mut queues = self.queues();
        let (name, queue) = queues
            .iter_mut()
            .filter(|(_, queue)| {
                queue.answered.elapsed() < SILENCE && queue.fingerprints.contains(&fingerprint)
            })
            .min_by_key(|(_, queue)| queue.in_flight)?;
        queue.in_flight += 1;
        Some(Seat {
            roster: self,
            queue: name.clone(),
        })
    }
}

impl Seat<'_> {
    /// Ends when no worker of this queue has answered for a long time.
    pub async fn deserted(&self) {
        while self
            .roster
            .queues()
            .get(&self.queue)
            .is_some_and(|queue| queue.answered.elapsed() < PATIENCE)
        {
            sleep(ROLL_CALL).await;
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if let Some(queue) = self.roster.queues().get_mut(&self.queue) {
            queue.in_flight -= 1;
        }
    }
}
