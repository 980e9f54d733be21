//! From a candidate to its certificate, and from the certificate to the user's files.

use crate::Observer;
use crate::driver::{CASES_TO_APPLY, Claim, Plan, Spent};
use crate::journal::{Certified, Claimed, Ended, Outcome, Started, Target};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use runner::Gateway;
use suite::{Artifacts, Case, Digest, Split};
use suite::{consent, versions};

use crate::project::{Journal, Project, stored_artifacts};
use crate::source::{RunSource, now_unix_ms};

/// What a loop that began now from `start` would record.
pub fn beginning(source: &mut RunSource<'_>, start: &Artifacts, lock: Digest) -> Result<Started> {
    let plan = source.plan_for_objective(start)?;
    let (config, runner) = (&source.suite.config, &source.runner.clone());
    let mut fingerprints: Vec<_> = source
        .suite
        .cases
        .par_iter()
        .map(|case| runner.fingerprint(case))
        .collect::<Result<_>>()?;
    if let Some(grader) = config
        .effective_grader()
        .filter(|_| source.suite.has_rubrics())
    {
        fingerprints.push(scorer::rubric::Judge::new(source.suite, grader)?.id());
    }
    // Another margin, or another model to match, is another claim.
    fingerprints.extend(plan.cost.map(|it| Digest::of_json(&it.margin)));
    if let Some(dearer) = config.agent_to_match() {
        fingerprints.push(source.add_model(dearer.clone(), false)?.agent());
    }
    Ok(Started {
        search_model: None,
        model_to_match: config.agent_to_match().map(suite::AgentSpec::name),
        lock,
        agent: config.agent.kind.clone(),
        model: config.agent.model.clone(),
        rewriter: config
            .effective_rewriter()
            .map(|rewriter| rewriter.kind.clone()),
        given: None,
        agent_id: runner.agent(),
        setup: Digest::of_json(&fingerprints),
        sandboxed: !config.sandbox.off,
        unix_ms: now_unix_ms(),
        texts: crate::recover::texts(start, start.editable()),
        plan,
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
    source: &mut RunSource<'_>,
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
        .rfind(|row| row.rules == crate::journal::RULES && row.certificate.candidate == name)
        .map(|row| row.certificate.clone());
    // A verdict stands. Testing a regressed candidate again would be a second chance at no price.
    if let Some(settled) = earlier
        .as_ref()
        .filter(|earlier| earlier.finding.outcome != gate::Outcome::Unproven)
    {
        return journal
            .record(&Certified {
                certificate: crate::driver::Certificate {
                    spent,
                    ..settled.clone()
                },
                usage: Default::default(),
            })
            .map(drop);
    }
    source.test = Digest::of_json(&(started.lock, start, candidate));
    // The store that holds a sample's runs also holds its k, so a fresh sample finds none.
    let sample = Digest::of_json(&(source.test, started.setup));
    let held_out = held_out_marks(source)?;
    let claims = journal.history.claims_on(&held_out);
    let known = source.store.get::<Digest>("claims", sample)?;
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
            source.store.put("claims", sample, &row)?;
            earlier = None;
            attempt
        }
    };
    // Each use of the cases has its own runs, and so its own seeds.
    source.test = Digest::of_json(&(source.test, attempt));
    // A test that is taken up again must not be planned again in the light of its pairs.
    let mut planned = crate::driver::planned_pairs(plan, spent);
    if plan.cost.is_some() {
        planned = source.store.get("claims", source.test)?.unwrap_or(planned);
        source.store.put("claims", source.test, &planned)?;
    }
    source
        .progress
        .stage("certifying on held-out cases".to_owned());
    let certificate = crate::driver::certify(
        source,
        plan,
        &Claim {
            candidate: &name,
            attempt,
            spent,
            earlier: earlier.as_ref(),
            planned,
        },
    )?;
    let pairs = certificate
        .sample
        .pairs
        .iter()
        .chain(&certificate.sample.guard_pairs);
    let usage = source.usage_of(pairs.flat_map(|pair| [&pair.before, &pair.after]));
    journal.record(&Certified { certificate, usage }).map(drop)
}

/// A case is known again by its id or by its task, so that changing one of them hides no earlier use.
fn held_out_marks(source: &RunSource<'_>) -> Result<Vec<String>> {
    let marks = |case: &Case| Ok([case.id.clone(), source.runner.task(case)?.short()]);
    Ok(source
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
        } else if current.started.model_to_match.is_some() {
            Some("the edits are tested only on the cheaper model, so change your agent's model first".to_owned())
        } else if crate::summary::rests_on_grader(current) {
            Some("it rests on a grader's judgement, so read some of its answers first".to_owned())
        } else if project.suite.config.apply == suite::config::Apply::Ask {
            Some("the suite says `apply: ask`".to_owned())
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

/// Tests a version of the instructions against the working ones, or else goes on with the last loop's test.
pub fn test(project: &mut Project, named: Option<&str>, observer: &dyn Observer) -> Result<()> {
    let (start, candidate) = match named {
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
            ensure!(
                last.started.model_to_match.is_none()
                    || project.suite.config.agent_to_match().is_some(),
                "the last loop tested a cheaper model; go on with `siftloop certify --model {}`",
                last.started.model.as_deref().unwrap_or_default()
            );
            (
                project.version(last.start()?)?,
                project.version(last.candidate()?)?,
            )
        }
    };
    ensure!(
        !candidate.files().is_empty(),
        "the candidate holds no instructions; name a folder that is laid out like the suite's `artifacts`"
    );
    ensure!(
        start != candidate || project.suite.config.agent_to_match().is_some(),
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
    let mut source = RunSource::open(suite, store, &gateway, observer)?;
    source.add_arm(&candidate)?;
    let now = Started {
        given: Some(candidate.digest()),
        ..beginning(&mut source, &start, lock)?
    };
    let is_same = |last: &&crate::journal::Loop| {
        is_same_test(&last.started, &now)
            && (last.started.rules == crate::journal::RULES || last.outcome() != Outcome::Unproven)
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
            .and_then(crate::summary::price_of_proof)
            .map(|price| format!(" Proof may take {price}."))
            .unwrap_or_default();
        let estimate = format!(
            "This spends at most {} on held-out pairs, and stops when the test decides.{price}\n{}",
            caps.join(" and "),
            runner::payer(&suite.config.agent)
        );
        consent::require(&suite.config.budget, &estimate, &|it| observer.confirm(it))?;
    }
    if same.is_none() {
        journal.record(&now)?;
    }
    let current = journal.history.latest()?;
    let work = Digest::of_json(&(current.started.hash, current.certificates.len()));
    gateway.meter().store_as(store, work, 0)?;
    certify(&mut source, journal, &now.plan, Default::default())?;
    gateway.meter().finish()
}
