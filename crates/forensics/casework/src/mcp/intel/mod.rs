//! Threat intelligence. A look-up tells an outside party what a case holds, so each service is off
//! until the user names it, and internal addresses and names are never sent.

mod services;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::findings::Reputation;
use anyhow::{Context, Result, bail, ensure};
use evidence::indicators::{Ioc, IocType};
use serde::{Deserialize, Serialize};
use url::Url;

pub use services::Service;

use crate::mcp::Settings;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Serialize)]
struct Opinion {
    service: String,
    reputation: Reputation,
    detail: String,
    /// The service could not be asked, so it says nothing either way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
}

#[derive(Debug, Serialize)]
pub struct Enriched {
    #[serde(flatten)]
    ioc: Ioc,
    reputation: Reputation,
    opinions: Vec<Opinion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

struct Account {
    service: Service,
    origin: Url,
    key: String,
    /// When it was asked in the last minute.
    asked: VecDeque<Instant>,
    answers: BTreeMap<Ioc, (Reputation, String)>,
}

/// An entry of the LOLBAS project's `lolbas.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Lolbin {
    name: String,
    description: Option<String>,
}

pub struct Intel {
    accounts: Vec<Account>,
    lolbas: Option<Vec<Lolbin>>,
}

impl Intel {
    pub fn new(settings: &Settings) -> Result<Self> {
        let account = |service: Service| {
            let terms = service.terms();
            let given = settings
                .enrich_url
                .iter()
                .find(|(name, _)| *name == service);
            let origin = given.map_or(terms.origin, |(_, origin)| origin);
            ensure!(
                origin.starts_with("https://") || suite::config::is_loopback(origin),
                "{origin} would carry a key in the clear; use https"
            );
            let key = std::env::var(terms.key_variable)
                .ok()
                .filter(|key| !key.trim().is_empty());
            Ok(Account {
                service,
                origin: origin.parse()?,
                key: key
                    .with_context(|| format!("--enrich needs a key in {}", terms.key_variable))?,
                asked: VecDeque::new(),
                answers: BTreeMap::new(),
            })
        };
        let read = |path| suite::text::read_data(path, 32 * suite::text::MIB);
        Ok(Self {
            accounts: settings
                .enrich
                .iter()
                .copied()
                .map(account)
                .collect::<Result<_>>()?,
            lolbas: settings.lolbas.as_deref().map(read).transpose()?,
        })
    }

    pub fn is_on(&self) -> bool {
        !self.accounts.is_empty() || self.lolbas.is_some()
    }

    pub fn enrich(&mut self, ioc: Ioc) -> Enriched {
        let is_internal = is_internal(&ioc);
        let accounts = self.accounts.iter_mut().filter(|_| !is_internal);
        let mut opinions: Vec<_> = accounts
            .filter_map(|account| account.opinion(&ioc))
            .collect();
        let name = evidence::indicators::file_name(&ioc.value);
        let mut listed = self
            .lolbas
            .iter()
            .flatten()
            .filter(|_| ioc.kind == IocType::Path);
        opinions.extend(
            listed
                .find(|entry| entry.name.eq_ignore_ascii_case(name))
                .map(|entry| {
                    let purpose = entry.description.as_deref().unwrap_or_default();
                    Opinion {
                        service: "lolbas".to_owned(),
                        reputation: Reputation::Suspicious,
                        detail: format!("a legitimate program that attackers abuse. {purpose}"),
                        failed: false,
                    }
                }),
        );
        // The gravest opinion wins: that one service has not heard of a threat does not clear it.
        let reputation = match opinions.iter().map(|opinion| opinion.reputation).max() {
            Some(Reputation::Clean) if opinions.iter().any(|one| one.failed) => Reputation::Unknown,
            gravest => gravest.unwrap_or(Reputation::Unknown),
        };
        let note = is_internal.then_some("it is internal, so it was sent to nobody");
        Enriched {
            ioc,
            reputation,
            opinions,
            note,
        }
    }
}

impl Account {
    fn opinion(&mut self, ioc: &Ioc) -> Option<Opinion> {
        let question = self.service.question(&self.origin, ioc)?;
        let known = self.answers.get(ioc).cloned();
        let answer = known.map_or_else(|| self.ask(ioc.kind, question), Ok);
        let failed = answer.is_err();
        let (reputation, detail) = answer
            .inspect(|answer| drop(self.answers.insert(ioc.clone(), answer.clone())))
            .unwrap_or_else(|error| (Reputation::Unknown, format!("{error:#}")));
        let detail = suite::text::clip(&detail, 300);
        Some(Opinion {
            service: self.service.to_string(),
            reputation,
            detail,
            failed,
        })
    }

    fn ask(&mut self, kind: IocType, question: services::Question) -> Result<(Reputation, String)> {
        let terms = self.service.terms();
        self.asked.retain(|time| time.elapsed() < MINUTE);
        if self.asked.len() >= terms.calls_a_minute {
            let wait = MINUTE.saturating_sub(self.asked[0].elapsed()).as_secs() + 1;
            bail!(
                "not asked: the limit is {} look-ups a minute; try again in {wait} s",
                terms.calls_a_minute
            );
        }
        self.asked.push_back(Instant::now());
        let url = question.url.as_str();
        let (client, key) = (
            runner::http::client(url, Some(Duration::from_secs(15)))?,
            self.key.trim(),
        );
        let accept = "application/json";
        let mut response = match question.form {
            Some(form) => client
                .post(url)
                .header(terms.key_header, key)
                .header("Accept", accept)
                .send_form(form),
            None => client
                .get(url)
                .header(terms.key_header, key)
                .header("Accept", accept)
                .call(),
        }?;
        match response.status().as_u16() {
            200 => self
                .service
                .opinion(kind, &response.body_mut().read_json()?),
            404 => Ok((Reputation::Unknown, "not listed".to_owned())),
            401 | 403 => bail!("the service refused the key in {}", terms.key_variable),
            429 => {
                self.asked = vec![Instant::now(); terms.calls_a_minute].into();
                bail!("the account's quota is spent")
            }
            status => bail!("the service answered with HTTP {status}"),
        }
    }
}

fn is_internal(ioc: &Ioc) -> bool {
    const SUFFIXES: [&str; 8] = [
        ".local",
        ".internal",
        ".lan",
        ".corp",
        ".home",
        ".intranet",
        ".localdomain",
        ".home.arpa",
    ];
    let host = match ioc.kind {
        IocType::Ip | IocType::Domain => ioc.value.to_lowercase(),
        IocType::Url => match Url::parse(&ioc.value) {
            Ok(url) if url.username().is_empty() => url.host_str().unwrap_or_default().to_owned(),
            // Nor is a URL sent that may hold a login.
            _ => return true,
        },
        _ => return false,
    };
    match host
        .trim_matches(['[', ']'])
        .parse()
        .map(|ip: IpAddr| ip.to_canonical())
    {
        Ok(IpAddr::V4(ip)) => {
            let is_shared = matches!(ip.octets(), [100, 64..=127, ..]);
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_shared
        }
        Ok(IpAddr::V6(ip)) => {
            ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local()
        }
        Err(_) => !host.contains('.') || SUFFIXES.iter().any(|suffix| host.ends_with(suffix)),
    }
}
