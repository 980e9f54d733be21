//! `siftloop init`: the starter suite, or a suite around the user's own instructions.

use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use serde::Serialize;
use suite::{Artifacts, Layout, Scope, Store, text};
const LISTED: usize = 20;

/// Start a suite: the forensic starter, or one around your own instructions
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop init && siftloop loop\n  siftloop init tune --from .\n  siftloop init tune --from ~/.claude/skills/review"
)]
pub struct Args {
    /// Where to put it [default: beside --suite, which is here]
    dir: Option<PathBuf>,
    /// Test this project, plugin, skill, prompt file or ~/.claude where it lies; it changes only on `apply`
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// The agent that you use [default: an installed one that reads these files]
    #[arg(long, value_name = "KIND", requires = "from")]
    agent: Option<String>,
}

#[derive(Default, Serialize)]
struct Made {
    suite: PathBuf,
    cases: usize,
    held_out: usize,
    /// The files of the instructions, and those of them that a loop may edit.
    files: Vec<String>,
    editable: Vec<String>,
    left_out: Vec<String>,
    /// Why each of those is left out.
    #[serde(skip)]
    reasons: Vec<String>,
    /// Paths in the instructions that a sandboxed run will not find.
    will_break: Vec<String>,
    /// The commands that import the evals which lie with the instructions.
    imports: Vec<String>,
    /// The repository whose commits could become cases, as seen from the suite.
    #[serde(skip)]
    repository: Option<String>,
    agent: Option<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let beside_suite = common
        .suite
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let dir = args
        .dir
        .as_deref()
        .or(beside_suite)
        .unwrap_or(Path::new("."));
    let made = match &args.from {
        Some(source) => around(dir, source, args.agent.as_deref(), common)?,
        #[cfg(feature = "forensics")]
        None => {
            let suite = pack::forge::starter(dir, &common.registry)?;
            Made {
                cases: suite.cases.len(),
                held_out: suite.split(suite::Split::Holdout).count(),
                suite: suite.file,
                ..Made::default()
            }
        }
        #[cfg(not(feature = "forensics"))]
        None => {
            anyhow::bail!("this build has no starter suite; name your instructions with --from")
        }
    };
    ignore_store(dir)?;
    common.emit(&made, || describe(&made, dir))?;
    Ok(Exit::Done)
}

fn ignore_store(dir: &Path) -> Result<()> {
    let path = dir.join(".gitignore");
    let mut rules = if path.exists() {
        fs_err::read(&path)?
    } else {
        Vec::new()
    };
    if !text::decode(&rules)
        .lines()
        .any(|rule| rule.trim().trim_matches('/') == Store::FOLDER)
    {
        rules.extend(
            if rules.last().is_some_and(|last| *last != b'\n') {
                "\n.siftloop/\n"
            } else {
                ".siftloop/\n"
            }
            .bytes(),
        );
        suite::atomic::write(&path, rules)?;
    }
    Ok(())
}

fn around(dir: &Path, source: &Path, agent: Option<&str>, common: &Common) -> Result<Made> {
    let layout = Layout::of(source)?;
    let found = layout.read(&[])?;
    ensure!(
        !found.components().is_empty(),
        "{} holds no instructions; name a project with AGENTS.md or CLAUDE.md, a plugin, a skill's folder, or one prompt file",
        layout.root().display()
    );
    for part in ["siftloop.yaml", "cases.jsonl", "keys"].map(|part| dir.join(part)) {
        ensure!(
            part.symlink_metadata().is_err(),
            "{} already exists, and siftloop overwrites nothing; name a new folder",
            part.display()
        );
    }
    let holds_secret = |path: &&String| {
        found
            .text(path)
            .is_some_and(|text| rewriter::leaks::redact(&text) != text)
    };
    let secrets = Vec::from_iter(found.files().keys().filter(holds_secret));
    let is_main = |it: &&suite::Component| it.role != suite::Role::Reference && it.is_editable();
    if let Some(main) = found
        .components()
        .iter()
        .filter(is_main)
        .find(|it| secrets.contains(&&it.file))
    {
        anyhow::bail!(
            "{0} holds what looks like a credential, which would be sent to the rewriter; `siftloop leak-scan {0}` shows where; move it to an environment variable",
            layout.locate(&main.file).display()
        );
    }
    let kind = suite::Kind::named(agent.unwrap_or(usual_agent(&found)), &common.registry)?;
    ensure!(
        kind.is_agent && !kind.is_program,
        "`{}` cannot be chosen here; name it in siftloop.yaml afterwards",
        kind.name
    );

    fs_err::create_dir_all(dir.join("keys"))?;
    fs_err::write(dir.join("cases.jsonl"), "")?;
    let dir = fs_err::canonicalize(dir)?;
    let artifacts = match (layout.scope(), found.files().keys().next()) {
        (Scope::Prompt, Some(name)) => layout.locate(name),
        _ => layout.root().to_owned(),
    };
    let quoted =
        |path: &Path| serde_json::Value::from(suite::paths::relative(path, &dir).to_string_lossy());
    let mut config = format!(
        include_str!("init.yaml"),
        artifacts = quoted(&artifacts),
        kind = kind.name
    );
    if !secrets.is_empty() {
        let paths =
            serde_json::Value::from_iter(secrets.iter().map(|path| quoted(&layout.locate(path))));
        config += &format!(
            "\n# These seem to hold credentials, so no run gets them.\nleave_out: {paths}\n"
        );
    }
    fs_err::write(dir.join("siftloop.yaml"), config)?;

    let suite = suite::Suite::load(&dir, &common.registry)?;
    let left_out = runner::doctor::left_out(&suite);
    Ok(Made {
        files: suite.artifacts.views().into_keys().collect(),
        editable: suite.editable()?.into_iter().map(str::to_owned).collect(),
        reasons: left_out
            .iter()
            .map(|it| format!("{}: {}", it.path, it.reason))
            .collect(),
        left_out: left_out.into_iter().map(|it| it.path).collect(),
        will_break: will_break(&suite.artifacts, &layout),
        imports: imports(&layout, &dir),
        repository: (layout.scope() == Scope::Project && layout.root().join(".git").exists())
            .then(|| argument(layout.root(), &dir)),
        agent: Some(kind.name.to_owned()),
        suite: suite.file,
        ..Made::default()
    })
}

