//! `copilot --output-format json`, and `events.jsonl` under `~/.copilot/session-state`.

use serde_json::{Value, json};

use super::{Transcript, count, is_failure, items, kind, text};

pub(super) fn read(events: &[Value]) -> Option<Transcript> {
    let first = events.first()?;
    let is_own = ["session.", "user.", "assistant."]
        .iter()
        .any(|it| kind(first).starts_with(it));
    if !is_own || !first["data"].is_object() {
        return None;
    }
    let mut run = Transcript::default();
    for event in events {
        let data = &event["data"];
        let is_main = data["parentToolCallId"].is_null();
        match kind(event) {
            "session.start" => {
                (run.init.cwd, run.init.version) =
                    (text(&data["context"]["cwd"]), text(&data["copilotVersion"]))
            }
            "assistant.message" if is_main => {
                (run.init.model, run.said) = (text(&data["model"]), text(&data["content"]));
                run.ending = None;
                if items(&data["toolRequests"]).is_empty() {
                    run.answer();
                }
            }
            "tool.execution_start" => {
                run.call_of(&data["toolCallId"], &data["toolName"], &data["arguments"])
            }
            "tool.execution_complete" => {
                let output = data["result"]
                    .get("content")
                    .unwrap_or(&data["error"]["message"]);
                let is_error =
                    data["success"] == false || is_failure(&data["shellExecution"]["exitCode"]);
                run.result(&data["toolCallId"], output, is_error);
            }
            "skill.invoked" if data["trigger"] != "agent-invoked" => {
                run.call(&event["id"], "Skill", json!({"skill": data["name"]}));
                run.result(&event["id"], &data["content"], false);
            }
            "session.usage_record" => {
                let [input, cached, output] = ["inputTokens", "cacheReadTokens", "outputTokens"]
                    .map(|it| count(&data["usage"][it]));
                run.spend(input, cached, output);
            }
            "session.error" => run.fail(&data["message"]),
            _ => {}
        }
    }
    Some(run)
}
