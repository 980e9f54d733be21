//! The `claude` agent: the real Claude Code CLI, headless, with the arm's instructions in the roles
//! that they have for the user, and nothing from the user's home.

mod project;

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use suite::prices::family;
use suite::{AgentSpec, Artifacts, Kind, Provider, Reads, Role, Scope, Status, Suite};
use trace::Trace;

use super::package::Package;
use super::servers::Servers;
use super::{Agent, Harness};
use crate::agent::{AgentOutput, Interruption, Question, RunLimits, Task};
use crate::ending::describe;
use crate::model::{Account, Forwarder, ModelCalls};
use crate::parity::{self, Identity};
use crate::process::{Cancel, Cut, Output};
use crate::sandbox::{HOME, Launch, Locator, Network, Program, RunDir, TEMPORARY, WORK};

use project::{as_plain_text, prompt_of, shut_in};

const PACKAGE: Package = Package {
    program: "claude",
    title: "Claude Code",
    name: "@anthropic-ai/claude-code",
    tested: "2.1.358",
};

const FLAGS: &str = "-p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --permission-mode default";

/// The part of those that keeps the working folder's instructions out, and what lets them in.
const HOME_ALONE: &str = "--setting-sources user --strict-mcp-config";
const WITH_PROJECT: &str = "--setting-sources user,project,local";

const READS: Reads = Reads {
    memory: &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
    fallback: &["AGENTS.md"],
    nested: true,
    without_imports: &[],
    shelves: &[".claude/"],
    settings: "",
    takes_plugins: true,
    needs_description: false,
};

/// Each is set to 1. They keep out bundled skills, memory, git history and any other model, skip the
/// checks that go straight to Anthropic, and have an overload waited out.
const SWITCHES: [&str; 14] = [
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",
    "CLAUDE_CODE_RETRY_WATCHDOG",
    "CLAUDE_CODE_SKIP_FAST_MODE_NETWORK_ERRORS",
    "CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS",
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_NO_MODEL_FALLBACK",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
];

const READING_TOOLS: [&str; 5] = ["Bash", "Read", "Grep", "Glob", "Skill"];
const EDITING_TOOLS: [&str; 2] = ["Edit", "Write"];
const CONFIG: &str = ".claude";
const ASK_SYSTEM_PROMPT: &str =
    "Do what the user's message asks, and answer in the form that it names.";

