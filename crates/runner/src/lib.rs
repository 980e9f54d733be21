//! Runs agents: one sealed, watched and stored run for each job.
//!
//! [`Harness`] is one agent program, and [`Executor`] is where jobs are carried out. [`Runner`]
//! joins them: it names a job by all that shapes it, retries what was not the agent's fault, and
//! stores the result.

mod agent;
mod ask;
pub mod batch;
mod check;
pub mod doctor;
mod ending;
mod executor;
pub mod gc;
mod harness;
pub mod http;
mod ignored;
mod model;
mod network;
mod observed;
mod parity;
pub mod process;
mod produced;
mod runner;
mod sandbox;
mod scratch;
mod staging;
mod tool_server;
mod tools;
mod workspace;

pub use agent::{Attempt, Interruption, Question, RunLimits, Task};
pub use ask::{Reply, ask, ready};
pub use check::{ScorerSandbox, TaskTester, Tried, validate};
pub use executor::{Executor, ExecutorFactory, Job, Local, Preparation};
pub use harness::{Agent, Harness, add_harness, register};
pub use model::{Gateway, Meter, Reading, is_notional, payer};
pub use parity::Identity;
pub use process::{Cancel, Cut, Output, Session};
pub use runner::Runner;
pub use sandbox::{enter_sandbox_if_asked, on_path};
pub use tool_server::{ToolClient, ToolServer};

/// No state here is left half changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
