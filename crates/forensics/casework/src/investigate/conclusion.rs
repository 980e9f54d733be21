//! Why a case concludes as it does, and what to do next. It is pure.

use crate::investigate::engines::Mode;
use crate::investigate::quorum::Judged;
use crate::investigate::record::{Conclusion, State};

/// `1 file`, `2 files`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn named(finding: &Judged) -> String {
    let matched = finding.matched.as_ref();
    let level = matched
        .and_then(|one| one.level.as_ref())
        .map(|level| format!(" ({level})"));
    let host = matched
        .and_then(|one| one.hosts.first())
        .map(|host| format!(" on {host}"));
    let title = &finding.assessed.finding.title;
    format!(
        "{}{}, \"{title}\"{}",
        finding.id,
        level.unwrap_or_default(),
        host.unwrap_or_default()
    )
}

/// The reason for the conclusion, and the next step.
pub fn explain(state: &State) -> (String, String) {
    let accusations = state
        .findings
        .iter()
        .filter(|one| !one.assessed.finding.benign);
    let (asserted, others): (Vec<_>, Vec<_>) = accusations.partition(|one| state.is_asserted(one));
    let open = Vec::from_iter(others.into_iter().filter(|one| one.is_open()));
    let unread = Vec::from_iter(
        state
            .sources
            .iter()
            .filter_map(|one| Some((&one.name, one.gap.as_ref()?))),
    );
    let is_baseline = state.opening.mode == Mode::Baseline;
    let review = |one: &Judged| {
        format!(
            "Check {} against its records, and then approve or reject it with `siftloop investigate`.",
            one.id
        )
    };

    let (mut reason, next) = match (state.conclusion(), asserted.first(), open.first(), unread.first()) {
        _ if !state.changed.is_empty() => (
            "The evidence has changed since the case opened, so the case asserts nothing.".to_owned(),
            "Restore the evidence and run `siftloop investigate resume`, or open a new case.".to_owned(),
        ),
        (_, Some(first), ..) => (
            format!("The evidence gives {} of malicious activity, led by {}.", counted(asserted.len(), "finding"), named(first)),
            match asserted.iter().find(|one| one.is_open()) {
                Some(one) => format!("{} If it holds, contain the host and preserve its memory and disk.", review(one)),
                None => "Contain the hosts named below, and search other hosts for the same activity.".to_owned(),
            },
        ),
        (Conclusion::NoEvilFound, ..) => (
            format!(
                "{}, every file was read, and no lead is open.",
                if is_baseline { "An examiner approved an innocent explanation" } else { "The engines read the evidence and agreed on an innocent explanation" }
            ),
            "Close the case, if this evidence covers the hosts and the time in question.".to_owned(),
        ),
        (_, _, Some(first), _) => (
            format!("Nothing is established, with {} open, led by {}.", counted(open.len(), "lead"), named(first)),
            review(first),
        ),
        (.., Some((name, gap))) => (
            "Nothing was found in what could be read.".to_owned(),
            format!("Start with {name}: {}.", gap.remedy),
        ),
        _ if is_baseline => (
            "No accusation stands, but rules alone cannot clear a case.".to_owned(),
            match (state.findings.iter().find(|one| one.is_open()), &state.opening.sigma) {
                (Some(benign), _) => review(benign),
                (None, None) => "Open a new case with a rule pack such as SigmaHQ's, given as `--sigma DIR`.".to_owned(),
                (None, Some(_)) => "Have models examine it with `siftloop investigate reverify`, or examine it by hand.".to_owned(),
            },
        ),
        _ => (
            "The engines established nothing, and did not agree that the evidence is innocent.".to_owned(),
            "Collect more evidence, or try another mode with `siftloop investigate reverify`.".to_owned(),
        ),
    };
    if !unread.is_empty() {
        reason += &format!(
            " {} could not be read in full.",
            counted(unread.len(), "file")
        );
    }
    (reason, next)
}
