//! One loop, from the estimate to the certificate.

use anyhow::{Result, ensure};
use gate::Micro;
use gate::random::shuffled;
use rewriter::Rewriter;
use runner::Gateway;
use suite::{Artifacts, Split, Store};

use crate::Observer;
use crate::certificate::{beginning, certify, is_same_test};
use crate::driver::{self, Arm, DEARER_MODEL, Plan, Runs, Stage, Stop};
use crate::estimate::agree;
use crate::journal::{self, Loop, Resumed, Searched, Started};
use crate::laps::Laps;
use crate::project::{Journal, Project};
use crate::source::RunSource;

/// With fewer runs of the dearer model, its score is too uncertain to stop a search by.
const FEWEST_TO_MATCH: usize = 8;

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
    if let Some(agent) = suite.config.search_agent() {
        started.search_model = agent.model.clone();
        source.add_model(agent, true)?;
    }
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
    let price = agree(&mut source, &plan, &rewriter, || begin(journal))?;

    if journal.history.latest()?.searched.is_none() {
        let laps = journal.history.latest()?.driver_laps();
        let mut share = driver::share_of_search(&plan, price);
        share.target = score_to_match(&mut source, &share)?;
        let search = driver::search(
            &mut Laps::new(&mut source, journal, &rewriter)?,
            &share,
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
        && current.candidate()?.to_string() != plan.reference()
        && current.certificates.is_empty()
    {
        let spent = current.spent();
        let plan = Plan {
            micro_usd_a_run: price,
            ..plan
        };
        certify(&mut source, journal, &plan, spent)?;
    }
    gateway.meter().finish()
}

/// The train score that a cheaper model should reach: the dearer one's, less a quarter of the margin.
fn score_to_match(source: &mut RunSource<'_>, plan: &Plan) -> Result<Option<Micro>> {
    let Some(cost) = plan.cost.filter(|it| it.switches_model) else {
        return Ok(None);
    };
    let train = (0..plan.cases.len()).filter(|case| !plan.cases[*case].holdout);
    let mut cases = shuffled(train, plan.seed.into());
    let known = Vec::from_iter(
        source
            .stored(Stage::Comparison, DEARER_MODEL)?
            .into_iter()
            .map(|it| it.measure),
    );
    // These runs only tell the search when to stop, so they get little of its budget.
    cases.truncate(
        driver::forecast(plan, &known, None)
            .runs
            .unwrap_or(usize::MAX)
            / 12,
    );
    if cases.len() < FEWEST_TO_MATCH {
        return Ok(None);
    }
    let arm = Arm {
        arm: DEARER_MODEL.to_owned(),
        repeats: 1,
        skill: None,
    };
    let runs = driver::tally(source, plan, &[arm], &cases)?
        .runs
        .concat()
        .concat();
    let level = runs.iter().map(|it| it.score.value()).sum::<f64>() / runs.len() as f64;
    Ok(Some(Micro::of(level - cost.margin.value() / 4.0)))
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
    // Another clone's loop came without its runs.
    let has_runs = (last
        .laps
        .iter()
        .flat_map(|row| row.lap.survey.iter().chain(&row.lap.trial)))
    .all(|seen| {
        seen.measure
            .run
            .parse()
            .is_ok_and(|id| store.record_path("runs", id).exists())
    });
    last.ended.is_none()
        && has_runs
        && last.started.rules == journal::RULES
        && last.started.given.is_none()
        && last.started.search_model == now.search_model
        && last.started.plan.propose_only == now.plan.propose_only
        && is_same_test(&last.started, now)
        && is_stored
        && (is_working(last.start())
            || (last.certificate().is_some() && is_working(last.candidate())))
}
