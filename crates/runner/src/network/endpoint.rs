//! `sandbox.endpoints`: hosts and ports that a run may reach.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::str::FromStr;

use anyhow::{Context, Result};
use url::Url;

const MAX_HEAD_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Endpoint {
    host: String,
    pub(super) port: u16,
}

impl FromStr for Endpoint {
    type Err = anyhow::Error;

    /// A URL, `HOST:PORT`, or a host alone, which means port 443.
    fn from_str(text: &str) -> Result<Self> {
        let address = if text.contains("://") {
            Url::parse(text)
        } else {
            Url::parse(&format!("https://{text}"))
        };
        let endpoint = address.ok().and_then(|address| {
            let host = address
                .host_str()
                .filter(|host| !host.contains('*'))?
                .to_owned();
            Some(Self {
                host,
                port: address.port_or_known_default()?,
            })
        });
        endpoint.with_context(|| {
            format!(
                "`{text}` in `sandbox.endpoints` is no endpoint; write HOST, HOST:PORT or a URL"
            )
        })
    }
}

impl Endpoint {
    pub(super) fn is_loopback(&self) -> bool {
        suite::config::is_loopback(&format!("http://{}", self.host))
    }

    pub(super) fn connect(&self) -> Result<TcpStream> {
        Ok(TcpStream::connect(format!("{}:{}", self.host, self.port))?)
    }
}

/// Serves one connection as an HTTP proxy. It stays with the first host that it asks for.
pub(super) fn proxy(client: TcpStream, allowed: &[Endpoint]) -> Result<()> {
    let mut reader = BufReader::new(&client);
    let (mut head, mut bounded) = (Vec::new(), (&mut reader).take(MAX_HEAD_BYTES));
    while bounded.read_until(b'\n', &mut head)? > 2 {}
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head)?;
    let asked = request.path.and_then(|target| target.parse().ok());
    let Some(endpoint) = asked.filter(|asked| allowed.contains(asked)) else {
        let refusal =
            b"HTTP/1.1 403 This host is not in `sandbox.endpoints`\r\ncontent-length: 0\r\n\r\n";
        return Ok((&client).write_all(refusal)?);
    };
    let mut server = Endpoint::connect(&endpoint)?;
    if request.method == Some("CONNECT") {
        (&client).write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    } else {
        server.write_all(&head)?;
    }
    server.write_all(reader.buffer())?;
    splice(client, server)
}

pub(super) fn splice(client: TcpStream, server: TcpStream) -> Result<()> {
    let pour = |mut from: &TcpStream, mut to: &TcpStream| {
        let poured = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(if poured.is_ok() {
            Shutdown::Write
        } else {
            Shutdown::Both
        });
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pour(&client, &server));
        pour(&server, &client);
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use testkit::{Reply, Server};

    use super::*;

    fn through_proxy(allowed: &Server, request: &str) -> String {
        let route = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(route.local_addr().unwrap()).unwrap();
        let allowed = [allowed.url().parse().unwrap()];
        std::thread::spawn(move || proxy(route.accept().unwrap().0, &allowed));
        client.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        client.read_to_string(&mut response).unwrap();
        response
    }

    #[test]
    fn the_proxy_reaches_the_named_endpoint_and_no_other() {
        let [named, other] = [(); 2].map(|()| Server::start(|_| Reply::text("reached")));
        let plain = |server: &Server| format!("GET {}/ HTTP/1.1\r\n\r\n", server.url());
        let tunnel = |server: &Server| {
            format!(
                "CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n",
                server.port()
            )
        };
        assert!(through_proxy(&named, &plain(&named)).contains("reached"));
        assert!(through_proxy(&named, &tunnel(&named)).contains("reached"));
        assert!(through_proxy(&named, &plain(&other)).starts_with("HTTP/1.1 403"));
        assert!(through_proxy(&named, &tunnel(&other)).starts_with("HTTP/1.1 403"));
        assert!(other.requests().is_empty());
    }

    #[test]
    fn an_endpoint_has_three_spellings() {
        let endpoint = |text: &str| text.parse::<Endpoint>().ok();
        assert_eq!(
            endpoint("Example.org"),
            endpoint("https://example.org/path")
        );
        assert_eq!(endpoint("example.org:80"), endpoint("http://example.org"));
        assert_ne!(endpoint("example.org"), endpoint("example.org:80"));
        assert_eq!(endpoint("*.example.org"), None);
    }
}
