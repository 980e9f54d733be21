//! The literals under which evidence may hold a value. Letter case and disguises are not spelled
//! out here, since the scanner undoes them.

use std::net::IpAddr;

use crate::indicators::{Ioc, IocType, refang, with_host};

use super::boundary::{Hive, Rule};

/// A separator as Windows, Unix, JSON, JSON inside JSON, and PHP's JSON write it.
const SEPARATORS: [&str; 5] = ["\\", "/", "\\\\", "\\\\\\\\", "\\/"];

/// Lower-case literals, each with the rule for its ends.
pub(super) fn spellings(value: &Ioc) -> Vec<(String, Rule)> {
    let normal = value.normal().value.to_lowercase();
    let given = refang(value.value.trim()).to_lowercase();
    let all = |literals: Vec<String>, rule| {
        literals
            .into_iter()
            .map(|literal| (literal, rule))
            .collect()
    };
    let mut spellings: Vec<_> = match value.kind {
        IocType::Ip => match normal.parse() {
            Ok(IpAddr::V6(address)) => all(
                [vec![normal, given], ipv6(address.segments())].concat(),
                Rule::Ipv6,
            ),
            Ok(IpAddr::V4(address)) => {
                let [a, b, c, d] = address.octets();
                let padded = format!("{a:03}.{b:03}.{c:03}.{d:03}");
                let reversed = format!("{d}.{c}.{b}.{a}.in-addr.arpa");
                all(vec![normal, padded, reversed], Rule::Ipv4)
            }
            Err(_) => all(vec![normal], Rule::Ipv4),
        },
        IocType::Mac => all(macs(&normal), Rule::Hex),
        IocType::Hash => match value.hash_prefix() {
            Some(digits) => all(vec![digits.to_lowercase()], Rule::HexStart),
            None => all(vec![normal], Rule::Hex),
        },
        IocType::Sid => all(vec![normal], Rule::Host),
        IocType::Domain => all(
            vec![in_unicode(&normal), with_lengths(&normal), normal],
            Rule::Domain,
        ),
        IocType::Host => all(vec![normal], Rule::Host),
        IocType::Email => all(vec![in_unicode(&normal), normal], Rule::Account),
        IocType::Service => all(vec![normal, given], Rule::Word),
        IocType::User => {
            // Logs keep the domain in a field of its own.
            let name = normal
                .rsplit('\\')
                .next()
                .and_then(|name| name.split('@').next());
            all(name.map(str::to_owned).into_iter().collect(), Rule::Account)
        }
        IocType::Url => {
            // Proxies and captures often leave the scheme out.
            let bare = |url: &String| {
                url.split_once("://")
                    .map_or(url.as_str(), |(_, rest)| rest)
                    .to_owned()
            };
            let urls = [in_unicode(&normal), normal, given].each_ref().map(bare);
            all(
                urls.iter()
                    .flat_map(|url| [url.clone(), url.replace('/', "\\/")])
                    .collect(),
                Rule::Url,
            )
        }
        IocType::Path => with_separators([paths(&normal), paths(&slashed(&given))].concat()),
        IocType::Registry => with_separators(keys(&normal)),
    };
    let quoted = spellings
        .iter()
        .filter(|(literal, _)| literal.contains('"'));
    spellings.extend(
        quoted
            .map(|(literal, rule)| (literal.replace('"', "\\\""), *rule))
            .collect::<Vec<_>>(),
    );
    spellings.retain(|(literal, _)| !literal.is_empty());
    spellings.sort();
    spellings.dedup();
    spellings
}

/// Each group may be padded or not, and `::` may stand for any run of zero groups.
fn ipv6(groups: [u16; 8]) -> Vec<String> {
    let paddings = |groups: &[u16]| {
        groups.iter().fold(vec![String::new()], |fronts, group| {
            let mut forms = vec![format!("{group:x}"), format!("{group:04x}")];
            forms.dedup();
            let joint = if fronts[0].is_empty() { "" } else { ":" };
            joined(&fronts, joint, &forms)
        })
    };
    let runs = (0..8).flat_map(|start| (start + 1..=8).map(move |end| (start, end)));
    runs.filter(|&(start, end)| groups[start..end].iter().all(|&group| group == 0))
        .flat_map(|(start, end)| {
            joined(&paddings(&groups[..start]), "::", &paddings(&groups[end..]))
        })
        .chain(paddings(&groups))
        .collect()
}

