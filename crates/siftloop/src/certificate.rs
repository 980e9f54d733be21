//! From a candidate to its certificate, and from the certificate to the user's files.

use anyhow::Result;
use driver::{CASES_TO_APPLY, Claim, Plan, Spent};
use journal::{Certified, Claimed, Ended, Outcome, Started, Target};
use rayon::prelude::*;
use suite::{Artifacts, Case, Digest, Split};

use crate::pool::{Pool, now_unix_ms};
use crate::project::{Journal, Project, stored_artifacts};

/// What a loop that began now from `start` would record.
pub fn beginning(pool: &mut Pool<'_>, start: &Artifacts, lock: Digest) -> Result<Started> {
    let (config, runner) = (&pool.suite.config, &pool.runner);
    let fingerprints: Vec<_> = pool
        .suite
        .cases
        .par_iter()
        .map(|case| runner.fingerprint(case))
        .collect::<Result<_>>()?;
    Ok(Started {
        lock,
        agent: config.agent.kind,
        model: config.agent.model.clone(),
        rewriter: config.effective_rewriter().map(|rewriter| rewriter.kind),
        given: None,
        agent_id: runner.agent(),
        setup: Digest::of_json(&fingerprints),
        sandboxed: !config.sandbox.off,
        unix_ms: now_unix_ms(),
        plan: pool.plan(start)?,
    })
}

/// Whether runs made for the one are evidence for the other.
pub fn is_same_test(one: &Started, other: &Started) -> bool {
    (one.lock, one.setup, one.plan.noise_free, &one.plan.cases)
        == (
            other.lock,
            other.setup,
            other.plan.noise_free,
            &other.plan.cases,
        )
}

/// Tests the latest loop's candidate, going on from any earlier test of the same two arms.
pub fn certify(
    pool: &mut Pool<'_>,
    journal: &mut Journal,
    plan: &Plan,
    spent: Spent,
) -> Result<()> {
    let current = journal.history.latest()?;
    let (started, start, candidate) = (
        current.started.body.clone(),
        current.start()?,
        current.candidate()?,
    );
    let name = candidate.to_string();
    let same_arms = journal.history.loops.iter().filter(|past| {
        past.started.plan.start == plan.start && is_same_test(&past.started, &started)
    });
    let mut earlier = same_arms
        .flat_map(|past| &past.certificates)
        .rfind(|row| row.rules == journal::RULES && row.certificate.candidate == name)
        .map(|row| row.certificate.clone());
    // A verdict stands. Testing a regressed candidate again would be a second chance at no price.
    if let Some(settled) = earlier
        .as_ref()
        .filter(|earlier| earlier.finding.outcome != gate::Outcome::Unproven)
    {
        return journal
            .record(&Certified {
                certificate: driver::Certificate {
                    spent,
                    ..settled.clone()
                },
                usage: Default::default(),
            })
            .map(drop);
    }
    pool.test = Digest::of_json(&(started.lock, start, candidate));
    // The store that holds a sample's runs also holds its k, so a fresh sample finds none.
    let sample = Digest::of_json(&(pool.test, started.setup));
    let held_out = held_out_marks(pool)?;
    let claims = journal.history.claims_on(&held_out);
    let known = pool.store.get::<Digest>("claims", sample)?;
    let attempt = match claims.iter().find(|claim| Some(claim.hash) == known) {
        Some(claim) => claim.attempt,
        None => {
            let attempt = claims.len() as u32 + 1;
            let (lock, agent_id) = (started.lock, started.agent_id);
            let row = journal.record(&Claimed {
                lock,
                agent_id,
                start,
                candidate,
                attempt,
                held_out,
            })?;
            pool.store.put("claims", sample, &row)?;
            earlier = None;
            attempt
        }
    };
    pool.progress
        .stage("certifying on held-out cases".to_owned());
    let certificate = driver::certify(
        pool,
        plan,
        &Claim {
            candidate: &name,
            attempt,
            spent,
            earlier: earlier.as_ref(),
        },
    )?;
    let pairs = certificate
        .sample
        .pairs
        .iter()
        .chain(&certificate.sample.guard_pairs);
    let usage = pool.usage_of(pairs.flat_map(|pair| [&pair.before, &pair.after]));
    journal.record(&Certified { certificate, usage }).map(drop)
}

/// A case is known again by its id or by its task, so that changing one of them hides no earlier use.
fn held_out_marks(pool: &Pool<'_>) -> Result<Vec<String>> {
    let marks = |case: &Case| Ok([case.id.clone(), pool.runner.task(case)?.short()]);
    Ok(pool
        .suite
        .split(Split::Holdout)
        .map(marks)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Applies the latest loop's candidate if it has earned that, and closes the loop. Gives the reason
/// if a proven one was left unapplied.
pub fn conclude(project: &mut Project) -> Result<Option<String>> {
    let current = project.journal.history.latest()?;
    let (outcome, is_open) = (
        current.outcome(),
        current
            .ended
            .as_ref()
            .is_none_or(|ended| ended.outcome != current.outcome()),
    );
    let pairs = current
        .certificate()
        .into_iter()
        .flat_map(|it| &it.sample.pairs);
    let cases = pairs.map(|pair| &current.started.plan.cases[pair.case]);
    let groups = gate::Case::groups(cases);
    let mut withheld = None;
    if outcome == Outcome::Proven {
        let start = stored_artifacts(&project.store, current.start()?)?;
        let candidate = stored_artifacts(&project.store, current.candidate()?)?;
        project.suite.artifacts = project.suite.read_artifacts()?;
        withheld = if project.suite.artifacts == candidate {
            None
        } else if groups < CASES_TO_APPLY {
            Some(format!(
                "it rests on {groups} held-out case(s), counting a group as one, and applying it unasked takes {CASES_TO_APPLY}"
            ))
        } else if project.suite.artifacts != start {
            Some("the instructions were edited meanwhile".to_owned())
        } else if is_open {
            match project.plan(&[project.change(Target::Suite, &start, &candidate, outcome)?])? {
                Ok(planned) => project.carry_out(planned).map(|_| None)?,
                Err(conflict) => Some(conflict.to_string()),
            }
        } else {
            Some("it was reverted".to_owned())
        };
    }
    if is_open {
        project.journal.record(&Ended { outcome })?;
    }
    Ok(withheld)
}
