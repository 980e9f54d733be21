//! One case: its day, the sources that were collected, and the prompt.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::forge::compose::{Composition, Part, Plot};
use crate::forge::day::{Alert, Day};
use crate::forge::deck::{Card, Difficulty};
use crate::forge::key::{self, Told};
use crate::forge::office;
use crate::forge::scenario::{Office, Twin};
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

/// A day with its incident, and what was collected of it.
struct Collected<'a> {
    day: Day<'a>,
    parts: Vec<Told>,
    alerts: Vec<Alert>,
    views: Vec<View>,
    /// The sources that an examiner has to read.
    needed: BTreeSet<Source>,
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
                    .first()
                    .scenario
                    .fault(&format!("{error:#}"))
                    .into(),
            })
    }

    fn assemble(&self) -> Result<Forged> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let day = Day::ordinary(self, &mut random)?;
        let Collected {
            day,
            parts,
            alerts,
            views,
            needed,
        } = match &self.plot {
            Plot::Single(part) => self.single(day, part, &mut random)?,
            Plot::Composed(plot) => self.composed(day, plot, &mut random)?,
        };
        let is_idle = |view: &&View| !view.decides && !needed.contains(&view.source);
        let idle = Vec::from_iter(views.iter().filter(is_idle).map(|view| view.source));
        let false_lead = idle.choose(&mut random).copied();
        let false_lead = false_lead.filter(|_| self.difficulty == Difficulty::Hard);
        let sources: BTreeSet<_> = views.iter().map(|view| view.source).collect();
        let files = views.into_iter().flat_map(|view| view.files).collect();
        Ok(Forged {
            prompt: self.prompt(&day, &alerts, false_lead, &mut random)?,
            key: key::of(self.verdict, &day, &parts, &sources, &files)?,
            skills: needed.into_iter().map(Source::skill).collect(),
            files,
            sources,
            false_lead,
        })
    }

    /// Both twins are played. An inconclusive case gets only sources whose bytes are the same in
    /// both, which is what makes its key right.
    fn single<'a>(
        &self,
        mut day: Day<'a>,
        part: &Part,
        random: &mut ChaCha8Rng,
    ) -> Result<Collected<'a>> {
        let is_innocent = self.verdict == Verdict::NonMalice;
        let is_open = self.verdict == Verdict::Inconclusive;
        let mut other_day = day.clone();
        let (told, alert) = day.play(part, Twin::hostile_if(!is_innocent))?;
        ensure!(
            alert == other_day.play(part, Twin::hostile_if(is_innocent))?.1,
            "the `alert` differs between the twins, so it gives the verdict away"
        );
        day.close();
        other_day.close();

        let (scenario, days) = (part.scenario, [&day, &other_day]);
        let listed = if is_open {
            &scenario.inconclusive
        } else {
            &scenario.sources
        };
        let needed = BTreeSet::from_iter(listed.iter().copied());
        let views = needed.iter().map(|&source| View::of(source, days));
        let mut views: Vec<_> = views.collect::<Result<_>>()?;
        match views.iter().find(|view| view.decides) {
            Some(View { source, .. }) if is_open => {
                bail!("`inconclusive` lists {source}, which differs between the twins")
            }
            None if !is_open => bail!("none of the `sources` differs between the twins"),
            _ => {}
        }
        // Others fill the usual number, so that a missing one leaves no visible gap.
        let mut spare = scenario.platform.sources().to_vec();
        spare.retain(|source| !needed.contains(source) && !source.is_of_site());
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
        Ok(Collected {
            day,
            parts: vec![told],
            alerts: vec![alert],
            views,
            needed,
        })
    }

    /// The hosts' event logs, one more source of the first host, and all but one of the site's logs.
    fn composed<'a>(
        &self,
        mut day: Day<'a>,
        plot: &Composition,
        random: &mut ChaCha8Rng,
    ) -> Result<Collected<'a>> {
        let office::Played { alerts, parts } = office::play(&mut day, plot, random)?;
        day.close();
        let logs = [
            &Source::EVENT_LOGS[..],
            &Source::ACCESS_LOGS,
            &Source::REGISTERS,
        ]
        .concat();
        let needed = BTreeSet::from_iter(logs.into_iter().filter(|log| Some(*log) != plot.missing));
        let mut extras = vec![Source::Memory, Source::Pcap, Source::Timeline];
        extras.extend((self.size <= LARGEST_WITH_DISK).then_some(Source::Disk));
        let view = |&source| {
            Ok(View {
                source,
                files: day.record(source)?,
                decides: false,
            })
        };
        let views = needed
            .iter()
            .chain(extras.choose(random))
            .map(view)
            .collect::<Result<_>>()?;
        Ok(Collected {
            day,
            parts,
            alerts,
            views,
            needed,
        })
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
        let (task, notes) = match self.plot {
            Plot::Composed(_) => (
                "Decide whether anything hostile was done on these hosts that day, behind an alert or not.",
                &Office::shipped().notes,
            ),
            Plot::Single(_) => (
                "Decide whether the activity behind the alert was malicious.",
                &self.background().notes,
            ),
        };
        let notes = day.site(0).text(notes)?;
        Ok(format!(
            "{} What was collected is in evidence/. {task}\n\n{}",
            sentences.join(" "),
            notes.trim()
        ))
    }
}
