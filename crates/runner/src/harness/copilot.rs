//! The `copilot` agent: GitHub's Copilot CLI, offline, on any server with OpenAI's Chat Completions.

use serde_json::{Value, json};
use suite::Reads;

use super::cli::{Api, Cli, Setting, Start, merged, words};
use super::package::Package;

pub(super) const COPILOT: Cli = Cli {
    package: Package {
        program: "copilot",
        title: "Copilot CLI",
        name: "@github/copilot",
        tested: "1.0.102",
    },
    api: Api::ChatCompletions,
    usual_model: None,
    reads: &Reads {
        memory: &[
            ".github/copilot-instructions.md",
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
        ],
        fallback: &[],
        nested: true,
        without_imports: &["GEMINI.md"],
        shelves: &[".github/", ".agents/", ".claude/"],
        settings: "",
        takes_plugins: false,
        needs_description: true,
    },
    follows_imports: true,
    memory: ".copilot/copilot-instructions.md",
    needs: &[],
    sessions: None,
    is_quiet: false,
    unpacks: true,
    amend_settings: None,
    start,
};

fn start(setting: &Setting) -> Start {
    let expanded = setting.invoked.as_ref().and_then(|it| it.expanded.clone());
    let servers = setting
        .servers
        .iter()
        .map(|(name, server)| (name, merged(json!({"tools": ["*"]}), server.clone())));
    Start {
        arguments: words("--output-format json --allow-all --no-ask-user --no-auto-update"),
        env: vec![
            ("COPILOT_OFFLINE", "true".to_owned()),
            ("COPILOT_PROVIDER_BASE_URL", setting.url.to_owned()),
            ("COPILOT_PROVIDER_API_KEY", setting.key.1.to_owned()),
            (
                "COPILOT_MODEL",
                setting.model.unwrap_or_default().to_owned(),
            ),
        ],
        files: vec![
            (".copilot/settings.json", setting.settings.to_string()),
            (
                ".copilot/mcp-config.json",
                json!({"mcpServers": Value::from_iter(servers)}).to_string(),
            ),
        ],
        input: expanded.unwrap_or(setting.prompt.to_owned()),
    }
}
