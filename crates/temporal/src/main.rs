//! `siftloop-temporal`: the `siftloop` command with its runs on Temporal workers, and those workers.

use std::process::ExitCode;

use clap::Parser;
use temporal::{Remote, worker};

fn main() -> ExitCode {
    runner::enter_sandbox_if_asked();
    if std::env::args_os()
        .nth(1)
        .is_some_and(|command| command == "worker")
    {
        return suite::cli::finish(worker::run(worker::Args::parse_from(
            std::env::args_os().skip(1),
        )));
    }
    runner::set_executor(|suite, store, gateway| {
        Ok(Box::new(Remote::connect(suite, store, gateway, Default::default())?))
    });
    siftloop::cli::main()
}
