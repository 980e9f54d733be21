//! What a rewriter may be shown of one case's evidence: its distinct events, the rarest first.
//!
//! The work and the result are bounded, however large the evidence is.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::baseline::{Cache, Excerpt, Mark};
use anyhow::Result;
use evidence::indicators::Ioc;
use evidence::{Event, Format, Needles};
use suite::Digest;

/// What is read of one case, in equal shares of its files.
const MAX_FILES: usize = 200;
const MAX_READ: usize = 100_000;
/// Distinct events that are counted, and that are kept.
const MAX_COUNTED: usize = 4_000;
const MAX_KEPT: usize = 1_200;
/// Each file may add so many, however small its share is.
const LEAST_SHARE: usize = 400;
/// How many commands are kept for each event of another kind.
const COMMANDS_A_TURN: usize = 4;
const MOST_MARKS: usize = 6;
const MAX_WORDS: usize = 400_000;

/// A value is cut twice. What is kept is much longer than what is shown, and the masking comes
/// between, so that no cut lets half of a secret through.
const KEPT_BYTES: usize = 4_000;
const SHOWN_BYTES: usize = 480;
const EXCERPT_BYTES: usize = 1_200;

pub(crate) type Samples = Cache<(PathBuf, Vec<Ioc>), Sample, { 512 << 20 }>;

/// What is usual among the train cases.
#[derive(Default)]
pub(crate) struct Census<'a> {
    /// The words that few cases hold, each with the places of those that do.
    pub rare: HashMap<&'a str, Vec<usize>>,
    /// How many cases hold each kind of event.
    kinds: HashMap<u64, usize>,
    /// The features that go with a technique.
    pub marks: HashMap<u64, Mark>,
}

impl<'a> Census<'a> {
    /// A word is rare if at most one case in so many holds it, or at most this few.
    const RARE_ONE_IN: usize = 10;
    const ALWAYS_RARE: usize = 4;

    pub(crate) fn of(samples: impl ExactSizeIterator<Item = &'a Sample>) -> Self {
        let most = (samples.len() / Self::RARE_ONE_IN).max(Self::ALWAYS_RARE);
        let mut census = Self::default();
        for (place, sample) in samples.enumerate() {
            for word in &sample.vocabulary {
                census.rare.entry(word).or_default().push(place);
            }
            for kind in sample
                .entries
                .iter()
                .map(|entry| entry.features[0])
                .collect::<HashSet<_>>()
            {
                *census.kinds.entry(kind).or_default() += 1;
            }
        }
        census.rare.retain(|_, places| places.len() <= most);
        census
    }
}

/// One event, standing for all that look like it.
pub(crate) struct Entry {
    excerpt: Excerpt,
    /// Its kind, then its words and codes.
    pub features: Vec<u64>,
    /// The words of those features.
    pub words: BTreeSet<String>,
    /// The key's indicators that it holds, each after its field.
    pub holds: Vec<(String, Ioc)>,
}

impl Entry {
    pub(crate) fn count(&self) -> u64 {
        self.excerpt.count
    }

    pub(crate) fn fits(&self, description: &str) -> bool {
        self.excerpt.fits(description)
    }

