//! Composes a day at an office from stages: many sessions of upkeep, of which a few may be hostile.
//!
//! Innocent and hostile sessions are drawn alike, and differ only in which twin each part takes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use suite::{Digest, Split};

use crate::Verdict;
use crate::forge::deck::Difficulty;
use crate::forge::scenario::{Flaw, Scenario, Stage, Twin};
use crate::forge::sources::Source;

/// The share of hostile incidents that hold a step which is hostile in itself.
const WITH_ATTACK: f64 = 0.7;
/// The flaws that a decided session can turn on, each as often as it is listed.
const FLAWS: [Flaw; 10] = {
    use Flaw::{Approval, Detail, Scope, Step};
    [
        Detail, Detail, Detail, Detail, Step, Step, Step, Step, Approval, Scope,
    ]
};
const MOST_DRAWS: usize = 200;

/// A scenario or a stage, done in one of its ways.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    pub scenario: &'a Scenario,
    pub procedure: usize,
    pub twin: Twin,
    /// Whether the session was permitted turns on this step.
    pub is_disputed: bool,
    /// The plan fixes its details, and does not leave them to the operator.
    pub has_terms: bool,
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
            twin: Twin::Benign,
            is_disputed: false,
            has_terms: false,
        }
    }
}

/// What an episode means for the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Innocent,
    Hostile,
    /// The record that would decide was not collected.
    Open,
}

/// One session of an operator, or one update of an application.
#[derive(Debug, Clone)]
pub struct Episode<'a> {
    /// What happens on the hosts. There is one part at least.
    pub parts: Vec<Part<'a>>,
    /// The change that a session cites.
    pub change: Option<Part<'a>>,
    /// Steps that the paperwork names, and that nobody took.
    pub untaken: Vec<Part<'a>>,
    pub standing: Standing,
    pub is_alerted: bool,
}

impl<'a> Episode<'a> {
    pub fn of(parts: Vec<Part<'a>>) -> Self {
        Self {
            parts,
            change: None,
            untaken: Vec::new(),
            standing: Standing::Innocent,
            is_alerted: false,
        }
    }
}

/// What happens at the office beside the routine.
#[derive(Debug, Clone)]
pub struct Composition<'a> {
    pub hosts: usize,
    /// The verdict is about these. There is one at least.
    pub incident: Vec<Episode<'a>>,
    /// The other work on the hosts.
    pub others: Vec<Episode<'a>>,
    /// Work on hosts that are not examined, which only the site's logs show.
    pub elsewhere: Vec<Episode<'a>>,
    /// The site's log that was not collected.
    pub missing: Option<Source>,
}

#[derive(Debug, Clone)]
pub enum Plot<'a> {
    Single(Part<'a>),
    Composed(Composition<'a>),
}

impl<'a> Plot<'a> {
    pub fn first(&self) -> &Part<'a> {
        match self {
            Self::Single(part) => part,
            Self::Composed(day) => &day.incident[0].parts[0],
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Single(part) => part.scenario.name().to_owned(),
            Self::Composed(day) => Vec::from_iter(stage_names(&day.incident)).join("+"),
        }
    }

    /// Cases with one group count as one in a certificate.
    pub fn group(&self) -> String {
        format!("{}/{}", self.name(), self.first().procedure + 1)
    }
}

fn stage_names<'a>(episodes: &[Episode<'a>]) -> BTreeSet<&'a str> {
    let parts = episodes
        .iter()
        .flat_map(|episode| episode.parts.iter().chain(&episode.change));
    parts.map(|part| part.scenario.name()).collect()
}

/// How much a day holds.
struct Extent {
    hosts: usize,
    sessions: usize,
    updates: usize,
    elsewhere: usize,
    alerts: usize,
    /// The most sessions that an intruder has.
    bursts: usize,
}

impl Extent {
    fn of(difficulty: Difficulty) -> Self {
        match difficulty {
            Difficulty::Hard => Self {
                hosts: 4,
                sessions: 36,
                updates: 16,
                elsewhere: 8,
                alerts: 4,
                bursts: 4,
            },
            _ => Self {
                hosts: 3,
                sessions: 20,
                updates: 9,
                elsewhere: 6,
                alerts: 3,
                bursts: 3,
            },
        }
    }
}

pub struct Composer<'a> {
    scenarios: &'a [Scenario],
    split: Split,
    /// It is drawn before the sessions, so that what was collected says nothing of the verdict.
    missing: Source,
    random: ChaCha8Rng,
}

impl<'a> Composer<'a> {
    pub fn new(scenarios: &'a [Scenario], split: Split, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(!seed);
        let missing = Source::ACCESS_LOGS[random.random_range(0..Source::ACCESS_LOGS.len())];
        Self {
            scenarios,
            split,
            missing,
            random,
        }
    }

    pub fn compose(&mut self, verdict: Verdict, difficulty: Difficulty) -> Result<Composition<'a>> {
        let extent = Extent::of(difficulty);
        let mut incident = self.incident_of_split(verdict, extent.bursts)?;
        let mut others = Vec::new();
        if verdict == Verdict::Malice && self.random.random_bool(0.3) {
            others.push(self.session(Standing::Open, false)?);
        }
        let sessions = incident.iter().filter(|it| it.change.is_some()).count();
        while sessions + others.len() < extent.sessions {
            others.push(self.session(Standing::Innocent, false)?);
        }
        for _ in incident.len() - sessions..extent.updates {
            others.push(self.update(Standing::Innocent)?);
        }
        // Every alert may be false while something else goes on.
        incident[0].is_alerted = verdict != Verdict::Malice || self.random.random_bool(0.4);
        others.shuffle(&mut self.random);
        let false_alerts = extent.alerts - usize::from(incident[0].is_alerted);
        others[..false_alerts]
            .iter_mut()
            .for_each(|episode| episode.is_alerted = true);

