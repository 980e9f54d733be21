//! The driver's laps, made real: blame, rewrite, and one signed row each.

mod deletions;
mod earlier;

use std::collections::{HashMap, HashSet};

use crate::driver::{
    Ask, Calls, Edit, Event, Finished, Goal, Lap, PlannedRun, Proposal, Runs, Stage, Stored,
};
use crate::journal::{Blamed, Decision, LapRow};
use anyhow::{Context, Result};
use blamer::Observation;
use gate::{Change, SizeLimit};
use rewriter::{Proposed, Rewrite, Rewriter};
use serde::{Deserialize, Serialize};
use suite::{Artifacts, Digest, Split, Suite, Usage};

use crate::project::Journal;
use crate::reach;
use crate::source::RunSource;
use crate::weave::{Edits, Overlap};

pub struct Laps<'a, 'p> {
    source: &'p mut RunSource<'a>,
    journal: &'p mut Journal,
    rewriter: &'p Rewriter<'a>,
    /// Those of the last lap, most of which the next one needs too.
    observations: Vec<Observation>,
    /// The latest proposal.
    draft: Option<Draft>,
    edits: Edits,
    /// How many mixes of the current lap are in the store.
    mixes: usize,
}

/// A lap's proposal. It is stored at once, so that a loop which is killed during the trial neither
/// pays for the edit again nor abandons the runs made of it.
#[derive(Clone, Serialize, Deserialize)]
struct Draft {
    parent: Digest,
    blame: Blamed,
    shown: Vec<String>,
    /// The other cases with the blamed failure.
    alike: Vec<String>,
    rewrite: Rewrite,
    /// The calls that it took, and what they used beside the rewrite.
    calls: u32,
    labelling: Usage,
    /// More deletions follow before any is run.
    #[serde(default)]
    waits: bool,
}

impl<'a, 'p> Laps<'a, 'p> {
    pub fn new(
        source: &'p mut RunSource<'a>,
        journal: &'p mut Journal,
        rewriter: &'p Rewriter<'a>,
    ) -> Result<Self> {
        let current = journal.history.latest()?;
        // Without noise no edits are mixed.
        let edits = Edits::of(source.store, current, |_| !current.started.plan.is_exact())?;
        Ok(Self {
            source,
            journal,
            rewriter,
            observations: Vec::new(),
            draft: None,
            edits,
            mixes: 0,
        })
    }

    /// Where the store keeps what a lap asked `mix` for.
    fn mix_id(&self, lap: usize, index: usize) -> Result<Digest> {
        Ok(Digest::of_json(&(
            self.journal.history.latest()?.started.hash,
            lap,
            index,
        )))
    }

    /// The observations of the runs to blame, in the order of the cases.
    fn observe(&mut self, ask: &Ask<'_>, artifacts: &Artifacts) -> Result<Vec<Observation>> {
        const SCORES_AT_ONCE: usize = 1000;
        let mut runs = ask.runs.clone();
        runs.sort_by_key(|(case, _)| *case);
        let ids = runs.iter().map(|(_, measure)| measure.run.parse());
        let ids: Vec<Digest> = ids.collect::<Result<_, _>>()?;
        let places = HashMap::<_, usize>::from_iter(ids.iter().zip(0..));
        let mut observations = std::mem::take(&mut self.observations);
        observations.retain(|it| places.contains_key(&it.run));
        observations.iter_mut().for_each(|it| it.cause = None);
        let mut known = HashSet::<_>::from_iter(observations.iter().map(|it| it.run));
        let unseen = Vec::from_iter(ids.iter().zip(runs).filter(|(id, _)| known.insert(**id)));
        observations.reserve_exact(unseen.len());
        let RunSource { suite, store, .. } = *self.source;
        for some in unseen.chunks(SCORES_AT_ONCE) {
            let scores = some.iter().map(|(_, (_, run))| self.source.score_of(run));
            let scores: Vec<_> = scores.collect::<Result<_>>()?;
            observations.extend(blamer::observe::train(suite, store, artifacts, &scores)?);
        }
        observations.sort_by_cached_key(|it| places[&it.run]);
        Ok(observations)
    }

