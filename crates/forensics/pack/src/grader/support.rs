//! Whether a key agrees with itself, with the catalogue and with its evidence.

use crate::Verdict;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use evidence::indicators::{Ioc, IocType};
use evidence::{At, EvidenceFile, Format, Place};
use suite::Case;

use trace::Trace;

use super::validate::Faults;
use super::{Report, Subject};
use crate::ReportKey;
use crate::grader::facts::Facts;
use crate::grader::grounding::Sources;
use evidence::indicators::attack::Catalogue;
use scorer::Level;

pub fn check(case: &Case, key: &ReportKey, catalogue: &Catalogue, cache: &Path) -> Result<Faults> {
    let expected = key.iocs.as_deref().unwrap_or_default();
    let mut faults = Faults::new();
    for entry in expected {
        if key
            .benign
            .iter()
            .any(|benign| benign.ioc().same(&entry.ioc()))
        {
            faults.push((
                Level::Error,
                format!(
                    "{} is in both `iocs` and `benign`; remove it from one",
                    entry.ioc()
                ),
            ));
        }
    }
    if key.verdict == Some(Verdict::NonMalice) && !expected.is_empty() {
        faults.push((Level::Warning, "the verdict is NON_MALICE and yet the key expects IOCs; move them to `allowed` or `benign`".to_owned()));
    }

    for id in key.technique_ids() {
        let state = match catalogue.get(&catalogue.resolve(id)) {
            None => "unknown to",
            Some(technique) if technique.deprecated => "deprecated in",
            Some(_) => continue,
        };
        let version = catalogue.version();
        faults.push((Level::Warning, format!("{id} is {state} ATT&CK {version}; correct it, or load a newer catalogue with `siftloop attack --load`")));
    }
    if !expected.is_empty() {
        let subject = Subject {
            key,
            catalogue,
            prompt: &case.prompt,
            trace: &Trace::default(),
            report: &Report::default(),
        };
        let facts = Facts::observe(&subject, case.evidence.as_deref(), Some(cache))?;
        faults.extend(unsupported(
            case,
            key,
            &Sources::new(&subject, &facts),
            &facts,
        )?);
    }
    Ok(faults)
}

fn unsupported(case: &Case, key: &ReportKey, sources: &Sources, facts: &Facts) -> Result<Faults> {
    let mut faults = Faults::new();
    for entry in key.iocs.iter().flatten() {
        let (ioc, grounding) = (entry.ioc(), sources.of_key(entry));
        faults.extend(match (grounding.evidence.zip(case.evidence.as_deref()), &facts.container) {
            (Some((place, evidence)), _) => misread(&ioc, &place, evidence)?.map(|message| (Level::Warning, message)),
            (None, Some(container)) => Some((Level::Note, format!("cannot tell whether {ioc} is inside {container}; it counts as held"))),
            // The prompt's own check reports this one.
            (None, None) if grounding.prompt => None,
            (None, None) => Some((Level::Error, match &entry.derived_from {
                Some(source) => format!("{ioc} is derived from `{source}`, which is not in the evidence; correct `derived_from`"),
                None => format!("{ioc} is not in the evidence, so no agent can find it; correct it, or name what it is decoded or hashed from in `derived_from`"),
            })),
        });
    }
    Ok(faults)
}

/// Two slips of real keys: the evidence file's own hash, and a path that was cut at a space.
fn misread(ioc: &Ioc, place: &Place, evidence: &Path) -> Result<Option<String>> {
    let path = if evidence.is_dir() {
        evidence.join(&place.file)
    } else {
        evidence.to_owned()
    };
    Ok(match (ioc.kind, place.at) {
        (IocType::Hash, At::File) if EvidenceFile::open(&path)?.format != Format::Binary => {
            Some(format!(
                "{ioc} is the hash of the evidence file {} itself; remove it unless that file is hostile",
                place.file
            ))
        }
        (IocType::Path, At::Offset(offset)) => {
            let mut around = [0; 1024];
            let length = fs_err::File::open(path)?
                .file()
                .read_at(&mut around, offset.saturating_sub(8))?;
            let own = ioc.normal().value + " ";
            let mentions =
                evidence::indicators::extract(&String::from_utf8_lossy(&around[..length]));
            let longer = mentions.into_iter().find(|mention| {
                mention.shorter.is_none() && mention.ioc.normal().value.starts_with(&own)
            });
            longer.map(|longer| {
                format!(
                    "{ioc} looks cut at a space: the evidence has {}",
                    longer.ioc.value
                )
            })
        }
        _ => None,
    })
}
