//! Restates a rule's values in the plain forms that `rsigma` 0.23 evaluates as Sigma specifies.
//!
//! That release errs on wildcards, `windash`, `base64offset`, `null` in a list and `all` on keywords.
//! Later ones, which mend several of these, need Rust 1.96.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use rsigma_parser::value::{SpecialChar, StringPart};
use rsigma_parser::{
    Detection, DetectionItem, Detections, FieldSpec, Modifier, SigmaString, SigmaValue,
};

use super::fields::PRESENCE;

const DASHES: [&str; 5] = ["-", "/", "\u{2013}", "\u{2014}", "\u{2015}"];
/// Each flag multiplies a value's spellings by five.
const MOST_FLAGS: usize = 6;
const ANY: StringPart = StringPart::Special(SpecialChar::WildcardMulti);

type Pattern = Vec<StringPart>;

/// Rewrites every selection. It fails for one that could not be compiled or could never be judged.
pub(super) fn restate(detections: &mut Detections) -> Result<()> {
    detections.named.values_mut().try_for_each(selection)
}

fn selection(detection: &mut Detection) -> Result<()> {
    match detection {
        Detection::AllOf(items) if !items.is_empty() => {
            let items = std::mem::take(items).into_iter().map(item);
            *detection = join(items.collect::<Result<_>>()?, true);
        }
        Detection::Keywords(values) if !values.is_empty() => {
            let (field, values) = (FieldSpec::new(None, Vec::new()), std::mem::take(values));
            *detection = item(DetectionItem { field, values })?;
        }
        Detection::AnyOf(parts) | Detection::And(parts) => {
            parts.iter_mut().try_for_each(selection)?;
        }
        _ => {}
    }
    Ok(())
}

fn join(mut parts: Vec<Detection>, needs_all: bool) -> Detection {
    match parts.len() {
        1 => parts.remove(0),
        _ if needs_all => Detection::And(parts),
        _ => Detection::AnyOf(parts),
    }
}

/// One field against values, of which any may match.
fn test(name: &Option<String>, modifiers: Vec<Modifier>, values: Vec<SigmaValue>) -> Detection {
    if name.is_none() && modifiers == [Modifier::Contains] {
        return Detection::Keywords(values);
    }
    let field = FieldSpec::new(name.clone(), modifiers);
    Detection::AllOf(vec![DetectionItem { field, values }])
}

fn item(DetectionItem { mut field, values }: DetectionItem) -> Result<Detection> {
    ensure!(
        !field.has_modifier(Modifier::Expand),
        "it has a placeholder; write your site's values in its place"
    );
    if field.has_modifier(Modifier::Exists) {
        field.name = field.name.map(|name| format!("{PRESENCE}{name}"));
    }
    if values.is_empty() {
        return Ok(test(&field.name, field.modifiers, values));
    }
    let needs_all = field.has_modifier(Modifier::All);
    field.modifiers.retain(|one| *one != Modifier::All);
    if !needs_all {
        return alternatives(&field, values);
    }
    let each = values
        .into_iter()
        .map(|value| alternatives(&field, vec![value]));
    let is_negated = field.has_modifier(Modifier::Neq);
    Ok(join(each.collect::<Result<_>>()?, !is_negated))
}

fn compares_text(modifier: &Modifier) -> bool {
    use Modifier::*;
    let is_encoding = matches!(modifier, Base64 | Base64Offset | Wide | Utf16 | Utf16be);
    is_encoding
        || matches!(
            modifier,
            Contains | StartsWith | EndsWith | Cased | WindAsh | Neq
        )
}

