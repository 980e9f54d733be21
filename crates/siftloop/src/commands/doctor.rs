//! `siftloop doctor`.

use anyhow::Result;
use runner::doctor::{Requirement, Requirements, examine};
use serde::Serialize;
use suite::Suite;

use crate::common::{Common, Exit, Spending};

/// Check everything that a run needs, for free, and say how to fix what is missing
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop doctor --agent claude")]
pub struct Args {
    /// Read every byte of the evidence again, instead of trusting sizes, times and inodes
    #[arg(long)]
    rehash: bool,
    /// The engines file of `investigate`, whose modes are then checked with it
    #[arg(long, value_name = "FILE")]
    #[cfg(feature = "forensics")]
    engines: Option<std::path::PathBuf>,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Serialize)]
struct Printed {
    ok: bool,
    checks: Vec<Requirement>,
    /// The modes of `investigate`. One that is not possible is no gap in a suite.
    modes: Vec<Requirement>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut checks = Requirements::default();
    let describe = |suite: &Suite| {
        format!(
            "{} case(s), {} instruction file(s)",
            suite.cases.len(),
            suite.artifacts.files().len()
        )
    };
    // An investigation needs no suite.
    #[cfg(feature = "forensics")]
    let needs_suite = args.engines.is_none() || common.suite.exists();
    #[cfg(not(feature = "forensics"))]
    let needs_suite = true;
    let suite = needs_suite
        .then(|| checks.take("suite", args.spending.load(common), describe))
        .flatten();
    if let Some(suite) = &suite {
        if suite.config.live.is_some() {
            checks.take(
                "live folder",
                orchestrator::live::require_in_step(suite, None),
                |()| "no change there has passed the copy by".to_owned(),
            );
        }
        examine(&mut checks, suite, &suite.store()?, args.rehash);
    }
    #[cfg(feature = "forensics")]
    let (modes, with_modes) =
        crate::forensics::modes(args.engines.as_deref(), suite.as_ref(), common)?;
    #[cfg(not(feature = "forensics"))]
    let (modes, with_modes) = (Vec::new(), false);
    let printed = Printed {
        ok: checks.0.iter().all(|check| check.ok),
        checks: checks.0,
        modes,
    };
    common.emit(&printed, || printed.words(with_modes))?;
    Ok(Exit::unless(!printed.ok))
}

impl Printed {
    fn words(&self, with_modes: bool) -> String {
        let line = |check: &Requirement| {
            format!(
                "{} {}: {}",
                if check.ok { "ok " } else { "GAP" },
                check.name,
                check.detail
            )
        };
        let gaps = self.checks.iter().filter(|check| !check.ok).count();
        let verdict = if self.ok {
            "Ready. No model was called.".to_owned()
        } else {
            format!("{gaps} gap(s) to mend.")
        };
        let mode =
            |mode: &Requirement| format!("    investigate --mode {}: {}", mode.name, mode.detail);
        self.checks
            .iter()
            .map(line)
            .chain(self.modes.iter().filter(|_| with_modes).map(mode))
            .chain([verdict])
            .collect::<Vec<_>>()
            .join("\n")
    }
}
