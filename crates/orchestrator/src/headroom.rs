//! What a first pass over the cases says of them: which teach nothing, and how much is left to gain.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

const NAMED: usize = 6;

/// The cases that have been run, sorted by how they fare.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Headroom {
    pub cases_run: usize,
    /// Every run of them had the full score.
    pub always_pass: Vec<String>,
    /// No run of them had any score.
    pub always_fail: Vec<String>,
    /// One less the mean score.
    pub left_to_gain: f64,
}

impl Headroom {
    /// From each run's case and score.
    pub fn of<'a>(runs: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let mut cases: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for (case, score) in runs {
            cases.entry(case).or_default().push(score);
        }
        let always = |wanted: f64| {
            let steady = cases
                .iter()
                .filter(|(_, scores)| scores.iter().all(|it| *it == wanted));
            steady.map(|(case, _)| case.to_string()).collect()
        };
        let lost = |scores: &Vec<f64>| 1.0 - scores.iter().sum::<f64>() / scores.len() as f64;
        Self {
            cases_run: cases.len(),
            always_pass: always(1.0),
            always_fail: always(0.0),
            left_to_gain: cases.values().map(lost).sum::<f64>() / cases.len().max(1) as f64,
        }
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [pass, fail] = [&self.always_pass, &self.always_fail].map(|cases| match cases.len() {
            0 => String::new(),
            1..=NAMED => format!(" ({})", cases.join(", ")),
            count => format!(
                " ({} and {} more)",
                cases[..NAMED].join(", "),
                count - NAMED
            ),
        });
        write!(
            formatter,
            "Of the {} cases run so far, {} always pass{pass} and {} always fail{fail}. There are {:.1} points left to gain.",
            self.cases_run,
            self.always_pass.len(),
            self.always_fail.len(),
            self.left_to_gain * 100.0
        )?;
        formatter.write_str(match self.left_to_gain {
            ..0.05 => " A gain that small is hard to prove; add harder cases.",
            1.0.. => " When nothing scores at all, look at the keys and checks first.",
            _ => "",
        })
    }
}
