//! One day at a site: its hosts' routine, and the episodes that are played into it.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::KeyIoc;
use crate::forge::action::Action;
use crate::forge::compose::{Episode, Part};
use crate::forge::deck::{Card, Difficulty, LARGEST_SIZE};
use crate::forge::key::{self, Told};
use crate::forge::scenario::{Background, Stage, Twin};
use crate::forge::sources::{Files, Source};
use crate::forge::story::{HOUR, Story};
use crate::forge::values::{Scope, Values, mix};

/// Seconds from the start of one stage to the start of the next, at least and at most.
const STAGE_GAP: std::ops::Range<u64> = 100..240;
/// The most parts that an episode has. Each draws values of its own.
const MOST_PARTS: u64 = 8;

/// When and where an episode starts. Twins share it.
#[derive(Clone, Copy)]
struct Slot {
    number: u64,
    host: usize,
    /// Seconds after boot.
    start: u64,
}

/// An episode as it was played.
pub struct Played {
    pub parts: Vec<Told>,
    pub alert: Alert,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Alert {
    pub time: Timestamp,
    pub host: String,
    /// The scenario's own words, if it has any.
    pub words: Option<String>,
}

#[derive(Clone)]
pub struct Day<'a> {
    card: &'a Card<'a>,
    background: &'static Background,
    pub hosts: Vec<Story>,
    /// How far each host's clock is ahead.
    skews: Vec<SignedDuration>,
    /// Innocent whenever the incident does not involve them.
    pub bystanders: Vec<KeyIoc>,
}

impl<'a> Day<'a> {
    /// The day without its episodes. Nothing here depends on the verdict.
    pub fn ordinary(card: &'a Card<'a>, random: &mut ChaCha8Rng) -> Result<Self> {
        let platform = card.plot.incident.first().platform;
        let mut day = Self {
            card,
            background: platform.background(),
            hosts: Vec::new(),
            skews: Vec::new(),
            bystanders: Vec::new(),
        };
        let (hosts, busyness) = match card.difficulty {
            _ if !card.plot.is_composed() => (1, 1),
            Difficulty::Hard => (2, 4),
            _ => (2, 2),
        };
        let size = (card.size * busyness).min(LARGEST_SIZE);
        for host in 0..hosts {
            let site = day.site(host);
            let mut story = Story::open(platform, card.seed, host as u64, &site)?;
            let routine = &day.background.routine;
            for _ in 0..random.random_range(size.div_ceil(2)..=size * 3 / 2) {
                let steps = &routine[random.random_range(0..routine.len())];
                story.add(steps, &site.for_background(random.random()))?;
            }
            day.hosts.push(story);
            let is_wrong = hosts > 1 && random.random_bool(0.5);
            let seconds = random.random_range(2700..4200) * if random.random() { 1 } else { -1 };
            day.skews.push(SignedDuration::from_secs(if is_wrong {
                seconds
            } else {
                0
            }));
        }
        day.add_asides(random)?;
        Ok(day)
    }

    fn add_asides(&mut self, random: &mut ChaCha8Rng) -> Result<()> {
        let (site, background) = (self.site(0), self.background);
        self.bystanders = key::listed(&site, &background.bystanders)?;
        let (decoys, lures) = match self.card.difficulty {
            Difficulty::Easy | Difficulty::Mixed => (0, 0),
            Difficulty::Medium => (1, 0),
            Difficulty::Hard => (3, 1),
        };
        let mut asides: Vec<_> = background.decoys.choose_multiple(random, decoys).collect();
        asides.extend(background.lures.choose_multiple(random, lures));
        for aside in asides {
            let scope = site.for_background(random.random());
            self.hosts[0].add(&aside.steps, &scope)?;
            self.bystanders
                .extend(key::listed(&scope, &aside.bystanders)?);
        }
        Ok(())
    }

