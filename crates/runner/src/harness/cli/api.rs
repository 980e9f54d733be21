//! The model services that these programs call, and one question put to each without the program.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use suite::Provider;
use trace::{Ending, Init, Writer};
use ureq::http::Request;

use crate::agent::{AgentOutput, Interruption, Question};

const OPENAI: Provider = Provider {
    base_url: "https://api.openai.com",
    url_variable: "OPENAI_BASE_URL",
    credentials: &["OPENAI_API_KEY"],
    key_variable: "OPENAI_API_KEY",
    subscription: None,
    headers_variable: None,
    paths: &[
        "/responses",
        "/chat/completions",
        "/v1/responses",
        "/v1/chat/completions",
    ],
    remedy: "no credential for the model: export OPENAI_API_KEY, or name another variable in `api_key_env`. The program's own login is not used, because runs never see your home",
};

const GOOGLE: Provider = Provider {
    base_url: "https://generativelanguage.googleapis.com",
    url_variable: "GOOGLE_GEMINI_BASE_URL",
    credentials: &["GEMINI_API_KEY"],
    key_variable: "GEMINI_API_KEY",
    subscription: None,
    headers_variable: None,
    paths: &["/v1beta/models/*"],
    remedy: "no credential for Gemini: export GEMINI_API_KEY. Your `gemini` login is not used, because runs never see your home",
};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::harness) enum Api {
    Responses,
    ChatCompletions,
    Gemini,
}

impl Api {
    pub(super) fn provider(self) -> &'static Provider {
        match self {
            Self::Gemini => &GOOGLE,
            _ => &OPENAI,
        }
    }

    /// What goes between a base URL and a call's path. People write OpenAI's with and without `/v1`.
    pub(super) fn infix(self, base_url: &str) -> &'static str {
        let is_bare = url::Url::parse(base_url).is_ok_and(|it| it.path() == "/");
        if is_bare && self != Self::Gemini {
            "/v1"
        } else {
            ""
        }
    }

    pub(super) fn ask(self, model: &str, question: &Question) -> Result<AgentOutput> {
        let (calls, input) = (question.calls, question.input);
        let account = calls
            .account
            .as_ref()
            .context("the model has no endpoint")?;
        let key = account.credential().unwrap_or_default();
        let (path, body) = match self {
            Self::Responses => (
                "/responses".to_owned(),
                json!({"model": model, "store": false, "stream": true,
                "input": [{"role": "user", "content": [{"type": "input_text", "text": input}]}]}),
            ),
            Self::ChatCompletions => (
                "/chat/completions".to_owned(),
                json!({"model": model, "stream": true,
                "stream_options": {"include_usage": true}, "messages": [{"role": "user", "content": input}]}),
            ),
            Self::Gemini => (
                format!("/v1beta/models/{model}:streamGenerateContent?alt=sse"),
                json!({"contents": [{"role": "user", "parts": [{"text": input}]}]}),
            ),
        };
        let request = Request::post(format!(
            "{}{}{path}",
            account.base_url,
            self.infix(&account.base_url)
        ));
        let request = match self {
            Self::Gemini => request.header("x-goog-api-key", key),
            _ => request.header("authorization", format!("Bearer {key}")),
        };
        let request = request
            .header("content-type", "application/json")
            .body(body.to_string().into_bytes())?;

        let receiver = calls.send_aside(request)?;
        let reply = loop {
            match receiver.recv_timeout(question.limits.time) {
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) if calls.activity.is_waiting() => {}
                reply => break reply.ok(),
            }
        };
        let silence = reply
            .is_none()
            .then(|| Interruption::Outage("the model did not answer in time".to_owned()));
        let fault = calls.fault(false).or(silence);
        let ending = self.ending(&reply.unwrap_or_default().1);
        let output = Writer::new(&Init::default()).finish(ending);
        Ok(AgentOutput {
            output: if fault.is_none() {
                question.dir.sandbox.secrets.mask(output)
            } else {
                Vec::new()
            },
            cut: None,
            fault,
        })
    }

    /// What a reply says, whether it is a stream of events or one object.
    fn ending(self, reply: &str) -> Ending {
        let data = reply.lines().filter_map(|line| line.strip_prefix("data:"));
        let events = data
            .chain([reply])
            .filter_map(|data| serde_json::from_str::<Value>(data).ok());
        let (mut said, mut is_cut) = (String::new(), false);
        let texts = |parts: &Value| -> String {
            let parts = parts.as_array().into_iter().flatten();
            let plain = parts.filter(|it| it["thought"] != true && it["type"] != "reasoning_text");
            plain.filter_map(|it| it["text"].as_str()).collect()
        };
        for event in events {
            let whole = event.get("response").unwrap_or(&event);
            if let Some(message) = whole["error"]["message"].as_str() {
                return Ending::ApiError(message.to_owned());
            }
            let (choice, candidate) = (&event["choices"][0], &event["candidates"][0]);
            is_cut |= whole["status"] == "incomplete"
                || choice["finish_reason"] == "length"
                || candidate["finishReason"] == "MAX_TOKENS";
            match self {
                Self::Responses if event["type"] == "response.output_item.done" => {
                    said += &texts(&event["item"]["content"])
                }
                Self::Responses => said.extend(
                    event["output"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|it| texts(&it["content"])),
                ),
                Self::ChatCompletions => said.extend(
                    ["delta", "message"]
                        .iter()
                        .filter_map(|it| choice[it]["content"].as_str()),
                ),
                Self::Gemini => said += &texts(&candidate["content"]["parts"]),
            }
        }
        match is_cut {
            true => Ending::Overflow("the reply was cut at its limit on tokens".to_owned()),
            false => Ending::Answer(suite::reasoning::strip(&said).into_owned()),
        }
    }
}