fn joined(fronts: &[String], joint: &str, backs: &[String]) -> Vec<String> {
    let pairs = fronts.iter().flat_map(|front| {
        backs
            .iter()
            .map(move |back| format!("{front}{joint}{back}"))
    });
    pairs.collect()
}

fn in_unicode(value: &str) -> String {
    if !value.contains("xn--") {
        return value.to_owned();
    }
    with_host(value, |name| idna::domain_to_unicode(name).0)
}

/// As the debug log of Windows' DNS server has it: `(3)www(7)example(0)`.
fn with_lengths(name: &str) -> String {
    let labels = name.split('.').chain([""]);
    labels
        .map(|label| format!("({}){label}", label.len()))
        .collect()
}

fn macs(mac: &str) -> Vec<String> {
    let digits: Vec<char> = mac.chars().filter(char::is_ascii_alphanumeric).collect();
    let grouped = |(size, separator)| {
        digits
            .chunks(size)
            .map(String::from_iter)
            .collect::<Vec<_>>()
            .join(separator)
    };
    [(2, ":"), (2, "-"), (4, "."), (2, "")].map(grouped).into()
}

fn slashed(path: &str) -> String {
    path.replace('\\', "/").replace("//", "/")
}

fn with_separators(spellings: Vec<(String, Rule)>) -> Vec<(String, Rule)> {
    let respell = |(literal, rule): (String, Rule)| {
        SEPARATORS.map(|separator| (literal.replace('/', separator), rule))
    };
    spellings.into_iter().flat_map(respell).collect()
}

/// A path without its root, which each artifact spells in its own way.
fn paths(path: &str) -> Vec<(String, Rule)> {
    let (drive, rooted) = match path.as_bytes() {
        [letter, b':', b'/', _, ..] => (Some(*letter), &path[2..]),
        _ => (None, path),
    };
    let Some(rest) = rooted.strip_prefix('/') else {
        return vec![(path.to_owned(), Rule::FileName)];
    };
    let rule = Rule::Rooted {
        drive,
        top_level: !rest.contains('/'),
    };
    let mut spellings = vec![(rest.to_owned(), rule)];
    let variables = [
        ("windows/", "%systemroot%/"),
        ("windows/", "%windir%/"),
        ("windows/", "systemroot/"),
        ("programdata/", "%programdata%/"),
        ("program files/", "%programfiles%/"),
        ("users/public/", "%public%/"),
    ];
    for (folder, variable) in variables {
        spellings.extend(
            rest.strip_prefix(folder)
                .map(|tail| (format!("{variable}{tail}"), Rule::FileName)),
        );
    }
    spellings
}

/// A key without its hive, which has many names and which hive parsers leave out.
fn keys(key: &str) -> Vec<(String, Rule)> {
    let (first, rest) = key.split_once('/').unwrap_or((key, ""));
    let (hive, rest) = match first {
        _ if rest.is_empty() => (Hive::Any, key),
        "hklm" => (Hive::Machine, rest),
        "hkcu" => (Hive::User, rest),
        "hku" => (
            Hive::User,
            rest.split_once('/')
                .map_or(rest, |(_, below_sid)| below_sid),
        ),
        "hkcr" | "hkcc" => (Hive::Any, rest),
        _ => (Hive::Any, key),
    };
    let mut spellings = vec![(rest.to_owned(), Rule::Key(hive))];
    // A parser of the SOFTWARE or SYSTEM file starts its paths below that name.
    if let (Hive::Machine, Some((_, inside))) = (hive, rest.split_once('/'))
        && inside.contains('/')
    {
        spellings.push((inside.to_owned(), Rule::KeyInFile));
    }
    let control_sets = [
        "currentcontrolset",
        "controlset001",
        "controlset002",
        "controlset003",
    ];
    let respell = |(literal, rule): (String, Rule)| {
        control_sets.map(|set| (literal.replace(control_sets[0], set), rule))
    };
    spellings.into_iter().flat_map(respell).collect()
}
