//! `siftloop score` on a suite, and the stored scores on which `blame` and `rewrite` work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::common::{Common, Exit, Spending};
use anyhow::{Context, Result, bail, ensure};
use gate::Micro;
use orchestrator::journal::{Scored, ScoredRun};
use rayon::prelude::*;
use runner::Runner;
use scorer::rubric::{self, Judge, Material, Ungraded};
use scorer::{Assessment, Review, Scorer};
use serde::Serialize;
use suite::{
    AgentSpec, Case, Digest, Outage, Purpose, Run, Score, Split, Status, Store, Suite, Usage,
};

use orchestrator::headroom::Headroom;
use orchestrator::project::Project;
use orchestrator::source::current_runs;

const WORST_SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The side of the split to score; what is missing is run first
    #[arg(long, default_value = "train", conflicts_with_all = ["key", "runs"])]
    split: Split,
    /// Runs of each case
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000), conflicts_with_all = ["key", "runs"])]
    repeats: u32,
    /// Run nothing; point out keys that the stored runs contradict, and grounded claims that a key lacks
    #[arg(long, conflicts_with_all = ["key", "runs"])]
    review: bool,
    #[command(flatten)]
    single: super::score_stage::Args,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Serialize)]
struct Printed<'a> {
    split: Split,
    agent: String,
    #[serde(skip)]
    note: Option<&'static str>,
    score: f64,
    parts: BTreeMap<String, f64>,
    #[serde(flatten)]
    faults: suite::Faults,
    best_constant: f64,
    #[serde(flatten)]
    headroom: Headroom,
    #[serde(skip)]
    has_format: bool,
    cases: Vec<CaseScore<'a>>,
    /// Of the runs that this command made.
    cost_usd: f64,
}

#[derive(Serialize)]
struct CaseScore<'a> {
    case: &'a str,
    score: f64,
    runs: usize,
    parts: BTreeMap<String, f64>,
    failures: BTreeSet<String>,
    #[serde(flatten)]
    faults: suite::Faults,
    #[serde(skip)]
    scored: Vec<ScoredRun>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    if args.single.is_given() {
        return super::score_stage::run(args.single, common);
    }
    if args.review {
        return review(&args.spending.load(common)?, args.split, common);
    }
    let mut project = Project::open(args.spending.load(common)?, "score")?;
    let lock = project.keep_keys()?;
    let Project {
        suite,
        store,
        journal,
        ..
    } = &mut project;
    let cases: Vec<_> = suite.split(args.split).collect();
    ensure!(
        !cases.is_empty(),
        "the suite has no {} case; add one with `siftloop case add`",
        args.split
    );
    let scorer = Scorer::open(suite, store)?;
    // Only ids are held, since a report can be long and the runs can be many.
    let mut runs: BTreeMap<String, Vec<Digest>> = BTreeMap::new();
    let mut usage = Usage::default();
    let ended = runner::batch::make(
        suite,
        store,
        &cases,
        &suite.artifacts,
        args.repeats,
        &args.spending.confirm(),
        |run, reused| {
            let ids = runs.entry(run.case.clone()).or_default();
            // Without noise, every repeat is the same run.
            if ids.last() != Some(&run.id) {
                ids.push(run.id);
                usage += if reused { Usage::default() } else { run.usage };
            }
            Ok(())
        },
    )?;
    // A mean over the cases that the budget happened to reach would mislead.
    if !ended {
        return Ok(Exit::No);
    }
    if let Some(grader) = suite
        .config
        .effective_grader()
        .filter(|_| suite.has_rubrics())
    {
        usage.micro_usd += grade(suite, store, grader, &runs, usage, &args.spending)?;
    }
    let by_case: Vec<_> = cases
        .par_iter()
        .map(|case| case_score(store, &scorer, case, &runs[&case.id]))
        .collect::<Result<_>>()?;
    let has_format = cases.iter().any(|case| case.format.is_some());
    let printed = Printed {
        split: args.split,
        agent: suite.config.agent.kind.clone(),
        note: suite.config.agent.traits.note,
        score: mean(by_case.iter().map(|case| case.score)),
        parts: mean_parts(by_case.iter().flat_map(|case| &case.parts)),
        faults: total(by_case.iter().map(|case| &case.faults)),
        best_constant: scorer::best_constant(suite, &cases)?.0,
        has_format,
        headroom: Headroom::of(by_case.iter().map(|case| (case.case, case.score))),
        cases: by_case,
        cost_usd: usage.usd(),
    };
    journal.record(&Scored {
        split: args.split,
        artifacts: suite.artifacts.digest(),
        agent: printed.agent.clone(),
        sandboxed: !suite.config.sandbox.off,
        lock,
        score: Micro::of(printed.score),
        runs: (printed.cases.iter())
            .flat_map(|case| case.scored.clone())
            .collect(),
        usage,
    })?;
    common.emit(&printed, || describe(&printed))?;
    Ok(Exit::Done)
}

