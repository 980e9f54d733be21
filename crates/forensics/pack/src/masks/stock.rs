//! Indicators that belong to every system, and so give no case away.

use std::net::IpAddr;
use std::sync::LazyLock;

use evidence::indicators::{Ioc, IocType};
use rewriter::leaks::stock::{List, is_ordinary, is_program};
use serde::Deserialize;

#[derive(Deserialize)]
struct Stock {
    system_folders: List,
    places: List,
    addresses: List,
    domains: List,
}

static STOCK: LazyLock<Stock> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../data/stock.yaml"))
        .expect("the stock lists are valid")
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
        IocType::User => is_ordinary(evidence::indicators::file_name(&value)),
        IocType::Host | IocType::Service => is_ordinary(&value),
        IocType::Url | IocType::Email => false,
    }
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
        || (STOCK.system_folders.0.contains(folder) && is_program(stem(name)))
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
