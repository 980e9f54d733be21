//! The driver's laps, made real: blame, rewrite, and one signed row each.

use std::collections::{BTreeMap, HashMap};

use crate::driver::{
    Ask, Edit, Event, Finished, Goal, Lap, PlannedRun, Proposal, Runs, Stage, Stored,
};
use crate::journal::{Blamed, Decision, LapRow, Loop};
use anyhow::{Context, Result};
use blamer::{Attempt, Blame, Observation};
use gate::{Measure, Micro};
use rewriter::{Earlier, Proposed, Rewrite, Rewriter};
use serde::{Deserialize, Serialize};
use suite::request::{Broken, Rejected};
use suite::{Artifacts, Digest, Split, Suite};

use crate::project::Journal;
use crate::reach;
use crate::source::RunSource;

pub struct Laps<'a, 'p> {
    source: &'p mut RunSource<'a>,
    journal: &'p mut Journal,
    rewriter: &'p Rewriter<'a>,
    observations: HashMap<String, Observation>,
    draft: Option<Draft>,
}

/// A lap's proposal. It is stored at once, so that a loop which is killed during the trial neither
/// pays for the edit again nor abandons the runs made of it.
#[derive(Serialize, Deserialize)]
struct Draft {
    parent: Digest,
    blame: Blamed,
    shown: Vec<String>,
    rewrite: Rewrite,
}

impl<'a, 'p> Laps<'a, 'p> {
    pub fn new(
        source: &'p mut RunSource<'a>,
        journal: &'p mut Journal,
        rewriter: &'p Rewriter<'a>,
    ) -> Self {
        Self {
            source,
            journal,
            rewriter,
            observations: HashMap::new(),
            draft: None,
        }
    }

    /// The observations of the runs to blame, in the order of the cases.
    fn observe(&mut self, ask: &Ask<'_>, artifacts: &Artifacts) -> Result<Vec<Observation>> {
        let unseen = ask
            .runs
            .iter()
            .filter(|(_, measure)| !self.observations.contains_key(&measure.run));
        let scores: Vec<_> = unseen
            .map(|(_, measure)| self.source.score_of(measure))
            .collect::<Result<_>>()?;
        let observed =
            blamer::observe::train(self.source.suite, self.source.store, artifacts, &scores)?;
        self.observations.extend(
            observed
                .into_iter()
                .map(|observation| (observation.run.to_string(), observation)),
        );
        let mut runs = ask.runs.clone();
        runs.sort_by_key(|(case, _)| *case);
        Ok(runs
            .iter()
            .filter_map(|(_, measure)| self.observations.get(&measure.run).cloned())
            .collect())
    }

    fn draft(&mut self, ask: &Ask<'_>, parent: &Artifacts) -> Result<Option<Draft>> {
        let observations = self.observe(ask, parent)?;
        if ask.lap == 1 {
            let first_pass = observations
                .iter()
                .map(|run| (run.case.as_str(), run.score));
            self.source
                .progress
                .note(&crate::headroom::Headroom::of(first_pass).to_string());
        }
        let current = self.journal.history.latest()?;
        let attempts: Vec<_> = current.laps.iter().map(|row| attempt(row)).collect();
        let choose = if ask.goal == Goal::Fix {
            blamer::blame
        } else {
            blamer::trim
        };
        let Some(blame) = choose(parent, &observations, &attempts) else {
            return Ok(None);
        };
        self.source
            .progress
            .stage(format!("lap {}: rewriting {}", ask.lap, blame.artifact));
        let request = self.rewriter.request(
            parent,
            &blame,
            &observations,
            &self.earlier(current, &blame)?,
        )?;
        Ok(Some(Draft {
            parent: parent.digest(),
            rewrite: self.rewriter.rewrite(parent, &request, &observations)?,
            shown: request
                .failures
                .into_iter()
                .map(|failure| failure.example.case)
                .collect(),
            blame: Blamed {
                artifact: blame.artifact,
                section: blame.section,
                cluster: blame.cluster,
                reasons: request.reasons,
            },
        }))
    }

