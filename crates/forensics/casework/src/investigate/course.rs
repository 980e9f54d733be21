//! The life of a case: opened, resumed, verified again and reviewed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use suite::consent::Confirm;
use suite::{Artifacts, Registry};

use super::case::{Case, Intake, rows_in};
use super::engines::{Mode, Setup};
use super::record::{Review, State, Step};
use super::{publish, rounds};

/// What the command lends to an investigation.
pub struct Host<'a> {
    pub registry: &'a Registry,
    pub confirm: Confirm<'a>,
}

/// Refuses, before anything is spent or fixed, what cannot run or was not agreed to.
fn require_consent(mode: Mode, setup: &Setup, host: &Host) -> Result<()> {
    setup.require_possible(mode, host.registry)?;
    let engines = setup.engines(mode, host.registry)?;
    let Some(paid) = engines.iter().find(|engine| engine.spec.is_paid()) else {
        return Ok(());
    };
    let cap = setup
        .budget
        .usd
        .map(|usd| format!(" It stops at ${usd:.2}."));
    let estimate = format!(
        "A round takes up to {} model calls, of which {} are whole investigations at about $1 each, and a disagreement adds up to {} more rounds.{} {}",
        rounds::calls_a_round(&engines),
        engines.len(),
        setup.replans,
        cap.unwrap_or_default(),
        runner::payer(&paid.spec)
    );
    suite::consent::require(&setup.budget, &estimate, host.confirm)
}

pub fn bundled_instructions() -> Result<Artifacts> {
    let folder = tempfile::tempdir()?;
    pack::forge::scaffold(folder.path())?;
    Artifacts::read(&folder.path().join("protocol-sift"))
}

/// Opens the case, or goes on with the one that is there, and takes it to its conclusion.
pub fn investigate(out: &Path, intake: Intake, is_mode_named: bool, host: &Host) -> Result<Case> {
    let Some(state) = State::of(&rows_in(out)?)? else {
        require_consent(intake.mode, &intake.setup, host)?;
        let mut case = Case::open(out, intake)?;
        rounds::proceed(&mut case, host.registry)?;
        publish::conclude(&mut case)?;
        return Ok(case);
    };
    ensure!(
        fs_err::canonicalize(&intake.evidence)? == state.opening.evidence,
        "{} holds the case of {}; name a new folder with --out",
        out.display(),
        state.opening.evidence.display()
    );
    log::info!(
        "The case in {} goes on, with the question, engines and instructions that it opened with.",
        out.display()
    );
    resume(out, is_mode_named.then_some(intake.mode), host)
}

pub fn resume(out: &Path, mode: Option<Mode>, host: &Host) -> Result<Case> {
    let mut case = Case::load(out)?;
    let fixed = case.state.opening.mode;
    if let Some(other) = mode.filter(|mode| *mode != fixed) {
        anyhow::bail!(
            "the case was opened in {fixed} mode, which cannot change; `siftloop investigate reverify --out {} --mode {other}` adds a parallel chain",
            out.display()
        );
    }
    if case.is_evidence_intact()? && !case.state.is_concluded {
        require_consent(fixed, &case.setup, host)?;
        rounds::proceed(&mut case, host.registry)?;
    }
    publish::conclude(&mut case)?;
    Ok(case)
}

pub fn reverify(out: &Path, mode: Mode, setup: Setup, host: &Host) -> Result<Case> {
    let mut first = Case::load(out)?;
    let opening = first.state.opening.clone();
    ensure!(
        mode != opening.mode,
        "the case is in {mode} mode already; name another with --mode"
    );
    ensure!(
        first.state.is_concluded,
        "the case is not concluded; run `siftloop investigate resume` first"
    );
    if !first.is_evidence_intact()? {
        publish::conclude(&mut first)?;
        return Ok(first);
    }
    let head = |case: &Case| {
        Ok::<_, anyhow::Error>(
            case.toolbox
                .ledger()
                .rows()?
                .pop()
                .context("the ledger is empty")?
                .hash,
        )
    };
    let intake = Intake {
        evidence: opening.evidence,
        mode,
        question: opening.question,
        setup,
        instructions: Artifacts::read(&first.instructions())?,
        sigma: opening.sigma,
        reverifies: Some(head(&first)?),
    };
    let second = investigate(&out.join(format!("reverify-{mode}")), intake, true, host)?;
    first.note(Step::Reverification {
        mode,
        conclusion: second.state.conclusion(),
        head: head(&second)?,
    })?;
    publish::conclude(&mut first)?;
    Ok(second)
}

pub fn review(
    out: &Path,
    Review {
        id,
        by,
        reason,
        approved,
    }: Review,
) -> Result<Case> {
    let mut case = Case::load(out)?;
    let id = id.to_uppercase();
    ensure!(
        case.state.is_concluded,
        "the case is not concluded; run `siftloop investigate resume` first"
    );
    ensure!(
        case.state.findings.iter().any(|one| one.id == id),
        "the case has no finding {id}; its report lists them"
    );
    case.note(Step::Review(Review {
        id,
        by,
        reason,
        approved,
    }))?;
    publish::conclude(&mut case)?;
    Ok(case)
}
