//! The types of indicator, and a typed value.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum IocType {
    Ip,
    Domain,
    Url,
    Email,
    Hash,
    Mac,
    Sid,
    Path,
    Registry,
    Host,
    User,
    Service,
}

impl IocType {
    pub const ALL: [Self; 12] = [
        Self::Ip,
        Self::Domain,
        Self::Url,
        Self::Email,
        Self::Hash,
        Self::Mac,
        Self::Sid,
        Self::Path,
        Self::Registry,
        Self::Host,
        Self::User,
        Self::Service,
    ];

    pub fn name(self) -> &'static str {
        self.names().split(' ').next().unwrap_or_default()
    }

    /// The type's own name, then those that other tools give it, without separators.
    fn names(self) -> &'static str {
        match self {
            Self::Ip => {
                "ip ipaddress ipaddr ipv4 ipv6 ipv4address ipv6address ipv4addr ipv6addr ipsrc ipdst"
            }
            Self::Domain => "domain domainname fqdn dns dnsname",
            Self::Url => "url uri link",
            Self::Email => "email emailaddress emailaddr mail",
            Self::Hash => "hash filehash md5 sha1 sha256 sha512 imphash",
            Self::Mac => "mac macaddress macaddr",
            Self::Sid => "sid windowssid",
            Self::Path => "path filepath file filename directory folder executable binary process",
            Self::Registry => "registry registrykey regkey registryvalue registrypath",
            Self::Host => "host hostname computer computername workstation machine",
            Self::User => "user username account useraccount accountname",
            Self::Service => "service servicename windowsservice",
        }
    }
}

impl fmt::Display for IocType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for IocType {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let bare = word.to_ascii_lowercase().replace(['-', '_', ' '], "");
        Self::ALL
            .into_iter()
            .find(|kind| kind.names().split(' ').any(|name| name == bare))
            .ok_or_else(|| {
                let types = Self::ALL.map(Self::name).join(", ");
                format!("unknown indicator type `{word}`, expected one of {types}")
            })
    }
}

impl<'de> Deserialize<'de> for IocType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

/// A value and its type, as somebody wrote it. [`Ioc::normal`] gives the form that is compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ioc {
    #[serde(rename = "type")]
    pub kind: IocType,
    pub value: String,
}

impl Ioc {
    pub fn new(kind: IocType, value: impl Into<String>) -> Self {
        Self {
            kind,
            value: value.into(),
        }
    }
}

impl fmt::Display for Ioc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.value)
    }
}
