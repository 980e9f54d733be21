//! `siftloop certify`.

use anyhow::{Result, ensure};
use journal::{Outcome, Started};
use runner::Gateway;
use suite::cli::{Common, Exit, Spending};
use suite::{Digest, Split, consent, versions};

use crate::certificate::{beginning, certify, conclude, is_same_test};
use crate::pool::Pool;
use crate::project::{Project, stored_artifacts};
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
    test(&mut project, &args)?;
    let withheld = conclude(&mut project)?;
    summary::print(&project, withheld, common)
}

fn test(project: &mut Project, args: &Args) -> Result<()> {
    let (start, candidate) = match &args.candidate {
        Some(name) => (
            project.suite.artifacts.clone(),
            versions::read(&project.suite, name)?,
        ),
        None => {
            let last = project.journal.history.latest()?;
            ensure!(
                last.searched.is_some() || last.started.given.is_some(),
                "the last loop was interrupted; run `siftloop loop` to resume it"
            );
            (
                stored_artifacts(&project.store, last.start()?)?,
                stored_artifacts(&project.store, last.candidate()?)?,
            )
        }
    };
    ensure!(
        !candidate.files().is_empty(),
        "the candidate holds no instructions; name a folder with CLAUDE.md or skills/"
    );
    ensure!(
        start != candidate,
        "there is nothing to certify: the candidate is the same as the starting point"
    );
    ensure!(
        project.suite.split(Split::Holdout).next().is_some(),
        "the suite has no held-out case; give some cases `\"split\": \"holdout\"`"
    );
    let lock = project.frozen()?;
    let Project {
        suite,
        store,
        journal,
        ..
    } = project;
    let gateway = Gateway::new(&suite.config);
    let mut pool = Pool::open(suite, store, &gateway)?;
    pool.add_arm(&candidate)?;
    let now = Started {
        given: Some(candidate.digest()),
        ..beginning(&mut pool, &start, lock)?
    };
    let is_same = |last: &&journal::Loop| {
        is_same_test(&last.started, &now)
            && (last.started.rules == journal::RULES || last.outcome() != Outcome::Unproven)
            && last.started.plan.start == now.plan.start
            && last
                .candidate()
                .is_ok_and(|digest| digest == candidate.digest())
    };
    let same = journal.history.loops.last().filter(is_same);
    if same.is_some_and(|last| last.outcome() != Outcome::Unproven) {
        return Ok(());
    }
    if suite.config.agent.is_paid() {
        let caps = [
            suite.config.budget.runs.map(|runs| format!("{runs} runs")),
            suite.config.budget.usd.map(|usd| format!("${usd:.2}")),
        ];
        let caps: Vec<_> = caps.into_iter().flatten().collect();
        let price = same
            .and_then(summary::price_of_proof)
            .map(|price| format!(" Proof may take {price}."))
            .unwrap_or_default();
        let estimate = format!(
            "This spends at most {} on held-out pairs, and stops when the test decides.{price}\n{}",
            caps.join(" and "),
            runner::payer(&suite.config.agent)
        );
        consent::require(&suite.config.budget, &estimate, args.spending.yes)?;
    }
    if same.is_none() {
        journal.record(&now)?;
    }
    let current = journal.history.latest()?;
    let work = Digest::of_json(&(current.started.hash, current.certificates.len()));
    gateway.meter().store_as(store, work, 0)?;
    certify(&mut pool, journal, &now.plan, Default::default())?;
    gateway.meter().finish()
}
