//! One loop and its runs, gathered from ledger and store. Held-out runs are left out here, so that
//! no format can show one unasked.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use gate::Measure;
use ledger::Ledger;
use orchestrator::journal::{History, Loop};
use rayon::prelude::*;
use scorer::Scorer;
use suite::{
    Case, Digest, Failure, Faults, Purpose, Run, Score, Split, Status, Store, Suite, Usage,
};

use crate::adoption::Adoption;

/// Which loop is shown, and how much of it.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Counted from 1; by default the latest.
    pub number: Option<usize>,
    pub holdout: bool,
}

/// One loop and its runs.
pub struct Story<'a> {
    pub suite: &'a Suite,
    pub store: &'a Store,
    /// With the last word on each edit. None if the suite has runs, but no loop yet.
    pub looped: Option<Loop>,
    /// Its number among the ledger's loops, and how many those are.
    pub numbers: [usize; 2],
    pub adoption: Adoption,
    /// The laps whose edits were in the best set: at the start, and after each lap.
    pub kept_by_lap: Vec<Vec<usize>>,
    /// The train score in points: at the start, and after each lap. Every format shows these.
    pub train: Vec<f64>,
    pub shows_holdout: bool,
    /// The start, and then each edit and each set of edits that was tried.
    pub arms: Vec<Arm>,
    /// The arm that the loop ended with.
    pub best: usize,
    pub runs: Vec<Listed<'a>>,
    /// The runs that a search with noise counted for its best set, though their edits may differ.
    counted: HashSet<Digest>,
}

pub struct Arm {
    pub digest: Digest,
    /// The lap whose edit it first tried, unless it is only a set of earlier edits.
    pub lap: Option<usize>,
    /// The laps whose edits it holds.
    pub laps: Vec<usize>,
}

pub struct Listed<'a> {
    pub id: Digest,
    pub case: &'a Case,
    pub arm: usize,
    pub stage: Stage,
    /// As the ledger has it.
    pub score: f64,
    /// None if the store no longer holds the run.
    pub stored: Option<Stored>,
}

/// What the lists and totals need of a run. A loop can have 100,000, so the rest stays in the store.
pub struct Stored {
    pub status: Status,
    pub usage: Usage,
    /// It was made here without a sandbox.
    pub is_exposed: bool,
    pub faults: Faults,
    pub failures: Box<[Failure]>,
    /// Equal for the runs of a case that did the same and scored the same.
    pub content: Digest,
}

