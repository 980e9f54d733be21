//! Which cases a request shows.

use anyhow::Result;
use blamer::Observation;
use serde_json::{Map, Value};
use suite::{Case, Key};

/// How many failures are shown with their traces.
pub(crate) const IN_DEPTH: usize = 6;

/// A train case, as one run left it.
pub struct Candidate<'a> {
    pub case: &'a Case,
    pub run: &'a Observation,
    /// It has the failure that is to be mended.
    pub is_blamed: bool,
    /// The artifact under edit was at work in its run.
    pub is_reached: bool,
}

/// What to choose from.
pub struct Selection<'a> {
    /// The blamed ones come first.
    pub candidates: &'a [Candidate<'a>],
    /// The places of those that pass, and are shown in any case.
    pub passing: &'a [usize],
    /// What the skill under edit is for.
    pub description: Option<&'a str>,
    /// How many of the best choices earlier laps have used up.
    pub skipped: usize,
    pub mask: &'a dyn Fn(&str) -> String,
}

/// In the registry: picks the cases by what their evidence holds.
pub trait Selector: Send + Sync {
    /// The places of the cases to show, the leading failure first, each with excerpts of its evidence.
    fn select(&self, selection: &Selection) -> Result<Vec<(usize, Vec<String>)>>;

    /// What a rewriter may see of a pack's part of a key.
    fn key_fields(&self, key: &Key) -> Map<String, Value>;
}

/// The choice without evidence: the first failures, and the passing cases.
pub(crate) fn in_order(selection: &Selection, most: usize) -> Vec<(usize, Vec<String>)> {
    let blamed = selection
        .candidates
        .iter()
        .filter(|it| it.is_blamed)
        .count();
    let failures =
        (0..blamed.min(most).min(IN_DEPTH)).map(|place| (place + selection.skipped) % blamed);
    failures
        .chain(selection.passing.iter().copied())
        .map(|place| (place, Vec::new()))
        .collect()
}
