//! The seven detectors, which find records that disagree with each other or with a finding.

use std::collections::{BTreeMap, BTreeSet};

use evidence::indicators::attack::Catalogue;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::findings::{Class, Fact, Finding, Record, hunt, wording};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Pattern {
    TimestampParadox,
    ExecutionOverclaim,
    GhostProcess,
    TimelineGap,
    AttributionMismatch,
    AntiForensicIndicator,
    PhantomArtifact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Severity {
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Contradiction {
    pub pattern: Pattern,
    pub severity: Severity,
    pub explanation: String,
    /// The file or program that it concerns.
    pub subject: Option<String>,
    pub records: Vec<String>,
    /// The title of the finding that it concerns.
    pub finding: Option<String>,
}

impl Contradiction {
    fn among(pattern: Pattern, severity: Severity, records: &[&Record], why: String) -> Self {
        Self {
            pattern,
            severity,
            explanation: why,
            subject: records.first().and_then(|record| record.name()),
            records: records.iter().map(|record| record.id.clone()).collect(),
            finding: None,
        }
    }

    fn against(mut self, finding: &Finding) -> Self {
        self.finding = Some(finding.title.clone());
        self
    }
}

/// Every contradiction once, the gravest first.
pub fn contradictions(records: &[Record], findings: &[Finding]) -> Vec<Contradiction> {
    let mut all = [
        timestamp_paradoxes(records),
        ghost_processes(records),
        timeline_gaps(records),
        attribution_mismatches(records),
        records.iter().filter_map(anti_forensics).collect(),
        unsupported_findings(records, findings),
    ]
    .concat();
    all.sort_by(|one, other| other.severity.cmp(&one.severity).then(one.cmp(other)));
    // Two tools can return the same event under two ids.
    all.dedup_by(|one, other| {
        (&one.explanation, &one.finding) == (&other.explanation, &other.finding)
    });
    all
}

fn of_class(records: &[Record], class: Class) -> impl Iterator<Item = &Record> {
    records.iter().filter(move |record| record.class == class)
}

/// A program ran before its file was created. `$SI` created after modified is not one: any copied
/// file has that.
fn timestamp_paradoxes(records: &[Record]) -> Vec<Contradiction> {
    const SLACK: SignedDuration = SignedDuration::from_secs(5);
    let mut created: BTreeMap<String, (Timestamp, &Record)> = BTreeMap::new();
    for entry in of_class(records, Class::Mft) {
        if let Some((path, time)) = entry
            .volume_path()
            .zip(entry.times.and_then(|times| times.fn_created))
        {
            let earliest = created.entry(path).or_insert((time, entry));
            if time < earliest.0 {
                *earliest = (time, entry);
            }
        }
    }
    let runs = records
        .iter()
        .filter(|one| one.class.proves(Fact::Execution));
    runs.filter_map(|run| {
        let (time, (born, entry)) = (run.time?, created.get(&run.volume_path()?)?);
        (born.duration_since(time) > SLACK).then(|| {
            let why = format!(
                "{} has {} running before its $FN creation time, {born}: the file was replaced, or a clock or a time was changed",
                run.class,
                run.name().unwrap_or_default()
            );
            Contradiction::among(Pattern::TimestampParadox, Severity::High, &[entry, run], why)
        })
    })
    .collect()
}

/// A process in memory left no trace on disk. That says nothing until a disk has been examined.
fn ghost_processes(records: &[Record]) -> Vec<Contradiction> {
    const FILELESS: [&str; 7] = [
        "system",
        "idle",
        "registry",
        "secure system",
        "memcompression",
        "memory compres",
        "smss.exe",
    ];
    let is_inventory = |record: &Record| record.class.is_inventory();
    if !records.iter().any(is_inventory) {
        return Vec::new();
    }
    let traced: BTreeSet<String> = records
        .iter()
        .filter(|record| is_inventory(record) || record.event_id.is_some())
        .filter_map(Record::short_name)
        .collect();
    of_class(records, Class::ProcessMemory)
        .filter_map(|record| {
            let (name, process) = (record.short_name()?, record.process.as_ref()?);
            if traced.contains(&name) || FILELESS.contains(&name.as_str()) {
                return None;
            }
            let severity = if hunt::is_hidden(record) {
                Severity::Critical
            } else {
                Severity::High
            };
            let why = format!(
                "{name} (PID {}) is in memory, and in none of the disk artifacts and logs that were read",
                process.pid
            );
            Some(Contradiction::among(Pattern::GhostProcess, severity, &[record], why))
        })
        .collect()
}

/// All event logs of a host were silent for hours.
fn timeline_gaps(records: &[Record]) -> Vec<Contradiction> {
    let mut hosts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for record in records.iter().filter(|record| record.event_id.is_some()) {
        let name = record
            .host
            .as_deref()
            .and_then(|host| host.split('.').next());
        hosts
            .entry(name.map(str::to_lowercase))
            .or_default()
            .push(record);
    }
    hosts.into_values().flat_map(silences).collect()
}

fn silences(records: Vec<&Record>) -> Vec<Contradiction> {
    const GAP: SignedDuration = SignedDuration::from_hours(6);
    const NEAR: SignedDuration = SignedDuration::from_hours(1);
    let mut events: Vec<(Timestamp, &Record)> = records
        .into_iter()
        .filter_map(|record| Some((record.time?, record)))
        // A record that was never written has the time zero, which is in 1601.
        .filter(|(time, _)| *time > Timestamp::UNIX_EPOCH)
        .collect();
    events.sort_by_key(|(time, _)| *time);
    let cleared: Vec<Timestamp> = events
        .iter()
        .filter(|(_, record)| record.class == Class::LogCleared)
        .map(|(time, _)| *time)
        .collect();
    let is_near_clearing = |time: Timestamp| {
        let next = cleared.partition_point(|clearing| time.duration_since(*clearing) > NEAR);
        (cleared.get(next)).is_some_and(|clearing| clearing.duration_since(time) <= NEAR)
    };
    let gap = |pair: &[(Timestamp, &Record)]| {
        let ((start, before), (end, after)) = (pair[0], pair[1]);
        if end.duration_since(start) <= GAP {
            return None;
        }
        // Clearing erases what came before it, so its own event often ends the gap.
        let (severity, cause) = if is_near_clearing(start) || is_near_clearing(end) {
            (Severity::High, "a log was cleared within an hour of it")
        } else {
            (Severity::Medium, "the host may have been off")
        };
        let why = format!("no event between {start} and {end}; {cause}");
        let gap = Contradiction::among(Pattern::TimelineGap, severity, &[before, after], why);
        Some(Contradiction {
            subject: None,
            ..gap
        })
    };
    events.windows(2).filter_map(gap).collect()
}

/// Amcache remembers another file than the one that is there now.
fn attribution_mismatches(records: &[Record]) -> Vec<Contradiction> {
    let mut remembered: BTreeMap<String, Vec<&Record>> = BTreeMap::new();
    for entry in of_class(records, Class::Amcache).filter(|entry| entry.sha1.is_some()) {
        let name = entry.name().unwrap_or_default();
        remembered.entry(name).or_default().push(entry);
    }
    let mismatch = |file: &Record| {
        let (name, sha1) = (file.name()?, file.sha1.as_ref()?);
        let path = file.volume_path().unwrap_or_default();
        // A collection keeps a file under a folder of its own, or under no folder at all.
        let is_same_file = |entry: &&Record| {
            let known = entry.volume_path().unwrap_or_default();
            path.ends_with(&known) || known.ends_with(&path)
        };
        let entries: Vec<_> = remembered
            .get(&name)?
            .iter()
            .copied()
            .filter(is_same_file)
            .collect();
        let mut hashes = entries.iter().filter_map(|entry| entry.sha1.as_ref());
        if hashes.any(|known| known.eq_ignore_ascii_case(sha1)) {
            return None;
        }
        let why = format!("the SHA-1 of {name} is not the one that Amcache recorded");
        let pair = [file, entries.first()?];
        Some(Contradiction::among(
            Pattern::AttributionMismatch,
            Severity::High,
            &pair,
            why,
        ))
    };
    of_class(records, Class::FileHash)
        .filter_map(mismatch)
        .collect()
}

/// Whether the file lies where installers put files, which they backdate by the thousand.
fn is_installed(record: &Record) -> bool {
    let path = record.volume_path().unwrap_or_default();
    let folders = [r"\windows\", r"\program files", r"\programdata\microsoft\"];
    folders.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(r"\windows\temp\")
}

fn anti_forensics(record: &Record) -> Option<Contradiction> {
    const WIPERS: [&str; 9] = [
        "timestomp",
        "logcleaner",
        "ccleaner",
        "sdelete",
        "eraser",
        "bleachbit",
        "bcwipe",
        "evidence-eliminator",
        "privazer",
    ];
    // Windows ships these, and its own installers run them.
    const DUAL_USE: [&str; 2] = ["wevtutil", "cipher"];
    let name = record.name().unwrap_or_default();
    let program = name.trim_end_matches(".exe").trim_end_matches("64");
    let ran = record.class.proves(Fact::Execution);
    let (severity, why) = if record.class == Class::LogCleared {
        let time = record.time.map(|time| format!(" at {time}"));
        (
            Severity::High,
            format!("a log was cleared{}", time.unwrap_or_default()),
        )
    } else if record.times.is_some_and(|times| times.looks_stomped()) {
        let why = "has a $SI creation time that is a whole second and earlier than its $FN time";
        (Severity::High, format!("{name} {why}"))
    } else if record.times.is_some_and(|times| times.is_backdated()) && !is_installed(record) {
        (
            Severity::Medium,
            format!("{name} has a $SI creation time earlier than its $FN time"),
        )
    } else if ran && WIPERS.contains(&program) {
        (
            Severity::Critical,
            format!("{name}, which destroys traces, ran"),
        )
    } else if ran && DUAL_USE.contains(&program) {
        (
            Severity::Medium,
            format!("{name}, which can destroy traces, ran"),
        )
    } else {
        return None;
    };
    Some(Contradiction::among(
        Pattern::AntiForensicIndicator,
        severity,
        &[record],
        why,
    ))
}

/// Whether the finding's words or tactic need a program to have run, while all that it cites is of
/// a kind that cannot show one.
pub(crate) fn overclaims_execution(finding: &Finding, cited: &[Record]) -> bool {
    const NEED_A_RUN: [&str; 5] = [
        "execution",
        "lateral-movement",
        "credential-access",
        "exfiltration",
        "privilege-escalation",
    ];
    let technique = finding.current_technique();
    let technique = technique.and_then(|id| Catalogue::bundled().get(&id));
    let tactic_needs_a_run = finding.claim != Fact::Persistence
        && technique.is_some_and(|technique| {
            let mut tactics = technique.tactics.iter();
            tactics.any(|tactic| NEED_A_RUN.iter().any(|name| name == tactic))
        });
    let needs_a_run = finding.fact() == Fact::Execution
        || tactic_needs_a_run
        || wording::says_it_ran(&finding.title)
        || wording::says_it_ran(&finding.description);
    needs_a_run
        && cited
            .iter()
            .all(|one| one.class.cannot_prove(Fact::Execution))
}

/// The two detectors that judge findings: phantom artifacts and overclaimed execution.
fn unsupported_findings(records: &[Record], findings: &[Finding]) -> Vec<Contradiction> {
    let by_id: BTreeMap<&String, &Record> = records.iter().map(|one| (&one.id, one)).collect();
    let judge = |finding: &Finding| {
        let phantom = |severity, why| {
            Some(
                Contradiction::among(Pattern::PhantomArtifact, severity, &[], why).against(finding),
            )
        };
        if finding.records.is_empty() {
            return phantom(Severity::High, "the finding cites no record".to_owned());
        }
        if let Some(id) = finding.records.iter().find(|id| !by_id.contains_key(id)) {
            return phantom(
                Severity::Critical,
                format!("no tool's output holds the record {id}"),
            );
        }
        let cited: Vec<&Record> = finding.records.iter().map(|id| by_id[id]).collect();
        let owned: Vec<Record> = cited.iter().copied().cloned().collect();
        overclaims_execution(finding, &owned).then(|| {
            let why = "the finding needs a program to have run, and its records cannot prove that";
            let (pattern, severity) = (Pattern::ExecutionOverclaim, Severity::Critical);
            Contradiction::among(pattern, severity, &cited, why.to_owned()).against(finding)
        })
    };
    findings.iter().filter_map(judge).collect()
}
