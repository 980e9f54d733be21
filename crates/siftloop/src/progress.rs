//! The live display on stderr: a status line on a terminal, and a line for each lap anywhere.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::common::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use orchestrator::driver::Event;
use suite::Suite;

pub struct Progress {
    bar: ProgressBar,
    last_line: Cell<Instant>,
    yes: bool,
}

/// Without a terminal, a silence this long is broken by the status as a line.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl Progress {
    pub fn new(spending: &crate::common::Spending) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {prefix} {wide_msg}")
            .expect("the template is fixed");
        Self {
            bar: ProgressBar::new_spinner()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
            last_line: Cell::new(Instant::now()),
            yes: spending.yes,
        }
    }
}

impl orchestrator::Observer for Progress {
    // A closed or full stderr must not end paid work.
    fn note(&self, line: &str) {
        self.last_line.set(Instant::now());
        let _ = self
            .bar
            .suspend(|| writeln!(std::io::stderr(), "{}", printable(line)));
    }

    fn stage(&self, words: String) {
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(150));
        }
        self.bar.set_prefix(words);
    }

    fn confirm(&self, estimate: &str) -> anyhow::Result<()> {
        self.bar
            .suspend(|| crate::common::confirm(self.yes)(estimate))
    }

    fn show(&self, suite: &Suite, event: Event<'_>) {
        match event {
            Event::Survey => self.stage("looking for failures".to_owned()),
            Event::Trial { lap } => self.stage(format!("lap {lap}: trying the edit")),
            Event::Pairs { pairs, gain } => self.bar.set_prefix(format!(
                "{pairs} held-out pairs, {:+.1} points so far",
                gain * 100.0
            )),
            Event::Spent(spent) => {
                let cap = suite
                    .config
                    .budget
                    .runs
                    .map(|runs| format!(" of {runs}"))
                    .unwrap_or_default();
                self.bar.set_message(format!(
                    "· {}{cap} runs · ${:.2}",
                    spent.calls(),
                    spent.micro_usd as f64 / 1e6
                ));
                if self.bar.is_hidden() && self.last_line.get().elapsed() >= LONGEST_SILENCE {
                    self.note(&format!("{} {}", self.bar.prefix(), self.bar.message()));
                }
            }
            Event::Missing { job, reason } => self.note(&format!(
                "a run of {} failed and is not scored: {reason}",
                suite.cases[job.case].id
            )),
        }
    }
}
