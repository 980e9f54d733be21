//! The four online services: what each is asked, and what its answer means.

use crate::findings::Reputation;
use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use evidence::indicators::{Ioc, IocType};
use serde::Serialize;
use serde_json::Value;
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    VirusTotal,
    AbuseIpdb,
    MalwareBazaar,
    Otx,
}

impl std::fmt::Display for Service {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

pub struct Terms {
    pub origin: &'static str,
    pub key_variable: &'static str,
    pub key_header: &'static str,
    pub calls_a_minute: usize,
}

pub struct Question {
    pub url: Url,
    /// Sent by POST.
    pub form: Option<[(&'static str, String); 2]>,
}

impl Service {
    pub fn terms(self) -> Terms {
        let (origin, key_variable, key_header, calls_a_minute) = match self {
            // The limit of VirusTotal's public API.
            Self::VirusTotal => (
                "https://www.virustotal.com",
                "VIRUSTOTAL_API_KEY",
                "x-apikey",
                4,
            ),
            Self::AbuseIpdb => ("https://api.abuseipdb.com", "ABUSEIPDB_API_KEY", "Key", 10),
            Self::MalwareBazaar => (
                "https://mb-api.abuse.ch",
                "MALWAREBAZAAR_API_KEY",
                "Auth-Key",
                10,
            ),
            Self::Otx => (
                "https://otx.alienvault.com",
                "OTX_API_KEY",
                "X-OTX-API-KEY",
                10,
            ),
        };
        Terms {
            origin,
            key_variable,
            key_header,
            calls_a_minute,
        }
    }

    /// The look-up of an indicator, if the service knows its type. Nothing is ever uploaded.
    pub fn question(self, origin: &Url, ioc: &Ioc) -> Option<Question> {
        let value = ioc.value.as_str();
        let at = |segments: &[&str]| {
            let mut url = origin.clone();
            url.path_segments_mut()
                .ok()?
                .pop_if_empty()
                .extend(segments);
            Some(Question { url, form: None })
        };
        match (self, ioc.kind) {
            (Self::VirusTotal, IocType::Hash) => at(&["api", "v3", "files", value]),
            (Self::VirusTotal, IocType::Ip) => at(&["api", "v3", "ip_addresses", value]),
            (Self::VirusTotal, IocType::Domain) => at(&["api", "v3", "domains", value]),
            (Self::VirusTotal, IocType::Url) => {
                at(&["api", "v3", "urls", &URL_SAFE_NO_PAD.encode(value)])
            }
            (Self::AbuseIpdb, IocType::Ip) => {
                let mut question = at(&["api", "v2", "check"])?;
                let query = [("ipAddress", value), ("maxAgeInDays", "365")];
                question.url.query_pairs_mut().extend_pairs(query);
                Some(question)
            }
            (Self::MalwareBazaar, IocType::Hash) => Some(Question {
                form: Some([("query", "get_info".to_owned()), ("hash", value.to_owned())]),
                ..at(&["api", "v1", ""])?
            }),
            (Self::Otx, kind) => {
                let slug = match kind {
                    IocType::Hash => "file",
                    IocType::Ip if value.contains(':') => "IPv6",
                    IocType::Ip => "IPv4",
                    IocType::Domain if value.matches('.').count() > 1 => "hostname",
                    IocType::Domain => "domain",
                    IocType::Url => "url",
                    _ => return None,
                };
                at(&["api", "v1", "indicators", slug, value, "general"])
            }
            _ => None,
        }
    }

    /// The reputation that an answer gives, and the reason in words. Absence from a list of bad
    /// things is UNKNOWN: only a service that examined the indicator can call it CLEAN.
    pub fn opinion(self, kind: IocType, answer: &Value) -> Result<(Reputation, String)> {
        use Reputation::*;
        let count = |pointer: &str| {
            let count = answer.pointer(pointer).and_then(Value::as_u64);
            count.with_context(|| format!("the answer has no {pointer}"))
        };
        Ok(match self {
            Self::VirusTotal => {
                let stat = |name| count(&format!("/data/attributes/last_analysis_stats/{name}"));
                let (malicious, suspicious) = (stat("malicious")?, stat("suspicious")?);
                let others = [suspicious, stat("harmless")?, stat("undetected")?];
                let engines = others.into_iter().fold(malicious, u64::saturating_add);
                // The count matters, not the share: new malware is known to few engines.
                let reputation = match malicious {
                    5.. => Malicious,
                    3.. if kind != IocType::Hash => Malicious,
                    1.. => Suspicious,
                    0 if suspicious > 0 => Suspicious,
                    0 if engines == 0 => Unknown,
                    0 => Clean,
                };
                (
                    reputation,
                    format!("{malicious} of {engines} engines call it malicious"),
                )
            }
            Self::AbuseIpdb => {
                let (score, reports) = (
                    count("/data/abuseConfidenceScore")?,
                    count("/data/totalReports")?,
                );
                let reputation = match score {
                    75.. => Malicious,
                    25.. => Suspicious,
                    _ if answer["data"]["isWhitelisted"] == true => Clean,
                    _ => Unknown,
                };
                (
                    reputation,
                    format!("abuse score {score}, from {reports} reports"),
                )
            }
            Self::MalwareBazaar => match answer["query_status"].as_str().unwrap_or_default() {
                "ok" => {
                    let family = answer["data"][0]["signature"]
                        .as_str()
                        .unwrap_or("no named family");
                    (Malicious, format!("a known sample: {family}"))
                }
                "hash_not_found" => (Unknown, "not listed".to_owned()),
                status => bail!("the query's status is `{status}`"),
            },
            Self::Otx => {
                let pulses = count("/pulse_info/count")?;
                // Anybody can write a pulse, and pulses often name innocent infrastructure.
                let is_allowed = answer["validation"]
                    .as_array()
                    .is_some_and(|list| !list.is_empty());
                let reputation = match pulses {
                    _ if is_allowed => Clean,
                    0 => Unknown,
                    _ => Suspicious,
                };
                (reputation, format!("in {pulses} pulses"))
            }
        })
    }
}
