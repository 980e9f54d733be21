//! `siftloop-temporal worker`: carries out runs of the cases that this machine holds.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use runner::{Cancel, Gateway, RunJob, Runner};
use siftloop::common::Exit;
use suite::config::Budget;
use suite::{Config, Digest, Key, Outage, Status, Store, Suite};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ApplicationFailure, Runtime, Worker, WorkerOptions};

use crate::parcel::Post;
use crate::workflows::{Delivery, Order, Receipt, SiftloopHolding, SiftloopKeep, SiftloopRun};
use crate::{roster, server};

/// A cancellation reaches a worker with the answer to a heartbeat.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Carry out agent runs for an orchestrator, on the cases whose evidence is on this machine
#[derive(Debug, clap::Parser)]
#[command(
    bin_name = "siftloop-temporal worker",
    after_help = "Example:\n  TEMPORAL_ADDRESS=temporal.example:7233 siftloop-temporal worker --jobs 4"
)]
pub struct Args {
    /// This machine's copy of the suite, which needs neither keys nor ledger
    #[arg(long, value_name = "FILE", default_value = "siftloop.yaml")]
    suite: PathBuf,
    /// Runs in flight on this machine at once
    #[arg(long, short, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
}

pub fn run(args: Args, registry: &suite::Registry) -> Result<Exit> {
    let suite = Suite::load_for_worker(&args.suite, registry)?;
    ensure!(
        !suite.cases.is_empty(),
        "this machine has the evidence of no case in {}; copy some to where the cases file says",
        suite.config.cases.display()
    );
    let store = suite.store()?;
    let runners = runners(&suite, &store)?;
    let fingerprints: BTreeSet<u64> = runners.keys().map(Digest::seed).collect();
    let queue = roster::queue_name(&fingerprints);

    tokio::runtime::Runtime::new()?.block_on(async {
        let client = server::connect(Default::default()).await?;
        let post = Post {
            client: client.clone(),
            queue: queue.clone(),
        };
        let options = WorkerOptions::new(&queue)
            .register_workflow::<SiftloopRun>()?
            .register_workflow::<SiftloopKeep>()?
            .register_workflow::<SiftloopHolding>()?
            .register_activities(Activities {
                runners,
                store,
                post,
            })
            .tuner(slots(args.jobs.into()))
            // The workflows are tiny. Without a cache none of them waits for a worker that is lost.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT);
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let mut worker = Worker::new(&runtime, client.clone(), options.build())?;
        tokio::spawn(roster::announce(client, fingerprints));
        eprintln!(
            "holding {} case(s) on the queue {queue}, {} run(s) at once",
            suite.cases.len(),
            args.jobs
        );
        let ended = worker.run().await;
        ended.map_err(|error| {
            Outage(format!(
                "the worker stopped: {:#}",
                anyhow::Error::from(error)
            ))
        })?;
        Ok(Exit::Done)
    })
}

/// A runner for each fingerprint that this machine can serve.
///
/// A key may put a report format into its prompt, or end a run at the choice of a skill. A worker has
/// no key files, so it is ready for each case in each of these ways.
fn runners(suite: &Suite, store: &Store) -> Result<HashMap<Digest, Runner>> {
    let formats = suite.registry.all::<&suite::key::ReportFormat>().copied();
    let ways = formats
        .map(|it| (Some(it), false))
        .chain([(None, false), (None, true)]);
    let in_way = |(format, tests_triggers): (_, bool)| {
        let mut suite = suite.clone();
        for case in &mut suite.cases {
            case.format = format;
            case.key = Key {
                hidden: case.key.hidden,
                triggers: tests_triggers.then(Default::default).into_iter().collect(),
                ..Key::default()
            };
        }
        suite
    };
    // Each order brings its own budget.
    let gateway = Gateway::new(&Config {
        budget: Budget::default(),
        ..suite.config.clone()
    });
    let mut runners = HashMap::new();
    for suite in ways.map(in_way) {
        let runner = Runner::open(&suite, store, &gateway)?;
        for case in &suite.cases {
            runners.insert(runner.fingerprint(case)?, runner.clone());
        }
    }
    Ok(runners)
}

fn slots(jobs: usize) -> TunerHolder {
    TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(32))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build()
}

pub struct Activities {
    runners: HashMap<Digest, Runner>,
    store: Store,
    post: Post,
}

#[activities]
impl Activities {
    /// One attempt at a run, with heartbeats from its start until its result is on the server.
    #[activity]
    pub async fn attempt(
        self: Arc<Self>,
        context: ActivityContext,
        order: Order,
    ) -> Result<Receipt, ActivityError> {
        let cancel = Cancel::default();
        let mut work =
            std::pin::pin!(self.fulfil(&order, context.info().attempt.saturating_sub(1), &cancel));
        let mut heartbeats = tokio::time::interval(HEARTBEAT);
        loop {
            tokio::select! {
                // The runner has retried what can be retried.
                receipt = &mut work => return receipt.map_err(|error| {
                    ActivityError::application(ApplicationFailure::non_retryable(format!("{error:#}")))
                }),
                () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                _ = heartbeats.tick() => context.record_heartbeat(()).await?,
            }
        }
    }
}

impl Activities {
    async fn fulfil(&self, order: &Order, lost: u32, cancel: &Cancel) -> Result<Receipt> {
        // The server forgets the answer of an attempt that it has given up on, so the receipt of a
        // finished run is also kept under its id, where any later attempt finds it.
        let name = format!("siftloop-receipt-{}", order.id);
        if let Some(receipt) = self.post.kept(&name).await? {
            return Ok(serde_json::from_str(&receipt)?);
        }
        if lost > 0 && order.budget.usd.is_some() {
            return Ok(Receipt {
                lost,
                delivery: None,
                dearest_call: 0,
            });
        }
        let job: RunJob = self.post.open(&order.job).await?;
        let runner = self
            .runners
            .get(&job.fingerprint)
            .with_context(|| format!("the worker does not hold case `{}`", job.case))?;
        let (runner, store, cancel) = (runner.clone(), self.store.clone(), cancel.clone());
        let gateway = runner.gateway().with_budget(order.budget);
        let meter = Arc::clone(gateway.meter());
        let execute = move || -> Result<_> {
            let name = format!("{} ({})", suite::text::printable(&job.case), job.id.short());
            eprintln!("{name}: started");
            let run = runner.execute_through(&gateway, &job, &cancel)?;
            eprintln!("{name}: {}", run.status);
            Ok((run.status, Delivery::of(run, &store)?))
        };
        let (status, delivery) = tokio::task::spawn_blocking(execute).await??;
        let receipt = Receipt {
            lost,
            delivery: Some(self.post.send(delivery).await?),
            dearest_call: meter.dearest_call(),
        };
        if status != Status::Failed {
            self.post
                .keep(&name, &serde_json::to_string(&receipt)?)
                .await?;
        }
        Ok(receipt)
    }
}
