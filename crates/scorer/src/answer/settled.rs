//! What a reply settles on. A denial, a question, a retracted thought or one of several guesses is
//! no answer.
//!
//! A reply's final number is chosen without looking at the key, so no reply meets two such keys.

use std::ops::Range;

use super::markup;
use super::numbers::Decimal;
use super::tokens::{self, Token};

const NEGATIONS: &str = "not never neither nor cannot unlike except than instead 不";
const HEDGES: &str = "could might may maybe perhaps possibly either or alternatively";
const CORRECTIONS: &str = "actually wait correction sorry oops";
const SECOND_THOUGHTS: &str = "thought first initially originally seemed tempting was";
const CONCLUSIONS: &str = "so therefore thus hence finally total altogether";
const COPULAS: &str = "is are was equals = : ≈ be gives get makes leaves";
const CLAUSE_ENDS: &str = ", ; : — ( ) = but because since so then";
const SEPARATORS: &str = ", or and / | 或";
const FILLERS: &str =
    "yes no sure well ok okay however so therefore indeed clearly obviously of course";
/// Keys that are also the small words of any sentence.
const SMALL_WORDS: &str = "no a i";
/// How far a sentence is followed either way. It keeps the work linear.
const REACH: usize = 60;
/// How many mentions of a key are weighed, counting from the last.
const MAX_MENTIONS: usize = 200;

pub struct Reply {
    tokens: Vec<Token>,
    bold: Vec<Token>,
    prompt: Vec<Token>,
    /// Where the words after the last "Answer:" begin.
    marker: Option<usize>,
}

fn is_negation(token: &Token) -> bool {
    token.is(NEGATIONS) || token.text.ends_with("n't")
}

fn words(tokens: &[Token]) -> usize {
    tokens.iter().filter(|it| !it.is_mark()).count()
}

fn has(tokens: &[Token], any_of: &str) -> bool {
    tokens.iter().any(|it| it.is(any_of))
}

impl Reply {
    /// `key` only decides whether markup is rendered.
    pub fn of(text: &str, key: &str, prompt: &str) -> Self {
        let marked = markup::marked_answer(text);
        let text = marked.unwrap_or(text);
        let rendered = markup::render(text);
        let tokens = tokens::of(if markup::is_in(key) {
            text
        } else {
            &rendered.text
        });
        let announces = |at: &usize| {
            let next = &tokens[at + 1];
            tokens[*at].is("answer final 案")
                && (next.is(": is = 是") || next.opens_sentence)
                && !tokens.get(at + 2).is_some_and(is_negation)
        };
        let marker = (0..tokens.len().saturating_sub(1)).rfind(announces);
        let first_word = |at: usize| (at + 1..tokens.len()).find(|at| !tokens[*at].is(": is = 是"));
        Self {
            marker: marker.and_then(first_word).or(marked.map(|_| 0)),
            bold: tokens::of(&rendered.bold),
            prompt: tokens::of(prompt),
            tokens,
        }
    }

    pub fn settles_on(&self, key: &str) -> bool {
        let key = tokens::of(key);
        let key = tokens::bare(&key);
        if let [number] = key
            && number.number().is_some()
        {
            return self
                .final_number()
                .is_some_and(|given| number.accepts(given));
        }
        let places: Vec<_> = tokens::places(&self.tokens, key).collect();
        let is_small_word = |span: &Range<usize>| {
            matches!(key, [only] if only.is(SMALL_WORDS))
                && self
                    .after(span)
                    .first()
                    .is_some_and(|next| !next.is_mark() && !next.is("is"))
        };
        let mut mentions = places.iter().rev().take(MAX_MENTIONS);
        mentions.any(|span| {
            self.is_announced(span)
                && self.stands(span)
                && !is_small_word(span)
                && !self.is_guess(span)
        })
    }

    pub fn number(&self) -> Option<&Decimal> {
        self.final_number()?.number()
    }

