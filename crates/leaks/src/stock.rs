//! Values that belong to every system, and so give no case away.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use indicators::{Ioc, IocType};
use serde::Deserialize;

/// Entries are parted by white space, and `+` stands for a space inside one.
#[derive(Deserialize)]
#[serde(from = "String")]
struct List(HashSet<String>);

impl From<String> for List {
    fn from(text: String) -> Self {
        Self(
            text.split_whitespace()
                .map(|entry| entry.replace('+', " "))
                .collect(),
        )
    }
}

#[derive(Deserialize)]
struct Stock {
    accounts: List,
    programs: List,
    tools: List,
    system_folders: List,
    places: List,
    addresses: List,
    domains: List,
    words: List,
}

static STOCK: LazyLock<Stock> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../data/stock.yaml")).expect("the stock lists are valid")
});

pub fn is_stock(ioc: &Ioc) -> bool {
    let value = ioc.normal().value;
    match ioc.kind {
        IocType::Ip => STOCK.addresses.0.contains(&value) || value.parse().is_ok_and(is_no_host),
        IocType::Domain => is_stock_domain(&value),
        IocType::Sid => !value.starts_with("S-1-5-21-") && !value.starts_with("S-1-12-"),
        IocType::Mac | IocType::Hash => value.chars().all(|digit| "0f:-".contains(digit)),
        IocType::Path => is_stock_path(without_drive(&value)),
        IocType::Registry => {
            let key = ioc
                .unqualified()
                .map_or(value, |key| key.value.replace('\\', "/"));
            STOCK.places.0.contains(&key)
        }
        IocType::User => is_ordinary(indicators::file_name(&value)),
        IocType::Host | IocType::Service => is_ordinary(&value),
        IocType::Url | IocType::Email => false,
    }
}

/// A common word, a small number, or the name of a stock account or program.
pub fn is_ordinary(word: &str) -> bool {
    let word = word.trim().to_lowercase();
    let lists = [&STOCK.words, &STOCK.accounts, &STOCK.programs, &STOCK.tools];
    let is_session = ["dwm-", "umfd-"]
        .iter()
        .any(|prefix| word.starts_with(prefix));
    word.chars().count() < 3
        || (word.len() < 5 && word.parse::<f64>().is_ok())
        || is_session
        || lists.iter().any(|list| list.0.contains(&word))
}

/// A single character or an everyday word, without which no instruction can be written.
pub fn is_common(word: &str) -> bool {
    let word = word.trim().to_lowercase();
    word.chars().count() < 2 || STOCK.words.0.contains(&word)
}

pub fn without_drive(path: &str) -> &str {
    path.get(2..)
        .filter(|_| path.get(1..3) == Some(":/"))
        .unwrap_or(path)
}

/// A stock name in the wrong folder is a masquerade, and no stock path.
fn is_stock_path(path: &str) -> bool {
    fn stem(name: &str) -> &str {
        let name = name.trim_start_matches('.');
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }
    let Some((folder, name)) = path.rsplit_once('/') else {
        return is_ordinary(stem(path));
    };
    STOCK.places.0.contains(path)
        || STOCK.system_folders.0.contains(path)
        || (STOCK.system_folders.0.contains(folder) && STOCK.programs.0.contains(stem(name)))
}

fn is_stock_domain(name: &str) -> bool {
    let mut parents = std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1));
    STOCK.addresses.0.contains(name) || parents.any(|parent| STOCK.domains.0.contains(parent))
}

/// Loopback, multicast, and the first and last address of a network.
fn is_no_host(address: IpAddr) -> bool {
    let is_edge = match address {
        IpAddr::V4(address) => matches!(address.octets()[3], 0 | 255),
        IpAddr::V6(address) => address.segments()[4..] == [0; 4],
    };
    is_edge || address.is_loopback() || address.is_multicast()
}
