//! Plays a composed day: sessions on the hosts, and their paperwork in the site's logs.

use anyhow::Result;
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::forge::compose::{Composition, Episode, Part, Standing};
use crate::forge::day::{Alert, Day};
use crate::forge::key::Told;
use crate::forge::plan::Plan;
use crate::forge::scenario::{Office, Stage, Twin};
use crate::forge::story::{Cast, HOUR, Scene};
use crate::forge::values::{Issued, Scope, Values};

/// Seconds from the start of one stage to the start of the next. A session must end within the
/// shortest window that a change gives.
const STAGE_GAP: std::ops::Range<u64> = 100..240;

/// What the examiner is told of the episodes, and what the key is made from.
#[derive(Default)]
pub struct Played {
    pub alerts: Vec<Alert>,
    pub parts: Vec<Told>,
}

pub fn play(day: &mut Day, plot: &Composition, random: &mut ChaCha8Rng) -> Result<Played> {
    let issued = Issued::default();
    let site = day.site(0);
    day.paperwork
        .play(&Office::shipped().records, &site, 0, &Cast::default(), None)?;
    let mut player = Player {
        day,
        random,
        issued: &issued,
    };
    let mut played = Played::default();
    // Hosts take turns, so an intruder's sessions fall on several.
    let first_host = player.random.random_range(0..plot.hosts);
    let episodes = plot.incident.iter().chain(&plot.others);
    for (episode, turn) in episodes.zip(first_host..) {
        let (parts, alert) = player.on_hosts(episode, turn % plot.hosts)?;
        played.alerts.extend(episode.is_alerted.then_some(alert));
        let is_stolen = episode.parts[0].twin == Twin::Malicious;
        for (told, part) in parts
            .into_iter()
            .zip(episode.parts.iter().chain(&episode.change))
        {
            let is_cleared = match episode.standing {
                Standing::Innocent => true,
                // The paperwork vouches for a step whose details it fixes, whoever took it.
                Standing::Hostile => part.has_terms && part.twin == Twin::Benign && !is_stolen,
                Standing::Open => false,
            };
            if !is_cleared {
                played.parts.push(told);
            } else if episode.is_alerted || episode.standing == Standing::Hostile {
                player.day.bystanders.extend(told.iocs);
            }
        }
    }
    for episode in &plot.elsewhere {
        player.elsewhere(episode)?;
    }
    played.alerts.sort();
    Ok(played)
}

struct Player<'p, 'a> {
    day: &'p mut Day<'a>,
    random: &'p mut ChaCha8Rng,
    issued: &'p Issued,
}

/// An episode in progress.
struct Session {
    /// Seconds after boot.
    start: u64,
    /// What earlier parts hand on to later ones.
    given: Values,
    plan: Plan,
}

impl Session {
    fn give(&mut self, name: &str, value: impl Into<Value>) {
        self.given.insert(name.to_owned(), value.into());
    }
}

