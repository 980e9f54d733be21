//! A client of siftloop's own MCP server: JSON-RPC, one message a line, one request at a time.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::{Clock, Stop};
use crate::process::Session;

pub struct Client {
    session: Session,
    lines: Receiver<String>,
    requests: u64,
}

impl Client {
    pub fn connect(mut session: Session, clock: &Clock) -> Result<Self, Stop> {
        let (sender, lines) = mpsc::channel();
        let output = session.child.stdout.take().ok_or_else(gone)?;
        std::thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut client = Self {
            session,
            lines,
            requests: 0,
        };
        let greeting = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "siftloop", "version": env!("CARGO_PKG_VERSION")},
        });
        client.request("initialize", greeting, clock)?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// Each tool's `name`, `description` and `inputSchema`.
    pub fn tools(&mut self, clock: &Clock) -> Result<Vec<Value>, Stop> {
        let listed = self.request("tools/list", json!({}), clock)?;
        Ok(listed["result"]["tools"]
            .as_array()
            .cloned()
            .unwrap_or_default())
    }

    /// The tool's answer, or the words with which it refused.
    pub fn call(
        &mut self,
        name: &str,
        arguments: &Value,
        clock: &Clock,
    ) -> Result<Result<Value, String>, Stop> {
        let mut reply = self.request(
            "tools/call",
            json!({"name": name, "arguments": arguments}),
            clock,
        )?;
        if let Some(answer) = reply.pointer_mut("/result/structuredContent") {
            return Ok(Ok(answer.take()));
        }
        let words = reply["result"]["content"][0]["text"]
            .as_str()
            .or(reply["error"]["message"].as_str());
        Ok(Err(words.unwrap_or("the tool gave no answer").to_owned()))
    }

    fn request(&mut self, method: &str, params: Value, clock: &Clock) -> Result<Value, Stop> {
        self.requests += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        )?;
        loop {
            let message: Value =
                serde_json::from_str(&clock.receive(&self.lines)?).unwrap_or_default();
            if message["id"] == self.requests {
                return Ok(message);
            }
        }
    }

    fn send(&mut self, message: &Value) -> Result<(), Stop> {
        let input = self.session.child.stdin.as_mut().ok_or_else(gone)?;
        input
            .write_all(format!("{message}\n").as_bytes())
            .map_err(|_| gone())
    }
}

pub fn gone() -> Stop {
    Stop::outage(
        "the forensic tools' server has stopped; `siftloop doctor` checks the sandbox".to_owned(),
    )
}
