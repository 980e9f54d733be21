//! One case: its day told twice, the sources that were collected, and the prompt.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::forge::day::{Alert, Day};
use crate::forge::deck::{Card, Difficulty};
use crate::forge::key;
use crate::forge::scenario::Twin;
use crate::forge::sources::{Files, Source};
use crate::{ReportKey, Verdict};

/// How many sources the case of one scenario holds, whatever its verdict.
const SOURCES: usize = 3;
/// Above this size, the files of a composed case may not fit a disk image.
const LARGEST_WITH_DISK: u32 = 100;

/// An alert says when and where, and never what.
const ALERTS: [&str; 4] = [
    "the host's anomaly score passed its threshold",
    "the monitoring provider flagged unusual activity, and sent no details",
    "a behavioural rule fired, whose text was not kept",
    "activity departed from the host's usual pattern",
];

pub struct Forged {
    pub prompt: String,
    pub key: ReportKey,
    pub files: Files,
    pub sources: BTreeSet<Source>,
    pub skills: BTreeSet<&'static str>,
    /// The source that the prompt points to, which cannot decide the case.
    pub false_lead: Option<Source>,
}

/// What one source recorded.
struct View {
    source: Source,
    files: Files,
    /// It would have recorded something else of the other twin.
    decides: bool,
}

impl View {
    fn of(source: Source, [day, twin]: [&Day; 2]) -> Result<Self> {
        let files = day.record(source)?;
        let decides = files != twin.record(source)?;
        Ok(Self {
            source,
            files,
            decides,
        })
    }
}

