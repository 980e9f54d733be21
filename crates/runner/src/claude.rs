//! The `claude` agent: the real Claude Code CLI, headless, seeing the arm's instructions and no others.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use suite::prices::family;
use suite::{AgentSpec, Artifacts, Status};
use trace::Trace;

use crate::agent::{Agent, Attempt, Fault, RunLimits, Task, forensic_server};
use crate::ending::describe;
use crate::model::{Forwarder, ModelCalls};
use crate::process::{Cancel, Cut, Output};
use crate::sandbox::{HOME, Launch, Network, Program, Station, on_path};

/// Several of the switches below are undocumented, so the tests hold them to this version.
pub(crate) const TESTED_VERSION: &str = "2.1.358";

pub(crate) const FLAGS: &str = "-p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --permission-mode default";

/// Each is set to 1. They keep out bundled skills, memory, git history and any other model, skip the
/// checks that go straight to Anthropic, and have an overload waited out.
pub(crate) const SWITCHES: [&str; 14] = [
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

pub(crate) struct Claude {
    spec: AgentSpec,
    /// With the paths that its MCP servers need.
    program: Program,
    servers: BTreeMap<String, Value>,
    pub version: String,
}

/// The command line of an MCP server that is a local program.
pub(crate) fn server_command(server: &Value) -> Option<Vec<String>> {
    let arguments = Vec::<String>::deserialize(&server["args"]).unwrap_or_default();
    Some([vec![server["command"].as_str()?.to_owned()], arguments].concat())
}

fn set_command(server: &mut Value, program: &Program) {
    let words: Vec<_> = program
        .argv
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    server["command"] = json!(words[0]);
    server["args"] = json!(words[1..]);
}

impl Claude {
    pub fn new(spec: &AgentSpec, root: &Path) -> Result<Self> {
        let command = if spec.command.is_empty() {
            &["claude".to_owned()][..]
        } else {
            &spec.command
        };
        ensure!(
            !spec.command.is_empty() || on_path("claude").is_some(),
            "Claude Code is not on PATH; `npm install -g @anthropic-ai/claude-code@{TESTED_VERSION}` installs it"
        );
        let mut program = Program::resolve(command, root)?;
        let version = version(&program)?;
        let mut servers = spec.mcp_servers.clone();
        for (name, server) in &mut servers {
            let Some(command) = server_command(server) else {
                continue;
            };
            let local = Program::resolve(&command, root)
                .with_context(|| format!("the MCP server `{name}` cannot start"))?;
            set_command(server, &local);
            program.paths.extend(local.paths);
            program.search.extend(local.search);
        }
        Ok(Self {
            spec: spec.clone(),
            program,
            servers,
            version,
        })
    }

    /// One answer, with no tools and no instructions.
    pub fn ask(
        &self,
        station: &Station,
        input: &str,
        limits: RunLimits,
        calls: &Arc<ModelCalls>,
    ) -> Result<Attempt> {
        let program =
            self.program
                .with_arguments(["--tools", "", "--system-prompt", ASK_SYSTEM_PROMPT]);
        self.call(station, program, input, limits, &Cancel::default(), calls)
    }

    /// What the CLI would load for a run. Its calls are all refused, so this is free.
    pub fn preflight(
        &self,
        station: &Station,
        artifacts: &Artifacts,
        limits: RunLimits,
        calls: &Arc<ModelCalls>,
    ) -> Result<Output> {
        calls.finish(&Trace::default(), false)?;
        let program = self.equip(station, artifacts, true, false)?;
        self.launch(
            station,
            program,
            "/context",
            limits,
            &Cancel::default(),
            calls,
        )
    }

    /// Stages the instructions, and gives the command line that offers the tools.
    fn equip(
        &self,
        station: &Station,
        artifacts: &Artifacts,
        may_edit: bool,
        has_evidence: bool,
    ) -> Result<Program> {
        artifacts.write_to(&station.host(HOME).join(CONFIG))?;
        let mut program = self.program.clone();
        let mut servers = self.servers.clone();
        if self.spec.forensic_tools && has_evidence {
            let server = forensic_server(station)?;
            set_command(servers.entry("siftloop".to_owned()).or_default(), &server);
            program.paths.extend(server.paths);
        }
        let usual = READING_TOOLS
            .iter()
            .chain(EDITING_TOOLS.iter().filter(|_| may_edit));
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
        Ok(program.with_arguments([
            "--tools",
            &offered,
            "--allowedTools",
            &allowed.join(","),
            "--mcp-config",
            &servers,
        ]))
    }

    fn call(
        &self,
        station: &Station,
        program: Program,
        prompt: &str,
        limits: RunLimits,
        cancel: &Cancel,
        calls: &Arc<ModelCalls>,
    ) -> Result<Attempt> {
        // The CLI takes a leading slash for a command, and then lists no skills.
        let lead = if prompt.trim_start().starts_with('/') {
            "Task: "
        } else {
            ""
        };
        let output = self.launch(
            station,
            program,
            &format!("{lead}{prompt}"),
            limits,
            cancel,
            calls,
        )?;
        let trace = trace::parse(&output.stdout);
        let fault = if let stop @ Some(Fault::OverBudget | Fault::Overspent) = calls.fault(true) {
            stop
        } else if trace.is_stream && trace.ended {
            calls
                .fault(false)
                .filter(|_| trace.status == Status::Failed)
        } else if trace.init.is_none() && output.cut.is_none() {
            Some(Fault::LastingOutage(format!(
                "Claude Code did not start; {}",
                describe(&output)
            )))
        } else if output.cut == Some(Cut::Idle) {
            Some(Fault::Outage(
                "Claude Code fell silent while no tool was running".to_owned(),
            ))
        } else {
            calls.fault(false).or(Some(Fault::Crash(describe(&output))))
        };
        Ok(Attempt {
            output: output.stdout,
            cut: output.cut,
            fault,
        })
    }

    fn launch(
        &self,
        station: &Station,
        program: Program,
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
        let options = [
            ("--model", model(&self.spec)),
            ("--max-turns", Some(limits.turns.to_string())),
            ("--settings", Some(serde_json::to_string(&settings)?)),
        ];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some([name.to_owned(), value?]))
            .flatten();
        let program = program
            .with_arguments(FLAGS.split(' '))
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
            station.inside(HOME).join(CONFIG).into(),
        ));
        station.run(Launch {
            program: &program,
            env,
            stdin: prompt.as_bytes(),
            network: Network::Agent(Forwarder::new(calls)?),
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
    fn run(&self, task: &Task) -> Result<Attempt> {
        let (station, case) = (task.station()?, task.case);
        let may_edit = !case.key.is_forensic() || crate::workspace::is_used_by(case);
        let program = self.equip(station, task.artifacts, may_edit, case.evidence.is_some())?;
        self.call(
            station,
            program,
            task.prompt,
            task.limits,
            task.cancel,
            task.calls,
        )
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
            .find(|skill| !artifacts.skills().any(|ours| ours == *skill))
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
        let other = trace
            .models
            .iter()
            .find(|model| !is_same_model(&init.model, model))?;
        Some(format!("{other} answered in place of {}", init.model))
    }
}

/// The model to ask for; with none, the CLI picks one by the kind of credential.
pub(crate) fn model(spec: &AgentSpec) -> Option<String> {
    spec.model
        .clone()
        .or_else(|| crate::http::variable("ANTHROPIC_MODEL"))
}

/// An alias is answered under its dated name, and a gateway may answer under a name of its own.
fn is_same_model(asked: &str, answered: &str) -> bool {
    !answered.starts_with("claude-")
        || family(asked).trim_end_matches("-0") == family(answered).trim_end_matches("-0")
}

fn version(program: &Program) -> Result<String> {
    let home = tempfile::tempdir()?;
    let env = [
        ("HOME", home.path().as_os_str().to_owned()),
        ("PATH", std::env::var_os("PATH").unwrap_or_default()),
    ];
    let asked = program.with_arguments(["--version"]);
    let answer = duct::cmd(&asked.argv[0], &asked.argv[1..])
        .full_env(env)
        .stdin_null()
        .read();
    let answer = answer.context("Claude Code does not tell its version; install it again")?;
    Ok(answer
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_owned())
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
