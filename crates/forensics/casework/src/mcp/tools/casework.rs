//! The tools that build a case from records: intelligence, findings, corrections and the report.

use crate::findings::{Class, Contradiction, Finding, MAX_ROUNDS, Record};
use anyhow::{Context, Result, bail, ensure};
use evidence::indicators::{Ioc, IocType};
use pack::Verdict;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use suite::Digest;

use super::Action;
use crate::mcp::Toolbox;
use crate::mcp::casebook::Entry;
use crate::mcp::page::Page;
use crate::mcp::report::{Report, Reported};
use crate::mcp::spool::Execution;
use crate::mcp::toolbox::OWN_VERSION;

/// How many contradictions or rule findings one answer lists.
const LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enrich {
    /// Up to 50 hashes, addresses, domains, URLs or program names.
    indicators: Vec<String>,
}

fn indicator(text: &str) -> Result<Ioc> {
    use IocType::*;
    let is_program = !text.contains("://")
        && evidence::indicators::is_program(evidence::indicators::file_name(text));
    // A program is looked up in the local list alone, and `certutil.exe` is no domain. But `.com`
    // names a domain far more often than a program.
    let is_path = text.contains('\\') || (is_program && !text.ends_with(".com"));
    let kinds: &[IocType] = if is_path {
        &[Path]
    } else {
        &[Hash, Ip, Url, Domain]
    };
    let ioc = kinds.iter().find_map(|kind| Ioc::parse(*kind, text));
    ioc.with_context(|| format!("`{text}` is no hash, address, URL, domain or program name"))
}

impl Action for Enrich {
    const NAME: &str = "enrich_indicators";
    const DESCRIPTION: &str = "Looks indicators up in the intelligence services that the user switched on. UNKNOWN does not mean clean.";

    fn act(self, toolbox: &mut Toolbox) -> Result<Value> {
        ensure!(
            toolbox.intel.is_on(),
            "enrichment is off, because a look-up tells an outside party about the case; the user can start the server with --enrich SERVICE or --lolbas FILE"
        );
        ensure!(
            self.indicators.len() <= 50,
            "give at most 50 indicators in one call"
        );
        let iocs: Vec<_> = self
            .indicators
            .iter()
            .map(|text| indicator(text))
            .collect::<Result<_>>()?;
        let answers: Vec<_> = iocs
            .into_iter()
            .map(|ioc| toolbox.intel.enrich(ioc))
            .collect();
        let mut sink = toolbox.sink(Execution {
            // Services change their minds, so the answers themselves name the execution.
            id: Execution::name(&answers),
            tool: Self::NAME.to_owned(),
            tool_version: OWN_VERSION.to_owned(),
            input_sha256: Digest::of_json(&self.indicators),
            ..Execution::default()
        })?;
        for answer in answers {
            sink.locate(Class::ThreatIntel, "threat intelligence", None, answer)?;
        }
        let execution = sink.finish(toolbox.bounds.out())?;
        toolbox.answer(execution, &Page::default())
    }
}

impl Action for Finding {
    const NAME: &str = "record_finding";
    const DESCRIPTION: &str = "Records a finding. It is refused, with the reasons, unless it cites real record ids, states their caveats and names a real technique. A claim of execution needs two artifact classes, one of which proves it.";

