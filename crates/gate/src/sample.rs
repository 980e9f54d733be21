//! What a comparison of two arms on fresh pairs rests on, and what it found.

use serde::{Deserialize, Serialize};

use crate::{Measure, Micro};

/// One run of each arm on one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub case: usize,
    pub before: Measure,
    pub after: Measure,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The first pairs are this many different cases, and the test does not look before their end.
    pub opening: usize,
    /// The pairs that a test of cost expected to afford. It is fixed before the first is run.
    #[serde(default, skip_serializing_if = "crate::observation::is_default")]
    pub planned: usize,
    /// The pairs that are tested, in launch order.
    pub pairs: Vec<Pair>,
    /// More pairs on guard cases. They were not drawn at random, so only the guards see them.
    pub guard_pairs: Vec<Pair>,
    /// Pairs on train cases, which can only add a failure to a regression test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub train_pairs: Vec<Pair>,
    /// The tested pairs that were drawn and could not be run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostPair>,
    /// The misses of the start's runs, and of the candidate's, that never gave a score.
    #[serde(default)]
    pub unfinished: [u32; 2],
}

/// A pair on a case whose runs kept going missing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LostPair {
    pub case: usize,
    /// How many tested pairs came before it.
    pub after_pairs: usize,
    /// Only the candidate's runs went missing.
    pub by_candidate: bool,
}

/// How a loop or a certificate ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Proven,
    Regressed,
    Unproven,
    /// No edit was kept, so nothing was tested.
    Unchanged,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// What a certificate's test found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub outcome: Outcome,
    pub reason: String,
    /// The test's error rate.
    pub alpha: Micro,
    pub pairs: usize,
    /// How many different cases those pairs cover.
    pub cases: usize,
    /// None if no pair ran.
    pub estimate: Option<Estimate>,
    /// The guards that are worse, in plain words.
    pub worse_guards: Vec<String>,
    /// If unproven: about how many more runs would prove a gain of the size seen. None if no
    /// number of runs is likely to.
    pub more_runs: Option<u32>,
}

/// Mean scores, with each case counting once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub before: Micro,
    pub after: Micro,
    pub gain: Micro,
    /// The 95% interval for the gain on these cases.
    pub interval: [Micro; 2],
    /// The 95% interval with the case group as its unit: for the gain on other cases like these.
    pub group_interval: [Micro; 2],
}
