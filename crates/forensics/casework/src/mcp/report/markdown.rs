//! The report as Markdown, for an examiner and in a form that the scorer reads. A section with
//! nothing to say is left out.

use evidence::indicators::attack::Catalogue;
use jiff::Timestamp;
use pack::Verdict;

use super::shown::shortened;
use super::{Report, Reported, Shown, Source};
use crate::findings::Standing;

/// The most rows of a table whose whole is in the JSON report.
const LISTED: usize = 25;
const LISTED_SOURCES: usize = 300;
const COMMAND_BYTES: usize = 240;

/// A character that would break a line, drive a terminal or reverse the text, made harmless.
fn visible(character: char) -> String {
    match character {
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => character.escape_unicode().to_string(),
        _ if character.is_control() => " ".to_owned(),
        _ => character.to_string(),
    }
}

/// Text from an agent or from evidence, on one line and with no markup of its own.
fn inline(text: &str) -> String {
    let mut safe = String::new();
    let mut characters = text.trim().chars().peekable();
    let mut is_in_word = false;
    while let Some(character) = characters.next() {
        let escapes_next = characters.peek().is_none_or(char::is_ascii_punctuation);
        let starts_block = safe.is_empty() && "#>-+=~".contains(character);
        let starts_emphasis = character == '_' && !is_in_word;
        if "|<[`*&".contains(character)
            || starts_block
            || starts_emphasis
            || (character == '\\' && escapes_next)
        {
            safe.push('\\');
        }
        safe.push_str(&visible(character));
        is_in_word = character.is_alphanumeric();
    }
    safe
}

/// A sentence of ours, in which backticks mark commands and all else may come from the evidence.
fn sentence(text: &str) -> String {
    static COMMAND: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"\\`([A-Za-z0-9 _-]+)\\`").expect("the pattern is valid")
    });
    COMMAND.replace_all(&inline(text), "`$1`").into_owned()
}

/// A block that no text inside it can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
    let lines = text
        .lines()
        .map(|line| String::from_iter(line.chars().map(visible)));
    format!("{fence}text\n{}\n{fence}", Vec::from_iter(lines).join("\n"))
}

