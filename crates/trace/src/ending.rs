//! How a run ended: with an answer, by the agent's own fault, or by a failure that is nobody's
//! score. The result's subtype cannot tell, since an outage is reported as `success`.

use jiff::Timestamp;
use suite::Status;
use suite::text::clip;

use crate::Trace;
use crate::event::{RateLimit, ResultEvent};

/// What the reader knew when the trace ran out.
#[derive(Default)]
pub struct Closing {
    /// The last result.
    pub outcome: Option<ResultEvent>,
    /// The model's latest reply, unless a tool call followed it.
    pub last_words: String,
    /// Replies that ran out of tokens and were continued. The result holds only the last part.
    pub earlier_words: Vec<String>,
    /// The latest request to the model was not answered.
    pub api_failing: bool,
    pub rate_limit: RateLimit,
}

pub fn decide(trace: &mut Trace, mut closing: Closing) {
    match closing.outcome.take().filter(|_| trace.ended) {
        Some(outcome) if outcome.is_error || outcome.subtype.starts_with("error") => {
            stopped(trace, &outcome)
        }
        Some(outcome) => {
            trace.status = Status::Completed;
            trace.report = answer(outcome, &closing);
            require_answer(trace);
        }
        None if closing.api_failing => end(
            trace,
            Status::Failed,
            "the trace stops while the model's API is failing",
        ),
        None => end(
            trace,
            Status::Incomplete,
            "the trace has no result: the agent crashed or was killed",
        ),
    }
    if trace.status == Status::Failed && closing.rate_limit.status == "rejected" {
        let seconds = closing.rate_limit.resets_at;
        trace.resets_at = seconds.and_then(|seconds| Timestamp::from_second(seconds as i64).ok());
        trace.reason = Some(match trace.resets_at {
            Some(time) => format!("the account's usage limit is reached until {time}"),
            None => "the account's usage limit is reached".to_owned(),
        });
    } else if trace.fallback && trace.status != Status::Failed {
        trace.hit_limit = false;
        end(trace, Status::Failed, "the CLI fell back to another model");
    }
}

pub fn require_answer(trace: &mut Trace) {
    if trace.report.trim().is_empty() {
        end(trace, Status::Incomplete, "the answer is empty");
    }
}

fn answer(outcome: ResultEvent, closing: &Closing) -> String {
    if let Some(structured) = outcome.structured_output {
        return structured.to_string();
    }
    // Some versions of the CLI leave the result empty although the model answered.
    let last = outcome.result.filter(|text| !text.trim().is_empty());
    let mut parts: Vec<&str> = closing.earlier_words.iter().map(String::as_str).collect();
    parts.push(last.as_deref().unwrap_or(&closing.last_words));
    parts.join("\n")
}

fn stopped(trace: &mut Trace, outcome: &ResultEvent) {
    let mut texts = outcome.result.iter().chain(outcome.errors.iter().flatten());
    let said = texts.find(|text| !text.is_empty());
    let said = clip(said.map_or("no cause was given", String::as_str), 500);
    let terminal = outcome.terminal_reason.as_deref().unwrap_or_default();
    let limit = match outcome.subtype.as_str() {
        "error_max_turns" => Some("turns"),
        "error_max_budget_usd" => Some("money"),
        "error_max_time" => Some("time"),
        _ => None,
    };
    trace.hit_limit = limit.is_some();
    let (status, reason) = match (outcome.subtype.as_str(), terminal) {
        _ if let Some(limit) = limit => (
            Status::Incomplete,
            format!("the limit on {limit} was reached"),
        ),
        // The user's own Claude Code would have gone on with another model.
        _ if trace.flagged => (
            Status::Failed,
            format!("the provider's safeguards refused the request: {said}"),
        ),
        _ if outcome.stop_reason.as_deref() == Some("refusal") => {
            (Status::Incomplete, "the model refused".into())
        }
        // These two come as API errors, but it was the agent that read or wrote too much.
        _ if terminal == "prompt_too_long" || said.starts_with("Prompt is too long") => (
            Status::Incomplete,
            format!("the context overflowed: {said}"),
        ),
        _ if said.contains("output token maximum") => {
            (Status::Incomplete, "the answer was too long".into())
        }
        (_, "aborted_tools" | "aborted_streaming") => {
            (Status::Failed, "the run was interrupted".into())
        }
        ("success", _) | (_, "api_error") => {
            (Status::Failed, format!("the model's API failed: {said}"))
        }
        _ => (Status::Incomplete, format!("the agent crashed: {said}")),
    };
    end(trace, status, &reason);
}

fn end(trace: &mut Trace, status: Status, reason: &str) {
    trace.status = status;
    trace.reason = Some(reason.to_owned());
}
