//! One request to an OpenAI-compatible server, and what its failures mean.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Clock, Stop};
use crate::network::{Account, retry_after};
use crate::pause;

const TRIES: u32 = 3;
/// How often one request waits as the server asks.
const WAITS: u32 = 8;
const MAX_REPLY_BYTES: u64 = 16 << 20;

/// How llama.cpp, vLLM and OpenAI say that a conversation is too long.
const OVERFLOW: [&str; 4] = [
    "exceed_context_size",
    "context size",
    "context_length_exceeded",
    "context length",
];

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

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

impl Tokens {
    /// Gemini counts its thinking in the total alone.
    pub fn output(&self) -> u64 {
        (self.total_tokens.saturating_sub(self.prompt_tokens)).max(self.completion_tokens)
    }
}

pub struct Answer {
    pub message: Message,
    /// The message as it came. Gemini and OpenRouter need their signatures of its reasoning back.
    pub verbatim: Value,
    /// It ran into `max_tokens`, or into the end of the context.
    pub is_cut: bool,
    pub tokens: Tokens,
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

/// Asks for one completion. A transient failure is tried again, so that it does not cost the run.
pub fn complete(
    account: &Account,
    dialect: &Dialect,
    body: Map<String, Value>,
    clock: &mut Clock,
) -> Result<Answer, Stop> {
    let (mut tries, mut waits) = (1, 0);
    loop {
        clock.wait_out_pause()?;
        let sent = dialect.adapt(body.clone());
        let mut retry_at = None;
        let result = exchange(account, &sent, clock, &mut retry_at);
        match &result {
            Err(Stop::Outage(_)) if waits < WAITS && retry_at.is_some_and(pause::until) => {
                waits += 1
            }
            Err(Stop::Outage(_)) if tries < TRIES && retry_at.is_none() => {
                std::thread::sleep(Duration::from_millis(100 * 4_u64.pow(tries - 1)));
                tries += 1;
            }
            Err(Stop::LastingOutage(complaint)) => {
                dialect.learn(complaint);
                if dialect.adapt(body.clone()) == sent {
                    return result;
                }
            }
            _ => return result,
        }
    }
}

fn exchange(
    account: &Account,
    body: &Value,
    clock: &Clock,
    retry_at: &mut Option<Timestamp>,
) -> Result<Answer, Stop> {
    let mut request = account
        .client()
        .post(format!("{}/chat/completions", account.base_url));
    if let Some(key) = account.credential() {
        request = request.header("authorization", format!("Bearer {key}"));
    }
    // The timeout only frees the thread; the clock below decides when the run ends.
    let request = request
        .config()
        .timeout_global(Some(clock.left() + Duration::from_secs(5)))
        .build();
    let (body, (sender, receiver)) = (body.to_string(), mpsc::channel());
    std::thread::spawn(move || {
        let sent = request.content_type("application/json").send(body);
        sender.send(sent.and_then(|mut response| {
            let text = response
                .body_mut()
                .with_config()
                .limit(MAX_REPLY_BYTES)
                .read_to_vec()?;
            Ok((
                response.status().as_u16(),
                retry_after(response.headers()),
                String::from_utf8_lossy(&text).into_owned(),
            ))
        }))
    });
    let (status, asked_to_wait, text) = clock.receive(&receiver)?.map_err(|error| {
        let place = account.place();
        Stop::Outage(format!(
            "the model, at {place}, cannot be reached ({error}); start it, or correct `base_url`"
        ))
    })?;
    *retry_at = asked_to_wait;
    if status != 200 {
        return Err(failure(status, &text));
    }
    let reply: Value = serde_json::from_str(&text).unwrap_or_default();
    let choice = &reply["choices"][0];
    // OpenRouter has sent its status by the time that a provider fails.
    let error = [&reply["error"], &choice["error"]]
        .into_iter()
        .find(|it| !it.is_null());
    if error.is_some() || choice["finish_reason"] == "error" {
        let error = error
            .cloned()
            .unwrap_or(json!("the provider failed while it answered"));
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));
        return Err(failure(
            status.unwrap_or(502) as u16,
            &json!({"error": error}).to_string(),
        ));
    }
    let answer = Message::deserialize(&choice["message"])
        .ok()
        .map(|mut message| {
            if choice["finish_reason"] == "content_filter" {
                message.refusal =
                    Some("the provider's content filter stopped the answer".to_owned());
            }
            Answer {
                message,
                verbatim: choice["message"].clone(),
                is_cut: choice["finish_reason"] == "length",
                tokens: Tokens::deserialize(&reply["usage"]).unwrap_or_default(),
            }
        });
    answer.ok_or_else(|| {
        let start = suite::text::clip(&text, 200);
        Stop::Outage(format!(
            "the server's answer is no chat completion: {start}"
        ))
    })
}

fn failure(status: u16, text: &str) -> Stop {
    let error = serde_json::from_str::<Value>(text).unwrap_or_default();
    let message = ["/error/message", "/0/error/message", "/error", "/message"]
        .iter()
        .find_map(|at| error.pointer(at)?.as_str());
    let said = suite::text::clip(message.unwrap_or(text), 300);
    let lower = text.to_lowercase();
    if OVERFLOW.iter().any(|words| lower.contains(words)) {
        return Stop::Ending(trace::Ending::Overflow(format!(
            "{said}; enlarge the context, or lower `settings.tool_output_bytes`"
        )));
    }
    // Ollama's, llama.cpp's and vLLM's words for it.
    let refuses_tools = [
        "does not support tools",
        "--jinja",
        "--enable-auto-tool-choice",
    ];
    let cause = format!("the server answered {status}: {said}");
    match status {
        _ if refuses_tools.iter().any(|words| lower.contains(words)) => {
            Stop::LastingOutage(format!("{cause}; {NO_TOOLS_REMEDY}"))
        }
        408 | 409 | 429 | 500.. => Stop::Outage(cause),
        404 => Stop::LastingOutage(format!(
            "{cause}; check `model`, and that `base_url` ends in /v1"
        )),
        _ => Stop::LastingOutage(cause),
    }
}