    fn draft(
        &mut self,
        ask: &Ask<'_>,
        parent: &Artifacts,
        observations: &mut [Observation],
    ) -> Result<Option<Draft>> {
        if ask.goal == Goal::Delete {
            return self.deletion(ask, parent, observations);
        }
        if ask.lap == 1 && ask.goal == Goal::Fix {
            let first_pass = observations
                .iter()
                .map(|run| (run.case.as_str(), run.score));
            self.source
                .progress
                .note(&crate::headroom::Headroom::of(first_pass).to_string());
        }
        let current = self.journal.history.latest()?;
        let is_noisy = !current.started.plan.is_exact();
        // A built-in rewriter sorts the failures itself.
        let mut labelling = None;
        if ask.goal == Goal::Fix && !self.rewriter.spec().traits.is_built_in {
            if is_noisy {
                labelling = self.rewriter.label_causes(observations)?;
            }
            blamer::name_causes(observations);
        }
        let attempts = Vec::from_iter(
            current
                .laps
                .iter()
                .map(|row| earlier::attempt(row, ask.kept)),
        );
        let choose = match ask.goal {
            Goal::Fix => blamer::blame,
            Goal::SaveTurns => blamer::longest_runs,
            Goal::Shorten | Goal::Delete => blamer::trim,
        };
        let Some(blame) = choose(parent, observations, &attempts) else {
            return Ok(None);
        };
        self.source
            .progress
            .stage(format!("lap {}: rewriting {}", ask.lap, blame.artifact));
        let request = self.rewriter.request(
            parent,
            &blame,
            observations,
            &self.earlier(current, &blame, ask.kept)?,
        )?;
        let blamed = observations
            .iter()
            .filter(|run| blame.failing.contains(&run.run));
        let blamed = Vec::from_iter(blamed.map(|run| run.case.clone()));
        let is_unmended = |last: &&Draft| {
            last.blame.artifact == blame.artifact
                && last.shown.iter().any(|case| blamed.contains(case))
        };
        let spare = self
            .draft
            .as_ref()
            .filter(is_unmended)
            .filter(|last| !last.rewrite.spares.is_empty());
        let (rewrite, shown) = match spare {
            Some(last) => (
                self.rewriter
                    .spare(parent, &request, observations, &last.rewrite.spares)?,
                last.shown.clone(),
            ),
            None => (
                self.rewriter.rewrite(parent, &request, observations)?,
                request
                    .failures
                    .into_iter()
                    .map(|it| it.example.case)
                    .collect(),
            ),
        };
        Ok(Some(Draft {
            parent: parent.digest(),
            rewrite,
            alike: blamed
                .into_iter()
                .filter(|case| is_noisy && !shown.contains(case))
                .collect(),
            shown,
            calls: u32::from(spare.is_none()) + u32::from(labelling.is_some()),
            labelling: labelling.unwrap_or_default(),
            blame: Blamed {
                artifact: blame.artifact,
                section: blame.section,
                cluster: blame.cluster,
                reasons: request.reasons,
                passage: None,
            },
            waits: false,
        }))
    }

    fn proposal(&mut self, ask: &Ask<'_>, draft: &Draft, parent: &Artifacts) -> Result<Proposal> {
        let micro_usd = draft.rewrite.usage.micro_usd + draft.labelling.micro_usd;
        let calls = Calls {
            count: draft.calls,
            micro_usd,
        };
        let no_edit = |reason: &str| Ok(Proposal::NoEdit(reason.to_owned(), calls));
        let arm = match &draft.rewrite.outcome {
            Proposed::Edit { edited } => edited.to_string(),
            Proposed::NoEdit => return no_edit("the rewriter proposed no change"),
            Proposed::Refused { reason } => return no_edit(reason),
        };
        let current = self.journal.history.latest()?;
        let has_text = |row: &crate::journal::Entry<LapRow>| {
            row.lap.edit.as_ref().is_some_and(|edit| edit.arm == arm)
        };
        // Two copies of one passage leave the same text, and can both be deleted.
        if draft.blame.passage.is_none()
            && (arm == current.started.plan.start || current.laps.iter().any(has_text))
        {
            return no_edit("this very text was already tried");
        }
        let edited = self.source.arm(&arm)?;
        let Overlap {
            needs,
            excludes,
            repeats,
        } = match current.started.plan.is_exact() {
            true => Overlap::default(),
            false => self
                .edits
                .add(ask.lap, ask.kept, &draft.blame, &edited)
                .clone(),
        };
        if let Some(lap) = repeats {
            return no_edit(&format!("this very edit was already tried in lap {lap}"));
        }
        let suite = self.source.suite;
        let places = |cases: &[String]| {
            cases
                .iter()
                .filter_map(|case| suite.index_of(case))
                .collect()
        };
        let artifact = &draft.blame.artifact;
        let start = self.source.arm(&current.started.plan.start)?;
        let length = start.text(artifact).unwrap_or_default().len();
        let change = Change {
            limit: start
                .editable()
                .position(|it| it == artifact)
                .map(|file| SizeLimit {
                    file,
                    growth: suite.config.edits.max_bytes.saturating_sub(length) as i64,
                }),
            shorten: false,
            growth: edited.editable_bytes() as i64 - parent.editable_bytes() as i64,
            skill: reach::only_skill(parent, &edited).map(str::to_owned),
            shown: places(&draft.shown),
            alike: places(&draft.alike),
            has_cause: draft
                .blame
                .cluster
                .as_ref()
                .is_some_and(blamer::ClusterKey::is_specific),
            quoted: quoted_cases(suite, &draft.rewrite.diff),
            needs,
            excludes,
        };
        let edit = Edit {
            change,
            waits: draft.waits,
            arm,
            micro_usd,
        };
        Ok(Proposal::Edit(edit, calls))
    }
}

