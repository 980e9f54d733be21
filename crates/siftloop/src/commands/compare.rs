//! `siftloop compare`: any arms, on the same cases.

use std::collections::{BTreeMap, BTreeSet};

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use gate::{Contrast, Measure, Micro, Rate};
use serde::Serialize;
use serde_json::json;
use suite::{AgentSpec, Artifacts, Suite, versions};

use crate::comparison::{Options, Results, Variant};
use crate::tables::points;
use orchestrator::comparison::Comparison;
use orchestrator::source::RunSource;

/// Compare arms on the same cases: scores, failures by kind, and cost
#[derive(Debug, clap::Args)]
#[command(after_help = "An arm is one of:
  working      the suite's instructions
  none         no instructions
  baseline     the rule-based agent, on the suite's instructions
  codex        another kind of agent, on the suite's instructions; codex:NAME also picks its model
  model:NAME   another model, on the suite's instructions
  a folder or a git revision that holds other instructions

Examples:
  siftloop compare none working
  siftloop compare claude codex gemini
  siftloop compare origin/main working model:claude-haiku-4-5 --repeats 5")]
pub struct Args {
    /// The arms; each is compared with the first. A lone arm is compared with `working`
    #[arg(value_name = "ARM", default_values = ["none", "working"])]
    arms: Vec<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Arm {
    name: String,
    score: f64,
    usd_per_run: f64,
    /// The runs that lost any score.
    failed: Rate,
    /// The runs with a failure of each kind.
    failures: BTreeMap<String, Rate>,
    /// The cases that failed in every run, and those that failed in only some; none if a noisy agent
    /// was run once.
    systematic: Option<Vec<String>>,
    chance: Option<Vec<String>>,
    /// Against the first arm.
    difference: Option<Difference>,
}

#[derive(Serialize)]
struct Difference {
    #[serde(flatten)]
    score: Contrast,
    /// Of the two-proportion test.
    failed_p: f64,
    failures_p: BTreeMap<String, f64>,
}

pub fn run(mut args: Args, common: &Common) -> Result<Exit> {
    let suite = args.options.spending.load(common)?;
    if args.arms.len() == 1 {
        args.arms.push("working".to_owned());
    }
    let mut suites: Vec<Suite> = Vec::new();
    let mut arms: Vec<(usize, Artifacts)> = Vec::new();
    for name in &args.arms {
        let (agent, artifacts) = resolve(&suite, name)?;
        let known = suites.iter().position(|it| it.config.agent == agent);
        let arm = (known.unwrap_or(suites.len()), artifacts);
        ensure!(
            !arms.contains(&arm),
            "`{name}` is the same agent and instructions as an earlier arm; leave it out"
        );
        arms.push(arm);
        if known.is_none() {
            let mut variant = suite.clone();
            // One grader judges all arms, or each agent would mark its own work.
            variant.config.grader = suite.config.effective_grader().cloned();
            variant.config.agent = agent;
            suites.push(variant);
        }
    }

    let store = suite.store()?;
    let _hold = store.hold("compare")?;
    let progress = crate::progress::Progress::new(&args.options.spending);
    let mut comparison = Comparison::open(&suites, &store, &progress)?;
    let is_exact = |arm: usize| suites[arms[arm].0].config.agent.is_noise_free();
    let variants: Vec<_> = arms
        .iter()
        .map(|(source, artifacts)| Variant {
            source: *source,
            artifacts,
            skill: None,
        })
        .collect();
    let measured = Results::measure(&mut comparison, &variants, &args.options)?;

    let Results { plan, tally, .. } = &measured;
    let mut results = Vec::new();
    for (index, name) in args.arms.iter().enumerate() {
        let source = &comparison.sources[arms[index].0];
        results.push(describe(name, source, &tally.cases, &tally.runs[index])?);
    }
    let kinds: BTreeSet<String> = results
        .iter()
        .flat_map(|arm| arm.failures.keys().cloned())
        .collect();
    for index in 0..results.len() {
        for kind in &kinds {
            let none = Rate::new(0, results[index].failed.of);
            results[index].failures.entry(kind.clone()).or_insert(none);
        }
        let (first, arm) = (&results[0], &results[index]);
        let p_of = |kind: &String| {
            (
                kind.clone(),
                arm.failures[kind].p_against(&first.failures[kind]),
            )
        };
        results[index].difference = (index > 0).then(|| Difference {
            score: Contrast::new(&tally.matches(plan, index), is_exact(0) && is_exact(index)),
            failed_p: arm.failed.p_against(&first.failed),
            failures_p: kinds.iter().map(p_of).collect(),
        });
    }
    drop(comparison);
    let legend = format!(
        "Brackets hold 95% intervals; each p is against `{}`.",
        args.arms[0]
    );
    measured.emit(
        common,
        json!({"arms": results}),
        &legend,
        &rows(&results, &kinds),
    )?;
    Ok(Exit::Done)
}

fn resolve(suite: &Suite, name: &str) -> Result<(AgentSpec, Artifacts)> {
    let (mut agent, mut artifacts) = (suite.config.agent.clone(), suite.artifacts.clone());
    let bare = name.strip_prefix("agent:").unwrap_or(name);
    let (kind, its_model) = bare
        .split_once(':')
        .map_or((bare, None), |(kind, model)| (kind, Some(model)));
    match (name, name.strip_prefix("model:")) {
        ("working", _) => {}
        ("none", _) => artifacts = Artifacts::default(),
        _ if let Ok(kind) = suite::Kind::named(kind, &suite.registry)
            && kind.is_agent =>
        {
            ensure!(
                !kind.is_program || kind == agent.traits,
                "a `command` agent needs its program; name it in the suite"
            );
            if kind != agent.traits {
                let mut other = AgentSpec::of(kind);
                // Programs that call the same service share the suite's model and account.
                if kind.provider.is_some() && kind.provider == agent.traits.provider {
                    (other.model, other.base_url) = (agent.model, agent.base_url);
                    (other.api_key_env, other.paid) = (agent.api_key_env, agent.paid);
                }
                agent = other;
            }
            agent.model = its_model.map(str::to_owned).or(agent.model);
        }
        (_, Some(model)) => {
            ensure!(
                !agent.traits.is_built_in,
                "a `{}` agent has no model to change; use `--agent claude` or `--agent openai`",
                agent.kind
            );
            agent.model = Some(model.to_owned());
        }
        _ => artifacts = versions::read(suite, name)?,
    }
    Ok((agent, artifacts))
}

fn describe(
    name: &str,
    source: &RunSource<'_>,
    cases: &[usize],
    runs: &[Vec<Measure>],
) -> Result<Arm> {
    let all = || runs.iter().flatten();
    let (count, fails) = (all().count(), |run: &Measure| run.score < Micro::ONE);
    let mut failures: BTreeMap<String, usize> = BTreeMap::new();
    for run in all() {
        let kinds: BTreeSet<String> = source
            .score_of(run)?
            .failures
            .into_iter()
            .map(|it| it.kind)
            .collect();
        kinds
            .into_iter()
            .for_each(|kind| *failures.entry(kind).or_default() += 1);
    }
    let least = if source.suite.config.agent.is_noise_free() {
        1
    } else {
        2
    };
    let failing = |always: bool| {
        let fits = |runs: &[Measure]| {
            runs.len() >= least && runs.iter().any(fails) && runs.iter().all(fails) == always
        };
        let cases = cases.iter().zip(runs).filter(|(_, runs)| fits(runs));
        let can_tell = runs.iter().any(|runs| runs.len() >= least);
        can_tell.then(|| {
            cases
                .map(|(case, _)| source.suite.cases[*case].id.clone())
                .collect()
        })
    };
    let level = |runs: &Vec<Measure>| {
        runs.iter().map(|it| it.score.value()).sum::<f64>() / runs.len() as f64
    };
    Ok(Arm {
        name: name.to_owned(),
        score: runs.iter().map(level).sum::<f64>() / runs.len() as f64,
        usd_per_run: all().map(|run| run.micro_usd as f64 / 1e6).sum::<f64>() / count as f64,
        failed: Rate::new(all().filter(|run| fails(run)).count(), count),
        failures: failures
            .into_iter()
            .map(|(kind, hits)| (kind, Rate::new(hits, count)))
            .collect(),
        systematic: failing(true),
        chance: failing(false),
        difference: None,
    })
}

fn rows(arms: &[Arm], kinds: &BTreeSet<String>) -> Vec<Vec<String>> {
    let row = |title: &str, cell: &dyn Fn(&Arm) -> Option<String>| {
        let cells = arms.iter().map(|arm| cell(arm).unwrap_or_default());
        std::iter::once(title.to_owned()).chain(cells).collect()
    };
    let with_p = |p: Option<f64>| match p {
        Some(p) if p < 0.001 => ", p < 0.001".to_owned(),
        Some(p) => format!(", p = {p:.3}"),
        None => String::new(),
    };
    let rate = |it: &Rate, p: Option<f64>| {
        let [rate, low, high] = [it.rate, it.interval[0], it.interval[1]].map(|it| it * 100.0);
        Some(format!("{rate:.0}% ({low:.0} to {high:.0}){}", with_p(p)))
    };
    let score = |arm: &Arm| arm.difference.as_ref().map(|it| it.score);
    let mut rows = vec![
        row("", &|arm| Some(arm.name.clone())),
        row("score", &|arm| Some(format!("{:.3}", arm.score))),
        row("points, on these cases", &|arm| {
            let p = |it: Contrast| (it.interval[0] < it.interval[1]).then_some(it.p);
            score(arm).map(|it| points(it.gain, it.interval) + &with_p(p(it)))
        }),
        row("points, on cases like them", &|arm| {
            score(arm).map(|it| points(it.gain, it.group_interval))
        }),
        row("runs", &|arm| Some(arm.failed.of.to_string())),
        row("cost of a run", &|arm| {
            Some(format!("${:.3}", arm.usd_per_run))
        }),
        row("cases that always fail", &|arm| {
            Some(arm.systematic.as_ref()?.len().to_string())
        }),
        row("cases that fail by chance", &|arm| {
            Some(arm.chance.as_ref()?.len().to_string())
        }),
        row("runs with any failure", &|arm| {
            rate(&arm.failed, arm.difference.as_ref().map(|it| it.failed_p))
        }),
    ];
    rows.extend(kinds.iter().map(|kind| {
        row(&format!("  {kind}"), &|arm| {
            rate(
                &arm.failures[kind],
                arm.difference.as_ref().map(|it| it.failures_p[kind]),
            )
        })
    }));
    rows
}
