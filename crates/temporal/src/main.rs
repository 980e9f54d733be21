//! `siftloop-temporal`: the `siftloop` command with its runs on Temporal workers, and those workers.

use std::process::ExitCode;

use clap::Parser;
use temporal::{Remote, worker};

fn main() -> ExitCode {
    let mut registry = siftloop::start();
    if std::env::args_os()
        .nth(1)
        .is_some_and(|command| command == "worker")
    {
        let args = worker::Args::parse_from(std::env::args_os().skip(1));
        return siftloop::common::finish(worker::run(args, &registry));
    }
    registry.add::<runner::ExecutorFactory>(|suite, store, gateway| {
        Ok(Box::new(Remote::connect(
            suite,
            store,
            gateway,
            Default::default(),
        )?))
    });
    siftloop::cli::main(registry)
}
