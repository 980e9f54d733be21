//! The closing summary of a loop: what changed, what it gained, what it cost and what to do next.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::journal::{Decision, Loop, Outcome};
use anyhow::Result;
use gate::{Measure, Micro, Pair};
use serde::Serialize;

use suite::config::Objective;
use suite::{DeclaredFault, Kind, Split};

use crate::project::{Project, stored_artifacts};

#[derive(Debug, Serialize)]
pub struct Summary {
    pub outcome: Outcome,
    pub reason: String,
    /// On held-out cases; none if no pair ran.
    pub gain: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// With the case group as its unit.
    pub group_interval: Option<[f64; 2]>,
    /// What to believe and do, whether or not it is proven; none if no edit was kept.
    pub expected_gain: Option<f64>,
    pub chance_better: Option<f64>,
    pub advice: Option<gate::Advice>,
    /// What a held-out run of the candidate costs, as a multiple of the start's. Without prices, in tokens.
    pub cost_ratio: Option<f64>,
    pub objective: Objective,
    /// For cost: the loss of score to rule out, and what the candidate saves.
    pub margin: Option<f64>,
    pub saving: Option<Saving>,
    /// The model of the candidate's held-out runs, of the laps if that differs, and of the start's if that does.
    pub model: Option<String>,
    pub search_model: Option<String>,
    pub model_to_match: Option<String>,
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// Before and after, for each scored part.
    pub parts: BTreeMap<String, [f64; 2]>,
    /// Before and after, for each counted fault. The declared ones also stand at the top level.
    pub faults: BTreeMap<String, [u32; 2]>,
    #[serde(flatten)]
    declared_faults: BTreeMap<String, [u32; 2]>,
    pub pairs: usize,
    pub held_out_cases: usize,
    /// The held-out cases on which both arms were scored.
    pub cases_tested: usize,
    pub missing: Missing,
    /// What a report that never changes scores on the held-out cases.
    pub best_constant: Option<f64>,
    #[serde(skip)]
    pub note: Option<&'static str>,
    /// The search's own estimates, which prove nothing.
    pub train: Option<[f64; 2]>,
    pub stop: Option<String>,
    pub held_out_uses: u32,
    /// The sum of the error rates of all those uses.
    pub error_rate_spent: f64,
    pub price_of_proof: Option<String>,
    pub runs: u32,
    pub rewrites: u32,
    pub kept: usize,
    pub reverted: usize,
    pub refused: usize,
    pub cost_usd: f64,
    /// A subscription pays, and the dollars are list prices.
    pub notional: bool,
    pub tokens: u64,
    pub seconds: u64,
    pub agent: String,
    pub sandboxed: bool,
    /// A grader judged rubrics for it, so it is no better than that grader.
    pub rests_on_grader: bool,
    pub applied: bool,
    pub withheld: Option<String>,
    /// The command that adopts this result.
    pub apply_command: String,
    pub candidate: PathBuf,
    pub diff: String,
    /// Under `--propose`: the edits that were tried, best first.
    pub proposals: Vec<Proposal>,
    pub report: Option<PathBuf>,
}

/// What the candidate saved on the held-out pairs.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Saving {
    pub percent: f64,
    /// What the cost is counted in: `usd`, `tokens`, or `estimated_tokens` if the agent reports neither.
    pub unit: &'static str,
    pub usd_per_1000_runs: Option<f64>,
    /// After how many runs the saving has paid for the loop.
    pub break_even_runs: Option<u64>,
}

impl Saving {
    /// None unless the loop aimed at cost, and some held-out pair has run.
    pub fn of(past: &Loop) -> Option<Self> {
        past.started.plan.cost?;
        let pairs = &past.certificate()?.sample.pairs;
        let saved = |pair: &Pair| {
            let [before, after] = gate::costs(&pair.before, &pair.after);
            before as f64 - after as f64
        };
        let a_run = pairs.iter().map(saved).sum::<f64>() / pairs.len() as f64;
        let is_priced = pairs
            .iter()
            .any(|it| it.before.micro_usd > 0 && it.after.micro_usd > 0);
        let usage = past.usage();
        let (unit, paid) = match usage.tokens() {
            _ if is_priced => ("usd", usage.micro_usd.max(past.spent().micro_usd)),
            0 => ("estimated_tokens", 0),
            tokens => ("tokens", tokens),
        };
        Some(Self {
            percent: 100.0 * (1.0 - cost_ratio(past)?),
            unit,
            usd_per_1000_runs: is_priced.then_some(a_run / 1000.0),
            break_even_runs: (a_run > 0.0 && paid > 0).then(|| (paid as f64 / a_run).ceil() as u64),
        })
    }
}

