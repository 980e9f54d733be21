//! Decides recorded laps and certificates again. Resuming a search is the same walk.

use anyhow::{Context, Result, ensure};
use gate::{Change, Decision, Micro, Pool, Room, Ruling};

use crate::driver::{Certificate, Edit, Goal, Lap, Mix, Plan};

/// A search's evidence, with the names of its arms and the laps of its edits.
pub(crate) struct History {
    pub pool: Pool,
    pub arms: Vec<String>,
    pub laps: Vec<usize>,
    is_exact: bool,
}

impl History {
    pub fn of<'a>(plan: &Plan, laps: impl IntoIterator<Item = &'a Lap>) -> Result<Self> {
        let mut history = Self {
            pool: Pool::new(&plan.cases, plan.is_exact(), plan.seed, &plan.tuning),
            arms: vec![plan.start.clone()],
            laps: Vec::new(),
            is_exact: plan.is_exact(),
        };
        if let Some(cost) = plan.cost.filter(|_| plan.shortens()) {
            history
                .pool
                .aim_at_cost(cost.margin.value(), cost.bytes, plan.noise_free);
        }
        for (index, lap) in laps.into_iter().enumerate() {
            ensure!(lap.number == index + 1, "lap {} is missing", index + 1);
            let context = || format!("lap {} does not follow from its runs", lap.number);
            history.redo(lap).with_context(context)?;
        }
        Ok(history)
    }

    /// The arm of the best set, which every lap has named by its end.
    pub fn incumbent(&self) -> Result<usize> {
        self.pool
            .arm_of(self.pool.kept())
            .context("no arm holds the best set of edits")
    }

    pub fn laps_of(&self, edits: &[usize]) -> Vec<usize> {
        edits.iter().map(|edit| self.laps[*edit]).collect()
    }

    pub fn edits_of(&self, laps: &[usize]) -> Result<Vec<usize>> {
        let edit = |lap| {
            self.laps
                .binary_search(lap)
                .ok()
                .with_context(|| format!("lap {lap} has no edit"))
        };
        laps.iter().map(edit).collect()
    }

    fn twin(&self, name: &str) -> Option<usize> {
        self.arms
            .iter()
            .position(|arm| arm == name)
            .filter(|_| !self.is_exact)
    }

    /// Opens a lap's edit, and gives its arm.
    pub fn open(&mut self, lap: &Lap, edit: &Edit) -> Result<usize> {
        let change = Change {
            shorten: matches!(lap.goal, Goal::Shorten | Goal::Delete),
            needs: self.edits_of(&edit.change.needs)?,
            excludes: self.edits_of(&edit.change.excludes)?,
            ..edit.change.clone()
        };
        let arm = self.pool.open(change, self.twin(&edit.arm));
        self.arms.push(edit.arm.clone());
        self.laps.push(lap.number);
        Ok(arm)
    }

    pub fn add(&mut self, mix: &Mix) -> Result<usize> {
        let arm = self
            .pool
            .add_arm(self.edits_of(&mix.laps)?, self.twin(&mix.arm));
        self.arms.push(mix.arm.clone());
        Ok(arm)
    }

    /// Writes the gate's decisions into a lap whose runs are all in. `before` was the best set.
    pub fn close(&mut self, lap: &mut Lap, before: &[usize]) {
        let own = lap.edit.as_ref().map(|_| self.laps.len() - 1);
        let decision = own.map(|edit| match self.is_exact {
            true => self.pool.decide(&Room {
                last_call: lap.cut_short,
                ..Room::default()
            }),
            false => self.pool.verdict(edit),
        });
        (lap.kept, lap.gain, lap.interval) = (false, Micro(0), [Micro(0); 2]);
        if let Some(decision) = decision {
            if self.is_exact {
                self.pool.close(&decision);
            }
            let Decision {
                decision,
                reason,
                gain,
                interval,
                ..
            } = decision;
            (lap.kept, lap.reason, lap.gain, lap.interval) =
                (decision == Ruling::Keep, reason, gain, interval);
        }
        let only_in = |one: &[usize], other: &[usize]| {
            let edits = one
                .iter()
                .filter(|edit| !other.contains(edit) && Some(**edit) != own);
            edits.map(|edit| self.laps[*edit]).collect()
        };
        (lap.undone, lap.restored) = (
            only_in(before, self.pool.kept()),
            only_in(self.pool.kept(), before),
        );
    }

    fn redo(&mut self, lap: &Lap) -> Result<()> {
        let before = self.pool.kept().to_vec();
        for observation in &lap.survey {
            self.pool.observe(observation.clone())?;
        }
        if let Some(edit) = &lap.edit {
            self.open(lap, edit)?;
        } else {
            self.pool.update();
        }
        for mix in &lap.mixes {
            self.add(mix)?;
        }
        for observation in &lap.trial {
            self.pool.observe(observation.clone())?;
            self.pool.update();
        }
        lap.lost.iter().for_each(|case| self.pool.lose(*case));
        let mut again = Lap {
            survey: Vec::new(),
            trial: Vec::new(),
            ..lap.clone()
        };
        self.close(&mut again, &before);
        ensure!(
            again.kept == lap.kept,
            "its decision is not the gate's ({})",
            again.reason
        );
        ensure!(
            (again.gain, again.interval) == (lap.gain, lap.interval),
            "its gain is not the one that the gate estimates"
        );
        ensure!(
            (&again.undone, &again.restored) == (&lap.undone, &lap.restored),
            "it undoes or restores other laps than the gate does"
        );
        ensure!(
            self.arms[self.incumbent()?] == lap.incumbent,
            "it names another incumbent than the gate does"
        );
        Ok(())
    }
}

/// Fails at the first lap whose decision is not the one that its runs give.
pub fn replay(plan: &Plan, laps: &[Lap]) -> Result<()> {
    History::of(plan, laps).map(drop)
}

/// The ids of the runs that the search takes to stand for its best set of edits.
pub fn standing<'a>(plan: &Plan, laps: impl Iterator<Item = &'a Lap>) -> Result<Vec<String>> {
    let pool = History::of(plan, laps)?.pool;
    Ok(pool.standing().iter().map(|it| it.1.run.clone()).collect())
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
