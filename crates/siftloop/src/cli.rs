//! The `siftloop` command line.

use std::process::ExitCode;

use crate::common::{Common, Exit};
use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{self};

/// Improves an agent's instructions, and proves the gain on held-out cases.
#[derive(Parser)]
#[command(name = "siftloop", version, max_term_width = 100)]
#[command(after_help = "Example, in an empty folder and free:
  siftloop init && siftloop loop

Example, with a skill of your own:
  siftloop init tune --from ~/.claude/skills/review && cd tune
  siftloop import skill-creator ~/.claude/skills/review
  siftloop doctor && siftloop loop --max-usd 50")]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

/// The headings of `--help`. A command that is named nowhere goes under the last.
const HEADINGS: [(&str, &str); 6] = [
    (
        "The everyday path",
        "init import case doctor loop report apply",
    ),
    ("Cases and keys", "validate lock score schema"),
    (
        "After a loop",
        "certify revert regress compare ablate judge export",
    ),
    ("One stage at a time", "run trace blame rewrite gate ledger"),
    ("Upkeep", "leak-scan gc completions"),
    ("Forensics", ""),
];

#[derive(Subcommand)]
enum Command {
    Init(commands::init::Args),
    Validate(commands::validate::Args),
    Doctor(commands::doctor::Args),
    Lock(commands::lock::Args),
    Loop(commands::run_loop::Args),
    Certify(commands::certify::Args),
    Report(commands::report::Args),
    Regress(commands::regress::Args),
    Compare(commands::compare::Args),
    Ablate(commands::ablate::Args),
    Run(commands::run::Args),
    Trace(commands::trace::Args),
    Blame(commands::blame::Args),
    Rewrite(commands::rewrite::Args),
    Gate(commands::gate::Args),
    Ledger(commands::ledger::Args),
    Judge(commands::judge::Args),
    Export(commands::export::Args),
    LeakScan(commands::leak_scan::Args),
    Gc(commands::gc::Args),
    Schema(commands::schema::Args),
    /// Add a case, or draft and accept several
    #[command(subcommand)]
    Case(CaseCommand),
    /// Bring in cases, or earlier traces as runs
    #[command(subcommand)]
    Import(Import),
    Apply(commands::apply::Args),
    Revert(commands::apply::RevertArgs),
    /// Score the working instructions on a split, or one report against a key
    #[command(
        after_help = "Examples:\n  siftloop score --split train\n  siftloop score --key key.json --evidence logs/ --report report.md"
    )]
    Score(commands::score::Args),
    /// Print shell completions
    #[command(
        after_help = "Example:\n  siftloop completions bash > ~/.local/share/bash-completion/completions/siftloop"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[cfg(feature = "forensics")]
    #[command(flatten)]
    Forensic(crate::forensics::Command),
}

#[derive(Subcommand)]
enum Import {
    #[command(flatten)]
    Cases(commands::import_cases::Source),
    Runs(commands::import_runs::Args),
    #[cfg(feature = "forensics")]
    #[command(flatten)]
    Forensic(crate::forensics::Import),
}

#[derive(Subcommand)]
enum CaseCommand {
    /// Add a case to the suite, and draft its key for review
    Add(commands::case_add::Args),
    Draft(commands::case_draft::Args),
    /// Show the drafts, or make cases of them
    Accept(commands::case_draft::Choice),
    /// Delete drafts
    Reject(commands::case_draft::Choice),
}

