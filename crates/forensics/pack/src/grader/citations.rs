//! The source of each value that a report claims, for people to read.
//!
//! A value often stands in many records, some of them innocent. So the source is the record that the
//! report cites beside the value, and only failing that the first one to hold it.

mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use evidence::indicators::{Ioc, IocType, file_name};
use evidence::{At, Needles};
use rayon::prelude::*;
use scorer::{Assessment, Citation, Source};
use suite::{Case, Run};

use super::report::wording::pattern;
use super::{Account, Claim};
use records::{Record, Records, Wanted};

const MAX_CLAIMS: usize = 200;
const MAX_FILES: usize = 5000;
/// How much of a report is searched for citations, and how many mentions of each value.
const MAX_REPORT: usize = 1 << 20;
const MAX_MENTIONS: usize = 12;

/// What a line of a report gives as the source of a value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reference {
    file: String,
    /// If not, the file is only the first to hold the value.
    is_named: bool,
    /// Of lines or records.
    numbers: Vec<u64>,
    /// Times of day, such as `09:14:03`.
    times: Vec<String>,
}

/// Reads a case's evidence files once, however many runs cite them.
pub(super) fn of(runs: &[(&Case, &Run, &Assessment)]) -> Vec<Vec<Citation>> {
    let mut cases: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (place, (case, ..)) in runs.iter().enumerate() {
        cases.entry(&case.id).or_default().push(place);
    }
    let of_case = |(_, places): (&str, Vec<usize>)| {
        let reports = places.iter().map(|place| {
            let (_, run, assessment) = runs[*place];
            let mut claims = Account::of(assessment).claims;
            claims.truncate(MAX_CLAIMS);
            (run.report.as_str(), claims)
        });
        let cited = cite(runs[places[0]].0.evidence.as_deref(), reports.collect());
        places.into_iter().zip(cited)
    };
    let cited: BTreeMap<_, _> = cases.into_par_iter().flat_map_iter(of_case).collect();
    cited.into_values().collect()
}

fn cite(evidence: Option<&Path>, reports: Vec<(&str, Vec<Claim>)>) -> Vec<Vec<Citation>> {
    let evidence = evidence.filter(|_| reports.iter().any(|(_, claims)| !claims.is_empty()));
    let listed = evidence.into_iter().flat_map(evidence::list).flatten();
    let files = BTreeMap::from_iter(listed.take(MAX_FILES).map(|it| (it.name, it.path)));
    let names = Vec::from_iter(files.keys().map(String::as_str));
    let refer = |(report, claims): &(&str, Vec<Claim>)| {
        let text = plain(&suite::excerpt::ends(report, MAX_REPORT));
        Vec::from_iter(claims.iter().map(|claim| references(&text, claim, &names)))
    };
    let references = Vec::from_iter(reports.iter().map(refer));

    let mut wanted: BTreeMap<&str, Wanted> = BTreeMap::new();
    let claims = reports.iter().flat_map(|(_, claims)| claims);
    for (claim, references) in claims.zip(references.iter().flatten()) {
        for reference in references {
            let wanted = wanted.entry(&reference.file).or_default();
            wanted.numbers.extend(&reference.numbers);
            wanted.times.extend(reference.times.iter().cloned());
            wanted.values.insert(claim.ioc.clone());
        }
        if let Some(place) = &claim.grounding.evidence {
            let wanted = wanted.entry(&place.file).or_default();
            wanted.places.insert(claim.ioc.clone(), place.at);
        }
    }
    let read = |(name, wanted)| Some((name, Records::read(files.get(name)?, wanted)?));
    let records = BTreeMap::from_iter(wanted.into_iter().filter_map(read));

    // Runs of one case mostly claim and cite the same.
    let mut known = BTreeMap::new();
    let mut all = Vec::new();
    for ((_, claims), references) in reports.iter().zip(&references) {
        let mut cited = Vec::new();
        for (claim, references) in claims.iter().zip(references) {
            let sources = known
                .entry((&claim.ioc, references))
                .or_insert_with(|| sources(claim, references, &records));
            cited.push(Citation {
                kind: claim.ioc.kind.to_string(),
                value: claim.ioc.value.clone(),
                outcome: format!("{:?}", claim.outcome).to_lowercase(),
                tool_call: claim.grounding.tool_call.clone(),
                find: |cited, text| find(&Ioc::new(cited.kind.parse().ok()?, &cited.value), text),
                sources: sources.clone(),
                is_in_prompt: claim.grounding.prompt,
            });
        }
        all.push(cited);
    }
    all
}

