//! The values in a suite's keys, with the parts of them that give a case away just as well.

use indicators::{Ioc, IocType};
use suite::key::KeyIoc;
use suite::{Case, Labels, Suite};

use crate::leak::Kind;
use crate::matcher::Needle;
use crate::stock::{is_common, is_ordinary, is_stock, without_drive};

/// The IOCs that a report should claim.
pub fn wanted_iocs(suite: &Suite) -> Vec<Needle> {
    let listed = suite
        .cases
        .iter()
        .flat_map(|case| case.key.iocs.iter().flatten());
    let mut needles = Vec::new();
    for listed in listed {
        needles.extend(spellings(listed));
        let part = telling_part(&listed.ioc().normal()).filter(|part| !is_stock(part));
        needles.extend(part.map(|part| needle(part.value, part.kind.name())));
    }
    needles
}

/// The IOCs that a report may claim, or must not.
pub fn other_iocs(suite: &Suite) -> Vec<Needle> {
    let keys = suite.cases.iter().map(|case| &case.key);
    (keys
        .flat_map(|key| key.allowed.iter().chain(&key.benign))
        .flat_map(spellings))
    .collect()
}

/// The literals of the keys that are no labels, each after its case. A scorer's own files are none.
pub fn literals(suite: &Suite) -> Vec<(&Case, String)> {
    let labels = Labels::of(&suite.cases);
    let mut literals = Vec::new();
    for case in &suite.cases {
        let is_program = |it: &String| case.key.command.is_some() && suite.root.join(it).exists();
        let own = case.literals().into_iter();
        let own = own.filter(|it| !labels.contains(it) && !is_program(it));
        literals.extend(own.map(|literal| (case, literal)));
    }
    literals
}

/// Those of them that would be out of place in any file.
pub fn telling_answers(suite: &Suite) -> Vec<Needle> {
    let literals = literals(suite).into_iter().map(|(_, literal)| literal);
    let telling = literals.filter(|it| !is_ordinary(it) && !is_common(it));
    telling.flat_map(|it| answer_spellings(&it)).collect()
}

/// An answer as it is written and, if it is a number, with and without separators.
pub fn answer_spellings(answer: &str) -> Vec<Needle> {
    let mut spellings = vec![answer.to_owned()];
    let digits = answer.replace(',', "");
    if digits.len() > 3 && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let groups = digits
            .as_bytes()
            .rchunks(3)
            .rev()
            .map(String::from_utf8_lossy);
        spellings.extend([Vec::from_iter(groups).join(","), digits]);
    }
    spellings
        .into_iter()
        .map(|it| needle(it, "answer"))
        .collect()
}

/// An id that is a word or a number is an id only after the word "case".
pub fn case_ids(suite: &Suite) -> Vec<Needle> {
    let id = |id: &str| {
        let is_plain = id.chars().all(char::is_alphabetic) || id.parse::<u32>().is_ok();
        // To an examiner, C2 is command and control, and T1059 a technique.
        let is_jargon = id.eq_ignore_ascii_case("c2")
            || (indicators::attack::extract(&id.to_uppercase()).iter())
                .any(|(_, span)| span.len() == id.len());
        Needle {
            value: if is_plain || is_jargon {
                format!("case {id}")
            } else {
                id.to_owned()
            },
            kind: Kind::CaseId,
            what: "case",
        }
    };
    suite.cases.iter().map(|case| id(&case.id)).collect()
}

pub fn is_word(value: &str) -> bool {
    value
        .chars()
        .all(|letter| letter.is_alphabetic() || letter == '_')
}

fn needle(value: String, what: &'static str) -> Needle {
    let kind = Kind::Answer;
    Needle { value, kind, what }
}

fn spellings(listed: &KeyIoc) -> Vec<Needle> {
    let ioc = listed.ioc();
    if is_stock(&ioc) {
        return Vec::new();
    }
    let normal = ioc.normal().value;
    let mut values = Vec::from_iter(ioc.unqualified().map(|bare| bare.value));
    match ioc.kind {
        IocType::Path => values.push(without_drive(&normal).to_owned()),
        IocType::Url => values.extend(normal.split_once("://").map(|(_, rest)| rest.to_owned())),
        IocType::Host => values.extend(normal.split_once('.').map(|(name, _)| name.to_owned())),
        IocType::Mac => values.extend(["-", ":", ""].map(|mark| normal.replace([':', '-'], mark))),
        _ => {}
    }
    // A hash is derived from a file, whose name gives nothing away.
    values.extend(
        listed
            .derived_from
            .clone()
            .filter(|_| ioc.kind != IocType::Hash),
    );
    values.retain(|value| !is_ordinary(value));
    values.extend([ioc.value, normal]);
    values
        .into_iter()
        .map(|value| needle(value, listed.kind.name()))
        .collect()
}

/// A path's file name, or a URL's host.
fn telling_part(ioc: &Ioc) -> Option<Ioc> {
    match ioc.kind {
        IocType::Path => {
            let name = indicators::file_name(&ioc.value);
            name.contains('.').then(|| Ioc::new(IocType::Path, name))
        }
        IocType::Url => ioc.url_host(),
        _ => None,
    }
}
