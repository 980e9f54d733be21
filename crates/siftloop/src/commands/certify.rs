//! `siftloop certify`.

use anyhow::Result;
use orchestrator::certificate::{conclude, test};
use orchestrator::project::Project;

use crate::common::{Common, Exit, Spending};
use crate::progress::Progress;
use crate::summary;

/// Go on with the held-out test of an unproven result, on a new budget
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop certify --max-runs 200\n  siftloop certify --candidate my-edit/"
)]
pub struct Args {
    /// Test this version of the instructions against the working ones, in place of the last loop's result
    #[arg(long, value_name = "DIR_OR_GIT_REV")]
    candidate: Option<String>,
    #[command(flatten)]
    spending: Spending,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut project = Project::open(args.spending.load(common)?, "certify")?;
    orchestrator::live::require_in_step(&project.suite, None)?;
    test(
        &mut project,
        args.candidate.as_deref(),
        &Progress::new(&args.spending),
    )?;
    let withheld = conclude(&mut project)?;
    summary::print(project, withheld, common)
}
