//! Where jobs are carried out, and the executor that uses this machine's threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use suite::{Artifacts, Digest, Purpose, Run, Store, Suite};

use crate::{Cancel, Gateway, Runner, lock};

/// A run that is wanted. With the suite, it is all that a worker on another machine needs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunJob {
    /// The id that the run will have.
    pub id: Digest,
    pub case: String,
    pub artifacts: Artifacts,
    pub fingerprint: Digest,
    pub purpose: Purpose,
    pub repeat: u32,
}

/// Where jobs are carried out.
pub trait Executor {
    /// How many jobs make progress at once.
    fn capacity(&self) -> usize;

    /// Names slow work that will be done on each run, which the job's own thread may then do ahead.
    fn prepare_with(&mut self, _work: Preparation) {}

    /// Queues a job, and never waits for it.
    fn submit(&mut self, job: RunJob) -> Result<()>;

    /// The next run to end, be it a failed one; None when no job is left.
    fn wait(&mut self) -> Result<Option<Run>>;

    /// Drops the queue and ends what is in flight. The runs that it gives have been paid for.
    fn cancel(&mut self) -> Result<Vec<Run>>;
}

/// Slow work on a finished run, such as grading it.
pub type Preparation = Arc<dyn Fn(&Run) + Send + Sync>;

/// In the registry, it sends every job elsewhere than to this machine.
pub type ExecutorFactory = fn(&Suite, &Store, &Gateway) -> Result<Box<dyn Executor>>;

#[derive(Default)]
struct Queue {
    jobs: VecDeque<(RunJob, Cancel)>,
    workers: usize,
    preparation: Option<Preparation>,
}

/// Runs jobs in the order in which they came, on up to `jobs` threads.
pub struct Local {
    runner: Runner,
    capacity: usize,
    queue: Arc<Mutex<Queue>>,
    cancel: Cancel,
    results: (Sender<Result<Run>>, Receiver<Result<Run>>),
    threads: Vec<JoinHandle<()>>,
    /// Submitted, and not yet handed back.
    open: usize,
}

impl Local {
    pub(crate) fn new(runner: Runner, capacity: usize) -> Self {
        Self {
            runner,
            capacity,
            queue: Arc::default(),
            cancel: Cancel::default(),
            results: channel(),
            threads: Vec::new(),
            open: 0,
        }
    }
}

fn work(runner: &Runner, queue: &Mutex<Queue>, results: &Sender<Result<Run>>) {
    let next = || {
        let mut queue = lock(queue);
        let next = queue.jobs.pop_front();
        queue.workers -= usize::from(next.is_none());
        next
    };
    while let Some((job, cancel)) = next() {
        // Whoever waits for this job must hear of it, whatever happens.
        let run = catch_unwind(AssertUnwindSafe(|| {
            let run = runner.execute(&job, &cancel)?;
            let preparation = lock(queue).preparation.clone();
            preparation
                .filter(|_| !cancel.is_cancelled())
                .inspect(|prepare| prepare(&run));
            Ok(run)
        }));
        let _ = results.send(run.unwrap_or_else(|_| {
            Err(anyhow!(
                "the run of case `{}` met a bug in siftloop",
                job.case
            ))
        }));
    }
}

impl Executor for Local {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn prepare_with(&mut self, work: Preparation) {
        lock(&self.queue).preparation = Some(work);
    }

    fn submit(&mut self, job: RunJob) -> Result<()> {
        let mut queue = lock(&self.queue);
        if queue.workers < self.capacity {
            let (runner, shared, results) = (
                self.runner.clone(),
                Arc::clone(&self.queue),
                self.results.0.clone(),
            );
            let thread =
                std::thread::Builder::new().spawn(move || work(&runner, &shared, &results))?;
            self.threads.retain(|thread| !thread.is_finished());
            self.threads.push(thread);
            queue.workers += 1;
        }
        queue.jobs.push_back((job, self.cancel.clone()));
        self.open += 1;
        Ok(())
    }

    fn wait(&mut self) -> Result<Option<Run>> {
        if self.open == 0 {
            return Ok(None);
        }
        self.open -= 1;
        self.results.1.recv()?.map(Some)
    }

    fn cancel(&mut self) -> Result<Vec<Run>> {
        self.open -= lock(&self.queue).jobs.drain(..).count();
        std::mem::take(&mut self.cancel).cancel();
        let results: Vec<_> = self
            .results
            .1
            .iter()
            .take(std::mem::take(&mut self.open))
            .collect();
        results.into_iter().collect()
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // Each run has stored itself, so nothing is lost here.
        let _ = self.cancel();
        // The scratch folder goes with the last thread's runner.
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
