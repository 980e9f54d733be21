//! One loop, from the estimate to the certificate.

use anyhow::{Result, bail, ensure};
use rewriter::Rewriter;
use runner::{Gateway, RunLimits};
use suite::{Artifacts, Split, Store, consent};

use crate::Observer;
use crate::certificate::{beginning, certify, is_same_test};
use crate::driver::{self, Finished, Plan, PlannedRun, Runs, Stage, Stop};
use crate::journal::{self, Loop, Resumed, Searched, Started};
use crate::laps::Laps;
use crate::project::{Journal, Project};
use crate::source::RunSource;

pub struct Options {
    /// Spend only on the search, and test nothing on held-out cases.
    pub propose: bool,
    /// Begin a new loop, and do not resume an interrupted one.
    pub fresh: bool,
}

/// Searches for edits, and tests the result. The user's files stay as they are.
pub fn improve(project: &mut Project, options: &Options, observer: &dyn Observer) -> Result<()> {
    let count = |split| project.suite.split(split).count();
    let cases = project.suite.config.cases.display();
    ensure!(
        count(Split::Train) > 0,
        "{cases} has no train case; add cases with `siftloop case add`"
    );
    ensure!(
        options.propose || count(Split::Holdout) > 0,
        "{cases} has no held-out case, so nothing could be proven; hold some out, or run `siftloop loop --propose`"
    );
    project.suite.require_loadable()?;
    crate::live::require_in_step(&project.suite, None)?;
    let lock = project.frozen()?;
    let Project {
        suite,
        store,
        journal,
        ..
    } = project;
    let gateway = Gateway::new(&suite.config);
    let rewriter = Rewriter::open(suite, store, &gateway)?;
    let mut source = RunSource::open(suite, store, &gateway, observer)?;
    let mut started = beginning(&mut source, &suite.artifacts, lock)?;
    started.plan.propose_only = options.propose;
    suite
        .config
        .agent
        .traits
        .note
        .inspect(|note| observer.note(note));
    if let Some(voided) = source.runner.voided(&suite.artifacts)? {
        source.progress.note(&voided);
    }

    let interrupted = journal
        .history
        .loops
        .last()
        .filter(|last| !options.fresh && can_resume(last, &started, &suite.artifacts, store));
    let resumed = interrupted.map(|last| {
        source.progress.note(&format!(
            "Resuming the interrupted loop after lap {}.",
            last.laps.len()
        ));
        source.since_unix_ms = last.started.unix_ms;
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
    agree(&mut source, &plan, &rewriter, || begin(journal))?;

    if journal.history.latest()?.searched.is_none() {
        let laps = journal.history.latest()?.driver_laps();
        let search = driver::search(
            &mut Laps::new(&mut source, journal, &rewriter)?,
            &plan,
            &laps,
        )?;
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
        certify(&mut source, journal, &plan, spent)?;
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
    source: &mut RunSource<'_>,
    plan: &Plan,
    rewriter: &Rewriter<'_>,
    begin: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let config = &source.suite.config;
    let mut measures: Vec<_> = source
        .stored(Stage::Search, &plan.start)?
        .into_iter()
        .map(|stored| stored.measure)
        .collect();
    let Some(paid) = [&config.agent, rewriter.spec()]
        .into_iter()
        .find(|spec| spec.is_paid())
    else {
        if !plan.noise_free {
            source
                .progress
                .note(&driver::forecast(plan, &measures).to_string());
        }
        return begin();
    };
    let ask = |source: &RunSource<'_>, estimate: String| {
        consent::require(
            &config.budget,
            &format!("{estimate}\n{}", runner::payer(paid)),
            &|it| source.progress.confirm(it),
        )
    };
    let can_pay = plan.budget.runs != Some(0) && plan.budget.micro_usd != Some(0);
    if !measures.is_empty() || !config.agent.is_paid() || !can_pay {
        ask(source, driver::forecast(plan, &measures).to_string())?;
        return begin();
    }
    let case = plan
        .cases
        .iter()
        .position(|case| !case.holdout)
        .unwrap_or_default();
    let most = RunLimits::from(source.suite.limits_of(&source.suite.cases[case])).usd;
    ask(
        source,
        format!(
            "No stored run tells what a run costs, so one pilot run comes first, limited to ${most:.2}, and then the estimate."
        ),
    )?;
    begin()?;
    if plan
        .budget
        .runs
        .is_some_and(|cap| source.metered().runs >= cap)
    {
        return Ok(());
    }
    source.launch(&PlannedRun {
        stage: Stage::Search,
        arm: plan.start.clone(),
        case,
        repeat: 0,
    })?;
    match source.wait()?.1 {
        Finished::Scored(measure) => measures.push(measure),
        Finished::CutOff { .. } => return Ok(()),
        Finished::Missing { reason, .. } => {
            bail!(source.outage(format!("the pilot run failed: {reason}")))
        }
    }
    ask(source, driver::forecast(plan, &measures).to_string())
}
