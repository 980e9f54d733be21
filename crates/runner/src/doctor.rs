//! `siftloop doctor`: tries all that a run needs, without calling a model.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use suite::cli::{Common, Exit, Spending};
use suite::{AgentKind, AgentSpec, Artifacts, Store, Suite};

use crate::agent::{self, Agent};
use crate::check::Bench;
use crate::claude::{Claude, TESTED_VERSION};
use crate::ending::describe;
use crate::model::{Account, Gateway, ModelCalls};
use crate::process::{Cancel, Watch};
use crate::sandbox::{Launch, Program, Sandbox, Station, on_path};
use crate::workspace::{self, Source};
use crate::{Runner, parity, payer, tools};

const TOOL_TIME: Duration = Duration::from_secs(20);

/// Check all that a run needs, for free, and say how to mend each gap
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop doctor --agent claude")]
pub struct Args {
    /// Read every byte of the evidence again, instead of trusting sizes, times and inodes
    #[arg(long)]
    rehash: bool,
    /// The engines file of `investigate`, whose modes are then checked with it
    #[arg(long, value_name = "FILE")]
    engines: Option<PathBuf>,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    /// What was found; for a gap, its cause and remedy.
    detail: String,
}

#[derive(Default, Serialize)]
struct Examination {
    ok: bool,
    checks: Vec<Finding>,
    /// The modes of `investigate`. One that is not possible is no gap in a suite.
    modes: Vec<Finding>,
}

