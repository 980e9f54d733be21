//! What the page and the Markdown both say of a loop, in plain words. Scores are in points, from 0
//! to 100.

use anyhow::Result;
use gate::{Estimate, Micro};
use orchestrator::journal::{Blamed, Loop, Outcome};

use crate::story::Story;

pub struct Headline {
    pub outcome: String,
    pub sentence: String,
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

/// What a lap set out to do.
pub fn aim(blame: &Blamed) -> String {
    blame
        .cluster
        .as_ref()
        .map_or("shorter text".to_owned(), ToString::to_string)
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
    pub fn of(story: &Story) -> Self {
        let mut headline = match &story.looped {
            Some(looped) => Self::of_loop(looped, story.applied),
            None => Self::of_runs(story),
        };
        let started = story.looped.as_ref().map(|looped| &looped.started);
        let name = story
            .looped
            .as_ref()
            .map_or(&story.suite.config.agent.kind, |it| &it.started.agent);
        let agent = suite::Kind::named(name, &story.suite.registry).unwrap_or_default();
        let mut stored = story.runs.iter().flat_map(|run| &run.stored);
        let exposed = started.map_or_else(
            || stored.any(|(run, _)| !run.sandboxed && run.purpose != suite::Purpose::Imported),
            |it| !it.sandboxed,
        );
        let cautions = [
            (
                agent.provider.is_some() && runner::is_notional(&story.suite.config.agent),
                "A subscription pays, so the dollars are notional: they are list prices.",
            ),
            (agent.note.is_some(), agent.note.unwrap_or_default()),
            (
                exposed && !agent.is_built_in,
                "The runs were made with “sandbox: off”, so the agent could have read the keys.",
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
        headline
    }

    fn of_runs(story: &Story) -> Self {
        let mut cases = std::collections::BTreeMap::<&str, Vec<f64>>::new();
        for run in &story.runs {
            cases.entry(&run.case.id).or_default().push(run.score);
        }
        let mean = |scores: &Vec<f64>| scores.iter().sum::<f64>() / scores.len() as f64;
        let score = mean(&cases.values().map(mean).collect());
        let stored = story.runs.iter().flat_map(|run| &run.stored);
        let usage: suite::Usage = stored.map(|(run, _)| run.usage).sum();
        Self {
            outcome: "measured".to_owned(),
            sentence: "No loop has run yet. These are the runs so far.".into(),
            reason: String::new(),
            figures: vec![
                figure(
                    "Score",
                    format!("{:.1}", score * 100.0),
                    format!("of 100, on {}", count(cases.len(), "case")),
                ),
                figure(
                    "Cost",
                    dollars(usage.micro_usd),
                    count(story.runs.len(), "run"),
                ),
            ],
            cautions: Vec::new(),
        }
    }

    fn of_loop(looped: &Loop, applied: bool) -> Self {
        let finding = looped.certificate().map(|certificate| &certificate.finding);
        let stop = looped
            .searched
            .as_ref()
            .map(|searched| searched.search.stop.to_string());
        let reason = finding.map(|finding| finding.reason.clone()).or(stop);
        let is_over = looped.ended.is_some() || finding.is_some();
        let (outcome, words) = match looped.outcome() {
            _ if !is_over => (
                "unfinished".to_owned(),
                "The loop has not ended; “siftloop loop” resumes it.",
            ),
            outcome => (
                outcome.to_string(),
                match outcome {
                    Outcome::Proven => "The edited instructions score higher on held-out cases.",
                    Outcome::Regressed => {
                        "The edits did worse on held-out cases, and were dropped."
                    }
                    Outcome::Unproven => "Edits were kept, but their gain is not proven.",
                    Outcome::Unchanged => "No edit was kept, so the instructions are as they were.",
                },
            ),
        };
        let mut reason = sentence(&reason.unwrap_or_default());
        let missing = looped.certificate().map(|it| it.sample.missing());
        if let Some([start, candidate]) = missing.filter(|it| *it != [0, 0]) {
            reason += &format!(
                " Runs that went missing: {start} of the start's, and {candidate} of the candidate's."
            );
        }
        if applied {
            reason.push_str(" The edits were applied.");
        }
        if let Some(more) = finding.and_then(|finding| finding.more_runs) {
            reason.push_str(&format!(
                " About {more} more runs would prove a gain of this size."
            ));
        }
        Self {
            outcome,
            sentence: words.to_owned(),
            reason,
            figures: figures(looped),
            cautions: Vec::new(),
        }
    }
}

fn figures(looped: &Loop) -> Vec<Figure> {
    let change =
        |before: Micro, after: Micro| format!("{:.1} → {:.1}", before.points(), after.points());
    let mut figures = Vec::new();
    if let Some((certificate, estimate)) = looped.certificate().zip(estimate(looped)) {
        let cases = count(certificate.finding.cases, "case");
        figures.push(figure(
            "Held-out score",
            change(estimate.before, estimate.after),
            format!("of 100, on {cases}"),
        ));
        let certainty = match estimate.interval {
            [low, high] if low == high => "exact on these cases".to_owned(),
            interval => format!("95% interval {}", range(interval)),
        };
        figures.push(figure("Held-out gain", signed(estimate.gain), certainty));
    }
    if let Some(searched) = &looped.searched {
        let search = &searched.search;
        figures.push(figure(
            "Train score",
            change(search.before, search.after),
            "an estimate, and no proof".into(),
        ));
        figures.push(figure(
            "Edits kept",
            search.kept.len().to_string(),
            format!("in {}", count(looped.laps.len(), "lap")),
        ));
    }
    let spent = looped.spent();
    let calls = format!(
        "{}, {}",
        count(spent.runs as usize, "run"),
        count(spent.rewrites as usize, "rewrite")
    );
    figures.push(figure("Cost", dollars(spent.micro_usd), calls));
    figures
}