impl Stored {
    fn of(run: &Run, score: Score) -> Self {
        let did = (&run.case, run.trace, &run.reason, run.diff, &run.produced);
        Self {
            status: run.status,
            usage: run.usage,
            is_exposed: !run.sandboxed && run.purpose != Purpose::Imported,
            content: Digest::of_json(&(did, score.score)),
            faults: score.faults.occurred(),
            failures: score.failures.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Made by `run` or `score`, or imported.
    Alone,
    Lap(usize),
    /// The index of a certificate.
    Certificate(usize),
}

impl<'a> Story<'a> {
    pub fn read(suite: &'a Suite, store: &'a Store, scope: &Scope) -> Result<Self> {
        let mut history = History::read(&Ledger::open(&suite.config.ledger)?)?;
        let looped = match scope.number {
            None => history.loops.last(),
            Some(number) => Some(history.loops.get(number.wrapping_sub(1)).with_context(|| {
                format!(
                    "there is no loop {number}; the ledger holds {}",
                    history.loops.len()
                )
            })?),
        };
        let mut story = Self {
            suite,
            store,
            looped: None,
            numbers: [
                scope.number.unwrap_or(history.loops.len()),
                history.loops.len(),
            ],
            adoption: Adoption::Nothing,
            kept_by_lap: looped.map(Loop::kept_by_lap).unwrap_or_default(),
            train: looped.map(train_scores).unwrap_or_default(),
            shows_holdout: scope.holdout,
            arms: Vec::new(),
            best: 0,
            runs: Vec::new(),
            counted: looped.map(counted).unwrap_or_default(),
        };
        let scorer = Scorer::open(suite, store)?;
        match looped {
            Some(looped) => {
                story.adoption = Adoption::of(looped, &history, suite, store)?;
                story.list_arms(looped)?;
                // A loop can hold 100,000 runs, so it is not copied, and the others are dropped first.
                let looped = history.loops.swap_remove(story.numbers[0] - 1);
                drop(history);
                story.list_loop(&looped, &scorer)?;
                story.looped = Some(looped.settled());
            }
            None => story.list_working(&scorer)?,
        }
        Ok(story)
    }

    /// The name of the suite's folder.
    pub fn name(&self) -> String {
        self.suite
            .root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn arm_name(&self, arm: usize) -> String {
        let laps = Vec::from_iter(self.arms[arm].laps.iter().map(usize::to_string));
        match self.arms[arm].lap {
            Some(lap) => format!("edit of lap {lap}"),
            None if arm == 0 => "start".to_owned(),
            None if arm == self.best => "candidate".to_owned(),
            None => format!("edits of laps {}", laps.join(" + ")),
        }
    }

    /// The whole of a run that was in the store when it was listed.
    pub fn run(&self, listed: &Listed) -> Result<Run> {
        self.store.run(listed.id)?.with_context(|| {
            let id = listed.id.short();
            format!("run {id} left the store while it was being read; try again")
        })
    }

    pub fn is_over(&self) -> bool {
        let is_over = |it: &Loop| it.ended.is_some() || it.certificate().is_some();
        self.looped.as_ref().is_some_and(is_over)
    }

    /// For each case, the runs that stand for an arm. The search does not run every set of edits on
    /// every case, so where the arm has no run of its own, they are those of the set most like it.
    pub fn standing(&self, arm: usize) -> Vec<&Listed<'a>> {
        let wanted = &self.arms[arm];
        let is_exact = self
            .looped
            .as_ref()
            .is_none_or(|it| it.started.plan.noise_free);
        let distance = |other: &Arm| {
            let extra = other
                .laps
                .iter()
                .filter(|it| !wanted.laps.contains(it))
                .count();
            let lacking = wanted.laps.len() + extra - other.laps.len();
            let is_own = other.digest == wanted.digest;
            (is_own || (arm > 0 && (extra == 0 || !is_exact)))
                .then_some(usize::from(!is_own) + lacking + extra)
        };
        let distances = Vec::from_iter(self.arms.iter().map(distance));
        let is_counted =
            |run: &Listed| arm > 0 && arm == self.best && self.counted.contains(&run.id);
        let related = self.runs.iter().filter_map(|run| {
            Some((
                run,
                if is_counted(run) {
                    0
                } else {
                    distances[run.arm]?
                },
            ))
        });
        let mut nearest = HashMap::new();
        for (run, distance) in related.clone() {
            let least = nearest.entry(run.case.id.as_str()).or_insert(distance);
            *least = distance.min(*least);
        }
        let standing = related.filter(|(run, distance)| nearest[run.case.id.as_str()] == *distance);
        standing.map(|(run, _)| run).collect()
    }

    fn shows(&self, case: &Case) -> bool {
        self.shows_holdout || case.split == Split::Train
    }

    fn list_arms(&mut self, looped: &Loop) -> Result<()> {
        let place = |arms: &[Arm], digest| arms.iter().rposition(|arm| arm.digest == digest);
        self.arms.push(Arm::root(looped.start()?));
        let mut sets = looped.arms().into_iter().skip(1);
        for row in &looped.laps {
            for (index, (name, laps)) in row.lap.arms().zip(&mut sets).enumerate() {
                let is_edit = index == 0 && row.lap.edit.is_some();
                self.arms.push(Arm {
                    digest: name.parse()?,
                    lap: is_edit.then_some(row.lap.number),
                    laps,
                });
            }
        }
        let candidate = looped.candidate()?;
        self.best = place(&self.arms, candidate).unwrap_or(self.arms.len());
        if self.best == self.arms.len() {
            self.arms.push(Arm::root(candidate));
        }
        Ok(())
    }

    fn list_loop(&mut self, looped: &Loop, scorer: &Scorer) -> Result<()> {
        let mut measured: Vec<(usize, usize, Stage, &Measure)> = Vec::new();
        for row in &looped.laps {
            let stage = Stage::Lap(row.lap.number);
            let seen = row.lap.survey.iter().chain(&row.lap.trial);
            measured.extend(seen.map(|seen| (seen.case, seen.arm, stage, &seen.measure)));
        }
        for (index, row) in looped.certificates.iter().enumerate() {
            let (sample, stage) = (&row.certificate.sample, Stage::Certificate(index));
            for pair in sample.pairs.iter().chain(&sample.guard_pairs) {
                measured.push((pair.case, 0, stage, &pair.before));
                measured.push((pair.case, self.best, stage, &pair.after));
            }
        }
        // A certificate that goes on repeats its earlier pairs.
        let mut seen = HashSet::new();
        measured.retain(|(.., measure)| seen.insert(&measure.run));
        let list = |(case, arm, stage, measure): (usize, usize, Stage, &Measure)| {
            let planned = looped.started.plan.cases.get(case)?;
            let case = self
                .suite
                .case(&planned.id)
                .filter(|case| self.shows(case))?;
            let id = measure.run.parse().ok()?;
            ((self.shows_holdout || !planned.holdout) && arm < self.arms.len()).then(|| {
                let scored = |run: Run| {
                    let score = scorer.score_if_graded(case, &run)?;
                    anyhow::Ok(score.map(|score| Stored::of(&run, score)))
                };
                Ok(Listed {
                    id,
                    case,
                    arm,
                    stage,
                    score: measure.score.value(),
                    stored: self.store.run(id)?.map(scored).transpose()?.flatten(),
                })
            })
        };
        self.runs = measured
            .into_par_iter()
            .filter_map(list)
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn list_working(&mut self, scorer: &Scorer) -> Result<()> {
        let working = self.suite.artifacts.digest();
        self.arms.push(Arm::root(working));
        let runner = runner::Runner::offline(self.suite, self.store)?;
        let list = |run: Run| {
            let case = self.suite.case(&run.case).filter(|case| self.shows(case))?;
            let counts = match run.purpose {
                Purpose::Search => runner.is_current(&run),
                purpose => purpose == Purpose::Imported,
            };
            let score = (counts && run.status != Status::Failed)
                .then(|| scorer.score_if_graded(case, &run))?;
            score.transpose().map(|score| {
                let score = score?;
                Ok(Listed {
                    id: run.id,
                    case,
                    arm: 0,
                    stage: Stage::Alone,
                    score: score.score,
                    stored: Some(Stored::of(&run, score)),
                })
            })
        };
        let runs = self.store.runs_of(working)?.into_par_iter();
        self.runs = runs.filter_map(list).collect::<Result<_>>()?;
        ensure!(
            !self.runs.is_empty(),
            "there is nothing to show yet; run `siftloop loop` or `siftloop score` first"
        );
        Ok(())
    }
}

/// Deciding the laps again takes as long as the search did, so a very long one is left out. So is
/// one that older rules decided.
fn counted(looped: &Loop) -> HashSet<Digest> {
    const MOST_RUNS: usize = 2000;
    let plan = &looped.started.plan;
    let runs: usize = looped.laps.iter().map(|row| row.lap.trial.len()).sum();
    if plan.noise_free || runs > MOST_RUNS {
        return HashSet::new();
    }
    let laps = looped.laps.iter().map(|row| &row.lap);
    let ids = orchestrator::driver::standing(plan, laps).unwrap_or_default();
    ids.iter().filter_map(|id| id.parse().ok()).collect()
}

/// The search's own record, so that it agrees with the summary in the terminal. The start's score is
/// taken from the end of the search, when the most cases had been run.
fn train_scores(looped: &Loop) -> Vec<f64> {
    let laps = looped.laps.iter().map(|row| &row.lap);
    let mut scores = Vec::from_iter(laps.clone().map(|lap| lap.score.points()));
    match &looped.searched {
        Some(searched) => {
            scores.pop();
            scores.push(searched.search.after.points());
            scores.insert(0, searched.search.before.points());
        }
        None if scores.is_empty() => {}
        None => {
            let seen = laps.flat_map(|lap| lap.survey.iter().chain(&lap.trial));
            let first = seen.filter(|it| it.arm == 0);
            scores.insert(
                0,
                mean_by_case(first.map(|it| (it.case, it.measure.score.points()))).0,
            );
        }
    }
    scores
}

/// The mean score, in which each case counts once, and the number of cases.
pub fn mean_by_case<K: Ord>(scores: impl Iterator<Item = (K, f64)>) -> (f64, usize) {
    let mut cases = std::collections::BTreeMap::<K, Vec<f64>>::new();
    for (case, score) in scores {
        cases.entry(case).or_default().push(score);
    }
    let mean = |scores: &Vec<f64>| scores.iter().sum::<f64>() / scores.len().max(1) as f64;
    (mean(&cases.values().map(mean).collect()), cases.len())
}

impl Arm {
    fn root(digest: Digest) -> Self {
        Self {
            digest,
            lap: None,
            laps: Vec::new(),
        }
    }
}

impl Listed<'_> {
    /// Its failures by kind and subject, each once. They hold no answer value.
    pub fn faults(&self) -> Vec<String> {
        self.faults_named(|it| blamer::ClusterKey::from(it).to_string())
    }

    pub fn faults_named(&self, name: fn(&Failure) -> String) -> Vec<String> {
        let failures = self.stored.iter().flat_map(|stored| &stored.failures);
        std::collections::BTreeSet::from_iter(failures.map(name))
            .into_iter()
            .collect()
    }
}