/// In lower case, refanged, and with one kind of slash.
fn plain(text: &str) -> String {
    let swaps = [
        ("[.]", "."),
        ("[:]", ":"),
        ("hxxp", "http"),
        (r"\|", "|"),
        (r"\_", "_"),
        (r"\\", "/"),
        (r"\", "/"),
    ];
    swaps.iter().fold(text.to_lowercase(), |text, (from, to)| {
        text.replace(from, to)
    })
}

/// What the lines that mention a claim's value cite; rows of a table first.
fn references(report: &str, claim: &Claim, files: &[&str]) -> Vec<Reference> {
    let value = plain(&claim.ioc.value);
    let mut lines = Vec::from_iter(
        report
            .lines()
            .filter(|line| word_at(line, &value).is_some())
            .take(MAX_MENTIONS),
    );
    lines.sort_by_key(|line| !line.starts_with('|'));
    let mut references = Vec::new();
    for line in lines {
        let line = line.replace(&value, " ");
        let numbers = pattern!(
            r"(?:\b(?:lines?|rows?|entry|(?:event ?)?records?(?: ?(?:id|no\.?|number))?)[ :=#`]*|\.[a-z][a-z0-9]*`?(?::|#l?| #| l))(\d{1,12})\b"
        );
        let numbers = numbers.captures_iter(line.as_bytes());
        let numbers =
            Vec::from_iter(numbers.filter_map(|it| str::from_utf8(&it[1]).ok()?.parse().ok()));
        let times = pattern!(r"\d\d:\d\d:\d\d").find_iter(line.as_bytes());
        let times = Vec::from_iter(times.map(|it| line[it.range()].to_owned()));
        let named = |name: fn(&str) -> &str| {
            let placed = files
                .iter()
                .filter_map(|file| Some((word_at(&line, &plain(name(file)))?, *file)));
            Vec::from_iter(
                BTreeSet::from_iter(placed)
                    .into_iter()
                    .map(|(_, file)| file),
            )
        };
        let mut named = Some(named(|path| path))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| named(file_name));
        let is_named = !named.is_empty();
        let has_place = !numbers.is_empty() || !times.is_empty();
        if !is_named && has_place {
            named.extend(
                claim
                    .grounding
                    .evidence
                    .iter()
                    .map(|place| place.file.as_str()),
            );
        }
        references.extend(named.into_iter().map(|file| Reference {
            file: file.to_owned(),
            is_named,
            numbers: numbers.clone(),
            times: times.clone(),
        }));
    }
    references
}

/// Where `word` stands in a line, and not as a part of a longer name.
fn word_at(line: &str, word: &str) -> Option<usize> {
    let continues = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    line.match_indices(word).map(|(at, _)| at).find(|at| {
        let (before, after) = (&line[..*at], &line[at + word.len()..]);
        !before.trim_end_matches('.').ends_with(continues)
            && !after.trim_start_matches('.').starts_with(continues)
    })
}

/// The cited record. If that does not hold the value, or none is cited, also the first that does.
fn sources(
    claim: &Claim,
    references: &[Reference],
    files: &BTreeMap<&str, Records>,
) -> Vec<Source> {
    let cited = || {
        references
            .iter()
            .filter_map(|it| Some((it, files.get(it.file.as_str())?)))
    };
    let source = |file: &str, record: &Record, note| Source {
        place: format!("{file}, {}", record.at),
        text: record.text.clone(),
        note,
    };
    let numbered = cited().flat_map(|(it, records)| {
        let found = it
            .numbers
            .iter()
            .flat_map(|number| records.numbered(*number));
        found.map(|record| source(&it.file, record, "The report cites this record."))
    });
    let timed = cited().flat_map(|(it, records)| {
        let found = it.times.iter().flat_map(|time| records.timed(time));
        found.map(|record| {
            source(
                &it.file,
                record,
                "The report cites the time of this record.",
            )
        })
    });
    if let Some(found) = numbered.chain(timed).find(|it| holds(&claim.ioc, &it.text)) {
        return vec![found];
    }
    let named = || cited().filter(|(it, _)| it.is_named);
    let mistaken = named().find_map(|(it, records)| {
        let record = it
            .numbers
            .iter()
            .find_map(|number| records.numbered(*number).first())?;
        Some(source(
            &it.file,
            record,
            "The report cites this record, but the value was not found in it.",
        ))
    });
    let in_cited_file = named().find_map(|(it, records)| {
        let note =
            "This is the first place that holds the value in the file that the report cites.";
        Some(source(&it.file, records.first(&claim.ioc)?, note))
    });
    let anywhere = || {
        let place = claim.grounding.evidence.as_ref()?;
        let unread = Record {
            at: place.at,
            text: String::new(),
        };
        let record = files
            .get(place.file.as_str())
            .and_then(|it| it.first(&claim.ioc));
        let note = "This is the first place in the evidence that holds the value. The report does not cite it.";
        let note = if matches!(place.at, At::Name | At::File) {
            "The value is the name or the hash of this file."
        } else {
            note
        };
        Some(source(&place.file, record.unwrap_or(&unread), note))
    };
    mistaken
        .into_iter()
        .chain(in_cited_file.or_else(anywhere))
        .collect()
}

/// Logs often keep an account apart from its domain, and a URL's path apart from its host.
fn holds(ioc: &Ioc, text: &str) -> bool {
    let part = match ioc.kind {
        IocType::User => Some(Ioc::new(ioc.kind, file_name(&ioc.value))),
        IocType::Url => ioc.url_host(),
        _ => None,
    };
    [ioc]
        .into_iter()
        .chain(&part)
        .any(|it| find(it, text).is_some())
}

fn find(ioc: &Ioc, text: &str) -> Option<Range<usize>> {
    let at = Needles::new(std::slice::from_ref(ioc))
        .find(text.as_bytes())
        .pop()??;
    Some(at..at + ioc.value.len())
}
