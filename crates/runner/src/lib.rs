//! Runs agents: one sealed, watched and stored run for each job.
//!
//! [`Harness`] is one agent program, [`isolation::Isolation`] confines it, and [`Executor`] is where
//! jobs are carried out. [`Runner`] joins them: it names a job by all that shapes it, retries what was
//! not the agent's fault, and stores the result.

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
pub mod isolation;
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

pub use agent::{AgentOutput, Interruption, Question, RunLimits, Task};
pub use ask::{Completion, ask, ready};
pub use check::{ScorerSandbox, TaskTester, Tried, validate};
pub use executor::{Executor, ExecutorFactory, Local, Preparation, RunJob};
pub use harness::{Agent, Harness, add_harness};
pub use isolation::enter_sandbox_if_asked;
pub use model::{Gateway, Meter, Reading, Reservation, is_notional, payer};
pub use parity::Identity;
pub use process::{Cancel, Cut, Output, Session};
pub use runner::Runner;
pub use sandbox::on_path;
pub use tool_server::{ToolClient, ToolServer};

/// Adds the built-in harnesses, this system's isolation, and what one command learns only once.
pub fn register(registry: &mut suite::Registry) {
    harness::register(registry);
    isolation::register(registry);
    registry.add(sandbox::Shims::default());
    registry.add(sandbox::Probed::default());
}

/// What can be listed of a folder.
fn entries(folder: &std::path::Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

/// No state here is left half changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
