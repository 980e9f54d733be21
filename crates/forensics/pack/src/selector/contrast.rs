//! Picks the cases and events that a request shows.
//!
//! One failing case leads. Beside it go the failures most like it, so that an edit can be general,
//! and the look-alikes that an edit might catch by mistake, so that it can be exact.

use crate::Verdict;
use std::collections::HashMap;
use std::sync::Arc;

use evidence::indicators::Ioc;

use crate::selector::excerpts::{Census, Entry, Sample};

/// How many cases of each sort are shown, and how many events of each.
const LEAD_EVENTS: usize = 10;
const ALLIES: (usize, usize) = (5, 6);
const LOOK_ALIKES: (usize, usize) = (9, 3);

/// A train case, as one run left it.
pub(crate) struct Exhibit {
    pub key: crate::ReportKey,
    pub sample: Arc<Sample>,
    /// The key's indicators that the run did not claim.
    pub missed: Vec<Ioc>,
    pub missed_techniques: Vec<String>,
    /// It has the failure that is to be mended.
    pub is_blamed: bool,
    /// The artifact under edit was at work in its run. The others only count towards what is rare.
    pub is_reached: bool,
}

impl Exhibit {
    fn verdict(&self) -> Option<Verdict> {
        self.key.verdict
    }

    /// The first of each list of alternatives.
    pub fn techniques(&self) -> impl Iterator<Item = &str> {
        let lists = self.key.techniques.iter().flatten();
        lists.filter_map(|ids| Some(ids.as_slice().first()?.as_str()))
    }

    /// How strongly the event marks a technique that the run missed. A mark that accuses counts most.
    fn lesson(&self, entry: &Entry, census: &Census) -> f64 {
        let marks = entry
            .features
            .iter()
            .filter_map(|feature| census.marks.get(feature));
        let missed = marks.filter(|mark| self.missed_techniques.contains(&mark.technique));
        missed
            .map(|mark| if mark.innocent == 0 { 3.0 } else { 1.0 })
            .fold(0.0, f64::max)
    }

    /// From 0 to 1: how far the two keys ask for the same answer.
    fn kinship(&self, other: &Self) -> f64 {
        let [own, others] =
            [self, other].map(|exhibit| exhibit.key.techniques.as_deref().unwrap_or_default());
        let shared = own
            .iter()
            .filter(|technique| others.contains(technique))
            .count();
        match own.len().max(others.len()) {
            _ if self.verdict() != other.verdict() => 0.0,
            0 => 1.0,
            most => 0.15 + 0.85 * shared as f64 / most as f64,
        }
    }
}

/// An exhibit's place, and the events to show of it.
pub(crate) type Choice<'a> = (usize, Vec<&'a Entry>);

/// What it is still worth to show each feature. Showing one halves its worth.
#[derive(Clone)]
struct Worth(HashMap<u64, f64>);

impl Worth {
    fn of(&self, entry: &Entry) -> f64 {
        entry
            .features
            .iter()
            .filter_map(|feature| self.0.get(feature))
            .sum()
    }

    fn of_all(&self, sample: &Sample) -> f64 {
        let mut shared: Vec<_> = self
            .0
            .iter()
            .filter(|(feature, _)| sample.features.contains(feature))
            .map(|(_, worth)| *worth)
            .collect();
        // Summed in one order, so that the same runs always give the same request.
        shared.sort_by(f64::total_cmp);
        shared.iter().sum()
    }

