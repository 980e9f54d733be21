//! The tuned numbers of the search and the guards. A loop's first ledger row records them, so a replay
//! decides with the numbers of its day. docs/statistics.md explains each.

use serde::{Deserialize, Serialize};

use crate::Micro;
use crate::guard::Guard;

/// Fractions are in millionths, because the ledger holds only integers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    /// A guard's alarm at which a certificate ends `regressed`.
    pub worse: Bar,
    /// The alarm at which it only withholds proof.
    pub doubtful: Bar,
    /// The alarm at which a regression test fails.
    pub regressed: Bar,
    /// The alarm, in standard errors, that is worth more runs.
    pub suspect: Micro,
    /// The most pairs for which a suspect guard keeps a settled test running.
    pub suspect_pairs: usize,
    /// The most pairs on one guard case.
    pub guard_case_pairs: usize,
    /// Without noise, any rise in a counted fault is a worse guard, except for these.
    pub tolerated_faults: Vec<String>,
    /// Their rise must reach this p-value over groups, which three more groups do.
    pub tolerated_p: Micro,
}

/// A threshold on a guard's alarm, in standard errors.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    /// For a counted fault or a guard case.
    pub usual: Micro,
    /// For a part of the score. It is higher, because parts are many and often move together.
    pub part: Micro,
}

impl Bar {
    fn new(usual: f64, part: f64) -> Self {
        Self {
            usual: Micro::of(usual),
            part: Micro::of(part),
        }
    }

    pub(crate) fn of(self, guard: Guard<'_>) -> f64 {
        match guard {
            Guard::Part(_) => self.part.value(),
            _ => self.usual.value(),
        }
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            worse: Bar::new(2.3, 2.6),
            doubtful: Bar::new(1.4, 2.0),
            regressed: Bar::new(2.8, 3.2),
            suspect: Micro::of(1.3),
            suspect_pairs: 80,
            guard_case_pairs: 8,
            tolerated_faults: Vec::new(),
            tolerated_p: Micro::of(0.13),
        }
    }
}
