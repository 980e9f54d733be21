//! The connection to the Temporal server, and patience with it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use suite::Outage;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection};
use tokio::time::{Instant, sleep};

/// How long the server, or all workers of a case, may be away before a command stops.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The default `settings` are those of Temporal's own tools: `TEMPORAL_*` and `temporal.toml`.
pub async fn connect(settings: LoadClientConfigProfileOptions) -> Result<Client> {
    let (mut connection, options) = ClientOptions::load_from_config(settings)
        .map_err(|error| anyhow!("cannot read the Temporal settings ({error}); check the TEMPORAL_* variables and temporal.toml"))?;
    // By default the client waits up to 5 s between tries. After an outage, a finished run's receipt would
    // then lose the race against the server's retry, and the run would be paid for twice.
    connection.retry_options.max_interval = RETRY_PAUSE;
    // No limit but the one on time.
    connection.retry_options.max_retries = 0;
    let target = &connection.target;
    let address = format!(
        "{}:{}",
        target.host_str().unwrap_or_default(),
        target.port_or_known_default().unwrap_or_default()
    );
    let connection = Connection::connect(connection).await.map_err(|error| {
        let cause = anyhow::Error::from(error);
        Outage(format!(
            "cannot reach Temporal at {address} ({}); start it with `temporal server start-dev`, or check TEMPORAL_ADDRESS and the TLS settings",
            cause.root_cause()
        ))
    })?;
    Ok(Client::new(connection, options)?)
}

/// Repeats a call that is safe to repeat, so that it outlasts a restart of the server.
pub async fn patiently<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let mut failing_since = None;
    loop {
        match call().await {
            Ok(value) => return Ok(value),
            Err(error) if failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(Outage(format!(
                    "the Temporal server has failed for two minutes: {error}"
                ))
                .into());
            }
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}
