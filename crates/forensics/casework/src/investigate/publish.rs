//! What a case hands out: its reports, its summary, and its trace as a suite's agent.

use pack::Verdict;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::mcp::report::{Report, Reported};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use suite::{Artifacts, Digest};
use trace::{Ending, Init, Writer};

use crate::investigate::case::Case;
use crate::investigate::engines::Mode;
use crate::investigate::quorum::{Judged, Standing};
use crate::investigate::record::{Conclusion, State, Step};

fn status(state: &State, finding: &Judged) -> String {
    let mut words = finding.standing.to_string();
    if finding.standing == Standing::Vetted {
        words = format!("{words}_{}", state.opening.mode).to_uppercase();
    }
    words
}

fn status_in_full(state: &State, finding: &Judged) -> String {
    let reason = finding.reason.iter().map(|reason| format!(": {reason}"));
    let review = finding.review.iter().map(|review| {
        format!(
            "; {} by {}",
            if review.approved {
                "approved"
            } else {
                "rejected"
            },
            review.by
        )
    });
    status(state, finding) + &String::from_iter(reason.chain(review))
}

fn method(mode: Mode) -> &'static str {
    match mode {
        Mode::Baseline => {
            "Rules alone made these findings. No language model took part, and none is cross-checked."
        }
        Mode::Cloud => {
            "A vetted finding was made by two of three samples of one model, which can share its blind spots."
        }
        Mode::Airgap => {
            "A vetted finding was made by both of two local models of different families."
        }
        Mode::Dual => "A vetted finding was made by both local models and by the cloud model.",
    }
}

fn limitations(state: &State) -> Vec<String> {
    let changed = (!state.changed.is_empty()).then(|| {
        let names = suite::text::clip(&state.changed.join(", "), 1000);
        format!("The case is halted, and asserts nothing: the evidence has changed since it opened ({names}).")
    });
    let exhausted = state
        .exhausted
        .iter()
        .map(|reason| format!("The investigation stopped because {reason}."));
    let unfinished = state
        .testimonies
        .iter()
        .filter(|one| one.status != suite::Status::Completed);
    let unfinished = unfinished.map(|one| {
        format!(
            "The engine {} did not finish round {}.",
            one.engine, one.round
        )
    });
    let others = state
        .reverifications
        .iter()
        .map(|(mode, found)| format!("Verified again in {mode} mode: {found}."));
    let mut lines = Vec::from_iter(changed);
    lines.push(method(state.opening.mode).to_owned());
    lines.extend(
        exhausted
            .chain(unfinished)
            .chain(others)
            .chain(state.gaps.iter().cloned()),
    );
    lines
}

fn report(case: &mut Case) -> Result<Report> {
    let state = &case.state;
    let conclusion = state.conclusion();
    let reported = state.findings.iter().map(|one| Reported {
        id: one.id.clone(),
        status: status_in_full(state, one),
        is_asserted: state.is_asserted(one),
        assessed: one.assessed.clone(),
    });
    let asserted = state.findings.iter().filter(|one| state.is_asserted(one));
    let asserted: Vec<_> = asserted.map(|one| one.assessed.finding.clone()).collect();
    let records = case.toolbox.observed(&asserted)?;
    let extra = [
        ("conclusion", json!(conclusion)),
        ("mode", json!(state.opening.mode)),
    ];
    Ok(Report {
        verdict: match conclusion {
            Conclusion::EvilFound => Verdict::Malice,
            Conclusion::NoEvilFound => Verdict::NonMalice,
            Conclusion::Unverifiable => Verdict::Inconclusive,
        },
        summary: format!(
            "Conclusion: {conclusion}, in {} mode, over {} evidence file(s).",
            state.opening.mode,
            state.opening.hashes.len()
        ),
        findings: reported.collect(),
        contradictions: crate::findings::contradictions(&records, &asserted),
        executions: case.toolbox.executions().to_vec(),
        limitations: limitations(state),
        extra: extra
            .map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .collect(),
    })
}

/// Writes the three reports, and signs their hashes. Gives that row's hash.
pub fn conclude(case: &mut Case) -> Result<Digest> {
    let report = report(case)?;
    let page = report::page::from_markdown("Investigation report", &report.markdown())?;
    let mut files = report.files();
    files.push(("report.html", page));
    let reports = case.toolbox.publish(files)?;
    case.note(Step::CaseConclusion {
        conclusion: case.state.conclusion(),
        reports,
    })
}

