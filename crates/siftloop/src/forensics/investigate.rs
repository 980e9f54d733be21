//! `siftloop investigate`.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit, choice, confirm, named};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use suite::{Artifacts, Outage};

use casework::investigate::case::{Case, Intake, require_state, rows_in};
use casework::investigate::course::{self, Host, bundled_instructions};
use casework::investigate::engines::{Mode, Setup};
use casework::investigate::record::Review;
use casework::investigate::{publish, spans};

const QUESTION: &str = "Does this evidence show malicious activity?";
const MODES: &[&str] = &["baseline", "cloud", "airgap", "dual"];
const MAX_QUESTION_BYTES: u64 = suite::text::MIB;

/// Investigate evidence that has no answer key, trusting only what independent engines agree on
#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = "Examples:
  siftloop investigate --evidence ws12 --out case-ws12
  siftloop investigate --evidence ws12 --out case-ws12 --mode cloud --max-usd 15
  siftloop investigate reverify --out case-ws12 --mode airgap --engines engines.yaml"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The evidence, a folder or a file; it is only ever read
    #[arg(long, value_name = "DIR", required_unless_present = "as_agent")]
    evidence: Option<PathBuf>,
    /// The case's folder; if it holds a case already, that case goes on
    #[arg(long, value_name = "DIR", required_unless_present = "as_agent")]
    out: Option<PathBuf>,
    /// What the engines are asked
    #[arg(long, value_name = "TEXT", default_value = QUESTION)]
    question: String,
    /// The instructions and their rules; by default the bundled Protocol SIFT
    #[arg(long, value_name = "DIR", env = "SIFTLOOP_ARTIFACTS")]
    artifacts: Option<PathBuf>,
    /// More Sigma rules for the survey, such as SigmaHQ's: a file or a folder
    #[arg(long, value_name = "PATH")]
    sigma: Option<PathBuf>,
    /// Act as a suite's `command` agent: the question on standard input, a trace on standard output
    #[arg(long, conflicts_with_all = ["evidence", "out", "question"])]
    as_agent: bool,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Debug, clap::Args)]
struct Choice {
    /// Fixed when the case opens; by default what --engines names, and without it `baseline`
    #[arg(long, value_parser = choice::<Mode>(MODES))]
    mode: Option<Mode>,
    /// The file that names the models and their budgets
    #[arg(long, value_name = "FILE")]
    engines: Option<PathBuf>,
    /// The cloud engine's model
    #[arg(long)]
    model: Option<String>,
    /// Spend at most this many dollars on the case
    #[arg(long, value_name = "USD")]
    max_usd: Option<f64>,
    /// Agree to the cost estimate without being asked
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Go on with a case that was stopped
    Resume {
        /// The case's folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// It must be the case's own
        #[arg(long, value_parser = choice::<Mode>(MODES))]
        mode: Option<Mode>,
        /// Agree to the cost estimate without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// Investigate the same evidence in another mode, in a chain of its own
    Reverify {
        /// The case's folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        choice: Choice,
    },
    /// Assert a finding on your own authority
    Approve(Decision),
    /// Take a finding out of the report's claims
    Reject(Decision),
    /// Print the case as OpenTelemetry spans, with findings and tool calls linked both ways
    Export {
        /// The case's folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Send the spans to this OTLP/HTTP collector instead
        #[arg(long, value_name = "URL")]
        endpoint: Option<String>,
    },
}

#[derive(Debug, clap::Args)]
struct Decision {
    /// The finding, such as F1
    id: String,
    /// The case's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Why, for the ledger
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
    /// Who decided; the row is signed with your key in any case
    #[arg(
        long,
        value_name = "NAME",
        env = "USER",
        default_value = "the examiner"
    )]
    by: String,
}

impl Choice {
    /// The mode, with the engines file under these options.
    fn resolve(&self, registry: &suite::Registry) -> Result<(Mode, Setup)> {
        let mut setup = Setup::read(self.engines.as_deref())?;
        let mode = self.mode.unwrap_or(setup.implied_mode());
        if let Some(model) = self.model.clone() {
            ensure!(
                matches!(mode, Mode::Cloud | Mode::Dual),
                "--model names the cloud engine, which {mode} mode has not; add --mode cloud"
            );
            setup.cloud = Some(suite::AgentSpec {
                model: Some(model),
                ..setup.claude(registry)?
            });
        }
        setup.budget.usd = self.max_usd.or(setup.budget.usd);
        ensure!(
            setup
                .budget
                .usd
                .is_none_or(|usd| (0.0..=1e9).contains(&usd)),
            "the budget is a number of dollars, from 0 up"
        );
        Ok((mode, setup))
    }
}

