//! Which files could have prevented one failure.

use std::collections::BTreeSet;

use suite::{Artifacts, Failure, Loading, markdown};

use crate::Observation;
use crate::words::{affinities, stems};

/// What ties a file to a failure, from the strongest tie to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tie {
    /// The case says that the skill must not load, and it did.
    WronglyLoaded,
    /// The case needs the skill, or the run used its tools, and it did not load.
    NotLoaded,
    /// No skill loaded, and this one's description is nearest to the task.
    NothingLoaded,
    /// The failure arose in one of the skill's tool calls.
    ItsToolCall,
    Loaded,
    /// The run read this reference.
    Read,
    /// The file is in every run.
    Global,
    /// The agent's output is no trace, so any file may have been at work.
    Unknown,
}

impl Tie {
    pub(crate) fn blames_description(self) -> bool {
        matches!(
            self,
            Self::WronglyLoaded | Self::NotLoaded | Self::NothingLoaded
        )
    }

    pub(crate) fn explain(self) -> &'static str {
        match self {
            Self::WronglyLoaded => {
                "the skill loaded where it should not, so its description is at fault"
            }
            Self::NotLoaded => {
                "the skill was needed and did not load, so its description is at fault"
            }
            Self::NothingLoaded => {
                "no skill loaded, and this skill's description is the nearest to the task"
            }
            Self::ItsToolCall => "the failure arose in a tool call of this skill",
            Self::Loaded => "this skill was loaded in the failing runs",
            Self::Read => "the failing runs read this file",
            Self::Global => "this file is loaded in every run",
            Self::Unknown => {
                "the agent gives no trace of which skill it used, so this file is tried on its fit to the task"
            }
        }
    }
}

pub(crate) struct Suspect {
    pub artifact: String,
    pub tie: Tie,
    /// How much of the failure an edit here might mend.
    pub share: f64,
}

/// The share of what is always loaded, when a skill is nearer to the failure. An edit there reaches,
/// and so must be tried on, every case; a failure that is spread over many skills still adds up.
const GLOBAL_SHARE: f64 = 0.25;

pub(crate) struct Lineup<'a> {
    /// The files that every run loads, each with its words.
    always: Vec<(&'a str, BTreeSet<String>)>,
    /// The skills, commands and subagents by name, then their files and their descriptions' words.
    skills: Vec<&'a str>,
    files: Vec<&'a str>,
    descriptions: Vec<BTreeSet<String>>,
}

impl<'a> Lineup<'a> {
    pub(crate) fn of(artifacts: &'a Artifacts, frozen: &BTreeSet<String>) -> Self {
        let text = |file: &str| artifacts.text(file).unwrap_or_default();
        let mut listed = artifacts.listed();
        listed.retain(|_, it| it.is_editable() && !frozen.contains(&it.file));
        let describe = |(name, it): (&&str, &&suite::Component)| {
            let description = markdown::description(&text(&it.file));
            stems(&format!("{name} {}", description.unwrap_or_default()))
        };
        let is_always =
            |file: &&str| !frozen.contains(*file) && artifacts.loading(file) == Loading::Always;
        let mut always = Vec::from_iter(artifacts.editable().filter(is_always));
        // A file that only imports others is no place for guidance.
        let only_imports = |file: &&str| {
            let text = text(file);
            text.contains('@') && text.split_whitespace().all(|word| word.starts_with('@'))
        };
        if !always.iter().all(only_imports) {
            always.retain(|file| !only_imports(file));
        }
        Self {
            always: Vec::from_iter(always.into_iter().map(|file| (file, stems(&text(file))))),
            descriptions: listed.iter().map(describe).collect(),
            files: listed.values().map(|it| it.file.as_str()).collect(),
            skills: listed.into_keys().collect(),
        }
    }