    fn final_number(&self) -> Option<&Token> {
        let at = |place: &usize| &self.tokens[*place];
        let mut numbers: Vec<usize> = (0..self.tokens.len())
            .filter(|it| at(it).number().is_some())
            .collect();
        numbers.drain(..numbers.len().saturating_sub(MAX_MENTIONS));
        numbers.retain(|it| self.is_announced(&(*it..it + 1)) && self.stands(&(*it..it + 1)));
        let among =
            |tokens: &[Token], place: &usize| tokens.iter().any(|it| it.kind == at(place).kind);
        let is_bracketed = |place: &usize| {
            let mut before = self.before(&(*place..place + 1)).iter().rev();
            before.find(|it| it.is("( )")).is_some_and(|it| it.is("("))
        };
        let is_result = |place: &usize| self.is_stated(*place) || self.marker.is_some();
        let preferences: [&dyn Fn(&usize) -> bool; 4] = [
            &|it| at(it).text.contains(|c: char| c.is_ascii_digit()),
            &|it| !is_bracketed(it),
            &|it| among(&self.bold, it),
            &|it| is_result(it) || !among(&self.prompt, it),
        ];
        for is_preferred in preferences {
            if numbers.iter().any(is_preferred) {
                numbers.retain(is_preferred);
            }
        }
        let sentence_of = |place: &usize| self.sentence(&(*place..place + 1));
        let sentences: Vec<&[usize]> = numbers
            .chunk_by(|a, b| sentence_of(a).contains(b))
            .collect();
        let (first, last) = (*sentences.first()?, *sentences.last()?);
        let closing = &self.tokens[sentence_of(&last[0])];
        // An answer comes before its explanation, and after its working.
        let is_worked = closing[0].is(CONCLUSIONS)
            || has(closing, "=")
            || first.len() > 1
            || (sentences.len() > 2 && words(&self.tokens[sentence_of(&first[0])]) > 2);
        let sentence = if is_worked { last } else { first };
        let place = sentence
            .iter()
            .rfind(|it| self.is_stated(**it))
            .unwrap_or(&sentence[0]);
        (!self.is_guess(&(*place..place + 1))).then(|| at(place))
    }

    /// Whether a number follows "is" or "=".
    fn is_stated(&self, place: usize) -> bool {
        let mut before = self.before(&(place..place + 1)).iter().rev();
        before
            .find(|it| !it.is_currency() && !it.is("about exactly"))
            .is_some_and(|it| it.is(COPULAS))
    }

    fn sentence(&self, span: &Range<usize>) -> Range<usize> {
        let opens = |at: &usize| self.tokens[*at].opens_sentence;
        let (least, most) = (
            span.start.saturating_sub(REACH),
            self.tokens.len().min(span.end + REACH),
        );
        (least..=span.start).rfind(opens).unwrap_or(least)
            ..(span.end..most).find(opens).unwrap_or(most)
    }

    fn before(&self, span: &Range<usize>) -> &[Token] {
        &self.tokens[self.sentence(span).start..span.start]
    }

    fn after(&self, span: &Range<usize>) -> &[Token] {
        &self.tokens[span.end..self.sentence(span).end]
    }

    /// A reply that announces its answer is held to that sentence, or to its later correction.
    fn is_announced(&self, span: &Range<usize>) -> bool {
        self.marker.is_none_or(|marker| {
            marker <= span.start
                && (self.sentence(span).start <= marker
                    || has(&self.tokens[marker..span.start], CORRECTIONS))
        })
    }

    /// Whether the mention is asserted, and not taken back.
    fn stands(&self, span: &Range<usize>) -> bool {
        let (before, after) = (self.before(span), self.after(span));
        let clause = before
            .rsplit(|it| it.is(CLAUSE_ENDS))
            .next()
            .unwrap_or_default();
        // "Which is not a planet?" is rightly answered in the negative.
        let is_denied_after = !self.prompt.iter().any(is_negation)
            && match after {
                [verb, rest @ ..] if verb.is("is was") => {
                    rest.first().is_some_and(|it| it.is("not wrong incorrect"))
                }
                [verb, ..] => verb.is("isn't wasn't"),
                [] => false,
            };
        let later = &self.tokens[span.end..self.tokens.len().min(span.end + 2 * REACH)];
        let corrects = |pair: &[Token]| {
            (pair[0].is(CORRECTIONS) && (pair[0].opens_sentence || has(later, "but no")))
                || (pair[0].is("no") && pair[0].opens_sentence && pair[1].is(","))
        };
        let is_denied = clause.iter().any(is_negation) || is_denied_after;
        let is_asked = after.last().is_some_and(|it| it.is("?"));
        let is_retracted = later.windows(2).any(corrects)
            || (has(before, SECOND_THOUGHTS) && has(after, "but") && !has(before, "answer"));
        !(is_denied || is_asked || is_retracted)
    }

    fn is_guess(&self, span: &Range<usize>) -> bool {
        self.is_in_series(span) || self.has_rival_sentence(span)
    }

