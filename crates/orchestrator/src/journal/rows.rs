//! The body of each kind of row.

use std::fmt;

use crate::driver::{Certificate, Lap, Plan, Search};
use crate::recover::Texts;
use anyhow::Result;
use blamer::ClusterKey;
use gate::Micro;
pub use gate::Outcome;
use ledger::{Ledger, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use suite::{Digest, Split, Usage};

/// The version of the rules by which runs are scored and decisions made. Every row records it, and a
/// row without it was decided by version 1.
pub const RULES: u32 = 2;

pub trait Body: Serialize + DeserializeOwned {
    const KIND: &'static str;

    /// The row in one line of plain words.
    fn summary(&self) -> String;
}

/// Signs a row, with its summary beside its fields.
pub fn append<B: Body>(ledger: &Ledger, body: &B) -> Result<Row> {
    #[derive(Serialize)]
    struct Summarised<'a, B> {
        #[serde(flatten)]
        body: &'a B,
        summary: String,
        rules: u32,
    }

    let summary = body.summary();
    ledger.append(
        B::KIND,
        &Summarised {
            body,
            summary,
            rules: RULES,
        },
    )
}

/// Keys and split were frozen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    pub lock: Digest,
    pub cases: usize,
    pub held_out: usize,
    pub reason: String,
}

impl Body for Locked {
    const KIND: &'static str = "lock";

    fn summary(&self) -> String {
        format!(
            "locked {} cases, {} held out: {}",
            self.cases, self.held_out, self.reason
        )
    }
}

/// A loop began. The laps that follow are its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub plan: Plan,
    pub lock: Digest,
    pub agent: String,
    pub model: Option<String>,
    /// The model of the laps, if it is not `model`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search_model: Option<String>,
    /// The dearer model that `model` has to match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_to_match: Option<String>,
    pub rewriter: Option<String>,
    /// Artifacts that were handed to `certify`. No lap follows then.
    pub given: Option<Digest>,
    /// The agent's fingerprint.
    pub agent_id: Digest,
    /// Every case's fingerprint: the agent, the prompts and the evidence.
    pub setup: Digest,
    pub sandboxed: bool,
    /// Runs that began before this moment were paid for by earlier work.
    pub unix_ms: u64,
    /// Of the files that may be edited.
    #[serde(default)]
    pub texts: Texts,
}

impl Body for Started {
    const KIND: &'static str = "start";

    fn summary(&self) -> String {
        let exposed = if self.sandboxed {
            ""
        } else {
            ", with the sandbox OFF"
        };
        format!(
            "began a loop with the {} agent on {} cases{exposed}",
            self.agent,
            self.plan.cases.len()
        )
    }
}

/// An interrupted loop went on, perhaps with another budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumed {
    pub budget: crate::driver::Caps,
    pub jobs: usize,
}

impl Body for Resumed {
    const KIND: &'static str = "resume";

    fn summary(&self) -> String {
        "resumed the interrupted loop".to_owned()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blamed {
    pub artifact: String,
    pub section: String,
    pub cluster: Option<ClusterKey>,
    pub reasons: Vec<String>,
    /// What the lap deletes, if that is all it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passage: Option<blamer::Passage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Keep,
    Revert,
    /// The edit was refused before any run was spent.
    Refused,
    NoEdit,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Keep => "kept",
            Self::Revert => "reverted",
            Self::Refused => "refused",
            Self::NoEdit => "no edit",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LapRow {
    pub decision: Decision,
    pub blame: Blamed,
    /// The artifacts that were edited.
    pub parent: Digest,
    /// The failing cases that the rewriter was shown.
    #[serde(default)]
    pub shown: Vec<String>,
    /// It holds no answer but labels.
    pub diff: String,
    /// Of the agent runs that this lap made, and of its rewriter call.
    pub usage: Usage,
    pub rewriter_usage: Usage,
    pub lap: Lap,
}

impl Body for LapRow {
    const KIND: &'static str = "lap";

    fn summary(&self) -> String {
        format!(
            "lap {} {}: {}: {}",
            self.lap.number, self.decision, self.blame.artifact, self.lap.reason
        )
    }
}

/// The laps are over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Searched {
    pub search: Search,
}

impl Body for Searched {
    const KIND: &'static str = "search";

    fn summary(&self) -> String {
        format!(
            "stopped with {} edit(s) kept: {}",
            self.search.kept.len(),
            self.search.stop
        )
    }
}

/// One use of the held-out cases. It is written before the first held-out run, so that a test which
/// is abandoned halfway is still counted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claimed {
    pub lock: Digest,
    pub agent_id: Digest,
    pub start: Digest,
    pub candidate: Digest,
    pub attempt: u32,
    /// Two marks of each held-out case: its id, and a digest of its task.
    #[serde(default)]
    pub held_out: Vec<String>,
}

impl Body for Claimed {
    const KIND: &'static str = "claim";

    fn summary(&self) -> String {
        format!(
            "use {} of the held-out cases, for candidate {}",
            self.attempt,
            self.candidate.short()
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Certified {
    pub certificate: Certificate,
    pub usage: Usage,
}

impl Body for Certified {
    const KIND: &'static str = "certificate";

    fn summary(&self) -> String {
        let finding = &self.certificate.finding;
        format!("{}: {}", finding.outcome, finding.reason)
    }
}

/// The loop is over, and will not be resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub outcome: Outcome,
}

impl Body for Ended {
    const KIND: &'static str = "end";

    fn summary(&self) -> String {
        format!("the loop ended {}", self.outcome)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// The suite's `artifacts`.
    Suite,
    /// The folder from which `init --from` copied them.
    Live,
}

/// The user's files were changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub target: Target,
    pub from: Digest,
    pub to: Digest,
    /// What is known of the new text.
    pub outcome: Outcome,
    /// It undoes an earlier row of this kind.
    pub revert: bool,
    /// The hash of that row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<Digest>,
    pub files: Vec<String>,
    /// For a clone that has to undo it: the change, with credentials masked, and the files' new texts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(default, skip_serializing_if = "Texts::is_empty")]
    pub texts: Texts,
}

impl Body for Applied {
    const KIND: &'static str = "apply";

    fn summary(&self) -> String {
        let place = if self.target == Target::Live {
            " in the live folder"
        } else {
            ""
        };
        let verb = if self.revert { "reverted" } else { "applied" };
        format!(
            "{verb} the {} change to {}{place}",
            self.outcome,
            self.files.join(", ")
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScoredRun {
    pub run: Digest,
    pub score: Micro,
}

/// `siftloop score` measured the working artifacts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    pub split: Split,
    pub artifacts: Digest,
    pub agent: String,
    pub sandboxed: bool,
    /// The keys as they were, whether or not they had been locked.
    pub lock: Digest,
    pub score: Micro,
    pub runs: Vec<ScoredRun>,
    pub usage: Usage,
}

impl Body for Scored {
    const KIND: &'static str = "score";

    fn summary(&self) -> String {
        format!(
            "scored {:.3} on {} {} run(s)",
            self.score.value(),
            self.runs.len(),
            self.split
        )
    }
}
