//! The geometry of the charts. Heights are in pixels and widths in percent, so that a chart fits any
//! screen and its text keeps its size.

use gate::Micro;
use orchestrator::journal::{Entry, LapRow, Loop};

use crate::story::Story;
use crate::words;

/// Three panels over one axis of laps.
pub struct Chart {
    pub score: Line,
    pub gains: Dots,
    pub costs: Bars,
    pub columns: Vec<Column>,
}

/// The values that a panel spans, from its bottom to its top.
pub struct Scale {
    low: f64,
    high: f64,
    step: f64,
    pub height: f64,
}

/// A value at the start, and after each lap.
pub struct Line {
    pub title: String,
    pub scale: Scale,
    pub values: Vec<f64>,
}

pub struct Dots {
    pub title: String,
    pub scale: Scale,
    /// For each lap with an edit: its estimate, and the ends of its interval.
    pub values: Vec<Option<[f64; 3]>>,
}

pub struct Bars {
    pub title: String,
    /// From 0 to 1.
    pub shares: Vec<f64>,
}

pub struct Column {
    pub number: usize,
    pub x: f64,
    pub kept: bool,
    /// The class of its label: whether it shows on every screen, only on a wide one, or never.
    pub label: &'static str,
    pub words: String,
}

impl Scale {
    /// Round steps that cover these values in at most `lines` of them.
    fn of(values: impl Iterator<Item = f64>, lines: f64, height: f64) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), it| {
            (low.min(it), high.max(it))
        });
        let mut steps = (0..18).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10f64.powi(power)));
        let step = steps
            .find(|step| high - low <= step * lines)
            .unwrap_or(f64::MAX);
        let (low, high) = ((low / step).floor() * step, (high / step).ceil() * step);
        // A level line gets room below it, since no score is over 100.
        let (low, high) = match high > low {
            true => (low, high),
            false if low > 0.0 => (low - step, high),
            false => (low, high + step),
        };
        Self {
            low,
            high,
            step,
            height,
        }
    }

    pub fn y(&self, value: &f64) -> String {
        format!(
            "{:.1}",
            (self.high - value) / (self.high - self.low) * self.height
        )
    }

    pub fn grid(&self) -> Vec<f64> {
        let lines = 0..=((self.high - self.low) / self.step).round() as u32;
        lines
            .map(|line| self.low + f64::from(line) * self.step)
            .collect()
    }
}

impl Line {
    /// For a drawing whose width is 100.
    pub fn path(&self) -> String {
        let slot = 100.0 / (self.values.len() - 1) as f64;
        let step = |(place, value)| {
            format!(
                "H{:.2}V{}",
                slot * (place as f64 + 0.5),
                self.scale.y(value)
            )
        };
        let steps = String::from_iter(self.values[1..].iter().enumerate().map(step));
        format!("M0 {}{steps}H100", self.scale.y(&self.values[0]))
    }
}

impl Chart {
    pub fn of(story: &Story) -> Option<Self> {
        let looped = story.looped.as_ref().filter(|it| !it.laps.is_empty())?;
        let is_paid = looped.usage().micro_usd > 0;
        let cost = |row: &Entry<LapRow>| match is_paid {
            true => row
                .usage
                .micro_usd
                .saturating_add(row.rewriter_usage.micro_usd),
            false => (row.lap.survey.len() + row.lap.trial.len()) as u64,
        };
        let price = |cost: u64| match is_paid {
            true => words::dollars(cost),
            false => words::count(cost as usize, "run"),
        };
        let dearest = looped.laps.iter().map(cost).max()?;
        let laps = looped.laps.len();
        let slot = 100.0 / laps as f64;
        let column = |(place, row): (usize, &Entry<LapRow>)| {
            let lap = &row.lap;
            let effect = lap
                .edit
                .as_ref()
                .map(|_| format!(", {} points", words::signed(lap.gain)));
            let (wide, narrow) = (laps.div_ceil(30), if laps > 12 { 3 } else { 1 });
            Column {
                number: lap.number,
                x: slot * (place as f64 + 0.5),
                kept: lap.kept,
                label: match lap.number {
                    number if number.is_multiple_of(wide * narrow) => "always",
                    number if number.is_multiple_of(wide) => "wide",
                    _ => "",
                },
                words: format!(
                    "Lap {}: {}{}, {}",
                    lap.number,
                    row.decision,
                    effect.unwrap_or_default(),
                    price(cost(row))
                ),
            }
        };
        Some(Self {
            score: Line {
                title: format!(
                    "Train score of the best set of edits: {}",
                    words::train_score(story)
                ),
                scale: Scale::of(story.train.iter().copied(), 4.0, 130.0),
                values: story.train.clone(),
            },
            gains: gains(looped),
            costs: Bars {
                title: format!("Spent in each lap, at most {}", price(dearest)),
                shares: looped
                    .laps
                    .iter()
                    .map(|row| cost(row) as f64 / dearest.max(1) as f64)
                    .collect(),
            },
            columns: looped.laps.iter().enumerate().map(column).collect(),
        })
    }
}

fn gains(looped: &Loop) -> Dots {
    let values = Vec::from_iter(looped.laps.iter().map(|row| {
        let lap = &row.lap;
        lap.edit
            .as_ref()
            .map(|_| [lap.gain, lap.interval[0], lap.interval[1]].map(Micro::points))
    }));
    let title = match looped.started.plan.noise_free {
        true => "Gain of each edit, in points",
        false => "Each edit's gain on new cases, in points: the search's estimate and its range",
    };
    Dots {
        title: title.to_owned(),
        scale: Scale::of(
            values.iter().flatten().flatten().copied().chain([0.0]),
            4.0,
            100.0,
        ),
        values,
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
