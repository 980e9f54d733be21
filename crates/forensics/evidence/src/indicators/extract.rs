//! Finds the indicators in text that their shape gives away. Host, user and service names have no
//! shape, so they are not found here.
//!
//! One pass, left to right. Each step looks at a bounded stretch and then moves past the word that
//! it looked at, so the time is linear.

use std::ops::Range;

use crate::indicators::names::{is_file, is_likely_domain};
use crate::indicators::paths::{self, trim_punctuation};
use crate::indicators::shape::{LONGEST, address};
use crate::indicators::{Ioc, IocType};
use suite::refang::Refanged;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub ioc: Ioc,
    /// Its place in the text that was given.
    pub span: Range<usize>,
    /// Another reading, when a path's space or a URL's comma may belong to the sentence.
    pub shorter: Option<Ioc>,
}

/// What stands at one place: its length, and the indicator that it is, if it is one.
struct Token {
    length: usize,
    ioc: Option<Ioc>,
    shorter: Option<Ioc>,
}

impl Token {
    fn new(length: usize, ioc: Option<Ioc>) -> Self {
        Self {
            length,
            ioc,
            shorter: None,
        }
    }
}

pub fn extract(original: &str) -> Vec<Mention> {
    let plain = Refanged::of(original);
    let text = &plain.text;
    let mut mentions = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        if !(first.is_alphanumeric() || "\\/%~:".contains(first) || text[at..].starts_with("$env:"))
        {
            at += first.len_utf8();
            continue;
        }
        let before = text[..at].chars().next_back();
        let rest = &text[at..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST)];
        let span = |length: usize| plain.original(at)..plain.original(at + length);
        let token = url(rest)
            .or_else(|| quoted_name(rest, before))
            .or_else(|| path(rest, before))
            .or_else(|| colon_address(rest, before))
            .unwrap_or_else(|| word(rest, |length| span(length).len() != length));
        if let Some(ioc) = token.ioc {
            mentions.push(Mention {
                ioc,
                span: span(token.length),
                shorter: token.shorter,
            });
        }
        at += token.length.max(first.len_utf8());
    }
    mentions
}

/// The longest start of `text` whose characters all pass.
fn run(text: &str, passes: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !passes(c)).unwrap_or(text.len())]
}

fn url_extent(text: &str) -> &str {
    trim_punctuation(run(text, |c| {
        !c.is_whitespace() && !"\"'`<>|\\“”’—".contains(c)
    }))
}

fn url(text: &str) -> Option<Token> {
    // The path that follows is read as one.
    if text.starts_with("file:///") && text.as_bytes().get(9) == Some(&b':') {
        return Some(Token::new("file:///".len(), None));
    }
    let scheme = run(text, |c| c.is_ascii_alphanumeric());
    let has_scheme = !scheme.is_empty() && text[scheme.len()..].starts_with("://");
    has_scheme.then(|| {
        let url = url_extent(text);
        let front = url.split_once([',', ';']).map(|(front, _)| front);
        Token {
            shorter: front.and_then(|front| Ioc::parse(IocType::Url, front)),
            ..Token::new(url.len(), Ioc::parse(IocType::Url, url))
        }
    })
}

/// A file's name or a relative path with a space in its first part, which only quotes can show.
fn quoted_name(text: &str, before: Option<char>) -> Option<Token> {
    let (quoted, _) = text.split_once(before.filter(|c| "`\"".contains(*c))?)?;
    let first_part = quoted.split(['\\', '/']).next()?;
    let (front, _) = first_part.rsplit_once(' ')?;
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric) && !word.contains([':', ',', '.', '='])
    };
    let is_name = text.starts_with(char::is_uppercase)
        && front.split(' ').count() < 6
        && front.split(' ').all(is_word)
        && !first_part.ends_with([' ', ':'])
        && is_file(quoted);
    is_name.then(|| Token {
        length: quoted.len(),
        ioc: Ioc::parse(IocType::Path, quoted),
        // The words in front may be a command.
        shorter: Ioc::parse(IocType::Path, &quoted[front.len() + 1..]),
    })
}

