//! The forms of `siftloop import` that add cases to the suite.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use importer::formats::{plugin_eval, promptfoo, sheet, skill_creator};
use importer::{Intake, Outcome, Remark, commits, transcripts};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use suite::Suite;

use crate::common::{Common, Exit, Spending};

const LISTED: usize = 30;

#[derive(Debug, clap::Subcommand)]
pub enum Source {
    /// Tasks from the commits that change both code and tests
    #[command(
        after_help = "Example:\n  siftloop import commits ~/src/app --setup 'npm ci' --check 'npx vitest run {tests}'"
    )]
    Commits(Commits),
    /// Drafts from your agent's saved sessions, first those in which you had to correct it
    #[command(after_help = "Example:\n  siftloop import transcripts && siftloop case accept")]
    Transcripts {
        /// A session, or a folder of them [default: those of Claude Code, Codex, Gemini and Copilot]
        dir: Option<PathBuf>,
        /// Add at most this many drafts
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// From skill-creator's evals.json and trigger sets
    #[command(after_help = "Example:\n  siftloop import skill-creator ~/.claude/skills/review")]
    SkillCreator {
        /// One file, or a folder with a skill or with many
        path: PathBuf,
        /// The skill that they are about, if their place does not tell
        #[arg(long, value_name = "NAME")]
        skill: Option<String>,
    },
    /// From the cases of `claude plugin eval`
    #[command(after_help = "Example:\n  siftloop import plugin-eval ~/src/my-plugin")]
    PluginEval {
        /// A plugin, its folder of evals, or one case
        dir: PathBuf,
        /// Make each case's scaffold script its `setup`, which runs in the sandbox with the network
        #[arg(long)]
        scaffold: bool,
    },
    /// From a promptfoo config
    #[command(after_help = "Example:\n  siftloop import promptfoo promptfooconfig.yaml")]
    Promptfoo { file: PathBuf },
    /// From a sheet whose columns are named as a case's fields, such as prompt, answer and rubric
    #[command(after_help = "Example:\n  siftloop import csv questions.csv")]
    Csv { file: PathBuf },
}

#[derive(Debug, clap::Args)]
pub struct Commits {
    /// A git repository; it is only read
    repo: PathBuf,
    /// The shell command that runs tests; {tests} stands for the commit's test files
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: String,
    /// A shell command that prepares each workspace, with the network; its result is cached
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Stop once this many cases are added
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// The commits to look at, as git names them
    #[arg(long, value_name = "REVS", default_value = "HEAD")]
    range: String,
    /// Have the rewriter's model word each prompt, in place of the commit's message
    #[arg(long)]
    reword: bool,
    #[command(flatten)]
    spending: Spending,
}

pub fn run(source: Source, common: &Common) -> Result<Exit> {
    let suite = match &source {
        Source::Commits(args) => args.spending.load(common)?,
        _ => common.load()?,
    };
    let (mut intake, mut seconds) = (Intake::open(&suite)?, None);
    match source {
        Source::Commits(args) => seconds = Some(import_commits(&mut intake, &args)?),
        Source::Transcripts { dir, limit } => {
            transcripts::import(&mut intake, dir.as_deref(), limit)?
        }
        Source::SkillCreator { path, skill } => {
            skill_creator::import(&mut intake, &path, skill.as_deref())?
        }
        Source::PluginEval { dir, scaffold } => plugin_eval::import(&mut intake, &dir, scaffold)?,
        Source::Promptfoo { file } => promptfoo::import(&mut intake, &file)?,
        Source::Csv { file } => sheet::import(&mut intake, &file)?,
    }
    print(&intake.finish()?, seconds, &suite, common)
}

fn import_commits(intake: &mut Intake, args: &Commits) -> Result<commits::Seconds> {
    let style =
        ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos} of {len} cases, {msg}")?;
    let bar = ProgressBar::new(args.limit as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(500));
    let told = AtomicUsize::new(0);
    let progress = |tried: usize, commits: usize, added: usize| {
        if bar.is_hidden() && told.fetch_max(tried, Ordering::Relaxed) < tried {
            log::info!("{added} cases so far, from {tried} of {commits} commits.");
        }
        bar.set_position(added as u64);
        bar.set_message(format!("from {tried} of {commits} commits"));
    };
    let confirm = |estimate: &str| bar.suspend(|| args.spending.confirm()(estimate));
    let options = commits::Options {
        repo: &args.repo,
        range: &args.range,
        check: &args.check,
        setup: args.setup.as_deref(),
        limit: args.limit,
        reword: args.reword.then_some(&confirm),
        progress: &progress,
    };
    commits::import(intake, &options)
}

pub fn print(
    outcome: &Outcome,
    seconds: Option<commits::Seconds>,
    suite: &Suite,
    common: &Common,
) -> Result<Exit> {
    let mut fields = json!(outcome);
    if let Some(seconds) = &seconds {
        fields["seconds"] = json!(seconds);
    }
    common.emit(&fields, || {
        let mut lines = list("Not carried over:", &outcome.skipped);
        lines.extend(list("Notes:", &outcome.notes));
        lines.extend(seconds.map(|it| {
            format!("Checks took {:.1} s, set-ups {:.1} s, and all else {:.1} s.", it.checks, it.setups, it.own)
        }));
        let noun = if outcome.drafts > 0 { "draft" } else { "case" };
        lines.push(format!("Added {} {noun}(s) to {}.", outcome.added, suite.config.cases.display()));
        lines.extend(match outcome.added {
            0 => None,
            _ if outcome.drafts > 0 => Some("Next: `siftloop case accept` shows the drafts, which count only once you accept them.".to_owned()),
            _ if suite.lock.is_some() => Some("Next: `siftloop lock --reason WHY`, and then `siftloop loop`.".to_owned()),
            _ => Some("Next: `siftloop loop`.".to_owned()),
        });
        lines.join("\n")
    })?;
    Ok(Exit::Done)
}

/// Each reason once, with the first place that it is given for.
fn list(title: &str, remarks: &[Remark]) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    remarks
        .iter()
        .for_each(|it| *counts.entry(&it.reason).or_default() += 1);
    let line = |remark: &Remark| {
        let more = match counts.remove(&*remark.reason)? {
            1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        let reason = suite::excerpt::ends(&remark.reason, 500).replace('\n', "\n      ");
        Some(format!("  {}{more}: {reason}", remark.source))
    };
    let mut lines = Vec::from_iter(remarks.iter().filter_map(line));
    if lines.len() > LISTED {
        let more = lines.split_off(LISTED).len();
        lines.push(format!("  and {more} more; --json lists all"));
    }
    (!lines.is_empty())
        .then(|| title.to_owned())
        .into_iter()
        .chain(lines)
        .collect()
}
