//! What has been done on a case. It is only the ledger's rows, so it survives a restart.

use std::collections::BTreeMap;

use crate::findings::{Class, Confidence, Finding, Step};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use suite::Digest;

use crate::mcp::Execution;

/// A cited record, as a report shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub id: String,
    pub artifact: Class,
    pub source: String,
    pub time: Option<Timestamp>,
    /// The same for one piece of evidence, whichever tool or filter returned it.
    pub identity: String,
}

/// A finding, with the records that it cites and the confidence that they give it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assessed {
    pub finding: Finding,
    pub confidence: Confidence,
    pub citations: Vec<Citation>,
}

/// The body of a `tool_call` row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// As JSON text, since a row holds no fractions.
    pub arguments: String,
    pub started: Timestamp,
    /// The run whose records it returned.
    pub execution: Option<Execution>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Entry {
    ToolCall(Call),
    Finding(Assessed),
    Rejection {
        finding: Finding,
        reasons: Vec<String>,
    },
    Withdrawal {
        title: String,
    },
    Correction {
        contradictions: usize,
        steps: Vec<Step>,
    },
    Report {
        reports: BTreeMap<String, Digest>,
    },
}

impl Entry {
    pub fn summary(&self) -> String {
        match self {
            Self::ToolCall(Call {
                tool,
                error: Some(error),
                ..
            }) => format!("{tool} failed: {error}"),
            Self::ToolCall(Call {
                tool,
                execution: Some(run),
                ..
            }) => {
                format!("{tool} {}: {} records", run.path, run.total)
            }
            Self::ToolCall(call) => call.tool.clone(),
            Self::Finding(assessed) => assessed.finding.title.clone(),
            Self::Rejection { finding, .. } => format!("refused: {}", finding.title),
            Self::Withdrawal { title } => format!("withdrawn: {title}"),
            Self::Correction {
                contradictions,
                steps,
            } => {
                format!("{contradictions} contradictions, {} steps", steps.len())
            }
            Self::Report { .. } => "the report was written".to_owned(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Casebook {
    /// In the order in which they were first made.
    pub executions: Vec<Execution>,
    pub findings: Vec<Assessed>,
    /// The steps that each round of self-correction proposed.
    pub rounds: Vec<Vec<Step>>,
}

impl Casebook {
    /// The entries among `rows` that are about the evidence called `case`.
    pub fn of(rows: &[ledger::Row], case: &str) -> Result<Self> {
        let mut casebook = Self::default();
        for row in rows.iter().filter(|row| row.body["case"] == case) {
            casebook.apply(row.parse()?);
        }
        Ok(casebook)
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::ToolCall(Call {
                execution: Some(new),
                ..
            }) => match self.executions.iter_mut().find(|known| known.id == new.id) {
                Some(known) => *known = new,
                None => self.executions.push(new),
            },
            Entry::Finding(assessed) => {
                self.findings
                    .retain(|one| one.finding.title != assessed.finding.title);
                self.findings.push(assessed);
            }
            Entry::Withdrawal { title } => self.findings.retain(|one| one.finding.title != title),
            Entry::Correction { steps, .. } => self.rounds.push(steps),
            Entry::ToolCall(_) | Entry::Rejection { .. } | Entry::Report { .. } => {}
        }
    }

    pub fn execution(&self, id: &str) -> Option<&Execution> {
        self.executions.iter().find(|execution| execution.id == id)
    }
}
