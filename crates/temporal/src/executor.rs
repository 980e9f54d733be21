//! The orchestrator's side: an executor that starts one workflow for each run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use runner::{Executor, Gateway, Job};
use suite::{Outage, Run, Status, Store, Suite, Usage};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowGetResultError;
use temporalio_client::{Client, WorkflowIdConflictPolicy, WorkflowStartOptions};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::parcel::Post;
use crate::roster::{Roster, Seat};
use crate::server::{self, RETRY_PAUSE, patiently};
use crate::workflows::{ATTEMPTS, Delivery, Order, Receipt, SiftloopRun};

/// How long a cancelled run has to report what it cost.
const GRACE: Duration = Duration::from_secs(30);

/// Keeps up to `jobs` runs in flight on all workers together, so the budget is read as for local runs.
pub struct Remote {
    shared: Arc<Shared>,
    capacity: usize,
    waiting: VecDeque<Job>,
    /// A task gives no run if it was cancelled before anything was spent.
    in_flight: JoinSet<Result<Option<Run>>>,
    runtime: Runtime,
}

struct Shared {
    client: Client,
    store: Store,
    gateway: Gateway,
    roster: Roster,
    cancelling: watch::Sender<bool>,
}

impl Remote {
    pub fn connect(
        suite: &Suite,
        store: &Store,
        gateway: &Gateway,
        settings: LoadClientConfigProfileOptions,
    ) -> Result<Self> {
        let runtime = Runtime::new()?;
        let shared = Arc::new(Shared {
            client: runtime.block_on(server::connect(settings))?,
            store: store.clone(),
            gateway: gateway.clone(),
            roster: Roster::default(),
            cancelling: watch::Sender::new(false),
        });
        let watcher = Arc::clone(&shared);
        runtime.spawn(async move { watcher.roster.watch(&watcher.client).await });
        let capacity = suite.config.jobs;
        Ok(Self {
            shared,
            capacity,
            waiting: VecDeque::new(),
            in_flight: JoinSet::new(),
            runtime,
        })
    }

    fn launch(&mut self) {
        while self.in_flight.len() < self.capacity
            && let Some(job) = self.waiting.pop_front()
        {
            let shared = Arc::clone(&self.shared);
            self.in_flight.spawn_on(
                async move { shared.carry_out(job).await },
                self.runtime.handle(),
            );
        }
    }
}

impl Executor for Remote {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn submit(&mut self, job: Job) -> Result<()> {
        self.waiting.push_back(job);
        self.launch();
        Ok(())
    }

    fn wait(&mut self) -> Result<Option<Run>> {
        while let Some(ended) = self.runtime.block_on(self.in_flight.join_next()) {
            self.launch();
            if let Some(run) = ended?? {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    fn cancel(&mut self) -> Result<Vec<Run>> {
        self.waiting.clear();
        self.shared.cancelling.send_replace(true);
        let ended: Vec<_> = std::iter::from_fn(|| self.wait().transpose()).collect();
        self.shared.cancelling.send_replace(false);
        ended.into_iter().collect()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // Each run has stored itself, so nothing is lost here.
        let _ = self.cancel();
    }
}

impl Shared {
    async fn cancelled(&self) {
        // The sender lives as long as `self`.
        let _ = self
            .cancelling
            .subscribe()
            .wait_for(|&cancelling| cancelling)
            .await;
    }

    async fn carry_out(&self, job: Job) -> Result<Option<Run>> {
        if let Some(run) = self
            .store
            .run(job.id)?
            .filter(|run| run.status != Status::Failed)
        {
            return Ok(Some(run));
        }
        // When all workers of a queue are lost, another queue may hold the case too.
        for deserted in 0..ATTEMPTS {
            let seat = tokio::select! {
                biased;
                () = self.cancelled() => return Ok(None),
                seat = self.roster.seat(&job) => seat?,
            };
            let post = Post {
                client: self.client.clone(),
                queue: seat.queue.clone(),
            };
            let Some(receipt) = self.follow(&job, &post, &seat).await? else {
                continue;
            };
            let mut run = post
                .open::<Delivery>(&receipt.delivery)
                .await?
                .unpack(&job, &self.store)?;
            // A lost worker cannot say what it spent. The attempt that finished is the best guess.
            let spent = Usage {
                wall_ms: 0,
                ..run.usage
            };
            run.usage += (0..(receipt.lost + deserted).min(2 * ATTEMPTS))
                .map(|_| spent)
                .sum();
            self.gateway.meter().charge(run.usage.micro_usd)?;
            self.store.put_run(&run)?;
            return Ok(Some(run));
        }
        Err(Outage(format!(
            "the workers of case `{}` keep disappearing; check their machines",
            job.case
        ))
        .into())
    }

    /// Starts the job's workflow, or joins it if it is running, and follows it to its end.
    /// Gives nothing if it was cancelled before it ran, or its workers are gone.
    async fn follow(&self, job: &Job, post: &Post, seat: &Seat<'_>) -> Result<Option<Receipt>> {
        let order = Order {
            id: job.id,
            job: post.send(job.clone()).await?,
        };
        let handle = patiently(|| async {
            let options =
                WorkflowStartOptions::new(&post.queue, format!("siftloop-run-{}", job.id))
                    .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting);
            Ok(self
                .client
                .start_workflow(SiftloopRun::run, order.clone(), options.build())
                .await?)
        })
        .await?;
        let result = async {
            loop {
                match handle.get_result(Default::default()).await {
                    // If the server stays away, the seat is deserted.
                    Err(WorkflowGetResultError::Rpc(_)) => sleep(RETRY_PAUSE).await,
                    result => return result,
                }
            }
        };
        let cancellation = async {
            self.cancelled().await;
            let _ = tokio::join!(
                timeout(GRACE, handle.cancel(Default::default())),
                sleep(GRACE)
            );
        };
        let result = tokio::select! {
            result = result => Some(result),
            () = cancellation => None,
            () = seat.deserted() => None,
        };
        match result {
            Some(Ok(receipt)) => Ok(Some(receipt)),
            Some(Err(
                WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::NotFound(_),
            )) => Ok(None),
            Some(Err(_)) if *self.cancelling.borrow() => Ok(None),
            Some(Err(error)) => {
                let cause = anyhow::Error::from(error).root_cause().to_string();
                Err(Outage(format!(
                    "no worker could finish the run of case `{}`: {cause}",
                    job.case
                ))
                .into())
            }
            None => {
                // Otherwise a worker that comes back would start a run that nobody waits for.
                let _ = timeout(GRACE, handle.terminate(Default::default())).await;
                Ok(None)
            }
        }
    }
}
