//! The baseline's report, in the form that the contract asks for.

use crate::Verdict;
use std::collections::BTreeMap;

use evidence::Event;
use evidence::indicators::attack::Catalogue;

use super::scan::{Hit, Scan};

pub(super) fn write(scan: &Scan) -> String {
    let verdict = scan.verdict();
    let accusing: Vec<_> = scan
        .hits
        .iter()
        .filter(|hit| hit.meaning.verdict == Verdict::Malice)
        .collect();
    let act = if accusing.len() > 1 { "MEDIUM" } else { "LOW" };
    let findings = scan.hits.iter().map(|hit| {
        format!(
            "- {}: {} event(s), first in {}",
            code(&hit.rule.title),
            hit.count,
            cite(&hit.events[0])
        )
    });
    // A broad rule's technique gives way once a surer rule has named one.
    let naming = scan
        .hits
        .iter()
        .filter(|hit| verdict != Verdict::NonMalice && !hit.rule.techniques.is_empty());
    let surest = naming.clone().map(|hit| hit.meaning.certainty).max();
    let claiming = naming.filter(|hit| Some(hit.meaning.certainty) == surest);
    [
        format!("VERDICT: {verdict} - act: {act}, attribution: LOW"),
        section("Findings", "", findings.collect()),
        section(
            "IOCs",
            "| Type | Value | Confidence | Evidence |\n|---|---|---|---|\n",
            ioc_rows(&accusing),
        ),
        section(
            "ATT&CK",
            "| Technique | ID | Evidence |\n|---|---|---|\n",
            technique_rows(claiming),
        ),
        section("Limitations", "", limitations(scan)),
    ]
    .join("\n\n")
}

fn section(heading: &str, head: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return format!("## {heading}\n\nNone.");
    }
    format!("## {heading}\n\n{head}{}", lines.join("\n"))
}

fn ioc_rows(hits: &[&Hit]) -> Vec<String> {
    let mut rows = BTreeMap::new();
    for hit in hits {
        for (ioc, place) in &hit.iocs {
            let row = || {
                format!(
                    "| {} | {} | MEDIUM | {} |",
                    ioc.kind,
                    cell(&ioc.value),
                    cite(&hit.events[*place])
                )
            };
            rows.entry(ioc.normal()).or_insert_with(row);
        }
    }
    rows.into_values().collect()
}

fn technique_rows<'a>(hits: impl Iterator<Item = &'a Hit<'a>>) -> Vec<String> {
    let mut rows = BTreeMap::new();
    for hit in hits {
        for technique in hit
            .rule
            .techniques
            .iter()
            .filter_map(|id| Catalogue::bundled().get(id))
        {
            let row = || {
                format!(
                    "| {} | {} | {} |",
                    technique.name,
                    technique.id,
                    cite(&hit.events[0])
                )
            };
            rows.entry(&technique.id).or_insert_with(row);
        }
    }
    rows.into_values().collect()
}

fn limitations(scan: &Scan) -> Vec<String> {
    let rules = &scan.book.rules;
    let mut lines = vec![
        format!(
            "- This report is rule-based: {} Sigma rule(s) ran over {} event(s), and no language model took part.",
            rules.len(),
            scan.events
        ),
        "- A rule sees one event at a time. Whatever no rule describes was not examined."
            .to_owned(),
    ];
    if scan.unread > 0 {
        lines.push(format!(
            "- {} record(s) or file(s) could not be read.",
            scan.unread
        ));
    }
    if !rules.problems.is_empty() {
        lines.push(format!(
            "- {} rule(s) were skipped; the scan's output says why.",
            rules.problems.len()
        ));
    }
    lines
}

fn cite(event: &Event) -> String {
    format!(
        "{}, record {}",
        cell(&format!("evidence/{}", event.source)),
        event.index
    )
}

/// Text from evidence, unable to end its span or its line.
fn code(text: &str) -> String {
    format!(
        "`{}`",
        text.replace(|letter: char| letter == '`' || letter.is_control(), " ")
    )
}

fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}
