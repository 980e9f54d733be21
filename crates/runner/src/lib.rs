//! Runs agents: one sealed, watched and stored run for each job.
//!
//! [`Agent`] is one attempt at a case, and [`Executor`] is where jobs are carried out. [`Runner`]
//! joins them: it names a job by all that shapes it, retries what was not the agent's fault, and
//! stores the result.

mod agent;
mod ask;
mod check;
mod claude;
pub mod cli;
mod command;
pub mod doctor;
mod ending;
mod executor;
mod family;
pub mod gc;
pub mod http;
mod ignored;
mod model;
mod network;
mod observed;
mod openai;
mod parity;
mod process;
mod produced;
mod runner;
mod sandbox;
mod scratch;
mod tools;
mod workspace;

pub use agent::{Agent, Attempt, Fault, RunLimits, Task};
pub use ask::{Reply, ask, ready};
pub use check::{Examiner, validate};
pub use executor::{Executor, ExecutorFactory, Job, Local, set_executor};
pub use model::{Gateway, Meter, Reading, is_notional, payer};
pub use process::{Cancel, Cut, Output, Session};
pub use runner::Runner;
pub use sandbox::{enter_sandbox_if_asked, on_path};

/// No state here is left half changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
