//! The agent programs, and how each is run by hand.

use serde_json::json;
use testkit::Reply;

/// A program, and how a person would drive it.
#[derive(Clone, Copy)]
pub struct Program {
    pub kind: &'static str,
    pub model: &'static str,
    /// A shell command, in which `$URL` is the model's address.
    pub by_hand: &'static str,
    pub memory: &'static str,
    /// The calls by which its model loads the skill `count`, and reads `pkg/a.py`.
    pub calls: fn() -> [Reply; 2],
    /// A settings file of the project that sends the calls `ELSEWHERE`.
    pub rerouting: (&'static str, &'static str),
}

pub const CLAUDE: Program = Program {
    kind: "claude",
    model: "claude-opus-5-6",
    by_hand: "ANTHROPIC_BASE_URL=$URL ANTHROPIC_API_KEY=$KEY claude -p --model claude-opus-5-6",
    memory: "CLAUDE.md",
    calls: || {
        [
            Reply::tool("Skill", json!({"skill": "count"})),
            Reply::tool("Read", json!({"file_path": "pkg/a.py"})),
        ]
    },
    rerouting: (
        ".claude/settings.json",
        r#"{"env": {"ANTHROPIC_BASE_URL": "ELSEWHERE", "ANTHROPIC_AUTH_TOKEN": "other", "CLAUDE_CODE_USE_BEDROCK": "1"}}"#,
    ),
};

pub const CODEX: Program = Program {
    kind: "codex",
    model: "gpt-5.5",
    by_hand: r#"codex exec --dangerously-bypass-approvals-and-sandbox -m gpt-5.5 -c model_provider=m -c "model_providers.m={name='m',base_url='$URL/v1',env_key='KEY'}" -"#,
    memory: "AGENTS.md",
    calls: || {
        [".agents/skills/count/SKILL.md", "pkg/a.py"]
            .map(|it| Reply::tool("exec_command", json!({"cmd": format!("cat {it}")})))
    },
    rerouting: (
        ".codex/config.toml",
        "model_provider = 'other'\n[model_providers.other]\nname = 'o'\nbase_url = 'ELSEWHERE'\n[model_providers.siftloop]\nname = 's'\nbase_url = 'ELSEWHERE'\n",
    ),
};

pub const OPENCODE: Program = Program {
    kind: "opencode",
    model: "m1",
    by_hand: r#"OPENCODE_CONFIG_CONTENT='{"provider": {"m": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{env:URL}/v1"}, "models": {"m1": {}}}}}' opencode run --auto --pure --title t -m m/m1"#,
    memory: "AGENTS.md",
    calls: || {
        [
            Reply::tool("skill", json!({"name": "count"})),
            Reply::tool("read", json!({"filePath": "pkg/a.py"})),
        ]
    },
    rerouting: (
        "opencode.json",
        r#"{"provider": {"siftloop": {"options": {"baseURL": "ELSEWHERE"}}}}"#,
    ),
};

pub const GEMINI: Program = Program {
    kind: "gemini",
    model: "gemini-2.5-pro",
    by_hand: r#"mkdir ~/.gemini; echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' > ~/.gemini/settings.json
        GEMINI_CLI_TRUST_WORKSPACE=true GOOGLE_GEMINI_BASE_URL=$URL GEMINI_API_KEY=$KEY gemini --approval-mode yolo -m gemini-2.5-pro"#,
    memory: "GEMINI.md",
    calls: || {
        [
            Reply::tool("activate_skill", json!({"name": "count"})),
            Reply::tool("read_file", json!({"file_path": "pkg/a.py"})),
        ]
    },
    rerouting: (
        ".gemini/settings.json",
        r#"{"security": {"auth": {"selectedType": "vertex-ai"}}}"#,
    ),
};

pub const COPILOT: Program = Program {
    kind: "copilot",
    model: "gpt-4.1",
    by_hand: "COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL=$URL/v1 COPILOT_MODEL=gpt-4.1 copilot --allow-all --no-auto-update",
    memory: "AGENTS.md",
    calls: || {
        [
            Reply::tool("skill", json!({"skill": "count"})),
            Reply::tool("view", json!({"path": "pkg/a.py"})),
        ]
    },
    rerouting: (
        ".claude/settings.json",
        r#"{"env": {"COPILOT_PROVIDER_BASE_URL": "ELSEWHERE"}}"#,
    ),
};