/// Has the grader judge the runs that have no verdicts yet, and gives what that cost.
fn grade(
    suite: &Suite,
    store: &Store,
    grader: &AgentSpec,
    runs: &BTreeMap<String, Vec<Digest>>,
    spent: Usage,
    spending: &Spending,
) -> Result<u64> {
    let (judge, mut waiting) = (Judge::new(suite, grader)?, Vec::new());
    for (case, ids) in runs
        .iter()
        .filter_map(|(case, ids)| Some((suite.case(case)?, ids)))
    {
        for run in store
            .runs(ids)?
            .into_iter()
            .filter(|_| !case.key.rubric.is_empty())
        {
            if run.status == Status::Completed
                && !judge.has_answered(&judge.question(&Material::of(case, &run, store)?))
            {
                waiting.push((case, run.id));
            }
        }
    }
    if grader.is_paid() && !waiting.is_empty() {
        let (budget, calls) = (&suite.config.budget, waiting.len());
        ensure!(
            budget.runs.is_none_or(|cap| calls <= cap as usize),
            "this takes {calls} calls of the grader, which is over the budget; pass --max-runs {calls}"
        );
        let estimate = rubric::estimate(grader, &format!("each of {calls} runs"));
        suite::consent::require(budget, &estimate, &spending.confirm())?;
    }
    let gateway = runner::Gateway::new(&suite.config);
    gateway
        .meter()
        .store_as(store, Digest::of_json(&(judge.id(), runs)), spent.micro_usd)?;
    let scorer = Scorer::open(suite, store)?.paying_through(&gateway);
    let score = |(case, id): &(&Case, Digest)| {
        store
            .run(*id)?
            .map(|run| scorer.score(case, &run))
            .transpose()
    };
    let jobs = rayon::ThreadPoolBuilder::new()
        .num_threads(suite.config.jobs)
        .build()?;
    let errors: Vec<_> = jobs.install(|| {
        waiting
            .par_iter()
            .filter_map(|run| score(run).err())
            .collect()
    });
    gateway.meter().finish()?;
    let count = errors.len();
    if let Some(first) = errors.into_iter().next() {
        let cause = first.downcast::<Ungraded>()?;
        bail!(Outage(format!(
            "{count} run(s) have no score; they are missing data, and the same command tries them again. For the first, {cause}"
        )));
    }
    Ok(gateway.meter().reading().micro_usd - spent.micro_usd)
}

/// Reviews the keys against every stored run of the split, whichever instructions it had.
fn review(suite: &Suite, split: Split, common: &Common) -> Result<Exit> {
    let store = suite.store()?;
    let runner = Runner::offline(suite, &store)?;
    let scorer = Scorer::open(suite, &store)?;
    let review = Mutex::new(Review::default());
    // Gives how many runs it took in.
    let take = |id: Digest| -> Result<usize> {
        let is_valid = |run: &Run| {
            run.status != Status::Failed
                && (run.purpose == Purpose::Imported || runner.is_current(run))
        };
        let Some(run) = store.run(id)?.filter(is_valid) else {
            return Ok(0);
        };
        let Some(case) = suite.case(&run.case).filter(|case| case.split == split) else {
            return Ok(0);
        };
        let Some(score) = scorer.score_if_graded(case, &run)? else {
            return Ok(0);
        };
        let assessment = Assessment::stored(&store, &score)?;
        let mut review = review.lock().expect("no holder panics");
        review.add(&scorer, &case.id, &assessment);
        Ok(1)
    };
    let ids = store.ids("runs")?.into_par_iter();
    let runs = ids.map(take).sum::<Result<usize>>()?;
    ensure!(
        runs > 0,
        "there is no stored {split} run to review; run `siftloop score --repeats 3` first"
    );
    let findings = review.into_inner()?.findings();
    let printed = serde_json::json!({"runs": runs, "findings": findings});
    common.emit(&printed, || {
        let lines = String::from_iter(findings.iter().map(|finding| format!("{finding}\n")));
        format!(
            "{lines}{} finding(s) in {runs} stored runs.",
            findings.len()
        )
    })?;
    Ok(Exit::Done)
}

