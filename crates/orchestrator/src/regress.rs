//! The regression test of the working instructions against another version.

use anyhow::Result;
use gate::{Regression, Sample, Standing};
use serde::{Deserialize, Serialize};
use suite::{Artifacts, Digest, Lock, Suite};

use crate::certificate::beginning;
use crate::comparison::Comparison;
use crate::driver::Spent;
use crate::{Observer, reach};

/// How a test of two arms last ended.
#[derive(Serialize, Deserialize)]
struct Ended {
    looks: u32,
    regression: Regression,
    sample: Sample,
}

impl Ended {
    const SHELF: &str = "regressions";
}

/// `max_runs` replaces the default budget.
pub fn test(
    suite: &Suite,
    base: &Artifacts,
    max_runs: Option<u32>,
    observer: &dyn Observer,
) -> Result<(Regression, Sample, Spent)> {
    let store = suite.store()?;
    let _hold = store.hold("regress")?;
    let mut comparison = Comparison::open([suite], &store, observer)?;
    comparison.add_arm(0, base)?;
    let working = comparison.add_arm(0, &suite.artifacts)?;
    let runs = if suite.config.agent.is_noise_free() {
        // Room for both arms on every case, and for runs that go missing.
        u32::try_from(4 * suite.cases.len())?
    } else {
        crate::driver::REGRESS_RUNS
    };
    let source = &mut comparison.sources[0];
    let started = beginning(source, base, Lock::of(&suite.cases).digest())?;
    // Runs are shared only by tests of the same two arms, so neither arm's are older than the other's.
    source.test = Digest::of_json(&(base.digest(), suite.artifacts.digest()));
    let id = Digest::of_json(&(
        source.test,
        started.setup,
        started.lock,
        crate::journal::RULES,
    ));
    let reachable = reach::train_cases(source, base)?;
    let earlier: Option<Ended> = store.get(Ended::SHELF, id)?;
    let looks = earlier.as_ref().map_or(0, |it| it.looks) + 1;
    // A failure stands, since trying again until the gate passes would pass anything.
    if let Some(earlier) =
        earlier.filter(|it| it.regression.outcome == Standing::Worse && !started.plan.noise_free)
    {
        return Ok((earlier.regression, earlier.sample, Spent::default()));
    }
    let plan = comparison.plan(base, runs, max_runs)?;
    let (regression, sample, spent) =
        crate::driver::regress(&mut comparison, &plan, &working, &reachable, looks)?;
    let ended = Ended {
        looks,
        regression,
        sample,
    };
    store.put(Ended::SHELF, id, &ended)?;
    comparison.finish()?;
    Ok((ended.regression, ended.sample, spent))
}
