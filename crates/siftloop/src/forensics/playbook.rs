//! `siftloop playbook`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit, Spending};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use suite::{Artifacts, Suite, atomic};

use casework::playbook::library::name_of;
use casework::playbook::{Fault, Library, Playbook, draft, lint, shell, skill};

/// Lint the playbooks, check their tools, make a skill of one, or draft a new one
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop playbook lint\n  siftloop playbook tools linux\n  siftloop playbook skill web-server && siftloop loop"
)]
pub struct Args {
    /// The folder of playbooks [default: playbooks/ in the suite's artifacts, or else the shipped ones]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Name the playbooks, and say what each is for
    List,
    /// Check structure, variables, pivots and ATT&CK ids; exit 1 on a fault
    Lint {
        /// Names, files or folders [default: all]
        playbooks: Vec<PathBuf>,
    },
    /// Look for the playbooks' programs on this machine; exit 1 if one is missing
    #[command(alias = "check")]
    Tools {
        /// Names, files or folders [default: all]
        playbooks: Vec<PathBuf>,
    },
    /// Write a playbook as a skill, which blame and the loop then treat like any other
    Skill {
        /// A name or a file
        playbook: PathBuf,
        /// The folder of skills [default: the suite's]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Have the rewriter write a new playbook, which is saved only if it lints
    Draft {
        /// Such as `database-server`
        name: String,
        /// What it is to investigate [default: its name]
        #[arg(long, value_name = "TEXT")]
        about: Option<String>,
        #[command(flatten)]
        spending: Spending,
    },
}

/// A library, and the playbook in it that was asked for; or else all of them.
struct Selection {
    library: Library,
    name: Option<String>,
}

impl Selection {
    fn playbooks(&self) -> impl Iterator<Item = &Playbook> {
        let all = self.library.playbooks.iter();
        all.filter(|playbook| self.name.as_ref().is_none_or(|name| *name == playbook.name))
    }

    fn all(library: Library) -> Result<Self> {
        ensure!(
            !library.playbooks.is_empty(),
            "{} holds no playbook; each is a file NAME.md",
            library.folder.unwrap_or_default().display()
        );
        let name = None;
        Ok(Self { library, name })
    }

