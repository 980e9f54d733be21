//! Decides recorded laps and certificates again. Resuming a search is the same walk.

use anyhow::{Context, Result, ensure};
use gate::{Change, Pool, Room, Ruling};

use crate::driver::{Certificate, Edit, Goal, Lap, Plan};

/// A search's evidence, and the names and laps of its arms.
pub(crate) struct History {
    pub pool: Pool,
    pub arms: Vec<(String, usize)>,
}

impl History {
    pub fn of(plan: &Plan, laps: &[Lap]) -> Result<Self> {
        let mut history = Self {
            pool: Pool::new(&plan.cases, plan.noise_free, plan.seed),
            arms: vec![(plan.start.clone(), 0)],
        };
        for (index, lap) in laps.iter().enumerate() {
            ensure!(lap.number == index + 1, "lap {} is missing", index + 1);
            let context = || format!("lap {} does not follow from its runs", lap.number);
            history.redo(lap).with_context(context)?;
        }
        Ok(history)
    }

    pub fn incumbent(&self) -> &str {
        &self.arms[self.pool.incumbent()].0
    }

    pub fn laps_of(&self, arms: &[usize]) -> Vec<usize> {
        arms.iter().map(|arm| self.arms[*arm].1).collect()
    }

    /// Puts a lap's edit on trial, and gives its arm.
    pub fn open(&mut self, lap: &Lap, edit: &Edit) -> Result<usize> {
        let retries = lap.retries.and(self.pool.second_chance());
        let first = retries.map(|arm| &self.arms[arm]);
        ensure!(
            first.cloned() == lap.retries.map(|number| (edit.arm.clone(), number)),
            "it tries an edit again that is owed no second trial"
        );
        self.arms.push((edit.arm.clone(), lap.number));
        Ok(self.pool.open(Change {
            growth: edit.growth,
            shorten: lap.goal == Goal::Shorten,
            skill: edit.skill.clone(),
            shown: edit.shown.clone(),
            quoted: edit.quoted.clone(),
            retries,
        }))
    }

    fn redo(&mut self, lap: &Lap) -> Result<()> {
        for observation in &lap.survey {
            self.pool.observe(observation.clone())?;
        }
        if let Some(edit) = &lap.edit {
            self.open(lap, edit)?;
        }
        for observation in &lap.trial {
            self.pool.observe(observation.clone())?;
        }
        lap.lost.iter().for_each(|case| self.pool.lose(*case));
        if lap.edit.is_some() {
            let decision = self.pool.decide(&Room {
                last_call: lap.cut_short,
                ..Room::default()
            });
            let recorded = if lap.kept {
                Ruling::Keep
            } else {
                Ruling::Revert
            };
            ensure!(
                decision.decision == recorded,
                "the record says {recorded:?}, but the gate says {:?} ({})",
                decision.decision,
                decision.reason
            );
            ensure!(
                (decision.gain, decision.interval) == (lap.gain, lap.interval),
                "its gain is not the one that the gate estimates"
            );
            let undone = self.pool.close(&decision);
            ensure!(
                self.laps_of(&undone) == lap.undone,
                "it undoes other laps than the gate does"
            );
        } else {
            ensure!(!lap.kept, "it keeps an edit that it does not have");
        }
        ensure!(
            self.incumbent() == lap.incumbent,
            "it names another incumbent than the gate does"
        );
        Ok(())
    }
}

/// Fails at the first lap whose decision is not the one that its runs give.
pub fn replay(plan: &Plan, laps: &[Lap]) -> Result<()> {
    History::of(plan, laps).map(drop)
}

/// Fails if the certificate's finding is not the one that its pairs give.
pub fn replay_certificate(plan: &Plan, certificate: &Certificate) -> Result<()> {
    let paired = plan.paired(&certificate.sample)?;
    let mut tested = certificate.sample.pairs.iter();
    ensure!(
        tested.all(|pair| plan.cases[pair.case].holdout),
        "the certificate rests on a case that is not held out"
    );
    let (found, recorded) = (
        paired.certificate(certificate.attempt),
        &certificate.finding,
    );
    ensure!(
        (found.outcome, found.alpha, found.estimate)
            == (recorded.outcome, recorded.alpha, recorded.estimate),
        "the certificate does not follow from its pairs, which give {:?} ({})",
        found.outcome,
        found.reason
    );
    Ok(())
}
