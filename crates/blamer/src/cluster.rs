//! Groups failures by kind, subject and cause, and ranks the groups by the score that they lose.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};
use suite::Failure;

use crate::Observation;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClusterKey {
    pub kind: String,
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl From<&Failure> for ClusterKey {
    fn from(failure: &Failure) -> Self {
        Self {
            kind: failure.kind.clone(),
            subject: failure.subject.clone(),
            cause: None,
        }
    }
}

impl ClusterKey {
    /// It says why the runs failed, and not only that they did.
    pub fn is_specific(&self) -> bool {
        self.cause.is_some() || !crate::account::VAGUE_KINDS.contains(&self.kind.as_str())
    }
    /// A cause takes the subject's place, because one cause fails checks of many names.
    pub fn of(run: &Observation, failure: &Failure) -> Self {
        match run
            .cause
            .clone()
            .filter(|_| crate::account::is_vague(failure))
        {
            Some(cause) => Self {
                kind: failure.kind.clone(),
                subject: None,
                cause: Some(cause),
            },
            None => failure.into(),
        }
    }
}

impl fmt::Display for ClusterKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.kind.replace('_', " "))?;
        self.subject
            .iter()
            .try_for_each(|subject| write!(formatter, " ({subject})"))?;
        self.cause
            .iter()
            .try_for_each(|cause| write!(formatter, ", {cause}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    #[serde(flatten)]
    pub key: ClusterKey,
    /// What the mean score would gain without these failures.
    pub lost: f64,
    pub cases: BTreeSet<String>,
}

/// Each observation's share of the mean score: all cases weigh the same, however often they ran.
pub(crate) fn weights(observations: &[Observation]) -> Vec<f64> {
    let mut runs: HashMap<&str, usize> = HashMap::new();
    for observation in observations {
        *runs.entry(&observation.case).or_default() += 1;
    }
    observations
        .iter()
        .map(|observation| 1.0 / (runs[observation.case.as_str()] * runs.len()) as f64)
        .collect()
}

/// The clusters, costliest first.
pub fn clusters(observations: &[Observation]) -> Vec<Cluster> {
    let mut found: BTreeMap<ClusterKey, (f64, BTreeSet<String>)> = BTreeMap::new();
    for (observation, weight) in observations.iter().zip(weights(observations)) {
        for failure in &observation.failures {
            let (lost, cases) = found
                .entry(ClusterKey::of(observation, failure))
                .or_default();
            *lost += weight * failure.lost;
            cases.insert(observation.case.clone());
        }
    }
    let mut ranked: Vec<_> = found
        .into_iter()
        .map(|(key, (lost, cases))| Cluster { key, lost, cases })
        .collect();
    ranked.sort_by(|a, b| b.lost.total_cmp(&a.lost));
    ranked
}
