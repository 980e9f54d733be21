//! The forensic values that a rewriter may neither see nor write.

mod names;
mod stock;

use std::path::{Path, PathBuf};

use anyhow::Result;
use evidence::Format;
use evidence::indicators::{Ioc, IocType};
use rewriter::leaks::stock::is_ordinary;
use rewriter::leaks::{Hit, Masks, Needle, needle};
use suite::Suite;

use crate::{KeyIoc, ReportKey};
use stock::{is_stock, without_drive};

const EVIDENCE_ENDINGS: [&str; 13] = [
    "aff4", "dd", "dmp", "e01", "evtx", "hve", "lime", "mem", "pcap", "pcapng", "pf", "vmdk",
    "vmem",
];

pub(crate) struct Indicators;

impl Masks for Indicators {
    fn expected(&self, suite: &Suite) -> Vec<Needle> {
        wanted_iocs(suite)
    }

    fn others(&self, suite: &Suite) -> Vec<Needle> {
        other_iocs(suite)
    }

    fn names(&self, evidence: &[PathBuf]) -> Result<Vec<Needle>> {
        names::gather(evidence)
    }

    fn addresses(&self, added: &str, evidence: &[PathBuf], instructions: &str) -> Result<Vec<Hit>> {
        names::addresses(added, evidence, instructions)
    }

    fn evidence_format(&self, path: &Path, content: &[u8]) -> Option<&'static str> {
        let size = content.len() as u64;
        let ending = path.extension().unwrap_or_default();
        let head = &content[..content.len().min(8192)];
        match Format::detect(&path.to_string_lossy(), size, head) {
            // Office documents and Java libraries are zip files.
            Format::Container if !head.starts_with(b"PK") => Some("an image or archive"),
            Format::Container
            | Format::Text
            | Format::Binary
            | Format::Json
            | Format::JsonLines => {
                (EVIDENCE_ENDINGS.into_iter()).find(|known| ending.eq_ignore_ascii_case(known))
            }
            format => Some(format.name()),
        }
    }
}

/// The IOCs that a report should claim.
fn wanted_iocs(suite: &Suite) -> Vec<Needle> {
    let listed = suite
        .cases
        .iter()
        .flat_map(|case| ReportKey::of(&case.key).iocs.unwrap_or_default());
    let mut needles = Vec::new();
    for listed in listed {
        needles.extend(spellings(&listed));
        let part = telling_part(&listed.ioc().normal()).filter(|part| !is_stock(part));
        needles.extend(part.map(|part| needle(part.value, part.kind.name())));
    }
    needles
}

/// The IOCs that a report may claim, or must not.
fn other_iocs(suite: &Suite) -> Vec<Needle> {
    let keys = suite.cases.iter().map(|case| ReportKey::of(&case.key));
    (keys
        .flat_map(|key| key.allowed.into_iter().chain(key.benign))
        .flat_map(|it| spellings(&it)))
    .collect()
}

fn spellings(listed: &KeyIoc) -> Vec<Needle> {
    let ioc = listed.ioc();
    if is_stock(&ioc) {
        return Vec::new();
    }
    let normal = ioc.normal().value;
    let mut values = Vec::from_iter(ioc.unqualified().map(|bare| bare.value));
    match ioc.kind {
        IocType::Path => values.push(without_drive(&normal).to_owned()),
        IocType::Url => values.extend(normal.split_once("://").map(|(_, rest)| rest.to_owned())),
        IocType::Host => values.extend(normal.split_once('.').map(|(name, _)| name.to_owned())),
        IocType::Mac => values.extend(["-", ":", ""].map(|mark| normal.replace([':', '-'], mark))),
        _ => {}
    }
    // A hash is derived from a file, whose name gives nothing away.
    values.extend(
        listed
            .derived_from
            .clone()
            .filter(|_| ioc.kind != IocType::Hash),
    );
    values.retain(|value| !is_ordinary(value));
    values.extend([ioc.value, normal]);
    values
        .into_iter()
        .map(|value| needle(value, listed.kind.name()))
        .collect()
}

/// A path's file name, or a URL's host.
fn telling_part(ioc: &Ioc) -> Option<Ioc> {
    match ioc.kind {
        IocType::Path => {
            let name = evidence::indicators::file_name(&ioc.value);
            name.contains('.').then(|| Ioc::new(IocType::Path, name))
        }
        IocType::Url => ioc.url_host(),
        _ => None,
    }
}
