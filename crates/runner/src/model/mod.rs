//! The one path to a model. Every call passes a [`Gateway`], which meters it and holds it at a rate
//! limit, whether siftloop makes the call itself or forwards it from a sandbox.

mod account;
mod bill;
mod calls;
mod failure;
mod forwarder;
mod meter;
mod secrets;
mod throttle;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use suite::Config;
use suite::config::Budget;
use suite::prices::Prices;

pub(crate) use account::Account;
pub use account::{is_notional, payer};
pub(crate) use calls::ModelCalls;
pub(crate) use failure::is_overflow;
pub(crate) use forwarder::Forwarder;
pub use meter::{Meter, Reading, Reservation};
pub(crate) use secrets::Secrets;
pub(crate) use throttle::Throttle;

use crate::lock;

/// What all the model calls of one command share. Cheap to clone.
#[derive(Clone)]
pub struct Gateway {
    meter: Arc<Meter>,
    shared: Arc<Shared>,
}

struct Shared {
    throttle: Throttle,
    prices: Prices,
    /// By base URL, so that connections are reused.
    clients: Mutex<HashMap<String, ureq::Agent>>,
}

impl Gateway {
    /// A gateway that keeps the suite's budget, at the suite's prices.
    pub fn new(config: &Config) -> Self {
        let shared = Arc::new(Shared {
            throttle: Throttle::new(config.budget.hours),
            prices: config.prices.clone(),
            clients: Mutex::default(),
        });
        Self {
            meter: Arc::new(Meter::new(config.budget)),
            shared,
        }
    }

    /// One with a meter of its own, which shares this one's connections and pauses.
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            meter: Arc::new(Meter::new(budget)),
            ..self.clone()
        }
    }

    pub fn meter(&self) -> &Arc<Meter> {
        &self.meter
    }

    pub(crate) fn throttle(&self) -> &Throttle {
        &self.shared.throttle
    }

    fn client(&self, base_url: &str) -> Result<ureq::Agent> {
        let mut clients = lock(&self.shared.clients);
        if !clients.contains_key(base_url) {
            clients.insert(base_url.to_owned(), crate::http::client(base_url, None)?);
        }
        Ok(clients[base_url].clone())
    }
}
