//! A model's opinion of failed runs, for people to read.
//!
//! It is off until it agrees with the user's labels. Its notes lie on a shelf of the store that
//! only the report reads, so it can move neither a score nor a decision.

mod labels;
mod opinions;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ledger::Ledger;
use scorer::Scorer;
use serde::{Deserialize, Serialize};
use suite::consent::Confirm;
use suite::{Case, Digest, Run, Store, Suite, Usage};

use crate::story::{Scope, Story};
use labels::Labels;
pub use labels::{Agreement, Label, sheet};
use opinions::Judge;
pub use opinions::Opinion;

const NOTES_SHELF: &str = "notes";
/// With fewer of either label, a rate of 0.9 says next to nothing.
const LEAST_OF_EACH: u32 = 10;

/// The ledger's row for one test of a judge.
#[derive(Serialize, Deserialize)]
struct Validated {
    judge: Digest,
    labels: Digest,
    reason: Option<String>,
    agreement: Agreement,
    usage: Usage,
}

impl orchestrator::journal::Body for Validated {
    const KIND: &'static str = "judge";

    fn summary(&self) -> String {
        let state = if self.agreement.is_enough() {
            "on"
        } else {
            "off"
        };
        format!("the judge is {state}: {}", self.agreement)
    }
}

/// The judge's notes, by run.
pub(crate) fn notes(store: &Store) -> Result<HashMap<Digest, Opinion>> {
    let mut notes = HashMap::new();
    for run in store.ids(NOTES_SHELF)? {
        notes.extend(store.get(NOTES_SHELF, run)?.map(|note| (run, note)));
    }
    Ok(notes)
}

fn labelled_runs<'a>(
    suite: &'a Suite,
    store: &Store,
    labels: &Labels,
    file: &Path,
) -> Result<Vec<(&'a Case, Run)>> {
    let find = |id: &Digest| {
        let found = store
            .run(*id)?
            .and_then(|run| Some((suite.case(&run.case)?, run)));
        found.with_context(|| {
            format!(
                "{} labels run {}, which this suite's store lacks; clear that label",
                file.display(),
                id.short()
            )
        })
    };
    labels.keys().map(find).collect()
}

fn validations(ledger: &Ledger) -> Result<Vec<Validated>> {
    let rows = ledger.rows()?.into_iter();
    rows.filter(|row| row.kind == <Validated as orchestrator::journal::Body>::KIND)
        .map(|row| row.parse())
        .collect()
}

fn validate(
    suite: &Suite,
    store: &Store,
    test: Test,
    labels: &Labels,
    runs: &[(&Case, Run)],
) -> Result<Agreement> {
    let judge = Judge::of(suite, store)?;
    let ledger = Ledger::open(&suite.config.ledger)?;
    ledger.check_signer()?;
    let digest = Digest::of_json(labels);
    ensure!(
        test.reason.is_some()
            || validations(&ledger)?
                .last()
                .is_none_or(|last| last.labels == digest),
        "these labels differ from the frozen ones; restore them, or give the ledger a --reason"
    );
    let (opinions, usage) = judge.opinions(runs, test.confirm)?;
    let mut agreement = Agreement::default();
    for ((_, run), opinion) in runs.iter().zip(opinions) {
        agreement.add(labels[&run.id], opinion.label);
    }
    let row = Validated {
        judge: judge.id,
        labels: digest,
        reason: test.reason.clone(),
        agreement,
        usage,
    };
    orchestrator::journal::append(&ledger, &row)?;
    Ok(agreement)
}

/// How far the scorer agrees with the labels in a file, and with `test` how far the judge does.
pub fn agreement(
    suite: &Suite,
    store: &Store,
    file: &Path,
    pass_score: f64,
    test: Option<Test>,
) -> Result<(Agreement, Option<Agreement>)> {
    let labels = labels::read(file)?;
    let runs = labelled_runs(suite, store, &labels, file)?;
    let (scorer, mut scored) = (Scorer::open(suite, store)?, Agreement::default());
    for (case, run) in &runs {
        let passes = scorer.score(case, run)?.score >= pass_score;
        scored.add(
            labels[&run.id],
            Some(if passes { Label::Pass } else { Label::Fail }),
        );
    }
    let Some(test) = test else {
        return Ok((scored, None));
    };
    ensure!(
        scored.fails.min(scored.passes) >= LEAST_OF_EACH,
        "a test of the judge takes {LEAST_OF_EACH} of each label, and there are {} pass and {} fail; label more runs",
        scored.passes,
        scored.fails
    );
    Ok((scored, Some(validate(suite, store, test, &labels, &runs)?)))
}

/// A test of the judge, which freezes its labels.
pub struct Test<'a> {
    /// Why the labels differ from those that were frozen.
    pub reason: Option<String>,
    pub confirm: Confirm<'a>,
}

/// A judge's opinion of one run.
#[derive(Serialize)]
pub struct Note {
    pub case: String,
    pub run: Digest,
    #[serde(flatten)]
    pub opinion: Opinion,
}

/// Comments on the train runs of the best instructions that lost score.
/// None while the judge is off.
pub fn annotate(
    suite: &Suite,
    store: &Store,
    confirm: Confirm,
) -> Result<Option<(Vec<Note>, Usage)>> {
    let judge = Judge::of(suite, store)?;
    let validations = validations(&Ledger::open(&suite.config.ledger)?)?;
    let frozen = validations.last().map(|last| last.labels);
    let test = validations
        .iter()
        .rfind(|test| test.judge == judge.id && Some(test.labels) == frozen);
    if !test.is_some_and(|test| test.agreement.is_enough()) {
        return Ok(None);
    }
    let story = Story::read(suite, store, &Scope::default())?;
    let failed = story
        .standing(story.best)
        .into_iter()
        .filter(|listed| listed.score < 1.0 && listed.stored.is_some());
    let runs = failed.map(|listed| Ok((listed.case, story.run(listed)?)));
    let runs: Vec<_> = runs.collect::<Result<_>>()?;
    let (opinions, usage) = judge.opinions(&runs, confirm)?;
    let mut notes = Vec::new();
    for ((case, run), opinion) in runs
        .iter()
        .zip(opinions)
        .filter(|(_, opinion)| opinion.label.is_some())
    {
        store.put(NOTES_SHELF, run.id, &opinion)?;
        notes.push(Note {
            case: case.id.clone(),
            run: run.id,
            opinion,
        });
    }
    Ok(Some((notes, usage)))
}
