//! What the page says of each lap. An edit stays in doubt after its lap, so its fate and its gain
//! are those at the end of the search.

use orchestrator::journal::{Entry, LapRow, Loop};

use super::{DiffLine, diff_lines};
use crate::story::Story;
use crate::words;

pub struct Lap {
    pub number: usize,
    pub decision: String,
    /// In points; none if the lap tried no edit.
    pub gain: Option<f64>,
    pub gain_words: String,
    pub artifact: String,
    pub section: String,
    pub aim: String,
    /// What its edit did, in a few words.
    pub gist: String,
    pub reasons: Vec<String>,
    pub verdict: String,
    /// The train score after it.
    pub score: String,
    pub cost: String,
    pub row: String,
    pub diff: Vec<DiffLine>,
}

pub fn of(story: &Story) -> Vec<Lap> {
    let Some(looped) = &story.looped else {
        return Vec::new();
    };
    let laps = looped.laps.iter().zip(story.train.iter().skip(1));
    laps.map(|(row, score)| lap(story, looped, row, *score))
        .collect()
}

fn lap(story: &Story, looped: &Loop, row: &Entry<LapRow>, score: f64) -> Lap {
    let lap = &row.lap;
    let usage: suite::Usage = [row.usage, row.rewriter_usage].into_iter().sum();
    let tried = lap.edit.as_ref();
    let mut verdict = vec![words::sentence(&lap.reason)];
    if tried.is_some() && !looped.started.plan.noise_free {
        verdict.push(format!(
            "The search puts it between {}, which proves nothing.",
            words::range(lap.interval).replace(" to ", " and ")
        ));
    }
    verdict.extend(
        story
            .kept_by_lap
            .windows(2)
            .enumerate()
            .filter_map(|(place, sets)| {
                let [was, is] = [0, 1].map(|side| sets[side].contains(&lap.number));
                let verb = if is {
                    "brought it into"
                } else {
                    "took it out of"
                };
                let is_later = place + 1 > lap.number;
                (was != is && is_later)
                    .then(|| format!("The runs of lap {} {verb} the best set.", place + 1))
            }),
    );
    let is_closing = lap.retries.is_some();
    Lap {
        number: lap.number,
        decision: if is_closing {
            "more runs".to_owned()
        } else {
            row.decision.to_string()
        },
        gain: tried.map(|_| lap.gain.points()),
        gain_words: tried.map(|_| words::signed(lap.gain)).unwrap_or_default(),
        artifact: if is_closing {
            String::new()
        } else {
            row.blame.artifact.clone()
        },
        section: row.blame.section.clone(),
        aim: words::aim(row),
        gist: orchestrator::gist(&row.diff).unwrap_or_default(),
        reasons: row
            .blame
            .reasons
            .iter()
            .map(|it| words::sentence(it))
            .collect(),
        verdict: verdict.join(" "),
        score: format!("{score:.1}"),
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
