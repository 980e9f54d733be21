//! The records that the tools have stored: found again by id, and set against findings.

use std::collections::HashSet;

use crate::findings::{Class, Finding, Record, RecordId, Refusal};
use anyhow::Result;
use evidence::Needles;
use evidence::indicators::Ioc;
use serde_json::Value;
use suite::Digest;

use crate::mcp::report::Shown;
use crate::mcp::spool::Spool;
use crate::mcp::{Assessed, Citation, Toolbox, observe};

const MAX_CITED: usize = 200;

impl Toolbox {
    /// The records of an execution and their number, unless they have changed since it was signed.
    fn spool(&mut self, execution: &str) -> Option<(Spool, u64)> {
        let out = self.bounds.out().to_owned();
        let execution = self.intact(execution)?;
        Some((Spool::of(&out, execution), execution.total))
    }

    /// The stored record with this id, if there is one.
    pub fn record(&mut self, id: &str) -> Result<Option<Value>> {
        let Some(RecordId { execution, index }) = RecordId::parse(id) else {
            return Ok(None);
        };
        let Some((spool, _)) = self.spool(execution).filter(|(_, total)| index < *total) else {
            return Ok(None);
        };
        let record: Value = serde_json::from_str(&spool.line(index)?)?;
        Ok((record["id"] == id).then_some(record))
    }

    /// The records that a finding cites, as a report shows them. It quotes the first few.
    pub fn shown(&mut self, assessed: &Assessed, quoted: usize) -> Result<Vec<Shown>> {
        let show = |(place, cited): (usize, &Citation)| {
            let record = self.record(&cited.id)?.unwrap_or_default();
            Ok(Shown::new(cited.clone(), &record, place < quoted))
        };
        assessed.citations.iter().enumerate().map(show).collect()
    }

    /// Hands over every stored record of one execution.
    pub fn each_record(
        &mut self,
        execution: &str,
        mut visit: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let Some((spool, _)) = self.spool(execution) else {
            return Ok(());
        };
        let mut lines = spool.lines_from(0)?;
        lines.try_for_each(|line| visit(serde_json::from_str(&line?)?))
    }

    /// What the rules need of the records that the tools have made. Strings, traffic and timeline
    /// rows come by the million and no detector reads them, so they are held only if cited.
    pub fn observed<'a>(
        &mut self,
        findings: impl IntoIterator<Item = &'a Finding>,
    ) -> Result<Vec<Record>> {
        let cited: HashSet<_> = (findings.into_iter())
            .flat_map(|finding| &finding.records)
            .collect();
        let needed = |_, line: &str| {
            let record = observe::record(line)?;
            let is_bulk = matches!(record.class, Class::Text | Class::Network | Class::Timeline);
            let is_needed = !is_bulk || record.event_id.is_some() || cited.contains(&record.id);
            Ok(is_needed.then_some(record))
        };
        let mut records = Vec::new();
        for id in Vec::from_iter(self.executions().iter().map(|run| run.id.clone())) {
            if let Some((spool, _)) = self.spool(&id) {
                spool.select(needed, &mut records)?;
            }
        }
        Ok(records)
    }

    /// Holds a finding to the rules of evidence, without recording it. No refusal means it stands.
    pub fn examine(&mut self, mut finding: Finding) -> Result<(Assessed, Vec<Refusal>)> {
        let mut faults = Vec::new();
        if finding.records.len().max(finding.iocs.len()) > MAX_CITED {
            faults.push(Refusal::TooLarge(MAX_CITED));
            finding.records.truncate(MAX_CITED);
            finding.iocs.truncate(MAX_CITED);
        }
        finding.iocs.retain_mut(|ioc| {
            let parsed = Ioc::parse(ioc.kind, &ioc.value);
            faults.extend(
                parsed
                    .is_none()
                    .then(|| Refusal::MalformedIndicator(ioc.clone())),
            );
            parsed.map(|parsed| *ioc = parsed).is_some()
        });
        let (mut cited, mut citations, mut seen) = (Vec::new(), Vec::new(), String::new());
        for id in &finding.records {
            let Some(mut json) = self.record(id)? else {
                continue;
            };
            let record = observe::record(&json.to_string())?;
            // What the caller itself wrote, a rule or a value to look up, grounds nothing.
            (json["id"], json["rule"]) = (Value::Null, Value::Null);
            if let Some(members) = json.as_object_mut() {
                members.retain(|_, member| !member.is_null());
            }
            if record.class != Class::ThreatIntel {
                seen.push_str(&json.to_string());
            }
            citations.push(Citation {
                id: id.clone(),
                artifact: record.class,
                source: record.source.clone(),
                time: record.time,
                identity: Digest::of_json(&json).short(),
            });
            cited.push(record);
        }
        let mut refusals = [faults, crate::findings::refusals(&finding, &cited)].concat();
        let places = Needles::new(&finding.iocs).find(seen.as_bytes());
        let absent = finding
            .iocs
            .iter()
            .zip(places)
            .filter(|(_, place)| place.is_none());
        refusals.extend(absent.map(|(ioc, _)| Refusal::UngroundedIndicator(ioc.clone())));
        finding.technique = finding.current_technique();
        let confidence = crate::findings::confidence(&finding, &cited);
        Ok((
            Assessed {
                finding,
                confidence,
                citations,
            },
            refusals,
        ))
    }
}
