//! Composes incidents from stages: a way in, then what the operator does.

use anyhow::{Context, Result, bail};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use suite::{Digest, Split};

use crate::Verdict;
use crate::forge::deck::Difficulty;
use crate::forge::scenario::{Scenario, Stage, Twin};
use crate::forge::sources::Source;

/// The share of hostile incidents in which every step is one that an administrator also takes.
const QUIET: f64 = 0.35;
/// The share of the others in which permitted work hides one hostile step.
const ABUSED: f64 = 0.55;
const MOST_DRAWS: usize = 200;

/// A scenario or a stage, done in one of its ways.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    pub scenario: &'a Scenario,
    pub procedure: usize,
}

impl<'a> Part<'a> {
    /// The last procedure if the case is held out, and otherwise the one that `dice` picks.
    pub fn new(scenario: &'a Scenario, split: Split, dice: usize) -> Self {
        let held_out = scenario.procedures.len() - 1;
        let procedure = match split {
            Split::Train => dice % held_out,
            Split::Holdout => held_out,
        };
        Self {
            scenario,
            procedure,
        }
    }
}

/// What one operator does. It has one part at least.
#[derive(Debug, Clone)]
pub struct Episode<'a> {
    pub parts: Vec<Part<'a>>,
    pub is_alerted: bool,
    /// The operator came in by right, so only the attack stages have a hostile twin.
    pub is_abused: bool,
}

impl<'a> Episode<'a> {
    pub fn single(scenario: &'a Scenario, split: Split, dice: usize) -> Self {
        Self {
            parts: vec![Part::new(scenario, split, dice)],
            is_alerted: true,
            is_abused: false,
        }
    }

    pub fn first(&self) -> &'a Scenario {
        self.parts[0].scenario
    }

    /// The twin that a part takes when the episode takes this one.
    pub fn twin_of(&self, part: &Part, twin: Twin) -> Twin {
        match self.is_abused && part.scenario.stage != Stage::Attack {
            true => Twin::Benign,
            false => twin,
        }
    }

    pub fn name(&self) -> String {
        Vec::from_iter(self.parts.iter().map(|part| part.scenario.name())).join("+")
    }

    /// Cases with one group count as one in a certificate.
    pub fn group(&self) -> String {
        format!("{}/{}", self.name(), self.parts[0].procedure + 1)
    }
}

/// What happens in a case beside the routine.
#[derive(Debug, Clone)]
pub struct Plot<'a> {
    /// The verdict is about this one.
    pub incident: Episode<'a>,
    /// Innocent work that is made of the same stages.
    pub look_alikes: Vec<Episode<'a>>,
    /// Innocent work on other hosts, which only the site's logs show.
    pub elsewhere: Vec<Episode<'a>>,
    /// The site's log that was not collected.
    pub missing: Option<Source>,
}

impl<'a> Plot<'a> {
    pub fn of(incident: Episode<'a>) -> Self {
        Self {
            incident,
            look_alikes: Vec::new(),
            elsewhere: Vec::new(),
            missing: None,
        }
    }

    pub fn is_composed(&self) -> bool {
        self.incident.first().stage != Stage::Whole
    }
}

pub struct Composer<'a> {
    scenarios: &'a [Scenario],
    split: Split,
    random: ChaCha8Rng,
}

impl<'a> Composer<'a> {
    pub fn new(scenarios: &'a [Scenario], split: Split, seed: u64) -> Self {
        Self {
            scenarios,
            split,
            random: ChaCha8Rng::seed_from_u64(!seed),
        }
    }

