//! `codex exec --json`, and the rollouts under `~/.codex/sessions`.

use serde_json::{Value, json};

use super::{Transcript, count, is_failure, items, kind, text};

pub(super) fn read(events: &[Value]) -> Option<Transcript> {
    let first = events.first()?;
    if kind(first) != "thread.started"
        && !(kind(first) == "session_meta" && first["payload"].is_object())
    {
        return None;
    }
    let mut run = Transcript::default();
    for event in events {
        let saved = &event["payload"];
        match (kind(event), kind(saved)) {
            ("session_meta", _) => {
                (run.init.cwd, run.init.version) =
                    (text(&saved["cwd"]), text(&saved["cli_version"]))
            }
            ("turn_context", _) => run.init.model = text(&saved["model"]),
            ("item.started", _) => item(&mut run, &event["item"], false),
            ("item.completed", _) => item(&mut run, &event["item"], true),
            (_, "item_completed") => item(&mut run, &saved["item"], true),
            ("token_usage_record", _) => spend(&mut run, &saved["usage"]),
            ("turn.completed", _) => {
                spend(&mut run, &event["usage"]);
                run.answer();
            }
            (_, "task_started") => run.ending = None,
            (_, "task_complete") if saved["error"].is_object() => {
                run.fail(&saved["error"]["message"])
            }
            (_, "task_complete") => {
                run.said = text(&saved["last_agent_message"]);
                run.answer();
            }
            // A plain `error` event also precedes a retry that succeeds.
            ("turn.failed", _) => run.fail(&event["error"]["message"]),
            _ => {}
        }
    }
    Some(run)
}

fn spend(run: &mut Transcript, usage: &Value) {
    let [input, cached, output] =
        ["input_tokens", "cached_input_tokens", "output_tokens"].map(|it| count(&usage[it]));
    run.spend(input, cached, output);
}

fn item(run: &mut Transcript, item: &Value, is_done: bool) {
    let (tool, input, output) = match kind(item).replace('_', "").to_lowercase().as_str() {
        "agentmessage" => return run.said = text(item.get("text").unwrap_or(&item["content"])),
        "commandexecution" => (
            "Bash".to_owned(),
            json!({"command": script(&item["command"])}),
            &item["aggregated_output"],
        ),
        "filechange" => (
            "Edit".to_owned(),
            json!({"changes": item["changes"]}),
            &item["stdout"],
        ),
        "mcptoolcall" => {
            let tool = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
            (
                tool,
                item["arguments"].clone(),
                item["result"].get("content").unwrap_or(&item["error"]),
            )
        }
        _ => return,
    };
    run.call(&item["id"], &tool, input);
    if is_done {
        run.result(
            &item["id"],
            output,
            is_failure(&item["exit_code"]) || item["status"] == "failed",
        );
    }
}

/// The model's own command, out of the `bash -lc` that Codex puts around it.
fn script(command: &Value) -> String {
    let words = match command {
        Value::String(line) => shlex::split(line).unwrap_or_default(),
        words => items(words).iter().map(text).collect(),
    };
    match &words[..] {
        [_, option, script] if option == "-lc" || option == "-c" => script.clone(),
        _ => command
            .as_str()
            .map_or_else(|| words.join(" "), str::to_owned),
    }
}
