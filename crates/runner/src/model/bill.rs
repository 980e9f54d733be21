//! What one call is billed for, read from its request and from its reply as that streams in.
//!
//! It knows Anthropic's Messages, OpenAI's Chat Completions and Responses, and Gemini's own API.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};
use suite::prices::Billable;

/// The longest reply that any model in the price table gives.
const MAX_OUTPUT_TOKENS: u64 = 128_000;
const MAX_CONTEXT_TOKENS: u64 = 1_000_000;
/// For a reply that does not count its tokens.
const BYTES_A_TOKEN: u64 = 3;
const MAX_KEPT_BYTES: usize = 64 << 20;

static STOPPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""finish(_r|R)eason":\s*"\w"#).expect("the pattern is valid"));

#[derive(Default)]
pub(super) struct Bill {
    pub asked: Option<String>,
    pub answered: Option<String>,
    /// The most that the request could be billed for. No token is shorter than a byte.
    most: Billable,
    /// Each field as it was last reported.
    usage: Map<String, Value>,
    /// The reply has said that it is complete.
    pub is_complete: bool,
    /// It is a stream that always says so.
    needs_end_mark: bool,
    /// It has given the reason for which the model stopped, though its count may still follow.
    has_stopped: bool,
    has_error: bool,
    /// The unfinished line of a stream, or all of a JSON body.
    pending: Vec<u8>,
    reply_bytes: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    model: Option<String>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
    n: Option<u64>,
    speed: Option<String>,
    inference_geo: Option<String>,
}

impl Bill {
    pub fn new(path: &str, body: &[u8]) -> Self {
        let asked: Asked = serde_json::from_slice(body).unwrap_or_default();
        let in_path = || Some(path.split_once("/models/")?.1.split_once(':')?.0.to_owned());
        let output = asked
            .max_tokens
            .or(asked.max_completion_tokens)
            .or(asked.max_output_tokens);
        let tokens = (body.len() as u64).min(MAX_CONTEXT_TOKENS);
        let if_holds =
            |mark: &str| tokens * u64::from(memchr::memmem::find(body, mark.as_bytes()).is_some());
        let cache_write = if_holds("\"cache_control\"");
        Self {
            asked: asked.model.or_else(in_path),
            most: Billable {
                input: tokens - cache_write,
                cache_write,
                cache_write_1h: if_holds("\"1h\""),
                output: output
                    .unwrap_or(MAX_OUTPUT_TOKENS)
                    .saturating_mul(asked.n.unwrap_or(1)),
                is_fast: asked.speed.as_deref() == Some("fast"),
                is_us_only: asked.inference_geo.as_deref() == Some("us"),
                ..Billable::default()
            },
            ..Self::default()
        }
    }

    /// Takes in the next bytes of the reply, and says whether they changed the count.
    pub fn read(&mut self, chunk: &[u8]) -> bool {
        self.reply_bytes += chunk.len() as u64;
        let known = self.pending.len();
        if known < MAX_KEPT_BYTES {
            self.pending.extend(chunk);
        }
        let end = memchr::memrchr(b'\n', &self.pending[known..]).filter(|_| !self.is_json());
        let Some(end) = end else { return false };
        let lines = Vec::from_iter(self.pending.drain(..=known + end));
        let mut has_changed = false;
        for line in String::from_utf8_lossy(&lines).lines() {
            let data = line.strip_prefix("data:").unwrap_or_default().trim();
            self.is_complete |= data == "[DONE]";
            self.needs_end_mark |=
                data.contains("\"chat.completion.chunk\"") || data.contains("\"candidates\"");
            self.has_stopped |= STOPPED.is_match(data);
            if ["\"usage", "\"error\"", "\"message_stop\""]
                .iter()
                .any(|word| data.contains(word))
            {
                self.take(&serde_json::from_str(data).unwrap_or_default());
                has_changed = true;
            }
        }
        has_changed
    }

    /// Whether the body is one JSON value, or several, and no stream of events.
    fn is_json(&self) -> bool {
        let is_all = self.pending.len() as u64 == self.reply_bytes;
        is_all && matches!(self.pending.trim_ascii_start().first(), Some(b'{' | b'['))
    }

    /// The server has closed the reply in good order.
    pub fn end(&mut self) {
        if !self.is_json() {
            self.read(b"\n");
            self.is_complete |= self.has_stopped || !self.needs_end_mark;
            return;
        }
        let body = std::mem::take(&mut self.pending);
        self.is_complete = true;
        for value in serde_json::Deserializer::from_slice(&body).into_iter() {
            match value {
                Ok(Value::Array(events)) => events.iter().for_each(|event| self.take(event)),
                Ok(event) => self.take(&event),
                Err(_) => self.is_complete = false,
            }
        }
    }

