//! The `gemini` agent: Google's Gemini CLI.

use std::sync::LazyLock;

use regex::Regex;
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
    amend_settings: Some(with_key_login),
    start,
};

const KEY_LOGIN: &str = "gemini-api-key";

/// Only system settings outrank a project's, and Gemini reads them only from a file that root owns.
/// The text is edited in place, since it may hold comments.
fn with_key_login(settings: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("selectedType"\s*:\s*")[^"]*"#).expect("the pattern is valid")
    });
    LOGIN
        .replace_all(settings, format!("${{1}}{KEY_LOGIN}"))
        .into_owned()
}

fn start(setting: &Setting) -> Start {
    let expanded = setting.invoked.as_ref().and_then(|it| it.expanded.clone());
    let fixed = json!({
        "security": {"auth": {"selectedType": KEY_LOGIN}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    let own = json!({
        "skills": {"disabled": ["skill-creator", "antigravity-support"]},
        "mcpServers": setting.servers,
    });
    let own = merged(merged(own, setting.settings.clone()), fixed);
    let mut arguments = words("--output-format stream-json --approval-mode yolo --skip-trust");
    arguments.extend(setting.model.map(|model| format!("--model={model}")));
    Start {
        arguments,
        env: vec![
            ("GOOGLE_GEMINI_BASE_URL", setting.url.to_owned()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".to_owned()),
            ("GEMINI_TELEMETRY_ENABLED", "false".to_owned()),
        ],
        files: vec![(".gemini/settings.json", own.to_string())],
        input: expanded.unwrap_or(setting.prompt.to_owned()),
    }
}
