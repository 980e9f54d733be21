//! The report as Markdown, in the form that the scorer reads.

use crate::findings::Standing;
use evidence::indicators::attack::Catalogue;
use pack::Verdict;

use super::{Report, Reported};
use crate::mcp::Assessed;

const LISTED_CONTRADICTIONS: usize = 25;

/// Text from an agent or from evidence, on one line and with no markup of its own.
fn inline(text: &str) -> String {
    let mut safe = String::new();
    let mut characters = text.trim().chars().peekable();
    while let Some(character) = characters.next() {
        let escapes_next = characters.peek().is_none_or(char::is_ascii_punctuation);
        let starts_block = safe.is_empty() && "#>-+=~".contains(character);
        if "|<[`*&".contains(character) || starts_block || (character == '\\' && escapes_next) {
            safe.push('\\');
        }
        safe.push(if character.is_control() {
            ' '
        } else {
            character
        });
    }
    safe
}

fn table(columns: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let head = columns.iter().map(ToString::to_string).collect();
    match &Vec::from_iter([head].into_iter().chain(rows))[..] {
        [_] => "None.".to_owned(),
        rows => suite::markdown::table(rows).trim_end().to_owned(),
    }
}

impl Reported {
    fn record_ids(&self) -> String {
        inline(&self.assessed.finding.records.join(", "))
    }
}

impl Report {
    fn verdict_line(&self) -> String {
        let standings = self.findings.iter().filter(|one| one.is_asserted);
        let act = match standings.map(|one| one.assessed.confidence.standing).max() {
            _ if self.verdict == Verdict::Inconclusive => "LOW",
            Some(Standing::Confirmed) => "HIGH",
            Some(Standing::Inferred) => "MODERATE",
            _ => "LOW",
        };
        // The tools show what was done, and never by whom.
        format!("VERDICT: {} - act: {act}, attribution: LOW", self.verdict)
    }

    fn finding_row(one: &Reported) -> Vec<String> {
        let Assessed {
            finding,
            confidence,
            citations,
        } = &one.assessed;
        let cited = citations.iter().map(|cited| {
            format!(
                "{} ({}, {})",
                cited.id,
                cited.artifact,
                inline(&cited.source)
            )
        });
        vec![
            one.id.clone(),
            format!(
                "**{}** {}",
                inline(&finding.title),
                inline(&finding.description)
            ),
            inline(&one.status),
            confidence.percent.to_string(),
            cited.collect::<Vec<_>>().join(", "),
        ]
    }

    fn contradiction_table(&self) -> String {
        let rows = self
            .contradictions
            .iter()
            .take(LISTED_CONTRADICTIONS)
            .map(|one| {
                let about = one
                    .finding
                    .iter()
                    .map(|title| format!(" ({})", inline(title)));
                let explanation = inline(&one.explanation) + &String::from_iter(about);
                vec![
                    one.severity.to_string(),
                    one.pattern.to_string(),
                    explanation,
                    one.records.join(", "),
                ]
            });
        let listed = table(&["Severity", "Detector", "Why", "Records"], rows);
        match self
            .contradictions
            .len()
            .saturating_sub(LISTED_CONTRADICTIONS)
        {
            0 => listed,
            unlisted => format!("{listed}\n\n{unlisted} more are in the JSON report."),
        }
    }

    pub fn markdown(&self) -> String {
        let findings = |keep: fn(&Reported) -> bool| {
            let rows = self
                .findings
                .iter()
                .filter(|one| keep(one))
                .map(Self::finding_row);
            table(&["No.", "Finding", "Status", "Confidence", "Records"], rows)
        };
        let iocs = self.iocs().into_iter().map(|(ioc, one)| {
            let standing = one.assessed.confidence.standing.to_string();
            vec![
                ioc.kind.to_string(),
                inline(&ioc.value),
                standing,
                one.record_ids(),
            ]
        });
        let techniques = self.techniques().into_iter().map(|(id, findings)| {
            let name = Catalogue::bundled()
                .get(id)
                .map(|known| inline(&known.name));
            let records: Vec<_> = findings.iter().map(|one| one.record_ids()).collect();
            vec![name.unwrap_or_default(), id.to_owned(), records.join(", ")]
        });
        let coverage = self
            .coverage()
            .into_iter()
            .map(|(tactic, ids)| vec![tactic.to_owned(), ids.join(", ")]);
        let timeline = self.timeline().into_iter().map(|(cited, one)| {
            let time = cited.time.unwrap_or_default().to_string();
            vec![
                time,
                one.id.clone(),
                cited.artifact.to_string(),
                cited.id.clone(),
            ]
        });
        let audit = self.executions.iter().map(|run| {
            let (path, input) = (inline(&run.path), run.input_sha256.short());
            vec![
                run.id.clone(),
                run.tool.clone(),
                path,
                input,
                run.total.to_string(),
                run.tool_version.clone(),
            ]
        });
        let limitations = self.all_limitations().into_iter();
        let limitations = Vec::from_iter(limitations.map(|line| format!("- {}", inline(&line))));
        let sections = [
            (
                "Findings",
                findings(|one| one.is_asserted && !one.assessed.finding.benign),
            ),
            (
                "IOCs",
                table(&["Type", "Value", "Confidence", "Evidence"], iocs),
            ),
            (
                "ATT&CK",
                table(&["Technique", "ID", "Evidence"], techniques),
            ),
            ("Coverage by tactic", table(&["Tactic", "Seen"], coverage)),
            (
                "Cleared",
                findings(|one| one.is_asserted && one.assessed.finding.benign),
            ),
            ("Not established", findings(|one| !one.is_asserted)),
            (
                "Timeline",
                table(&["Time (UTC)", "Finding", "Artifact", "Record"], timeline),
            ),
            ("Contradictions", self.contradiction_table()),
            ("Limitations", limitations.join("\n")),
            (
                "Audit trail",
                table(
                    &[
                        "Execution",
                        "Tool",
                        "Input",
                        "Input digest",
                        "Records",
                        "Version",
                    ],
                    audit,
                ),
            ),
        ];
        let sections = sections.map(|(heading, body)| format!("## {heading}\n\n{body}\n"));
        let (verdict, summary) = (self.verdict_line(), inline(&self.summary));
        format!(
            "# Investigation report\n\n{verdict}\n\n{summary}\n\n{}",
            sections.join("\n")
        )
    }
}
