//! Simulated agents and their proposer. Everything is a function of the seed, so the driver, the
//! rivals and the real command meet the same cases and the same edits.
//!
//! In most worlds the agent has weaknesses of unequal frequency, and a case has none, one or two. An
//! edit aims at a weakness of one case that the rewriter was shown. In the two independent worlds each
//! edit adds an effect of its own to every case's log-odds. ACCURACY.md compares them with recordings.

use std::str::FromStr;

use gate::random::draw;
use serde::{Deserialize, Serialize};

/// True gains are measured on these cases, which no search ever runs.
const UNSEEN: std::ops::Range<usize> = 1_000_000..1_000_600;
/// Weaknesses from this number on are beyond any edit.
const UNMENDABLE: usize = 100;
const SYLLABLES: [&str; 12] = [
    "ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "ru", "ta", "vo",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Four runs of a case agree about half the time.
    Flaky,
    /// They agree about four times in five. Some cases are guards.
    Steady,
    /// Like `Steady`, but half of the edits break other cases, and more of them.
    Breaking,
    /// Five skills, partial credit in two parts, and guard cases.
    Skills,
    /// One file, pass or fail. A quarter of the edits help, and the rest harm a little.
    Independent,
    /// The same with five skills and partial credit.
    IndependentSkills,
    /// Like `Flaky`, but no edit does anything.
    Useless,
    /// One of the first five edits is worth 45 points, and no other does anything.
    OneEdit,
}

impl FromStr for Kind {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.into())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Proposals are numbered from 1; the number settles what the edit does.
    pub number: u64,
    pub skill: usize,
    /// The case that it was written for, and that case's weakness.
    pub case: usize,
    pub weakness: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub score: f64,
    pub parts: Vec<f64>,
    /// What a failed run says of its cause.
    pub words: String,
}

/// The independent streams of draws.
#[derive(Clone, Copy)]
enum Stream {
    Ease,
    Skill,
    Weakness,
    Quality,
    Size,
    Fit,
    Side,
    Breaks,
    Run,
    Words,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct World {
    pub kind: Kind,
    pub seed: u64,
}

impl World {
    pub fn skills(self) -> usize {
        match self.kind {
            Kind::Skills | Kind::IndependentSkills => 5,
            _ => 1,
        }
    }

    fn is_independent(self) -> bool {
        matches!(self.kind, Kind::Independent | Kind::IndependentSkills)
    }

    /// A case loads the skills of its weaknesses, or else one of its own. Some draw a second.
    pub fn loads(self, case: usize) -> Vec<usize> {
        let pick = |which| self.bits(Stream::Skill, case as u64, which) as usize;
        let mut skills = self.weaknesses(case);
        if skills.is_empty() {
            skills.push(pick(0));
        }
        if self.uniform(Stream::Skill, case as u64, 2) < 0.2 {
            skills.push(pick(1));
        }
        skills.iter_mut().for_each(|it| *it %= self.skills());
        skills.sort_unstable();
        skills.dedup();
        skills
    }

    /// A third of the cases is held out.
    pub fn is_held_out(case: usize) -> bool {
        case % 3 == 2
    }

    pub fn is_guard(self, case: usize) -> bool {
        matches!(self.kind, Kind::Steady | Kind::Skills)
            && case < 4
            && self.weaknesses(case).is_empty()
    }

    fn weaknesses(self, case: usize) -> Vec<usize> {
        let coin = |which| self.uniform(Stream::Weakness, case as u64, which);
        if self.is_independent() || self.kind == Kind::OneEdit {
            return Vec::new();
        }
        if coin(0) < 1.0 / 7.0 {
            return vec![UNMENDABLE + (coin(1) * 5.0) as usize];
        }
        // Frequencies fall off about as 1 / rank.
        let known = 10 + self.bits(Stream::Weakness, u64::MAX, 0) % 11;
        let pick = |which| (known as f64 + 1.0).powf(coin(which)) as usize - 1;
        let count = u64::from(coin(1) < 0.6) + u64::from(coin(1) < 0.12);
        let mut found = Vec::from_iter((0..count).map(|which| pick(2 + which)));
        found.dedup();
        found
    }

    /// The edit of a rewriter that is shown these failing cases, and a file with these edits.
    pub fn propose(self, edits: &[Edit], skill: usize, shown: &[usize], number: u64) -> Edit {
        let case = shown[self.bits(Stream::Quality, number, 1) as usize % shown.len()];
        let mut left = self.weaknesses(case).into_iter();
        let weakness =
            left.find(|it| it % self.skills() == skill && !self.is_mended(edits, case, *it));
        Edit {
            number,
            skill,
            case,
            weakness,
        }
    }

    /// Two in five edits mend most cases of their weakness, and a fifth mend only their own.
    fn is_mended(self, edits: &[Edit], case: usize, weakness: usize) -> bool {
        let is_within_reach = self.uniform(Stream::Fit, weakness as u64, case as u64) < 0.85;
        let mends = |edit: &Edit| {
            let quality = self.uniform(Stream::Quality, edit.number, 0);
            (quality < 0.4 && is_within_reach) || (quality < 0.6 && edit.case == case)
        };
        let mut aimed = edits.iter().filter(|edit| edit.weakness == Some(weakness));
        weakness < UNMENDABLE && self.kind != Kind::Useless && aimed.any(mends)
    }

    fn breaks(self, edit: &Edit, case: usize) -> bool {
        let (edits, cases) = match self.kind {
            Kind::Breaking => (0.5, 0.12),
            Kind::Useless => return false,
            _ => (0.3, 0.05),
        };
        let coin = self.uniform(Stream::Breaks, edit.number, u64::MAX);
        coin < 0.015
            || (coin < edits && self.uniform(Stream::Breaks, edit.number, case as u64) < cases)
    }