impl Examination {
    /// Records a check, and passes on what it found for the checks that build on it.
    fn take<T>(
        &mut self,
        name: &str,
        result: Result<T>,
        detail: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        let detail = result
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), detail);
        self.checks.push(Finding {
            name: name.to_owned(),
            ok: result.is_ok(),
            detail,
        });
        result.ok()
    }

    fn note(&mut self, name: &str, result: Result<String>) -> bool {
        self.take(name, result, String::clone).is_some()
    }

    fn words(&self, with_modes: bool) -> String {
        let line = |finding: &Finding| {
            format!(
                "{} {}: {}",
                if finding.ok { "ok " } else { "GAP" },
                finding.name,
                finding.detail
            )
        };
        let gaps = self.checks.iter().filter(|finding| !finding.ok).count();
        let verdict = if self.ok {
            "Ready. No model was called.".to_owned()
        } else {
            format!("{gaps} gap(s) to mend.")
        };
        let mode =
            |mode: &Finding| format!("    investigate --mode {}: {}", mode.name, mode.detail);
        self.checks
            .iter()
            .map(line)
            .chain(self.modes.iter().filter(|_| with_modes).map(mode))
            .chain([verdict])
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Each mode of `investigate` under an engines file, and why it is not possible.
pub type Modes = Vec<(String, Result<()>)>;

pub fn run(args: Args, common: &Common, modes: fn(Option<&Path>) -> Result<Modes>) -> Result<Exit> {
    let mut examination = Examination::default();
    let describe = |suite: &Suite| {
        format!(
            "{} case(s), {} instruction file(s)",
            suite.cases.len(),
            suite.artifacts.files().len()
        )
    };
    let suite = examination.take("suite", args.spending.load(common), describe);
    if let Some(suite) = &suite {
        examine(&mut examination, suite, &suite.store()?, args.rehash);
    }
    // They mean nothing to somebody who improves a coding skill.
    let with_modes = args.engines.is_some()
        || suite.is_none_or(|suite| suite.cases.iter().any(|case| case.key.is_forensic()));
    for (name, result) in modes(args.engines.as_deref())? {
        let ok = result.is_ok();
        let detail = result.map_or_else(
            |cause| format!("not possible: {cause:#}"),
            |()| "possible".to_owned(),
        );
        examination.modes.push(Finding { name, ok, detail });
    }
    examination.ok = examination.checks.iter().all(|finding| finding.ok);
    common.emit(&examination, || examination.words(with_modes))?;
    Ok(Exit::unless(!examination.ok))
}

fn examine(examination: &mut Examination, suite: &Suite, store: &Store, rehash: bool) {
    let config = &suite.config;
    if suite.cases.iter().any(|case| case.evidence.is_some()) {
        examination.note("evidence", evidence(suite, store, rehash));
    }
    let mut starts_programs = suite.cases.iter().any(workspace::is_used_by);
    let mut is_installed = true;
    for (role, spec) in config.roles() {
        starts_programs |= !spec.kind.is_built_in();
        is_installed &= examination.note(role, program(suite, spec));
        if let Some(account) = Account::of(spec) {
            examination.note(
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
            "it is named"
        } else {
            "the suite names none, so a command that spends needs --max-usd or --max-runs"
        };
        examination.note("budget", Ok(budget.to_owned()));
    }
    if is_installed {
        let voided =
            Runner::offline(suite, store).and_then(|runner| runner.voided(&suite.artifacts));
        examination.note(
            "stored runs",
            voided.map(|voided| voided.unwrap_or("no change has voided any".to_owned())),
        );
    }
    if !starts_programs {
        return;
    }

    let describe = |sandbox: &Sandbox| {
        if sandbox.is_on() {
            "bubblewrap works"
        } else {
            "OFF, as the suite asks: runs can reach keys, home and network"
        }
        .to_owned()
    };
    let opened = Sandbox::open(suite).and_then(|sandbox| sandbox.probe().map(|()| sandbox));
    let Some(sandbox) = examination.take("sandbox", opened, describe) else {
        return;
    };
    examination.take("scratch", sandbox.scratch.free_gb(), |free| {
        format!("{free:.1} GB free")
    });
    examination.note("cases", stations(suite, store, &sandbox));
    if config.agent.kind == AgentKind::Claude && is_installed {
        examination.note("instructions", preflight(suite, &sandbox));
    }
    if config.agent.kind != AgentKind::Baseline {
        for (tool, files) in tools::named_by(&suite.artifacts) {
            let files = Vec::from_iter(files).join(", ");
            examination.note(
                &format!("tool {tool}"),
                start(&sandbox, &tool).with_context(|| format!("named in {files}")),
            );
        }
    }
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
    Ok(match spec.kind {
        AgentKind::Baseline => "the built-in baseline, which is rule-based and free".to_owned(),
        AgentKind::Examples => "the built-in `examples`, which needs no model".to_owned(),
        AgentKind::Claude => match Claude::new(spec, &suite.root)?.version {
            version if version == TESTED_VERSION => format!("Claude Code {version}"),
            version => format!("Claude Code {version}; siftloop is tested with {TESTED_VERSION}"),
        },
        kind => {
            agent::of(spec, &suite.root).map(|_| format!("{kind} {}", spec.command.join(" ")))?
        }
    })
}

/// Lays out each case as a run would find it. A `setup` that is run here is not run again.
fn stations(suite: &Suite, store: &Store, sandbox: &Sandbox) -> Result<String> {
    ensure!(
        !suite.cases.is_empty(),
        "there are none; add some with `siftloop case add`"
    );
    let mut ignored = std::collections::BTreeSet::new();
    for case in &suite.cases {
        let source = workspace::is_used_by(case)
            .then(|| Source::of(suite, case))
            .transpose()?;
        ignored.extend(source.iter().flat_map(|source| source.ignored.clone()));
        Bench::new(suite, store, sandbox, case, source.as_ref())?.station()?;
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

fn preflight(suite: &Suite, sandbox: &Sandbox) -> Result<String> {
    let claude = Claude::new(&suite.config.agent, &suite.root)?;
    let station = Station::new(sandbox)?;
    station.furnish()?;
    let calls = ModelCalls::new(
        &Gateway::new(&suite.config),
        &suite.config.agent,
        &sandbox.secrets,
        0.0,
    );
    let output = claude.preflight(
        &station,
        &suite.artifacts,
        suite.config.limits.into(),
        &calls,
    )?;
    let trace = trace::parse(&output.stdout);
    let init = trace.init.as_ref().with_context(|| {
        format!(
            "Claude Code does not start in the sandbox; {}",
            describe(&output)
        )
    })?;
    if let Some(breach) = parity::breach(&trace).or_else(|| claude.breach(&trace, &suite.artifacts))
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
    let own = station.inside(crate::sandbox::HOME);
    let mut paths = memory.iter().filter_map(|file| file["path"].as_str());
    if let Some(foreign) = paths.find(|path| !std::path::Path::new(path).starts_with(&own)) {
        bail!(
            "Claude Code also loads {foreign}, in every arm; move its text into {}",
            Artifacts::GLOBAL
        );
    }
    Ok(format!(
        "{} loads {} memory file(s), {} skill(s) and {} MCP server(s)",
        init.model,
        memory.len(),
        init.skills.len(),
        init.mcp_servers.len()
    ))
}

/// Starts a tool as a run would. Without a sandbox it is only looked for.
fn start(sandbox: &Sandbox, tool: &str) -> Result<String> {
    let trial = if sandbox.is_on() {
        r#"[ "$(type -t "$0")" != file ] || "$0" --version 2>&1"#
    } else {
        ":"
    };
    let program = Program::shell(&format!(r#"type "$0" >/dev/null || exit 127; {trial}"#))
        .with_arguments([tool]);
    let station = Station::new(sandbox)?;
    station.furnish()?;
    let output = station.run(Launch::new(
        &program,
        Watch::new(TOOL_TIME, &Cancel::default()),
    ))?;
    let said = String::from_utf8_lossy(&output.stdout);
    // Many tools know no `--version`, and saying so is proof enough that they start.
    if !matches!(output.code, Some(126 | 127)) && !said.contains("ModuleNotFoundError") {
        return Ok(if sandbox.is_on() {
            "starts"
        } else {
            "is installed"
        }
        .to_owned());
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
