//! One request to an OpenAI-compatible server, and what its failures mean.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use ureq::http::Request;

use super::{Clock, Stop};
use crate::agent::Interruption;
use crate::model::{Account, ModelCalls, is_overflow};

/// For a failure that comes inside a reply. The gateway tries the others again.
const TRIES: u32 = 3;

pub const NO_TOOLS_REMEDY: &str = "choose a model whose chat template lists tools (llama.cpp: --jinja or --chat-template-file), or set `tools: []`, which puts skills and evidence into the prompt";

#[derive(Debug, Deserialize)]
pub struct Message {
    /// A string, or a list of parts.
    #[serde(default)]
    content: Value,
    pub refusal: Option<String>,
    pub tool_calls: Option<Vec<ToolCall>>,
}

impl Message {
    /// What the model said, without its reasoning.
    pub fn text(&self) -> String {
        let parts = self.content.as_array().into_iter().flatten();
        let texts = parts
            .filter(|part| part["type"] == "text")
            .filter_map(|part| part["text"].as_str());
        let whole: String = texts.chain(self.content.as_str()).collect();
        suite::reasoning::strip(&whole).into_owned()
    }
}

#[derive(Debug, Deserialize)]
pub struct ToolCall {
    pub id: Option<String>,
    pub function: Function,
}

#[derive(Debug, Deserialize)]
pub struct Function {
    pub name: String,
    /// JSON in a string, though some servers send the object itself.
    #[serde(default)]
    pub arguments: Value,
}

pub struct Answer {
    pub message: Message,
    /// The message as it came. Gemini and OpenRouter need their signatures of its reasoning back.
    pub verbatim: Value,
    /// It ran into `max_tokens`, or into the end of the context.
    pub is_cut: bool,
    pub prompt_tokens: u64,
}

impl Function {
    pub fn arguments(&self) -> Result<Value, serde_json::Error> {
        match &self.arguments {
            Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text),
            Value::String(_) | Value::Null => Ok(json!({})),
            object => Ok(object.clone()),
        }
    }
}

/// What a server has refused in a request, and is not sent again.
#[derive(Default)]
pub struct Dialect {
    /// Gemini has no `seed`.
    lacks_seed: AtomicBool,
    /// OpenAI's reasoning models call it `max_completion_tokens`.
    lacks_max_tokens: AtomicBool,
}

impl Dialect {
    fn adapt(&self, mut body: Map<String, Value>) -> Value {
        body.retain(|_, value| !value.is_null());
        if self.lacks_seed.load(Ordering::Relaxed) {
            body.remove("seed");
        }
        if self.lacks_max_tokens.load(Ordering::Relaxed)
            && let Some(most) = body.remove("max_tokens")
        {
            body.insert("max_completion_tokens".to_owned(), most);
        }
        body.into()
    }

    fn learn(&self, complaint: &str) {
        self.lacks_seed
            .fetch_or(complaint.contains("seed"), Ordering::Relaxed);
        self.lacks_max_tokens.fetch_or(
            complaint.contains("max_completion_tokens"),
            Ordering::Relaxed,
        );
    }
}

/// Asks for one completion, again if the server refuses a field that can be left out.
pub fn complete(
    account: &Account,
    calls: &Arc<ModelCalls>,
    dialect: &Dialect,
    body: Map<String, Value>,
    clock: &Clock,
) -> Result<Answer, Stop> {
    let mut tries = 1;
    loop {
        let sent = dialect.adapt(body.clone());
        let (status, text) = post(account, calls, &sent, clock)?;
        if let Some(fault) = calls.fault(false) {
            if let Interruption::LastingOutage(complaint) = &fault {
                dialect.learn(complaint);
            }
            if dialect.adapt(body.clone()) == sent {
                return Err(explain(fault, status));
            }
            continue;
        }
        match read(&text) {
            Err(Stop::Interruption(Interruption::Outage(_))) if tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

fn post(
    account: &Account,
    calls: &Arc<ModelCalls>,
    body: &Value,
    clock: &Clock,
) -> Result<(u16, String), Stop> {
    let mut request = Request::post(format!("{}/chat/completions", account.base_url))
        .header("content-type", "application/json");
    if let Some(key) = account.credential() {
        request = request.header("authorization", format!("Bearer {key}"));
    }
    let request = request
        .body(body.to_string().into_bytes())
        .map_err(anyhow::Error::from)?;
    clock.receive(&calls.send_aside(request)?)
}

fn read(text: &str) -> Result<Answer, Stop> {
    let reply: Value = serde_json::from_str(text).unwrap_or_default();
    let choice = &reply["choices"][0];
    // OpenRouter has sent its status by the time that a provider fails.
    let error = [&reply["error"], &choice["error"]]
        .into_iter()
        .find(|it| !it.is_null());
    if error.is_some() || choice["finish_reason"] == "error" {
        let error = error.unwrap_or(&Value::Null);
        let said = error["message"]
            .as_str()
            .or(error.as_str())
            .unwrap_or("no cause was given");
        let cause = format!(
            "the provider failed while it answered: {}",
            suite::text::clip(said, 300)
        );
        let fault = match error["code"].as_u64() {
            _ if is_overflow(said) => Interruption::Crash(cause),
            Some(400..=407 | 410..=428) => Interruption::LastingOutage(cause),
            _ => Interruption::Outage(cause),
        };
        return Err(explain(fault, 200));
    }
    let Ok(mut message) = Message::deserialize(&choice["message"]) else {
        let start = suite::text::clip(text, 200);
        return Err(Stop::outage(format!(
            "the server's answer is no chat completion: {start}"
        )));
    };
    if choice["finish_reason"] == "content_filter" {
        message.refusal = Some("the provider's content filter stopped the answer".to_owned());
    }
    Ok(Answer {
        message,
        verbatim: choice["message"].clone(),
        is_cut: choice["finish_reason"] == "length",
        prompt_tokens: reply["usage"]["prompt_tokens"].as_u64().unwrap_or(0),
    })
}

/// Adds the remedies that are particular to these servers.
fn explain(fault: Interruption, status: u16) -> Stop {
    // Ollama's, llama.cpp's and vLLM's words for it.
    let refuses_tools = [
        "does not support tools",
        "--jinja",
        "--enable-auto-tool-choice",
    ];
    match fault {
        Interruption::Crash(cause) => Stop::Ending(trace::Ending::Overflow(format!(
            "{}; enlarge the context, or lower `settings.tool_output_bytes`",
            cause.trim_start_matches("the context overflowed: ")
        ))),
        Interruption::Outage(cause) | Interruption::LastingOutage(cause)
            if refuses_tools.iter().any(|words| cause.contains(words)) =>
        {
            Stop::lasting(format!("{cause}; {NO_TOOLS_REMEDY}"))
        }
        Interruption::LastingOutage(cause) if status == 404 => Stop::lasting(format!(
            "{cause}; check `model`, and that `base_url` ends in /v1"
        )),
        fault => Stop::Interruption(fault),
    }
}
