//! A model's endpoint, and the credential that pays for it.

use std::time::Duration;

use anyhow::{Result, ensure};
use suite::config::is_loopback;
use suite::{AgentSpec, Provider};
use ureq::http::HeaderMap;

use crate::http::{self, variable};

#[derive(Clone)]
pub(crate) struct Account {
    pub(super) provider: Option<&'static Provider>,
    /// Without a closing slash.
    pub base_url: String,
    /// The variable from which the credential is taken.
    source: Option<String>,
}

impl Account {
    /// None for a program that names no model endpoint.
    pub fn of(spec: &AgentSpec) -> Option<Self> {
        let (mut base_url, mut source) = (spec.base_url.clone(), spec.api_key_env.clone());
        if let Some(provider) = spec.traits.provider {
            base_url = base_url
                .or_else(|| variable(provider.url_variable))
                .or(Some(provider.base_url.into()));
            let mut set = provider
                .credentials
                .iter()
                .filter(|name| variable(name).is_some());
            source = source.or_else(|| set.next().map(ToString::to_string));
        }
        Some(Self {
            provider: spec.traits.provider,
            base_url: base_url?.trim_end_matches('/').to_owned(),
            source,
        })
    }

    pub fn credential(&self) -> Option<String> {
        variable(self.source.as_ref()?)
    }

    /// Further headers, which a gateway may need. They stay out of the sandbox.
    pub(super) fn custom_headers(&self) -> HeaderMap {
        let lines = self.provider.and_then(|it| variable(it.headers_variable?));
        let header = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
        };
        lines
            .unwrap_or_default()
            .lines()
            .filter_map(header)
            .collect()
    }

    /// Shakes hands with the endpoint, without the credential, and fails if its certificate is not
    /// trusted. Being offline is no fault of the set-up.
    pub fn require_trusted(&self) -> Result<()> {
        let client = http::client(&self.base_url, Some(Duration::from_secs(5)))?;
        let tried = self
            .base_url
            .starts_with("https")
            .then(|| client.head(&self.base_url).call());
        match tried.and_then(|tried| http::certificate_fault(&tried.err()?)) {
            Some(cause) => anyhow::bail!("the model, at {}, cannot be used: {cause}", self.place()),
            None => Ok(()),
        }
    }

    pub fn require_credential(&self) -> Result<()> {
        let is_web = url::Url::parse(&self.base_url)
            .is_ok_and(|address| address.scheme().starts_with("http"));
        ensure!(
            is_web,
            "the model's base URL is no http or https URL; write it as https://HOST"
        );
        match &self.source {
            Some(name) => ensure!(
                self.credential().is_some(),
                "`api_key_env` names {name}, which is not set; export it"
            ),
            None => self
                .provider
                .map_or(Ok(()), |it| Err(anyhow::anyhow!(it.remedy)))?,
        }
        Ok(())
    }

    /// The variable that takes the credential, if that is a subscription's token.
    fn subscription(&self) -> Option<&'static str> {
        let (name, prefix) = self.provider?.subscription?;
        let is_token = self.credential().is_some_and(|it| it.starts_with(prefix));
        (self.source.as_deref() == Some(name) || is_token).then_some(name)
    }

    /// The variable in which the program expects its credential. It decides how the program signs in.
    pub fn expected_in(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        let unaware = self.provider.filter(|it| !it.credentials.contains(&source));
        self.subscription()
            .or(Some(unaware.map_or(source, |it| it.key_variable)))
    }

    /// The endpoint without any password in it. A local server is the same on whichever port.
    pub fn place(&self) -> String {
        match url::Url::parse(&self.base_url) {
            Ok(address) if !is_loopback(&self.base_url) => address.origin().ascii_serialization(),
            _ => "a server on this machine".to_owned(),
        }
    }
}

/// Whether an agent's dollars are list prices that nobody is charged.
pub fn is_notional(spec: &AgentSpec) -> bool {
    Account::of(spec).is_some_and(|account| account.subscription().is_some())
}

/// Who pays for an agent's runs, as a sentence.
pub fn payer(spec: &AgentSpec) -> String {
    match Account::of(spec) {
        Some(account) if account.subscription().is_some() => format!(
            "Your subscription pays, at {}. Dollars are notional: list prices, counted against its usage limits.",
            account.place()
        ),
        Some(
            ref account @ Account {
                source: Some(ref name),
                ..
            },
        ) => {
            let unused = account
                .provider
                .and_then(|it| it.subscription)
                .filter(|(name, _)| variable(name).is_some());
            let hint = unused
                .map(|(name, _)| format!(" To use your subscription, set `api_key_env: {name}`."))
                .unwrap_or_default();
            format!(
                "The account of the key in {name} pays, at {}.{hint}",
                account.place()
            )
        }
        _ if spec.is_paid() => "Whichever account the agent itself uses pays.".to_owned(),
        _ => "No account is charged through siftloop.".to_owned(),
    }
}
