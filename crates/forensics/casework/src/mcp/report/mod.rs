//! The report of a case, in Markdown and JSON that the scorer reads.
//!
//! The audit trail gives hashes by their first twelve digits. The ledger has them whole; here a
//! whole one would read as an indicator that the evidence does not hold.

mod markdown;
mod shown;

use pack::Verdict;
use std::collections::{BTreeMap, BTreeSet};

use crate::findings::{Contradiction, Matched};
use evidence::indicators::Ioc;
use evidence::indicators::attack::Catalogue;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::Digest;

pub use self::shown::{Shown, host_of};
use crate::mcp::{Assessed, Execution, Gap};

const VERSION: u32 = 1;

/// One file of the evidence, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    /// What read it, if anything did.
    pub parser: Option<String>,
    /// Its records, or a container's files.
    pub records: u64,
    /// Set unless it was read in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

impl Source {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            parser: None,
            records: 0,
            gap: None,
        }
    }
}

/// How the report of an investigation starts. The reason for its conclusion is the summary.
#[derive(Debug, Clone)]
pub struct Opening {
    pub title: String,
    pub byline: String,
    pub conclusion: String,
    pub next_step: String,
}

#[derive(Debug, Clone)]
pub struct Reported {
    pub id: String,
    /// How it stands, in words.
    pub status: String,
    /// Whether the report claims it. If not, it is shown, and its indicators are left out.
    pub is_asserted: bool,
    pub assessed: Assessed,
    /// Set if a Sigma rule made it.
    pub matched: Option<Matched>,
    pub shown: Vec<Shown>,
}

impl Reported {
    pub fn asserted(id: String, assessed: Assessed, shown: Vec<Shown>) -> Self {
        let status = assessed.confidence.standing.to_string();
        Self {
            id,
            status,
            is_asserted: true,
            assessed,
            matched: None,
            shown,
        }
    }

    fn accuses(&self) -> bool {
        self.is_asserted && !self.assessed.finding.benign
    }

    fn level(&self) -> Option<&str> {
        self.matched.as_ref()?.level.as_deref()
    }

    /// Its own technique, and those of its rule.
    fn techniques(&self) -> BTreeSet<&str> {
        let tags = self.matched.iter().flat_map(|matched| &matched.techniques);
        tags.chain(&self.assessed.finding.technique)
            .map(String::as_str)
            .collect()
    }
}

#[derive(Debug, Clone)]
pub struct Report {
    pub verdict: Verdict,
    pub opening: Option<Opening>,
    pub summary: String,
    pub findings: Vec<Reported>,
    pub contradictions: Vec<Contradiction>,
    pub executions: Vec<Execution>,
    pub sources: Vec<Source>,
    pub limitations: Vec<String>,
    /// More fields for the JSON.
    pub extra: serde_json::Map<String, Value>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            verdict: Verdict::Inconclusive,
            opening: None,
            sources: Vec::new(),
            summary: String::new(),
            findings: Vec::new(),
            contradictions: Vec::new(),
            executions: Vec::new(),
            limitations: Vec::new(),
            extra: serde_json::Map::new(),
        }
    }
}

impl Report {
    fn accusations(&self) -> impl Iterator<Item = &Reported> {
        self.findings.iter().filter(|one| one.accuses())
    }

    /// Each indicator, with the most confident finding that names it.
    fn iocs(&self) -> BTreeMap<&Ioc, &Reported> {
        let mut ranked: Vec<_> = self.accusations().collect();
        ranked.sort_by_key(|one| one.assessed.confidence.percent);
        let ranked = ranked.into_iter();
        ranked
            .flat_map(|one| one.assessed.finding.iocs.iter().map(move |ioc| (ioc, one)))
            .collect()
    }

    fn techniques(&self) -> BTreeMap<&str, Vec<&Reported>> {
        let mut techniques: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for one in self.accusations() {
            for id in one.techniques() {
                techniques.entry(id).or_default().push(one);
            }
        }
        techniques
    }

