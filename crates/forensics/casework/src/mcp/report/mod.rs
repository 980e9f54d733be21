//! The report of a case, in Markdown and JSON that the scorer reads.
//!
//! The audit trail gives hashes by their first twelve digits. The ledger has them whole; here a
//! whole one would read as an indicator that the evidence does not hold.

mod markdown;

use pack::Verdict;
use std::collections::{BTreeMap, BTreeSet};

use crate::findings::Contradiction;
use evidence::indicators::Ioc;
use evidence::indicators::attack::Catalogue;
use serde::Serialize;
use serde_json::{Value, json};
use suite::Digest;

use crate::mcp::{Assessed, Citation, Execution};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize)]
pub struct Reported {
    pub id: String,
    /// How it stands, in words.
    pub status: String,
    /// Whether the report claims it. If not, it is shown, and its indicators are left out.
    pub is_asserted: bool,
    #[serde(flatten)]
    pub assessed: Assessed,
}

impl Reported {
    pub fn asserted(id: String, assessed: Assessed) -> Self {
        let status = assessed.confidence.standing.to_string();
        Self {
            id,
            status,
            is_asserted: true,
            assessed,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Report {
    pub verdict: Verdict,
    pub summary: String,
    pub findings: Vec<Reported>,
    pub contradictions: Vec<Contradiction>,
    pub executions: Vec<Execution>,
    pub limitations: Vec<String>,
    /// More fields for the JSON.
    pub extra: serde_json::Map<String, Value>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            verdict: Verdict::Inconclusive,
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
        self.findings
            .iter()
            .filter(|one| one.is_asserted && !one.assessed.finding.benign)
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
            if let Some(id) = &one.assessed.finding.technique {
                techniques.entry(id.as_str()).or_default().push(one);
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

    fn timeline(&self) -> Vec<(&Citation, &Reported)> {
        let asserted = self.findings.iter().filter(|one| one.is_asserted);
        let mut moments: Vec<_> = asserted
            .flat_map(|one| {
                one.assessed
                    .citations
                    .iter()
                    .map(move |citation| (citation, one))
            })
            .filter(|(citation, _)| citation.time.is_some())
            .collect();
        moments.sort_by_key(|(citation, _)| citation.time);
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
            .map(|(cited, one)| json!({"time": cited.time, "finding": one.id, "record": cited.id}));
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
            let is_claimed = one.is_asserted && !finding.benign;
            json!({
                "id": one.id, "title": finding.title, "status": one.status,
                "asserted": one.is_asserted, "benign": finding.benign, "claim": finding.claim,
                "description": finding.description, "confidence": one.assessed.confidence.percent,
                "technique": finding.technique.as_ref().filter(|_| is_claimed),
                "caveats": finding.caveats, "records": one.assessed.citations,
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