    fn site_layers(&self, host: usize) -> Vec<&'a Values> {
        let first = self.card.plot.incident.first();
        let mut layers = vec![&self.background.values];
        // A scenario may rename its host.
        layers.extend((first.stage == Stage::Whole).then_some(&first.values));
        layers.extend((host > 0).then_some(&self.background.second_host));
        layers
    }

    pub fn site(&self, host: usize) -> Scope<'a> {
        Scope::new(self.card.seed, self.site_layers(host))
    }

    fn scope<'b>(&self, part: &Part<'b>, twin: Twin, host: usize, given: &'b Values) -> Scope<'b>
    where
        'a: 'b,
    {
        let mut layers = self.site_layers(host);
        layers.push(given);
        layers.extend(part.scenario.layers(part.procedure, twin));
        Scope::new(self.card.seed, layers)
    }

    /// What the operator says that the work is for, as the value `purpose`.
    fn purpose(
        &self,
        episode: &Episode,
        twin: Twin,
        host: usize,
        narrow: impl Fn(&Scope, usize) -> Result<String>,
    ) -> Result<Values> {
        let (mut phrases, nothing) = (Vec::new(), Values::new());
        for (place, part) in episode.parts.iter().enumerate() {
            // An attack is not announced, unless it passes for its twin.
            if twin == Twin::Benign || episode.is_abused || part.scenario.stage != Stage::Attack {
                phrases.push(narrow(&self.scope(part, twin, host, &nothing), place)?);
            }
        }
        phrases.retain(|phrase| !phrase.is_empty());
        Ok(Values::from_iter([(
            "purpose".to_owned(),
            phrases.join("; ").into(),
        )]))
    }

    /// Adds the site's records of work on hosts that are not examined.
    pub fn add_elsewhere(&mut self, episode: &Episode, number: u64) -> Result<()> {
        let dice = mix(self.card.seed ^ 3, number);
        let moved = |scope: &Scope, place: usize| {
            scope
                .for_background(mix(dice, place as u64))
                .text(&episode.parts[place].scenario.purpose)
        };
        let mut given = self.purpose(episode, Twin::Benign, 0, moved)?;
        given.extend(self.background.other_host.clone());
        let scope = self
            .scope(&episode.parts[0], Twin::Benign, 0, &given)
            .for_elsewhere(number);
        self.hosts[0].add(&episode.first().records, &scope)
    }

    /// Plays an episode. The incident has the number 0, and is played last, so that what differs
    /// between its twins moves nothing else.
    pub fn play(&mut self, episode: &Episode, number: u64, twin: Twin) -> Result<Played> {
        let dice = mix(self.card.seed ^ 2, number);
        let slot = Slot {
            number,
            host: (dice >> 40) as usize % self.hosts.len(),
            start: 2 * HOUR + dice % (4 * HOUR),
        };
        let own = |place: usize| slot.number * MOST_PARTS + place as u64;
        let said = |scope: &Scope, place: usize| {
            scope
                .for_part(own(place))
                .text(&episode.parts[place].scenario.purpose)
        };
        let mut given = self.purpose(episode, twin, slot.host, said)?;
        let (mut host, mut start) = (slot.host, slot.start);
        let mut cast = self.hosts[host].residents();
        let (mut parts, mut alerts) = (Vec::new(), Vec::new());
        for (place, part) in episode.parts.iter().enumerate() {
            let (scenario, twin) = (part.scenario, episode.twin_of(part, twin));
            let mut play = || -> Result<Value> {
                let scope = self.scope(part, twin, host, &given).for_part(own(place));
                let mut scene =
                    self.hosts[host].play(&scenario.steps, &scope, start, &cast, Some(twin))?;
                alerts.push(Alert {
                    time: self.hosts[host].time(start),
                    host: self.hosts[host].host.clone(),
                    words: scenario
                        .alert
                        .as_ref()
                        .map(|words| scope.text(words))
                        .transpose()?,
                });
                let first_host = host;
                if scenario.stage == Stage::Move {
                    host = 1 - host;
                    let story = &mut self.hosts[host];
                    scene.join(story.play(
                        &scenario.arrival,
                        &scope,
                        start + 15,
                        &story.residents(),
                        Some(twin),
                    )?);
                }
                if matches!(scenario.stage, Stage::Entry | Stage::Move) {
                    cast = scene.cast_under_last_process();
                }
                parts.push(Told::of(scenario, twin, &scope, scene, [first_host, host])?);
                scope.fill(&Value::Object(scenario.gives.clone()))
            };
            let gives = play().map_err(|error| scenario.fault(&format!("{error:#}")))?;
            given.extend(gives.as_object().cloned().unwrap_or_default());
            start += STAGE_GAP.start + mix(dice, place as u64) % (STAGE_GAP.end - STAGE_GAP.start);
        }
        let twin = episode.twin_of(&episode.parts[0], twin);
        let (entry, scope) = (
            episode.first(),
            self.scope(&episode.parts[0], twin, slot.host, &given),
        );
        let story = &mut self.hosts[slot.host];
        let records = story.play(
            &entry.records,
            &scope.for_part(own(0)),
            slot.start,
            &story.residents(),
            Some(twin),
        );
        parts[0]
            .scene
            .join(records.map_err(|error| entry.fault(&format!("{error:#}")))?);
        let alert = alerts.swap_remove((dice >> 48) as usize % alerts.len());
        Ok(Played { parts, alert })
    }

    /// Whether the Security log was cleared of something that this part did.
    pub fn is_erased(&self, part: &Told) -> bool {
        let began = part.scene.moments.first().map(|moment| moment.time);
        let mut moments = part
            .hosts
            .iter()
            .flat_map(|&host| &self.hosts[host].moments);
        moments.any(|moment| matches!(moment.action, Action::Clear(_)) && Some(moment.time) > began)
    }

    /// Puts each host's moments in order.
    pub fn close(&mut self) {
        self.hosts.iter_mut().for_each(Story::close);
    }

    /// What a source recorded. With several hosts, each has a folder.
    pub fn record(&self, source: Source) -> Result<Files> {
        if Source::SITE_LOGS.contains(&source) {
            return source.record(&Story::merged(&self.hosts));
        }
        let mut files = Files::new();
        for (story, skew) in self.hosts.iter().zip(&self.skews) {
            let folder = match self.hosts.len() {
                1 => String::new(),
                _ => format!("{}/", story.host),
            };
            let recorded = match skew.is_zero() {
                true => source.record(story)?,
                false => source.record(&story.with_wrong_clock(*skew))?,
            };
            files.extend(
                recorded
                    .into_iter()
                    .map(|(name, bytes)| (format!("{folder}{name}"), bytes)),
            );
        }
        Ok(files)
    }
}
