//! The closing summary of a loop: what changed, what it gained, what it cost and what to do next.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use gate::{Measure, Micro, Pair};
use journal::{Decision, Loop, Outcome};
use serde::Serialize;
use suite::cli::{Common, Exit};
use suite::{AgentKind, Split};

use crate::project::{Project, stored_artifacts};

mod words;

pub const RULE_BASED: &str = "The baseline agent is rule-based: it runs the Sigma rules in the instructions, and is no language model.";

#[derive(Debug, Serialize)]
struct Summary {
    outcome: Outcome,
    reason: String,
    /// On held-out cases; none if no pair ran.
    gain: Option<f64>,
    interval: Option<[f64; 2]>,
    /// With the case group as its unit.
    group_interval: Option<[f64; 2]>,
    before: Option<f64>,
    after: Option<f64>,
    /// Before and after, for each scored part and each guard's count.
    parts: BTreeMap<String, [f64; 2]>,
    fabrications: [u32; 2],
    false_accusations: [u32; 2],
    pairs: usize,
    held_out_cases: usize,
    /// The held-out cases on which both arms were scored.
    cases_tested: usize,
    missing: Missing,
    /// What a report that never changes scores on the held-out cases.
    best_constant: Option<f64>,
    #[serde(skip)]
    has_verdicts: bool,
    /// The search's own estimates, which prove nothing.
    train: Option<[f64; 2]>,
    stop: Option<String>,
    held_out_uses: u32,
    /// The sum of the error rates of all those uses.
    error_rate_spent: f64,
    price_of_proof: Option<String>,
    runs: u32,
    rewrites: u32,
    kept: usize,
    reverted: usize,
    refused: usize,
    cost_usd: f64,
    /// A subscription pays, and the dollars are list prices.
    notional: bool,
    tokens: u64,
    seconds: u64,
    agent: AgentKind,
    sandboxed: bool,
    applied: bool,
    withheld: Option<String>,
    /// The command that adopts this result.
    apply_command: String,
    candidate: PathBuf,
    diff: String,
    /// Under `--propose`: the edits that were tried, best first.
    proposals: Vec<Proposal>,
    report: Option<PathBuf>,
}

/// How many of the certificate's attempts gave no score.
#[derive(Debug, Serialize)]
struct Missing {
    start: u32,
    candidate: u32,
}

#[derive(Debug, Serialize)]
struct Proposal {
    lap: usize,
    artifact: String,
    kept: bool,
    gain: f64,
    interval: [f64; 2],
    reason: String,
    diff: String,
}

/// About what it would cost to prove an unproven gain.
pub fn price_of_proof(last: &Loop) -> Option<String> {
    let certificate = last.certificate()?;
    let (runs, pairs) = (certificate.finding.more_runs?, &certificate.sample.pairs);
    let paid: f64 = pairs
        .iter()
        .map(|pair| pair.before.micro_usd as f64 + pair.after.micro_usd as f64)
        .sum();
    let usd = f64::from(runs) * paid / 1e6 / (2 * pairs.len().max(1)) as f64;
    Some(if usd > 0.0 {
        format!("about {runs} more runs (${usd:.2})")
    } else {
        format!("about {runs} more runs")
    })
}

pub fn print(project: &Project, withheld: Option<String>, common: &Common) -> Result<Exit> {
    let mut summary = summarise(project, withheld)?;
    // The loop's result stands, whether or not it can be shown elsewhere.
    let page = project.store.root().join(report::FILE);
    match report::write(&project.suite, &project.store, &page) {
        Ok(()) => summary.report = Some(page),
        Err(error) => eprintln!("warning: no report was written: {error:#}"),
    }
    report::export::after_loop(&project.suite, &project.store);
    common.emit(&summary, || words::describe(&summary, &project.suite))?;
    Ok(Exit::Done)
}

