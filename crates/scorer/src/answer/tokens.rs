//! A text as whole words, numbers and marks, in one letter case and one Unicode form.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::numbers::{self, Decimal};

const CURRENCIES: &str = "$€£¥₹";

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Word,
    Number(Decimal),
    Mark,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: Kind,
    /// A number's is its digits without separators, or its first word.
    pub text: String,
    /// A line break, or the end of a sentence, comes before it.
    pub opens_sentence: bool,
}

impl Token {
    pub fn is(&self, words: &str) -> bool {
        words.split(' ').any(|word| word == self.text)
    }

    pub fn is_mark(&self) -> bool {
        self.kind == Kind::Mark
    }

    pub fn is_currency(&self) -> bool {
        CURRENCIES.contains(&self.text)
    }

    pub fn number(&self) -> Option<&Decimal> {
        match &self.kind {
            Kind::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Whether `given` says what this token of a key does. Zeros that add nothing to a key's value
    /// are there for a reason, as in the version 3.10 or the code 007.
    pub fn accepts(&self, given: &Self) -> bool {
        let (whole, fraction) = self.text.split_once('.').unwrap_or((&self.text, ""));
        let is_padded = (whole.len() > 1 && whole.starts_with('0'))
            || (fraction.ends_with('0')
                && !fraction.contains('e')
                && !fraction.trim_matches('0').is_empty());
        self.kind == given.kind
            && (self.text == given.text || self.number().is_some() && !is_padded)
    }
}

fn fold(text: &str) -> String {
    let plain = text.chars().flat_map(|letter| {
        // Compatibility forms would make 10² into 102.
        let raised = "⁰¹²³⁴⁵⁶⁷⁸⁹".contains(letter).then_some('^');
        raised.into_iter().chain([letter])
    });
    let folded = plain.nfkc().flat_map(char::to_lowercase);
    let respelled = folded.filter_map(|letter| match letter {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}' => None,
        '\u{2010}'..='\u{2013}' | '\u{2212}' => Some('-'),
        '‘' | '’' => Some('\''),
        '“' | '”' | '«' | '»' | '„' | '「' | '」' => Some('"'),
        '、' => Some(','),
        '⁄' => Some('/'),
        'ς' => Some('σ'),
        letter => Some(letter),
    });
    respelled.collect::<String>().replace('ß', "ss")
}

pub fn of(text: &str) -> Vec<Token> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        // These scripts put no space between words, or join particles to them.
        let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}";
        let letter = format!(r"[\w--{unspaced}]");
        let forms = [
            r"[0-9]+(?:[:/][0-9]+)+".to_owned(),
            format!(
                r"v?(?<digits>\.?[0-9]+(?:[.,'_][0-9]+| [0-9]{{3}}(?-u:\b))*(?:e[+-]?[0-9]+)?)(?<unit>{letter}*)"
            ),
            format!(r"(?:non-)?{letter}+(?:\.[0-9]+)*(?:'t(?-u:\b)|\+\+|#)?"),
            r"\S".to_owned(),
        ];
        Regex::new(&forms.join("|")).expect("the pattern is valid")
    });
    let text = fold(text);
    let mut tokens = Tokens::default();
    let mut end = 0;
    for found in TOKEN.captures_iter(&text) {
        let whole = found.get_match();
        let (before, gap) = (&text[..whole.start()], &text[end..whole.start()]);
        let is_after_stop = before
            .trim_end()
            .trim_end_matches(['"', '\'', ')'])
            .ends_with(['.', '!', '?']);
        tokens.opens_sentence =
            gap.contains('\n') || before.ends_with('。') || (!gap.is_empty() && is_after_stop);
        end = whole.end();
        match found.name("digits").zip(found.name("unit")) {
            Some((digits, unit)) if unit.as_str().chars().all(char::is_alphabetic) => {
                tokens.push_digits(digits.as_str(), before);
                tokens.push_unit(unit.as_str());
            }
            _ => tokens.push_text(whole.as_str()),
        }
    }
    with_spelled_numbers(tokens.all)
}

#[derive(Default)]
struct Tokens {
    all: Vec<Token>,
    opens_sentence: bool,
}

impl Tokens {
    fn push(&mut self, kind: Kind, text: &str) {
        self.all.push(Token {
            kind,
            text: text.to_owned(),
            opens_sentence: std::mem::take(&mut self.opens_sentence),
        });
    }

