//! One day at a site: its hosts with their routine, and what each source recorded of them.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::KeyIoc;
use crate::forge::action::Action;
use crate::forge::compose::{Part, Plot};
use crate::forge::deck::{Card, Difficulty};
use crate::forge::key::{self, Told};
use crate::forge::scenario::{Background, Office, Twin};
use crate::forge::sources::{Files, Source};
use crate::forge::story::{HOUR, Story};
use crate::forge::values::{Scope, mix};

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
    pub hosts: Vec<Story>,
    /// What happens in the site's logs alone.
    pub paperwork: Story,
    /// How far each host's clock is ahead.
    skews: Vec<SignedDuration>,
    /// Innocent whenever the incident does not involve them.
    pub bystanders: Vec<KeyIoc>,
}

impl<'a> Card<'a> {
    pub fn background(&self) -> &'static Background {
        self.plot.first().scenario.platform.background()
    }

    /// The values of the site, as seen from one host.
    fn site(&self, host: usize) -> Scope<'a> {
        let site = Scope::new(self.seed, vec![&self.background().values]);
        match &self.plot {
            // A scenario may rename its host.
            Plot::Single(part) => site.with([&part.scenario.values]),
            Plot::Composed(_) => {
                site.with([&Office::shipped().values, &Office::shipped().hosts[host]])
            }
        }
    }
}

impl<'a> Day<'a> {
    /// The day without its incident. Nothing here depends on the verdict.
    pub fn ordinary(card: &'a Card<'a>, random: &mut ChaCha8Rng) -> Result<Self> {
        let platform = card.plot.first().scenario.platform;
        let mut routine = Vec::from_iter(&card.background().routine);
        let mut count = 1;
        if let Plot::Composed(plot) = &card.plot {
            let office = Office::shipped().routine.iter();
            routine.extend(office.cycle().take(3 * routine.len()));
            count = plot.hosts;
        }
        let (mut hosts, mut skews) = (Vec::new(), Vec::new());
        for host in 0..count {
            let site = card.site(host);
            let mut story = Story::open(platform, card.seed, host as u64, &site)?;
            // An office that runs Sysmon does not log each process a second time.
            story.audits_processes = count == 1;
            for _ in 0..random.random_range(card.size.div_ceil(2)..=card.size * 3 / 2) {
                let steps = routine[random.random_range(0..routine.len())];
                story.add(steps, &site.for_background(random.random()))?;
            }
            hosts.push(story);
            let is_wrong = count > 1 && random.random_bool(0.5);
            let seconds = random.random_range(2700..4200) * if random.random() { 1 } else { -1 };
            skews.push(SignedDuration::from_secs(if is_wrong {
                seconds
            } else {
                0
            }));
        }
        let paperwork = Story::open(platform, card.seed, count as u64, &card.site(0))?;
        let mut day = Self {
            card,
            hosts,
            paperwork,
            skews,
            bystanders: Vec::new(),
        };
        day.add_asides(random)?;
        Ok(day)
    }

    fn add_asides(&mut self, random: &mut ChaCha8Rng) -> Result<()> {
        let (site, background) = (self.site(0), self.card.background());
        self.bystanders = key::listed(&site, &background.bystanders)?;
        let (decoys, lures) = match self.card.difficulty {
            Difficulty::Easy | Difficulty::Mixed => (0, 0),
            Difficulty::Medium => (1, 0),
            Difficulty::Hard => (3, 1),
        };
        let mut asides: Vec<_> = background.decoys.choose_multiple(random, decoys).collect();
        asides.extend(background.lures.choose_multiple(random, lures));
        for aside in asides {
            let host = random.random_range(0..self.hosts.len());
            let scope = self.site(host).for_background(random.random());
            self.hosts[host].add(&aside.steps, &scope)?;
            self.bystanders
                .extend(key::listed(&scope, &aside.bystanders)?);
        }
        Ok(())
    }

    pub fn site(&self, host: usize) -> Scope<'a> {
        self.card.site(host)
    }

    /// Plays a whole scenario. It comes last, so that what differs between its twins moves nothing
    /// else.
    pub fn play(&mut self, part: &Part, twin: Twin) -> Result<(Told, Alert)> {
        let scenario = part.scenario;
        let start = 2 * HOUR + mix(self.card.seed, 4) % (4 * HOUR);
        let scope = self.site(0).with(scenario.layers(part.procedure, twin));
        let story = &mut self.hosts[0];
        let scene = story.play(
            &scenario.steps,
            &scope,
            start,
            &story.residents(),
            Some(twin),
        )?;
        let words = scenario.alert.as_ref().map(|words| scope.text(words));
        let alert = Alert {
            time: story.time(start),
            host: story.host.clone(),
            words: words.transpose()?,
        };
        Ok((Told::of(scenario, twin, &scope, scene, [0, 0])?, alert))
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

    /// What a source recorded. With several hosts, each has a folder, and only the first gave more
    /// than its event logs.
    pub fn record(&self, source: Source) -> Result<Files> {
        if source.is_of_site() {
            return Ok(source.site_log(self.hosts.iter().chain([&self.paperwork])));
        }
        let collected = if Source::EVENT_LOGS.contains(&source) {
            self.hosts.len()
        } else {
            1
        };
        let mut files = Files::new();
        for (story, skew) in self.hosts.iter().zip(&self.skews).take(collected) {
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
