//! `opencode run --format json`, and `opencode export`.

use serde_json::Value;

use super::{Transcript, count, is_failure, items, kind, text};

pub(super) fn read(events: &[Value]) -> Option<Transcript> {
    let (first, mut run) = (events.first()?, Transcript::default());
    if first["sessionID"].is_string() && (first["part"].is_object() || kind(first) == "error") {
        for event in events {
            part(&mut run, &event["part"]);
            error(&mut run, &event["error"]);
        }
        return Some(run);
    }
    let info = &first["info"];
    info["projectID"].as_str()?;
    (run.init.cwd, run.init.version) = (text(&info["directory"]), text(&info["version"]));
    for message in first["messages"]
        .as_array()?
        .iter()
        .filter(|it| it["info"]["role"] == "assistant")
    {
        run.init.model = text(&message["info"]["modelID"]);
        items(&message["parts"])
            .iter()
            .for_each(|it| part(&mut run, it));
        error(&mut run, &message["info"]["error"]);
    }
    Some(run)
}

fn error(run: &mut Transcript, error: &Value) {
    if error.is_object() {
        run.fail(error["data"].get("message").unwrap_or(error));
    }
}

fn part(run: &mut Transcript, part: &Value) {
    match kind(part) {
        "step-start" => (run.ending, run.said) = (None, String::new()),
        "text" => run.said += &text(&part["text"]),
        "tool" => {
            let (id, state) = (&part["callID"], &part["state"]);
            run.call_of(id, &part["tool"], &state["input"]);
            if let Some(output) = state.get("output").or(state.get("error")) {
                run.result(
                    id,
                    output,
                    state["status"] == "error" || is_failure(&state["metadata"]["exit"]),
                );
            }
        }
        "step-finish" => {
            let tokens = &part["tokens"];
            run.usage += suite::Usage {
                input_tokens: count(&tokens["input"]),
                output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
                cache_read_tokens: count(&tokens["cache"]["read"]),
                cache_write_tokens: count(&tokens["cache"]["write"]),
                micro_usd: (part["cost"].as_f64().unwrap_or(0.0) * 1e6).round() as u64,
                wall_ms: 0,
            };
            match part["reason"].as_str() {
                Some("stop" | "length") => run.answer(),
                Some("content-filter") => {
                    run.ending = Some(crate::Ending::Refusal(run.said.clone()))
                }
                _ => {}
            }
        }
        _ => {}
    }
}