pub fn summary(case: &Case) -> Value {
    let state = &case.state;
    let findings = state.findings.iter().map(|one| {
        let finding = &one.assessed.finding;
        json!({
            "id": one.id, "title": finding.title, "technique": finding.technique,
            "status": status(state, one), "cross_checked": one.standing == Standing::Vetted,
            "asserted": state.is_asserted(one), "benign": finding.benign, "reason": one.reason,
            "engines": one.engines, "review": one.review,
            "confidence": one.assessed.confidence.percent,
            "iocs": finding.iocs, "records": one.assessed.citations,
        })
    });
    json!({
        "conclusion": state.conclusion(),
        "findings": Vec::from_iter(findings),
        "mode": state.opening.mode,
        "rounds": state.rounds_judged,
        "changed_evidence": state.changed,
        "cost_usd": state.usage.usd(),
        "report": case.out.join("report.md"),
    })
}

pub fn words(case: &Case) -> String {
    let state = &case.state;
    let mut lines = vec![format!(
        "{} ({} mode)\n",
        state.conclusion(),
        state.opening.mode
    )];
    lines.extend(state.findings.iter().map(|one| {
        let finding = &one.assessed.finding;
        let kind = if finding.benign {
            "benign"
        } else {
            finding.technique.as_deref().unwrap_or("-")
        };
        format!(
            "{:<4} {kind:<10} {}\n     {}",
            one.id,
            finding.title,
            status_in_full(state, one)
        )
    }));
    lines.push(String::new());
    lines.extend(limitations(state));
    if state.calls > 0 {
        lines.push(format!(
            "{} model calls in {} round(s) cost ${:.2}.",
            state.calls,
            state.rounds_judged,
            state.usage.usd()
        ));
    }
    let out = case.out.display();
    lines.push(format!(
        "The report is {out}/report.md (also .json and .html)."
    ));
    if state.findings.iter().any(|one| one.review.is_none()) && state.changed.is_empty() {
        lines.push(format!(
            "Review a finding with `siftloop investigate approve F1 --out {out}`, or `reject`."
        ));
    }
    lines.join("\n")
}

/// The case as one agent's run, so that a suite sees its cost and the records behind its claims.
pub fn as_trace(case: &mut Case) -> Result<String> {
    let instructions = Artifacts::read(&case.instructions())?;
    let model = format!("investigate-{}", case.state.opening.mode);
    let skills: Vec<_> = instructions.skills().map(str::to_owned).collect();
    let mut writer = Writer::new(&Init {
        model,
        skills: skills.clone(),
        ..Init::default()
    });
    // Any engine or rule may have used any of them.
    skills.iter().for_each(|skill| writer.skill(skill, ""));
    let cited = case
        .state
        .findings
        .iter()
        .flat_map(|one| &one.assessed.finding.records);
    for id in BTreeSet::from_iter(cited) {
        if let Some(record) = case.toolbox.record(id)? {
            writer.call(
                "cited_record",
                &json!({"id": id}),
                &record.to_string(),
                false,
            );
        }
    }
    writer.spend(case.state.usage);
    let markdown = fs_err::read_to_string(case.out.join("report.md"))?;
    Ok(String::from_utf8(writer.finish(Ending::Answer(markdown)))?)
}

/// A case that is fit to become an answer key.
pub struct Reviewed {
    pub evidence: PathBuf,
    pub report: PathBuf,
}

/// Refuses a case unless a person has decided on each finding, since an agent scored against its
/// own unchecked output would only learn to repeat it.
pub fn reviewed(out: &Path) -> Result<Reviewed> {
    let mut case = Case::load(out)?;
    let state = &case.state;
    let open: Vec<_> = state
        .findings
        .iter()
        .filter(|one| one.is_open())
        .map(|one| one.id.as_str())
        .collect();
    ensure!(
        open.is_empty(),
        "nobody has reviewed {}; run `siftloop investigate approve` or `reject` on each",
        open.join(", ")
    );
    ensure!(
        state.is_concluded,
        "the case is not concluded; run `siftloop investigate resume`"
    );
    ensure!(
        case.is_evidence_intact()?,
        "the evidence has changed since the case opened; restore it"
    );
    Ok(Reviewed {
        evidence: case.state.opening.evidence,
        report: out.join("report.md"),
    })
}
