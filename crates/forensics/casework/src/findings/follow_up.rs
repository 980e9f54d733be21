//! What to examine next, given the contradictions that are open.

use serde::{Deserialize, Serialize};

use crate::findings::{Contradiction, Pattern, Severity};

/// After so many rounds, what is still open goes into the report as open.
pub const MAX_ROUNDS: u32 = 3;
pub const MAX_STEPS: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub severity: Severity,
    pub pattern: Pattern,
    pub tool: String,
    /// The file or program to look for.
    pub subject: Option<String>,
    pub purpose: String,
}

fn remedies(pattern: Pattern) -> &'static [(&'static str, &'static str)] {
    match pattern {
        Pattern::TimestampParadox => &[
            ("parse_amcache", "see whether an earlier file had this path"),
            (
                "get_filesystem_timeline",
                "see what else changed at that time",
            ),
        ],
        Pattern::ExecutionOverclaim => &[
            ("parse_prefetch", "look for proof of the run"),
            ("parse_event_logs", "look for event 4688 or Sysmon 1"),
            ("record_finding", "cite the proof, or claim presence only"),
        ],
        Pattern::GhostProcess => &[
            (
                "memory_injected_code",
                "see whether it runs from injected code",
            ),
            ("memory_command_lines", "learn where it was started from"),
            ("parse_mft", "look for a deleted file of that name"),
        ],
        Pattern::TimelineGap => &[
            (
                "generate_super_timeline",
                "look for other activity in the gap",
            ),
            (
                "parse_event_logs",
                "look for a shutdown (6006, 1074) or a clearing (1102, 104)",
            ),
        ],
        Pattern::AttributionMismatch => &[
            ("yara_scan", "examine the file that is there now"),
            ("parse_mft", "learn when it was replaced"),
        ],
        Pattern::AntiForensicIndicator => &[
            (
                "get_filesystem_timeline",
                "look for files deleted or changed at that time",
            ),
            ("parse_prefetch", "learn which program did it"),
        ],
        Pattern::PhantomArtifact => &[("record_finding", "cite real records, or withdraw it")],
    }
}

/// The steps for the round numbered `round` (from 1), the most urgent first. A step that an earlier
/// round proposed is not proposed again, so the plan runs dry.
pub fn follow_up(contradictions: &[Contradiction], earlier: &[Step], round: u32) -> Vec<Step> {
    if round > MAX_ROUNDS {
        return Vec::new();
    }
    let mut ranked: Vec<&Contradiction> = contradictions.iter().collect();
    ranked.sort_by_key(|contradiction| std::cmp::Reverse(contradiction.severity));
    let mut steps: Vec<Step> = Vec::new();
    for contradiction in ranked {
        for (tool, purpose) in remedies(contradiction.pattern) {
            let subject = &contradiction.subject;
            let is_same = |step: &Step| step.tool == *tool && step.subject == *subject;
            if steps.len() < MAX_STEPS && !earlier.iter().chain(&steps).any(is_same) {
                steps.push(Step {
                    severity: contradiction.severity,
                    pattern: contradiction.pattern,
                    tool: (*tool).to_owned(),
                    subject: subject.clone(),
                    purpose: (*purpose).to_owned(),
                });
            }
        }
    }
    steps
}
