//! What a case hands out: its reports, its summary, and its trace as a suite's agent.

use pack::Verdict;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::findings::{Pattern, Severity};
use crate::mcp::report::{Opening, Report, Reported};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use suite::{Artifacts, Digest};
use trace::{Ending, Init, Writer};

use crate::investigate::case::Case;
use crate::investigate::conclusion::explain;
use crate::investigate::engines::Mode;
use crate::investigate::quorum::{Judged, Standing};
use crate::investigate::record::{Conclusion, State, Step};

/// How many of a finding's records the JSON report quotes.
const QUOTED: usize = 3;
/// How many findings the terminal lists.
const LISTED: usize = 20;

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
    let mut findings = Vec::new();
    for one in &state.findings {
        findings.push(Reported {
            id: one.id.clone(),
            status: status_in_full(state, one),
            is_asserted: state.is_asserted(one),
            shown: case.toolbox.shown(&one.assessed, QUOTED)?,
            assessed: one.assessed.clone(),
            matched: one.matched.clone(),
        });
    }
    let asserted = state.findings.iter().filter(|one| state.is_asserted(one));
    let asserted: Vec<_> = asserted.map(|one| one.assessed.finding.clone()).collect();
    let records = case.toolbox.observed(&asserted)?;
    // A rule's title names what it looks for, and is no claim that the records could overstate.
    let is_by_rule = |title: &String| {
        let mut by_rule = state.findings.iter().filter(|one| one.matched.is_some());
        by_rule.any(|one| one.assessed.finding.title == *title)
    };
    let mut contradictions = crate::findings::contradictions(&records, &asserted);
    contradictions.retain(|one| {
        one.pattern != Pattern::ExecutionOverclaim || !one.finding.as_ref().is_some_and(is_by_rule)
    });
    let mut limitations = limitations(state);
    let silences = contradictions.extract_if(.., |one| {
        (one.pattern, one.severity) == (Pattern::TimelineGap, Severity::Medium)
    });
    if let count @ 1.. = silences.count() {
        limitations.push(format!("A host's event logs are silent for over six hours {count} time(s), with no sign of clearing; it may have been off, or the logs may be excerpts."));
    }
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let opened = case
        .toolbox
        .ledger()
        .rows()?
        .first()
        .map(|row| row.time)
        .unwrap_or_default();
    let (reason, next_step) = explain(state);
    let opening = Opening {
        title: format!("Case {}", name(&case.out)),
        byline: format!(
            "Opened on {} UTC, in {} mode, on the evidence {}.",
            opened.strftime("%Y-%m-%d at %H:%M"),
            state.opening.mode,
            name(&state.opening.evidence)
        ),
        conclusion: conclusion.to_string(),
        next_step,
    };
    let extra = [
        ("conclusion", json!(conclusion)),
        ("mode", json!(state.opening.mode)),
        ("case", json!(name(&case.out))),
        ("opened", json!(opened)),
    ];
    Ok(Report {
        verdict: match conclusion {
            Conclusion::EvilFound => Verdict::Malice,
            Conclusion::NoEvilFound => Verdict::NonMalice,
            Conclusion::Unverifiable => Verdict::Inconclusive,
        },
        opening: Some(opening),
        summary: reason,
        findings,
        contradictions,
        executions: case.toolbox.executions().to_vec(),
        sources: state.sources.clone(),
        limitations,
        extra: extra
            .map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .collect(),
    })
}

/// Writes the three reports, and signs their hashes. Gives that row's hash.
pub fn conclude(case: &mut Case) -> Result<Digest> {
    let report = report(case)?;
    let title = report.opening.as_ref().map_or("", |opening| &opening.title);
    let page = report::page::from_markdown(title, &report.markdown())?;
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
            "id": one.id, "title": finding.title, "technique": one.technique(),
            "level": one.matched.as_ref().map(|matched| &matched.level),
            "claim": finding.claim, "description": finding.description, "matched": one.matched,
            "status": status(state, one), "cross_checked": one.standing == Standing::Vetted,
            "asserted": state.is_asserted(one), "benign": finding.benign, "reason": one.reason,
            "engines": one.engines, "review": one.review,
            "confidence": one.assessed.confidence.percent,
            "iocs": finding.iocs, "records": one.assessed.citations,
        })
    });
    let (reason, next_step) = explain(state);
    let unread = state.sources.iter().filter(|source| source.gap.is_some());
    json!({
        "conclusion": state.conclusion(),
        "reason": reason,
        "next_step": next_step,
        "unread": Vec::from_iter(unread),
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
    let (reason, next_step) = explain(state);
    let mut lines = vec![format!(
        "{} ({} mode)\n{reason}\nNext: {next_step}\n",
        state.conclusion(),
        state.opening.mode
    )];
    lines.extend(state.findings.iter().take(LISTED).map(|one| {
        let finding = &one.assessed.finding;
        let kind = if finding.benign {
            "benign"
        } else {
            one.matched
                .as_ref()
                .and_then(|matched| matched.level.as_deref())
                .or(one.technique())
                .unwrap_or("-")
        };
        format!(
            "{:<4} {kind:<10} {}\n     {}",
            one.id,
            finding.title,
            status_in_full(state, one)
        )
    }));
    if let more @ 1.. = state.findings.len().saturating_sub(LISTED) {
        lines.push(format!("{more} more are in the report."));
    }
    lines.extend((!state.findings.is_empty()).then(String::new));
    let unread = state
        .sources
        .iter()
        .filter_map(|source| Some((&source.name, source.gap.as_ref()?)));
    lines.extend(
        unread.take(5).map(|(name, gap)| {
            format!("Not read in full: {name}: {}; {}.", gap.reason, gap.remedy)
        }),
    );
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