    /// The missing log is drawn first and the incident to fit it, so that what was collected says
    /// nothing of the verdict.
    pub fn plot(&mut self, verdict: Verdict, difficulty: Difficulty) -> Result<Plot<'a>> {
        let is_hard = difficulty == Difficulty::Hard;
        let missing = Source::SITE_LOGS[self.random.random_range(0..Source::SITE_LOGS.len())];
        let is_quiet = verdict == Verdict::Inconclusive || self.random.random_bool(QUIET);
        let is_abused = verdict == Verdict::Malice && !is_quiet && self.random.random_bool(ABUSED);
        let lacks_its_log = match verdict {
            Verdict::Inconclusive => true,
            Verdict::Malice => !is_quiet && !is_abused && self.random.random_bool(0.3),
            Verdict::NonMalice => false,
        };
        let length = self.random.random_range(3..=4) + 2 * usize::from(is_hard);
        let attacks = match (is_quiet, is_abused) {
            (true, _) => 0,
            (_, true) => 1,
            _ => length / 2,
        };
        let entry = self.entry(missing, lacks_its_log)?;
        let mut incident = self.episode_of_split(entry, length - attacks, attacks)?;

        incident.is_abused = is_abused;

        let mut look_alikes = Vec::new();
        for place in 0..if is_hard { 3 } else { 1 } {
            let (entry, errands) = (self.entry(missing, false)?, self.random.random_range(2..=4));
            let attacks = self.random.random_range(0..=2);
            look_alikes.push(Episode {
                is_alerted: place == 0,
                ..self.episode(entry, errands, attacks)
            });
        }
        // Both alerts may be false while something else goes on.
        if is_hard && verdict == Verdict::Malice && self.random.random_bool(0.5) {
            (incident.is_alerted, look_alikes[1].is_alerted) = (false, true);
        }
        let mut elsewhere = Vec::new();
        for _ in 0..if is_hard { 45 } else { 18 } {
            let entry = self.entry(missing, false)?;
            elsewhere.push(self.episode(entry, 2, 0));
        }
        Ok(Plot {
            incident,
            look_alikes,
            elsewhere,
            missing: Some(missing),
        })
    }

    fn of_stage(&self, stage: Stage) -> Vec<&'a Scenario> {
        Vec::from_iter(
            self.scenarios
                .iter()
                .filter(|scenario| scenario.stage == stage),
        )
    }

    fn entry(&mut self, log: Source, needs_it: bool) -> Result<&'a Scenario> {
        let mut entries = self.of_stage(Stage::Entry);
        entries.retain(|entry| entry.sources.contains(&log) == needs_it);
        let entry = entries.choose(&mut self.random).copied();
        entry.with_context(|| format!("no entry stage fits a case without `{log}`; add one"))
    }

    fn episode(&mut self, entry: &'a Scenario, errands: usize, attacks: usize) -> Episode<'a> {
        let mut stages = Vec::new();
        for (stage, count) in [(Stage::Errand, errands), (Stage::Attack, attacks)] {
            stages.extend(
                self.of_stage(stage)
                    .choose_multiple(&mut self.random, count)
                    .copied(),
            );
        }
        stages.shuffle(&mut self.random);
        // A move to the other host comes midway, so that something happens on both.
        if stages.len() > 2 && self.random.random_bool(0.6) {
            let moves = self.of_stage(Stage::Move);
            let place = self.random.random_range(1..stages.len());
            stages.splice(place..place, moves.choose(&mut self.random).copied());
        }
        let part = |scenario| Part::new(scenario, self.split, self.random.random::<u16>().into());
        Episode {
            parts: [entry].into_iter().chain(stages).map(part).collect(),
            is_alerted: true,
            is_abused: false,
        }
    }

    /// Each set of stages belongs to one split, so no held-out incident repeats a train one.
    fn episode_of_split(
        &mut self,
        entry: &'a Scenario,
        errands: usize,
        attacks: usize,
    ) -> Result<Episode<'a>> {
        for _ in 0..MOST_DRAWS {
            let episode = self.episode(entry, errands, attacks);
            let mut names =
                Vec::from_iter(episode.parts[1..].iter().map(|part| part.scenario.name()));
            names.sort_unstable();
            if Digest::of(names.join("+")).seed().is_multiple_of(3)
                == (self.split == Split::Holdout)
            {
                return Ok(episode);
            }
        }
        bail!("the stages give too few combinations for both splits; add some")
    }
}