    fn take<'a>(
        &mut self,
        sample: &'a Sample,
        limit: usize,
        value: impl Fn(&Self, &Entry) -> f64,
    ) -> Vec<&'a Entry> {
        let valued = sample
            .entries
            .iter()
            .map(|entry| (value(self, entry), entry));
        let mut ranked: Vec<_> = valued.filter(|(value, _)| *value > 0.0).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Worth only falls, so an entry far down the first ranking would hardly be taken.
        let mut left: Vec<_> = ranked
            .into_iter()
            .take(5 * limit)
            .map(|(_, entry)| entry)
            .collect();
        let mut taken = Vec::new();
        while taken.len() < limit
            && let Some(best) = best_of(0..left.len(), |place| value(self, left[place]))
        {
            let entry = left.remove(best);
            for feature in &entry.features {
                self.0.entry(*feature).and_modify(|worth| *worth /= 2.0);
            }
            taken.push(entry);
        }
        taken
    }
}

/// The first of the places with the highest value.
fn best_of(places: impl Iterator<Item = usize>, value: impl Fn(usize) -> f64) -> Option<usize> {
    places
        .map(|place| (value(place), place))
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, place)| place)
}

/// The blamed exhibits, led by those that share a rare word with most failures of their own sort.
fn leads(
    exhibits: &[Exhibit],
    census: &Census,
    is_relevant: &dyn Fn(&Entry) -> bool,
) -> Vec<usize> {
    let promise = |lead: &Exhibit| {
        let words = lead
            .sample
            .entries
            .iter()
            .filter(|entry| is_relevant(entry))
            .flat_map(|entry| &entry.words);
        let shared = |places: &Vec<usize>| {
            let blamed = places
                .iter()
                .map(|&place| &exhibits[place])
                .filter(|other| other.is_blamed);
            blamed.map(|other| lead.kinship(other)).sum::<f64>().powi(2) / (1 + places.len()) as f64
        };
        words
            .filter_map(|word| census.rare.get(word.as_str()))
            .map(shared)
            .fold(0.0, f64::max)
            + lead
                .sample
                .entries
                .iter()
                .filter(|entry| is_relevant(entry))
                .map(|entry| 3.0 * lead.lesson(entry, census))
                .fold(0.0, f64::max)
    };
    let mut leads: Vec<_> = (0..exhibits.len())
        .filter(|&place| exhibits[place].is_blamed)
        .collect();
    leads.sort_by_cached_key(|&place| (-1e6 * promise(&exhibits[place])) as i64);
    leads
}

/// The lead, then its allies among the blamed, then the look-alikes. Each of the `failed_attempts`
/// moves on to another lead. If a skill's `description` names a source, its events are preferred.
pub(crate) fn choose<'a>(
    exhibits: &'a [Exhibit],
    census: &Census,
    description: Option<&str>,
    failed_attempts: usize,
) -> Vec<Choice<'a>> {
    let is_relevant = |entry: &Entry| description.is_none_or(|description| entry.fits(description));
    let leads = leads(exhibits, census, &is_relevant);
    let Some(&lead) = leads.get(failed_attempts % leads.len().max(1)) else {
        return Vec::new();
    };
    let telling = |worth: &Worth, entry: &Entry, exhibit: &Exhibit| {
        telling(worth, entry, exhibit, census) * if is_relevant(entry) { 1.0 } else { 0.01 }
    };
    let marks = marks(exhibits, &exhibits[lead]);
    let led = marks
        .clone()
        .take(&exhibits[lead].sample, LEAD_EVENTS, |worth, entry| {
            telling(worth, entry, &exhibits[lead])
        });
    let shown = || led.iter().flat_map(|entry| &entry.features);
    let likeness = Worth(
        shown()
            .map(|feature| (*feature, marks.0[feature]))
            .collect(),
    );
    let unrefuted = Worth(shown().map(|feature| (*feature, 1.0)).collect());
    let mut chosen = vec![(lead, led)];

    let mut allies: Vec<_> = (0..exhibits.len())
        .filter(|&place| place != lead && exhibits[place].is_blamed)
        .collect();
    allies.sort_by_cached_key(|&place| {
        (-1e6 * likeness.of_all(&exhibits[place].sample) * exhibits[lead].kinship(&exhibits[place]))
            as i64
    });
    for place in allies.into_iter().take(ALLIES.0) {
        let exhibit = &exhibits[place];
        chosen.push((
            place,
            likeness
                .clone()
                .take(&exhibit.sample, ALLIES.1, |worth, entry| {
                    telling(worth, entry, exhibit)
                }),
        ));
    }

    for has_same_verdict in [false, true] {
        let mut worth = unrefuted.clone();
        for _ in 0..LOOK_ALIKES.0 {
            let is_open = |place: &usize| {
                (exhibits[*place].verdict() == exhibits[lead].verdict()) == has_same_verdict
                    && exhibits[*place].is_reached
                    && chosen.iter().all(|(taken, _)| taken != place)
            };
            let Some(place) = best_of((0..exhibits.len()).filter(is_open), |place| {
                worth.of_all(&exhibits[place].sample)
            }) else {
                break;
            };
            let entries = look_alikes(&mut worth, &exhibits[place].sample, &chosen[0].1);
            if entries.is_empty() {
                break;
            }
            chosen.push((place, entries));
        }
    }
    chosen
}