fn summarise(project: &Project, withheld: Option<String>) -> Result<Summary> {
    let Project {
        suite,
        store,
        journal,
        ..
    } = project;
    let last = journal.history.latest()?;
    let (start, candidate) = (
        stored_artifacts(store, last.start()?)?,
        stored_artifacts(store, last.candidate()?)?,
    );
    let search = last.searched.as_ref().map(|searched| &searched.search);
    let finding = last.certificate().map(|certificate| &certificate.finding);
    let estimate = finding.and_then(|finding| finding.estimate);
    let pairs = last
        .certificate()
        .map_or(&[][..], |certificate| &certificate.sample.pairs);
    let total = |count: fn(&Measure) -> u32| {
        [
            pairs.iter().map(|pair| count(&pair.before)).sum(),
            pairs.iter().map(|pair| count(&pair.after)).sum(),
        ]
    };
    let held_out: Vec<_> = suite.split(Split::Holdout).collect();
    let has_verdicts = held_out.iter().any(|case| case.key.is_forensic());
    let missing = last
        .certificate()
        .map(|it| it.sample.missing())
        .unwrap_or_default();
    let own_claim = journal
        .history
        .claims
        .last()
        .filter(|claim| claim.row > last.started.row);
    let ids = Vec::from_iter(held_out.iter().map(|case| case.id.clone()));
    let claims = journal
        .history
        .claims_on(own_claim.map_or(&ids, |claim| &claim.held_out));
    let is_chosen = crate::commands::apply::choose(project, None)?.started.row == last.started.row;
    let count = |decision| {
        last.laps
            .iter()
            .filter(|row| row.decision == decision)
            .count()
    };
    let spent = last.spent();
    Ok(Summary {
        outcome: last.outcome(),
        reason: finding
            .map(|finding| finding.reason.clone())
            .or(search.map(|search| search.stop.to_string()))
            .unwrap_or_default(),
        gain: estimate.map(|estimate| estimate.gain.value()),
        interval: estimate.map(|estimate| estimate.interval.map(Micro::value)),
        group_interval: estimate.map(|estimate| estimate.group_interval.map(Micro::value)),
        before: estimate.map(|estimate| estimate.before.value()),
        after: estimate.map(|estimate| estimate.after.value()),
        parts: parts(pairs),
        fabrications: total(|measure| measure.fabrications),
        false_accusations: total(|measure| measure.false_accusations),
        pairs: pairs.len(),
        held_out_cases: held_out.len(),
        cases_tested: finding.map_or(0, |finding| finding.cases),
        missing: Missing {
            start: missing[0],
            candidate: missing[1],
        },
        best_constant: (!held_out.is_empty())
            .then(|| scorer::best_constant(suite, &held_out))
            .transpose()?
            .map(|(score, _)| score),
        has_verdicts,
        train: search.map(|search| [search.before.value(), search.after.value()]),
        stop: search.map(|search| search.stop.to_string()),
        held_out_uses: claims.len() as u32,
        error_rate_spent: claims.iter().fold(0.0, |sum, claim| {
            sum + gate::ALPHA / f64::from(claim.attempt)
        }),
        price_of_proof: price_of_proof(last),
        runs: spent.runs,
        rewrites: spent.rewrites,
        kept: search.map_or(0, |search| search.kept.len()),
        reverted: count(Decision::Revert),
        refused: count(Decision::Refused),
        cost_usd: spent.micro_usd as f64 / 1e6,
        notional: runner::is_notional(&suite.config.agent),
        tokens: last.usage().tokens(),
        seconds: spent.seconds,
        agent: last.started.agent,
        sandboxed: last.started.sandboxed,
        applied: start != candidate && suite.artifacts == candidate,
        withheld,
        apply_command: match is_chosen {
            true => "siftloop apply".to_owned(),
            false => format!("siftloop apply --loop {}", journal.history.loops.len()),
        },
        candidate: store.folder(&candidate)?,
        diff: start.diff(&candidate),
        proposals: if last.started.plan.propose_only {
            proposals(last)
        } else {
            Vec::new()
        },
        report: None,
    })
}

/// Each part's mean before and after, over the cases in which it was scored. As in the score itself,
/// a case that was run more often weighs no more.
fn parts(pairs: &[Pair]) -> BTreeMap<String, [f64; 2]> {
    let mut seen: BTreeMap<&String, [BTreeMap<usize, Vec<f64>>; 2]> = BTreeMap::new();
    for pair in pairs {
        for (side, measure) in [&pair.before, &pair.after].into_iter().enumerate() {
            for (name, part) in &measure.parts {
                let cases = &mut seen.entry(name).or_default()[side];
                cases.entry(pair.case).or_default().push(part.value());
            }
        }
    }
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
    let level = |cases: BTreeMap<usize, Vec<f64>>| mean(cases.into_values().map(mean).collect());
    seen.into_iter()
        .map(|(name, sides)| (name.clone(), sides.map(level)))
        .collect()
}

fn proposals(last: &Loop) -> Vec<Proposal> {
    let mut tried: Vec<_> = last
        .laps
        .iter()
        .filter(|row| row.lap.edit.is_some())
        .collect();
    tried.sort_by_key(|row| std::cmp::Reverse((row.lap.kept, row.lap.gain)));
    let proposal = |row: &journal::Entry<journal::LapRow>| Proposal {
        lap: row.lap.number,
        artifact: row.blame.artifact.clone(),
        kept: row.lap.kept,
        gain: row.lap.gain.value(),
        interval: row.lap.interval.map(Micro::value),
        reason: row.lap.reason.clone(),
        diff: row.diff.clone(),
    };
    tried.into_iter().map(proposal).collect()
}
