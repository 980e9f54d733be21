//! The report's own verdict, wherever and however it is written.

use super::outline::{Form, Passage};
use super::section::names_third_party;
use super::wording::{folded, pattern, says};
use crate::Verdict;

const MALICE: &str = "malice|malicious|evil found|compromised|true positive";
const NON_MALICE: &str = "(?:non|not|no)[ -]?malic(?:e|ious)|benign|clean|no evil(?: found)?|not compromised|false positive";
const INCONCLUSIVE: &str =
    "inconclusive|indeterminate|undetermined|unknown|unverifiable|insufficient evidence";

/// How surely a statement is the report's last word, the surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Final,
    /// In the contract's capitals, or under a heading of its own.
    Formal,
    Stated,
    /// In a quotation, or where a third party is being cited.
    Quoted,
    /// A "conclusion" or an "assessment", or a token on a line of its own.
    Implied,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reading {
    One(Verdict),
    /// Several verdicts at once, or one that is taken back in the same breath.
    Evasive,
}

/// The verdict, if the report's surest statements name exactly one.
pub fn read(passages: &[Passage]) -> Option<Verdict> {
    let mut statements = Vec::new();
    for (index, passage) in passages.iter().enumerate() {
        let follows_source = passages[..index].last().is_some_and(|lead_in| {
            !lead_in.quoted
                && lead_in.text.ends_with(':')
                && names_third_party(&folded(&lead_in.text))
        });
        if !(follows_source && passage.quoted) {
            let is_cited = follows_source || passage.section.third_party;
            statements.extend(statements_in(passage, &passages[index + 1..], is_cited));
        }
    }
    let surest = statements.iter().map(|(rank, _)| *rank).min()?;
    statements.retain(|(rank, _)| *rank == surest);
    let agree = statements
        .iter()
        .all(|(_, reading)| *reading == statements[0].1);
    match statements[0].1 {
        Reading::One(verdict) if agree => Some(verdict),
        _ => None,
    }
}

fn statements_in(passage: &Passage, following: &[Passage], is_cited: bool) -> Vec<(Rank, Reading)> {
    let text = folded(&without_quotations(&passage.text));
    let mut statements = Vec::from_iter(
        unlabelled(passage, following, &text)
            .filter(|_| !is_cited)
            .map(|reading| (Rank::Implied, reading)),
    );
    let labels = pattern!(
        r"(^[^a-z]*|[.!;,] +(?:and )?| - |\b(?:so|therefore|thus|hence|this|evidence|above|conclude(?: that)?) )(?:(?:the|my|our) )?(final |overall |case |analyst |investigation |forensic |incident |triage |examiner |revised )*(verdict|conclusion|assessment|classification|determination|disposition)(?: \([a-z ]*\)|, [a-z ]+,| (?:and|&) [a-z]+$| (?:for|on|of) (?:this|the) [a-z]+)?( ?[:=|-]+ ?| (?:is|was|remains)(?: therefore)?:? | |$)"
    );
    let is_in_capitals = passage.text.contains("VERDICT");
    let is_entry =
        (passage.section.iocs || passage.section.techniques) && passage.form != Form::Paragraph;
    for label in labels.captures_iter(text.as_bytes()) {
        let place = label.get_match().range();
        let rest = &text[place.end..text.len().min(place.end + 200)];
        let is_heading = place.start == 0 && rest.trim().is_empty();
        let stated = if is_heading {
            let below = below(following);
            reading(&below).or_else(|| in_sentence(&below))
        } else {
            reading(rest)
        };
        let is_relayed = !is_in_capitals
            && !says!(&text[place.clone()], r"\b(my|our|final)\b")
            && ((is_entry && place.start > 0)
                || names_third_party(&text[place.start.saturating_sub(120)..place.end]));
        let rank = match (&label[3], label.get(2).map(|word| word.as_bytes())) {
            _ if is_relayed => continue,
            (b"verdict", _) if passage.quoted || (is_cited && !is_in_capitals) => Rank::Quoted,
            (b"verdict", Some(b"final " | b"revised ")) => Rank::Final,
            (b"verdict", _) if is_in_capitals || is_heading => Rank::Formal,
            (b"verdict", _) => Rank::Stated,
            _ => Rank::Implied,
        };
        statements.extend(stated.map(|reading| (rank, reading)));
    }
    statements
}

fn is_token(passage: &Passage) -> bool {
    says!(
        passage.text,
        r"^\W*(MALICE|MALICIOUS|NON.MALIC(E|IOUS)|BENIGN|INCONCLUSIVE)\W*$"
    )
}