const ANTHROPIC: Provider = Provider {
    base_url: "https://api.anthropic.com",
    url_variable: "ANTHROPIC_BASE_URL",
    credentials: &[
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_API_KEY",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    key_variable: "ANTHROPIC_API_KEY",
    subscription: Some(("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat")),
    headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
    paths: &["/v1/messages", "/v1/messages/count_tokens"],
    remedy: "no credential for Claude: export ANTHROPIC_API_KEY, or for a subscription run `claude setup-token` and export the token as CLAUDE_CODE_OAUTH_TOKEN. Your `claude` login is not used, because runs never see your home",
};

pub(super) struct ClaudeCode;

impl Harness for ClaudeCode {
    fn kind(&self) -> Kind {
        Kind {
            provider: Some(&ANTHROPIC),
            reads: Some(&READS),
            ..Kind::agent("claude")
        }
    }

    fn open(&self, spec: &AgentSpec, suite: &Suite) -> Result<Box<dyn Agent>> {
        Ok(Box::new(Claude::new(spec, suite)?))
    }

    fn identify(&self, spec: &AgentSpec, suite: &Suite, identity: &mut Identity) {
        let model = model(spec);
        identity.add_settings(spec, &model);
        identity.add(
            "flags",
            (spec.command.get(1..).unwrap_or_default(), FLAGS, SWITCHES),
        );
        identity.add_if_known(
            "Claude Code's version",
            Claude::new(spec, suite).ok().map(|it| it.version),
        );
        if model.is_none_or(|model| !model.contains("claude-")) {
            let account = Account::of(spec);
            identity.add_if_known(
                "the kind of credential, which picks the model",
                account.as_ref().and_then(Account::expected_in),
            );
        }
    }
}

struct Claude {
    spec: AgentSpec,
    /// With the paths that its MCP servers need.
    program: Program,
    servers: Servers,
    version: String,
    scope: Scope,
    /// The working instructions have a subagent, so every arm gets the tool that starts one.
    has_subagents: bool,
    /// Some case has a workspace, which may have skills of its own.
    has_workspaces: bool,
}

/// One start of the CLI.
struct Invocation {
    program: Program,
    /// It loads the instructions, settings and MCP servers of the working folder.
    with_project: bool,
}

impl Claude {
    fn new(spec: &AgentSpec, suite: &Suite) -> Result<Self> {
        let mut program = PACKAGE.find(spec, suite)?;
        let version = PACKAGE.stated_version(&program)?;
        let servers = Servers::new(spec, suite, &mut program)?;
        super::bring_helpers(&mut program, &suite.artifacts, &Locator::of(suite));
        Ok(Self {
            spec: spec.clone(),
            program,
            servers,
            version,
            scope: suite.layout.scope(),
            has_subagents: suite
                .artifacts
                .components()
                .iter()
                .any(|it| it.role == Role::Subagent),
            has_workspaces: suite.cases.iter().any(|case| case.workspace.is_some()),
        })
    }

    /// Stages the instructions, and gives the command line that offers the tools.
    fn stage(&self, task: &Task) -> Result<Invocation> {
        let (dir, case, artifacts) = (task.dir()?, task.case, task.artifacts);
        let may_edit = case.format.is_none() || crate::workspace::is_used_by(case);
        let config = dir.host(HOME).join(CONFIG);
        crate::staging::personal(artifacts, self.scope).write_to(&config)?;
        let mut program = self.program.clone();
        match (self.scope, artifacts.files().keys().next()) {
            (Scope::Plugin, Some(_)) => program
                .argv
                .extend(["--plugin-dir".into(), dir.stage(artifacts)?.into()]),
            (Scope::Prompt, Some(name)) => program.argv.extend([
                "--append-system-prompt-file".into(),
                dir.stage(artifacts)?.join(name).into(),
            ]),
            (Scope::Personal, _) if !config.join(Artifacts::GLOBAL).exists() => {
                if let Some(text) = super::personal_memory(artifacts, self.scope) {
                    fs_err::write(config.join(Artifacts::GLOBAL), text)?;
                }
            }
            _ => {}
        }
        let has_subagents = self.has_subagents || dir.in_work(".claude/agents").is_some();
        let servers = self.servers.for_task(task, &mut program)?;
        let usual = READING_TOOLS
            .iter()
            .chain(EDITING_TOOLS.iter().filter(|_| may_edit))
            .chain(has_subagents.then_some(&"Agent"));
        let mut allowed = self
            .spec
            .tools
            .clone()
            .unwrap_or_else(|| usual.map(ToString::to_string).collect());
        // `Bash(git *)` approves some uses of the tool that is named `Bash`.
        let offered: Vec<_> = allowed
            .iter()
            .filter_map(|rule| rule.split('(').next())
            .collect();
        let offered = offered.join(",");
        allowed.extend(servers.keys().map(|name| format!("mcp__{name}")));
        let servers = json!({"mcpServers": servers}).to_string();
        let program = program.with_arguments([
            "--tools",
            &offered,
            "--allowedTools",
            &allowed.join(","),
            "--mcp-config",
            &servers,
        ]);
        let with_project =
            matches!(self.scope, Scope::Project | Scope::Plugin) || case.workspace.is_some();
        Ok(Invocation {
            program,
            with_project,
        })
    }

    fn call(
        &self,
        dir: &RunDir,
        start: Invocation,
        prompt: &str,
        limits: RunLimits,
        cancel: &Cancel,
        calls: &Arc<ModelCalls>,
    ) -> Result<AgentOutput> {
        let output = self.launch(dir, start, prompt, limits, cancel, calls)?;
        let trace = trace::parse(&output.stdout);
        let fault = if let stop @ Some(_) = calls.money_fault() {
            stop
        } else if trace.is_stream && trace.ended {
            calls
                .fault(false)
                .filter(|_| trace.status == Status::Failed)
        } else if trace.init.is_none() && output.cut.is_none() {
            Some(Interruption::LastingOutage(format!(
                "Claude Code did not start; {}",
                describe(&output)
            )))
        } else if output.cut == Some(Cut::Idle) {
            Some(Interruption::Outage(
                "Claude Code fell silent while no tool was running".to_owned(),
            ))
        } else {
            calls
                .fault(false)
                .or(Some(Interruption::Crash(describe(&output))))
        };
        Ok(AgentOutput {
            output: output.stdout,
            cut: output.cut,
            fault,
        })
    }

    fn launch(
        &self,
        dir: &RunDir,
        start: Invocation,
        prompt: &str,
        limits: RunLimits,
        cancel: &Cancel,
        calls: &Arc<ModelCalls>,
    ) -> Result<Output> {
        let mut settings = self.spec.settings.clone();
        // These two stay when the bundled skills are switched off.
        if let Some(overrides) = settings
            .entry("skillOverrides".to_owned())
            .or_insert(json!({}))
            .as_object_mut()
        {
            overrides.extend(
                ["doctor", "plugin-authoring"].map(|skill| (skill.to_owned(), json!("off"))),
            );
        }
        settings
            .entry("skipWebFetchPreflight".to_owned())
            .or_insert(json!(true));
        let hooks = settings.entry("hooks".to_owned()).or_insert(json!({}));
        let asked = hooks
            .as_object_mut()
            .map(|it| it.entry("PermissionRequest").or_insert(json!([])));
        if let Some(Value::Array(asked)) = asked {
            asked.extend(self.approval_of_edits());
        }
        let forwarder = Forwarder::new(calls)?;
        if start.with_project {
            shut_in(&mut settings, dir, forwarder.as_deref());
        }
        let flags = match start.with_project {
            true => FLAGS.replace(HOME_ALONE, WITH_PROJECT),
            false => FLAGS.to_owned(),
        };
        let options = [
            ("--model", model(&self.spec)),
            ("--max-turns", Some(limits.turns.to_string())),
            ("--settings", Some(serde_json::to_string(&settings)?)),
        ];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some([name.to_owned(), value?]))
            .flatten();
        let program = start
            .program
            .with_arguments(flags.split(' '))
            .with_arguments(options);

        // The run's own limits and the forwarder decide how long a tool or an answer may take.
        let longest = i32::MAX.to_string();
        let tool_time = limits.time.as_millis().min(i32::MAX as u128).to_string();
        let tuning = [
            ("API_TIMEOUT_MS", &*longest),
            ("API_FORCE_IDLE_TIMEOUT", "0"),
            ("BASH_DEFAULT_TIMEOUT_MS", &tool_time),
            ("BASH_MAX_TIMEOUT_MS", &tool_time),
            ("CLAUDE_CODE_MAX_RETRIES", "15"),
            ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "0"),
        ];
        let variables = SWITCHES.map(|name| (name, "1")).into_iter().chain(tuning);
        let mut env: Vec<(String, OsString)> = variables
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        env.push((
            "CLAUDE_CONFIG_DIR".to_owned(),
            dir.inside(HOME).join(CONFIG).into(),
        ));
        if !dir.sandbox.has_namespaces() {
            // It would use /tmp, which is then not the run's own.
            env.push((
                "CLAUDE_CODE_TMPDIR".to_owned(),
                dir.inside(TEMPORARY).into(),
            ));
        }
        dir.run(Launch {
            program: &program,
            env,
            stdin: prompt.as_bytes(),
            network: Network::Agent(forwarder),
            watch: limits.watch(cancel, calls),
        })
    }

    /// Even with an editing tool allowed, the CLI asks before it writes to `.vscode/` or `.npmrc`.
    /// This hook says yes, as the user would.
    fn approval_of_edits(&self) -> Option<Value> {
        let is_allowed = |tool: &&str| {
            self.spec
                .tools
                .as_ref()
                .is_none_or(|all| all.iter().any(|it| it == tool))
        };
        let tools = Vec::from_iter(EDITING_TOOLS.into_iter().filter(is_allowed));
        let yes = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
        let hook = json!({"type": "command", "command": format!("echo '{yes}'")});
        (!tools.is_empty()).then(|| json!({"matcher": tools.join("|"), "hooks": [hook]}))
    }
}

