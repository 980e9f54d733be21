//! The orchestrator's side: an executor that starts one workflow for each run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use runner::{Executor, Gateway, Preparation, Reservation, RunJob, RunLimits};
use suite::config::Budget;
use suite::{Outage, Run, Status, Store, Suite, Usage};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowGetResultError;
use temporalio_client::{Client, WorkflowIdConflictPolicy, WorkflowStartOptions};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::parcel::Post;
use crate::roster::{Roster, Seat};
use crate::server::{self, RETRY_PAUSE, patiently};
use crate::workflows::{ATTEMPTS, Delivery, Order, Receipt, SiftloopRun};

/// How long a cancelled run has to report what it cost.
const GRACE: Duration = Duration::from_secs(30);

/// Keeps up to `jobs` runs in flight on all workers together.
///
/// Under a cap in dollars, the most that a run can cost is set aside before it is sent, and its worker
/// holds it to that.
pub struct Remote {
    shared: Arc<Shared>,
    capacity: usize,
    preparation: Option<Preparation>,
    waiting: VecDeque<RunJob>,
    /// A task gives no run if it was cancelled before anything was spent.
    in_flight: JoinSet<Result<Option<Run>>>,
    runtime: Runtime,
}

struct Shared {
    client: Client,
    suite: Suite,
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
            suite: suite.clone(),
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
            preparation: None,
            waiting: VecDeque::new(),
            in_flight: JoinSet::new(),
            runtime,
        })
    }

    fn launch(&mut self) {
        while self.in_flight.len() < self.capacity
            && let Some(job) = self.waiting.pop_front()
        {
            let (shared, preparation) = (Arc::clone(&self.shared), self.preparation.clone());
            let task = async move {
                let run = shared.carry_out(job).await?;
                if let Some((prepare, run)) = preparation.zip(run.clone())
                    && !shared.is_cancelling()
                {
                    spawn_blocking(move || prepare(&run)).await?;
                }
                Ok(run)
            };
            self.in_flight.spawn_on(task, self.runtime.handle());
        }
    }
}

impl Executor for Remote {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn prepare_with(&mut self, work: Preparation) {
        self.preparation = Some(work);
    }

    fn submit(&mut self, job: RunJob) -> Result<()> {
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

/// How an order ended.
enum OrderEnd {
    Answered(Receipt),
    /// It was cancelled before a worker took it.
    NeverRan,
    /// Nothing more was heard of it, so it may have spent all that it was allowed.
    Lost,
}

impl Shared {
    fn is_cancelling(&self) -> bool {
        *self.cancelling.borrow()
    }
    async fn cancelled(&self) {
        // The sender lives as long as `self`.
        let _ = self
            .cancelling
            .subscribe()
            .wait_for(|&cancelling| cancelling)
            .await;
    }

    /// Waits until the job's money can be set aside. None if it needs none, or is cancelled meanwhile.
    async fn reserve(self: &Arc<Self>, job: &RunJob) -> Result<Option<Reservation>> {
        let (suite, shared) = (&self.suite, Arc::clone(self));
        let Some(case) = suite
            .case(&job.case)
            .filter(|_| suite.config.agent.is_paid())
        else {
            return Ok(None);
        };
        let limit = (RunLimits::from(suite.limits_of(case)).usd * 1e6).round() as u64;
        Ok(spawn_blocking(move || {
            shared
                .gateway
                .meter()
                .reserve(limit, &|| shared.is_cancelling())
        })
        .await?)
    }

    async fn carry_out(self: &Arc<Self>, job: RunJob) -> Result<Option<Run>> {
        if let Some(run) = self
            .store
            .run(job.id)?
            .filter(|run| run.status != Status::Failed)
        {
            return Ok(Some(run));
        }
        let (meter, mut forfeited) = (self.gateway.meter(), 0);
        // When all workers of a queue are lost, another queue may hold the case too.
        for deserted in 0..ATTEMPTS {
            let seat = tokio::select! {
                biased;
                () = self.cancelled() => return Ok(None),
                seat = self.roster.seat(&job) => seat?,
            };
            let reservation = self.reserve(&job).await?;
            let budget = reservation
                .as_ref()
                .map_or_else(Budget::default, |it| Budget {
                    usd: Some(it.allowance as f64 / 1e6),
                    // With a cap on runs too, a model of unknown price may be called.
                    runs: self.suite.config.budget.runs,
                    hours: None,
                });
            let post = Post {
                client: self.client.clone(),
                queue: seat.queue.clone(),
            };
            let outcome = match self.is_cancelling() {
                true => OrderEnd::NeverRan,
                false => self.follow(&job, budget, &post, &seat).await?,
            };
            let (delivery, lost, dearest_call) = match outcome {
                OrderEnd::Answered(Receipt {
                    delivery: Some(delivery),
                    lost,
                    dearest_call,
                }) => (delivery, lost, dearest_call),
                OrderEnd::NeverRan => {
                    reservation.into_iter().for_each(|it| it.settle(0, 0));
                    continue;
                }
                OrderEnd::Answered(_) | OrderEnd::Lost => {
                    forfeited += reservation.map_or(0, Reservation::forfeit);
                    continue;
                }
            };
            let mut run = post
                .open::<Delivery>(&delivery)
                .await?
                .unpack(&job, &self.store)?;
            if let Some(reservation) = reservation {
                if run.over_budget && !reservation.is_the_rest {
                    // The command has money left, so this run is missing and may be made again.
                    run.over_budget = false;
                    run.reason = Some("its attempts together spent `limits.usd`".to_owned());
                }
                reservation.settle(run.usage.micro_usd, dearest_call);
                run.usage.micro_usd += forfeited;
            } else {
                // A lost worker cannot say what it spent. The attempt that finished is the best guess.
                let spent = Usage {
                    wall_ms: 0,
                    ..run.usage
                };
                run.usage += (0..(lost + deserted).min(2 * ATTEMPTS))
                    .map(|_| spent)
                    .sum();
                meter.charge(run.usage.micro_usd)?;
            }
            if self.suite.config.agent.is_paid() {
                meter.count_run()?;
            }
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
    async fn follow(
        &self,
        job: &RunJob,
        budget: Budget,
        post: &Post,
        seat: &Seat<'_>,
    ) -> Result<OrderEnd> {
        let order = Order {
            id: job.id,
            job: post.send(job.clone()).await?,
            budget,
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
            Some(Ok(receipt)) => Ok(OrderEnd::Answered(receipt)),
            Some(Err(WorkflowGetResultError::Cancelled { .. })) => Ok(OrderEnd::NeverRan),
            Some(Err(WorkflowGetResultError::NotFound(_))) => Ok(OrderEnd::Lost),
            Some(Err(_)) if self.is_cancelling() => Ok(OrderEnd::Lost),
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
                Ok(OrderEnd::Lost)
            }
        }
    }
}
