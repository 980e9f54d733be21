//! The only ways out of a sandbox: the model's forwarder, and the endpoints that the suite names.

mod endpoint;

use std::io::PipeWriter;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};

pub(crate) use endpoint::Endpoint;

use crate::model::Forwarder;

/// Each sandbox has its own loopback, so these ports are free unless an endpoint takes them.
const FIRST_OWN_PORT: u16 = 28_400;

#[derive(Clone)]
enum Door {
    Model(Arc<Forwarder>),
    /// An HTTP proxy that reaches these hosts alone.
    Proxy(Arc<[Endpoint]>),
    /// A port of the host's loopback, under the same number.
    Loopback(Endpoint),
}

impl Door {
    fn admit(self, client: TcpStream) {
        // The client learns of a failure when its connection closes.
        let _ = match self {
            Self::Model(forwarder) => forwarder.serve(client),
            Self::Proxy(allowed) => endpoint::proxy(client, &allowed),
            Self::Loopback(endpoint) => endpoint
                .connect()
                .and_then(|server| endpoint::splice(client, server)),
        };
    }
}

/// The doors of one launch, each with its port.
pub(crate) struct Doors(Vec<(u16, Door)>);

impl Doors {
    pub fn new(model: Option<Arc<Forwarder>>, endpoints: &[Endpoint]) -> Self {
        let (mut near, far): (Vec<_>, Vec<_>) =
            endpoints.iter().cloned().partition(Endpoint::is_loopback);
        near.sort_by_key(|endpoint| endpoint.port);
        near.dedup_by_key(|endpoint| endpoint.port);
        let free =
            (FIRST_OWN_PORT..).filter(|port| near.iter().all(|endpoint| endpoint.port != *port));
        let proxy = (!far.is_empty()).then(|| Door::Proxy(far.into()));
        let mut doors: Vec<_> = free
            .zip(model.map(Door::Model).into_iter().chain(proxy))
            .collect();
        doors.extend(
            near.into_iter()
                .map(|endpoint| (endpoint.port, Door::Loopback(endpoint))),
        );
        Self(doors)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ports(&self) -> String {
        self.0
            .iter()
            .map(|(port, _)| port.to_string())
            .collect::<Vec<_>>()
            .join(",")
    }

    /// Without a sandbox the one door is the model's, on any free port of the host.
    pub fn listen_on_host(&mut self) -> Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        self.0[0].0 = listener.local_addr()?.port();
        Ok(listener)
    }

    /// The variables by which a program finds the doors.
    pub fn env(&self) -> Vec<(String, String)> {
        let mut env = Vec::new();
        for (port, door) in &self.0 {
            let address = format!("http://127.0.0.1:{port}");
            match door {
                Door::Model(forwarder) => env.extend(forwarder.env(&address)),
                Door::Proxy(_) => {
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
                Door::Loopback(_) => {}
            }
        }
        env
    }

    /// Serves each door on the next listener, until the result is dropped.
    pub fn serve(
        &self,
        next_listener: impl Fn() -> Result<TcpListener> + Send + 'static,
    ) -> Result<PipeWriter> {
        let (stopped, serving) = std::io::pipe()?;
        let doors = self.0.clone();
        std::thread::spawn(move || -> Result<()> {
            let listeners = doors
                .iter()
                .map(|_| next_listener())
                .collect::<Result<Vec<_>>>()?;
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
                for ((source, listener), (_, door)) in
                    sources[1..].iter().zip(&listeners).zip(&doors)
                {
                    if !source.revents().is_empty() {
                        // One connection that cannot be served must not end the others.
                        if let (door, Ok((client, _))) = (door.clone(), listener.accept()) {
                            let _ = std::thread::Builder::new().spawn(move || door.admit(client));
                        }
                    }
                }
            }
        });
        Ok(serving)
    }
}
