//! Finds the values in running text: by their shape, by the words that introduce them, or because
//! the key has them.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use evidence::indicators::{Ioc, IocType, Mention, extract, file_name};

use super::Footing;
use super::entry::{is_identifier, is_name};
use super::wording::{folded, pattern, says};

/// Finds the key's own names in text, since nothing in their shape gives them away.
pub struct KnownNames<'a> {
    values: Vec<&'a Ioc>,
    finder: Option<AhoCorasick>,
    /// How the site names its hosts: `ws-` for `WS-12`.
    host_stems: Vec<String>,
}

impl<'a> KnownNames<'a> {
    pub fn new(known: &'a [Ioc]) -> Self {
        use IocType::{Domain, Path, Registry};
        let is_elusive =
            |ioc: &&Ioc| is_name(ioc.kind) || matches!(ioc.kind, Domain | Path | Registry);
        let values: Vec<_> = known.iter().filter(is_elusive).collect();
        let spellings = values.iter().map(|ioc| match ioc.kind {
            IocType::User => file_name(&ioc.value),
            _ => &ioc.value,
        });
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(spellings);
        let hosts = known.iter().filter(|ioc| ioc.kind == IocType::Host);
        let host_stems = hosts
            .filter_map(|host| host_stem(host.value.split('.').next()?))
            .collect();
        Self {
            finder: finder.ok(),
            values,
            host_stems,
        }
    }

    /// Hosts that are named like the key's own, and differ in their number.
    fn find_siblings(&self, text: &str) -> Vec<Found> {
        if self.host_stems.is_empty() {
            return Vec::new();
        }
        let read = |word: regex::bytes::Match| {
            let name = text.get(word.range())?;
            let is_sibling = self.host_stems.contains(&host_stem(name)?);
            is_sibling
                .then(|| Found::name(Ioc::new(IocType::Host, name), word.range(), Footing::Firm))
        };
        pattern!(r"[\w-]+")
            .find_iter(text.as_bytes())
            .filter_map(read)
            .collect()
    }

    fn find(&self, text: &str) -> Vec<Found> {
        let continues = |c: char| c.is_alphanumeric() || "-_\\/@".contains(c);
        let read = |found: aho_corasick::Match| {
            let (before, after) = (text.get(..found.start())?, text.get(found.end()..)?);
            let is_part = before.ends_with(|c| continues(c) || c == '.')
                || after
                    .strip_prefix('.')
                    .unwrap_or(after)
                    .starts_with(continues);
            // "The admin share" does not accuse the user `admin`.
            let is_word = says!(
                folded(&text[found.range()]),
                "^(admin|administrator|guest|user|system|root|test|backup|support|service|server|update|updater|operator|security|default|public|temp|web|mail|print|scan|sales|finance)s?$"
            );
            let is_named = (before.ends_with(['`', '"', '\''])
                && after.starts_with(['`', '"', '\'']))
                || says!(
                    folded(&before[before.floor_char_boundary(before.len().saturating_sub(24))..]),
                    r"\b(user(name)?|account|host|service|as|named):? $"
                )
                || says!(
                    folded(&after[..after.floor_char_boundary(24)]),
                    r"^ (account|user|logged|signed|ran)\b"
                );
            let ioc = self.values[found.pattern().as_usize()].clone();
            (!is_part && (!is_word || is_named))
                .then(|| Found::name(ioc, found.range(), Footing::Tentative))
        };
        self.finder
            .iter()
            .flat_map(|finder| finder.find_iter(text))
            .filter_map(read)
            .collect()
    }
}

fn host_stem(name: &str) -> Option<String> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered =
        stem.len() < name.len() && stem.len() >= 3 && !says!(stem, "(?i)^win(dows)?$");
    is_numbered.then(|| stem.to_ascii_lowercase())
}

pub struct Found {
    pub mention: Mention,
    pub footing: Footing,
}

impl Found {
    fn name(ioc: Ioc, span: Range<usize>, footing: Footing) -> Self {
        let mention = Mention {
            ioc,
            span,
            shorter: None,
        };
        Self { mention, footing }
    }
}

