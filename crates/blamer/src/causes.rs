//! Tells apart failures of one kind by what the failed runs say.
//!
//! Each run's words are a TF-IDF vector, and a run joins the group to whose members it is most alike on
//! average. Runs whose cause a model has named start their groups, and stay in them.

use std::collections::{BTreeMap, HashMap};

use crate::Observation;
use crate::words::stems;

/// The mean cosine at which a run joins a group.
const ALIKE: f64 = 0.2;
/// Words tell causes if runs share several at once this many times as often as by chance, or else if this
/// share of the runs say nearly the same as another case's run.
const TOGETHER: f64 = 1.4;
const REPEATED: f64 = 0.4;
const NEARLY_THE_SAME: f64 = 0.8;
/// Each run is compared with every group, so the rest are left without a cause.
const MOST_RUNS: usize = 1000;

type Vector = Vec<(usize, f64)>;

/// Gives a `cause` to the runs that have an `account`, where their words differ enough to tell.
pub fn name_causes(observations: &mut [Observation]) {
    let failed = observations
        .iter_mut()
        .filter(|run| !run.account.is_empty());
    let mut runs = Vec::from_iter(failed.take(MOST_RUNS));
    let vectors = vectors(&runs);
    let named = |run: &Observation| {
        runs.iter()
            .position(|it| it.cause.is_some() && it.cause == run.cause)
    };
    let mut groups = Vec::from_iter(runs.iter().map(|run| named(run)));
    let is_named = Vec::from_iter(groups.iter().map(Option::is_some));
    // A second pass lets the early runs see the groups that the later ones made.
    for _ in 0..2 {
        for run in (0..runs.len()).filter(|run| !is_named[*run]) {
            let own = groups[run]
                .take()
                .filter(|own| !groups.contains(&Some(*own)));
            let unused = (runs.len()..).find(|it| !groups.contains(&Some(*it)));
            groups[run] = nearest(&vectors, &groups, run).or(own).or(unused);
        }
    }
    let groups = &groups;
    let members = |run: usize| {
        groups
            .iter()
            .enumerate()
            .filter(move |(_, group)| **group == groups[run])
            .map(|it| it.0)
    };
    let is_one_group = groups.iter().all(|it| *it == groups[0]);
    if !is_named.contains(&true) && (is_one_group || !are_telling(&runs, &vectors)) {
        return;
    }
    // A cause goes into the ledger, and the runs' own words might be answers. A case's id is none.
    let cause = |run: usize| {
        let named = members(run).find_map(|it| runs[it].cause.clone());
        named.or_else(|| Some(format!("as in {}", runs[members(run).next()?].case)))
    };
    let causes = Vec::from_iter((0..runs.len()).map(cause));
    runs.iter_mut()
        .zip(causes)
        .for_each(|(run, cause)| run.cause = cause);
}

/// Any texts share a word now and then, and grouping by those would only scatter the failures.
fn are_telling(runs: &[&mut Observation], vectors: &[Vector]) -> bool {
    let (mut pairs, mut words, mut word_pairs, mut repeated) = (0.0, 0.0, 0.0, 0.0);
    for (run, vector) in runs.iter().zip(vectors) {
        let (own, mut nearest) = (dense(vector), 0.0_f64);
        for (_, other) in runs.iter().zip(vectors).filter(|it| it.0.case != run.case) {
            let shared = products(&own, other).filter(|it| *it > 0.0).count() as f64;
            (pairs, words, word_pairs) = (
                pairs + 1.0,
                words + shared,
                word_pairs + shared * (shared - 1.0),
            );
            nearest = nearest.max(products(&own, other).sum());
        }
        repeated += f64::from(nearest >= NEARLY_THE_SAME);
    }
    word_pairs * pairs > TOGETHER * words * words || repeated >= REPEATED * runs.len() as f64
}

fn dense(vector: &Vector) -> Vec<f64> {
    let mut weights = vec![0.0; vector.iter().map(|it| it.0 + 1).max().unwrap_or(0)];
    vector
        .iter()
        .for_each(|(word, weight)| weights[*word] = *weight);
    weights
}

fn products(dense: &[f64], vector: &Vector) -> impl Iterator<Item = f64> {
    vector
        .iter()
        .filter_map(|(word, weight)| Some(weight * dense.get(*word)?))
}

fn vectors(runs: &[&mut Observation]) -> Vec<Vector> {
    let texts = Vec::from_iter(runs.iter().map(|run| stems(&run.account)));
    let mut counts: HashMap<&String, (usize, f64)> = HashMap::new();
    for stem in texts.iter().flatten() {
        let next = counts.len();
        counts.entry(stem).or_insert((next, 0.0)).1 += 1.0;
    }
    // A word that only one run has would otherwise outweigh all that it shares.
    let weigh = |stem| {
        let (word, count) = counts[stem];
        (
            word,
            (runs.len() as f64 / count.max(runs.len() as f64 / 6.0)).ln(),
        )
    };
    let mut vectors = Vec::from_iter(
        texts
            .iter()
            .map(|text| Vector::from_iter(text.iter().map(weigh))),
    );
    for vector in &mut vectors {
        let length = vector
            .iter()
            .map(|it| it.1 * it.1)
            .sum::<f64>()
            .sqrt()
            .max(1e-9);
        vector.iter_mut().for_each(|it| it.1 /= length);
    }
    vectors
}

fn nearest(vectors: &[Vector], groups: &[Option<usize>], run: usize) -> Option<usize> {
    let own = dense(&vectors[run]);
    let mut sums: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
    for (vector, group) in vectors
        .iter()
        .zip(groups)
        .filter_map(|(vector, group)| Some((vector, (*group)?)))
    {
        let [sum, count] = sums.entry(group).or_default();
        *sum += products(&own, vector).sum::<f64>();
        *count += 1.0;
    }
    let means = sums
        .into_iter()
        .map(|(group, [sum, count])| (group, sum / count));
    means
        .filter(|it| it.1 >= ALIKE)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|it| it.0)
}
