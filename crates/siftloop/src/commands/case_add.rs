//! `siftloop case add`: drafts a case and its key, for a person to review.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use scorer::Outcome;
use serde_json::{Value, json};
use suite::cli::{Common, Exit};
use suite::key::{Answer, KeyIoc, OneOrMany};
use suite::{CaseLine, Key, Split, Store, Suite, Verdict, Workspace, atomic, text};

const FORENSIC_PROMPT: &str = "Examine the evidence in evidence/, and report what happened.";

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    siftloop case add ws12 --evidence /cases/ws12 --from-report ws12-report.md\n  \
    siftloop case add port --prompt 'Which port does SSH use?' --answer 22")]
pub struct Args {
    /// The new case's id
    id: String,
    /// The task; with --evidence, a neutral one by default
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["evidence", "from_investigation"])]
    prompt: Option<String>,
    /// A file or folder for the agent to examine; it is not copied
    #[arg(long, value_name = "PATH")]
    evidence: Option<PathBuf>,
    /// Draft the key from this finished report, keeping the values that the evidence holds
    #[arg(long, value_name = "FILE")]
    from_report: Option<PathBuf>,
    /// Take the evidence and the key from this folder of `investigate`, once it is reviewed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["evidence", "from_report"])]
    from_investigation: Option<PathBuf>,
    /// The key's verdict: MALICE, NON_MALICE or INCONCLUSIVE
    #[arg(long)]
    verdict: Option<Verdict>,
    /// The answer that a right reply settles on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    answer: Option<String>,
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

pub fn run(mut args: Args, common: &Common) -> Result<Exit> {
    if let Some(folder) = &args.from_investigation {
        let case = investigate::reviewed(folder)?;
        (args.evidence, args.from_report) = (Some(case.evidence), Some(case.report));
    }
    let (file, config) = Suite::load_config(&common.suite)?;
    let root = file.parent().context("the suite has no folder")?;
    let _hold = Store::open(&root.join(Store::FOLDER))?.hold("case add")?;
    let id = &args.id;
    ensure!(
        id.len() <= 200
            && id.starts_with(char::is_alphanumeric)
            && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)),
        "the id {id:?} cannot name a key file; use letters, digits, `-`, `_` and `.`"
    );
    let cases = text::read_exact(&config.cases, CaseLine::MAX_FILE_BYTES)?;
    let has_id = |line: &str| {
        serde_json::from_str::<Value>(line).is_ok_and(|case| {
            case["id"]
                .as_str()
                .is_some_and(|other| other.to_lowercase() == id.to_lowercase())
        })
    };
    let key_paths =
        ["json", "yaml", "yml"].map(|ending| config.keys.join(format!("{id}.{ending}")));
    ensure!(
        !cases.lines().any(has_id) && !key_paths.iter().any(|path| path.exists()),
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
            .unwrap_or_else(|| FORENSIC_PROMPT.to_owned()),
        evidence: locate(&args.evidence)?,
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
    let (key, mut notes) = draft_key(&args)?;
    let key_path = Some(&key_paths[0]).filter(|_| !key.scores_nothing() || case.check.is_none());
    if let Some(path) = key_path {
        atomic::write_durable(path, serde_json::to_string_pretty(&key)? + "\n")?;
        notes.push(match key.scores_nothing() {
            true => format!(
                "Fill in the key, {}. The suite does not load until it scores something; `siftloop schema key` has the fields.",
                path.display()
            ),
            false => format!("Review the key, {}.", path.display()),
        });
    }
    let lines = format!("{}\n{}\n", cases.trim_end(), serde_json::to_string(&case)?);
    atomic::write_durable(&config.cases, lines.trim_start())?;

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

/// The key, and what its reviewer should know.
fn draft_key(args: &Args) -> Result<(Key, Vec<String>)> {
    let mut key = Key {
        verdict: args.verdict,
        answer: args.answer.clone().map(|text| Answer {
            last: Some(OneOrMany::One(text)),
            ..Answer::default()
        }),
        ..Key::default()
    };
    let Some(report) = &args.from_report else {
        return Ok((key, Vec::new()));
    };
    // Against a key that expects nothing, every claim comes back with its grounding.
    let blank = Key {
        iocs: Some(Vec::new()),
        ..Key::default()
    };
    let report = text::read(report, scorer::MAX_REPORT_BYTES)?;
    let read = scorer::score_report(&blank, args.evidence.as_deref(), &report, None)?;
    let mut notes = vec![
        "A key drafted from a report repeats that report's mistakes and omissions.".to_owned(),
    ];
    let mut iocs = Vec::new();
    for claim in read.claims {
        let ioc = claim.ioc;
        if claim.outcome == Outcome::Fabricated {
            notes.push(format!("Left out {ioc}: the evidence does not hold it."));
        } else if indicators::Ioc::parse(ioc.kind, &ioc.value).is_none() {
            notes.push(format!("Left out {ioc}: it is not one well-formed value."));
        } else {
            notes.push(match claim.grounding.exists() {
                true => format!("Kept {ioc} ({}).", claim.grounding),
                false => format!("Kept {ioc}, which could not be checked."),
            });
            iocs.push(KeyIoc::new(ioc.kind, ioc.value));
        }
    }
    key.verdict = key.verdict.or(read.verdict.reported);
    if key.verdict.is_none() {
        notes.push("The report states no verdict; add one to the key.".to_owned());
    }
    let is_benign = key.verdict == Some(Verdict::NonMalice);
    let techniques: Vec<_> = read
        .techniques
        .claimed
        .into_iter()
        .map(OneOrMany::One)
        .collect();
    // A report that names none may just not have looked, so that part stays unscored.
    key.techniques = (is_benign || !techniques.is_empty()).then_some(techniques);
    key.iocs = (is_benign || !iocs.is_empty()).then_some(iocs);
    Ok((key, notes))
}