/// Empty if there are no rows. A column that is empty in every row is left out.
fn table(columns: &[&str], rows: impl IntoIterator<Item = Vec<String>>, most: usize) -> String {
    let mut rows = rows.into_iter();
    let mut listed = Vec::from_iter(rows.by_ref().take(most));
    if listed.is_empty() {
        return String::new();
    }
    let is_used = Vec::from_iter(
        (0..columns.len()).map(|place| listed.iter().any(|row| !row[place].is_empty())),
    );
    listed.insert(0, columns.iter().map(ToString::to_string).collect());
    for row in &mut listed {
        let mut used = is_used.iter();
        row.retain(|_| used.next() == Some(&true));
    }
    let table = suite::markdown::table(&listed);
    match rows.count() {
        0 => table.trim_end().to_owned(),
        unlisted => format!("{table}\n{unlisted} more are in the JSON report."),
    }
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

fn time(time: Option<Timestamp>) -> String {
    time.map_or(String::new(), |time| {
        time.strftime("%Y-%m-%d %H:%M:%S").to_string()
    })
}

fn cell(text: &Option<String>) -> String {
    inline(&shortened(
        text.as_deref().unwrap_or_default(),
        COMMAND_BYTES,
    ))
}

const SHOWN: [&str; 6] = [
    "Time (UTC)",
    "Host",
    "User",
    "Command line",
    "File",
    "Record",
];

impl Shown {
    fn row(&self) -> Vec<String> {
        let cited = &self.citation;
        vec![
            time(self.time()),
            cell(&self.host),
            cell(&self.user),
            cell(&self.command_line),
            inline(&cited.source),
            format!("{} ({})", cited.id, cited.artifact),
        ]
    }
}

impl Reported {
    fn record_ids(&self) -> String {
        let records = &self.assessed.finding.records;
        inline(&records[..records.len().min(3)].join(", "))
    }

    /// The cells with which it starts in a list.
    fn row(&self) -> Vec<String> {
        let events = self
            .matched
            .as_ref()
            .map(|matched| matched.events.to_string());
        vec![
            self.id.clone(),
            self.level().unwrap_or_default().to_owned(),
            inline(&self.assessed.finding.title),
            events.unwrap_or_default(),
        ]
    }

    fn hosts(&self) -> String {
        let hosts = Vec::from_iter(self.matched.iter().flat_map(|matched| &matched.hosts));
        let named = Vec::from_iter(hosts.iter().take(3).map(|host| inline(host))).join(", ");
        match hosts.len() {
            0..=3 => named,
            all => format!("{named} and {} more", all - 3),
        }
    }

    fn section(&self) -> String {
        let (finding, confidence) = (&self.assessed.finding, self.assessed.confidence.percent);
        // What follows a bracket does not change how the scorer reads a section.
        let heading = format!(
            "### {} ({}) {}",
            self.id,
            self.level().unwrap_or("finding"),
            inline(&finding.title)
        );
        let mut notes = vec![format!(
            "Status: {}. Confidence: {confidence} of 100.",
            inline(&self.status)
        )];
        if let Some(matched) = &self.matched {
            let span = match (time(matched.first), time(matched.last)) {
                (first, _) if first.is_empty() => first,
                (first, last) if first == last => format!(", at {first}"),
                (first, last) => format!(", from {first} to {last}"),
            };
            notes.push(format!("Matching events: {}{span}.", matched.events));
            notes.extend(
                matched
                    .detects
                    .iter()
                    .map(|text| format!("The rule says: {}", inline(text))),
            );
            let causes = inline(&matched.false_positives.join("; "));
            notes.extend((!causes.is_empty()).then(|| format!("Rule out: {causes}")));
            notes.extend(
                matched
                    .rule_id
                    .iter()
                    .map(|id| format!("Rule id: {}", inline(id))),
            );
        }
        let quoted = self
            .shown
            .iter()
            .find_map(|one| Some((&one.citation.id, one.quote.as_ref()?)));
        paragraphs([
            heading,
            inline(&finding.description),
            table(&SHOWN, self.shown.iter().map(Shown::row), LISTED),
            quoted.map_or(String::new(), |(id, quote)| {
                format!("Record {id} reads:\n\n{}", fenced(quote))
            }),
            Vec::from_iter(notes.iter().map(|note| format!("- {note}"))).join("\n"),
        ])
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

    /// The findings that `keep` picks, the gravest first.
    fn ranked(&self, keep: impl Fn(&Reported) -> bool) -> Vec<&Reported> {
        let mut kept = Vec::from_iter(self.findings.iter().filter(|one| keep(one)));
        kept.sort_by_key(|one| std::cmp::Reverse(crate::findings::level_rank(one.level())));
        kept
    }

    fn accusation_sections(&self) -> String {
        let findings = self.ranked(Reported::accuses);
        let rows = findings.iter().filter(|_| findings.len() > 1).map(|one| {
            let first = one.matched.as_ref().and_then(|matched| matched.first);
            [one.row(), vec![one.hosts(), time(first)]].concat()
        });
        let overview = table(
            &["No.", "Level", "Finding", "Events", "Hosts", "First (UTC)"],
            rows,
            usize::MAX,
        );
        paragraphs(
            [overview]
                .into_iter()
                .chain(findings.iter().map(|one| one.section())),
        )
    }

    /// One row for each finding, with its first record.
    fn list(&self, keep: impl Fn(&Reported) -> bool) -> String {
        let rows = self.ranked(keep).into_iter().map(|one| {
            let first = one
                .shown
                .first()
                .map_or(vec![String::new(); SHOWN.len()], Shown::row);
            let note = one
                .matched
                .is_none()
                .then(|| inline(&one.assessed.finding.description));
            [
                one.row(),
                first,
                vec![note.unwrap_or_default(), inline(&one.status)],
            ]
            .concat()
        });
        let columns = [
            &["No.", "Level", "Finding", "Events"][..],
            &SHOWN,
            &["Note", "Status"],
        ]
        .concat();
        table(&columns, rows, usize::MAX)
    }

    /// The scorer takes a report without these sections to claim whatever it mentions.
    fn claim_sections(&self) -> Vec<(&'static str, String)> {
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
            let known = Catalogue::bundled().get(id);
            let tactics = known.map(|known| known.tactics.join(", "));
            let numbers = Vec::from_iter(findings.iter().map(|one| one.id.as_str()));
            vec![
                known.map(|known| inline(&known.name)).unwrap_or_default(),
                id.to_owned(),
                tactics.unwrap_or_default(),
                format!("{} ({})", numbers.join(", "), findings[0].record_ids()),
            ]
        });
        let iocs = table(
            &["Type", "Value", "Confidence", "Evidence"],
            iocs,
            usize::MAX,
        );
        let techniques = table(
            &["Technique", "ID", "Tactics", "Evidence"],
            techniques,
            usize::MAX,
        );
        let or = |table: String, instead: &str| {
            if table.is_empty() {
                instead.to_owned()
            } else {
                table
            }
        };
        if iocs.is_empty() && techniques.is_empty() {
            return vec![(
                "Indicators and techniques",
                "No indicators or techniques are claimed.".to_owned(),
            )];
        }
        vec![
            ("IOCs", or(iocs, "No indicators are claimed.")),
            ("ATT&CK", or(techniques, "No technique is claimed.")),
        ]
    }

    fn source_tables(&self) -> String {
        let name = |source: &Source| inline(&source.name);
        let unread = self.sources.iter().filter_map(|source| {
            let gap = source.gap.as_ref()?;
            let read = source
                .parser
                .as_ref()
                .map(|parser| format!("{} by {}", source.records, inline(parser)));
            Some(vec![
                name(source),
                read.unwrap_or("nothing".to_owned()),
                sentence(&gap.reason),
                sentence(&gap.remedy),
            ])
        });
        let whole = self.sources.iter().filter(|source| source.gap.is_none());
        let count = whole.clone().count();
        let read = whole.map(|source| {
            vec![
                name(source),
                cell(&source.parser),
                source.records.to_string(),
            ]
        });
        let lead = format!("Files read in full: {count} of {}.", self.sources.len());
        paragraphs([
            if self.sources.is_empty() {
                String::new()
            } else {
                lead
            },
            table(
                &["Not read in full", "Read", "Reason", "Remedy"],
                unread,
                LISTED_SOURCES,
            ),
            table(&["Read in full", "Parser", "Records"], read, LISTED_SOURCES),
        ])
    }

    pub fn markdown(&self) -> String {
        let mut seen = std::collections::BTreeSet::new();
        let firsts = self
            .timeline()
            .into_iter()
            .filter(|(_, one)| seen.insert(&one.id));
        let moments = Vec::from_iter(firsts.map(|(shown, one)| {
            let what = format!("{} {}", one.id, inline(&one.assessed.finding.title));
            vec![
                time(shown.time()),
                cell(&shown.host),
                what,
                shown.citation.id.clone(),
            ]
        }));
        let most = if moments.len() > 1 { usize::MAX } else { 0 };
        let contradictions = self.contradictions.iter().map(|one| {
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
        let audit = table(
            &[
                "Execution",
                "Tool",
                "Input",
                "Input digest",
                "Records",
                "Version",
            ],
            audit,
            usize::MAX,
        );
        let limitations = Vec::from_iter(
            self.all_limitations()
                .iter()
                .map(|line| format!("- {}", sentence(line))),
        );

        let (head, foot) = match &self.opening {
            Some(opening) => (
                vec![
                    format!("# {}", inline(&opening.title)),
                    inline(&opening.byline),
                    format!("**{}.** {}", opening.conclusion, sentence(&self.summary)),
                    format!("**Next step.** {}", sentence(&opening.next_step)),
                ],
                format!("In the terms of an answer key:\n\n{}", self.verdict_line()),
            ),
            None => (
                vec![
                    "# Investigation report".to_owned(),
                    self.verdict_line(),
                    inline(&self.summary),
                ],
                String::new(),
            ),
        };
        let mut sections = vec![
            ("Findings", self.accusation_sections()),
            ("Not established", self.list(|one| !one.is_asserted)),
            (
                "Benign activity",
                self.list(|one| one.is_asserted && !one.accuses()),
            ),
            (
                "Timeline",
                table(&["Time (UTC)", "Host", "Finding", "Record"], moments, most),
            ),
        ];
        sections.extend(self.claim_sections());
        sections.extend([
            (
                "Contradictions",
                table(
                    &["Severity", "Detector", "Why", "Records"],
                    contradictions,
                    LISTED,
                ),
            ),
            ("Evidence", self.source_tables()),
            ("Limitations", limitations.join("\n")),
            ("Audit trail", paragraphs([audit, foot])),
        ]);
        let sections = sections.into_iter().filter(|(_, body)| !body.is_empty());
        let sections = sections.map(|(heading, body)| format!("## {heading}\n\n{body}"));
        paragraphs(head.into_iter().chain(sections)) + "\n"
    }
}
