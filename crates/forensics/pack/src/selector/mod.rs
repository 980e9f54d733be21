//! Picks the cases, and the events of their evidence, that a rewriter is shown.

mod contrast;
mod excerpts;
mod marks;

use anyhow::Result;
use evidence::indicators::Ioc;
use rayon::prelude::*;
use rewriter::{Candidate, Selection, Selector};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use suite::Key;

use crate::{KeyIoc, ReportKey, Verdict};
use contrast::Exhibit;
use excerpts::{Census, Entry, Sample, Samples};

const PASSING_EVENTS: usize = 3;

/// What a request shows of a forensic key. Indicators stay hidden.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShownKey {
    pub verdict: Option<Verdict>,
    pub techniques: Vec<String>,
}

impl ShownKey {
    pub fn of(example: &suite::request::Example) -> Self {
        Self::deserialize(&example.key).unwrap_or_default()
    }

    pub fn fields(&self) -> Map<String, Value> {
        json!(self).as_object().cloned().unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct ByEvidence {
    samples: Samples,
}

impl Selector for ByEvidence {
    fn select(&self, selection: &Selection) -> Result<Vec<(usize, Vec<String>)>> {
        let exhibits: Vec<_> = selection
            .candidates
            .par_iter()
            .map(|candidate| exhibit(candidate, &self.samples))
            .collect::<Result<_>>()?;
        let mut census = Census::of(exhibits.iter().map(|exhibit| &*exhibit.sample));
        census.marks = marks::of(&exhibits);
        let mut chosen =
            contrast::choose(&exhibits, &census, selection.description, selection.skipped);
        for &place in selection.passing {
            if chosen.iter().all(|(taken, _)| *taken != place) {
                chosen.push((
                    place,
                    exhibits[place]
                        .sample
                        .entries
                        .iter()
                        .take(PASSING_EVENTS)
                        .collect(),
                ));
            }
        }
        let show = |(place, entries): (usize, Vec<&Entry>)| {
            let shown = entries
                .iter()
                .map(|entry| entry.show(&exhibits[place].missed, &census, selection.mask));
            (place, shown.collect())
        };
        Ok(chosen.into_iter().map(show).collect())
    }

    fn key_fields(&self, key: &Key) -> Map<String, Value> {
        let ReportKey {
            verdict,
            techniques,
            ..
        } = ReportKey::of(key);
        let first = techniques
            .iter()
            .flatten()
            .filter_map(|alternatives| alternatives.as_slice().first());
        ShownKey {
            verdict,
            techniques: first.cloned().collect(),
        }
        .fields()
    }
}

fn exhibit(
    &Candidate {
        case,
        run,
        is_blamed,
        is_reached,
    }: &Candidate,
    samples: &Samples,
) -> Result<Exhibit> {
    let key = ReportKey::of(&case.key);
    let iocs = Vec::from_iter(key.iocs.iter().flatten().map(KeyIoc::ioc));
    let is_missed = |ioc: &&Ioc| {
        run.failures
            .iter()
            .any(|it| it.expected.as_ref() == Some(&ioc.value))
    };
    let missed = iocs.iter().filter(is_missed).cloned().collect();
    let unnamed = run
        .failures
        .iter()
        .filter(|it| it.kind == "missed_technique");
    let missed_techniques = unnamed.filter_map(|it| it.subject.clone()).collect();
    let sample = case
        .evidence
        .as_ref()
        .map(|evidence| Sample::of(evidence, iocs, samples));
    Ok(Exhibit {
        key,
        sample: sample.transpose()?.unwrap_or_default(),
        missed,
        missed_techniques,
        is_blamed,
        is_reached,
    })
}
