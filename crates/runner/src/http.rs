//! The one HTTP client. It trusts what Claude Code trusts, and takes the same proxy.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use suite::config::is_loopback;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Error, Proxy};

pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A client for the server at `url`. It follows no redirect, which would take a credential to a
/// host that the user did not name, and it hands back every status as a response.
pub fn client(url: &str, timeout: Option<Duration>) -> Result<ureq::Agent> {
    let proxy = if is_loopback(url) {
        None
    } else {
        proxy(url, variable)?
    };
    let roots = if url.starts_with("https") || proxy.is_some() {
        root_certificates()
    } else {
        Vec::new()
    };
    let tls = TlsConfig::builder().root_certs(roots.into());
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .accept_encoding("identity")
        .max_redirects(0)
        .proxy(proxy)
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(timeout);
    Ok(config.build().into())
}

/// Mozilla's, the system's or those of `SSL_CERT_FILE`, and those of `NODE_EXTRA_CA_CERTS`.
fn root_certificates() -> Vec<Certificate<'static>> {
    let mut roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec();
    roots.extend(rustls_native_certs::load_native_certs().certs);
    if let Some(file) = variable("NODE_EXTRA_CA_CERTS") {
        roots.extend(rustls_native_certs::load_certs_from_paths(Some(file.as_ref()), None).certs);
    }
    roots
        .iter()
        .map(|root| Certificate::from_der(root).to_owned())
        .collect()
}

/// ureq's own choice puts `ALL_PROXY` first, where curl and Claude Code put it last.
fn proxy(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let read = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
    let names = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
    let mut names = names
        .into_iter()
        .skip(usize::from(!url.starts_with("https")));
    let Some((name, address)) = names.find_map(|name| Some((name, read(name)?))) else {
        return Ok(None);
    };
    let unusable =
        || format!("{name} names no proxy that siftloop can use; write it as http://HOST:PORT");
    let proxy = Proxy::new(&address).ok().with_context(unusable)?;
    let exceptions = read("NO_PROXY").unwrap_or_default();
    let exceptions = exceptions.split([',', ' ']).filter(|host| !host.is_empty());
    let matcher = exceptions.fold(Proxy::builder(proxy.protocol()), |all, host| {
        all.no_proxy(host)
    });
    if matcher.build()?.is_no_proxy(&url.parse::<Uri>()?) {
        return Ok(None);
    }
    anyhow::ensure!(!address.starts_with("socks"), unusable());
    Ok(Some(proxy))
}

/// The cause and the remedy, if a request failed because the server's certificate is not trusted.
pub(crate) fn certificate_fault(error: &Error) -> Option<String> {
    let cause = match error {
        Error::Rustls(cause) => cause,
        Error::Io(error) => error.get_ref()?.downcast_ref()?,
        _ => return None,
    };
    matches!(cause, rustls::Error::InvalidCertificate(_)).then(|| {
        format!("its certificate is not trusted ({cause}); behind a company's proxy, name the file with its root certificate in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE")
    })
}

/// Whether a request failed before the server could have seen it.
pub(crate) fn was_never_sent(error: &Error) -> bool {
    use std::io::ErrorKind as Kind;
    match error {
        Error::Io(io) => {
            let is_broken = matches!(
                io.kind(),
                Kind::ConnectionReset
                    | Kind::ConnectionAborted
                    | Kind::UnexpectedEof
                    | Kind::TimedOut
            );
            !is_broken
        }
        Error::Timeout(stage) => matches!(stage, ureq::Timeout::Resolve | ureq::Timeout::Connect),
        Error::Protocol(_) | Error::LargeResponseHeader(..) => false,
        _ => true,
    }
}

/// When a server asks to be tried again: after some milliseconds or seconds, or at a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Timestamp> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let after = |name: &str, unit: f64| {
        let wait =
            SignedDuration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit);
        Timestamp::now().checked_add(wait.ok()?).ok()
    };
    let date = || {
        Some(
            jiff::fmt::rfc2822::parse(header("retry-after")?)
                .ok()?
                .timestamp(),
        )
    };
    after("retry-after-ms", 0.001)
        .or_else(|| after("retry-after", 1.0))
        .or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_the_one_that_curl_would_take() {
        let port = |url: &str, set: &[(&str, &str)]| {
            let variable = |name: &str| Some(set.iter().find(|it| it.0 == name)?.1.to_owned());
            proxy(url, variable)
                .map(|proxy| proxy.map(|it| it.port()))
                .ok()
        };
        let (all, https) = (
            ("ALL_PROXY", "socks5://p.example:1"),
            ("https_proxy", "http://p.example:2"),
        );
        assert_eq!(port("https://m.example", &[all, https]), Some(Some(2)));
        assert_eq!(port("http://m.example", &[https]), Some(None));
        assert_eq!(port("https://m.example", &[all]), None);
        assert_eq!(
            port(
                "https://m.example",
                &[https, ("NO_PROXY", "a.example, .example")]
            ),
            Some(None)
        );
    }
}
