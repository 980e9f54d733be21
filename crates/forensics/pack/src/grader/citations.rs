//! The source of each value that a report claims, for people to read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use evidence::indicators::Ioc;
use evidence::{At, EvidenceFile, Needles};
use rayon::prelude::*;
use scorer::{Assessment, Citation};
use suite::Case;
use suite::excerpt::{REACH, near};

use super::{Account, Claim};

const MAX_CLAIMS: usize = 200;
/// Records and lines are reached by reading up to them, so later ones are only named.
const MAX_INDEX: u64 = 200_000;

/// Reads each evidence file once, however many runs cite it.
pub(super) fn of(runs: &[(&Case, &Assessment)]) -> Vec<Vec<Citation>> {
    let claims_of = |(_, assessment): &(&Case, &Assessment)| {
        Account::of(assessment)
            .claims
            .into_iter()
            .take(MAX_CLAIMS)
            .collect()
    };
    let claims: Vec<Vec<Claim>> = runs.par_iter().map(claims_of).collect();
    let mut files: BTreeMap<_, BTreeMap<&Ioc, At>> = BTreeMap::new();
    for ((case, _), claims) in runs.iter().zip(&claims) {
        for claim in claims {
            if let (Some(root), Some(place)) = (&case.evidence, &claim.grounding.evidence) {
                files
                    .entry((&case.id, root, &place.file))
                    .or_default()
                    .insert(&claim.ioc, place.at);
            }
        }
    }
    let excerpts = files
        .into_par_iter()
        .flat_map_iter(|((case, root, file), cited)| {
            let texts = at_places(root, file, &Vec::from_iter(cited.values().copied()));
            cited.into_keys().zip(texts).filter_map(move |(ioc, text)| {
                let found = find(ioc, text.as_ref()?)?;
                Some(((case, ioc), near(&text?, found.start, found.len())))
            })
        });
    let excerpts: HashMap<_, _> = excerpts.collect();
    let cite = |case: &Case,
                Claim {
                    ioc,
                    grounding,
                    outcome,
                    ..
                }: &Claim| Citation {
        kind: ioc.kind.to_string(),
        value: ioc.value.clone(),
        outcome: format!("{outcome:?}").to_lowercase(),
        tool_call: grounding.tool_call.clone(),
        find: |cited, text| find(&Ioc::new(cited.kind.parse().ok()?, &cited.value), text),
        place: grounding
            .evidence
            .as_ref()
            .map(|place| format!("{}, {}", place.file, place.at)),
        excerpt: excerpts.get(&(&case.id, ioc)).cloned(),
        is_in_prompt: grounding.prompt,
    };
    let all = runs.iter().zip(&claims);
    all.map(|((case, _), claims)| claims.iter().map(|claim| cite(case, claim)).collect())
        .collect()
}

fn find(ioc: &Ioc, text: &str) -> Option<Range<usize>> {
    let at = Needles::new(std::slice::from_ref(ioc))
        .find(text.as_bytes())
        .pop()??;
    Some(at..at + ioc.value.len())
}

/// The text at each of these places of one evidence file. What cannot be read is left out, since
/// the report still names the place.
pub fn at_places(evidence: &Path, name: &str, places: &[At]) -> Vec<Option<String>> {
    let path = if evidence.is_dir() {
        evidence.join(name)
    } else {
        evidence.to_owned()
    };
    let (mut lines, mut records) = (BTreeSet::new(), BTreeSet::new());
    for place in places {
        match *place {
            At::Line(number) if number <= MAX_INDEX => lines.insert(number),
            At::Record(index) if index <= MAX_INDEX => records.insert(index),
            _ => false,
        };
    }
    let (lines, records) = (read_lines(&path, &lines), read_records(&path, &records));
    let text = |place: &At| match place {
        At::Offset(offset) => read_window(&path, *offset),
        At::Line(number) => lines.as_ref()?.get(number).cloned(),
        At::Record(index) => records.as_ref()?.get(index).cloned(),
        At::Name | At::File => None,
    };
    places.iter().map(text).collect()
}

fn read_window(path: &Path, offset: u64) -> Option<String> {
    let mut file = std::fs::File::open(path).ok()?;
    let reach = 4 * REACH as u64;
    file.seek(SeekFrom::Start(offset.saturating_sub(reach)))
        .ok()?;
    let mut bytes = Vec::new();
    file.take(3 * reach).read_to_end(&mut bytes).ok()?;
    // This makes UTF-16 legible, and binary structure a row of dots.
    bytes.retain(|&byte| byte != 0);
    let is_noise =
        |letter: char| letter == '\u{fffd}' || (letter.is_control() && !letter.is_whitespace());
    Some(String::from_utf8_lossy(&bytes).replace(is_noise, "·"))
}

fn read_lines(path: &Path, wanted: &BTreeSet<u64>) -> Option<HashMap<u64, String>> {
    let last = *wanted.last()?;
    let file = std::fs::File::open(path).ok()?.take(256 * suite::text::MIB);
    let lines = (1..=last).zip(BufReader::new(file).split(b'\n').map_while(Result::ok));
    let lines = lines.filter(|(number, _)| wanted.contains(number));
    Some(
        lines
            .map(|(number, line)| (number, suite::text::decode(&line)))
            .collect(),
    )
}

fn read_records(path: &Path, wanted: &BTreeSet<u64>) -> Option<HashMap<u64, String>> {
    wanted.first()?;
    let events = EvidenceFile::open(path)
        .ok()?
        .events()
        .take(MAX_INDEX as usize)
        .flatten();
    let events = events
        .filter(|event| wanted.contains(&event.index))
        .take(wanted.len());
    let text = |event: evidence::Event| {
        let fields = event
            .fields()
            .map(|(name, value)| format!("{name}={value}  "));
        (event.index, String::from_iter(fields))
    };
    Some(events.map(text).collect())
}
