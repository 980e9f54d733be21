//! What the page and the Markdown both say of a loop, in plain words. Scores are in points, from 0
//! to 100.

use anyhow::Result;
use gate::{Estimate, Micro};
use orchestrator::driver::Goal;
use orchestrator::journal::{LapRow, Loop, Outcome};
use orchestrator::summary::Saving;
use suite::Failure;

use crate::adoption::{Adoption, next_step};
use crate::story::{Story, mean_by_case};

pub struct Headline {
    pub outcome: String,
    pub sentence: String,
    /// Whether the edits are in the user's files: in short, and in more words.
    pub files: (&'static str, String),
    /// Its commands stand in backticks.
    pub next: String,
    /// Why the certificate or the search ended as it did.
    pub reason: String,
    pub figures: Vec<Figure>,
    pub cautions: Vec<String>,
}

pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub note: String,
}

fn figure(name: &'static str, value: String, note: String) -> Figure {
    Figure { name, value, note }
}

pub fn signed(score: Micro) -> String {
    // Adding zero turns a negative zero into a plain one.
    format!("{:+.1}", (score.points() * 10.0).round() / 10.0 + 0.0).replace('-', "−")
}

pub fn range([low, high]: [Micro; 2]) -> String {
    format!("{} to {}", signed(low), signed(high))
}

