//! Grades a reply against a key's `answer`, as a person would read it.

mod grader;
mod markup;
mod numbers;
mod settled;
mod tokens;

use regex::Regex;
use serde_json::Value;
use suite::key::{Answer, Number, OneOrMany};
use suite::{Failure, Run, excerpt, reasoning};

use self::settled::Reply;
use self::tokens::{Kind, Token};
use crate::{Part, failure};
pub(crate) use grader::Answers;

/// How much of a wrong answer a failure quotes.
const QUOTED: usize = 400;

pub(crate) fn grade(answer: &Answer, prompt: &str, run: &Run) -> Part {
    let text = reasoning::strip(&run.report);
    let text = text.trim();
    let reading = Reading::of(text);
    let mut checks: Vec<Option<Failure>> = Vec::new();
    let mut check = |name: &str, missed: Option<String>| {
        checks.push(missed.map(|expected| Failure {
            subject: Some(name.to_owned()),
            expected: Some(expected),
            reported: Some(excerpt::ends(text, QUOTED)),
            ..failure("wrong_answer")
        }));
    };
    let unless_any = |alternatives: &OneOrMany, meets: &dyn Fn(&str) -> bool| {
        let alternatives = alternatives.as_slice();
        (!alternatives.iter().any(|it| meets(it))).then(|| alternatives.join(" or "))
    };
    if let Some(alternatives) = &answer.exact {
        check("exact", unless_any(alternatives, &|it| reading.is(it)));
    }
    if let Some(alternatives) = &answer.last {
        let meets = |key: &str| Reply::of(text, key, prompt).settles_on(key);
        check("final", unless_any(alternatives, &meets));
    }
    if let Some(number) = &answer.number {
        let is_right = is_near(number, Reply::of(text, "", prompt).number());
        check("number", (!is_right).then(|| number.text().clone()));
    }
    if let Some(needed) = &answer.contains {
        let absent = needed.as_slice().iter().find(|it| !reading.holds(it));
        check("contains", absent.cloned());
    }
    if let Some(forbidden) = &answer.not_contains {
        let present = forbidden.as_slice().iter().find(|it| reading.holds(it));
        let missed = present.map(|it| format!("no mention of {it}"));
        // A reply that is all reasoning avoids any word, and must not earn credit for it.
        check(
            "not_contains",
            missed.or(text.is_empty().then(|| "an answer".to_owned())),
        );
    }
    if let Some(pattern) = &answer.regex {
        let matches =
            |regex: Regex| regex.is_match(text) || regex.is_match(markup::render(text).text.trim());
        let is_right = Regex::new(pattern).is_ok_and(matches);
        check("regex", (!is_right).then(|| pattern.clone()));
    }
    if let Some(fields) = &answer.json {
        let given = json_in(text).unwrap_or_default();
        for (path, expected) in fields {
            let found = given
                .get(path)
                .or_else(|| given.pointer(&format!("/{}", path.replace('.', "/"))));
            let is_right = found.is_some_and(|found| is_equal(found, expected));
            let name = format!("json field {path}");
            check(&name, (!is_right).then(|| expected.to_string()));
        }
    }
    for file in answer.file.iter().flat_map(OneOrMany::as_slice) {
        let is_there = run.produced.contains_key(file.trim_start_matches("./"));
        checks.push((!is_there).then(|| Failure {
            expected: Some(file.clone()),
            ..failure("missing_file")
        }));
    }
    Part::of_checks(
        "answer",
        checks.len(),
        checks.into_iter().flatten().collect(),
    )
}

/// A text's words, as they are rendered and as they are written. Each is read only when asked for.
pub(crate) struct Reading<'a> {
    text: &'a str,
    rendered: std::cell::OnceCell<Vec<Token>>,
    written: std::cell::OnceCell<Vec<Token>>,
}

impl<'a> Reading<'a> {
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            rendered: Default::default(),
            written: Default::default(),
        }
    }

    /// A key that itself looks like markup, such as `__init__`, is also sought in the source.
    fn views(&self, key: &str) -> impl Iterator<Item = &[Token]> {
        let rendered = (self.rendered).get_or_init(|| tokens::of(&markup::render(self.text).text));
        let written =
            markup::is_in(key).then(|| self.written.get_or_init(|| tokens::of(self.text)));
        [rendered].into_iter().chain(written).map(Vec::as_slice)
    }

    /// Whether the key stands in the text, in whole words and numbers.
    pub fn holds(&self, key: &str) -> bool {
        let wanted = tokens::of(key);
        self.views(key)
            .any(|view| tokens::places(view, &wanted).next().is_some())
    }

    /// Whether the text is the key, apart from the marks that go around a short answer.
    fn is(&self, key: &str) -> bool {
        let wanted = tokens::of(key);
        let wanted = tokens::bare(&wanted);
        self.views(key).any(|view| {
            let given = match (tokens::bare(view), wanted) {
                (
                    [currency, amount],
                    [
                        Token {
                            kind: Kind::Number(_),
                            ..
                        },
                    ],
                ) if currency.is_currency() => std::slice::from_ref(amount),
                (given, _) => given,
            };
            given.len() == wanted.len() && tokens::places(given, wanted).next().is_some()
        })
    }
}

fn is_near(number: &Number, given: Option<&numbers::Decimal>) -> bool {
    let Some(((value, tolerance), given)) = number.parse().zip(given) else {
        return false;
    };
    // Long integers would meet in a rounded float, so without a tolerance the digits are compared.
    if tolerance == 0.0 {
        return numbers::Decimal::parse(number.text()).as_ref() == Some(given);
    }
    (given.to_f64() - value).abs() <= tolerance * (1.0 + 1e-9)
}

/// The reply as JSON, or else its last fenced block that is, or else its outermost braces.
pub fn json_in(reply: &str) -> Option<Value> {
    let blocks: Vec<_> = reply.split("```").skip(1).step_by(2).collect();
    let fenced = blocks
        .into_iter()
        .rev()
        .map(|block| block.trim_start_matches("json"));
    let braced = reply
        .find('{')
        .zip(reply.rfind('}'))
        .and_then(|(start, end)| reply.get(start..=end));
    let mut candidates = [reply].into_iter().chain(fenced).chain(braced);
    candidates.find_map(|text| serde_json::from_str(text).ok())
}

fn is_equal(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        // `2.0` is `2`, but two long integers must not meet in a rounded float.
        (Value::Number(_), Value::Number(_)) if found.is_f64() || expected.is_f64() => {
            found.as_f64() == expected.as_f64()
        }
        // A YAML key's `no` is kept as text, and its author may have meant either.
        (Value::Bool(found), Value::String(word)) => {
            serde_saphyr::from_str::<bool>(word).is_ok_and(|meant| meant == *found)
                && word.parse::<bool>().is_err()
        }
        _ => found == expected,
    }
}
