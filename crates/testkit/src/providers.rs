//! A scripted answer or tool call as OpenAI's two APIs and Gemini's give it.

use serde_json::{Value, json};

use crate::{Reply, Request};

type Call<'a> = (&'a String, &'a Value);

fn parts(reply: &Reply) -> Option<(&str, Option<Call<'_>>)> {
    match reply {
        Reply::Text(text) => Some((text, None)),
        Reply::Tool(name, input) => Some(("", Some((name, input)))),
        _ => None,
    }
}

/// A message of Chat Completions, and its finish reason.
fn chat_message(id: &str, text: &str, call: Option<Call>) -> (Value, &'static str) {
    let Some((name, input)) = call else {
        return (json!({"role": "assistant", "content": text}), "stop");
    };
    let function = json!({"name": name, "arguments": input.to_string()});
    let call = json!({"index": 0, "id": id, "type": "function", "function": function});
    (
        json!({"role": "assistant", "tool_calls": [call]}),
        "tool_calls",
    )
}

fn chat_usage() -> Value {
    json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150})
}

/// The reply in one piece, if the request is for a chat completion and asks for no stream.
pub(crate) fn completion(reply: &Reply, request: &Request, serial: usize) -> Option<Value> {
    let is_asked = request.path.ends_with("/chat/completions") && request.body["stream"] != true;
    let (text, call) = parts(reply).filter(|_| is_asked)?;
    let (message, reason) = chat_message(&format!("call_{serial}"), text, call);
    let choice = json!({"message": message, "finish_reason": reason});
    Some(json!({"model": request.body["model"], "choices": [choice], "usage": chat_usage()}))
}

/// The reply's events, if the request is for one of these APIs.
pub(crate) fn events(reply: &Reply, request: &Request, serial: usize) -> Option<Vec<Value>> {
    let (id, model) = (format!("call_{serial}"), &request.body["model"]);
    let (text, call) = parts(reply)?;
    if request.path.ends_with("/responses") {
        let item = match call {
            Some((name, input)) => {
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
            }
            None => {
                json!({"type": "message", "role": "assistant", "id": id, "content": [{"type": "output_text", "text": text}]})
            }
        };
        let usage = json!({"input_tokens": 100, "output_tokens": 50, "total_tokens": 150});
        Some(vec![
            json!({"type": "response.created", "response": {"id": id}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": id, "model": model, "usage": usage}}),
        ])
    } else if request.path.ends_with("/chat/completions") {
        let (delta, reason) = chat_message(&id, text, call);
        let chunk = |choice: Value| json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]});
        let mut last = chunk(json!({"index": 0, "delta": {}, "finish_reason": reason}));
        last["usage"] = chat_usage();
        Some(vec![
            chunk(json!({"index": 0, "delta": delta, "finish_reason": null})),
            last,
        ])
    } else {
        request.path.contains(":streamGenerateContent").then(|| {
            let part = call.map_or(json!({"text": text}), |(name, args)| json!({"functionCall": {"name": name, "args": args}}));
            let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 50, "totalTokenCount": 150});
            vec![
                json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}),
                json!({"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}], "usageMetadata": usage}),
            ]
        })
    }
}
