//! The record of one run's score. It is all that blamer and gate know of a run's quality.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Digest, Faults};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    /// Hashes the run's id, the key and the scorer's version.
    pub id: Digest,
    pub run: Digest,
    pub case: String,
    pub artifacts: Digest,
    pub repeat: u32,
    /// From 0 to 1.
    pub score: f64,
    /// The parts that were scored, each from 0 to 1.
    pub parts: BTreeMap<String, f64>,
    #[serde(flatten)]
    pub faults: Faults,
    pub failures: Vec<Failure>,
}

impl Score {
    /// The shelf on which the scorer keeps each score, beside its own account of it.
    pub const SHELF: &str = "scores";
}

impl Failure {
    /// The kinds that blame treats in a way of their own.
    pub const MISSED_LOAD: &str = "missed_load";
    pub const WRONG_LOAD: &str = "wrong_load";
    pub const UNMET_STATEMENT: &str = "unmet_statement";
    pub const CHECK_FAILED: &str = "check_failed";
}

/// One named way in which a run lost score.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// Such as `wrong_verdict`, `missed_ioc` or `check_failed`.
    pub kind: String,
    /// What splits a kind into clusters: an IOC's type, a technique, an assertion. Never an answer
    /// value, because it is shown to the rewriter and written to the ledger.
    pub subject: Option<String>,
    /// Its share of the run's lost score; a run's failures add up to one less its score.
    pub lost: f64,
    pub expected: Option<String>,
    pub reported: Option<String>,
    /// The scorer's own explanation.
    #[serde(
        alias = "message",
        alias = "reason",
        skip_serializing_if = "Option::is_none"
    )]
    pub feedback: Option<String>,
    /// `expected` and `reported` are values that no rewriter may see, such as indicators.
    pub secret: bool,
    /// The skill whose tool call showed the value, or that an assertion is about.
    pub skill: Option<String>,
    /// The id of that tool call.
    pub tool_call: Option<String>,
}
