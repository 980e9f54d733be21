//! Counted faults: what a run must not do, however well it scores. Graders name them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A fault that a grader counts on every run, so that results list it even at zero.
#[derive(Debug, Clone, Copy)]
pub struct DeclaredFault {
    pub name: &'static str,
    /// Without noise, one more of it voids a proof. Otherwise it must rise by more than chance.
    pub is_strict: bool,
}

/// How often each fault occurred in one run. Records hold it with `#[serde(flatten)]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Faults(pub BTreeMap<String, u32>);

impl Faults {
    pub fn count(&self, name: &str) -> u32 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// The names of those that occurred.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|(_, count)| **count > 0)
            .map(|(name, _)| name.as_str())
    }

    /// Without the zeros, which take room in every run.
    pub fn occurred(&self) -> Self {
        self.names().map(|name| (name, self.count(name))).collect()
    }

    pub fn add(&mut self, name: &str, count: u32) {
        let total = self.0.entry(name.to_owned()).or_default();
        *total = total.saturating_add(count);
    }
}

impl<'a> FromIterator<(&'a str, u32)> for Faults {
    fn from_iter<I: IntoIterator<Item = (&'a str, u32)>>(counts: I) -> Self {
        let mut faults = Self::default();
        counts
            .into_iter()
            .for_each(|(name, count)| faults.add(name, count));
        faults
    }
}

/// Format 1 gives two faults a field of their own.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    fabrications: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    false_accusations: Option<u32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    faults: BTreeMap<String, u32>,
}

impl From<Stored> for Faults {
    fn from(mut stored: Stored) -> Self {
        let own = [
            ("fabrications", stored.fabrications),
            ("false_accusations", stored.false_accusations),
        ];
        stored.faults.extend(
            own.into_iter()
                .filter_map(|(name, count)| Some((name.to_owned(), count?))),
        );
        Self(stored.faults)
    }
}

impl From<Faults> for Stored {
    fn from(Faults(mut faults): Faults) -> Self {
        Self {
            fabrications: faults.remove("fabrications"),
            false_accusations: faults.remove("false_accusations"),
            faults,
        }
    }
}
