//! The page. Its overview is plain HTML, which reads without a script. The heat map and the runs
//! are drawn by `assets/report.js` from JSON, so that 10,000 runs cost nothing until they are opened.

mod chart;
mod detail;
mod failures;
mod laps;

use std::collections::HashSet;

use anyhow::Result;
use askama::Template;
use serde::Serialize;
use serde_json::json;

use crate::judge::Opinion;
use crate::story::Story;
use crate::words::{self, Headline};
use chart::{Chart, Gain};
use failures::Failures;
use laps::Lap;

#[derive(Template)]
#[template(path = "report.html")]
struct Body {
    name: String,
    facts: Vec<String>,
    headline: Headline,
    gains: Vec<Gain>,
    chart: Option<Chart>,
    laps: Vec<Lap>,
    failures: Failures,
    /// There are two arms to compare.
    changed: bool,
    diff: Vec<DiffLine>,
    noisy: bool,
    hidden: usize,
    /// Lines of JSON: the index, and then each different run.
    data: String,
}

struct DiffLine {
    class: &'static str,
    text: String,
}

pub fn render(story: &Story) -> Result<String> {
    let looped = story.looped.as_ref();
    let held_out = story.suite.split(suite::Split::Holdout).count();
    let (mut data, lines) = detail::of_runs(story)?;
    data.insert(0, index(story, &lines)?);
    let body = Body {
        name: story.name(),
        facts: facts(story),
        headline: Headline::of(story)?,
        gains: looped.map(Gain::of).unwrap_or_default(),
        chart: Chart::of(story),
        laps: laps::of(story),
        failures: Failures::of(story),
        changed: story.best != 0,
        diff: diff_lines(&words::whole_diff(story)?),
        noisy: looped.is_some_and(|looped| !looped.started.plan.noise_free),
        hidden: if story.shows_holdout { 0 } else { held_out },
        // Only in a string can JSON hold a `<`, and without one nothing can end the element.
        data: data.join("\n").replace('<', "\\u003c"),
    };
    crate::page::frame(
        &format!("siftloop: {}, {}", body.name, body.headline.outcome),
        &body.render()?,
        include_str!("../../assets/report.css"),
        concat!(
            include_str!("../../assets/parts.js"),
            include_str!("../../assets/runs.js"),
            include_str!("../../assets/run.js"),
            include_str!("../../assets/cases.js"),
            include_str!("../../assets/report.js")
        ),
    )
}

fn facts(story: &Story) -> Vec<String> {
    let Some(looped) = &story.looped else {
        return Vec::new();
    };
    let (started, [number, loops]) = (&looped.started, story.numbers);
    let model = started.model.as_ref().map(|model| format!(" ({model})"));
    vec![
        format!("{} agent{}", started.agent, model.unwrap_or_default()),
        started.time.strftime("%F %R UTC").to_string(),
        format!("loop {number} of {loops}"),
    ]
}

fn diff_lines(diff: &str) -> Vec<DiffLine> {
    let line = |text: &str| {
        let (class, text) = match (text.strip_prefix("+++ b/"), text.as_bytes().first()) {
            (Some(file), _) => ("file", file),
            (_, Some(b'+')) => ("added", text),
            (_, Some(b'-')) => ("removed", text),
            (_, Some(b'@')) => ("hunk", text),
            _ => ("same", text),
        };
        let text = text.to_owned();
        DiffLine { class, text }
    };
    diff.lines()
        .filter(|text| !text.starts_with("--- a/"))
        .map(line)
        .collect()
}

#[derive(Serialize)]
struct Indexed<'a> {
    id: String,
    case: &'a str,
    held_out: bool,
    arm: usize,
    /// It stands for the final instructions on its case.
    stands: bool,
    score: f64,
    faults: Vec<String>,
    /// Dollars, tokens and milliseconds.
    cost: Option<(f64, u64, u64)>,
    /// Which of the following lines tells the rest.
    line: Option<usize>,
    note: Option<&'a Opinion>,
}

/// What the heat map and the list of runs need.
fn index(story: &Story, lines: &[Option<usize>]) -> Result<String> {
    let notes = crate::judge::notes(story.store)?;
    let arms = story.arms.iter().map(|arm| {
        let is = |other: usize| arm.digest == story.arms[other].digest;
        json!({"lap": arm.lap, "laps": arm.laps, "start": is(0), "final": is(story.best) && !is(0)})
    });
    let standing = HashSet::<_>::from_iter(story.standing(story.best).into_iter().map(|it| it.id));
    let runs = story.runs.iter().zip(lines).map(|(listed, line)| Indexed {
        id: listed.id.short(),
        case: &listed.case.id,
        held_out: listed.case.split == suite::Split::Holdout,
        arm: listed.arm,
        stands: standing.contains(&listed.id),
        score: (listed.score * 1e3).round() / 10.0,
        faults: listed.faults_named(words::failure),
        cost: (listed.stored.as_ref())
            .map(|run| (run.usage.usd(), run.usage.tokens(), run.usage.wall_ms)),
        line: *line,
        note: notes.get(&listed.id),
    });
    let index = (
        Vec::from_iter(arms),
        story.kept_by_lap.last().cloned().unwrap_or_default(),
        story
            .looped
            .as_ref()
            .is_none_or(|it| it.started.plan.noise_free),
        Vec::from_iter(runs),
    );
    Ok(serde_json::to_string(&index)?)
}
