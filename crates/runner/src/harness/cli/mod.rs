//! What Codex, OpenCode, Gemini CLI and Copilot CLI have in common as agents. Each is a [`Cli`]: a
//! few facts, and a function that says how it is started.

mod api;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use suite::{AgentSpec, Artifacts, Kind, Loading, Reads, Role, Scope, Suite};
use trace::{Ending, Transcript};
use walkdir::WalkDir;

use super::package::Package;
use super::servers::Servers;
use super::{Agent, Harness};
use crate::agent::{AgentOutput, Interruption, Question, Task};
use crate::ending::describe;
use crate::model::Forwarder;
use crate::parity::Identity;
use crate::process::Output;
use crate::sandbox::{HOME, Launch, Locator, MODEL_URL, Network, Program, RunDir, WORK, on_path};
use crate::scratch::{self, Folder};
pub(super) use api::Api;

/// Where all four find a person's skills.
const SKILLS: &str = ".agents";

/// An agent program that is started headless, and whose events are translated.
#[derive(Clone, Copy)]
pub(super) struct Cli {
    pub package: Package,
    pub api: Api,
    /// The rewriter's model if the suite leaves the choice to the program; none if it must name one.
    pub usual_model: Option<&'static str>,
    pub reads: &'static Reads,
    pub follows_imports: bool,
    /// A person's own memory file, under their home.
    pub memory: &'static str,
    /// Programs that it needs beside itself, each with the package that has it.
    pub needs: &'static [(&'static str, &'static str)],
    /// The folder under its home whose saved session has more than its events.
    pub sessions: Option<&'static str>,
    /// It says nothing while a tool runs, so silence is no sign of trouble.
    pub is_quiet: bool,
    /// It unpacks itself into a cache, which is done once and then shared.
    pub unpacks: bool,
    /// Amends the project's settings file, for a program in which nothing of ours outranks that file.
    pub amend_settings: Option<fn(&str) -> String>,
    pub start: fn(&Setting) -> Start,
}

/// What a program is started with.
pub(super) struct Setting<'a> {
    pub model: Option<&'a str>,
    /// The forwarder's address. It is filled in later, in arguments and variables but not in files.
    pub url: &'a str,
    /// The variable that holds the run's token, and the token.
    pub key: (&'a str, &'a str),
    /// The suite's `settings`, in the program's own form.
    pub settings: Value,
    pub servers: &'a BTreeMap<String, Value>,
    pub work: PathBuf,
    pub prompt: &'a str,
    /// What the prompt invokes, if anything.
    pub invoked: Option<Invoked<'a>>,
}

pub(super) struct Invoked<'a> {
    /// As the program knows it: a skill goes by the name in its front matter.
    pub name: String,
    /// The rest of the prompt, with the space before it.
    pub arguments: &'a str,
    /// Its Markdown with the arguments put in, for a program that expands none when it is headless.
    pub expanded: Option<String>,
}

/// How a program is started.
#[derive(Default)]
pub(super) struct Start {
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// By their paths under its home.
    pub files: Vec<(&'static str, String)>,
    pub input: String,
}

pub(super) fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

/// `base` with `over` laid on it, object by object.
pub(super) fn merged(mut base: Value, over: Value) -> Value {
    let (Value::Object(fields), Value::Object(_)) = (&mut base, &over) else {
        return over;
    };
    for (name, value) in over.as_object().into_iter().flatten() {
        let field = fields.entry(name).or_insert(Value::Null);
        *field = merged(field.take(), value.clone());
    }
    base
}

impl Harness for Cli {
    fn kind(&self) -> Kind {
        Kind {
            provider: Some(self.api.provider()),
            reads: Some(self.reads),
            follows_imports: self.follows_imports,
            ..Kind::agent(self.package.program)
        }
    }