pub fn dollars(micro_usd: u64) -> String {
    match micro_usd {
        1..5_000 => "under $0.01".to_owned(),
        _ => format!("${:.2}", micro_usd as f64 / 1e6),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The reason of a gate, as a sentence.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first
        .chain(letters)
        .chain((!clause.is_empty()).then_some('.'))
        .collect()
}

/// Whether failures of this kind are a choice among a few words, which then belong in their name.
pub fn is_verdict(kind: &str) -> bool {
    kind.ends_with("_verdict")
}

/// The name under which a failure is counted.
pub fn failure(failure: &Failure) -> String {
    match &failure.expected {
        Some(expected) if is_verdict(&failure.kind) => format!(
            "{}: gave {}, expected {}",
            failure.kind.replace('_', " "),
            suite::text::clip(failure.reported.as_deref().unwrap_or("none"), 40),
            suite::text::clip(expected, 40)
        ),
        _ => blamer::ClusterKey::from(failure).to_string(),
    }
}

/// What a lap set out to do.
pub fn aim(row: &LapRow) -> String {
    match &row.blame.cluster {
        _ if row.lap.retries.is_some() => "settle the edits that were still in doubt".to_owned(),
        Some(key) if is_verdict(&key.kind) => key.to_string().replacen('(', "(expected ", 1),
        Some(key) => key.to_string(),
        None if row.lap.goal == Goal::SaveTurns => "fewer turns".to_owned(),
        None => "shorter text".to_owned(),
    }
}

pub fn train_score(story: &Story) -> String {
    let ends = story.train.first().zip(story.train.last());
    ends.map(|(before, after)| format!("{before:.1} → {after:.1}"))
        .unwrap_or_default()
}

pub fn estimate(looped: &Loop) -> Option<Estimate> {
    looped.certificate()?.finding.estimate
}

/// All kept edits as one diff, if the store still holds both ends.
pub fn whole_diff(story: &Story) -> Result<String> {
    let start = story.store.artifacts(story.arms[0].digest)?;
    let best = story.store.artifacts(story.arms[story.best].digest)?;
    let diff = start.zip(best).map(|(start, best)| start.diff(&best));
    Ok(rewriter::leaks::redact(&diff.unwrap_or_default()))
}

impl Headline {
    pub fn of(story: &Story) -> Result<Self> {
        let mut headline = match &story.looped {
            Some(looped) => Self::of_loop(story, looped)?,
            None => Self::of_runs(story),
        };
        let started = story.looped.as_ref().map(|looped| &looped.started);
        let name = story
            .looped
            .as_ref()
            .map_or(&story.suite.config.agent.kind, |it| &it.started.agent);
        let agent = suite::Kind::named(name, &story.suite.registry).unwrap_or_default();
        let mut stored = story.runs.iter().flat_map(|run| &run.stored);
        let exposed = started.map_or_else(|| stored.any(|run| run.is_exposed), |it| !it.sandboxed);
        let cautions = [
            (
                agent.provider.is_some() && runner::is_notional(&story.suite.config.agent),
                "A subscription pays, so the dollars are notional: they are list prices.",
            ),
            (agent.note.is_some(), agent.note.unwrap_or_default()),
            (
                exposed && !agent.is_built_in,
                "The runs were made with “sandbox: off”, so the agent could have read the expected answers.",
            ),
            (
                story
                    .looped
                    .as_ref()
                    .is_some_and(orchestrator::summary::rests_on_grader),
                "A model judged the answers against rubrics, so the result is only as good as that judge.",
            ),
            (
                started.is_some_and(|it| it.plan.shortens()),
                "A rule that no case needs looks like filler, so read what was deleted.",
            ),
            (
                started.is_some_and(|it| it.search_model.is_some()),
                "The laps ran on a cheaper model than the held-out test, so their scores cannot be compared with it.",
            ),
            (
                started.is_some_and(|it| it.model_to_match.is_some()),
                "The held-out test compares the cheaper model with your original instructions on the dearer one.",
            ),
            (
                story.shows_holdout,
                "This report shows held-out cases. Do not edit the instructions with it at hand.",
            ),
            (
                story.runs.iter().any(|run| run.stored.is_none()),
                "The store lacks some of the runs, so only their scores are shown.",
            ),
        ];
        let cautions = cautions.into_iter().filter(|(holds, _)| *holds);
        headline.cautions = cautions.map(|(_, words)| words.to_owned()).collect();
        Ok(headline)
    }

    fn of_runs(story: &Story) -> Self {
        let (score, cases) = mean_by_case(story.runs.iter().map(|run| (&run.case.id, run.score)));
        let stored = story.runs.iter().flat_map(|run| &run.stored);
        let usage: suite::Usage = stored.map(|run| run.usage).sum();
        Self {
            outcome: "measured".to_owned(),
            sentence: "No loop has run yet. These are the runs so far.".into(),
            files: Adoption::Nothing.words(""),
            next: next_step(story),
            reason: String::new(),
            figures: vec![
                figure(
                    "Score",
                    format!("{:.1}", score * 100.0),
                    format!("Out of 100, on {}.", count(cases, "case")),
                ),
                figure(
                    "Cost",
                    dollars(usage.micro_usd),
                    format!("For {} of the agent.", count(story.runs.len(), "run")),
                ),
            ],
            cautions: Vec::new(),
        }
    }

    fn of_loop(story: &Story, looped: &Loop) -> Result<Self> {
        let (outcome, sentence) = match story.is_over() {
            true => (looped.outcome().to_string(), finding(looped)),
            false => (
                "unfinished".to_owned(),
                "The loop stopped before it had a result.".to_owned(),
            ),
        };
        Ok(Self {
            outcome,
            sentence,
            files: story.adoption.words(&changed_files(story, looped)?),
            next: next_step(story),
            reason: reason(looped),
            figures: figures(story, looped),
            cautions: Vec::new(),
        })
    }
}

fn finding(looped: &Loop) -> String {
    let subject = match looped.started.model_to_match {
        Some(_) => "The cheaper model is",
        None => "The edited instructions are",
    };
    let claim = looped.started.plan.cost.map(|cost| {
        format!(
            "cost less and to lose under {} points",
            cost.margin.points()
        )
    });
    match (looped.outcome(), claim) {
        (Outcome::Proven, Some(claim)) => format!("{subject} proven to {claim}."),
        (Outcome::Proven, None) => format!("{subject} proven to score higher."),
        (Outcome::Unproven, Some(claim)) => format!("{subject} not proven to {claim}."),
        (Outcome::Unproven, None) => format!("{subject} not proven to be better."),
        (Outcome::Regressed, _) => "The result did worse in the final test.".to_owned(),
        (Outcome::Unchanged, _) => "No edit helped enough to be kept.".to_owned(),
    }
}

fn saving(saving: Saving) -> Figure {
    let amount = match saving.usd_per_1000_runs {
        Some(usd) if usd > 0.0 => format!("It saves ${usd:.2} a thousand runs."),
        Some(_) => "In dollars, on the held-out cases.".to_owned(),
        None => format!(
            "In {}, since the runs have no price.",
            saving.unit.replace('_', " ")
        ),
    };
    let paid_off = saving.break_even_runs.map(|runs| {
        format!(
            " That pays for this loop after {}.",
            count(runs as usize, "run")
        )
    });
    let percent = signed(Micro::of(-saving.percent / 100.0));
    figure(
        "Cost of a run",
        percent + "%",
        amount + &paid_off.unwrap_or_default(),
    )
}

fn changed_files(story: &Story, looped: &Loop) -> Result<String> {
    let stored = |arm: usize| story.store.artifacts(story.arms[arm].digest);
    let ends = stored(0)?.zip(stored(story.best)?);
    let kept = looped.laps.iter().filter(|row| row.lap.kept);
    let files = match &ends {
        Some((start, best)) => start.changed(best),
        None => Vec::from_iter(std::collections::BTreeSet::from_iter(
            kept.map(|row| row.blame.artifact.as_str()),
        )),
    };
    Ok(match files[..] {
        [] => "the instructions".to_owned(),
        [one] => one.to_owned(),
        [one, other] => format!("{one} and {other}"),
        [one, ..] => format!("{one} and {} other files", files.len() - 1),
    })
}

fn reason(looped: &Loop) -> String {
    let stop = looped
        .searched
        .iter()
        .map(|it| format!("The search ended because {}.", it.search.stop));
    let mut sentences = Vec::from_iter(stop);
    if let Some(certificate) = looped.certificate() {
        let reason = &certificate.finding.reason;
        sentences.push(format!("In the held-out test, {reason}."));
        if let [start, candidate] = certificate.sample.missing()
            && start + candidate > 0
        {
            sentences.push(format!("Runs that went missing: {start} of the start's, and {candidate} of the candidate's."));
        }
        let terms = [
            (
                " against a bar ",
                "Here p is how often luck alone would look this good, and proof needs it under the bar.",
            ),
            (
                "guard",
                "A guard is something that must not get worse, such as one part of the score or a must-pass case.",
            ),
        ];
        let terms = terms.into_iter().filter(|(term, _)| reason.contains(term));
        sentences.extend(terms.map(|(_, meaning)| meaning.to_owned()));
    }
    sentences.join(" ")
}

fn figures(story: &Story, looped: &Loop) -> Vec<Figure> {
    let mut figures = Vec::from_iter(Saving::of(looped).map(saving));
    let search = looped.searched.as_ref().map(|it| &it.search);
    if let Some((certificate, estimate)) = looped.certificate().zip(estimate(looped)) {
        figures.push(figure(
            "Held-out score",
            format!(
                "{:.1} → {:.1}",
                estimate.before.points(),
                estimate.after.points()
            ),
            format!(
                "Out of 100, on {} kept out of the search. Only these count as proof.",
                count(certificate.finding.cases, "case")
            ),
        ));
        let certainty = match estimate.interval {
            [low, high] if low == high => "Points, exact on these cases.".to_owned(),
            interval => format!("Points. With 95% confidence it is {}.", range(interval)),
        };
        figures.push(figure("Held-out gain", signed(estimate.gain), certainty));
    }
    if story.is_over() && looped.outcome() == Outcome::Unproven {
        let outlook =
            orchestrator::driver::outlook(&looped.started.plan, search, looped.certificate());
        figures.push(figure(
            "Chance it is better",
            format!("{:.0}%", (outlook.chance_better * 100.0).clamp(1.0, 99.0)),
            format!(
                "Expect {} points on new cases. Both are estimates from all the runs.",
                signed(Micro::of(outlook.expected_gain))
            ),
        ));
    }
    if !story.train.is_empty() {
        let kept = story.kept_by_lap.last().map_or(0, Vec::len);
        let note = match (kept, looped.started.plan.noise_free) {
            (0, false) => "On the cases used to find edits. None was kept, so any change is noise.",
            _ => "On the cases used to find the edits, so it flatters them.",
        };
        figures.push(figure("Train score", train_score(story), note.into()));
        let tried = looped
            .laps
            .iter()
            .filter(|row| row.lap.edit.is_some())
            .count();
        figures.push(figure(
            "Edits kept",
            format!("{kept} of {tried}"),
            "Each edit changes one instruction file.".into(),
        ));
    }
    let spent = looped.spent();
    let calls = format!(
        "For {} of the agent and {} for an edit.",
        count(spent.runs as usize, "run"),
        count(spent.rewrites as usize, "request")
    );
    figures.push(figure("Cost of this loop", dollars(spent.micro_usd), calls));
    figures
}
