//! The `gemini` agent: Google's Gemini CLI.

use serde_json::json;
use suite::Reads;

use super::cli::{Api, Cli, Setting, Start, merged, words};
use super::package::Package;

pub(super) const GEMINI: Cli = Cli {
    package: Package {
        program: "gemini",
        title: "Gemini CLI",
        name: "@google/gemini-cli",
        tested: "0.72.0",
    },
    api: Api::Gemini,
    usual_model: Some("gemini-2.5-pro"),
    reads: &Reads {
        memory: &["GEMINI.md"],
        fallback: &[],
        nested: true,
        without_imports: &[],
        shelves: &[".agents/", ".gemini/"],
        settings: ".gemini/settings.json",
        takes_plugins: false,
        needs_description: true,
    },
    follows_imports: true,
    memory: ".gemini/GEMINI.md",
    needs: &[],
    sessions: Some(".gemini/tmp"),
    is_quiet: false,
    unpacks: false,
    start,
};

const FIXED: &str = ".gemini/system-settings.json";

fn start(setting: &Setting) -> Start {
    let expanded = setting.invoked.as_ref().and_then(|it| it.expanded.clone());
    // The system's settings outrank the project's.
    let fixed = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    let own = json!({
        "skills": {"disabled": ["skill-creator", "antigravity-support"]},
        "mcpServers": setting.servers,
    });
    let own = merged(merged(own, setting.settings.clone()), fixed.clone());
    let mut arguments = words("--output-format stream-json --approval-mode yolo --skip-trust");
    arguments.extend(setting.model.map(|model| format!("--model={model}")));
    Start {
        arguments,
        env: vec![
            ("GOOGLE_GEMINI_BASE_URL", setting.url.to_owned()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".to_owned()),
            (
                "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
                setting.home.join(FIXED).display().to_string(),
            ),
        ],
        files: vec![
            (".gemini/settings.json", own.to_string()),
            (FIXED, fixed.to_string()),
        ],
        input: expanded.unwrap_or(setting.prompt.to_owned()),
    }
}
