//! What the page holds of each run: its report, its claims with their sources, and its calls.
//!
//! A trace can be a megabyte and a loop can have thousands, so the runs share a fixed allowance of
//! text. The line that grounds a claim is always kept.

use std::collections::HashMap;
use suite::excerpt;

use anyhow::Result;
use rayon::prelude::*;
use scorer::{Assessment, Citation, Scorer, Source};
use serde_json::{Value, json};
use suite::text::{MIB, clip};
use suite::{Case, Digest, Run, Score, Store};
use trace::{ToolCall, Trace};

use crate::story::Story;

/// The text of all runs together, and the least and most that one run gets.
const ALL_TEXT: usize = 16 << 20;
const RUN_TEXT: [usize; 2] = [1200, 256 << 10];
/// Traces are read, the latest first, until they add up to this.
const ALL_TRACES: u64 = 256 * MIB;
const MAX_CALLS: usize = 400;
const MAX_FAILURES: usize = 200;
const MAX_RECORD: usize = 4000;

struct Distinct<'a> {
    case: &'a Case,
    run: Run,
    score: Score,
}

/// A line of JSON for each different run, and for each of the story's runs the number of its line.
/// A rule-based agent does the same thing in most of its runs of a case.
pub fn of_runs(story: &Story) -> Result<(Vec<String>, Vec<Option<usize>>)> {
    let (mut firsts, mut places) = (Vec::new(), HashMap::new());
    let mut lines = Vec::new();
    for listed in story.runs.iter().rev() {
        lines.push(listed.stored.as_ref().map(|stored| {
            *places.entry(stored.content).or_insert_with(|| {
                firsts.push(listed);
                firsts.len() - 1
            })
        }));
    }
    lines.reverse();
    let scorer = Scorer::open(story.suite, story.store)?;
    let distinct = firsts.into_par_iter().map(|listed| {
        let (case, run) = (listed.case, story.run(listed)?);
        let score = scorer.score(case, &run)?;
        Ok(Distinct { case, run, score })
    });
    let distinct: Vec<_> = distinct.collect::<Result<_>>()?;
    Ok((describe(story.store, &scorer, &distinct)?, lines))
}

fn describe(store: &Store, scorer: &Scorer, runs: &[Distinct]) -> Result<Vec<String>> {
    let assessments: Vec<_> = runs
        .par_iter()
        .map(|it| Assessment::stored(store, &it.score))
        .collect::<Result<_>>()?;
    let assessed = Vec::from_iter(
        runs.iter()
            .zip(&assessments)
            .map(|(it, assessment)| (it.case, &it.run, assessment)),
    );
    let mut claims = vec![Vec::new(); runs.len()];
    for grader in scorer.graders() {
        claims
            .iter_mut()
            .zip(grader.citations(&assessed))
            .for_each(|(all, more)| all.extend(more));
    }
    let allowance = (ALL_TEXT / runs.len().max(1)).clamp(RUN_TEXT[0], RUN_TEXT[1]);
    let mut unread = ALL_TRACES;
    let fits = |it: &Distinct| {
        let size = store.blob_path(it.run.trace).metadata().ok()?.len();
        unread = unread.checked_sub(size)?;
        Some(it.run.trace)
    };
    let blobs = Vec::from_iter(runs.iter().map(fits));
    let line = |((it, claims), blob): ((&Distinct, &Vec<Citation>), Option<Digest>)| {
        let bytes = blob.map(|blob| store.blob(blob)).transpose()?;
        let trace = bytes.map(|bytes| scorer.parse_trace(&bytes));
        let mut detail = summary(it, allowance);

        let claims_shown = claims
            .iter()
            .map(|it| claim(it, trace.as_ref(), allowance / claims.len()));
        detail["claims"] = claims_shown.collect();
        let diff = it
            .run
            .diff
            .filter(|_| blob.is_some())
            .and_then(|blob| store.blob(blob).ok());
        detail["diff"] =
            json!(diff.map(|bytes| shown(&String::from_utf8_lossy(&bytes), allowance / 4)));
        detail["trace"] = trace.map_or(Value::Null, |trace| calls(&trace, claims, allowance / 2));
        Ok(detail.to_string())
    };
    runs.par_iter().zip(&claims).zip(blobs).map(line).collect()
}

