//! What the process owns, and no library does: the registry, the log and the signals.

use std::collections::HashSet;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::Result;
use clap::{Args, FromArgMatches};
use runner::process::{Supervisor, ignores_hangups};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use suite::Registry;

use crate::common::{Common, Exit, finish, printable};

/// Every form that this build has.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    #[cfg(feature = "forensics")]
    {
        pack::register(&mut registry);
        casework::register(&mut registry);
    }
    runner::register(&mut registry);
    scorer::register(&mut registry);
    rewriter::register(&mut registry);
    registry
}

/// Every `main` calls this first. It gives the registry, with the supervisor of this process in it.
pub fn start() -> Registry {
    if let Some(complaint) = runner::enter_sandbox_if_asked() {
        eprintln!("{complaint}");
        std::process::exit(1);
    }
    if log::set_logger(Box::leak(Box::<Log>::default())).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
    let (mut registry, supervisor) = (registry(), Supervisor::adopting_orphans());
    registry.add(supervisor.clone());
    // A long loop under `nohup` must go on when its terminal closes.
    let wanted = [SIGINT, SIGTERM]
        .into_iter()
        .chain((!ignores_hangups()).then_some(SIGHUP));
    // Without the handler, the sandbox and the watchdogs still end each run.
    if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
        std::thread::spawn(move || {
            signals
                .forever()
                .next()
                .map(|signal| stop(&supervisor, signal))
        });
    }
    registry
}

fn stop(supervisor: &Supervisor, signal: i32) {
    supervisor.end_all(|has_run| {
        if has_run {
            log::info!(
                "\nStopped. What was finished is stored, and the same command goes on from here."
            );
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
}

/// Writes siftloop's own messages to stderr, and each warning once.
#[derive(Default)]
struct Log(Mutex<HashSet<String>>);

impl log::Log for Log {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        const OURS: [&str; 10] = [
            "siftloop",
            "suite",
            "runner",
            "scorer",
            "rewriter",
            "orchestrator",
            "report",
            "pack",
            "casework",
            "temporal",
        ];
        metadata
            .target()
            .split("::")
            .next()
            .is_some_and(|name| OURS.contains(&name))
    }

    fn log(&self, record: &log::Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (line, is_warning) = (
            printable(&record.args().to_string()),
            record.level() <= log::Level::Warn,
        );
        if !is_warning
            || self
                .0
                .lock()
                .is_ok_and(|mut told| told.insert(line.clone()))
        {
            // A closed or full stderr must not end paid work.
            let _ = writeln!(
                std::io::stderr(),
                "{}{line}",
                if is_warning { "warning: " } else { "" }
            );
        }
    }

    fn flush(&self) {}
}

/// The whole `main` of a stage's own binary.
pub fn stage<A: Args>(
    name: &'static str,
    run: impl FnOnce(A, &Common) -> Result<Exit>,
) -> ExitCode {
    let registry = start();
    let command = clap::Command::new(name).version(env!("CARGO_PKG_VERSION"));
    let matches = A::augment_args(Common::augment_args(command)).get_matches();
    match (
        A::from_arg_matches(&matches),
        Common::from_arg_matches(&matches),
    ) {
        (Ok(args), Ok(common)) => finish(run(args, &Common { registry, ..common })),
        (Err(error), _) | (_, Err(error)) => error.exit(),
    }
}
