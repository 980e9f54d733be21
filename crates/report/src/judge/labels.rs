//! The sheet in which people label runs, and how far another opinion agrees with theirs.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use gate::Rate;
use serde::{Deserialize, Serialize};
use suite::sheet::{Sheet, column};
use suite::{Digest, InputError};

use crate::sheet::{run_name, table};
use crate::story::{Listed, Story};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Pass,
    Fail,
}

impl Label {
    pub fn parse(word: &str) -> Option<Self> {
        match word.trim().to_lowercase().as_str() {
            "pass" => Some(Self::Pass),
            "fail" => Some(Self::Fail),
            _ => None,
        }
    }
}

/// Labels by run.
pub type Labels = BTreeMap<Digest, Label>;

/// A sheet of at most `most` different reports, and their number. They span the range of scores,
/// and stand in no order and without their scores, so that the scorer cannot sway the labels.
pub fn sheet(story: &Story, most: usize) -> Result<(String, usize)> {
    let mut seen = HashSet::new();
    let mut reports = Vec::new();
    for listed in story.runs.iter().filter(|it| it.stored.is_some()) {
        let report = story.run(listed)?.report;
        if seen.insert((&listed.case.id, Digest::of(&report))) {
            reports.push((listed, report));
        }
    }
    reports.sort_by(|(one, _), (other, _)| one.score.total_cmp(&other.score));
    let count = most.min(reports.len());
    let mut chosen = Vec::from_iter(
        (0..count).map(|place| &reports[(2 * place + 1) * reports.len() / (2 * count)]),
    );
    chosen.sort_by_key(|(listed, _)| listed.id);
    let row = |(listed, report): &(&Listed, String)| {
        let key = serde_json::json!(listed.case.key).to_string();
        let (case, prompt) = (listed.case.id.clone(), listed.case.prompt.clone());
        [
            run_name(listed.id),
            String::new(),
            case,
            prompt,
            key,
            rewriter::leaks::redact(report),
        ]
    };
    let header = ["run", "label", "case", "prompt", "key", "report"];
    Ok((table(header, chosen.into_iter().map(row))?, count))
}

/// Reads the columns `run` and `label`. Rows without a label are passed over.
pub fn read(path: &Path) -> Result<Labels> {
    let text = suite::text::read(path, 64 * suite::text::MIB)?;
    let columns = |header: &[String]| column(header, "run").zip(column(header, "label"));
    let sheet = Sheet::parse(path, &text, |it| columns(it).is_some())?.unwrap_or_default();
    let Some((run, label)) = columns(&sheet.header) else {
        let remedy = "start from `siftloop export --labels FILE`, and save it as CSV";
        bail!(InputError::new(
            path,
            1,
            "there are no columns `run` and `label`",
            remedy
        ));
    };
    let mut labels = Labels::new();
    for (line, cells) in sheet.rows {
        let fault = |cause: &str, remedy| InputError::new(path, line, cause, remedy);
        let cell = |column: usize| cells.get(column).map_or("", String::as_str);
        if cell(label).is_empty() {
            continue;
        }
        let label = Label::parse(cell(label))
            .ok_or_else(|| fault("this label is unknown", "write pass or fail"))?;
        let id = cell(run).trim_start_matches("run-").parse();
        let id = id.map_err(|_| {
            fault(
                "this is not the id of a run",
                "leave the `run` column as it was exported",
            )
        })?;
        if labels
            .insert(id, label)
            .is_some_and(|earlier| earlier != label)
        {
            bail!(fault(
                "this run has the other label above",
                "keep one of the two"
            ));
        }
    }
    ensure!(
        !labels.is_empty(),
        "{} has no label yet; put pass or fail in its `label` column",
        path.display()
    );
    Ok(labels)
}

/// A failure is the positive: the true positive rate is the share of failures that are caught.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Agreement {
    pub fails: u32,
    pub fails_caught: u32,
    pub passes: u32,
    pub passes_cleared: u32,
}

impl Agreement {
    /// No opinion counts as a wrong one.
    pub fn add(&mut self, label: Label, opinion: Option<Label>) {
        let (all, agreed) = match label {
            Label::Fail => (&mut self.fails, &mut self.fails_caught),
            Label::Pass => (&mut self.passes, &mut self.passes_cleared),
        };
        *all += 1;
        *agreed += u32::from(opinion == Some(label));
    }

    /// Both rates are at least 0.9.
    pub fn is_enough(&self) -> bool {
        self.fails_caught * 10 >= self.fails * 9 && self.passes_cleared * 10 >= self.passes * 9
    }

    fn rates(&self) -> [Rate; 2] {
        [
            (self.fails_caught, self.fails),
            (self.passes_cleared, self.passes),
        ]
        .map(|(agreed, all)| Rate::new(agreed as usize, all as usize))
    }

    /// A rate over no labels is null.
    pub fn to_json(self) -> serde_json::Value {
        let mut fields = serde_json::json!(self);
        for (name, rate) in ["tpr", "tnr"].into_iter().zip(self.rates()) {
            fields[name] = (rate.of > 0).then_some(rate.rate).into();
            fields[format!("{name}_interval")] = rate.interval.into();
        }
        fields
    }
}

impl std::fmt::Display for Agreement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [tpr, tnr] = self.rates().map(
            |Rate {
                 count,
                 of,
                 rate,
                 interval,
             }| match (of, interval) {
                (0, _) => "unknown".to_owned(),
                (_, [low, high]) => {
                    format!("{rate:.2} ({count} of {of}; 95% interval {low:.2} to {high:.2})")
                }
            },
        );
        write!(formatter, "TPR {tpr}, TNR {tnr}")
    }
}
