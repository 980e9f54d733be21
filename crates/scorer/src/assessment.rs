//! The graders' results for one run, summed up.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use suite::{Failure, Faults, Run, Score, Status, Store, Usage};

use crate::{Grade, Part, VERSION, failure};

/// A score, with the account behind it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub score: f64,
    /// The parts that were scored.
    pub parts: BTreeMap<String, f64>,
    /// What each grader has to say beyond that.
    #[serde(flatten)]
    pub detail: Map<String, Value>,
    pub failures: Vec<Failure>,
    pub scorer_version: u32,
    /// The stored score has these two.
    #[serde(skip)]
    pub faults: Faults,
    #[serde(skip)]
    pub usage: Usage,
}

/// A value that a report claims, with its source.
#[derive(Debug, Clone)]
pub struct Citation {
    pub kind: String,
    pub value: String,
    /// How the claim was graded, such as `fabricated`.
    pub outcome: String,
    /// The id of the tool call whose output holds it.
    pub tool_call: Option<String>,
    /// Finds it in that output, under any of its spellings.
    pub find: fn(&Citation, &str) -> Option<Range<usize>>,
    /// The records of the evidence that bear on it; the one that the report cites comes first.
    pub sources: Vec<Source>,
    pub is_in_prompt: bool,
}

/// One line or record of the evidence.
#[derive(Debug, Clone)]
pub struct Source {
    /// Such as `auth.log, line 12`.
    pub place: String,
    /// Empty if it could not be read.
    pub text: String,
    /// Why this one is shown, as a sentence.
    pub note: &'static str,
}

impl Assessment {
    pub(crate) fn of(grades: Vec<Grade>, run: &Run) -> Self {
        let mut assessment = Self {
            scorer_version: VERSION,
            ..Self::default()
        };
        let (mut parts, mut voids) = (Vec::new(), Vec::new());
        for grade in grades {
            parts.extend(grade.parts);
            voids.extend(grade.voids);
            grade
                .faults
                .0
                .iter()
                .for_each(|(name, count)| assessment.faults.add(name, *count));
            assessment.detail.extend(grade.detail);
            assessment.usage += grade.usage;
        }
        sum_up(parts, &mut assessment);
        if !voids.is_empty() {
            // They answer for the score that the run would otherwise have had.
            let lost = std::mem::take(&mut assessment.score) / voids.len() as f64;
            assessment
                .failures
                .extend(voids.into_iter().map(|void| Failure { lost, ..void }));
        }
        if run.status != Status::Completed {
            assessment.score = 0.0;
            assessment.parts.values_mut().for_each(|value| *value = 0.0);
            assessment.failures = vec![Failure {
                subject: run.hit_limit.then(|| "limit".to_owned()),
                reported: run.reason.clone(),
                lost: 1.0,
                ..failure("incomplete")
            }];
        }
        assessment
    }

    /// The account behind a score that [`crate::Scorer::score`] gave.
    pub fn stored(store: &Store, score: &Score) -> Result<Self> {
        #[derive(Deserialize)]
        struct Record {
            detail: Assessment,
        }
        let record: Record = store.get(Score::SHELF, score.id)?.with_context(|| {
            format!(
                "score {} was deleted from the store meanwhile; run the command again",
                score.id.short()
            )
        })?;
        Ok(Self {
            faults: score.faults.clone(),
            ..record.detail
        })
    }
}

/// Takes the mean, and shares each part's loss evenly among its failures.
fn sum_up(parts: Vec<Part>, assessment: &mut Assessment) {
    let values: Vec<f64> = parts.iter().filter_map(|part| part.value).collect();
    let scored = values.len().max(1) as f64;
    assessment.score = if values.is_empty() {
        1.0
    } else {
        values.iter().sum::<f64>() / scored
    };
    for Part {
        name,
        value,
        failures,
    } in parts
    {
        let lost = value.map_or(0.0, |value| {
            (1.0 - value) / scored / failures.len().max(1) as f64
        });
        let failures = failures
            .into_iter()
            .map(|failure| Failure { lost, ..failure });
        assessment.failures.extend(failures);
        assessment
            .parts
            .extend(value.map(|value| (name.to_owned(), value)));
    }
}