    fn one(library: Library, name: &str) -> Result<Self> {
        library.get(name)?;
        let name = Some(name.to_owned());
        Ok(Self { library, name })
    }
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let dir = args.dir.as_deref();
    match args.action {
        Action::List => list(&default_library(dir, common)?, common),
        Action::Lint { playbooks } => lint_all(&select(&playbooks, dir, common)?, common),
        Action::Tools { playbooks } => tools(&select(&playbooks, dir, common)?, common),
        Action::Skill { playbook, out } => {
            write_skills(&select(&[playbook], dir, common)?, out, common)
        }
        Action::Draft {
            name,
            about,
            spending,
        } => {
            let suite = spending.load(common)?;
            write_draft(&suite, dir, &name, about.as_deref(), spending.yes, common)
        }
    }
}

fn folder_in(suite: &Suite) -> PathBuf {
    suite.config.artifacts.join("playbooks")
}

fn default_library(dir: Option<&Path>, common: &Common) -> Result<Library> {
    // Playbooks are of use without a suite, but a suite that is named must be there.
    let has_suite =
        dir.is_none() && (common.suite.exists() || common.suite != Path::new("siftloop.yaml"));
    let own = has_suite
        .then(|| common.load())
        .transpose()?
        .map(|suite| folder_in(&suite));
    dir.or(own.as_deref().filter(|own| own.is_dir()))
        .map_or_else(|| Ok(Library::shipped()), Library::read)
}

fn select(asked: &[PathBuf], dir: Option<&Path>, common: &Common) -> Result<Vec<Selection>> {
    if asked.is_empty() {
        return Ok(vec![Selection::all(default_library(dir, common)?)?]);
    }
    let one = |asked: &PathBuf| {
        if let Some(name) = name_of(asked) {
            let folder = asked
                .parent()
                .filter(|folder| *folder != Path::new(""))
                .unwrap_or(Path::new("."));
            return Selection::one(Library::read(folder)?, name);
        }
        let (library, name) = (default_library(dir, common)?, asked.to_string_lossy());
        if asked.is_dir() && library.get(&name).is_err() {
            Selection::all(Library::read(asked)?)
        } else {
            Selection::one(library, &name)
        }
    };
    asked.iter().map(one).collect()
}

fn list(library: &Library, common: &Common) -> Result<Exit> {
    for playbook in &library.playbooks {
        let description = playbook
            .front
            .as_ref()
            .map_or("(it does not lint)", |front| &front.description);
        let purpose = description.split(" Use when").next().unwrap_or_default();
        let (name, steps) = (&playbook.name, playbook.steps.len());
        let printed = json!({"name": name, "description": description, "steps": steps});
        common.emit(&printed, || format!("{name:<25} {purpose}"))?;
    }
    Ok(Exit::Done)
}

fn lines(faults: &[Fault]) -> String {
    faults.iter().map(|fault| format!("{fault}\n")).collect()
}

fn lint_all(selections: &[Selection], common: &Common) -> Result<Exit> {
    let each = || {
        selections.iter().flat_map(|selection| {
            selection
                .playbooks()
                .map(|playbook| (&selection.library, playbook))
        })
    };
    let faults: Vec<_> = each()
        .flat_map(|(library, playbook)| lint(library, playbook))
        .collect();
    let steps = || each().flat_map(|(_, playbook)| &playbook.steps);
    let untried = steps().filter(|step| !step.is_tried()).count();
    let (count, steps) = (each().count(), steps().count());
    let printed =
        json!({"playbooks": count, "steps": steps, "not_tried": untried, "faults": faults});
    common.emit(&printed, || {
        format!(
            "{}{count} playbook(s), {} fault(s). Of {steps} steps, {untried} are marked as not tried.",
            lines(&faults),
            faults.len()
        )
    })?;
    Ok(Exit::unless(!faults.is_empty()))
}

fn tools(selections: &[Selection], common: &Common) -> Result<Exit> {
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for playbook in selections.iter().flat_map(Selection::playbooks) {
        for program in playbook
            .steps
            .iter()
            .flat_map(|step| shell::programs(&step.script))
        {
            users.entry(program).or_default().insert(&playbook.name);
        }
    }
    let found: BTreeMap<_, _> = users
        .keys()
        .filter_map(|program| Some((program.clone(), runner::on_path(program)?)))
        .collect();
    users.retain(|program, _| !found.contains_key(program));
    common.emit(&json!({"found": found, "missing": users}), || {
        let line = |(program, names): (&String, &BTreeSet<&str>)| {
            format!(
                "missing  {program:<12} for {}\n",
                Vec::from_iter(names.iter().copied()).join(", ")
            )
        };
        format!(
            "{}{} of {} programs are on PATH.",
            users.iter().map(line).collect::<String>(),
            found.len(),
            found.len() + users.len()
        )
    })?;
    Ok(Exit::unless(!users.is_empty()))
}

fn write_skills(selections: &[Selection], out: Option<PathBuf>, common: &Common) -> Result<Exit> {
    let remedy = "name a suite, or a folder of skills with --out";
    let shelf = match out {
        Some(out) => out,
        None => shelf_of(&common.load().context(remedy)?)?,
    };
    for selection in selections {
        for playbook in selection.playbooks() {
            let text = skill::text(&selection.library, playbook)?;
            let path = shelf.join(&playbook.name).join("SKILL.md");
            let is_free = !path.exists() || fs_err::read(&path)? == text.as_bytes();
            ensure!(
                is_free,
                "{} exists, and may hold edits that a loop proved; move it away first",
                path.display()
            );
            atomic::write(&path, text)?;
            let artifact = Artifacts::skill_path(&playbook.name);
            let printed = json!({"skill": playbook.name, "artifact": artifact, "path": path});
            common.emit(&printed, || format!("Wrote {}", path.display()))?;
        }
    }
    Ok(Exit::Done)
}

fn shelf_of(suite: &Suite) -> Result<PathBuf> {
    let root = &suite.config.artifacts;
    ensure!(
        !root.join("SKILL.md").exists(),
        "this suite's artifacts are one skill's folder; name a folder of skills with --out"
    );
    let is_a_project = root.join(".claude").is_dir() && !root.join("skills").is_dir();
    Ok(root.join(if is_a_project {
        ".claude/skills"
    } else {
        "skills"
    }))
}

fn write_draft(
    suite: &Suite,
    dir: Option<&Path>,
    name: &str,
    about: Option<&str>,
    yes: bool,
    common: &Common,
) -> Result<Exit> {
    ensure!(
        lint::NAME.is_match(name),
        "`{name}` is no name for a playbook; use up to three lower-case words, such as `database-server`"
    );
    let folder = dir.map_or_else(|| folder_in(suite), Path::to_owned);
    let library = if folder.exists() {
        Library::read(&folder)?
    } else {
        Library::empty(&folder)
    };
    let path = library.path_of(name);
    ensure!(
        !path.exists(),
        "{} exists; choose another name",
        path.display()
    );
    let draft = draft::draft(
        suite,
        &library,
        name,
        about.unwrap_or(name),
        &crate::common::confirm(yes),
    )?;
    let is_accepted = draft.faults.is_empty();
    if is_accepted {
        atomic::write(&path, &draft.playbook.text)?;
    }
    let printed = json!({
        "accepted": is_accepted, "path": is_accepted.then_some(&path), "faults": draft.faults,
        "text": draft.playbook.text, "calls": draft.calls, "cost_usd": draft.usage.usd(),
    });
    common.emit(&printed, || {
        let cost = format!("{} call(s), ${:.2}", draft.calls, draft.usage.usd());
        if is_accepted {
            return format!(
                "Wrote {} ({cost}). It lints, but nobody has run its commands: read it first.",
                path.display()
            );
        }
        let faults = lines(&draft.faults);
        format!(
            "{}\n{faults}No draft linted, and nothing was saved ({cost}).",
            draft.playbook.text
        )
    })?;
    Ok(Exit::unless(!is_accepted))
}
