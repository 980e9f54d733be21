//! A scripted answer or tool call as OpenAI's two APIs and Gemini's stream it.

use serde_json::{Value, json};

use crate::{Reply, Request};

/// The reply's events, if the request is for one of these APIs.
pub(crate) fn events(reply: &Reply, request: &Request, serial: usize) -> Option<Vec<Value>> {
    let (id, model) = (format!("call_{serial}"), &request.body["model"]);
    let (text, call) = match reply {
        Reply::Text(text) => (text.as_str(), None),
        Reply::Tool(name, input) => ("", Some((name, input))),
        _ => return None,
    };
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
        let (delta, reason) = match call {
            Some((name, input)) => {
                let function = json!({"name": name, "arguments": input.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                (
                    json!({"role": "assistant", "tool_calls": [call]}),
                    "tool_calls",
                )
            }
            None => (json!({"role": "assistant", "content": text}), "stop"),
        };
        let chunk = |choice: Value| json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]});
        let mut last = chunk(json!({"index": 0, "delta": {}, "finish_reason": reason}));
        last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150});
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