    fn take(&mut self, event: &Value) {
        let inner = [&event["message"], &event["response"]]
            .into_iter()
            .find(|it| it.get("usage").is_some());
        let reply = inner.unwrap_or(event);
        let model = reply["model"].as_str().or(reply["modelVersion"].as_str());
        self.answered = model
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
            .or(self.answered.take());
        let usage = reply["usage"]
            .as_object()
            .or(reply["usageMetadata"].as_object());
        let given = usage
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        self.usage
            .extend(given.map(|(name, value)| (name.clone(), value.clone())));
        self.has_error |= !event["error"].is_null();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" | "response.created" => self.needs_end_mark = true,
            "message_delta" => self.is_complete |= event["delta"]["stop_reason"].is_string(),
            "message_stop" | "response.completed" | "response.incomplete" => {
                self.is_complete = true
            }
            _ => {}
        }
    }

    /// What the reply has counted so far, if it has counted anything.
    pub fn counted(&self) -> Option<Billable> {
        let usage = Value::Object(self.usage.clone());
        let count = |path: &str| usage.pointer(path).and_then(Value::as_u64);
        // In each of these, the input includes the cached part, and the total includes the thinking.
        let dialects = [
            [
                "/prompt_tokens",
                "/prompt_tokens_details/cached_tokens",
                "/completion_tokens",
                "/total_tokens",
            ],
            [
                "/promptTokenCount",
                "/cachedContentTokenCount",
                "/candidatesTokenCount",
                "/totalTokenCount",
            ],
            [
                "/input_tokens",
                "/input_tokens_details/cached_tokens",
                "/output_tokens",
                "/total_tokens",
            ],
        ];
        let is_spoken = |paths: &&[&str; 4]| {
            count(paths[0]).is_some() && (paths[0] != "/input_tokens" || count(paths[3]).is_some())
        };
        if let Some(paths) = dialects.iter().find(is_spoken) {
            let [input, cached, output, total] = paths.map(|path| count(path).unwrap_or(0));
            return Some(Billable {
                input: input.saturating_sub(cached),
                cache_read: cached,
                output: output.max(total.saturating_sub(input)),
                ..Billable::default()
            });
        }
        match trace::Tokens::deserialize(&usage) {
            Ok(tokens) if tokens.input.or(tokens.output).is_some() => Some(tokens.billable()),
            // An error in place of a reply.
            _ => self.has_error.then(Billable::default),
        }
    }

    /// The most that the call can come to, given what is in so far.
    pub fn worst(&self) -> Billable {
        match self.counted().filter(|_| !self.usage.is_empty()) {
            Some(counted) => Billable {
                output: counted.output.max(self.most.output),
                is_fast: counted.is_fast || self.most.is_fast,
                ..counted
            },
            None => self.most,
        }
    }

    /// For a complete reply that counts nothing.
    pub fn guess(&self) -> Billable {
        Billable {
            input: (self.most.input + self.most.cache_write).div_ceil(BYTES_A_TOKEN),
            output: self
                .reply_bytes
                .div_ceil(BYTES_A_TOKEN)
                .min(self.most.output),
            ..Billable::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Input, cached and output tokens, and whether the reply is whole, however it is cut into chunks.
    fn read(reply: &str) -> (Option<[u64; 3]>, bool) {
        let results = [1, 7, usize::MAX].map(|size| {
            let mut bill = Bill::new("/", b"{}");
            reply
                .as_bytes()
                .chunks(size)
                .for_each(|chunk| _ = bill.read(chunk));
            bill.end();
            (
                bill.counted()
                    .map(|it| [it.input, it.cache_read, it.output]),
                bill.is_complete,
            )
        });
        assert!(results.iter().all(|it| *it == results[0]), "{results:?}");
        results[0]
    }

    #[test]
    fn each_providers_count_is_read() {
        let start = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":6,"cache_read_input_tokens":4,"output_tokens":1}}}"#;
        let end = r#"data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":5,"input_tokens":null}}"#;
        let chat = r#"{"usage":{"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens":2,"total_tokens":15}}"#;
        for reply in [
            format!("event: message_start\r\n{start}\r\n\r\n{end}"),
            chat.replace(',', ",\n"),
            format!("data: {{\"usage\":null}}\n\ndata: {chat}\n\ndata: [DONE]\n\n"),
            r#"data: {"type":"response.completed","response":{"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":4},"output_tokens":5,"total_tokens":15}}}"#.to_owned(),
            r#"[{"usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":4,"candidatesTokenCount":1,"totalTokenCount":15}}]"#.to_owned(),
        ] {
            assert_eq!(read(&reply), (Some([6, 4, 5]), true), "{reply}");
        }
        assert_eq!(read(start), (Some([6, 4, 1]), false));
        assert_eq!(read(&chat[..40]), (None, false));
        assert_eq!(read(r#"{"choices":[]}"#), (None, true));
    }
}
