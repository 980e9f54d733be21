//! The observing step: all that scoring needs from the evidence.

use crate::{KeyIoc, ReportKey};
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use evidence::Place;
use evidence::indicators::{Ioc, IocType};
use serde::{Deserialize, Serialize};

use crate::grader::Subject;

use crate::grader::report::Origin;
use crate::grader::report::wording::{folded, says};
use crate::grader::{grounding, paste};

/// Enough names to tell a command that reads the evidence.
const NAMES_KEPT: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// The values of key and report that the evidence holds, sorted.
    pub held: Vec<(Ioc, Place)>,
    /// A file that could not be searched to the bottom, and so may hold any value.
    pub container: Option<String>,
    pub evidence_files: Vec<String>,
    /// Each passage and offset at which a value stands in text that was copied, and not written.
    pub pasted: BTreeSet<(usize, usize)>,
}

/// The literal from which a key's value is decoded or hashed, as something to search for.
pub(crate) fn source_of(entry: &KeyIoc) -> Option<Ioc> {
    let literal = entry.derived_from.as_deref()?;
    Some(Ioc::new(
        IocType::Service,
        literal.trim_start_matches("evidence/"),
    ))
}

pub(crate) fn key_values(key: &ReportKey) -> impl Iterator<Item = Ioc> {
    key.values()
        .flat_map(|entry| [Some(entry.ioc()), source_of(entry)])
        .flatten()
}

pub(crate) fn file_names(evidence: &Path) -> impl Iterator<Item = String> {
    evidence::list(evidence).flatten().map(|file| file.name)
}

impl Facts {
    pub fn observe(
        subject: &Subject,
        evidence: Option<&Path>,
        cache: Option<&Path>,
    ) -> Result<Self> {
        let mut facts = Self::default();
        if let Some(evidence) = evidence {
            facts.evidence_files = file_names(evidence).take(NAMES_KEPT).collect();
            facts
                .search(subject, evidence, cache)
                .with_context(|| format!("cannot search the evidence {}", evidence.display()))?;
        }
        if subject.key.is_forensic() {
            facts.pasted = paste::copied_places(subject, evidence)?;
        }
        Ok(facts)
    }

    fn search(&mut self, subject: &Subject, evidence: &Path, cache: Option<&Path>) -> Result<()> {
        let values = grounding::values_of(subject);
        if values.is_empty() {
            return Ok(());
        }
        let found = evidence::search(evidence, &values, cache)?;
        self.container = found.opaque.into_iter().chain(found.partial).next();
        self.add(values, found.places);

        // Hashing a large file is slow, so it is done only for what may be a custody hash.
        let statements = subject.report.statements.iter().filter(|statement| {
            let passage = &subject.report.passages[statement.origin.passage];
            statement.ioc.kind == IocType::Hash
                && self.place(&statement.ioc).is_none()
                && (!statement.origin.is_plain_entry
                    || says!(
                        folded(passage),
                        r"\b(evidence( file|$| [^|])|image|integrity|custody|acquisition)"
                    ))
        });
        let hashes: Vec<_> = statements
            .flat_map(|statement| statement.readings.clone())
            .collect();
        if !hashes.is_empty() {
            let found = evidence::search_own_hashes(evidence, &hashes, cache)?;
            self.add(hashes, found.places);
        }
        Ok(())
    }

    fn add(&mut self, values: Vec<Ioc>, places: Vec<Option<Place>>) {
        let found = values.into_iter().zip(places);
        self.held
            .extend(found.filter_map(|(value, place)| Some((value, place?))));
        self.held.sort_by(|one, other| one.0.cmp(&other.0));
    }

    pub fn is_pasted(&self, origin: Origin) -> bool {
        self.pasted.contains(&(origin.passage, origin.offset))
    }

    pub fn place(&self, value: &Ioc) -> Option<&Place> {
        let index = self
            .held
            .binary_search_by(|(held, _)| held.cmp(value))
            .ok()?;
        Some(&self.held[index].1)
    }
}
