//! Stands between one run and its model. The run holds a pass that is worthless elsewhere, and the
//! forwarder puts the real credential in its place. At a usage limit it holds the request until the
//! reset, so that an hour of work goes on where it stood. Any program in the run can use the pass,
//! so it also counts what the replies cost.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use rustix::net::{RecvFlags, recv};
use suite::{AgentKind, Usage};
use ureq::http::{Request, Response};

use super::http::{self, Head};
use super::{Account, Secrets};
use crate::pause;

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
/// So many resets in a row that bring no relief are an outage.
const MAX_HOLDS: usize = 5;
const MIN_TRIES: u32 = 3;

pub(crate) struct Forwarder {
    account: Account,
    secrets: Secrets,
    pass: String,
    started: Instant,
    trouble: Mutex<Option<Trouble>>,
    max_usd: f64,
    spent: Mutex<Usage>,
    has_cut_off: AtomicBool,
}

/// The failures since the last good answer.
#[derive(Clone)]
pub(crate) struct Trouble {
    since: Instant,
    tries: u32,
    /// A new attempt would meet the same answer.
    pub is_lasting: bool,
    pub cause: String,
}

impl Forwarder {
    pub fn new(account: &Account, secrets: &Secrets, max_usd: f64) -> Result<Arc<Self>> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| anyhow!("no random numbers: {error}"))?;
        Ok(Arc::new(Self {
            account: account.clone(),
            secrets: secrets.clone(),
            pass: format!("held-by-siftloop-{}", hex::encode(random)),
            started: Instant::now(),
            trouble: Mutex::default(),
            max_usd,
            spent: Mutex::default(),
            has_cut_off: AtomicBool::new(false),
        }))
    }

    /// What went wrong, if the model's last answer was no good.
    pub fn trouble(&self) -> MutexGuard<'_, Option<Trouble>> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At list prices.
    pub fn spent(&self) -> Usage {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it refused a call for lack of money.
    pub fn has_cut_off(&self) -> bool {
        self.has_cut_off.load(Ordering::Relaxed)
    }

    pub(super) fn env(&self, address: &str) -> Vec<(String, String)> {
        let names = ["SIFTLOOP_BASE_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"];
        let mut env: Vec<_> = names
            .map(|name| (name.to_owned(), address.to_owned()))
            .into();
        env.extend(
            self.account
                .expected_in()
                .map(|name| (name.to_owned(), self.pass.clone())),
        );
        env
    }

    pub(super) fn serve(&self, client: TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        let mut reader = BufReader::new(&client);
        let head = Head::read(&mut reader)?;
        let body = head.read_body(&mut reader)?;
        let Some(request) = self.admit(&head, &body) else {
            return http::refuse(
                &client,
                403,
                "siftloop forwards only this run's calls to its model",
                false,
            );
        };
        if self.spent().usd() >= self.max_usd {
            self.has_cut_off.store(true, Ordering::Relaxed);
            return http::refuse(&client, 400, "this run has spent `limits.usd`", false);
        }
        let has_gone = || {
            matches!(
                recv(&client, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT),
                Ok((0, _))
            )
        };
        let mut holds = 0;
        while pause::wait(has_gone) {
            let response = match self.account.client().run(request.clone()) {
                Ok(response) => response,
                Err(error) => {
                    let cause = format!("the model's endpoint cannot be reached: {error}");
                    return http::refuse(&client, 502, &cause, self.note_failure(&cause, false));
                }
            };
            let reset = reset_time(&response);
            if holds == MAX_HOLDS || !reset.is_some_and(pause::until) {
                return self.relay(response, reset, &client);
            }
            holds += 1;
        }
        Ok(())
    }

    /// The request to send on, if it has the pass and asks for the model.
    fn admit<'a>(&self, head: &Head, body: &'a [u8]) -> Option<Request<&'a [u8]>> {
        let path = head.target.split('?').next()?;
        let is_for_model = match self.account.kind {
            AgentKind::Claude => matches!(path, "/v1/messages" | "/v1/messages/count_tokens"),
            _ => path.starts_with('/') && !path.contains("..") && !path.contains('%'),
        };
        let credential = self.account.credential();
        let mut has_pass = credential.is_none();
        let address = format!("{}{}", self.account.base_url, head.target);
        let mut request = Request::builder().method(head.method.as_str()).uri(address);
        for (name, value) in head
            .headers
            .iter()
            .filter(|(name, _)| !NOT_PASSED.contains(&name.as_str()))
        {
            let is_login = matches!(name.as_str(), "x-api-key" | "api-key" | "authorization");
            request = match &credential {
                Some(credential) if is_login && value.contains(&self.pass) => {
                    has_pass = true;
                    request.header(name, value.replace(&self.pass, credential))
                }
                _ => request.header(name, value),
            };
        }
        request.body(body).ok().filter(|_| is_for_model && has_pass)
    }

    fn relay(
        &self,
        response: Response<ureq::Body>,
        reset: Option<Timestamp>,
        mut client: &TcpStream,
    ) -> Result<()> {
        let (parts, body) = response.into_parts();
        let mut head = format!("HTTP/1.1 {}\r\nconnection: close\r\n", parts.status).into_bytes();
        let mut headers = parts.headers;
        let mut body: Box<dyn Read> = Box::new(body.into_reader());
        if parts.status.is_success() {
            *self.trouble() = None;
        } else {
            // An error may quote the credential that it refuses.
            let mut text = Vec::new();
            body.take(1 << 20).read_to_end(&mut text)?;
            body = Box::new(std::io::Cursor::new(self.secrets.mask(text)));
            let cause = match reset {
                Some(reset) => format!("the usage limit holds until {reset}"),
                None if parts.status == 401 => "the endpoint refused the credential; renew it, and see `siftloop doctor` for the one in use".to_owned(),
                None => format!("the endpoint answered {}", parts.status.as_u16()),
            };
            let is_lasting = reset.is_some() || matches!(parts.status.as_u16(), 401..=404);
            if !self.note_failure(&cause, is_lasting) {
                headers.insert(
                    "x-should-retry",
                    ureq::http::HeaderValue::from_static("false"),
                );
            }
        }
        for (name, value) in headers
            .iter()
            .filter(|(name, _)| !NOT_PASSED.contains(&name.as_str()))
        {
            head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        // Chunks let the client tell a cut stream from a whole one.
        head.extend(b"transfer-encoding: chunked\r\n\r\n");
        client.write_all(&self.secrets.mask(head))?;
        let mut reply = Vec::new();
        let sent = http::send_chunks(&mut body, client, &mut reply);
        // Before the last chunk, so that a caller's next call meets the new total.
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner) += trace::cost_of_reply(&reply);
        sent?;
        Ok(client.write_all(http::LAST_CHUNK)?)
    }

    /// Says whether another try is worth it: a run waits out an outage for as long as it had worked.
    fn note_failure(&self, cause: &str, is_lasting: bool) -> bool {
        let mut trouble = self.trouble();
        let (since, tries) = trouble
            .as_ref()
            .map_or((Instant::now(), 1), |known| (known.since, known.tries + 1));
        *trouble = Some(Trouble {
            since,
            tries,
            is_lasting,
            cause: cause.to_owned(),
        });
        !is_lasting && (tries < MIN_TRIES || since.elapsed() < since - self.started)
    }
}

/// When a usage limit ends. A wait of up to a minute is an ordinary rate limit, which clients handle.
fn reset_time<T>(response: &Response<T>) -> Option<Timestamp> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let number = |name: &str| header(name)?.parse::<i64>().ok();
    if response.status() != 429 {
        return None;
    }
    let is_spent =
        header("anthropic-ratelimit-unified-status").is_none_or(|status| status == "rejected");
    match number("anthropic-ratelimit-unified-reset").filter(|_| is_spent) {
        Some(second) => Timestamp::from_second(second).ok(),
        None => retry_after(response.headers())
            .filter(|time| time.duration_since(Timestamp::now()).as_secs() >= 60),
    }
}

/// When a server asks to be tried again: after some milliseconds or seconds, or at a date.
pub(crate) fn retry_after(headers: &ureq::http::HeaderMap) -> Option<Timestamp> {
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
