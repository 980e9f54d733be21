//! The only ways out of a sandbox: the model's forwarder, and the endpoints that the suite names.

mod endpoint;

use std::io::PipeWriter;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};

pub(crate) use endpoint::Endpoint;

use crate::isolation::ListenerSource;
use crate::model::Forwarder;

/// In a sandbox that has its own loopback, these ports are free unless an endpoint takes them.
const FIRST_OWN_PORT: u16 = 28_400;

#[derive(Clone)]
enum Route {
    Model(Arc<Forwarder>),
    /// An HTTP proxy that reaches these hosts alone.
    Proxy(Arc<[Endpoint]>),
    /// A port of the host's loopback, under the same number.
    Loopback(Endpoint),
    /// Such a port, where the sandbox shares that loopback and so needs no listener.
    Direct,
}

impl Route {
    fn admit(self, client: TcpStream) {
        // The client learns of a failure when its connection closes.
        let _ = match self {
            Self::Model(forwarder) => forwarder.serve(client),
            Self::Proxy(allowed) => endpoint::proxy(client, &allowed),
            Self::Loopback(endpoint) => endpoint
                .connect()
                .and_then(|server| endpoint::splice(client, server)),
            Self::Direct => Ok(()),
        };
    }
}

/// The ways out of one launch, each with its port.
#[derive(Default)]
pub(crate) struct Routes(Vec<(u16, Route)>);

impl Routes {
    pub fn new(model: Option<Arc<Forwarder>>, endpoints: &[Endpoint]) -> Self {
        let (mut near, far): (Vec<_>, Vec<_>) =
            endpoints.iter().cloned().partition(Endpoint::is_loopback);
        near.sort_by_key(|endpoint| endpoint.port);
        near.dedup_by_key(|endpoint| endpoint.port);
        let free =
            (FIRST_OWN_PORT..).filter(|port| near.iter().all(|endpoint| endpoint.port != *port));
        let proxy = (!far.is_empty()).then(|| Route::Proxy(far.into()));
        let mut listeners: Vec<_> = free
            .zip(model.map(Route::Model).into_iter().chain(proxy))
            .collect();
        listeners.extend(
            near.into_iter()
                .map(|endpoint| (endpoint.port, Route::Loopback(endpoint))),
        );
        Self(listeners)
    }

    pub fn ports(&self) -> Vec<u16> {
        self.0.iter().map(|(port, _)| *port).collect()
    }

    /// For a sandbox that shares the host's loopback: moves siftloop's own routes to free ports of it.
    pub fn listen_on_host(&mut self) -> Result<ListenerSource> {
        let mut listeners = Vec::new();
        for (port, route) in &mut self.0 {
            if let Route::Loopback(_) = route {
                *route = Route::Direct;
                continue;
            }
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            *port = listener.local_addr()?.port();
            listeners.push(Ok(listener));
        }
        Ok(Box::new(listeners.into_iter()))
    }

    /// The variables by which a program finds the listeners.
    pub fn env(&self) -> Vec<(String, String)> {
        let mut env = Vec::new();
        for (port, route) in &self.0 {
            let address = format!("http://127.0.0.1:{port}");
            match route {
                Route::Model(forwarder) => env.extend(forwarder.env(&address)),
                Route::Proxy(_) => {
                    let direct = "127.0.0.1,localhost";
                    for (name, value) in [
                        ("http_proxy", &*address),
                        ("https_proxy", &address),
                        ("no_proxy", direct),
                    ] {
                        env.extend(
                            [name.to_owned(), name.to_uppercase()]
                                .map(|name| (name, value.to_owned())),
                        );
                    }
                }
                Route::Loopback(_) | Route::Direct => {}
            }
        }
        env
    }

    /// Serves each route on the next listener, until the result is dropped.
    pub fn serve(self, listeners: ListenerSource) -> Result<Option<PipeWriter>> {
        let mut routes = self.0;
        routes.retain(|(_, route)| !matches!(route, Route::Direct));
        if routes.is_empty() {
            return Ok(None);
        }
        let (stopped, serving) = std::io::pipe()?;
        std::thread::spawn(move || -> Result<()> {
            let listeners = listeners.take(routes.len()).collect::<Result<Vec<_>>>()?;
            loop {
                let mut sources = vec![PollFd::new(&stopped, PollFlags::IN)];
                sources.extend(
                    listeners
                        .iter()
                        .map(|listener| PollFd::new(listener, PollFlags::IN)),
                );
                rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
                if !sources[0].revents().is_empty() {
                    return Ok(());
                }
                for ((source, listener), (_, route)) in
                    sources[1..].iter().zip(&listeners).zip(&routes)
                {
                    if !source.revents().is_empty() {
                        // One connection that cannot be served must not end the others.
                        if let (route, Ok((client, _))) = (route.clone(), listener.accept()) {
                            let _ = std::thread::Builder::new().spawn(move || route.admit(client));
                        }
                    }
                }
            }
        });
        Ok(Some(serving))
    }
}
