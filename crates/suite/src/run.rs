//! The record of one agent run.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Digest;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Completed,
    /// A limit, a crash, a refusal or an empty answer: the run scores 0.
    Incomplete,
    /// An infrastructure failure: the run is missing data, and is never scored.
    #[default]
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Completed => "completed",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
        })
    }
}

/// Why a run was made. It is part of the run's id, so a certificate never meets a run that was
/// already used to choose its candidate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// `run`, `score` and trials: evidence that is pooled and reused.
    #[default]
    Search,
    /// One certificate's pairs, named by its two arms.
    Certificate(Digest),
    /// One `regress`'s pairs, named by its two arms.
    Regression(Digest),
    /// `compare` and `ablate`.
    Comparison,
    /// A trace that was recorded elsewhere. It can be blamed, and decides nothing.
    Imported,
}

/// Integers, because they go into the ledger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub micro_usd: u64,
    pub wall_ms: u64,
}

impl Usage {
    pub fn usd(&self) -> f64 {
        self.micro_usd as f64 / 1e6
    }

    pub fn tokens(&self) -> u64 {
        [
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
        .into_iter()
        .fold(self.input_tokens, u64::saturating_add)
    }
}

// Saturating, because the figures come from what an agent printed.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(other.cache_write_tokens);
        self.micro_usd = self.micro_usd.saturating_add(other.micro_usd);
        self.wall_ms = self.wall_ms.saturating_add(other.wall_ms);
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        let mut total = Self::default();
        usages.for_each(|usage| total += usage);
        total
    }
}

/// What a case's `check` did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckResult {
    pub passed: bool,
    /// The head and tail of its output, and the lines between them that report a failure.
    pub output: String,
    /// Why it failed although its command succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What a failed check earns test by test, if it reported in JUnit or TAP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credit: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests_run: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
    /// The test files whose edits the check did not get.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The files that it did not get because git ignores them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    /// This check has given two results for one patch.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

impl CheckResult {
    /// What it has to say beyond its output, in sentences.
    pub fn notes(&self) -> Vec<String> {
        let lists = [
            ("Failed tests", &self.failed_tests),
            ("Left out of the check, as tests", &self.left_out),
            (
                "Left out of the check, since git ignores them",
                &self.ignored,
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let cause = self
            .cause
            .iter()
            .map(|it| format!("The check failed because {it}."));
        let flaky = "The check is flaky: it has given two results for one patch.";
        (cause.chain(lists.map(|(title, names)| format!("{title}: {}.", names.join(", ")))))
            .chain(self.flaky.then(|| flaky.to_owned()))
            .collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: Digest,
    pub case: String,
    /// The arm: the digest of the artifacts that the agent could see.
    pub artifacts: Digest,
    /// All else that shaped the run: agent, model, flags, limits, prompt and evidence.
    pub fingerprint: Digest,
    pub purpose: Purpose,
    pub repeat: u32,
    pub status: Status,
    /// Why the run is not completed, in plain words.
    pub reason: Option<String>,
    /// It was cut short by a limit on turns, time or money.
    pub hit_limit: bool,
    /// It failed because the budget allowed no further call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub over_budget: bool,
    /// How many earlier attempts at it went missing.
    pub misses: u32,
    pub report: String,
    /// The blob that holds the agent's whole output.
    pub trace: Digest,
    /// The skills that it loaded; none if its output was no trace, so that nobody can tell.
    pub skills_loaded: Option<Vec<String>>,
    /// Of all its attempts.
    pub usage: Usage,
    pub started_unix_ms: u64,
    pub sandboxed: bool,
    /// The blob with its changes to the workspace.
    pub diff: Option<Digest>,
    /// The blobs of the files that it left in its working folder, by relative path.
    pub produced: BTreeMap<String, Digest>,
    pub check: Option<CheckResult>,
}
