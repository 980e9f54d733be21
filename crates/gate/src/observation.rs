//! What the gate knows of cases and runs.

use std::collections::{BTreeMap, BTreeSet};
use suite::{Faults, Score, Split};

use serde::{Deserialize, Serialize};

/// A score or a difference of scores, in millionths: a record read back decides just as it did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Micro(pub i32);

impl Micro {
    pub const ONE: Self = Self(1_000_000);

    pub fn of(value: f64) -> Self {
        Self((value * 1e6).round() as i32)
    }

    /// On the scale from 0 to 1.
    pub fn value(self) -> f64 {
        f64::from(self.0) / 1e6
    }

    /// On the scale from 0 to 100.
    pub fn points(self) -> f64 {
        f64::from(self.0) / 1e4
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub id: String,
    /// The unit of generalisation; without one, the case stands alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub holdout: bool,
    /// The case must never get worse.
    #[serde(skip_serializing_if = "is_default")]
    pub guard: bool,
}

impl Case {
    /// The unit of generalisation.
    pub fn unit(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.id)
    }

    /// How many groups these cases make.
    pub fn groups<'a>(cases: impl IntoIterator<Item = &'a Self>) -> usize {
        BTreeSet::from_iter(cases.into_iter().map(Self::unit)).len()
    }
}

/// One scored run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Measure {
    /// The run's id. The gate only carries it.
    #[serde(skip_serializing_if = "is_default")]
    pub run: String,
    pub score: Micro,
    #[serde(skip_serializing_if = "is_default")]
    pub parts: BTreeMap<String, Micro>,
    #[serde(flatten)]
    pub faults: Faults,
    /// The skills whose bodies it may have read; none if nobody can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    /// It crashed, refused, gave no answer or hit a limit.
    #[serde(skip_serializing_if = "is_default")]
    pub incomplete: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hit_limit: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub micro_usd: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: u64,
    /// How many earlier attempts at it went missing.
    #[serde(skip_serializing_if = "is_default")]
    pub misses: u32,
}

impl Measure {
    pub(crate) fn check(&self) -> Result<(), crate::Invalid> {
        let mut scores = self.parts.values().chain([&self.score]);
        match scores.find(|it| !(Micro(0)..=Micro::ONE).contains(it)) {
            Some(score) => Err(crate::Invalid(format!(
                "a score of {} is not between 0 and 1",
                score.value()
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn is_faulty(&self) -> bool {
        self.faults.names().next().is_some()
    }

    pub fn may_have_read(&self, skill: &str) -> bool {
        self.skills
            .as_ref()
            .is_none_or(|skills| skills.iter().any(|read| read == skill))
    }
}

/// A run's place: indexes into the arms and the cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub arm: usize,
    pub case: usize,
    pub repeat: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observation {
    pub arm: usize,
    pub case: usize,
    pub repeat: u32,
    pub measure: Measure,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<&suite::Case> for Case {
    fn from(case: &suite::Case) -> Self {
        Self {
            id: case.id.clone(),
            group: case.group.clone(),
            holdout: case.split == Split::Holdout,
            guard: case.guard,
        }
    }
}

/// A score does not say which skills its run read, what it cost or how it ended.
impl From<&Score> for Measure {
    fn from(score: &Score) -> Self {
        let parts = score.parts.iter();
        Self {
            run: score.run.to_string(),
            score: Micro::of(score.score),
            parts: parts
                .map(|(part, it)| (part.clone(), Micro::of(*it)))
                .collect(),
            faults: score.faults.occurred(),
            ..Self::default()
        }
    }
}
