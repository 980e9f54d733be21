//! `gemini -o stream-json`, and the sessions under `~/.gemini/tmp`.
//!
//! Only the session has what the model saw of a tool's result, and only the events have the ending.
//! So the events may be followed by the session, and each then gives its part.

use std::collections::HashMap;

use serde_json::Value;

use super::{Transcript, count, items, kind, text};
use crate::Ending;

pub(super) fn read(events: &[Value]) -> Option<Transcript> {
    let (first, mut run) = (events.first()?, Transcript::default());
    let is_session =
        |event: &Value| event["sessionId"].is_string() && event["projectHash"].is_string();
    let is_events = kind(first) == "init" && first["session_id"].is_string();
    if !is_session(first) && !is_events {
        return None;
    }
    // A record is written again each time that it changes. An older session is one object.
    let records = events
        .iter()
        .chain(items(&first["messages"]))
        .filter(|it| kind(it) == "gemini");
    let (mut replies, mut places) = (Vec::new(), HashMap::new());
    for record in records {
        let place = *places.entry(text(&record["id"])).or_insert(replies.len());
        match replies.get_mut(place) {
            Some(earlier) => *earlier = record,
            None => replies.push(record),
        }
    }
    replies.iter().for_each(|record| reply(&mut run, record));
    let mut complaint = &Value::Null;
    for event in events {
        match kind(event) {
            "init" => run.init.model = text(&event["model"]),
            "error" => complaint = event.get("message").unwrap_or(complaint),
            "result" => result(&mut run, event, complaint),
            _ if !replies.is_empty() => {}
            "message" if event["role"] == "assistant" => run.said += &text(&event["content"]),
            "tool_use" => run.call_of(&event["tool_id"], &event["tool_name"], &event["parameters"]),
            "tool_result" => run.result(
                &event["tool_id"],
                &event["output"],
                event["status"] != "success",
            ),
            _ => {}
        }
    }
    Some(run)
}

fn reply(run: &mut Transcript, record: &Value) {
    let tokens = &record["tokens"];
    let output = count(&tokens["output"]).saturating_add(count(&tokens["thoughts"]));
    run.spend(count(&tokens["input"]), count(&tokens["cached"]), output);
    (run.init.model, run.said) = (text(&record["model"]), text(&record["content"]));
    run.answer();
    for call in items(&record["toolCalls"]) {
        run.call_of(&call["id"], &call["name"], &call["args"]);
        let response = &call["result"][0]["functionResponse"]["response"];
        if let Some(output) = response.get("output").or(response.get("error")) {
            let has_failed =
                call["name"] == "run_shell_command" && text(output).contains("\nExit Code: ");
            run.result(
                &call["id"],
                output,
                call["status"] != "success" || has_failed,
            );
        }
    }
}

fn result(run: &mut Transcript, event: &Value, complaint: &Value) {
    let stats = &event["stats"];
    let input = count(&stats["input_tokens"]);
    run.usage = suite::Usage::default();
    run.spend(
        input,
        count(&stats["cached"]),
        count(&stats["total_tokens"]).saturating_sub(input),
    );
    match &event["error"] {
        _ if event["status"] == "success" => run.answer(),
        error if kind(error) == "FatalTurnLimitedError" => run.ending = Some(Ending::MaxTurns),
        error => run.fail(error.get("message").unwrap_or(complaint)),
    }
}
