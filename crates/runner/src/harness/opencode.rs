//! The `opencode` agent: OpenCode, on any server with OpenAI's Chat Completions.

use serde_json::{Value, json};
use suite::Reads;

use super::cli::{Api, Cli, Setting, Start, merged, words};
use super::package::Package;
use crate::parity::server_command;

pub(super) const OPENCODE: Cli = Cli {
    package: Package {
        program: "opencode",
        title: "OpenCode",
        name: "opencode-ai",
        tested: "1.19.5",
    },
    api: Api::ChatCompletions,
    usual_model: None,
    reads: &Reads {
        memory: &["AGENTS.md"],
        fallback: &["CLAUDE.md"],
        nested: true,
        without_imports: &[],
        shelves: &[".agents/", ".claude/skills", ".opencode/"],
        settings: "opencode.json",
        takes_plugins: false,
        needs_description: true,
    },
    follows_imports: false,
    memory: ".config/opencode/AGENTS.md",
    needs: &[("rg", "ripgrep")],
    sessions: None,
    is_quiet: true,
    unpacks: false,
    amend_settings: None,
    start,
};

const SWITCHES: [&str; 5] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_SHARE",
];

fn start(setting: &Setting) -> Start {
    let servers = setting.servers.iter().map(|(name, server)| {
        let or_empty = |field: &str| server.get(field).cloned().unwrap_or(json!({}));
        (
            name,
            match server_command(server) {
                Some(command) => {
                    json!({"type": "local", "command": command, "environment": or_empty("env")})
                }
                None => {
                    json!({"type": "remote", "url": server["url"], "headers": or_empty("headers")})
                }
            },
        )
    });
    let own = json!({
        "snapshot": false,
        "permission": {"skill": {"customize-opencode": "deny"}},
        "mcp": Value::from_iter(servers),
    });
    // What comes in the variable outranks the project's own configuration.
    let model = setting.model.unwrap_or_default();
    let fixed = json!({
        "enabled_providers": ["siftloop"],
        "disabled_providers": [],
        "provider": {"siftloop": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": setting.url, "apiKey": setting.key.1},
            "models": {model: {}},
        }},
    });
    // Without a title it asks the model for one.
    let mut arguments = words("run --format json --auto --pure --title siftloop --model");
    arguments.push(format!("siftloop/{model}"));
    let mut input = setting.prompt.to_owned();
    if let Some(invoked) = &setting.invoked {
        arguments.push(format!("--command={}", invoked.name.replace(':', "/")));
        invoked.arguments.trim_start().clone_into(&mut input);
    }
    let switches = SWITCHES.map(|name| (name, "1".to_owned()));
    Start {
        arguments,
        env: [
            &switches[..],
            &[("OPENCODE_CONFIG_CONTENT", fixed.to_string())],
        ]
        .concat(),
        files: vec![(
            ".config/opencode/opencode.json",
            merged(own, setting.settings.clone()).to_string(),
        )],
        input,
    }
}
