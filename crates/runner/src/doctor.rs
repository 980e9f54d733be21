//! Tries all that a run needs, without calling a model.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use suite::{
    AgentSpec, Case, CaseLine, Component, Key, LeftOut, Loading, Role, Scope, Store, Suite,
};

use crate::agent::Task;
use crate::check::CaseSetup;
use crate::model::{Account, Gateway, ModelCalls};
use crate::process::{Cancel, Watch};
use crate::sandbox::{Launch, Program, RunDir, Sandbox, on_path};
use crate::workspace::{self, Sources};
use crate::{Runner, harness, payer, tools};

const TOOL_TIME: Duration = Duration::from_secs(20);

/// One thing that a run needs.
#[derive(Serialize)]
pub struct Requirement {
    pub name: String,
    pub ok: bool,
    /// What was found; for a gap, its cause and remedy.
    pub detail: String,
}

/// All that has been tried, in order.
#[derive(Default)]
pub struct Requirements(pub Vec<Requirement>);

impl Requirements {
    /// Records a check, and passes on what it found for the checks that build on it.
    pub fn take<T>(
        &mut self,
        name: &str,
        result: Result<T>,
        detail: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        let detail = result
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), detail);
        self.0.push(Requirement {
            name: name.to_owned(),
            ok: result.is_ok(),
            detail,
        });
        result.ok()
    }

    fn note(&mut self, name: &str, result: Result<String>) -> bool {
        self.take(name, result, String::clone).is_some()
    }
}

/// Adds every check of a suite that has been read.
pub fn examine(checks: &mut Requirements, suite: &Suite, store: &Store, rehash: bool) {
    let config = &suite.config;
    if suite.cases.iter().any(|case| case.evidence.is_some()) {
        checks.note("evidence", evidence(suite, store, rehash));
    }
    instructions(checks, suite);
    let mut starts_programs = suite.cases.iter().any(workspace::is_used_by);
    let mut is_installed = true;
    for (role, spec) in config.roles() {
        starts_programs |= !spec.traits.is_built_in;
        is_installed &= checks.note(role, program(suite, spec));
        if let Some(account) = Account::of(spec) {
            checks.note(
                &format!("{role}'s account"),
                account
                    .require_credential()
                    .and_then(|()| account.require_trusted())
                    .map(|()| payer(spec)),
            );
        }
    }
    if config.agent.is_paid() {
        let is_named = config.budget.usd.is_some() || config.budget.runs.is_some();
        let budget = if is_named {
            "the suite sets one"
        } else {
            "the suite names none, so a command that spends needs --max-usd or --max-runs"
        };
        checks.note("budget", Ok(budget.to_owned()));
    }
    if is_installed {
        let voided =
            Runner::offline(suite, store).and_then(|runner| runner.voided(&suite.artifacts));
        checks.note(
            "stored runs",
            voided.map(|voided| voided.unwrap_or("none is out of date".to_owned())),
        );
    }
    if !starts_programs {
        return;
    }

    let describe = |sandbox: &Sandbox| match sandbox.is_on() {
        true => format!(
            "{} works: a probe could not read a key, write outside its folder or reach another port",
            sandbox.isolation.name()
        ),
        false => "OFF, as the suite asks: runs can reach keys, home and network".to_owned(),
    };
    let Some(sandbox) = checks.take("sandbox", Sandbox::open(suite), describe) else {
        return;
    };
    checks.take("scratch", sandbox.scratch.free_gb(), |free| {
        format!("{free:.1} GB free")
    });
    checks.note("cases", run_dirs(suite, store, &sandbox));
    if let Some(found) = is_installed
        .then(|| preflight(suite, &sandbox).transpose())
        .flatten()
    {
        checks.note("instructions", found);
    }
    if !config.agent.traits.is_built_in {
        tools(checks, suite, &sandbox);
    }
}

/// All that looks like instructions and that the suite's agent is never sent, with the reasons.
pub fn left_out(suite: &Suite) -> Vec<LeftOut> {
    let components = suite.artifacts.components();
    let is_sent = |file: &str| {
        components
            .iter()
            .any(|it| it.file == file && suite.why_unloaded(it).is_none())
    };
    let unloaded = components
        .iter()
        .filter(|it| it.role != Role::Reference && !is_sent(&it.file));
    let unloaded = unloaded.filter_map(|it| {
        Some(LeftOut {
            path: it.path.clone(),
            reason: suite.why_unloaded(it)?,
        })
    });
    let mut all = Vec::from_iter(suite.left_out.iter().cloned().chain(unloaded));
    all.sort_by(|a, b| a.path.cmp(&b.path));
    all.dedup_by(|a, b| a.path == b.path);
    all
}

fn instructions(checks: &mut Requirements, suite: &Suite) {
    let loaded = suite
        .artifacts
        .components()
        .iter()
        .filter(|it| suite.why_unloaded(it).is_none());
    let (always, on_demand): (Vec<_>, Vec<_>) =
        loaded.partition(|it| it.loading == Loading::Always);
    let named = |it: &&Component| format!("{} ({})", it.path, it.role);
    for (name, components) in [("sent in every run", always), ("sent on demand", on_demand)] {
        let names = Vec::from_iter(
            components
                .iter()
                .filter(|it| it.role != Role::Reference)
                .map(named),
        );
        if !names.is_empty() {
            checks.note(name, Ok(names.join(", ")));
        }
    }
    for LeftOut { path, reason } in left_out(suite) {
        checks.note(&format!("left out {path}"), Ok(reason));
    }
    let editable = suite.require_loadable().and_then(|()| suite.editable());
    checks.take("editable", editable, |files| {
        format!("{} file(s)", files.len())
    });
}

