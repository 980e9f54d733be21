//! What `compare` and `ablate` share: every arm on the same cases, a fixed number of times.

use crate::common::{Common, Spending};
use anyhow::Result;
use orchestrator::driver::{Arm, Plan, Tally};
use serde::Serialize;
use suite::{Artifacts, Split};

use crate::tables::cost;
use orchestrator::comparison::Comparison;
use suite::markdown::table;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The cases to run
    #[arg(long, default_value = "train")]
    split: Split,
    /// Runs of each case on each arm; an agent without noise is run once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeats: u32,
    #[command(flatten)]
    pub spending: Spending,
}

/// One arm.
pub struct Variant<'a> {
    /// The index of its agent in the comparison.
    pub source: usize,
    pub artifacts: &'a Artifacts,
    /// The skill in whose body alone it differs from the first arm.
    pub skill: Option<&'a str>,
}

pub struct Results {
    pub plan: Plan,
    pub tally: Tally,
    split: Split,
    /// How many cases the split has.
    offered: usize,
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct Printed<T> {
    split: Split,
    cases: usize,
    #[serde(flatten)]
    results: T,
    runs: u32,
    usd: f64,
    cut_short: bool,
}

impl Results {
    pub fn measure(
        comparison: &mut Comparison,
        variants: &[Variant],
        options: &Options,
    ) -> Result<Self> {
        let mut arms = Vec::new();
        for variant in variants {
            let agent = &comparison.sources[variant.source].suite.config.agent;
            arms.push(Arm {
                repeats: if agent.is_noise_free() {
                    1
                } else {
                    options.repeats
                },
                arm: comparison.add_arm(variant.source, variant.artifacts)?,
                skill: variant.skill.map(str::to_owned),
            });
        }
        let all = &comparison.sources[0].suite.cases;
        let cases: Vec<_> = (0..all.len())
            .filter(|case| all[*case].split == options.split)
            .collect();
        let runs = Arm::runs(&arms, cases.len());
        let plan = comparison.plan(variants[0].artifacts, runs, options.spending.max_runs)?;
        let tally = orchestrator::driver::tally(comparison, &plan, &arms, &cases)?;
        comparison.finish()?;
        Ok(Self {
            note: comparison
                .sources
                .iter()
                .find_map(|it| it.suite.config.agent.traits.note),
            tally,
            plan,
            split: options.split,
            offered: cases.len(),
        })
    }

    /// Prints the results, or for a person the `rows` under their `legend`.
    pub fn emit(
        &self,
        common: &Common,
        results: impl Serialize,
        legend: &str,
        rows: &[Vec<String>],
    ) -> Result<()> {
        let Self {
            tally,
            split,
            offered,
            ..
        } = self;
        let printed = Printed {
            split: *split,
            cases: tally.cases.len(),
            results,
            runs: tally.spent.runs,
            usd: tally.spent.micro_usd as f64 / 1e6,
            cut_short: tally.cut_short,
        };
        common.emit(&printed, || {
            format!(
                "{} of {offered} {split} cases. {legend}\n\n{}\n{}\n{}",
                printed.cases,
                table(rows),
                cost(tally.spent, tally.cut_short),
                self.note.unwrap_or_default()
            )
        })
    }
}