/// The scores of the working artifacts' stored and imported train runs. Nothing is run.
pub fn stored_scores(suite: &Suite, store: &Store) -> Result<Vec<Score>> {
    let arm = suite.artifacts.digest();
    let mut runs = store.runs_of(arm)?;
    let has_made = runs.iter().any(|run| run.purpose != Purpose::Imported);
    runs.retain(|run| run.purpose == Purpose::Imported && run.status != Status::Failed);
    // A fingerprint takes the agent's program, which imported traces can be blamed without.
    if has_made {
        let runner = Runner::offline(suite, store)?;
        runs.extend(current_runs(store, &runner, arm, Purpose::Search)?);
    }
    let scorer = Scorer::open(suite, store)?;
    let score = |run: Run| {
        let case = suite.case(&run.case)?;
        (case.split == Split::Train)
            .then(|| scorer.score_if_graded(case, &run))?
            .transpose()
    };
    runs.into_par_iter().filter_map(score).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn total<'a>(all: impl Iterator<Item = &'a suite::Faults>) -> suite::Faults {
    all.flat_map(|faults| &faults.0)
        .map(|(name, count)| (name.as_str(), *count))
        .collect()
}

fn mean_parts<'a>(parts: impl Iterator<Item = (&'a String, &'a f64)>) -> BTreeMap<String, f64> {
    let mut by_name: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    parts.for_each(|(name, part)| by_name.entry(name).or_default().push(*part));
    by_name
        .into_iter()
        .map(|(name, parts)| (name.to_owned(), mean(parts.into_iter())))
        .collect()
}

fn case_score<'a>(
    store: &Store,
    scorer: &Scorer,
    case: &'a Case,
    runs: &[Digest],
) -> Result<CaseScore<'a>> {
    let score = |id: &Digest| {
        let gone = "a run was deleted from the store meanwhile; run the command again";
        scorer.score(case, &store.run(*id)?.context(gone)?)
    };
    let scores: Vec<Score> = runs.par_iter().map(score).collect::<Result<_>>()?;
    let failures = scores.iter().flat_map(|score| &score.failures);
    let scored = scores.iter().map(|score| ScoredRun {
        run: score.run,
        score: Micro::of(score.score),
    });
    Ok(CaseScore {
        case: &case.id,
        score: mean(scores.iter().map(|score| score.score)),
        runs: scores.len(),
        parts: mean_parts(scores.iter().flat_map(|score| &score.parts)),
        failures: failures.map(|failure| failure.kind.clone()).collect(),
        faults: total(scores.iter().map(|score| &score.faults)),
        scored: scored.collect(),
    })
}

fn describe(printed: &Printed<'_>) -> String {
    let mut lines = vec![format!(
        "Score {:.3} on {} {} cases",
        printed.score,
        printed.cases.len(),
        printed.split
    )];
    lines.extend(
        printed
            .parts
            .iter()
            .map(|(name, part)| format!("  {name:<22}{part:.3}")),
    );
    let faults = printed
        .faults
        .0
        .iter()
        .filter(|(_, count)| printed.has_format || **count > 0);
    lines.extend(faults.map(|(name, count)| format!("  {:<22}{count}", name.replace('_', " "))));
    lines.push(format!(
        "The best constant answer scores {:.3}.",
        printed.best_constant
    ));
    lines.push(printed.headroom.to_string());
    lines.extend(
        printed
            .parts
            .get("rubric")
            .map(|_| "The score rests on a grader's judgement of rubrics.".to_owned()),
    );
    let mut worst: Vec<_> = printed
        .cases
        .iter()
        .filter(|case| case.score < 1.0)
        .collect();
    worst.sort_by(|a, b| a.score.total_cmp(&b.score));
    if !worst.is_empty() {
        lines.push("\nLowest cases (`siftloop blame` says what to edit)".to_owned());
    }
    lines.extend(worst.iter().take(WORST_SHOWN).map(|case| {
        format!(
            "  {:.3}  {}  {}",
            case.score,
            case.case,
            Vec::from_iter(case.failures.clone()).join(", ")
        )
    }));
    lines.extend(printed.note.map(|note| format!("\n{note}")));
    lines.join("\n")
}
