//! How far a finding can be trusted. Every term grows with the cited records, so more support
//! never lowers the result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::findings::contradiction::overclaims_execution;
use crate::findings::{Class, Fact, Finding, Record, Reputation};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Standing {
    Uncertain,
    Inferred,
    Confirmed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confidence {
    /// A ranking from 0 to 100. It is not a measured probability.
    pub percent: u8,
    pub standing: Standing,
}

pub fn confidence(finding: &Finding, cited: &[Record]) -> Confidence {
    let fact = finding.fact();
    let classes: BTreeSet<Class> = cited.iter().map(|record| record.class).collect();
    let reputation = cited.iter().filter_map(|record| record.reputation).max();
    let is_known_malware = fact == Fact::KnownMalware && reputation == Some(Reputation::Malicious);
    let base = if is_known_malware || classes.iter().any(|class| class.proves(fact)) {
        75
    } else if classes.iter().any(|class| class.supports(fact)) {
        50
    } else if classes.is_empty() {
        0
    } else {
        30
    };
    let sources = classes.iter().filter(|class| **class != Class::ThreatIntel);
    let corroboration = 5 * sources.count().saturating_sub(1).min(3) as u8;
    let intelligence = match reputation {
        Some(Reputation::Malicious) => 10,
        Some(Reputation::Suspicious) => 5,
        _ => 0,
    };
    let penalty = 15 * u8::from(overclaims_execution(finding, cited));
    let percent = (base + corroboration + intelligence).saturating_sub(penalty);
    let standing = match percent {
        75.. => Standing::Confirmed,
        40.. => Standing::Inferred,
        _ => Standing::Uncertain,
    };
    Confidence { percent, standing }
}
