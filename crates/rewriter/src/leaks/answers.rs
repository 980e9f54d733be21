//! The values in a suite's keys, with the parts of them that give a case away just as well.

use suite::{Case, Labels, Suite};

use crate::leaks::leak::Kind;
use crate::leaks::matcher::Needle;
use crate::leaks::stock::{is_common, is_ordinary};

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
        let digits = id
            .strip_prefix(['t', 'T'])
            .map(|rest| rest.replacen('.', "", 1));
        let is_technique =
            digits.is_some_and(|it| [4, 7].contains(&it.len()) && it.parse::<u32>().is_ok());
        let is_jargon = id.eq_ignore_ascii_case("c2") || is_technique;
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

/// A value of a key, and what a placeholder calls it.
pub fn needle(value: String, what: &'static str) -> Needle {
    let kind = Kind::Answer;
    Needle { value, kind, what }
}