    fn open(&self, spec: &AgentSpec, suite: &Suite) -> Result<Box<dyn Agent>> {
        let name = self.package.program;
        ensure!(
            spec.tools.is_none(),
            "a `{name}` agent takes no `tools`; limit them in its own `settings`"
        );
        let model = spec.model.as_deref().or(self.usual_model);
        let model = model.with_context(|| {
            format!("a `{name}` agent needs its model; set `model` or pass --model")
        })?;
        let (mut program, locator) = (self.package.find(spec, suite)?, Locator::of(suite));
        for (helper, package) in self.needs {
            ensure!(
                on_path(helper).is_some(),
                "{} needs `{helper}` on PATH; install {package}",
                self.package.title
            );
            program.bring(helper, &locator);
        }
        super::bring_helpers(&mut program, &suite.artifacts, &locator);
        Ok(Box::new(Installed {
            cli: *self,
            version: self.package.version(&program)?,
            servers: Servers::new(spec, suite, &mut program)?,
            rewriting_model: model.to_owned(),
            spec: spec.clone(),
            scope: suite.layout.scope(),
            cache: Mutex::default(),
            program,
        }))
    }

    fn identify(&self, spec: &AgentSpec, suite: &Suite, identity: &mut Identity) {
        identity.add_own_version();
        identity.add_settings(spec, &spec.model);
        identity.add("flags", spec.command.get(1..));
        let version = self
            .package
            .find(spec, suite)
            .and_then(|program| self.package.version(&program));
        identity.add_if_known(&format!("{}'s version", self.package.title), version.ok());
    }
}

struct Installed {
    cli: Cli,
    spec: AgentSpec,
    program: Program,
    version: String,
    servers: Servers,
    rewriting_model: String,
    scope: Scope,
    cache: Mutex<Option<Folder>>,
}

impl Installed {
    /// Runs the program on the task, and gives the names of its MCP servers too.
    fn launch(&self, task: &Task) -> Result<(Output, Vec<String>)> {
        let (dir, artifacts, cli) = (task.dir()?, task.artifacts, &self.cli);
        let account = task
            .calls
            .account
            .as_ref()
            .context("the model has no endpoint")?;
        let forwarder = Forwarder::new(task.calls)?.context("the model has no endpoint")?;
        let mut program = self.program.clone();
        let servers = self.servers.for_task(task, &mut program)?;
        let mut settings = self.spec.settings.clone();
        settings.remove("usd_per_million_tokens");
        let invoked = super::invocation(task).map(|(name, arguments)| {
            let component = artifacts.listed()[name];
            let own = artifacts
                .field(&component.file, "name")
                .filter(|_| component.role == Role::Skill);
            let name = own
                .as_ref()
                .and_then(Value::as_str)
                .unwrap_or(name)
                .to_owned();
            let place = match self.scope {
                Scope::Project => dir.inside(WORK),
                _ => dir.inside(HOME).join(SKILLS),
            };
            let text = artifacts
                .text(&component.file)
                .filter(|_| component.is_editable());
            let expanded =
                text.map(|text| expand(&text, &place.join(&component.path), arguments.trim()));
            Invoked {
                name,
                arguments,
                expanded,
            }
        });
        let key = (cli.api.provider().key_variable, forwarder.token());
        let start = (cli.start)(&Setting {
            model: self.spec.model.as_deref(),
            url: &format!("{MODEL_URL}{}", cli.api.infix(&account.base_url)),
            key,
            settings: Value::Object(settings.into_iter().collect()),
            servers: &servers,
            work: dir.inside(WORK),
            prompt: task.prompt,
            invoked,
        });

        let home = dir.host(HOME);
        let own = match self.scope {
            Scope::Plugin => artifacts.clone(),
            scope => crate::staging::personal(artifacts, scope),
        };
        own.without(|path| !path.starts_with("skills/"))
            .write_to(&home.join(SKILLS))?;
        let memory = super::personal_memory(artifacts, self.scope).map(|text| (cli.memory, text));
        if memory.is_some() {
            let is_import = |path: &str| {
                own.components()
                    .iter()
                    .any(|it| it.role == Role::Import && it.path == path)
            };
            own.without(|path| !is_import(path))
                .write_to(&home.join(cli.memory).with_file_name(""))?;
        }
        for (path, text) in start.files.into_iter().chain(memory) {
            suite::atomic::write(&home.join(path), text)?;
        }

        let env = start.env.into_iter().chain([(key.0, key.1.to_owned())]);
        let mut env =
            Vec::from_iter(env.map(|(name, value)| (name.to_owned(), OsString::from(value))));
        if cli.unpacks {
            let cache = self.unpacked(dir, task)?;
            env.push(("COPILOT_CACHE_HOME".to_owned(), cache.clone().into()));
            program.paths.push(cache);
        }
        let mut watch = task.limits.watch(task.cancel, task.calls);
        if cli.is_quiet && task.limits.idle.is_none() {
            watch.is_idle = |_| false;
        }
        task.calls.limit_turns(task.limits.turns);
        let output = dir.run(Launch {
            program: &program.with_arguments(start.arguments),
            env,
            stdin: start.input.as_bytes(),
            network: Network::Agent(Some(forwarder)),
            watch,
        })?;
        Ok((output, servers.into_keys().collect()))
    }