impl Card<'_> {
    pub fn forge(&self) -> Result<Forged> {
        self.assemble()
            .map_err(|error| match error.is::<suite::InputError>() {
                true => error,
                false => self
                    .plot
                    .incident
                    .first()
                    .fault(&format!("{error:#}"))
                    .into(),
            })
    }

    fn assemble(&self) -> Result<Forged> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut day = Day::ordinary(self, &mut random)?;
        for (episode, number) in self.plot.elsewhere.iter().zip(0..) {
            day.add_elsewhere(episode, number)?;
        }
        let mut alerts = Vec::new();
        for (episode, number) in self.plot.look_alikes.iter().zip(1..) {
            let played = day.play(episode, number, Twin::Benign)?;
            day.bystanders
                .extend(played.parts.into_iter().flat_map(|part| part.iocs));
            alerts.extend(episode.is_alerted.then_some(played.alert));
        }
        let (twin, other) = match self.verdict {
            Verdict::NonMalice => (Twin::Benign, Twin::Malicious),
            _ => (Twin::Malicious, Twin::Benign),
        };
        let mut other_day = day.clone();
        let played = day.play(&self.plot.incident, 0, twin)?;
        ensure!(
            played.alert == other_day.play(&self.plot.incident, 0, other)?.alert,
            "the `alert` differs between the twins, so it gives the verdict away"
        );
        alerts.extend(self.plot.incident.is_alerted.then_some(played.alert));
        alerts.sort();
        day.close();
        other_day.close();

        let views = self.collect([&day, &other_day], &mut random)?;
        let needed = self.needed();
        let is_idle = |view: &&View| !view.decides && !needed.contains(&view.source);
        let idle = Vec::from_iter(views.iter().filter(is_idle).map(|view| view.source));
        let false_lead = idle.choose(&mut random).copied();
        let false_lead = false_lead.filter(|_| self.difficulty == Difficulty::Hard);
        let sources: BTreeSet<_> = views.iter().map(|view| view.source).collect();
        let files = views.into_iter().flat_map(|view| view.files).collect();
        Ok(Forged {
            prompt: self.prompt(&day, &alerts, false_lead, &mut random)?,
            key: key::of(self.verdict, &day, &played.parts, &sources, &files)?,
            skills: needed
                .intersection(&sources)
                .map(|source| source.skill())
                .collect(),
            files,
            sources,
            false_lead,
        })
    }

    fn needed(&self) -> BTreeSet<Source> {
        let parts = self.plot.incident.parts.iter();
        let lists = parts.map(|part| match self.verdict {
            Verdict::Inconclusive if !part.scenario.inconclusive.is_empty() => {
                &part.scenario.inconclusive
            }
            _ => &part.scenario.sources,
        });
        lists.flatten().copied().collect()
    }

    /// An inconclusive case gets only sources whose bytes are the same in both twins, which is
    /// what makes its key right.
    fn collect(&self, days: [&Day; 2], random: &mut ChaCha8Rng) -> Result<Vec<View>> {
        let is_open = self.verdict == Verdict::Inconclusive;
        let first = match self.plot.is_composed() {
            true => self.usual_sources(random),
            false => Vec::from_iter(self.needed()),
        };
        let views = first.iter().map(|&source| View::of(source, days));
        let mut views: Vec<_> = views.collect::<Result<_>>()?;
        match views.iter().find(|view| view.decides) {
            Some(View { source, .. }) if is_open => {
                bail!("`inconclusive` lists {source}, which differs between the twins")
            }
            None if !is_open => bail!("none of the `sources` differs between the twins"),
            _ => {}
        }
        // Others fill the usual number, so that a missing one leaves no visible gap.
        let mut spare = self.plot.incident.first().platform.sources().to_vec();
        spare.retain(|source| !first.contains(source) && !Source::SITE_LOGS.contains(source));
        spare.shuffle(random);
        // Nearly every open case rests on the timeline, so the decided ones get it too.
        spare.sort_by_key(|source| *source != Source::Timeline);
        for source in spare {
            if views.len() >= SOURCES {
                break;
            }
            let view = View::of(source, days)?;
            if view.files.values().any(|bytes| !bytes.is_empty()) && !(is_open && view.decides) {
                views.push(view);
            }
        }
        Ok(views)
    }

    /// The hosts' event logs, one more source of theirs, and all but one of the site's logs.
    fn usual_sources(&self, random: &mut ChaCha8Rng) -> Vec<Source> {
        use Source::{Disk, Memory, Pcap, Powershell, Security, Sysmon, Timeline};
        let extras = [Memory, Pcap, Timeline, Disk, Disk];
        let extras = &extras[..if self.size > LARGEST_WITH_DISK {
            3
        } else {
            extras.len()
        }];
        let mut sources = vec![Security, Sysmon, Powershell];
        sources.extend(extras.choose(random));
        sources.extend(
            Source::SITE_LOGS
                .into_iter()
                .filter(|log| Some(*log) != self.plot.missing),
        );
        sources
    }

    fn prompt(
        &self,
        day: &Day,
        alerts: &[Alert],
        false_lead: Option<Source>,
        random: &mut ChaCha8Rng,
    ) -> Result<String> {
        let mut sentences = Vec::new();
        for Alert { time, host, words } in alerts {
            let time = time.strftime("%Y-%m-%d %H:%M");
            let phrase = ALERTS[random.random_range(0..ALERTS.len())];
            sentences.push(match words {
                Some(words) => format!("{} That was at about {time} UTC.", words.trim()),
                None => format!("Alert on {host} at about {time} UTC: {phrase}."),
            });
        }
        sentences.extend(false_lead.map(|source| {
            format!(
                "The first responder expects the answer to be in {}.",
                source.words()
            )
        }));
        let background = self.plot.incident.first().platform.background();
        let (task, rules) = match self.plot.is_composed() {
            true => (
                "Decide whether anything hostile was done on these hosts that day, behind an alert or not.",
                background.rules.as_str(),
            ),
            false => (
                "Decide whether the activity behind the alert was malicious.",
                "",
            ),
        };
        let notes = day
            .site(0)
            .text(&format!("{}\n\n{rules}", background.notes.trim()))?;
        Ok(format!(
            "{} What was collected is in evidence/. {task}\n\n{}",
            sentences.join(" "),
            notes.trim()
        ))
    }
}