fn path(text: &str, before: Option<char>) -> Option<Token> {
    let is_name = |c: char| c.is_alphanumeric() || "._-$~%".contains(c);
    let variable = if text.starts_with("$env:") {
        "$env:".len()
    } else {
        0
    };
    let first = &text[..variable + run(&text[variable..], is_name).len()];
    let separator = text[first.len()..].chars().next()?;
    let has_drive =
        matches!(text.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    let is_registry = matches!(separator, '\\' | '/' | ':') && paths::is_registry(text);
    if !(has_drive || is_registry || matches!(separator, '\\' | '/')) {
        return None;
    }
    let is_rooted = first.is_empty() || first == "~" || first.starts_with('%') || variable > 0;
    if separator == '/' && !is_registry {
        // `10.0.0.0/8`, `a.example/x`, `a.exe/b.exe`, `and/or`, `./x` and `</td>` are no paths.
        let follows_word = before.is_some_and(|c| !c.is_whitespace() && !"`\"'([=:|>“".contains(c));
        let is_relative =
            !is_rooted && !follows_word && !first.contains('.') && is_file(url_extent(text));
        if !(is_relative || (is_rooted && !follows_word)) {
            return None;
        }
    }
    let quote = before.filter(|c| "`\"'".contains(*c));
    let extent = paths::extent(text, quote);
    let read = |end: usize| {
        let value = text[..end].trim_end_matches(['\\', '/']);
        let parts = value.split(['\\', '/']).filter(|part| !part.is_empty());
        let depth = parts.count();
        let kind = match depth {
            0 | 1 => return None,
            _ if is_registry => IocType::Registry,
            _ if !value.contains(char::is_alphabetic) => return None,
            2 if !(has_drive || is_rooted || is_file(value)) => return None,
            _ => IocType::Path,
        };
        Ioc::parse(kind, value)
    };
    let host = text
        .strip_prefix(r"\\")
        .map(|share| run(share.trim_start_matches('\\'), is_name));
    Some(match read(extent.end) {
        Some(ioc) => Token {
            length: extent.end,
            ioc: Some(ioc),
            shorter: extent.short_end.and_then(read),
        },
        // `\\10.0.0.5` still names an address, and `/run.exe` a file.
        None if host.is_some() || is_rooted => Token::new(
            run(text, |c| "\\/".contains(c)).len().max(first.len()),
            None,
        ),
        None => Token::new(extent.short_end.unwrap_or(extent.end), None),
    })
}

/// An IPv6 or a MAC address. A time of day is neither.
fn colon_address(text: &str, before: Option<char>) -> Option<Token> {
    let whole = run(text, |c| c.is_ascii_hexdigit() || ":.".contains(c));
    let is_cut = text[whole.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
    if whole.matches(':').nth(1).is_none() || before.is_some_and(char::is_alphanumeric) {
        return None;
    }
    let value = whole.trim_end_matches('.');
    let value = value
        .strip_suffix(':')
        .filter(|rest| !rest.ends_with(':'))
        .unwrap_or(value);
    if address(value.split(':').next()?).is_some()
        || (text.starts_with(':') && !text.starts_with("::"))
    {
        return None;
    }
    let is_network = is_network(&text[value.len()..], "/128");
    let ioc = if is_cut || is_network || !value.contains(|c: char| c.is_ascii_digit()) {
        None
    } else if value.len() == 17 && value.split(':').all(|pair| pair.len() == 2) {
        Ioc::parse(IocType::Mac, value)
    } else {
        Ioc::parse(IocType::Ip, value)
    };
    Some(Token::new(value.len(), ioc))
}

/// Whether what follows an address is a prefix length other than that of a single host.
fn is_network(rest: &str, single: &str) -> bool {
    let suffix = run(rest, |c| c.is_alphanumeric() || "/.".contains(c)).trim_end_matches('.');
    let length = suffix
        .strip_prefix('/')
        .and_then(|bits| bits.parse::<u8>().ok());
    length.is_some_and(|bits| bits <= 128) && suffix != single
}

fn word(text: &str, is_defanged: impl Fn(usize) -> bool) -> Token {
    let whole = run(text, |c| c.is_alphanumeric() || "._-@+".contains(c));
    let word = whole.trim_end_matches(['.', '_', '-', '@', '+']);
    let rest = &text[word.len()..];
    let parse = |kind: IocType| Ioc::parse(kind, word);
    if !word.contains(['.', '-', '@']) {
        // Thirty-two digits are a number, and the start of a hash is not the hash.
        let is_hash = word.len() >= 32
            && word.contains(char::is_alphabetic)
            && !rest.starts_with(['…'])
            && !rest.starts_with("...");
        return Token::new(whole.len(), is_hash.then(|| parse(IocType::Hash)).flatten());
    }
    if let Some((user, host)) = word.split_once('@') {
        return match parse(IocType::Email) {
            Some(email) if !is_file(host) => Token::new(word.len(), Some(email)),
            _ if host.contains('@') => Token::new(word.len(), None),
            _ => Token::new(user.len() + 1, None),
        };
    }
    let is_domain =
        || (is_likely_domain(word) || is_defanged(word.len())) && !rest.starts_with('(');
    let host = parse(IocType::Ip).or_else(|| parse(IocType::Domain).filter(|_| is_domain()));
    if let Some(host) = host {
        if host.kind == IocType::Ip && is_network(rest, "/32") {
            return Token::new(word.len(), None);
        }
        let port = run(rest, |c| c == ':' || c.is_ascii_digit());
        let path = run(&rest[port.len()..], |c| {
            c.is_alphanumeric() || "/.".contains(c)
        });
        let is_url = path.starts_with('/')
            && path.contains(char::is_alphabetic)
            && !matches!(
                path.trim_end_matches('.'),
                "/tcp" | "/udp" | "/TCP" | "/UDP"
            )
            && !is_likely_domain(&path[1..]);
        return match Ioc::parse(IocType::Url, url_extent(text)).filter(|_| is_url) {
            Some(url) => Token::new(url.value.len(), Some(url)),
            None => Token::new(word.len(), Some(host)),
        };
    }
    let groups =
        |separator: char, size: usize| word.split(separator).all(|group| group.len() == size);
    let ioc = if is_file(word) {
        parse(IocType::Path)
    } else if groups('-', 2) || (groups('.', 4) && word.contains(char::is_alphabetic)) {
        parse(IocType::Mac)
    } else {
        parse(IocType::Sid)
    };
    // `10.0.0.1-10.0.0.9` and `10.0.0.1->x` hold an address before the hyphen.
    let front = word.split('-').next().filter(|_| ioc.is_none());
    match front.and_then(|front| Some((front.len(), Ioc::parse(IocType::Ip, front)?))) {
        Some((length, address)) => Token::new(length, Some(address)),
        None => Token::new(word.len(), ioc),
    }
}