    fn earlier(&self, current: &Loop, blame: &Blame) -> Result<Earlier> {
        let cases = &self.source.suite.cases;
        let mut earlier = Earlier::default();
        for (row, broken) in current.laps.iter().zip(broken_cases(current)) {
            let runs = row.lap.survey.iter().chain(&row.lap.trial);
            for run in runs.filter(|run| run.measure.score == Micro::ONE) {
                earlier
                    .passed
                    .insert(cases[run.case].id.clone(), run.measure.run.parse()?);
            }
            for case in &row.shown {
                *earlier.shown.entry(case.clone()).or_default() += 1;
            }
            if row.blame.artifact != blame.artifact {
                continue;
            }
            earlier.attempts += usize::from(row.blame.cluster == blame.cluster && !row.lap.kept);
            if matches!(row.decision, Decision::Revert | Decision::Refused) {
                let describe = |(case, measure): (usize, &Measure)| {
                    let run = self.source.store.run(measure.run.parse()?)?;
                    Ok(Broken {
                        case: cases[case].id.clone(),
                        prompt: cases[case].prompt.clone(),
                        reported: run.unwrap_or_default().report,
                    })
                };
                earlier.rejected.push(Rejected {
                    diff: row.diff.clone(),
                    reason: row.lap.reason.clone(),
                    broke: broken
                        .into_iter()
                        .take(8)
                        .map(describe)
                        .collect::<Result<_>>()?,
                });
            }
        }
        Ok(earlier)
    }

    fn proposal(&mut self, draft: &Draft, parent: &Artifacts) -> Result<Proposal> {
        let micro_usd = draft.rewrite.usage.micro_usd;
        let no_edit = |reason: &str| {
            Ok(Proposal::NoEdit {
                reason: reason.to_owned(),
                micro_usd,
            })
        };
        let arm = match &draft.rewrite.outcome {
            Proposed::Edit { edited } => edited.to_string(),
            Proposed::NoEdit => return no_edit("the rewriter proposed no change"),
            Proposed::Refused { reason } => return no_edit(reason),
        };
        let current = self.journal.history.latest()?;
        if arm == current.started.plan.start
            || current
                .laps
                .iter()
                .any(|row| row.lap.edit.as_ref().is_some_and(|edit| edit.arm == arm))
        {
            return no_edit("this very text was already tried");
        }
        let edited = self.source.arm(&arm)?;
        Ok(Proposal::Edit(Edit {
            growth: edited.editable_bytes() as i64 - parent.editable_bytes() as i64,
            skill: reach::only_skill(parent, &edited).map(str::to_owned),
            shown: draft
                .shown
                .iter()
                .filter_map(|case| self.source.suite.index_of(case))
                .collect(),
            quoted: quoted_cases(self.source.suite, &draft.rewrite.diff),
            arm,
            micro_usd,
        }))
    }
}

fn attempt(row: &LapRow) -> Attempt {
    let Blamed {
        artifact,
        section,
        cluster,
        ..
    } = row.blame.clone();
    Attempt {
        goal: row.lap.goal,
        artifact,
        section,
        cluster,
        kept: row.lap.kept,
    }
}

/// For each lap, the cases that scored less with its edit, each with the run that shows it.
fn broken_cases(current: &Loop) -> Vec<Vec<(usize, &Measure)>> {
    let mut standing: HashMap<usize, Vec<&Measure>> = HashMap::new();
    let level =
        |runs: &[&Measure]| runs.iter().map(|it| it.score.value()).sum::<f64>() / runs.len() as f64;
    let mut arm = 0;
    let mut all = Vec::new();
    for Lap {
        edit,
        survey,
        trial,
        kept,
        ..
    } in current.laps.iter().map(|row| &row.lap)
    {
        arm += usize::from(edit.is_some());
        let mut tried: BTreeMap<usize, Vec<&Measure>> = BTreeMap::new();
        for run in survey.iter().chain(trial) {
            let is_edited = edit.is_some() && run.arm == arm;
            let runs = if is_edited {
                tried.entry(run.case).or_default()
            } else {
                standing.entry(run.case).or_default()
            };
            runs.push(&run.measure);
        }
        let lower = tried.iter().filter(|(case, runs)| {
            standing
                .get(case)
                .is_some_and(|old| level(runs) < level(old))
        });
        all.push(Vec::from_iter(lower.filter_map(|(case, runs)| {
            Some((*case, *runs.iter().min_by_key(|it| it.score)?))
        })));
        if *kept {
            standing.extend(tried);
        }
    }
    all
}

