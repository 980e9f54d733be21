//! The values that one entry of an IOC section claims. What else it mentions is commentary.

use std::ops::Range;

use evidence::indicators::{Ioc, IocType, Mention, extract, is_program, refang};

use super::label::{self, Label};
use super::outline::{Form, Passage};
use super::section::Column;
use super::wording::{folded, pattern, says};
use super::{Footing, Statement};

/// A claim, and its place in the passage's text.
pub type Placed = (Statement, Range<usize>);

pub fn claims(passage: &Passage) -> Vec<Placed> {
    let inherited = Label::of(&passage.label).as_hint();
    match &passage.form {
        Form::Row { header, cells } => row_claims(header, cells, inherited),
        _ => item_claims(&passage.text, inherited),
    }
}

fn shifted(claims: Vec<Placed>, by: usize) -> Vec<Placed> {
    let shift = |(claim, span): Placed| (claim, span.start + by..span.end + by);
    claims.into_iter().map(shift).collect()
}

fn row_claims(header: &[String], cells: &[String], inherited: Label) -> Vec<Placed> {
    let header = &header[..header.len().min(cells.len())];
    let column = |wanted: Column| header.iter().position(|name| Column::of(name) == wanted);
    let is_type = |cell: &String| matches!(Label::of(cell), Label::Exact(_));
    let type_at = column(Column::Type).or_else(|| cells.iter().take(2).position(is_type));
    let label = type_at.map_or(inherited, |at| Label::of(&cells[at]));
    let value_at = column(Column::Value);
    let mut claims = Vec::new();
    let mut start = 0;
    for (at, cell) in cells.iter().enumerate() {
        let own = header
            .get(at)
            .map_or(Label::Unknown, |name| Label::of(name));
        let label = match (value_at, own.kind()) {
            (Some(value_at), _) if value_at == at => Some(label),
            (_, Some(IocType::Hash)) => Some(own.as_hint()),
            (Some(_), _) => None,
            _ if type_at == Some(at) => None,
            (None, Some(_))
                if type_at.is_none() && (claims.is_empty() || matches!(own, Label::Exact(_))) =>
            {
                Some(own.as_hint())
            }
            _ => Some(label).filter(|label| {
                claims.is_empty() && (label.kind().is_some() || !extract(cell).is_empty())
            }),
        };
        let is_counter = cell.bytes().all(|byte| byte.is_ascii_digit()) && cell.len() < 6;
        if let Some(label) = label.filter(|_| !is_counter) {
            claims.extend(shifted(values(cell, label), start));
        }
        start += cell.len() + " | ".len();
    }
    claims
}

