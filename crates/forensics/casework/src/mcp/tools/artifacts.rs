//! The parsers that run in this process: event logs, Prefetch, the MFT, hives and captures.

use std::collections::BTreeMap;

use crate::findings::Class;
use anyhow::{Result, ensure};
use evidence::{Event, Format, amcache, mft, pcap, prefetch, registry, shimcache};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Reader};
use crate::mcp::observe;
use crate::mcp::page::Page;
use crate::mcp::spool::Sink;

/// An event as a record.
#[derive(Serialize)]
pub struct EventRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    event_id: Option<u32>,
    #[serde(flatten)]
    event: &'a Event,
}

impl<'a> EventRecord<'a> {
    pub fn of(event: &'a Event) -> Self {
        let event_id = observe::event_id(event);
        Self { event_id, event }
    }

    pub fn push(event: &Event, sink: &mut Sink) -> Result<()> {
        sink.push(observe::class_of(event), EventRecord::of(event))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventLogs {
    /// Only events with these ids.
    #[serde(default, skip_serializing)]
    event_ids: Vec<u32>,
}

impl Reader for EventLogs {
    const NAME: &str = "parse_event_logs";
    const DESCRIPTION: &str = "Events of Windows .evtx logs, JSON logs (also of EvtxECmd and Winlogbeat), syslog, auditd, web access logs, plaso CSV and bodyfiles, with a count by event id.";
    const FORMATS: &[Format] = &[
        Format::Evtx,
        Format::JsonLines,
        Format::Json,
        Format::AuthLog,
        Format::AuditLog,
        Format::AccessLog,
        Format::PlasoCsv,
        Format::Bodyfile,
    ];

    fn narrow(&mut self, page: &mut Page) {
        if !self.event_ids.is_empty() {
            page.r#where
                .insert("event_id".to_owned(), self.event_ids.clone().into());
        }
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let mut counts: BTreeMap<u32, u64> = BTreeMap::new();
        let mut span: Option<(Timestamp, Timestamp)> = None;
        for file in &job.input.files {
            // The other parsers say for themselves when a file is not theirs.
            ensure!(
                Self::FORMATS.contains(&file.format),
                "{} is no log: its format is `{}`, which `{}` reads",
                file.name,
                file.format.name(),
                super::tools_for(file.format)[0]
            );
            for event in file.events() {
                let Some(event) = job.sink.keep(event) else {
                    continue;
                };
                if let Some(id) = observe::event_id(&event) {
                    *counts.entry(id).or_default() += 1;
                }
                if let Some(time) = event.time {
                    let (first, last) = span.unwrap_or((time, time));
                    span = Some((first.min(time), last.max(time)));
                }
                EventRecord::push(&event, job.sink)?;
            }
        }
        job.sink.summarise("first", span.map(|span| span.0))?;
        job.sink.summarise("last", span.map(|span| span.1))?;
        job.sink.summarise("event_ids", counts)
    }
}

/// Pushes what a parser finds in each file of the input.
fn each<T: Serialize, I: IntoIterator<Item = Result<T, evidence::Problem>>>(
    job: &mut Job<'_>,
    class: Class,
    parse: impl Fn(&evidence::EvidenceFile) -> I,
    time: impl Fn(&T) -> Option<Timestamp>,
) -> Result<()> {
    for file in &job.input.files {
        for record in parse(file) {
            if let Some(record) = job.sink.keep(record) {
                job.sink.locate(class, &file.name, time(&record), &record)?;
            }
        }
    }
    Ok(())
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prefetch {}

impl Reader for Prefetch {
    const NAME: &str = "parse_prefetch";
    const DESCRIPTION: &str = "Prefetch files (Windows XP to 11): program, run count, run times and loaded files. Proves execution.";
    const FORMATS: &[Format] = &[Format::Prefetch];

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let last_run = |file: &prefetch::Prefetch| file.last_runs.first().copied();
        each(
            job,
            Class::Prefetch,
            |file| [prefetch::parse(file)],
            last_run,
        )
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mft {}

impl Reader for Mft {
    const NAME: &str = "parse_mft";
    const DESCRIPTION: &str = "Entries of an NTFS $MFT, deleted ones too, with $SI against $FN times. `where: {timestomp_signs: si_before_fn}` picks backdated files.";
    const FORMATS: &[Format] = &[Format::Mft];

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        each(job, Class::Mft, mft::entries, |entry| entry.si.modified)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amcache {}

impl Reader for Amcache {
    const NAME: &str = "parse_amcache";
    const DESCRIPTION: &str = "Programs in Amcache.hve, in both its layouts, with their SHA-1. Proves presence, not execution.";
    const FORMATS: &[Format] = &[Format::Hive];

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        each(job, Class::Amcache, amcache::entries, |entry| {
            entry.last_written
        })
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Section {
    Persistence,
    Services,
    Shimcache,
    Keys,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    /// One part only. `keys` gives every key with its values, and is left out by default.
    section: Option<Section>,
}

impl Reader for Registry {
    const NAME: &str = "parse_registry";
    const DESCRIPTION: &str = "Persistence keys, services and ShimCache of a registry hive, or all its keys. ShimCache proves presence, not execution.";
    const FORMATS: &[Format] = &[Format::Hive];

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let wants = |section| self.section.is_none_or(|wanted| wanted == section);
        if self.section == Some(Section::Keys) {
            return each(job, Class::Registry, registry::keys, |key| key.last_written);
        }
        if wants(Section::Persistence) {
            each(job, Class::RegistryRun, registry::persistence, |run| {
                run.last_written
            })?;
        }
        if wants(Section::Services) {
            each(job, Class::RegistryService, registry::services, |one| {
                one.last_written
            })?;
        }
        if wants(Section::Shimcache) {
            each(job, Class::Shimcache, shimcache::entries, |entry| {
                entry.modified
            })?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pcap {}

impl Reader for Pcap {
    const NAME: &str = "parse_pcap";
    const DESCRIPTION: &str = "Flows, DNS, HTTP requests and TLS names of a pcap or pcapng capture, with its totals. `where: {kind: dns}` picks one kind.";
    const FORMATS: &[Format] = &[Format::Pcap];

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        // Traffic has a `time` of its own.
        let [file] = &job.input.files[..] else {
            return each(job, Class::Network, pcap::traffic, |_| None);
        };
        if let Some(mut survey) = job.sink.keep(pcap::Survey::open(file)) {
            for record in &mut survey {
                if let Some(record) = job.sink.keep(record) {
                    job.sink.locate(Class::Network, &file.name, None, &record)?;
                }
            }
            let totals = serde_json::to_value(survey.summary())?;
            job.sink.execution.summary = serde_json::from_value(totals)?;
        }
        Ok(())
    }
}
