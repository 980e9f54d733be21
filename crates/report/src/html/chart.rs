//! The geometry of the charts.

use gate::Micro;
use orchestrator::journal::Loop;

use crate::words;

const LEFT: f64 = 44.0;
const RIGHT: f64 = 1050.0;
/// Where the scores lie, from top to bottom; the bars of cost stand under them.
const SCORES: [f64; 2] = [14.0, 214.0];
const BARS: [f64; 2] = [252.0, 292.0];

/// Score and cost by lap.
pub struct Chart {
    /// The height and the label of each line of the grid.
    pub grid: Vec<(f64, f64)>,
    /// The path of the incumbent's score.
    pub incumbent: String,
    pub marks: Vec<Mark>,
    pub bar_width: f64,
    pub cost_label: String,
}

pub struct Mark {
    pub number: usize,
    pub is_labelled: bool,
    pub x: f64,
    /// The heights of the edit's estimate and of its interval's ends; none if nothing was tried.
    pub edit: Option<[f64; 3]>,
    pub kept: bool,
    pub bar_height: f64,
    pub words: String,
}

impl Chart {
    pub fn of(looped: &Loop) -> Option<Self> {
        let laps = Vec::from_iter(looped.laps.iter().map(|row| &row.lap));
        // The incumbent's score, as it stood against this lap's edit.
        let bases = laps
            .iter()
            .map(|lap| lap.score.points() - if lap.kept { lap.gain.points() } else { 0.0 });
        let bases = Vec::from_iter(bases);
        let edits = laps.iter().zip(&bases).map(|(lap, base)| {
            let effects = [lap.gain, lap.interval[0], lap.interval[1]];
            lap.edit
                .as_ref()
                .map(|_| effects.map(|effect| (base + effect.points()).clamp(0.0, 100.0)))
        });
        let edits = Vec::from_iter(edits);
        let shown = edits.iter().flatten().flatten().chain(&bases).copied();
        let (low, high) = shown.fold((100.0_f64, 0.0_f64), |(low, high), it| {
            (low.min(it), high.max(it))
        });
        let step = [1.0, 2.0, 5.0, 10.0]
            .into_iter()
            .find(|step| high - low <= step * 5.0)
            .unwrap_or(20.0);
        let low = ((low / step).floor() * step).clamp(0.0, 100.0 - step);
        let high = ((high / step).ceil() * step).max(low + step);
        let y = |score: f64| SCORES[1] - (score - low) / (high - low) * (SCORES[1] - SCORES[0]);
        let slot = (RIGHT - LEFT) / laps.len() as f64;
        let x = |place: usize| LEFT + slot * (place as f64 + 0.5);

        let is_paid = looped.usage().micro_usd > 0;
        let costs = Vec::from_iter(looped.laps.iter().map(|row| {
            match is_paid {
                true => row
                    .usage
                    .micro_usd
                    .saturating_add(row.rewriter_usage.micro_usd),
                false => (row.lap.survey.len() + row.lap.trial.len()) as u64,
            }
        }));
        let dearest = *costs.iter().max()?;
        let price = |cost: u64| {
            if is_paid {
                words::dollars(cost)
            } else {
                words::count(cost as usize, "run")
            }
        };
        let mark = |(place, row): (
            usize,
            &orchestrator::journal::Entry<orchestrator::journal::LapRow>,
        )| {
            let lap = &row.lap;
            let effect = format!(
                ", {} points ({})",
                words::signed(lap.gain),
                words::range(lap.interval)
            );
            let effect = if lap.edit.is_some() {
                effect.as_str()
            } else {
                ""
            };
            Mark {
                number: lap.number,
                is_labelled: lap.number.is_multiple_of(laps.len().div_ceil(36)),
                x: x(place),
                edit: edits[place].map(|scores| scores.map(y)),
                kept: lap.kept,
                bar_height: costs[place] as f64 / dearest.max(1) as f64 * (BARS[1] - BARS[0]),
                words: format!(
                    "Lap {}: {}{effect}, {}",
                    lap.number,
                    row.decision,
                    price(costs[place])
                ),
            }
        };
        let steps = (laps.iter().enumerate())
            .map(|(place, lap)| format!("H{:.1}V{:.1}", x(place), y(lap.score.points())));
        let lines =
            (0..=((high - low) / step).round() as u32).map(|line| low + f64::from(line) * step);
        Some(Self {
            grid: lines.map(|score| (y(score), score)).collect(),
            incumbent: format!(
                "M{LEFT} {:.1}{}H{RIGHT}",
                y(bases[0]),
                String::from_iter(steps)
            ),
            marks: looped.laps.iter().enumerate().map(mark).collect(),
            bar_width: (slot * 0.6).min(26.0),
            cost_label: format!("Cost of each lap, at most {}", price(dearest)),
        })
    }
}

/// An interval of the held-out gain. Places are in percent of the axis.
pub struct Gain {
    pub name: &'static str,
    pub range: String,
    pub zero: f64,
    pub point: f64,
    pub ends: [f64; 2],
}

impl Gain {
    pub fn of(looped: &Loop) -> Vec<Self> {
        let Some(estimate) = words::estimate(looped) else {
            return Vec::new();
        };
        let all = [
            estimate.interval,
            estimate.group_interval,
            [estimate.gain, Micro(0)],
        ]
        .concat();
        let end = |found: Option<&Micro>| found.map_or(0.0, |end| end.points());
        let (low, high) = (end(all.iter().min()), end(all.iter().max()));
        let place = |gain: Micro| 4.0 + (gain.points() - low) / (high - low).max(1.0) * 92.0;
        let gain = |(name, interval): (_, [Micro; 2])| Self {
            name,
            range: match interval[0] == interval[1] {
                true => format!("exactly {}", words::signed(interval[0])),
                false => words::range(interval),
            },
            zero: place(Micro(0)),
            point: place(estimate.gain),
            ends: interval.map(place),
        };
        let intervals = [
            ("Gain on these held-out cases", estimate.interval),
            ("Gain on other cases like them", estimate.group_interval),
        ];
        // An agent without noise has only the interval over groups.
        let repeated = usize::from(estimate.interval == estimate.group_interval);
        intervals.into_iter().skip(repeated).map(gain).collect()
    }
}
