//! The hosts, users and addresses that are peculiar to a case's evidence. An edit that names one
//! would learn the case, and not the skill.
//!
//! An address has a shape, so it is taken from the edit and searched for in the evidence. A name
//! has none, so names are gathered from the places in the evidence where names stand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use evidence::indicators::{Ioc, IocType};
use evidence::{Event, EvidenceFile, Format};
use rayon::prelude::*;
use regex::Regex;

use rewriter::leaks::stock::is_ordinary;
use rewriter::leaks::{Hit, Kind, Needle, is_word};

use super::stock::is_stock;

/// Names are gathered from this many events of each file.
const MAX_EVENTS: usize = 200_000;

/// How the names of fields that hold a user or a host end, in lower case.
const USER_FIELDS: [&str; 5] = ["user", "username", "user_name", "account", "accountname"];
const HOST_FIELDS: [&str; 7] = [
    "host",
    "hostname",
    "host_name",
    "computer",
    "computername",
    "workstation",
    "workstationname",
];

static PROFILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:[\\/]users[\\/]+|/home/)([a-z0-9._-]+)[\\/]"));
/// In free text: a label and its value, or a name that is shaped like a machine's.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i:\b(?:(user|account)|host|computer|workstation)(?:[ _]?name)?)"#,
        r#"(?:["']? ?[=:] *["']?([\w.$\\-]+)| ([A-Za-z]+[\d_.\\-][\w.$\\-]*))"#,
        r"|\b([A-Z]{2,}(?:-[A-Z]+)*-[A-Z]*\d[A-Z\d]*)\b",
    ))
});
const STANDARDS: [&str; 8] = [
    "aes-", "cve-", "iso-", "md-", "rfc-", "sha-", "tls-", "utf-",
];

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("a valid pattern")
}

/// A value that nearly every case holds is a fact of the site, and tells no case from another.
fn is_peculiar(holders: usize, cases: usize) -> bool {
    holders > 0 && (holders < 3 || holders * 10 < cases * 9)
}

pub fn gather(evidence: &[PathBuf]) -> Result<Vec<Needle>> {
    let each: Vec<_> = evidence
        .par_iter()
        .map(|path| names_in(path))
        .collect::<Result<_>>()?;
    let mut holders: BTreeMap<Ioc, usize> = BTreeMap::new();
    for name in each.into_iter().flatten() {
        *holders.entry(name).or_default() += 1;
    }
    holders.retain(|_, holders| is_peculiar(*holders, evidence.len()));
    let needle = |name: Ioc| Needle {
        what: name.kind.name(),
        value: name.value,
        kind: Kind::EvidenceValue,
    };
    Ok(holders.into_keys().map(needle).collect())
}

fn names_in(evidence: &Path) -> Result<BTreeSet<Ioc>> {
    let note_file = |mut names, file: EvidenceFile| {
        // A damaged record shows the rewriter nothing either.
        for event in file.events().take(MAX_EVENTS).flatten() {
            note_event(&event, &mut names);
        }
        names
    };
    let files = evidence::files(evidence).with_context(|| unreadable(evidence))?;
    let mut names: BTreeSet<Ioc> = (files.into_par_iter())
        .filter(|file| !matches!(file.format, Format::Container | Format::Binary))
        .fold(BTreeSet::new, note_file)
        .flatten_iter()
        .collect();
    names.retain(|name| !is_ordinary(&name.value));
    Ok(names)
}

fn note_event(event: &Event, names: &mut BTreeSet<Ioc>) {
    for (field, value) in event.fields() {
        let ends = |ending: &&str| {
            let end = field.get(field.len().saturating_sub(ending.len())..);
            end.is_some_and(|end| end.eq_ignore_ascii_case(ending))
        };
        if USER_FIELDS.iter().any(ends) {
            note(IocType::User, value, names);
        } else if HOST_FIELDS.iter().any(ends) {
            note(IocType::Host, value, names);
        } else if value.contains(['\\', '/']) {
            for profile in PROFILE.captures_iter(value) {
                note(IocType::User, &profile[1], names);
            }
        }
        if event.format == Format::Text {
            for found in LABELLED.captures_iter(value) {
                let kind = found.get(1).map_or(IocType::Host, |_| IocType::User);
                if let Some(name) = found.iter().skip(2).flatten().next() {
                    note(kind, name.as_str(), names);
                }
            }
        }
    }
}

/// Keeps the name proper: `ann` of `CORP\ann`, and `ws-7` of `WS-7.corp.example` or `WS-7$`.
fn note(kind: IocType, value: &str, names: &mut BTreeSet<Ioc>) {
    let name = evidence::indicators::file_name(value.trim()).trim_end_matches(['$', '.']);
    let mark = if kind == IocType::Host { '.' } else { '@' };
    let name = match name.split_once(mark) {
        // `files.corp.example` is left to the search for addresses, since `files` is a word.
        Some((label, _)) if kind == IocType::Host && is_word(label) => return,
        Some((name, _)) => name.to_lowercase(),
        None => name.to_lowercase(),
    };
    let is_standard = STANDARDS.iter().any(|prefix| name.starts_with(prefix));
    if name.starts_with(char::is_alphabetic) && name.len() <= 64 && !is_standard {
        names.insert(Ioc::new(kind, name));
    }
}

/// The addresses in `text` that are peculiar to some of the evidence.
pub fn addresses(text: &str, evidence: &[PathBuf], instructions: &str) -> Result<Vec<Hit>> {
    use IocType::{Domain, Email, Hash, Ip, Mac, Sid};
    let known = std::cell::LazyCell::new(|| {
        BTreeSet::from_iter(
            evidence::indicators::extract(instructions)
                .iter()
                .map(|it| it.ioc.normal()),
        )
    });
    let mut candidates = Vec::new();
    for mention in evidence::indicators::extract(text) {
        let ioc = mention.ioc.url_host().unwrap_or(mention.ioc).normal();
        let is_address = matches!(ioc.kind, Ip | Domain | Email | Mac | Sid | Hash);
        if is_address && !is_stock(&ioc) && !known.contains(&ioc) {
            candidates.push((ioc, mention.span));
        }
    }
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let values: Vec<Ioc> = candidates.iter().map(|(ioc, _)| ioc.clone()).collect();
    let search =
        |path: &PathBuf| evidence::search(path, &values, None).with_context(|| unreadable(path));
    let found: Vec<_> = evidence.par_iter().map(search).collect::<Result<_>>()?;
    let hits = candidates
        .into_iter()
        .enumerate()
        .filter_map(|(place, (ioc, span))| {
            let holders = found.iter().filter(|found| found.places[place].is_some());
            is_peculiar(holders.count(), evidence.len()).then_some(Hit {
                span,
                kind: Kind::EvidenceValue,
                what: ioc.kind.name(),
            })
        });
    Ok(hits.collect())
}

fn unreadable(evidence: &Path) -> String {
    format!("cannot check the edit against {}", evidence.display())
}