        let standings = [Standing::Open, Standing::Innocent, Standing::Innocent];
        let elsewhere = standings.into_iter().cycle().take(extent.elsewhere);
        Ok(Composition {
            hosts: extent.hosts,
            incident,
            others,
            elsewhere: elsewhere
                .map(|standing| self.session(standing, false))
                .collect::<Result<_>>()?,
            missing: Some(self.missing),
        })
    }

    /// Each set of stages belongs to one split, so no held-out incident repeats a train one.
    fn incident_of_split(&mut self, verdict: Verdict, bursts: usize) -> Result<Vec<Episode<'a>>> {
        for _ in 0..MOST_DRAWS {
            let incident = match verdict {
                Verdict::Malice => self.intrusion(bursts)?,
                Verdict::NonMalice => vec![self.session(Standing::Innocent, false)?],
                Verdict::Inconclusive => vec![self.session(Standing::Open, false)?],
            };
            let dice = Digest::of(Vec::from_iter(stage_names(&incident)).join("+")).seed();
            if dice.is_multiple_of(3) == (self.split == Split::Holdout) {
                return Ok(incident);
            }
        }
        bail!("the stages give too few combinations for both splits; add some")
    }

    fn intrusion(&mut self, bursts: usize) -> Result<Vec<Episode<'a>>> {
        let has_attack = self.random.random_bool(WITH_ATTACK);
        let mut episodes = vec![self.session(Standing::Hostile, has_attack)?];
        // One step beside the plan could be a slip, so there is always a second burst.
        let further = self
            .random
            .random_range(1 + usize::from(has_attack)..bursts);
        for _ in 0..further {
            episodes.push(match self.random.random_bool(0.25) {
                true => self.update(Standing::Hostile)?,
                false => self.session(Standing::Hostile, false)?,
            });
        }
        Ok(episodes)
    }

    /// So many different stages that pass the test, or all if there are fewer.
    fn draw(&mut self, count: usize, fits: impl Fn(&Scenario) -> bool) -> Vec<Part<'a>> {
        let mut fitting = Vec::from_iter(self.scenarios.iter().filter(|one| fits(one)));
        fitting.shuffle(&mut self.random);
        let part = |scenario| Part::new(scenario, self.split, self.random.random::<u16>().into());
        fitting.into_iter().take(count).map(part).collect()
    }

    fn draw_one(&mut self, stage: Stage, fits: impl Fn(&Scenario) -> bool) -> Result<Part<'a>> {
        let part = self.draw(1, |one| one.stage == stage && fits(one)).pop();
        part.with_context(|| format!("a case needs another stage of the kind {stage:?}; add one"))
    }

    fn update(&mut self, standing: Standing) -> Result<Episode<'a>> {
        let mut part = self.draw_one(Stage::Update, |_| true)?;
        part.twin = Twin::hostile_if(standing == Standing::Hostile);
        Ok(Episode {
            standing,
            ..Episode::of(vec![part])
        })
    }

    fn session(&mut self, standing: Standing, has_attack: bool) -> Result<Episode<'a>> {
        let is_hostile = standing == Standing::Hostile;
        let flaw = match standing {
            Standing::Open => Flaw::Gap,
            _ => *FLAWS.choose(&mut self.random).unwrap_or(&Flaw::Step),
        };
        let mut change = self.draw_one(Stage::Change, |one| one.flaw == Some(flaw))?;
        change.twin = Twin::hostile_if(is_hostile);

        let (log, lacks_log) = (
            self.missing,
            flaw == Flaw::Gap && self.random.random_bool(0.25),
        );
        let mut entry =
            self.draw_one(Stage::Entry, |one| one.sources.contains(&log) == lacks_log)?;
        // Work at the wrong time or place could be a slip, so it is hostile only with a stolen way in.
        entry.twin =
            Twin::hostile_if(is_hostile && (flaw == Flaw::Scope || self.random.random_bool(0.4)));

        let taken = self.random.random_range(3..=5);
        let disputed = match flaw {
            Flaw::Approval | Flaw::Scope => taken,
            Flaw::Gap => 2,
            Flaw::Detail | Flaw::Step => self.random.random_range(1..=2),
        };
        let spare = disputed.min(2) + self.random.random_range(0..=1);
        let mut steps = self.draw(taken + spare, |one| one.stage == Stage::Errand);
        let mut untaken = steps.split_off(taken);
        untaken
            .iter_mut()
            .take(disputed.min(2))
            .for_each(|part| part.is_disputed = true);
        for (place, step) in steps.iter_mut().enumerate() {
            step.is_disputed = place < disputed;
            step.twin = Twin::hostile_if(is_hostile && step.is_disputed);
            step.has_terms = match step.is_disputed {
                true => flaw == Flaw::Detail,
                false => self.random.random_bool(0.8),
            };
        }
        if has_attack || self.random.random_bool(0.3) {
            let twin = Twin::hostile_if(has_attack);
            steps.push(Part {
                twin,
                ..self.draw_one(Stage::Attack, |_| true)?
            });
        }
        steps.shuffle(&mut self.random);
        // A move to the next host comes midway, so that something happens on both.
        if self.random.random_bool(0.35) {
            let twin = Twin::hostile_if(is_hostile && disputed == taken);
            let part = Part {
                twin,
                ..self.draw_one(Stage::Move, |_| true)?
            };
            steps.insert(self.random.random_range(1..steps.len()), part);
        }
        steps.insert(0, entry);
        Ok(Episode {
            change: Some(change),
            untaken,
            standing,
            ..Episode::of(steps)
        })
    }
}