/// A tool is a gap only if runs are bound to need it. Instructions also show examples, and speak of
/// work that no case asks for.
fn tools(checks: &mut Requirements, suite: &Suite, sandbox: &Sandbox) {
    let artifacts = &suite.artifacts;
    let is_certain = |file: &&str| {
        let is_wanted = |it: &Component| match (it.role, &it.loading) {
            (Role::Memory | Role::Prompt, Loading::Always) => {
                suite.layout.scope() != Scope::Project
            }
            (Role::Skill | Role::Command, Loading::Invoked(name)) => {
                suite.cases.iter().any(|case| {
                    case.skills.contains(name) || artifacts.invoked_by(&case.prompt) == Some(name)
                })
            }
            _ => false,
        };
        artifacts
            .components()
            .iter()
            .any(|it| it.file == *file && is_wanted(it))
    };
    let may_install = suite.cases.iter().any(|case| case.setup.is_some());
    let (mut working, mut wanting) = (Vec::new(), Vec::new());
    for (tool, files) in tools::named_by(artifacts) {
        match start(sandbox, &tool) {
            Ok(()) => working.push(tool),
            Err(error) if !may_install && files.iter().any(is_certain) => {
                let files = Vec::from_iter(files).join(", ");
                checks.note(
                    &format!("tool {tool}"),
                    Err(error.context(format!("named in {files}"))),
                );
            }
            Err(_) => wanting.push(tool),
        }
    }
    let mut found = format!("{} that the instructions name can start", working.len());
    if !wanting.is_empty() {
        found += &format!(
            "; {} cannot, so if your cases need one, install it or open its folder with `sandbox.read`",
            wanting.join(", ")
        );
    }
    checks.note("tools", Ok(found));
}

fn evidence(suite: &Suite, store: &Store, rehash: bool) -> Result<String> {
    let paths: Vec<_> = suite
        .cases
        .iter()
        .filter_map(|case| case.evidence.as_deref())
        .collect();
    for path in &paths {
        let known = store.evidence_digest(path)?;
        ensure!(
            !rehash || store.rehash_evidence(path)? == known,
            "{} changed though its size and times did not; check the disk. Its stored runs are now void",
            path.display()
        );
    }
    Ok(format!("hashed for {} case(s)", paths.len()))
}

fn program(suite: &Suite, spec: &AgentSpec) -> Result<String> {
    match spec.traits.is_agent {
        true => Ok(harness::open(spec, suite)?.describe()),
        false => Ok(format!(
            "the built-in `{}`, which needs no model",
            spec.kind
        )),
    }
}

/// Lays out each case as a run would find it. A `setup` that is run here is not run again.
fn run_dirs(suite: &Suite, store: &Store, sandbox: &Sandbox) -> Result<String> {
    ensure!(
        !suite.cases.is_empty(),
        "there are none; add some with `siftloop import`, `siftloop case draft` or `siftloop case add`"
    );
    let mut ignored = std::collections::BTreeSet::new();
    let sources = Sources::default();
    for case in &suite.cases {
        let source = sources.of(suite, case)?;
        ignored.extend(source.iter().flat_map(|source| source.ignored.clone()));
        CaseSetup::new(suite, store, sandbox, case, source.as_ref())?.dir()?;
    }
    let mut found = "each one's evidence and workspace can be laid out".to_owned();
    if !ignored.is_empty() {
        let names = suite::text::clip(&Vec::from_iter(ignored).join(", "), 400);
        found += &format!(
            "; git ignores {names}, so no run gets them unless its case names them in `include`"
        );
    }
    Ok(found)
}

fn preflight(suite: &Suite, sandbox: &Sandbox) -> Result<Option<String>> {
    let (config, dir) = (&suite.config, RunDir::new(sandbox)?);
    dir.add_caches()?;
    let agent = harness::open(&config.agent, suite)?;
    crate::staging::Laid::new(&dir, agent.as_ref(), &suite.artifacts, suite.layout.scope())?;
    let calls = &ModelCalls::new(&Gateway::new(config), &config.agent, &sandbox.secrets, 0.0);
    // Every call is then refused, so this is free.
    calls.finish(&trace::Trace::default(), false)?;
    agent.preflight(&Task {
        case: &Case::new(CaseLine::default(), 0, Key::default(), &suite.registry),
        prompt: "",
        artifacts: &suite.artifacts,
        seed: 0,
        limits: config.limits.into(),
        cancel: &Cancel::default(),
        calls,
        tool_server: None,
        dir: Some(&dir),
    })
}

/// Starts a tool as a run would. Without a sandbox it is only looked for.
fn start(sandbox: &Sandbox, tool: &str) -> Result<()> {
    let trial = if sandbox.is_on() {
        r#"[ "$(type -t "$0")" != file ] || "$0" --version 2>&1"#
    } else {
        ":"
    };
    let program = Program::shell(&format!(r#"type "$0" >/dev/null || exit 127; {trial}"#))
        .with_arguments([tool]);
    let dir = RunDir::new(sandbox)?;
    dir.add_caches()?;
    let output = dir.run(Launch::new(
        &program,
        Watch::new(TOOL_TIME, &Cancel::default()),
    ))?;
    let said = String::from_utf8_lossy(&output.stdout);
    // Many tools know no `--version`, and saying so is proof enough that they start.
    if !matches!(output.code, Some(126 | 127)) && !said.contains("ModuleNotFoundError") {
        return Ok(());
    }
    let said = said.lines().last().unwrap_or("not found");
    match on_path(tool) {
        Some(path) => bail!(
            "{} does not start in a run ({said}); add the folder that it is installed in to `sandbox.read`",
            path.display()
        ),
        None => bail!(
            "it is not installed, so a run that calls it is lost; install it, or take it out of the instructions"
        ),
    }
}