fn export(out: &Path, endpoint: Option<String>, common: &Common) -> Result<Exit> {
    let rows = rows_in(out)?;
    let spans = spans::of(&require_state(out, &rows)?, &rows)?;
    let Some(address) = endpoint else {
        crate::common::print(&report::otlp::json(&spans))?;
        return Ok(Exit::Done);
    };
    report::otlp::Endpoint::new(&address)?.send(&spans)?;
    common.emit(&json!({"spans": spans.len()}), || {
        format!("Exported {} spans.", spans.len())
    })?;
    Ok(Exit::Done)
}

fn start(args: Args, out: &Path, seed: Option<u32>, common: &Common) -> Result<Case> {
    let (mode, mut setup) = args.choice.resolve(&common.registry)?;
    setup.seed = seed.unwrap_or(setup.seed);
    let mut instructions = args
        .artifacts
        .as_deref()
        .map_or_else(bundled_instructions, Artifacts::read)?;
    // A suite's control arm has no instructions, and the runner wants a file.
    if instructions.files().is_empty() {
        instructions = instructions.with_text(Artifacts::GLOBAL, "");
    }
    let intake = Intake {
        evidence: args.evidence.unwrap_or("evidence".into()),
        mode,
        question: args.question,
        setup,
        instructions,
        sigma: args.sigma,
        reverifies: None,
    };
    let is_mode_named = args.choice.mode.is_some() || args.choice.engines.is_some();
    let host = Host {
        registry: &common.registry,
        confirm: &confirm(args.choice.yes),
    };
    course::investigate(out, intake, is_mode_named, &host)
}

fn review(
    Decision {
        id,
        out,
        reason,
        by,
    }: Decision,
    approved: bool,
) -> Result<Case> {
    course::review(
        &out,
        Review {
            id,
            by,
            reason,
            approved,
        },
    )
}

fn act_as_agent(mut args: Args, common: &Common) -> Result<Exit> {
    args.question.clear();
    std::io::stdin()
        .take(MAX_QUESTION_BYTES + 1)
        .read_to_string(&mut args.question)?;
    ensure!(
        args.question.len() as u64 <= MAX_QUESTION_BYTES,
        "the question is over the limit of 1 MiB; put such material among the evidence"
    );
    // The suite's `model` is the mode, so that `compare` can set modes against each other.
    if let Ok(name) = std::env::var("SIFTLOOP_MODEL") {
        let mode = named(&name).ok();
        args.choice.mode =
            Some(mode.context("this agent's `model` must be baseline, cloud, airgap or dual")?);
    }
    let out = tempfile::tempdir()?;
    // Without it, each repeat of a case would be the same sample.
    let seed = std::env::var("SIFTLOOP_SEED")
        .ok()
        .and_then(|seed| seed.parse().ok());
    match start(args, out.path(), seed, common) {
        Ok(mut case) => crate::common::print(&publish::as_trace(&mut case)?).map(|()| Exit::Done),
        Err(error) if error.is::<Outage>() => {
            eprintln!("error: {error:#}");
            drop(out);
            std::process::exit(Outage::EXIT_STATUS)
        }
        Err(error) => Err(error),
    }
}

pub fn run(mut args: Args, common: &Common) -> Result<Exit> {
    let case = match (args.command.take(), args.out.take()) {
        (Some(Command::Resume { out, mode, yes }), _) => course::resume(
            &out,
            mode,
            &Host {
                registry: &common.registry,
                confirm: &confirm(yes),
            },
        )?,
        (Some(Command::Reverify { out, choice }), _) => {
            let (mode, setup) = choice.resolve(&common.registry)?;
            course::reverify(
                &out,
                mode,
                setup,
                &Host {
                    registry: &common.registry,
                    confirm: &confirm(choice.yes),
                },
            )?
        }
        (Some(Command::Approve(decision)), _) => review(decision, true)?,
        (Some(Command::Reject(decision)), _) => review(decision, false)?,
        (Some(Command::Export { out, endpoint }), _) => return export(&out, endpoint, common),
        (None, Some(out)) => start(args, &out, None, common)?,
        (None, None) => return act_as_agent(args, common),
    };
    common.emit(&publish::summary(&case), || publish::words(&case))?;
    Ok(Exit::unless(!case.state.changed.is_empty()))
}
