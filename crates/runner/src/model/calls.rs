//! The model calls of one attempt. Each is admitted by the meter, sent, tried again while that is
//! worth it, and charged as its reply comes in.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use suite::prices::Price;
use suite::{AgentSpec, Usage};
use trace::Trace;
use ureq::http::{HeaderValue, Method, Request, Response, StatusCode};

use super::bill::Bill;
use super::failure::{Failure, FailureKind};
use super::meter::Charge;
use super::{Account, Gateway, Secrets};
use crate::agent::Interruption;
use crate::process::Activity;
use crate::{http, lock};

const MIN_TRIES: u32 = 3;
/// So many waits that a server asked for, or so many cut replies, in a row are an outage.
const MAX_IN_A_ROW: u32 = 5;
const MAX_REPLY_BYTES: u64 = 16 << 20;
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// It has none of the words by which a program decides to try again.
const ENDED: &str = "siftloop has ended this run";

pub(crate) type Body = Box<dyn Read + Send>;

/// With the server's own response, if there was one.
type Failed = Box<(Failure, Option<Response<Body>>)>;

pub(crate) struct ModelCalls {
    gateway: Gateway,
    spec: AgentSpec,
    /// None for a program that reaches its model, if it has one, on its own.
    pub account: Option<Account>,
    secrets: Secrets,
    limit_micro_usd: u64,
    started: Instant,
    pub activity: Arc<Activity>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: HashMap<u64, (Bill, Option<Charge>)>,
    calls: u64,
    charged: Usage,
    /// What `limits.usd` is held to. A worst case is left out, since it is not the agent's doing.
    counted_micro_usd: u64,
    /// Why some call's price was unknown, with the remedy.
    unpriced: Option<String>,
    /// The whole program as one call, if its own calls cannot be seen.
    program: Option<Charge>,
    cut_in_a_row: u32,
    /// How the latest call failed.
    failure: Option<Failure>,
    /// The model that answered, by the one that was asked.
    models: BTreeMap<String, String>,
    /// Set for a program that has no limit on turns of its own, and that would retry a failure for minutes.
    max_turns: Option<u32>,
    turns: u32,
    is_out_of_turns: bool,
    first_request: Option<Vec<u8>>,
    is_finished: bool,
}

impl ModelCalls {
    pub fn new(
        gateway: &Gateway,
        spec: &AgentSpec,
        secrets: &Secrets,
        limit_usd: f64,
    ) -> Arc<Self> {
        Arc::new(Self {
            gateway: gateway.clone(),
            spec: spec.clone(),
            account: Account::of(spec),
            secrets: secrets.clone(),
            limit_micro_usd: (limit_usd * 1e6).round() as u64,
            started: Instant::now(),
            activity: Arc::default(),
            state: Mutex::default(),
        })
    }

    /// Admits a paid program whose calls cannot be seen as one call, whose worst case is `limits.usd`.
    /// Says whether it may start.
    pub fn admit_program(&self, give_up: &dyn Fn() -> bool) -> Result<bool> {
        if self.account.is_some() || !self.spec.is_paid() {
            return Ok(true);
        }
        let charge = self.gateway.meter().admit(self.limit_micro_usd, give_up)?;
        let is_admitted = charge.is_some();
        lock(&self.state).program = charge;
        Ok(is_admitted)
    }

    /// Refuses every call after so many replies, and words each failure so that it is not tried again.
    pub fn limit_turns(&self, turns: u32) {
        lock(&self.state).max_turns = Some(turns);
    }

    pub fn is_out_of_turns(&self) -> bool {
        lock(&self.state).is_out_of_turns
    }

    /// The body of the first call under a limit on turns, whether or not it was sent.
    pub fn first_request(&self) -> Option<Vec<u8>> {
        lock(&self.state).first_request.clone()
    }