/// The values, gathered into one test for each way of comparing.
fn alternatives(field: &FieldSpec, values: Vec<SigmaValue>) -> Result<Detection> {
    let is_text = field.modifiers.iter().all(compares_text);
    let is_negated = field.has_modifier(Modifier::Neq);
    let mut tests: Vec<(Vec<Modifier>, Vec<SigmaValue>)> = Vec::new();
    let mut add = |mut modifiers: Vec<Modifier>, value| {
        if is_negated && !modifiers.contains(&Modifier::Neq) {
            modifiers.push(Modifier::Neq);
        }
        match tests.iter_mut().find(|(known, _)| *known == modifiers) {
            Some((_, values)) => values.push(value),
            None => tests.push((modifiers, vec![value])),
        }
    };
    let mut has_null = false;
    for value in values {
        let parts = match value {
            SigmaValue::Null if !is_negated => {
                has_null = true;
                continue;
            }
            SigmaValue::String(text) if is_text => text.parts,
            SigmaValue::Integer(number) if is_text && field.is_keyword() => {
                vec![StringPart::Plain(number.to_string())]
            }
            other => {
                check(field, &other)?;
                add(field.modifiers.clone(), other);
                continue;
            }
        };
        for spelling in spellings(field, parts)? {
            let (modifiers, text) = comparison(field, spelling);
            add(modifiers, SigmaValue::String(SigmaString::from_raw(&text)));
        }
    }
    tests.extend(has_null.then(|| (Vec::new(), vec![SigmaValue::Null])));
    let tests = tests.into_iter();
    let tests = tests.map(|(modifiers, values)| test(&field.name, modifiers, values));
    Ok(join(tests.collect(), is_negated))
}

/// Rules are compiled only when their log turns up, and a faulty one is to be reported at once.
fn check(field: &FieldSpec, value: &SigmaValue) -> Result<()> {
    match value {
        SigmaValue::String(text) if field.has_modifier(Modifier::Re) => {
            let parsed = regex_syntax::ast::parse::Parser::new().parse(&text.original);
            if let Err(error) = parsed {
                bail!(
                    "`{}` is no regular expression: {}",
                    text.original,
                    error.kind()
                );
            }
        }
        _ if field.has_modifier(Modifier::Cidr) => {
            let alone = test(&field.name, field.modifiers.clone(), vec![value.clone()]);
            rsigma_eval::compiler::compile_detection(&alone)?;
        }
        _ => {}
    }
    Ok(())
}

/// The value after each modifier that transforms it, in the order in which they are written.
fn spellings(field: &FieldSpec, parts: Pattern) -> Result<Vec<Pattern>> {
    let mut patterns: Vec<Pattern> = vec![parts];
    let mut encode: fn(&str) -> Vec<u8> = |text| text.into();
    let mut is_wide = false;
    for modifier in &field.modifiers {
        match modifier {
            Modifier::WindAsh => patterns = each(patterns, with_each_dash)?,
            Modifier::Wide => encode = |text| utf16(text, u16::to_le_bytes),
            Modifier::Utf16be => encode = |text| utf16(text, u16::to_be_bytes),
            Modifier::Utf16 => encode = |text| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
            Modifier::Base64 | Modifier::Base64Offset => {
                patterns = each(patterns, |pattern| {
                    let text = plain(&pattern).context("a wildcard cannot be put into Base64")?;
                    let texts = match modifier {
                        Modifier::Base64 => vec![STANDARD.encode(encode(&text))],
                        _ => at_each_offset(&encode(&text)),
                    };
                    ensure!(!texts.is_empty(), "`{text}` is too short to find in Base64");
                    let texts = texts.into_iter();
                    Ok(texts.map(|text| vec![StringPart::Plain(text)]).collect())
                })?;
                encode = |text| text.into();
                is_wide = false;
            }
            _ => {}
        }
        is_wide |= matches!(
            modifier,
            Modifier::Wide | Modifier::Utf16 | Modifier::Utf16be
        );
    }
    for part in patterns.iter_mut().flatten().filter(|_| is_wide) {
        if let StringPart::Plain(text) = part {
            *text = String::from_utf8_lossy(&encode(text)).into_owned();
        }
    }
    Ok(patterns)
}

