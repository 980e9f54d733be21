//! The two tests of one arm against another: the certificate, and the regression gate.

use anyhow::{Result, ensure};
use gate::{Outcome, Regression, Standing};

use crate::driver::pairs::{Design, collect};
use crate::driver::{CASES_TO_APPLY, Certificate, Claim, Plan, Runs, Spent, Stage};

/// The runs of a regression test for which no budget is named.
pub const REGRESS_RUNS: u32 = 300;
/// A test that is asked to go on adds at least this many pairs before it gives up again.
const MORE_PAIRS: usize = 10;

/// Tests a candidate against the plan's start, on fresh pairs of held-out runs.
pub fn certify(runs: &mut impl Runs, plan: &Plan, claim: &Claim<'_>) -> Result<Certificate> {
    ensure!(
        claim.candidate != plan.reference(),
        "the candidate is the start itself, so there is nothing to certify"
    );
    let earlier = claim.earlier.filter(|it| !it.sample.pairs.is_empty());
    let design = Design {
        stage: Stage::Certificate,
        arms: [plan.reference(), claim.candidate],
        cases: (0..plan.cases.len())
            .filter(|case| plan.cases[*case].holdout)
            .collect(),
        train: Vec::new(),
        spent: claim.spent,
        opening: earlier.map(|it| it.opening),
        planned: earlier.map_or(claim.planned, |it| it.sample.planned),
    };
    let recorded = earlier.map_or(0, |it| it.sample.pairs.len());
    let groups = gate::Case::groups(plan.cases.iter().filter(|case| case.holdout));
    let collected = collect(runs, plan, design, |paired, more_pairs| {
        // A gain is applied only once enough groups have been tested.
        let lacks_groups = (paired.gain() > 0.0 || plan.cost.is_some())
            && groups >= CASES_TO_APPLY
            && paired.groups() < CASES_TO_APPLY;
        let may_give_up = paired.pairs() >= recorded + MORE_PAIRS;
        let is_over =
            (paired.pairs() > recorded && !lacks_groups && paired.is_settled(claim.attempt))
                || (may_give_up && paired.is_futile(claim.attempt, more_pairs));
        (!is_over).then_some(0.0)
    })?;
    let finding = plan.paired(&collected.sample)?.certificate(claim.attempt);
    if let Some(outage) = collected
        .outage
        .filter(|_| finding.outcome == Outcome::Unproven && finding.pairs == 0)
    {
        return Err(outage);
    }
    Ok(Certificate {
        candidate: claim.candidate.to_owned(),
        attempt: claim.attempt,
        finding,
        opening: collected.opening,
        sample: collected.sample,
        spent: collected.spent,
    })
}

/// Tests whether an arm is worse than the plan's start, on the held-out and the guard cases, and on
/// the `reachable` train cases, likeliest first. `look` is as for [`gate::Paired::regression`].
pub fn regress(
    runs: &mut impl Runs,
    plan: &Plan,
    arm: &str,
    reachable: &[usize],
    look: u32,
) -> Result<(Regression, gate::Sample, Spent)> {
    let cases = &plan.cases;
    let mut tested: Vec<usize> = (0..cases.len())
        .filter(|case| cases[*case].holdout)
        .collect();
    if tested.is_empty() {
        tested = (0..cases.len()).filter(|case| cases[*case].guard).collect();
    }
    ensure!(
        !tested.is_empty(),
        "there is no held-out or guard case to test on; give some cases `\"split\": \"holdout\"`"
    );
    ensure!(arm != plan.start, "both arms are the same");
    let train = Vec::from_iter(reachable.iter().copied().filter(|case| !cases[*case].guard));
    let reachable = train.len();
    let design = Design {
        stage: Stage::Regression,
        arms: [&plan.start, arm],
        cases: tested,
        train,
        spent: Spent::default(),
        opening: None,
        planned: 0,
    };
    let collected = collect(runs, plan, design, |paired, _| {
        paired.train_share(reachable)
    })?;
    let regression = plan.paired(&collected.sample)?.regression(look);
    // A gate that passes must have seen every case, and one that cannot tell must not hide why.
    let is_whole = regression.outcome != Standing::Undecided && !collected.has_lost_cases;
    match collected.outage {
        Some(outage) if !is_whole && regression.outcome != Standing::Worse => Err(outage),
        _ => Ok((regression, collected.sample, collected.spent)),
    }
}
