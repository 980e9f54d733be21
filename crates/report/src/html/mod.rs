//! The page. Its overview is plain HTML, which reads without a script. The heat map and the runs
//! are drawn by `assets/report.js` from JSON, so that 10,000 runs cost nothing until they are opened.

mod chart;
mod detail;

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use orchestrator::journal::{Entry, LapRow, Loop};
use serde::Serialize;
use serde_json::json;

use crate::judge::Opinion;
use crate::story::{Listed, Story};
use crate::words::{self, Headline};
use chart::{Chart, Gain};

const MAX_CLUSTERS: usize = 12;

#[derive(Template)]
#[template(path = "report.html")]
struct Body {
    name: String,
    facts: Vec<String>,
    headline: Headline,
    gains: Vec<Gain>,
    chart: Option<Chart>,
    laps: Vec<Lap>,
    clusters: Vec<Cluster>,
    /// There are two arms to compare.
    changed: bool,
    diff: Vec<DiffLine>,
    noisy: bool,
    hidden: usize,
    /// Lines of JSON: the index, and then each different run.
    data: String,
}

struct Lap {
    number: usize,
    decision: String,
    gain: String,
    artifact: String,
    section: String,
    aim: String,
    reasons: Vec<String>,
    verdict: String,
    cost: String,
    row: String,
    diff: Vec<DiffLine>,
}

struct DiffLine {
    class: &'static str,
    text: String,
}

/// The points that one kind of failure costs the mean score, at the start and at the end.
#[derive(Default)]
struct Cluster {
    name: String,
    lost: [f64; 2],
    cases: [usize; 2],
    /// In percent of the longest bar.
    widths: [f64; 2],
}

pub fn render(story: &Story) -> Result<String> {
    let looped = story.looped.as_ref();
    let held_out = story.suite.split(suite::Split::Holdout).count();
    let (mut data, lines) = detail::of_runs(story)?;
    data.insert(0, index(story, &lines)?);
    let body = Body {
        name: story.name(),
        facts: looped.map(facts).unwrap_or_default(),
        headline: Headline::of(story),
        gains: looped.map(Gain::of).unwrap_or_default(),
        chart: looped.and_then(Chart::of),
        laps: looped
            .iter()
            .flat_map(|it| it.laps.iter().map(lap))
            .collect(),
        clusters: clusters(story),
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
            include_str!("../../assets/run.js"),
            include_str!("../../assets/report.js")
        ),
    )
}

fn facts(looped: &Loop) -> Vec<String> {
    let started = &looped.started;
    let model = started.model.as_ref().map(|model| format!(" ({model})"));
    vec![
        format!("{} agent{}", started.agent, model.unwrap_or_default()),
        started.time.strftime("%F %R UTC").to_string(),
        format!("from ledger row {}", started.row),
    ]
}

fn lap(row: &Entry<LapRow>) -> Lap {
    let lap = &row.lap;
    let verdict = words::sentence(&lap.reason);
    let usage: suite::Usage = [row.usage, row.rewriter_usage].into_iter().sum();
    Lap {
        number: lap.number,
        decision: row.decision.to_string(),
        gain: lap
            .edit
            .as_ref()
            .map(|_| words::signed(lap.gain))
            .unwrap_or_default(),
        artifact: row.blame.artifact.clone(),
        section: row.blame.section.clone(),
        aim: words::aim(&row.blame),
        reasons: row
            .blame
            .reasons
            .iter()
            .map(|reason| words::sentence(reason))
            .collect(),
        verdict,
        cost: format!(
            "{}, {} tokens, {}, {:.1} s of work",
            words::count(lap.survey.len() + lap.trial.len(), "run"),
            usage.tokens(),
            words::dollars(usage.micro_usd),
            usage.wall_ms as f64 / 1e3
        ),
        row: format!("ledger row {}, {}", row.row, row.hash.short()),
        diff: diff_lines(&row.diff),
    }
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

fn clusters(story: &Story) -> Vec<Cluster> {
    let mut clusters: BTreeMap<String, Cluster> = BTreeMap::new();
    for (side, arm) in [0, story.best].into_iter().enumerate() {
        let observe = |listed: &Listed| {
            let (_, score) = listed
                .stored
                .as_ref()
                .filter(|_| listed.case.split == suite::Split::Train)?;
            Some(blamer::Observation {
                case: listed.case.id.clone(),
                failures: score.failures.clone(),
                ..blamer::Observation::default()
            })
        };
        let observations = Vec::from_iter(story.standing(arm).into_iter().filter_map(observe));
        for found in blamer::clusters(&observations) {
            let cluster = clusters.entry(found.key.to_string()).or_default();
            cluster.name = found.key.to_string();
            (cluster.lost[side], cluster.cases[side]) = (found.lost * 100.0, found.cases.len());
        }
    }
    let worst = |cluster: &Cluster| cluster.lost[0].max(cluster.lost[1]);
    let mut clusters = Vec::from_iter(clusters.into_values());
    clusters.sort_by(|one, other| worst(other).total_cmp(&worst(one)));
    clusters.truncate(MAX_CLUSTERS);
    let longest = clusters.first().map_or(1.0, worst).max(1e-9);
    for cluster in &mut clusters {
        cluster.widths = cluster.lost.map(|lost| lost / longest * 100.0);
    }
    clusters
}

#[derive(Serialize)]
struct Indexed<'a> {
    id: String,
    case: &'a str,
    held_out: bool,
    arm: usize,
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
    let laps = story.looped.iter().flat_map(|looped| &looped.laps);
    let kept = Vec::from_iter(laps.filter(|row| row.lap.kept).map(|row| row.lap.number));
    let arms = story
        .arms
        .iter()
        .enumerate().map(|(place, arm)| json!({"name": story.arm_name(place), "lap": arm.lap, "laps": arm.laps, "parent": arm.parent}));
    let runs = story.runs.iter().zip(lines).map(|(listed, line)| Indexed {
        id: listed.id.short(),
        case: &listed.case.id,
        held_out: listed.case.split == suite::Split::Holdout,
        arm: listed.arm,
        score: (listed.score * 1e3).round() / 10.0,
        faults: listed.faults(),
        cost: (listed.stored.as_ref())
            .map(|(run, _)| (run.usage.usd(), run.usage.tokens(), run.usage.wall_ms)),
        line: *line,
        note: notes.get(&listed.id),
    });
    let index = (Vec::from_iter(arms), story.best, kept, Vec::from_iter(runs));
    Ok(serde_json::to_string(&index)?)
}
