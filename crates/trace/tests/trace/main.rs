//! The trace parser, on written, damaged and recorded traces.

mod attribution;
mod endings;
mod programs;
mod reading;
mod samples;
mod shell;

use serde_json::{Value, json};
use trace::Trace;

fn parse(events: &[Value]) -> Trace {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    trace::parse(lines.as_bytes())
}

fn init() -> Value {
    json!({"type": "system", "subtype": "init", "model": "claude-sonnet-4-6"})
}

fn reply(id: &str, block: Value) -> Value {
    let usage = json!({"input_tokens": 1000, "output_tokens": 1, "cache_read_input_tokens": null});
    let message =
        json!({"id": id, "model": "claude-sonnet-4-6", "content": [block], "usage": usage});
    json!({"type": "assistant", "message": message, "parent_tool_use_id": null})
}

fn says(id: &str, text: &str) -> Value {
    reply(id, json!({"type": "text", "text": text}))
}

fn uses(id: &str, tool: &str, input: Value) -> Value {
    reply(
        id,
        json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
    )
}

fn gets(id: &str, content: Value) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": id, "content": content});
    json!({"type": "user", "message": {"content": [block]}})
}

fn answer(text: &str) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": false, "result": text})
}

fn with(mut event: Value, fields: Value) -> Value {
    for (name, value) in fields.as_object().unwrap() {
        event[name] = value.clone();
    }
    event
}
