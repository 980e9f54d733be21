//! The gate's question and its answer, as data.

use serde::{Deserialize, Serialize};

use crate::{Case, Micro, Observation, Pool, Slot};

/// What the gate knows of an edit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    /// How many bytes it adds; negative if it removes some.
    pub growth: i64,
    /// Its purpose is to shorten, so it need not raise the score.
    pub shorten: bool,
    /// The skill, if only its body changed.
    pub skill: Option<String>,
    /// The failing cases that the rewriter was shown.
    pub shown: Vec<usize>,
    /// The cases whose prompts it adds or removes, on which it earns nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quoted: Vec<usize>,
    /// The arm on which it was tried before. Its second trial is more patient.
    #[serde(skip)]
    pub retries: Option<usize>,
}

/// What may still be run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Room {
    pub in_flight: Vec<Slot>,
    /// How many more runs could start now.
    pub free: usize,
    /// No further run will come, so the gate must decide on what it has.
    pub last_call: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    Keep,
    Revert,
    Need,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub decision: Ruling,
    pub reason: String,
    /// The runs to start. There may be none while others are in flight.
    pub need: Vec<Slot>,
    /// The edit's estimated effect on the mean train score, and its 95% interval.
    pub gain: Micro,
    pub interval: [Micro; 2],
    /// It was reverted to save runs, and may yet be good.
    pub is_hasty: bool,
}

/// One trial, whole. Arm 0 is the incumbent and arm 1 the candidate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub cases: Vec<Case>,
    pub observations: Vec<Observation>,
    #[serde(default)]
    pub noise_free: bool,
    #[serde(default)]
    pub change: Change,
    #[serde(default)]
    pub room: Room,
}

/// Input that no search could have made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);

pub fn decide(input: &Input) -> Result<Decision, Invalid> {
    let mut pool = Pool::new(&input.cases, input.noise_free, 0);
    let (before, after): (Vec<_>, Vec<_>) = input.observations.iter().partition(|it| it.arm == 0);
    for observation in before {
        pool.observe(observation.clone())?;
    }
    pool.open(input.change.clone());
    for observation in after {
        pool.observe(observation.clone())?;
    }
    for slot in &input.room.in_flight {
        pool.check(*slot)?;
    }
    Ok(pool.decide(&input.room))
}

/// Such as "+3.5 points".
pub(crate) fn points(value: f64) -> String {
    // Adding zero turns a negative zero into a plain one.
    format!("{:+.1} points", (value * 1000.0).round() / 10.0 + 0.0)
}