    fn push_text(&mut self, text: &str) {
        match text {
            "" => {}
            "percent" => self.push(Kind::Mark, "%"),
            _ if text.contains(char::is_alphanumeric) => self.push(Kind::Word, text),
            _ => self.push(Kind::Mark, text),
        }
    }

    fn push_unit(&mut self, unit: &str) {
        self.push_text(if unit == "k" { "thousand" } else { unit });
    }

    fn push_digits(&mut self, mut run: &str, before: &str) {
        let is_operand =
            |text: &str| text.ends_with(|c: char| c.is_alphanumeric() || ").-".contains(c));
        if let Some(rest) = run.strip_prefix('.').filter(|_| is_operand(before)) {
            self.push(Kind::Mark, ".");
            run = rest;
        }
        let is_tuple = before.ends_with(['[', '(', '{']) && run.contains(',') && run.len() < 5;
        let plain = numbers::without_separators(run).filter(|_| !is_tuple);
        let Some((mut number, plain)) = plain.and_then(|it| Some((Decimal::parse(&it)?, it)))
        else {
            // An address or a version is one word, and a list is its members.
            if !run.contains([',', ' ']) {
                return self.push_text(run);
            }
            for (place, member) in run.split([',', ' ']).enumerate() {
                if place > 0 {
                    self.push(Kind::Mark, ",");
                }
                self.push_digits(member, if place == 0 { before } else { "" });
            }
            return;
        };
        let unpriced = before.strip_suffix(|c| CURRENCIES.contains(c));
        let signed = unpriced.unwrap_or(before).strip_suffix(['-', '+']);
        if signed.is_some_and(|rest| !is_operand(rest) && !rest.ends_with('+')) {
            let sign = self
                .all
                .remove(self.all.len() - 1 - usize::from(unpriced.is_some()));
            self.opens_sentence |= sign.opens_sentence;
            if sign.text == "-" {
                number.negate();
            }
        }
        self.push(Kind::Number(number), &plain);
    }
}

/// Joins "twenty-two", "minus 8" and "1.5 million" into numbers.
fn with_spelled_numbers(tokens: Vec<Token>) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut at = 0;
    while let Some(mut token) = tokens.get(at).cloned() {
        let rest = tokens[at + 1..].iter().take_while(|it| !it.opens_sentence);
        let words = [&tokens[at]]
            .into_iter()
            .chain(rest.clone())
            .map(|it| it.text.as_str());
        let power = rest
            .clone()
            .next()
            .and_then(|next| numbers::magnitude(&next.text));
        at += 1;
        if let (Kind::Number(number), Some(power)) = (&mut token.kind, power) {
            number.scale(power);
            token.text = number.to_f64().to_string();
            at += 1;
        } else if let Some((value, taken)) = numbers::spelled(words) {
            token.kind = Decimal::parse(&value.to_string()).map_or(Kind::Word, Kind::Number);
            at += taken - 1;
        }
        let follows_number = joined
            .iter()
            .nth_back(1)
            .is_some_and(|it| it.number().is_some());
        if let Kind::Number(number) = &mut token.kind
            && !token.opens_sentence
            && !follows_number
            && let Some(sign) = joined.pop_if(|last| last.is("minus negative"))
        {
            number.negate();
            token.opens_sentence = sign.opens_sentence;
        }
        joined.push(token);
    }
    joined
}

/// Where a key's tokens stand among a text's.
pub fn places<'a>(text: &'a [Token], key: &'a [Token]) -> impl Iterator<Item = Range<usize>> + 'a {
    let windows = text.windows(key.len().max(1)).enumerate();
    windows
        .filter(|(_, window)| {
            !key.is_empty()
                && key
                    .iter()
                    .zip(*window)
                    .all(|(key, given)| key.accepts(given))
        })
        .map(|(start, _)| start..start + key.len())
}

/// Without the quotes and the full stop that go around a short answer, unless it is nothing else.
pub fn bare(tokens: &[Token]) -> &[Token] {
    let start = tokens.iter().position(|it| !it.is("\" ' ` * •"));
    let end = tokens.iter().rposition(|it| !it.is("\" ' ` * . 。 !"));
    match start.zip(end) {
        Some((start, end)) if start <= end => &tokens[start..=end],
        _ => tokens,
    }
}
