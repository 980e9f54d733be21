//! A client of our own server, for an agent whose tool loop runs in siftloop.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use runner::{Session, ToolClient, ToolServer};
use serde_json::{Value, json};
use tokio::net::unix::pipe;
use tokio::runtime::Runtime;

pub(crate) struct OwnServer;

struct Client {
    service: RunningService<RoleClient, ()>,
    runtime: Runtime,
    _session: Session,
}

fn wait<T>(
    runtime: &Runtime,
    give_up: &dyn Fn() -> bool,
    work: impl Future<Output = T>,
) -> Result<T> {
    runtime.block_on(async {
        let mut work = std::pin::pin!(work);
        while !give_up() {
            if let Ok(done) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
                return Ok(done);
            }
        }
        bail!("the run has ended")
    })
}

impl ToolServer for OwnServer {
    fn arguments(&self) -> &'static [&'static str] {
        &["mcp", "--evidence", "evidence", "--out"]
    }

    fn connect(
        &self,
        mut session: Session,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Box<dyn ToolClient>> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (output, input) = session
            .child
            .stdout
            .take()
            .zip(session.child.stdin.take())
            .context("the server has no pipes")?;
        let service = wait(&runtime, give_up, async {
            let pipes = (
                pipe::Receiver::from_owned_fd(OwnedFd::from(output))?,
                pipe::Sender::from_owned_fd(OwnedFd::from(input))?,
            );
            anyhow::Ok(().serve(pipes).await?)
        })??;
        Ok(Box::new(Client {
            service,
            runtime,
            _session: session,
        }))
    }
}

impl ToolClient for Client {
    fn tools(&mut self, give_up: &dyn Fn() -> bool) -> Result<Vec<Value>> {
        let tools = wait(&self.runtime, give_up, self.service.list_all_tools())??;
        Ok(tools.iter().map(|tool| json!(tool)).collect())
    }

    fn call(
        &mut self,
        name: &str,
        arguments: &Value,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Result<Value, String>> {
        let Some(arguments) = arguments.as_object() else {
            return Ok(Err("the arguments must be an object".to_owned()));
        };
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments.clone());
        let answer = match wait(&self.runtime, give_up, self.service.call_tool(request))? {
            Err(ServiceError::McpError(refusal)) => return Ok(Err(refusal.message.into_owned())),
            answer => answer?,
        };
        let words = answer.content.first().and_then(|it| it.as_text());
        Ok(answer.structured_content.ok_or_else(|| {
            words
                .map_or("the tool gave no answer", |it| &it.text)
                .to_owned()
        }))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.service.close());
    }
}
