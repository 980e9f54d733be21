//! Finds the values in running text: by their shape, or because the key has them.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use evidence::indicators::{Ioc, IocType, Mention, extract, file_name};

use super::Footing;
use super::entry::is_name;
use super::wording::{folded, says};

/// Finds the key's own names in text, since nothing in their shape gives them away.
pub struct KnownNames<'a> {
    values: Vec<&'a Ioc>,
    finder: Option<AhoCorasick>,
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
        Self {
            finder: finder.ok(),
            values,
        }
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

/// Every value in `text`, in order. Of two that overlap, the one that covers the other stays.
pub fn find_all(text: &str, known: &KnownNames) -> Vec<Found> {
    let shaped = extract(text).into_iter().map(|mention| Found {
        mention,
        footing: Footing::Firm,
    });
    let mut found: Vec<_> = known.find(text).into_iter().chain(shaped).collect();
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
