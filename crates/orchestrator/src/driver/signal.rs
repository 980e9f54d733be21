//! Signs that the scores cannot guide a search, so that more runs would be wasted.

use gate::{Measure, Observation, Pool, Rate};

use crate::driver::Plan;

/// Runs of the start that must agree before anything is concluded from them.
const ENOUGH_RUNS: usize = 6;
/// Edits that must have been tried before their lack of any effect is a sign.
const ENOUGH_TRIALS: usize = 5;

/// The search stops once the share of runs that hit a limit is clearly above this.
const TOO_MANY_LIMIT_HITS: f64 = 0.17;

/// The cause, with its remedy. `laps` counts those without an edit too.
pub(crate) fn broken(plan: &Plan, pool: &Pool, laps: usize, trials: usize) -> Option<String> {
    let runs = || pool.observations().iter().map(|it| &it.measure);
    let (count, first) = (runs().count(), runs().next()?);
    let train = plan.cases.iter().filter(|case| !case.holdout).count();
    if count < ENOUGH_RUNS.min(train) {
        return None;
    }
    // A rejected edit may be what made its own runs hit a limit.
    let is_ours = |run: &&Observation| {
        pool.edits_of(run.arm)
            .iter()
            .all(|it| pool.kept().contains(it))
    };
    let ours = || pool.observations().iter().filter(is_ours);
    let limited = Rate::new(
        ours().filter(|it| it.measure.hit_limit).count(),
        ours().count(),
    );
    let loads_nothing = |run: &Measure| run.skills.as_ref().is_some_and(Vec::is_empty);
    Some(if limited.interval[0] > TOO_MANY_LIMIT_HITS {
        format!(
            "{} of {} runs hit a limit on turns, time or money, so edits would learn to hurry; raise `limits`",
            limited.count, limited.of
        )
    } else if runs().all(|run| run.incomplete) {
        format!("all {count} runs crashed, refused or gave no answer; see why with `siftloop run`")
    } else if plan.only_skills && laps >= ENOUGH_TRIALS && runs().all(loads_nothing) {
        format!(
            "no skill loaded in any of {count} runs, so its text is never read; make its description fit the prompts"
        )
    } else if trials >= ENOUGH_TRIALS
        // That no deletion changes a good score is just what a search for cost hopes to find.
        && (!plan.shortens() || first.score == gate::Micro(0))
        && runs().all(|run| run.score == first.score)
    {
        format!(
            "all {count} runs scored the same ({:.2}) through {trials} edits; check that the keys fit the reports and that the agent reads its instructions",
            first.score.value()
        )
    } else {
        return None;
    })
}