    /// The chance of passing each check of each part, and the first cause of failing, if there is one.
    fn chances(self, edits: &[Edit], case: usize) -> (Vec<f64>, Option<u64>) {
        let (loads, swing) = (self.loads(case), self.normal(Stream::Ease, case as u64, 0));
        let read = || edits.iter().filter(|edit| loads.contains(&edit.skill));
        let parts = self.skills().min(2);
        if self.kind == Kind::OneEdit {
            let is_found = edits.iter().any(|edit| edit.number == 1 + self.seed % 5);
            return (vec![0.3 + 0.45 * f64::from(is_found) + 0.08 * swing], None);
        }
        if self.is_independent() {
            let effects: f64 = read().map(|edit| self.effect(edit, case)).sum();
            return (vec![logistic(-0.5 + 1.2 * swing + effects); parts], None);
        }
        let (ease, weight) = match self.kind {
            Kind::Flaky | Kind::Useless => (2.0, 4.2),
            Kind::Skills => (2.8, 5.0),
            _ => (3.6, 7.0),
        };
        // Each added line weakens the rest.
        let lines = if self.kind == Kind::Useless {
            0
        } else {
            read().count()
        };
        let mut logits = vec![ease + 1.2 * swing - 0.02 * lines as f64; parts];
        let mut cause = None;
        for weakness in self.weaknesses(case) {
            let is_mended = self.is_mended(edits, case, weakness);
            logits[weakness % parts] -=
                weight * (1.0 - f64::from(is_mended) * 0.985_f64.powi(lines as i32 - 1));
            cause = cause.or((!is_mended).then_some(weakness as u64));
        }
        if let Some(edit) = read().find(|edit| self.breaks(edit, case)) {
            logits[edit.number as usize % parts] -= weight;
            cause = cause.or(Some(1000 + edit.number));
        }
        (logits.into_iter().map(logistic).collect(), cause)
    }

    fn effect(self, edit: &Edit, case: usize) -> f64 {
        let size = self.normal(Stream::Size, edit.number, 0);
        let common = if self.uniform(Stream::Quality, edit.number, 0) < 0.25 {
            0.6 * (0.4 * size).exp()
        } else {
            -0.25 + 0.22 * size
        };
        // An edit fits some cases far better than others, and nudges each a little besides.
        let fit = self.uniform(Stream::Fit, edit.number, case as u64);
        common * 3.0 * fit * fit + 0.15 * self.normal(Stream::Side, edit.number, case as u64)
    }

    /// One run. Runs with different `luck` are independent.
    pub fn run(self, edits: &[Edit], case: usize, luck: u64) -> Run {
        let (luck, (chances, cause)) = (draw(luck, case as u64), self.chances(edits, case));
        let checks = chances.len() as u64;
        let part = |(part, chance): (u64, &f64)| {
            let passes =
                |check: &u64| self.uniform(Stream::Run, luck, part * checks + check) < *chance;
            (0..checks).filter(passes).count() as f64 / checks as f64
        };
        let parts = Vec::from_iter((0..).zip(&chances).map(part));
        let score = parts.iter().sum::<f64>() / parts.len() as f64;
        let words = if score < 1.0 {
            self.words(cause, luck)
        } else {
            String::new()
        };
        Run {
            score,
            parts,
            words,
        }
    }

    /// Four of the cause's six words, among three that any run may use. One run in seven misleads.
    fn words(self, cause: Option<u64>, luck: u64) -> String {
        let pick = |which| self.bits(Stream::Words, luck, which);
        let word = |topic: u64, which: u64| {
            let bits = self.bits(Stream::Words, topic, 100 + which) as usize;
            String::from_iter([1, 12, 144].map(|place| SYLLABLES[bits / place % 12]))
        };
        let cause = cause.map(|it| if pick(0) % 7 == 0 { pick(1) % 10 } else { it });
        let own = gate::random::shuffled(0..6, luck).into_iter().take(4);
        let own = own.filter_map(|which| Some(word(cause?, which as u64)));
        let common = (2..5).map(|which| word(u64::MAX, pick(which) % 40));
        format!(
            "The check failed: {}.",
            Vec::from_iter(own.chain(common)).join(" ")
        )
    }

    /// The expected score on one case.
    pub fn expected(self, edits: &[Edit], case: usize) -> f64 {
        let (chances, _) = self.chances(edits, case);
        chances.iter().sum::<f64>() / chances.len() as f64
    }

    pub fn gain_on(self, edits: &[Edit], cases: impl Iterator<Item = usize>) -> f64 {
        let gains = cases.map(|case| self.expected(edits, case) - self.expected(&[], case));
        let gains: Vec<f64> = gains.collect();
        gains.iter().sum::<f64>() / gains.len() as f64
    }

    pub fn true_gain(self, edits: &[Edit]) -> f64 {
        self.gain_on(edits, UNSEEN)
    }

    fn bits(self, stream: Stream, first: u64, second: u64) -> u64 {
        draw(draw(self.seed << 8 | stream as u64, first), second) >> 1
    }

    fn uniform(self, stream: Stream, first: u64, second: u64) -> f64 {
        (self.bits(stream, first, second) >> 10) as f64 / (1u64 << 53) as f64
    }

    /// Close to a standard normal: the sum of six uniform draws.
    fn normal(self, stream: Stream, first: u64, second: u64) -> f64 {
        let bits = self.bits(stream, first, second);
        let sum: u64 = (0..6).map(|part| bits >> (10 * part) & 1023).sum();
        ((sum as f64 + 3.0) / 1024.0 - 3.0) * std::f64::consts::SQRT_2
    }
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
