//! What a well-formed value of each type looks like.

use std::net::{IpAddr, Ipv4Addr};

use crate::indicators::{Ioc, IocType, paths, refang};

/// No indicator is longer. The bound keeps the work on one value constant.
pub(crate) const LONGEST: usize = 2048;

impl Ioc {
    /// Reads `text` as one value of this type, without defanging, quotes, port or algorithm name.
    pub fn parse(kind: IocType, text: &str) -> Option<Self> {
        let plain = refang(text.get(..LONGEST + 1).map_or(Some(text), |_| None)?);
        let value = plain.trim().trim_matches(['`', '"', '\'', '<', '>']).trim();
        let owned = |is_valid: bool| is_valid.then(|| value.to_owned());
        let value = match kind {
            IocType::Ip => address(value).map(|address| address.to_string()),
            IocType::Domain => hostname(value).filter(|name| name.contains('.')),
            IocType::Host => hostname(value.trim_start_matches('\\').trim_end_matches('$')),
            IocType::Url => owned(url_host(value).is_some() && value.contains(['/', '?'])),
            IocType::Email => email(value.strip_prefix("mailto:").unwrap_or(value)),
            IocType::Hash => hash(value),
            IocType::Mac => mac(value),
            IocType::Sid => owned(is_sid(value)),
            IocType::Path => owned(is_name(value, 40) && !value.contains("://")),
            IocType::Registry => owned(paths::is_registry(value) || value.contains('\\')),
            IocType::User => owned(is_name(value, 4)),
            IocType::Service => owned(is_name(value, 8)),
        };
        value.map(|value| Self { kind, value })
    }

    /// The domain or address that a URL points to.
    pub fn url_host(&self) -> Option<Self> {
        let host = url_host(&self.value).filter(|_| self.kind == IocType::Url)?;
        Self::parse(IocType::Ip, host).or_else(|| Self::parse(IocType::Domain, host))
    }

    /// What follows a URL's host and port.
    pub fn url_path(&self) -> &str {
        split_url(&self.value).2
    }
}

/// A URL's scheme, authority and the rest.
pub(crate) fn split_url(url: &str) -> (Option<&str>, &str, &str) {
    let scheme = url.split_once("://");
    let scheme = scheme.filter(|(scheme, _)| !scheme.contains(['/', '?']));
    let rest = scheme.map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (scheme.map(|(scheme, _)| scheme), authority, path)
}

fn url_host(url: &str) -> Option<&str> {
    let (scheme, authority, _) = split_url(url);
    let host = authority.rsplit('@').next()?;
    let is_name = hostname(host).is_some_and(|name| scheme.is_some() || name.contains('.'));
    let is_valid = (is_name || address(host).is_some()) && !url.contains(char::is_whitespace);
    is_valid.then_some(host)
}

fn without_port(text: &str) -> &str {
    match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => text,
    }
}

pub(crate) fn address(text: &str) -> Option<IpAddr> {
    let text = match text.split_once('/') {
        Some((host, "32")) if !host.contains(':') => host,
        Some((host, "128" | "tcp" | "udp")) => host,
        _ => text,
    };
    let bare = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?.0,
        None => text,
    };
    let bare = bare.split('%').next()?;
    let address = bare.parse().ok().or_else(|| {
        // Parsed by hand, because `010.001.002.003` is how some logs align addresses.
        let octets = without_port(bare).split('.').map(|octet| {
            let is_octet = octet.len() <= 3 && octet.bytes().all(|byte| byte.is_ascii_digit());
            octet.parse::<u8>().ok().filter(|_| is_octet)
        });
        let octets: [u8; 4] = octets.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(IpAddr::V4(Ipv4Addr::from(octets)))
    });
    address.map(|address: IpAddr| address.to_canonical())
}

fn hostname(text: &str) -> Option<String> {
    let name = without_port(text).trim_end_matches('.');
    let is_label = |label: &str| {
        let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
        !label.is_empty() && label.chars().all(is_allowed)
    };
    let has_letter = name.rsplit('.').next()?.contains(char::is_alphabetic);
    (name.len() <= 253 && name.split('.').all(is_label) && has_letter).then(|| name.to_owned())
}

fn email(text: &str) -> Option<String> {
    let (local, domain) = text.split_once('@')?;
    let is_allowed = |c: char| c.is_alphanumeric() || "._%+-'=$".contains(c);
    let domain = hostname(domain).filter(|domain| domain.contains('.'))?;
    (!local.is_empty() && local.chars().all(is_allowed)).then(|| format!("{local}@{domain}"))
}

fn hash(text: &str) -> Option<String> {
    let text = match text.split_once([':', '=']) {
        Some((algorithm, digits)) if algorithm.parse() == Ok(IocType::Hash) => digits.trim(),
        _ => text,
    };
    let digits = text.trim_start_matches("0x").replace([':', ' '], "");
    // Amcache writes four zeros before a SHA-1.
    let digits = match digits.strip_prefix("0000") {
        Some(sha1) if sha1.len() == 40 => sha1,
        _ => &digits,
    };
    let is_hash = matches!(digits.len(), 32 | 40 | 56 | 64 | 96 | 128)
        && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| digits.to_ascii_lowercase())
}

fn mac(text: &str) -> Option<String> {
    let digits = text.replace([':', '-', '.'], "").to_ascii_lowercase();
    let is_mac = digits.len() == 12 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_mac.then(|| [0, 2, 4, 6, 8, 10].map(|at| &digits[at..at + 2]).join(":"))
}

fn is_sid(text: &str) -> bool {
    let numbers = text.strip_prefix("S-1-").or(text.strip_prefix("s-1-"));
    numbers.is_some_and(|numbers| {
        numbers.contains('-') && numbers.split('-').all(|part| part.parse::<u64>().is_ok())
    })
}

fn is_name(text: &str, most_words: usize) -> bool {
    text.contains(char::is_alphanumeric)
        && !text.contains(['\n', '|'])
        && text.split_whitespace().count() <= most_words
}
