//! What a failed call means: whose fault it is, and whether to try it again.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use ureq::http::response::Parts;

use crate::http;

/// How Anthropic, llama.cpp, vLLM, OpenAI and Gemini say that a conversation is too long.
const OVERFLOW: [&str; 6] = [
    "prompt is too long",
    "exceed_context_size",
    "context size",
    "context_length_exceeded",
    "context length",
    "exceeds the maximum number of tokens",
];
/// How Anthropic and OpenAI say that an account has no money left.
const NO_CREDIT: [&str; 4] = [
    "credit balance",
    "enforced_spend_limit_reached",
    "reached your specified",
    "insufficient_quota",
];

pub(crate) fn is_overflow(complaint: &str) -> bool {
    let lower = complaint.to_lowercase();
    OVERFLOW.iter().any(|words| lower.contains(words))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The server is busy, and says so.
    Overload,
    Transient,
    /// The account or the set-up is at fault, so every call would fail.
    Lasting,
    /// This request is at fault.
    Rejected,
    /// The agent sent more than the model takes.
    TooLong,
    /// The run has spent `limits.usd`.
    OverLimit,
    /// The command has spent `budget.usd`.
    OverBudget,
}

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub cause: String,
    pub retry_at: Option<Timestamp>,
}

impl Failure {
    pub fn new(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            retry_at: None,
        }
    }

    pub fn of_error(error: &ureq::Error, place: &str) -> Self {
        match http::certificate_fault(error) {
            Some(cause) => Self::new(
                FailureKind::Lasting,
                format!("the model, at {place}, cannot be used: {cause}"),
            ),
            None => Self::new(
                FailureKind::Transient,
                format!(
                    "the model, at {place}, cannot be reached ({error}); check the server and `base_url`"
                ),
            ),
        }
    }

    pub fn of_response(head: &Parts, body: &str) -> Self {
        let error = serde_json::from_str::<Value>(body).unwrap_or_default();
        let places = ["/error/message", "/0/error/message", "/error", "/message"];
        let said = places.iter().find_map(|at| error.pointer(at)?.as_str());
        let status = head.status.as_u16();
        let mut cause = format!(
            "the endpoint answered {status}: {}",
            suite::text::clip(said.unwrap_or(body), 300)
        );
        let lower = body.to_lowercase();
        let kind = match status {
            _ if NO_CREDIT.iter().any(|words| lower.contains(words)) => FailureKind::Lasting,
            _ if is_overflow(body) => FailureKind::TooLong,
            400 | 413 | 422 => FailureKind::Rejected,
            429 | 503 | 529 => FailureKind::Overload,
            408 | 409 | 500.. => FailureKind::Transient,
            _ => FailureKind::Lasting,
        };
        if status == 401 {
            cause += "; the endpoint refused the credential, so renew it, and see `siftloop doctor` for the one in use";
        }
        let may_wait = matches!(kind, FailureKind::Overload | FailureKind::Transient);
        let retry_at = usage_limit_reset(head).or_else(|| http::retry_after(&head.headers));
        Self {
            kind,
            cause,
            retry_at: retry_at.filter(|_| may_wait),
        }
    }
}

/// When a subscription's usage limit ends.
fn usage_limit_reset(head: &Parts) -> Option<Timestamp> {
    let header = |name: &str| head.headers.get(name)?.to_str().ok();
    let is_spent = header("anthropic-ratelimit-unified-status").is_none_or(|it| it == "rejected");
    let second =
        header("anthropic-ratelimit-unified-reset").filter(|_| head.status == 429 && is_spent)?;
    // The provider's clock may be behind ours.
    let reset = Timestamp::from_second(second.parse().ok()?)
        .ok()?
        .max(Timestamp::now());
    reset.checked_add(SignedDuration::from_secs(1)).ok()
}
