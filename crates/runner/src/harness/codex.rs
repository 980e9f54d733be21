//! The `codex` agent: OpenAI's Codex CLI.

use serde_json::{Value, json};
use suite::Reads;

use super::cli::{Api, Cli, Setting, Start, merged, words};
use super::package::Package;

pub(super) const CODEX: Cli = Cli {
    package: Package {
        program: "codex",
        title: "Codex",
        name: "@openai/codex",
        tested: "0.177.4",
    },
    api: Api::Responses,
    usual_model: Some("gpt-6.3-astra"),
    reads: &Reads {
        memory: &["AGENTS.override.md"],
        fallback: &["AGENTS.md"],
        nested: false,
        without_imports: &[],
        shelves: &[".agents/", ".codex/"],
        settings: ".codex/config.toml",
        takes_plugins: false,
        needs_description: true,
    },
    follows_imports: false,
    memory: ".codex/AGENTS.md",
    needs: &[],
    sessions: None,
    is_quiet: false,
    unpacks: false,
    amend_settings: None,
    start,
};

fn start(setting: &Setting) -> Start {
    // Without these it calls GitHub and ChatGPT, and offers skills of its own.
    let own = json!({
        "check_for_update_on_startup": false,
        "web_search": "disabled",
        "analytics": {"enabled": false},
        "skills": {"bundled": {"enabled": false}},
        "features": {"plugins": false, "apps": false, "unbounded_connection_retries": false},
        "projects": {setting.work.to_string_lossy(): {"trust_level": "trusted"}},
    });
    let servers = setting.servers.iter().map(|(name, server)| {
        let fields = ["command", "args", "env", "url"].map(|it| (it, server[it].clone()));
        (
            name,
            merged(
                Value::from_iter(fields),
                json!({"http_headers": server["headers"], "required": true}),
            ),
        )
    });
    let config = merged(
        merged(own, json!({"mcp_servers": Value::from_iter(servers)})),
        setting.settings.clone(),
    );

    // An argument outranks the project's own configuration.
    let provider = json!({"name": "siftloop", "base_url": setting.url, "env_key": setting.key.0, "wire_api": "responses"});
    let mut arguments = words(
        "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -c model_provider=siftloop -c",
    );
    arguments.push(format!("model_providers.siftloop={}", toml(&provider)));
    arguments.extend(setting.model.map(|model| format!("--model={model}")));
    arguments.push("-".to_owned());
    Start {
        arguments,
        files: vec![(".codex/config.toml", fields(&config).join("\n"))],
        input: (setting.invoked.as_ref()).map_or(setting.prompt.to_owned(), |it| {
            format!("${}{}", it.name, it.arguments)
        }),
        ..Start::default()
    }
}

fn fields(table: &Value) -> Vec<String> {
    let given = table
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, it)| !it.is_null());
    given
        .map(|(name, value)| format!("{} = {}", json!(name), toml(value)))
        .collect()
}

/// TOML writes strings, numbers and truth as JSON does.
fn toml(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{{}}}", fields(value).join(", ")),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(toml)).join(", ")),
        plain => plain.to_string(),
    }
}