    /// The text for the request. It says where the `missed` indicators stand, and never what they are.
    pub(crate) fn show(
        &self,
        missed: &[Ioc],
        census: &Census,
        mask: &dyn Fn(&str) -> String,
    ) -> String {
        let mut excerpt = self.excerpt.clone();
        // JSON may be keyed by a host or an answer, so names are masked too.
        for (name, value) in &mut excerpt.fields {
            (*name, *value) = (mask(name), mask(value));
        }
        shorten(&mut excerpt);
        let lacked = self.holds.iter().filter(|(_, ioc)| missed.contains(ioc));
        excerpt.missed = lacked.map(|(field, ioc)| (mask(field), ioc.kind)).collect();
        excerpt.missed.dedup();
        excerpt.spread = census.kinds[&self.features[0]];
        // Only words that the masks have left in sight.
        let in_sight: BTreeSet<_> = excerpt.vocabulary().collect();
        let counted = |word: &String| Some((word.clone(), census.rare.get(word.as_str())?.len()));
        excerpt.rare = self
            .words
            .intersection(&in_sight)
            .filter_map(counted)
            .collect();
        let marked = |(feature, test)| {
            Some(Mark {
                test,
                ..census.marks.get(&feature)?.clone()
            })
        };
        excerpt.marks = excerpt.tests().into_iter().filter_map(marked).collect();
        excerpt
            .marks
            .sort_by_key(|mark| (mark.innocent > 0, std::cmp::Reverse(mark.cases)));
        excerpt.marks.truncate(MOST_MARKS);
        excerpt.to_string()
    }
}

#[derive(Default)]
pub(crate) struct Sample {
    pub entries: Vec<Entry>,
    /// Those of all the entries.
    pub features: HashSet<u64>,
    pub vocabulary: HashSet<String>,
}

impl Sample {
    /// Events that hold one of the key's `iocs` are always among the entries.
    pub(crate) fn of(evidence: &Path, iocs: Vec<Ioc>, samples: &Samples) -> Result<Arc<Self>> {
        let key = (evidence.to_owned(), iocs);
        if let Some(sample) = samples.get(&key) {
            return Ok(sample);
        }
        let mut entries = rarest_first(distinct(evidence, &key.1)?);
        let vocabulary: HashSet<_> = entries
            .iter()
            .flat_map(|entry| entry.excerpt.vocabulary())
            .take(MAX_WORDS)
            .collect();
        entries.truncate(MAX_KEPT);
        let mut bytes = 64 * vocabulary.len();
        for entry in &mut entries {
            let mut shown = entry.excerpt.clone();
            shorten(&mut shown);
            (entry.features, entry.words) = shown.features();
            bytes += 88 * entry.features.len()
                + entry
                    .excerpt
                    .fields
                    .iter()
                    .map(|(name, value)| 48 + name.len() + value.len())
                    .sum::<usize>();
        }
        let features = entries
            .iter()
            .flat_map(|entry| entry.features.clone())
            .collect();
        Ok(samples.insert(
            key,
            Self {
                entries,
                features,
                vocabulary,
            },
            bytes,
        ))
    }
}

fn distinct(evidence: &Path, iocs: &[Ioc]) -> Result<Vec<Entry>> {
    let files = evidence::list(evidence)
        .map(|file| file?.open())
        // An undecodable image gives one event, and only after it has been hashed whole.
        .filter(|file| {
            !file
                .as_ref()
                .is_ok_and(|file| file.format == Format::Container)
        })
        .take(MAX_FILES)
        .collect::<std::io::Result<Vec<_>>>()?;
    let needles = Needles::new(iocs);
    let mut entries: Vec<Entry> = Vec::new();
    let mut places: HashMap<Digest, usize> = HashMap::new();
    for file in &files {
        let room = entries.len() + (MAX_COUNTED / files.len()).max(LEAST_SHARE);
        for event in file.events().take(MAX_READ / files.len()).flatten() {
            let entry = entry_of(&event, iocs, &needles);
            let shape = Digest::of(format!("{}{:?}", entry.excerpt.shape(), entry.holds));
            let room = room
                + if entry.holds.is_empty() {
                    0
                } else {
                    MAX_KEPT / files.len()
                };
            if let Some(&place) = places.get(&shape) {
                entries[place].excerpt.count += 1;
            } else if entries.len() < room {
                places.insert(shape, entries.len());
                entries.push(entry);
            }
        }
    }
    Ok(entries)
}

