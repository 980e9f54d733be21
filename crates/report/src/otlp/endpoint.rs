//! Sending spans over OTLP/HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use suite::Outage;
use url::Url;

use super::{SPANS_A_BATCH, Span, protobuf};

const TRACES_PATH: &str = "/v1/traces";
const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: u64 = 3;

pub struct Endpoint {
    url: Url,
    headers: Vec<(String, String)>,
    as_json: bool,
}

impl Endpoint {
    /// Headers and encoding come from OpenTelemetry's own environment variables.
    pub fn new(address: &str) -> Result<Self> {
        let is_http = |url: &Url| matches!(url.scheme(), "http" | "https");
        let mut url = (Url::parse(address).ok().filter(is_http))
            .context("the endpoint must be an http or https URL, such as http://localhost:4318")?;
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches(TRACES_PATH);
        url.set_path(&format!("{base}{TRACES_PATH}"));
        let protocol = setting("PROTOCOL").unwrap_or("http/protobuf".to_owned());
        ensure!(
            matches!(protocol.as_str(), "http/protobuf" | "http/json"),
            "cannot send spans by `{protocol}`; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json"
        );
        let header = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let value = percent_encoding::percent_decode_str(value.trim())
                .decode_utf8()
                .ok()?;
            Some((name.trim().to_owned(), value.into_owned()))
        };
        let headers = setting("HEADERS").unwrap_or_default();
        let headers: Option<_> = headers.split_terminator(',').map(header).collect();
        Ok(Self {
            url,
            headers: headers
                .context("OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE pairs, parted by commas")?,
            as_json: protocol == "http/json",
        })
    }

    /// Without path or user, which may hold a credential.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// A collector that cannot be reached, or that refuses, is an [`Outage`].
    pub fn send(&self, spans: &[Span]) -> Result<()> {
        let agent = runner::http::client(self.url.as_str(), Some(TIMEOUT))?;
        spans
            .chunks(SPANS_A_BATCH)
            .try_for_each(|batch| self.post(&agent, batch))
    }

    fn post(&self, agent: &ureq::Agent, spans: &[Span]) -> Result<()> {
        let (kind, body) = match self.as_json {
            true => ("application/json", super::json(spans).into_bytes()),
            false => ("application/x-protobuf", protobuf::request(spans)),
        };
        let mut cause = String::new();
        for attempt in 0..ATTEMPTS {
            std::thread::sleep(Duration::from_millis(500 * attempt));
            let request = agent.post(self.url.as_str()).content_type(kind);
            let request = self.headers.iter().fold(request, |request, (name, value)| {
                request.header(name, value)
            });
            let status = request.send(&body[..]).map(|response| response.status());
            cause = match &status {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) => format!("it answered {status}"),
                Err(error) => error.to_string(),
            };
            // The protocol names the answers that are worth another try.
            if !status.is_ok_and(|status| matches!(status.as_u16(), 429 | 502..=504)) {
                break;
            }
        }
        bail!(Outage(format!(
            "cannot send spans to {}: {cause}; check the address and OTEL_EXPORTER_OTLP_HEADERS",
            self.origin()
        )))
    }
}

fn setting(name: &str) -> Option<String> {
    let variable = |signal| std::env::var(format!("OTEL_EXPORTER_OTLP_{signal}{name}")).ok();
    ["TRACES_", ""]
        .into_iter()
        .filter_map(variable)
        .find(|value| !value.is_empty())
}