fn shown(text: &str, limit: usize) -> String {
    // With a margin, so that the cut cannot leave too little of a secret to be recognised.
    clip(
        &rewriter::leaks::redact(&text[..text.floor_char_boundary(limit + 256)]),
        limit,
    )
}

fn summary(Distinct { case, run, score }: &Distinct, allowance: usize) -> Value {
    let brief = |text: &Option<String>| text.as_ref().map(|text| shown(text, allowance / 8));
    let mut failures = Vec::from_iter(&score.failures);
    // A fabrication voids the whole run, so it comes first.
    let weight = |it: &suite::Failure| it.lost + f64::from(it.kind == "fabrication");
    failures.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let failures = failures.into_iter().take(MAX_FAILURES).map(|failure| {
        json!({
            "name": crate::words::failure(failure),
            "lost": (failure.lost * 1e3).round() / 10.0,
            "expected": brief(&failure.expected),
            "gave": brief(&failure.reported),
            "feedback": brief(&failure.feedback),
        })
    });
    json!({
        "blob": run.trace,
        "reason": run.reason,
        "prompt": shown(&case.prompt, allowance / 6),
        "report": shown(&run.report, allowance / 2),
    "cut": run.report.len().saturating_sub(allowance / 2),
    "failed": score.failures.len(),
        "parts": score.parts,
        "failures": Vec::from_iter(failures),
    })
}

fn claim(claim: &Citation, trace: Option<&Trace>, allowance: usize) -> Value {
    let is_source = |call: &ToolCall| Some(&call.id) == claim.tool_call.as_ref();
    let source = |Source { place, text, note }: &Source| {
        let limit = allowance.clamp(2 * excerpt::REACH, MAX_RECORD);
        let found = (text.len() > limit).then(|| (claim.find)(claim, text));
        let text = match found.flatten() {
            Some(at) => shown(&excerpt::near(text, at.start, at.len()), MAX_RECORD),
            None => shown(text, limit),
        };
        json!({"place": place, "text": text, "note": note})
    };
    json!({
        "type": claim.kind,
        "value": shown(&claim.value, 500),
        "outcome": claim.outcome,
        "call": trace.and_then(|trace| trace.tool_calls.iter().position(is_source)),
        "sources": Vec::from_iter(claim.sources.iter().map(source)),
        "prompt": claim.is_in_prompt,
    })
}

fn calls(trace: &Trace, claims: &[Citation], allowance: usize) -> Value {
    let listed = (allowance / 100).min(MAX_CALLS);
    let each = (allowance / trace.tool_calls.len().clamp(1, listed)).min(6000);
    let call = |(place, call): (usize, &ToolCall)| {
        let grounded = claims
            .iter()
            .filter(|claim| claim.tool_call.as_ref() == Some(&call.id));
        let grounded = Vec::from_iter(grounded);
        (place < listed || !grounded.is_empty()).then(|| {
            json!({
                "place": place,
                "tool": clip(&call.tool, 100),
                "skill": call.skill.as_ref().map(|skill| clip(skill, 100)),
                "input": shown(&call.summary(), each / 2),
                "output": output(&call.output, &grounded, each),
                "error": call.is_error,
                "answered": call.answered,
            })
        })
    };
    json!({
        "stream": trace.is_stream,
        "total": trace.tool_calls.len(),
        "calls": Vec::from_iter(trace.tool_calls.iter().enumerate().filter_map(call)),
    })
}

/// The start of an output, and past it the lines that ground claims.
fn output(text: &str, grounded: &[&Citation], limit: usize) -> String {
    let mut lines = vec![shown(text, limit)];
    if text.len() > limit && !grounded.is_empty() {
        let places = grounded
            .iter()
            .filter_map(|it| (it.find)(it, text))
            .map(|at| (at.start, at.len()));
        let mut places = Vec::from_iter(places.filter(|(at, length)| at + length > limit));
        places.sort_unstable();
        lines.extend(
            places
                .into_iter()
                .map(|(at, length)| rewriter::leaks::redact(&excerpt::near(text, at, length))),
        );
        lines.dedup();
    }
    lines.join("\n⋮\n")
}
