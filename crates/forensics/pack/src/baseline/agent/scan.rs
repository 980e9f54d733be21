//! What a book's rules find in the evidence.

use crate::Verdict;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use evidence::Event;
use evidence::indicators::Ioc;
use evidence::sigma::Rule;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use suite::Artifacts;

use super::log::Logs;
use crate::baseline::rulebook::{Meaning, Rulebook};

/// A rule shows its first few events, and beyond those only events that add an indicator.
const FIRST_EVENTS: usize = 3;
const MAX_EVENTS: usize = 50;

/// How far from an alert's time its events may lie.
const ALERT_REACH: SignedDuration = SignedDuration::from_mins(5);

/// The times that a prompt names, taken as UTC.
fn alert_times(prompt: &str) -> Vec<Timestamp> {
    static TIME: LazyLock<regex::Regex> =
        LazyLock::new(|| crate::baseline::fields::pattern(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"));
    let times = TIME.find_iter(prompt);
    times
        .filter_map(|time| format!("{}Z", time.as_str()).parse().ok())
        .collect()
}

pub(super) struct Hit<'a> {
    pub rule: &'a Rule,
    pub meaning: &'a Meaning,
    pub count: u64,
    /// Never empty.
    pub events: Vec<Event>,
    /// Each with the place in `events` of the first event to hold it.
    pub iocs: Vec<(Ioc, usize)>,
    /// The same values, for looking one up.
    seen: HashSet<Ioc>,
}

impl Hit<'_> {
    fn add(&mut self, event: &Event) {
        self.count += 1;
        if self.events.len() == MAX_EVENTS {
            return;
        }
        let known = self.iocs.len();
        for ioc in self.meaning.indicators(event) {
            if self.seen.insert(ioc.clone()) {
                self.iocs.push((ioc, self.events.len()));
            }
        }
        if self.events.len() < FIRST_EVENTS || self.iocs.len() > known {
            self.events.push(event.clone());
        }
    }
}

pub(super) struct Scan<'a> {
    pub book: &'a Rulebook,
    pub hits: Vec<Hit<'a>>,
    pub events: u64,
    /// Records and files that could not be read.
    pub unread: u64,
    /// Benign rules account for every alert, and for every event that a lead matches.
    is_explained: bool,
}

impl<'a> Scan<'a> {
    pub(super) fn of(book: &'a Rulebook, logs: &Logs, prompt: &str) -> Self {
        let mut open_alerts = alert_times(prompt);
        // Where the prompt names no time, any event may be the one that raised the alert.
        let is_all_alerted = open_alerts.is_empty();
        let mut has_open_event = false;
        let mut hits = BTreeMap::new();
        let (mut events, mut unread) = (0, 0);
        logs.visit(|record| {
            let Ok(event) = record else {
                return unread += 1;
            };
            events += 1;
            let matching = book.matching(event);
            if matching
                .iter()
                .any(|(.., meaning)| meaning.verdict == Verdict::NonMalice)
            {
                let is_near = |alert: Timestamp| {
                    event
                        .time
                        .is_some_and(|time| time.duration_since(alert).abs() <= ALERT_REACH)
                };
                open_alerts.retain(|alert| !is_near(*alert));
            } else {
                has_open_event |= is_all_alerted || !matching.is_empty();
            }
            for (index, rule, meaning) in matching {
                let hit = || Hit {
                    rule,
                    meaning,
                    count: 0,
                    events: Vec::new(),
                    iocs: Vec::new(),
                    seen: HashSet::new(),
                };
                hits.entry(index).or_insert_with(hit).add(event);
            }
        });
        Self {
            book,
            hits: hits.into_values().collect(),
            events,
            unread,
            is_explained: open_alerts.is_empty() && !has_open_event,
        }
    }

    /// Silence proves nothing, and nor does an innocent event beside the point.
    pub(super) fn verdict(&self) -> Verdict {
        let is_found = |verdict| self.hits.iter().any(|hit| hit.meaning.verdict == verdict);
        if is_found(Verdict::Malice) {
            Verdict::Malice
        } else if is_found(Verdict::NonMalice) && self.is_explained {
            Verdict::NonMalice
        } else {
            Verdict::Inconclusive
        }
    }

    /// The tool result for the rules of one skill, or of CLAUDE.md.
    pub(super) fn output(&self, skill: Option<&str>) -> String {
        let hits = self
            .hits
            .iter()
            .filter(|hit| Artifacts::skill_of(&hit.rule.origin) == skill);
        let lines = hits.map(|hit| {
            json!({"rule": hit.rule.title, "matches": hit.count, "events": hit.events}).to_string()
        });
        let problems = self
            .book
            .rules
            .problems
            .iter()
            .filter(|problem| Artifacts::skill_of(problem) == skill);
        let lines: Vec<_> = lines
            .chain(problems.map(|problem| format!("Skipped {problem}")))
            .collect();
        if lines.is_empty() {
            "No rule matched.".to_owned()
        } else {
            lines.join("\n")
        }
    }
}