impl Agent for Claude {
    fn describe(&self) -> String {
        PACKAGE.describe(&self.version)
    }

    fn run(&self, task: &Task) -> Result<AgentOutput> {
        self.call(
            task.dir()?,
            self.stage(task)?,
            &prompt_of(task)?,
            task.limits,
            task.cancel,
            task.calls,
        )
    }

    fn ask(&self, question: &Question) -> Result<AgentOutput> {
        let program =
            self.program
                .with_arguments(["--tools", "", "--system-prompt", ASK_SYSTEM_PROMPT]);
        self.call(
            question.dir,
            Invocation {
                program,
                with_project: false,
            },
            &as_plain_text(question.input),
            question.limits,
            &Cancel::default(),
            question.calls,
        )
    }

    fn preflight(&self, task: &Task) -> Result<Option<String>> {
        let dir = task.dir()?;
        let output = self.launch(
            dir,
            self.stage(task)?,
            "/context",
            task.limits,
            task.cancel,
            task.calls,
        )?;
        let trace = trace::parse(&output.stdout);
        let init = trace.init.as_ref().with_context(|| {
            format!(
                "Claude Code does not start in the sandbox; {}",
                describe(&output)
            )
        })?;
        if let Some(breach) = parity::breach(&trace).or_else(|| self.breach(&trace, task.artifacts))
        {
            bail!("every run would be void: {breach}");
        }
        let events = output
            .stdout
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok());
        let memory: Vec<_> = events
            .filter_map(|event| event["context_usage"]["memory_files"].as_array().cloned())
            .flatten()
            .collect();
        let own = [dir.inside(WORK), dir.inside(HOME).join(CONFIG)];
        let mut names = Vec::new();
        for path in memory.iter().filter_map(|file| file["path"].as_str()) {
            let inner = own
                .iter()
                .find_map(|it| std::path::Path::new(path).strip_prefix(it).ok());
            let inner = inner.with_context(|| format!("Claude Code also loads {path}, in every arm; move its text into the instructions"))?;
            names.push(inner.display().to_string());
        }
        Ok(Some(format!(
            "{} starts with {} memory file(s) [{}], {} skill(s) and {} MCP server(s)",
            init.model,
            names.len(),
            names.join(", "),
            init.skills.len(),
            init.mcp_servers.len()
        )))
    }

    fn breach(&self, trace: &Trace, artifacts: &Artifacts) -> Option<String> {
        let init = trace.init.as_ref()?;
        if init.version != self.version {
            return Some(format!(
                "Claude Code changed from {} to {}",
                self.version, init.version
            ));
        }
        if let Some(skill) = init
            .skills
            .iter()
            .find(|skill| !self.has_workspaces && artifacts.named(skill).is_none())
        {
            return Some(format!(
                "the skill `{skill}` was offered, and it is not among the instructions under test"
            ));
        }
        // The CLI passes over a tool that it does not know in silence.
        let named = self
            .spec
            .tools
            .iter()
            .flatten()
            .filter_map(|rule| rule.split('(').next());
        let is_offered = |tool: &str| {
            init.tools
                .iter()
                .any(|known| known == tool || (tool, known.as_str()) == ("Agent", "Task"))
        };
        if let Some(tool) = named
            .into_iter()
            .find(|tool| !tool.starts_with("mcp__") && !is_offered(tool))
        {
            return Some(format!("Claude Code has no tool `{tool}`; correct `tools`"));
        }
        // A command or a skill may name a model of its own.
        if artifacts
            .listed()
            .values()
            .any(|it| it.role != Role::Subagent && artifacts.field(&it.file, "model").is_some())
        {
            return None;
        }
        let other = trace
            .models
            .iter()
            .find(|model| !is_same_model(&init.model, model))?;
        Some(format!("{other} answered in place of {}", init.model))
    }
}

/// The model to ask for; with none, the CLI picks one by the kind of credential.
fn model(spec: &AgentSpec) -> Option<String> {
    spec.model
        .clone()
        .or_else(|| crate::http::variable("ANTHROPIC_MODEL"))
}

/// An alias is answered under its dated name, and a gateway may answer under a name of its own.
fn is_same_model(asked: &str, answered: &str) -> bool {
    !answered.starts_with("claude-")
        || family(asked).trim_end_matches("-0") == family(answered).trim_end_matches("-0")
}

#[cfg(test)]
mod tests {
    use super::is_same_model;

    #[test]
    fn a_dated_name_is_the_same_model_and_a_sibling_is_not() {
        assert!(is_same_model(
            "claude-haiku-4-5",
            "claude-haiku-4-5-20251001"
        ));
        assert!(is_same_model("claude-opus-5-6[1m]", "claude-opus-5-6"));
        assert!(!is_same_model("claude-opus-5-6", "claude-opus-5"));
    }
}
