//! The part of the Messages API that a scripted model needs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The body as it came, for one that is not JSON.
    pub raw: String,
}

/// All the text under a `content` or `system` value, whether it is a string or a list of blocks.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        Value::Object(block) => block
            .get("text")
            .or(block.get("content"))
            .map(text_of)
            .unwrap_or_default(),
        _ => String::new(),
    }
}

impl Request {
    /// Everything that the model is told: instructions, prompt and tool results.
    pub fn text(&self) -> String {
        format!(
            "{}\n{}",
            text_of(&self.body["system"]),
            text_of(&self.body["messages"])
        )
    }

    /// An agent is offered tools; a rewriter or a judge is not.
    pub fn has_tools(&self) -> bool {
        self.body["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty())
    }

    /// The results of the tool calls so far, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        messages
            .filter_map(|message| message["content"].as_array())
            .flatten()
            .filter(|block| block["type"] == "tool_result")
            .map(text_of)
            .collect()
    }
}

#[derive(Debug, Clone)]
pub enum Reply {
    /// A final answer.
    Text(String),
    /// A call of the named tool.
    Tool(String, Value),
    /// A final answer from another model than the one that was asked.
    FromModel(String, String),
    /// Another reply's events, after this function has changed them.
    Altered(Box<Reply>, fn(&mut Vec<Value>)),
    /// Any other HTTP response.
    Raw {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self::Tool(name.to_owned(), input)
    }

    pub fn bash(command: &str) -> Self {
        Self::tool("Bash", json!({"command": command}))
    }

    pub fn altered(self, change: fn(&mut Vec<Value>)) -> Self {
        Self::Altered(Box::new(self), change)
    }

    pub fn json(body: &Value) -> Self {
        Self::raw(200, &[], body)
    }

    /// An API error that the CLI is told not to retry, which keeps tests quick.
    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
        Self::raw(status, &[("x-should-retry", "false")], &error)
    }

    /// What a subscription answers when its usage is spent.
    pub fn usage_limit(reset_unix_seconds: u64) -> Self {
        let headers = [
            ("anthropic-ratelimit-unified-status", "rejected"),
            (
                "anthropic-ratelimit-unified-reset",
                &reset_unix_seconds.to_string(),
            ),
        ];
        let error = json!({"type": "rate_limit_error", "message": "The usage limit is reached."});
        Self::raw(429, &headers, &json!({"type": "error", "error": error}))
    }

    fn raw(status: u16, headers: &[(&str, &str)], body: &Value) -> Self {
        let headers = headers
            .iter()
            .chain(&[("content-type", "application/json")]);
        Self::Raw {
            status,
            headers: headers
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            body: body.to_string(),
        }
    }

    /// The whole HTTP response. `serial` keeps the ids of messages and tool calls apart.
    pub(crate) fn http(self, request: &Request, serial: usize) -> String {
        if let Some(whole) = crate::providers::completion(&self, request, serial) {
            return Self::json(&whole).http(request, serial);
        }
        if let Self::Raw {
            status,
            headers,
            body,
        } = self
        {
            return response(status, &headers, &body);
        }
        let events = self.events(request, serial);
        let line = |event: &Value| {
            let name = event["type"]
                .as_str()
                .map(|name| format!("event: {name}\n"));
            format!("{}data: {event}\n\n", name.unwrap_or_default())
        };
        let headers = [("content-type".into(), "text/event-stream".into())];
        response(200, &headers, &String::from_iter(events.iter().map(line)))
    }

    fn events(self, request: &Request, serial: usize) -> Vec<Value> {
        if let Some(events) = crate::providers::events(&self, request, serial) {
            return events;
        }
        let asked = request.body["model"].as_str().unwrap_or_default();
        let answer = |model: &str, text: &str| {
            let delta = json!({"type": "text_delta", "text": text});
            stream(
                serial,
                model,
                json!({"type": "text", "text": ""}),
                delta,
                "end_turn",
            )
        };
        match self {
            Self::Text(text) => answer(asked, &text),
            Self::FromModel(model, text) => answer(&model, &text),
            Self::Tool(name, input) => {
                let block = json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": name, "input": {}});
                let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
                stream(serial, asked, block, delta, "tool_use")
            }
            Self::Altered(reply, change) => {
                let mut events = reply.events(request, serial);
                change(&mut events);
                events
            }
            Self::Raw { .. } => panic!("a raw reply has no events"),
        }
    }
}

fn stream(serial: usize, model: &str, block: Value, delta: Value, stop_reason: &str) -> Vec<Value> {
    let message = json!({
        "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "usage": {"input_tokens": 100, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn response(status: u16, headers: &[(String, String)], body: &str) -> String {
    let headers: Vec<_> = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!(
        "HTTP/1.1 {status} Scripted\r\n{}content-length: {}\r\nconnection: close\r\n\r\n{body}",
        headers.concat(),
        body.len()
    )
}