    fn act(self, toolbox: &mut Toolbox) -> Result<Value> {
        match toolbox.examine(self.clone())? {
            (assessed, refusals) if refusals.is_empty() => {
                let answer =
                    json!({"recorded": assessed.finding.title, "confidence": assessed.confidence});
                toolbox.note(Entry::Finding(assessed))?;
                Ok(answer)
            }
            (_, refusals) => {
                let reasons: Vec<_> = refusals.iter().map(ToString::to_string).collect();
                let listed = reasons.join("\n- ");
                toolbox.note(Entry::Rejection {
                    finding: self,
                    reasons,
                })?;
                bail!("The finding is refused:\n- {listed}")
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdraw {
    title: String,
}

impl Action for Withdraw {
    const NAME: &str = "withdraw_finding";
    const DESCRIPTION: &str = "Takes a recorded finding out of the report. The ledger keeps it.";

    fn act(self, toolbox: &mut Toolbox) -> Result<Value> {
        let mut recorded = toolbox.casebook.findings.iter();
        ensure!(
            recorded.any(|one| one.finding.title == self.title),
            "no finding has this title"
        );
        let answer = json!({"withdrawn": self.title});
        toolbox.note(Entry::Withdrawal { title: self.title })?;
        Ok(answer)
    }
}

/// What the rules need of the records so far, and where those and the findings disagree.
fn cross_check(toolbox: &mut Toolbox) -> Result<(Vec<Record>, Vec<Contradiction>)> {
    let recorded = toolbox.casebook.findings.iter();
    let findings: Vec<_> = recorded.map(|one| one.finding.clone()).collect();
    let records = toolbox.observed(&findings)?;
    let contradictions = crate::findings::contradictions(&records, &findings);
    Ok((records, contradictions))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelfCorrection {}

impl Action for SelfCorrection {
    const NAME: &str = "run_self_correction";
    const DESCRIPTION: &str = "Checks all records and findings so far for contradictions, hidden processes and departures from the Windows baseline, and ranks what to examine next. Three rounds at most give new steps.";

    fn act(self, toolbox: &mut Toolbox) -> Result<Value> {
        let (records, open) = cross_check(toolbox)?;
        let round = toolbox.casebook.rounds.len() as u32 + 1;
        let steps = crate::findings::follow_up(&open, &toolbox.casebook.rounds.concat(), round);
        let leads = crate::findings::hunt::findings(&records);
        let answer = json!({
            "round": round,
            "rounds_left": MAX_ROUNDS.saturating_sub(round),
            "converged": open.is_empty(),
            "total": open.len(),
            "contradictions": open[..open.len().min(LISTED)],
            "suggested_findings": leads[..leads.len().min(LISTED)],
            "follow_up": steps,
        });
        toolbox.note(Entry::Correction {
            contradictions: open.len(),
            steps,
        })?;
        Ok(answer)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GenerateReport {
    /// What happened, in a few sentences.
    #[serde(default)]
    summary: String,
    /// By default it follows from the findings.
    verdict: Option<Verdict>,
}

impl Action for GenerateReport {
    const NAME: &str = "generate_report";
    const DESCRIPTION: &str = "Writes report.md and report.json from the recorded findings, with timeline, ATT&CK coverage and audit trail. Give its `markdown` as your final answer.";

    fn act(self, toolbox: &mut Toolbox) -> Result<Value> {
        let findings = &toolbox.casebook.findings;
        let supported = match findings.iter().map(|one| one.finding.benign).min() {
            Some(false) => Verdict::Malice,
            Some(true) => Verdict::NonMalice,
            None => Verdict::Inconclusive,
        };
        let verdict = self.verdict.unwrap_or(supported);
        ensure!(
            [supported, Verdict::Inconclusive].contains(&verdict),
            "the findings support {supported}, not {verdict}: MALICE needs a finding, and NON_MALICE needs a `benign` one and no other"
        );
        let mut findings = Vec::new();
        for (number, one) in (1..).zip(toolbox.casebook.findings.clone()) {
            // The agent repeats the report as its answer, and would pay for each quoted record.
            let shown = toolbox.shown(&one, 0)?;
            findings.push(Reported::asserted(format!("F{number}"), one, shown));
        }
        let (_, contradictions) = cross_check(toolbox)?;
        let report = Report {
            verdict,
            summary: self.summary,
            findings,
            contradictions,
            executions: toolbox.executions().to_vec(),
            ..Report::default()
        };
        let reports = toolbox.publish(report.files())?;
        let answer = json!({"verdict": verdict, "files": reports, "markdown": report.markdown()});
        toolbox.note(Entry::Report { reports })?;
        Ok(answer)
    }
}
