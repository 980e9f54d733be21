//! `siftloop loop`.

use anyhow::Result;
use orchestrator::certificate::conclude;
use orchestrator::improve::{Options, improve};
use orchestrator::project::Project;

use crate::common::{Common, Exit, Spending};
use crate::progress::Progress;
use crate::summary;

/// Improve the instructions lap by lap, then prove the gain on held-out cases
#[derive(Debug, Default, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop loop\n  siftloop loop --agent claude --max-usd 50\n  siftloop loop --propose --max-runs 40"
)]
pub struct Args {
    /// Spend only on blame and trials, and hand over ranked diffs for a person to review
    #[arg(long)]
    pub propose: bool,
    /// Begin a new loop, and do not resume an interrupted one
    #[arg(long)]
    pub fresh: bool,
    #[command(flatten)]
    pub spending: Spending,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut project = Project::open(args.spending.load(common)?, "loop")?;
    let options = Options {
        propose: args.propose,
        fresh: args.fresh,
    };
    improve(&mut project, &options, &Progress::new(&args.spending))?;
    let withheld = conclude(&mut project)?;
    summary::print(project, withheld, common)
}
