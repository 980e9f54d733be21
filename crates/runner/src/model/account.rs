//! A model's endpoint, and the credential that pays for it.

use std::time::Duration;

use anyhow::{Result, ensure};
use suite::config::is_loopback;
use suite::{AgentKind, AgentSpec};
use ureq::http::HeaderMap;

use crate::http::{self, variable};

const SUBSCRIPTION: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const API_KEY: &str = "ANTHROPIC_API_KEY";
/// In the order in which Claude Code itself prefers them.
pub(super) const CLAUDE_VARIABLES: [&str; 3] = ["ANTHROPIC_AUTH_TOKEN", API_KEY, SUBSCRIPTION];

#[derive(Clone)]
pub(crate) struct Account {
    pub(super) kind: AgentKind,
    /// Without a closing slash.
    pub base_url: String,
    /// The variable from which the credential is taken.
    source: Option<String>,
}

impl Account {
    /// None for a program that names no model endpoint.
    pub fn of(spec: &AgentSpec) -> Option<Self> {
        let (mut base_url, mut source) = (spec.base_url.clone(), spec.api_key_env.clone());
        if spec.kind == AgentKind::Claude {
            base_url = base_url
                .or_else(|| variable("ANTHROPIC_BASE_URL"))
                .or(Some("https://api.anthropic.com".into()));
            source = source.or_else(|| {
                CLAUDE_VARIABLES
                    .into_iter()
                    .find(|name| variable(name).is_some())
                    .map(Into::into)
            });
        }
        Some(Self {
            kind: spec.kind,
            base_url: base_url?.trim_end_matches('/').to_owned(),
            source,
        })
    }

    pub fn credential(&self) -> Option<String> {
        variable(self.source.as_ref()?)
    }

    /// Those of `ANTHROPIC_CUSTOM_HEADERS`, which a gateway may need. They stay out of the sandbox.
    pub(super) fn custom_headers(&self) -> HeaderMap {
        let lines = variable("ANTHROPIC_CUSTOM_HEADERS").filter(|_| self.kind == AgentKind::Claude);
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
            None => ensure!(
                self.kind != AgentKind::Claude,
                "no credential for Claude: export {API_KEY}, or for a subscription run `claude setup-token` and export the token as {SUBSCRIPTION}. Your `claude` login is not used, because runs never see your home"
            ),
        }
        Ok(())
    }

    fn is_subscription(&self) -> bool {
        self.source.as_deref() == Some(SUBSCRIPTION)
            || self
                .credential()
                .is_some_and(|token| token.starts_with("sk-ant-oat"))
    }

    /// The variable in which the program expects its credential. It decides how the CLI signs in.
    pub fn expected_in(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        Some(match self.kind {
            AgentKind::Claude if self.is_subscription() => SUBSCRIPTION,
            AgentKind::Claude if !CLAUDE_VARIABLES.contains(&source) => API_KEY,
            _ => source,
        })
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
    Account::of(spec).is_some_and(|account| account.is_subscription())
}

/// Who pays for an agent's runs, as a sentence.
pub fn payer(spec: &AgentSpec) -> String {
    match Account::of(spec) {
        Some(account) if account.is_subscription() => format!(
            "Your Claude subscription pays, at {}. Dollars are notional: list prices, counted against its usage limits.",
            account.place()
        ),
        Some(
            ref account @ Account {
                source: Some(ref name),
                ..
            },
        ) => {
            let passed_over = spec.kind == AgentKind::Claude && variable(SUBSCRIPTION).is_some();
            let hint = if passed_over {
                format!(" To use your subscription, set `api_key_env: {SUBSCRIPTION}`.")
            } else {
                String::new()
            };
            format!(
                "The account of the key in {name} pays, at {}.{hint}",
                account.place()
            )
        }
        _ if spec.is_paid() => "Whichever account the agent itself uses pays.".to_owned(),
        _ => "No account is charged through siftloop.".to_owned(),
    }
}
