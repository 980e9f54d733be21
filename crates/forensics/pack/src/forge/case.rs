//! One case: its story told twice, the sources that were collected, and the prompt.

use crate::{KeyIoc, ReportKey, Verdict};
use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::forge::deck::{Card, Difficulty};
use crate::forge::key;
use crate::forge::scenario::Twin;
use crate::forge::sources::{Files, Source};
use crate::forge::story::Story;
use crate::forge::values::Scope;

/// How many sources a case holds, whatever its verdict.
const SOURCES: usize = 3;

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

impl<'a> Card<'a> {
    pub fn forge(&self) -> Result<Forged> {
        let forged = self.assemble();
        forged.map_err(|error| self.scenario.fault(&format!("{error:#}")).into())
    }

    fn scope(&self, twin: Twin) -> Scope<'a> {
        let mut layers = vec![&self.scenario.platform.background().values];
        layers.extend(self.scenario.layers(self.procedure, twin));
        Scope::new(self.seed, layers)
    }

    fn assemble(&self) -> Result<Forged> {
        let scenario = self.scenario;
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let (ordinary_day, bystanders) = self.ordinary_day(&mut random)?;
        let tell = |twin| -> Result<_> {
            let (mut story, scope) = (ordinary_day.clone(), self.scope(twin));
            story.add(&scenario.steps, &scope, Some(twin))?;
            story.close();
            Ok((story, scope))
        };
        let (twin, other) = match self.verdict {
            Verdict::NonMalice => (Twin::Benign, Twin::Malicious),
            _ => (Twin::Malicious, Twin::Benign),
        };
        let ((story, scope), (other_story, other_scope)) = (tell(twin)?, tell(other)?);
        let alert = scope.text(&scenario.alert)?;
        ensure!(
            alert == other_scope.text(&scenario.alert)?,
            "the `alert` differs between the twins, so it gives the verdict away"
        );

        let views = self.collect(&story, &other_story, &mut random)?;
        let needed = self.needed();
        let is_idle = |view: &&View| !view.decides && !needed.contains(&view.source);
        let false_lead = views.iter().find(is_idle).map(|view| view.source);
        let false_lead = false_lead.filter(|_| self.difficulty == Difficulty::Hard);
        let sources = views.iter().map(|view| view.source).collect();
        let files = views.into_iter().flat_map(|view| view.files).collect();
        let notes = scope.text(&scenario.platform.background().notes)?;
        Ok(Forged {
            prompt: prompt(&alert, false_lead, &notes),
            key: key::of(self, &story, &scope, bystanders, &files)?,
            files,
            sources,
            skills: needed.iter().map(|source| source.skill()).collect(),
            false_lead,
        })
    }

    fn needed(&self) -> &'a [Source] {
        match self.verdict {
            Verdict::Inconclusive => &self.scenario.inconclusive,
            _ => &self.scenario.sources,
        }
    }

    /// Records the sources that the case needs, then others up to the usual number, so that a
    /// missing one leaves no visible gap. An inconclusive case gets only sources whose bytes are
    /// the same in both twins, which is what makes its key right.
    fn collect(&self, story: &Story, twin: &Story, random: &mut ChaCha8Rng) -> Result<Vec<View>> {
        let view = |&source: &Source| -> Result<View> {
            let files = source.record(story)?;
            let decides = files != source.record(twin)?;
            Ok(View {
                source,
                files,
                decides,
            })
        };
        let is_open = self.verdict == Verdict::Inconclusive;
        let mut views: Vec<_> = self.needed().iter().map(view).collect::<Result<_>>()?;
        match views.iter().find(|view| view.decides) {
            Some(View { source, .. }) if is_open => {
                bail!("`inconclusive` lists {source}, which differs between the twins")
            }
            None if !is_open => bail!("none of the `sources` differs between the twins"),
            _ => {}
        }
        let mut spare = self.scenario.platform.sources().to_vec();
        spare.retain(|source| !self.needed().contains(source));
        spare.shuffle(random);
        // Nearly every open case rests on the timeline, so the decided ones get it too.
        spare.sort_by_key(|source| *source != Source::Timeline);
        for source in &spare {
            if views.len() >= SOURCES {
                break;
            }
            let view = view(source)?;
            if view.files.values().any(|bytes| !bytes.is_empty()) && !(is_open && view.decides) {
                views.push(view);
            }
        }
        Ok(views)
    }

    /// The day without its incident, and the innocent who appear in it. Nothing here depends on
    /// the verdict.
    fn ordinary_day(&self, random: &mut ChaCha8Rng) -> Result<(Story, Vec<KeyIoc>)> {
        let platform = self.scenario.platform;
        let background = platform.background();
        let site = Scope::new(self.seed, vec![&background.values, &self.scenario.values]);
        let mut story = Story::open(platform, self.seed, &site)?;
        let mut bystanders = key::listed(&site, &background.bystanders)?;
        for _ in 0..random.random_range(self.size.div_ceil(2)..=self.size * 3 / 2) {
            let steps = &background.routine[random.random_range(0..background.routine.len())];
            story.add(steps, &site.for_background(random.random()), None)?;
        }
        let (decoys, lures) = match self.difficulty {
            Difficulty::Easy | Difficulty::Mixed => (0, 0),
            Difficulty::Medium => (1, 0),
            Difficulty::Hard => (3, 1),
        };
        let mut asides: Vec<_> = background.decoys.choose_multiple(random, decoys).collect();
        asides.extend(background.lures.choose_multiple(random, lures));
        for aside in asides {
            let scope = site.for_background(random.random());
            story.add(&aside.steps, &scope, None)?;
            bystanders.extend(key::listed(&scope, &aside.bystanders)?);
        }
        Ok((story, bystanders))
    }
}

fn prompt(alert: &str, false_lead: Option<Source>, notes: &str) -> String {
    let hint = false_lead.map_or(String::new(), |source| {
        format!(
            " The first responder expects the answer to be in {}.",
            source.words()
        )
    });
    format!(
        "{}{hint} What was collected is in evidence/. Decide whether the activity behind the \
         alert was malicious.\n\n{}",
        alert.trim(),
        notes.trim()
    )
}