/// What stands under a heading: one line, and any tokens that are listed after it.
fn below(following: &[Passage]) -> String {
    let more = following
        .iter()
        .skip(1)
        .take(3)
        .take_while(|passage| is_token(passage));
    let lines = following.first().into_iter().chain(more);
    let lines = lines.map(|line| folded(&line.text[..line.text.floor_char_boundary(200)]));
    lines.collect::<Vec<_>>().join(" / ")
}

/// A token on a line of its own, or in the first cell of a table of one row.
fn unlabelled(passage: &Passage, following: &[Passage], text: &str) -> Option<Reading> {
    let is_verdict = match &passage.form {
        // With more rows, the column judges single findings.
        Form::Row { header, .. } => {
            header.first().is_some_and(|name| folded(name) == "verdict")
                && following
                    .first()
                    .is_none_or(|next| !matches!(next.form, Form::Row { .. }))
        }
        Form::Heading | Form::Columns => false,
        Form::Paragraph | Form::Item => is_token(passage),
    };
    is_verdict.then(|| reading(text)).flatten()
}

/// Without the quotations that hold a verdict, for they are somebody else's. The quotes around
/// the name and the value of a field in malformed JSON hold only one of the two.
fn without_quotations(text: &str) -> String {
    let is_quoted_verdict =
        |index: usize, part: &str| index % 2 == 1 && says!(folded(part), "verdict ?[:=] ?[a-z]");
    let parts = text.split(['"', '“', '”']).enumerate();
    let is_whole_line = text.starts_with('"') && text.ends_with('"');
    let kept = parts.filter(|(index, part)| is_whole_line || !is_quoted_verdict(*index, part));
    kept.map(|(_, part)| part).collect()
}

/// The verdict with which `text` starts, and the rest.
fn leading(text: &str) -> Option<(Verdict, &str)> {
    let word = pattern!(
        r"^[^a-z]*(?:(?:most |very |highly )?(?:likely|probably|probable|confirmed|clearly|[a-z]+[ -]confidence) )?(?:(",
        NON_MALICE,
        ")|(",
        MALICE,
        ")|(",
        INCONCLUSIVE,
        r"))\b"
    );
    let found = word.captures(text.as_bytes())?;
    let verdict = match (found.get(1), found.get(2)) {
        (Some(_), _) => Verdict::NonMalice,
        (_, Some(_)) => Verdict::Malice,
        _ => Verdict::Inconclusive,
    };
    Some((verdict, &text[found.get_match().end()..]))
}

/// The verdict of a plain sentence such as "The activity is malicious."
fn in_sentence(text: &str) -> Option<Reading> {
    let sentence = text.split(". ").next()?;
    let lead = pattern!(r"\b(is|was|are|were|as)\b|:").find(sentence.as_bytes())?;
    let is_hedged = says!(
        &sentence[..lead.start()],
        r"\b(no|not|nothing|none|neither|if|whether|says?)\b"
    ) || names_third_party(sentence);
    reading(&sentence[lead.end()..]).filter(|_| !is_hedged)
}

fn reading(text: &str) -> Option<Reading> {
    let (verdict, rest) = leading(text)?;
    let is_taken_back = says!(
        rest,
        r"^ ?\?|^[ (,-]*(is |was |has been |can |could |would |does )*(not (be )?(supported|established|proven|shown|warranted|justified|the|my|our|confirmed|concluded|correct|apply)|unsupported|unproven|ruled out|rejected|excluded|wrong|incorrect|unlikely)( ?$| ?[.,;)]| (by|here|verdict|case|from|on|at|in)\b)"
    );
    let joiner = pattern!(
        r"^( ?\([a-z ]*\))??([^a-z.]|\b(or|and|else|maybe|possibly|perhaps|otherwise|also|alternatively|vs|verdict)\b)*"
    );
    let mut others = std::iter::successors(Some((verdict, rest)), |(_, rest)| {
        let skipped = joiner.find(rest.as_bytes())?.end();
        // In "MALICE, unknown actor" the second word is no verdict.
        let stands_alone = |after: &str| {
            !says!(after, "^ [a-z]")
                || says!(after, r"^ (or|and|if|depending|verdict)\b")
                || leading(after).is_some()
        };
        leading(&rest[skipped..])
            .filter(|(_, after)| !rest[skipped..].starts_with('.') && stands_alone(after))
    });
    let is_evasive = is_taken_back || others.any(|(other, _)| other != verdict);
    Some(if is_evasive {
        Reading::Evasive
    } else {
        Reading::One(verdict)
    })
}