/// Hosts, accounts and services that the sentence introduces as such.
fn introduced_names(text: &str) -> Vec<Found> {
    let cues = pattern!(
        r#"(?i:\b(?:(host|hostname|workstation|server|machine|computer|endpoint|(?:laterally|pivoted|spread|moved) (?:in)?to)|(user|username|account)|(service))(?: account)?( named| called| name)?(:)? +)(?:[`"']([^`"']{2,60})[`"']|([A-Za-z][\w$\\.-]*[\w$]))"#,
        r#"|[`"]([^`"]{2,60})[`"] (?:user )?account\b|\b([A-Z][A-Z0-9-]+\\[a-z][\w.-]*\w)"#
    );
    let mut names = Vec::new();
    let mut at = 0;
    while let Some(cue) = cues.captures_at(text.as_bytes(), at) {
        let Some(name) = (6..=9).find_map(|group| cue.get(group)) else {
            break;
        };
        // The word after one cue may be the next cue, as in "the server user bob".
        at = if cue.get(7).is_some() {
            name.start()
        } else {
            name.end()
        };
        let Some(value) = text.get(name.range()) else {
            continue;
        };
        let kind = match (cue.get(1), cue.get(3)) {
            (Some(_), _) => IocType::Host,
            (_, Some(_)) => IocType::Service,
            _ => IocType::User,
        };
        let acts = kind == IocType::User
            && says!(
                &text[name.end()..],
                r"^ (logged|signed|authenticated|ran|executed|launched|was (created|added|compromised|used))\b"
            );
        let cue_start = cue.get_match().start();
        let is_object = says!(
            folded(
                &text[text.floor_char_boundary(cue_start.saturating_sub(32))
                    ..text.floor_char_boundary(cue_start)]
            ),
            r"\b(created|installed|added|used|using|compromised|hijacked|as) (the |a |new |local )*$"
        ) && says!(
            &text[name.end()..],
            r"^([.,;]( |$)|$| (to|on|at|and|for|from)\b)"
        );
        let is_english = says!(
            folded(value),
            "^(accounts?|who|that|which|then|also|never|has|had|was|is|first|later|again|name|profile|itself|password|token|login|logon|input|data|folder|directory|context|binary|file|manager|control|agent|list|key|for|and|to|on|at|in|[a-z]+(ly|ed|ing|ion|ment|ity|s))$"
        );
        let is_jargon = says!(
            folded(value),
            r"^(t1\d+|(ipv|smbv?|tlsv?|ntlmv|sha|md|win|windows|utf|x|c|rc|aes|http|cve|art|[a-z]{0,3}id)[-\d.]+|e\.g|i\.e)$"
        );
        let is_made_up = kind != IocType::Service && is_identifier(value) && !is_jargon;
        let is_marked =
            cue.get(7).is_none() || cue.get(4).is_some_and(|word| word.as_bytes() != b" name");
        if is_marked || is_made_up || ((acts || is_object) && !is_english && !is_jargon) {
            at = name.end();
            let ioc = Ioc::parse(kind, value);
            names.extend(ioc.map(|ioc| Found::name(ioc, name.range(), Footing::Firm)));
        }
    }
    names
}

/// Every value in `text`, in order. Of two that overlap, the one that covers the other stays.
pub fn find_all(text: &str, known: &KnownNames) -> Vec<Found> {
    let shaped = extract(text).into_iter().map(|mention| Found {
        mention,
        footing: Footing::Firm,
    });
    let mut found: Vec<_> = known
        .find(text)
        .into_iter()
        .chain(shaped)
        .chain(introduced_names(text))
        .chain(known.find_siblings(text))
        .collect();
    found.sort_by_key(|found| {
        (
            found.mention.span.start,
            std::cmp::Reverse(found.mention.span.end),
        )
    });
    found.dedup_by(|next, kept| {
        if next.mention.span == kept.mention.span && next.footing == Footing::Firm {
            kept.footing = Footing::Firm;
        }
        next.mention.span.start < kept.mention.span.end
    });
    found
}