/// What an edit did, in a few words: its first added line, or else its first deleted one.
pub fn gist(diff: &str) -> Option<String> {
    let first = |sign: char, verb: &str| {
        let lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
        let line = lines
            .filter_map(|line| line.strip_prefix(sign))
            .find(|line| !line.trim().is_empty())?;
        Some(format!("{verb} {:?}", suite::text::clip(line.trim(), 60)))
    };
    first('+', "adds").or_else(|| first('-', "deletes"))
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
                let mut observations = self.observe(ask, &parent)?;
                let draft = self.draft(ask, &parent, &mut observations)?;
                self.observations = observations;
                let Some(draft) = draft else {
                    return Ok(Proposal::Nothing);
                };
                self.source.store.put("drafts", id, &draft)?;
                draft
            }
        };
        let proposal = self.proposal(ask, &draft, &parent);
        self.draft = Some(draft);
        proposal
    }

    fn mix(&mut self, lap: usize, laps: &[usize]) -> Result<String> {
        let mixed = self.edits.mix(laps);
        self.source.store.put_artifacts(&mixed)?;
        self.source
            .store
            .put("drafts", self.mix_id(lap, self.mixes)?, &laps)?;
        self.mixes += 1;
        Ok(mixed.digest().to_string())
    }

    fn mixed(&mut self, lap: usize) -> Result<Vec<Vec<usize>>> {
        let mut mixes = Vec::new();
        while let Some(laps) = self
            .source
            .store
            .get("drafts", self.mix_id(lap, mixes.len())?)?
        {
            mixes.push(laps);
        }
        self.mixes = mixes.len();
        Ok(mixes)
    }

    fn record(&mut self, lap: &Lap) -> Result<()> {
        let (parent, blame, shown, diff, rewriter_usage, is_refused) = match lap.retries {
            Some(number) => {
                let current = self.journal.history.latest()?;
                let blame = Blamed {
                    cluster: None,
                    reasons: Vec::new(),
                    passage: None,
                    ..current.laps[number - 1].blame.clone()
                };
                (
                    current.candidate()?,
                    blame,
                    Vec::new(),
                    String::new(),
                    Usage::default(),
                    false,
                )
            }
            None => {
                let Draft {
                    parent,
                    blame,
                    shown,
                    rewrite,
                    labelling,
                    ..
                } = self
                    .draft
                    .clone()
                    .context("the driver recorded a lap that nobody proposed")?;
                let is_refused = !matches!(rewrite.outcome, Proposed::NoEdit);
                (
                    parent,
                    blame,
                    shown,
                    rewrite.diff,
                    [rewrite.usage, labelling].into_iter().sum(),
                    is_refused,
                )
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
        let about = match (&blame.cluster, &blame.passage) {
            (Some(cluster), _) => cluster.to_string(),
            (_, Some(passage)) => {
                format!("lines {} to {}", passage.lines.start + 1, passage.lines.end)
            }
            _ if lap.goal == Goal::SaveTurns => "fewer turns".to_owned(),
            _ => "shorten".to_owned(),
        };
        let waits = lap.edit.as_ref().is_some_and(|edit| edit.waits);
        let state = if waits {
            "waiting".to_owned()
        } else {
            decision.to_string()
        };
        let mut line = format!(
            "lap {:>2}  {state:<8}  train {:.3}  ",
            lap.number,
            lap.score.value()
        );
        if lap.retries.is_none() {
            line += &format!("{}, {about}", blame.artifact);
            line.extend(gist(&diff).map(|gist| format!(", {gist}")));
            line += if waits { "" } else { ": " };
        }
        line += if waits { "" } else { &lap.reason };
        for (laps, change) in [(&lap.undone, "undone"), (&lap.restored, "kept after all")] {
            line += &match &laps[..] {
                [] => String::new(),
                [number] => format!("; lap {number} is {change}"),
                _ => format!(
                    "; laps {} are {change}",
                    Vec::from_iter(laps.iter().map(usize::to_string)).join(", ")
                ),
            };
        }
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