    /// The techniques under each ATT&CK tactic.
    fn coverage(&self) -> BTreeMap<&'static str, Vec<&str>> {
        let mut tactics: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in self.techniques().into_keys() {
            for tactic in Catalogue::bundled()
                .get(id)
                .iter()
                .flat_map(|known| &known.tactics)
            {
                tactics.entry(&tactic[..]).or_default().push(id);
            }
        }
        tactics
    }

    fn timeline(&self) -> Vec<(&Shown, &Reported)> {
        let asserted = self.findings.iter().filter(|one| one.is_asserted);
        let all = asserted.flat_map(|one| one.shown.iter().map(move |shown| (shown, one)));
        let mut moments = Vec::from_iter(all.filter(|(shown, _)| shown.time().is_some()));
        moments.sort_by_key(|(shown, _)| shown.time());
        moments
    }

    /// The stated limits, the caveats of what is cited, and the damage that the tools met.
    fn all_limitations(&self) -> Vec<String> {
        let findings = self.findings.iter();
        let caveats: BTreeSet<_> = findings
            .flat_map(|one| &one.assessed.finding.caveats)
            .collect();
        let caveats = caveats
            .into_iter()
            .map(|caveat| format!("{caveat}: {}.", caveat.meaning()));
        let damage: BTreeSet<_> = self
            .executions
            .iter()
            // Where each file is accounted for, so is its damage.
            .filter(|_| self.sources.is_empty())
            .flat_map(|run| &run.problems)
            .cloned()
            .collect();
        let scope = "Only what the audit trail lists was examined.".to_owned();
        self.limitations
            .iter()
            .cloned()
            .chain(caveats)
            .chain(damage)
            .chain([scope])
            .collect()
    }

    /// It starts as an answer key does.
    fn json(&self) -> Value {
        let timeline = self
            .timeline()
            .into_iter()
            .map(|(cited, one)| json!({"time": cited.time(), "finding": one.id, "record": cited.citation.id}));
        let audit = self.executions.iter().map(|run| {
            let outputs = run.outputs.values().map(Digest::short);
            json!({
                "execution": run.id, "tool": run.tool, "tool_version": run.tool_version,
                "input": run.path, "input_digest": run.input_sha256.short(),
                "output_digests": Vec::from_iter(outputs), "records": run.total,
            })
        });
        // The indicators of a finding are claimed once, above, and only if it is asserted.
        let findings = self.findings.iter().map(|one| {
            let finding = &one.assessed.finding;
            let is_claimed = one.accuses();
            json!({
                "id": one.id, "title": finding.title, "status": one.status,
                "asserted": one.is_asserted, "benign": finding.benign, "claim": finding.claim,
                "description": finding.description, "confidence": one.assessed.confidence.percent,
                "technique": finding.technique.as_ref().filter(|_| is_claimed),
                "caveats": finding.caveats, "level": one.level(), "records": one.shown,
                "events": one.matched.as_ref().map(|matched| matched.events),
                "hosts": one.matched.as_ref().map(|matched| &matched.hosts),
            })
        });
        let mut report = json!({
            "version": VERSION,
            "verdict": self.verdict,
            "iocs": Vec::from_iter(self.iocs().into_keys()),
            "techniques": Vec::from_iter(self.techniques().into_keys()),
            "summary": self.summary,
            "findings": Vec::from_iter(findings),
            "coverage": self.coverage(),
            "timeline": Vec::from_iter(timeline),
            "contradictions": self.contradictions,
            "limitations": self.all_limitations(),
            "audit_trail": Vec::from_iter(audit),
        });
        if let Some(opening) = &self.opening {
            report["next_step"] = json!(opening.next_step);
            report["sources"] = json!(self.sources);
        }
        for (name, value) in &self.extra {
            report[name] = value.clone();
        }
        report
    }

    /// Its files, by name.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        vec![
            ("report.md", self.markdown()),
            ("report.json", format!("{:#}\n", self.json())),
        ]
    }
}