    /// The shared cache. The program fills it before any instruction or agent has had a say.
    fn unpacked(&self, dir: &RunDir, task: &Task) -> Result<PathBuf> {
        let mut cache = crate::lock(&self.cache);
        if let Some(folder) = &*cache {
            return Ok(folder.path().to_owned());
        }
        let (empty, folder) = (
            RunDir::new(dir.sandbox)?,
            Folder::new(&std::env::temp_dir(), "siftloop-cache-")?,
        );
        let program = self.program.with_arguments(["--no-auto-update", "--help"]);
        empty.run(Launch {
            env: vec![("COPILOT_CACHE_HOME".to_owned(), empty.inside(HOME).into())],
            ..Launch::new(&program, task.limits.watch(task.cancel, task.calls))
        })?;
        scratch::copy(&empty.host(HOME), folder.path())?;
        Ok(cache.insert(folder).path().to_owned())
    }

    /// The saved session, which lies where the agent can write, so no link is followed.
    fn session(&self, dir: &RunDir) -> Option<Vec<u8>> {
        let (home, folder) = (dir.host(HOME), self.cli.sessions?);
        let is_on_the_way = |it: &walkdir::DirEntry| {
            let wanted = home.join(folder);
            wanted.starts_with(it.path()) || it.path().starts_with(wanted)
        };
        let entries = WalkDir::new(&home)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_on_the_way);
        let session = entries.flatten().find(|it| {
            let is_small = it
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= trace::MAX_BYTES);
            is_small && it.file_name().to_string_lossy().starts_with("session-")
        })?;
        Some(
            dir.sandbox
                .secrets
                .mask(std::fs::read(session.path()).ok()?),
        )
    }
}

impl Agent for Installed {
    fn to_lay(&self, artifacts: &Artifacts) -> Artifacts {
        let path = self.cli.reads.settings;
        match self.cli.amend_settings.zip(artifacts.text(path)) {
            Some((amend, text)) => artifacts.with_text(path, &amend(&text)),
            None => artifacts.clone(),
        }
    }

    fn describe(&self) -> String {
        self.cli.package.describe(&self.version)
    }