/// The train cases whose prompts an edit adds or removes. How they fare says nothing of other cases.
fn quoted_cases(suite: &Suite, diff: &str) -> Vec<usize> {
    const SHORTEST: usize = 12;
    let one_line = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let changed = diff
        .lines()
        .filter_map(|line| line.strip_prefix(['+', '-']));
    let changed = one_line(&Vec::from_iter(changed).join(" "));
    let is_quoted = |case: &usize| {
        let prompt = one_line(&suite.cases[*case].prompt);
        suite.cases[*case].split == Split::Train
            && prompt.len() >= SHORTEST
            && changed.contains(&prompt)
    };
    (0..suite.cases.len()).filter(is_quoted).collect()
}

impl crate::driver::Lab for Laps<'_, '_> {
    fn propose(&mut self, ask: &Ask<'_>) -> Result<Proposal> {
        let parent = self.source.arm(ask.incumbent)?;
        let id = Digest::of_json(&(
            self.journal.history.latest()?.started.hash,
            ask.lap,
            ask.goal,
            ask.incumbent,
        ));
        let draft = match self.source.store.get("drafts", id)? {
            Some(draft) => draft,
            None => {
                let Some(draft) = self.draft(ask, &parent)? else {
                    return Ok(Proposal::Nothing);
                };
                self.source.store.put("drafts", id, &draft)?;
                draft
            }
        };
        let proposal = self.proposal(&draft, &parent);
        self.draft = Some(draft);
        proposal
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        let shown = self
            .draft
            .as_ref()
            .map(|draft| draft.shown.clone())
            .unwrap_or_default();
        let (parent, blame, diff, rewriter_usage, is_refused) = match lap.retries {
            Some(number) => {
                let first = &self.journal.history.latest()?.laps[number - 1];
                let (blame, diff) = (first.blame.clone(), first.diff.clone());
                (first.parent, blame, diff, Default::default(), false)
            }
            None => {
                let draft = self.draft.take();
                let Draft {
                    parent,
                    blame,
                    rewrite,
                    ..
                } = draft.context("the driver recorded a lap that nobody proposed")?;
                let is_refused = !matches!(rewrite.outcome, Proposed::NoEdit);
                (parent, blame, rewrite.diff, rewrite.usage, is_refused)
            }
        };
        let decision = match lap.edit {
            Some(_) if lap.kept => Decision::Keep,
            Some(_) => Decision::Revert,
            None if is_refused => Decision::Refused,
            None => Decision::NoEdit,
        };
        let usage = self.source.usage_of(
            lap.survey
                .iter()
                .chain(&lap.trial)
                .map(|observation| &observation.measure),
        );
        let about = blame
            .cluster
            .as_ref()
            .map_or("shorten".to_owned(), ToString::to_string);
        let line = format!(
            "lap {:>2}  {decision:<8}  train {:.3}  {}, {about}: {}",
            lap.number,
            lap.score.value(),
            blame.artifact,
            lap.reason
        );
        self.journal.record(&LapRow {
            decision,
            blame,
            parent,
            diff,
            usage,
            rewriter_usage,
            shown,
            lap: lap.clone(),
        })?;
        // A built-in rewriter passes on many laps, at no cost; the ledger still has them.
        if decision != Decision::NoEdit || !self.rewriter.spec().traits.is_built_in {
            self.source.progress.note(&line);
        }
        Ok(())
    }
}

impl Runs for Laps<'_, '_> {
    fn stored(&mut self, stage: Stage, arm: &str) -> Result<Vec<Stored>> {
        self.source.stored(stage, arm)
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        self.source.launch(job)
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        self.source.wait()
    }

    fn metered(&self) -> crate::driver::Metered {
        self.source.metered()
    }

    fn outage(&self, reason: String) -> anyhow::Error {
        self.source.outage(reason)
    }

    fn progress(&mut self, event: Event<'_>) {
        Runs::progress(self.source, event);
    }
}
