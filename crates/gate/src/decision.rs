//! The gate's question and its answer, as data.

use serde::{Deserialize, Serialize};

use crate::{Case, Micro, Observation, Pool, Slot, Survey, Tuning};

/// A trial on its own asks for the incumbent's runs until this many cases have one.
pub(crate) const LEAST_CASES: usize = 6;

/// What the gate knows of an edit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    /// How many bytes it adds; negative if it removes some.
    pub growth: i64,
    /// Its purpose is to shorten, so it need not raise the score.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shorten: bool,
    /// The skill, if only its body changed.
    pub skill: Option<String>,
    /// The failing cases that the rewriter was shown.
    pub shown: Vec<usize>,
    /// The cases whose prompts it adds or removes, on which it earns nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quoted: Vec<usize>,
    /// The cases that failed for the same cause, and were not shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alike: Vec<usize>,
    /// The failed runs' words singled out the cause that it aims at.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_cause: bool,
    /// The earlier edits whose text it changes, and those that change the same text as it does. A pool
    /// numbers them in the order of opening, and a ledger by their laps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excludes: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<SizeLimit>,
}

/// The most bytes that all the kept edits of one file may add to it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SizeLimit {
    /// The same number for all the edits of that file.
    pub file: usize,
    pub growth: i64,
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
    if !input.change.needs.is_empty() || !input.change.excludes.is_empty() {
        return Err(Invalid(
            "a single trial has no earlier edits; leave out `needs` and `excludes`".to_owned(),
        ));
    }
    let mut pool = Pool::new(&input.cases, input.noise_free, 0, &Tuning::default());
    let (before, after): (Vec<_>, Vec<_>) = input.observations.iter().partition(|it| it.arm == 0);
    for observation in before {
        pool.observe(observation.clone())?;
    }
    pool.open(input.change.clone(), None);
    for observation in after {
        pool.observe(observation.clone())?;
    }
    for slot in &input.room.in_flight {
        pool.check(*slot)?;
    }
    if input.noise_free {
        return Ok(pool.decide(&input.room));
    }
    // A search updates after every run. These came at once, so the model is given time to settle.
    (0..8).for_each(|_| pool.update());
    let (room, mut decision) = (&input.room, pool.verdict(0));
    let mut asked = room.in_flight.clone();
    let unseen = pool.survey(Survey {
        cases: LEAST_CASES,
        failing: 0,
    });
    // One more than can start, so that a trial with no free job is still known to be unfinished.
    while !room.last_call && asked.len() <= room.in_flight.len() + room.free {
        let first = unseen
            .iter()
            .find(|case| asked.iter().all(|it| it.case != **case));
        let chosen = || {
            pool.choose(&asked, false)
                .map(|it| pool.slot(it.edits.len(), it.case))
        };
        let Some(slot) = first.map(|case| pool.slot(0, *case)).or_else(chosen) else {
            break;
        };
        asked.push(slot);
    }
    if !asked.is_empty() {
        decision.decision = Ruling::Need;
        decision.reason = format!(
            "too early to tell: an estimated {}",
            points(decision.gain.value())
        );
        decision.need = asked
            .into_iter()
            .skip(room.in_flight.len())
            .take(room.free)
            .collect();
    }
    Ok(decision)
}

/// Such as "+3.5 points".
pub(crate) fn points(value: f64) -> String {
    // Adding zero turns a negative zero into a plain one.
    format!("{:+.1} points", (value * 1000.0).round() / 10.0 + 0.0)
}
