//! What `compare` and `ablate` share: every arm on the same cases, a fixed number of times.

use anyhow::Result;
use driver::{Entrant, Plan, Tally};
use serde::Serialize;
use suite::cli::{Common, Spending};
use suite::{AgentKind, Artifacts, Split};

use crate::arena::Arena;
use crate::summary::RULE_BASED;
use crate::tables::{cost, table};

#[derive(Debug, clap::Args)]
pub struct Terms {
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
pub struct Contestant<'a> {
    /// The index of its agent in the arena.
    pub pool: usize,
    pub artifacts: &'a Artifacts,
    /// The skill in whose body alone it differs from the first arm.
    pub skill: Option<&'a str>,
}

pub struct Contest {
    pub plan: Plan,
    pub tally: Tally,
    split: Split,
    /// How many cases the split has.
    offered: usize,
    has_baseline: bool,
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

impl Contest {
    pub fn hold(arena: &mut Arena, contestants: &[Contestant], terms: &Terms) -> Result<Self> {
        let mut entrants = Vec::new();
        for contestant in contestants {
            let agent = &arena.pools[contestant.pool].suite.config.agent;
            entrants.push(Entrant {
                repeats: if agent.is_noise_free() {
                    1
                } else {
                    terms.repeats
                },
                arm: arena.add_arm(contestant.pool, contestant.artifacts)?,
                skill: contestant.skill.map(str::to_owned),
            });
        }
        let all = &arena.pools[0].suite.cases;
        let cases: Vec<_> = (0..all.len())
            .filter(|case| all[*case].split == terms.split)
            .collect();
        let runs = Entrant::runs(&entrants, cases.len());
        let plan = arena.plan(contestants[0].artifacts, runs, &terms.spending)?;
        let tally = driver::tally(arena, &plan, &entrants, &cases)?;
        arena.finish()?;
        let mut kinds = arena.pools.iter().map(|pool| pool.suite.config.agent.kind);
        Ok(Self {
            has_baseline: kinds.any(|kind| kind == AgentKind::Baseline),
            tally,
            plan,
            split: terms.split,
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
                if self.has_baseline { RULE_BASED } else { "" }
            )
        })
    }
}