    /// Makes one call. A failure comes back as an error response that says not to try again, and
    /// [`Self::fault`] then tells its cause.
    pub fn send(
        self: &Arc<Self>,
        request: &Request<Vec<u8>>,
        give_up: &dyn Fn() -> bool,
    ) -> Response<Body> {
        let give_up = &|| give_up() || lock(&self.state).is_finished;
        let (began, throttle) = (Instant::now(), self.gateway.throttle());
        let mut state = lock(&self.state);
        if let Some(most) = state.max_turns {
            state
                .first_request
                .get_or_insert_with(|| request.body().clone());
            state.is_out_of_turns = state.turns >= most;
            if state.is_out_of_turns {
                return refusal(StatusCode::BAD_REQUEST, ENDED);
            }
        }
        drop(state);
        let mut tries = 0;
        loop {
            let (mut failure, response) = match self.try_once(request, give_up) {
                Ok(response) => return response,
                Err(failed) => *failed,
            };
            tries += 1;
            let is_forbidden = response.as_ref().is_some_and(|it| {
                it.headers()
                    .get("x-should-retry")
                    .is_some_and(|it| it == "false")
            });
            let is_young = failure.kind == FailureKind::Overload && throttle.note_overload();
            // A run waits out an outage for as long as it had worked, since that work would be lost.
            let is_worth_it = is_young || began.elapsed() < began - self.started;
            let again = match (failure.kind, failure.retry_at) {
                (_, Some(time)) if !throttle.pause_until(time) => {
                    failure = Failure::new(
                        FailureKind::Lasting,
                        format!("the usage limit holds until {time:.0}"),
                    );
                    false
                }
                (_, Some(_)) => tries <= MAX_IN_A_ROW || (is_worth_it && tries <= 4 * MAX_IN_A_ROW),
                (FailureKind::Overload | FailureKind::Transient, None) => {
                    !is_forbidden && (tries < MIN_TRIES || is_worth_it)
                }
                _ => false,
            };
            let delay = match failure.retry_at {
                Some(_) => Duration::ZERO,
                None => LONGEST_DELAY.min(Duration::from_millis(100) * 4_u32.pow(tries.min(5) - 1)),
            };
            if !again || !self.activity.while_waiting(|| sleep(delay, give_up)) {
                let mut response =
                    response.unwrap_or_else(|| refusal(StatusCode::BAD_REQUEST, &failure.cause));
                response
                    .headers_mut()
                    .insert("x-should-retry", HeaderValue::from_static("false"));
                let mut state = lock(&self.state);
                if state.max_turns.is_some()
                    && !matches!(failure.kind, FailureKind::Rejected | FailureKind::TooLong)
                {
                    response = refusal(StatusCode::BAD_REQUEST, ENDED);
                }
                if !state.is_finished {
                    state.failure = Some(failure);
                }
                return response;
            }
        }
    }

    /// Makes one call on a thread of its own, since a read cannot be interrupted and the caller's clock
    /// decides how long to wait. Gives the status and the whole reply.
    pub fn send_aside(
        self: &Arc<Self>,
        request: Request<Vec<u8>>,
    ) -> Result<Receiver<(u16, String)>> {
        let (calls, (sender, receiver)) = (Arc::clone(self), channel());
        std::thread::Builder::new().spawn(move || {
            let (head, body) = calls.send(&request, &|| false).into_parts();
            let mut text = Vec::new();
            // A reply that is cut is the latest fault.
            let _ = body.take(MAX_REPLY_BYTES).read_to_end(&mut text);
            sender.send((
                head.status.as_u16(),
                String::from_utf8_lossy(&text).into_owned(),
            ))
        })?;
        Ok(receiver)
    }