    pub(crate) fn suspects(&self, run: &Observation, failure: &Failure) -> Vec<Suspect> {
        let ours = |name: &&String| self.skills.contains(&name.as_str());
        let named = || failure.skill.iter().filter(ours).collect();
        match failure.kind.as_str() {
            Failure::WRONG_LOAD => return self.evenly(named(), Tie::WronglyLoaded, 1.0),
            Failure::MISSED_LOAD => return self.evenly(named(), Tie::NotLoaded, 1.0),
            _ => {}
        }
        let wanted: BTreeSet<&String> = run
            .needed
            .iter()
            .chain(&failure.skill)
            .filter(ours)
            .collect();
        let mut suspects = match &run.loaded {
            None if wanted.is_empty() => self.by_fit(run, Tie::Unknown),
            None => self.evenly(wanted, Tie::Unknown, 1.0),
            Some(loaded) => {
                let loaded: BTreeSet<&String> = loaded.iter().filter(ours).collect();
                let used: BTreeSet<&String> = run.tools_of.iter().filter(ours).collect();
                let missing: BTreeSet<&String> = if wanted.is_empty() && loaded.is_empty() {
                    used
                } else {
                    &wanted - &loaded
                };
                match failure.skill.as_ref().filter(|name| loaded.contains(name)) {
                    Some(name) => self.evenly([name].into(), Tie::ItsToolCall, 1.0),
                    None if !missing.is_empty() => self.evenly(missing, Tie::NotLoaded, 1.0),
                    None if loaded.is_empty() => self.by_fit(run, Tie::NothingLoaded),
                    None if wanted.is_empty() => self.evenly(loaded, Tie::Loaded, 1.0),
                    None => [
                        self.evenly(&loaded - &wanted, Tie::Loaded, GLOBAL_SHARE),
                        self.evenly(wanted, Tie::Loaded, 1.0),
                    ]
                    .into_iter()
                    .flatten()
                    .collect(),
                }
            }
        };
        if !self.always.is_empty() {
            let best = suspects
                .iter()
                .map(|suspect| suspect.share)
                .fold(0.0, f64::max);
            let is_guess = suspects
                .iter()
                .all(|suspect| matches!(suspect.tie, Tie::NothingLoaded | Tie::Unknown));
            let share = if is_guess {
                (1.0 - best).max(GLOBAL_SHARE)
            } else {
                GLOBAL_SHARE
            };
            // The file whose words are nearest to the task has the whole share, and the others less.
            let words = Vec::from_iter(self.always.iter().map(|(_, words)| words.clone()));
            let fits = affinities(&stems(&run.prompt), &words);
            let nearest = fits.iter().copied().fold(0.0, f64::max);
            suspects.extend(
                self.always
                    .iter()
                    .zip(fits)
                    .map(|((file, _), fit)| Suspect {
                        artifact: (*file).to_owned(),
                        tie: Tie::Global,
                        share: share * (1.0 + fit) / (1.0 + nearest),
                    }),
            );
        }
        let read = run.read.iter().filter(|file| !run.frozen.contains(*file));
        suspects.extend(read.map(|path| Suspect {
            artifact: path.clone(),
            tie: Tie::Read,
            share: 0.5,
        }));
        suspects
    }

    /// Every skill, the more suspect the better its description fits the task.
    fn by_fit(&self, run: &Observation, tie: Tie) -> Vec<Suspect> {
        let fits = affinities(&stems(&run.prompt), &self.descriptions);
        let floor = 0.5 / self.skills.len() as f64;
        let total = fits.iter().sum::<f64>() + 1.0;
        let suspect = |(file, fit): (&&str, f64)| Suspect {
            artifact: (*file).to_owned(),
            tie,
            share: (fit + floor) / total,
        };
        self.files.iter().zip(fits).map(suspect).collect()
    }

    fn evenly(&self, skills: BTreeSet<&String>, tie: Tie, whole: f64) -> Vec<Suspect> {
        let share = whole / skills.len() as f64;
        let named = self.skills.iter().zip(&self.files);
        named
            .filter(|(name, _)| skills.iter().any(|it| it == *name))
            .map(|(_, file)| Suspect {
                artifact: (*file).to_owned(),
                tie,
                share,
            })
            .collect()
    }
}
