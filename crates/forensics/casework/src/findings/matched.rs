//! What a Sigma rule matched, and the finding that this can support.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::findings::admit::execution_refusal;
use crate::findings::contradiction::overclaims_execution;
use crate::findings::{Fact, Finding, Record, Witnesses};

/// All the matches of one rule.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    pub rule_id: Option<String>,
    pub level: Option<String>,
    /// What the rule's author says that it detects.
    pub detects: Option<String>,
    pub false_positives: Vec<String>,
    /// Those of its tags that ATT&CK knows, by their current ids.
    pub techniques: Vec<String>,
    pub events: u64,
    pub hosts: BTreeSet<String>,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
}

/// Larger is graver. A rule without a level counts as `high`.
pub fn level_rank(level: Option<&str>) -> u8 {
    match level {
        Some("critical") => 4,
        Some("high") | None => 3,
        Some("medium") => 2,
        Some("low") => 1,
        Some(_) => 0,
    }
}

impl Matched {
    /// Words a rule's finding for what its records can prove, so that it always stands. A tag names
    /// what the rule looks for, and becomes the finding's technique only where the records bear it.
    pub fn word<'a>(
        &self,
        finding: &mut Finding,
        mut cited: Vec<&'a Record>,
        witnesses: &Witnesses<'a>,
    ) {
        let Some(class) = cited.first().map(|record| record.class) else {
            return;
        };
        let tagged = |technique: &String, finding: &Finding| Finding {
            technique: Some(technique.clone()),
            ..finding.clone()
        };
        let mut proven = class.bearing().proves.iter();
        finding.claim = proven
            .find(|fact| **fact != Fact::Execution)
            .copied()
            .unwrap_or_default();
        let needs_a_run =
            (self.techniques.iter()).any(|id| tagged(id, finding).fact() == Fact::Execution);
        let second = cited
            .iter()
            .filter(|_| needs_a_run)
            .find_map(|run| witnesses.corroboration(run));
        finding
            .records
            .extend(second.map(|record| record.id.clone()));
        cited.extend(second);
        let caveats = BTreeSet::from_iter(cited.iter().filter_map(|record| record.caveat()));
        finding.caveats = caveats.into_iter().collect();

        let cited = Vec::from_iter(cited.into_iter().cloned());
        let is_run = execution_refusal(&cited).is_none();
        let is_borne = |id: &&String| {
            let tagged = tagged(id, finding);
            (is_run || tagged.fact() != Fact::Execution) && !overclaims_execution(&tagged, &cited)
        };
        finding.technique = self.techniques.iter().find(is_borne).cloned();
        let shown = match finding.claim {
            _ if is_run => "Two kinds of artifact show that the program ran",
            _ if class.proves(Fact::Execution) => {
                "The log records this as started, and the finding rests on that one kind of artifact"
            }
            Fact::Presence if class == crate::findings::Class::Antivirus => {
                "The antivirus reports a detection"
            }
            Fact::Presence => "The record shows that the file or program was there",
            Fact::Persistence => "The record shows that something was set up to start",
            Fact::Connection => "The record shows the connection",
            Fact::Logon => "The record shows the logon",
            Fact::Concealment => "The record shows that a log was cleared",
            _ => "The record shows what was logged",
        };
        let is_short = needs_a_run && !is_run && !class.proves(Fact::Execution);
        let limit = if is_short {
            ", which does not prove that a program ran"
        } else {
            ""
        };
        finding.description = format!("{shown}{limit}.");
    }
}