    fn try_once(
        self: &Arc<Self>,
        request: &Request<Vec<u8>>,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Response<Body>, Failed> {
        let own = |failure| Box::new((failure, None));
        let lasting =
            |error: anyhow::Error| own(Failure::new(FailureKind::Lasting, format!("{error:#}")));
        let account = self
            .account
            .as_ref()
            .expect("only an agent with an account makes calls");
        let client = self.gateway.client(&account.base_url).map_err(lasting)?;
        let call = self
            .activity
            .while_waiting(|| self.open(request, give_up))
            .map_err(own)?;
        let (mut head, body) = match client.run(request.clone()) {
            Ok(response) => response.into_parts(),
            Err(error) => {
                self.close(call, http::was_never_sent(&error));
                return Err(own(Failure::of_error(&error, &account.place())));
            }
        };
        // A server may quote the credential that it was given.
        for value in head.headers.values_mut() {
            *value = HeaderValue::from_bytes(&self.secrets.mask(value.as_bytes().into()))
                .unwrap_or(value.clone());
        }
        if head.status.is_success() {
            self.gateway.throttle().note_success();
            lock(&self.state).failure = None;
            let reply = MeteredBody {
                calls: Arc::clone(self),
                call,
                body: Box::new(body.into_reader()),
            };
            return Ok(Response::from_parts(head, Box::new(reply)));
        }
        self.close(call, true);
        let mut text = Vec::new();
        let _ = body.into_reader().take(1 << 20).read_to_end(&mut text);
        let text = self.secrets.mask(text);
        let failure = Failure::of_response(&head, &String::from_utf8_lossy(&text));
        Err(Box::new((
            failure,
            Some(Response::from_parts(head, Box::new(Cursor::new(text)))),
        )))
    }

    /// Waits for the pause and for the meter, and gives the call's number; 0 if it is free of charge.
    fn open(&self, request: &Request<Vec<u8>>, give_up: &dyn Fn() -> bool) -> Result<u64, Failure> {
        let ended = || Failure::new(FailureKind::Lasting, "the run has ended");
        if !self.gateway.throttle().wait(give_up) {
            return Err(ended());
        }
        let path = request.uri().path();
        if request.method() != Method::POST
            || path.ends_with("count_tokens")
            || path.ends_with("countTokens")
        {
            return Ok(0);
        }
        self.require_within_limits()?;
        let bill = Bill::new(path, request.body());
        let price = self.price(&bill);
        if let (Err(cause), Some(_)) = (&price, &bill.asked) {
            self.gateway.meter().note_unpriced(cause);
        }
        let worst = price.unwrap_or(Price::UNKNOWN).of(bill.worst()).micro_usd;
        let charge = match (worst > 0).then(|| self.gateway.meter().admit(worst, give_up)) {
            Some(Err(error)) => {
                return Err(Failure::new(FailureKind::Lasting, format!("{error:#}")));
            }
            Some(Ok(None)) if give_up() => return Err(ended()),
            Some(Ok(None)) => {
                return Err(Failure::new(FailureKind::OverBudget, "the budget is spent"));
            }
            Some(Ok(charge)) => charge,
            None => None,
        };
        let mut state = lock(&self.state);
        if state.is_finished {
            charge.map(|charge| charge.settle(Some(0), false));
            return Err(ended());
        }
        state.calls += 1;
        let number = state.calls;
        state.open.insert(number, (bill, charge));
        Ok(number)
    }

    fn require_within_limits(&self) -> Result<(), Failure> {
        let state = lock(&self.state);
        if state.cut_in_a_row >= MAX_IN_A_ROW {
            return Err(Failure::new(
                FailureKind::Lasting,
                "the model's replies keep being cut off",
            ));
        }
        match &state.unpriced {
            _ if state.counted_micro_usd < self.limit_micro_usd => Ok(()),
            None => Err(Failure::new(
                FailureKind::OverLimit,
                "this run has spent `limits.usd`",
            )),
            Some(cause) => Err(Failure::new(
                FailureKind::Lasting,
                format!("this run may have spent `limits.usd`, because {cause}"),
            )),
        }
    }

    /// The error is why the price is unknown, with the remedy.
    fn price(&self, bill: &Bill) -> Result<Price, String> {
        let named = [&bill.answered, &bill.asked].into_iter().flatten();
        self.gateway
            .shared
            .prices
            .for_agent(&self.spec, &Vec::from_iter(named.map(String::as_str)))
    }

    /// Takes in part of a reply. It is charged before its end is passed on, so that the caller's
    /// next call meets the new total.
    fn read(&self, call: u64, chunk: &[u8]) {
        self.activity.note_traffic();
        let mut state = lock(&self.state);
        let Some((bill, charge)) = state.open.get_mut(&call) else {
            return;
        };
        if chunk.is_empty() {
            bill.end();
        } else if bill.read(chunk)
            && let Some(charge) = charge
        {
            charge.revise(
                self.price(bill)
                    .unwrap_or(Price::UNKNOWN)
                    .of(bill.worst())
                    .micro_usd,
            );
        }
        let is_over = chunk.is_empty() || bill.is_complete;
        drop(state);
        if is_over {
            self.close(call, false);
        }
    }

    /// Charges a call: nothing if the server never took it on, and its worst case if it was cut.
    fn close(&self, call: u64, is_free: bool) {
        let mut state = lock(&self.state);
        let Some((bill, charge)) = state.open.remove(&call) else {
            return;
        };
        if is_free {
            charge.map(|charge| charge.settle(Some(0), false));
            return;
        }
        let (price, counted) = (self.price(&bill), bill.counted());
        let is_uncounted = bill.is_complete && counted.is_none() && self.spec.is_paid();
        let unpriced = price.clone().err().or(is_uncounted.then(|| {
            "the server's replies do not count their tokens; ask for `usage` in the request, or set `paid: false`".to_owned()
        }));
        let billable = counted.unwrap_or_else(|| {
            if is_uncounted {
                bill.guess()
            } else {
                Default::default()
            }
        });
        let mut usage = price.unwrap_or(Price::UNKNOWN).of(billable);
        state.counted_micro_usd = state.counted_micro_usd.saturating_add(usage.micro_usd);
        if let Some(charge) = charge {
            usage.micro_usd = charge.settle(
                bill.is_complete.then_some(usage.micro_usd),
                unpriced.is_some(),
            );
        }
        state.charged += usage;
        state.turns += u32::from(bill.is_complete);
        if let Some(cause) = unpriced.filter(|_| bill.is_complete) {
            self.gateway.meter().note_unpriced(&cause);
            state.unpriced = Some(cause);
        }
        state.cut_in_a_row = if bill.is_complete {
            0
        } else {
            state.cut_in_a_row + 1
        };
        state.models.extend(bill.asked.zip(bill.answered));
    }

    /// What the calls so far were charged.
    pub fn usage(&self) -> Usage {
        lock(&self.state).charged
    }

    /// The model that answered, by the one that was asked.
    pub fn models(&self) -> BTreeMap<String, String> {
        lock(&self.state).models.clone()
    }

    /// What the latest call's failure makes of the attempt. An agent that has `coped` with a refusal
    /// of its own request has not failed.
    pub fn fault(&self, coped: bool) -> Option<Interruption> {
        let Failure { kind, cause, .. } = lock(&self.state).failure.clone()?;
        Some(match kind {
            FailureKind::Rejected | FailureKind::TooLong if coped => return None,
            FailureKind::TooLong => Interruption::Crash(format!("the context overflowed: {cause}")),
            FailureKind::Overload | FailureKind::Transient => Interruption::Outage(cause),
            FailureKind::Lasting | FailureKind::Rejected => Interruption::LastingOutage(cause),
            FailureKind::OverLimit => Interruption::Overspent,
            FailureKind::OverBudget => Interruption::OverBudget,
        })
    }

    /// Set if the latest call was refused for want of money, which outranks whatever the agent then says.
    pub fn money_fault(&self) -> Option<Interruption> {
        self.fault(true)
            .filter(|it| matches!(it, Interruption::OverBudget | Interruption::Overspent))
    }

    /// Ends the attempt, and gives all that it cost. No call starts after this.
    pub fn finish(&self, trace: &Trace, met_outage: bool) -> Result<Usage> {
        let open = {
            let mut state = lock(&self.state);
            state.is_finished = true;
            Vec::from_iter(state.open.keys().copied())
        };
        open.into_iter().for_each(|call| self.close(call, false));
        let (mut state, told) = (lock(&self.state), trace.usage);
        if let Some(charge) = state.program.take() {
            let is_told = met_outage || (trace.ended && trace.has_cost);
            if !is_told && trace.ended {
                self.gateway.meter().note_unpriced(
                    "the program does not report its cost; have it print `total_cost_usd`, route its calls through `base_url`, set `paid: false`",
                );
            }
            let most = told.micro_usd.max(self.limit_micro_usd);
            let micro_usd =
                charge.settle(Some(if is_told { told.micro_usd } else { most }), !is_told);
            return Ok(Usage { micro_usd, ..told });
        }
        // A program may also have made calls that did not pass the forwarder.
        let charged = state.charged;
        if self.spec.traits.is_program && (state.calls == 0 || told.tokens() > charged.tokens()) {
            self.gateway
                .meter()
                .charge(told.micro_usd.saturating_sub(charged.micro_usd))?;
            return Ok(Usage {
                micro_usd: told.micro_usd.max(charged.micro_usd),
                ..told
            });
        }
        Ok(charged)
    }
}

/// A reply's body, which is metered as it is read.
struct MeteredBody {
    calls: Arc<ModelCalls>,
    call: u64,
    body: Body,
}

impl Read for MeteredBody {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.body.read(buffer);
        if let Ok(count) = read {
            self.calls.read(self.call, &buffer[..count]);
        }
        let mut state = lock(&self.calls.state);
        let was_cut = match &read {
            Ok(count) => *count == 0 && self.call > 0 && state.cut_in_a_row > 0,
            Err(_) => state.open.contains_key(&self.call),
        };
        if was_cut && !state.is_finished {
            state.failure = Some(Failure::new(
                FailureKind::Transient,
                "the model's reply was cut off",
            ));
        }
        read
    }
}

impl Drop for MeteredBody {
    fn drop(&mut self) {
        self.calls.close(self.call, false);
    }
}

/// An error in the Messages API's form, which clients show as it is.
pub(super) fn refusal(status: StatusCode, message: &str) -> Response<Body> {
    let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
    let mut response = Response::<Body>::new(Box::new(Cursor::new(error.to_string())));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert("content-type", HeaderValue::from_static("application/json"));
    response
}

/// Says whether it slept to the end.
fn sleep(time: Duration, give_up: &dyn Fn() -> bool) -> bool {
    let end = Instant::now() + time;
    while Instant::now() < end && !give_up() {
        std::thread::sleep(
            end.saturating_duration_since(Instant::now())
                .min(Duration::from_millis(50)),
        );
    }
    !give_up()
}
