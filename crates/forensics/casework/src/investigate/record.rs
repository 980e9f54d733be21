//! The rows that a case adds to the ledger, and the state that they fold into.

use pack::Verdict;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::findings::Finding;
use crate::mcp::Assessed;
use crate::mcp::report::Source;
use anyhow::{Context, Result, ensure};
use ledger::Row;
use serde::{Deserialize, Serialize};
use suite::{Digest, Status, Usage};

use crate::investigate::engines::Mode;
use crate::investigate::plan::Plan;
use crate::investigate::quorum::{self, Judged, Standing};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Conclusion {
    EvilFound,
    NoEvilFound,
    Unverifiable,
}

impl fmt::Display for Conclusion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What is fixed when a case opens.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opening {
    pub format: u32,
    pub evidence: PathBuf,
    /// Each evidence file's SHA-256, by its name.
    pub hashes: BTreeMap<String, Digest>,
    pub mode: Mode,
    pub question: String,
    /// The engines file, as JSON text, since a row holds no fractions.
    pub setup: String,
    pub instructions: Digest,
    /// More Sigma rules for the survey.
    pub sigma: Option<PathBuf>,
    /// The last row of the chain that this one verifies again.
    pub reverifies: Option<Digest>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planned {
    pub round: u32,
    pub plan: Plan,
    /// What was held against each draft.
    pub critique: Vec<String>,
    /// The ids of the contested findings that it follows up.
    pub pivots: Vec<String>,
    pub calls: u32,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Testimony {
    pub round: u32,
    pub engine: String,
    pub run: Digest,
    pub status: Status,
    pub verdict: Option<Verdict>,
    /// How many of its tool calls returned records of the evidence's content.
    pub reads: u32,
    /// Those that met the rules of evidence, and that it did not withdraw.
    pub findings: Vec<Assessed>,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub by: String,
    pub reason: String,
    pub approved: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    CaseInit(Opening),
    EvidenceHashRecheck {
        changed: Vec<String>,
    },
    /// What the rules found, and what became of each file.
    Survey {
        findings: Vec<Judged>,
        gaps: Vec<String>,
        #[serde(default)]
        sources: Vec<Source>,
    },
    Plan(Planned),
    Finding {
        engine: String,
        assessed: Assessed,
    },
    /// By the rules of evidence.
    Rejection {
        engine: String,
        finding: Finding,
        reasons: Vec<String>,
    },
    EngineRun(Testimony),
    /// An infrastructure failure, which decides nothing and may have cost something.
    EngineFailure {
        engine: String,
        reason: String,
        usage: Usage,
    },
    Quorum {
        round: u32,
        findings: Vec<Judged>,
    },
    ExhaustedReplan {
        reason: String,
    },
    Review(Review),
    CaseConclusion {
        conclusion: Conclusion,
        reports: BTreeMap<String, Digest>,
    },
    Reverification {
        mode: Mode,
        conclusion: Conclusion,
        head: Digest,
    },
}

impl Step {
    pub fn summary(&self) -> String {
        match self {
            Self::CaseInit(opening) => {
                format!("{} files, in {} mode", opening.hashes.len(), opening.mode)
            }
            Self::EvidenceHashRecheck { changed } => {
                format!("{} evidence files have changed", changed.len())
            }
            Self::Survey { findings, .. } => format!("the rules made {} findings", findings.len()),
            Self::Plan(planned) => format!(
                "round {}: {} hypotheses",
                planned.round,
                planned.plan.hypotheses.len()
            ),
            Self::Finding { engine, assessed } => {
                format!("{engine} found: {}", assessed.finding.title)
            }
            Self::Rejection {
                engine, finding, ..
            } => format!("refused from {engine}: {}", finding.title),
            Self::EngineRun(one) => format!(
                "{} {} with {} findings",
                one.engine,
                one.status,
                one.findings.len()
            ),
            Self::EngineFailure { engine, reason, .. } => format!("{engine} failed: {reason}"),
            Self::Quorum { round, findings } => {
                let contested = findings
                    .iter()
                    .filter(|one| one.standing == Standing::Contested);
                format!(
                    "round {round} leaves {} findings CONTESTED",
                    contested.count()
                )
            }
            Self::ExhaustedReplan { reason } => reason.clone(),
            Self::Review(review) => format!("{} reviewed {}", review.by, review.id),
            Self::CaseConclusion { conclusion, .. } => conclusion.to_string(),
            Self::Reverification {
                mode, conclusion, ..
            } => format!("{conclusion} in {mode} mode"),
        }
    }

    /// The step that a row records. The toolbox's rows are none.
    pub fn of(row: &Row) -> Result<Option<Self>> {
        row.body.get("step").map(|_| row.parse()).transpose()
    }
}

#[derive(Debug, Clone)]
pub struct State {
    pub opening: Opening,
    /// The evidence files that differed at the last check.
    pub changed: Vec<String>,
    pub is_surveyed: bool,
    pub sources: Vec<Source>,
    /// What else the survey left out.
    pub gaps: Vec<String>,
    pub plans: Vec<Planned>,
    pub testimonies: Vec<Testimony>,
    pub rounds_judged: u32,
    pub findings: Vec<Judged>,
    pub exhausted: Option<String>,
    pub is_concluded: bool,
    pub reverifications: BTreeMap<String, Conclusion>,
    pub usage: Usage,
    pub calls: u32,
}

impl State {
    pub fn new(opening: Opening) -> Self {
        Self {
            opening,
            changed: Vec::new(),
            is_surveyed: false,
            sources: Vec::new(),
            gaps: Vec::new(),
            plans: Vec::new(),
            testimonies: Vec::new(),
            rounds_judged: 0,
            findings: Vec::new(),
            exhausted: None,
            is_concluded: false,
            reverifications: BTreeMap::new(),
            usage: Usage::default(),
            calls: 0,
        }
    }

    /// None if no case was opened.
    pub fn of(rows: &[Row]) -> Result<Option<Self>> {
        let mut state = None;
        for step in rows.iter().filter_map(|row| Step::of(row).transpose()) {
            match (step?, &mut state) {
                (Step::CaseInit(opening), None) => {
                    ensure!(
                        opening.format == FORMAT,
                        "the case has format {}; upgrade siftloop",
                        opening.format
                    );
                    state = Some(Self::new(opening));
                }
                (step, state) => state
                    .as_mut()
                    .context("the ledger does not start with a case")?
                    .apply(step),
            }
        }
        Ok(state)
    }

    pub fn apply(&mut self, step: Step) {
        match step {
            Step::EvidenceHashRecheck { changed } => self.changed = changed,
            Step::Survey {
                findings,
                gaps,
                sources,
            } => {
                (self.is_surveyed, self.sources) = (true, sources);
                (self.findings, self.gaps) = (findings, gaps);
            }
            Step::Plan(planned) => {
                self.spend(planned.calls, planned.usage);
                self.plans.push(planned);
            }
            Step::EngineRun(testimony) => {
                self.spend(1, testimony.usage);
                self.testimonies.push(testimony);
            }
            Step::EngineFailure { usage, .. } => self.spend(0, usage),
            Step::Quorum { round, findings } => {
                (self.rounds_judged, self.findings) = (round, findings)
            }
            Step::ExhaustedReplan { reason } => {
                quorum::give_up(&mut self.findings, &reason);
                self.exhausted = Some(reason);
            }
            Step::Review(review) => {
                let reviewed = self.findings.iter_mut().filter(|one| one.id == review.id);
                reviewed.for_each(|one| one.review = Some(review.clone()));
            }
            Step::CaseConclusion { .. } => self.is_concluded |= self.changed.is_empty(),
            Step::Reverification {
                mode, conclusion, ..
            } => {
                self.reverifications.insert(mode.to_string(), conclusion);
            }
            Step::CaseInit(_) | Step::Finding { .. } | Step::Rejection { .. } => {}
        }
    }

    fn spend(&mut self, calls: u32, usage: Usage) {
        self.calls += calls;
        self.usage += usage;
    }

    pub fn of_round(&self, round: u32) -> Vec<&Testimony> {
        self.testimonies
            .iter()
            .filter(|one| one.round == round)
            .collect()
    }

    pub fn is_asserted(&self, finding: &Judged) -> bool {
        let is_trusted = finding.standing == Standing::Vetted
            || (finding.standing == Standing::NotCrossChecked
                && self.opening.mode == Mode::Baseline);
        self.changed.is_empty()
            && finding
                .review
                .as_ref()
                .map_or(is_trusted, |review| review.approved)
    }

    /// Finding nothing is not finding innocence. NO_EVIL_FOUND takes a quorum of engines that cleared
    /// the evidence, or else a person who approved an innocent explanation; rules alone never do.
    /// Every file must have been read, and no lead may be open.
    pub fn conclusion(&self) -> Conclusion {
        let accusations = || {
            self.findings
                .iter()
                .filter(|one| !one.assessed.finding.benign)
        };
        let is_cleared = match self.opening.mode {
            Mode::Baseline => self.findings.iter().any(|one| {
                one.assessed.finding.benign
                    && one.review.as_ref().is_some_and(|review| review.approved)
            }),
            mode => quorum::clears(mode, &self.of_round(self.rounds_judged)),
        };
        let is_whole = self.changed.is_empty() && self.sources.iter().all(|one| one.gap.is_none());
        if accusations().any(|one| self.is_asserted(one)) {
            Conclusion::EvilFound
        } else if is_cleared && is_whole && !accusations().any(Judged::is_open) {
            Conclusion::NoEvilFound
        } else {
            Conclusion::Unverifiable
        }
    }
}
