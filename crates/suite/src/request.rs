//! What every rewriter is asked. It holds train cases only, with indicators and secrets masked.

use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Mend the failures.
    #[default]
    Fix,
    /// Delete what does not earn its place.
    Shorten,
    /// Have the agent do the same work in fewer turns.
    SaveTurns,
    /// Delete one passage. That takes no rewriter, so no request has this goal.
    Delete,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub goal: Goal,
    /// The file's path, such as `skills/NAME/SKILL.md`.
    pub artifact: String,
    pub content: String,
    /// The blamed heading, or `description` for a skill that did not load.
    pub section: String,
    /// Why this place was blamed.
    pub reasons: Vec<String>,
    /// The blamed cluster's failures come first.
    pub failures: Vec<FailureExample>,
    pub passing: Vec<Example>,
    pub rejected: Vec<Rejected>,
    /// The answers that several cases share, which alone an edit may hold.
    pub labels: Vec<String>,
    /// The agent's other instruction files, in brief.
    pub other_instructions: Vec<Brief>,
    pub max_changed_lines: usize,
    pub max_bytes: usize,
}

/// A train case, and what the agent did on it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Example {
    pub case: String,
    pub prompt: String,
    pub score: f64,
    /// What a pack shows of its part of the key, such as a verdict.
    #[serde(flatten)]
    pub key: Map<String, Value>,
    /// Every way in which the run lost score.
    pub faults: Vec<Fault>,
    /// A reply that the key accepts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The steps that tell most, with the agent's words, and then the report.
    pub trace: Vec<String>,
    /// What it changed in the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What the case's check printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// A patch that solves the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// What the scorers said of the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<String>,
    /// A run of the same case that passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passing_run: Option<PassingRun>,
    pub evidence: Vec<String>,
}

/// A failure's kind and subject, such as `missed_technique` and `T1003`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub kind: String,
    pub subject: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FailureExample {
    pub kind: String,
    pub expected: Option<String>,
    pub reported: Option<String>,
    #[serde(flatten)]
    pub example: Example,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rejected {
    pub diff: String,
    pub reason: String,
    /// The cases that scored less with it.
    #[serde(default)]
    pub broke: Vec<Broken>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Broken {
    pub case: String,
    pub prompt: String,
    /// The reply that it gave with the edit.
    pub reported: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PassingRun {
    pub trace: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub artifact: String,
    /// The whole text if it is short, and otherwise the description and each section's first words.
    pub summary: String,
}