fn each(all: Vec<Pattern>, vary: impl Fn(Pattern) -> Result<Vec<Pattern>>) -> Result<Vec<Pattern>> {
    Ok(all
        .into_iter()
        .map(vary)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// The Base64 characters that the bytes alone decide, wherever in a longer text they start.
fn at_each_offset(bytes: &[u8]) -> Vec<String> {
    let at = |offset: usize| {
        let encoded = STANDARD.encode([&[0; 2][..offset], bytes].concat());
        let own = encoded.get((offset * 8).div_ceil(6)..(offset + bytes.len()) * 8 / 6)?;
        (!own.is_empty()).then(|| own.to_owned())
    };
    (0..3).filter_map(at).collect()
}

/// A flag starts with a dash or a slash that comes before a word, and not after one.
fn with_each_dash(pattern: Pattern) -> Result<Vec<Pattern>> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\B[-/]\b").expect("a constant pattern"));
    let mut patterns = vec![Pattern::new()];
    let mut flags = 0;
    for part in pattern {
        let StringPart::Plain(text) = part else {
            patterns.iter_mut().for_each(|one| one.push(part.clone()));
            continue;
        };
        for (number, piece) in FLAG.split(&text).enumerate() {
            flags += usize::from(number > 0);
            ensure!(
                flags <= MOST_FLAGS,
                "`windash` takes at most {MOST_FLAGS} flags in one value"
            );
            let dashes = if number > 0 { &DASHES[..] } else { &[""] };
            let extended = patterns.iter().flat_map(|start| {
                let ends = dashes
                    .iter()
                    .map(|dash| StringPart::Plain(format!("{dash}{piece}")));
                ends.map(|end| [&start[..], &[end]].concat())
            });
            patterns = extended.collect();
        }
    }
    Ok(patterns)
}

fn plain(parts: &[StringPart]) -> Option<String> {
    let texts = parts.iter().map(|part| match part {
        StringPart::Plain(text) => Some(text.as_str()),
        StringPart::Special(_) => None,
    });
    texts.collect()
}

/// The cheapest comparison that finds the pattern, with its text.
fn comparison(field: &FieldSpec, pattern: Pattern) -> (Vec<Modifier>, String) {
    let is_inside = field.has_modifier(Modifier::Contains) || field.is_keyword();
    let mut is_start_open = is_inside || field.has_modifier(Modifier::EndsWith);
    let mut is_end_open = is_inside || field.has_modifier(Modifier::StartsWith);
    let mut parts = &pattern[..];
    while let [ANY, rest @ ..] = parts {
        (is_start_open, parts) = (true, rest);
    }
    while let [rest @ .., ANY] = parts {
        (is_end_open, parts) = (true, rest);
    }
    let is_cased = field.has_modifier(Modifier::Cased);
    if let Some(text) = plain(parts) {
        let position = match (is_start_open, is_end_open) {
            (true, true) => Some(Modifier::Contains),
            (true, false) => Some(Modifier::EndsWith),
            (false, true) => Some(Modifier::StartsWith),
            (false, false) => None,
        };
        let modifiers = position
            .into_iter()
            .chain(is_cased.then_some(Modifier::Cased));
        return (modifiers.collect(), text);
    }
    let mut regex = String::from(if is_start_open { "" } else { "^" });
    for part in parts {
        match part {
            StringPart::Plain(text) => regex.push_str(&regex::escape(text)),
            StringPart::Special(SpecialChar::WildcardMulti) => regex.push_str(".*"),
            StringPart::Special(SpecialChar::WildcardSingle) => regex.push('.'),
        }
    }
    regex.push_str(if is_end_open { "" } else { "$" });
    let mut modifiers = vec![Modifier::Re, Modifier::DotAll];
    modifiers.extend((!is_cased).then_some(Modifier::IgnoreCase));
    (modifiers, regex)
}