/// A twin shares most of the lead's events, so it may show as many of them as the lead does.
fn look_alikes<'a>(worth: &mut Worth, sample: &'a Sample, led: &[&Entry]) -> Vec<&'a Entry> {
    let is_first_to_refute = |worth: &Worth, entry: &Entry| {
        entry
            .features
            .iter()
            .any(|feature| worth.0.get(feature) == Some(&1.0))
    };
    let mut entries = worth.take(sample, led.len(), |worth, entry| {
        if is_first_to_refute(worth, entry) {
            worth.of(entry)
        } else {
            0.0
        }
    });
    let is_new = |entry: &Entry| entries.iter().all(|taken| !std::ptr::eq(*taken, entry));
    let more = worth.take(
        sample,
        LOOK_ALIKES.1.saturating_sub(entries.len()),
        |worth, entry| if is_new(entry) { worth.of(entry) } else { 0.0 },
    );
    entries.extend(more);
    entries
}

/// How well each of the lead's features marks the cases of its sort, and no others.
fn marks(exhibits: &[Exhibit], lead: &Exhibit) -> Worth {
    let mut tallies: HashMap<u64, (f64, f64)> = HashMap::new();
    for exhibit in exhibits {
        let kinship = lead.kinship(exhibit);
        // A case with another verdict counts for more against a feature than one with other techniques.
        let weight = if kinship > 0.0 { 1.0 } else { 3.0 };
        for feature in lead.sample.features.intersection(&exhibit.sample.features) {
            let (kin, all) = tallies.entry(*feature).or_default();
            *kin += kinship;
            *all += weight;
        }
    }
    let mark = |(feature, (kin, all)): (u64, (f64, f64))| {
        (feature, (kin / (all + 0.5)).powi(2) * (1.0 + kin).ln())
    };
    Worth(tallies.into_iter().map(mark).collect())
}

/// An event tells by its best mark, by holding what the run missed, and by its rare words.
fn telling(worth: &Worth, entry: &Entry, exhibit: &Exhibit, census: &Census) -> f64 {
    let best = entry
        .features
        .iter()
        .filter_map(|feature| worth.0.get(feature))
        .fold(0.0, |best: f64, worth| best.max(*worth));
    let holds_missed = entry
        .holds
        .iter()
        .any(|(_, ioc)| exhibit.missed.contains(ioc));
    let rare_words = entry
        .words
        .iter()
        .filter(|word| census.rare.contains_key(word.as_str()))
        .take(3)
        .count();
    // Among common words, a feature that marks a few cases does so by chance.
    let mark = (best + 0.02 * worth.of(entry)) * if rare_words > 0 { 1.0 } else { 0.4 };
    mark + exhibit.lesson(entry, census)
        + 0.08 * rare_words as f64
        + if holds_missed { 0.3 } else { 0.0 }
        + 0.01 / entry.count() as f64
}
