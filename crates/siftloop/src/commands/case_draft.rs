//! `siftloop case draft`, `case accept` and `case reject`.

use std::io::IsTerminal;

use anyhow::Result;
use importer::{Intake, draft};
use serde_json::json;
use suite::{CaseLine, Workspace, excerpt};

use crate::common::{Common, Exit, Spending, print};

/// Have a model propose varied cases and near-miss triggers, for you to accept
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  siftloop case draft --count 30 --max-usd 2 && siftloop case accept"
)]
pub struct Args {
    /// How many drafts to ask for
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop case accept\n  siftloop case accept --all\n  siftloop case reject draft-5d1e07aa93c2"
)]
pub struct Choice {
    /// The drafts; with none, each is shown, and on a terminal you are asked about it
    ids: Vec<String>,
    /// Every draft
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = args.spending.load(common)?;
    let mut intake = Intake::open(&suite)?;
    draft::propose(&mut intake, args.count.into(), &args.spending.confirm())?;
    super::import_cases::print(&intake.finish()?, None, &suite, common)
}

pub fn decide(choice: Choice, accepts: bool, common: &Common) -> Result<Exit> {
    let suite = common.load()?;
    let drafts = draft::waiting(&suite)?;
    let (mut accepted, mut rejected) = (Vec::new(), Vec::new());
    let named = if accepts {
        &mut accepted
    } else {
        &mut rejected
    };
    if choice.all {
        named.extend(drafts.iter().map(|draft| draft.id.clone()));
    } else if !choice.ids.is_empty() {
        *named = choice.ids;
    } else if common.json || !std::io::stdin().is_terminal() || drafts.is_empty() {
        common.emit(&json!({"drafts": drafts}), || {
            let shown = String::from_iter(drafts.iter().map(|draft| describe(draft) + "\n\n"));
            format!(
                "{shown}{} draft(s) wait. Name those to accept, or pass --all.",
                drafts.len()
            )
        })?;
        return Ok(Exit::Done);
    } else {
        for draft in &drafts {
            print(&format!("\n{}", describe(draft)))?;
            eprint!("[a]ccept, [r]eject, [s]kip or [q]uit? ");
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer)?;
            match answer.to_lowercase().chars().next() {
                Some('a') => accepted.push(draft.id.clone()),
                Some('r') => rejected.push(draft.id.clone()),
                Some('q') | None => break,
                Some(_) => {}
            }
        }
    }
    draft::decide(&suite, &accepted, &rejected)?;
    let waiting = draft::waiting(&suite)?.len();
    common.emit(
        &json!({"accepted": accepted, "rejected": rejected, "waiting": waiting}),
        || {
            let is_locked = suite.lock.is_some() && !accepted.is_empty();
            let relock = if is_locked {
                " Run `siftloop lock --reason WHY` before the next loop."
            } else {
                ""
            };
            format!(
                "Accepted {} and rejected {}; {waiting} draft(s) wait.{relock}",
                accepted.len(),
                rejected.len()
            )
        },
    )?;
    Ok(Exit::Done)
}

fn describe(draft: &CaseLine) -> String {
    let author = if draft.model_written {
        " (written by a model)"
    } else {
        ""
    };
    let prompt = excerpt::ends(&draft.prompt, 1500).replace('\n', "\n  ");
    let mut lines = vec![format!("{}{author}\n  {prompt}", draft.id)];
    lines.extend(
        draft
            .rubric
            .iter()
            .map(|statement| format!("  Rubric: {statement}")),
    );
    lines.extend(
        draft
            .triggers
            .iter()
            .map(|(skill, loads)| format!("  Loads {skill}: {loads}")),
    );
    if let Some(Workspace::Repository { repo, rev }) = &draft.workspace {
        lines.push(format!("  Workspace: {} at {rev}", repo.display()));
    }
    lines.join("\n")
}