fn item_claims(text: &str, inherited: Label) -> Vec<Placed> {
    let fields = pattern!(r#"(?i)^\W*type\W+([a-z0-9_ -]{2,20}?)\W+value"?[:=] *"#)
        .captures(text.as_bytes());
    if let Some(fields) = fields {
        let start = fields.get_match().end();
        let label = Label::of(&String::from_utf8_lossy(&fields[1]));
        return shifted(values(&text[start..], label), start);
    }
    if let Some((words, start)) = label::leading(text) {
        let rest = &text[start..];
        let is_title = says!(folded(words), r"\b(iocs?|indicators?)\b");
        match Label::of(words) {
            _ if names_value(words, rest) => {}
            _ if is_title => return shifted(list_claims(rest, inherited), start),
            // In "WS-4: the first victim" the value comes first.
            Label::Unknown
                if is_identifier(words.trim_matches('`')) && !says!(folded(words), "^c2") => {}
            Label::Unknown
                if !words.contains(' ')
                    && (inherited.kind().is_some_and(is_name)
                        || (extract(rest).is_empty()
                            && words.starts_with(|c: char| c.is_lowercase() || c == '`'))) => {}
            Label::Unknown => return shifted(shaped_values(rest), start),
            label => return shifted(values(rest, label), start),
        }
    }
    // "user lee" and "[ip] 192.0.2.1" give the type without a colon.
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let rest = rest.trim_start_matches(['-', '—', '–', '|', ' ']);
    if let label @ Label::Exact(_) = Label::of(first) {
        let name = &rest[..head_end(rest, &extract(rest))];
        let word = name.split(' ').next().unwrap_or(name);
        if word == name || word.starts_with('`') || is_identifier(word) {
            return shifted(values(rest, label), text.len() - rest.len());
        }
    }
    let remark =
        text[head_end(text, &extract(text))..].trim_start_matches(|c: char| !c.is_alphanumeric());
    let remark = remark.split([')', ',', ';', '—']).next().unwrap_or(remark);
    let label = match Label::of(remark) {
        Label::Exact(kind) if kind.name() == remark.trim() => Label::Exact(kind),
        label if inherited == Label::Unknown && label.kind().is_some_and(is_name) => {
            label.as_hint()
        }
        _ => inherited,
    };
    values(text, label)
}

/// Whether the words before a colon are a type and its value, as in "user lee: ran it at night".
fn names_value(words: &str, rest: &str) -> bool {
    words.split_once(' ').is_some_and(|(kind, name)| {
        let is_remark = rest.split(' ').count() > 2 && extract(rest).is_empty();
        matches!(Label::of(kind), Label::Exact(_))
            && (name.starts_with('`')
                || (is_remark && !name.contains(' ') && Label::of(name) == Label::Unknown))
    })
}

/// The entries of a section that is one line, as in `IOCs: a (why), user b`.
fn list_claims(text: &str, inherited: Label) -> Vec<Placed> {
    let (mut claims, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in text.char_indices().chain([(text.len(), ';')]) {
        depth += i32::from(character == '(') - i32::from(character == ')');
        if (matches!(character, ',' | ';') && depth <= 0) || at == text.len() {
            let entry = text[start..at].trim_start();
            let found = match label::leading(entry) {
                Some((words, skip)) => shifted(values(&entry[skip..], Label::of(words)), skip),
                None => item_claims(entry, inherited),
            };
            claims.extend(shifted(found, at - entry.len()));
            start = at + 1;
        }
    }
    claims
}

/// Whether values of this type have no shape to tell them by.
pub fn is_name(kind: IocType) -> bool {
    matches!(kind, IocType::Host | IocType::User | IocType::Service)
}

/// Whether a word is a name that somebody made up, as against a word of English.
pub fn is_identifier(word: &str) -> bool {
    let has_mark = word.contains(|c: char| c.is_ascii_digit() || "_\\$.".contains(c))
        || (word.contains('-') && !word.contains(char::is_lowercase));
    has_mark && word.contains(char::is_alphabetic) && !word.contains(' ') && !word.ends_with('.')
}

/// Where the value ends and the remarks on it begin.
fn head_end(text: &str, mentions: &[Mention]) -> usize {
    let separators =
        pattern!(r" (\xE2\x80[\x93\x94]|--?|\xE2\x86\x92|\|) |\xE2\x80\x94| [(\[]|[;:] |\. ");
    let code_end = text
        .strip_prefix('`')
        .and_then(|code| code.find('`'))
        .map_or(0, |end| end + 2);
    let is_free = |at: &usize| {
        let next = mentions.partition_point(|mention| mention.span.end <= *at);
        *at >= code_end
            && mentions
                .get(next)
                .is_none_or(|mention| mention.span.start > *at)
    };
    let mut starts = separators
        .find_iter(text.as_bytes())
        .map(|found| found.start());
    starts.find(is_free).unwrap_or(text.len())
}

fn from_mention(mention: Mention) -> Placed {
    let mut claim = Statement::new(mention.ioc, Footing::Firm);
    claim.readings.extend(mention.shorter);
    (claim, mention.span)
}

/// The values of the first stretch that has any, and a hash or an address that goes with them.
fn shaped_values(text: &str) -> Vec<Placed> {
    use IocType::{Domain, Hash, Ip, Path};
    let mut mentions = extract(text);
    let Some(first) = mentions.first().cloned() else {
        return Vec::new();
    };
    let after_first = &text[first.span.end..];
    let end = first.span.end + head_end(after_first, &extract(after_first));
    let mut previous_end = 0;
    mentions.retain(|mention| {
        let gap = folded(
            &text[std::mem::replace(&mut previous_end, mention.span.end)..mention.span.start],
        );
        let is_pair = matches!(
            (first.ioc.kind, mention.ioc.kind),
            (Path, Hash) | (Domain, Ip) | (Ip, Domain)
        ) || (first.ioc.kind == Hash
            && mention.ioc.kind == Path
            && is_program(&mention.ioc.value));
        let is_cited = says!(gap, r"\b(in|see|per|source|evidence)\W*$") && *mention != first;
        (mention.span.start < end && !is_cited)
            || (is_pair
                && says!(
                    gap,
                    r"^\W*((sha-?\d*|md5|hash|ip|domain|resolves to|file)\W*)?$"
                ))
    });
    mentions.into_iter().map(from_mention).collect()
}

/// The claims of a cell, or of what follows an item's label.
fn values(text: &str, label: Label) -> Vec<Placed> {
    if says!(
        folded(text),
        r"^\W*($|(none|n/?a|nil|null|unknown|tbd|nothing|no|not)($|[ .,;)]))"
    ) {
        return Vec::new();
    }
    let shaped = shaped_values(text);
    let head = text[..head_end(text, &extract(text))].trim_end_matches(['.', ',', ' ']);
    let leading = shaped.first().filter(|(_, span)| span.start <= 1);
    let leading = leading.map(|(claim, _)| claim.ioc.kind);
    let Some(kind) = label.kind() else {
        return match label {
            Label::Foreign if leading.is_none() => Vec::new(),
            Label::Unknown if leading.is_none() && is_lone_name(head) => {
                let mut claims = names(head, IocType::Host, false);
                claims.iter_mut().for_each(|(claim, _)| claim.untype());
                // In "beacon - 192.0.2.1" the word only labels the value.
                let is_label = shaped.first().is_some_and(|(_, span)| {
                    let is_next = span.start <= head.len() + 6;
                    head == "C2"
                        || (!is_identifier(head.trim_matches('`'))
                            && (is_next || head.starts_with(char::is_uppercase)))
                });
                if !claims.is_empty() && !is_label {
                    claims
                } else {
                    shaped
                }
            }
            _ => shaped,
        };
    };
    let is_exact = label == Label::Exact(kind);
    let has_kind = shaped.iter().any(|(claim, _)| claim.ioc.kind == kind);
    match kind {
        IocType::Registry if has_kind && let Some(name) = value_name(&text[head.len()..]) => {
            let mut claims = spaced_path(head, kind, shaped, is_exact);
            for (claim, _) in &mut claims {
                claim
                    .readings
                    .push(Ioc::new(kind, format!("{}\\{name}", claim.ioc.value)));
            }
            claims
        }
        IocType::Path | IocType::Registry if has_kind || shaped.is_empty() => {
            spaced_path(head, kind, shaped, is_exact)
        }
        _ if has_kind => shaped,
        IocType::User if leading == Some(IocType::Sid) => shaped,
        IocType::Host if leading == Some(IocType::Ip) && is_exact => mistyped(shaped, kind),
        _ if is_name(kind)
            && (is_exact || leading.is_none() || leading == Some(IocType::Domain)) =>
        {
            let claims = names(head, kind, is_exact);
            if claims.is_empty() && !is_exact {
                shaped
            } else if claims.is_empty() {
                mistyped(shaped, kind)
            } else {
                claims
            }
        }
        _ if !is_exact && !shaped.is_empty() => shaped,
        _ => {
            let whole = Ioc::parse(kind, head).or_else(|| Ioc::parse(kind, text));
            let lone_host =
                || Ioc::parse(IocType::Host, head).filter(|_| kind == IocType::Domain && !is_exact);
            // tcpdump writes the port as a fifth part.
            let before_port = || {
                let (address, port) = head.trim_matches('`').rsplit_once('.')?;
                Ioc::parse(kind, address)
                    .filter(|_| kind == IocType::Ip && port.parse::<u16>().is_ok())
            };
            match whole.or_else(lone_host).or_else(before_port) {
                Some(ioc) => vec![(Statement::new(ioc, Footing::Firm), 0..head.len())],
                None if !shaped.is_empty() => mistyped(shaped, kind),
                None if is_exact => vec![malformed(kind, head)],
                None => Vec::new(),
            }
        }
    }
}

/// The name in a remark such as "(value Updater)", which completes a registry key.
fn value_name(remark: &str) -> Option<&str> {
    let named =
        pattern!(r#"(?i)^\W*value(?: name)?:? [`"']?([\w .-]*\w)"#).captures(remark.as_bytes())?;
    remark.get(named.get(1)?.range())
}

fn is_lone_name(head: &str) -> bool {
    let is_code = head.starts_with('`') && head.ends_with('`');
    is_code || head.split(", ").all(|name| !name.contains(' '))
}

fn mistyped(mut claims: Vec<Placed>, kind: IocType) -> Vec<Placed> {
    for (claim, _) in &mut claims {
        claim.ioc.kind = kind;
        claim.footing = Footing::Mistyped;
    }
    claims
}

/// A network, half a hash or a description where a value belongs: no credit, and no invention.
fn malformed(kind: IocType, head: &str) -> Placed {
    let mut claim = Statement::new(
        Ioc::new(kind, refang(head.trim_matches('`'))),
        Footing::Mistyped,
    );
    claim.readings.clear();
    (claim, 0..head.len())
}

/// In a cell of its own a path may hold any spaces, where in prose it would end at the first.
fn spaced_path(head: &str, kind: IocType, mut shaped: Vec<Placed>, is_exact: bool) -> Vec<Placed> {
    let code = head
        .strip_prefix('`')
        .and_then(|rest| rest.split('`').next());
    let whole = Ioc::parse(kind, code.unwrap_or(head));
    let span = 0..code.map_or(head.len(), |code| head.len().min(code.len() + 2));
    let in_head = shaped
        .iter()
        .filter(|(_, place)| place.start < span.end)
        .count();
    match (whole, shaped.first_mut()) {
        (Some(whole), Some((claim, place))) if in_head == 1 && whole.value != claim.ioc.value => {
            let is_complete =
                place.start <= 1 && evidence::indicators::file_name(&claim.ioc.value).contains('.');
            if !is_complete && (is_exact || code.is_some()) {
                claim.readings.insert(0, whole.clone());
                claim.ioc = whole;
                *place = span;
            }
            shaped
        }
        (Some(whole), None) if is_exact || is_lone_name(head) => {
            let is_description = whole.value.contains(' ') && !whole.value.contains(['\\', '/']);
            let footing = if is_exact && !is_description {
                Footing::Firm
            } else {
                Footing::Loose
            };
            vec![(Statement::new(whole, footing), span)]
        }
        (None, None) if is_exact => vec![malformed(kind, head)],
        _ => shaped,
    }
}

fn names(head: &str, kind: IocType, is_exact: bool) -> Vec<Placed> {
    let pieces = if head.contains('`') {
        pattern!("`[^`]+`")
    } else {
        pattern!(r"[^, ]+( [^,/ ]+)*")
    };
    let read = |piece: regex::bytes::Match| {
        let text = head.get(piece.range())?.trim_start_matches("and ");
        // What follows a comma may be a remark, and not one more name.
        let is_remark = (text.contains(' ') && !text.starts_with('`'))
            || says!(
                text,
                "(?i)^(confirmed|inferred|uncertain|high|moderate|low|[a-z]+ed)$"
            );
        if piece.start() > 0 && is_remark {
            return None;
        }
        let first_word = text.split(' ').next().filter(|_| !text.starts_with('`'));
        let readings: Vec<_> = [Some(text), first_word]
            .into_iter()
            .filter_map(|name| Ioc::parse(kind, name?))
            .collect();
        let ioc = readings.first()?.clone();
        let is_sentence = text.split(' ').count() > 3 && !text.starts_with('`');
        let is_firm = (is_exact && !is_sentence) || is_identifier(&ioc.value);
        if is_sentence && !first_word.is_some_and(is_identifier) {
            return None;
        }
        let footing = if is_firm {
            Footing::Firm
        } else {
            Footing::Loose
        };
        let claim = Statement {
            readings,
            ..Statement::new(ioc, footing)
        };
        Some((claim, piece.range()))
    };
    pieces.find_iter(head.as_bytes()).filter_map(read).collect()
}