fn entry_of(event: &Event, iocs: &[Ioc], needles: &Needles) -> Entry {
    let mut excerpt = Excerpt::of(event);
    let mut holds = Vec::new();
    for (field, value) in &mut excerpt.fields {
        if !iocs.is_empty() {
            let found = needles.find(value.as_bytes()).into_iter().zip(iocs);
            holds.extend(
                found
                    .filter(|(place, _)| place.is_some())
                    .map(|(_, ioc)| (field.clone(), ioc.clone())),
            );
        }
        cut_middle(value, KEPT_BYTES);
    }
    Entry {
        excerpt,
        features: Vec::new(),
        words: BTreeSet::new(),
        holds,
    }
}

/// Holders of indicators come first. Then each kind takes its turn, so that no busy one crowds out
/// the others.
fn rarest_first(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by_key(Entry::count);
    let mut turns = HashMap::new();
    let mut next_turn = |entry: &Entry| {
        *turns
            .entry((entry.holds.is_empty(), entry.excerpt.kind_feature()))
            .and_modify(|turn| *turn += 1)
            .or_insert(0)
    };
    let mut ranked: Vec<_> = entries
        .into_iter()
        .map(|entry| {
            (
                next_turn(&entry)
                    / if entry.excerpt.is_command() {
                        COMMANDS_A_TURN
                    } else {
                        1
                    },
                entry,
            )
        })
        .collect();
    ranked.sort_by_key(|(turn, entry)| (entry.holds.is_empty(), *turn));
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

/// Cuts the longest values until the excerpt fits.
fn shorten(excerpt: &mut Excerpt) {
    let size = |limit: usize| {
        excerpt
            .fields
            .iter()
            .map(|(_, value)| value.len().min(limit))
            .sum::<usize>()
    };
    let limit = (1..=12)
        .rev()
        .map(|step| SHOWN_BYTES * step / 12)
        .find(|&limit| size(limit) <= EXCERPT_BYTES);
    for (_, value) in &mut excerpt.fields {
        cut_middle(value, limit.unwrap_or(SHOWN_BYTES / 12));
    }
}

/// A command's point is at its start, and an audit record's at its end, so both ends stay.
fn cut_middle(value: &mut String, limit: usize) {
    if value.len() > limit {
        let middle =
            value.floor_char_boundary(limit / 2)..value.ceil_char_boundary(value.len() - limit / 2);
        value.replace_range(middle, "…");
    }
}

#[cfg(test)]
mod tests {
    use evidence::indicators::IocType;

    use super::*;

    #[test]
    fn the_rare_event_leads_and_no_part_of_its_secret_is_shown() {
        let folder = tempfile::tempdir().unwrap();
        let secret = Ioc::new(IocType::Domain, "a-long-secret-name.example");
        let noise = (0..500)
            .map(|n| format!("{{\"EventID\":1,\"CommandLine\":\"backup.exe --job {n}\"}}\n"));
        let padding = "x ".repeat(SHOWN_BYTES / 4 - 5);
        let rare = format!(
            "{{\"EventID\":1,\"CommandLine\":\"{padding}{} {padding}{padding}\"}}\n",
            secret.value
        );
        std::fs::write(
            folder.path().join("log.jsonl"),
            noise.collect::<String>() + &rare,
        )
        .unwrap();

        let sample = Sample::of(folder.path(), vec![secret.clone()], &Samples::default()).unwrap();
        let counts: Vec<_> = sample.entries.iter().map(Entry::count).collect();
        assert_eq!(counts, [1, 500]);
        let shown = sample.entries[0].show(
            std::slice::from_ref(&secret),
            &Census::of([&*sample].into_iter()),
            &|text| text.replace(&secret.value, "<domain>"),
        );
        assert!(
            shown.starts_with("# jsonl, seen 1 time(s), of a kind that 1 train case(s) hold; missed: CommandLine=domain\n"),
            "{shown}"
        );
        assert!(
            !shown.contains("a-long") && shown.len() < SHOWN_BYTES + 150,
            "{shown}"
        );
    }
}
