//! A case as OpenTelemetry spans. A finding links to the tool calls whose records it cites, and
//! each of those links back.

use std::collections::{BTreeMap, BTreeSet};

use crate::findings::RecordId;
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use ledger::Row;
use report::otlp::Span;
use suite::Digest;

use crate::investigate::quorum::Judged;
use crate::investigate::record::{State, Step};

/// The executions whose records a finding cites.
fn cited_executions(finding: &Judged) -> BTreeSet<&str> {
    let citations = finding.assessed.citations.iter();
    citations
        .filter_map(|cited| Some(RecordId::parse(&cited.id)?.execution))
        .collect()
}

/// The spans hold ids, counts and techniques, and no text from the evidence.
pub fn of(state: &State, rows: &[Row]) -> Result<Vec<Span>> {
    let (first, last) = rows
        .first()
        .zip(rows.last())
        .context("the ledger is empty")?;
    let case = first.hash;
    let finding_id = |finding: &Judged| Digest::of_json(&(case, &finding.id));
    let of_row = |row: &Row, name: &str, start: Timestamp| {
        let span = Span::new(case, row.hash, name, start, row.time).under(case);
        span.with("siftloop.ledger.row", row.number)
            .with("siftloop.engine", row.body["engine"].clone())
    };
    let mut spans = vec![
        Span::new(case, case, "investigate", first.time, last.time)
            .with("siftloop.mode", state.opening.mode.to_string())
            .with("siftloop.conclusion", state.conclusion().to_string()),
    ];
    let mut citing: BTreeMap<&str, Vec<Digest>> = BTreeMap::new();
    for finding in &state.findings {
        for execution in cited_executions(finding) {
            citing
                .entry(execution)
                .or_default()
                .push(finding_id(finding));
        }
    }
    let mut calls: BTreeMap<Digest, Vec<Digest>> = BTreeMap::new();
    for row in &rows[1..] {
        if let Some(step) = Step::of(row)? {
            let took = match &step {
                Step::EngineRun(testimony) => testimony.usage.wall_ms,
                Step::Plan(planned) => planned.usage.wall_ms,
                _ => 0,
            };
            let start = row
                .time
                .checked_sub(SignedDuration::from_millis(took as i64))?;
            spans.push(of_row(row, &row.kind, start));
        } else if row.kind == "tool_call" {
            let call: crate::mcp::Call = row.parse()?;
            let span = of_row(row, &format!("execute_tool {}", call.tool), call.started)
                .with("gen_ai.operation.name", "execute_tool")
                .with("gen_ai.tool.name", call.tool.as_str())
                .with(
                    "siftloop.execution",
                    call.execution.as_ref().map(|run| run.id.as_str()),
                )
                .failed(call.error.is_some());
            let findings = call.execution.and_then(|run| citing.get(run.id.as_str()));
            let findings = findings.into_iter().flatten().copied();
            for finding in findings.clone() {
                calls.entry(finding).or_default().push(row.hash);
            }
            spans.push(findings.fold(span, Span::link));
        }
    }
    for finding in &state.findings {
        let span = Span::new(
            case,
            finding_id(finding),
            format!("finding {}", finding.id),
            last.time,
            last.time,
        )
        .under(case)
        .with("siftloop.finding.status", finding.standing.to_string())
        .with("siftloop.finding.technique", finding.technique())
        .with(
            "siftloop.finding.records",
            finding.assessed.finding.records.clone(),
        );
        let cited = calls.remove(&finding_id(finding)).unwrap_or_default();
        spans.push(cited.into_iter().fold(span, Span::link));
    }
    Ok(spans)
}
