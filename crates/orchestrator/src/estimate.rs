//! What a loop tells the user before it spends, and the pilot runs that find its prices.

use anyhow::{Result, bail};
use gate::Measure;
use rewriter::Rewriter;
use runner::RunLimits;
use suite::{Config, consent};

use crate::driver::{self, DEARER_MODEL, Finished, Plan, PlannedRun, Runs, Stage};
use crate::source::RunSource;

/// Shows the estimate, and for paid work waits for the user's word. `begin` is called before the
/// first run, so that even a pilot run is on the record. Gives the price of a certificate's run, if that
/// is on another model than the search.
pub(crate) fn agree(
    source: &mut RunSource<'_>,
    plan: &Plan,
    rewriter: &Rewriter<'_>,
    begin: impl FnOnce() -> Result<()>,
) -> Result<Option<u64>> {
    let config = &source.suite.config;
    let case = plan
        .cases
        .iter()
        .position(|case| !case.holdout)
        .unwrap_or_default();
    let pilot = |stage, arm: &str| PlannedRun {
        stage,
        arm: arm.to_owned(),
        case,
        repeat: 0,
    };
    let mut pilots = vec![pilot(Stage::Search, &plan.start)];
    if config.search_agent().is_some() || config.agent_to_match().is_some() {
        pilots.push(pilot(Stage::Comparison, plan.reference()));
    }
    let mut measures = Vec::new();
    for pilot in &pilots {
        let stored = source.stored(pilot.stage, &pilot.arm)?.into_iter();
        measures.push(Vec::from_iter(stored.map(|it| it.measure)));
    }
    let models = models(config, rewriter);
    let estimate = |measures: &[Vec<Measure>]| {
        let forecast = driver::forecast(plan, &measures[0], certificate_price(plan, measures));
        format!("{forecast}\n{models}")
    };
    let Some(paid) = [&config.agent, rewriter.spec()]
        .into_iter()
        .find(|spec| spec.is_paid())
    else {
        if !plan.is_exact() {
            source.progress.note(&estimate(&measures));
        }
        return begin().map(|()| None);
    };
    let ask = |source: &RunSource<'_>, estimate: String| {
        let words = format!("{estimate}\n{}", runner::payer(paid));
        consent::require(&config.budget, &words, &|it| source.progress.confirm(it))
    };
    let can_pay = plan.budget.runs != Some(0) && plan.budget.micro_usd != Some(0);
    let unpriced = measures.iter().filter(|it| it.is_empty()).count();
    if unpriced == 0 || !config.agent.is_paid() || !can_pay {
        ask(source, estimate(&measures))?;
        return begin().map(|()| certificate_price(plan, &measures));
    }
    let most = RunLimits::from(source.suite.limits_of(&source.suite.cases[case])).usd;
    let which = if unpriced == 1 {
        "one pilot run"
    } else {
        "one pilot run on each model"
    };
    ask(
        source,
        format!(
            "No stored run tells what a run costs, so {which} comes first, limited to ${most:.2}, and then the estimate."
        ),
    )?;
    begin()?;
    for (pilot, measures) in pilots
        .iter()
        .zip(&mut measures)
        .filter(|it| it.1.is_empty())
    {
        let spent = source.metered();
        if plan.budget.runs.is_some_and(|cap| spent.runs >= cap)
            || plan
                .budget
                .micro_usd
                .is_some_and(|cap| spent.micro_usd >= cap)
        {
            return Ok(None);
        }
        source.launch(pilot)?;
        match source.wait()?.1 {
            Finished::Scored(measure) => measures.push(measure),
            Finished::CutOff { .. } => return Ok(None),
            Finished::Missing { reason, .. } => {
                bail!(source.outage(format!("the pilot run failed: {reason}")))
            }
        }
    }
    ask(source, estimate(&measures))?;
    Ok(certificate_price(plan, &measures))
}

/// From the runs of the search's model, and those of the other one.
fn certificate_price(plan: &Plan, measures: &[Vec<Measure>]) -> Option<u64> {
    let mean = |runs: &Vec<Measure>| {
        runs.iter()
            .map(|it| it.micro_usd)
            .sum::<u64>()
            .checked_div(runs.len() as u64)
    };
    let other = mean(measures.get(1)?).filter(|price| *price > 0)?;
    Some(match plan.reference() {
        DEARER_MODEL => other.midpoint(mean(&measures[0])?),
        _ => other,
    })
}

/// Which model does what.
fn models(config: &Config, rewriter: &Rewriter<'_>) -> String {
    let own = config.agent.name();
    let runs = match (config.search_agent(), config.agent_to_match()) {
        (_, Some(dearer)) => format!(
            "Runs are made by {own}, which has to match {}",
            dearer.name()
        ),
        (Some(cheap), _) => format!(
            "Laps are run by {}, and the certificate by {own}",
            cheap.name()
        ),
        _ => format!("Runs are made by {own}"),
    };
    format!("{runs}. Edits are written by {}.", rewriter.spec().name())
}