fn imports(layout: &Layout, dir: &Path) -> Vec<String> {
    // The folder of a lone prompt file may be anything, such as the home folder.
    let found =
        (layout.scope() != Scope::Prompt).then(|| importer::formats::discover(layout.root()));
    let command = |(format, path): (&str, PathBuf)| {
        format!("siftloop import {format} {}", argument(&path, dir))
    };
    found.into_iter().flatten().map(command).collect()
}

/// A path as it is typed in the folder `dir`.
fn argument(path: &Path, dir: &Path) -> String {
    importer::shell_word(&suite::paths::relative(path, dir).to_string_lossy())
}

/// Claude Code, unless it would read none of the files, or only Codex is installed to read an `AGENTS.md`.
fn usual_agent(found: &Artifacts) -> &'static str {
    let all_begin = |starts: [&str; 2]| {
        let mut paths = found
            .components()
            .iter()
            .map(|it| it.importer.as_ref().unwrap_or(&it.path));
        paths.all(|path| starts.iter().any(|start| path.starts_with(start)))
    };
    let others = [
        ("gemini", ["GEMINI.md", ".gemini/"]),
        ("copilot", [".github/", ".github/"]),
        ("codex", [".agents/", ".codex/"]),
    ];
    others
        .into_iter()
        .find(|(_, starts)| all_begin(*starts))
        .map_or_else(
            || {
                let has = |program| runner::on_path(program).is_some();
                let suits_codex = found.views().contains_key("AGENTS.md") && has("codex");
                if suits_codex && !has("claude") {
                    "codex"
                } else {
                    "claude"
                }
            },
            |(kind, _)| kind,
        )
}

fn will_break(artifacts: &Artifacts, layout: &Layout) -> Vec<String> {
    let root = layout.root().to_string_lossy();
    let outside = [
        "~/", "$HOME/", "${HOME}/", "/home/", "/Users/", "/root/", "/mnt/", "/media/", "/cases/",
        &root,
    ];
    // Only a project's files stay where they are.
    let beside = [".claude/", "./.claude/", "../../"]
        .into_iter()
        .filter(|_| layout.scope() == Scope::Skill);
    let starts = Vec::from_iter(beside.chain(outside));
    let mut found = Vec::new();
    for path in artifacts.editable() {
        let text = artifacts.text(path).unwrap_or_default();
        for (number, line) in (1..).zip(text.lines()) {
            let words = line.split(|c: char| c.is_whitespace() || "`'\"()[]<>=,;".contains(c));
            let lost = words.filter(|word| starts.iter().any(|start| word.starts_with(start)));
            found.extend(lost.map(|word| format!("{path}:{number}: {word}")));
        }
    }
    found.dedup();
    found
}

fn describe(made: &Made, dir: &Path) -> String {
    let enter = (dir != Path::new("."))
        .then(|| format!("cd {}", importer::shell_word(&dir.to_string_lossy())));
    if made.files.is_empty() {
        return format!(
            "Wrote {}: Protocol SIFT and {} forged cases, {} of them held out.\nNext: {}siftloop loop (free: its agent is the rule-based baseline)",
            made.suite.display(),
            made.cases,
            made.held_out,
            enter.map_or(String::new(), |enter| enter + " && ")
        );
    }
    let list = |title: &str, items: &[String]| {
        let more = (items.len() > LISTED)
            .then(|| format!("and {} more (--json lists all)", items.len() - LISTED));
        let lines: String = items
            .iter()
            .take(LISTED)
            .chain(&more)
            .map(|item| format!("  {item}\n"))
            .collect();
        if items.is_empty() {
            lines
        } else {
            format!("{title}\n{lines}")
        }
    };
    let cases = match (&made.imports[..], &made.repository) {
        ([], Some(repository)) => vec![format!(
            "siftloop import commits {repository} --check 'COMMAND {{tests}}'    # COMMAND runs your tests"
        )],
        ([], None) => {
            vec!["siftloop case draft --count 30 --max-usd 2 && siftloop case accept".to_owned()]
        }
        (imports, _) => imports.to_vec(),
    };
    let last = ["siftloop doctor", "siftloop loop --max-usd 50"].map(str::to_owned);
    let steps = Vec::from_iter(enter.into_iter().chain(cases).chain(last));
    format!(
        "Wrote {}, for the agent `{}` (--agent chooses another).\n{}{}{}{}`siftloop import --help` lists every source of cases.",
        made.suite.display(),
        made.agent.as_deref().unwrap_or_default(),
        list(
            "A loop may edit these, and they change only on `siftloop apply`:",
            &made.editable
        ),
        list("Left out:", &made.reasons),
        list(
            "A run has its own home and folder, so it will not find these paths; if it needs them, put them in the skill or in a case's `workspace`, or open them with `sandbox.read`:",
            &made.will_break
        ),
        list(
            "Next, add cases (ten to try it, thirty or more for a proof), and start a loop:",
            &steps
        ),
    )
}