impl<'p, 'a: 'p> Player<'p, 'a> {
    fn scope<'b>(&self, part: &Part<'b>, host: usize, given: &'b Values, dice: u64) -> Scope<'b>
    where
        'p: 'b,
    {
        let layers = part.scenario.layers(part.procedure, part.twin);
        let scope: Scope<'b> = self.day.site(host);
        scope
            .with([given].into_iter().chain(layers))
            .for_part(self.issued, dice)
    }

    fn begin(&mut self, episode: &Episode, hosts: [String; 2]) -> Result<Session> {
        let mut session = Session {
            start: self.random.random_range(HOUR..8 * HOUR),
            given: Values::new(),
            plan: Plan::default(),
        };
        let own = self.day.site(0).for_part(self.issued, self.random.random());
        session.give("change", own.text("CHG<number1>")?);
        let moves = episode
            .parts
            .iter()
            .any(|part| part.scenario.stage == Stage::Move);
        session.give("hosts", hosts[..1 + usize::from(moves)].join(" "));
        session.give("peer", hosts[1].clone());
        Ok(session)
    }

    fn on_hosts(&mut self, episode: &Episode, first_host: usize) -> Result<(Vec<Told>, Alert)> {
        let next_host = (first_host + 1) % self.day.hosts.len();
        let names = [first_host, next_host].map(|host| self.day.hosts[host].host.clone());
        let mut session = self.begin(episode, names)?;
        session.give("peer_ip", self.day.hosts[next_host].address.to_string());
        let (mut host, mut start) = (first_host, session.start);
        let mut cast = self.day.hosts[host].residents();
        let (mut parts, mut alerts) = (Vec::new(), Vec::new());
        for part in &episode.parts {
            let (scenario, twin) = (part.scenario, Some(part.twin));
            let (dice, given, began_on) = (self.random.random(), session.given.clone(), host);
            let story = &self.day.hosts[host];
            alerts.push(Alert {
                time: story.time(start),
                host: story.host.clone(),
                words: None,
            });
            let mut play = || {
                let scope = self.scope(part, host, &given, dice);
                let mut scene =
                    self.day.hosts[host].play(&scenario.steps, &scope, start, &cast, twin)?;
                if scenario.stage == Stage::Move {
                    host = next_host;
                    let story = &mut self.day.hosts[host];
                    let residents = story.residents();
                    scene.join(story.play(
                        &scenario.arrival,
                        &scope,
                        start + 15,
                        &residents,
                        twin,
                    )?);
                }
                if matches!(scenario.stage, Stage::Entry | Stage::Move) {
                    cast = scene.cast_under_last_process();
                }
                let records = self.file(part, &scope, &mut session)?;
                // An errand's records name the true supplier, which is no part of the incident.
                if scenario.stage == Stage::Entry {
                    scene.join(records);
                }
                Told::of(scenario, part.twin, &scope, scene, [began_on, host])
            };
            parts.push(play().map_err(|error| scenario.fault(&format!("{error:#}")))?);
            let gap = self.random.random_range(STAGE_GAP);
            if episode.change.is_some() {
                self.look_around(host, start + 35..start + gap, &cast)?;
            }
            start += gap;
        }
        parts.extend(self.finish(episode, session, first_host)?);
        let alert = alerts.swap_remove(self.random.random_range(0..alerts.len()));
        Ok((parts, alert))
    }

    fn elsewhere(&mut self, episode: &Episode) -> Result<()> {
        let own = self.day.site(0).for_part(self.issued, self.random.random());
        let names = [own.text("WS-<number1>")?, own.text("WS-<number2>")?];
        let mut session = self.begin(episode, names.clone())?;
        session.give("host", names[0].clone());
        session.give("user", own.text("<user1>")?);
        for part in &episode.parts {
            let (dice, given) = (self.random.random(), session.given.clone());
            self.file(part, &self.scope(part, 0, &given, dice), &mut session)?;
        }
        self.finish(episode, session, 0).map(drop)
    }

    /// Commands that only read, such as every operator types between steps.
    fn look_around(
        &mut self,
        host: usize,
        seconds: std::ops::Range<u64>,
        cast: &Cast,
    ) -> Result<()> {
        for _ in 0..self.random.random_range(0..=2) {
            let scope = self.day.site(host).for_background(self.random.random());
            let start = self.random.random_range(seconds.clone());
            self.day.hosts[host].play(&Office::shipped().glance, &scope, start, cast, None)?;
        }
        Ok(())
    }

    /// Puts a part into the plan and the site's logs.
    fn file(&mut self, part: &Part, scope: &Scope, session: &mut Session) -> Result<Scene> {
        let scenario = part.scenario;
        if let Some(phrase) = self.phrase(part, scope)? {
            session.plan.add(phrase, part.is_disputed, true);
        }
        let gives = scope.fill(&Value::Object(scenario.gives.clone()))?;
        session
            .given
            .extend(gives.as_object().cloned().unwrap_or_default());
        let is_silent = scenario.stage == Stage::Errand && !part.has_terms;
        let records = if is_silent {
            &Value::Null
        } else {
            &scenario.records
        };
        self.day.paperwork.play(
            records,
            scope,
            session.start,
            &Cast::default(),
            Some(part.twin),
        )
    }

    fn phrase(&mut self, part: &Part, scope: &Scope) -> Result<Option<String>> {
        let phrases = if part.has_terms {
            &part.scenario.terms
        } else {
            &part.scenario.purpose
        };
        phrases
            .choose(self.random)
            .map(|phrase| scope.text(phrase))
            .transpose()
    }

    /// Files the change that the session cites.
    fn finish(
        &mut self,
        episode: &Episode,
        mut session: Session,
        host: usize,
    ) -> Result<Option<Told>> {
        let Some(change) = &episode.change else {
            return Ok(None);
        };
        for part in &episode.untaken {
            let dice = self.random.random();
            let scope = self.scope(part, host, &session.given, dice);
            if let Some(phrase) = self.phrase(part, &scope)? {
                session.plan.add(phrase, part.is_disputed, false);
            }
        }
        session.plan.items.shuffle(self.random);
        let (dice, mut given) = (self.random.random(), session.given.clone());
        given.extend(session.plan.values());
        let scope = self.scope(change, host, &given, dice);
        let told = self.file(change, &scope, &mut session).and_then(|_| {
            Told::of(
                change.scenario,
                change.twin,
                &scope,
                Scene::default(),
                [host; 2],
            )
        });
        Ok(Some(told.map_err(|error| {
            change.scenario.fault(&format!("{error:#}"))
        })?))
    }
}