    /// "22 or 23", "Paris, Lyon, Nice".
    fn is_in_series(&self, span: &Range<usize>) -> bool {
        let is_number = span.len() == 1 && self.tokens[span.start].number().is_some();
        let separates = |it: &Token| it.is(SEPARATORS) || (is_number && it.is("- to"));
        let is_member = |item: &[Token]| match is_number {
            true => words(item) <= 2 && item.iter().any(|it| it.number().is_some()),
            false => {
                words(item) <= span.len() + 1
                    && !item.iter().all(|it| it.is_mark() || it.is(FILLERS))
            }
        };
        let before: Vec<Token> = self.before(span).iter().rev().cloned().collect();
        let (mut others, mut members) = (0, 0);
        for (side, is_left) in [(&before[..], true), (self.after(span), false)] {
            let Some(near) = side.iter().position(separates) else {
                continue;
            };
            if words(&side[..near]) > usize::from(!has(&side[..near], COPULAS)) {
                continue;
            }
            let joint =
                &side[near..near + side[near..].iter().take_while(|it| separates(it)).count()];
            let mut items = side[near..].split(separates).filter(|item| words(item) > 0);
            let Some(neighbour) = items.next().filter(|item| !item.iter().any(is_negation)) else {
                continue;
            };
            let touches = is_number
                && neighbour
                    .iter()
                    .take(if is_left { 1 } else { 2 })
                    .any(|it| it.number().is_some());
            if has(joint, "or 或")
                || (!has(joint, ",")
                    && (is_member(neighbour) || touches || words(neighbour) == 1 && !is_number))
            {
                return true;
            }
            let next = items.next();
            others += 1 + usize::from(next.is_some());
            members += usize::from(is_member(neighbour)) * (1 + usize::from(is_number));
            // "It could be Paris, Lyon": the far end of a series may be a whole clause.
            members += usize::from(touches && near == 0 && words(self.after(span)) == 0);
        }
        let beside = |at: Option<usize>| {
            at.filter(|at| self.sentence(span).contains(at))
                .map(|at| &self.tokens[at])
        };
        let runs_on = [span.start.checked_sub(1), Some(span.end)]
            .into_iter()
            .filter_map(beside);
        (members >= 1 && others >= 2)
            || (is_number
                && members >= 1
                && words(self.before(span)).min(words(self.after(span))) <= 1
                && others == 1
                && words(self.after(span)) <= 2)
            || (is_number && runs_on.into_iter().any(|it| it.number().is_some()))
    }

    /// Entries of a list, sentences of one pattern, or "It may be this. Or that."
    fn has_rival_sentence(&self, span: &Range<usize>) -> bool {
        let own = self.sentence(span);
        let earlier =
            |of: &Range<usize>| (of.start > 0).then(|| self.sentence(&(of.start - 1..of.start)));
        let later = |of: &Range<usize>| {
            (of.end < self.tokens.len()).then(|| self.sentence(&(of.end..of.end + 1)))
        };
        let (lead, tail) = (self.before(span), self.after(span));
        let same = |one: &[Token], other: &[Token]| {
            one.iter()
                .map(|it| &it.text)
                .eq(other.iter().map(|it| &it.text))
        };
        let is_number = self.tokens[span.start].number().is_some();
        let is_parallel = |other: &Range<usize>| {
            let other = &self.tokens[other.clone()];
            let slot = other.len().saturating_sub(lead.len() + tail.len());
            (1..=span.len() + 1).contains(&slot)
                && same(lead, &other[..lead.len()])
                && same(tail, &other[lead.len() + slot..])
                && !same(
                    &self.tokens[span.clone()],
                    &other[lead.len()..lead.len() + slot],
                )
                && other[lead.len()].number().is_some() == is_number
        };
        let parallels = std::iter::successors(earlier(&own), earlier)
            .take(2)
            .take_while(is_parallel)
            .count()
            + std::iter::successors(later(&own), later)
                .take(2)
                .take_while(is_parallel)
                .count();
        let opens_entry =
            has(lead, "•") && words(lead) <= usize::from(is_number) && !has(lead, ":");
        let is_rival = |other: Range<usize>| {
            let other = &self.tokens[other];
            (opens_entry && other[0].is("•"))
                || other[0].is("or alternatively")
                || (has(lead, HEDGES) && other.iter().take(3).any(|it| it.is(HEDGES)))
        };
        parallels >= if is_number || has(lead, HEDGES) { 1 } else { 2 }
            || lead.first().is_some_and(|it| it.is("or alternatively"))
            || [earlier(&own), later(&own)]
                .into_iter()
                .flatten()
                .any(is_rival)
    }
}