/// How many of the certificate's attempts gave no score.
#[derive(Debug, Serialize)]
pub struct Missing {
    pub start: u32,
    pub candidate: u32,
}

#[derive(Debug, Serialize)]
pub struct Proposal {
    pub lap: usize,
    pub artifact: String,
    pub kept: bool,
    pub gain: f64,
    pub interval: [f64; 2],
    pub reason: String,
    pub diff: String,
}

/// Whether any run of the certificate was scored by a rubric.
pub fn rests_on_grader(last: &Loop) -> bool {
    let mut pairs = last
        .certificate()
        .into_iter()
        .flat_map(|it| &it.sample.pairs);
    pairs.any(|pair| pair.after.parts.contains_key("rubric"))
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

/// `withheld` is why a proven result was not applied.
pub fn summarise(project: &Project, withheld: Option<String>) -> Result<Summary> {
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
    let total = |name: &str| {
        let sum = |side: fn(&Pair) -> &Measure| {
            pairs.iter().map(|pair| side(pair).faults.count(name)).sum()
        };
        (
            name.to_owned(),
            [sum(|pair| &pair.before), sum(|pair| &pair.after)],
        )
    };
    let declared = || {
        suite
            .registry
            .all::<DeclaredFault>()
            .map(|fault| fault.name)
    };
    let seen = pairs
        .iter()
        .flat_map(|pair| pair.before.faults.names().chain(pair.after.faults.names()));
    let held_out: Vec<_> = suite.split(Split::Holdout).collect();
    let has_format = held_out.iter().any(|case| case.format.is_some());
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
    let is_chosen = crate::apply::choose(project, None)?.started.row == last.started.row;
    let plan = &last.started.plan;
    let outlook = (last.outcome() != Outcome::Unchanged)
        .then(|| crate::driver::outlook(plan, search, last.certificate()));
    let settled = last.clone().settled().laps;
    let count = |decision| {
        settled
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
        expected_gain: outlook.map(|it| it.expected_gain),
        chance_better: outlook.map(|it| it.chance_better),
        advice: outlook.map(|it| it.advice),
        cost_ratio: cost_ratio(last),
        objective: plan.cost.map_or(Objective::Score, |_| Objective::Cost),
        margin: plan.cost.map(|it| it.margin.value()),
        saving: Saving::of(last),
        model: last.started.model.clone(),
        search_model: last.started.search_model.clone(),
        model_to_match: last.started.model_to_match.clone(),
        before: estimate.map(|estimate| estimate.before.value()),
        after: estimate.map(|estimate| estimate.after.value()),
        parts: parts(pairs),
        faults: seen
            .map(total)
            .chain(declared().filter(|_| has_format).map(total))
            .collect(),
        declared_faults: declared().map(total).collect(),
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
        note: Kind::named(&last.started.agent, &suite.registry)
            .ok()
            .and_then(|kind| kind.note),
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
        agent: last.started.agent.clone(),
        sandboxed: last.started.sandboxed,
        rests_on_grader: rests_on_grader(last) || (pairs.is_empty() && suite.has_rubrics()),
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

/// What a held-out run of the candidate costs, as a multiple of the start's.
pub fn cost_ratio(past: &Loop) -> Option<f64> {
    past.started
        .plan
        .paired(&past.certificate()?.sample)
        .ok()?
        .cost_ratio()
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
    let settled = last.clone().settled().laps;
    let mut tried: Vec<_> = settled
        .iter()
        .filter(|row| row.lap.edit.is_some())
        .collect();
    tried.sort_by_key(|row| std::cmp::Reverse((row.lap.kept, row.lap.gain)));
    let proposal = |row: &crate::journal::Entry<crate::journal::LapRow>| Proposal {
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
