//! Which tests of an event go with which technique, over all the train cases.
//!
//! An incident of many steps has many techniques, and a request shows few cases. Only a count over
//! all of them can tell which event belongs to which technique.

use std::collections::HashMap;

use crate::Verdict;
use crate::baseline::Mark;
use crate::selector::contrast::Exhibit;

/// How unlikely by chance a test's cases must be. Thousands of tests are tried, so it is strict.
const MOST_CHANCE: f64 = 2e-4;

/// By feature. A mark's `test` is left for whoever shows it.
pub(crate) fn of(exhibits: &[Exhibit]) -> HashMap<u64, Mark> {
    // Where cases show one act each, a mark would only be what their logs have in common.
    if 8 * exhibits
        .iter()
        .filter(|exhibit| exhibit.techniques().count() > 2)
        .count()
        < exhibits.len()
    {
        return HashMap::new();
    }
    let mut passing: HashMap<u64, Vec<&Exhibit>> = HashMap::new();
    let mut having: HashMap<&str, usize> = HashMap::new();
    for exhibit in exhibits {
        for feature in &exhibit.sample.features {
            passing.entry(*feature).or_default().push(exhibit);
        }
        exhibit
            .techniques()
            .for_each(|id| *having.entry(id).or_default() += 1);
    }
    let is_hostile = |exhibit: &Exhibit| exhibit.key.verdict == Some(Verdict::Malice);
    let all_hostile = exhibits
        .iter()
        .filter(|exhibit| is_hostile(exhibit))
        .count();
    let mark = |(feature, cases): (u64, Vec<&Exhibit>)| {
        let hostile = cases.iter().filter(|case| is_hostile(case)).count();
        // Where innocent cases pass too, they say nothing of which technique it is.
        let population = if hostile == cases.len() {
            exhibits.len()
        } else {
            all_hostile
        };
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for id in cases
            .iter()
            .filter(|case| is_hostile(case))
            .flat_map(|case| case.techniques())
        {
            *counts.entry(id).or_default() += 1;
        }
        // Among so many tests, some go with a few of a common technique's cases by chance.
        let usual = counts
            .into_iter()
            .filter(|(id, count)| *count > 1 && 2 * count >= hostile && 3 * count > having[id]);
        let rated =
            usual.map(|(id, count)| (chance(population, having[id], hostile, count), id, count));
        let (chance, id, count) = rated.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))?;
        let mark = Mark {
            technique: id.to_owned(),
            cases: count,
            innocent: cases.len() - hostile,
            test: String::new(),
        };
        (chance <= MOST_CHANCE).then_some((feature, mark))
    };
    passing
        .into_iter()
        .filter(|(_, cases)| cases.len() > 1)
        .filter_map(mark)
        .collect()
}

/// The chance that `drawn` cases of `all` hold `found` or more of the `marked` ones.
fn chance(all: usize, marked: usize, drawn: usize, found: usize) -> f64 {
    let ways = |from: usize, take: usize| -> f64 {
        let factor = |step: usize| (from.saturating_sub(step) as f64 / (step + 1) as f64).ln();
        (0..take).map(factor).sum()
    };
    let exactly = |found| {
        (ways(marked, found) + ways(all.saturating_sub(marked), drawn - found) - ways(all, drawn))
            .exp()
    };
    (found..=drawn.min(marked)).map(exactly).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chance_is_the_hypergeometric_tail() {
        // Two or more aces in five cards.
        assert!((super::chance(52, 4, 5, 2) - 0.041_684).abs() < 1e-6);
        assert!((super::chance(10, 10, 3, 3) - 1.0).abs() < 1e-9);
    }
}