fn dispatch(command: Command, common: &Common) -> Result<Exit> {
    #[cfg(feature = "forensics")]
    if !matches!(
        command,
        Command::Init(_)
            | Command::Forensic(_)
            | Command::Trace(_)
            | Command::Schema(_)
            | Command::Completions { .. }
    ) {
        pack::forge::ensure_evidence(&common.suite, &common.registry)?;
    }
    match command {
        Command::Init(args) => commands::init::run(args, common),
        Command::Validate(args) => commands::validate::run(args, common),
        Command::Doctor(args) => commands::doctor::run(args, common),
        Command::Lock(args) => commands::lock::run(args, common),
        Command::Loop(args) => commands::run_loop::run(args, common),
        Command::Certify(args) => commands::certify::run(args, common),
        Command::Report(args) => commands::report::run(args, common),
        Command::Regress(args) => commands::regress::run(args, common),
        Command::Compare(args) => commands::compare::run(args, common),
        Command::Ablate(args) => commands::ablate::run(args, common),
        Command::Run(args) => commands::run::run(args, common),
        Command::Trace(args) => commands::trace::run(args, common),
        Command::Blame(args) => commands::blame::run(args, common),
        Command::Rewrite(args) => commands::rewrite::run(args, common),
        Command::Gate(args) => commands::gate::run(args, common),
        Command::Ledger(args) => commands::ledger::run(args, common),
        Command::Judge(args) => commands::judge::run(args, common),
        Command::Export(args) => commands::export::run(args, common),
        Command::LeakScan(args) => commands::leak_scan::run(args, common),
        Command::Gc(args) => commands::gc::run(args, common),
        Command::Schema(args) => commands::schema::run(args, common),
        Command::Score(args) => commands::score::run(args, common),
        Command::Apply(args) => {
            commands::apply::apply(args, common).inspect(|_| commands::report::refresh(common))
        }
        Command::Revert(args) => {
            commands::apply::revert(args, common).inspect(|_| commands::report::refresh(common))
        }
        Command::Import(Import::Runs(args)) => commands::import_runs::run(args, common),
        Command::Case(CaseCommand::Add(args)) => commands::case_add::run(args, common),
        Command::Import(Import::Cases(source)) => commands::import_cases::run(source, common),
        Command::Case(CaseCommand::Draft(args)) => commands::case_draft::run(args, common),
        Command::Case(CaseCommand::Accept(choice)) => {
            commands::case_draft::decide(choice, true, common)
        }
        Command::Case(CaseCommand::Reject(choice)) => {
            commands::case_draft::decide(choice, false, common)
        }
        Command::Completions { shell } => completions(shell, common),
        #[cfg(feature = "forensics")]
        Command::Import(Import::Forensic(import)) => import.run(common),
        #[cfg(feature = "forensics")]
        Command::Forensic(command) => command.run(common),
    }
}

/// The list of commands for `--help`, since clap can give them only one heading.
fn commands_by_heading(cli: &clap::Command) -> String {
    let is_listed = |name: &str| {
        HEADINGS
            .iter()
            .any(|(_, names)| names.split(' ').any(|it| it == name))
    };
    let section = |(heading, names): (&str, &str)| {
        let listed = names
            .split(' ')
            .filter_map(|name| cli.find_subcommand(name));
        let rest = cli
            .get_subcommands()
            .filter(|it| names.is_empty() && !is_listed(it.get_name()));
        let line = |it: &clap::Command| {
            format!(
                "  {:<13}{}\n",
                it.get_name(),
                it.get_about().unwrap_or_default()
            )
        };
        let lines = String::from_iter(listed.chain(rest).map(line));
        if lines.is_empty() {
            lines
        } else {
            format!("{heading}:\n{lines}\n")
        }
    };
    HEADINGS.map(section).concat()
}

fn completions(shell: clap_complete::Shell, common: &Common) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut <Cli as clap::CommandFactory>::command(),
        "siftloop",
        &mut script,
    );
    let script = String::from_utf8(script)?;
    common.emit(&script, || script.clone())?;
    Ok(Exit::Done)
}

/// The whole command line, with its help.
pub fn command() -> clap::Command {
    let cli = Cli::command();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        commands_by_heading(&cli)
    );
    cli.help_template(template)
}

pub fn main(registry: suite::Registry) -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    crate::common::finish(dispatch(
        cli.command,
        &Common {
            registry,
            ..cli.common
        },
    ))
}
