//! Stands between one run and its model. The run holds a token that is worthless elsewhere, and the
//! forwarder puts the real credential in its place.

use std::io::{self, Read};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use http_body_util::channel::Channel;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::calls::refusal;
use super::{Account, ModelCalls};

/// Headers that belong to one connection, or that the forwarder sets itself.
const NOT_PASSED: [&str; 7] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "expect",
];
const CREDENTIAL_HEADERS: [&str; 4] = ["x-api-key", "api-key", "authorization", "x-goog-api-key"];
/// Twice what the Messages API accepts.
const MAX_BODY: usize = 64 << 20;

pub(crate) struct Forwarder {
    calls: Arc<ModelCalls>,
    account: Account,
    token: String,
}

impl Forwarder {
    /// None for an agent that names no model endpoint.
    pub fn new(calls: &Arc<ModelCalls>) -> Result<Option<Arc<Self>>> {
        let Some(account) = calls.account.clone() else {
            return Ok(None);
        };
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| anyhow!("no random numbers: {error}"))?;
        Ok(Some(Arc::new(Self {
            calls: Arc::clone(calls),
            account,
            token: format!("held-by-siftloop-{}", hex::encode(random)),
        })))
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// The variables by which a program finds the forwarder at this address.
    pub fn env(&self, address: &str) -> Vec<(String, String)> {
        let names = ["SIFTLOOP_BASE_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"];
        let urls = names.map(|name| (name.to_owned(), address.to_owned()));
        let token = self
            .account
            .expected_in()
            .map(|name| (name.to_owned(), self.token.clone()));
        urls.into_iter().chain(token).collect()
    }

    /// Serves one connection until the client closes it.
    pub fn serve(self: Arc<Self>, client: TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        client.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        runtime.block_on(async {
            let client = TokioIo::new(tokio::net::TcpStream::from_std(client)?);
            let service = hyper::service::service_fn(|request| Arc::clone(&self).answer(request));
            Ok(http1::Builder::new()
                .serve_connection(client, service)
                .await?)
        })
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Channel<Bytes, io::Error>>> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY)
            .collect()
            .await
            .map_err(|error| anyhow!(error))?;
        let request = self.authorise(&head, body.to_bytes().into());
        let ((head_sender, head), (mut chunks, body)) = (oneshot::channel(), Channel::new(4));
        let runtime = Handle::current();
        // The client that calls the model blocks, so it gets a thread.
        std::thread::Builder::new().spawn(move || {
            let response = match &request {
                Some(request) => self.calls.send(request, &|| head_sender.is_closed()),
                None => refusal(
                    StatusCode::FORBIDDEN,
                    "siftloop forwards only this run's calls to its model",
                ),
            };
            let (mut head, mut reply) = response.into_parts();
            NOT_PASSED
                .iter()
                .for_each(|name| drop(head.headers.remove(*name)));
            let _ = head_sender.send(head);
            let mut buffer = vec![0; 32 << 10];
            loop {
                let chunk = match reply.read(&mut buffer) {
                    Ok(0) => return,
                    Ok(count) => Bytes::copy_from_slice(&buffer[..count]),
                    Err(error) => return chunks.abort(error),
                };
                if runtime.block_on(chunks.send_data(chunk)).is_err() {
                    return;
                }
            }
        })?;
        Ok(Response::from_parts(
            head.await.context("the call was dropped")?,
            body,
        ))
    }

    /// The request to send on, if it has the token and asks for the model.
    fn authorise(&self, head: &Parts, body: Vec<u8>) -> Option<Request<Vec<u8>>> {
        let path = head.uri.path();
        let is_plain = path.starts_with('/') && !path.contains("..") && !path.contains('%');
        let fits = |known: &&str| {
            known
                .strip_suffix('*')
                .map_or(*known == path, |start| path.starts_with(start))
        };
        let paths = self.account.provider.map_or(&[][..], |it| it.paths);
        let is_for_model = is_plain && (paths.is_empty() || paths.iter().any(fits));
        let credential = self.account.credential();
        let mut has_token = credential.is_none();
        let address = format!("{}{}", self.account.base_url, head.uri.path_and_query()?);
        let mut request = Request::builder().method(&head.method).uri(address);
        for (name, value) in head
            .headers
            .iter()
            .filter(|(name, _)| !NOT_PASSED.contains(&name.as_str()))
        {
            let text = value
                .to_str()
                .ok()
                .filter(|_| CREDENTIAL_HEADERS.contains(&name.as_str()));
            request = match credential
                .as_ref()
                .zip(text.filter(|it| it.contains(&self.token)))
            {
                Some((credential, text)) => {
                    has_token = true;
                    request.header(name, text.replace(&self.token, credential))
                }
                None => request.header(name, value),
            };
        }
        request.headers_mut()?.extend(self.account.custom_headers());
        request
            .body(body)
            .ok()
            .filter(|_| is_for_model && has_token)
    }
}
