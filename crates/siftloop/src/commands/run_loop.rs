//! `siftloop loop`.

use anyhow::{Result, bail, ensure};
use driver::{Finished, Job, Plan, Runs, Stage, Stop};
use journal::{Loop, Resumed, Searched, Started};
use rewriter::Rewriter;
use runner::{Gateway, RunLimits};
use suite::cli::{Common, Exit, Spending};
use suite::{AgentKind, Artifacts, Split, Store, consent};

use crate::certificate::{beginning, certify, conclude, is_same_test};
use crate::lab::Lab;
use crate::pool::Pool;
use crate::project::{Journal, Project};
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
    improve(&mut project, &args)?;
    let withheld = conclude(&mut project)?;
    summary::print(&project, withheld, common)
}

fn improve(project: &mut Project, args: &Args) -> Result<()> {
    let count = |split| project.suite.split(split).count();
    let cases = project.suite.config.cases.display();
    ensure!(
        count(Split::Train) > 0,
        "{cases} has no train case; add cases with `siftloop case add`"
    );
    ensure!(
        args.propose || count(Split::Holdout) > 0,
        "{cases} has no held-out case, so nothing could be proven; hold some out, or run `siftloop loop --propose`"
    );
    let lock = project.frozen()?;
    let Project {
        suite,
        store,
        journal,
        ..
    } = project;
    let gateway = Gateway::new(&suite.config);
    let rewriter = Rewriter::open(suite, store, &gateway)?;
    let mut pool = Pool::open(suite, store, &gateway)?;
    let mut started = beginning(&mut pool, &suite.artifacts, lock)?;
    started.plan.propose_only = args.propose;
    if suite.config.agent.kind == AgentKind::Baseline {
        pool.progress.note(summary::RULE_BASED);
    }
    if let Some(voided) = pool.runner.voided(&suite.artifacts)? {
        pool.progress.note(&voided);
    }

    let interrupted = journal
        .history
        .loops
        .last()
        .filter(|last| !args.fresh && can_resume(last, &started, &suite.artifacts, store));
    let resumed = interrupted.map(|last| {
        pool.progress.note(&format!(
            "Resuming the interrupted loop after lap {}.",
            last.laps.len()
        ));
        pool.since_unix_ms = last.started.unix_ms;
        Resumed {
            budget: started.plan.budget,
            jobs: started.plan.jobs,
        }
    });
    let plan = match interrupted {
        Some(last) => Plan {
            budget: started.plan.budget,
            jobs: started.plan.jobs,
            ..last.started.plan.clone()
        },
        None => started.plan.clone(),
    };
    let begin = |journal: &mut Journal| {
        match &resumed {
            Some(resumed) => journal.record(resumed)?,
            None => journal.record(&started)?,
        };
        let current = journal.history.latest()?;
        gateway
            .meter()
            .store_as(store, current.started.hash, current.spent().micro_usd)
    };
    agree(&mut pool, &plan, &rewriter, args.spending.yes, || {
        begin(journal)
    })?;

    if journal.history.latest()?.searched.is_none() {
        let laps = journal.history.latest()?.driver_laps();
        let search = driver::search(&mut Lab::new(&mut pool, journal, &rewriter), &plan, &laps)?;
        journal.record(&Searched { search })?;
    }
    let current = journal.history.latest()?;
    let is_sound = current
        .searched
        .as_ref()
        .is_some_and(|searched| !matches!(searched.search.stop, Stop::BrokenSignal(_)));
    if is_sound
        && !plan.propose_only
        && current.candidate()? != current.start()?
        && current.certificates.is_empty()
    {
        let spent = current.spent();
        certify(&mut pool, journal, &plan, spent)?;
    }
    gateway.meter().finish()
}

/// A loop goes on only under the same test and from the same files, or with its result already applied.
fn can_resume(last: &Loop, now: &Started, working: &Artifacts, store: &Store) -> bool {
    let is_working =
        |digest: Result<suite::Digest>| digest.is_ok_and(|digest| digest == working.digest());
    let is_stored = last.candidate().is_ok_and(|candidate| {
        store
            .artifacts(candidate)
            .is_ok_and(|found| found.is_some())
    });
    last.ended.is_none()
        && last.started.rules == journal::RULES
        && last.started.given.is_none()
        && last.started.plan.propose_only == now.plan.propose_only
        && is_same_test(&last.started, now)
        && is_stored
        && (is_working(last.start())
            || (last.certificate().is_some() && is_working(last.candidate())))
}

/// Shows the estimate, and for paid work waits for the user's word. `begin` is called before the
/// first run, so that even a pilot run is on the record.
fn agree(
    pool: &mut Pool<'_>,
    plan: &Plan,
    rewriter: &Rewriter<'_>,
    yes: bool,
    begin: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let config = &pool.suite.config;
    let mut measures: Vec<_> = pool
        .stored(Stage::Search, &plan.start)?
        .into_iter()
        .map(|stored| stored.measure)
        .collect();
    let Some(paid) = [&config.agent, rewriter.spec()]
        .into_iter()
        .find(|spec| spec.is_paid())
    else {
        if !plan.noise_free {
            pool.progress
                .note(&driver::forecast(plan, &measures).to_string());
        }
        return begin();
    };
    let ask = |pool: &Pool<'_>, estimate: String| {
        pool.progress.paused(|| {
            consent::require(
                &config.budget,
                &format!("{estimate}\n{}", runner::payer(paid)),
                yes,
            )
        })
    };
    let can_pay = plan.budget.runs != Some(0) && plan.budget.micro_usd != Some(0);
    if !measures.is_empty() || !config.agent.is_paid() || !can_pay {
        ask(pool, driver::forecast(plan, &measures).to_string())?;
        return begin();
    }
    let case = plan
        .cases
        .iter()
        .position(|case| !case.holdout)
        .unwrap_or_default();
    let most = RunLimits::from(pool.suite.limits_of(&pool.suite.cases[case])).usd;
    ask(
        pool,
        format!(
            "No stored run tells what a run costs, so one pilot run comes first, limited to ${most:.2}, and then the estimate."
        ),
    )?;
    begin()?;
    if plan
        .budget
        .runs
        .is_some_and(|cap| pool.metered().runs >= cap)
    {
        return Ok(());
    }
    pool.launch(&Job {
        stage: Stage::Search,
        arm: plan.start.clone(),
        case,
        repeat: 0,
    })?;
    match pool.wait()?.1 {
        Finished::Scored(measure) => measures.push(measure),
        Finished::CutOff { .. } => return Ok(()),
        Finished::Missing { reason, .. } => {
            bail!(pool.outage(format!("the pilot run failed: {reason}")))
        }
    }
    ask(pool, driver::forecast(plan, &measures).to_string())
}
