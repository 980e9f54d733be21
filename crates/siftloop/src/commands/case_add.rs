//! `siftloop case add`: drafts a case and its key, for a person to review.

use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use suite::key::{Answer, OneOrMany};
use suite::{CaseLine, CaseRecords, Key, Split, Store, Suite, Workspace, atomic};

const EVIDENCE_PROMPT: &str = "Examine the evidence in evidence/, and report what happened.";

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    siftloop case add ws12 --evidence /cases/ws12 --from-report ws12-report.md\n  \
    siftloop case add port --prompt 'Which port does SSH use?' --answer 22")]
pub struct Args {
    /// The new case's id
    id: String,
    /// The task; with --evidence, a neutral one by default
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// A file or folder for the agent to examine; it is not copied
    #[arg(long, value_name = "PATH")]
    evidence: Option<PathBuf>,
    #[cfg(feature = "forensics")]
    #[command(flatten)]
    forensic: crate::forensics::key::Args,
    /// The answer that a right reply settles on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    answer: Option<String>,
    /// A statement that a good answer makes true; may be given several times
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    rubric: Vec<String>,
    /// A folder that the agent may change a copy of
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// A shell command whose exit status 0 passes the case
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// train or holdout; by default the split is assigned
    #[arg(long)]
    split: Option<Split>,
    /// Cases of one group stay on one side of the split
    #[arg(long)]
    group: Option<String>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let answer = |text| Answer {
        last: Some(OneOrMany::One(text)),
        ..Answer::default()
    };
    let key = Key {
        answer: args.answer.clone().map(answer),
        rubric: args.rubric.clone(),
        ..Key::default()
    };
    #[cfg(feature = "forensics")]
    let (key, evidence, mut notes) = args.forensic.draft(key, args.evidence.clone())?;
    #[cfg(not(feature = "forensics"))]
    let (evidence, mut notes) = (args.evidence.clone(), Vec::new());
    ensure!(
        args.prompt.is_some() || evidence.is_some(),
        "give the task with --prompt"
    );
    let (file, config) = Suite::load_config(&common.suite, &common.registry)?;
    let root = file.parent().context("the suite has no folder")?;
    let _hold = Store::open(&root.join(Store::FOLDER))?.hold("case add")?;
    let id = &args.id;
    ensure!(
        id.len() <= 200
            && id.starts_with(char::is_alphanumeric)
            && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)),
        "the id {id:?} cannot name a key file; use letters, digits, `-`, `_` and `.`"
    );
    let mut cases = CaseRecords::read(&config.cases)?;
    let has_id = cases
        .cases()?
        .iter()
        .any(|(_, _, case)| case.id.to_lowercase() == id.to_lowercase());
    let key_paths =
        ["json", "yaml", "yml"].map(|ending| config.keys.join(format!("{id}.{ending}")));
    ensure!(
        !has_id && !key_paths.iter().any(|path| path.exists()),
        "there is already a case or a key named {id}; choose another id"
    );

    let locate = |path: &Option<PathBuf>| {
        path.as_deref()
            .map(|path| as_written(path, root, &config.cases))
            .transpose()
    };
    let case = CaseLine {
        id: id.clone(),
        prompt: args
            .prompt
            .clone()
            .unwrap_or_else(|| EVIDENCE_PROMPT.to_owned()),
        evidence: locate(&evidence)?,
        workspace: locate(&args.workspace)?.map(Workspace::Folder),
        check: args.check.clone(),
        split: args.split,
        group: args.group.clone(),
        ..CaseLine::default()
    };
    ensure!(
        !case.prompt.trim().is_empty(),
        "the prompt is empty; write the task that the agent is given"
    );
    ensure!(
        args.answer.as_ref().is_none_or(|it| !it.trim().is_empty()),
        "the answer is empty; write what a right reply says"
    );

    let key_path = Some(&key_paths[0])
        .filter(|_| !key.scores_nothing(&common.registry) || case.check.is_none());
    if let Some(path) = key_path {
        atomic::write_durable(path, serde_json::to_string_pretty(&key)? + "\n")?;
        notes.push(match key.scores_nothing(&common.registry) {
            true => format!(
                "Fill in the key, {}. The suite does not load until it scores something; `siftloop schema key` has the fields.",
                path.display()
            ),
            false => format!("Review the key, {}.", path.display()),
        });
    }
    cases.append(std::slice::from_ref(&case))?;
    cases.save()?;

    let relock = if config.lock_path().exists() {
        ", and `siftloop lock --reason WHY`"
    } else {
        ""
    };
    notes.push(format!(
        "When all cases are in, run `siftloop validate`{relock}."
    ));
    common.emit(
        &json!({"case": case, "key": key_path, "notes": notes}),
        || {
            format!(
                "Added the case {id} to {}.\n{}",
                config.cases.display(),
                notes.join("\n")
            )
        },
    )?;
    Ok(Exit::Done)
}

/// Relative to the cases file if it lies in the suite's folder, so that the suite can be moved.
fn as_written(path: &Path, root: &Path, cases: &Path) -> Result<PathBuf> {
    let path = fs_err::canonicalize(path)?;
    let folders = cases
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(root));
    let relative = folders.enumerate().find_map(|(up, folder)| {
        Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(folder).ok()?))
    });
    Ok(relative
        .filter(|relative| !relative.as_os_str().is_empty())
        .unwrap_or(path))
}