    fn run(&self, task: &Task) -> Result<AgentOutput> {
        let ((output, servers), calls) = (self.launch(task)?, task.calls);
        let told = [
            output.stdout.clone(),
            self.session(task.dir()?).unwrap_or_default(),
        ]
        .join(&b'\n');
        let mut transcript = Transcript::parse(&String::from_utf8_lossy(&told)).unwrap_or_default();
        servers
            .iter()
            .for_each(|server| transcript.name_server(server));
        transcript.init.version.clone_from(&self.version);
        transcript.init.model = self.spec.model.clone().unwrap_or_default();
        transcript.usage = calls.usage();

        // Only the forwarder knows for sure whether the model failed: these programs tell their own
        // faults in the same way, and one of them exits 0 after an outage.
        let has_answered = matches!(transcript.ending, Some(Ending::Answer(_)));
        let complaint = match transcript
            .ending
            .take_if(|it| matches!(it, Ending::ApiError(_)))
        {
            Some(Ending::ApiError(cause)) => suite::text::clip(&cause, 500),
            _ => describe(&output),
        };
        let fault = match calls.fault(has_answered) {
            _ if calls.is_out_of_turns() => {
                transcript.ending = Some(Ending::MaxTurns);
                None
            }
            Some(fault) => Some(fault),
            None if transcript.ending.is_some() || output.cut.is_some() => None,
            None if calls.first_request().is_none() => Some(Interruption::LastingOutage(format!(
                "{} called no model; {complaint}",
                self.cli.package.title
            ))),
            None => Some(Interruption::Crash(complaint)),
        };
        Ok(AgentOutput {
            output: transcript.into_stream(),
            cut: output.cut,
            fault,
        })
    }

    fn ask(&self, question: &Question) -> Result<AgentOutput> {
        self.cli.api.ask(&self.rewriting_model, question)
    }

    fn preflight(&self, task: &Task) -> Result<Option<String>> {
        let (output, _) = self.launch(&Task {
            prompt: "Hello.",
            ..*task
        })?;
        let request = task.calls.first_request();
        let request = request.with_context(|| {
            format!(
                "{} does not start in the sandbox; {}",
                self.cli.package.title,
                describe(&output)
            )
        })?;
        Ok(Some(sent_in(&request, task.artifacts)))
    }
}

/// The prompt that Claude Code would make of the skill or command in the file at `path`.
fn expand(text: &str, path: &std::path::Path, arguments: &str) -> String {
    let body = &text[suite::markdown::front_matter(text).map_or(0, str::len)..];
    let lead = format!("Follow these instructions, from {}:\n\n", path.display());
    match body.contains("$ARGUMENTS") || arguments.is_empty() {
        true => lead + &body.replace("$ARGUMENTS", arguments),
        false => format!("{lead}{body}\n\nARGUMENTS: {arguments}"),
    }
}

/// Which of the instructions are in a request to the model, in words.
fn sent_in(request: &[u8], artifacts: &Artifacts) -> String {
    let request = serde_json::from_slice::<Value>(request)
        .unwrap_or_default()
        .to_string();
    let holds = |text: &str| {
        let quoted = Value::from(text.trim()).to_string();
        request.contains(&quoted[1..quoted.len() - 1])
    };
    let mut files = Vec::new();
    for file in artifacts
        .editable()
        .filter(|it| artifacts.loading(it) == Loading::Always)
    {
        let text = artifacts.text(file).unwrap_or_default();
        let body = &text[suite::markdown::front_matter(&text).map_or(0, str::len)..];
        let lines = Vec::from_iter(
            body.lines()
                .filter(|it| !it.trim().is_empty() && !it.contains('@')),
        );
        match (lines.iter().filter(|line| holds(line)).count(), lines.len()) {
            (sent, all) if sent * 4 <= all => {}
            (sent, all) if sent == all => files.push(file.to_owned()),
            (sent, all) => files.push(format!("{file} ({sent} of its {all} lines)")),
        }
    }
    let is_listed = |(name, it): &(&str, &suite::Component)| {
        holds(
            artifacts
                .field(&it.file, "name")
                .as_ref()
                .and_then(Value::as_str)
                .unwrap_or(name),
        )
    };
    let skills = artifacts
        .listed()
        .into_iter()
        .filter(|it| it.1.role == Role::Skill)
        .filter(is_listed);
    format!(
        "its first request holds [{}] and names {} skill(s)",
        files.join(", "),
        skills.count()
    )
}
